"""Composite ATen operators written in terms of simpler ones.

Each function takes the operator's arguments and returns new tensors, or NotImplemented to leave the call to
`lowering`. The recorder gives the results the dtype and layout that PyTorch's own operator would.
"""

from rlrun.kernels.decompositions import layers, losses, moving, products, reductions  # noqa: F401 (they fill the table)
from rlrun.kernels.decompositions.moving import one_hot
from rlrun.kernels.decompositions.table import DECOMPOSITIONS

__all__ = ["DECOMPOSITIONS", "one_hot"]
