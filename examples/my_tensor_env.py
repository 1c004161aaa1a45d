"""A tensor env of your own: a slippery gridworld.

rlrun algo=ppo env=gym env._target_=my_tensor_env.Gridworld env.num_envs=16 algo.rollout_steps=64 steps=100k
"""

import torch
from gymnasium import spaces

import rlrun

MAP = """
S..#...
...#.#.
.#.....
.#..X#.
...X..G
"""


class Gridworld(rlrun.TensorEnv):
    """Walk from S to G, which pays 1, past walls (#) and pits (X). Now and then a step goes in a random direction."""

    noise_size = 2
    max_episode_steps = 60
    render_fps = 4

    def __init__(self, slip=0.1):
        self.slip = slip
        rows = MAP.split()
        self.height, self.width = len(rows), len(rows[0])
        self.walls, self.pits, self.goals = (torch.tensor([tile == kind for tile in "".join(rows)]) for kind in "#XG")
        self.moves = torch.tensor([[-1, 0], [0, 1], [1, 0], [0, -1]])  # up, right, down, left
        self.observation_space = spaces.Discrete(self.height * self.width)
        self.action_space = spaces.Discrete(4)

    def reset(self, noise):
        """The state is the number of the agent's cell, [B]. It is also the observation."""
        return noise.new_zeros(len(noise), dtype=torch.int64)

    def step(self, cell, action, noise):
        direction = torch.where(noise[:, 0] < self.slip, (4 * noise[:, 1]).long(), action)
        move = self.moves[direction]
        row = (cell // self.width + move[:, 0]).clamp(0, self.height - 1)
        column = (cell % self.width + move[:, 1]).clamp(0, self.width - 1)
        ahead = row * self.width + column
        cell = torch.where(self.walls[ahead], cell, ahead)
        reward = self.goals[cell].float()
        return cell, reward, self.goals[cell] | self.pits[cell]

    def info(self, cell):
        return {"is_success": self.goals[cell]}

    def render(self, cell):
        colours = torch.full((self.height * self.width, 3), 235)
        colours[self.walls] = torch.tensor([70, 70, 70])
        colours[self.pits] = torch.tensor([200, 60, 50])
        colours[self.goals] = torch.tensor([60, 170, 90])
        colours[cell] = torch.tensor([40, 90, 220])
        return colours.view(self.height, self.width, 3).repeat_interleave(32, 0).repeat_interleave(32, 1)
