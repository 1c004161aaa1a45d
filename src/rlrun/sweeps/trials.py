"""The first stage of a search: Optuna proposes trials, and each runs rung by rung until it is complete or pruned."""

import re
import secrets
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from textwrap import indent
from typing import Any

import numpy as np
import optuna
from optuna.storages.journal import JournalStorage
from optuna.trial import FrozenTrial, Trial, TrialState

from rlrun.errors import Refusal
from rlrun.reports.statistics import interquartile_mean
from rlrun.reports.text import counted, number
from rlrun.seeding import derive_seed
from rlrun.storage.folder import score_of
from rlrun.sweeps.display import say
from rlrun.sweeps.job import Job, is_disk_full_error
from rlrun.sweeps.journal import Journal
from rlrun.sweeps.runner import Runner, cannot_go_on
from rlrun.sweeps.search_plan import SearchPlan
from rlrun.sweeps.space import as_overrides, every_point
from rlrun.sweeps.sweep import Sweep

STUDY_FILE = "optuna.journal"
_TRIALS_BEFORE_PRUNING = 4
_RANDOM_TRIALS = 8
_FOLDER_OF_A_TRIAL = re.compile(r"(?:final_)?trial-(\d+)_seed-\d+")


def seed_scores(jobs: Sequence[Job]) -> np.ndarray:
    """The final score of each job, as an array [jobs]."""
    return np.array([score_of(job.summary()) for job in jobs], float)


class Trials:
    """Runs an Optuna study with a TPE sampler and a median pruner. A trial's score is the IQM over its seeds."""

    def __init__(self, sweep: Sweep, plan: SearchPlan, runner: Runner) -> None:
        self._sweep, self._plan, self._runner = sweep, plan, runner
        self._trial_of_job: dict[Job, Trial] = {}  # of the jobs under way
        self._causes_shown: set[str] = set()
        # A repeated trial would only repeat its score, so a space that the trials can cover is enumerated.
        self._grid = every_point(plan.space, at_most=plan.size.trials)
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.study = optuna.create_study(
            storage=JournalStorage(Journal.open(sweep.path / STUDY_FILE, plan.space)),
            study_name="rlrun",
            direction="maximize",
            pruner=optuna.pruners.MedianPruner(n_startup_trials=_TRIALS_BEFORE_PRUNING),
            load_if_exists=True,
        )

    def run(self) -> None:
        """Run until the study has its number of trials, or the sweep is told to stop."""
        runner = self._runner
        self._set_aside_forgotten_runs()
        for frozen in self._in_state(TrialState.RUNNING):  # left by an earlier command
            self._run_next_rung(Trial(self.study, frozen._trial_id))
        while True:
            while runner.has_room and self._is_short_of_trials():
                self._run_next_rung(self._propose())
            if not runner.is_busy:
                return
            ended = self._in_state(TrialState.COMPLETE, TrialState.PRUNED, TrialState.FAIL)
            runner.display.count(len(ended), len(self._grid) if self._grid else self._plan.size.trials, "trial")
            for job in runner.wait():
                if is_disk_full_error(cause := job.summary().get("error")):  # That says nothing about the trial.
                    raise cannot_go_on(self._sweep, f"{job.label}: {cause}")
                trial = self._trial_of_job.pop(job)
                if trial not in self._trial_of_job.values() and not runner.signals:
                    self._score_rung(trial)

    def best(self, count: int) -> list[FrozenTrial]:
        """The highest-scoring complete trials, no two with the same parameters."""
        distinct: dict[str, FrozenTrial] = {}
        for trial in sorted(self._in_state(TrialState.COMPLETE), key=lambda trial: -(trial.value or 0.0)):
            distinct.setdefault(str(as_overrides(trial.params)), trial)
        return list(distinct.values())[:count]

    def _set_aside_forgotten_runs(self) -> None:
        """Move away runs that are ahead of the journal. They would be taken for another trial's or rung's."""
        path, count = self._sweep.path, len(self._in_state())
        runs = {run: int(match[1]) for run in path.iterdir() if (match := _FOLDER_OF_A_TRIAL.fullmatch(run.name))}
        forgotten = [run for run, trial in runs.items() if trial >= count]
        for frozen in self._in_state(TrialState.RUNNING):
            with suppress(Refusal):  # `_run_next_rung` reports it.
                forgotten += [job.folder.path for job in self._jobs(frozen) if _is_ahead(job)]
        if forgotten:
            aside = path / "set_aside" / secrets.token_hex(2)
            aside.mkdir(parents=True)
            for run in forgotten:
                run.rename(aside / run.name)
            lost = sorted({runs[run] for run in forgotten})
            say(
                f"{path / STUDY_FILE} has lost the results of {counted(len(lost), 'trial')} "
                f"({', '.join(map(str, lost))}), which will run again. The earlier runs are now in {aside}."
            )

    def _in_state(self, *states: TrialState) -> list[FrozenTrial]:
        return self.study.get_trials(deepcopy=False, states=states or None)

    def _untried(self) -> list[dict[str, Any]]:
        tried = [trial.params for trial in self._in_state()]
        return [point for point in self._grid or [] if point not in tried]

    def _is_short_of_trials(self) -> bool:
        return len(self._in_state()) < self._plan.size.trials and bool(self._grid is None or self._untried())

    def _propose(self) -> Trial:
        if self._grid:
            self.study.enqueue_trial(self._untried()[0], skip_if_exists=True)
        # Seeded by the trial's number, so that a resumed study does not propose its first values again.
        seed = derive_seed(self._plan.base.seed, "search", len(self._in_state()))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
            # The constant liar keeps parallel trials from all trying the same promising place.
            self.study.sampler = optuna.samplers.TPESampler(
                n_startup_trials=_RANDOM_TRIALS, seed=seed, constant_liar=True
            )
            return self.study.ask(self._plan.space)

    def _rung(self, trial: Trial | FrozenTrial) -> int:
        return len(self._in_state()[trial.number].intermediate_values) + 1

    def _jobs(self, trial: Trial | FrozenTrial) -> list[Job]:
        return self._plan.trial_jobs(self._sweep, trial.number, trial.params, self._rung(trial))

    def _run_next_rung(self, trial: Trial) -> None:
        try:
            if trial.params.keys() != self._plan.space.keys():
                raise Refusal("The search was killed while it chose this trial's values.")
            left = [job for job in self._jobs(trial) if not job.is_done()]
        except Refusal as clash:
            return self._fail(trial, str(clash))
        if not left:
            return self._score_rung(trial)
        self._trial_of_job |= dict.fromkeys(left, trial)
        return self._runner.submit(left)

    def _score_rung(self, trial: Trial) -> None:
        jobs, rung, rungs = self._jobs(trial), self._rung(trial), self._plan.size.rungs
        for job in jobs:
            if not job.is_done():
                return self._fail(trial, str(job.summary().get("error") or f"{job.label} was interrupted."))
        if not np.isfinite(scores := seed_scores(jobs)).all():
            return self._fail(trial, "A score is not a finite number.")
        score = float(interquartile_mean(scores))
        if rung == rungs:
            self.study.tell(trial, score)
            return _announce(trial, f"score {number(score)}")
        trial.report(score, rung)
        if trial.should_prune():
            self.study.tell(trial, state=TrialState.PRUNED)
            return _announce(trial, f"pruned at {rung}/{rungs} with {number(score)}")
        return self._run_next_rung(trial)

    def _fail(self, trial: Trial, cause: str) -> None:
        trial.set_user_attr("error", cause)
        self.study.tell(trial, state=TrialState.FAIL)
        _announce(trial, "failed")
        say(indent(cause.partition("\n")[0] if cause in self._causes_shown else cause, "  "))
        self._causes_shown.add(cause)


def _is_ahead(job: Job) -> bool:
    """Whether its run was last asked to go further than this job does."""
    return job.folder.holds_run() and replace(job, config=job.config | job.folder.read_config()).budget > job.budget


def _announce(trial: Trial, outcome: str) -> None:
    say(f"trial {trial.number}: {outcome}  {' '.join(as_overrides(trial.params))}")
