"""Copies and fingerprints of a policy's weights, normaliser included."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

from torch import Tensor, nn

Weights = dict[str, Tensor]


def copy_weights(module: nn.Module) -> Weights:
    return {name: tensor.to("cpu", copy=True) for name, tensor in module.state_dict().items()}


def weights_sha256(weights: Weights) -> str:
    digest = hashlib.sha256()
    for name, tensor in sorted(weights.items()):
        digest.update(name.encode())
        digest.update(tensor.cpu().numpy().tobytes())
    return digest.hexdigest()


@contextmanager
def borrowed_weights(module: nn.Module, weights: Weights) -> Iterator[None]:
    own = copy_weights(module)
    module.load_state_dict(weights)
    try:
        yield
    finally:
        module.load_state_dict(own)
