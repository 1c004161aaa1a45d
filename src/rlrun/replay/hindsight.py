"""Hindsight Experience Replay (Andrychowicz et al. 2017, arXiv 1707.01495).

Steps are relabelled as they are sampled, not as they are stored, and an episode that is still going on offers the goals
that it has achieved so far. Only the part of a step's reward and termination that depends on the goal is replaced:

    reward'     = compute_reward(achieved, goal')     + (reward - compute_reward(achieved, goal))
    terminated' = compute_terminated(achieved, goal') or (terminated and not compute_terminated(achieved, goal))
"""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from rlrun.errors import Refusal
from rlrun.interfaces import State
from rlrun.replay.base import Sample, Transitions
from rlrun.replay.episode_bounds import EpisodeBounds
from rlrun.replay.goal_rules import GoalRule, GoalRules
from rlrun.replay.ring import Layout, Rows
from rlrun.replay.uniform import UniformReplay
from rlrun.rollout import Rollout
from rlrun.schedules import Schedules
from rlrun.settings.hindsight import HindsightSettings
from rlrun.spaces import ActionSpec, Observation, ObservationSpec
from rlrun.spaces.goals import GoalPlace, find_goals

# What a step pays, and whether it ends the episode, whatever the goal.
_OTHER_OUTCOMES: Layout = {"other_reward": ((), np.float32), "other_ending": ((), bool)}

_OTHER_REWARD = (
    "A step's reward is %g, where %s gives %g. replay=hindsight keeps such a difference under every goal, which is "
    "right for the cost of an action or a crash, and for an exploration bonus. If it depends on the goal, make it part "
    "of compute_reward."
)
_OTHER_ENDING = (
    "An episode terminated, and there is no compute_terminated, so replay=hindsight keeps each termination under every "
    "goal and adds none. If reaching the goal ends an episode, add that method or set replay.compute_terminated."
)

log = logging.getLogger(__name__)


class HindsightReplay(UniformReplay):
    """Samples uniformly, and gives `replay.share` of the windows a goal that their episode achieved."""

    settings: HindsightSettings
    _gathers_on_device = False  # The env's own code relabels each batch, in NumPy.

    def __init__(
        self,
        settings: HindsightSettings,
        observations: ObservationSpec,
        actions: ActionSpec,
        num_envs: int,
        schedules: Schedules,
        rng: np.random.Generator,
        window: int = 1,
        extras: Layout | None = None,
    ) -> None:
        self._achieved, self._desired = find_goals(observations)
        extras = (extras or {}) | _OTHER_OUTCOMES
        super().__init__(settings, observations, actions, num_envs, schedules, rng, window, extras)
        self.episodes = EpisodeBounds(self.store)
        self.rules: GoalRules | None = None  # A run sets them. Loading or rehearsing an algorithm needs none.
        self._has_warned = dict.fromkeys((_OTHER_REWARD, _OTHER_ENDING), False)

    def add(self, rollout: Rollout) -> None:
        # The store keeps the last frame of a truncated episode, and under another goal a termination may be only that.
        cut = rollout.terminated | rollout.truncated
        super().add(
            replace(rollout, truncated=cut, extras=rollout.extras | self.tensors(self._other_outcomes(rollout)))
        )
        self.episodes.catch_up()

    def goal_rows(self, row: np.ndarray, env: np.ndarray) -> np.ndarray:
        """For each of these steps [N], choose the row of the step whose outcome becomes its goal."""
        start, stop = self.episodes.around(row, env)
        if self.settings.strategy == "final":
            return stop - 1
        return self.rng.integers(row if self.settings.strategy == "future" else start, stop)

    def transitions(self, sample: Sample, steps: int) -> Transitions:
        obs, columns, next_obs, last = self._read(sample, steps)
        chosen = np.flatnonzero(self.rng.random(len(sample.row)) < self.settings.share)
        if self.rules and len(chosen):
            row, env, column = sample.row[chosen], sample.env[chosen], self.store.column
            goal = self._achieved_by(self.goal_rows(row, env), env)
            self._put_goal(obs, chosen, goal, row, env)
            self._put_goal(next_obs, chosen, goal, last[chosen], env, ahead=1)
            # Rows past the episode's end count for nothing, so its last step stands in for them.
            rows = np.minimum(row + np.arange(steps)[:, None], last[chosen])
            achieved = self._achieved_by(rows.ravel(), np.tile(env, steps))
            reward, reached = self._judge(achieved, np.concatenate([goal] * steps), compare=True)
            columns["reward"][:, chosen] = reward.reshape(rows.shape) + column("other_reward", rows, env)
            columns["terminated"][:, chosen] = reached.reshape(rows.shape) | column("other_ending", rows, env)
        return self._as_transitions(sample, obs, columns, next_obs)

    def as_sampled(self, rollout: Rollout) -> Rollout:
        """Real goals may vary far less than achieved ones, which statistics of the real ones alone would squash."""
        achieved, desired = self._achieved, self._desired
        if desired.leaf.kind == "image":  # Images are not standardised.
            return rollout
        obs = {key: entry.cpu().numpy().copy() for key, entry in rollout.obs.items()}
        chosen = self.rng.random(rollout.first.shape) < self.settings.share
        goals = self._frames(obs, achieved)[chosen, :, achieved.span]
        self._frames(obs, desired)[chosen, :, desired.span] = goals
        return replace(rollout, obs=self.tensors(obs))

    def _judge(self, achieved: np.ndarray, desired: np.ndarray, compare: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The reward [N] for these encoded goals, and whether they end the episode [N]."""
        assert self.rules is not None
        pair, ends = (self._achieved.decode(achieved), self._desired.decode(desired)), self.rules.terminated
        reward = self.rules.reward(*pair, compare=compare)
        reached = ends(*pair, compare=compare) != 0 if ends else np.zeros(len(reward), bool)
        return np.sign(reward) if self.rules.clips_reward else reward, reached

    def _other_outcomes(self, rollout: Rollout) -> Rows:
        """The part of each step's reward and termination [T, B] that its own goal does not explain."""
        reward, terminated = rollout.reward.cpu().numpy(), rollout.terminated.cpu().numpy()
        if self.rules is None:
            return {"other_reward": reward, "other_ending": terminated}
        achieved, desired = (self._after_each_step(rollout, place) for place in (self._achieved, self._desired))
        explained, reached = (answers.reshape(reward.shape) for answers in self._judge(achieved, desired))
        differs = np.abs(reward - explained) > 1e-4 * (1 + np.abs(reward))  # Goals are stored as float32.
        if differs.any():
            self._warn_once(_OTHER_REWARD, reward[differs][0], self.rules.reward.source, explained[differs][0])
        if self.rules.terminated is None and terminated.any():
            self._warn_once(_OTHER_ENDING)
        return {"other_reward": (reward - explained) * differs, "other_ending": terminated & ~reached}

    def _warn_once(self, text: str, *values: Any) -> None:
        if not self._has_warned[text]:
            self._has_warned[text] = True
            log.warning(f"Warning: {text}", *values)

    def _after_each_step(self, rollout: Rollout, place: GoalPlace) -> np.ndarray:
        """One of the goals in the observation that each step led to, [T * B, ...]."""
        after = rollout.next_obs(place.entry)
        return self._frames({place.entry: after.flatten(0, 1).cpu().numpy()}, place)[:, -1, place.span]

    def _achieved_by(self, row: np.ndarray, env: np.ndarray) -> np.ndarray:
        """The encoded goals [N, ...] that these steps achieved."""
        return self.store.next_frame(self._achieved.entry, row, env)[:, self._achieved.span]

    def _frames(self, obs: Observation, place: GoalPlace) -> np.ndarray:
        """A view of the entry that holds a goal, with an axis for its stacked frames."""
        return self.store.unstacked(place.entry, obs[place.entry])

    def _put_goal(
        self, obs: Observation, chosen: np.ndarray, goal: np.ndarray, row: np.ndarray, env: np.ndarray, ahead: int = 0
    ) -> None:
        """Set the desired goal of the `chosen` observations, which were made `ahead` steps after these rows' own."""
        frames, span = self._frames(obs, self._desired), self._desired.span
        frames[chosen, -1, span] = goal
        in_episode = np.ones(len(chosen), bool)
        for age in range(1, frames.shape[1]):
            if age > ahead:
                in_episode &= ~self.store.column("first", row + ahead - age + 1, env)
            # The zeros that pad a stack stay zeros. After a lost life, a stack has real frames in their place.
            is_real = in_episode | frames[chosen, -1 - age].reshape(len(chosen), -1).any(1)
            frames[chosen[is_real], -1 - age, span] = goal[is_real]

    def prefill(self, state: State, source: str) -> None:
        if not _OTHER_OUTCOMES.keys() <= state["store"]["newest_rows"].keys():
            raise Refusal(f"{source} lacks the goals that its episodes ended in. Use a run with replay=hindsight.")
        super().prefill(state, source)
        self.episodes.catch_up()

    def _each_rule(self) -> list[GoalRule]:
        return [rule for rule in self.rules or () if isinstance(rule, GoalRule)]

    def state_dict(self) -> State:
        comparisons = {rule.name: rule.comparisons_left for rule in self._each_rule()}
        return super().state_dict() | {"comparisons_left": comparisons}

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        self.episodes = EpisodeBounds(self.store)
        self.episodes.catch_up()
        for rule in self._each_rule():
            rule.comparisons_left = state["comparisons_left"].get(rule.name, rule.comparisons_left)
