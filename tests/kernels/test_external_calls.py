"""Operators that have no C run as calls into PyTorch, between stretches of compiled code."""

import copy

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from rlrun.kernels.graph import NotCompilableError
from rlrun.kernels.recorder import record

library = torch.library.Library("rlrun_tests", "DEF")
seen = []
state = torch.zeros(3)


def define(schema):
    def register(function):
        name = library.define(schema)
        library.impl(name, function, "CPU")
        return getattr(torch.ops.rlrun_tests, name)

    return register


@define("add(Tensor x) -> (Tensor, Tensor[])")  # Its name is that of an operator which has C.
def spread(x):
    return x.flip(0), [x * 2, x.sum().expand(2)]


@define("halve(Tensor(a!) x) -> ()")
def halve(x):
    x.numpy()[:] /= 2


@define("peek(Tensor x) -> Tensor")
def peek(x):
    seen.append(state.tolist())
    if (x < 0).any():
        raise ZeroDivisionError("negative")
    return x + 1


@define("positives(Tensor x) -> Tensor")
def positives(x):
    return x[x > 0]


@define("declared_positives(Tensor x) -> Tensor")
def declared_positives(x):
    return x[x > 0]


@torch.library.register_fake("rlrun_tests::declared_positives", lib=library)
def _(x):
    return x.new_empty(torch.library.get_ctx().new_dynamic_size())


def calls(step, *args):
    return record(step, args, {}).external_calls()


def test_a_convolutional_network_trains_as_in_eager(strict):
    def trainer(network):
        def step(images, targets):
            loss = functional.mse_loss(network(images), targets)
            gradients = torch.autograd.grad(loss, list(network.parameters()))
            for parameter, gradient in zip(network.parameters(), gradients, strict=True):
                parameter.detach().sub_(0.1 * gradient)
            return loss

        return step

    plain = nn.Sequential(nn.Conv2d(2, 3, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(27, 2))
    fast = copy.deepcopy(plain)
    compiled, batches = strict(trainer(fast), "step"), [(torch.randn(4, 2, 8, 8), torch.randn(4, 2)) for _ in range(4)]
    for batch in batches:
        torch.testing.assert_close(compiled(*batch), trainer(plain)(*batch))
    torch.testing.assert_close(fast.state_dict(), plain.state_dict())
    assert [name.removeprefix("aten::") for name in calls(trainer(fast), *batches[0])] == [
        "convolution",
        "max_pool2d_with_indices",
        "max_pool2d_with_indices_backward",
        "convolution_backward",
    ]


def test_every_form_of_call_matches_eager(strict):
    def step(x, kept):
        values, indices = torch.empty(0), torch.empty(0, dtype=torch.int64)
        torch.cummax(x + 1, 0, out=(values, indices))
        early = kept * 3
        kept.erfc_()
        halve(kept)
        halve(x[1])
        x[x > 2] = kept.sum()
        in_other_dtypes = (x.half() * 3).float(), x.bfloat16().exp(), torch.fft.rfft(x).conj().mul(2j).abs()
        forms = (
            x.round(decimals=1),
            x.long() ** 5,
            x.scatter_reduce(0, indices, x, "amax"),
            torch.add(x, 1, out=x.new_empty(0)),
        )
        return spread(x.T * 2), values, early + kept, in_other_dtypes, forms

    compiled, kept, plain_kept = strict(step, "step"), torch.ones(3), torch.ones(3)
    for x in 2 * torch.randn(3, 4, 3):
        plain_x = x.clone()
        torch.testing.assert_close((compiled(x, kept), x, kept), (step(plain_x, plain_kept), plain_x, plain_kept))


def test_a_result_may_come_back_as_an_argument_of_an_external_call(strict):
    def step(x):
        doubled = x * 2
        return doubled, x.cummax(0).values + doubled

    compiled, x, plain = strict(step, "step"), torch.tensor([2.0, 1, 3]), torch.tensor([2.0, 1, 3])
    for _ in range(3):
        (x, other), (plain, plain_other) = compiled(x), step(plain)
        torch.testing.assert_close((x, other), (plain, plain_other))


def test_a_step_compiled_in_inference_mode_also_runs_outside_it(strict):
    compiled, x = strict(lambda x: (x + 1).cummax(0).values * 2, "step"), torch.tensor([2.0, 1])
    with torch.inference_mode():
        assert compiled(x).tolist() == [6, 6]
    assert compiled(x + 1).tolist() == [8, 8]


def test_only_calls_without_effects_are_dropped():
    def step(x):
        x.cummax(0), torch.rand(2), peek(x)
        return x + 1

    assert calls(step, torch.ones(2)) == ["aten::uniform_", "rlrun_tests::peek"]


def test_an_error_reaches_the_caller_with_the_state_as_eager_leaves_it(strict):
    def step(x):
        state.add_(1)
        state.add_(peek(x) * 10)

    compiled = strict(step, "step")
    state.zero_()
    compiled(torch.zeros(3))
    with pytest.raises(ZeroDivisionError, match="negative"):
        compiled(-torch.ones(3))
    assert state.tolist() == seen[-1] == [12, 12, 12]
    compiled(torch.zeros(3))
    assert state.tolist() == [23, 23, 23]


def test_a_failed_factorisation_raises(strict):
    compiled = strict(lambda x: torch.linalg.cholesky(x * 4), "step")
    torch.testing.assert_close(compiled(torch.eye(2)), 2 * torch.eye(2))
    with pytest.raises(torch.linalg.LinAlgError):
        compiled(-torch.eye(2))


def test_a_custom_operator_s_changing_shape_is_never_a_wrong_result(strict):
    with pytest.raises(NotCompilableError, match="declared_positives, so a shape depends on the data"):
        calls(declared_positives, torch.ones(2))
    compiled = strict(lambda x: positives(x).sum(), "step")
    assert compiled(torch.ones(2)) == 2
    with pytest.raises(RuntimeError, match=r"positives returned .* \[1\] .* fast=false"):
        compiled(torch.tensor([1.0, -1]))


def test_recording_undoes_external_writes_and_draws_even_when_it_fails():
    kept, own = torch.ones(3), torch.Generator().manual_seed(1)

    def step():
        kept.normal_().uniform_(generator=own)
        halve(kept)
        return kept.sum().item()

    before = torch.get_rng_state(), own.get_state(), kept.clone()
    with pytest.raises(NotCompilableError) as refusal:
        record(step, (), {})
    torch.testing.assert_close((torch.get_rng_state(), own.get_state(), kept), before, rtol=0, atol=0)
    assert "step" in [entry.name for entry in refusal.traceback]


@pytest.mark.parametrize(
    "step",
    [lambda array: torch.from_numpy(array).add_(1), lambda array: (torch.from_numpy(array) * 2, array.fill(3))],
)
def test_a_step_that_writes_to_an_array_under_a_tensor_is_refused(step):
    with pytest.raises(NotCompilableError, match="NumPy array"):
        record(step, (np.zeros(2),), {})


WEIGHTS = {1: torch.ones(2), 2: torch.ones(2)}
SQUARE = torch.ones(2, 2)
GENERATORS = {1: torch.Generator(), 2: torch.Generator()}


@pytest.mark.parametrize(
    "step",
    [
        lambda x, n: x * n,
        lambda x, n: x.exp() if n == 1 else x.log(),
        lambda x, n: x * torch.tensor([1.0, n]),
        lambda x, n: x * torch.from_numpy(np.array([1.0, n])),
        lambda x, n: x * torch.as_tensor(np.array([1.0, n]), dtype=torch.float32),
        lambda x, n: x * torch.arange(n, n + 2),
        lambda x, n: x.scatter(0, torch.tensor([0]), n),
        lambda x, n: x.__setitem__(0, n),
        lambda x, n: x.__setitem__([0], n),
        lambda x, n: x * WEIGHTS[n],
        lambda x, n: x * (SQUARE if n == 1 else SQUARE.T),
        lambda x, n: WEIGHTS[n],
        lambda x, n: {"loss": x, "count": n, "nothing": float("nan")},
        lambda x, n: {f"loss {n}": x},
        lambda x, n: (x + 1, x + 2)[:: 1 if n == 1 else -1],
        lambda x, n: x.round(decimals=n),
        lambda x, n: functional.dropout(x, n / 4),
        lambda x, n: x + torch.rand(2, generator=GENERATORS[n]),
    ],
)
def test_fingerprints_are_equal_when_recordings_compute_the_same(step):
    first, again, other = (record(step, (torch.rand(2), n), {}) for n in (1, 1, 2))
    assert len({first.fingerprint(), again.fingerprint()}) == 1
    assert first.fingerprint() != other.fingerprint()


def test_a_graph_lists_the_state_that_it_reads_and_writes():
    read, written, unused = torch.ones(2), torch.ones(2), torch.ones(2)
    graph = record(lambda x: (unused * 2, written.copy_(read * x * torch.tensor(2.0)), None)[2], (torch.ones(2),), {})
    assert [storage.data_ptr() for storage in graph.storages_read()] == [read.data_ptr()]
    assert [storage.data_ptr() for storage in graph.storages_written()] == [written.data_ptr()]
