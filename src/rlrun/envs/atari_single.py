"""One Atari game as a plain Gymnasium env that can render."""

from typing import Any

import gymnasium as gym
import numpy as np

from rlrun.envs.atari import AtariEnvs
from rlrun.seeding import derive_seed
from rlrun.settings.env import AtariSettings
from rlrun.spaces import IMAGE

_FULL_SCREEN = {"grayscale": False, "img_height": 210, "img_width": 160}


def make_single_atari(settings: AtariSettings, render_mode: str | None) -> gym.Env:
    """Make one Atari env. With `render_mode="human"` it shows its frames in a window."""
    if render_mode == "human":
        return gym.wrappers.HumanRendering(SingleAtari(settings, "rgb_array"))
    return SingleAtari(settings, render_mode)


class SingleAtari(gym.Env):
    """An Atari env as evaluation sees it: all lives in one episode, raw rewards, stacked preprocessed frames."""

    def __init__(self, settings: AtariSettings, render_mode: str | None = None) -> None:
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": max(1, 60 // settings.frame_skip)}
        self.render_mode = render_mode
        settings = settings.model_copy(update={"life_loss": False, "clip_reward": False})
        variants = [settings]
        if render_mode:
            # ALE's vector env cannot render. A second emulator, with the same seed and actions, gives colour.
            variants.append(settings.model_copy(update={"frame_stack": 1, "kwargs": settings.kwargs | _FULL_SCREEN}))
        self._emulators = [AtariEnvs(variant, 1, 1, restorable=False) for variant in variants]
        self._views: list[np.ndarray] = []
        self.observation_space = self._emulators[0].observation_spec.space
        self.action_space = self._emulators[0].action_spec.space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        if seed is None:
            seed = int(self.np_random.integers(2**31))
        elif seed >= 2**31:
            seed = derive_seed(seed)
        self._views = [emulator.reset({0: seed})[IMAGE][0] for emulator in self._emulators]
        return self._observation(), {"lives": self._emulators[0].lives(0)}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        steps = [emulator.step(np.array([action])) for emulator in self._emulators]
        self._views = [step.final_obs[0][IMAGE] if step.final_obs else step.obs[IMAGE][0] for step in steps]
        step = steps[0]
        terminated, truncated = bool(step.terminated[0]), bool(step.truncated[0])
        info = {"lives": 0 if terminated or truncated else self._emulators[0].lives(0)}
        return self._observation(), float(step.reward[0]), terminated, truncated, info

    def render(self) -> Any:
        return self._views[1].transpose(1, 2, 0).copy() if self.render_mode else None

    def close(self) -> None:
        for emulator in self._emulators:
            emulator.close()

    def _observation(self) -> np.ndarray:
        """The stack as `observation_space` has it, which in colour is [frames, H, W, 3]."""
        view = self._views[0]
        if view.shape != self.observation_space.shape:
            view = view.reshape(-1, 3, *view.shape[1:]).transpose(0, 2, 3, 1)
        return view.copy()
