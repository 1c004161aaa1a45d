"""Settings of the `optimizer` group."""

from typing import Any

from rlrun.settings.base import Decay, NonNegative, Part, Positive, Scheduled


class OptimizerSettings(Part):
    """The keys of every optimizer. `actor`, `critic` and `temperature` override the others for one role."""

    roles = ("actor", "critic", "temperature")

    lr: Scheduled
    max_grad_norm: Positive | None
    weight_decay: NonNegative
    actor: dict[str, Any]
    critic: dict[str, Any]
    temperature: dict[str, Any]


class AdamSettings(OptimizerSettings):
    """The keys of `optimizer=adam`, `optimizer=adamw` and `optimizer=radam`."""

    beta1: Decay
    beta2: Decay
    eps: Positive


class RMSpropSettings(OptimizerSettings):
    """The keys of `optimizer=rmsprop`."""

    alpha: Decay
    eps: Positive
    momentum: Decay
    centered: bool
    tensorflow_style: bool


class SGDSettings(OptimizerSettings):
    """The keys of `optimizer=sgd`."""

    momentum: Decay
