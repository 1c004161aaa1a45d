"""A scheduled setting is used in a loss like a number, and a loss logs metrics of its own."""

import copy

import numpy as np
import pytest
import torch
from commands import series
from every_algorithm import CASES
from pydantic import BaseModel

import rlrun
from rlrun.algorithms.meter import Meter
from rlrun.schedules import ScheduledValue
from rlrun.settings.schedules import Schedule

PPO = f"{CASES['ppo-discrete']} log.every=32 eval.episodes=0"


@pytest.mark.parametrize(
    "formula",
    [
        *(f"c {sign} {other}" for sign in ("+", "-", "*", "/", "**", "<", ">=", "==") for other in ("x", "2", "c * 1")),
        *(f"{other} {sign} c" for sign in ("+", "-", "*", "/", "**", "<", "<=") for other in ("x", "2")),
        *("-c", "abs(c)", "float(c)", "c.item()", "c.log()", "max(c, 0.1) * x", "np.float32(2) * c * x"),
        *("x.clamp(1 - c, 1 + c)", "x.clamp(max=c)", "torch.lerp(x, -x, c)", "torch.stack([c, c])"),
        *("torch.where(x > c, x, c)", "x.clone().mul_(c)", "copy.deepcopy(c) * x"),
    ],
)
def test_it_computes_as_its_tensor_does(formula):
    tensor, names = torch.tensor(1.0), {"x": torch.tensor([0.25, 2.0]), "torch": torch, "np": np, "copy": copy}
    setting = ScheduledValue(Schedule.parse("linear:1:0"), tensor)
    tensor.fill_(0.25)
    found, expected = (eval(formula, names | {"c": each}) for each in (setting, tensor))
    torch.testing.assert_close(found, expected)


class Annealed(rlrun.PPO):
    compilable = True

    class Settings(rlrun.PPOSettings):
        class Inner(BaseModel):
            weight: rlrun.Scheduled = 2.0

        by_number: rlrun.Scheduled = 1.0
        by_text: rlrun.Scheduled = "linear:0:10"
        optional: rlrun.Scheduled | None = None
        inner: Inner = Inner(weight="linear:2:4")

    def __init__(self, settings, context):
        super().__init__(settings, context)
        self.kept = settings.by_text
        self.as_released = context.schedules.add("released", self.settings.by_text)

    def loss(self, batch, pi, value):
        settings = self.settings
        self.meter.record("seen", text=self.kept, released=self.as_released, inner=settings.inner.weight)
        self.meter.record("seen", clip=settings.clip, half=torch.tensor([True, False]), three=3)
        return super().loss(batch, pi, value) | {"number": settings.by_number * torch.ones(())}


@pytest.mark.parametrize("fast", ["true", "false"])
def test_a_loss_sees_the_current_value_and_the_run_logs_it(train, fast):
    schedules = "algo.by_number=linear:1:0 algo.clip=linear:0.2:0"
    run = train(f"{PPO} algo._target_={__name__}.Annealed {schedules} fast={fast} stop.steps=160")
    run = rlrun.resume(run.run_dir, quiet=True)
    before = np.arange(10) / 10  # An update has the value at which its rollout began.
    expected = {
        "loss/number": 1 - before,
        "seen/text": 10 * before,
        "seen/released": 10 * before,
        "seen/inner": 2 + 2 * before,
        "seen/clip": 0.2 - 0.2 * before,
        "seen/half": [0.5] * 10,
        "seen/three": [3] * 10,
        "schedule/by_number": 0.9 - before,
        "schedule/inner.weight": 2.2 + 2 * before,
    }
    for name, values in expected.items():
        assert list(series(run.run_dir, name).values()) == pytest.approx(list(values), abs=1e-5), name
    assert not series(run.run_dir, "schedule/optional")


class Narrowing(rlrun.UniformReplay):
    class Settings(rlrun.UniformSettings):
        weight: rlrun.Scheduled = "linear:1:0:0.5"

    def sample(self, count):
        sample = super().sample(count)
        return sample._replace(weight=sample.weight * float(self.settings.weight))


def test_a_replay_s_own_key_follows_its_schedule(train):
    run = train(f"{CASES['dqn-discrete']} log.every=32 eval.episodes=0 fast=false replay._target_={__name__}.Narrowing")
    losses = series(run.run_dir, "loss/td")
    assert losses[64] > 0 == losses[224] and series(run.run_dir, "schedule/replay.weight")[32] == pytest.approx(0.8)


def test_it_is_still_the_schedule():
    schedule = Schedule.parse("linear:1:0")
    setting = ScheduledValue(schedule, torch.tensor(1.0))
    assert setting == schedule and (setting(0.25), setting.peak, setting.written()) == (0.75, 1, "linear:1:0")


def test_metrics_under_ever_new_names_end_the_run_with_the_reason():
    meter = Meter(torch.device("cpu"))
    with pytest.raises(rlrun.RunFailure, match="one metric too many"):
        for number in range(1000):
            meter.record("diagnostics", **{f"at_{number}": 1.0})
