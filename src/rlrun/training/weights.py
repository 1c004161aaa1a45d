"""Copies and fingerprints of a policy's weights, normaliser included."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

from torch import Tensor, nn

Weights = dict[str, Tensor]


def copy_weights(module: nn.Module) -> Weights:
    """A copy on the CPU of a module's parameters and buffers."""
    return {name: tensor.to("cpu", copy=True) for name, tensor in module.state_dict().items()}


def weights_sha256(weights: Weights) -> str:
    """The SHA-256 of the tensors' names and bytes: equal only for weights that are the same to the bit."""
    digest = hashlib.sha256()
    for name, tensor in sorted(weights.items()):
        digest.update(name.encode())
        digest.update(tensor.cpu().numpy().tobytes())
    return digest.hexdigest()


@contextmanager
def borrowed_weights(module: nn.Module, weights: Weights) -> Iterator[None]:
    """Give a module other weights within a block, and restore its own after it."""
    own = copy_weights(module)
    module.load_state_dict(weights)
    try:
        yield
    finally:
        module.load_state_dict(own)
