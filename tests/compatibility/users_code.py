"""A user's own code, written against the oldest release. It is copied into the folder of the stored runs."""

import os
import signal
from pathlib import Path
from typing import ClassVar

import gymnasium as gym
import numpy as np
import torch
from torch import nn

import rlrun


class Corridor(gym.Env):
    """Walk from a random cell to the right end. Each step costs `toll`."""

    metadata: ClassVar = {"render_modes": ["rgb_array"]}
    observation_space = gym.spaces.Box(0, 5, (1,), np.float32)
    action_space = gym.spaces.Discrete(2)

    def __init__(self, toll=0.1, render_mode=None):
        self.toll, self.render_mode = toll, render_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = int(self.np_random.integers(5))
        return np.float32([self.cell]), {}

    def step(self, action):
        self.cell = max(self.cell + 2 * int(action) - 1, 0)
        return np.float32([self.cell]), (self.cell == 5) - self.toll, self.cell == 5, False, {}

    def render(self):
        picture = np.zeros((6, 6, 3), np.uint8)
        picture[:, self.cell] = 255
        return picture


if "Corridor-v0" not in gym.registry:
    gym.register("Corridor-v0", entry_point="users_code:Corridor", max_episode_steps=15)


class Tower(rlrun.Torso):
    class Settings(rlrun.ModelSettings):
        width: int = 8

    def __init__(self, inputs, settings):
        super().__init__()
        self.features = settings.width
        self.layer = nn.Linear(inputs.vector_size, settings.width)

    def forward(self, obs):
        return self.layer(obs["vector"]).tanh()


class RestlessPPO(rlrun.PPO):
    """Its loss depends on an attribute that only a checkpoint can bring back."""

    class Settings(rlrun.PPOSettings):
        bonus: float = 0.01

    def __init__(self, settings, context):
        super().__init__(settings, context)
        self.rollouts = torch.zeros(())

    def learn(self, rollout, step):
        self.rollouts += 1
        super().learn(rollout, step)

    def loss(self, batch, pi, value):
        return super().loss(batch, pi, value) | {"bonus": -self.settings.bonus * self.rollouts * pi.entropy().mean()}


class CountIterations(rlrun.Callback):
    def __init__(self, name):
        self.name, self.count = name, 0

    def on_iteration(self, trainer, metrics):
        self.count += 1
        trainer.log({self.name: self.count})

    def state_dict(self):
        return {"count": self.count}

    def load_state_dict(self, state):
        self.count = state["count"]


class Interrupt(rlrun.Callback):
    """While there is a file `interrupt`, ends the command that it names as Ctrl-C would, halfway through this seed."""

    def __init__(self, seed):
        self.seed = seed

    def on_iteration(self, trainer, metrics):
        is_due = trainer.settings.seed == self.seed and trainer.step >= trainer.settings.steps * 0.6
        if is_due and (file := Path("interrupt")).exists():
            command = int(file.read_text())
            file.unlink()
            os.kill(command, signal.SIGINT)
            if command != os.getpid():
                os.kill(os.getpid(), signal.SIGTERM)
