"""What in a random policy's play would make learning hard, each with its way out."""

from collections.abc import Iterator

import numpy as np

from rlrun.envs.base import Envs
from rlrun.envs.checkup.random_play import RandomPlay
from rlrun.settings.env import EnvSettings
from rlrun.spaces import ACTION_MASK, VECTOR

# Networks are initialised for numbers of about 1.
_LARGE_OBSERVATION, _LARGE_REWARD, _DARK_IMAGE = 20.0, 100.0, 0.02


def advice(play: RandomPlay, settings: EnvSettings, envs: Envs) -> list[str]:
    if not play.returns:
        return []
    return [*_on_observations(play, settings, envs), *_on_rewards(play, settings), *_on_episodes(play, settings, envs)]


def _peak(play: RandomPlay, name: str) -> float:
    return float(np.abs(np.array(play.ranges[name], np.float64)).max()) if name in play.ranges else 0.0


def _on_observations(play: RandomPlay, settings: EnvSettings, envs: Envs) -> Iterator[str]:
    if play.outside_space:
        yield f"{play.outside_space:,} observations are not in the declared space. Check its bounds and its dtype."
    if (peak := _peak(play, f"observation ({VECTOR})")) > _LARGE_OBSERVATION and not settings.normalize_obs:
        yield f"Observations reach {peak:.4g}, and networks learn best from about 1. Set env.normalize_obs=true."
    for key, scale in envs.observation_spec.images.items():
        if not _DARK_IMAGE <= (peak := scale * _peak(play, f"observation ({key})")) <= _LARGE_OBSERVATION:
            yield (
                f"The networks see pixels of at most {peak:.2g} in {key}, not about 1, as they divide by the "
                "space's largest bound. Declare the bounds that the pixels really have."
            )
    if all(np.array_equal(*span) for name, span in play.ranges.items() if name != "reward"):
        yield "The observation never changed."
    if play.without_actions:
        yield f"The {ACTION_MASK} allowed nothing at {play.without_actions:,} steps. Allow one, or end the episode."


def _on_rewards(play: RandomPlay, settings: EnvSettings) -> Iterator[str]:
    if (peak := _peak(play, "reward")) > _LARGE_REWARD and not (settings.normalize_reward or settings.clip_reward):
        yield f"Rewards reach {peak:.4g}, which makes values slow to learn. Set env.normalize_reward=true."
    low, high = play.ranges["reward"]
    if low == high and (low == 0 or len(set(play.returns)) == 1 < len(play.returns)):
        yield f"Every reward was {low:g}, and every return the same: nothing is learned until exploring finds more."


def _on_episodes(play: RandomPlay, settings: EnvSettings, envs: Envs) -> Iterator[str]:
    if "cut" in play.endings and envs.time_limit is None:
        longest = max(length for length, ending in zip(play.lengths, play.endings, strict=True) if ending == "cut")
        yield f"An episode had not ended after {longest:,} steps. If none ever does, set env.max_episode_steps."
    if set(play.endings) != {"cut"}:
        for key in settings.info_keys:
            if key not in play.last_info_keys:
                held = ", ".join(sorted(map(str, play.last_info_keys))) or "nothing"
                yield f"env.info_keys names {key}, but the info of an episode's last step held {held}."
