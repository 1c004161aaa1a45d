"""Going on from a checkpoint, and saying whatever keeps that from being exact."""

import logging
from collections.abc import Iterator
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from rlrun.errors import Refusal
from rlrun.run.folder import RunFolder
from rlrun.run.plan import Plan
from rlrun.run.recorder import Recorder
from rlrun.settings.base import Settings
from rlrun.settings.schedules import Schedule
from rlrun.training.checkpoints import Checkpoints
from rlrun.training.trainer import Trainer

# Their versions, and these keys, decide the last bits of what is computed.
_NUMERIC_PACKAGES = ("rlrun", "torch", "numpy", "gymnasium", "ale-py", "mujoco", "Box2D")
_NUMERIC_KEYS = ("device", "threads", "fast")

log = logging.getLogger(__name__)


def versions() -> dict[str, str]:
    found = {}
    for package in _NUMERIC_PACKAGES:
        try:
            found[package] = version(package)
        except PackageNotFoundError:
            continue
    return found


def restore(plan: Plan, trainer: Trainer, recorder: Recorder) -> bool:
    """Load the newest whole checkpoint and record the resume. False if the run died before its first one."""
    earlier = plan.folder.read_summary()
    inexact = [f"{key} changed from {old} to {new}" for key, (old, new) in plan.changes.items() if key in _NUMERIC_KEYS]
    for package, now in versions().items():
        if (before := earlier.get("versions", {}).get(package, now)) != now:
            inexact.append(f"{package} changed from {before} to {now}")
    if (state := trainer.checkpoints.load()) is None and earlier["steps"]:
        raise Refusal(
            f"{plan.folder.checkpoints} holds no step-*.safetensors to go on from, though the run did "
            f"{earlier['steps']:,} steps. Put them back, or start a new run from its policy with init_from=RUN."
        )
    if state is not None:
        if state["spaces"] != trainer.spaces():
            raise Refusal(f"The env's spaces are no longer those that the run in {plan.folder.path} was trained on.")
        if reason := trainer.load_state_dict(state):
            inexact.append(f"the envs could not be restored, so it goes on from fresh episodes ({reason.rstrip('.')})")

    log.info("Resuming from step %s.", f"{trainer.step:,}")
    for reason in inexact:
        log.warning("This resume is not exact: %s.", reason)
    if "steps" in plan.changes:
        _explain_new_length(trainer, *plan.changes["steps"])
    record = {
        "step": trainer.step,
        "changes": {key: {"from": old, "to": new} for key, (old, new) in plan.changes.items()},
        "exact": not inexact,
        "reasons": inexact,
    }
    recorder.summary |= {
        "mlflow_run_id": earlier.get("mlflow_run_id"),
        "resumes": [*earlier.get("resumes", []), record],
    }
    return state is not None


def _explain_new_length(trainer: Trainer, old: int, new: int) -> None:
    log.info("steps goes from %s to %s, and every schedule now runs over that.", f"{old:,}", f"{new:,}")
    for key, schedule in _schedules(trainer.settings):
        if schedule.shape != "constant":
            before, now = schedule(trainer.step / old), schedule(trainer.step / new)
            log.info("  %s jumps from %.4g to %.4g, and ends at %.4g.", key, before, now, schedule(1.0))


def _schedules(settings: Any, prefix: str = "") -> Iterator[tuple[str, Schedule]]:
    for name, value in settings:
        if isinstance(value, Schedule):
            yield prefix + name, value
        elif isinstance(value, Settings):
            yield from _schedules(value, f"{prefix}{name}.")
        elif name in getattr(settings, "roles", ()):
            own = dict(_schedules(settings.for_role(name))) if value else {}
            yield from ((f"{prefix}{name}.{key}", own[key]) for key in value if key in own)


def prefill_from_other_run(trainer: Trainer, source: str) -> None:
    """`replay.prefill`: the steps that the other run's replay held at its last checkpoint."""
    state = Checkpoints(RunFolder(Path(source)).checkpoints).load() or {"algorithm": {}}
    if "replay" not in state["algorithm"]:
        raise Refusal(f"replay.prefill={source} has no saved replay. Name a run that had one.")
    if state["spaces"]["action"] != trainer.spaces()["action"]:
        raise Refusal(f"replay.prefill={source} has other actions than this run. Name a run of the same env.")
    trainer.algorithm.prefill(state["algorithm"], f"replay.prefill={source}")


def start_from_other_run(trainer: Trainer, source: str) -> None:
    """`init_from`: the other run's last networks and normalisers, with all else fresh."""
    checkpoints = Checkpoints(RunFolder(Path(source)).checkpoints)
    networks = (checkpoints.peek() or {}).get("algorithm", {}) | {"policy": checkpoints.load_policy("last")["weights"]}
    try:
        trainer.algorithm.start_from(networks)
    except RuntimeError as error:
        mismatch = str(error).splitlines()[1].strip()[:300]
        raise Refusal(
            f"init_from={source} has other networks than this run. {mismatch}\n"
            "Use the same spaces, model settings and env.normalize_obs as that run."
        ) from None
