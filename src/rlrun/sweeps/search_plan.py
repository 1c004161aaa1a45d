"""The saved description of a search, and the jobs that it makes of a trial's parameters."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from rlrun.config.compose import Composer
from rlrun.config.editions import EDITION
from rlrun.config.trees import Tree, differences, merge
from rlrun.run.composing import read_source
from rlrun.settings.base import PositiveCount, Settings
from rlrun.settings.run import RunSettings
from rlrun.sweeps.job import Job, folder_name, job_config
from rlrun.sweeps.space import Space, as_overrides, parse_space
from rlrun.sweeps.sweep import Sweep

Several = Annotated[PositiveCount, Field(le=1000)]


class SearchSize(Settings):
    """How many trials, seeds, pruning points and finalists a search has."""

    trials: PositiveCount = 30
    seeds: Several = 3  # for each trial
    rungs: Several = 4  # a trial is scored, and may be pruned, after each of this many equal parts of its budget
    finalists: Several = 3
    final_seeds: Several = 5  # for each finalist


def with_edition(work: Tree) -> Tree:
    """A stored plan that names its edition. The first did not, and the second said `general_defaults`."""
    rest = {key: value for key, value in work.items() if key != "general_defaults"}
    return {"edition": 2 if work.get("general_defaults") else 1} | rest


class SearchPlan(Settings):
    """All that is needed to compose any trial: the `fixed` overrides, and those `spanning` the search space."""

    size: SearchSize
    fixed: list[str]
    spanning: list[str]
    config_dirs: list[Path]
    config_name: str
    edition: Annotated[PositiveCount, Field(le=EDITION)] = EDITION  # of the presets and general defaults

    @cached_property
    def composer(self) -> Composer:
        return Composer(self.config_dirs, self.config_name, read_source=read_source, edition=self.edition)

    @cached_property
    def space(self) -> Space:
        return parse_space(self.spanning, self.composer.library)

    @cached_property
    def base(self) -> RunSettings:
        return self.settings({})

    @property
    def trial_seeds(self) -> range:
        """The seeds of every trial. They are shared, so that trials differ by their parameters alone."""
        return range(self.base.seed, self.base.seed + self.size.seeds)

    @property
    def fresh_seeds(self) -> range:
        return range(self.trial_seeds.stop, self.trial_seeds.stop + self.size.final_seeds)

    def settings(self, params: Mapping[str, Any]) -> RunSettings:
        return self.composer.compose([*self.fixed, *as_overrides(params)]).settings

    def trial_jobs(self, sweep: Sweep, number: int, params: Mapping[str, Any], rung: int) -> list[Job]:
        """A trial's jobs, one a seed. They stop at the end of the rung, counted from 1; the next one resumes them."""
        jobs = [self._job(sweep, "trial", number, params, seed) for seed in self.trial_seeds]
        if rung >= self.size.rungs:
            return jobs
        stops = [{"stop": {"steps": max(job.budget * rung // self.size.rungs, 1)}} for job in jobs]
        return [replace(job, config=merge(job.config, stop)) for job, stop in zip(jobs, stops, strict=True)]

    def final_jobs(self, sweep: Sweep, number: int, params: Mapping[str, Any]) -> list[Job]:
        return [self._job(sweep, "final trial", number, params, seed) for seed in self.fresh_seeds]

    def _job(self, sweep: Sweep, kind: str, number: int, params: Mapping[str, Any], seed: int) -> Job:
        job = self._compose_job(sweep, kind, number, params, seed)
        if not job.folder.holds_run():
            return job
        # The search may have moved since the run began. Composing it elsewhere shows which values that changes.
        elsewhere = replace(sweep, path=sweep.path / "moved", cwd=sweep.cwd / "moved")
        moved = self._compose_job(elsewhere, kind, number, params, seed)
        return replace(job, path_keys=tuple(differences(job.config, moved.config)))

    def _compose_job(self, sweep: Sweep, kind: str, number: int, params: Mapping[str, Any], seed: int) -> Job:
        """Each job is composed by itself, since its values may refer to its seed, its number or its folder."""
        label = f"{kind}={number} seed={seed}"
        facts = {
            "job": {"num": number},
            "sweep": {"dir": str(sweep.path), "subdir": folder_name(label)},
            "runtime": {"cwd": str(sweep.cwd), "output_dir": str(sweep.path / folder_name(label))},
        }
        job = self.composer.compose([*self.fixed, *as_overrides(params), f"seed={seed}"], facts)
        config = job_config(job.settings.plain(), f"#{number} seed={seed} {kind}")
        return Job(sweep, folder_name(label), label, config, job.hydra["job"]["env_set"])
