"""Addresses within MLflow's UI. They are relative, so they hold whichever host and port serve it."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self
from urllib.parse import quote, urlencode

if TYPE_CHECKING:
    from mlflow.entities import Run

RESULT_FILE = "result.html"
# Without it, a fresh browser opens the GenAI view, which shows no runs.
_TRAINING_VIEW = {"workflowType": "machine_learning"}


def runs_table(experiment_id: str, view: str | None = None, *, charts: bool = False) -> str:
    """The table of an experiment's runs, or their charts, as the saved view with this key arranges them."""
    state = ({"viewStateShareKey": view} if view else {}) | ({"compareRunsMode": "CHART"} if charts else {})
    return _page(f"experiments/{quote(experiment_id)}/runs", **state)


@dataclass(frozen=True)
class RunPages:
    """The pages of one MLflow run."""

    experiment_id: str
    run_id: str

    @classmethod
    def of(cls, run: "Run") -> Self:
        return cls(run.info.experiment_id, run.info.run_id)

    def result(self) -> str:
        """The page that the printed link opens."""
        return self.tab(f"artifacts/{RESULT_FILE}")

    def tab(self, name: str) -> str:
        return _page(f"experiments/{quote(self.experiment_id)}/runs/{quote(self.run_id)}/{quote(name)}")

    def chart(self, metric: str) -> str:
        """One metric against steps, in a chart that fills the window."""
        # The UI finds `runs` only in the first place.
        query = {
            "runs": [self.run_id],
            "experiments": [self.experiment_id],
            "metric": metric,
            "plot_metric_keys": [metric],
        }
        return _page("metric", **{key: json.dumps(value) for key, value in query.items()}, x_axis="step")

    def artifact(self, path: str) -> str:
        """The content of an artifact."""
        return f"get-artifact?{urlencode({'path': path, 'run_uuid': self.run_id})}"


def _page(path: str, **query: str) -> str:
    return f"#/{path}?{urlencode(query | _TRAINING_VIEW)}"
