"""Tell which settings score better, with intervals over seeds.

Usage: rlrun compare EXPERIMENT|SWEEP|RUN... [by=KEY,...] [score=KEY] [plot=FILE] [table=FILE] [csv=FILE] [--json]

  EXPERIMENT     an MLflow experiment's name, in the store that tracking.uri names or the default one
  SWEEP, RUN     folders, or a folder that holds some; a RUN may be an MLflow run id
  by             group by these keys alone; default: by every setting that differs, except seed and env
  score          rank by a metric's last value, by auc, or by steps_to:VALUE; default: the final evaluation
  metric         what the curves show, and auc and steps_to measure; default: train/return, or the algorithm's own
  better         higher or lower: which way that metric is better; default: lower for losses and errors
  smooth         rows of metrics in a moving average; default: 1
  normalize      atari (0 is random play and 1 a human's), or a CSV file with the columns env,low,high
  labels         a name for each group, in the order of their runs, such as labels=[PPO,A2C]
  plot           the figure, as .png, .pdf or .svg
  panels         what the figure shows: any of curves, scores and profile
  table          the table, as Markdown (.md) or LaTeX (.tex)
  csv            the table of groups
  --json         print one JSON document: groups (settings, runs, iqm, ci), pairs and flags
"""

import json
import re
import sys
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path

from rlrun.cli.arguments import Arguments
from rlrun.deploy.output import output_path, write_whole
from rlrun.errors import Refusal
from rlrun.reports.options import FIGURE_SUFFIXES, TABLE_SUFFIXES, Options

_SUFFIXES = {"plot": FIGURE_SUFFIXES, "table": TABLE_SUFFIXES, "csv": ()}
_KEYS = ("by", "score", "metric", "better", "smooth", "normalize", "labels", "panels", "tracking.uri", *_SUFFIXES)
_ITEM = re.compile(r"""(?:^|,)\s*(?:"([^"]*)"|'([^']*)'|([^,]*?))\s*(?=,|\Z)""")


def run(flags: Namespace, words: list[str]) -> int:
    """Print the comparison of the runs named, and write the figure and the tables if asked."""
    arguments = Arguments.from_words(words, keys=_KEYS)
    values = arguments.values
    if not arguments.positional:
        raise Refusal("Name what to compare. Usage: rlrun compare EXPERIMENT|SWEEP|RUN... [by=KEY] [plot=FILE]")
    files = {key: output_path(key, values[key], _SUFFIXES[key], force=True) for key in _SUFFIXES if key in values}
    options = _options(values)

    from rlrun.reports import tables
    from rlrun.reports.api import Report
    from rlrun.reports.comparison import compare
    from rlrun.reports.runs import collect

    collection = collect(arguments.positional, Path.cwd(), values.get("tracking.uri"))
    comparison = compare(collection, [key for key in _listed(values.get("by", "")) if key], options)
    if "plot" in files:
        comparison = comparison.with_curve_flags()
    report = Report(comparison, options.panels)
    for key, file in files.items():
        if key == "csv":  # Its name may end in anything.
            write_whole(file, tables.as_csv(comparison).encode())
        else:
            report.save(file)
    print(json.dumps(report.to_dict()) if flags.json else report)
    return 0


def _options(values: Mapping[str, str]) -> Options:
    if "panels" in values and "plot" not in values:
        raise Refusal(f"panels={values['panels']} chooses what a figure shows. Add plot=FILE.")
    if "smooth" in values and "plot" not in values and values.get("score", "auc") == "auc":
        print("smooth changes nothing here. It acts on plot=FILE, score=METRIC and score=steps_to.", file=sys.stderr)
    smooth = values.get("smooth", "1")
    return Options(
        score=values.get("score"),
        metric=values.get("metric"),
        better=values.get("better"),
        smooth=int(smooth) if re.fullmatch(r"[0-9]{1,18}", smooth) else smooth,  # type: ignore[arg-type]  # It is refused.
        normalize=values.get("normalize"),
        labels=_listed(values["labels"]) if "labels" in values else None,
        panels=_listed(values["panels"]) if "panels" in values else (),
    )


def _listed(typed: str) -> list[str]:
    """The items of `a,b` or `[a,b]`. One that holds a comma is written in quotes."""
    inside = typed[1:-1] if typed.startswith("[") and typed.endswith("]") else typed
    return ["".join(forms) for forms in _ITEM.findall(inside)]
