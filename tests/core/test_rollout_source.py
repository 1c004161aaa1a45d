"""The trainer and its callbacks need only a `RolloutSource`: here one that has no envs and no policy."""

import pytest
from commands import metrics
from every_algorithm import CASES

import rlrun
from rlrun.run import build
from rlrun.training.collector import Collector


class Recorded:
    policy_runner = None

    def __init__(self, recording, envs):
        self.observation_spec, self.action_spec = envs.observation_spec, envs.action_spec
        self.steps, self._position, self._recording = 0, 0, recording

    def start(self):
        pass

    def collect(self, length, random_steps=0):
        rollout, episodes = self._recording[self._position]
        assert rollout.length == length
        self._position += 1
        self.steps += rollout.size
        return rollout, episodes

    def state_dict(self):
        return {"position": self._position}

    def load_state_dict(self, state):
        self.steps, self._position = state["steps"], state["position"]


class Idle(rlrun.Callback):
    """A user's callback brings in the fast path's guard, which looks at the source too."""


@pytest.mark.parametrize("case", ["ppo-discrete", "dqn-discrete"])
def test_recorded_rollouts_train_and_resume_as_the_envs_did(train, monkeypatch, case):
    overrides = f"{CASES[case]} callbacks=[{__name__}.Idle]"
    recording, collect = [], Collector.collect
    monkeypatch.setattr(Collector, "collect", lambda *args: (recording.append(collect(*args)), recording[-1])[1])
    live = train(overrides)

    monkeypatch.delattr(Collector, "collect")
    monkeypatch.setattr(build, "build_rollout_source", lambda settings, envs, *_: Recorded(recording, envs))
    stopped = train(f"{overrides} stop.steps=150")
    assert 0 < stopped.summary["updates"] < live.summary["updates"]
    resumed = rlrun.resume(stopped.run_dir, quiet=True)

    assert resumed.summary["resumes"][0]["exact"]
    assert all(resumed.summary[key] == live.summary[key] for key in ("steps", "weights_sha256", "eval_returns"))
    assert metrics(resumed.run_dir) == metrics(live.run_dir)
    assert rlrun.load(resumed.run_dir).evaluate(2).returns == live.summary["eval_returns"]
