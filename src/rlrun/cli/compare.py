"""Tell which settings score better, with intervals over seeds.

Usage: rlrun compare EXPERIMENT|SWEEP|RUN... [by=KEY,...] [plot=FILE] [metric=NAME] [csv=FILE] [--json]

  EXPERIMENT     an MLflow experiment's name, in the store that tracking.uri names or the default one
  SWEEP, RUN     folders, or a folder that holds some; a RUN may be an MLflow run id
  by             group by these keys alone; default: by every setting that differs, except seed and env
  plot           learning curves and final scores, as .png, .pdf or .svg
  metric         what the curves show; default: train/return
  csv            the table of groups
  --json         print one JSON document: groups (settings, runs, iqm, ci), pairs and flags
"""

import json
import os
from pathlib import Path

from rlrun.cli.arguments import parse_arguments
from rlrun.errors import Refusal, RunFailure, suggest
from rlrun.files import write_atomically

_PLOT_FORMATS = (".png", ".pdf", ".svg")


def main(args: list[str]) -> int:
    arguments = parse_arguments(args, keys=("by", "plot", "metric", "csv", "tracking.uri"), flags=("--json",))
    values = arguments.values
    if not arguments.positional:
        raise Refusal("Name what to compare. Usage: rlrun compare EXPERIMENT|SWEEP|RUN... [by=KEY] [plot=FILE]")
    files = {key: _destination(key, values[key]) for key in ("plot", "csv") if key in values}
    if "plot" in files and files["plot"].suffix.lower() not in _PLOT_FORMATS:
        raise Refusal(f"plot={values['plot']} must end in one of {', '.join(_PLOT_FORMATS)}.")

    from rlrun.reports import tables
    from rlrun.reports.comparison import compare
    from rlrun.reports.runs import collect

    collection = collect(arguments.positional, Path.cwd(), values.get("tracking.uri"))
    comparison = compare(collection, [key for key in values.get("by", "").strip("[]").split(",") if key])
    if metric := values.get("metric"):
        logged = {
            name for best in comparison.standings for row in best.group.runs[0].folder.read_metrics() for name in row
        }
        if metric not in logged:
            raise Refusal(f"metric={metric} was not logged by these runs. {suggest(metric, logged)}")
    if "plot" in files:
        from rlrun.reports.figure import draw

        _write(files["plot"], draw(comparison, metric or "train/return", files["plot"].suffix.lower()[1:]))
    if "csv" in files:
        _write(files["csv"], tables.as_csv(comparison))
    print(json.dumps(tables.as_json(comparison)) if "--json" in arguments.flags else tables.as_text(comparison))
    return 0


def _destination(key: str, value: str) -> Path:
    file = Path(os.path.expanduser(value)).absolute()  # noqa: PTH111 (never raises)
    existing = next(parent for parent in file.parents if os.path.exists(parent))  # noqa: PTH110 (never raises)
    if os.path.isdir(file) or not (existing.is_dir() and os.access(existing, os.W_OK)):  # noqa: PTH112
        raise Refusal(f"{key}={value} is not a file that can be written. Give a file's name in a folder of yours.")
    return file


def _write(file: Path, content: str | bytes) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, content)
    except OSError as error:
        raise RunFailure(f"{file} cannot be written: {error.strerror}.") from None
