"""Refuses the settings that cannot go with `data`, or with `env=none`."""

from operator import attrgetter

from rlrun.config import registry
from rlrun.config.trees import written
from rlrun.errors import Refusal
from rlrun.settings.off_policy import OffPolicySettings
from rlrun.settings.run import RunSettings

# What only an env can act on. Each is off when it is empty, 0 or false, or has the value in `_OFF`.
_NEED_AN_ENV = (
    *("eval.episodes", "eval.both", "eval.batched", "eval.num_envs", "eval.max_steps", "log.video", "log.video_every"),
    *("env.kwargs", "env.wrappers", "env.workers", "env.max_episode_steps", "env.info_keys", "env.pixels"),
    *("env.life_loss", "env.action_repeat", "env.backend"),
)
_OFF = {"eval.num_envs": 1, "env.action_repeat": 1, "env.backend": "gymnasium"}


def check_data_settings(settings: RunSettings) -> None:
    """Refuse `data` where nothing would read it, and `env=none` where something needs an env."""
    algo = f"algo={settings.algo.name}"
    if settings.data is not None and not isinstance(settings.algo, OffPolicySettings):
        raise Refusal(
            f"{algo} cannot learn from data={settings.data}. Use {_offline_algorithms()}, "
            "or an off-policy algorithm such as dqn or sac, whose replay it fills."
        )
    if settings.data is not None and (prefill := settings.other_runs().get("replay.prefill")):
        raise Refusal(f"data={settings.data} and replay.prefill={prefill} would both fill the replay. Drop one.")
    if not settings.env.is_absent:
        return
    if not settings.algo.supports.offline:
        raise Refusal(
            f"{algo} learns by playing, and cannot with env=none. Name an env, or use {_offline_algorithms()}."
        )
    for key in _NEED_AN_ENV:
        if (value := attrgetter(key)(settings)) and value != _OFF.get(key):
            raise Refusal(
                f"{key}={written(value)} needs an env, and this run has env=none. "
                "Drop it, or name an env, as in env.id=Pendulum-v1."
            )


def _offline_algorithms() -> str:
    names = [name for name, entry in registry.algorithms().items() if entry.settings.supports.offline]
    return f"algo={', '.join(names)}"
