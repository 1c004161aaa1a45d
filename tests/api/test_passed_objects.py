"""Lambdas, classes and callback objects that no other process could import."""

import gc
import json
import weakref
from collections import deque
from dataclasses import dataclass

import gymnasium as gym
import numpy as np
import pytest
from commands import command, summary
from tiny_envs import Bandit, Constant
from torch import nn

import rlrun


class Counter(rlrun.Callback):
    def __init__(self, by=1):
        self.by, self.count = by, 0

    def on_iteration(self, trainer, metrics):
        self.count += self.by

    def state_dict(self):
        return {"count": self.count}

    def load_state_dict(self, state):
        self.count = state["count"]


def torso_class(scale):
    class Scaled(rlrun.Torso):
        def __init__(self, inputs, settings):
            super().__init__()
            self.features, self.layer = 4, nn.Linear(inputs.vector_size, 4)

        def forward(self, obs):
            return scale * self.layer(obs["vector"])

    return Scaled


def last_resume(result):
    return result.summary["resumes"][-1]


def test_a_lambda_gives_the_run_that_the_env_id_gives(untried):
    by_id = rlrun.train(untried | {"env": "tiny_envs:Bandit-v0", "env.kwargs.continuous": True}, quiet=True)
    counter = Counter()
    result = rlrun.train(untried, env=lambda: Bandit(continuous=True), callbacks=[counter], quiet=True)
    assert result.summary["weights_sha256"] == by_id.summary["weights_sha256"]
    assert counter.count == 4
    assert rlrun.load(result).evaluate(2).mean == result.summary["eval_return"]


def test_a_factory_may_replace_the_env_of_a_loaded_run_and_may_choose_its_render_mode(tiny):
    result = rlrun.train(tiny | {"env": "cartpole"}, quiet=True)
    policy = rlrun.load(result, env=lambda: gym.make("CartPole-v1", max_episode_steps=3, render_mode="rgb_array"))
    assert policy.evaluate(1).mean == 3 and policy.make_env("rgb_array").render_mode == "rgb_array"
    with pytest.raises(rlrun.Refusal, match="render_mode"):
        rlrun.load(result, env=lambda: gym.make("CartPole-v1")).make_env("rgb_array")


def test_objects_reach_the_envs_of_worker_processes(tiny):
    class Table:
        length = 7

    class Doubled(gym.RewardWrapper):
        def reward(self, reward):
            return 2 * reward

    @dataclass
    class Factory:
        id: str

        def __call__(self, table):
            return gym.make(self.id, length=table.length)

    gym.register("OnlyHere-v0", entry_point=lambda length: Constant(length))
    config = tiny | {"env.workers": 1, "env.kwargs.table": Table(), "env.wrappers": [Doubled]}
    try:
        result = rlrun.train(config, env=Factory("OnlyHere-v0"), quiet=True)
    finally:
        del gym.registry["OnlyHere-v0"]
    assert result.summary["train_return"] == 14


def test_this_process_resumes_exactly_without_being_told_again(untried):
    config = untried | {"model": torso_class(2)}
    whole = rlrun.train(config, env=lambda: Bandit(), quiet=True)
    counter = Counter()
    half = rlrun.train(config | {"stop.steps": 32}, env=lambda: Bandit(), callbacks=[counter], quiet=True)
    rlrun.train(untried | {"model": torso_class(3)}, env=lambda: Constant(), quiet=True)  # The names are the same.
    result = rlrun.resume(half.run_dir.rename("moved"), quiet=True)
    assert result.summary["weights_sha256"] == whole.summary["weights_sha256"]
    assert last_resume(result)["exact"] and counter.count == 4


@pytest.mark.parametrize(
    ("again", "changed"),
    [
        ({"env": lambda: Constant(5), "callbacks": [Counter()], "overrides": {"model": torso_class(2)}}, None),
        ({"env": lambda: Constant(5, terminate=False)}, "<lambda>"),
        ({"callbacks": [Counter(by=2)]}, "<Counter object>"),
        ({"overrides": {"model": torso_class(3)}}, "<Scaled>"),
    ],
)
def test_a_resume_is_exact_only_with_the_same_code_and_values(untried, again, changed):
    config = untried | {"stop.steps": 32, "model": torso_class(2)}
    half = rlrun.train(config, env=lambda: Constant(5), callbacks=[Counter()], quiet=True)
    resume = last_resume(rlrun.resume(half, quiet=True, **again))
    assert resume["reasons"] == ([f"the code of {changed} has changed"] if changed else [])
    assert resume["exact"] == (changed is None)


def test_a_captured_value_that_the_caller_changes_is_noticed(untried, caplog):
    options = {"length": 5}
    half = rlrun.train(untried | {"stop.steps": 32}, env=lambda: Constant(**options), quiet=True)
    options["length"] = 6
    rlrun.load(half)
    assert "env._target_=<lambda>, or something that it uses, has changed" in caplog.text
    assert not last_resume(rlrun.resume(half, quiet=True))["exact"]


def test_seeds_that_share_a_log_are_compared_as_one_group_and_other_envs_are_not(untried):
    log = []

    class Logging(rlrun.Callback):
        def on_iteration(self, trainer, metrics):
            log.append(trainer.step)

    def run(seed, length):
        return rlrun.train(untried | {"seed": seed}, env=lambda: Constant(length), callbacks=[Logging()], quiet=True)

    table = rlrun.compare(run(1, 5), run(2, 5), run(3, 3)).table
    assert sorted(zip(table["iqm"], table["runs"], strict=True)) == [(3, 1), (5, 2)]


def test_a_class_as_algo_inherits_the_keys_and_the_preset_of_its_base(project):
    class Greedier(rlrun.DQN):
        class Settings(rlrun.DQNSettings):
            boost: float = 1.0

    config = {"algo": Greedier, "algo.boost": 2, "steps": 8, "fast": False, "eval.episodes": 0, "tracking.uri": "none"}
    settings = rlrun.load(rlrun.train(config, quiet=True)).settings
    assert (settings.algo.boost, settings.preset, settings.algo.target) == (2, "dqn_cartpole", "<Greedier>")


def test_init_from_brings_the_objects_of_a_run_of_this_process(untried):
    first = rlrun.train(untried | {"model": torso_class(2)}, env=lambda: Constant(3), quiet=True)
    config = untried | {
        "init_from": first,
        "env.wrappers": [lambda env: gym.wrappers.TransformReward(env, np.negative)],
    }
    second = rlrun.train(config, quiet=True)
    assert second.summary["eval_return"] == -3 and rlrun.load(second).settings.model.target == "<Scaled>"


def test_each_lambda_may_return_another_kind_of_env(tiny):
    def vector(num_envs):
        return gym.vector.SyncVectorEnv([lambda: Constant(2)] * num_envs)

    factories = [lambda **size: vector(size.get("num_envs", 1)), lambda: Constant(3), lambda num_envs: vector(num_envs)]
    assert [rlrun.train(tiny, env=each, quiet=True).summary["eval_return"] for each in factories] == [2, 3, 2]


def test_an_old_runs_callback_is_let_go_with_its_result(untried, monkeypatch):
    monkeypatch.setattr("rlrun.run.passed_objects._recent", deque(maxlen=1))
    callback = Counter()
    result, alive = rlrun.train(untried, callbacks=[callback], quiet=True), weakref.ref(callback)
    del callback
    rlrun.train(untried | {"steps": 16, "eval.episodes": 0}, callbacks=[Counter()], quiet=True)
    assert rlrun.resume(result, {"steps": 80}, quiet=True).summary["steps"] == 80
    rlrun.train(untried | {"steps": 16, "eval.episodes": 0}, callbacks=[Counter()], quiet=True)
    del result
    gc.collect()
    assert alive() is None


def test_a_policy_acts_without_its_env_and_no_object_is_stored(untried, project):
    result = rlrun.train(untried, env=lambda: Bandit(), callbacks=[Counter()], quiet=True)
    kinds = {file.suffix for file in result.run_dir.rglob("*.*") if file.is_file()}
    assert kinds <= {"", ".yaml", ".json", ".jsonl", ".log", ".safetensors", ".txt", ".py", ".png"}
    config = result.run_dir / "config.yaml"
    config.write_text(config.read_text().replace(str(result.run_dir), "/elsewhere"))
    policy = rlrun.load(foreign := result.run_dir.rename("foreign"))
    assert policy.act(np.ones(2)) in (0, 1)
    with pytest.raises(rlrun.Refusal, match=r"rlrun.load\(RUN, env=...\)"):
        policy.evaluate(2)
    assert rlrun.load(foreign, env=lambda: Bandit()).evaluate(2).mean == result.summary["eval_return"]


def test_a_saved_config_that_names_code_of_the_callers_script_is_announced(untried, caplog, monkeypatch):
    result = rlrun.train(untried | {"model": torso_class(1)}, quiet=True)
    config = result.run_dir / "config.yaml"
    config.write_text(config.read_text().replace("<Scaled>", "__main__.Net"))
    monkeypatch.setattr("__main__.Net", torso_class(1), raising=False)
    rlrun.load(result)
    assert "The saved config names code to run: __main__.Net" in caplog.text


DEFINITIONS = """
import rlrun
from tiny_envs import Bandit

class Halved(rlrun.PPO):
    def loss(self, batch, pi, value):
        return {name: term / 2 for name, term in super().loss(batch, pi, value).items()}

def make():
    return Bandit(continuous=True)
"""


@pytest.mark.slow
def test_later_commands_say_how_to_pass_a_scripts_code_again_and_accept_it(untried, script, project):
    script(f"""{DEFINITIONS}
config = {untried} | {{"algo": Halved}}
rlrun.train(config | {{"run_dir": "whole"}}, env=make)
rlrun.train(config | {{"run_dir": "a", "stop.steps": 32}}, env=lambda: make())
rlrun.train(config | {{"run_dir": "b", "stop.steps": 32}}, env=make)
""")
    assert (project / "a/artifacts/provenance/modules/study.py").exists()
    for words in ("resume a", "eval a"):
        error = command(words, expect=2).stderr
        assert 'rlrun.load(RUN, overrides={"algo": Halved})' in error and "algo._target_=my_module.Halved" in error

    script(f"{DEFINITIONS}\nrlrun.resume('a', env=lambda: make())", "later.py")
    (project / "moved.py").write_text(DEFINITIONS)
    command("resume b algo._target_=moved.Halved env._target_=moved.make")
    for name in "ab":
        assert summary(name)["weights_sha256"] == summary("whole")["weights_sha256"]
        assert summary(name)["resumes"][0]["exact"], summary(name)["resumes"]
    assert json.loads(command("eval b --json").stdout)["mean"] == summary("whole")["eval_return"]
