import csv
from xml.etree import ElementTree

import numpy as np
import pytest

from rlrun.reports import api
from rlrun.reports.curves import curve_of
from rlrun.reports.runs import StoredRun

LOW, HIGH = [1, 2, 3, 4, 5], [11, 12, 13, 14, 150]


def test_a_clear_difference_gets_a_verdict(make, compare):
    make(LOW, {"algo.gamma": 0.9, "algo.clip": 0.1})
    make(HIGH, {"algo.gamma": 0.99, "algo.clip": 0.1})
    report = compare()
    assert [(g["settings"], g["runs"], g["iqm"]) for g in report["groups"]] == [
        ({"algo.gamma": 0.99}, 5, 13),
        ({"algo.gamma": 0.9}, 5, 3),
    ]
    assert all(group["ci"][0] < group["iqm"] < group["ci"][1] for group in report["groups"])
    assert [(pair["probability"], pair["winner"]) for pair in report["pairs"]] == [(1, "algo.gamma=0.99")]
    assert report["flags"] == []
    assert "algo.gamma=0.99 is better" in compare("runs")
    assert "#1 is better" in compare("runs by=algo,algo.gamma,algo.clip,steps")


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [(LOW, [2, 3, 4, 5, 6], "inconclusive"), (LOW[:4], HIGH[:4], "inconclusive: too few seeds")],
)
def test_overlap_and_few_seeds_are_inconclusive(first, second, verdict, make, compare):
    make(first, {"algo.gamma": 0.9})
    make(second, {"algo.gamma": 0.99})
    assert [(pair["winner"], pair["verdict"]) for pair in compare()["pairs"]] == [(None, verdict)]


def test_the_best_of_many_alike_groups_is_not_called_better(make, compare):
    for group, scores in enumerate(np.random.default_rng(0).normal(size=(20, 5)).tolist()):
        make(scores, {"algo.epochs": group})
    assert [pair["winner"] for pair in compare()["pairs"]] == [None] * 19


def test_envs_are_normalised_and_presets_split_no_group(make, compare):
    for algo, scores in (("ppo", HIGH), ("a2c", LOW)):
        make(scores, {"algo.name": algo, "algo.gamma": len(scores) / scores[0]})
        make([-1000 * s for s in scores], {"algo.name": algo, "algo.gamma": 1 / scores[1], "env.id": "B-v0"})
    report = compare()
    assert {group["label"]: group["n"] for group in report["groups"]} == {"algo=ppo": 10, "algo=a2c": 10}
    assert report["normalization"] == {"A-v0": [1, 150], "B-v0": [-150_000, -1000]}
    assert all(0 <= group["iqm"] <= 1 for group in report["groups"])
    assert report["pairs"][0]["probability"] == 0.5  # Each wins on one env, however large the other's returns.
    assert report["flags"] == ["The groups also differ in algo.gamma."]
    assert "normalised" in compare("runs")
    by_env = compare("runs by=env,algo --json")
    assert sorted(group["iqm"] for group in by_env["groups"]) == [-13_000, -3000, 3, 13]


def test_algorithms_that_ran_on_different_envs_are_not_pooled(make, compare):
    make(HIGH)
    make(LOW, {"algo.name": "sac", "env.id": "B-v0"})
    report = compare()
    assert [group["settings"] for group in report["groups"]] == [{"algo.name": "ppo"}, {"algo.name": "sac"}]
    assert report["pairs"] == []  # They share no env to be compared on.


def test_by_pools_other_settings_but_never_another_tasks_raw_returns(make, compare):
    make(LOW, {"algo.gamma": 0.9, "env.kwargs.scale": 1})
    make(HIGH, {"algo.gamma": 0.5, "env.kwargs.scale": 1})
    make(HIGH, {"algo.gamma": 0.5, "env.kwargs.scale": 10})
    report = compare("runs by=algo --json")
    assert [(group["runs"], group["n"]) for group in report["groups"]] == [(15, 10)]
    assert list(report["normalization"]) == ["A-v0 env.kwargs.scale=1", "A-v0 env.kwargs.scale=10"]
    assert "Runs within a group differ in algo.gamma." in report["flags"]


def test_failures_repeats_and_unequal_budgets_are_flagged(make, compare):
    make(LOW)
    make([7])
    make([None], status="failed")
    make([900], status="interrupted")
    make([5], steps=2000)
    make([900])[0].summary_file.write_text("{")
    report = compare("runs runs/0 --json")
    group = next(group for group in report["groups"] if group["settings"] == {"steps": 1000})
    assert (group["runs"], group["envs"]["A-v0"]["scores"]) == (6, [4, 2, 3, 4, 5])
    assert report["groups"][0]["ci"] == [None, None]
    for expected in ("1 run failed", "1 run interrupted", "not readable", "seed=0", "from 1,000 to 2,000 steps"):
        assert any(expected in flag for flag in report["flags"]), expected


def test_a_curve_is_the_iqm_over_the_steps_that_every_seed_reached(make):
    folders = [*make(HIGH[:4], steps=2000), *make([150], {"seed": 4})]
    curve = curve_of([StoredRun.read(folder) for folder in folders], "train/return")
    assert (curve.steps[0], curve.steps[-1]) == (100, 1000)
    assert curve.iqm == pytest.approx(13 * curve.steps / 1000)
    assert (curve.band[0] < curve.iqm).all() and (curve.iqm < curve.band[1]).all()


@pytest.mark.parametrize(
    "damage", [b"\0\0\0\0", b'{"step": 5', b"\xff", b"[1]", b"{}", b'{"step": 550, "time": 0, "train/return": "x"}']
)
def test_a_damaged_line_of_metrics_costs_a_run_none_of_its_other_rows(damage, make, compare):
    folders = make(HIGH)
    lines = folders[0].metrics_file.read_bytes().splitlines(keepends=True)
    folders[0].metrics_file.write_bytes(b"".join([*lines[:5], damage, b"\n", *lines[5:]]))
    curve = curve_of([StoredRun.read(folder) for folder in folders], "train/return")
    assert curve.iqm == pytest.approx(13 * curve.steps / 1000)
    compare("runs plot=a.png metric=train/return")


def test_users_text_stays_text(make, compare, project):
    texts = ["=1+1", r"$\oops{$", "[/bold]\x1b[2J", '@a,"b"\nc']
    for text in texts:
        make([-1, -2], {"env.kwargs.note": text})
    printed = compare("runs plot=out/curves.svg csv=out/table.csv")
    assert "\x1b" not in printed and r"[/bold]\x1b[2J" in printed
    with (project / "out/table.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["env.kwargs.note"] for row in rows] == [f"'{texts[0]}", *texts[1:3], f"'{texts[3]}"]
    assert {row["iqm"] for row in rows} == {"-1.5"}
    assert texts[1] in "".join(ElementTree.parse(project / "out/curves.svg").getroot().itertext())


@pytest.mark.parametrize(("name", "start"), [("a.png", b"\x89PNG"), ("a.PDF", b"%PDF")])
def test_the_figure_has_the_format_of_its_name(name, start, make, compare, project):
    make(LOW)
    compare(f"runs plot={name}")
    assert (project / name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("", "Name what to compare"),
        ("nothing", "nothing is not a folder"),
        ("runs by=algo.nmae", "algo.name"),
        ("runs plot=a.jpg", ".png"),
        ("runs plot=a.png metric=train/retrun", "train/return"),
        ("runs csv=runs", "csv=runs"),
        ("runs/5", "none has a score"),
        ("runs table=a.txt", ".tex"),
        ("runs score=train/retrun", "train/return"),
        ("runs score=acu", "auc"),
        ("runs score=steps_to", "steps_to:475"),
        ("runs score=steps_to:nan", "steps_to:475"),
        ("runs score=auc better=more", "higher or lower"),
        ("runs better=lower", "score="),
        ("runs plot=a.png smooth=0.9", "smooth=0.9"),
        ("runs plot=a.png panels=curve", "curves"),
        ("runs panels=curves", "plot=FILE"),
        ("runs labels=[a,b] plot=a.png", "2 names for 1 group"),
        ("runs by=seed labels=[a,a,b,c,d]", "must all differ"),
        ("runs normalize=atari", "no reference scores for A-v0"),
        ("runs normalize=atari score=steps", "cannot scale steps"),
        ("runs normalize=absent.csv", "absent.csv"),
    ],
)
def test_bad_input_is_refused(arguments, named, make, compare, project):
    make([*LOW, None])
    assert named in compare(arguments, expect=2)
    assert [path.name for path in project.iterdir()] == ["runs"]


def test_python_gets_a_table_and_a_figure(make, project):
    make(LOW, {"algo.gamma": 0.9})
    make(HIGH, {"algo.gamma": 0.99})
    report = api.compare(sorted(project.glob("runs/*")), by="algo.gamma")
    assert report.table[["algo.gamma", "runs", "iqm"]].to_numpy().tolist() == [[0.99, 5, 13], [0.9, 5, 3]]
    assert [line.get_ydata()[-1] for line in report.figure.axes[0].lines] == [13, 3]


def test_python_takes_dicts_and_saves_the_figure_as_the_user_left_it(make, project):
    make(LOW, {"algo.gamma": 0.9})
    make(HIGH[:2], {"algo.gamma": 0.99})
    report = api.compare("runs", labels={"algo.gamma=0.9": "short"}, normalize={"A-v0": (1, 11)})
    table = report.table.set_index("group")
    assert table["iqm"].to_dict() == pytest.approx({"short": 0.2, "algo.gamma=0.99": 1.05})
    assert table["ci_low"].isna().tolist() == [True, False] and table["scores"].tolist() == [HIGH[:2], LOW]
    report.figure.axes[0].set_title("My title")
    report.save(project / "a.svg")
    assert "My title" in (project / "a.svg").read_text()
