"""Data that does not fit or is damaged is refused with the cause, by training and by `rlrun check` alike."""

import json

import gymnasium as gym
import h5py
import numpy as np
import pytest
from own_envs import Masked
from recorded_envs import Detour, Ledger
from small_data import play, save

import rlrun

LEDGER = "env=recorded_envs:Ledger-v0"


@pytest.fixture
def refused(cli, project):
    """Checks that training is refused with this cause, and leaves no run."""

    def check(overrides, cause):
        assert cause in cli(f"{overrides} tracking.uri=none fast=false steps=1 run_dir=refused", expect=2)
        assert not (project / "refused").exists()

    return check


@pytest.fixture
def ledger(minari_root):
    """The `data` folder of the data set ledger-v0."""
    save("ledger-v0", play(Ledger(), 40), like=Ledger())
    return minari_root / "ledger-v0/data"


def edit(name, change):
    def damage(folder):
        with h5py.File(folder / "main_data.hdf5", "r+") as file:
            removed = file.pop(name)
            if change is not None:
                file[name] = change(removed[()])

    return damage


def halve(name):
    return lambda folder: (folder / name).write_bytes((whole := (folder / name).read_bytes())[: len(whole) // 2])


def miscount(folder):
    file = folder / "metadata.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"total_steps": 99}))


DAMAGE = {
    "its rewards hold nan": edit("episode_1/rewards", lambda rewards: rewards * np.nan),
    "its observations hold inf": edit("episode_1/observations", lambda obs: obs + np.inf),
    "its actions hold nan": edit("episode_1/actions", lambda actions: actions * np.nan),
    "needs one more than it has steps": edit("episode_2/observations", lambda obs: obs[:-1]),
    "has shape (2,), but should have (3,)": edit("episode_2/observations", lambda obs: obs[:, :2]),
    "it has 1 actions for": edit("episode_0/actions", lambda actions: actions[:1]),
    "its episode 3 cannot be read": edit("episode_3", None),
    "its episode 0 cannot be read": halve("main_data.hdf5"),
    "is damaged: it cannot be read": halve("metadata.json"),
    "its metadata.json counts 99": miscount,
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_damaged_data_set(ledger, refused, cause):
    DAMAGE[cause](ledger)
    refused(f"algo=iql data=ledger-v0 {LEDGER} replay.capacity=99", cause)


def test_check_reads_all_of_the_data_and_reports_what_training_would_refuse(ledger, cli):
    assert "Fault: data=ledger-v0 does not fit" in cli("check data=ledger-v0 env=cartpole episodes=1", expect=1)
    assert "would leave some out" in cli("check data=ledger-v0 replay.capacity=10", expect=1)
    miscount(ledger)
    assert "Fault: data=ledger-v0 is damaged" in cli("check data=ledger-v0", expect=1)


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ("algo=bc env=pendulum", "it acts in Box(2.0, 10.0, (1,), float32), and the env in Box(-2.0, 2.0"),
        (f"algo=bc {LEDGER} env.kwargs.high=9", "and the env in Box(2.0, 9.0"),
        ("algo=dqn env=cartpole", "it observes Box(-inf, inf, (3,), float32), and the env"),
        ("algo=bc replay.capacity=10", "would leave some out. Set replay.capacity="),
        ("algo=iql algo.n_step=99", "too few for algo.n_step=99"),
        ("algo=bc data=ledger-v1", "Did you mean ledger-v0?"),
        ("algo=bc data=minari", "neither a run nor a Minari data set"),
        ("algo=bc data=null", "algo=bc needs data="),
        (f"algo=ppo {LEDGER}", "algo=ppo cannot learn from data=ledger-v0"),
        ("algo=td3", "algo=td3 learns by playing, and cannot with env=none"),
        ("algo=bc eval.episodes=5", "eval.episodes=5 needs an env"),
        ("algo=bc env.action_repeat=2", "env.action_repeat=2 needs an env"),
        ("algo=bc env.backend=tensor", "env.backend=tensor needs an env"),
        (f"algo=bc {LEDGER} env.num_envs=2", "env.num_envs=2 has no effect"),
        ("algo=bc stop.reward=1", "plays no training episodes"),
        ("algo=iql algo.learning_starts=5", "algo.learning_starts"),
        ("algo=bc algo.gamma=0.9", "algo.gamma"),
    ],
)
def test_data_that_does_not_fit_the_run(ledger, refused, overrides, cause):
    refused(f"data=ledger-v0 {overrides}", cause)


def test_discrete_data_that_cannot_be_learned_from(refused, minari_root):
    save("detour-v0", play(Detour(), 2), like=Detour())
    refused("algo=td3_bc data=detour-v0", "has discrete ones: Discrete(2). Use algo=bc, iql.")
    refused("algo=bc algo.loss=squared data=detour-v0", "needs continuous actions")
    refused("algo=iql algo.return_range=9 data=detour-v0", "needs whole episodes whose returns differ")
    edit("episode_0/actions", lambda actions: actions * 0 + 2)(minari_root / "detour-v0/data")
    refused("algo=bc data=detour-v0", "its action 2 is not in Discrete(2)")

    save("masked-v0", play(Masked(), 8, lambda obs: obs["action_mask"].argmax()), like=Masked())
    edit("episode_0/actions", lambda actions: actions * 0)(minari_root / "masked-v0/data")
    refused("algo=bc data=masked-v0", "an action that its action_mask forbids")


def test_a_data_set_whose_env_cannot_be_made_names_the_ways_out(refused, learn, monkeypatch):
    episodes = play(Ledger(), 20)
    save("wrapped-v0", episodes, env=gym.wrappers.ClipReward(gym.make("Ledger-v0"), 0, 1))
    refused("algo=bc data=wrapped-v0", "with the wrappers ClipReward")
    save("ledger-v0", episodes, env=gym.make("Ledger-v0"))
    monkeypatch.delitem(gym.registry, "Ledger-v0")
    refused("algo=bc data=ledger-v0", "as in env=recorded_envs:Ledger-v0, or learn without an env")
    assert learn("algo=bc data=ledger-v0 env=none").summary["status"] == "finished"


@pytest.mark.slow
def test_a_run_that_cannot_serve_as_data(train, learn, refused, cli, project):
    train("algo=a2c fast=false steps=8 eval.episodes=0 run_dir=a2c")
    refused("algo=bc data=a2c", "which has no replay. Name another run, or record")

    learn(f"algo=td3 {LEDGER} env.frame_stack=2 env.action_repeat=2 steps=50 run_dir=td3")
    refused(f"algo=bc data=td3 {LEDGER}", "it has env.frame_stack=2, not 1")
    refused(f"algo=bc data=td3 {LEDGER} env.frame_stack=2", "it has env.action_repeat=2, not 1")
    cli("record td3 out=repeated-v0 episodes=1")
    refused(f"algo=bc data=repeated-v0 {LEDGER}", "it has env.action_repeat=2, not 1")
    for chunk in (project / "td3/checkpoints/chunks").iterdir():
        chunk.write_bytes(b"")
    with pytest.raises(rlrun.Refusal, match=r"damaged: files of its replay|no steps in its last checkpoint"):
        learn("algo=bc data=td3")


@pytest.mark.parametrize("env", ["", LEDGER])
def test_check_describes_sound_data(cli, env):
    save("steady-v0", play(Ledger(), 5, lambda obs: np.float32([4])), like=Ledger())
    report = json.loads(cli(f"check data=steady-v0 {env} --json"))
    assert report["data"] == "5 steps; 1 episodes with a return of 20.00 +/- 0.00"
    assert report["algorithms"] == ["bc", "td3_bc", "iql"] and report["faults"] == []
    assert bool(report["returns"]) == bool(env)
