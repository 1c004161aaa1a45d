import pytest

import rlrun
from rlrun.config.compose import Composer
from rlrun.config.shares import share_of


def compose(overrides):
    return Composer().compose(overrides.split())


def test_totals_are_shared_out_and_defaults_are_rounded_up():
    composition = compose("algo=sac env=pendulum preset=none processes=3 replay.capacity=1000")
    total, share = composition.settings, share_of(composition.settings)
    assert (total.env.num_envs, total.algo.batch_size) == (3, 258)
    assert (share.env.num_envs, share.algo.batch_size, share.replay.capacity) == (1, 86, 334)
    assert "algo.batch_size is raised from 256 to 258, which 3 processes can share equally." in composition.notes


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        *[(f"algo={name}", f"algo={name} trains in one process") for name in ("trpo", "acktr", "reinforce", "pqn")],
        ("algo=bc data=tests/discrete-v0 env=cartpole", "algo=bc trains in one process"),
        ("env.num_envs=3", "use env.num_envs=4"),
        ("algo.batch_size=33", "use algo.batch_size=34"),
        ("algo=dqn replay.prefill=other", "replay.prefill fills one replay"),
        ("device=cuda:1", "CUDA_VISIBLE_DEVICES"),
    ],
)
def test_what_cannot_be_shared_is_refused(overrides, words):
    with pytest.raises(rlrun.Refusal, match=words):
        compose(f"processes=2 {overrides}")


def test_torchrun_sets_the_number_and_refuses_another_or_a_sweep(project, monkeypatch):
    place = {"TORCHELASTIC_RUN_ID": "x", "RANK": "0", "WORLD_SIZE": "4", "LOCAL_RANK": "0", "LOCAL_WORLD_SIZE": "2"}
    for name, value in place.items():
        monkeypatch.setenv(name, value)
    assert compose("").settings.processes == 4
    with pytest.raises(rlrun.Refusal, match="torchrun has started 4 processes, and this run has processes=2"):
        rlrun.train(["processes=2", "tracking.uri=none"])
    with pytest.raises(rlrun.Refusal, match="not a sweep"):
        rlrun.sweep(["tracking.uri=none"], over={"seed": [1, 2]})
    assert not (project / "runs").exists()
