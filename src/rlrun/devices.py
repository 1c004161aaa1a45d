"""Moves data between the CPU and a GPU. A plain copy waits until the GPU is idle, and these wait at most once."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

CPU = torch.device("cpu")


def upload(values: np.ndarray | Tensor, device: torch.device) -> Tensor:
    """The values as a tensor on `device`, without waiting for it. On the CPU it shares their memory."""
    tensor = torch.from_numpy(values) if isinstance(values, np.ndarray) else values
    if device.type == "cpu":
        return tensor
    # Only a copy from pinned memory runs in the background.
    return (tensor.contiguous().pin_memory() if tensor.is_cpu else tensor).to(device, non_blocking=True)


def download(tensors: Mapping[str, Tensor]) -> dict[str, np.ndarray]:
    """The tensors as arrays, for the price of one wait. That of a tensor on the CPU shares its memory."""
    copies = {name: tensor.detach().to(CPU, non_blocking=True) for name, tensor in tensors.items()}
    for device in {tensor.device for tensor in tensors.values()}:
        wait_for(device)
    return {name: copy.numpy() for name, copy in copies.items()}


def wait_for(device: torch.device) -> None:
    """Return when a GPU has done all that it has been asked to."""
    if device.type == "cuda":
        torch.cuda.current_stream(device).synchronize()
