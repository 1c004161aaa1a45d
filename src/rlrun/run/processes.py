"""Brings together the processes of a run with `processes=N`: those of torchrun, or ones that rank 0 starts itself."""

import functools
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil

from rlrun import passed
from rlrun.config.hydra_adapter import env_override
from rlrun.errors import Refusal, RunFailure, explain, how_it_died
from rlrun.system.cores import CORES_VARIABLE, available_cores
from rlrun.system.parcels import require_sendable
from rlrun.system.process_tree import ProcessTree
from rlrun.system.torchrun import Place, torchrun_place

if TYPE_CHECKING:
    from rlrun.distributed.group import Group

_BOOTSTRAP = "import sys; sys.path[:] = sys.argv[4:]; from rlrun.run.follower import serve; serve(*sys.argv[1:4])"
_SECONDS_TO_LEAVE = 10
_runs_under_torchrun = itertools.count()  # A script may train several, which share torchrun's store.


class Processes:
    """This process's part in a run. It takes its share of the cores, and whatever it opens goes on `stack`."""

    def __init__(self, place: Place, stack: ExitStack, store_file: Path | None = None) -> None:
        self.place, self._stack, self._store_file = place, stack, store_file
        self._children: list[subprocess.Popen[bytes]] = []
        self._is_connected = False
        stack.enter_context(env_override({CORES_VARIABLE: str(max(available_cores() // place.local_count, 1))}))

    @classmethod
    def led_from_here(cls, count: int, stack: ExitStack) -> "Processes | None":
        """For rank 0: start the others, unless torchrun has. A run of one process needs nothing."""
        place = torchrun_place()
        if place and place.count != count:
            raise Refusal(f"torchrun has started {place.count} processes, and this run has processes={count}.")
        if count == 1:
            return None
        require_sendable(passed.current(), "the run's other processes", "use processes=1")
        if place:
            return cls(place, stack)
        store_file = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rlrun-")), "store")
        environment = dict(os.environ)  # They take their own share of the cores.
        processes = cls(Place(0, count, 0, count), stack, store_file)
        stack.callback(processes._end_children)
        for rank in range(1, count):
            command = [sys.executable, "-c", _BOOTSTRAP, *map(str, (rank, count, store_file, *sys.path))]
            # In a session of its own, so that Ctrl-C reaches the run once. Its input ends when this process does.
            child = subprocess.Popen(command, stdin=subprocess.PIPE, env=environment, start_new_session=True)
            processes._children.append(child)
        return processes

    def connect(self) -> "Group":
        """Wait until all have come. If this process then fails, the others learn why."""
        import torch.distributed as dist

        from rlrun.distributed.group import Group

        rank, count = self.place.rank, self.place.count
        if self._store_file is None:
            attempt = f"rlrun/{os.environ.get('TORCHELASTIC_RESTART_COUNT')}/{next(_runs_under_torchrun)}"
            group = Group(dist.PrefixStore(attempt, _torchrun_store()), rank, count)
        else:
            store = dist.FileStore(str(self._store_file))
            store.set(f"ready/{rank}", "yes")
            while not store.check([f"ready/{each}" for each in range(count)]):
                if death := self._describe_deaths(0):
                    raise RunFailure(death)
                time.sleep(0.02)
            with env_override({"GLOO_SOCKET_IFNAME": _loopback()}):  # Nothing listens to the network.
                group = Group(store, rank, count)
            group.describe_loss = lambda: self._describe_deaths(1)
        self._is_connected = True
        self._stack.enter_context(_telling_of_failure(group))
        return group

    def take_gpu(self, device: str, group: "Group") -> None:
        """Make `cuda` mean this process's own GPU."""
        import torch

        if device != "cpu":
            gpus = torch.cuda.device_count()
            self._stack.enter_context(torch.cuda.device(self.place.local_rank % gpus))
            group.use_gpus(has_own_gpu=self.place.local_count <= gpus)

    def _describe_deaths(self, patience: float) -> str | None:
        """A process's sockets close a moment before its status is known."""
        deadline = time.monotonic() + patience
        while not (dead := [(child.poll(), rank) for rank, child in enumerate(self._children, 1) if child.poll()]):
            if time.monotonic() >= deadline:
                return None
            time.sleep(0.02)
        status, rank = min(dead)  # One that a signal killed comes before those that left because of it.
        return f"Process {rank} of the run {how_it_died(status or 0)}."

    def _end_children(self) -> None:
        """Once connected, they leave by themselves when the group closes. Before that they have nothing to close."""
        deadline = time.monotonic() + _SECONDS_TO_LEAVE * self._is_connected
        for child, tree in [(child, ProcessTree(child.pid)) for child in self._children]:
            with child:
                with suppress(subprocess.TimeoutExpired):
                    child.wait(max(deadline - time.monotonic(), 0))
                tree.kill()


@contextmanager
def _telling_of_failure(group: "Group") -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        group.close(str(error) if isinstance(error, Refusal | RunFailure) else explain(error))
        raise
    group.close()


@functools.cache
def _torchrun_store() -> Any:
    import torch.distributed as dist

    return next(dist.rendezvous("env://"))[0]


def _loopback() -> str:
    return next(name for name, stats in psutil.net_if_stats().items() if "loopback" in stats.flags)
