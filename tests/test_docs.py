"""The manual is true: generated pages are current, links lead somewhere, and the commands in it are accepted."""

import re
import shlex
from importlib import import_module
from pathlib import Path

import pytest

import rlrun
from rlrun.cli import COMMANDS, main
from rlrun.config.compose import Composer
from rlrun.config.registry import ALGORITHMS
from rlrun.config.trees import flatten

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("script", ["reference", "api_reference"])
def test_the_generated_pages_are_current(monkeypatch, script):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    for page, text in import_module(script).generated_pages().items():
        assert page.read_text() == text, f"Run: python scripts/{script}.py"


def test_the_api_page_has_every_public_name():
    assert re.findall(r"^### `(\w+)`$", (ROOT / "docs/api.md").read_text(), re.MULTILINE) == rlrun.__all__


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (file, anchor)


def test_the_readme_links_to_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()] == []


def test_the_index_links_to_every_page():
    index = ROOT / "docs/index.md"
    assert [page.name for page in PAGES[1:] if page != index and f"({page.name})" not in index.read_text()] == []


# The manual gives today's figures, not how they compare with what someone hoped for. "Target" is also a word of RL
# (target networks, TD targets), so only its uses for a goal are matched.
GOALS = (
    r"\| targets? \||(speed|score|performance) targets?|targets? (of|is|was) [\d.]+x"
    r"|(meets?|met|miss(es|ed)?|beats?|exceeds?) (its|the|their) targets?(?=[.,;:]|$)"
    r"|\bmarks?\b|\b(fall(s|ing|en)?|fell) (\w+ )?short\b|\bshort of\b|\baimed for\b|\bsittings?\b"
)
RETIRED_WORDS = r"\b(dials?|keepsakes?|quirks?|forgetter|tally|judge|player|settle|run_as_written)\b"


def unwanted_words(text):
    return [found[0] for found in re.finditer(f"{GOALS}|{RETIRED_WORDS}", " ".join(text.split()), re.IGNORECASE)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_page_speaks_of_goals_or_uses_a_retired_word(page):
    assert unwanted_words(page.read_text()) == []


def test_a_goal_is_told_from_a_target_network():
    goals = ["| x SB3 | target |", "SAC falls just\nshort.", "It misses its target.", "a target of 2x", "one sitting"]
    assert all(map(unwanted_words, goals))
    assert unwanted_words("The TD target comes from the target network, and `algo.target_kl` stops it.") == []


def training_commands():
    """Those in code blocks, without a redirection or explanation. Words in capitals stand for the user's own."""
    for page in PAGES:
        for block in re.findall(r"^```\w*\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE):
            for line in re.findall(r"^rlrun (.*)", re.sub(r"\\\n *", "", block), re.MULTILINE):
                arguments = shlex.split(re.split("  | > ", line)[0])
                if arguments[0] not in (*COMMANDS, "...") and "init_from=RUN" not in arguments:
                    yield pytest.param(arguments, id=f"{page.stem}: {line[:40]}")


@pytest.mark.parametrize("arguments", list(training_commands()))
def test_every_training_command_is_accepted(project, monkeypatch, arguments):
    monkeypatch.chdir(ROOT / "examples")
    assert main([*arguments, *([] if "--cfg" in arguments else ["--cfg", "job"])]) == 0


def test_every_key_that_is_named_exists():
    composer = Composer()
    choices = [
        f"{group}={option}" for group in ("algo", "model", "optimizer") for option in composer.library.options(group)
    ]
    choices = [f"{choice} model.source=RUN" if choice == "model=encoder" else choice for choice in choices]
    offline = [f"algo={name}" for name, entry in ALGORITHMS.items() if entry.settings.supports.offline]
    choices = [f"{choice} env=none data=RUN" if choice in offline else choice for choice in choices]
    others = ["env=pong", "env=pettingzoo env.id=mpe2.simple_spread_v3"]
    others += [f"algo=dqn replay={replay}" for replay in ("prioritized", "hindsight")] + ["algo=td7"]
    configs = [composer.compose(each.split()).settings.plain() for each in [*choices, *others]]
    known = {key for config in configs for key in flatten(config)} | {"algo.default_model"}
    known |= {
        "algo.kl_coef",
        "algo.bonus",
        "algo.effort_coef",
        "algo.agreement_coef",
        "model.blocks",
        "replay.recent_share",
    }  # in examples
    groups = "algo|env|model|optimizer|replay|eval|stop|log|checkpoint|tracking"
    for page in PAGES:
        prose = re.sub(r"^```python\n.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)
        named = set(re.findall(rf"[`' ]((?:{groups})\.[a-z_]+)(?=[`=. ])", prose))
        assert named - known - {"tracking.json", "tracking.md", "model.learn", "model.save"} == set(), page.name
