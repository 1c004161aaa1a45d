"""A PettingZoo env whose agents arrive and leave. From this folder:

rlrun algo=mappo env=pettingzoo env.id=my_team:Warehouse env.num_envs=8 algo.rollout_steps=32 steps=20k
"""

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

SIZE, LAST_STEP = 5, 30
MOVES = np.array([[0, 0], [0, 1], [0, -1], [1, 0], [-1, 0]])


class Warehouse(ParallelEnv):
    """A robot enters the grid every second step, and leaves when it reaches its own shelf, which pays 1.

    Each step costs it 0.05, and sharing a cell with another robot costs 0.5.
    """

    metadata = {"name": "warehouse", "render_modes": ["rgb_array"], "render_fps": 3}  # noqa: RUF012

    def __init__(self, robots=3, render_mode=None):
        self.possible_agents = [f"robot_{number}" for number in range(robots)]
        self.render_mode = render_mode
        self.rng = np.random.default_rng()

    def observation_space(self, agent):
        return spaces.Box(-1, 1, (4,))  # the way to its shelf, and to the nearest other robot

    def action_space(self, agent):
        return spaces.Discrete(len(MOVES))

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self.time, self.agents, self.waiting = 0, [], list(self.possible_agents)
        self.cell, self.shelf = {}, {}
        self._admit()
        return self._observations(self.agents), self._infos(self.agents)

    def step(self, actions):
        self.time += 1
        for robot, action in actions.items():
            self.cell[robot] = self.cell[robot] + MOVES[action]
        arrived = {robot: bool((self.cell[robot] == self.shelf[robot]).all()) for robot in actions}
        rewards = {robot: arrived[robot] - 0.05 - 0.5 * self._is_crowded(robot) for robot in actions}
        self.agents = [robot for robot in self.agents if not arrived[robot]]
        if self.waiting and (self.time % 2 == 0 or not self.agents):  # An empty grid would end the episode.
            self._admit()

        robots = list(dict.fromkeys([*actions, *self.agents]))  # those that acted, and a newcomer
        observations, infos = self._observations(robots), self._infos(robots)
        rewards = {robot: rewards.get(robot, 0.0) for robot in robots}
        terminated = {robot: robot not in self.agents for robot in robots}
        truncated = dict.fromkeys(robots, self.time == LAST_STEP)
        if self.time == LAST_STEP:
            self.agents = []
        return observations, rewards, terminated, truncated, infos

    def _admit(self):
        robot = self.waiting.pop(0)
        self.cell[robot], self.shelf[robot] = np.array([0, SIZE // 2]), self.rng.integers([1, 0], SIZE)
        self.agents.append(robot)

    def _ways_to_others(self, robot):
        return [self.cell[other] - self.cell[robot] for other in self.agents if other != robot]

    def _is_crowded(self, robot):
        return any(not way.any() for way in self._ways_to_others(robot))

    def _observations(self, robots):
        def seen_by(robot):
            nearest = min(self._ways_to_others(robot), key=np.linalg.norm, default=[SIZE, SIZE])
            return np.concatenate([self.shelf[robot] - self.cell[robot], nearest]).astype(np.float32) / SIZE

        return {robot: seen_by(robot) for robot in robots}

    def _infos(self, robots):
        """A mask forbids the moves that would leave the grid."""
        reached = {robot: self.cell[robot] + MOVES for robot in robots}
        return {robot: {"action_mask": ((cells >= 0) & (cells < SIZE)).all(1)} for robot, cells in reached.items()}

    def render(self):
        picture = np.full((SIZE, SIZE, 3), 255, np.uint8)
        for robot in self.agents:
            colour = np.roll([200, 40, 40], self.possible_agents.index(robot))
            picture[tuple(self.shelf[robot])], picture[tuple(self.cell[robot])] = 180 + colour // 3, colour
        return picture.repeat(48, 0).repeat(48, 1)
