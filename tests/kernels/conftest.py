from collections.abc import Iterator

import pytest
import torch

from rlrun.kernels import StepCompiler, find_compiler


@pytest.fixture(scope="session")
def kernel_cache(tmp_path_factory: pytest.TempPathFactory) -> str:
    return str(tmp_path_factory.mktemp("kernels"))


@pytest.fixture(autouse=True)
def _isolated(kernel_cache: str, monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    if find_compiler() is None:
        pytest.skip("needs a C compiler")
    monkeypatch.setenv("RLRUN_CACHE", kernel_cache)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def strict() -> StepCompiler:
    """Fails the test on a fall-back, after which eager PyTorch would be compared with itself."""
    return StepCompiler(threads=1, notify=pytest.fail)
