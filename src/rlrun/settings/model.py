"""Settings of the `model` group."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from rlrun.settings.base import PositiveCount, ReplaceablePart, Settings

Activation = Literal["tanh", "relu", "leaky_relu", "elu", "gelu", "silu"]
Init = Literal["orthogonal", "uniform"]
LayerNorms = bool | Literal["all"]  # true is after the dense layers, and all after the convolutions too
MOST_UNITS = 16_384
Width = Annotated[PositiveCount, Field(le=MOST_UNITS)]
Widths = Annotated[list[Width], Field(max_length=64)]
Convs = Annotated[list[tuple[Width, PositiveCount, PositiveCount]], Field(min_length=1)]  # channels, kernel, stride


class DefaultModel(Settings):
    """What `auto` stands for in a model's settings. Algorithms differ in the networks that suit them."""

    hidden: Widths
    activation: Activation
    init: Init


class ModelSettings(ReplaceablePart):
    """The keys of `model=mlp`, and the base of every model's. `actor` and `critic` override them for one network."""

    roles = ("actor", "critic")
    needs_images: ClassVar[bool] = False
    convolves: ClassVar[bool] = False
    recurrent: ClassVar[bool] = False
    loads_encoder: ClassVar[bool] = False  # whether another run's encoder turns the env's one image into latents

    hidden: Widths | Literal["auto"]
    activation: Activation | Literal["auto"]
    init: Init | Literal["auto"]
    layer_norm: LayerNorms
    actor: dict[str, Any]
    critic: dict[str, Any]

    def with_own_widths(self, roles: tuple[str, ...]) -> Self:
        """These settings with the widths that `auto` stands for, if the model has its own for networks of `roles`."""
        return self

    def frozen_architecture(self) -> "Architecture | None":
        """The encoder that replaces images by latents before the algorithm sees them, if there is one."""
        return None


class CNNSettings(ModelSettings):
    """The keys of `model=cnn`: convolutions on the images, then the dense layers of `hidden`."""

    needs_images = True
    convolves = True

    convs: Convs | Literal["auto"]


class TwoTowerSettings(CNNSettings):
    """The keys of `model=two_tower`, which gives the vector beside the images dense layers of its own."""

    vector_hidden: Widths


class AutoSettings(TwoTowerSettings):
    """The keys of `model=auto`, which chooses the torso from the observation space."""

    needs_images = False


class RecurrentSettings(AutoSettings):
    """The keys of `model=lstm` and `model=lnlstm`: `memory` units and `readout` layers on the `auto` torso."""

    recurrent = True

    memory: Width
    readout: Widths


class Architecture(Settings):
    """The layers of a trained encoder, with no value left to `auto`."""

    convs: Convs
    hidden: Widths
    activation: Activation
    init: Init
    layer_norm: LayerNorms
    latent_size: Width
    frames: PositiveCount  # stacked in its input
    positions: PositiveCount = 1  # of a spatial latent. Each has its share of `latent_size`, from the same dense layers
    subtract_mean: bool = False  # whether the mean frame is taken from each frame of the input

    def as_cnn(self) -> CNNSettings:
        """The same layers as the settings of `model=cnn`."""
        layers = self.model_dump(exclude={"latent_size", "frames", "positions", "subtract_mean"})
        return CNNSettings.model_validate(layers | {"name": "cnn", "_target_": None, "actor": {}, "critic": {}})


class EncoderSettings(ModelSettings):
    """The keys of `model=encoder`: dense layers on the latents of the encoder that the run `source` trained."""

    needs_images = True
    convolves = True
    loads_encoder = True

    source: str | None
    checkpoint: Literal["best", "last"]
    frozen: bool
    normalize: bool
    architecture: Architecture | Literal["auto"]

    @property
    def known_architecture(self) -> Architecture:
        assert self.architecture != "auto", "It is copied from the source before anything is built."
        return self.architecture

    def frozen_architecture(self) -> Architecture | None:
        return self.known_architecture if self.frozen else None

    @model_validator(mode="after")
    def _one_encoder_for_all(self) -> Self:
        for role in self.roles:
            for key in getattr(self, role).keys() - ModelSettings.model_fields.keys():
                raise ValueError(f"model.{role}.{key} cannot differ between actor and critic. Set model.{key}")
        return self
