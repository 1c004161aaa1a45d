"""The encoder from an image to a latent state, and the torso of `model=encoder`, which learns on that state."""

from itertools import accumulate
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.interfaces import Decision, Mode, Policy, Torso
from rlrun.models.cnn import ImageTower
from rlrun.models.inputs import Inputs
from rlrun.models.layers import dense_layers, scale_gradient
from rlrun.rollout import Obs
from rlrun.settings.model import Architecture, EncoderSettings
from rlrun.spaces import VECTOR


def without_padding(stack: Tensor, frames: int) -> Tensor:
    """Replace the blank frames that pad stacks [N, frames x C, H, W] at an episode's start by its first frame.

    Such rare, far-off inputs would give an agent huge latents.
    """
    filled = list(stack.chunk(frames, 1))
    # Only the leading ones are padding: a black frame after another is part of the episode.
    brightest = list(accumulate((frame.abs().flatten(1).amax(1).float() for frame in filled[:-1]), torch.maximum))
    for older in reversed(range(frames - 1)):
        filled[older] = torch.where(brightest[older][:, None, None, None] == 0, filled[older + 1], filled[older])
    return torch.cat(filled, 1)


class Standardize(nn.Module):
    """Gives each of the latents [N, latent_size] a centre and a scale of its own. It starts as the identity."""

    centre: Tensor
    deviation: Tensor

    def __init__(self, latent_size: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(latent_size))
        self.register_buffer("deviation", torch.ones(latent_size))

    def forward(self, latent: Tensor) -> Tensor:
        return (latent - self.centre) / self.deviation


class Encoder(nn.Module):
    """Maps an image [N, C, H, W] to the mean of its latent, [N, latent_size].

    The dense layers take each of the architecture's P positions by itself. An ordinary latent has one: the whole image.
    """

    mean_frame: Tensor | None  # [C / frames, H, W] in the env's own pixel values, if it is subtracted

    def __init__(self, inputs: Inputs, architecture: Architecture, batch_norm: bool = False) -> None:
        super().__init__()
        ((self.image_key, shape),) = inputs.images.items()
        self.frames, settings = architecture.frames, architecture.as_cnn()
        self.tower = ImageTower(shape, inputs.pixel_scales[self.image_key], settings, batch_norm)
        self.latent_size, self.positions = architecture.latent_size, architecture.positions
        widths = [self.tower.features // self.positions, *architecture.hidden]
        self.layers = dense_layers(widths, settings, batch_norm=batch_norm)
        self.mean = nn.Linear(widths[-1], self.latent_size // self.positions)
        self.standardize = Standardize(self.latent_size) if self.positions > 1 else nn.Identity()
        frame = torch.zeros(shape[0] // self.frames, *shape[1:])
        self.register_buffer("mean_frame", frame if architecture.subtract_mean else None)

    def features(self, image: Tensor) -> Tensor:
        """[N x P, features]"""
        image = without_padding(image, self.frames)
        if self.mean_frame is not None:
            image = image - self.mean_frame.repeat(self.frames, 1, 1)
        return self.layers(self.tower(image).reshape(-1, self.tower.features // self.positions))

    def forward(self, image: Tensor) -> Tensor:
        return self.standardize(self.mean(self.features(image)).reshape(-1, self.latent_size))

    @torch.no_grad()
    def standardize_by(self, centre: Tensor, deviation: Tensor) -> None:
        """From now on, give (latent - centre) / deviation. Only positions that share weights need a layer for it."""
        if isinstance(self.standardize, Standardize):
            self.standardize.load_state_dict({"centre": centre, "deviation": deviation})
        else:
            self.mean.weight.div_(deviation[:, None])
            self.mean.bias.sub_(centre).div_(deviation)

    def replace_image(self, obs: Obs, gradient_share: float = 1.0) -> Obs:
        """The observation without its image, whose latent now leads the vector."""
        latent = self(obs[self.image_key])
        if gradient_share != 1:
            latent = scale_gradient(latent, gradient_share)
        rest = {key: entry for key, entry in obs.items() if key != self.image_key}
        return rest | {VECTOR: torch.cat([latent, obs[VECTOR]], -1) if VECTOR in obs else latent}


class EncoderProvider(Protocol):
    """The saved network of a run that `model.source` can name."""

    architecture: Architecture
    frames_seen: Tensor  # 0 until it has trained

    def encoder_for_agents(self, normalize: bool) -> Encoder:
        """A new encoder with the trained weights. With `normalize`, its latents have zero mean and unit variance."""


class OnLatents(Torso):
    """The torso of `model=encoder`: dense layers on the image's latent and the observation's vector.

    The members of an ensemble share the encoder, and give it their mean gradient. A frozen encoder is no part of the
    torso: it has taken the image's place before a rollout is stored.
    """

    def __init__(self, inputs: Inputs, settings: EncoderSettings, members: int | None = None) -> None:
        super().__init__()
        architecture, self.members = settings.known_architecture, members or 1
        self.encoder = None if settings.frozen else Encoder(inputs, architecture)
        widths = [inputs.vector_size + (0 if settings.frozen else architecture.latent_size), *map(int, settings.hidden)]
        self.layers = dense_layers(widths, settings, members)
        self.features = widths[-1]

    def forward(self, obs: Obs) -> Tensor:
        return self.layers((obs if self.encoder is None else self.encoder.replace_image(obs, 1 / self.members))[VECTOR])


class EncodingPolicy(Policy):
    """A policy that was trained on latents, behind the frozen encoder that made them."""

    def __init__(self, encoder: Encoder, on_latents: Policy) -> None:
        super().__init__()
        self.encoder = encoder.requires_grad_(False)
        self.on_latents = on_latents
        self.carry_size, self.recurrent = on_latents.carry_size, on_latents.recurrent
        self.noise_steps = on_latents.noise_steps

    def sample_noise(self, rng: np.random.Generator, count: int) -> np.ndarray:
        return self.on_latents.sample_noise(rng, count)

    def forward(self, obs: Obs, carry: Tensor | None, noise: Tensor, mode: Mode) -> Decision:
        return self.on_latents(self.encoder.replace_image(obs), carry, noise, mode)
