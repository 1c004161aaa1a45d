"""Tell which settings score better, with intervals over seeds.

Usage: rlrun compare EXPERIMENT|SWEEP|RUN... [by=KEY,...] [plot=FILE] [metric=NAME] [csv=FILE] [--json]

  EXPERIMENT     an MLflow experiment's name, in the store that tracking.uri names or the default one
  SWEEP, RUN     folders, or a folder that holds some; a RUN may be an MLflow run id
  by             group by these keys alone; default: by every setting that differs, except seed and env
  plot           learning curves and final scores, as .png, .pdf or .svg
  metric         what the curves show; default: train/return, or the algorithm's own score
  csv            the table of groups
  --json         print one JSON document: groups (settings, runs, iqm, ci), pairs and flags
"""

import json
from argparse import Namespace
from pathlib import Path

from rlrun.cli.arguments import Arguments
from rlrun.deploy.output import output_path, whole_file
from rlrun.errors import Refusal, suggest

_SUFFIXES = {"plot": (".png", ".pdf", ".svg"), "csv": ()}


def run(flags: Namespace, words: list[str]) -> int:
    """Print the comparison of the runs named, and write the plot and the CSV file if asked."""
    arguments = Arguments.from_words(words, keys=("by", "plot", "metric", "csv", "tracking.uri"))
    values = arguments.values
    if not arguments.positional:
        raise Refusal("Name what to compare. Usage: rlrun compare EXPERIMENT|SWEEP|RUN... [by=KEY] [plot=FILE]")
    files = {key: output_path(key, values[key], _SUFFIXES[key], force=True) for key in _SUFFIXES if key in values}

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

        _write(files["plot"], draw(comparison, metric or comparison.usual_metric, files["plot"].suffix.lower()[1:]))
    if "csv" in files:
        _write(files["csv"], tables.as_csv(comparison).encode())
    print(json.dumps(tables.as_json(comparison)) if flags.json else tables.as_text(comparison))
    return 0


def _write(file: Path, content: bytes) -> None:
    with whole_file(file) as temporary:
        temporary.write_bytes(content)
