"""What a search is to do, and the jobs that a choice of values makes of it."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from rlrun.run.config.compose import Composer
from rlrun.run.config.trees import merge
from rlrun.settings.base import PositiveCount, Settings
from rlrun.settings.run import RunSettings
from rlrun.sweeps.job import Job, folder_name, job_config
from rlrun.sweeps.space import Space, as_overrides, parse_space
from rlrun.sweeps.sweep import Sweep

Several = Annotated[PositiveCount, Field(le=1000)]


class SearchSize(Settings):
    trials: PositiveCount = 30
    seeds: Several = 3  # for each trial
    rungs: Several = 4  # a trial is judged after each of this many equal parts of its budget
    finalists: Several = 3
    final_seeds: Several = 5  # for each finalist


class SearchPlan(Settings):
    size: SearchSize
    fixed: list[str]
    spanning: list[str]
    config_dirs: list[Path]
    config_name: str

    @cached_property
    def composer(self) -> Composer:
        return Composer(self.config_dirs, self.config_name)

    @cached_property
    def space(self) -> Space:
        return parse_space(self.spanning, self.composer.library)

    @cached_property
    def base(self) -> RunSettings:
        return self.settings({})

    @property
    def trial_seeds(self) -> range:
        """The same for every trial, so that they differ by their values alone."""
        return range(self.base.seed, self.base.seed + self.size.seeds)

    @property
    def fresh_seeds(self) -> range:
        return range(self.trial_seeds.stop, self.trial_seeds.stop + self.size.final_seeds)

    def settings(self, params: Mapping[str, Any]) -> RunSettings:
        return self.composer.compose([*self.fixed, *as_overrides(params)]).settings

    def trial_jobs(self, sweep: Sweep, number: int, params: Mapping[str, Any], rung: int) -> list[Job]:
        """They stop at the end of the rung, counted from 1. The next rung resumes them exactly."""
        settings = self.settings(params)
        budget = min(settings.steps, settings.stop.steps or settings.steps)
        stop = {"steps": max(budget * rung // self.size.rungs, 1)} if rung < self.size.rungs else {}
        config = merge(settings.plain(), {"stop": stop})
        return [_job(sweep, f"trial={number}", config, seed) for seed in self.trial_seeds]

    def final_jobs(self, sweep: Sweep, number: int, params: Mapping[str, Any]) -> list[Job]:
        config = self.settings(params).plain()
        return [_job(sweep, f"final trial={number}", config, seed) for seed in self.fresh_seeds]


def _job(sweep: Sweep, name: str, config: dict[str, Any], seed: int) -> Job:
    label = f"{name} seed={seed}"
    return Job(sweep, folder_name(label), label, job_config(config | {"seed": seed}, label))
