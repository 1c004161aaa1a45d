"""`processes=N`: the settings that are totals, of which each process takes an equal share."""

from operator import attrgetter

from rlrun.config import registry
from rlrun.config.trees import Tree, lookup, replaced
from rlrun.errors import Refusal
from rlrun.settings.base import parse_count
from rlrun.settings.run import RunSettings
from rlrun.settings.teams import TeamSettings
from rlrun.system.torchrun import torchrun_place

_TOTALS = ("env.num_envs", "algo.batch_size")


def with_even_shares(config: Tree, typed: set[str], notes: list[str]) -> Tree:
    """A new run's config, in which the totals that were not `typed` are rounded up to multiples of `processes`.

    Under torchrun, that is by default the number of processes that it has started.
    """
    if (place := torchrun_place()) and "processes" not in typed and config.get("processes") == 1:
        config = config | {"processes": place.count}
    processes = _count(config.get("processes"))
    for key in (key for key in _TOTALS if processes and key not in typed):
        if (total := _count(lookup(config, key))) % processes:
            config = replaced(config, key, even := total + -total % processes)
            notes.append(f"{key} is raised from {total} to {even}, which {processes} processes can share equally.")
    return config


def _count(written: object) -> int:
    """0 for what is not a count, which validation deals with."""
    try:
        return max(parse_count(written), 0)
    except ValueError:
        return 0


def check_shares(settings: RunSettings) -> None:
    """Refuse a run that cannot be shared out among its processes."""
    if (processes := settings.processes) == 1:
        return
    asked = f"processes={processes}"
    if not settings.algo.is_data_parallel:
        names = [name for name, entry in registry.algorithms().items() if entry.settings.is_data_parallel]
        raise Refusal(
            f"{asked}: algo={settings.algo.name} trains in one process. Use that, or algo={', '.join(names)}."
        )
    if isinstance(settings.env, TeamSettings):
        raise Refusal(f"{asked}: the agents of env={settings.env.name} come and go, so they need a single process.")
    for key in settings.other_runs().keys() & {"data", "replay.prefill"}:
        raise Refusal(f"{asked}: {key} fills one replay, and each process has its own. Use processes=1.")
    if settings.device.startswith("cuda:"):
        raise Refusal(f"{asked}: each takes its own GPU. Use device=cuda, and choose them with CUDA_VISIBLE_DEVICES.")
    for key, total in _totals(settings).items():
        if total % processes:
            even = total + -total % processes
            raise Refusal(f"{asked} cannot share {key}={total} equally. It is their total; use {key}={even}.")


def share_of(settings: RunSettings) -> RunSettings:
    """The settings that one process builds its envs and its algorithm from."""
    if (processes := settings.processes) == 1:
        return settings
    shares = {key: total // processes for key, total in _totals(settings).items()}
    for key in ("replay.capacity", "env.workers"):
        if total := lookup(settings.plain(), key):
            shares[key] = -(-total // processes)
    for key, share in shares.items():
        settings = settings.replacing(key, share)
    return settings


def _totals(settings: RunSettings) -> dict[str, int]:
    has_batches = isinstance(getattr(settings.algo, "batch_size", None), int)
    return {key: attrgetter(key)(settings) for key in _TOTALS if has_batches or key != "algo.batch_size"}
