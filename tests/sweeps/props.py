"""An env and callbacks that make a sweep's jobs behave in known ways. Name one as `sweeps.props.Pause`."""

import ctypes
import os
import resource
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from tiny_envs import Tiny, registered

import rlrun

# The smallest run that still learns in several updates.
SMALL = (
    "env=gym env.id=tiny_envs:Ragged-v0 steps=128 algo.rollout_steps=16 algo.batch_size=16 algo.epochs=1 "
    "model.hidden=[8] eval.every=0 eval.episodes=1 fast=false"
)


def calling(name):
    return f"callbacks=[sweeps.props.{name}]"


def started_seeds(cwd):
    """The seed of each start of a job with one of these callbacks, in order."""
    return [int(word) for word in Path(cwd, "starts").read_text().split()]


class Noted(rlrun.Callback):
    def on_start(self, trainer):
        self.seed, self.is_resumed = trainer.settings.seed, trainer.step > 0
        with Path("starts").open("a") as starts:
            starts.write(f"{self.seed}\n")


class Pause(Noted):
    """Halfway through its first start, a job makes the file paused-SEED and waits to be interrupted."""

    def on_iteration(self, trainer, metrics):
        if not self.is_resumed and trainer.step == trainer.settings.steps // 2 and not Path("go").exists():
            Path(f"paused-{self.seed}").touch()
            while not trainer._cues.is_interrupted:
                time.sleep(0.05)


class Trouble(Noted):
    """A job raises if there is a file raise-SEED, and is killed if there is a file kill-SEED."""

    def on_iteration(self, trainer, metrics):
        if Path(f"raise-{self.seed}").exists():
            raise RuntimeError("the [bold]gearbox[/bold] fell out")
        if Path(f"kill-{self.seed}").exists():
            os.kill(os.getpid(), signal.SIGKILL)


class Meet(rlrun.Callback):
    """Ends only if `count` jobs are under way at once. Notes the job's cores and working folder."""

    def __init__(self, place, count):
        self.place, self.count = Path(place), count

    def on_start(self, trainer):
        (self.place / f"met-{Path(trainer.settings.run_dir).name}").write_text(
            f"{os.environ['RLRUN_CORES']} {Path.cwd()}"
        )
        deadline = time.monotonic() + 180
        while len(list(self.place.glob("met-*"))) < self.count:
            assert time.monotonic() < deadline, "the other jobs never came"
            time.sleep(0.05)


@registered
class Payout(Tiny):
    """One step, which pays what `Worth` sets."""

    reward = 0.0

    def play(self, action):
        return Payout.reward, True, False


class Worth(Noted):
    """A run scores 10 times its algo.gamma. With 0.1 it is lucky on seeds 0 and 1, and with 0.2 it fails."""

    def on_start(self, trainer):
        super().on_start(trainer)
        gamma = trainer.settings.algo.gamma
        if gamma == 0.2:
            raise RuntimeError("this trial diverged")
        Payout.reward = 100.0 if gamma == 0.1 and self.seed < 2 else 10 * gamma


class Cramped(Noted):
    """If there is a file `cramped`, the job can write to no file once it has started."""

    def on_start(self, trainer):
        super().on_start(trainer)
        if Path("cramped").exists():
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))


class FillDisk(rlrun.Callback):
    """The first job to train fills the folder `disk`."""

    def on_iteration(self, trainer, metrics):
        with suppress(OSError):
            Path("filled").touch(exist_ok=False)
            Path("disk/ballast").write_bytes(bytes(2**24))


class Hang(Noted):
    """Starts a process, makes the file hung-SEED, and then hangs in native code that no signal interrupts."""

    def on_iteration(self, trainer, metrics):
        subprocess.Popen(["sleep", "600"], start_new_session=True)
        Path(f"hung-{self.seed}").touch()
        while True:
            ctypes.PyDLL(None).pause()


@registered
class NeverReady(Tiny):
    def __init__(self):
        Path("hung-1").touch()
        time.sleep(600)


class TimeLimit(Noted):
    """Warns its submitit task of the time limit at every iteration, as submitit's local controller would."""

    def on_iteration(self, trainer, metrics):
        if trainer.step < trainer.settings.steps:
            os.kill(os.getppid(), signal.SIGUSR2)
            while not trainer._cues.is_interrupted:
                time.sleep(0.05)


@registered
class Priced(Tiny):
    """One step, which pays the number in a file. It ignores `out`."""

    def __init__(self, price_file, out):
        super().__init__()
        self.price = float(Path(price_file).read_text())

    def play(self, action):
        return self.price, True, False


class Fail(Noted):
    """A job raises at step 48, unless there is a file `go`."""

    def on_iteration(self, trainer, metrics):
        if trainer.step >= 48 and not Path("go").exists():
            raise RuntimeError("the node was lost")
