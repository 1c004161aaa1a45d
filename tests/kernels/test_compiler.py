"""The contract of a compiled step: arguments, results, effects, falling back and the cache."""

from typing import NamedTuple

import pytest
import torch

from rlrun.kernels import StepCompiler, find_compiler, toolchain
from rlrun.kernels.build import load_runtime


class Pair(NamedTuple):
    left: torch.Tensor
    right: torch.Tensor | None


def test_recording_has_no_effect_and_python_runs_once(strict):
    total, runs = torch.zeros(3), []

    def step(x):
        runs.append(1)
        total[1:].add_(x).mul_(2)
        x.add_(torch.tensor(0.0).add_(1))

    compiled, x = strict(step, "step"), torch.ones(2)
    compiled(x)
    assert (total.tolist(), x.tolist()) == ([0, 2, 2], [2, 2])
    compiled(x)
    assert (total.tolist(), x.tolist(), len(runs)) == ([0, 8, 8], [3, 3], 1)


def test_each_signature_gets_its_own_program(strict):
    def step(pair, *, scale):
        return Pair(pair.left * scale if pair.right is None else pair.left - pair.right, None)

    compiled, x = strict(step, "step"), torch.arange(9).view(3, 3)
    pairs = [Pair(x, x), Pair(x, x + 1), Pair(x, x.T), Pair(x[:2], x[1:]), Pair(x[1:], x[:2]), Pair(x, None)]
    for pair in pairs:
        for scale in (1, 1.0, 2):
            result = compiled(pair, scale=scale)
            assert isinstance(result, Pair)
            torch.testing.assert_close(result.left, step(pair, scale=scale).left)


def test_a_result_may_come_back_as_an_argument(strict):
    compiled = strict(lambda a, b: (b, a + b), "fibonacci")
    pair = torch.zeros(2), torch.ones(2)
    for _ in range(10):
        pair = compiled(*pair)
    assert [x.tolist() for x in pair] == [[55, 55], [89, 89]]


def test_editing_a_returned_dict_does_not_change_the_next(strict):
    compiled = strict(lambda x: {"double": 2 * x}, "step")
    compiled(torch.ones(1)).clear()
    assert compiled(torch.ones(1))["double"].item() == 2


def test_fusion_keeps_the_order_of_reads_and_writes(strict):
    def step(x):
        before, shifted = x * 2, x[1:] + 1
        x[:-1] = shifted
        x += x.sum(0)
        x.copy_(x.T * 3)
        return before + x

    x = torch.randn(9, 9)
    copy = x.clone()
    torch.testing.assert_close((strict(step, "step")(x), x), (step(copy), copy))


def test_acting_compiles_in_inference_mode(strict):
    layer, obs = torch.nn.Linear(3, 2), torch.zeros(1, 4, 3)

    def act():
        return layer(obs.to(torch.float32)).softmax(-1).reshape(-1)

    compiled = strict(act, "act")
    with torch.inference_mode():
        for _ in range(2):
            obs.normal_()
            torch.testing.assert_close(compiled(), act())


def test_a_nested_step_is_inlined(strict):
    inner = strict(lambda x: x + 1, "inner")
    outer = strict(lambda x: inner(x) * inner(2 * x), "outer")
    assert [outer(torch.tensor(x)).item() for x in (1, 2)] == [6, 15]


@pytest.mark.parametrize("index", [3, -4, 2**40])
def test_an_index_out_of_range_raises(index, strict):
    table = torch.zeros(3)
    read = strict(lambda i: table[i], "read")
    write = strict(lambda i: table.index_add_(0, i, torch.ones(1)), "write")
    for step in (read, write):
        step(torch.tensor([1]))
        with pytest.raises(IndexError):
            step(torch.tensor([index]))
    assert table.tolist() == [0, 1, 0]


def test_denormals_are_flushed_inside_the_call_only():
    x = torch.full((100_000,), 1e-30)
    assert not StepCompiler(2, pytest.fail)(lambda: x * 1e-10, "step")().any()
    assert (x * 1e-10).all()


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: x * x.sum().item(), "value"),
        (lambda x: x * x.tolist()[0], "value"),
        (lambda x: torch.tensor([x[0], x[1]]), "value"),
        (lambda x: x if x.sum() > 0 else -x, "value"),
        (lambda x: x + torch.randn(2, generator=torch.Generator().manual_seed(1)), "makes a new random generator"),
        (lambda x: x + torch.randn(2, generator=torch.manual_seed(0)), "seeds"),
        (lambda x: x[x > 0], "mask"),
        (lambda x: (x > 0).nonzero(), "nonzero, so a shape depends on the data"),
        (lambda x: x.masked_select(x > 0), "masked_select"),
        (lambda x: x.unique(), "unique"),
        (lambda x: x.repeat_interleave((x > 0).long()), "repeat_interleave"),
        (lambda x: x * torch.equal(x, x.abs()), "value"),
    ],
)
def test_an_unsupported_step_runs_plainly_with_one_notice(function, cause):
    def results(wrap):
        torch.manual_seed(0)
        calls = torch.zeros(())
        step = wrap(lambda x: (calls.add_(1), function(x))[1])
        return [step(torch.tensor(x)) for x in ([1.0, 2.0], [-3.0, 1.0])], calls

    notices = []
    compiler = StepCompiler(1, notices.append)
    torch.testing.assert_close(results(lambda step: compiler(step, "update")), results(lambda step: step))
    assert len(notices) == 1
    assert "update" in notices[0]
    assert cause in notices[0]


def test_an_argument_that_aliases_changed_state_runs_plainly():
    notices, state = [], torch.ones(2)
    compiled = StepCompiler(1, notices.append)(lambda x: state.add_(1) * x, "step")
    assert compiled(torch.ones(2)).tolist() == [2, 2]
    assert not notices
    assert compiled(state).tolist() == [9, 9]
    assert len(notices) == 1


@pytest.mark.parametrize(("command", "cause"), [("no-such-compiler", "no C compiler"), ("false", "failed")])
def test_without_a_working_compiler_steps_run_plainly(command, cause, monkeypatch):
    monkeypatch.setenv("CC", command)
    assert (find_compiler() is None) == (command == "no-such-compiler")
    notices = []
    assert StepCompiler(1, notices.append)(lambda x: x + 1, "step")(torch.ones(())) == 2
    assert cause in notices[0]


def test_compiled_code_is_reused_from_the_cache(strict, tmp_path, monkeypatch):
    def files_after_compiling():
        strict(lambda x: x + 7, "step")(torch.ones(2))
        return {path: path.stat().st_ino for path in tmp_path.iterdir()}

    monkeypatch.setenv("RLRUN_CACHE", str(tmp_path))
    first = files_after_compiling()
    assert first
    assert files_after_compiling() == first


def test_an_unusable_cache_folder_is_no_obstacle(strict, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("RLRUN_CACHE", str(tmp_path / "file" / "cache"))
    assert strict(lambda x: x + 8, "step")(torch.ones(())) == 9


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[: len(content) // 2],
        lambda content: b"",
        lambda content: bytes(len(content)),
        lambda content: content[:4200] + bytes([content[4200] ^ 1]) + content[4201:],
    ],
    ids=["cut", "empty", "zeros", "one bit"],
)
def test_a_damaged_file_in_the_cache_is_rebuilt(strict, tmp_path, monkeypatch, damage):  # case 50
    monkeypatch.setenv("RLRUN_CACHE", str(tmp_path))
    load_runtime()
    before = set(tmp_path.iterdir())
    running = strict(lambda x: x + 9, "step")
    running(torch.ones(()))
    (path,) = set(tmp_path.iterdir()) - before
    whole = path.read_bytes()
    path.write_bytes(damage(whole))
    assert running(torch.ones(())) == strict(lambda x: x + 9, "step")(torch.ones(())) == 10
    assert path.read_bytes() == whole


def test_a_folder_in_a_compiled_file_s_place_is_no_obstacle(strict, tmp_path, monkeypatch):  # case 50
    monkeypatch.setenv("RLRUN_CACHE", str(tmp_path))
    strict(lambda x: x + 10, "step")(torch.ones(()))
    for path in list(tmp_path.iterdir()):
        path.unlink()
        path.mkdir()
    assert strict(lambda x: x + 10, "step")(torch.ones(())) == 11


def test_a_step_s_own_error_reaches_the_caller_and_stops_nothing(strict):
    with pytest.raises(RuntimeError, match="size"):
        strict(lambda x: x + torch.ones(3), "step")(torch.ones(2))
    assert strict.active


def test_the_toolchain_tells_instruction_sets_apart(monkeypatch):  # case 31
    native = toolchain()
    if "avx" not in native["instruction_set"].split():
        pytest.skip("needs a processor with AVX")
    monkeypatch.setenv("CC", f"{find_compiler()} -mno-avx")
    assert toolchain()["compiler"] == native["compiler"] and "avx" not in toolchain()["instruction_set"]
    monkeypatch.setenv("CC", "false")
    assert toolchain() is None
