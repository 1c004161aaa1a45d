"""An env, a wrapper, a callback and an algorithm that write down what they were given, in seen.jsonl."""

import json
import os
from pathlib import Path
from typing import Any

import gymnasium as gym
from tiny_envs import Tiny, registered

import rlrun

SMALL = (
    "env.id=config.witnesses:Witness-v0 steps=16 algo.rollout_steps=8 algo.batch_size=8 algo.epochs=1 "
    "model.hidden=[4] eval.every=0 eval.episodes=1 fast=false tracking.uri=none"
)


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, encoding="utf-8")


def _note(who, value):
    with Path("seen.jsonl").open("a") as file:
        file.write(json.dumps([who, repr(value)]) + "\n")


def seen():
    """The repr of each value that each witness has got since the last call."""
    found = {}
    for who, value in map(json.loads, Path("seen.jsonl").read_text().splitlines()):
        found.setdefault(who, set()).add(value)
    Path("seen.jsonl").unlink()
    return found


@registered
class Witness(Tiny):
    """One step an episode, which pays `prices[action]`. It also notes the variable WITNESSED."""

    def __init__(self, x=None, prices=None):
        super().__init__()
        self.prices = prices or {}
        _note("env", x)
        if "WITNESSED" in os.environ:
            _note("variable", os.environ["WITNESSED"])

    def play(self, action):
        return self.prices.get(int(action), 0), True, False


class Wrapper(gym.Wrapper):
    def __init__(self, env, x):
        super().__init__(env)
        _note("wrapper", x)


class Callback(rlrun.Callback):
    def __init__(self, x):
        _note("callback", x)


class PPO(rlrun.PPO):
    class Settings(rlrun.PPOSettings):
        x: Any = None
        limits: dict[int, float] = {0: float("inf")}  # noqa: RUF012 (pydantic copies it)

    def learn(self, rollout, step):
        assert self.settings.limits == {0: float("inf")}
        _note("algo", self.settings.x)
        return super().learn(rollout, step)
