import copy

from torch import nn

from rlrun.training.modes import set_training


class KeepsItsNormFrozen(nn.Sequential):
    def train(self, mode=True):
        super().train(mode)
        self[0].eval()
        return self


def test_switching_modes_does_what_torch_does_with_layers_that_have_their_own_rule():
    pinned = nn.Dropout()
    pinned.train = lambda mode: None
    ours = nn.Sequential(nn.Sequential(nn.Dropout(), pinned), KeepsItsNormFrozen(nn.BatchNorm1d(2), nn.Dropout()))
    ours.add_module("absent", None)
    theirs = copy.deepcopy(ours)
    for training in (False, True):
        set_training(ours, training)
        flags = [module.training for module in ours.modules()]
        assert flags == [module.training for module in theirs.train(training).modules()]
        assert flags.count(not training) == 1
