"""The deep residual network of IMPALA (Espeholt et al. 2018, arXiv 1802.01561, figure 3), without its LSTM."""

from torch import Tensor, nn

from rlrun.models.cnn import CNN, ChannelNorm, ConvTower, PixelConv
from rlrun.models.layers import ACTIVATIONS, initialize
from rlrun.settings.model import ModelSettings
from rlrun.settings.residual_models import ImpalaSettings


class Impala(CNN):
    """An `ImpalaTower` for each image, joined with the vector through dense layers."""

    def make_tower(self, shape: tuple[int, ...], pixel_scale: float, settings: ModelSettings) -> nn.Module:
        assert isinstance(settings, ImpalaSettings)
        return ImpalaTower(shape, pixel_scale, settings)


class ImpalaTower(ConvTower):
    """Stages, each of which is a convolution, a max-pool of stride 2, and blocks."""

    def __init__(self, shape: tuple[int, ...], pixel_scale: float, settings: ImpalaSettings) -> None:
        super().__init__(pixel_scale)
        channels, height, width = shape
        for outputs in settings.channels:
            self.layers.append(_conv(channels, outputs, settings, nn.Conv2d if self.layers else PixelConv))
            self.layers.append(nn.MaxPool2d(3, stride=2, padding=1))
            self.layers.extend(ConvBlock(outputs, settings) for _ in range(settings.blocks))
            channels, height, width = outputs, (height + 1) // 2, (width + 1) // 2
        self.layers.extend(_activation(channels, settings))
        self._finish(channels * height * width)


class ConvBlock(nn.Module):
    """x + conv(relu(conv(relu(x)))), on [N, channels, H, W]."""

    def __init__(self, channels: int, settings: ImpalaSettings) -> None:
        super().__init__()
        self.branch = nn.Sequential()
        for _ in range(2):
            self.branch.extend([*_activation(channels, settings), _conv(channels, channels, settings)])

    def forward(self, x: Tensor) -> Tensor:
        return x + self.branch(x)


def _conv(inputs: int, outputs: int, settings: ImpalaSettings, kind: type[nn.Conv2d] = nn.Conv2d) -> nn.Conv2d:
    conv = kind(inputs, outputs, 3, padding=1)
    initialize(conv, settings.init, gain=1.0)  # With the usual gain, every block would triple the variance.
    return conv


def _activation(channels: int, settings: ImpalaSettings) -> list[nn.Module]:
    activation = ACTIVATIONS[settings.activation]()
    return [ChannelNorm(channels), activation] if settings.layer_norm == "all" else [activation]
