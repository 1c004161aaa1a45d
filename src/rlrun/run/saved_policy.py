"""A run's policy, loaded to act, to be evaluated or to be exported. It needs neither the env nor MLflow."""

from contextlib import closing

import gymnasium as gym

from rlrun import passed
from rlrun.config.compose import Composer
from rlrun.deploy.agent import Agent
from rlrun.deploy.evaluation_env import EvaluationEnv
from rlrun.envs import make_env, make_envs
from rlrun.envs.opening import as_trained
from rlrun.errors import Refusal
from rlrun.interfaces import State
from rlrun.run.build import build_algorithm, build_evaluator
from rlrun.run.compilers import choose_compilers
from rlrun.run.resolve import nearest_device, resolve
from rlrun.settings.run import RunSettings
from rlrun.spaces import ActionSpec, ObservationSpec
from rlrun.storage.folder import RunFolder
from rlrun.system.process import torch_settings
from rlrun.training.checkpoints import Checkpoints, PolicyName
from rlrun.training.evaluation import EvaluationResult
from rlrun.training.global_rng import preserved_global_rng
from rlrun.training.weights import copy_weights


class SavedPolicy(Agent):
    """A run's trained policy, as `rlrun.load` returns it. Call `reset` at each episode's start, then `act`.

    `step` is the training step at which it was saved, `settings` are the run's, and `network` is the torch module.
    """

    def __init__(self, folder: RunFolder, settings: RunSettings, checkpoint: PolicyName = "last") -> None:
        self.folder, self._scope = folder, passed.current()
        saved = Checkpoints(folder.checkpoints).load_policy(checkpoint)
        weights, self._about = saved.pop("weights"), saved
        self.step: int = saved["step"]
        settings = as_trained(settings, saved["spaces"])
        observations = ObservationSpec.from_json(saved["spaces"]["observation"])
        actions = ActionSpec.from_json(saved["spaces"]["action"])
        self.settings = resolve(settings.replacing("device", nearest_device(settings.device)), observations)
        in_float32 = self.settings.replacing("precision", "float32")  # so that it is the same on every machine
        self._compilers = choose_compilers(in_float32, observations)
        with preserved_global_rng(settings.seed), torch_settings(int(self.settings.threads), self.settings.device):
            self._algorithm = algorithm = build_algorithm(
                in_float32, observations, actions, self._compilers, learning=False
            )
        algorithm.advance(self.step)
        try:
            algorithm.policy.load_state_dict(weights)
        except RuntimeError as error:
            raise Refusal(
                f"The weights in {folder.path} do not fit the networks that its config now builds. "
                f"{str(error).splitlines()[1].strip()[:300]}\n"
                f"If your own code has changed since, the version that trained them is in {folder.artifacts}."
            ) from None
        compile, life_loss = self._compilers.whole_policy, settings.env.life_loss
        super().__init__(algorithm.policy, observations, actions, settings.seed, compile, life_loss)

    @property
    def saved(self) -> State:
        """The policy in the form of its checkpoint file, with a new copy of its weights."""
        return self._about | {"weights": copy_weights(self.network)}

    @property
    def greedy(self) -> bool:
        """Whether the run's score was measured with greedy actions."""
        return bool(self.settings.eval.greedy)

    def make_env(self, render_mode: str | None = None) -> gym.Env:
        """Make the env in which the run's score was measured. On Atari it preprocesses frames and presses FIRE."""
        with passed.within(self._scope):
            return EvaluationEnv(make_env(self.settings.env, render_mode), self.settings)

    def fitted_to_env(self) -> Agent:
        """This policy with the spaces of the env in `settings`, whose bounds an override may have moved."""
        return Agent(self.network, *self._require_fitting_spaces(), self.seed, self._compile, self.life_loss)

    def _require_fitting_spaces(self) -> tuple[ObservationSpec, ActionSpec]:
        with passed.within(self._scope), closing(make_envs(self.settings.env, num_envs=1, training=False)) as envs:
            observations, actions = envs.observation_spec, envs.action_spec
        if layout(observations, actions) != layout(self.observation_spec, self.action_spec):
            raise Refusal(
                f"The policy observes {self.observation_spec.shapes} and acts in {self.action_spec.space}, but this "
                f"env gives {observations.shapes} and takes {actions.space}. Keep to env settings with the same spaces."
            )
        return observations, actions

    def evaluate(self, episodes: int) -> EvaluationResult:
        """Evaluate on the first `episodes` of the episodes that the run's reported score comes from."""
        self._require_fitting_spaces()
        settings = self.settings.replacing("eval.episodes", episodes)
        behavior_policy = kept_collecting_policy(self.folder, settings.device)
        network = behavior_policy.network if behavior_policy else None
        with (
            passed.within(self._scope),
            torch_settings(int(settings.threads), settings.device),
            closing(build_evaluator(settings, self._algorithm, network, self._compilers)) as evaluator,
        ):
            return evaluator.evaluate("report", "greedy" if self.greedy else "sample")


def kept_collecting_policy(folder: RunFolder, device: str) -> SavedPolicy | None:
    """Load the copy that a run keeps of its behaviour policy. None if its own policy acted."""
    copy = RunFolder(folder.collecting_policy)
    if not copy.config_file.exists():
        return None
    return SavedPolicy(copy, Composer().revive(copy.read_config(), [f"device={device}"]).settings)


def layout(observations: ObservationSpec, actions: ActionSpec) -> tuple[object, ...]:
    """The properties of the spaces that the networks depend on, for comparing two envs."""
    return observations.for_actor().shapes, actions.kind, actions.choices, actions.shape
