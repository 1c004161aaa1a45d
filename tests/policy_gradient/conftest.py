from contextlib import ExitStack, closing

import pytest

from rlrun.config.compose import Composer
from rlrun.envs import make_envs
from rlrun.run.build import Compilers, build_algorithm
from rlrun.run.resolve import resolve
from rlrun.system.process import torch_settings
from rlrun.training.collector import Collector


@pytest.fixture
def build(project):
    """Makes an algorithm in plain PyTorch, and a function that collects its next rollout."""
    with ExitStack() as stack:
        stack.enter_context(torch_settings(1, "cpu"))

        def make(overrides):
            settings = Composer([]).compose(["preset=none", "fast=false", "device=cpu", *overrides.split()]).settings
            envs = stack.enter_context(closing(make_envs(settings.env)))
            settings, plain = resolve(settings, envs.observation_spec), Compilers()
            algorithm = build_algorithm(settings, envs.observation_spec, envs.action_spec, plain)
            collector = Collector(envs, algorithm.policy, settings.seed, plain.steps)
            collector.reset()
            return algorithm, lambda steps=algorithm.rollout_steps: collector.collect(steps)[0]

        yield make
