"""Goal envs as users write them, small enough that the right answer for any goal is plain."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

LAST_CELL, CRASH_COST = 4, 5


def picture(cell):
    return (np.arange(20 * 30 * 3).reshape(20, 30, 3) == 7 * cell).astype(np.uint8) * 255


# Each way to show a cell: its space, and how to write and read one.
FORMS = {
    "box": (spaces.Box(-1, 9, (1,), np.float64), lambda cell: np.array([float(cell)]), lambda goal: goal[0]),
    "discrete": (spaces.Discrete(7, start=-1), np.int64, int),
    "image": (spaces.Box(0, 255, (20, 30, 3), np.uint8), picture, lambda goal: goal.argmax() // 7),
}


class Corridor(gym.Env):
    """Cells 0 to 4, with a step left or right. Reaching the goal ends the episode, as does a crash at the right end.

    Its methods take one pair of goals. It starts in cell 0, where a frame may be all zeros, like a stack's padding.
    """

    def __init__(self, form="box"):
        space, self.write, self.read = FORMS[form]
        self.observation_space = spaces.Dict([("desired_goal", space), ("achieved_goal", space)])  # unsorted
        self.action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell, self.goal = 0, int(self.np_random.choice([0, 1, 2, 5]))
        return self.observe(), {}

    def step(self, action):
        self.cell = max(self.cell + 2 * int(action) - 1, 0)
        crashed, reached = self.cell == LAST_CELL, self.cell == self.goal
        reward = 2.0 * reached - 1 - CRASH_COST * crashed
        return self.observe(), reward, reached or crashed, False, {"is_success": reached, "crashed": crashed}

    def observe(self):
        return {"achieved_goal": self.write(self.cell), "desired_goal": self.write(self.goal)}

    def compute_reward(self, achieved_goal, desired_goal, info):
        return 1.0 if self.read(achieved_goal) == self.read(desired_goal) else -1.0

    def compute_terminated(self, achieved_goal, desired_goal, info):
        return self.read(achieved_goal) == self.read(desired_goal)


class UnfinishedCorridor(Corridor):
    def compute_terminated(self, achieved_goal, desired_goal, info):
        raise NotImplementedError


class RewardlessCorridor(UnfinishedCorridor):
    compute_reward = UnfinishedCorridor.compute_terminated


class InfoCorridor(Corridor):
    def compute_reward(self, achieved_goal, desired_goal, info):
        return super().compute_reward(achieved_goal, desired_goal, info) - CRASH_COST * info.get("crashed", False)


class Doubled(gym.RewardWrapper):
    def reward(self, reward):
        return 2 * reward


class DoubledForGoalsToo(Doubled):
    def compute_reward(self, achieved_goal, desired_goal, info):
        return 2 * self.env.get_wrapper_attr("compute_reward")(achieved_goal, desired_goal, info)


class Halved(gym.ObservationWrapper):
    def observation(self, observation):
        return {key: part / 2 for key, part in observation.items()}


def corridor_reward(achieved_goal, desired_goal, info):
    return 2.0 * (achieved_goal == desired_goal).all(-1) - 1


def corridor_ending(achieved_goal, desired_goal, info):
    return (achieved_goal == desired_goal).all(-1)


def vector_corridor(num_envs):
    return gym.vector.SyncVectorEnv([lambda: gym.wrappers.TimeLimit(Corridor(), 7)] * num_envs)
