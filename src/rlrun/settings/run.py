"""Settings of a run as a whole: its budget, evaluation, checkpoints and tracking."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, SerializeAsAny

from rlrun.settings.algorithm import AlgorithmSettings
from rlrun.settings.base import Count, Number, Positive, PositiveCount, Settings
from rlrun.settings.env import EnvSettings
from rlrun.settings.model import ModelSettings
from rlrun.settings.optimizer import OptimizerSettings
from rlrun.settings.replay import ReplaySettings

_CAP_WITHOUT_A_TIME_LIMIT = 10_000
# Keys whose value is another run: those that load a network from it, and all of them. `data` may be a data set.
NETWORK_SOURCES = ("model.source", "algo.collect_with")
OTHER_RUNS = ("init_from", "data", "replay.prefill", *NETWORK_SOURCES)


def _device(name: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:\d{1,2})?", name):
        raise ValueError("must be auto, cpu, cuda or cuda:N")
    return name


def _flag_as_text(value: Any) -> Any:
    return str(value) if isinstance(value, bool) else value


class StopSettings(Settings):
    """The `stop.*` keys: limits that end a run early and leave its schedules as they are."""

    steps: PositiveCount | None
    episodes: PositiveCount | None
    minutes: Positive | None
    reward: Number | None


class EvalSettings(Settings):
    """The `eval.*` keys: when the policy is evaluated, on how many episodes, and how it acts in them."""

    every: Count | Literal["auto"]
    episodes: Count
    max_steps: PositiveCount | None
    greedy: bool | Literal["auto"]
    both: bool
    num_envs: PositiveCount
    batched: bool = False
    best_by: Literal["eval_return", "train_return"] = "eval_return"

    def cap(self, time_limit: int | None) -> int:
        """The most steps of an evaluation episode, in an env with this time limit of its own."""
        return self.max_steps or time_limit or _CAP_WITHOUT_A_TIME_LIMIT


class CheckpointSettings(Settings):
    """The `checkpoint.*` keys: the intervals between checkpoints, in steps and in minutes, and how many are kept."""

    every: Count
    minutes: Positive | None
    keep: PositiveCount
    policies_every: Count = 0


class LogSettings(Settings):
    """The `log.*` keys: the steps between rows of metrics, and the videos and the model to add."""

    every: PositiveCount | Literal["auto"]
    video: bool
    model: bool
    video_every: Count = 0


class TrackingSettings(Settings):
    """The `tracking.*` keys: the MLflow store, the run's experiment, name and tags in it, and the other trackers."""

    uri: str | None
    experiment: Annotated[str, Field(min_length=1, max_length=256)] | None
    run_name: Annotated[str, Field(max_length=250)] | None
    tags: dict[str, Annotated[str, BeforeValidator(_flag_as_text)]]
    tensorboard: bool = False
    wandb: bool = False


class RunSettings(Settings):
    """A run's whole config, validated. Values may be `auto` until `rlrun.run.resolve` has replaced them."""

    seed: Count
    steps: PositiveCount
    preset: str
    experiment: str | None
    run_dir: str | None
    resume: Literal["auto", "never"]
    init_from: str | None
    data: Annotated[str, Field(min_length=1)] | None = None
    jobs: PositiveCount | Literal["auto"]
    device: Annotated[str, AfterValidator(_device)]
    threads: Annotated[PositiveCount, Field(le=1024)] | Literal["auto"]
    fast: bool
    precision: Literal["float32", "bf16"] = "float32"
    processes: Annotated[PositiveCount, Field(le=1024)] = 1
    callbacks: list[str | dict[str, Any]]
    stop: StopSettings
    eval: EvalSettings
    checkpoint: CheckpointSettings
    log: LogSettings
    tracking: TrackingSettings
    algo: SerializeAsAny[AlgorithmSettings]
    env: SerializeAsAny[EnvSettings]
    model: SerializeAsAny[ModelSettings]
    optimizer: SerializeAsAny[OptimizerSettings]
    replay: SerializeAsAny[ReplaySettings]

    def other_runs(self) -> dict[str, str]:
        """The runs that these settings name, by key.

        Only a key that its part declares counts: a user's class may mean something else by `+model.source`.
        """
        runs = {}
        for key in OTHER_RUNS:
            group, _, name = key.rpartition(".")
            part = getattr(self, group) if group else self
            if name in type(part).model_fields and getattr(part, name):
                runs[key] = getattr(part, name)
        return runs
