"""Composite ATen operators written in terms of simpler ones.

Each function takes the operator's arguments and returns new tensors, or NotImplemented to leave the call to
`lowering`. The recorder gives the results the dtype and layout that PyTorch's own operator would.
"""

from rlrun.kernels.decompositions import (  # noqa: F401 (they fill the table)
    attention,
    layers,
    losses,
    moving,
    normalization,
    products,
    reductions,
    sorting,
)
from rlrun.kernels.decompositions.draws import DRAWS
from rlrun.kernels.decompositions.moving import one_hot
from rlrun.kernels.decompositions.table import DECOMPOSITIONS

__all__ = ["DECOMPOSITIONS", "DRAWS", "one_hot"]
