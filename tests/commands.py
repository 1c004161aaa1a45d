"""The real `rlrun` command in a process of its own, and the files that a run leaves."""

import json
import shlex
import subprocess
import sys
import time
from pathlib import Path

RLRUN = str(Path(sys.executable).with_name("rlrun"))
PATIENCE = 180  # seconds; far below the 600 for which the tests' envs hang, and far above a busy machine's stalls


def command(arguments, cwd=None, expect=0, env=None, timeout=600):
    """Runs `rlrun ARGUMENTS`, checks its exit status, and returns what it printed."""
    done = subprocess.run(
        [RLRUN, *shlex.split(arguments)], cwd=cwd, env=env, capture_output=True, text=True, timeout=timeout
    )
    assert done.returncode == expect, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def start(arguments, cwd=None, **options):
    """Starts `rlrun ARGUMENTS` in a process group of its own, with both streams in one pipe."""
    return subprocess.Popen(
        [RLRUN, *shlex.split(arguments)],
        cwd=cwd,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        **options,
    )


def wait_for(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return found


def summary(run_dir):
    """summary.json, or nothing while there is none."""
    file = Path(run_dir, "summary.json")
    return json.loads(file.read_text()) if file.exists() else {}


def metrics(run_dir, timings=False):
    rows = [json.loads(line) for line in Path(run_dir, "metrics.jsonl").read_text().splitlines()]
    return [{k: v for k, v in row.items() if timings or not k.startswith(("time", "perf/"))} for row in rows]


def series(run_dir, name):
    """One metric's values by step."""
    return {row["step"]: row[name] for row in metrics(run_dir, timings=True) if name in row}
