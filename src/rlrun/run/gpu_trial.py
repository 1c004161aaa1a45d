"""`device=auto` relies on a GPU only once it has made an update that agrees with the CPU's."""

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from rlrun.algorithms.frozen_encoder import unwrapped
from rlrun.envs.base import Envs
from rlrun.errors import FAULTS, explain
from rlrun.interfaces import Compile, Learner, Metrics, eager
from rlrun.rollout import Rollout
from rlrun.run.build import build_algorithm
from rlrun.run.compilers import choose_compilers, for_algorithm
from rlrun.run.rehearsal import RandomEnvs
from rlrun.settings.replay import UniformSettings
from rlrun.settings.run import RunSettings
from rlrun.system.logs import muted
from rlrun.system.notices import notice
from rlrun.system.process import torch_settings
from rlrun.training.collector import Collector
from rlrun.training.global_rng import preserved_global_rng

_MOST_ROLLOUTS = 1024
_REPLAY_ROWS = 1024
# A GPU's convolutions keep 10 bits. Adam's first step is the gradient's sign, so a tiny gradient may go either way.
_LOSS_TOLERANCE, _STEP_TOLERANCE = 0.05, 0.5

log = logging.getLogger(__name__)


class _FirstUpdate(NamedTuple):
    metrics: Metrics  # its losses and the norms of its gradients
    step: Tensor  # the change of all weights, as one vector
    is_random: bool  # whether it drew from the CPU's generator, whose numbers a GPU's does not repeat


class _Enough(BaseException):
    """Ends a rollout's updates after the first."""


def tried_device(settings: RunSettings, envs: Envs) -> str:
    """The device of resolved settings, or the CPU if that fails the comparison. `envs` give only the spaces."""
    if settings.device == "cpu":
        return "cpu"
    small = _for_trial(settings)
    rollouts: list[Rollout] = []
    try:
        expected = _first_update(small.replacing("device", "cpu").replacing("fast", False), envs, rollouts)
    except FAULTS:  # Made-up steps need not suit a user's code, and a real fault shows in the real run.
        log.debug("The CPU's update failed.", exc_info=True)
        notice("The GPU could not be compared with the CPU, because the algorithm does not learn from made-up steps.")
        return settings.device
    try:
        problem = _difference(expected, _first_update(small, envs, rollouts))
    except FAULTS as error:
        log.debug("The GPU's update failed.", exc_info=True)
        problem = f"an update on the GPU failed ({explain(error).splitlines()[0]})"
    if problem is None:
        log.info("One update on the GPU agrees with the CPU's.")
        return settings.device
    notice(f"Warning: training on the CPU, because {problem}. Set device=cuda to insist.", topic="GPU", warning=True)
    return "cpu"


def _for_trial(settings: RunSettings) -> RunSettings:
    if isinstance(settings.replay, UniformSettings):
        rows = _REPLAY_ROWS + getattr(settings.algo, "rollout_steps", 0)
        settings = settings.replacing("replay.capacity", min(settings.replay.capacity, rows * settings.env.num_envs))
    return settings.replacing("precision", "float32")


def _first_update(settings: RunSettings, envs: Envs, rollouts: list[Rollout]) -> _FirstUpdate:
    """Build the algorithm, and let it make one update from `rollouts`. If there are none, it collects them."""
    with preserved_global_rng(settings.seed), torch_settings(int(settings.threads), settings.device), muted():
        compilers = choose_compilers(settings, envs.observation_spec)
        compilers = replace(compilers, steps=_until(lambda: algorithm.updates > 0, for_algorithm(compilers.steps)))
        algorithm = unwrapped(build_algorithm(settings, envs.observation_spec, envs.action_spec, compilers))
        metrics, step = {}, max(settings.steps, getattr(settings.algo, "learning_starts", 0))
        before, generator_state = _weights(algorithm), torch.get_rng_state()
        with suppress(_Enough):
            for rollout in list(rollouts) or _collected(algorithm, settings, envs, rollouts):
                step += rollout.size
                algorithm.policy.train()
                metrics = algorithm.train_on(rollout.to(algorithm.device), step)
                if algorithm.updates:
                    break
        metrics = {
            name: value
            for name, value in (algorithm.meter.drain() or metrics).items()
            if name.startswith(("loss/", "diagnostics/gradient_norm"))
        }
        return _FirstUpdate(metrics, _weights(algorithm) - before, not generator_state.equal(torch.get_rng_state()))


def _until(is_enough: Callable[[], bool], inner: Compile) -> Any:
    """A `Compile` whose steps end the learning once it `is_enough`."""

    def compile(step: Callable[..., Any], name: str) -> Callable[..., Any]:
        compiled = inner(step, name)

        def call(*args: Any, **kwargs: Any) -> Any:
            if is_enough():
                raise _Enough
            return compiled(*args, **kwargs)

        return call

    return compile


def _collected(algorithm: Learner, settings: RunSettings, envs: Envs, kept: list[Rollout]) -> Iterator[Rollout]:
    observations = envs.observation_spec
    if architecture := settings.model.frozen_architecture():
        observations = observations.with_latents(architecture.latent_size)
    count = settings.env.num_envs * observations.team_size
    collector = Collector(RandomEnvs(observations, envs.action_spec, count), algorithm.policy, 0, eager)
    collector.reset()
    for _ in range(_MOST_ROLLOUTS):
        algorithm.policy.eval()
        kept.append(collector.collect(algorithm.rollout_steps, algorithm.random_steps)[0])
        yield kept[-1]
    raise ValueError("It made no update.")


def _weights(algorithm: Learner) -> Tensor:
    networks = nn.ModuleList(part for part in vars(algorithm).values() if isinstance(part, nn.Module))
    return torch.cat([weight.detach().reshape(-1).float().cpu() for weight in networks.parameters()])


def _difference(cpu: _FirstUpdate, gpu: _FirstUpdate) -> str | None:
    """What is wrong with the GPU's update, if anything is. One that is random need only be finite."""
    if cpu.step.isfinite().all() and not gpu.step.isfinite().all():
        return "an update on the GPU gave weights that are not finite"
    if cpu.is_random:
        return None
    for name, expected in cpu.metrics.items():
        found = gpu.metrics.get(name, math.nan)
        if math.isfinite(expected) and not math.isclose(found, expected, rel_tol=_LOSS_TOLERANCE, abs_tol=0.01):
            return f"an update had {name} at {found:.4g} on the GPU, and at {expected:.4g} on the CPU"
    if (gpu.step - cpu.step).norm() > _STEP_TOLERANCE * cpu.step.norm():
        return "an update changed the weights in another way on the GPU than on the CPU"
    return None
