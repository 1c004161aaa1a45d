"""The hyperparameters of each of Stable-Baselines3's algorithms as rlrun's keys. The defaults are those of SB3 2.9."""

from collections.abc import Callable
from typing import Any

from rlrun.zoo.entry import Entry
from rlrun.zoo.replays import replay_values

Values = dict[str, Any]  # by rlrun's dotted keys

_PPO_KL_MARGIN = 1.5  # SB3 stops at this multiple of its `target_kl`.


def _ppo(entry: Entry, num_envs: int, n_steps: int = 2048, batch_size: int = 64) -> Values:
    target_kl = entry.number("target_kl", None)
    return _actor_critic(entry, 3e-4, n_steps, gae_lambda=0.95, normalize=True) | {
        **_joint_loss(entry),
        "algo.batch_size": entry.number("batch_size", batch_size),
        "algo.epochs": entry.number("n_epochs", 10),
        "algo.clip": _schedule(entry, "clip_range", 0.2),
        "algo.value_clip": _schedule(entry, "clip_range_vf", None),
        "algo.target_kl": target_kl and float(f"{target_kl * _PPO_KL_MARGIN:.12g}"),
    }


def _recurrent_ppo(entry: Entry, num_envs: int) -> Values:
    return _ppo(entry, num_envs, n_steps=128, batch_size=128)


def _a2c(entry: Entry, num_envs: int) -> Values:
    return _actor_critic(entry, 7e-4, 5, gae_lambda=1.0, normalize=False) | _joint_loss(entry)


def _trpo(entry: Entry, num_envs: int) -> Values:
    return _actor_critic(entry, 1e-3, 2048, gae_lambda=0.95, normalize=True) | {
        "algo.batch_size": entry.number("batch_size", 128),
        "algo.critic_epochs": entry.number("n_critic_updates", 10),
        "algo.max_kl": entry.number("target_kl", 0.01),
        "algo.cg_steps": entry.number("cg_max_steps", 15),
        "algo.damping": entry.number("cg_damping", 0.1),
        "algo.fisher_stride": entry.number("sub_sampling_factor", 1),
        "algo.line_search_steps": entry.number("line_search_max_iter", 10),
        "algo.line_search_shrink": entry.number("line_search_shrinking_factor", 0.8),
        "algo.acceptance_ratio": 0,
    }


def _actor_critic(entry: Entry, learning_rate: float, n_steps: int, gae_lambda: float, normalize: bool) -> Values:
    return {
        "optimizer.lr": _schedule(entry, "learning_rate", learning_rate),
        "algo.gamma": entry.number("gamma", 0.99),
        "algo.gae_lambda": entry.number("gae_lambda", gae_lambda),
        "algo.rollout_steps": entry.number("n_steps", n_steps),
        "algo.normalize_advantages": entry.flag("normalize_advantage", normalize),
    }


def _joint_loss(entry: Entry) -> Values:
    return {
        "algo.entropy_coef": entry.number("ent_coef", 0),
        "algo.value_coef": entry.number("vf_coef", 0.5),
        "optimizer.max_grad_norm": entry.number("max_grad_norm", 0.5),
    }


def _dqn(entry: Entry, num_envs: int) -> Values:
    start, end = entry.number("exploration_initial_eps", 1), entry.number("exploration_final_eps", 0.05)
    return _off_policy(entry, num_envs, 1e-4, batch_size=32, tau=1, train_freq=4) | {
        "algo.target_every": max(entry.number("target_update_interval", 10_000) // num_envs, 1) * num_envs,
        "algo.epsilon": f"linear:{start}:{end}:{entry.number('exploration_fraction', 0.1)}",
        "optimizer.max_grad_norm": entry.number("max_grad_norm", 10),
    }


def _sac(entry: Entry, num_envs: int) -> Values:
    coefficient, target_entropy = entry.take("ent_coef", "auto"), entry.take("target_entropy", "auto")
    kind, _, start = str(coefficient).partition("_")
    if (interval := entry.number("target_update_interval", 1)) != 1:
        entry.drop("target_update_interval", interval, "the target networks move after every update")
    return _off_policy(entry, num_envs, 3e-4) | {
        "algo.tune_temperature": kind == "auto",
        "algo.temperature": _number_in(entry, "ent_coef", coefficient, (start or 1) if kind == "auto" else coefficient),
        "algo.target_entropy": None if target_entropy == "auto" else target_entropy,
    }


def _tqc(entry: Entry, num_envs: int) -> Values:
    return _sac(entry, num_envs) | {"algo.dropped_quantiles": entry.number("top_quantiles_to_drop_per_net", 2)}


def _td3(entry: Entry, num_envs: int) -> Values:
    return _ddpg(entry, num_envs) | {
        "algo.policy_delay": entry.number("policy_delay", 2),
        "algo.target_noise": entry.number("target_policy_noise", 0.2),
        "algo.target_noise_clip": entry.number("target_noise_clip", 0.5),
    }


def _ddpg(entry: Entry, num_envs: int) -> Values:
    values = _off_policy(entry, num_envs, 1e-3)
    if (kind := entry.take("noise_type")) is None:
        return values | {"algo.noise_std": 0}
    if "noise_std" not in entry:
        raise entry.refusal("noise_type", kind, "needs a noise_std")
    values["algo.noise_std"] = entry.number("noise_std", 0)
    if "normal" in str(kind):
        return values | {"algo.noise": "gaussian"}
    if "ornstein-uhlenbeck" in str(kind):
        return values | {"algo.noise": "ornstein_uhlenbeck", "algo.ou_theta": 0.15, "algo.ou_dt": 0.01}
    raise entry.refusal("noise_type", kind, "must be normal or ornstein-uhlenbeck")


def _off_policy(
    entry: Entry, num_envs: int, learning_rate: float, batch_size: int = 256, tau: float = 0.005, train_freq: int = 1
) -> Values:
    entry.take("optimize_memory_usage")  # It changes what SB3 stores, and not what it learns.
    learning_starts = entry.number("learning_starts", 100)
    return {
        "optimizer.lr": _schedule(entry, "learning_rate", learning_rate),
        "replay.capacity": entry.number("buffer_size", 1_000_000),
        "algo.gamma": entry.number("gamma", 0.99),
        "algo.batch_size": entry.number("batch_size", batch_size),
        "algo.tau": entry.number("tau", tau),
        "algo.n_step": entry.number("n_steps", 1),
        "algo.learning_starts": learning_starts,
        "algo.random_steps": learning_starts,
        **_cadence(entry, num_envs, train_freq),
        **replay_values(entry),
    }


def _cadence(entry: Entry, num_envs: int, default: int) -> Values:
    """SB3 counts `train_freq` in steps of each env, and `gradient_steps: -1` is one update to each transition."""
    written, updates = entry.take("train_freq", default), entry.number("gradient_steps", 1)
    match written:
        case [_, "episode"]:
            instead = "the experiment makes one update for each step"
            entry.drop("train_freq", written, f"updates cannot wait for an episode's end, so {instead}")
            if updates >= 0:
                entry.drop("gradient_steps", updates, instead)
            every, updates = num_envs, -1
        case [int() as steps, "step"] | (int() as steps):
            every = steps * num_envs
        case _:
            raise entry.refusal("train_freq", written, "must be a whole number, [N, step] or [N, episode]")
    return {"algo.train_every": every, "algo.gradient_steps": every if updates < 0 else updates}


def _schedule(entry: Entry, key: str, default: float | None) -> float | str | None:
    """The Zoo writes `lin_0.001` for a fall to 0, and turns clipping off with a negative number."""
    if (value := entry.take(key, default)) is None:
        return None
    if isinstance(value, str) and value.startswith("lin_"):
        return f"linear:{_number_in(entry, key, value, value.removeprefix('lin_'))}:0"
    number = _number_in(entry, key, value, value)
    return None if number < 0 and default is None else number


def _number_in(entry: Entry, key: str, value: Any, part: Any) -> float:
    try:
        number = float(part)
    except (TypeError, ValueError, OverflowError):
        raise entry.refusal(key, value, "is not a form that the Zoo gives this setting") from None
    return int(number) if number.is_integer() else number


# By the Zoo's names for them.
HYPERPARAMETERS: dict[str, Callable[[Entry, int], Values]] = {
    "ppo": _ppo,
    "ppo_lstm": _recurrent_ppo,
    "a2c": _a2c,
    "trpo": _trpo,
    "dqn": _dqn,
    "sac": _sac,
    "tqc": _tqc,
    "td3": _td3,
    "ddpg": _ddpg,
}
