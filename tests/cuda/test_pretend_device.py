"""The pretend device refuses what a GPU refuses. Where there is a real one, these show that the two agree."""

import pytest
import torch

MISTAKES = {
    "adding": lambda on_gpu, on_cpu: on_gpu + on_cpu,
    "numpy": lambda on_gpu, on_cpu: (on_gpu * 2).view(1, 3).numpy(),
    "a layer": lambda on_gpu, on_cpu: torch.nn.Linear(3, 2).cuda()(on_cpu),
    "stacking": lambda on_gpu, on_cpu: torch.stack([on_gpu.sum(), on_cpu.sum()]),
    "indexing": lambda on_gpu, on_cpu: on_cpu[on_gpu.long()],
    "a new tensor": lambda on_gpu, on_cpu: on_gpu * torch.arange(3),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_devices_cannot_be_mixed(gpu, mistake):
    with pytest.raises((RuntimeError, TypeError), match="device"):
        MISTAKES[mistake](torch.ones(3, device=gpu), torch.ones(3))


def test_a_gradient_is_on_the_gpu_and_a_number_may_come_from_the_cpu(gpu):
    weight = torch.ones(4, device=gpu, requires_grad=True)
    (gradient,) = torch.autograd.grad((weight.chunk(2)[0] * torch.tensor(3.0)).sum(), weight)
    assert gradient.device == torch.device("cuda:0") and gradient.tolist() == [3, 3, 0, 0]


def test_waits_are_counted(pretend):
    values = torch.ones(3).pin_memory().to("cuda", non_blocking=True)
    arriving = values.to("cpu", non_blocking=True)
    assert pretend.counts["waits"] == 0
    with pytest.raises(AssertionError, match="read before"):
        arriving.numpy()
    for wait in (values.tolist, values.sum().item, values.cpu, torch.ones(3).cuda, values.nonzero):
        before = pretend.counts["waits"]
        wait()
        assert pretend.counts["waits"] == before + 1
