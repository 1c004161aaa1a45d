"""Settings of the `env` group."""

from typing import Annotated, Any, Literal

from pydantic import Field, StrictBool

from rlrun.settings.base import Count, Fraction, Part, Positive, PositiveCount

Side = Annotated[PositiveCount, Field(ge=4, le=1024)]

_USUAL_SIDE = 84


class EnvSettings(Part):
    family: str | None
    id: str | None
    kwargs: dict[str, Any]
    wrappers: list[str | dict[str, Any]]
    num_envs: Annotated[PositiveCount, Field(le=65_536)]
    workers: Annotated[Count, Field(le=1024)]
    worker_timeout: Positive
    max_episode_steps: PositiveCount | None
    frame_stack: Annotated[PositiveCount, Field(le=64)]
    normalize_obs: bool
    normalize_reward: bool
    clip_reward: bool
    life_loss: bool
    hide: list[Count | str]
    info_keys: list[str]
    channels: Literal["auto", "first", "last"]
    pixels: StrictBool | Side | tuple[Side, Side]
    grayscale: bool

    @property
    def label(self) -> str:
        """Which env this is, in a message."""
        return self.id or getattr(self, "game", None) or self.name

    @property
    def pixel_size(self) -> tuple[int, int] | None:
        """The height and width at which the agent sees what the env draws, if it does."""
        size = _USUAL_SIDE if self.pixels is True else self.pixels
        return None if not size else (size, size) if isinstance(size, int) else size


class AtariSettings(EnvSettings):
    game: str | None
    sticky_actions: Fraction
    frame_skip: PositiveCount
    noop_max: Count
    fire_reset: bool
