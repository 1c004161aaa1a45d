"""The optional packages, by the extra that installs them."""

import os
from importlib.util import find_spec

from rlrun.errors import Refusal

_MODULES = {
    "video": ("imageio_ffmpeg",),
    "onnx": ("onnx", "onnxscript", "onnxruntime"),
    "tune": ("optuna",),
    "cluster": ("submitit",),
    "envpool": ("envpool",),
    "tensorboard": ("tensorboard",),
    "wandb": ("wandb",),
    "offline": ("minari", "h5py"),
    "pettingzoo": ("pettingzoo",),
    "minatar": ("minatar",),
}


def require_extra(extra: str, asked_by: str) -> None:
    """Refuse the feature `asked_by` unless an extra is installed. Call it before importing the extra's packages."""
    if not all(map(find_spec, _MODULES[extra])):
        raise missing_extra(extra, asked_by)
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Otherwise onnxruntime reports its use to Microsoft.


def missing_extra(extra: str, asked_by: str) -> Refusal:
    """The refusal that says which extra the feature `asked_by` needs, and how to install it."""
    return Refusal(f'{asked_by} needs the {extra} extra. In the rlrun checkout, run: pip install ".[{extra}]"')
