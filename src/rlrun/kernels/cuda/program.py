"""Captures a recorded step's operators in CUDA graphs, and replays them."""

import functools
import itertools
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, cast

import torch

from rlrun.kernels.cuda.operators import Operators, tensor_of
from rlrun.kernels.graph import Check, External, Graph, NotCompilableError, Role, live
from rlrun.kernels.program import AliasedStateError
from rlrun.kernels.trees import tensors_in
from rlrun.system.garbage import without_garbage_collection

Nodes = Sequence[External | Check]


class GraphProgram:
    """A step for one signature, as `Program` is on the CPU. `run` overwrites `result`, and never waits for the GPU.

    It is one CUDA graph, or several with an exchange between processes after each.
    """

    def __init__(self, graph: Graph, device: torch.device) -> None:
        nodes = cast(Nodes, live(graph.nodes))
        if any(view.buffer.role is Role.ARGUMENT for node in nodes for view in node.outputs):
            raise NotCompilableError("it changes an argument in place")
        read = {view.buffer for node in nodes for view in node.inputs}
        self._inputs = {
            number: tensor_of(view, view.buffer.storage)
            for number, view in enumerate(graph.argument_views)
            if view.buffer in read
        }
        # A graph knows them only by their addresses.
        self._kept_alive = [buffer.storage for buffer in read if buffer.role is Role.PERSISTENT]
        self._written = {storage.data_ptr() for storage in graph.storages_written()}
        self._complaints = [node.message for node in nodes if isinstance(node, Check)]
        self._failures = torch.zeros(len(self._complaints), dtype=torch.bool, device=device)
        self._failures_seen = torch.zeros(len(self._complaints), dtype=torch.bool).pin_memory()
        with torch.no_grad(), torch.autocast("cuda", enabled=False), _on_side_stream(device):
            self._warm_up(nodes, graph.storages_written(), device)
            operators = Operators(nodes, self._failures)
            self._launches = list(_capture(nodes, operators, device))
            self.result = operators.tensors(graph.result_views)

    def run(self, addresses: list[int], arguments: Any = ()) -> None:
        """Run the step on the tensors in the tree `arguments`."""
        if self._complaints and self._failures_seen.any():  # It is an earlier call's, as none waits for its own.
            raise ValueError(self._complaints[int(self._failures_seen.byte().argmax())])
        if self._inputs:
            given = tensors_in(arguments)
            sources = [given[number].detach() for number in self._inputs]
            if any(source.untyped_storage().data_ptr() in self._written for source in sources):
                raise AliasedStateError
            for place, source in zip(self._inputs.values(), sources, strict=True):
                place.copy_(source)
        for launch in self._launches:
            launch()
        if self._complaints:
            self._failures_seen.copy_(self._failures, non_blocking=True)

    def _warm_up(self, nodes: Nodes, written: list[torch.UntypedStorage], device: torch.device) -> None:
        """Run the operators once, with no lasting effect. Libraries set themselves up, which a capture forbids."""
        state = [torch.empty(0, dtype=torch.uint8, device=device).set_(storage) for storage in written]
        before, generator_state = [tensor.clone() for tensor in state], torch.cuda.get_rng_state(device)
        operators = Operators(nodes, self._failures.clone())
        try:
            with _refusing_to_wait():
                for node in itertools.filterfalse(_is_exchange, nodes):
                    with _as_refusal(f"a CUDA graph cannot hold {getattr(node, 'name', 'a check')}"):
                        operators.run(node)
        finally:
            for tensor, values in zip(state, before, strict=True):
                tensor.copy_(values)
            torch.cuda.set_rng_state(generator_state, device)


def _is_exchange(node: External | Check) -> bool:
    """Whether it is one of rlrun's own operators, which talk to other processes."""
    return isinstance(node, External) and node.name.startswith("rlrun::")


def _capture(nodes: Nodes, operators: Operators, device: torch.device) -> Iterator[Callable[[], object]]:
    """Yield what to call, in order. The graphs share their memory, as each reads what the earlier ones left there."""
    pool = torch.cuda.graph_pool_handle()
    for is_exchange, stretch in itertools.groupby(nodes, _is_exchange):
        if is_exchange:
            for node in cast(Iterator[External], stretch):
                yield functools.partial(node.function, *operators.tensors(node.args))
            continue
        try:
            with _as_refusal("its capture as a CUDA graph failed"), _capturing(pool) as graph:
                for each in stretch:
                    operators.run(each)
        except NotCompilableError:
            # PyTorch's generator refuses to draw until some capture has ended well.
            with suppress(RuntimeError), _capturing(torch.cuda.graph_pool_handle()):
                torch.zeros(1, device=device)
            raise
        yield graph.replay


@contextmanager
def _capturing(pool: Any) -> Iterator[torch.cuda.CUDAGraph]:
    """`torch.cuda.graph` would stay on its own stream after a failure."""
    graph = torch.cuda.CUDAGraph()
    with without_garbage_collection():  # Freeing another graph would break the capture.
        graph.capture_begin(pool=pool, capture_error_mode="thread_local")
        try:
            yield graph
        finally:
            graph.capture_end()


@functools.cache
def _side_stream(index: int) -> torch.cuda.Stream:
    return torch.cuda.Stream(index)  # Always the same, since cuBLAS keeps a workspace for each.


@contextmanager
def _on_side_stream(device: torch.device) -> Iterator[None]:
    """The default stream cannot be captured."""
    with torch.cuda.device(device):
        main, side = torch.cuda.current_stream(), _side_stream(torch.cuda.current_device())
        main.synchronize()
        try:
            with torch.cuda.stream(side):
                yield
        finally:
            side.synchronize()


@contextmanager
def _refusing_to_wait() -> Iterator[None]:
    """An operator that waits for the GPU raises an error. That is safer to recover from than a broken capture."""
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):  # PyTorch calls this mode a prototype.
        torch.cuda.set_sync_debug_mode("error")
        try:
            yield
        finally:
            torch.cuda.set_sync_debug_mode(before)


@contextmanager
def _as_refusal(what: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise NotCompilableError(f"{what} ({str(error).partition(chr(10))[0]})") from error
