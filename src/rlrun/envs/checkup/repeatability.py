"""Tests whether a seed fixes an env's episodes, and whether a resume can restore the env."""

from contextlib import closing
from zlib import crc32

import numpy as np

from rlrun.envs import make_envs
from rlrun.envs.base import Envs, NotRestorable
from rlrun.envs.runner import RESEED_AFTER
from rlrun.seeding import derive_seed, generator
from rlrun.settings.env import EnvSettings
from rlrun.spaces import ACTION_MASK, Observation

# Long enough for a restore to start from a later seed than the first, where it misses what the env remembers.
_MOST_STEPS = 4 * RESEED_AFTER
_FEWEST_STEPS = 10
_SECONDS_A_STRETCH = 1.0


def seeding_fault(settings: EnvSettings, seed: int, speed: float) -> str | None:
    """Give two new envs the same seed and actions. Returns a warning if their results differ."""
    traces = []
    for _ in range(2):
        with closing(make_envs(settings, num_envs=1)) as envs:
            obs = envs.reset({0: derive_seed(seed, "check")})
            traces.append([_digest(obs), *_play(envs, obs, _stretch(speed) // 4, seed)[0]])
    if traces[0] == traces[1]:
        return None
    step = next(step for step, (one, other) in enumerate(zip(*traces, strict=True)) if one != other)
    return (
        f"One seed gave two episodes, which differ from step {step}, so no run can be repeated. "
        "Call super().reset(seed=seed), and draw every random number from self.np_random."
    )


def resume_fault(settings: EnvSettings, seed: int, speed: float) -> str | None:
    """Restore a new env from the state of a used one, and step both. Returns a warning if they differ."""
    with closing(make_envs(settings, num_envs=1)) as used:
        _, obs = _play(used, used.reset({0: derive_seed(seed, "check")}), _stretch(speed), seed)
        state, obs = used.state_dict(), {key: entry.copy() for key, entry in obs.items()}
        expected, _ = _play(used, obs, _stretch(speed) // 4, seed)
    with closing(make_envs(settings, num_envs=1)) as new:
        try:
            new.load_state_dict(state)
        except NotRestorable as reason:
            return f"A resume will go on from fresh episodes: {reason}."
        if _play(new, obs, len(expected), seed)[0] != expected:
            return "A resume will differ from an unbroken run: the env has memory that reset(seed=...) does not set."
    return None


def _stretch(speed: float) -> int:
    return int(np.clip(speed * _SECONDS_A_STRETCH, _FEWEST_STEPS, _MOST_STEPS))


def _play(envs: Envs, obs: Observation, steps: int, seed: int) -> tuple[list[object], Observation]:
    """All that the env answered, in a form that compares, and its last observation."""
    rng, trace = generator(seed, "check", "actions"), list[object]()
    for _ in range(steps):
        action = envs.action_spec.random(envs.num_envs, obs.get(ACTION_MASK), rng)
        obs, reward, terminated, truncated, *_ = envs.step(action)
        trace.append((_digest(obs), reward.tobytes(), terminated.tolist(), truncated.tolist()))
    return trace, obs


def _digest(obs: Observation) -> list[int]:
    return [crc32(entry.tobytes()) for entry in obs.values()]
