"""Where rlrun can be installed, and what it says where it cannot run."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

# What a Windows Python lacks, of all that rlrun calls.
AS_ON_WINDOWS = """
import os, select, signal, sys
sys.platform = "win32"
for module, names in {os: ("fork", "killpg", "EX_IOERR"), select: ("poll",), signal: ("SIGHUP", "SIGPIPE")}.items():
    for name in names:
        delattr(module, name)
"""


@pytest.mark.slow
@pytest.mark.parametrize("python", ["3.11", "3.14"])
@pytest.mark.parametrize("platform", ["aarch64-manylinux_2_28", "aarch64-apple-darwin", "x86_64-manylinux_2_28"])
def test_all_extras_resolve_to_wheels(platform, python):
    only_wheels = ["--only-binary=:all:", "--no-binary=antlr4-python3-runtime"]  # That one is pure Python.
    target = [f"--python-platform={platform}", f"--python-version={python}", f"--python={sys.executable}"]
    resolve = [sys.executable, "-m", "uv", "pip", "compile", "pyproject.toml", "--extra=all", *target, *only_wheels]
    pins = subprocess.check_output(resolve, cwd=ROOT, env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": "15.0"}, text=True)
    assert "\nmujoco==" in pins and "\nale-py==" in pins
    assert ("\nbox2d==" in pins) == (python != "3.14" and platform != "aarch64-manylinux_2_28")


@pytest.mark.parametrize(
    ("code", "status"),
    [("from rlrun.cli import main; sys.exit(main(['steps=1']))", 2), ("import rlrun; rlrun.train", 1)],
)
def test_windows_is_sent_to_wsl_at_the_start(tmp_path, code, status):
    done = subprocess.run([sys.executable, "-c", AS_ON_WINDOWS + code], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == status and "run rlrun in WSL" in done.stderr.splitlines()[-1]
    assert not list(tmp_path.iterdir())
