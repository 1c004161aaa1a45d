"""An LSTM core on the torso that `model=auto` would choose."""

import torch
from torch import Tensor, nn

from rlrun.interfaces import Torso
from rlrun.models.cnn import automatic
from rlrun.models.inputs import Inputs
from rlrun.models.layers import dense_layers, initialize
from rlrun.rollout import Obs
from rlrun.settings.model import RecurrentSettings


class LSTM(Torso):
    """An LSTM (Hochreiter and Schmidhuber 1997) after a feed-forward torso.

    The carry is the output and the cell side by side, [N, 2 x memory].
    """

    normalization: type[nn.Module] = nn.Identity

    def __init__(self, inputs: Inputs, settings: RecurrentSettings) -> None:
        super().__init__()
        self.encoder = automatic(inputs, settings)
        self.carry_size = 2 * settings.memory
        self.from_input = nn.Linear(self.encoder.features, 4 * settings.memory)
        self.from_memory = nn.Linear(settings.memory, 4 * settings.memory, bias=False)
        initialize(self.from_input, settings.init, gain=1.0)
        initialize(self.from_memory, settings.init, gain=1.0)
        self.input_norm = self.normalization(4 * settings.memory)
        self.memory_norm = self.normalization(4 * settings.memory)
        self.cell_norm = self.normalization(settings.memory)
        widths = [settings.memory, *settings.readout]
        self.readout, self.features = dense_layers(widths, settings), widths[-1]

    def step(self, obs: Obs, carry: Tensor | None) -> tuple[Tensor, Tensor]:
        assert carry is not None
        output, cell = self._recur(self.input_norm(self.from_input(self.encoder(obs))), *carry.chunk(2, -1))
        return self.readout(output), torch.cat([output, cell], -1)

    def unroll(self, obs: Obs, first: Tensor, carry: Tensor | None) -> Tensor:
        assert carry is not None
        # Only the recurrence needs a loop: the encoder and the input's share of the gates take all steps at once.
        drives = self.input_norm(self.from_input(self.encoder.unroll(obs, first, None)))
        output, cell = carry.chunk(2, -1)
        outputs = []
        for drive, keep in zip(drives.unbind(), (~first).float().unsqueeze(-1).unbind(), strict=True):
            output, cell = self._recur(drive, output * keep, cell * keep)
            outputs.append(output)
        return self.readout(torch.stack(outputs))

    def _recur(self, drive: Tensor, output: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        gates = drive + self.memory_norm(self.from_memory(output))
        input_gate, forget_gate, candidate, output_gate = gates.chunk(4, -1)
        cell = forget_gate.sigmoid() * cell + input_gate.sigmoid() * candidate.tanh()
        return output_gate.sigmoid() * self.cell_norm(cell).tanh(), cell


class LayerNormLSTM(LSTM):
    """An LSTM with layer norm on the cell, and on the input's and the memory's part of the gates (Ba et al. 2016)."""

    normalization = nn.LayerNorm
