"""Expands a multirun's overrides into every combination of their values, each composed as a single run would be."""

import itertools
import math
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

from rlrun.config.assignments import Alternatives
from rlrun.config.compose import Composer, Composition
from rlrun.config.hydra_adapter import Glob, Override, RangeSweep, sweep_values
from rlrun.config.hydra_keys import as_sweep, check_sweep_keys, is_multirun
from rlrun.config.library import Library
from rlrun.config.overrides import key_of, parse_override
from rlrun.config.trees import Tree, is_under, lookup, same, written
from rlrun.errors import Refusal
from rlrun.files import typed_path
from rlrun.reports.text import label_of
from rlrun.sweeps.hydra_node import sweep_dir_of, sweeper_params
from rlrun.sweeps.job import folder_name

MAX_JOBS = 10_000
# They describe the sweep as a whole.
SHARED_KEYS = ("run_dir", "resume", "jobs", "tracking.uri", "tracking.experiment", "hydra", "hydra/launcher")
_SHARED_HYDRA_KEYS = ("hydra.launcher", "hydra.sweeper", "hydra.job.chdir")
_NOT_FOR_JOBS = ("logs", "artifacts", "checkpoints", ".submitit", "sweep.json", "summary.json", "tracking.json")
_LONGEST_NAME = 200  # in bytes, which leaves room for the suffixes of a job's files


@dataclass(frozen=True)
class Point:
    """One combination of a multirun's swept values, with its composed config."""

    swept: dict[str, str]  # the values that make it this point
    composition: Composition
    folder: str = ""  # of its job, within the sweep's

    @property
    def label(self) -> str:
        return label_of(self.swept)


def options_of(override: Override, library: Library) -> list[str]:
    """The values of a choice, a range or a glob of options, each as it would be typed alone."""
    if isinstance(glob := override.value(), Glob):
        return glob.filter(library.options(override.key_or_group))
    if isinstance(sweep := override.value(), RangeSweep):
        if not sweep.step or any(str(number) == "nan" for number in (sweep.start, sweep.stop, sweep.step)):
            raise Refusal(f"{override.input_line}: a range needs numbers, and a step that is not 0.")
        # Hydra would list all of a range to shuffle it.
        if len(numbers := list(itertools.islice(sweep.range(), MAX_JOBS + 1))) > MAX_JOBS:
            return [str(number) for number in numbers]
    return sweep_values(override, MAX_JOBS + 1)


def asks_for_sweep(composer: Composer, overrides: Sequence[str]) -> bool:
    """Whether hydra.mode is MULTIRUN, in a file or on the command line."""
    return is_multirun(written_hydra_node(composer, overrides))


def written_hydra_node(composer: Composer, overrides: Sequence[str]) -> Tree:
    """The `hydra` node before interpolation, taking the first option of each group that is swept."""
    groups = [text for text in overrides if composer.library.is_group(key_of(text).partition("@")[0])]
    typed = [text for text in overrides if key_of(text).startswith("hydra.")]
    return composer.hydra_node([*(_alternatives(composer, text)[0] for text in groups), *typed])


def expand(composer: Composer, overrides: Sequence[str]) -> list[Point]:
    """Compose every combination of the overrides and of hydra.sweeper.params. One bad job refuses the whole sweep."""
    overrides = as_sweep(overrides)
    axes = {key_of(text): _alternatives(composer, text) for text in overrides}
    from_file = [text for text in sweeper_params(written_hydra_node(composer, overrides)) if key_of(text) not in axes]
    axes = {key_of(text): _alternatives(composer, text) for text in from_file} | axes
    swept = [key for key, alternatives in axes.items() if len(alternatives) > 1]
    if math.prod(map(len, axes.values())) > MAX_JOBS:
        raise Refusal(f"Sweeping {', '.join(swept)} makes more than {MAX_JOBS:,} jobs. Split it, or use `rlrun tune`.")

    points = []
    combinations = list(itertools.product(*axes.values()))
    for number, combination in enumerate(combinations):
        values = {key_of(text): written(parse_override(text).value()) for text in combination if key_of(text) in swept}
        folder = folder_name(str(number).zfill(len(str(len(combinations) - 1))), label_of(values))
        try:
            composition = composer.compose(combination, {"job": {"num": number}, "sweep": {"subdir": folder}})
        except Refusal as refusal:
            raise in_job(label_of(values), refusal) from None
        points.append(Point(values, composition, lookup(composition.hydra, "sweep.subdir") or folder))
    points[0].composition.notes.extend(check_sweep_keys(points[0].composition.hydra, overrides))
    points = _under_one_folder(points)
    _require_shared_keys_alike(points)
    _require_separate_folders(points)
    return points


def in_job(label: str, refusal: Refusal) -> Refusal:
    """The refusal with a line that names the job that caused it."""
    return Refusal(f"{refusal}\nThat is in the job {label}. No job was started.") if label else refusal


def _alternatives(composer: Composer, text: str) -> list[str]:
    if not isinstance(text, Alternatives) and not (override := parse_override(text, sweeping=True)).is_sweep_override():
        return [text]
    key, typed_key = key_of(text), text.partition("=")[0]
    if is_under(key, SHARED_KEYS):
        raise Refusal(f"{key} is given several values, but is one for the whole sweep. Give one.")
    if isinstance(text, Alternatives):
        return list(text.assignments)
    if override.is_interval_sweep():
        raise Refusal(f"{text} has no end of values. List some, or search it with `rlrun tune`.")
    if not (options := options_of(override, composer.library)):
        raise Refusal(f"{text} gives no values.")
    return [f"{typed_key}={option}" for option in options]


def _under_one_folder(points: list[Point]) -> list[Point]:
    """Where hydra.sweep.dir differs between jobs, as out/${algo.name} may, the sweep's folder is the one above."""
    places = [point.composition.settings.run_dir for point in points]
    are_hydras = None not in places and places == [sweep_dir_of(point.composition.hydra) for point in points]
    if len(set(places)) == 1 or not are_hydras:
        return points
    paths = [typed_path(str(place)).resolve() for place in places]
    if Path.cwd().resolve().is_relative_to(top := os.path.commonpath(paths)):
        raise Refusal(
            f"hydra.sweep.dir differs between the jobs ({places[0]}, {places[-1]}), and a sweep needs one folder "
            "of its own. Put them under one, as in hydra.sweep.dir=out/${algo.name}."
        )
    return [
        Point(
            point.swept,
            replace(point.composition, settings=point.composition.settings.replacing("run_dir", top)),
            str(path.relative_to(top) / point.folder),
        )
        for point, path in zip(points, paths, strict=True)
    ]


def _require_shared_keys_alike(points: list[Point]) -> None:
    """Refuse shared keys that differ between jobs, as a ${reference} or a swept experiment can make them."""
    configs = [point.composition.settings.plain() | {"hydra": point.composition.hydra} for point in points]
    for key in (*(key for key in SHARED_KEYS if key != "hydra"), *_SHARED_HYDRA_KEYS):
        if not all(same(lookup(config, key), lookup(configs[0], key)) for config in configs):
            raise Refusal(f"{key} differs between the jobs, but is one for the whole sweep. Give it a fixed value.")


def _require_separate_folders(points: list[Point]) -> None:
    folders = Counter(PurePath(point.folder) for point in points)
    for folder, count in folders.items():
        if folder.is_absolute() or not folder.parts or ".." in folder.parts or folder.parts[0] in _NOT_FOR_JOBS:
            raise Refusal(
                f"hydra.sweep.subdir={folder} must be a folder inside the sweep's, "
                f"and none of its own: {', '.join(_NOT_FOR_JOBS)}."
            )
        if count > 1 or any(parent in folders for parent in folder.parents):
            raise Refusal(
                f"hydra.sweep.subdir={folder} is not a folder of one job alone. "
                "Add ${hydra.job.num} to it, or leave the key out."
            )
        if max(len(os.fsencode(part)) for part in folder.parts) > _LONGEST_NAME:
            raise Refusal(f"hydra.sweep.subdir={folder} is too long for a folder's name. Use ${{hydra.job.num}}.")
