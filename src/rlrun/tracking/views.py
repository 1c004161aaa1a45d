"""Saved views of MLflow's table of runs, which choose its rows, its columns and its first charts.

The UI keeps a view in a tag of the experiment, and opens it when a link names its key.
"""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from rlrun.config.library import GROUPS
from rlrun.settings.score import MEAN_RETURN, Score
from rlrun.tracking.description import PARENT_TAG, WARNINGS_TAG
from rlrun.tracking.names import valid_key

ALL_RUNS = "rlrun"  # the key of the view of a whole experiment. A sweep's key is the id of its parent run.
_MOST_SWEPT_COLUMNS = 12
_EVALUATED = "eval/return"


def view_tag(key: str) -> str:
    """The name of the experiment's tag that holds this view."""
    return f"mlflow.sharedViewState.{key}"


def all_runs_view(created: int) -> str:
    """Every run, the newest first, with its algorithm, its env, its seed and its score."""
    return _view("Scores", created, _columns(["algo.name", "env.name", "seed"], MEAN_RETURN) | _charts(MEAN_RETURN))


def sweep_view(name: str, created: int, parent_id: str, swept: Sequence[str], score: Score) -> str:
    """A sweep's runs, the best first, with what was swept. Sorted by a metric, they are not folded into the parent."""
    params = [f"{key}.name" if key in GROUPS else key for key in swept[:_MOST_SWEPT_COLUMNS]]
    rows = {
        "searchFilter": f"tags.`{PARENT_TAG}` = '{parent_id}'",
        "orderByKey": f"metrics.`{_final_metric(score)}`",
        "orderByAsc": bool(score.lower_is_better),
    }
    return _view(f"{name[:80]} ({parent_id[:6]})", created, rows | _columns(params, score) | _charts(score))


def _view(name: str, created: int, state: dict[str, Any]) -> str:
    return json.dumps({"name": name, "createdAt": created, "updatedAt": created, "state": json.dumps(state)})


def _final_metric(score: Score) -> str:
    """The metric whose last value is the score."""
    return _EVALUATED if score.key == MEAN_RETURN.key else valid_key(str(score.metric))


def _columns(params: Iterable[str], score: Score) -> dict[str, Any]:
    columns = [f"params.`{valid_key(key)[:100]}`" for key in params]
    return {"selectedColumns": [f"metrics.`{_final_metric(score)}`", *columns, f"tags.`{WARNINGS_TAG}`"]}


def _charts(score: Score) -> dict[str, Any]:
    """A first section with wide charts of the score, for every run. The UI adds the other metrics below it."""
    metrics = dict.fromkeys([valid_key(str(score.metric)), _final_metric(score)])
    line = {"type": "LINE", "metricSectionId": "score", "xAxisKey": "step", "scaleType": "linear", "lineSmoothness": 0}
    return {
        "compareRunSections": [{"uuid": "score", "name": "Score", "display": True, "isReordered": True, "columns": 1}],
        "compareRunCharts": [line | {"uuid": f"score-{i}", "metricKey": key} for i, key in enumerate(metrics)],
        "isAccordionReordered": True,
        "runsHiddenMode": "SHOW_ALL",
    }
