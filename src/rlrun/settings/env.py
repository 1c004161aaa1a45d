"""Settings of the `env` group."""

from typing import Annotated, Any, Literal

from pydantic import Field

from rlrun.settings.base import Count, Fraction, Part, Positive, PositiveCount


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


class AtariSettings(EnvSettings):
    game: str | None
    sticky_actions: Fraction
    frame_skip: PositiveCount
    noop_max: Count
    fire_reset: bool
