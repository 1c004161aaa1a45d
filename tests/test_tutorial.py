"""Follows docs/tutorial.md, with smaller budgets."""

import re
from pathlib import Path

import pytest
from commands import command, summary

TUTORIAL = Path(__file__).parents[1] / "docs/tutorial.md"
# Installing is covered by test_installed.py, and the UI, which runs until it is stopped, by tracking/test_ui.py.
NOT_RUN = ("python3 -m venv", "source ", "pip install", "rlrun ui")


def wording(line):
    """A line of output up to its first number or ellipsis, which is the part that no budget or machine changes."""
    return " ".join(re.split(r"\d|\.\.\.", line)[0].split())


@pytest.mark.slow
def test_the_tutorials_commands_work_and_print_what_it_shows(project):
    variables, printed = {}, ""
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", TUTORIAL.read_text(), re.DOTALL | re.MULTILINE):
        if language == "python":
            exec(block, variables)
        elif language == "text":
            assert [line for line in block.splitlines() if wording(line) not in printed] == []
        else:
            lines = [re.sub(r"steps=\w+", "steps=1k", line) for line in block.splitlines()]
            ran = [command(line.removeprefix("rlrun "), project) for line in lines if not line.startswith(NOT_RUN)]
            printed = " ".join(" ".join(done.stdout + done.stderr for done in ran).split())

    assert variables["episode_return"] > 0
    assert [summary(job.parent)["status"] for job in project.glob("runs/passes/*/config.yaml")] == ["finished"] * 10
    assert (project / "passes.png").stat().st_size
