"""Figures, and tables in Markdown and LaTeX."""

import re
import shlex
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from rlrun.reports.api import compare as report_of
from rlrun.reports.markup import escape_latex, markdown_table

LOW, HIGH = [1, 2, 3, 4, 5], [11, 12, 13, 14, 150]
AWKWARD = [r"_a|b* $\oops{$ <i>&amp;", r"[x](y) 50% #1 \input{z}", "a, b"]


def test_labels_go_by_the_order_of_the_runs_and_not_by_rank(make, compare):
    make(LOW, {"algo.name": "ppo"})
    make(HIGH, {"algo.name": "a2c"})
    report = compare("runs labels=[first,second] --json")
    assert [(g["label"], g["settings"]["algo.name"]) for g in report["groups"]] == [("second", "a2c"), ("first", "ppo")]
    assert re.search(r"^first .* algo=ppo$", compare("runs labels=[first,second]"), re.MULTILINE)


def test_labels_stay_text_in_every_format(make, compare, project):
    for epochs in range(3):
        make([-epochs], {"algo.epochs": epochs})
    labels = shlex.quote(f'labels=[{AWKWARD[0]}, {AWKWARD[1]}, "{AWKWARD[2]}"]')
    compare(f"runs {labels} table=a.md plot=a.svg panels=curves")
    assert set(AWKWARD) <= set(ElementTree.parse(project / "a.svg").getroot().itertext())
    assert set(AWKWARD) <= set(shown((project / "a.md").read_text()))
    compare(f"runs {labels} table=a.tex")
    rows = (project / "a.tex").read_text().partition("\\midrule\n")[2].splitlines()
    assert rows[1] == r"{[}x](y) 50\% \#1 \textbackslash{}input\{z\} & 1 & $-$1 & too few seeds: $-$1 \\"


def shown(markdown):
    """The text of each cell and paragraph, none of which may hold any markup."""
    blocks = [token.children for token in MarkdownIt("js-default", {"html": True}).parse(markdown) if token.children]
    assert {child.type for children in blocks for child in children} == {"text"}
    return ["".join(child.content for child in children) for children in blocks]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.text("\\`*_{}[]()<>|#&;~$%^!:/-.@'\" ab1", min_size=1).filter(lambda text: text == text.strip()))
def test_any_text_stays_text(text):
    assert shown(markdown_table([["a", "b"], [text, "c"]])) == ["a", "b", text, "c"]
    known = r"\\text[a-z]+\{(\\char34)?\}|\\[{}$&#%_]|\$-\$|\{[*[]?\}"
    assert not set(re.sub(known, "", escape_latex(text))) & set("\\{}$&#%_~^<>|[")


def test_too_few_seeds_are_shown_in_place_of_an_interval(make, compare):
    make(LOW[:3], {"algo.name": "few"})
    make(HIGH, {"algo.name": "enough"})
    printed = compare("runs")
    assert "too few seeds: 1; 2; 3" in printed and "[11, 150]" in printed
    assert [group["enough_seeds"] for group in compare()["groups"]] == [True, False]
    curves, scores = report_of("runs").figure.axes
    assert len(curves.collections) == 1  # the band of the group that has enough
    assert [line.get_ydata()[-1] for line in curves.lines] == [13, 2, 1, 2, 3]
    assert [list(line.get_xdata()) for line in scores.lines] == [[11, 150], [13], [1, 2, 3], [2]]


def test_smoothing_flattens_the_curve(make):
    make([0], row=lambda _, step: {"train/return": step % 200})
    rough, smooth = (report_of("runs", smooth=rows).figure.axes[0].lines[0].get_ydata()[10:] for rows in (1, 2))
    assert np.ptp(rough) > 90 and smooth == pytest.approx(50)


def test_a_group_keeps_its_colour_under_another_ranking(make):
    make([1], {"algo.name": "a"})
    make([2], {"algo.name": "b"})
    reports = [report_of("runs", score="auc", better=better) for better in ("higher", "lower")]
    first, second = ([line.get_color() for line in report.figure.axes[0].lines] for report in reports)
    assert first == second[::-1] != second


def test_several_envs_get_a_profile_and_the_file_suits_a_journal(make, compare, project):
    make(LOW)
    make(HIGH, {"env.id": "B-v0"})
    figure = report_of("runs").figure
    assert [axes.get_title() for axes in figure.axes] == ["A-v0", "B-v0", "", ""]
    profile = figure.axes[-1]
    assert list(profile.lines[0].get_ydata()[[0, -1]]) == [1, 0] and len(profile.collections) == 1
    figure.savefig(project / "own.pdf")
    compare("runs plot=a.pdf panels=profile")
    for name in ("own.pdf", "a.pdf"):
        assert b"/FontFile2" in (content := (project / name).read_bytes()) and b"/Type3" not in content
    assert b"/MediaBox [ 0 0 234 " in content  # 3.25 inches


def test_many_envs_run_down_the_page(make, compare, project):
    for number in range(6):
        make([number], {"env.id": f"E{number}-v0"})
    compare("runs table=a.md")
    assert "| group | all runs |" in (text := (project / "a.md").read_text()) and "| E5-v0 | 5 |" in text
