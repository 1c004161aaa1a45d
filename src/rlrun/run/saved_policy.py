"""A run's policy, loaded to act, to be evaluated or to be exported. It needs neither the env nor MLflow."""

from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import torch

from rlrun.envs import make_envs
from rlrun.errors import Refusal
from rlrun.interfaces import Mode
from rlrun.run.build import build_algorithm, build_evaluator, choose_compilers
from rlrun.run.folder import RunFolder
from rlrun.run.process import import_from, torch_settings
from rlrun.run.resolve import resolve
from rlrun.settings.run import RunSettings
from rlrun.spaces import ActionSpec, ObservationSpec
from rlrun.training.actor import Actor
from rlrun.training.checkpoints import Checkpoints, PolicyName
from rlrun.training.evaluator import Evaluation
from rlrun.training.global_rng import preserved_global_rng


class SavedPolicy:
    """Raw observations in, actions of the env's own space out. Stacking, normalisation and memory are inside."""

    def __init__(self, folder: RunFolder, settings: RunSettings, checkpoint: PolicyName = "last") -> None:
        saved = Checkpoints(folder.checkpoints).load_policy(checkpoint)
        self.step: int = saved["step"]
        self.observation_spec = ObservationSpec.from_json(saved["spaces"]["observation"])
        self.action_spec = ActionSpec.from_json(saved["spaces"]["action"])
        if settings.device != "auto" and not torch.cuda.is_available():
            settings = settings.model_copy(update={"device": "cpu"})
        self.settings = resolve(settings, self.observation_spec)
        self._compilers = choose_compilers(self.settings, self.observation_spec)
        import_from(Path.cwd(), folder)
        with preserved_global_rng(settings.seed):
            algorithm = build_algorithm(self.settings, self.observation_spec, self.action_spec, self._compilers)
        algorithm.advance(self.step)
        self.network = algorithm.policy.eval()
        self.network.load_state_dict(saved["weights"])
        self._observer = self.observation_spec.observer()
        self._rng = np.random.default_rng(settings.seed)
        self._carry = np.zeros((1, self.network.carry_size), np.float32)
        self._actors: dict[Mode, Actor] = {}

    def reset(self) -> None:
        """Forget the episode so far. Call it at the start of each."""
        self._observer.reset()
        self._carry[:] = 0

    def act(self, obs: Any, greedy: bool = True) -> Any:
        mode: Mode = "greedy" if greedy else "sample"
        if mode not in self._actors:
            self._actors[mode] = Actor(self.network, self.observation_spec, 1, mode, self._compilers.steps)
        actor = self._actors[mode]
        actor.carry[:] = self._carry
        action, _ = actor(self._observer(obs), None if greedy else self.network.draw_noise(self._rng, 1))
        self._carry[:] = actor.carry
        return self.action_spec.decode(action[0].copy())

    def evaluate(self, episodes: int) -> Evaluation:
        """Play the first of the episodes on which the run reports its score."""
        settings = self.settings.model_copy(
            update={"eval": self.settings.eval.model_copy(update={"episodes": episodes})}
        )
        with closing(make_envs(settings.env, num_envs=1, training=False)) as envs:
            found = (
                envs.observation_spec.shapes,
                envs.action_spec.kind,
                envs.action_spec.choices,
                envs.action_spec.shape,
            )
        own = (
            self.observation_spec.shapes,
            self.action_spec.kind,
            self.action_spec.choices,
            self.action_spec.shape,
        )
        if found != own:
            raise Refusal(
                f"The policy observes {self.observation_spec.shapes} and acts in {self.action_spec.space}, but this "
                f"env gives {found[0]} and takes {envs.action_spec.space}. Keep to env settings with the same spaces."
            )
        evaluator = build_evaluator(settings, self.network, self._compilers)
        with closing(evaluator), torch_settings(int(settings.threads), settings.device):
            return evaluator.evaluate("report", "greedy" if settings.eval.greedy else "sample")
