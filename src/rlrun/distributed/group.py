"""The connection between a run's processes, on the backends of torch.distributed."""

import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from rlrun.errors import RunFailure
from rlrun.kernels.graph import recording_threads
from rlrun.ranks import Ranks

T = TypeVar("T")

TIMEOUT = timedelta(minutes=30)  # for a process that hangs, or a machine that falls silent; a death shows at once
_LENGTH_BYTES, _SHORT_MESSAGE = 8, 1024
_CAUSE = "cause"

_groups: dict[int, "Group"] = {}  # by a number, since an operator cannot take an object

# As an operator it is a part of whatever step calls it, which is still compiled whole.
_library = torch.library.Library("rlrun", "DEF")
_library.define("add_up_(Tensor(a!) values, int group) -> ()")


def _add_up(values: Tensor, group: int) -> None:
    if not recording_threads:  # A recording is undone, and the other processes may have no need of one.
        _groups[group].add_up(values)


_library.impl("add_up_", _add_up, "CompositeExplicitAutograd")
_add_up_in_place = torch.ops.rlrun.add_up_


@contextmanager
def _polite_threads() -> Iterator[None]:
    """Threads that start in the block will not pre-empt others when they wake.

    gloo's listener would otherwise take a busy core from the very thread that holds its lock, and spin there for a
    whole time slice. That makes an exchange several times slower.
    """
    is_changed = False
    with suppress(AttributeError, OSError):  # Only Linux has this policy, and a sandbox may forbid it.
        if os.sched_getscheduler(0) == os.SCHED_OTHER:
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
            is_changed = True
    try:
        yield
    finally:
        if is_changed:
            os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


class LostProcess(RunFailure):
    """Another process of the run has failed or died."""


class Group(Ranks):
    """`Ranks` that meet through `store`. It uses none of torch.distributed's global state, which is the caller's."""

    def __init__(self, store: dist.Store, rank: int, count: int) -> None:
        self.rank, self.count = rank, count
        self.describe_loss: Callable[[], str | None] = lambda: None  # what the launcher knows of a death
        self._store, self._number = store, id(self)
        with self._watching(), _polite_threads():
            self._backends: dict[str, Any] = {
                "cpu": dist.ProcessGroupGloo(dist.PrefixStore("gloo", store), rank, count, TIMEOUT)
            }
        _groups[self._number] = self

    def use_gpus(self, has_own_gpu: bool) -> None:
        """Exchange GPU tensors with NCCL, unless processes share a GPU, which it does not allow. All must call it."""
        if all(self.gather(has_own_gpu and dist.is_nccl_available())):
            store = dist.PrefixStore("nccl", self._store)
            self._backends["cuda"] = dist.ProcessGroupNCCL(
                store, self.rank, self.count, dist.ProcessGroupNCCL.Options()
            )

    def average(self, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
        if not tensors:
            return tensors
        flat = torch.cat([tensor.detach().reshape(-1) for tensor in tensors])  # One message is far quicker than many.
        _add_up_in_place(flat, self._number)
        parts = (flat / self.count).split([tensor.numel() for tensor in tensors])
        return [part.view(tensor.shape).to(tensor.dtype) for part, tensor in zip(parts, tensors, strict=True)]

    def add_up(self, values: Tensor) -> None:
        """Replace a contiguous tensor by its sum over the processes."""
        with self._watching():
            if values.device.type in self._backends:
                self._backends[values.device.type].allreduce([values]).wait()
            else:
                self._backends["cpu"].allreduce([on_cpu := values.cpu()]).wait()
                values.copy_(on_cpu)

    def gather(self, value: T) -> list[T]:
        """Short values take one exchange. It also tells their lengths, for a second if any is longer."""
        message = pickle.dumps(value)
        message = len(message).to_bytes(_LENGTH_BYTES) + message
        rows = self._exchange(message, _SHORT_MESSAGE)
        if (longest := _LENGTH_BYTES + max(int.from_bytes(row[:_LENGTH_BYTES]) for row in rows)) > _SHORT_MESSAGE:
            rows = self._exchange(message, longest)
        return [value if rank == self.rank else pickle.loads(row[_LENGTH_BYTES:]) for rank, row in enumerate(rows)]

    def _exchange(self, message: bytes, size: int) -> list[bytes]:
        own = torch.frombuffer(bytearray(message[:size].ljust(size)), dtype=torch.uint8)
        rows = torch.empty(self.count, size, dtype=torch.uint8)
        with self._watching():
            self._backends["cpu"].allgather([list(rows)], [own]).wait()
        return [row.tobytes() for row in rows.numpy()]

    def close(self, cause: str | None = None) -> None:
        """Leave the group. Any process that still waits for this one fails, with the first `cause` that was given."""
        if cause and self._backends:
            with suppress(RuntimeError):
                self._store.compare_set(_CAUSE, "", f"Process {self.rank} of the run failed. {cause}")
        if nccl := self._backends.get("cuda"):
            nccl.abort()
        self._backends = {}
        _groups.pop(self._number, None)

    @contextmanager
    def _watching(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            self._backends = {}  # which passes the news on to those that wait for this process
            raise LostProcess(
                self._cause() or f"Another process of the run died or cannot be reached: {error}"
            ) from None

    def _cause(self) -> str | None:
        with suppress(RuntimeError):
            if self._store.check([_CAUSE]):
                return self._store.get(_CAUSE).decode()
        return self.describe_loss()
