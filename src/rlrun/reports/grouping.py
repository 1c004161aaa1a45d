"""Which runs are repeats of one another: those that differ in nothing but the seed and the env."""

import functools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from rlrun.config.compose import Composer
from rlrun.config.trees import flatten, is_under, same, written
from rlrun.errors import Refusal, suggest
from rlrun.reports.runs import StoredRun
from rlrun.reports.text import label_of

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

# They say where a run was made and how it was watched, not what it learns.
_INCIDENTAL = (
    *("run_dir", "resume", "jobs", "device", "threads", "tracking", "checkpoint", "log"),
    *("eval.every", "eval.both", "eval.num_envs", "eval.batched"),
    *("env.workers", "env.worker_timeout", "env.info_keys", "env.copies"),
)
_ENV_NAMES = ("env.name", "env.family", "env.id", "env._target_", "env.game")
# Under another value of these, a return means something else.
_TASK_KEYS = ("env.kwargs", "env.wrappers", "env.max_episode_steps", "env.action_repeat", "eval.max_steps", "code.env")


@dataclass(frozen=True)
class Group:
    """Runs that count as repeats of one method, by env."""

    label: str
    settings: dict[str, Any]  # each one that differs between groups, and has one value in this group
    by_env: dict[str, list[StoredRun]]
    renamed_from: str | None = None  # the label that its settings gave it, if the user gave it another

    @property
    def runs(self) -> list[StoredRun]:
        return [run for runs in self.by_env.values() for run in runs]


@dataclass(frozen=True)
class Grouping:
    """The groups of a comparison, with the keys that differ between and within them."""

    groups: list[Group]
    keys: list[str]  # enough to tell the groups apart
    confounded: list[str]  # they differ between the groups too
    pooled: list[str]  # they differ within a group, which only `by` brings about


def bucket(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    """Group items by a key, keeping their order."""
    buckets = defaultdict(list)
    for item in items:
        buckets[key(item)].append(item)
    return dict(buckets)


def group_runs(runs: Sequence[StoredRun], by: Sequence[str] = (), swept: Sequence[str] = ()) -> Grouping:
    """Group runs by the keys `by`, or else by as few keys as tell their settings apart, `swept` ones first."""
    runs = _with_code_versions(_with_gained_keys(runs))
    all_keys = list(dict.fromkeys(key for run in runs for key in run.settings))
    by_env = bucket(runs, lambda run: run.env)
    # What differs only from env to env, as a preset's values do, belongs to the env and splits no group.
    ignored = (*(key for key in _INCIDENTAL if key not in swept), "seed", *_ENV_NAMES)
    candidates = [key for key in all_keys if not is_under(key, ignored)]
    # But two algorithms are never one group, even if each ran on an env of its own.
    algorithms = _varying(["algo.name"], [runs]) or _varying(["algo._target_"], [runs])
    differing = list(dict.fromkeys([*algorithms, *_varying(candidates, by_env.values())]))
    differing = _without_idle_preset(runs, differing, swept)
    keys = [key for word in by for key in _keys_meant(word, all_keys)]
    keys = keys or _telling_keys(runs, differing, [*swept, *algorithms])

    members = bucket(runs, lambda run: _values(run, keys))
    cells = [cell for group in members.values() for cell in bucket(group, lambda run: run.env).values()]
    pooled = _varying(differing, cells)
    task_keys = [key for key in pooled if is_under(key, _TASK_KEYS)]

    def env_of(run: StoredRun) -> str:
        return f"{run.env} {label_of({key: run.settings.get(key) for key in task_keys})}".strip()

    groups = []
    for group in members.values():
        label = label_of({key: _value(group[0], key) for key in keys}) or "all runs"
        fixed = [key for key in dict.fromkeys([*keys, *differing]) if not _varying([key], [group])]
        groups.append(Group(label, {key: _value(group[0], key) for key in fixed}, bucket(group, env_of)))
    implied = _keys_of_variants(runs) if "algo.name" in keys else ()
    confounded = [key for key in differing if key not in (*keys, *pooled, *implied)]
    return Grouping(groups, keys, confounded, [key for key in pooled if key not in task_keys])


def _keys_of_variants(runs: Sequence[StoredRun]) -> set[str]:
    """The keys that come with an option such as algo=my_ppo: its class, and those that the other algorithms lack."""
    is_variant = bucket(runs, lambda run: bool(run.settings.get("algo.extends")))
    own, others = ({key for run in is_variant.get(flag, ()) for key in run.settings} for flag in (True, False))
    return {"algo._target_", *(key for key in own - others if key.startswith("algo."))} if own and others else set()


def _with_gained_keys(runs: Sequence[StoredRun]) -> list[StoredRun]:
    """A run that is older than a key has that key's default, and is no method of its own for lacking it."""
    keys, composer = {key for run in runs for key in run.settings}, functools.cache(Composer)

    def completed(run: StoredRun) -> StoredRun:
        if not (run.config and (lacking := keys - run.settings.keys())):
            return run
        config = flatten(composer().with_gained_keys(run.config))
        return replace(run, settings=run.settings | {key: value for key, value in config.items() if key in lacking})

    return [completed(run) for run in runs]


def _with_code_versions(runs: Sequence[StoredRun]) -> list[StoredRun]:
    """A module of the user's that was edited between runs counts as a setting, named `code.MODULE`."""
    versions = bucket({pair for run in runs for pair in run.code.items()}, lambda pair: pair[0])
    edited = sorted(module for module, pairs in versions.items() if len(pairs) > 1)
    return [
        replace(run, settings=run.settings | {f"code.{name}": run.code[name] for name in edited if name in run.code})
        for run in runs
    ]


def _without_idle_preset(runs: Sequence[StoredRun], differing: list[str], swept: Sequence[str]) -> list[str]:
    """Runs with the same settings belong together, even if one got them from `preset=plain` and one from `none`."""
    others = [key for key in differing if key != "preset"]
    alike = bucket(runs, lambda run: (run.env, *_values(run, others)))
    return others if "preset" not in swept and _varying(["preset"], alike.values()) else differing


def _value(run: StoredRun, key: str) -> Any:
    if key == "env":
        return run.env
    value: Any = run.settings.get(key)
    algorithms = (run.settings.get("algo.name"), run.settings.get("algo.extends"))
    own_presets = (f"{algo}_{run.settings.get(name)}" for algo in algorithms for name in _ENV_NAMES)
    return "auto" if key == "preset" and value in own_presets else value


def _values(run: StoredRun, keys: Sequence[str]) -> tuple[str, ...]:
    return tuple(written(_value(run, key)) for key in keys)


def _varying(keys: Sequence[str], sets: Iterable[Sequence[StoredRun]]) -> list[str]:
    """The keys that have more than one value within any of the sets."""
    sets = list(sets)
    return [
        key for key in keys if any(_differ(_value(run, key), _value(runs[0], key)) for runs in sets for run in runs)
    ]


def _differ(one: Any, other: Any) -> bool:
    """nan is one value here, and so are 1 and 1.0."""
    return one != other and not same(one, other)


def _keys_meant(word: str, all_keys: list[str]) -> list[str]:
    if word == "env" or word in all_keys:
        return [word]
    if f"{word}.name" in all_keys:
        return [f"{word}.name"]
    if section := [key for key in all_keys if is_under(key, (word,))]:
        return section
    raise Refusal(f"by={word} is not a setting of these runs. {suggest(word, all_keys)}")


def _telling_keys(runs: Sequence[StoredRun], differing: list[str], swept: Sequence[str]) -> list[str]:
    """The swept keys, and as few more as it takes to split each env's runs just as all of them do.

    Grouping by all would part one algorithm's runs on two envs, since its presets for them differ.
    """

    def prominence(key: str) -> tuple[bool, bool, int]:
        is_choice = key.endswith(".name") or key in ("experiment", "preset")
        return not is_choice, key == "preset", len({_values(run, [key]) for run in runs})

    def cells() -> Iterable[list[StoredRun]]:
        return bucket(runs, lambda run: (run.env, _values(run, keys))).values()

    keys = list(dict.fromkeys(key for word in swept for key in (word, f"{word}.name") if key in differing))
    for key in sorted(differing, key=prominence):
        if _varying([key], cells()):
            keys.append(key)
    return keys
