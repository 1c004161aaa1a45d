"""The compiler of CUDA graphs, on single steps."""

import numpy as np
import pytest
import torch
from torch import nn

from rlrun.kernels import StepCompiler
from rlrun.ops.returns import discounted_sum


@pytest.fixture
def compiler(gpu):
    notices = []
    compiler = StepCompiler(1, notices.append, gpu)
    compiler.notices = notices
    return compiler


def test_a_step_has_its_effect_once_in_each_call_and_its_python_runs_once(compiler, gpu):
    total, python_runs = torch.zeros(2, device=gpu), []

    def step(values):
        python_runs.append(1)
        return total.add_(values * torch.tensor([1.0, 10.0], device=gpu)).sum()

    compiled = compiler(step, "the step")
    sums = [compiled(torch.full((2,), value, device=gpu)).item() for value in (1.0, 2.0, 3.0)]
    assert (sums, total.tolist(), len(python_runs)) == ([11, 33, 66], [6, 60], 1)
    assert compiler.compiled_steps == {"the step"}


def test_draws_and_batch_norm_go_as_in_plain_pytorch(compiler, gpu):
    def run(compile):
        torch.manual_seed(0)
        norm = nn.BatchNorm2d(2).to(gpu)
        step = compile(lambda x: norm(x + torch.randn_like(x)).detach(), "the step")
        return [step(torch.ones(4, 2, 3, 3, device=gpu)).clone() for _ in range(3)], norm.state_dict()

    torch.testing.assert_close(run(compiler), run(lambda step, name: step))
    assert compiler.notices == []


def test_a_failed_check_of_a_distribution_is_raised_by_a_later_call(compiler, gpu):
    step = compiler(lambda scale: torch.distributions.Normal(scale, scale).entropy(), "the step")
    step(torch.ones(2, device=gpu))
    step(-torch.ones(2, device=gpu)).tolist()
    with pytest.raises(ValueError, match="parameter scale of Normal"):
        step(torch.ones(2, device=gpu))


ON_CPU, ARRAY = torch.tensor(2.0), np.ones(2, np.float32)
NOT_FOR_A_GRAPH = {
    "reads a tensor's value": lambda x: x * x.sum().item(),
    "a shape depends on the data": lambda x: x[x > 0],
    "on the CPU": lambda x: x * ON_CPU,
    "that is on the CPU": lambda x: x + torch.rand(()) * 0,
    "is on the CPU": lambda x: x.cpu().to(x.device),
    "a NumPy array": lambda x: x + torch.from_numpy(ARRAY).to(x.device),
    "cannot hold aten::_linalg": lambda x: torch.linalg.inv(x.diag()),
    "changes an argument in place": lambda x: x.mul_(2),
}


@pytest.mark.parametrize("cause", NOT_FOR_A_GRAPH)
def test_a_step_that_a_graph_cannot_repeat_runs_plainly_and_says_why(compiler, gpu, cause):
    calls, step = torch.zeros((), device=gpu), NOT_FOR_A_GRAPH[cause]
    compiled = compiler(lambda x: (calls.add_(1), step(x))[1], "the step")
    for value in (1.0, 2.0):
        torch.testing.assert_close(*(each(torch.full((2,), value, device=gpu)) for each in (compiled, step)))
    assert calls.item() == 2
    (notice,) = compiler.notices
    assert notice.startswith("the step runs as plain PyTorch") and cause in notice


def test_after_a_capture_that_breaks_the_step_and_the_generator_go_on(pretend, compiler, gpu):
    def wait_in_a_capture(name, result):
        if name == "tanh" and pretend.capturing:
            pretend.wait()
        return result

    pretend.tamper, total = wait_in_a_capture, torch.zeros(2, device=gpu)
    step = compiler(lambda: total.add_(1).tanh() + torch.rand(2, device=gpu), "the step")
    assert not step().equal(step())
    assert total.tolist() == [2, 2]
    assert "its capture as a CUDA graph failed" in compiler.notices[0]


@pytest.mark.parametrize("length", [1, 2, 3, 8, 37])
def test_discounted_sums_on_a_gpu_are_those_of_the_cpu(gpu, length):
    rng = torch.Generator().manual_seed(length)
    terms, weights = torch.randn(length, 5, generator=rng), 0.9 * (torch.rand(length, 5, generator=rng) > 0.1)
    torch.testing.assert_close(discounted_sum(terms.to(gpu), weights.to(gpu)).cpu(), discounted_sum(terms, weights))
