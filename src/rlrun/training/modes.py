"""Switches a network between training and evaluation, which the trainer does twice for every rollout."""

from torch import nn


def set_training(module: nn.Module, training: bool) -> None:
    """`module.train(training)`, without the checks of `Module.__setattr__`, which are most of that call's time."""
    kind = type(module)
    if kind.train is not nn.Module.train or kind.__setattr__ is not nn.Module.__setattr__ or "train" in vars(module):
        module.train(training)
        return
    vars(module)["training"] = training
    for child in module._modules.values():
        if child is not None:
            set_training(child, training)
