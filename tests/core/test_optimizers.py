import pytest
import torch

from rlrun.config import registry
from rlrun.config.compose import Composer
from rlrun.interfaces import eager
from rlrun.optim.optimizer import Optimizer
from rlrun.schedules import Schedules

COMPOSER = Composer()


def make(overrides, groups):
    settings = COMPOSER.compose(["preset=none", *overrides.split()]).settings.optimizer
    schedules = Schedules(100, torch.device("cpu"))
    return Optimizer(registry.load("optimizer", settings), settings, groups, schedules, eager), schedules


@pytest.mark.parametrize(
    ("name", "kind", "options"),
    [
        ("adam", torch.optim.Adam, {"eps": 1e-3, "weight_decay": 0.1}),
        ("adamw", torch.optim.AdamW, {"weight_decay": 0.1}),
        ("radam", torch.optim.RAdam, {"eps": 1e-3, "weight_decay": 0.1}),
        ("rmsprop", torch.optim.RMSprop, {"eps": 1e-3, "alpha": 0.9}),
        ("rmsprop", torch.optim.RMSprop, {"eps": 1e-3, "momentum": 0.9, "centered": True}),
        ("sgd", torch.optim.SGD, {"momentum": 0.9, "weight_decay": 0.1}),
    ],
)
def test_each_rule_steps_as_torchs_does(name, kind, options):
    torch.manual_seed(0)
    ours, theirs = torch.nn.Linear(3, 2), torch.nn.Linear(3, 2)
    theirs.load_state_dict(ours.state_dict())
    keys = " ".join(f"optimizer.{key}={value}" for key, value in options.items())
    optimizer, _ = make(
        f"optimizer={name} optimizer.lr=0.01 optimizer.max_grad_norm=2 {keys}", {"all": ours.parameters()}
    )
    reference = kind(theirs.parameters(), lr=0.01, **options)
    for inputs in torch.randn(20, 4, 3):
        norm = optimizer.minimize(ours(inputs).square().mean())
        reference.zero_grad()
        theirs(inputs).square().mean().backward()
        torch.testing.assert_close(norm, torch.nn.utils.clip_grad_norm_(theirs.parameters(), 2))
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_tensorflows_rmsprop_starts_at_one_with_eps_under_the_root():
    weight = torch.zeros((), requires_grad=True)
    keys = "optimizer.tensorflow_style=true optimizer.alpha=0.5 optimizer.eps=4 optimizer.lr=1"
    make(f"optimizer=rmsprop {keys} optimizer.max_grad_norm=null", {"all": [weight]})[0].minimize(3 * weight)
    assert weight.item() == pytest.approx(-3 / (0.5 + 0.5 * 9 + 4) ** 0.5)


def test_each_role_has_its_own_schedule_and_can_step_alone():
    actor, critic = (torch.zeros((), requires_grad=True) for _ in range(2))
    keys = "optimizer=sgd optimizer.max_grad_norm=null optimizer.lr=1 optimizer.critic.lr=linear:4:0"
    optimizer, schedules = make(keys, {"actor": [actor], "critic": [critic]})
    schedules.advance(25)
    optimizer.minimize(actor + critic)
    optimizer.minimize(actor + critic, ["critic"])
    assert (actor.item(), critic.item(), schedules.values) == (-1, -6, {"lr": 1, "critic_lr": 3})
