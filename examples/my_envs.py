"""An env of your own, and a wrapper.

rlrun algo=ppo env=gym env.id=my_envs:Inventory-v0 env.kwargs.shelves=8
"""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

PRICE, COST, RENT = 1.0, 0.5, 0.05  # for each crate sold, bought, and kept overnight
MEAN_DEMAND = [1, 1, 1, 1, 3, 6, 0]  # Monday to Sunday


class Inventory(gym.Env):
    """Each morning a shop orders crates, at most as many as it has free shelves."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, shelves=10, render_mode=None):
        self.shelves, self.render_mode = shelves, render_mode
        self.action_space = spaces.Discrete(shelves + 1)
        self.observation_space = spaces.Dict(
            stock=spaces.Box(0, shelves, (1,), np.float32),
            weekday=spaces.Discrete(7),
            action_mask=spaces.MultiBinary(shelves + 1),
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.stock, self.weekday, self.lost_sales = 0, 0, 0
        return self._observe(), {}

    def step(self, order):
        self.stock = min(self.stock + order, self.shelves)
        demand = self.np_random.poisson(MEAN_DEMAND[self.weekday])
        sold = min(demand, self.stock)
        self.stock -= sold
        self.lost_sales += demand - sold
        self.weekday = (self.weekday + 1) % 7
        profit = PRICE * sold - COST * order - RENT * self.stock
        return self._observe(), profit, False, False, {"lost_sales": self.lost_sales}

    def render(self):
        picture = np.full((40, 40 * self.shelves, 3), 230, np.uint8)
        picture[:, : 40 * self.stock] = (200, 130, 40)
        return picture

    def _observe(self):
        fits = np.arange(self.shelves + 1) <= self.shelves - self.stock
        stock = np.array([self.stock], np.float32)
        return {"stock": stock, "weekday": self.weekday, "action_mask": fits.astype(np.int8)}


class DeliveryFee(gym.Wrapper):
    def __init__(self, env, fee):
        super().__init__(env)
        self.fee = fee

    def step(self, order):
        obs, profit, *rest = self.env.step(order)
        return obs, profit - self.fee * (order > 0), *rest


gym.register("Inventory-v0", entry_point=Inventory, max_episode_steps=28)
