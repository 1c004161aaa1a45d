"""Makes ale-py's native vector env from Atari settings."""

import inspect
from typing import Any

import ale_py
from ale_py.vector_env import AtariVectorEnv
from gymnasium.vector import AutoresetMode

from rlrun.envs.atari_ids import atari_games, atari_protocol
from rlrun.errors import Refusal, suggest
from rlrun.settings.env import AtariSettings

_HALF_AN_HOUR = 108_000  # in emulator frames: the usual cap on an episode

# Arguments of AtariVectorEnv that rlrun sets, each with the key to use instead.
_RESERVED = {
    "game": "env.game",
    "num_envs": "env.num_envs",
    "num_threads": "threads",
    "max_num_frames_per_episode": "env.max_episode_steps",
    "repeat_action_probability": "env.sticky_actions",
    "stack_num": "env.frame_stack",
    "frameskip": "env.frame_skip",
    "noop_max": "env.noop_max",
    "use_fire_reset": "env.fire_reset",
    "episodic_life": "env.life_loss",
    "life_loss_info": "env.life_loss",
    "reward_clipping": "env.clip_reward",
}
_UNSUPPORTED = {"autoreset_mode", "batch_size", "continuous", "continuous_action_threshold"}


def time_limit(settings: AtariSettings) -> int:
    """The longest episode, in agent steps: `env.max_episode_steps`, or else half an hour of play."""
    return settings.max_episode_steps or max(1, _HALF_AN_HOUR // settings.frame_skip)


def make_emulators(settings: AtariSettings, num_envs: int, threads: int) -> AtariVectorEnv:
    """Make ALE's vector env. It plays all lives with raw rewards, and resets in the step that ends an episode."""
    game = _game(settings)
    _check_options(settings, game)
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    options: dict[str, Any] = {
        "num_threads": max(1, min(threads, num_envs)),
        "max_num_frames_per_episode": min(time_limit(settings) * settings.frame_skip, 2**31 - 1),
        "repeat_action_probability": settings.sticky_actions,
        "stack_num": settings.frame_stack,
        "frameskip": settings.frame_skip,
        "maxpool": settings.frame_skip > 1,
        "noop_max": settings.noop_max,
        "use_fire_reset": settings.fire_reset,
        "autoreset_mode": AutoresetMode.SAME_STEP,
        "episodic_life": False,  # ALE's would restart the game at each lost life
        "reward_clipping": False,
    }
    try:
        return AtariVectorEnv(game, num_envs, **options | settings.kwargs)
    except (TypeError, ValueError, RuntimeError) as error:
        cause = str(error).splitlines()[0]
        raise Refusal(f"env.game={game} could not be made with env.kwargs={settings.kwargs}: {cause}") from error


def fire_action(emulators: AtariVectorEnv) -> int | None:
    """The index of FIRE among the game's actions, or None if it has none."""
    actions = list(emulators.ale.get_action_set())
    return actions.index(ale_py.Action.FIRE) if ale_py.Action.FIRE in actions else None


def _game(settings: AtariSettings) -> str:
    game = settings.game or (atari_protocol(settings.id or "") or {}).get("game")
    if not game:
        raise Refusal("env.game is not set. Name a game, as in env.game=space_invaders.")
    if game not in atari_games():
        raise Refusal(f"env.game={game} is not a one-player Atari game. {suggest(game, atari_games())}")
    return game


def _check_options(settings: AtariSettings, game: str) -> None:
    if settings.workers:
        raise Refusal(f"env.workers={settings.workers}: Atari runs on threads. Remove it, and set threads.")
    if settings.pixels:
        raise Refusal("env.pixels does not apply to Atari, which gives pixels anyway. Set env.kwargs.img_height.")
    for key in ("wrappers", "hide", "info_keys"):
        if value := getattr(settings, key):
            raise Refusal(
                f"env.{key}={value} does not apply to ALE's native vector env. Remove it, or take the slower "
                f"path with no preprocessing: env=gym env.id=ale_py:ALE/{game.title().replace('_', '')}-v5."
            )
    known = inspect.signature(AtariVectorEnv).parameters.keys() - _RESERVED.keys() - _UNSUPPORTED
    for key, value in settings.kwargs.items():
        if key in _RESERVED:
            raise Refusal(f"env.kwargs.{key}={value} is set by rlrun. Use {_RESERVED[key]} instead.")
        if key not in known:
            raise Refusal(f"env.kwargs.{key}={value} is not an option on Atari. {suggest(key, known)}")
        if key in ("img_height", "img_width") and not (type(value) is int and 16 <= value <= 1024):
            raise Refusal(f"env.kwargs.{key}={value} must be a whole number from 16 to 1024.")
