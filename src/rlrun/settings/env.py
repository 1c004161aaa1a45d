"""Settings of the `env` group."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AliasChoices, Field, PrivateAttr, StrictBool, model_validator

from rlrun.settings.base import Count, Fraction, Part, Positive, PositiveCount

Side = Annotated[PositiveCount, Field(ge=4, le=1024)]
RewardScaling = bool | Literal["unclipped"]

_USUAL_SIDE = 84
_OPTIONS_FOR_MANY_ENVS = (None, "gym", "atari", "dm_control", "minigrid", "pettingzoo")


def env_title(env: Mapping[str, Any]) -> str:
    """The env in the name of a run, given its section of a config: its option's name, unless that stands for many."""
    own = env.get("id") or env.get("_target_") or env.get("game") if env.get("name") in _OPTIONS_FOR_MANY_ENVS else None
    return str(own or env.get("name"))


class EnvSettings(Part):
    """Which env to make, and how it is stepped and observed. `conf/env/_common.yaml` explains each key."""

    family: str | None
    id: str | None
    target: str | None = Field(
        None, validation_alias=AliasChoices("_target_", "target"), serialization_alias="_target_"
    )
    backend: Literal["gymnasium", "vector", "envpool", "tensor"] = "gymnasium"
    kwargs: dict[str, Any]
    wrappers: list[str | dict[str, Any]]
    num_envs: Annotated[PositiveCount, Field(le=65_536)]
    workers: Annotated[Count, Field(le=1024)]
    worker_timeout: Positive = 300
    max_episode_steps: PositiveCount | None
    action_repeat: Annotated[PositiveCount, Field(le=1000)] = 1
    frame_stack: Annotated[PositiveCount, Field(le=64)]
    normalize_obs: bool
    normalize_reward: RewardScaling
    clip_reward: bool
    life_loss: bool
    hide: list[Count | str]
    critic_only: list[str] = Field([])
    info_keys: list[str]
    channels: Literal["auto", "first", "last"]
    pixels: StrictBool | Side | tuple[Side, Side]
    grayscale: bool
    image_max: Positive | None = None
    action_mask: Literal["auto", "method", "info", "none"] = "auto"
    copies: Literal["auto", "independent", "one_per_process", "one"] = "auto"

    _seed: int = PrivateAttr(0)
    _legacy_spaces: bool = PrivateAttr(False)

    @model_validator(mode="after")
    def _refuse_id_with_target(self) -> Self:
        if self.target and self.id:
            way_out = "Drop one, or set it to null"
            if self.name != "gym":
                way_out += f". If the id comes from env={self.name}, choose env=gym, which has none"
            raise ValueError(f"env._target_={self.target} and env.id={self.id} both name the env. {way_out}")
        return self

    def of_run(self, seed: int, *, legacy_spaces: bool = False) -> Self:
        """A copy that also holds the run's seed and whether it reads spaces as the first release did."""
        bound = self.model_copy()
        bound._seed, bound._legacy_spaces = seed, legacy_spaces
        return bound

    @property
    def run_seed(self) -> int:
        """The run's seed, which fixes what an env's constructor samples from the global random generators."""
        return self._seed

    @property
    def legacy_spaces(self) -> bool:
        """Whether the run was trained by the first release, which encoded a few spaces differently."""
        return self._legacy_spaces

    @property
    def is_absent(self) -> bool:
        """Whether the run has `env=none`, and no env has been named since."""
        return self.name == "none" and not (self.id or self.target)

    @property
    def label(self) -> str:
        """The env's name in messages: its id, its target or its Atari game."""
        return self.id or self.target or getattr(self, "game", None) or self.name

    @property
    def title(self) -> str:
        """The env's name in the names of runs and their folders, without the module that registers an id."""
        title = env_title(self.plain())
        return title.rpartition(":")[2] if title == self.id else title

    @property
    def named_by(self) -> str:
        """The `key=value` that names a Gymnasium env, for messages."""
        return f"env._target_={self.target}" if self.target else f"env.id={self.id}"

    @property
    def pixel_size(self) -> tuple[int, int] | None:
        """The height and width of the rendered frames that the agent observes, or None without `env.pixels`."""
        size = _USUAL_SIDE if self.pixels is True else self.pixels
        return None if not size else (size, size) if isinstance(size, int) else size


class AtariSettings(EnvSettings):
    """The settings of an Atari game, which add DeepMind's preprocessing. See `conf/env/atari.yaml`."""

    game: str | None
    sticky_actions: Fraction
    frame_skip: PositiveCount
    noop_max: Count
    fire_reset: bool

    @model_validator(mode="after")
    def _refuse_keys_for_other_envs(self) -> Self:
        if self.target:
            raise ValueError(f"env._target_={self.target} does not apply to Atari. Drop it, or choose env=gym")
        if self.action_repeat != 1:
            raise ValueError(f"env.action_repeat={self.action_repeat} does not apply to Atari. Use env.frame_skip")
        if self.backend != "gymnasium":
            raise ValueError(f"env.backend={self.backend} does not apply to Atari, which runs on ALE's own. Drop it")
        for key in ("image_max", "action_mask", "copies", "critic_only"):
            if (value := getattr(self, key)) != EnvSettings.model_fields[key].default:
                raise ValueError(f"env.{key}={value} does not apply to Atari. Drop it")
        return self
