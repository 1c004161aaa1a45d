"""Every combination of the values that a command line gives, each composed as a single run would be."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from hydra.core.override_parser.types import Glob, Override, Transformer

from rlrun.errors import Refusal
from rlrun.reports.text import label_of
from rlrun.run.config.compose import Composer, Composition
from rlrun.run.config.library import Library
from rlrun.run.config.overrides import parse_override
from rlrun.run.config.trees import is_under, lookup, written
from rlrun.sweeps.hydra_node import require_plugins, sweeper_params

MAX_JOBS = 10_000
# They describe the sweep as a whole.
SHARED_KEYS = ("run_dir", "resume", "jobs", "tracking.uri", "tracking.experiment", "hydra", "hydra/launcher")


@dataclass(frozen=True)
class Point:
    swept: dict[str, str]  # the values that make it this point
    composition: Composition

    @property
    def label(self) -> str:
        return label_of(self.swept)


def key_of(text: str) -> str:
    return text.partition("=")[0].lstrip("+~")


def options_of(override: Override, library: Library) -> list[str]:
    """The values of a choice, a range or a glob of options, each as it would be typed alone."""
    if isinstance(glob := override.value(), Glob):
        return glob.filter(library.options(override.key_or_group))
    values = itertools.islice(override.sweep_iterator(Transformer.str), MAX_JOBS + 1)
    # Hydra escapes the colons of a schedule, though it reads them well without.
    return [value if value.startswith("'") else value.replace(r"\:", ":") for value in map(str, values)]


def expand(composer: Composer, overrides: Sequence[str]) -> list[Point]:
    require_plugins(composer.library, overrides)
    axes = {key_of(text): _alternatives(composer, text) for text in overrides}
    first = composer.compose([alternatives[0] for alternatives in axes.values()])
    from_file = [text for text in sweeper_params(first.hydra) if key_of(text) not in axes]
    axes = {key_of(text): _alternatives(composer, text) for text in from_file} | axes
    swept = [key for key, alternatives in axes.items() if len(alternatives) > 1]
    if math.prod(map(len, axes.values())) > MAX_JOBS:
        raise Refusal(f"Sweeping {', '.join(swept)} makes more than {MAX_JOBS:,} jobs. Split it, or use `rlrun tune`.")

    points = []
    for combination in itertools.product(*axes.values()):
        values = {key_of(text): written(parse_override(text).value()) for text in combination if key_of(text) in swept}
        try:
            points.append(Point(values, composer.compose(combination)))
        except Refusal as refusal:
            raise in_job(label_of(values), refusal) from None
    _require_shared_keys_alike(points)
    return points


def in_job(label: str, refusal: Refusal) -> Refusal:
    return Refusal(f"{refusal}\nThat is in the job {label}. No job was started.") if label else refusal


def _alternatives(composer: Composer, text: str) -> list[str]:
    override = parse_override(text, sweeping=True)
    if not override.is_sweep_override():
        return [text]
    key, typed_key = override.key_or_group, text.partition("=")[0]
    if is_under(key, SHARED_KEYS):
        raise Refusal(f"{key} is given several values, but is one for the whole sweep. Give one.")
    if override.is_interval_sweep():
        raise Refusal(f"{text} has no end of values. List some, or search it with `rlrun tune`.")
    if not (options := options_of(override, composer.library)):
        raise Refusal(f"{text} gives no values.")
    return [f"{typed_key}={option}" for option in options]


def _require_shared_keys_alike(points: list[Point]) -> None:
    """They can still come to differ through a ${reference}, or through the experiments swept."""
    configs = [point.composition.settings.plain() for point in points]
    for key in SHARED_KEYS:
        if len({lookup(config, key) for config in configs}) > 1:
            raise Refusal(f"{key} differs between the jobs, but is one for the whole sweep. Give it a fixed value.")
