"""A resumed run equals an unbroken one, bit for bit."""

import json
import subprocess
import sys

import pytest
from commands import command, metrics, series, summary
from every_algorithm import CASES, OPTION_CASES, quick

import rlrun
from rlrun.config.registry import ALGORITHMS
from rlrun.training.checkpoints import Checkpoints

WATCHED = "env.normalize_obs=true env.normalize_reward=true optimizer.lr=linear:1e-3:0 eval.every=100"
VARIANTS = {
    **OPTION_CASES,
    "best_in_training": f"{quick('a2c', 'discrete')} env.max_episode_steps=12 eval.best_by=train_return",
    "prioritized": f"{quick('dqn', 'discrete')} replay=prioritized algo.n_step=3 env.frame_stack=3",
    "members": f"{quick('dqn_ensemble', 'discrete')} algo.selector=member algo.mask_probability=0.5",
    "ou_noise": f"{quick('ddpg', 'continuous')} algo.noise=ornstein_uhlenbeck",
    "lstm": f"{quick('ppo', 'discrete')} model=lstm model.memory=8 algo.rollout_steps=4 optimizer=rmsprop",
    "plain": f"{quick('ppo', 'continuous')} fast=false",
}
RESUME_ALL = "import sys, rlrun\nfor run in sys.argv[1:]: rlrun.resume(run, quiet=True)"


def assert_same(resumed, unbroken):
    ours, theirs = summary(resumed), summary(unbroken)
    for key in (
        "status",
        "steps",
        "episodes",
        "updates",
        "weights_sha256",
        "eval_return",
        "held_out_error",
        "best_step",
    ):
        assert ours.get(key) == theirs.get(key), (resumed, key)
    assert metrics(resumed) == metrics(unbroken), resumed
    assert ours["updates"] > 0 and all(resume["exact"] for resume in ours["resumes"])


def test_every_algorithm_resumes_exactly_in_a_new_process(train):
    assert {case.rpartition("-")[0] for case in CASES} == set(ALGORITHMS)
    cases = CASES | VARIANTS
    for name, overrides in cases.items():
        train(f"{WATCHED} {overrides} run_dir=unbroken/{name}")
        stopped = train(f"{WATCHED} {overrides} run_dir=resumed/{name} stop.steps=90")
        assert stopped.summary["status"] == "stopped"
        rlrun.resume(stopped.run_dir, ["stop.steps=200"], quiet=True)
    subprocess.run([sys.executable, "-c", RESUME_ALL, *(f"resumed/{name}" for name in cases)], check=True)
    for name in cases:
        assert_same(f"resumed/{name}", f"unbroken/{name}")
        assert summary(f"resumed/{name}")["resumes"][-1]["step"] >= 200  # It did not start over.


@pytest.mark.slow
@pytest.mark.parametrize(
    "overrides",
    [
        "env=bipedal_walker env.num_envs=2 algo.rollout_steps=100 algo.epochs=1",
        "env=hopper env.num_envs=2 env.workers=2 algo.rollout_steps=100 algo.epochs=1",
        "env=breakout env.sticky_actions=0.25 env.num_envs=2 algo.rollout_steps=50 algo.epochs=1",
        "algo=dqn replay=prioritized env=ALE/Pong-v5 env.max_episode_steps=150 replay.capacity=300 "
        "algo.learning_starts=100 algo.train_every=50 algo.batch_size=8",
    ],
    ids=["box2d", "mujoco", "atari", "atari-replay"],
)
def test_each_env_family_resumes_in_mid_episode(train, overrides):
    overrides += " steps=800 eval.episodes=0"
    train(f"{overrides} run_dir=unbroken")
    train(f"{overrides} run_dir=resumed stop.steps=400")
    command("resume resumed")
    assert_same("resumed", "unbroken")


def test_evaluating_or_checkpointing_more_often_changes_nothing(train):
    base = CASES["ppo-continuous"]
    runs = [train(f"{base} {extra}") for extra in ("", "", "eval.every=40 eval.greedy=false", "checkpoint.every=30")]
    assert len({run.summary["weights_sha256"] for run in runs}) == 1
    assert train(f"{base} seed=1").summary["weights_sha256"] != runs[0].summary["weights_sha256"]


def test_schedules_replay_and_warm_up_go_on_where_they_stopped(train):
    run = train(
        "algo=dqn env=cartpole preset=none model.hidden=[16] steps=2000 stop.steps=1000 algo.epsilon=linear:1:0 "
        "algo.learning_starts=500 algo.train_every=10 log.every=10"
    )
    assert run.summary["updates"] == 50
    resumed = rlrun.resume(run.run_dir, ["stop.steps=1100"], quiet=True)
    assert series(run.run_dir, "schedule/epsilon")[1000] == 0.5
    assert series(run.run_dir, "schedule/epsilon")[1010] == pytest.approx(0.495)
    assert series(run.run_dir, "count/replay_size")[1010] == 1010
    assert resumed.summary["updates"] == 60


def test_the_target_interval_survives_three_resumes(train):
    run = train(
        "algo=dqn env=cartpole preset=none model.hidden=[16] steps=4000 env.num_envs=4 algo.target_every=1000 "
        "algo.train_every=100 log.every=100 stop.steps=700"
    )
    for overrides in (["stop.steps=1900"], ["stop.steps=2500"], []):
        rlrun.resume(run.run_dir, overrides, quiet=True)
    assert series(run.run_dir, "count/target_updates") == {step: step // 1000 for step in range(100, 4001, 100)}


def test_a_longer_budget_extends_a_finished_run_and_says_what_schedules_do(train, capsys):
    run = train(f"{CASES['ppo-discrete']} optimizer.lr=linear:1e-3:0 optimizer.critic.lr=linear:2e-3:0")
    assert rlrun.resume(run.run_dir).summary == run.summary
    extended = rlrun.resume(run.run_dir, ["steps=640"])
    said = capsys.readouterr().out
    assert "is finished" in said
    assert "optimizer.lr jumps from 0 to 0.0005" in said and "optimizer.critic.lr jumps from 0 to 0.001" in said
    assert (extended.summary["status"], extended.summary["steps"]) == ("finished", 640)
    assert extended.summary["resumes"][0]["changes"] == {"steps": {"from": 320, "to": 640}}


@pytest.mark.parametrize("change", ["algo.gamma=0.5", "seed=3", "env.num_envs=4", "algo=dqn", "steps=32"])
def test_a_change_to_what_is_learned_is_refused_by_name(train, change):
    run = train(f"{CASES['ppo-discrete']} stop.steps=64")
    with pytest.raises(rlrun.Refusal, match=change):
        rlrun.resume(run.run_dir, [change])
    assert summary(run.run_dir) == run.summary


def test_a_checkpoint_moves_between_the_fast_and_the_plain_path_and_says_so(train):
    run = train(f"{CASES['sac-continuous']} stop.steps=100")
    rlrun.resume(run.run_dir, ["fast=false", "stop.steps=150"], quiet=True)
    resumes = rlrun.resume(run.run_dir, ["fast=true"], quiet=True).summary["resumes"]
    assert [resume["reasons"] for resume in resumes] == [
        ["fast changed from True to False"],
        ["fast changed from False to True"],
    ]
    assert not any(resume["exact"] for resume in resumes)


@pytest.mark.parametrize("algo", ["ppo", "dqn"])
def test_an_env_that_cannot_be_restored_is_announced_and_recorded(train, capsys, algo):
    run = train(f"{quick(algo, 'discrete')} env=tiny_envs:Unrestorable-v0 stop.steps=64")
    resumed = rlrun.resume(run.run_dir)
    assert "fresh episodes" in capsys.readouterr().err
    assert resumed.summary["status"] == "finished" and resumed.summary["resumes"][0]["exact"] is False


def test_a_requeued_job_just_repeats_its_command(train):
    job = f"{CASES['dqn-discrete']} resume=auto run_dir=job"
    assert train(f"{job} stop.steps=100").summary["steps"] == 100
    train(job)
    assert_same("job", train(CASES["dqn-discrete"]).run_dir)
    assert len(train(job).summary["resumes"]) == 1  # A finished run is left as it is.
    with pytest.raises(rlrun.Refusal, match=r"algo\.gamma=0\.5"):
        train(f"{job} algo.gamma=0.5")


def test_init_from_takes_the_networks_and_normalisers_and_nothing_else(train):
    base = f"{CASES['sac-continuous']} env.normalize_obs=true"
    source = train(base)
    fresh = train(f"{base} seed=5 init_from={source.run_dir} algo.learning_starts=1k steps=4 env.num_envs=1")
    ours, theirs = (rlrun.load(run.run_dir).network.state_dict() for run in (fresh, source))
    assert all(ours[name].equal(theirs[name]) for name in ours if "normalizer" not in name)
    assert ours["normalizer.moments.count"] == theirs["normalizer.moments.count"] + 4
    ours, theirs = (Checkpoints(run.run_dir / "checkpoints").peek()["algorithm"] for run in (fresh, source))
    assert ours["log_alpha"] == theirs["log_alpha"] != 0
    assert ours["critics"]["head.bias"].equal(theirs["critics"]["head.bias"])
    assert (fresh.summary["steps"], fresh.summary["updates"]) == (4, 0)
    with pytest.raises(rlrun.Refusal, match=r"init_from=.*other networks"):
        train(f"{base} init_from={source.run_dir} model.hidden=[8] run_dir=refused")
    assert not (source.run_dir.parent / "refused").exists()


def test_a_repeated_command_may_not_change_where_the_run_started_from(train):
    first, second = (train(f"{CASES['ppo-discrete']} steps=32").run_dir.name for _ in range(2))
    job = f"{CASES['ppo-discrete']} resume=auto run_dir=job"
    train(f"{job} init_from={first} stop.steps=32")
    with pytest.raises(rlrun.Refusal, match=f"init_from={second}"):
        train(f"{job} init_from={second}")
    assert train(f"{job} init_from={first}").summary["status"] == "finished"


COUNTING = """
import numpy as np
from rlrun.algorithms.ppo import PPO

class Counting(PPO):
    def __init__(self, *parts):
        super().__init__(*parts)
        self.actions, self.total = np.zeros(2), np.float32(0)

    def learn(self, rollout, step):
        super().learn(rollout, step)
        self.actions += np.bincount(rollout.action.flatten(), minlength=2)
        self.total += np.float32(0.1)
        return {"count/left": self.actions[0], "count/total": self.total}
"""


def test_an_algorithms_own_arrays_and_numpy_numbers_resume_too(train, project):
    (project / "counting.py").write_text(COUNTING)
    base = f"{CASES['ppo-discrete']} algo._target_=counting.Counting"
    resumed = rlrun.resume(train(f"{base} stop.steps=100").run_dir, quiet=True)
    assert_same(resumed.run_dir, train(base).run_dir)


def test_a_saved_config_repeats_its_run(train):
    run = train(f"{CASES['td3-continuous']} seed=4")
    command(f"--config-path {run.run_dir} --config-name config run_dir=again")
    assert_same("again", run.run_dir)
    assert json.loads(command("eval again --json").stdout)["returns"] == run.summary["eval_returns"]
