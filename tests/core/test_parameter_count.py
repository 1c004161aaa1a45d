"""The size of an algorithm's networks is known before they are built."""

from contextlib import closing

import pytest
import torch
from every_algorithm import CASES

from rlrun.config.compose import Composer
from rlrun.envs import make_envs
from rlrun.run.build import Compilers, build_algorithm, count_parameters
from rlrun.run.resolve import resolve


def settings_and_spaces(overrides):
    settings = Composer().compose(overrides.split()).settings
    with closing(make_envs(settings.env, num_envs=1)) as envs:
        return resolve(settings, envs.observation_spec), envs.observation_spec, envs.action_spec


@pytest.mark.parametrize("overrides", [*CASES.values(), "model=lnlstm"], ids=[*CASES, "lnlstm"])
def test_the_count_is_that_of_the_real_networks(overrides):
    given = settings_and_spaces(overrides)
    parts = vars(build_algorithm(*given, Compilers(), learning=False)).values()
    real = {parameter for part in parts if isinstance(part, torch.nn.Module) for parameter in part.parameters()}
    assert count_parameters(*given) == sum(parameter.numel() for parameter in real)


def test_networks_too_large_to_build_are_counted_and_no_random_number_is_drawn():  # case 58
    given = settings_and_spaces("algo=dqn_ensemble algo.members=256 algo.dueling=false model.hidden=[4096,4096]")
    before = torch.get_rng_state()
    assert count_parameters(*given) == 2 * 256 * (5 * 4096 + 4097 * 4096 + 4097 * 2)
    assert torch.equal(torch.get_rng_state(), before)
