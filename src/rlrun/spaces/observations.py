"""Encodes an env's raw observations as a network's input."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any, Literal, Self

import numpy as np
from gymnasium import spaces

from rlrun.errors import Refusal
from rlrun.spaces.leaves import ACTION_MASK, VECTOR, Leaf, Misfit, Observation, find_leaves
from rlrun.spaces.privileged import CRITIC_VECTOR, STATE, is_privileged, set_aside
from rlrun.spaces.serialise import REVISED, space_from_json, space_to_json
from rlrun.spaces.stacking import FrameStack

# The space of an env's `state()`, or "joined" for all its agents' observations side by side.
GlobalState = spaces.Space | Literal["joined"] | None


class ObservationSpec:
    """The entries of an encoded observation, and how a raw one becomes them.

    A frame is the encoding of each of `leaves`, those of the vector joined and then cut down to the columns
    `visible`. An observation is the last `frames[key]` frames of each entry.

    With `stacked_by_env`, as on Atari, axis 0 of `space` counts frames, and `leaves` describe one of them.
    `image_max` replaces the largest bound of each image's space. For `legacy`, see `find_leaves`.

    The keys in `critic_only` go to entries of their own, which only a critic reads. With several `agents`, the spec is
    that of each one. Their global `state` adds more such entries, which are in `shapes` but are no part of a frame.
    """

    def __init__(
        self,
        space: spaces.Space,
        *,
        frame_stack: int = 1,
        hide: Sequence[int | str] = (),
        channels: str = "auto",
        stacked_by_env: bool = False,
        image_max: float | None = None,
        legacy: bool = False,
        critic_only: Sequence[str] = (),
        agents: Sequence[str] = (),
        state: GlobalState = None,
    ) -> None:
        self.space = space
        self.stacked_by_env = stacked_by_env
        self.agents, self.team_size, self.state = list(agents), max(len(agents), 1), state
        self._legacy = legacy
        self._options: dict[str, Any] = {"frame_stack": frame_stack, "hide": list(hide), "channels": channels}
        if stacked_by_env:
            assert isinstance(space, spaces.Box) and space.shape[0] == frame_stack
            space = spaces.Box(space.low[0], space.high[0], dtype=space.low.dtype.type)

        hidden = [key for key in hide if isinstance(key, str)]
        self.leaves, self.notes = find_leaves(space, hidden, channels, legacy=legacy)
        if self.leaves != find_leaves(space, hidden, channels, legacy=True)[0]:
            self._options[REVISED] = True
        self._options |= {
            key: list(value) for key, value in (("critic_only", critic_only), ("agents", agents)) if value
        }
        self.leaves = set_aside(self.leaves, critic_only)
        if image_max is not None:
            self._rescale_images(image_max)
        self._mask_leaves = [leaf for leaf in self.leaves if leaf.entry == ACTION_MASK]
        self._vector_leaves = [leaf for leaf in self.leaves if leaf.entry == VECTOR]
        self._image_leaves = [leaf for leaf in self.leaves if leaf.kind == "image"]
        width = sum(leaf.encoded_shape[0] for leaf in self._vector_leaves)
        self.visible = _visible_columns(width, [index for index in hide if isinstance(index, int)])
        self._columns = _with_columns(self._vector_leaves)
        self._critic_columns = _with_columns([leaf for leaf in self.leaves if leaf.entry == CRITIC_VECTOR])
        if self.visible is not None:
            width = len(self.visible)

        self.frame_shapes: dict[str, tuple[int, ...]] = {VECTOR: (width,)} if width else {}
        self.dtypes: dict[str, np.dtype] = {VECTOR: np.dtype(np.float32)} if width else {}
        if self._critic_columns:
            self.frame_shapes[CRITIC_VECTOR] = (self._critic_columns[-1][1].stop,)
            self.dtypes[CRITIC_VECTOR] = np.dtype(np.float32)
        owners: dict[str, tuple[str | int, ...]] = {}
        for leaf in self.leaves:
            if leaf.entry in (VECTOR, CRITIC_VECTOR):
                continue
            owner = leaf.path[: leaf.path.index(ACTION_MASK)] if leaf.kind == "mask" else leaf.path
            if owners.setdefault(leaf.entry, owner) != owner:
                raise Refusal(f"Two parts of {space} would both be {leaf.entry}. Drop one with env.hide.")
            self.frame_shapes[leaf.entry], self.dtypes[leaf.entry] = leaf.encoded_shape, leaf.encoded_dtype
        if self._mask_leaves:
            self.frame_shapes[ACTION_MASK] = (sum(leaf.encoded_shape[0] for leaf in self._mask_leaves),)
        if all(key == ACTION_MASK or is_privileged(key) for key in self.dtypes):
            raise Refusal(f"Nothing is left for the agent to see of {space}, with env.hide={list(hide)}.")

        self.frames = {key: 1 if key == ACTION_MASK else frame_stack for key in self.dtypes}
        self.shapes: dict[str, tuple[int, ...]] = {
            key: (self.frames[key] * first, *rest) for key, (first, *rest) in self.frame_shapes.items()
        }
        self.images = {leaf.entry: leaf.scale for leaf in self._image_leaves}
        is_plain_vector = isinstance(space, spaces.Box) and space.shape == (width,)
        self._plain_shape = space.shape if is_plain_vector else None
        self.state_spec = ObservationSpec(state, channels=channels) if isinstance(state, spaces.Space) else None
        if state is not None:
            self._add_state(self.state_spec or self, 1 if self.state_spec else self.team_size)

    def _add_state(self, parts: "ObservationSpec", copies: int) -> None:
        for key, (first, *rest) in list(parts.shapes.items()):
            if key != ACTION_MASK or parts is not self:
                name = STATE + key
                self.shapes[name], self.dtypes[name], self.frames[name] = (copies * first, *rest), parts.dtypes[key], 1
        self.images |= {STATE + key: scale for key, scale in parts.images.items()}

    def of_team(self, agents: Sequence[str], state: GlobalState) -> "ObservationSpec":
        """This spec as that of each of these agents."""
        return self._rebuilt(agents=agents, state=state)

    def for_actor(self) -> "ObservationSpec":
        """The spec of what a policy takes to act: this one without the entries that only a critic reads."""
        if not any(map(is_privileged, self.shapes)):
            return self
        hide = [*self._options["hide"], *self._options.get("critic_only", ())]
        # Hiding a key hides those below it, which must then not be named.
        hide = [key for key in hide if not any(str(key).startswith(f"{other}.") for other in hide)]
        has_images = not all(map(is_privileged, self.images))
        image_max = self._options.get("image_max") if has_images else None
        return self._rebuilt(hide=hide, critic_only=(), state=None, image_max=image_max)

    def _rebuilt(self, **changes: Any) -> "ObservationSpec":
        options = {key: value for key, value in self._options.items() if key != REVISED}
        options |= {"stacked_by_env": self.stacked_by_env, "legacy": self._legacy, "state": self.state}
        return ObservationSpec(self.space, **options | changes)

    def _rescale_images(self, image_max: float) -> None:
        if not any(leaf.kind == "image" for leaf in self.leaves):
            raise Refusal(f"env.image_max={image_max:g} has no effect: there is no image in {self.space}. Drop it.")
        self.leaves = [replace(leaf, scale=1 / image_max) if leaf.kind == "image" else leaf for leaf in self.leaves]
        self._options["image_max"] = image_max

    def encode(self, raw: Any) -> Observation:
        """Encode a raw observation as one frame, in new arrays. Raises `ValueError` if it does not fit."""
        frame = {key: np.empty(shape, self.dtypes[key]) for key, shape in self.frame_shapes.items()}
        self.encode_into(raw, frame)
        return frame

    def encode_into(self, raw: Any, frame: Observation) -> None:
        if type(raw) is np.ndarray and raw.shape == self._plain_shape:
            frame[VECTOR][...] = raw
            return
        if self.visible is None:
            for leaf, columns in self._columns:
                frame[VECTOR][columns] = leaf.encode(raw)
        elif VECTOR in frame:
            frame[VECTOR][...] = np.concatenate([leaf.encode(raw) for leaf in self._vector_leaves])[self.visible]
        for leaf, columns in self._critic_columns:
            frame[CRITIC_VECTOR][columns] = leaf.encode(raw)
        for leaf in self._image_leaves:
            frame[leaf.entry][...] = leaf.encode(raw)
        if self._mask_leaves:
            parts = [leaf.encode(raw) for leaf in self._mask_leaves]
            frame[ACTION_MASK][...] = parts[0] if len(parts) == 1 else np.concatenate(parts)

    def writer(self, stack: FrameStack) -> Callable[[Any], None]:
        """A function that encodes a raw observation and adds it to `stack`, with the least work for this spec."""
        shape, vector = self._plain_shape, stack.newest.get(VECTOR, np.empty(0))

        def write(raw: Any) -> None:
            stack.make_room()
            self.encode_into(raw, stack.newest)

        def write_plain_vector(raw: Any) -> None:
            if type(raw) is np.ndarray and raw.shape == shape:
                vector[...] = raw
            else:
                write(raw)

        return write_plain_vector if shape and self.frames[VECTOR] == 1 else write

    def with_latents(self, size: int) -> "ObservationSpec":
        """The spec after an encoder has replaced the stacked images with `size` more vector entries."""
        parts: dict[str, spaces.Space] = {
            VECTOR: spaces.Box(-np.inf, np.inf, (size + self.shapes.get(VECTOR, (0,))[0],))
        }
        if ACTION_MASK in self.shapes:
            parts[ACTION_MASK] = spaces.MultiBinary(self.shapes[ACTION_MASK][0])
        return ObservationSpec(spaces.Dict(parts), agents=self.agents)

    def zeros(self, *batch: int) -> Observation:
        """Zeroed arrays for a batch of observations, [*batch, ...]."""
        return {key: np.zeros((*batch, *shape), self.dtypes[key]) for key, shape in self.shapes.items()}

    def observer(self) -> "Observer":
        return Observer(self)

    def to_json(self) -> dict[str, Any]:
        space = space_to_json(self.space, exact_bounds=False)
        saved = {"space": space, "stacked_by_env": self.stacked_by_env, **self._options}
        if self.state is not None:
            saved["state"] = (
                self.state if isinstance(self.state, str) else space_to_json(self.state, exact_bounds=False)
            )
        return saved

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        options = dict(saved)
        if isinstance(options.get("state"), dict):
            options["state"] = space_from_json(options["state"])
        return cls(space_from_json(options.pop("space")), legacy=not options.pop(REVISED, False), **options)


class Observer:
    """Encodes and stacks one env's raw observations, with no batch axis. Reset it at each episode's start."""

    def __init__(self, spec: ObservationSpec) -> None:
        self._spec = spec
        self._stack = FrameStack(spec)
        has_mask = any(leaf.path == (ACTION_MASK,) for leaf in spec.leaves)
        self._masked = list(dict.fromkeys(leaf.path[0] for leaf in spec.leaves)) if has_mask else None

    def reset(self) -> None:
        self._stack.reset()

    def __call__(self, raw: Any) -> Observation:
        if self._masked and not (isinstance(raw, Mapping) and ACTION_MASK in raw):
            raise Misfit(
                f"The observation has no {ACTION_MASK}, and this policy keeps to one. Give it a dict with the keys "
                f"{self._masked}, with the mask from the env's action_masks() or info if that is where it is"
            )
        for frame in self._frames_of(raw):
            stacked = self._stack.push(self._spec.encode(frame))
        return stacked

    def _frames_of(self, raw: Any) -> Sequence[Any]:
        if not self._spec.stacked_by_env:
            return [raw]
        stack_shape, frame_shape = self._spec.space.shape, self._spec.leaves[0].shape
        if np.shape(raw) == stack_shape:
            return raw
        if np.shape(raw) == frame_shape:
            return [raw]
        raise ValueError(
            f"The observation has shape {np.shape(raw)}, but this policy reads preprocessed Atari frames: "
            f"one of shape {frame_shape}, or a stack of shape {stack_shape}. Make the env with frameskip=1 "
            "and wrap it in gymnasium.wrappers.AtariPreprocessing, or use ale_py's AtariVectorEnv."
        )


def _with_columns(leaves: list[Leaf]) -> list[tuple[Leaf, slice]]:
    """Each leaf with its place in the vector that joins them."""
    ends = accumulate((leaf.encoded_shape[0] for leaf in leaves), initial=0)
    return [(leaf, slice(*span)) for leaf, span in zip(leaves, pairwise(ends), strict=True)]


def _visible_columns(width: int, hidden: list[int]) -> list[int] | None:
    """The columns of the joined vector that the agent sees, or None for all."""
    if outside := [index for index in hidden if not 0 <= index < width]:
        valid = f"its vector has the indices 0..{width - 1}" if width else "it holds no vector"
        raise Refusal(f"env.hide names index {outside[0]} of the observation, but {valid}.")
    return [column for column in range(width) if column not in hidden] if hidden else None
