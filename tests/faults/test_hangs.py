"""However the user's code hangs or leaves, the run ends in a bounded time, says how, and leaves no process."""

import os
import pty
import signal
import subprocess
import sys

import psutil
import pytest
from commands import PATIENCE, RLRUN, command, start, summary, wait_for
from every_algorithm import CASES

import rlrun

PPO = f"{CASES['ppo-discrete']} run_dir=run tracking.uri=none eval.every=0 eval.episodes=1"
HANGING = """
import ctypes, pathlib, subprocess, time
import gymnasium as gym
import rlrun
from gymnasium.envs.classic_control import CartPoleEnv

def hang(how):
    simulator = subprocess.Popen(["sleep", "600"])
    pathlib.Path("hung").write_text(str(simulator.pid))
    while how == "python":
        try:
            time.sleep(600)
        except Exception:
            pass
    while True:  # in C, holding the interpreter's lock, and deaf to signals
        ctypes.PyDLL(None).system(b"sleep 600")

class Hanging(CartPoleEnv):
    evaluating = False

    def __init__(self, how="python", when="training"):
        super().__init__()
        self.how, self.when = how, when

    def step(self, action):
        if Watch.step >= 96 and self.when == ("training" if self in Watch.trained_on else "evaluation"):
            hang(self.how)
        if Watch.step == 0:
            Watch.trained_on.append(self)
        return super().step(action)

class Watch(rlrun.Callback):
    step, trained_on = 0, []

    def on_iteration(self, trainer, metrics):
        Watch.step = trainer.step

gym.register("Hanging-v0", Hanging, max_episode_steps=20)
"""
# The real command, with less patience.
IMPATIENT = (
    "import sys; from rlrun.system import watchdog; watchdog.STALL_SECONDS, watchdog.SILENCE_SECONDS = 2, 8; "
    "from rlrun.cli import main; sys.exit(main())"
)


def is_gone(process):
    try:
        return process.status() == "zombie"
    except psutil.NoSuchProcess:
        return True


def sharing(pipe):
    """The processes whose standard error is this pipe."""
    name = f"pipe:[{os.fstat(pipe.fileno()).st_ino}]"
    found = psutil.process_iter(["pid", "ppid", "status", "create_time", "cmdline"])
    return [each.info for each in found if os.path.realpath(f"/proc/{each.pid}/fd/2").endswith(name)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "exit_status", "saved_step"),
    [
        ("", 143, 64),
        ("env.kwargs.when=evaluation eval.every=96", 143, 96),
        ("env.kwargs.how=native", -signal.SIGKILL, 64),
    ],
)
def test_sigterm_ends_a_run_whose_env_hangs(project, options, exit_status, saved_step):  # case 49
    (project / "hanging.py").write_text(HANGING)
    arguments = f"{PPO} env=hanging:Hanging-v0 callbacks=[hanging.Watch] checkpoint.every=64 {options}".split()
    with subprocess.Popen([sys.executable, "-c", IMPATIENT, *arguments], stderr=subprocess.PIPE, text=True) as process:
        wait_for((project / "hung").exists)
        family = psutil.Process(process.pid).children(recursive=True)
        process.terminate()
        try:
            said = process.communicate(timeout=PATIENCE)[1]
        except subprocess.TimeoutExpired:
            pytest.fail(
                f"The run's exit status is {process.poll()}, and these hold its stderr: {sharing(process.stderr)}"
            )
    assert process.returncode == exit_status and "stuck" in said and "Traceback" not in said
    wait_for(lambda: all(map(is_gone, family)))
    assert rlrun.load("run").step == saved_step and summary("run")["status"] == "interrupted"


@pytest.mark.slow
def test_a_closed_terminal_saves_a_checkpoint(project):  # case 49
    ours, theirs = pty.openpty()
    process = subprocess.Popen([RLRUN, *PPO.split(), "steps=1G", "log.every=32"], stdout=theirs, stderr=theirs)
    os.close(theirs)
    wait_for(lambda: b"steps/s" in os.read(ours, 4096))
    os.close(ours)
    process.send_signal(signal.SIGHUP)
    assert process.wait(PATIENCE) == 129
    assert summary("run")["status"] == "interrupted" and rlrun.load("run").step == summary("run")["steps"] > 0


@pytest.mark.slow
def test_under_nohup_a_hangup_changes_nothing(project):  # case 49
    process = start(
        f"{PPO} steps=1G checkpoint.every=320", preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)
    )
    steps = wait_for(lambda: summary("run").get("steps"))
    process.send_signal(signal.SIGHUP)
    wait_for(lambda: summary("run")["steps"] > steps + 3200 or process.poll() is not None)
    process.terminate()
    process.communicate(timeout=PATIENCE)
    assert process.returncode == 143


@pytest.mark.parametrize(
    ("code", "override", "exit_status", "status"),
    [
        ("class Own(rlrun.Callback):\n def on_iteration(self, *_): sys.exit()", "callbacks=[own.Own]", 1, "failed"),
        ("class Own(rlrun.PPO):\n def __init__(self, *_): sys.exit(0)", "algo._target_=own.Own", 2, None),
    ],
)
def test_sys_exit_in_own_code_is_a_failure(project, code, override, exit_status, status):  # case 48
    (project / "own.py").write_text(f"import sys, rlrun\n{code}")
    assert 'own.py", line 3' in command(f"{PPO} {override}", expect=exit_status).stderr
    assert summary("run").get("status") == status
