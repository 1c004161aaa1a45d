"""The Python API in a real Jupyter kernel."""

import os
import signal
from pathlib import Path

import nbformat
import pytest
from commands import summary
from nbclient import NotebookClient

pytestmark = pytest.mark.slow

EXAMPLE = Path(__file__).parents[2] / "examples/study.ipynb"


@pytest.fixture
def execute(project, monkeypatch):
    """Runs a notebook in a new kernel, and returns the outputs of each code cell."""
    monkeypatch.setenv("IPYTHONDIR", str(project / ".ipython"))
    monkeypatch.setenv("JUPYTER_RUNTIME_DIR", str(project / ".jupyter"))

    def run(notebook, kind=NotebookClient):
        kind(notebook, timeout=600, startup_timeout=300, kernel_name="python3").execute()
        return [cell.outputs for cell in notebook.cells if cell.cell_type == "code"]

    return run


def text_of(outputs):
    return "\n".join(each.get("text") or each.get("evalue") or each.data["text/plain"] for each in outputs)


def bars(outputs):
    return [each.data["text/plain"] for each in outputs if "<progress" in each.get("data", {}).get("text/html", "")]


def test_the_example_runs(execute, project, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "none")
    with_two_seeds = nbformat.reads(EXAMPLE.read_text().replace("range(5)", "range(2)"), 4)
    _, training, curve, actions, sweep, table, figure = execute(with_two_seeds)
    (bar,) = bars(training)
    assert bar.startswith("4,096/4,096 steps") and "status='finished'" in text_of(training)
    assert text_of(actions) == "array([1, 1, 1, 1, 1, 1, 1, 1])"
    assert bars(sweep) == ["4/4 jobs done  16,384/16,384 steps"] and "[4/4]" in text_of(sweep)
    assert "with a KL penalty" in text_of(table)
    assert "image/png" in curve[0].data and "image/png" in figure[0].data
    (variant,) = project.glob("runs/*/3_*")
    assert any("update" in step for step in summary(variant)["compiled"])
    assert any("class PenalizedPPO" in file.read_text() for file in variant.glob("artifacts/provenance/passed/*.py"))


class Impatient(NotebookClient):
    """Presses the stop button whenever a cell prints PRESS, or the bar of a sweep shows that it has begun."""

    def process_message(self, msg, cell, cell_index):
        shown = msg["content"].get("data", {}).get("text/plain", "")
        is_sweeping = "jobs done" in shown and "  0/" not in shown and not cell.metadata.get("was_stopped")
        if "PRESS" in msg["content"].get("text", "") or (is_sweeping and "rlrun.sweep" in cell.source):
            cell.metadata["was_stopped"] = True
            os.killpg(self.km.provisioner.pgid, signal.SIGINT)  # as Jupyter does
        return super().process_message(msg, cell, cell_index)


DEFINITIONS = """
import os, time, psutil, rlrun
from tiny_envs import Bandit

class Own(Bandit):
    pass

class Waiting(rlrun.Callback):
    def on_iteration(self, trainer, metrics):
        if trainer.step == 32 and (presses := int(os.environ.pop("PRESSES", 0))):
            print("PRESS", flush=True)
            while not trainer._cues.is_interrupted:
                time.sleep(0.01)
            if presses == 2:
                print("PRESS", flush=True)
                time.sleep(600)

def train(name, presses):
    os.environ["PRESSES"] = str(presses)
    return rlrun.train(config | {"run_dir": name}, env=lambda: Own(), callbacks=[Waiting()])
"""


def test_the_stop_button_leaves_a_live_kernel_and_runs_that_resume_exactly(execute, untried):
    sources = [
        f"{DEFINITIONS}\nconfig = {untried}\ntrain('whole', 0)",
        "train('once', 1)",
        "train('twice', 2)",
        "rlrun.sweep(config | {'run_dir': 'sweep', 'steps': '1e9', 'log.every': 16}, {'seed': [1, 2]}, env=Own)",
        "rlrun.resume('once'); rlrun.resume('twice', quiet=True); psutil.Process().children()",
    ]
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    for cell in cells[1:4]:
        cell.metadata["tags"] = ["raises-exception"]
    _, *stopped, resumed = execute(nbformat.v4.new_notebook(cells=cells), Impatient)

    for outputs, name in zip(stopped, ("once", "twice", "sweep"), strict=True):
        (error,) = [each for each in outputs if each.output_type == "error"]
        assert error.ename == "KeyboardInterrupt" and error.evalue.endswith(f"{name}')")
    assert bars(stopped[0])[0].startswith("32/64 steps")
    assert len(bars(resumed)) == 1 and resumed[-1].data["text/plain"] == "[]"
    for name in ("once", "twice"):
        assert summary(name)["weights_sha256"] == summary("whole")["weights_sha256"]
        assert summary(name)["resumes"][0]["exact"]
    assert summary("sweep")["status"] == summary("sweep/0_seed-1")["status"] == "interrupted"
