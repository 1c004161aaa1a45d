"""The Python API: train, sweep, resume and load, as the `rlrun` command does."""

import os
import signal
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from rlrun import passed
from rlrun.config.compose import Composer, compose_single_run
from rlrun.config.from_python import Config, as_axes, as_overrides
from rlrun.config.library import Library
from rlrun.config.trees import lookup
from rlrun.files import typed_path
from rlrun.run.calls import scope_for, training_call
from rlrun.run.composing import composer_for_new_runs
from rlrun.run.launch import Result, launch_or_follow
from rlrun.run.loading import load_policy
from rlrun.run.passed_objects import keep_with
from rlrun.run.plan import plan_resume
from rlrun.run.single import train_composition
from rlrun.storage.sweep_file import held_sweep, holds_sweep
from rlrun.sweeps.from_python import SweepResult, continue_sweep, saved_configs, start_sweep
from rlrun.sweeps.grid import MAX_JOBS
from rlrun.tracking import find_run

if TYPE_CHECKING:
    import torch

    from rlrun.run.saved_policy import SavedPolicy
    from rlrun.training.callbacks import Callback

PathLike = str | os.PathLike[str]
EnvFactory = Callable[..., Any]
R = TypeVar("R", bound=Result)


def train(
    overrides: Config = (),
    *,
    env: EnvFactory | str | None = None,
    callbacks: "Iterable[Callback] | None" = None,
    config_dir: PathLike | None = None,
    quiet: bool = False,
) -> Result:
    """Train one run, as the `rlrun` command would.

    ```python
    result = rlrun.train({"algo": "ppo", "steps": "50k"}, env=lambda: MyEnv(size=3))
    print(result.run_dir, result.summary["eval_return"])
    ```

    Args:
        overrides: The config, as a flat or nested dict, a `DictConfig`, or a list of the words that would follow
            `rlrun` on the command line. In a dict, a class may stand for `algo`, `model`, `replay` or any `_target_`.
        env: A function or class that makes the env, as `env._target_` would. A string is a value for the key `env`.
        callbacks: `Callback` objects, which are used as they are. They come after any that `overrides` lists.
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
    with training_call(passed.Scope()):
        composer = _composer(config_dir)
        typed = as_overrides(overrides, composer.library, env=env, callbacks=callbacks)
        return _raise_unless_done(train_composition(compose_single_run(composer, typed), quiet=quiet))


def sweep(
    overrides: Config = (),
    over: Mapping[str, Iterable[Any]] | None = None,
    *,
    env: EnvFactory | str | None = None,
    callbacks: "Iterable[Callback] | None" = None,
    config_dir: PathLike | None = None,
    quiet: bool = False,
) -> SweepResult:
    """Train a run for every combination of some values, as `rlrun -m` would. The jobs run in other processes.

    ```python
    sweep = rlrun.sweep({"env": "cartpole"}, over={"algo": ["ppo", "a2c"], "seed": [1, 2, 3]})
    print(rlrun.compare(sweep).table)
    ```

    Args:
        overrides: The config that all jobs share, in any form that `train` takes.
        over: The values of each key that is swept. They replace any value that `overrides` gives that key.
        env: A function or class that makes the env, as for `train`.
        callbacks: `Callback` objects. Each job gets copies of its own, so the originals do not change.
        config_dir: A folder of your own options, presets and experiments, as for `--config-dir`.
        quiet: Whether to print only warnings.

    Returns:
        The sweep's folder, and the result of each job.

    Raises:
        Refusal: The config of some job cannot be used. No job is started.
        SweepFailure: Some jobs failed. It is raised once the others have ended.
        KeyboardInterrupt: Ctrl-C interrupted the sweep, which `resume` can continue.
    """
    with training_call(passed.Scope()):
        composer = _composer(config_dir)
        shared = as_overrides(overrides, composer.library, env=env, callbacks=callbacks)
        axes = as_axes({} if over is None else over, composer.library, MAX_JOBS)
        return _raise_unless_done(start_sweep(composer, shared, axes, quiet=quiet))


def resume(
    run: PathLike,
    overrides: Config = (),
    *,
    env: EnvFactory | None = None,
    callbacks: "Iterable[Callback] | None" = None,
    quiet: bool = False,
) -> Result:
    """Continue a run from its newest checkpoint, or run what is left of a sweep, as `rlrun resume` would.

    The run's earlier `stop.*` limits are dropped. A finished run is left as it is, unless a larger `steps` extends it.

    Args:
        run: The folder of a run or a sweep, its result, or a run's MLflow id.
        overrides: Changes to the config, such as `{"steps": "2M"}`. `rlrun resume --help` lists what may change. A
            class that the run was passed is given again here, as in `{"algo": MyPPO}`.
        env: The env factory that the run was passed, if this process no longer has it.
        callbacks: The whole list of the run's callbacks. Each gets its saved state through `load_state_dict`.
        quiet: Whether to print only warnings.

    Returns:
        The run's folder and its new summary. For a sweep it is a `SweepResult`.

    Raises:
        Refusal: There is no such run, another process is training it, a key cannot be changed, or an object has to
            be passed again.
        RunFailure: The run failed. Failures and interruptions are raised as in `train`.
    """
    if holds_sweep(path := typed_path(os.fspath(run)).resolve()) or held_sweep(path):
        with training_call(scope_for(saved_configs(path))):
            typed = as_overrides(overrides, Library(), env=env, callbacks=callbacks)
            return _raise_unless_done(continue_sweep(path, typed, quiet=quiet))
    folder = find_run(os.fspath(run), Path.cwd())
    with training_call(scope_for([folder.read_config()])):
        typed = as_overrides(overrides, Library(), env=env, callbacks=callbacks)
        return _raise_unless_done(launch_or_follow(lambda: plan_resume(folder, typed, Path.cwd()), quiet=quiet))


def load(
    run: PathLike,
    checkpoint: str | int = "last",
    *,
    device: "str | torch.device | None" = None,
    env: EnvFactory | None = None,
    overrides: Config = (),
) -> "SavedPolicy":
    """Load a run's trained policy, together with its observation preprocessing.

    ```python
    policy = rlrun.load("runs/my_run", device="cpu")
    policy.reset()  # at the start of each episode
    action = policy.act(observation)
    ```

    Args:
        run: The run's folder, its result, or its MLflow run id.
        checkpoint: `"last"` for the newest policy, `"best"` for the one that scored highest in evaluation, or the
            step of any that the run has kept.
        device: Where the network runs. The default is the run's device or, if that is missing, any GPU or the CPU.
        env: A function or class that makes the env for `evaluate` and `make_env`. Acting needs none.
        overrides: The keys that `rlrun eval` may change, and any class that the run was passed and this process no
            longer has, as in `{"model": MyTorso}`.

    Returns:
        A policy that takes the env's raw observations and gives actions in the env's own action space.

    Raises:
        Refusal: There is no such run, it has not saved that checkpoint, or a class has to be passed again.
    """
    folder = find_run(os.fspath(run), Path.cwd())
    saved, library = folder.read_config(), Library()
    changes: dict[str, Any] = {} if device is None else {"device": device}
    if env is not None and lookup(saved, "env.id"):  # The factory takes the id's place, and the other settings stay.
        changes |= {"env": lookup(saved, "env.name"), "env.id": None}
    with passed.within(scope_for([saved])):
        typed = as_overrides(changes, library) + as_overrides(overrides, library, env=env)
        return load_policy(os.fspath(folder.path), checkpoint, typed)


def _composer(config_dir: PathLike | None) -> Composer:
    return composer_for_new_runs([] if config_dir is None else [Path(config_dir)])


def _raise_unless_done(result: R) -> R:
    if result.error is not None:
        raise result.error
    # Even a signal that came too late to shorten the run must end the caller's loop.
    if (number := result.signal or (signal.SIGINT if result.summary["status"] == "interrupted" else None)) is None:
        keep_with(result)
        return result
    if number != signal.SIGINT:
        raise SystemExit(128 + number)
    is_left = result.summary["status"] == "interrupted" and result.run_dir.exists()
    raise KeyboardInterrupt(*[f"Continue with rlrun.resume({str(result.run_dir)!r})"] * is_left)
