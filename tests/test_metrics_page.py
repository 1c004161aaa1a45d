"""docs/metrics.md lists every metric that a run logs, and says truly which algorithms log it."""

import re
from pathlib import Path
from typing import NamedTuple

import pytest
from commands import metrics
from every_algorithm import CASES, quick

from rlrun.config.registry import ALGORITHMS

PAGE = Path(__file__).parents[1] / "docs/metrics.md"
SEPARATE_CRITIC = "algo.shared=false algo.critic_epochs=3"
# The settings under which an algorithm logs more than it does by default.
VARIANTS = {
    "ppo": [f"{SEPARATE_CRITIC} algo.value_clip=0.2 optimizer.critic.lr=0.01 eval.both=true"],
    "mappo": [f"{SEPARATE_CRITIC} algo.value_clip=0.2"],
    "a2c": [SEPARATE_CRITIC, "env=tiny_envs:Dot-v0 env.pixels=6 env.info_keys=[is_success]"],
    "sil": [SEPARATE_CRITIC],
    "dqn": ["algo.selector=softmax replay=prioritized"],
    "dqn_ensemble": ["algo.selector=softmax", "algo.selector=tuned_softmax"],
    "qrdqn": ["algo.selector=softmax"],
    "iqn": ["algo.selector=softmax"],
    "rainbow": ["algo.selector=softmax"],
    "sarsa": ["algo.selector=softmax"],
    "vae": ["algo.predict=next_frame algo.loss=capacity"],
}


class Row(NamedTuple):
    pattern: str
    algorithms: set[str]
    must_appear: bool  # False for "all; if ...", which would take a run of every algorithm under that condition


def documented_rows():
    for name, logged_by in re.findall(r"^\| `(\w+/[\w/]+)` \| (.*?) \|", PAGE.read_text(), re.MULTILINE):
        who, _, condition = logged_by.partition(";")
        named, for_all = set(re.findall(r"`(\w+)`", who)), who.startswith("all")
        assert named <= ALGORITHMS.keys(), name
        algorithms = ALGORITHMS.keys() - named if for_all else named
        yield Row(re.sub("[A-Z]+", r"\\w+", name), algorithms, must_appear=not (for_all and condition))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_the_page_lists_what_an_algorithm_logs(train, algorithm):
    runs = [overrides for case, overrides in CASES.items() if case.startswith(f"{algorithm}-")]
    runs += [f"{quick(algorithm, 'discrete')} {variant}" for variant in VARIANTS.get(algorithm, [])]
    folders = [train(f"{overrides} fast=false").run_dir for overrides in runs]
    logged = {name for folder in folders for row in metrics(folder, timings=True) for name in row} - {"step", "time"}

    rows = [row for row in documented_rows() if algorithm in row.algorithms]
    undocumented = {name for name in logged if not any(re.fullmatch(row.pattern, name) for row in rows)}
    never_logged = {row.pattern for row in rows if row.must_appear} - logged
    assert not (undocumented or never_logged), (
        f"undocumented: {sorted(undocumented)}; not logged: {sorted(never_logged)}"
    )
