"""Builds the chosen parts into an algorithm, and that into a trainer."""

import functools
import logging
from dataclasses import dataclass
from typing import Any

import torch

from rlrun.algorithms.base import Algorithm, Context
from rlrun.dials import Dials
from rlrun.envs import make_envs
from rlrun.envs.base import Envs
from rlrun.errors import Refusal
from rlrun.importing import instantiate
from rlrun.interfaces import Compile, Policy, run_as_written
from rlrun.kernels import StepCompiler
from rlrun.kernels.patches import convolve_distinct_patches
from rlrun.models.cnn import Shortcut
from rlrun.models.factory import Model
from rlrun.models.inputs import Inputs
from rlrun.optim.optimizer import Optimizer
from rlrun.replay.uniform import UniformReplay
from rlrun.run import registry
from rlrun.run.folder import RunFolder
from rlrun.seeding import derive_seed, generator
from rlrun.settings.run import RunSettings
from rlrun.spaces import ActionSpec, ObservationSpec
from rlrun.training.callbacks import Callback
from rlrun.training.checkpoints import Checkpoints
from rlrun.training.collector import Collector
from rlrun.training.evaluator import Evaluator
from rlrun.training.global_rng import seed_global_rng
from rlrun.training.trainer import Trainer

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Compilers:
    steps: Compile = run_as_written  # for acting and whole updates
    optimizer: Compile = run_as_written
    convolutions: Shortcut | None = None


def choose_compilers(settings: RunSettings, observations: ObservationSpec) -> Compilers:
    """The fast path wherever it applies. A user's code is never compiled: its Python side would be lost."""
    if not settings.fast:
        return Compilers()
    if settings.device != "cpu":
        log.info("Taking the plain PyTorch path, because the fast one is for CPUs.")
        return Compilers()
    for group, part in (("algo", settings.algo), ("model", settings.model)):
        if not (target := str(part.target or registry.entry(group, part.name).target)).startswith("rlrun."):
            log.info("Taking the plain PyTorch path, because %s is your own code.", target)
            return Compilers()
    compiler = StepCompiler(int(settings.threads), log.info)
    if settings.model.convolves and observations.images:
        return Compilers(optimizer=compiler, convolutions=convolve_distinct_patches)
    return Compilers(compiler, compiler)


def build_algorithm(
    settings: RunSettings,
    observations: ObservationSpec,
    actions: ActionSpec,
    compilers: Compilers,
    learning: bool = True,
) -> Algorithm[Any]:
    """A new algorithm, whose starting weights depend on the seed alone. Only for `learning` is its replay large."""
    kind = registry.load("algo", settings.algo)
    if not (isinstance(kind, type) and issubclass(kind, Algorithm)):
        raise Refusal(f"algo._target_={settings.algo.target} is not a subclass of rlrun.algorithms.base.Algorithm.")
    device = torch.device(settings.device)
    dials = Dials(settings.steps, device)
    rule, replay = registry.load("optimizer", settings.optimizer), registry.load("replay", settings.replay)
    torso, inputs = registry.load("model", settings.model), Inputs.of(observations)
    model = Model(torso, settings.model, inputs, settings.env.normalize_obs, compilers.convolutions)

    def make_replay(window: int = 1, **layout: Any) -> UniformReplay:
        if replay is None:
            raise Refusal(f"algo={settings.algo.name} needs a replay. Use replay=uniform.")
        num_envs, rng = settings.env.num_envs, generator(settings.seed, "replay")
        own = settings.replay if learning else settings.replay.model_copy(update={"capacity": window * num_envs})
        return replay(own, observations, actions, num_envs, dials, rng, window=window, **layout)

    context = Context(
        actions=actions,
        num_envs=settings.env.num_envs,
        normalize_reward=settings.env.normalize_reward,
        model=model,
        optimizer=lambda groups: Optimizer(rule, settings.optimizer, groups, dials, compilers.optimizer),
        replay=make_replay,
        dials=dials,
        compile=compilers.steps,
        device=device,
        rng=generator(settings.seed, "learning"),
    )
    seed_global_rng(derive_seed(settings.seed, "weights"))
    return kind(settings.algo, context)


def build_evaluator(settings: RunSettings, policy: Policy, compilers: Compilers) -> Evaluator:
    count = min(settings.eval.num_envs, settings.eval.episodes)
    envs = functools.partial(make_envs, settings.env, num_envs=count, threads=int(settings.threads), training=False)
    return Evaluator(envs, policy, settings.seed, settings.eval.episodes, settings.eval.max_steps, compilers.steps)


def build_trainer(settings: RunSettings, envs: Envs, folder: RunFolder, callbacks: list[Callback]) -> Trainer:
    compilers = choose_compilers(settings, envs.observation_spec)
    algorithm = build_algorithm(settings, envs.observation_spec, envs.action_spec, compilers)
    own_callbacks = [instantiate(entry, "callbacks") for entry in settings.callbacks]
    for callback in own_callbacks:
        if not isinstance(callback, Callback):
            raise Refusal(f"callbacks: {type(callback).__name__} is not a subclass of rlrun.Callback.")
    return Trainer(
        settings,
        algorithm,
        Collector(envs, algorithm.policy, settings.seed, compilers.steps),
        build_evaluator(settings, algorithm.policy, compilers),
        Checkpoints(folder.checkpoints, settings.checkpoint.keep),
        [*callbacks, *own_callbacks],
    )
