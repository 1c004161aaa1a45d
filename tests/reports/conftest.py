import itertools
import json
import shlex
import signal

import pytest

from rlrun.cli import main
from rlrun.config.trees import merge, nest
from rlrun.storage.folder import RunFolder


def straight_line(score, step):
    return {"train/return": score * step / 1000}


@pytest.fixture
def make(project):
    """A run under runs/ for each score, with seeds from 0 and these settings. `row` gives its metrics."""
    numbers = itertools.count()

    def runs(scores, settings=None, status="finished", steps=1000, row=straight_line):
        folders = []
        for seed, score in enumerate(scores):
            config = {"seed": seed, "steps": steps, "algo": {"name": "ppo"}, "env": {"id": "A-v0"}}
            for key, value in (settings or {}).items():
                config = merge(config, nest(key, value))
            folder = RunFolder(project / "runs" / str(next(numbers)))
            folder.path.mkdir(parents=True)
            folder.write_config(config | {"run_dir": str(folder.path)})
            folder.write_summary({"status": status, "steps": steps, "eval_return": score})
            rows = [{"step": step, "time": 0} | row(score or 0, step) for step in range(100, steps + 1, 100)]
            folder.metrics_file.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
            folders.append(folder)
        return folders

    return runs


@pytest.fixture
def compare(capsys):
    def run(arguments="runs --json", expect=0):
        assert main(["compare", *shlex.split(arguments)]) == expect
        printed = capsys.readouterr()
        return json.loads(printed.out) if "--json" in arguments else printed.out + printed.err

    before = signal.getsignal(signal.SIGTERM)
    yield run
    signal.signal(signal.SIGTERM, before)
