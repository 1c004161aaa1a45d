"""Replaces every `auto` by a fixed rule, never by timing, so that the values can be recorded and reused."""

import torch

from rlrun.errors import Refusal
from rlrun.settings.env import AtariSettings
from rlrun.settings.model import ModelSettings
from rlrun.settings.run import RunSettings
from rlrun.spaces import ObservationSpec
from rlrun.system.cores import available_cores

_MOST_THREADS = 8
# Multiplications in an update's widest product, below which a second thread costs more than it saves.
_WORK_FOR_A_THREAD = 2 * 2**20
# Up to this width a compiled step on the CPU is ahead of launching kernels on a GPU.
_WIDEST_ON_CPU = 256
_LONGEST_LOG_INTERVAL = 2048
# The dense layer after the convolutions, by an image's shorter side. 512 is the Nature CNN's, and 128 is MinAtar's.
_WIDTH_BY_SIDE = {36: 512, 16: 256, 10: 128, 0: 64}


def resolve(settings: RunSettings, observations: ObservationSpec) -> RunSettings:
    """The settings with a value for each `auto`: the layers, the passes, the intervals, the threads, the device."""
    convolutional = settings.model.convolves and bool(observations.images)
    model = _resolve_model(settings, [observations.shapes[key] for key in observations.images if convolutional])
    width = max((int(size) for role in (None, *model.roles) for size in model.for_role(role).hidden), default=1)
    work = settings.algo.samples_per_update(settings.env.num_envs) * width**2
    useful_threads = _MOST_THREADS if convolutional else min(max(work // _WORK_FOR_A_THREAD, 1), _MOST_THREADS)
    if (greedy := settings.algo.evaluates_greedily()) is None:
        greedy = not isinstance(settings.env, AtariSettings)
    eval_rules = {"every": max(settings.steps // 10, 1), "greedy": greedy}
    log_rules = {"every": min(max(settings.steps // 200, 1), _LONGEST_LOG_INTERVAL)}
    parts = {
        "model": model,
        "algo": settings.algo.with_auto_values(has_images=convolutional),
        "eval": settings.eval.with_auto_filled(eval_rules),
        "log": settings.log.with_auto_filled(log_rules),
    }
    wants_gpu = convolutional or width > _WIDEST_ON_CPU
    rules = {
        "threads": min(useful_threads, available_cores()),
        "device": "cuda" if wants_gpu and torch.cuda.is_available() else "cpu",
    }
    resolved = settings.with_auto_filled(rules).model_copy(update=parts)
    require_device(resolved.device)
    return resolved


def _resolve_model(settings: RunSettings, images: list[tuple[int, ...]]) -> ModelSettings:
    rules = settings.algo.default_model.model_dump()
    if images and not settings.model.loads_encoder:
        side = max(min(shape[1:]) for shape in images)
        width = next(width for least, width in _WIDTH_BY_SIDE.items() if side >= least)
        rules |= {"hidden": [width], "activation": "relu"}
    model = settings.model.with_own_widths(settings.algo.roles_in_use()).with_auto_filled(rules)
    roles = {
        role: {k: v for k, v in getattr(model, role).items() if v != "auto" or k not in rules} for role in model.roles
    }
    return model.model_copy(update=roles)


def nearest_device(name: str) -> str:
    """A saved run's device if this machine has it, or else any GPU, or else the CPU."""
    if not name.startswith("cuda") or (torch.device(name).index or 0) < torch.cuda.device_count():
        return name
    return "cuda" if torch.cuda.device_count() else "cpu"


def require_device(name: str) -> None:
    """Refuse a GPU that this machine does not have."""
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise Refusal(f"device={name}: PyTorch finds {torch.cuda.device_count()} CUDA devices here. Use device=cpu.")
