import gc
import shlex
import signal

import pytest
from sweeps.props import SMALL

from rlrun.cli import main


@pytest.fixture
def rlrun_here(project, capsys):
    """The command in this process, whose jobs are forked from it. Returns what it printed."""

    def run(arguments, expect=0):
        status = main(shlex.split(arguments))
        printed = capsys.readouterr()
        assert status == expect, printed.out + printed.err
        return printed.out + printed.err

    before = signal.getsignal(signal.SIGTERM)
    yield run
    signal.signal(signal.SIGTERM, before)
    gc.unfreeze()


@pytest.fixture
def multirun(rlrun_here):
    """A sweep of small runs in the folder `sweep`, without MLflow."""
    return lambda overrides, expect=0: rlrun_here(f"-m {SMALL} tracking.uri=none run_dir=sweep {overrides}", expect)
