import json
import os
import signal
import subprocess
import sys
import time

import gymnasium as gym
import numpy as np
import psutil
import pytest
from commands import wait_for

from rlrun.envs.base import NotRestorable
from rlrun.errors import Refusal, RunFailure

# No __main__ guard, and an env that only this script knows. It hangs, holding the GIL, on its second step.
SCRIPT = """
import json, sys
import gymnasium as gym
from rlrun.envs import make_envs
from rlrun.settings.env import EnvSettings

class Own(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        return 0, {}

    def step(self, action):
        if action:
            print("stuck", flush=True)
            sum(range(10**12))
        return 0, float("torch" in sys.modules), False, False, {}

gym.register("Own-v0", Own)
envs = make_envs(EnvSettings(**json.loads(sys.argv[1])))
envs.reset({0: 0})
print("torch" if envs.step([0]).reward[0] else "light", flush=True)
envs.step([1])
"""


@pytest.fixture
def new_children():
    before = set(psutil.Process().children())
    return lambda: set(psutil.Process().children()) - before


def test_workers_change_no_result_and_share_the_saved_state(make, play, new_children):
    options = {"id": "tiny_envs:Counter-v0", "kwargs": {"length": 7}, "num_envs": 3, "frame_stack": 2}
    local, shared = make(**options), make(**options, workers=2)
    for envs in (local, shared):
        envs.reset({0: 0, 1: 1, 2: 2})
        play(envs, 3)
    np.testing.assert_equal(shared.reset({2: 5}), local.reset({2: 5}))
    for child in new_children():
        child.send_signal(signal.SIGINT)
        child.send_signal(signal.SIGTERM)
    assert play(shared, 30) == play(local, 30)
    np.testing.assert_equal(shared.state_dict(), local.state_dict())
    play(local, 4)
    shared.load_state_dict(local.state_dict())
    assert play(shared, 30) == play(local, 30)
    assert len(new_children()) == 2
    shared.close()
    assert not new_children()


@pytest.mark.parametrize(
    ("fault", "workers", "message"),
    [
        ("raise", 0, r"(?s)env 0 failed in step.*tiny_envs\.py.*the gearbox fell out"),
        ("raise", 1, r"(?s)env 0 failed in step.*tiny_envs\.py.*the gearbox fell out"),
        ("exit", 1, "env 0 to env 1 exited with status 3"),
        ("hang", 1, "did not answer within 1 s.*env.worker_timeout"),
    ],
)
def test_faults_name_the_env_and_leave_no_process(make, play, new_children, fault, workers, message):
    kwargs = {"at": 3, "fault": fault}
    envs = make("tiny_envs:Faulty-v0", kwargs=kwargs, num_envs=2, workers=workers, worker_timeout=1)
    envs.reset({0: 0, 1: 1})
    with pytest.raises(RunFailure, match=message):
        play(envs, 3)
    envs.close()
    assert not new_children()


def test_a_refusal_in_a_worker_reaches_the_parent(make, new_children):
    with pytest.raises(Refusal, match="Did you mean length"):
        make("tiny_envs:Counter-v0", kwargs={"lenght": 7}, workers=1)
    assert not new_children()


def test_workers_go_on_after_a_failed_restore(make, play):
    envs = make("tiny_envs:Unrestorable-v0", num_envs=2, workers=2)
    envs.reset({0: 0, 1: 1})
    with pytest.raises(NotRestorable):
        envs.load_state_dict(envs.state_dict())
    envs.reset({0: 0, 1: 1})
    assert [episode.env_index for episode in play(envs, 10)[-1][-1]] == [0, 1]


def test_a_stuck_worker_dies_with_a_killed_parent(settings, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(SCRIPT)
    command = [sys.executable, script, json.dumps(settings("Own-v0", workers=1).plain())]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as parent:
        try:
            assert [parent.stdout.readline(), parent.stdout.readline()] == ["light\n", "stuck\n"]
            [worker] = psutil.Process(parent.pid).children()
        finally:
            parent.kill()
    for _ in range(200):
        try:
            if worker.status() == psutil.STATUS_ZOMBIE:
                return
        except psutil.NoSuchProcess:
            return
        time.sleep(0.05)
    worker.kill()
    pytest.fail("the worker outlived its parent")


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("ending", ["closed", "dies"])
def test_what_an_env_started_ends_with_its_worker(make, tmp_path, ending):  # case 49
    envs = make("everyday_envs:Launcher-v0", kwargs={"path": str(tmp_path / "ids")}, workers=1)
    envs.reset({0: 0})
    ids = [int(word) for word in (tmp_path / "ids").read_text().split()]
    os.kill(ids[0], signal.SIGHUP)
    envs.step([0])
    assert not any(map(is_gone, ids))
    if ending == "dies":
        with pytest.raises(RunFailure, match="was killed by signal 9"):
            envs.step([1])
    envs.close()
    assert all(map(is_gone, ids))


def test_what_an_env_started_ends_with_a_killed_parent(settings, tmp_path):  # case 49
    options = settings("everyday_envs:Launcher-v0", kwargs={"path": str(tmp_path / "ids")}, workers=1)
    script = (
        "import os, sys; from rlrun.envs import EnvSettings, make_envs;"
        "envs = make_envs(EnvSettings.model_validate_json(sys.argv[1])); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script, options.model_dump_json()]).returncode == -9
    ids = [int(word) for word in (tmp_path / "ids").read_text().split()]
    wait_for(lambda: all(map(is_gone, ids)), 60)


@pytest.mark.skipif(not hasattr(os, "memfd_create"), reason="only Linux has such memory")
def test_observations_come_through_memory_that_has_no_name_to_leave_behind(make, new_children):
    envs = make(id="tiny_envs:Counter-v0", kwargs={"length": 7}, num_envs=3, workers=2)
    obs = envs.reset({0: 0, 1: 1, 2: 2})
    assert envs.step([0, 0, 0]).obs["vector"] is obs["vector"] and not obs["vector"].flags.owndata

    workers = [worker for supervisor in new_children() for worker in supervisor.children()]
    for process in (psutil.Process(), *workers):
        shared = [each.path for each in process.memory_maps(grouped=False) if each.perms == "rw-s"]
        assert any(path.startswith("/memfd:rlrun-envs") for path in shared)
        assert process == psutil.Process() or not any(path.startswith("/dev/shm") for path in shared)
    assert len(workers) == 2


def test_copies_whose_spaces_differ_between_workers_are_refused(make, new_children, monkeypatch):
    def of_its_own_size():
        env = gym.make("CartPole-v1").unwrapped
        env.observation_space = gym.spaces.Box(0, 1, (np.random.randint(1, 10_000),))
        return env

    monkeypatch.setitem(gym.registry, "Sized-v0", gym.envs.registration.EnvSpec("Sized-v0", of_its_own_size))
    with pytest.raises(Refusal, match="Env 1 has other spaces than env 0"):
        make(id="Sized-v0", num_envs=2, workers=2)
    assert not new_children()


def test_workers_share_memory_under_a_python_without_memfd_create(train, monkeypatch):
    overrides = "env=cartpole preset=none steps=32 algo.rollout_steps=8 env.num_envs=2 fast=false"
    alone = train(overrides)
    monkeypatch.delattr("os.memfd_create", raising=False)
    assert train(f"{overrides} env.workers=1").summary["weights_sha256"] == alone.summary["weights_sha256"]
