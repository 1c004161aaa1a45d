"""Installs a copy of rlrun into a venv of its own, and downloads nothing."""

import subprocess
import sys
import sysconfig


def run(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(source, venv):
    """Returns the venv's site-packages. Its Python imports this copy unless PYTHONPATH names another."""
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    # The dependencies are borrowed, to spare downloading them again. The checkout's own rlrun does not come along.
    site = next(venv.glob("lib/*/site-packages"))
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    options = ["--no-deps", "--no-build-isolation", "--no-index", "--ignore-installed"]
    run(venv / "bin/python", "-m", "pip", "install", *options, source)
    return site
