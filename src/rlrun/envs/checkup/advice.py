"""Warnings about what would make an env hard to learn, each with its remedy."""

from collections.abc import Iterator

import numpy as np
from gymnasium import wrappers
from gymnasium.wrappers import vector

from rlrun.envs.base import Envs
from rlrun.envs.checkup.random_play import RandomPlay
from rlrun.envs.kinds import backend_name
from rlrun.envs.masks import SOURCES, lacks_mask
from rlrun.settings.env import EnvSettings
from rlrun.spaces import ACTION_MASK, VECTOR
from rlrun.spaces.goals import has_goals
from rlrun.spaces.privileged import CRITIC_VECTOR

_BY_DEFAULT = "With no preset, PPO, DQN and SAC normalise them by default."
# Networks are initialised for numbers of about 1.
_LARGE_OBSERVATION, _LARGE_REWARD, _LARGE_ACTION, _DARK_IMAGE = 20.0, 100.0, 1e6, 0.1
_NAMES_OF_MASKS = (
    "action_masks",
    "mask",
    "masks",
    "avail_actions",
    "available_actions",
    "legal_actions",
    "valid_actions",
)


def advice(play: RandomPlay, settings: EnvSettings, envs: Envs) -> list[str]:
    """All warnings about an env, after a random policy has run whole episodes in it."""
    if not play.returns:
        return []
    return [*early_advice(play, settings, envs), *_on_episodes(play, envs)]


def early_advice(play: RandomPlay, settings: EnvSettings, envs: Envs) -> list[str]:
    """The warnings that a few steps can show: about observations, masks, scales, wrappers and info keys."""
    return [
        *_on_observations(play, settings, envs),
        *_on_images(play, envs),
        *mask_advice(play, settings, envs),
        *_on_scales(play, settings, envs),
        *_on_wrappers(play),
        *_on_info(play, settings),
    ]


def mask_advice(play: RandomPlay, settings: EnvSettings, envs: Envs) -> list[str]:
    """Warnings about an action mask that is empty, missing or unused."""
    found = []
    if play.without_actions:
        found.append(
            f"The {ACTION_MASK} allowed nothing at {play.without_actions:,} steps. Allow one, or end the episode."
        )
    if settings.action_mask == "info" and not play.offered_masks:
        found.append(f"env.action_mask=info, but there was no {SOURCES['info']}, so every action was allowed.")
    if settings.action_mask == "auto" and lacks_mask(envs.observation_spec, envs.action_spec):
        found += [
            f"The policy does not keep to the mask in {SOURCES[source]}. {_how_to_use_mask(source, settings)} to have "
            "it do so, or env.action_mask=none to go without."
            for source in sorted(play.offered_masks)
        ]
        found += [
            f"The observation's {leaf.path[-1]} is read as plain numbers. If it is a mask, name it {ACTION_MASK}."
            for leaf in envs.observation_spec.leaves
            if leaf.path and leaf.path[-1] in _NAMES_OF_MASKS and np.prod(leaf.shape) == sum(envs.action_spec.choices)
        ]
    return found


def _how_to_use_mask(source: str, settings: EnvSettings) -> str:
    if backend_name(settings) in ("vector", "envpool"):
        return f"Set it as the key {ACTION_MASK} of a Dict observation"
    return f"Set env.action_mask={source}"


def _peak(play: RandomPlay, name: str) -> float:
    return float(np.abs(np.array(play.ranges[name], np.float64)).max()) if name in play.ranges else 0.0


def _on_observations(play: RandomPlay, settings: EnvSettings, envs: Envs) -> Iterator[str]:
    if play.outside_space:
        yield f"{play.outside_space:,} observations are not in the declared space. Check its bounds and its dtype."
    peak = max(_peak(play, f"observation ({key})") for key in (VECTOR, CRITIC_VECTOR))
    if peak > _LARGE_OBSERVATION and not settings.normalize_obs:
        yield (
            f"Observations reach {peak:.4g}, and networks learn best from about 1. Set env.normalize_obs=true. "
            + _BY_DEFAULT
        )
    if not play.mangled and all(np.array_equal(*span) for name, span in play.ranges.items() if name != "reward"):
        yield "The observation never changed."


def _on_images(play: RandomPlay, envs: Envs) -> Iterator[str]:
    for key, scale in envs.observation_spec.images.items():
        if key not in envs.observation_spec.frame_shapes:  # The global state of several agents is not watched.
            continue
        peak = _peak(play, f"observation ({key})")
        if key in play.mangled:
            low, high = play.mangled[key]
            yield (
                f"The space of {key} is uint8, but the env gives pixels from {low:.3g} to {high:.3g}, which are lost "
                "when cut to whole numbers in 0..255. Return such bytes, or declare a float32 Box with the true bounds."
            )
        elif not _DARK_IMAGE <= scale * peak <= _LARGE_OBSERVATION:
            yield (
                f"The networks see pixels of at most {scale * peak:.2g} in {key}, not about 1, as they divide by "
                f"{1 / scale:g}. Declare the bounds that the pixels really have"
                + (f", or set env.image_max={peak:g} if that is their largest value." if peak else ".")
            )


def _on_scales(play: RandomPlay, settings: EnvSettings, envs: Envs) -> Iterator[str]:
    if (peak := _peak(play, "reward")) > _LARGE_REWARD and not (settings.normalize_reward or settings.clip_reward):
        yield (
            f"Rewards reach {peak:.4g}, which makes values slow to learn. Set env.normalize_reward=true. {_BY_DEFAULT}"
        )
    reach = max((part.spec.scale.max() for part in envs.action_spec.parts if part.spec.size), default=0)
    if reach >= _LARGE_ACTION:
        yield (
            f"The policy's -1..1 is spread over the action space, so even its first actions reach {reach:.3g}. "
            "If those bounds stand for none, declare them as infinite."
        )


def _on_wrappers(play: RandomPlay) -> Iterator[str]:
    if any(issubclass(kind, wrappers.NormalizeObservation | vector.NormalizeObservation) for kind in play.wrappers):
        yield (
            "NormalizeObservation keeps its statistics in one copy of the env, so evaluation, a resume and a loaded "
            "policy start them afresh and score lower. Remove it, and set env.normalize_obs=true."
        )
    if any(issubclass(kind, wrappers.NormalizeReward | vector.NormalizeReward) for kind in play.wrappers):
        yield (
            "NormalizeReward rescales the reported returns too, by statistics that evaluation and a resume start "
            "afresh. Remove it, and set env.normalize_reward=true."
        )


def _on_info(play: RandomPlay, settings: EnvSettings) -> Iterator[str]:
    for key in settings.info_keys if play.has_ended else ():
        if key not in play.last_info_keys:
            held = ", ".join(sorted(map(str, play.last_info_keys))) or "nothing"
            yield f"env.info_keys names {key}, but the info of an episode's last step held {held}."


def _on_episodes(play: RandomPlay, envs: Envs) -> Iterator[str]:
    low, high = play.ranges["reward"]
    if low == high and (low == 0 or len(set(play.returns)) == 1 < len(play.returns)):
        yield (
            f"Every reward was {low:g}, and every return the same: nothing is learned until exploring finds more."
            + (" As this is a goal env, try replay=hindsight." if has_goals(envs.observation_spec.space) else "")
        )
    if "cut" in play.endings and envs.time_limit is None:
        longest = max(length for length, ending in zip(play.lengths, play.endings, strict=True) if ending == "cut")
        yield f"An episode had not ended after {longest:,} steps. If none ever does, set env.max_episode_steps."
