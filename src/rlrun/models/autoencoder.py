"""The networks of a variational autoencoder of an env's images."""

import copy
import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval, fuse_linear_bn_eval

from rlrun.errors import Refusal
from rlrun.interfaces import Decision, Mode, Policy
from rlrun.models.cnn import map_shapes
from rlrun.models.encoder import Encoder
from rlrun.models.inputs import Inputs
from rlrun.models.layers import ACTIVATIONS, dense_layers, initialize
from rlrun.models.normalizers import ObservationNormalizer
from rlrun.rollout import Obs
from rlrun.settings.model import Architecture

_LOG_VARIANCE_LIMIT = 20.0  # keeps its exponential finite
# With the prior's noise from the start, the decoder would learn to ignore the latents.
_FIRST_LOG_VARIANCE = -6.0
# A latent that the KL has switched off must not be blown up to the size of the others.
_LEAST_SHARE_OF_VARIANCE = 0.01
_EMBEDDING_SIZE = 16


def without_batch_norm(layers: nn.Sequential) -> nn.Sequential:
    """Layers that compute what these do in evaluation, with each batch norm folded into the layer before it."""
    folded: list[Any] = []
    for layer in copy.deepcopy(layers).eval():
        if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
            fuse = fuse_conv_bn_eval if isinstance(layer, nn.BatchNorm2d) else fuse_linear_bn_eval
            layer = fuse(folded.pop(), layer)
        folded.append(layer)
    return nn.Sequential(*folded)


class ToPixels(nn.Module):
    """A transposed convolution in its sub-pixel form (Shi et al. 2016), which suits few output channels on a CPU."""

    def __init__(self, inputs: int, kernel: int, stride: int, shape: tuple[int, ...]) -> None:
        super().__init__()
        channels, self.height, self.width = shape
        left_over = max((self.height - kernel) % stride, (self.width - kernel) % stride)
        reach = math.ceil((kernel + left_over) / stride)
        self.conv = nn.Conv2d(inputs, channels * stride**2, reach, padding=reach - 1)
        self.shuffle = nn.PixelShuffle(stride)
        # The first outputs are blank, so that learning starts from the mean frame rather than from noise.
        for parameter in self.conv.parameters():
            nn.init.zeros_(parameter)

    def forward(self, features: Tensor) -> Tensor:
        return self.shuffle(self.conv(features).contiguous())[..., : self.height, : self.width]


class Decoder(nn.Module):
    """The mirror image of the encoder: maps the codes of P positions, [N x P, inputs], to images [N, C, H, W]."""

    def __init__(self, inputs: int, shape: tuple[int, ...], architecture: Architecture, batch_norm: bool) -> None:
        super().__init__()
        shapes = map_shapes(shape, architecture.convs)
        self.smallest = shapes[-1]
        widths = [inputs, *reversed(architecture.hidden), math.prod(self.smallest) // architecture.positions]
        self.layers = dense_layers(widths, architecture.as_cnn())
        self.deconvolutions = nn.Sequential()
        for level in reversed(range(1, len(architecture.convs))):
            (channels, height, width), (inputs, kernel, stride) = shapes[level], architecture.convs[level]
            left_over = (height - kernel) % stride, (width - kernel) % stride
            layer = nn.ConvTranspose2d(inputs, channels, kernel, stride, output_padding=left_over)
            initialize(layer, architecture.init)
            self.deconvolutions.append(layer)
            self.deconvolutions.extend([nn.BatchNorm2d(channels)] if batch_norm else [])
            self.deconvolutions.append(ACTIVATIONS[architecture.activation]())
        self.deconvolutions.append(ToPixels(*architecture.convs[0], shape))
        self.deconvolutions.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, code: Tensor) -> Tensor:
        channels, height, width = self.smallest
        return self.deconvolutions(self.layers(code).view(-1, height, width, channels).permute(0, 3, 1, 2))


class Autoencoder(Policy):
    """The VAE's encoder and decoder, which its run saves in place of a policy. Decoded pixels run from 0 to 1."""

    mean_frame: Tensor
    frames_seen: Tensor
    latent_mean: Tensor
    latent_variance: Tensor

    def __init__(
        self, inputs: Inputs, architecture: Architecture, batch_norm: bool, channels_drawn: int, action_size: int
    ) -> None:
        super().__init__()
        self.inputs, self.architecture = inputs, architecture
        self.normalizer = ObservationNormalizer(0, enabled=False)
        self.encoder = Encoder(inputs, architecture, batch_norm)
        self.log_variance = nn.Linear(self.encoder.mean.in_features, self.encoder.mean.out_features)
        nn.init.constant_(self.log_variance.bias, _FIRST_LOG_VARIANCE)
        shape = (channels_drawn, *inputs.images[self.encoder.image_key][1:])
        code_size = self.encoder.mean.out_features + action_size
        # Positions share their weights, so only this can tell the decoder what always stands there, such as a wall.
        self.position_embedding = None
        if architecture.positions > 1:
            self.position_embedding = nn.Parameter(torch.zeros(architecture.positions, _EMBEDDING_SIZE))
            code_size += _EMBEDDING_SIZE
        self.decoder = Decoder(code_size, shape, architecture, batch_norm)
        self.register_buffer("mean_frame", torch.zeros(shape))
        self.register_buffer("frames_seen", torch.zeros((), dtype=torch.int64))
        self.register_buffer("latent_mean", torch.zeros(architecture.latent_size))
        self.register_buffer("latent_variance", torch.ones(architecture.latent_size))

    def encode(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the log-variance of q(z | image), both [N, latent_size], from raw images [N, C, H, W]."""
        features = self.encoder.features(image)
        log_variance = self.log_variance(features).clamp(-_LOG_VARIANCE_LIMIT, _LOG_VARIANCE_LIMIT)
        shape = (len(image), self.architecture.latent_size)
        return self.encoder.mean(features).view(shape), log_variance.view(shape)

    def decode(self, latent: Tensor, action: Tensor, backdrop: Tensor | None = None) -> Tensor:
        """Decode latents [N, latent_size]. `action` [N, action_size] is empty unless the next frame is predicted.

        The decoder draws the difference from `backdrop` [N, C, H, W], or else from the mean frame.
        """
        positions = self.architecture.positions
        code = [latent.unflatten(1, (positions, -1)).flatten(0, 1), action.repeat_interleave(positions, 0)]
        if self.position_embedding is not None:
            code.append(self.position_embedding.repeat(len(latent), 1))
        return (self.mean_frame if backdrop is None else backdrop) + self.decoder(torch.cat(code, -1))

    @torch.no_grad()
    def note_frames(self, frames: Tensor) -> None:
        """Add frames [N, ...] to the running mean frame, which the decoder draws on and the encoder may subtract."""
        self.mean_frame.lerp_(frames.mean(0), len(frames) / self.frames_seen.add_(len(frames)))
        if (subtracted := self.encoder.mean_frame) is not None:
            subtracted.copy_(self.mean_frame[-len(subtracted) :] / self.encoder.tower.pixel_scale)

    @torch.no_grad()
    def measure_statistics(self, image: Tensor, action: Tensor) -> None:
        """Take batch norm's statistics, and the latents', from one large batch under the present weights.

        Running averages will not do. Frames differ so little from their background that lagging a few updates
        behind the weights triples the error on Pong.
        """
        for module in self.modules():
            if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d):
                module.reset_running_stats()
                module.momentum = 1.0
        mean = self.train().encode(image)[0]
        self.decode(mean, action)
        self.latent_mean.copy_(mean.mean(0))
        self.latent_variance.copy_(mean.var(0))
        self.eval()

    @torch.no_grad()
    def encoder_for_agents(self, normalize: bool) -> Encoder:
        """The encoder with batch norm, and if asked the latents' standardisation, folded into its weights.

        A frame then has one latent, whatever its batch, and whether the agent is acting or learning.
        """
        plain = Encoder(self.inputs, self.architecture)
        for target, layers in ((plain.tower.layers, self.encoder.tower.layers), (plain.layers, self.encoder.layers)):
            target.load_state_dict(without_batch_norm(layers).state_dict())
        plain.mean.load_state_dict(self.encoder.mean.state_dict())
        plain.mean_frame = copy.deepcopy(self.encoder.mean_frame)
        if normalize:
            least = _LEAST_SHARE_OF_VARIANCE * self.latent_variance.max() + 1e-12
            plain.standardize_by(self.latent_mean, self.latent_variance.clamp(min=least).sqrt())
        return plain

    def sample_noise(self, rng: np.random.Generator, count: int) -> np.ndarray:
        return np.zeros((count, 0), np.float32)

    def forward(self, obs: Obs, carry: Tensor | None, noise: Tensor, mode: Mode) -> Decision:
        raise Refusal("A run of algo=vae has no policy to act with. Train one on it with model=encoder.")
