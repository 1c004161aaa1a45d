"""Ranking by other scores than a run's own, and against stated references."""

import csv

import pytest

from rlrun.reports.references import References

LOW, HIGH = [1, 2, 3, 4, 5], [11, 12, 13, 14, 150]
A, B = {"algo.name": "a"}, {"algo.name": "b"}


def iqms(report):
    return [(group["label"], pytest.approx(group["iqm"])) for group in report["groups"]]


@pytest.mark.parametrize(
    ("metric", "better", "winner"),
    [
        ("loss/value", "", "algo=a"),
        ("train/info/cost", "", "algo=a"),
        ("train/length", "", "algo=b"),
        ("train/length", "better=lower", "algo=a"),
        ("loss/value", "better=higher", "algo=b"),
    ],
)
def test_a_metric_ranks_the_way_that_is_better_and_keeps_its_sign(metric, better, winner, make, compare):
    for scores, settings in ((HIGH, B), (LOW, A)):
        make(scores, settings, row=lambda score, step: {metric: score * step / 1000})
    report = compare(f"runs score={metric} {better} --json")
    assert dict(iqms(report)) == {"algo=a": 3, "algo=b": 13}
    assert report["groups"][0]["label"] == report["pairs"][0]["winner"] == winner
    assert report["pairs"][0]["probability"] == 1
    assert report["lower_is_better"] == (winner == "algo=a")
    assert ("taken to be better" in report["scale"]) == (metric == "train/length" and not better)


def test_runs_that_were_never_evaluated_can_be_ranked_by_a_metric_or_the_summary(make, compare):
    make([None], row=lambda score, step: {"train/return": step})
    assert iqms(compare("runs score=train/return --json")) == [("all runs", 1000)]
    assert iqms(compare("runs score=train/return smooth=3 --json")) == [("all runs", 900)]
    assert iqms(compare("runs score=steps --json")) == [("all runs", 1000)]


def test_the_area_favours_the_quick_learner_and_not_the_longer_run(make, compare):
    make([8], A, row=lambda score, step: {"train/return": score})
    make([10], B, steps=3000)
    assert compare()["groups"][0]["label"] == "algo=b"
    report = compare("runs score=auc --json")
    assert iqms(report) == [("algo=a", 8), ("algo=b", 5.5)]
    assert "100 to 1,000" in report["scale"]


def test_runs_that_never_reach_a_threshold_count_against_their_group(make, compare, project):
    make([100, 100, 100, 1, 1], A)  # Those that get there do so at once.
    make([11, 11, 11, 11, 1], B)
    report = compare("runs score=steps_to:10 csv=a.csv --json")
    assert iqms(report) == [("algo=b", 1000), ("algo=a", (100 + 100 + 1001) / 3)]
    assert [(g["n"], g["reached"], g["iqm_is_lower_bound"]) for g in report["groups"]] == [(5, 4, False), (5, 3, True)]
    assert report["groups"][1]["envs"]["A-v0"]["scores"] == [100, 100, 100, None, None]
    assert report["groups"][1]["profile"]["shares"][0] == 0.6
    assert [row["reached"] for row in csv.DictReader((project / "a.csv").read_text().splitlines())] == ["4", "3"]
    printed = compare("runs score=steps_to:10")
    assert "400.3+" in printed and "3 runs never got there" in printed


def test_a_short_run_that_never_got_there_does_not_beat_a_long_one_that_did(make, compare):
    make([1], A, steps=200)
    make([10], B)
    assert iqms(compare("runs score=steps_to:10 --json")) == [("algo=b", 1000), ("algo=a", 1001)]


def test_smoothing_keeps_a_lucky_row_from_reaching_a_threshold(make, compare):
    make([0], row=lambda _, step: {"train/return": 10 * (step == 100 or step >= 600), "loss/td": 1000 - step})
    assert iqms(compare("runs score=steps_to:10 --json")) == [("all runs", 100)]
    assert iqms(compare("runs score=steps_to:10 smooth=3 --json")) == [("all runs", 800)]
    assert iqms(compare("runs score=steps_to:250 metric=loss/td --json")) == [("all runs", 800)]
    assert "changes nothing" in compare("runs smooth=3")


DAMAGE = {
    "cannot be read": lambda file: file.unlink(),
    "read": lambda file: file.write_bytes(b"\xff\0junk"),
    "is cut short": lambda file: file.write_text(file.read_text().splitlines()[0]),
    "never logged": lambda file: file.write_text(file.read_text().replace("train/return", "other")),
}


@pytest.mark.parametrize("why", DAMAGE)
def test_every_run_whose_curve_cannot_be_read_is_named(why, make, compare, project):
    folders = make([10] * 12)
    for folder in folders[2:]:
        DAMAGE[why](folder.metrics_file)
    asked = [("score=auc", 2), ("score=steps_to:5", 2), ("score=train/return", 2), ("plot=a.svg", 12), ("", 12)]
    for arguments, counted in asked[: 4 if why == "never logged" else 5]:
        report = compare(f"runs {arguments} --json")
        (flag,) = [flag for flag in report["flags"] if why in flag]
        assert all(f"runs/{number}" in flag for number in range(2, 12))
        assert report["groups"][0]["n"] == counted
    assert "runs/2" in (project / "a.svg").read_text()


def test_atari_is_scaled_from_random_to_human_whatever_else_is_compared(make, compare):
    make([1.7, 30.5], {"env.game": "breakout"})
    make([14.6, 49.9], {"env.game": "pong"})
    report = compare("runs normalize=atari --json")
    assert report["normalization"] == {"breakout": [1.7, 30.5], "pong": [-20.7, 14.6]}
    assert iqms(report) == [("all runs", 1)]
    assert iqms(compare("runs/3 normalize=atari --json")) == [("all runs", 2)]
    # A threshold is on the references' scale: here it is a return of 14.6.
    assert iqms(compare("runs/3 normalize=atari score=steps_to:1 --json")) == [("all runs", 300)]


def test_the_atari_references_name_the_games_as_the_emulator_does():
    from ale_py import roms

    games = References.read("atari").ranges
    assert len(games) == 57 and set(games) <= set(roms.get_all_rom_ids())


@pytest.mark.parametrize(
    "text",
    [
        "env,low,high\nA-v0,-2,8\n",
        '\ufeffGame; Human ;Random;note\r\n\r\n"A-v0";8.0;-2;x\r\n;;;\r\n',
        "Scores, from our own runs\nenv\tmin\tmax\nB-v0\t0\t1\nA-v0\t\N{MINUS SIGN}2e0\t+8",
    ],
)
def test_references_come_from_a_file(text, make, compare, project):
    make(LOW)
    (project / "refs.csv").write_text(text)
    assert iqms(compare("runs normalize=refs.csv --json")) == [("all runs", 0.5)]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("A-v0,0,1\nB-v0,0,1", "env,low,high"),
        ("env,low,high\nA-v0,0,1,000", "line 2"),
        ('env,low,high\nA-v0,0,"1,000"', "1,000"),
        ("env,low,high\nA-v0,3,3", "above the low"),
        ("env,low,high\nA-v0,0,inf", "finite"),
        ("env,low,high\nA-v0,0,1\nA-v0,0,2", "line 3"),
        ("env,low,high\nA-v1,0,1", "Did you mean A-v1"),
    ],
)
def test_doubtful_references_are_refused(text, named, make, compare, project):
    make([1])
    (project / "refs.csv").write_text(text)
    assert named in compare("runs normalize=refs.csv", expect=2)


def test_a_profile_weighs_each_env_alike(make, compare, project):
    make([0, 10])
    make([5, 5, 5, 10], {"env.id": "B-v0"})
    (project / "refs.csv").write_text("env,low,high\nA-v0,0,10\nB-v0,0,10")
    profile = compare("runs normalize=refs.csv --json")["groups"][0]["profile"]
    assert profile["thresholds"][1:-1] == [0, 0.5, 1]
    assert profile["shares"] == [1, 0.75, 0.375, 0, 0]
