"""A search space, written in Hydra's syntax on the command line or in YAML."""

import itertools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from rlrun.config.compose import Composer
from rlrun.config.hydra_adapter import IntervalSweep, RangeSweep
from rlrun.config.hydra_keys import as_sweep, check_sweep_keys
from rlrun.config.library import Library
from rlrun.config.overrides import key_of, parse_override
from rlrun.config.trees import flatten, is_under, lookup, written
from rlrun.config.yaml_files import load, read_text
from rlrun.config.yaml_scalars import interpret
from rlrun.errors import Refusal, suggest
from rlrun.settings.base import Part
from rlrun.sweeps.display import say
from rlrun.sweeps.grid import MAX_JOBS, SHARED_KEYS, options_of
from rlrun.sweeps.hydra_node import sweeper_params

Space = dict[str, BaseDistribution]  # by each key as it is typed, with any +

_SWEEP_FUNCTIONS = ("interval(", "choice(", "range(", "tag(", "int(")
_NOT_SEARCHABLE = {
    ("seed",): "a lucky seed is no finding. Set how many each trial gets with seeds=N",
    ("env", "env.id", "env._target_", "env.game"): "returns on different envs do not compare. Search on one",
}


def divide(composer: Composer, overrides: Sequence[str], search: str | None) -> tuple[list[str], list[str]]:
    """Split the overrides into those that every trial gets and those that span the search space.

    With no key given several values, the space is the algorithm's own. A key given one value is never searched.
    """
    fixed, spanning = _split(as_sweep(overrides))
    base = composer.compose(fixed)
    if subdir := lookup(base.hydra, "sweep.subdir"):
        raise Refusal(f"hydra.sweep.subdir={subdir}: a search names its folders by trial and seed. Leave the key out.")
    for note in check_sweep_keys(base.hydra, overrides):
        say(note)
    from_files = sweeper_params(base.hydra)
    if search is not None or not (spanning or from_files):
        from_files += _read(composer.library, search or _searched_algorithm(composer.library, base.settings.algo))
    typed = {key_of(text) for text in overrides}
    more_fixed, more_spanning = _split([text for text in from_files if key_of(text) not in typed])
    if not (spanning := more_spanning + spanning):
        raise Refusal("Every key of the space is fixed. Give one to search, such as 'algo.gamma=interval(0.9,0.999)'.")
    return more_fixed + fixed, spanning


def _searched_algorithm(library: Library, algo: Part) -> str:
    """An option of the user's that has no space of its own takes that of the algorithm that it extends."""
    return algo.name if algo.name in library.options("search") else algo.registered_name


def _split(overrides: Sequence[str]) -> tuple[list[str], list[str]]:
    spanning = [text for text in overrides if parse_override(text, sweeping=True).is_sweep_override()]
    return [text for text in overrides if text not in spanning], spanning


def _read(library: Library, name: str) -> list[str]:
    file = Path(name) if name.endswith((".yaml", ".yml")) else library.file(f"search/{name}")
    if file is None or not file.is_file():
        raise Refusal(
            f"search={name} is neither a YAML file nor a space under search/. "
            f"{suggest(name, library.options('search'))} Or give keys several values on the command line."
        )
    entries = flatten(interpret(load(read_text(file), file)))
    return [f"{key}={written(value)}" for key, value in entries.items()]


def parse_space(spanning: Sequence[str], library: Library) -> Space:
    """An Optuna distribution for each of Hydra's sweep overrides: an interval, a range, a choice or a glob."""
    return {text.partition("=")[0]: _distribution(text, library) for text in spanning}


def _distribution(text: str, library: Library) -> BaseDistribution:
    override = parse_override(text, sweeping=True)
    key, sweep = override.key_or_group, override.value()
    for keys, reason in _NOT_SEARCHABLE.items():
        if key in keys:
            raise Refusal(f"{text} cannot be searched: {reason}.")
    if is_under(key, (*SHARED_KEYS, "tracking", "eval")):
        raise Refusal(f"{text} cannot be searched: it is the same for all trials. Give one value.")
    tags: set[str] = getattr(sweep, "tags", set())
    if unknown := tags - ({"log"} if isinstance(sweep, IntervalSweep) else set()):
        raise Refusal(f"{text}: the tag {min(unknown)} means nothing here. An interval may be tagged log.")
    try:
        if isinstance(sweep, IntervalSweep):
            if isinstance(sweep.start, int) and isinstance(sweep.end, int):
                return IntDistribution(sweep.start, sweep.end, log="log" in tags)
            return FloatDistribution(sweep.start or 0.0, sweep.end or 0.0, log="log" in tags)
        if isinstance(sweep, RangeSweep) and isinstance(numbers := sweep.range(), range) and numbers:
            low, high = sorted([numbers[0], numbers[-1]])
            return IntDistribution(low, high, step=abs(numbers.step))
        options = options_of(override, library)
        if len(options) > MAX_JOBS or any(option.lstrip("'").startswith(_SWEEP_FUNCTIONS) for option in options):
            raise ValueError("write it as tag(log,interval(1e-5,1e-2)), int(interval(1,8)), range(1,8) or choice(a,b)")
        return CategoricalDistribution(options)
    except ValueError as error:
        raise Refusal(f"{text} cannot be searched: {str(error).rstrip('.')}.") from None


def every_point(space: Space, at_most: int) -> list[dict[str, Any]] | None:
    """Every combination in a discrete space, or None if it is continuous or has more than `at_most`."""
    axes: list[Sequence[Any]] = []
    for distribution in space.values():
        if isinstance(distribution, IntDistribution):
            axes.append(range(distribution.low, distribution.high + 1, distribution.step))
        elif isinstance(distribution, CategoricalDistribution):
            axes.append(list(dict.fromkeys(distribution.choices)))
        else:
            return None
    if math.prod(len(axis[: at_most + 1]) for axis in axes) > at_most:
        return None
    return [dict(zip(space, values, strict=True)) for values in itertools.product(*axes)]


def as_overrides(params: Mapping[str, Any]) -> list[str]:
    """A trial's parameters as overrides, with floats rounded to six significant digits."""
    return [f"{key}={value:.6g}" if isinstance(value, float) else f"{key}={value}" for key, value in params.items()]


def check_space(composer: Composer, fixed: Sequence[str], space: Space) -> None:
    """Refuse a value that no trial could use. One that only clashes with some others just fails those trials."""
    extremes = {key: _extremes(distribution) for key, distribution in space.items()}
    firsts = {key: values[0] for key, values in extremes.items()}
    for key, values in extremes.items():
        for value in values:
            try:
                composer.compose([*fixed, *as_overrides({key: value})])
            except Refusal as alone:
                try:
                    composer.compose([*fixed, *as_overrides(firsts | {key: value})])
                except Refusal:
                    raise Refusal(f"{alone}\nThat is in the search space of {key}. No trial was started.") from None


def _extremes(distribution: BaseDistribution) -> Sequence[Any]:
    if isinstance(distribution, IntDistribution | FloatDistribution):
        return distribution.low, distribution.high
    assert isinstance(distribution, CategoricalDistribution)
    return distribution.choices
