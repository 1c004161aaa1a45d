"""The newest steps of `B` envs, with each frame stored once."""

import numpy as np

from rlrun.errors import Refusal
from rlrun.interfaces import State
from rlrun.replay.memory import require_room
from rlrun.replay.ring import Layout, Queue, Ring, Rows, row_bytes
from rlrun.rollout import Rollout
from rlrun.spaces import ActionSpec, Observation, ObservationSpec

_TREE_BYTES = 9  # a transition's share of a prioritized replay's sum tree


class StepStore:
    """The storage of a replay. A row is one time step of every env, and a step is named by its row and env.

    A row holds only the newest frame of a stacked observation. The older ones are those of the rows before it,
    or the zeros that pad a stack at an episode's start, which a flag for each tells apart. The last frame of a
    truncated episode is in no row, because the next episode's first takes its place, so it is kept aside.
    """

    def __init__(
        self, observations: ObservationSpec, actions: ActionSpec, extras: Layout, num_envs: int, capacity: int
    ) -> None:
        self.spec, self.num_envs, self.extras = observations, num_envs, list(extras)
        self.length = -(-capacity // num_envs)  # rows that can be sampled
        self.written = 0
        frames: Layout = {
            f"frame/{key}": (shape, self.spec.dtypes[key]) for key, shape in self.spec.frame_shapes.items()
        }
        step: Layout = {
            **frames,
            **{f"filled/{key}": ((depth,), bool) for key, depth in self.spec.frames.items() if depth > 1},
            **extras,
            "action": (actions.shape, actions.dtype),
            "reward": ((), np.float32),
            "first": ((), bool),
            "terminated": ((), bool),
            "truncated": ((), bool),
            "ending": ((), np.int64),  # where truncated: the number of its last frame in `endings`
        }
        self.transition_bytes = row_bytes(step) + _TREE_BYTES
        require_room(capacity, self.transition_bytes)
        # Further rows hold the oldest step's earlier frames, and the frame that the newest step led to.
        self._history = max(self.spec.frames.values()) - 1
        layout: Layout = {name: ((num_envs, *shape), dtype) for name, (shape, dtype) in step.items()}
        self.rows = Ring(layout, self._history + self.length + 1)
        self.endings = Queue({**frames, "row": ((), np.int64)})
        self._earliest = 0  # above 0 when a smaller replay filled this one, or older rows were lost

    @property
    def oldest(self) -> int:
        """The number of the oldest row that can be sampled."""
        return max(self.written - self.length, self._earliest)

    def add(self, rollout: Rollout) -> None:
        """Write a rollout as the next rows, over the oldest ones."""
        first = rollout.first.cpu().numpy()
        if self.written:
            self._cut_abandoned_episodes(first[0])
        rows: Rows = {"first": first}
        for key, entry in rollout.obs.items():
            stacks = self.unstacked(key, entry.cpu().numpy())  # [T+1, B, frames, ...]
            rows[f"frame/{key}"] = stacks[:, :, -1]
            if self.spec.frames[key] > 1:
                rows[f"filled/{key}"] = np.asarray(stacks.reshape(*stacks.shape[:3], -1).any(-1))
        # The newest observation has no step yet, and is written again with it by the next rollout.
        self.rows.write(self.written, rows)
        steps = {name: getattr(rollout, name) for name in ("action", "reward", "terminated", "truncated")}
        steps |= {name: rollout.extras[name] for name in self.extras}
        rows = {name: column.cpu().numpy() for name, column in steps.items()}
        self.rows.write(self.written, rows | {"ending": self._keep_last_frames(rollout, rows["truncated"])})
        self.written += rollout.length
        while self.endings.start < self.endings.stop and self.endings["row", self.endings.start] < self.oldest:
            self.endings.start += 1

    def column(self, name: str, row: np.ndarray, env: np.ndarray) -> np.ndarray:
        """Return a column, such as "action" or "reward", at these steps. `row` and `env` broadcast together."""
        return self.rows.columns[name][row % self.rows.size, env]

    def observation(self, row: np.ndarray, env: np.ndarray) -> Observation:
        """What was observed at these steps; `row` and `env` broadcast to the batch's shape."""
        obs = {}
        for key, depth in self.spec.frames.items():
            if depth == 1:
                obs[key] = self.column(f"frame/{key}", row, env)
                continue
            stacks = self.column(f"frame/{key}", row[..., None] + np.arange(1 - depth, 1), env[..., None])
            filled = self.column(f"filled/{key}", row, env)
            stacks[~filled] = 0
            obs[key] = stacks.reshape(*filled.shape[:-1], *self.spec.shapes[key])
        return obs

    def last_observation(self, row: np.ndarray, env: np.ndarray) -> Observation:
        """Return the final observations of the episodes that were truncated at these steps [E]."""
        obs, ending = self.observation(row, env), self.column("ending", row, env)
        for key, before in obs.items():
            frame = self.endings[f"frame/{key}", ending]
            obs[key] = np.concatenate([before[:, frame.shape[1] :], frame], 1)
        return obs

    def next_frame(self, key: str, row: np.ndarray, env: np.ndarray) -> np.ndarray:
        """Return the frame of one entry that each of these steps [N] led to. It is not kept after a termination."""
        frame, cut = self.column(f"frame/{key}", row + 1, env), self.column("truncated", row, env)
        frame[cut] = self.endings[f"frame/{key}", self.column("ending", row[cut], env[cut])]
        return frame

    def unstacked(self, key: str, entry: np.ndarray) -> np.ndarray:
        """Return an entry of a batch of observations with its frames on an axis of their own, [..., frames, *frame]."""
        frame = self.spec.frame_shapes[key]
        return entry.reshape(*entry.shape[: -len(frame)], self.spec.frames[key], *frame)

    def _keep_last_frames(self, rollout: Rollout, truncated: np.ndarray) -> np.ndarray:
        """Returns the `ending` column."""
        numbers = np.zeros(truncated.shape, np.int64)
        if truncated.any():
            time, env = rollout.final_obs.time.cpu().numpy(), rollout.final_obs.env.cpu().numpy()
            cut = truncated[time, env]
            stacks = {key: self.unstacked(key, entry.cpu().numpy()) for key, entry in rollout.final_obs.obs.items()}
            frames = {f"frame/{key}": stack[cut, -1] for key, stack in stacks.items()}
            numbers[time[cut], env[cut]] = self.endings.append(frames | {"row": self.written + time[cut]})
        return numbers

    def _cut_abandoned_episodes(self, starting: np.ndarray) -> None:
        """Envs start afresh in mid-episode after a prefill, or a resume that could not restore them."""
        columns, newest = self.rows.columns, self.written % self.rows.size
        if len(envs := np.flatnonzero(starting & ~columns["first"][newest])):
            frames = {f"frame/{key}": columns[f"frame/{key}"][newest, envs] for key in self.spec.frames}
            rows = np.full(len(envs), self.written - 1)
            columns["ending"][newest - 1, envs] = self.endings.append(frames | {"row": rows})
            columns["truncated"][newest - 1, envs] = True

    def state_dict(self) -> State:
        stable = max(self.written - 1, 0)  # The two rows from here on may still change.
        return {
            "oldest": self.oldest,
            "written": self.written,
            "frames": self.spec.frames,
            "rows": self.rows.journal(max(self.oldest - self._history, 0), stable),
            "newest_rows": self.rows.read(stable, self.written + 1),
            "endings": self.endings.ring.journal(self.endings.start, self.endings.stop),
            "ending_range": [self.endings.start, self.endings.stop],
        }

    def load_state_dict(self, state: State) -> None:
        """Where a damaged checkpoint lacks its oldest rows or endings, the steps that need them are left out."""
        self.written, self._earliest = state["written"], state["oldest"]
        stable = max(self.written - 1, 0)
        first = self.rows.load(state["rows"])
        first = stable if first is None else first
        if first > max(self._earliest - self._history, 0):
            self._earliest = first + self._history
        self.rows.load([(stable, state["newest_rows"])])
        endings, (start, stop) = self.endings, state["ending_range"]
        endings.load(start, stop, state["endings"])
        if endings.start > start:
            whole_from = int(endings["row", endings.start]) + 1 if endings.start < stop else self.written
            self._earliest = max(self._earliest, whole_from)

    def require_like(self, state: State, source: str) -> None:
        """Refuse another store's state whose rows are not laid out as this one's."""
        theirs = {name: column.shape[1:] for name, column in state["newest_rows"].items()}
        if (their_envs := theirs["reward"][0]) != self.num_envs:
            raise Refusal(f"{source} was filled by {their_envs} envs. Set env.num_envs={their_envs}.")
        if state["frames"] != self.spec.frames:
            raise Refusal(
                f"{source} stacks {state['frames']}, not {self.spec.frames}. Use its env and env.frame_stack."
            )
        for name, (shape, _) in self.rows.layout.items():
            if theirs.get(name) != shape:
                found = f"has {name} of shape {theirs[name][1:]}" if name in theirs else f"has no {name}"
                raise Refusal(
                    f"{source} {found}, where this run needs {shape[1:]}. Use a run of the same env and kind."
                )
