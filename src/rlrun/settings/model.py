"""Settings of the `model` group."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from rlrun.settings.base import PositiveCount, ReplaceablePart, Settings

Activation = Literal["tanh", "relu", "leaky_relu", "elu", "gelu", "silu"]
Init = Literal["orthogonal", "uniform"]
Width = Annotated[PositiveCount, Field(le=16_384)]
Widths = Annotated[list[Width], Field(max_length=64)]


class DefaultModel(Settings):
    """What `auto` stands for in a model's settings. Algorithms differ in the networks that suit them."""

    hidden: Widths
    activation: Activation
    init: Init


class ModelSettings(ReplaceablePart):
    roles = ("actor", "critic")
    needs_images: ClassVar[bool] = False
    convolves: ClassVar[bool] = False
    recurrent: ClassVar[bool] = False

    hidden: Widths | Literal["auto"]
    activation: Activation | Literal["auto"]
    init: Init | Literal["auto"]
    layer_norm: bool
    actor: dict[str, Any]
    critic: dict[str, Any]


class CNNSettings(ModelSettings):
    needs_images = True
    convolves = True

    convs: Annotated[list[tuple[Width, PositiveCount, PositiveCount]], Field(min_length=1)] | Literal["auto"]


class TwoTowerSettings(CNNSettings):
    vector_hidden: Widths


class AutoSettings(TwoTowerSettings):
    needs_images = False


class RecurrentSettings(AutoSettings):
    recurrent = True

    memory: Width
