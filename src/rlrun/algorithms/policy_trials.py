"""The trials behind TD7's policy checkpoints: a policy is held still for some episodes, and judged by the worst."""

import math

import numpy as np

from rlrun.devices import download
from rlrun.interfaces import State
from rlrun.ranks import ALONE, Ranks
from rlrun.rollout import Rollout
from rlrun.settings.td7 import TD7Settings


class PolicyTrials:
    """Follows the training episodes, and says when the trial of the present policy is over.

    It fails at its first return below the `record`, and wins if it plays all of its episodes without one. Only
    episodes that began during a trial count towards it.
    """

    def __init__(self, settings: TD7Settings, num_envs: int) -> None:
        self.settings = settings
        self.record = -math.inf  # the worst return of the last winner
        self.are_long = False
        self.returns, self.lengths = np.zeros(num_envs), np.zeros(num_envs, np.int64)  # of the running episodes
        self.counts = np.ones(num_envs, bool)  # whether each of them is part of this trial
        self.played, self.worst = 0, math.inf

    def watch(self, rollout: Rollout, ranks: Ranks = ALONE) -> None:
        """Add the episodes that end in a rollout, and in those of the other processes, to the trial."""
        parts = ranks.gather(download({"reward": rollout.reward, "ended": rollout.terminated | rollout.truncated}))
        rewards, ends = (np.hstack([part[name] for part in parts]) for name in ("reward", "ended"))
        for reward, ended in zip(rewards, ends, strict=True):
            self.returns += reward
            self.lengths += 1
            for env in np.flatnonzero(ended | (self.lengths >= self.settings.longest_episode)):
                if self.counts[env]:
                    self.played, self.worst = self.played + 1, min(self.worst, float(self.returns[env]))
                self.returns[env], self.lengths[env], self.counts[env] = 0, 0, True

    @property
    def has_failed(self) -> bool:
        return self.worst < self.record

    @property
    def has_won(self) -> bool:
        return not self.has_failed and self.played >= (self.settings.trial_episodes if self.are_long else 1)

    def begin(self, updates: int, rollout_steps: int) -> None:
        """End this trial, and begin that of the policy that `updates` updates in all will have made."""
        if self.has_won:
            self.record = self.worst
        if not self.are_long and updates >= self.settings.long_trials_after:
            # The worst of many episodes would seldom beat a single lucky one.
            self.are_long = True
            if math.isfinite(self.record):
                self.record -= (1 - self.settings.record_decay) * abs(self.record)
        self.counts = self.lengths < rollout_steps  # The policy cannot change in the middle of a rollout.
        self.forget()

    def forget(self) -> None:
        """Drop the episodes that this trial has counted."""
        self.played, self.worst = 0, math.inf

    def state_dict(self) -> State:
        return {name: np.asarray(value) for name, value in vars(self).items() if name != "settings"}

    def load_state_dict(self, state: State) -> None:
        vars(self).update({name: value.copy() if value.ndim else value.item() for name, value in state.items()})
