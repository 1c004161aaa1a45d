"""Starts or resumes a hyperparameter search, and chooses its winner.

The best trial's score is biased upward, since it was selected for being high. So the best few trials run again on
seeds that the search never saw, and those scores alone choose the winner and are reported.
"""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from optuna.trial import FrozenTrial

from rlrun.config.overrides import key_of
from rlrun.config.trees import Tree, is_under
from rlrun.config.validation import checked
from rlrun.errors import Refusal
from rlrun.files import write_atomically
from rlrun.reports.comparison import Estimate
from rlrun.reports.tables import csv_text
from rlrun.reports.text import counted, number, table
from rlrun.run.composing import composer_for_new_runs
from rlrun.storage.sweep_file import holds_sweep
from rlrun.sweeps import overview
from rlrun.sweeps.conclusion import conclude, save_artifact
from rlrun.sweeps.display import say
from rlrun.sweeps.experiment_file import experiment_file, needs_own_options
from rlrun.sweeps.grid import SHARED_KEYS
from rlrun.sweeps.job import Job
from rlrun.sweeps.launchers import choose_launcher, threads_of
from rlrun.sweeps.preflight import check_jobs
from rlrun.sweeps.runner import Runner, running
from rlrun.sweeps.saved_code import find_own_code
from rlrun.sweeps.search_plan import SearchPlan, SearchSize, with_edition
from rlrun.sweeps.space import as_overrides, check_space, divide
from rlrun.sweeps.sweep import Sweep
from rlrun.sweeps.trials import Trials, seed_scores

# Slurm would take them all at once, and then no trial could learn from another.
_TRIALS_AT_ONCE_ON_SLURM = 8
_KEYS_OF_JOBS = ("tracking.experiment", "hydra.job")
_GROWABLE = ("trials", "finalists", "final_seeds")


def start_search(
    overrides: Sequence[str], own_keys: Mapping[str, str], config_dirs: list[Path], config_name: str, cwd: Path
) -> int:
    """Check and run a new search, and return the exit status. `own_keys` has `search` and the keys of `SearchSize`."""
    size = checked(SearchSize, {key: value for key, value in own_keys.items() if key != "search"})
    composer = composer_for_new_runs(config_dirs, config_name)
    fixed, spanning = divide(composer, overrides, own_keys.get("search"))
    base = composer.compose(fixed)
    if not base.settings.eval.episodes:
        raise Refusal("eval.episodes=0 leaves a search no score to go by. Give at least 1.")
    name = base.settings.tracking.run_name or f"search for {base.settings.algo.name} on {base.settings.env.title}"
    sweep = Sweep.new("search", base, name, cwd)
    # The sweep holds the rest, and without the credentials that tracking.uri may have.
    kept = [text for text in fixed if not is_under(key := key_of(text), SHARED_KEYS) or is_under(key, _KEYS_OF_JOBS)]
    folders = [folder.resolve() for folder in config_dirs]
    plan = SearchPlan(size=size, fixed=kept, spanning=spanning, config_dirs=folders, config_name=config_name)
    if base.settings.resume == "auto" and holds_sweep(sweep.path):
        plan = _as_stored(sweep, plan)
    else:
        sweep.require_vacant()
    check_space(composer, fixed, plan.space)
    check_jobs([Job(sweep, "trial", "", plan.base.plain(), base.hydra["job"]["env_set"])])
    return _run(sweep, plan, plan.plain())


def resume_search(sweep: Sweep, work: Tree, overrides: Sequence[str]) -> int:
    """Continue a search, optionally with more trials, finalists or final seeds. Returns the exit status."""
    changes = dict(text.partition("=")[::2] for text in overrides)
    for key in changes.keys() - set(_GROWABLE):
        raise Refusal(f"{key}={changes[key]}: a search that has begun takes only {', '.join(_GROWABLE)} and jobs.")
    saved = checked(SearchPlan, with_edition(work) | {"size": checked(SearchSize, work["size"] | changes)})
    plan = saved.replacing("config_dirs", [sweep.relocated(folder) for folder in saved.config_dirs])
    find_own_code(plan.final_jobs(sweep, 0, {})[0])
    return _run(sweep, plan, saved.plain())


def _as_stored(sweep: Sweep, plan: SearchPlan) -> SearchPlan:
    """The plan with the defaults that the stored search began with. It is refused if that is another search."""
    saved = with_edition(Sweep.load(sweep.path, sweep.cwd, sweep.uri)[1])
    plan = checked(SearchPlan, plan.plain() | {"edition": saved["edition"]})
    asked = plan.plain()
    asked["size"] |= {key: saved.get("size", {}).get(key) for key in _GROWABLE}
    if asked != saved:
        raise Refusal(f"run_dir={sweep.path} holds another sweep than this command's. Choose another run_dir.")
    return plan


def _run(sweep: Sweep, plan: SearchPlan, work: Tree) -> int:
    size, swept = plan.size, [key_of(text) for text in plan.spanning]
    is_unbounded = sweep.launcher.name == "slurm" and sweep.parallel == "auto"
    at_once = min(size.trials, _TRIALS_AT_ONCE_ON_SLURM) if is_unbounded else size.trials
    job_count = max(at_once * size.seeds, size.finalists * size.final_seeds)
    launcher = choose_launcher(sweep, job_count, threads_of(plan.base.plain()))
    say(f"Up to {counted(size.trials, 'trial')} of {counted(size.seeds, 'seed')}; jobs run {launcher.describe()}.")
    say(table([["", *text.split("=", 1)] for text in plan.spanning]))

    with running(sweep, launcher, work, swept) as runner:
        trials = Trials(sweep, plan, runner)
        with runner.display:
            trials.run()
            best = [] if runner.signals else trials.best(size.finalists)
            finals = {trial.number: plan.final_jobs(sweep, trial.number, trial.params) for trial in best}
            final_jobs = [job for jobs in finals.values() for job in jobs]
            _run_finals(runner, final_jobs, plan)
        save_artifact(sweep, "trials.csv", _trials_csv(trials.study.trials, plan))
        if runner.signals:
            status, exit_status, winner = "interrupted", 128 + runner.signals[0], None
        else:
            conclude(sweep, final_jobs, swept)
            winner = _choose_winner(sweep, plan, best, finals)
            any_failed = any(trial.state.name == "FAIL" for trial in trials.study.trials)
            all_succeeded = winner and not any_failed and all(job.is_done() for job in final_jobs)
            status, exit_status = "finished" if winner else "failed", 0 if all_succeeded else 1
        sweep.write_summary(status, best=winner, final_runs=[job.name for job in final_jobs])
    return exit_status


def _run_finals(runner: Runner, jobs: list[Job], plan: SearchPlan) -> None:
    if jobs:
        say(f"\nThe best trials run again on seeds {plan.fresh_seeds[0]} to {plan.fresh_seeds[-1]}.")
        runner.run(jobs)


def _choose_winner(
    sweep: Sweep, plan: SearchPlan, best: list[FrozenTrial], finals: dict[int, list[Job]]
) -> Tree | None:
    """Choose among the finalists that finished every fresh seed, and write the winner as an experiment."""
    for failure in overview.failures([job for jobs in finals.values() for job in jobs]):
        say(f"\n{failure}")
    complete = [trial for trial in best if all(job.is_done() for job in finals[trial.number])]
    if not complete:
        say("\nThere is no winner: no trial came through all of its seeds.")
        return None
    fresh = {trial.number: Estimate.of([seed_scores(finals[trial.number])]) for trial in complete}
    complete.sort(key=lambda trial: -fresh[trial.number].iqm)
    rows = [
        [str(t.number), number(t.value), number(fresh[t.number].iqm), " ".join(as_overrides(t.params))]
        for t in complete
    ]
    say(f"\n{table([['trial', 'in the search', 'on fresh seeds', 'values'], *rows])}")

    winner, estimate = complete[0], fresh[complete[0].number]
    interval = f" [{number(estimate.ci[0])}, {number(estimate.ci[1])}]" if estimate.ci else ""
    result = (
        f"trial {winner.number}, with an IQM of {number(estimate.iqm)}{interval} on {counted(estimate.n, 'fresh seed')}"
    )
    settings = plan.settings(winner.params)
    text = experiment_file(settings, f"The winner of a search: {result}.", plan.composer)
    file = sweep.path / "conf/experiment/best.yaml"
    file.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(file, text)
    save_artifact(sweep, file.name, text)
    folders = [file.parents[1], *(plan.config_dirs if needs_own_options(settings) else [])]
    flags = " ".join(f"-cd {shlex.quote(str(folder))}" for folder in folders)
    say(f"\nThe winner is {result}.\nRun it with: rlrun {flags} experiment=best")
    return {
        "trial": winner.number,
        "overrides": as_overrides(winner.params),
        "score": estimate.iqm,
        "ci": estimate.ci,
        "seeds": list(plan.fresh_seeds),
    }


def _trials_csv(trials: Sequence[FrozenTrial], plan: SearchPlan) -> str:
    rows: list[list[Any]] = [["trial", "state", "score", *map(key_of, plan.space), "error"]]
    for trial in trials:
        values = [trial.params.get(key) for key in plan.space]
        rows.append([trial.number, trial.state.name.lower(), trial.value, *values, trial.user_attrs.get("error")])
    return csv_text(rows)
