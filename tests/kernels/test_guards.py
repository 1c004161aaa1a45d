"""A guarded step gives the plain path's results, whatever its Python does. It is compiled where that is safe."""

import collections
import copy
import ctypes
import functools
import inspect
import itertools
import logging
import random
import time
import types

import numpy as np
import pytest
import torch
from torch import nn

from rlrun.kernels.guards import GuardedCompiler

SCALE = 1.0
HIDDEN = ctypes.c_double(1.0)
CALLS = 8


class Slotted:
    __slots__ = ("scale",)


class Base:
    """`step` is compiled, and `between` runs before each of its calls."""

    compilable = True
    shared = 1.0

    def __init__(self):
        self.scale, self.tensor, self.array = 1.0, torch.ones(3), np.ones(3)
        self.table, self.history, self.window = {"scale": 1.0}, [1.0], collections.deque([1.0], maxlen=2)
        self.layers = nn.ModuleList([nn.Linear(3, 3), nn.Dropout(0.5), nn.BatchNorm1d(3)]).requires_grad_(False)
        self.layers[0].gain = 1.0
        self.slotted, self.nested = Slotted(), types.SimpleNamespace(inner=[types.SimpleNamespace(scale=1.0)])
        self.slotted.scale = 1.0
        self.rng, self.python_rng, self.counter = np.random.default_rng(0), random.Random(0), itertools.count()
        self.by_layer, self.unread = {self.layers[0]: 1}, 0

    @property
    def doubled(self):
        return 2 * self.scale

    def between(self, call):
        self.unread = call

    def network(self, x):
        for layer in self.layers:
            x = layer(x)
        return x


def case(step, between=Base.between, **attributes):
    return type("Own", (Base,), {"step": step, "between": between, **attributes})


def play(kind, compiler=None, calls=CALLS):
    """Each call's result, and the state that is left."""
    global SCALE
    SCALE, HIDDEN.value, kind.shared = 1.0, 1.0, 1.0
    torch.manual_seed(0), np.random.seed(0), random.seed(0)
    owner, results = kind(), []
    step = compiler.with_lasting_results(owner.step, "step") if compiler else owner.step
    for call in range(calls):
        owner.between(call)
        results.append(step(torch.arange(12.0).view(4, 3).sin() + call))
    left = [owner.scale, owner.tensor, owner.array, owner.table, owner.history, list(owner.window), SCALE, kind.shared]
    generators = [owner.rng.random(), owner.python_rng.random(), np.random.random(), random.random(), torch.rand(())]
    return results, left, dict(owner.layers.state_dict()), owner.layers.training, generators, next(owner.counter)


def agrees(kind, **options):
    """Assert the plain path's results. Return what the compiler said."""
    said = []
    compiler = GuardedCompiler(1, said.append, {"Own": kind.compilable})
    torch.testing.assert_close(play(kind, compiler, **options), play(kind, **options), rtol=1e-4, atol=1e-5)
    assert bool(said) == ("step" in compiler.plain_steps)
    return said


def line_of(function):
    return f"test_guards.py, line {inspect.getsourcelines(function)[1]}"


def set_global(value):
    global SCALE
    SCALE = value


def closure():
    scale = 1.0

    def put(self, call):
        nonlocal scale
        scale = 1.0 + call

    return lambda self, x: x * scale, put


def attribute_of(owner, name="scale"):
    return lambda self, call: setattr(owner(self), name, 1.0 + call)


CHANGING = {
    "Own.scale": (lambda self, x: x * self.scale, attribute_of(lambda self: self)),
    "Own.scale as a property": (lambda self, x: x * self.doubled, attribute_of(lambda self: self)),
    "Own.shared": (lambda self, x: x * self.shared, attribute_of(type, "shared")),
    "SCALE": (lambda self, x: x * SCALE, lambda self, call: set_global(1.0 + call)),
    "scale as a closure's": closure(),
    "Own.table": (lambda self, x: x * self.table["scale"], lambda self, call: self.table.update(scale=1.0 + call)),
    "Own.history": (lambda self, x: x * self.history[-1], lambda self, call: self.history.append(2.0 + call)),
    "Own.window": (lambda self, x: x * sum(self.window), lambda self, call: self.window.append(2.0 + call)),
    "Own.array": (lambda self, x: x * float(self.array.sum()), lambda self, call: self.array.fill(call)),
    "Own.slotted.scale": (lambda self, x: x * self.slotted.scale, attribute_of(lambda self: self.slotted)),
    "Own.nested.inner[0].scale": (
        lambda self, x: x * sum([each.scale for each in self.nested.inner]),
        attribute_of(lambda self: self.nested.inner[0]),
    ),
    "Own.layers.0.gain": (
        lambda self, x: x * sum(getattr(layer, "gain", 0) for layer in self.layers),
        attribute_of(lambda self: self.layers[0], "gain"),
    ),
    "a key of Own.by_layer.gain": (
        lambda self, x: x * next(iter(self.by_layer)).gain,
        attribute_of(lambda self: self.layers[0], "gain"),
    ),
    "Own.tensor": (lambda self, x: x * self.tensor, lambda self, call: setattr(self, "tensor", self.tensor + 1)),
    "Own.tensor as its data": (
        lambda self, x: x * self.tensor,
        lambda self, call: setattr(self.tensor, "data", self.tensor + 1),
    ),
    "Own.tensor.grad": (
        lambda self, x: x * self.tensor.grad,
        lambda self, call: setattr(self.tensor, "grad", self.tensor * call),
    ),
    "Own.late": (lambda self, x: x * getattr(self, "late", 0), lambda self, call: call and setattr(self, "late", call)),
}


@pytest.mark.parametrize("name", CHANGING)
def test_a_value_that_keeps_changing_is_never_stale_and_is_named(name):
    (said,) = agrees(case(*CHANGING[name]))
    assert f"it reads {name.partition(' as ')[0]}, which keeps changing (test_guards.py, line " in said
    assert "tensor that you change in place" in said


@pytest.mark.parametrize("name", CHANGING)
def test_a_value_that_changes_once_stays_compiled(name):
    step, between = CHANGING[name]
    assert not agrees(case(step, lambda self, call: call in (0, 3) and between(self, call)), calls=5)


def counts(self, x):
    self.scale += 1
    return x * self.scale


def rebinds(self, x):
    self.tensor = 0.9 * self.tensor + 0.1 * x.mean(0)
    return x * self.tensor


def rebinds_data(self, x):
    self.tensor.data = self.tensor + x.mean(0)
    return x * self.tensor


def rebinds_a_buffer(self, x):
    self.layers[2].running_mean = self.layers[2].running_mean + x.mean(0)
    return x


def counts_globally(self, x):
    global SCALE
    SCALE += 1
    return x * SCALE


def counts_in_the_class(self, x):
    type(self).shared += 1
    return x * self.shared


def leaves_eval_mode_on(self, x):
    self.layers.eval()
    return self.network(x)


def imports_numpy(self, x):
    from numpy.random import normal

    return x + normal()


def swallows(self, x):
    try:
        return x * random.random()
    except BaseException:
        return x


IMPURE = {
    "it changes Own.scale": (counts, 1),
    "it changes Own.tensor": (rebinds, 1),
    "data": (rebinds_data, 1),
    "it changes Own.layers.2._buffers": (rebinds_a_buffer, 1),
    "it changes SCALE": (counts_globally, 2),
    "it changes Own.shared": (counts_in_the_class, 1),
    ".training": (leaves_eval_mode_on, 1),
    "it changes Own.history": (lambda self, x: self.history.append(len(self.history)) or x, 0),
    "it changes Own.array": (lambda self, x: self.array.__iadd__(1) is None or x, 0),
    "random numbers from Own.rng": (lambda self, x: x + self.rng.normal(), 0),
    "random numbers from np.random": (lambda self, x: x + torch.tensor(np.random.normal(size=3)).float(), 0),
    "it draws random numbers": (imports_numpy, 0),
    "torch.randn": (lambda self, x: x * self.python_rng.gauss(0, 1), 0),
    "it calls random()": (swallows, 2),
    "it calls getrandbits()": (lambda self, x: x + 0 * np.random.default_rng().normal(), 0),
    "it calls manual_seed()": (lambda self, x: x + torch.rand(3, generator=torch.manual_seed(1)), 0),
    "it calls time()": (lambda self, x: x + 0 * time.time(), 0),
    "it uses Own.counter, a count": (lambda self, x: x * next(self.counter), 0),
    "by a name that it works out": (lambda self, x: x * getattr(self, "SCALE".lower()), 0),
    "torch.where": (lambda self, x: x if x.mean() > 3 else -x, 0),
}


@pytest.mark.parametrize("words", IMPURE)
def test_an_effect_happens_once_in_each_call_and_its_line_is_named(words):
    step, offset = IMPURE[words]
    (said,) = agrees(case(step))
    assert words in said and f"(test_guards.py, line {step.__code__.co_firstlineno + offset})" in said


def test_each_call_prints_once(capsys):
    (said,) = agrees(case(lambda self, x: print("called") or x))
    assert capsys.readouterr().out.count("called") == 2 * CALLS and "self.meter.record" in said


def test_so_does_a_log_and_a_print_in_disguise(capsys, caplog):
    assert agrees(case(lambda self, x: logging.getLogger("own").warning("called") or x))
    assert agrees(case(lambda self, x: self.say() or x, say=functools.partial(print, "called")))
    assert capsys.readouterr().out.count("called") == caplog.text.count("called") == 2 * CALLS


def switches_and_back(self, x):
    self.layers.eval()
    steady = self.network(x)
    self.layers.train()
    return steady + self.network(x)


def keeps_an_average(self, x):
    self.tensor.lerp_(x.mean(0), 0.1)
    return x - self.tensor


PURE = {
    "modes between calls": case(Base.network, lambda self, call: self.layers.train(call % 2 == 0)),
    "modes within a call": case(switches_and_back),
    "a switch": case(lambda self, x: x * self.flag, lambda self, call: setattr(self, "flag", call % 2 == 0)),
    "noise": case(lambda self, x: x + torch.randn_like(x)),
    "in place": case(keeps_an_average, lambda self, call: self.tensor.add_(call)),
    "equal values": case(lambda self, x: x * self.scale, lambda self, call: setattr(self, "scale", float("2.5"))),
    "new attributes": case(lambda self, x: x * self.scale, lambda self, call: setattr(self, f"new{call}", call)),
    "a print that is off": case(lambda self, x: print(x) if self.scale < 0 else x * np.sqrt(2)),
    "a generator that others use": case(lambda self, x: x * bool(self.rng), lambda self, call: self.rng.normal()),
    "distributions": case(lambda self, x: torch.distributions.Normal(x, 2.0).rsample()),
}


@pytest.mark.parametrize("name", PURE)
def test_a_pure_step_stays_compiled(name):
    assert not agrees(PURE[name], calls=14)


def test_state_that_is_hidden_in_c_shows_in_the_second_recording():
    read = staticmethod(functools.partial(np.ctypeslib.as_array(ctypes.pointer(HIDDEN), (1,)).item))
    (said,) = agrees(
        case(lambda self, x: x * self.read(), lambda self, call: setattr(HIDDEN, "value", call), read=read)
    )
    assert "it reads" in said or "computed something else" in said


def test_a_step_is_compiled_unasked_only_if_it_runs_none_of_the_users_code():
    said = []
    compiler, owner = GuardedCompiler(1, said.append, {"Own": False}), case(counts, compilable=False)()
    x = torch.ones(4, 3)
    compiler(owner.layers[0].forward, "layer")(x), compiler(owner.step, "step")(x), compiler(owner.network, "again")(x)
    assert (compiler.compiled_steps, compiler.plain_steps, owner.scale) == ({"layer"}, {"step", "again"}, 2)
    assert len(said) == 1 and line_of(counts) in said[0] and "Set compilable = True on Own" in said[0]


@pytest.mark.parametrize("times", [0, 1, 2, 5])
def test_a_repeated_step_sees_what_changed_before_it(times):
    pure, impure = case(lambda self: self.tensor.add_(self.scale))(), case(lambda self: counts(self, self.tensor))()
    for owner in (pure, impure):
        step = GuardedCompiler(1, [].append, {"Own": True})(owner.step, "step")
        step.repeat(times)
        owner.scale += 1
        step.repeat(times)
    assert (pure.tensor[0], impure.scale) == (1 + 3 * times, 2 + 2 * times)


def test_a_users_step_is_checked_even_when_only_an_env_has_run():
    owner = case(lambda self: self.tensor * SCALE)()
    step = GuardedCompiler(1, pytest.fail, {"Own": True})(owner.step, "step")
    for scale, call in enumerate([step, step.again, step.again]):
        set_global(float(scale))
        assert call().tolist() == [scale] * 3


def test_a_result_keeps_its_gradient():
    layer, compiler = nn.Linear(3, 1), GuardedCompiler(1, [].append, {"Own": False})
    compiler.with_lasting_results(layer.forward, "layer")(torch.ones(3)).backward()
    assert torch.equal(layer.weight.grad, torch.ones(1, 3))


def test_a_change_to_an_argument_reaches_the_caller():
    batch, compiler = {"x": torch.ones(3)}, GuardedCompiler(1, [].append, {"Own": True})
    step = compiler(lambda batch: batch.update(x=batch["x"] * 2), "step")
    step(batch), step(batch)
    assert batch["x"].tolist() == [4, 4, 4]


def test_the_steps_own_error_is_raised_with_its_state_changed_once():
    owner = case(lambda self, x: counts(self, x)[9])()
    with pytest.raises(IndexError):
        GuardedCompiler(1, pytest.fail, {"Own": True})(owner.step, "step")(torch.ones(3))
    assert owner.scale == 2


@pytest.mark.parametrize("changes_first", [True, False])
@pytest.mark.parametrize("name", ["Own.scale", "Own.tensor"])
def test_a_resumed_step_falls_back_at_the_same_call(name, changes_first):
    def first_plain_call(resume_at):
        owner, compiler = case(*CHANGING[name])(), GuardedCompiler(1, [].append, {"Own": True})
        step = compiler(owner.step, "step")
        for call in range(CALLS):
            if changes_first:
                owner.between(call)
            if call == resume_at:
                history, owner = copy.deepcopy(compiler.history()), copy.copy(owner)
                compiler = GuardedCompiler(1, [].append, {"Own": True})
                step = compiler(owner.step, "step")
                compiler.take_up(history), compiler.note_resume()
            if not changes_first:
                owner.between(call)
            step(torch.ones(3))
            if compiler.plain_steps:
                return call
        return None

    assert [first_plain_call(resume_at) for resume_at in (None, 0, 1, 3, 5)] == [5] * 5
