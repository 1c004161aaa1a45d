import csv
import json
import signal
import sys

import pytest
from commands import start, summary, wait_for
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from sweeps.props import SMALL, calling

from rlrun.config import registry
from rlrun.config.compose import Composer
from rlrun.config.trees import differences
from rlrun.sweeps.experiment_file import experiment_file
from rlrun.sweeps.space import check_space, divide, parse_space

TUNE = f"tune {SMALL} tracking.uri=none run_dir=search"
KNOWN_SCORES = f"env.id=sweeps.props:Payout-v0 {calling('Worth')} steps=32"
CONTINUOUS = ("ddpg", "td3", "sac", "tqc", "crossq", "td7", "td3_bc")


def space_of(overrides, search=None):
    composer = Composer()
    return parse_space(divide(composer, overrides, search)[1], composer.library)


def trials(project):
    with (project / "search/artifacts/trials.csv").open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("interval(0,1)", FloatDistribution(0, 1)),
        ("tag(log,interval(1e-5,1e-2))", FloatDistribution(1e-5, 1e-2, log=True)),
        ("tag(log,int(interval(1,64)))", IntDistribution(1, 64, log=True)),
        ("range(2,9,2)", IntDistribution(2, 8, step=2)),
        ("[8],[8,8]", CategoricalDistribution(["[8]", "[8,8]"])),
        ("choice(a,1)", CategoricalDistribution(["a", "1"])),
    ],
)
def test_hydras_syntax_means_the_same_on_the_command_line_and_in_yaml(written, meant, project):
    (project / "mine.yaml").write_text(f"env: {{kwargs: {{x: '{written}'}}}}")
    assert space_of([f"env.kwargs.x={written}"]) == space_of([], "mine.yaml") == {"env.kwargs.x": meant}


def test_a_fixed_value_takes_its_key_out_of_the_default_space():
    assert space_of([]).keys() - space_of(["algo.gamma=0.9"]).keys() == {"algo.gamma"}


@pytest.mark.parametrize("algo", sorted(registry.ALGORITHMS))
def test_every_algorithm_has_a_default_space_that_it_accepts(algo):
    composer = Composer()
    data = ["data=RUN"] * registry.ALGORITHMS[algo].settings.supports.offline
    env = "env=pendulum" if algo in CONTINUOUS else "env=cartpole"
    fixed, spanning = divide(composer, [f"algo={algo}", env, *data], None)
    assert len(spanning) >= 2
    check_space(composer, fixed, parse_space(spanning, composer.library))


@pytest.mark.parametrize(
    "overrides",
    [
        ["env=cartpole", "optimizer=sgd", "model=mlp", "model.hidden=[8]", "optimizer.critic.lr=0.1"],
        ["env=Acrobot-v1", "steps=5k"],
        ["env=atari", "env.game=seaquest"],
        ["env.id=my_envs:Mine-v0", r"env.kwargs.x='\${not a reference}'", "callbacks=[my.Own]"],
        ["experiment=pendulum_ppo_kl"],
    ],
)
def test_an_experiment_file_gives_back_its_settings(overrides, project):
    settings = Composer().compose(overrides).settings
    (project / "experiment").mkdir()
    (project / "experiment/best.yaml").write_text(experiment_file(settings, "a\ncomment"))
    again = Composer([project]).compose(["experiment=best"]).settings
    assert differences(settings.plain(), again.plain()).keys() <= {"preset", "experiment", "env.name"}


@pytest.mark.parametrize(
    ("overrides", "named"),
    [
        ("seed=1,2", "seeds=N"),
        ("env=cartpole,acrobot", "do not compare"),
        ("'algo.gamma=interval(0.5,1.5)'", "algo.gamma=1.5"),
        ("'algo.gama=interval(0,1)'", "Did you mean"),
        ("'optimizer.lr=tag(log,interval(0,1))'", "optimizer.lr=tag(log,interval(0,1))"),
        ("'optimizer.lr=tag(lgo,interval(1,2))'", "lgo"),
        ("'optimizer.lr=interval(1,0)'", "optimizer.lr=interval(1,0)"),
        ("'optimizer.lr=interval(0,1'", "write it as"),
        ("trials=0", "trials=0"),
        ("search=pop", "search=pop"),
        ("eval.episodes=0", "eval.episodes=0"),
        ("model=cnn", "needs images"),
    ],
)
def test_bad_input_is_refused_before_anything_is_made(overrides, named, rlrun_here, project):
    assert named in rlrun_here(f"{TUNE} {overrides}", expect=2)
    assert not list(project.iterdir())


def test_without_optuna_the_answer_is_its_install_command(rlrun_here, monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    assert 'pip install ".[tune]"' in rlrun_here("tune", expect=2)


def test_a_lucky_trial_does_not_win_and_a_failed_one_does_not_end_the_search(rlrun_here, project):
    sizes = "trials=6 seeds=2 rungs=1 finalists=2 final_seeds=2"
    printed = rlrun_here(f"{TUNE} {KNOWN_SCORES} algo.gamma=0.1,0.2,0.9 {sizes}", expect=1)
    outcomes = [(trial["algo.gamma"], trial["state"], trial["score"]) for trial in trials(project)]
    assert outcomes == [("0.1", "complete", "100.0"), ("0.2", "fail", ""), ("0.9", "complete", "9.0")]
    assert "this trial diverged" in printed

    best = summary(project / "search")["best"]
    assert (best["overrides"], best["score"], best["seeds"]) == (["algo.gamma=0.9"], 9.0, [2, 3])
    assert "IQM of 9 " in printed
    groups = json.loads(rlrun_here("compare search --json"))["groups"]
    assert [(group["runs"], group["iqm"]) for group in groups] == [(2, 9.0), (2, 1.0)]

    rlrun_here("-cd search/conf experiment=best tracking.uri=none run_dir=again seed=2")
    final = project / f"search/final_trial-{best['trial']}_seed-2"
    assert summary(project / "again")["weights_sha256"] == summary(final)["weights_sha256"]


def test_a_search_in_which_every_trial_fails_has_no_winner(rlrun_here):
    assert "no winner" in rlrun_here(
        f"{TUNE} {KNOWN_SCORES} algo.gamma=0.2 algo.clip=0.1,0.2 trials=1 seeds=1", expect=1
    )
    assert "no finalists" in rlrun_here("compare search", expect=2)


def test_an_experiment_file_can_name_an_algorithm_of_the_users_own(project):
    (project / "algo").mkdir()
    (project / "mine.py").write_text(
        "from rlrun.algorithms.ppo import PPO, PPOSettings\nclass Mine(PPO):\n    Settings = PPOSettings\n"
    )
    option = "# @package _global_\ndefaults: [ppo, _self_]\nalgo: {name: elite, _target_: mine.Mine}\n"
    (project / "algo/my_option.yaml").write_text(option)
    settings = Composer([project]).compose(["algo=my_option", "algo.gamma=0.5"]).settings
    (project / "experiment").mkdir()
    (project / "experiment/best.yaml").write_text(experiment_file(settings, "", Composer([project])))
    assert Composer([project]).compose(["experiment=best"]).settings.algo == settings.algo


def test_weak_trials_are_pruned_in_mid_run_and_a_resume_adds_new_ones(rlrun_here, project):
    rlrun_here(f"{TUNE} {KNOWN_SCORES} 'algo.gamma=interval(0.3,1)' trials=4 seeds=1 rungs=2 finalists=1 final_seeds=1")
    first = trials(project)
    assert "takes only" in rlrun_here("resume search seeds=2", expect=2)
    rlrun_here("resume search trials=8 hydra/launcher=basic")
    assert trials(project)[:4] == first
    assert len({trial["algo.gamma"] for trial in trials(project)}) == 8

    steps = {(t["state"], summary(project / f"search/trial-{t['trial']}_seed-0")["steps"]) for t in trials(project)}
    assert steps == {("complete", 32), ("pruned", 16)}
    best = max(float(trial["algo.gamma"]) for trial in trials(project))
    assert summary(project / "search")["best"]["score"] == pytest.approx(10 * best, rel=1e-5)


@pytest.mark.slow
def test_parallel_trials_that_were_interrupted_go_on_where_they_were(rlrun_here, project):
    sizes = "trials=2 seeds=1 rungs=1 finalists=1 final_seeds=1 jobs=2"
    search = start(f"{TUNE} {calling('Pause')} 'algo.gamma=interval(0,1)' {sizes}", project)
    runs = [project / f"search/trial-{number}_seed-0" for number in (0, 1)]
    wait_for(
        lambda: all(
            (run / "metrics.jsonl").exists() and '"step": 48' in (run / "metrics.jsonl").read_text() for run in runs
        )
    )
    search.send_signal(signal.SIGTERM)
    search.communicate(timeout=300)
    assert search.returncode == 143
    values = [trial["algo.gamma"] for trial in trials(project)]

    (project / "go").touch()
    rlrun_here("resume search")
    assert [(trial["algo.gamma"], trial["state"]) for trial in trials(project)] == [(v, "complete") for v in values]
    assert all(summary(run)["resumes"][0]["step"] >= 48 for run in runs)
