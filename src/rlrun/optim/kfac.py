"""K-FAC (Martens and Grosse 2015, arXiv 1503.05671): a running estimate of a network's Fisher matrix, by layer."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn

from rlrun.errors import Refusal
from rlrun.interfaces import State
from rlrun.optim.fisher_blocks import Block, KnownBlock, KroneckerBlock, LayerBlock, LayerNormBlock
from rlrun.optim.gradients import differentiate

Passes = dict[nn.Module, tuple[Tensor, Tensor]]  # each layer's inputs and outputs


def _block(layer: nn.Module) -> LayerBlock | None:
    if isinstance(layer, nn.LayerNorm):
        return LayerNormBlock(layer)
    if isinstance(layer, nn.Conv2d) and layer.groups == 1 and not isinstance(layer.padding, str):
        return KroneckerBlock(layer)
    return KroneckerBlock(layer) if isinstance(layer, nn.Linear) else None


class KFAC:
    """Estimates a network's Fisher matrix with one block a layer, and multiplies gradients by its inverse.

    `known` gives the Fisher information of parameters that belong to no layer.
    """

    def __init__(self, network: nn.Module, decay: float, damping: float, known: Mapping[Tensor, float]) -> None:
        self.decay, self.damping = decay, damping
        learned = [m for m in network.modules() if (own := list(m.parameters(False))) and own[0].requires_grad]
        self.layers = {layer: block for layer in learned if (block := _block(layer))}
        self.blocks: list[Block] = [*self.layers.values(), *(KnownBlock(*entry) for entry in known.items())]
        covered = {parameter for block in self.blocks for parameter in block.parameters}
        for name, parameter in network.named_parameters():
            if parameter.requires_grad and parameter not in covered:
                raise Refusal(
                    f"algo=acktr has no curvature for the parameter {name}. Build the model from Linear, "
                    "LayerNorm and Conv2d layers (ungrouped, with padding as numbers), or use algo=trpo."
                )
        self.batches = next(network.parameters()).new_zeros(())

    @contextmanager
    def watching(self) -> Iterator[Passes]:
        """A context that records each layer's inputs and outputs, for `observe`."""
        passes: Passes = {}

        def note(layer: nn.Module, inputs: tuple[Tensor, ...], outputs: Tensor) -> Tensor:
            passes[layer] = inputs[0].detach(), outputs
            return outputs.clone()  # An activation may overwrite what it is handed.

        with ExitStack() as hooks:
            for layer in self.layers:
                hooks.enter_context(layer.register_forward_hook(note))
            yield passes

    def observe(self, passes: Passes, log_likelihood: Tensor) -> None:
        """Take in a batch. `log_likelihood` is each sample's, of outcomes sampled from the network's predictions."""
        # Of the sum, not the mean, so that each row is one sample's own slope.
        outputs = [outputs for _, outputs in passes.values()]
        slopes = differentiate(log_likelihood.sum(), outputs, retain_graph=True)
        with torch.no_grad():
            # A plain mean at first, so that the starting zeros carry no weight.
            share = (1 / self.batches.add_(1)).clamp(min=1 - self.decay)
            for (layer, (inputs, _)), slope in zip(passes.items(), slopes, strict=True):
                block = self.layers[layer]
                for name, estimate in block.estimate(inputs, slope).items():
                    block.state[name].lerp_(estimate, share)

    def invert(self) -> None:
        """Recompute the inverses that `solve` uses from the present statistics."""
        for block in self.blocks:
            block.invert()

    def solve(self, parameters: Sequence[Tensor], gradients: Sequence[Tensor]) -> list[Tensor]:
        """The natural gradient (F + damping I)^-1 g, for the parameters of any whole layers.

        A parameter from outside the network, of which no curvature is known, keeps its plain gradient.
        """
        own = dict(zip(parameters, gradients, strict=True))
        natural = dict(own)
        for block in self.blocks:
            if block.parameters[0] in own:
                solved = block.solve([own[parameter] for parameter in block.parameters], self.damping)
                natural.update(dict(zip(block.parameters, solved, strict=True)))
        return [natural[parameter] for parameter in parameters]

    def state_dict(self) -> State:
        return {"batches": self.batches, "blocks": [block.state for block in self.blocks]}

    def load_state_dict(self, state: State) -> None:
        self.batches.copy_(state["batches"])
        for block, saved in zip(self.blocks, state["blocks"], strict=True):
            for name, tensor in block.state.items():
                tensor.copy_(saved[name])
