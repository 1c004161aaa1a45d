"""An algorithm's checkpoint keys are a file format: they stay as they are, and one that does not match is refused."""

from contextlib import closing

import numpy as np
import pytest
import torch
from every_algorithm import CASES
from torch import nn

import rlrun
from rlrun.config.compose import Composer
from rlrun.config.registry import ALGORITHMS
from rlrun.envs import make_envs
from rlrun.run.build import Compilers, build_algorithm
from rlrun.run.resolve import resolve
from rlrun.training.checkpoints import Checkpoints

PPO = CASES["ppo-discrete"]
EVERY_ALGORITHM = "optimizer policy reward_normalizer rng updates"
KEYS = {
    "ppo": "clip entropy_coef",
    "ppo algo.value_clip=0.1": "clip entropy_coef value_clip",
    "mappo": "clip entropy_coef",
    "a2c": "entropy_coef",
    "vpg": "entropy_coef",
    "reinforce": "entropy_coef episodes",
    "trpo": "entropy_coef",
    "acktr": "entropy_coef kfac",
    "acer": "average entropy_coef replay replay_credit",
    "sil": "entropy_coef finished imitation_updates replay",
    "qac": "critic entropy_coef replay target_critic target_updates",
    "sarsa": "replay target_q target_updates",
    "dqn": "replay target_q target_updates",
    "dqn_ensemble": "replay target_q target_updates",
    "dqn_ensemble algo.mask_probability=0.5": "masks replay target_q target_updates",
    "pqn": "",
    "td7": "critics encoders fixed_encoders replay target_actor target_critics target_encoders target_updates trials "
    "updates_owed value_range",
    "qrdqn": "replay target_q target_updates",
    "iqn": "replay target_q target_updates",
    "rainbow": "replay target_q target_updates",
    "ddpg": "critics replay target_actor target_critics target_updates",
    "td3": "critics replay target_actor target_critics target_updates",
    "sac": "critics log_alpha replay target_critics target_updates",
    "tqc": "critics log_alpha replay target_critics target_updates",
    "crossq": "critics log_alpha replay target_updates",
    "bc": "replay target_updates",
    "td3_bc": "critics replay target_actor target_critics target_updates",
    "iql": "advantage_scale critics replay target_critics target_updates value",
    "vae": "beta frame_channels frames predicts replay",
    "vae algo.loss=capacity": "beta capacity frame_channels frames predicts replay",
}


def build(overrides):
    settings = Composer().compose(overrides.split()).settings
    with closing(make_envs(settings.env, num_envs=1)) as envs:
        spaces = envs.observation_spec, envs.action_spec
    return build_algorithm(resolve(settings, spaces[0]), *spaces, Compilers())


@pytest.mark.parametrize("variant", [*ALGORITHMS, *(variant for variant in KEYS if " " in variant)])
def test_the_keys_of_every_algorithm_are_those_that_were_released(variant):
    name, _, options = variant.partition(" ")
    case = next(overrides for case, overrides in CASES.items() if case.startswith(f"{name}-"))
    assert build(f"{case} {options}").state_dict().keys() == {*EVERY_ALGORITHM.split(), *KEYS[variant].split()}


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda state: state.pop("clip"), "lacks clip"),
        (lambda state: state.update(alpha=1.0), "holds alpha"),
        (lambda state: state.update(n=state.pop("updates")), "lacks updates, and it holds n,"),
        (lambda state: state["policy"].pop("value_head.bias"), "policy cannot be loaded .*value_head.bias"),
        (lambda state: state["optimizer"].pop("actor"), "optimizer cannot be loaded .*actor"),
        (lambda state: state["optimizer"]["actor"].pop("mean"), "optimizer cannot be loaded .*lacks 'mean'"),
    ],
)
def test_a_key_that_does_not_match_is_refused_by_name(damage, message):
    algorithm = build(PPO)
    state = build(PPO).state_dict()
    damage(state)
    with pytest.raises(rlrun.Refusal, match=message):
        algorithm.load_state_dict(state)


class Counts(rlrun.PPO):
    def __init__(self, settings, context):
        super().__init__(settings, context)
        self.count = 7


class Renamed(rlrun.PPO):
    def __init__(self, settings, context):
        super().__init__(settings, context)
        self.total = 0


class RenamedAndDeclared(Renamed):
    checkpoint_keys = {"total": "count"}  # noqa: RUF012


class Removed(rlrun.PPO):
    pass


def own(kind):
    return f"{PPO} algo._target_={__name__}.{kind.__name__}"


def test_an_attribute_that_own_code_renames_or_removes_is_refused_unless_it_keeps_its_key():
    state = build(own(Counts)).state_dict()
    with pytest.raises(rlrun.Refusal, match=r"(?s)lacks total, and it holds count.*checkpoint_keys"):
        build(own(Renamed)).load_state_dict(state)
    with pytest.raises(rlrun.Refusal, match="holds count"):
        build(own(Removed)).load_state_dict(state)
    algorithm = build(own(RenamedAndDeclared))
    algorithm.load_state_dict(state)
    assert algorithm.total == 7 and algorithm.state_dict().keys() == state.keys()


class Lazy(rlrun.PPO):
    def __init__(self, settings, context):
        super().__init__(settings, context)
        self.mean, self.warm_up, self.seen = None, 1.0, torch.zeros(0)

    def learn(self, rollout, step):
        self.calls = getattr(self, "calls", np.int64(0)) + 1
        self.mean = rollout.reward.mean() + (0 if self.mean is None else self.mean)
        self.seen = torch.cat([self.seen, self.mean[None]])
        rollout.reward.mul_(self.calls + self.seen.sum() + (self.warm_up or 0))
        self.warm_up = None
        super().learn(rollout, step)


class KeepsAList(Lazy):
    def learn(self, rollout, step):
        self.steps = [*getattr(self, "steps", []), step]
        rollout.reward.add_(len(self.steps))
        super().learn(rollout, step)

    def state_dict(self):
        return super().state_dict() | ({"steps": self.steps} if hasattr(self, "steps") else {})


@pytest.mark.parametrize("kind", [Lazy, KeepsAList])
def test_what_learning_creates_resumes_exactly(train, kind):
    resumed = rlrun.resume(train(f"{own(kind)} stop.steps=96").run_dir, quiet=True)
    assert resumed.summary["weights_sha256"] == train(own(kind)).summary["weights_sha256"]


def test_it_does_so_from_a_checkpoint_that_does_not_list_it(train):
    state = Checkpoints(train(f"{own(Lazy)} stop.steps=96").run_dir / "checkpoints").load()["algorithm"]
    del state["_changed_keys"]
    algorithm = build(own(Lazy))
    algorithm.load_state_dict(state)
    assert algorithm.calls == 3


def test_a_network_that_learning_created_is_refused_with_the_way_out():
    algorithm = build(own(Counts))
    algorithm.head = nn.Linear(1, 1)
    with pytest.raises(rlrun.Refusal, match=r"state of head.*Create it in the constructor"):
        build(own(Counts)).load_state_dict(algorithm.state_dict())
