"""Continue a run from its newest checkpoint, exactly as if it had never stopped.

Usage: rlrun resume RUN [key=value ...]

  RUN          a run's folder, or its MLflow run id
  steps=2M     extend the run; every schedule then runs over the new budget

The earlier stop.* limits are dropped. Besides steps, these may change: stop.*, eval.*, checkpoint.*, log.*,
tracking.*, callbacks, device, threads, fast and env.workers.
"""

from pathlib import Path

from rlrun.cli.arguments import parse_arguments


def main(args: list[str]) -> int:
    from rlrun.run.launch import launch
    from rlrun.run.plan import plan_resume
    from rlrun.run.tracking import find_run

    arguments = parse_arguments(args, overrides=True)
    reference = arguments.only("run", "rlrun resume RUN [key=value ...]")
    folder = find_run(reference, Path.cwd(), arguments.override("tracking.uri"))
    return launch(plan_resume(folder, arguments.overrides, Path.cwd())).exit_status
