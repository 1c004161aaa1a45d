"""The rules by which a run is said to have gone wrong. Each returns a `Finding`, or None if all is well.

They are set so that the shipped presets pass, with the dips and spikes that healthy learning has.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from rlrun.run.health.dead_units import DeadLayer
from rlrun.run.health.history import History
from rlrun.settings.run import RunSettings
from rlrun.spaces import ActionSpec

_LASTING = 4  # periods, which are a tenth of the run
_KL_IN_CLIPS = 2.5
_ENTROPY_LEFT = 0.01  # of a uniform policy's
_NOISE_LEFT = 0.02  # a Gaussian policy's deviation, where the actions' bounds are -1 and 1
_LITTLE_PROGRESS = 0.1  # of the way from the first return to the best
_CLEAR_GAIN = 2.0  # in deviations of one episode's return
_GAIN_LEFT = 0.25
_TIMES_POSSIBLE_VALUE = 10.0
_CLIPPED_SHARE = 0.1
_DEAD_SHARE = 0.9
_LATE = 0.75  # of the budget
_SHORTEST_RUN = 500  # in steps; nobody expects an episode of a shorter one
_LONGEST_EPISODE = 10_000  # in steps, where the env states no limit


class Finding(NamedTuple):
    """What is wrong, and what to try: for each key, the words that suggest it, with `{}` in the key's place."""

    symptom: str
    remedies: dict[str, str]


@dataclass(frozen=True)
class Vitals:
    """All that the rules know of a run at one moment."""

    settings: RunSettings
    actions: ActionSpec
    history: History
    step: int
    updates: int
    episodes: int | None  # None if the run steps no env
    time_limit: int | None
    deadest_layer: DeadLayer | None
    has_ended: bool


_SMALLER_STEPS = {"optimizer.lr": "a lower {}"}
_SCALED_INPUTS = {"env.normalize_obs": "{}=true"}


def _setting(run: Vitals, name: str) -> float:
    """A number among the algorithm's settings, or 0 if it has none of that name."""
    value = getattr(run.settings.algo, name, None)
    return value if isinstance(value, int | float) else 0


def kl_too_high(run: Vitals) -> Finding | None:
    """An update that just reaches the clip range has a KL of clip^2 / 2, so one of several clips is far outside it."""
    kls, clips = run.history.of("diagnostics/kl")[-_LASTING:], run.history.of("schedule/clip")
    if not (kls and clips) or fmean(kls) <= _KL_IN_CLIPS * max(clips):
        return None
    return Finding(
        f"Updates move the policy by a KL of {fmean(kls):.3g}, far beyond the clip range of {max(clips):.2g}.",
        _SMALLER_STEPS | {"algo.epochs": "fewer {}", "algo.target_kl": "{}=0.03"},
    )


def entropy_gone(run: Vitals) -> Finding | None:
    """The policy has stopped exploring, and is no better than it was at first."""
    entropies, curve = run.history.of("diagnostics/entropy")[-_LASTING:], run.history.returns()
    if len(entropies) < _LASTING or max(entropies) > _least_entropy(run.actions):
        return None
    if len(curve.means) < _LASTING or run.settings.init_from:  # Then the first return is no random policy's.
        return None
    first, now = curve.means[0], fmean(curve.means[-2:])
    if now - first > max(_LITTLE_PROGRESS * curve.gain(), _CLEAR_GAIN * curve.noise() / math.sqrt(curve.episodes[0])):
        return None
    return Finding(
        f"The policy has stopped exploring (entropy {entropies[-1]:.2g}), "
        f"and its return of {now:.4g} is hardly better than its first, {first:.4g}.",
        {"algo.entropy_coef": "a higher {}", "algo.temperature": "a higher {}"} | _SMALLER_STEPS | _SCALED_INPUTS,
    )


def _least_entropy(actions: ActionSpec) -> float:
    continuous = actions.size * math.log(_NOISE_LEFT * math.sqrt(2 * math.pi * math.e))
    return continuous + _ENTROPY_LEFT * sum(map(math.log, actions.choices))


def values_diverge(run: Vitals) -> Finding | None:
    """The mean Q, or the error of V, is many times what the rewards seen so far could add up to."""
    if (possible := _largest_possible_value(run)) is None:
        return None
    latest = run.history.periods[-1]
    error = math.sqrt(abs(latest.get("loss/value", 0.0)) / (_setting(run, "value_coef") or 1.0))
    name, size = max(("mean Q", latest.get("diagnostics/mean_q", 0.0)), ("error", error), key=lambda each: abs(each[1]))
    if abs(size) <= _TIMES_POSSIBLE_VALUE * possible:
        return None
    slower_targets = {"algo.target_every": "a larger {}"} if _setting(run, "target_every") else {}
    return Finding(
        f"The critic is diverging: its {name} is {size:.3g}, and the rewards so far explain about {possible:.3g}.",
        _SMALLER_STEPS
        | (slower_targets or {"algo.tau": "a lower {}"})
        | {"algo.double": "{}=true", "algo.gamma": "a lower {}", "model.layer_norm": "{}=true"},
    )


def _largest_possible_value(run: Vitals) -> float | None:
    """The largest return, or the largest mean reward earned for ever. A reward counts as 1 or more, as if scaled."""
    history = run.history
    returns, lengths = [abs(each) for each in history.of("train/return")], history.of("train/length")
    if not returns or len(returns) != len(lengths):
        return None
    bonuses = (each.get("diagnostics/temperature", 0) * each.get("diagnostics/entropy", 0) for each in history.periods)
    reward = max(1.0, *(total / length for total, length in zip(returns, lengths, strict=True)), *map(abs, bonuses))
    gamma = run.settings.algo.gamma
    return max(*returns, reward * (1 / (1 - gamma) if gamma < 1 else max(lengths)))


def returns_clipped(run: Vitals) -> Finding | None:
    """Where returns lie beyond a categorical critic's atoms, every action looks as good as the last atom."""
    shares = run.history.of("diagnostics/clipped_returns")[-_LASTING:]
    if len(shares) < _LASTING or min(shares) < _CLIPPED_SHARE:
        return None
    low, high = _setting(run, "v_min"), _setting(run, "v_max")
    is_above = run.history.periods[-1].get("diagnostics/mean_q", 0.0) > (low + high) / 2
    return Finding(
        f"{fmean(shares):.0%} of the returns in the TD targets lie outside the atoms, {low:g} to {high:g}, "
        "and are clipped.",
        ({"algo.v_max": "a higher {}"} if is_above else {"algo.v_min": "a lower {}"})
        | {"env.normalize_reward": "{}=true"},
    )


def units_dead(run: Vitals) -> Finding | None:
    """Healthy ReLU networks leave half of a layer unused, and some of them three quarters."""
    if (layer := run.deadest_layer) is None or layer.share < _DEAD_SHARE or not run.updates:
        return None
    return Finding(
        f"{layer.dead} of the {layer.units} units in the policy's {layer.name} are dead: "
        "their output is the same for every observation.",
        _SMALLER_STEPS | _SCALED_INPUTS | {"model.layer_norm": "{}=true", "model.activation": "{}=elu"},
    )


def return_collapsed(run: Vitals) -> Finding | None:
    """The run made a clear gain, and has been without nearly all of it for some time."""
    curve = run.history.returns()
    if len(curve.means) <= _LASTING or not curve.gain():
        return None
    if curve.gain() <= _CLEAR_GAIN * curve.without_repeats().noise():
        return None
    if curve.means[-_LASTING:].max() - curve.means[0] > _GAIN_LEFT * curve.gain():
        return None
    return Finding(
        f"The return has fallen to {fmean(curve.means[-_LASTING:]):.4g} from its best of {curve.means.max():.4g}, "
        f"and stayed there. It began at {curve.means[0]:.4g}.",
        {"optimizer.lr": "a lower or a decaying {}", "algo.batch_size": "a larger {}"}
        | {"algo.target_kl": "{}=0.03", "replay.capacity": "a larger {}"},
    )


def no_update(run: Vitals) -> Finding | None:
    """Nothing was learned in most of the budget, or learning is set to start only after it."""
    starts_too_late = _setting(run, "learning_starts") >= run.settings.steps
    if run.updates or not (run.has_ended or run.step > _LATE * run.settings.steps or starts_too_late):
        return None
    sooner = dict.fromkeys(["algo.learning_starts", "algo.train_every", "algo.episodes_per_update"], "a lower {}")
    return Finding("The policy has not had a single update.", sooner | {"steps": "more {}"})


def no_episode(run: Vitals) -> Finding | None:
    """No episode has ended. Under a time limit one is sure to, so there only the run's end counts."""
    each_env = run.step // run.settings.env.num_envs
    is_overdue = run.time_limit is None and (each_env > _LONGEST_EPISODE or run.step > _LATE * run.settings.steps)
    if run.episodes != 0 or run.step < _SHORTEST_RUN or not (run.has_ended or is_overdue):
        return None
    return Finding(
        f"No episode has ended in {each_env:,} steps of each env, so there is no training return.",
        {"env.max_episode_steps": "a time limit in {}", "steps": "more {}"}
        | ({"env.num_envs": "fewer {}"} if run.settings.env.num_envs > 1 else {}),
    )


# By the `kind` under which summary.json lists them.
RULES: dict[str, Callable[[Vitals], Finding | None]] = {
    "kl": kl_too_high,
    "entropy": entropy_gone,
    "divergence": values_diverge,
    "clipped_returns": returns_clipped,
    "dead_units": units_dead,
    "collapse": return_collapsed,
    "no_update": no_update,
    "no_episode": no_episode,
}
