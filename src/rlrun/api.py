"""The Python API: train, resume and load, as the `rlrun` command does."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rlrun.config.compose import compose_single_run
from rlrun.errors import Refusal
from rlrun.run.composing import composer_for_new_runs
from rlrun.run.launch import Result, launch
from rlrun.run.loading import load_policy
from rlrun.run.plan import plan_resume
from rlrun.run.single import train_composition
from rlrun.tracking import find_run

if TYPE_CHECKING:
    from rlrun.run.saved_policy import SavedPolicy

PathLike = str | os.PathLike[str]


def train(overrides: Sequence[str] = (), *, config_dir: PathLike | None = None, quiet: bool = False) -> Result:
    """Train one run, as the `rlrun` command would.

    ```python
    result = rlrun.train(["algo=ppo", "env=cartpole", "steps=50k"])
    print(result.run_dir, result.summary["eval_return"])
    ```

    Args:
        overrides: The words that would follow `rlrun` on the command line, one string for each. Flags are not taken.
        config_dir: A folder of your own options, presets and experiments, as for `--config-dir`.
        quiet: Whether to print only warnings.

    Returns:
        The run's folder and its summary, once the run has finished or a `stop.*` key has stopped it.

    Raises:
        Refusal: The overrides cannot be used, or they ask for a sweep. No run folder is left behind.
        RunFailure: The run failed for a cause that rlrun can explain. Any other error that ends the run is raised as
            it is. In both cases `summary.json` first records the failure.
        KeyboardInterrupt: Ctrl-C interrupted the run, which `resume` can continue. SIGTERM and SIGHUP raise
            `SystemExit` instead.
    """
    composer = composer_for_new_runs([] if config_dir is None else [Path(config_dir)])
    return _raise_unless_done(train_composition(compose_single_run(composer, _listed(overrides)), quiet=quiet))


def resume(run: PathLike, overrides: Sequence[str] = (), *, quiet: bool = False) -> Result:
    """Continue a run from its newest checkpoint, as `rlrun resume` would.

    The run's earlier `stop.*` limits are dropped. A finished run is left as it is, unless a larger `steps` extends it.

    Args:
        run: The run's folder, or its MLflow run id.
        overrides: Changes to the run's config, such as `["steps=2M"]`. `rlrun resume --help` lists what may change.
        quiet: Whether to print only warnings.

    Returns:
        The run's folder and its new summary.

    Raises:
        Refusal: There is no such run, another process is training it, or a key cannot be changed.
        RunFailure: The run failed. Failures and interruptions are raised as in `train`.
    """
    folder = find_run(os.fspath(run), Path.cwd())
    return _raise_unless_done(launch(plan_resume(folder, _listed(overrides), Path.cwd()), quiet=quiet))


def load(run: PathLike, checkpoint: str | int = "last") -> "SavedPolicy":
    """Load a run's trained policy, together with its observation preprocessing.

    ```python
    policy = rlrun.load("runs/my_run")
    policy.reset()  # at the start of each episode
    action = policy.act(observation)
    ```

    Args:
        run: The run's folder, or its MLflow run id.
        checkpoint: `"last"` for the newest policy, `"best"` for the one that scored highest in evaluation, or the
            step of any that the run has kept.

    Returns:
        A policy that takes the env's raw observations and gives actions in the env's own action space.

    Raises:
        Refusal: There is no such run, or it has not saved that checkpoint.
    """
    return load_policy(os.fspath(run), checkpoint)


def _listed(overrides: Sequence[str]) -> Sequence[str]:
    if isinstance(overrides, str):
        raise Refusal(f"Overrides are a list, such as {overrides.split()}, not one string.")
    return overrides


def _raise_unless_done(result: Result) -> Result:
    if result.error is not None:
        raise result.error
    if result.summary["status"] == "interrupted":
        raise KeyboardInterrupt if result.exit_status == 130 else SystemExit(result.exit_status)
    return result
