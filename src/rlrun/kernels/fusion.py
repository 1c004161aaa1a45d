"""Drops dead nodes and merges elementwise ones into loops."""

from collections import defaultdict
from dataclasses import dataclass

from rlrun.kernels.graph import Assign, Buffer, Check, External, Handwritten, Matmul, Node, Role, Statement, View, live

# Beyond these a loop runs out of registers and prefetch streams, and is less likely to share its code.
MAX_LOADS = 14
MAX_ASSIGNS = 48


@dataclass
class Loop:
    """Assignments over one shape, done together for each element. Only the last may be a reduction."""

    assigns: list[Assign]
    loads: set[View]  # what it reads before writing
    stores: set[View]  # what it writes that is needed after it; the rest stays in registers

    def accepts(self, node: Assign) -> bool:
        """Whether `node` can run at the start of each iteration instead of as a loop of its own before."""
        if node.reduction or node.out.shape != self.assigns[0].out.shape or len(self.assigns) >= MAX_ASSIGNS:
            return False
        if len(self.loads - {node.out} | set(node.inputs)) > MAX_LOADS:
            return False
        # An iteration must not touch what another one writes, so a written buffer allows a single view.
        assigns = [node, *self.assigns]
        written = {assign.out.buffer: assign.out for assign in assigns}
        return all(written.get(view.buffer, view) == view for a in assigns for view in (a.out, *a.inputs))

    def prepend(self, node: Assign) -> None:
        self.assigns.insert(0, node)
        self.loads = self.loads - {node.out} | set(node.inputs)


Kernel = Loop | Statement | Matmul | Handwritten | Check | External


def fuse(nodes: list[Node]) -> list[Kernel]:
    """Walks backwards and sinks each assignment into the first kernel that has to wait for it.

    Backwards, because a tree of expressions (one parameter's Adam update, say) then grows from its root
    into a single loop, whatever else was computed between its branches.
    """
    kernels: list[Kernel] = []  # last to run first
    first_reader: defaultdict[Buffer, int] = defaultdict(lambda: -1)
    first_writer: defaultdict[Buffer, int] = defaultdict(lambda: -1)
    barrier = -1  # the first kernel that may raise, or look at the step's state
    for node in reversed(live(nodes)):
        targets, sources = ([view.buffer for view in views] for views in (node.outputs, node.inputs))
        users = [*(first_reader[b] for b in targets), *(first_writer[b] for b in (*targets, *sources))]
        position = max(users, default=-1)
        waiting = kernels[position] if position >= 0 else None
        held_back = position < barrier and any(b.role in (Role.PERSISTENT, Role.ARGUMENT) for b in targets)
        if isinstance(node, Assign) and isinstance(waiting, Loop) and not held_back and waiting.accepts(node):
            waiting.prepend(node)
        else:
            position = len(kernels)
            kernels.append(Loop([node], set(node.inputs), set()) if isinstance(node, Assign) else node)
        if isinstance(node, (Check, External)):
            barrier = position
        first_writer.update(dict.fromkeys(targets, position))
        for source in sources:
            first_reader[source] = max(first_reader[source], position)

    _choose_stores(kernels)
    return kernels[::-1]


def _choose_stores(last_to_first: list[Kernel]) -> None:
    read_later: set[Buffer] = set()
    for kernel in last_to_first:
        if isinstance(kernel, Loop):
            written = (assign.out for assign in kernel.assigns)
            kernel.stores = {v for v in written if v.buffer.role is not Role.TEMPORARY or v.buffer in read_later}
        read_later.update(view.buffer for view in (kernel.loads if isinstance(kernel, Loop) else kernel.inputs))
