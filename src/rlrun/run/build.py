"""Builds the algorithm, its evaluator, its source of rollouts and the trainer, from resolved settings."""

import functools
import logging
from dataclasses import dataclass
from typing import Any, cast

import torch
from torch import nn

from rlrun.algorithms.base import Algorithm, Context
from rlrun.algorithms.frozen_encoder import BehindFrozenEncoder, unwrapped
from rlrun.config import registry
from rlrun.envs import make_envs
from rlrun.envs.base import Envs
from rlrun.errors import FAULTS, Refusal, explain
from rlrun.importing import import_object, instantiate
from rlrun.interfaces import Compile, Learner, Policy, Torso, eager
from rlrun.kernels import StepCompiler, toolchain
from rlrun.kernels.guards import GuardedCompiler
from rlrun.kernels.patches import PatchConvolutions
from rlrun.models.cnn import CNN, ConvFastPath
from rlrun.models.encoder import Encoder, EncodingPolicy
from rlrun.models.factory import Model
from rlrun.models.inputs import Inputs
from rlrun.models.recurrent import LSTM
from rlrun.models.shapes_only import shapes_only
from rlrun.optim.optimizer import Optimizer
from rlrun.replay.base import Replay, build_replay
from rlrun.run.callbacks.fast_path_guard import FastPathGuard
from rlrun.run.callbacks.unsaved_state import UnsavedState
from rlrun.run.dead_methods import refuse_dead_methods
from rlrun.run.rehearsal import RandomEnvs, rehearse
from rlrun.run.untrained_parameters import UntrainedParameters
from rlrun.schedules import Schedules
from rlrun.seeding import derive_seed, generator
from rlrun.settings.replay import UniformSettings
from rlrun.settings.run import RunSettings
from rlrun.spaces import ActionSpec, ObservationSpec
from rlrun.storage.folder import RunFolder
from rlrun.system.notices import notice
from rlrun.tensor_envs.batch import TensorEnvs
from rlrun.training.callbacks import Callback
from rlrun.training.checkpoints import Checkpoints
from rlrun.training.collector import Collector
from rlrun.training.encoded_envs import EncodedEnvs
from rlrun.training.evaluation import EvaluationContext, Evaluator
from rlrun.training.global_rng import preserved_global_rng, seed_global_rng
from rlrun.training.rollout_source import RolloutSource
from rlrun.training.tensor_collector import TensorCollector
from rlrun.training.trainer import Trainer
from rlrun.training.without_reset_steps import WithoutResetSteps

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Compilers:
    """How each part of a run is compiled. The defaults are the plain PyTorch path."""

    steps: Compile = eager  # for acting and whole updates
    optimizer: Compile = eager
    convolutions: ConvFastPath | None = None

    @property
    def whole_policy(self) -> Compile:
        """The compiler for a policy with any frozen encoder included. Steps with convolutions are not compiled."""
        return eager if self.convolutions else self.steps

    def compiled_steps(self) -> list[str]:
        """The names of the steps that have run compiled so far."""
        convolutions = {"convolutions"} if getattr(self.convolutions, "ran", False) else set()
        return sorted(convolutions.union(*(compiler.compiled_steps for compiler in self._step_compilers())))

    def plain_steps(self) -> list[str]:
        """The names of the steps that were to be compiled, and fell back to plain PyTorch."""
        return sorted({name for compiler in self._step_compilers() for name in compiler.plain_steps})

    def _step_compilers(self) -> set[StepCompiler]:
        return {compiler for compiler in (self.steps, self.optimizer) if isinstance(compiler, StepCompiler)}


def choose_compilers(settings: RunSettings, observations: ObservationSpec, envs: Envs | None = None) -> Compilers:
    """Choose the fast path wherever it applies. With code of the user's own, each compiled step is guarded.

    `envs` are the training envs, whose code is compiled too if they are tensor envs.
    """
    if not settings.fast:
        return Compilers()
    if settings.device != "cpu":
        log.info("Taking the plain PyTorch path, because the fast one is for CPUs.")
        return Compilers()
    if toolchain() is None:
        log.info("Taking the plain PyTorch path, because there is no C compiler that works. Install gcc or clang.")
        return Compilers()
    own_classes, threads = _own_classes(settings), int(settings.threads)
    if isinstance(envs, TensorEnvs) and not envs.is_shipped:
        own_classes.append(type(envs.env))
    if own_classes or settings.callbacks:
        compilable = {getattr(kind, "__name__", str(kind)): getattr(kind, "compilable", False) for kind in own_classes}
        compiler: StepCompiler = GuardedCompiler(threads, notice, compilable)
    else:
        compiler = StepCompiler(threads, log.info)
    compiler.test_itself()
    if not compiler.active:
        return Compilers()
    if settings.model.frozen_architecture():
        return Compilers(compiler, compiler, PatchConvolutions(compiler))
    if settings.model.convolves and observations.images:
        # rlrun's own towers gain more from the quick convolutions, which a compiled step cannot use.
        steps = compiler if any(map(_is_torso_from_scratch, own_classes)) else eager
        return Compilers(steps, compiler, PatchConvolutions(compiler))
    return Compilers(compiler, compiler)


def _own_classes(settings: RunSettings) -> list[Any]:
    """The classes of the algorithm and of the model, where they are the user's."""
    classes = (registry.load("algo", settings.algo), registry.load("model", settings.model))
    return [kind for kind in classes if not str(getattr(kind, "__module__", "")).startswith("rlrun.")]


def _is_torso_from_scratch(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Torso) and not issubclass(kind, (CNN, LSTM))


def _for_algorithm(compile: Compile) -> Compile:
    return compile.with_lasting_results if isinstance(compile, GuardedCompiler) else compile


def _has_own_replay(settings: RunSettings) -> bool:
    return isinstance(settings.replay, UniformSettings) and settings.replay.target is not None


def build_algorithm(
    settings: RunSettings,
    observations: ObservationSpec,
    actions: ActionSpec,
    compilers: Compilers,
    learning: bool = True,
) -> Learner:
    """Build an algorithm, whose initial weights depend on the seed alone. Without `learning`, its replay is tiny."""
    if (architecture := settings.model.frozen_architecture()) is None:
        return _build_on(settings, observations, actions, compilers, learning)
    algorithm = _build_on(settings, observations.with_latents(architecture.latent_size), actions, compilers, learning)
    encoder = Encoder(Inputs.of(observations), architecture)
    encoder.tower.fast_path = compilers.convolutions
    return BehindFrozenEncoder(algorithm, encoder)


def _build_on(
    settings: RunSettings, observations: ObservationSpec, actions: ActionSpec, compilers: Compilers, learning: bool
) -> Algorithm[Any]:
    kind = registry.load("algo", settings.algo)
    if not (isinstance(kind, type) and issubclass(kind, Algorithm)):
        raise Refusal(f"algo._target_={settings.algo.target} is not a subclass of rlrun.algorithms.base.Algorithm.")
    device = torch.device(settings.device)
    schedules = Schedules(settings.steps, device)
    rule, replay = registry.load("optimizer", settings.optimizer), registry.load("replay", settings.replay)
    torso, inputs = registry.load("model", settings.model), Inputs.of(observations)
    model = Model(torso, settings.model, inputs, settings.env.normalize_obs, compilers.convolutions)

    def make_replay(window: int = 1, **layout: Any) -> Replay:
        if not isinstance(settings.replay, UniformSettings):
            raise Refusal(f"algo={settings.algo.name} needs a replay. Use replay=uniform.")
        num_envs, rng = settings.env.num_envs, generator(settings.seed, "replay")
        own = settings.replay if learning else settings.replay.model_copy(update={"capacity": window * num_envs})
        if own.target:
            schedules.bind(own := own.model_copy(deep=True), "replay.")
        return build_replay(replay, own, observations, actions, num_envs, schedules, rng, window=window, **layout)

    context = Context(
        actions=actions,
        num_envs=settings.env.num_envs,
        normalize_reward=settings.env.normalize_reward,
        model=model,
        optimizer=lambda groups: Optimizer(
            rule, settings.optimizer, groups, schedules, _for_algorithm(compilers.optimizer)
        ),
        replay=make_replay,
        schedules=schedules,
        compile=_for_algorithm(compilers.steps),
        device=device,
        rng=generator(settings.seed, "learning"),
        has_own_code=bool(_own_classes(settings) or settings.callbacks),
    )
    seed_global_rng(derive_seed(settings.seed, "weights"))
    try:
        algorithm = kind(settings.algo.model_copy(deep=True), context)  # A user's class may change what it is given.
    except FAULTS as error:
        if isinstance(error, Refusal) or kind.__module__.startswith("rlrun."):
            raise
        raise Refusal(f"The algorithm {kind.__name__}, given (settings, context), failed: {explain(error)}") from error
    algorithm.note_built()
    return algorithm


def count_parameters(settings: RunSettings, observations: ObservationSpec, actions: ActionSpec) -> int:
    """Count the parameters of all of an algorithm's networks, targets included, without allocating them.

    `settings` are resolved. A user's constructor must not run twice, so the built-in class of the same option is
    counted in its place. The count is 0 where there is none.
    """
    if settings.algo.registered_name not in registry.ALGORITHMS:
        return 0
    on_meta = settings.replacing("device", "meta").replacing("algo.target", None).replacing("model.target", None)
    if _has_own_replay(settings):
        on_meta = on_meta.replacing("replay.target", None)
    try:
        with preserved_global_rng(settings.seed), shapes_only():
            algorithm = build_algorithm(on_meta, observations, actions, Compilers(), learning=False)
    except Exception:  # A user's settings may not suit the built-in class. The real build reports any real fault.
        return 0
    parts = [algorithm.policy, *vars(unwrapped(algorithm)).values()]
    networks = nn.ModuleList(part for part in parts if isinstance(part, nn.Module))
    return sum(parameter.numel() for parameter in networks.parameters())


def build_evaluator(
    settings: RunSettings, algorithm: Learner, behavior_policy: Policy | None, compilers: Compilers
) -> Evaluator:
    """The evaluator that the algorithm's settings name: by default, one that scores its policy by its returns."""
    factory = import_object(settings.algo.evaluator_factory, "evaluator_factory")
    envs = functools.partial(make_envs, settings.env, threads=int(settings.threads), training=False)
    context = EvaluationContext(settings, algorithm, behavior_policy or algorithm.policy, envs, compilers.whole_policy)
    return cast(Evaluator, factory(context))


def build_rollout_source(
    settings: RunSettings, envs: Envs, algorithm: Learner, behavior_policy: Policy | None, compilers: Compilers
) -> RolloutSource:
    """The source of the rollouts that `algorithm` learns from. This is the only place that chooses one."""
    policy, late_resets = behavior_policy or algorithm.policy, envs.late_resets
    if isinstance(frozen := algorithm.policy, EncodingPolicy):  # Each image is encoded once, as it arrives.
        latents = envs.observation_spec.with_latents(frozen.encoder.mean.out_features)
        envs, policy = EncodedEnvs(envs, frozen.encoder.replace_image, latents, algorithm.device), frozen.on_latents
    if isinstance(envs, TensorEnvs):
        return TensorCollector(envs, policy, settings.seed, compilers.steps, compilers.optimizer)
    collector = Collector(envs, policy, settings.seed, compilers.steps)
    if late_resets is None:
        return collector
    return WithoutResetSteps(collector, late_resets, keep_surplus=settings.algo.keeps_steps)


def _own_callbacks(settings: RunSettings, algorithm: Learner, envs: Envs, compilers: Compilers) -> list[Callback]:
    """The user's callbacks, with those that check that all of the user's code takes effect."""
    has_own_class = bool(_own_classes(settings))
    callbacks = [instantiate(entry, "callbacks") for entry in settings.callbacks]
    for callback in callbacks:
        if not isinstance(callback, Callback):
            raise Refusal(f"callbacks: {type(callback).__name__} is not a subclass of rlrun.Callback.")
    if not (has_own_class or callbacks or _has_own_replay(settings)):
        return []
    refuse_dead_methods(unwrapped(algorithm), callbacks)
    unsaved_state = UnsavedState(algorithm, callbacks)
    if not (has_own_class or callbacks):
        return [unsaved_state]
    check = UntrainedParameters(unwrapped(algorithm), callbacks, refuses=has_own_class)
    if has_own_class and check.in_no_optimizer():
        _refuse_untrained_parameters(settings, envs, callbacks, algorithm)
    if isinstance(compilers.optimizer, GuardedCompiler):
        compilers.optimizer.before_recording = check.search  # A loss is seen only while it is recorded.
    return [*callbacks, check, unsaved_state]


def _refuse_untrained_parameters(settings: RunSettings, envs: Envs, callbacks: list[Callback], real: Learner) -> None:
    """Only learning shows which parameters a loss depends on. A second algorithm shows it before the run exists."""
    observations, actions = envs.observation_spec, envs.action_spec
    if architecture := settings.model.frozen_architecture():
        observations = observations.with_latents(architecture.latent_size)
    with preserved_global_rng(settings.seed):
        algorithm = _build_on(settings, observations, actions, Compilers(), learning=True)
        with UntrainedParameters(algorithm, callbacks, refuses=True).rehearsing_for(unwrapped(real)):
            rehearse(algorithm, RandomEnvs(observations, actions, envs.num_envs), settings.steps)


def build_trainer(
    settings: RunSettings,
    envs: Envs,
    folder: RunFolder,
    callbacks: list[Callback],
    behavior_policy: Policy | None = None,
    compilers: Compilers | None = None,
) -> Trainer:
    """Build a trainer and all its parts. `behavior_policy`, if given, acts in place of the algorithm's own policy."""
    compilers = compilers or choose_compilers(settings, envs.observation_spec, envs)
    algorithm = build_algorithm(settings, envs.observation_spec, envs.action_spec, compilers)
    own_callbacks = _own_callbacks(settings, algorithm, envs, compilers)
    if isinstance(compilers.optimizer, GuardedCompiler):
        own_callbacks.append(FastPathGuard(compilers.optimizer))
    evaluator = build_evaluator(settings, algorithm, behavior_policy, compilers)
    source = build_rollout_source(settings, envs, algorithm, behavior_policy, compilers)
    checkpoints = Checkpoints(folder.checkpoints, settings.checkpoint.keep)
    return Trainer(settings, algorithm, source, evaluator, checkpoints, [*callbacks, *own_callbacks])
