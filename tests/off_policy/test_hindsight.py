"""`replay=hindsight`: each relabelled step is what the env would have given for that goal."""

import json
import logging
from collections import Counter
from contextlib import ExitStack

import numpy as np
import pytest
import torch
from commands import command, metrics, series
from every_algorithm import quick
from goal_envs import CRASH_COST, LAST_CELL

import rlrun
from rlrun.cli import main
from rlrun.config.compose import Composer
from rlrun.config.registry import ALGORITHMS
from rlrun.envs import make_envs
from rlrun.interfaces import eager
from rlrun.replay.goal_rules import GoalRule
from rlrun.run.build import Compilers, build_algorithm
from rlrun.run.resolve import resolve
from rlrun.training.checkpoints import Checkpoints
from rlrun.training.collector import Collector

COMPOSER = Composer()
CORRIDOR = "env=gym env._target_=goal_envs.Corridor env.max_episode_steps=7"
# As these are known not to need it, no second process tries them.
UNTRIED = "env.copies=independent env.action_mask=none"
DQN = f"{quick('dqn', 'discrete').replace('env=cartpole', '')} replay=hindsight {UNTRIED}"
FUNCTIONS = "replay.compute_reward=goal_envs.corridor_reward replay.compute_terminated=goal_envs.corridor_ending"


class Bench:
    """A replay filled by a random policy, and each env's steps as (episode, cells so far, goal)."""

    def __init__(self, overrides, stack):
        settings = COMPOSER.compose(f"algo=dqn replay=hindsight {CORRIDOR} {overrides}".split()).settings
        self.envs = make_envs(settings.env)
        specs = self.envs.observation_spec, self.envs.action_spec
        self.algorithm = build_algorithm(resolve(settings, specs[0]), *specs, Compilers(), stack=stack)
        self.replay, self.spec = self.algorithm.replay, specs[0]
        self.collector = Collector(self.envs, self.algorithm.policy, 0, eager)
        self.collector.reset()
        self.episodes = [[] for _ in range(self.envs.num_envs)]  # for each row, the list of its episode's cells
        self.times = [[] for _ in range(self.envs.num_envs)]

    def collect(self, length):
        rollout, _ = self.collector.collect(length, random_steps=10**9)
        self.replay.add(rollout)
        for env, (episodes, times) in enumerate(zip(self.episodes, self.times, strict=True)):
            for first, action in zip(rollout.first[:-1, env], rollout.action[:, env].tolist(), strict=True):
                episodes.append(cells := [0] if first else episodes[-1])
                times.append(len(cells) - 1)
                cells.append(max(cells[-1] + 2 * action - 1, 0))
        return rollout

    def observation(self, cells, goal):
        observe, write = self.spec.observer(), self.envs._envs[0].unwrapped.write
        return [observe({"achieved_goal": write(cell), "desired_goal": write(goal)}) for cell in cells][-1]


@pytest.fixture
def bench():
    with ExitStack() as stack:
        yield lambda overrides: Bench(overrides, stack)


def is_row(obs, row, expected):
    return all(np.array_equal(obs[key][row], expected[key]) for key in expected)


@pytest.mark.parametrize(
    ("overrides", "steps", "scale"),
    [
        ("", 1, 1),
        ("env.frame_stack=3 replay.strategy=episode", 3, 1),
        ("env.kwargs.form=discrete replay.strategy=final", 2, 1),
        ("env.kwargs.form=image env.frame_stack=2 model=mlp model.hidden=[2]", 1, 1),
        ("env.wrappers=[goal_envs.DoubledForGoalsToo]", 2, 2),
        (f"env._target_=goal_envs.InfoCorridor {FUNCTIONS}", 1, 1),
    ],
)
def test_a_relabelled_window_is_what_the_env_gives_for_a_goal_of_its_episode(bench, overrides, steps, scale):
    bench = bench(f"env.num_envs=2 replay.capacity=60 replay.share=1 algo.n_step={steps} {overrides}")
    replay, seen = bench.replay, Counter()
    for length in (5, 1, 1, 20, 45, 3, 1, 9):  # The ring is overwritten, once by a single rollout.
        bench.collect(length)
        sample = replay.numbered(np.arange(len(replay)))
        batch = replay.transitions(sample, steps)
        for i, (row, env) in enumerate(zip(sample.row, sample.env, strict=True)):
            cells, t = bench.episodes[env][row], bench.times[env][row]
            offered = {"future": cells[t + 1 :], "final": cells[-1:], "episode": cells[1:]}[replay.settings.strategy]
            (goal,) = (cell for cell in set(offered) if is_row(batch.obs, i, bench.observation(cells[: t + 1], cell)))
            for ahead, cell in enumerate(cells[t + 1 : t + 1 + steps]):
                reached, crashed = cell == goal, cell == LAST_CELL
                assert batch.reward[ahead, i] == scale * (2 * reached - 1 - CRASH_COST * crashed)
                assert batch.terminated[ahead, i] == (reached or crashed)
                is_last = t + ahead + 2 == len(cells) and (
                    cells is not bench.episodes[env][-1] or bench.collector.first[env]
                )
                assert batch.truncated[ahead, i] == is_last
                seen.update(reached=reached, crashed=crashed, missed=not reached)
            assert is_row(batch.next_obs, i, bench.observation(cells[: t + 1 + steps], goal))
    assert min(seen.values()) > 0


def test_future_goals_are_uniform_over_the_rest_of_the_episode_and_the_share_is_kept(bench):
    bench = bench("env=bit_flip env._target_=null env.max_episode_steps=4")
    bench.collect(8)
    replay, count = bench.replay, 4000
    rows = Counter(replay.goal_rows(np.full(count, 5), np.zeros(count, int)).tolist())
    assert rows.keys() == {5, 6, 7} and min(rows.values()) > 0.29 * count
    sample = replay.numbered(np.full(count, 5))
    stored = torch.from_numpy(replay.store.observation(sample.row, sample.env)["vector"])
    is_kept = (replay.transitions(sample, 1).obs["vector"] == stored).all(1)
    assert is_kept.float().mean() == pytest.approx(0.2, abs=0.03)


def test_without_compute_terminated_the_stored_endings_stay_and_the_run_says_so(bench, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("rlrun"), "propagate", True)
    bench = bench("env._target_=goal_envs.UnfinishedCorridor replay.share=1")
    rollout = bench.collect(300)
    batch = bench.replay.transitions(bench.replay.numbered(np.arange(300)), 1)
    assert batch.terminated[0].equal(rollout.terminated[:, 0])
    assert "no compute_terminated" in caplog.text and "reward is -6, where UnfinishedCorridor" in caplog.text


def test_clipped_rewards_are_relabelled_clipped(bench):
    bench = bench("env.wrappers=[goal_envs.DoubledForGoalsToo] env.clip_reward=true")
    bench.collect(100)
    assert set(bench.replay.transitions(bench.replay.sample(200), 1).reward.ravel().tolist()) == {-1, 1}


def test_the_normaliser_counts_relabelled_goals(bench):
    bench = bench("env.normalize_obs=true replay.share=1 algo.learning_starts=1M")
    bench.algorithm.train_on(bench.collector.collect(100, random_steps=100)[0], 100)
    desired, achieved = bench.algorithm.policy.normalizer.moments.mean
    assert desired == achieved > 0


RULES = {
    "vectorised": lambda a, d, info: -np.abs(a - d).sum(-1),
    "only batches": lambda a, d, info: -np.abs(a - d).sum(axis=1),
    "one number for a batch": lambda a, d, info: -np.abs(a - d).sum(),
    "wrong for a square batch": lambda a, d, info: -sum(abs(a[i] - d[i]) for i in range(3)),
    "in place": lambda a, d, info: -np.abs(np.subtract(a, d, out=a)).sum(-1),
}


@pytest.mark.parametrize("name", RULES)
def test_a_function_gets_batches_only_once_it_has_proved_right_on_them(name):
    rule, rng = GoalRule(RULES[name], "compute_reward", name), np.random.default_rng(0)
    for _ in range(20):
        achieved, desired = rng.random((2, 3, 3))
        assert rule(achieved, desired, compare=True) == pytest.approx(-np.abs(achieved - desired).sum(1))
    assert (rule.comparisons_left == 0) == (name in ("vectorised", "only batches", "in place"))


@pytest.mark.parametrize(
    ("overrides", "named"),
    [
        ("env=cartpole", "needs a goal env"),
        (f"{CORRIDOR} env._target_=goal_envs.RewardlessCorridor", "replay.compute_reward=my_module"),
        (f"{CORRIDOR} env._target_=goal_envs.InfoCorridor", "InfoCorridor.compute_reward reads its info"),
        (f"{CORRIDOR} env.wrappers=[goal_envs.Doubled]", "A wrapper changes the reward"),
        (f"{CORRIDOR} env.wrappers=[goal_envs.Halved]", "A wrapper changes the achieved_goal and the desired_goal"),
        (f"{CORRIDOR} env.action_repeat=2", "env.action_repeat=2"),
        (f"{CORRIDOR} env.hide=[achieved_goal]", "env.hide"),
        ("env=bit_flip env.hide=[20]", "whole desired_goal"),
        (f"{CORRIDOR} env.copies=one env.num_envs=1 eval.episodes=0", "no further copy"),
        ("env=gym env._target_=goal_envs.vector_corridor env.max_episode_steps=null", "env.backend=vector"),
        (f"{CORRIDOR} replay.compute_reward=math.sqrt", "must return one number"),
        (f"{CORRIDOR} replay.compute_terminated=goal_envs.nothing", "replay.compute_terminated"),
        (f"{CORRIDOR} replay._target_=rlrun.UniformReplay", "relabels no goals"),
        (f"{CORRIDOR} algo=sarsa", "cannot use replay=hindsight"),
    ],
)
def test_what_cannot_be_relabelled_is_refused_before_the_run_exists(train, project, overrides, named):
    with pytest.raises(rlrun.Refusal) as refusal:
        train(f"{DQN} {overrides}")
    assert named in str(refusal.value) and not list(project.glob("run*"))


def on_a_goal_env(name):
    kind = ALGORITHMS[name].settings.supports.actions[0]
    env = "bit_flip env.kwargs.bits=4" if kind == "discrete" else "reach"
    base = quick(name, kind).replace("env=cartpole", "").replace("env=pendulum", "")
    return f"{base} env={env} replay=hindsight steps=120"


# tests/offline has the algorithms that need data of a goal env.
ONLINE = {name: entry.settings.supports for name, entry in ALGORITHMS.items() if not entry.settings.supports.offline}


@pytest.mark.parametrize("name", [name for name, supports in ONLINE.items() if "hindsight" in supports.replays])
def test_every_algorithm_that_offers_it_learns_from_relabelled_steps(train, name):
    relabelled, real = (train(f"{on_a_goal_env(name)} fast=false replay.share={share}") for share in (1, 1e-9))
    assert relabelled.summary["weights_sha256"] != real.summary["weights_sha256"]


WATCHED = "env.normalize_obs=true env.normalize_reward=true env.frame_stack=2 algo.n_step=2 replay.strategy=episode"


@pytest.mark.parametrize("overrides", [f"{DQN} {CORRIDOR}", on_a_goal_env("sac")], ids=["dqn", "sac"])
def test_a_resume_is_exact(train, overrides):
    overrides += f" {WATCHED} steps=320"
    unbroken, stopped = train(overrides), train(f"{overrides} stop.steps=60")
    rlrun.resume(stopped.run_dir, ["stop.steps=210"], quiet=True)
    resumed = rlrun.resume(stopped.run_dir, ["stop.steps=null"], quiet=True)
    assert resumed.summary["weights_sha256"] == unbroken.summary["weights_sha256"]
    assert metrics(resumed.run_dir) == metrics(unbroken.run_dir)


def test_workers_and_named_functions_give_the_same_weights(train):
    first, *others = (train(f"{DQN} {CORRIDOR} fast=false {how}") for how in ("", "env.workers=1", FUNCTIONS))
    assert [run.summary["weights_sha256"] for run in others] == [first.summary["weights_sha256"]] * 2


def test_a_vector_env_trains_with_named_functions(train, project):
    run = train(f"{DQN} env=gym env._target_=goal_envs.vector_corridor env.max_episode_steps=null {FUNCTIONS}")
    state = Checkpoints(run.run_dir / "checkpoints").peek()["algorithm"]["replay"]
    assert run.summary["updates"] > 0 and state["comparisons_left"] == {"compute_reward": 0, "compute_terminated": 0}


def test_only_a_hindsight_run_can_prefill_one(train):
    overrides = f"{DQN} {CORRIDOR} fast=false"
    hindsight, uniform = train(overrides), train(f"{overrides} replay=uniform")
    run = train(f"{overrides} replay.prefill={hindsight.run_dir} steps=40 replay.capacity=100")
    assert min(series(run.run_dir, "count/replay_size").values()) == 100
    with pytest.raises(rlrun.Refusal, match="Use a run with replay=hindsight"):
        train(f"{overrides} replay.prefill={uniform.run_dir}")


def test_dqn_flips_ten_bits_only_with_hindsight(train):
    overrides = "algo=dqn env=bit_flip env.kwargs.bits=10 steps=12k eval.episodes=50"
    runs = (train(f"{overrides} replay={replay}") for replay in ("hindsight", "uniform"))
    with_it, without = (series(run.run_dir, "eval/success_rate")[12_000] for run in runs)
    assert with_it > 0.8 and without < 0.4


def test_check_suggests_it_where_random_play_never_reaches_a_goal(project, capsys):
    assert main(["check", "env=bit_flip", "env.kwargs.bits=30"]) == 0
    assert "try replay=hindsight" in capsys.readouterr().out


@pytest.mark.slow
def test_highway_envs_parking_trains_scores_and_exports_as_it_is(project):
    import onnxruntime

    small = "steps=80 algo.learning_starts=40 algo.batch_size=16 model.hidden=[16] eval.episodes=0 fast=false"
    env = "env=highway_env:parking-v0 env.max_episode_steps=10"
    command(f"algo=sac replay=hindsight {env} {small} tracking.uri=none run_dir=run")
    assert json.loads(command("eval run episodes=1 --json").stdout)["mean"] < 0
    command("export run out=policy.onnx")
    session = onnxruntime.InferenceSession("policy.onnx")
    assert {each.name.rpartition(".")[2] for each in session.get_inputs()} >= {"achieved_goal", "desired_goal"}
