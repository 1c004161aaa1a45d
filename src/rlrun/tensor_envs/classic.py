"""The classic control tasks as tensor envs, in float32.

Their constants, arguments and spaces are those of Gymnasium's envs (MIT licence), on which their runs are evaluated.
"""

import math

import numpy as np
import torch
from gymnasium.spaces import Box, Discrete
from torch import Tensor

from rlrun.tensor_envs.base import TensorEnv

# One tensor [B] for each variable, so that the compiler fuses all of a step into one loop over the copies.
State = tuple[Tensor, ...]
Outcome = tuple[State, Tensor, Tensor]


def _box(low: list[float], high: list[float]) -> Box:
    return Box(np.array(low, np.float32), np.array(high, np.float32))


def _centred_box(*high: float) -> Box:
    return _box([-bound for bound in high], list(high))


def _within(noise: Tensor, radius: float) -> Tensor:
    """From uniform in [0, 1) to uniform in [-radius, radius)."""
    return (2 * noise - 1) * radius


def _wrapped(angle: Tensor) -> Tensor:
    return (angle + math.pi) % (2 * math.pi) - math.pi


class CartPole(TensorEnv):
    """Balance a pole on a cart (Barto et al. 1983). The state is x, its speed, the pole's angle and its speed."""

    GRAVITY, CART_MASS, POLE_MASS, HALF_LENGTH, FORCE, DT = 9.8, 1.0, 0.1, 0.5, 10.0, 0.02
    MAX_X, MAX_ANGLE = 2.4, math.radians(12)
    noise_size, max_episode_steps = 4, 500

    def __init__(self, sutton_barto_reward: bool = False) -> None:
        self.sutton_barto_reward = sutton_barto_reward
        self.observation_space = _centred_box(2 * self.MAX_X, math.inf, 2 * self.MAX_ANGLE, math.inf)
        self.action_space = Discrete(2)

    def reset(self, noise: Tensor) -> State:
        return tuple(_within(column, 0.05) for column in noise.T)

    def step(self, state: State, action: Tensor, noise: Tensor) -> Outcome:
        x, speed, angle, spin = state
        sin, cos, mass = angle.sin(), angle.cos(), self.CART_MASS + self.POLE_MASS
        push = (self.FORCE * (2 * action - 1) + self.POLE_MASS * self.HALF_LENGTH * spin**2 * sin) / mass
        spin_rate = (self.GRAVITY * sin - cos * push) / (self.HALF_LENGTH * (4 / 3 - self.POLE_MASS * cos**2 / mass))
        speed_rate = push - self.POLE_MASS * self.HALF_LENGTH * spin_rate * cos / mass
        x, speed, angle, spin = _advanced(state, (speed, speed_rate, spin, spin_rate), self.DT)
        fell = (x.abs() > self.MAX_X) | (angle.abs() > self.MAX_ANGLE)
        reward = 0 - fell.float() if self.sutton_barto_reward else torch.ones_like(x)
        return (x, speed, angle, spin), reward, fell

    def observe(self, state: State) -> Tensor:
        return torch.stack(state, 1)


class Pendulum(TensorEnv):
    """Swing up a pendulum of unit mass and length. The state is its angle from upright, and the angle's speed."""

    MAX_SPIN, MAX_TORQUE, DT = 8.0, 2.0, 0.05
    noise_size, max_episode_steps = 2, 200

    def __init__(self, g: float = 10.0) -> None:
        self.gravity = g
        self.observation_space = _centred_box(1, 1, self.MAX_SPIN)
        self.action_space = _centred_box(self.MAX_TORQUE)

    def reset(self, noise: Tensor) -> State:
        return _within(noise[:, 0], math.pi), _within(noise[:, 1], 1)

    def step(self, state: State, action: Tensor, noise: Tensor) -> Outcome:
        (angle, spin), torque = state, action[:, 0]
        cost = _wrapped(angle) ** 2 + 0.1 * spin**2 + 0.001 * torque**2
        spin = (spin + (1.5 * self.gravity * angle.sin() + 3 * torque) * self.DT).clamp(-self.MAX_SPIN, self.MAX_SPIN)
        return (angle + spin * self.DT, spin), -cost, torch.zeros_like(angle, dtype=torch.bool)

    def observe(self, state: State) -> Tensor:
        angle, spin = state
        return torch.stack([angle.cos(), angle.sin(), spin], 1)


class Acrobot(TensorEnv):
    """Swing the tip of two links above a line (Sutton 1996). The state is the two angles, and then their speeds.

    Each link has unit mass, length and moment of inertia, with its centre of mass halfway along.
    """

    GRAVITY, DT, MAX_SPINS = 9.8, 0.2, (4 * math.pi, 9 * math.pi)
    noise_size, max_episode_steps = 4, 500

    def __init__(self) -> None:
        self.observation_space = _centred_box(1, 1, 1, 1, *self.MAX_SPINS)
        self.action_space = Discrete(3)

    def reset(self, noise: Tensor) -> State:
        return tuple(_within(column, 0.1) for column in noise.T)

    def step(self, state: State, action: Tensor, noise: Tensor) -> Outcome:
        torque = action - 1.0
        k1 = self._rates(state, torque)  # one Runge-Kutta step
        k2 = self._rates(_advanced(state, k1, self.DT / 2), torque)
        k3 = self._rates(_advanced(state, k2, self.DT / 2), torque)
        k4 = self._rates(_advanced(state, k3, self.DT), torque)
        rates = tuple(a + 2 * (b + c) + d for a, b, c, d in zip(k1, k2, k3, k4, strict=True))
        shoulder, elbow, *spins = _advanced(state, rates, self.DT / 6)
        spins = [spin.clamp(-most, most) for spin, most in zip(spins, self.MAX_SPINS, strict=True)]
        is_up = -shoulder.cos() - (shoulder + elbow).cos() > 1
        return (_wrapped(shoulder), _wrapped(elbow), *spins), is_up.float() - 1, is_up

    def observe(self, state: State) -> Tensor:
        shoulder, elbow, *spins = state
        return torch.stack([shoulder.cos(), shoulder.sin(), elbow.cos(), elbow.sin(), *spins], 1)

    def _rates(self, state: State, torque: Tensor) -> State:
        """The equations of motion in Sutton and Barto's book, with the links' constants filled in."""
        shoulder, elbow, shoulder_spin, elbow_spin = state
        sin, cos = elbow.sin(), elbow.cos()
        d1, d2 = 3.5 + cos, 1.25 + 0.5 * cos
        phi2 = 0.5 * self.GRAVITY * (shoulder + elbow).sin()
        phi1 = 1.5 * self.GRAVITY * shoulder.sin() + phi2 - sin * elbow_spin * (0.5 * elbow_spin + shoulder_spin)
        elbow_rate = (torque + d2 / d1 * phi1 - 0.5 * shoulder_spin**2 * sin - phi2) / (1.25 - d2**2 / d1)
        return shoulder_spin, elbow_spin, -(d2 * elbow_rate + phi1) / d1, elbow_rate


class MountainCar(TensorEnv):
    """Rock a weak car up a hill (Moore 1990), at a cost of 1 a step. The state is its position and its speed."""

    LEFT, RIGHT, GOAL, MAX_SPEED = -1.2, 0.6, 0.5, 0.07
    noise_size, max_episode_steps = 1, 200

    def __init__(self, goal_velocity: float = 0) -> None:
        self.goal_velocity = goal_velocity
        self.observation_space = _box([self.LEFT, -self.MAX_SPEED], [self.RIGHT, self.MAX_SPEED])
        self.action_space = Discrete(3)

    def reset(self, noise: Tensor) -> State:
        position = _within(noise[:, 0], 0.1) - 0.5
        return position, torch.zeros_like(position)

    def step(self, state: State, action: Tensor, noise: Tensor) -> Outcome:
        state, arrived = self._drive(state, 0.001 * (action - 1))
        return state, torch.full_like(state[0], -1), arrived

    def observe(self, state: State) -> Tensor:
        return torch.stack(state, 1)

    def _drive(self, state: State, push: Tensor) -> tuple[State, Tensor]:
        position, speed = state
        speed = (speed + push - 0.0025 * (3 * position).cos()).clamp(-self.MAX_SPEED, self.MAX_SPEED)
        position = (position + speed).clamp(self.LEFT, self.RIGHT)
        speed = torch.where(position == self.LEFT, speed.clamp(min=0), speed)
        return (position, speed), (position >= self.GOAL) & (speed >= self.goal_velocity)


class MountainCarContinuous(MountainCar):
    """The mountain car with a throttle. The goal pays 100, and each step costs a tenth of the throttle's square."""

    GOAL = 0.45
    max_episode_steps = 999

    def __init__(self, goal_velocity: float = 0) -> None:
        super().__init__(goal_velocity)
        self.action_space = _centred_box(1)

    def step(self, state: State, action: Tensor, noise: Tensor) -> Outcome:
        state, arrived = self._drive(state, 0.0015 * action[:, 0])
        return state, 100 * arrived - 0.1 * action[:, 0] ** 2, arrived


def _advanced(state: State, rates: State, time: float) -> State:
    return tuple(value + time * rate for value, rate in zip(state, rates, strict=True))


# By the entry point of the Gymnasium env that each stands in for.
TWINS: dict[str, type[TensorEnv]] = {
    "gymnasium.envs.classic_control.acrobot:AcrobotEnv": Acrobot,
    "gymnasium.envs.classic_control.cartpole:CartPoleEnv": CartPole,
    "gymnasium.envs.classic_control.continuous_mountain_car:Continuous_MountainCarEnv": MountainCarContinuous,
    "gymnasium.envs.classic_control.mountain_car:MountainCarEnv": MountainCar,
    "gymnasium.envs.classic_control.pendulum:PendulumEnv": Pendulum,
}
