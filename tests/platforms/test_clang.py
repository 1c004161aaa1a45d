"""The fast path with clang, which is the compiler of a Mac."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from commands import command, summary
from every_algorithm import CASES

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("clang"), reason="needs clang")]

ON_TWO_THREADS = """
import re, time, psutil, torch
from rlrun.kernels import StepCompiler

torch.set_num_threads(1)
step = lambda a, b: (a @ b).tanh()
a, b = torch.randn(512, 512) / 8, torch.randn(512, 512) / 8
one, two = (StepCompiler(threads, print)(step, "the step") for threads in (1, 2))
expected = one(a, b).clone()
before = psutil.Process().num_threads()
assert two(a, b).equal(expected) and expected.allclose(step(a, b), atol=1e-4)
assert psutil.Process().num_threads() == before + 1
libraries = {each.path for each in psutil.Process().memory_maps() if re.search(r"/lib[gi]?omp[^/]*$", each.path)}
assert len(libraries) == 1, libraries
"""


@pytest.mark.parametrize("compiler", ["clang", "gcc"])
def test_a_step_runs_on_the_threads_of_pytorchs_own_openmp(compiler):
    environment = os.environ | {"CC": compiler}
    assert not subprocess.check_output([sys.executable, "-c", ON_TWO_THREADS], env=environment)


def test_towers_agree_with_pytorch():
    tests = [Path(__file__).parents[1] / "kernels/test_towers.py", "-k", "random or autocast", "-p", "no:cacheprovider"]
    subprocess.run([sys.executable, "-m", "pytest", "-q", *tests], env=os.environ | {"CC": "clang"}, check=True)


def test_a_run_is_compiled_whole_and_agrees_with_gccs(project):
    overrides = (
        f"{CASES['sac-continuous']} model.hidden=[128,128] algo.batch_size=128 steps=100 threads=2 tracking.uri=none"
    )
    for compiler in ("clang", "gcc"):
        command(f"{overrides} eval.every=0 eval.episodes=1 run_dir={compiler}", env=os.environ | {"CC": compiler})
        assert summary(compiler)["machine"]["compiler"].startswith(compiler)
        assert "sac's update" in summary(compiler)["compiled"] and not summary(compiler)["not_compiled"]
    assert summary("clang")["eval_return"] == pytest.approx(summary("gcc")["eval_return"], rel=1e-3)
