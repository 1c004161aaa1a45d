"""Follows docs/multi-agent.md, and the section of docs/environments.md on a privileged critic."""

import shlex
import shutil

import pytest
from commands import summary
from own.conftest import EXAMPLES
from own.test_guide import code_blocks

import rlrun
from rlrun.cli import main


@pytest.mark.slow
def test_the_guide_leads_from_an_env_to_robots_that_take_the_shortest_way(project, capsys):
    shutil.copy(EXAMPLES / "my_team.py", project)
    variables = {}
    for language, code in code_blocks("multi-agent.md"):
        if language == "python":
            exec(code, variables)
            continue
        for line in code.splitlines():
            assert main(shlex.split(line)[1:]) == 0
    assert "Nothing looks wrong." in capsys.readouterr().out
    assert summary("runs/robots")["train_return"] == pytest.approx(1 - 0.05 * 3.7, abs=0.03)  # 3.7 cells on average
    assert variables["actions"] == variables["policy"].act(variables["observations"], info=variables["infos"])


def test_the_manual_shows_the_wrapper_whose_velocities_the_policy_does_without(train, project):
    _, docstring, code = shutil.copy(EXAMPLES / "my_sensors.py", project / "my_sensors.py").read_text().split('"""')
    assert code[code.index("class ") :] in [block for _, block in code_blocks("environments.md")]
    overrides = " ".join(shlex.split(docstring.partition("\nrlrun ")[2].replace("\\", "")))
    policy = rlrun.load(train(f"{overrides} steps=256 algo.epochs=1 fast=false"))
    assert policy.act({"positions": [0, 0]}) in (0, 1)
