"""Writes a translated Zoo entry as an experiment file, and checks that rlrun accepts it."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import gymnasium as gym

from rlrun.config.compose import Composer
from rlrun.config.library import GROUPS
from rlrun.config.references import escaped
from rlrun.config.trees import Tree, merge, nest
from rlrun.config.yaml_files import dump
from rlrun.errors import Refusal
from rlrun.reports.text import printable
from rlrun.zoo.algorithms import HYPERPARAMETERS, Values
from rlrun.zoo.entry import Entry
from rlrun.zoo.envs import env_values
from rlrun.zoo.policies import policy_values


@dataclass(frozen=True)
class Experiment:
    """The text of an experiment file, and a line for each setting of the entry that it lacks."""

    text: str
    not_carried_over: list[str]


def translate(entry: Entry, algo: str, env_id: str, origin: str) -> Experiment:
    """The experiment that trains as the Zoo's `algo` would with this entry. `origin` is for its first comment."""
    if "n_timesteps" not in entry:
        raise Refusal("It has no n_timesteps, which the Zoo needs too. Add it.")
    values: Values = {"algo": algo.removesuffix("_lstm"), "preset": "none", "steps": entry.number("n_timesteps", 0)}
    if "seed" in entry:
        values["seed"] = entry.number("seed", 0)
    values |= env_values(entry, env_id)
    values |= HYPERPARAMETERS[algo](entry, values["env.num_envs"])
    rollout_steps = values.get("algo.rollout_steps") or values.get("algo.train_every", 0) // values["env.num_envs"]
    values |= policy_values(entry, algo, rollout_steps)
    if "env.id" in values and ":" not in env_id and env_id not in gym.registry:
        why = "Gymnasium has no such id; give env=ID for a newer version, or env=module:ID to import its package"
        entry.drop("env", env_id, why)
    lacking = list(map(printable, entry.not_carried_over()))
    comments = [
        "@package _global_",
        printable(f"From {origin}. What it leaves unsaid has Stable-Baselines3's default."),
    ]
    comments += [*["Not carried over:"] * bool(lacking), *(f"  {line}" for line in lacking)]
    text = "".join(f"# {comment}\n" for comment in comments) + dump(escaped(_as_tree(values)))
    _check(text, ["env.game=pong"] if env_id == "atari" else [])
    return Experiment(text, lacking)


def _as_tree(values: Values) -> Tree:
    tree: Tree = {"defaults": [{f"override /{group}": values[group]} for group in GROUPS if group in values]}
    for key, value in values.items():
        if key not in GROUPS:
            tree = merge(tree, nest(key, value))
    return tree


def _check(text: str, overrides: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "experiment/entry.yaml")).parent.mkdir()
        file.write_text(text, encoding="utf-8")
        Composer([Path(folder)]).compose(["experiment=entry", *overrides])
