"""A network trains, is saved and resumes exactly just by being an attribute of the algorithm."""

import copy
from contextlib import closing

import pytest
import torch
from every_algorithm import CASES
from own.test_dead_code import IN_LOSS, ONE_CASE_EACH, PPO, WITH_HEAD, log_of, saved, write_subclass
from torch import nn

import rlrun
from rlrun.config.compose import Composer
from rlrun.envs import make_envs
from rlrun.run.build import Compilers, build_algorithm
from rlrun.run.resolve import resolve

HOOKS = [
    *((algo, "loss") for algo in ("ppo", "a2c", "reinforce", "trpo", "acktr", "acer", "dqn", "sarsa", "vae")),
    *((algo, hook) for algo in ("sac", "td3") for hook in ("actor_loss", "critic_loss")),
    ("qac", "actor_loss"),
    ("trpo", "critic_loss"),
    ("sil", "imitation_loss"),
]


def with_head(project, algo, hook="loss", remedy=""):
    body = WITH_HEAD.format(remedy=remedy) + IN_LOSS.replace("loss(", f"{hook}(")
    return write_subclass(project, "extra", algo, body) + " eval.episodes=0 fast=false"


def build(overrides, device="cpu"):
    settings = Composer().compose(overrides.split()).settings
    with closing(make_envs(settings.env, num_envs=1)) as envs:
        spaces = envs.observation_spec, envs.action_spec
    return build_algorithm(resolve(settings, spaces[0]).replacing("device", device), *spaces, Compilers())


@pytest.mark.parametrize(("algo", "hook"), HOOKS)
def test_it_learns_from_any_loss_and_resumes_exactly(train, project, algo, hook):
    overrides = with_head(project, algo, hook)
    unbroken = train(f"{overrides} stop.steps=160")
    state = saved(unbroken)
    assert state["head"]["bias"].item() > state["first_bias"]
    assert "WARNING" not in log_of(unbroken)
    resumed = rlrun.resume(train(overrides).run_dir, ["stop.steps=160"], quiet=True)
    assert torch.equal(saved(resumed)["head"]["bias"], state["head"]["bias"])
    assert resumed.summary["weights_sha256"] == unbroken.summary["weights_sha256"]


@pytest.mark.parametrize(("algo", "hook"), [("ppo", "loss"), ("td3", "actor_loss")])
def test_it_takes_the_steps_that_optimizer_add_gives_it(train, project, algo, hook):
    """TD3's actor has its turn at every second update, and the critic's steps must not move the head."""
    overrides = f"{with_head(project, algo, hook)} optimizer.max_grad_norm=null"
    by_attribute = saved(train(overrides))["head"]
    (project / "added.py").write_text(
        (project / "extra.py")
        .read_text()
        .replace("self.first_bias", 'self.optimizer.add(self.head.parameters(), "actor"); _')
    )
    added = saved(train(f"{overrides} algo._target_=added.Own"))["head"]
    torch.testing.assert_close(by_attribute, added, rtol=0, atol=0)


def test_a_term_of_its_own_leaves_the_policy_s_learning_as_it_was(train, project):
    with_term = train(with_head(project, "ppo"))
    assert with_term.summary["weights_sha256"] == train(f"{ONE_CASE_EACH['ppo']} fast=false").summary["weights_sha256"]


class Mixed(rlrun.PPO):
    """Every network here is in the loss, and only some of them are rlrun's to train."""

    def __init__(self, settings, context):
        super().__init__(settings, context)
        self.online = nn.Linear(2, 2)
        self.slow = copy.deepcopy(self.online)
        self.pair = nn.ModuleDict({"learner": nn.Linear(2, 2), "detached": nn.Linear(2, 2)})
        self.teacher = nn.Linear(2, 2)
        self.prior = nn.Linear(2, 2).requires_grad_(False)
        self.scale = nn.Parameter(torch.ones(()))
        self.policy.offset = nn.Parameter(torch.zeros(()))
        self.by_hand = nn.Parameter(torch.zeros(()))
        self.own = nn.Parameter(torch.zeros(()))
        self.own_optimizer = context.optimizer({"actor": [self.own]})
        self.declared = nn.Parameter(torch.zeros(()))

    def parameters_outside_optimizers(self):
        return [self.declared]

    def loss(self, batch, pi, value):
        networks = [self.online, self.slow, self.pair["learner"], self.teacher, self.prior]
        outputs = sum(network(torch.ones(2)).sum() for network in networks)
        outputs = outputs + self.pair["detached"](torch.ones(2)).sum().detach()
        lone = self.scale + self.policy.offset + self.by_hand + self.own + self.declared
        return super().loss(batch, pi, value) | {"mixed": outputs + lone}

    def learn(self, rollout, step):
        super().learn(rollout, step)
        self.by_hand.data += 1
        self.minimize(self.own_optimizer, {"own": -self.own})


def test_fixed_networks_and_those_that_own_code_trains_are_left_alone(train):
    overrides = f"{PPO} algo._target_={__name__}.Mixed optimizer=adamw optimizer.weight_decay=0.5 optimizer.lr=0.01"
    run, start = train(f"{overrides} fast=false"), build(overrides).state_dict()
    end = saved(run)

    def flat(state):
        modules = {name: state[name] for name in ("online", "slow", "pair", "teacher", "prior")}
        tensors = {f"{name}.{key}": each for name, module in modules.items() for key, each in module.items()}
        return tensors | {"scale": state["scale"], "offset": state["policy"]["offset"], "declared": state["declared"]}

    moved = {
        name.removesuffix(".weight") for name, each in flat(end).items() if not torch.equal(each, flat(start)[name])
    }
    assert moved == {"online", "online.bias", "pair.learner", "pair.learner.bias", "scale", "offset"}
    assert end["by_hand"] == 3  # once for each rollout
    assert end["own"].item() == pytest.approx(0.03, rel=0.02)  # three steps of Adam
    assert all(f"depends on self.{name}, but" in log_of(run) for name in ("slow", "teacher"))


class TrainsTheHead(rlrun.Callback):
    def on_start(self, trainer):
        self.optimizer = torch.optim.SGD(trainer.algorithm.head.parameters(), lr=0.0)


@pytest.mark.slow  # torch.optim takes seconds to import.
def test_a_callback_s_optimizer_takes_a_network_over(train, project):
    state = saved(train(f"{with_head(project, 'ppo')} callbacks=[{__name__}.TrainsTheHead]"))
    assert state["head"]["bias"].item() == state["first_bias"]


class Scattered(rlrun.SAC):
    def __init__(self, settings, context):
        super().__init__(settings, context)
        self.predictor = nn.Linear(1, 1)
        self.prior = nn.Linear(1, 1).requires_grad_(False)
        self.scale = self.same_scale = nn.Parameter(torch.ones(()))
        self.policy.head = nn.Linear(1, 1)


def test_networks_are_moved_to_the_run_s_device(project):
    algorithm = build(f"{CASES['sac-continuous']} algo._target_={__name__}.Scattered", device="meta")
    networks = [algorithm.predictor, algorithm.prior, algorithm.policy.head]
    assert all(each.is_meta for each in [*(network.weight for network in networks), algorithm.scale])
    assert algorithm.scale is algorithm.same_scale and algorithm.scale.requires_grad


def test_a_checkpoint_of_the_first_release_goes_on_without_training_it(project):
    overrides = with_head(project, "ppo")
    released = {key: part for key, part in build(overrides).state_dict().items() if not key.startswith("_")}
    resumed, resumed_again, fresh = build(overrides), build(overrides), build(overrides)
    resumed.load_state_dict(released)
    resumed_again.load_state_dict(resumed.state_dict())
    for algorithm in (resumed, resumed_again, fresh):
        algorithm.minimize(algorithm.optimizer, {"head": algorithm.term()})
        assert (algorithm.head.bias.item() != algorithm.first_bias) == (algorithm is fresh)


def test_a_network_that_replaces_a_built_in_one_is_sent_to_its_hook(train, project):
    body = """
    def __init__(self, settings, context):
        super().__init__(settings, context)
        self.critics = self.make_critic()
    """
    with pytest.raises(rlrun.Refusal, match=r"depends on self\.critics, .* in make_policy or make_critic"):
        train(write_subclass(project, "replaces", "td3", body))


def test_one_in_eval_mode_is_not_trained_without_a_word(train, project):
    with pytest.raises(rlrun.Refusal, match=r"depends on self\.head, .* To keep it fixed"):
        train(with_head(project, "ppo", remedy="self.head.eval()"))


def test_a_lazy_layer_is_refused(train, project):
    with pytest.raises(rlrun.Refusal, match=r"self\.lazy\.weight has no shape yet"):
        train(with_head(project, "ppo", remedy="self.lazy = nn.LazyLinear(1)"))
