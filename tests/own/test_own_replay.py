"""`replay._target_`: a replay of the user's own."""

import numpy as np
import pytest
import torch
from commands import series
from every_algorithm import CASES
from own.test_dead_code import saved

import rlrun

DQN = f"{CASES['dqn-discrete']} eval.episodes=0"


class OneLesson(rlrun.Replay):
    """Built on the base class alone. Whatever it was given, it replays one final step that pays `reward`."""

    class Settings(rlrun.UniformSettings):
        reward: float = 1.0

    steps = 0

    def __len__(self):
        return self.steps

    def add(self, rollout):
        self.steps += rollout.size

    def sample(self, count):
        return rlrun.Sample(np.zeros(count, int), np.zeros(count, int), np.ones(count, np.float32))

    def transitions(self, sample, steps):
        count = len(sample.row)
        obs, over = {"vector": torch.zeros(count, 4)}, torch.ones(steps, count, dtype=torch.bool)
        reward = torch.full((steps, count), self.settings.reward * self.steps)  # A compiled step must see it grow.
        action = torch.zeros(count, dtype=torch.int64)
        return rlrun.Transitions(obs, action, reward, over, ~over, obs, self.tensor(sample.weight))

    def state_dict(self):
        return {"steps": self.steps}

    def load_state_dict(self, state):
        self.steps = state["steps"]


class KeepsErrors(rlrun.PrioritizedReplay):
    def __init__(self, *args, **layout):
        super().__init__(*args, **layout)
        self.errors = []

    def update(self, sample, errors):
        self.errors.append(errors)
        super().update(sample, errors)

    def state_dict(self):
        return super().state_dict() | {"errors": self.errors}


class Misspelt(rlrun.UniformReplay):
    def sampel(self, count):
        pass


class Idle(rlrun.Callback):
    pass


@pytest.mark.parametrize("more", ["", f"callbacks=[{__name__}.Idle]"])
def test_an_own_replay_with_own_keys_feeds_compiled_updates_afresh(train, more):
    run = train(f"{DQN} preset=plain replay._target_={__name__}.OneLesson replay.reward=100 log.every=4 {more}")
    assert "dqn's update" in run.summary["compiled"]
    losses = series(run.run_dir, "loss/td")
    assert len(losses) > 50
    assert losses == pytest.approx({step: 100 * step for step in losses}, rel=0.01)  # Huber's loss, as Q is near 0


def test_errors_that_an_own_replay_keeps_are_not_overwritten_on_the_fast_path(train):
    own = f"{DQN} stop.steps=64 replay=prioritized replay._target_={__name__}.KeepsErrors"
    fast, plain = (train(f"{own} fast={flag}") for flag in ("true", "false"))
    assert "dqn's update" in fast.summary["compiled"]
    kept, expected = (torch.stack(saved(run)["replay"]["errors"]) for run in (fast, plain))
    assert len(kept) == 8
    torch.testing.assert_close(kept, expected, atol=1e-4, rtol=1e-3)


def test_the_example_acts_and_resumes_exactly(train, examples):
    own = f"{DQN} replay._target_=my_replay.RecentReplay replay.recent_steps=8"
    whole, built_in = (train(overrides).summary["weights_sha256"] for overrides in (own, DQN))
    assert whole != built_in
    assert train(f"{own} replay.recent_share=0").summary["weights_sha256"] == built_in
    half = train(f"{own} stop.steps=160")
    assert rlrun.resume(half.run_dir, ["stop.steps=null"], quiet=True).summary["weights_sha256"] == whole


@pytest.mark.parametrize(
    ("case", "target", "more", "message"),
    [
        ("dqn-discrete", "Idle", "", "not a subclass of rlrun.Replay"),
        ("dqn-discrete", "Misspelt", "", r"Misspelt\.sampel would never be called.*Did you mean sample"),
        ("dqn-discrete", "OneLesson", "replay.rewart=2", r"Did you mean replay\.reward"),
        ("dqn-discrete", "OneLesson", "replay.reward=much", r"replay\.reward=much must be"),
        ("dqn-discrete", "OneLesson", "replay=prioritized", "sets no priorities"),
        ("td7-continuous", "OneLesson", "", "sets no priorities"),
        ("dqn-discrete", "KeepsErrors", "", "given the settings of replay=uniform, failed"),
        ("sarsa-discrete", "OneLesson", "", "SARSA.*subclass of rlrun.replay.uniform.UniformReplay"),
        ("dqn_ensemble-discrete", "OneLesson", "algo.mask_probability=0.5", "mask_probability.*UniformReplay"),
        ("acer-discrete", "OneLesson", "", "does not define `windows`"),
        ("ppo-discrete", "OneLesson", "", "replay=none"),
    ],
)
def test_a_replay_that_cannot_serve_is_refused(train, project, case, target, more, message):
    with pytest.raises(rlrun.Refusal, match=message):
        train(f"{CASES[case]} replay._target_={__name__}.{target} {more}")
    assert not (project / "run0").exists()
