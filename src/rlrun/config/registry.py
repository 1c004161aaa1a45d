"""What each option of a group builds. Classes are named, not imported, so that the table loads without torch."""

import functools
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Generic, TypeVar

from rlrun.errors import Refusal, suggest
from rlrun.importing import import_object
from rlrun.settings import (
    distributional,
    hindsight,
    model,
    off_policy,
    offline,
    on_policy,
    optimizer,
    pqn,
    replay,
    residual_models,
    sac_family,
    td7,
    teams,
    vae,
)
from rlrun.settings.base import Part

S = TypeVar("S", bound=Part)

ENTRY_POINT_GROUP = "rlrun.algorithms"


@dataclass(frozen=True)
class Entry(Generic[S]):
    """One option of a config group: the class that it builds, and the class that validates its keys."""

    target: str | None  # the import path of what is built
    settings: type[S]
    config_dir: Path | None = None  # for an entry point: the folder that holds its algo/<name>.yaml


ALGORITHMS: dict[str, Entry[Any]] = {
    "ppo": Entry("rlrun.algorithms.ppo.PPO", on_policy.PPOSettings),
    "mappo": Entry("rlrun.algorithms.ppo.PPO", teams.MAPPOSettings),
    "a2c": Entry("rlrun.algorithms.a2c.A2C", on_policy.A2CSettings),
    "vpg": Entry("rlrun.algorithms.a2c.A2C", on_policy.A2CSettings),
    "reinforce": Entry("rlrun.algorithms.reinforce.Reinforce", on_policy.ReinforceSettings),
    "trpo": Entry("rlrun.algorithms.trpo.TRPO", on_policy.TRPOSettings),
    "acktr": Entry("rlrun.algorithms.acktr.ACKTR", on_policy.ACKTRSettings),
    "acer": Entry("rlrun.algorithms.acer.ACER", on_policy.ACERSettings),
    "sil": Entry("rlrun.algorithms.sil.SIL", on_policy.SILSettings),
    "qac": Entry("rlrun.algorithms.qac.QAC", off_policy.QACSettings),
    "sarsa": Entry("rlrun.algorithms.sarsa.SARSA", off_policy.ValueSettings),
    "dqn": Entry("rlrun.algorithms.dqn.DQN", off_policy.DQNSettings),
    "dqn_ensemble": Entry("rlrun.algorithms.dqn.DQN", off_policy.EnsembleSettings),
    "pqn": Entry("rlrun.algorithms.pqn.PQN", pqn.PQNSettings),
    "qrdqn": Entry("rlrun.algorithms.qrdqn.QRDQN", distributional.QRDQNSettings),
    "iqn": Entry("rlrun.algorithms.iqn.IQN", distributional.IQNSettings),
    "rainbow": Entry("rlrun.algorithms.rainbow.Rainbow", distributional.RainbowSettings),
    "ddpg": Entry("rlrun.algorithms.td3.TD3", off_policy.TD3Settings),
    "td3": Entry("rlrun.algorithms.td3.TD3", off_policy.TD3Settings),
    "td7": Entry("rlrun.algorithms.td7.TD7", td7.TD7Settings),
    "sac": Entry("rlrun.algorithms.sac.SAC", off_policy.SACSettings),
    "tqc": Entry("rlrun.algorithms.tqc.TQC", sac_family.TQCSettings),
    "crossq": Entry("rlrun.algorithms.crossq.CrossQ", sac_family.CrossQSettings),
    "bc": Entry("rlrun.algorithms.bc.BC", offline.BCSettings),
    "td3_bc": Entry("rlrun.algorithms.td3_bc.TD3BC", offline.TD3BCSettings),
    "iql": Entry("rlrun.algorithms.iql.IQL", offline.IQLSettings),
    "vae": Entry("rlrun.algorithms.vae.VAE", vae.VAESettings),
}

MODELS: dict[str, Entry[Any]] = {
    "auto": Entry("rlrun.models.cnn.automatic", model.AutoSettings),
    "mlp": Entry("rlrun.models.mlp.MLP", model.ModelSettings),
    "cnn": Entry("rlrun.models.cnn.CNN", model.CNNSettings),
    "two_tower": Entry("rlrun.models.cnn.CNN", model.TwoTowerSettings),
    "simba": Entry("rlrun.models.simba.Simba", residual_models.SimbaSettings),
    "impala": Entry("rlrun.models.impala.Impala", residual_models.ImpalaSettings),
    "lstm": Entry("rlrun.models.recurrent.LSTM", model.RecurrentSettings),
    "lnlstm": Entry("rlrun.models.recurrent.LayerNormLSTM", model.RecurrentSettings),
    "encoder": Entry("rlrun.models.encoder.OnLatents", model.EncoderSettings),
}

OPTIMIZERS: dict[str, Entry[Any]] = {
    "adam": Entry("rlrun.optim.rules.Adam", optimizer.AdamSettings),
    "adamw": Entry("rlrun.optim.rules.AdamW", optimizer.AdamSettings),
    "radam": Entry("rlrun.optim.rules.RAdam", optimizer.AdamSettings),
    "rmsprop": Entry("rlrun.optim.rules.RMSprop", optimizer.RMSpropSettings),
    "sgd": Entry("rlrun.optim.rules.SGD", optimizer.SGDSettings),
}

REPLAYS: dict[str, Entry[Any]] = {
    "none": Entry(None, replay.ReplaySettings),
    "uniform": Entry("rlrun.replay.uniform.UniformReplay", replay.UniformSettings),
    "prioritized": Entry("rlrun.replay.prioritized.PrioritizedReplay", replay.PrioritizedSettings),
    "disagreement": Entry("rlrun.replay.prioritized.PrioritizedReplay", replay.PrioritizedSettings),
    "hindsight": Entry("rlrun.replay.hindsight.HindsightReplay", hindsight.HindsightSettings),
    "lap": Entry("rlrun.replay.lap.LAPReplay", td7.LAPSettings),
}


@functools.cache
def algorithms() -> dict[str, Entry[Any]]:
    """The built-in algorithms, and those that installed packages add."""
    added = {}
    for point in entry_points(group=ENTRY_POINT_GROUP):
        added[point.name] = import_object(point.value, f"the {ENTRY_POINT_GROUP} entry point {point.name}")
        if not isinstance(added[point.name], Entry):
            raise Refusal(f"The {ENTRY_POINT_GROUP} entry point {point.value} is not an rlrun.config.registry.Entry.")
    return ALGORITHMS | added


def plugin_config_dirs() -> list[Path]:
    """The config folders of the algorithms that installed packages add."""
    return [entry.config_dir for entry in algorithms().values() if entry.config_dir is not None]


def _table(group: str) -> dict[str, Entry[Any]]:
    return {"algo": algorithms(), "model": MODELS, "optimizer": OPTIMIZERS, "replay": REPLAYS}[group]


def keys_of(group: str, name: str) -> set[str]:
    """The keys of a registered option; none for any other name."""
    keys = set(_table(group)[name].settings.model_fields) if name in _table(group) else set()
    return keys | {"extends"} if keys and group == "algo" else keys


def options_built_by(group: str, target: str) -> list[str]:
    """The registered options of a group whose class has this import path."""
    return [] if group == "env" else [name for name, found in _table(group).items() if found.target == target]


def entry(group: str, name: str) -> Entry[Any]:
    """The entry of a group's option. An unknown name is refused."""
    table = _table(group)
    if name not in table:
        raise Refusal(
            f"{group}.name={name} is not registered. {suggest(name, table)} "
            "An option of your own extends a built-in one through `defaults`, or has a _target_ with its own Settings."
        )
    return table[name]


def load(group: str, part: Part) -> Any:
    """The class that builds this part: the user's `_target_`, else the registered one."""
    target = getattr(part, "target", None) or entry(group, part.registered_name).target
    return target and import_object(target, f"{group}._target_")
