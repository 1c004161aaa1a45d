"""A call leaves its process as it found it, and does not depend on what the caller has set."""

import logging
import os
import random
import signal
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from commands import summary
from tiny_envs import Bandit

import rlrun


def state():
    logger = logging.getLogger("rlrun")
    return {
        "random": (random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()),
        "torch": (torch.get_num_threads(), torch.get_default_dtype(), torch.is_grad_enabled()),
        "process": (Path.cwd(), list(sys.path), dict(os.environ), sys.stdout, threading.active_count()),
        "children": psutil.Process().children(),
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGURG)],
        "messages": (list(logger.handlers), logger.level, list(logging.root.handlers), list(warnings.filters)),
    }


def test_the_callers_settings_neither_change_nor_change_the_run(untried, project, monkeypatch):
    (project / "idle.py").write_text("import rlrun\nclass Idle(rlrun.Callback): pass")
    config = untried | {"callbacks": ["idle.Idle"], "hydra.job.chdir": True, "hydra.job.env_set.A": "b"}
    first = rlrun.train(config, env=lambda: Bandit(), quiet=True)
    monkeypatch.delenv("GOMP_SPINCOUNT", raising=False)
    torch.set_default_dtype(torch.float64)
    try:
        with torch.inference_mode():
            before, copy = state(), dict(config)
            second = rlrun.train(config, env=lambda: Bandit(), quiet=True)
            assert state() == before and config == copy
    finally:
        torch.set_default_dtype(torch.float32)
    assert second.summary["weights_sha256"] == first.summary["weights_sha256"]


def test_calls_from_several_threads_give_what_they_give_alone(untried):
    def weights(seed):
        return rlrun.train(untried | {"seed": seed}, env=lambda: Bandit(), quiet=True).summary["weights_sha256"]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(weights, range(3))) == list(map(weights, range(3)))


class CtrlC(rlrun.Callback):
    def __init__(self, times, hook):
        self.times, self.hook = times, hook

    def on_iteration(self, trainer, metrics):
        for _ in range(self.times * (self.hook == "on_iteration" and trainer.step == 32)):
            signal.raise_signal(signal.SIGINT)

    def on_end(self, trainer):
        if self.hook == "on_end":
            signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize(("times", "saved_step"), [(1, 32), (2, 0)])
def test_ctrl_c_raises_in_the_caller_even_if_it_is_pressed_twice(tiny, times, saved_step):
    with pytest.raises(KeyboardInterrupt, match=r"rlrun.resume\('.*/run'\)"):
        rlrun.train(tiny | {"run_dir": "run"}, callbacks=[CtrlC(times, "on_iteration")], quiet=True)
    assert (summary("run")["status"], summary("run")["steps"]) == ("interrupted", saved_step)


def test_ctrl_c_as_a_run_ends_is_not_lost(tiny):
    with pytest.raises(KeyboardInterrupt):
        rlrun.train(tiny | {"run_dir": "run"}, callbacks=[CtrlC(1, "on_end")], quiet=True)
    assert summary("run")["status"] == "finished"
