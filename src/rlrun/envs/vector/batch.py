"""A Gymnasium `VectorEnv` as `Envs`, whatever its autoreset mode."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import AutoresetMode

from rlrun.envs.action_repeat import in_agent_steps
from rlrun.envs.base import Envs, Episode, NotRestorable, Step
from rlrun.envs.building import close_quietly, import_code, is_stock, read_spaces
from rlrun.envs.checks import check_seeds, check_started, decode_actions, numbers_in
from rlrun.envs.random_streams import RandomStreams
from rlrun.envs.shaping import lost_life
from rlrun.envs.vector.action_log import ActionLog
from rlrun.envs.vector.arrays import encode_batch, one_for_each_env
from rlrun.envs.vector.driver import Answer
from rlrun.envs.vector.making import make_vector_env, vector_spec
from rlrun.envs.vector.single import FirstCopy
from rlrun.envs.vector.watch import Watch
from rlrun.errors import FAULTS, RunFailure, explain
from rlrun.seeding import derive_seed
from rlrun.settings.env import EnvSettings
from rlrun.spaces import Misfit, Observation

# After this many steps of the batch, it gets a new seed the next time that all its episodes end together.
# That starts a new log, and cuts no episode. EnvPool has to build its envs again for it, so it is done seldom.
RESEED_AFTER = 10_000


class _Outcome(NamedTuple):
    """One step of the agent, which is `env.action_repeat` steps of the envs."""

    answer: Answer  # to the last of them
    reward: np.ndarray  # [B] summed
    terminated: np.ndarray  # [B]
    truncated: np.ndarray  # [B]
    last: dict[int, tuple[Observation, dict[str, float]]]  # the last frame and info of each episode that ended


class VectorEnvs(Envs):
    """Steps a vector env, stacks its frames, sums its returns, and keeps what a restore replays.

    An env that resets in the next step is reset at once instead, by mask, if it is known to allow that. If it is
    not, its reset steps cannot be avoided, and are reported in `late_resets`.
    """

    def __init__(self, settings: EnvSettings, num_envs: int, threads: int, *, watched: bool) -> None:
        spec = vector_spec(settings, threads)
        import_code(spec, settings)
        self.num_envs, self._settings, self._is_stock = num_envs, settings, is_stock(spec, settings)
        self._seed_global_streams(derive_seed(settings.run_seed, "constructor", 0))
        with self._streams:
            self._driver, limit, enforces_limit = make_vector_env(spec, settings, num_envs)
        self._watch: Watch | None = None
        try:
            self.observation_spec, self.action_spec = read_spaces(FirstCopy(self._driver), settings)
        except BaseException:
            self.close()
            raise
        self.time_limit = in_agent_steps(limit, settings.action_repeat)
        self._limit_to_enforce = None if enforces_limit else limit
        if self._driver.mode == AutoresetMode.NEXT_STEP and not self._driver.resets_by_mask:
            self.late_resets = []
        if watched:
            self._watch = Watch(self._driver, settings, self, stock=self._is_stock)

        self._logs: list[ActionLog] = []  # The one before the latest is replayed too, so that there is more to check.
        self._obs = self.observation_spec.zeros(num_envs)
        shapes = self.observation_spec.frame_shapes
        self._newest = {key: stack[:, -shapes[key][0] :] for key, stack in self._obs.items()}
        self._older = {key: stack[:, : -shapes[key][0]] for key, stack in self._obs.items()}
        self._awaiting_reset = np.zeros(num_envs, bool)
        self._scores, self._lives = np.zeros((2, num_envs))
        self._lengths = np.zeros(num_envs, np.int64)

    def reset(self, seeds: dict[int, int]) -> Observation:
        """A vector env takes one seed for all its copies, so all are reset, and by the seed of copy 0."""
        check_seeds(seeds, range(self.num_envs), first_reset=True)
        self._logs = []
        with self._failing_in("reset"):
            self._reset_all(int(seeds[0]))
        return self._obs

    def step(self, action: np.ndarray) -> Step:
        check_started(bool(self._logs))
        action = np.asarray(action, self.action_spec.dtype)
        decoded = decode_actions(action, self.action_spec, self.num_envs)
        self._logs[-1].add_actions(action)
        with self._failing_in("step"):
            step = self._step(decoded)
        if self.late_resets is not None:
            self.late_resets.append(self._awaiting_reset)
        return step

    def _step(self, actions: Any) -> Step:
        resetting = self._awaiting_reset
        with self._streams:
            answer, reward, terminated, truncated, last = outcome = self._act(actions)
        self._push(answer.obs)
        self._scores += reward
        self._lengths += 1
        self._logs[-1].add_results([reward, terminated, truncated, *self._newest.values()])

        ended, final_obs, episodes = terminated | truncated, {}, []
        for index, (frame, info) in last.items():
            final_obs[index] = {key: np.concatenate([old[index], frame[key]]) for key, old in self._older.items()}
            episodes.append(Episode(index, float(self._scores[index]), int(self._lengths[index]), info))
        # The learner's episode also ends with a lost life, and a reset step is passed off as an episode of its own.
        cut = resetting | (self._lost_life(answer.info) & ~ended) if self._settings.life_loss else resetting
        for index in np.flatnonzero(cut).tolist():
            final_obs[index] = {key: stack[index].copy() for key, stack in self._obs.items()}
        self._start_next_episodes(outcome, ended)
        if self._settings.clip_reward:
            reward = np.where(np.isfinite(reward), np.sign(reward), reward)
        return Step(self._obs, reward.astype(np.float32), terminated | cut, truncated, final_obs, episodes)

    def _act(self, actions: Any) -> _Outcome:
        """An env whose episode ends before the last repeat has to step on with the others. Those steps are ignored."""
        driver, repeat, live = self._driver, self._settings.action_repeat, ~self._awaiting_reset
        keys = [*self._settings.info_keys, "is_success"]
        reward, (terminated, truncated), last = np.zeros(self.num_envs), np.zeros((2, self.num_envs), bool), {}
        for count in range(1, repeat + 1):
            answer = driver.step(actions)
            if self._watch and live[0] and not self._watch.see_step(answer):
                self._watch = None
            np.add(reward, answer.reward, out=reward, where=live)
            terminated |= answer.terminated & live
            truncated |= answer.truncated & live
            if self._limit_to_enforce:
                truncated |= (self._lengths * repeat + count >= self._limit_to_enforce) & live
            if ending := np.flatnonzero((terminated | truncated) & live).tolist():
                for index, (raw, info) in zip(ending, driver.last_moments(answer, ending, keys), strict=True):
                    last[index] = self.observation_spec.encode(raw), numbers_in(info, keys)
                live[ending] = False
            if count == repeat or not live.any():
                break
            if driver.mode == AutoresetMode.DISABLED and answer.ended.any():
                driver.reset_some(answer.ended)
        return _Outcome(answer, reward, terminated, truncated, dict(sorted(last.items())))

    def _start_next_episodes(self, outcome: _Outcome, ended: np.ndarray) -> None:
        driver, log = self._driver, self._logs[-1]
        if log.length >= RESEED_AFTER and ended.all():
            self._logs = [log] if log.is_whole else []
            self._reset_all(derive_seed(log.seed, "reseed"))
        elif self.late_resets is not None:
            self._begin(self._awaiting_reset, outcome.answer.info)
            self._awaiting_reset = ended
        elif outcome.last:
            if driver.mode == AutoresetMode.SAME_STEP:
                self._begin(outcome.answer.ended, outcome.answer.info)
                ended = ended & ~outcome.answer.ended
            if ended.any():
                self._reset_some(ended)

    def _reset_all(self, seed: int) -> None:
        self._seed_global_streams(seed)
        with self._streams:
            obs, info = self._driver.reset(seed)
        if self._watch:
            self._watch.see_reset(obs, info)
        self._awaiting_reset = np.zeros(self.num_envs, bool)
        self._push(obs)
        self._begin(~self._awaiting_reset, info)
        self._logs.append(ActionLog(seed, self.action_spec, self.num_envs))
        self._logs[-1].add_results(self._newest.values())

    def _reset_some(self, mask: np.ndarray) -> None:
        with self._streams:
            obs, info = self._driver.reset_some(mask)
        for key, frames in encode_batch(self.observation_spec, obs, self.num_envs).items():
            newest = self._newest[key]
            if newest[~mask].tobytes() != frames[~mask].astype(newest.dtype, copy=False).tobytes():
                raise Misfit(
                    'reset(options={"reset_mask": mask}) changed the observations of envs outside the mask. '
                    "It must reset only those inside, and return the latest observations of the others"
                )
            newest[mask] = frames[mask]
        self._begin(mask, info)

    def _push(self, obs: Any) -> None:
        for key, frames in encode_batch(self.observation_spec, obs, self.num_envs).items():
            if self._older[key].size:
                self._older[key][...] = self._obs[key][:, frames.shape[1] :]
            self._newest[key][...] = frames

    def _begin(self, mask: np.ndarray, info: Mapping[str, Any]) -> None:
        """Forget the earlier episodes of these envs, whose newest frames are the first of new ones."""
        self._scores[mask] = self._lengths[mask] = 0
        for older in self._older.values():
            if older.size:
                older[mask] = 0
        if self._settings.life_loss:
            self._lives[mask] = self._lives_in(info)[mask] if "lives" in info else 0

    def _lost_life(self, info: Mapping[str, Any]) -> np.ndarray:
        if "lives" not in info and "final_info" not in info:
            raise RunFailure('env.life_loss=true, but the envs give no info["lives"]. Turn it off.')
        before, self._lives = self._lives, self._lives_in(info) if "lives" in info else np.zeros(self.num_envs)
        return np.asarray(lost_life(before, self._lives))

    def _lives_in(self, info: Mapping[str, Any]) -> np.ndarray:
        return one_for_each_env(info["lives"], 'info["lives"]', self.num_envs, float)

    def _seed_global_streams(self, seed: int) -> None:
        self._streams: AbstractContextManager[None] = nullcontext() if self._is_stock else RandomStreams(seed)

    @contextmanager
    def _failing_in(self, call: str) -> Iterator[None]:
        try:
            yield
        except RunFailure:
            raise
        except FAULTS as error:
            cause = f"{error}." if isinstance(error, Misfit) else explain(error, always_trace=True)
            raise RunFailure(f"env={self._settings.label}: the vector env failed in {call}: {cause}") from error

    def state_dict(self) -> dict[str, Any]:
        """The seeds and actions to replay, which rebuilds the frame stacks, the returns and the lives."""
        return {"logs": [log.state_dict() for log in self._logs]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._watch = None  # The run has had its first steps.
        if "logs" not in state:
            raise NotRestorable("they were saved by another env.backend")
        unused = ActionLog(0, self.action_spec, self.num_envs)
        replays = [unused.actions_to_replay(saved) for saved in state["logs"]]
        try:
            self.reset(dict.fromkeys(range(self.num_envs), state["logs"][0]["seed"]))
            for saved, actions in zip(state["logs"], replays, strict=True):
                log = self._logs[-1]  # The last actions of an earlier log start the next one.
                for action in actions:
                    self.step(action)
                log.confirm(saved)
        except RunFailure as failure:
            raise NotRestorable(f"the replay failed: {failure}") from failure
        finally:
            if self.late_resets:
                self.late_resets.clear()

    def close(self) -> None:
        if self._watch:
            self._watch.close()
        close_quietly(self._driver.env, "The vector env")
