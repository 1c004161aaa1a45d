"""The trainer's budgets, evaluation and outputs, on envs whose answers are known."""

import json
import os
import pty
import subprocess
import sys

import pytest
import torch
import yaml
from commands import RLRUN, command, metrics, series, summary
from rollouts import next_observations

import rlrun
from rlrun.cli import main
from rlrun.run.loading import load_policy
from rlrun.system.cores import available_cores, cgroup_quotas

TINY = "algo=ppo preset=none model.hidden=[8] algo.rollout_steps=10 algo.batch_size=20 algo.epochs=1 env.num_envs=2"


def evaluate(capsys, arguments):
    capsys.readouterr()
    assert main(["eval", "--json", *arguments.split()]) == 0
    return json.loads(capsys.readouterr().out)


class Rollouts(rlrun.Callback):
    """Keeps every rollout that the algorithm is given."""

    seen = []  # noqa: RUF012

    def on_start(self, trainer):
        learn = trainer.algorithm.learn
        self.seen.clear()
        trainer.algorithm.learn = lambda rollout, step: (self.seen.append(rollout), learn(rollout, step))[1]


@pytest.fixture
def rollouts(monkeypatch):
    monkeypatch.setitem(sys.modules, "spy", sys.modules[__name__])
    return Rollouts.seen


def test_resets_add_no_step_and_lose_no_observation(train, rollouts):
    run = train(f"{TINY} env=tiny_envs:Counter-v0 steps=60 callbacks=[spy.Rollouts]")
    assert (run.summary["steps"], run.summary["episodes"]) == (60, 20)
    assert set(series(run.run_dir, "train/return").values()) == {3}
    assert len(rollouts) == 3
    for rollout in rollouts:
        obs = rollout.obs["vector"].squeeze(-1)
        assert next_observations(rollout, "vector").squeeze(-1).equal(obs[:-1] + 1)
        assert rollout.reward.eq(1).all() and rollout.terminated.equal(obs[:-1] == 2) and rollout.first.equal(obs == 0)


def test_returns_are_whole_games_in_the_envs_own_rewards(train, rollouts):
    options = "env.life_loss=true env.clip_reward=true env.normalize_reward=true callbacks=[spy.Rollouts]"
    run = train(f"{TINY} env=tiny_envs:Lives-v0 env.num_envs=1 algo.rollout_steps=6 steps=6 {options}")
    assert (run.summary["episodes"], run.summary["train_return"], run.summary["eval_return"]) == (1, 21, 21)
    assert (rollouts[0].reward.sum(), rollouts[0].terminated.sum()) == (3, 3)


@pytest.mark.parametrize(
    ("limit", "status", "steps"),
    [
        ("steps=90", "finished", 100),
        ("stop.steps=50", "stopped", 60),
        ("stop.episodes=15", "stopped", 60),
        ("stop.reward=3", "stopped", 40),
        ("stop.reward=3.1", "finished", 200),
        ("stop.steps=200", "finished", 200),
    ],
)
def test_budgets_take_effect_at_the_end_of_a_rollout(train, limit, status, steps):
    run = train(f"{TINY} env=tiny_envs:Counter-v0 steps=200 {limit}")
    assert (run.summary["status"], run.summary["steps"]) == (status, steps)


def test_a_time_limit_stops_the_run_and_leaves_the_schedules(train):
    run = train(f"{TINY} env=tiny_envs:Counter-v0 steps=1G stop.minutes=0.005 optimizer.lr=linear:1e-3:0")
    assert run.summary["status"] == "stopped"
    assert min(series(run.run_dir, "schedule/lr").values()) > 0.99e-3


def test_last_and_best_give_in_a_new_process_the_returns_that_they_gave_in_the_run(train):
    # A rate that is far too high makes the last policy worse than an earlier one.
    tuning = "preset=ppo_cartpole optimizer.lr=linear:0:0.3 env.normalize_obs=true env.max_episode_steps=100"
    run = train(f"env=tiny_envs:ScaledCartPole-v0 {tuning} steps=6k eval.every=500 eval.episodes=4")
    moved = run.run_dir.rename(run.run_dir.with_name("moved"))
    last = json.loads(command(f"eval {moved} --json").stdout)
    best = json.loads(command(f"--json eval checkpoint=best {moved}").stdout)
    assert (last["returns"], last["mean"]) == (run.summary["eval_returns"], run.summary["eval_return"])
    assert (best["returns"], best["step"]) == (run.summary["best_eval_returns"], run.summary["best_step"])
    curve = series(moved, "eval/return")
    del curve[run.summary["steps"]]
    assert best["step"] == last["step"] or curve[best["step"]] == max(curve.values())
    for name, step in (("last", last["step"]), ("best", best["step"])):
        assert rlrun.load(moved, name).network.normalizer.moments.count == step


@pytest.mark.parametrize("model", ["model=lstm model.memory=4", "env.frame_stack=2"])
def test_a_batched_evaluation_plays_the_same_episodes_in_fewer_calls(train, model):
    run = train(f"{TINY} env=cartpole steps=20 eval.episodes=7 eval.greedy=false eval.max_steps=25 {model}")
    policy = load_policy(str(run.run_dir), overrides=["eval.num_envs=3", "eval.batched=true"])
    batch_sizes = []
    policy.network.register_forward_pre_hook(lambda _, inputs: batch_sizes.append(len(inputs[0]["vector"])))
    batched = policy.evaluate(7)

    assert batched.returns == run.summary["eval_returns"] and 0 < batched.cut == run.summary["eval_episodes_cut"] < 7
    assert set(batch_sizes) == {3} and len(batch_sizes) < sum(batched.lengths) / 2


@pytest.mark.parametrize("greedy", ["true", "false"])
def test_episodes_do_not_depend_on_how_many_envs_play(train, capsys, greedy):
    run = train(f"{TINY} env=tiny_envs:Ragged-v0 steps=20")
    one, eight = (evaluate(capsys, f"{run.run_dir} episodes=16 greedy={greedy} env.num_envs={n}") for n in (1, 8))
    assert one == eight and len(one["returns"]) == 16
    assert max(one["lengths"]) > 5 * min(one["lengths"])
    assert evaluate(capsys, f"{run.run_dir} episodes=16 seed=9")["lengths"] != one["lengths"]


def test_an_env_that_prints_in_a_worker_does_not_spoil_the_json(train, project):
    (project / "chatty.py").write_text(
        "import gymnasium\n"
        "class Talk(gymnasium.Wrapper):\n"
        "    def step(self, action):\n"
        "        print('hi', flush=True)\n"
        "        return super().step(action)\n"
    )
    run = train(f"{TINY} env=tiny_envs:Counter-v0 steps=20 env.workers=1 env.wrappers=[chatty.Talk]")
    done = command(f"eval {run.run_dir} --json")
    assert json.loads(done.stdout)["mean"] == 3 and "hi" in done.stderr


def test_the_best_is_chosen_on_other_episodes_than_are_reported(train):
    run = train(f"{TINY} env=tiny_envs:Ragged-v0 steps=60 eval.every=20 eval.episodes=5")
    first, second, reported = series(run.run_dir, "eval/length").values()
    assert first == second != reported


def test_an_endless_episode_is_cut_and_says_so(project, capsys):
    assert main(f"{TINY} env=tiny_envs:Endless-v0 steps=20 eval.episodes=1 tracking.uri=none run_dir=r".split()) == 0
    assert "1 cut at the cap" in capsys.readouterr().out
    assert summary("r")["eval_return"] == 10_000
    assert evaluate(capsys, "r max_steps=7 episodes=2")["lengths"] == [7, 7]


def test_evaluation_can_be_turned_off(train):
    run = train(f"{TINY} env=cartpole steps=40 eval.every=20 eval.episodes=0")
    assert run.summary["eval_return"] is None and not series(run.run_dir, "eval/return")


def test_what_a_run_leaves(train):
    run = train(f"{TINY} env=cartpole steps=200 checkpoint.every=40 checkpoint.keep=3")
    assert {"config.yaml", "summary.json", "metrics.jsonl", "run.log"} <= {path.name for path in run.run_dir.iterdir()}
    kept = [path.stem for path in sorted((run.run_dir / "checkpoints").iterdir())]
    assert kept == ["best", "last", *(f"step-{step:012d}" for step in (120, 160, 200))]
    config = yaml.safe_load((run.run_dir / "config.yaml").read_text())
    assert (config["device"], config["threads"], config["model"]["activation"]) == ("cpu", 1, "tanh")
    assert summary(run.run_dir) == run.summary and run.summary["updates"] == 10
    logged = {name for row in metrics(run.run_dir, timings=True) for name in row}
    diagnostics = {
        f"diagnostics/{name}" for name in ("kl", "clip_fraction", "explained_variance", "entropy", "gradient_norm")
    }
    assert {
        "train/return",
        "train/length",
        "eval/return_std",
        "perf/steps_per_second",
        "loss/policy",
        *diagnostics,
    } <= logged


def test_a_terminal_gets_a_bar_and_a_pipe_plain_lines(project):
    arguments = f"{TINY} env=cartpole steps=1G stop.minutes=0.02 tracking.uri=none eval.episodes=1"
    assert "\x1b" not in command(arguments).stdout
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    with subprocess.Popen([RLRUN, *arguments.split()], stdout=theirs, stderr=theirs, env=env):
        os.close(theirs)
        shown = b""
        with pytest.raises(OSError):  # How a terminal says that the other end has closed.
            while True:
                shown += os.read(ours, 4096)
    os.close(ours)
    assert all(part in shown.decode() for part in ("━", "steps/s  return", " left", "Score:", "Run folder:"))


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("algo.gama=1", "Did you mean algo.gamma"),
        ("env=cartpole model=cnn", "model=cnn needs images"),
        ("algo=dqn env=pendulum", "algo=dqn takes discrete actions"),
        ("algo=td3 env=tiny_envs:Constant-v0 env.kwargs.unbounded=true", "Box(-inf, inf"),
        ("tracking.uri=localhost:5999", "tracking.uri"),
        ("run_dir=taken/file/below", "is not a folder"),
        ("run_dir=taken", "holds config.yaml"),
        ("init_from=nowhere", "nowhere is not a folder"),
        ("--frobnicate", "--frobnicate"),
        ("eval taken", "holds no run"),
        ("list algos", "Did you mean algo"),
    ],
)
def test_a_refusal_is_short_leaves_nothing_and_does_not_wait_for_torch(project, arguments, said):
    (project / "taken").mkdir()
    for name in ("file", "config.yaml"):
        (project / "taken" / name).write_text("mine")
    done = command(arguments, expect=2, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines() if line.startswith("import time")}
    lines = [line for line in done.stderr.splitlines() if not line.startswith("import time")]
    assert said in lines[0] and len(lines) <= 3
    assert "rlrun.cli" in imported and not imported & {"torch", "mlflow"}
    assert sorted(path.name for path in project.rglob("*")) == ["config.yaml", "file", "taken"]


def test_a_folder_that_holds_a_run_is_refused(train):
    run = train(f"{TINY} env=cartpole steps=20")
    with pytest.raises(rlrun.Refusal, match="already holds a run"):
        train(f"{TINY} env=cartpole steps=20 run_dir={run.run_dir}")
    assert summary(run.run_dir) == run.summary


def test_every_command_has_help_and_list_has_a_line_for_each_option(capsys):
    from rlrun.cli import COMMANDS

    for name in ("", *COMMANDS):
        assert main(f"{name} --help".split()) == 0
        assert f"Usage: rlrun {name}" in capsys.readouterr().out
    assert main(["list", "hydra/launcher"]) == 0 and "basic" in capsys.readouterr().out
    assert main(["-cd", ".", "list", "optimizer"]) == 0
    listed = [line.split()[0] for line in capsys.readouterr().out.splitlines()[1:]]
    assert listed == ["adam", "adamw", "radam", "rmsprop", "sgd"]


def test_shell_completion_offers_options_and_keys():
    assert "complete " in command("-sc install=bash").stdout
    for line, offered in (("rlrun env=break", "env=breakout"), ("rlrun algo=dqn algo.du", "algo.dueling=")):
        assert offered in command("-sc query=bash", env=os.environ | {"COMP_LINE": line}).stdout


def test_cores_are_counted_within_cgroup_quotas(tmp_path, monkeypatch):
    files = {
        "own": "0::/jobs/one\n3:cpu,cpuacct:/old\n2:memory:/old\n",
        "jobs/cpu.max": "250000 100000",
        "jobs/one/cpu.max": "max 100000",
        "cpu,cpuacct/old/cpu.cfs_quota_us": "50000",
        "cpu,cpuacct/old/cpu.cfs_period_us": "100000",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cgroup_quotas(tmp_path, tmp_path / "own") == [2.5, 0.5]
    monkeypatch.delenv("RLRUN_CORES")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16))
    for quotas, cores in (([], 16), ([2.5], 2), ([0.5], 1)):
        monkeypatch.setattr("rlrun.system.cores.cgroup_quotas", lambda quotas=quotas: quotas)
        assert available_cores() == cores


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_a_missing_gpu_is_refused(train, project):
    with pytest.raises(rlrun.Refusal, match="device=cuda"):
        train("device=cuda")
    assert not list(project.iterdir())
