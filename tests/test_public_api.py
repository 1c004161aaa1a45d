"""The names that `rlrun` exports, at run time and to a type checker."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from commands import command

import rlrun
from rlrun.config.registry import ALGORITHMS
from rlrun.exports import static_imports
from rlrun.importing import import_object


def test_all_lists_each_static_import_once_and_each_one_loads():
    assert sorted(rlrun.__all__) == sorted(static_imports(rlrun.__file__)) == dir(rlrun)
    assert all(callable(getattr(rlrun, name)) for name in rlrun.__all__)
    assert not hasattr(rlrun, "SACC")


@pytest.mark.parametrize("option", ALGORITHMS)
def test_every_algorithm_and_its_settings_are_exported(option):
    (name,) = [name for name in rlrun.__all__ if name.lower() == option.replace("_", "")]
    assert getattr(rlrun, name) is import_object(ALGORITHMS[option].target, option)
    assert getattr(rlrun, f"{name}Settings") is ALGORITHMS[option].settings


def test_help_imports_no_heavy_package():
    done = command("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "rlrun.cli" in imported and not imported & {"torch", "hydra", "omegaconf", "pydantic", "numpy", "mlflow"}


@pytest.mark.slow
def test_a_type_checker_sees_the_names_and_rejects_a_wrong_one(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "user.py").write_text(
        "import rlrun\ndef f(a: rlrun.DDPG) -> None:\n    reveal_type(a)\nreveal_type(rlrun.train())\nrlrun.SACC\n"
    )
    source = tmp_path / "source"  # Only rlrun is read: torch's types would take a minute.
    source.mkdir()
    (source / "rlrun").symlink_to(Path(rlrun.__file__).parent)
    mypy = [sys.executable, "-m", "mypy", "--no-site-packages", "--follow-imports=silent", "user.py"]
    done = subprocess.run(
        mypy, cwd=tmp_path, env=os.environ | {"MYPYPATH": str(source)}, capture_output=True, text=True
    )
    algorithm, result, error, _count = done.stdout.splitlines()
    assert algorithm.endswith('td3.TD3"') and result.endswith('.Result"')
    assert 'error: Module has no attribute "SACC"' in error
