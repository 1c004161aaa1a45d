"""Configs that would take for ever, or all memory, are refused at once."""

import pytest
from commands import summary
from config.witnesses import SMALL, write

pytestmark = pytest.mark.usefixtures("project")


@pytest.mark.parametrize("command", ["-m", "tune"])
@pytest.mark.parametrize(
    ("values", "said"),
    [
        ("shuffle(range(0,1e9))", "more than 10,000 jobs|cannot be searched"),
        ("sort(shuffle(range(0,1,1e-12)),reverse=true)", "more than 10,000 jobs|cannot be searched"),
        ("range(0,inf)", "more than 10,000 jobs|cannot be searched"),
        ("range(0,5,0)", "not 0|not be zero"),
        ("range(0,nan)", "needs numbers"),
    ],
)
def test_an_endless_range_is_refused(command, values, said, rlrun_here):  # case 58
    printed = rlrun_here(f"{command} 'env.kwargs.x={values}'", expect=2)
    assert any(words in printed for words in said.split("|"))


@pytest.mark.parametrize("values", ["shuffle(range(0,1000000000))", f"sort(range({10**30}),reverse=true)"])
def test_a_billion_seeds_are_refused_before_they_are_listed(values, rlrun_here):  # case 58
    assert "more than 10,000 jobs" in rlrun_here(f"-m 'seed={values}'", expect=2)


def test_a_seed_past_32_bits_is_a_seed_of_its_own(train, rlrun_here):  # case 58
    runs = [train(f"{SMALL} seed={seed}").run_dir for seed in (0, 2**32, 2**63 - 1)]
    assert len({summary(run)["weights_sha256"] for run in runs}) == 3
    rlrun_here(f"eval {runs[-1]}")
    assert f"seed={2**63} must be less than" in rlrun_here(f"seed={2**63}", expect=2)


@pytest.mark.parametrize(
    "files",
    [
        {"a": "[a]"},
        {"a": "[b, _self_]", "b": "[a]"},
        {"a": "[n0]"} | {f"n{level}": f"[n{level + 1}, n{level + 1}]" for level in range(40)} | {"n40": "[]"},
    ],
    ids=["itself", "each other", "doubling"],
)
def test_defaults_without_end_are_refused(files, rlrun_here):  # case 58
    for name, defaults in files.items():
        write(f"mine/experiment/{name}.yaml", f"defaults: {defaults}")
    assert "go round in a circle" in rlrun_here("-cd mine experiment=a", expect=2)


LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    "addition",
    [LAUGHS, "a: &a [*a]", f"a: &a {'x' * 500_000}\nb: [{'*a,' * 4000}]", "a: " + "[" * 100_000],
    ids=["laughs", "cycle", "long text", "deep"],
)
def test_a_runs_own_config_cannot_explode(addition, train, rlrun_here):  # case 58
    run = train(f"{SMALL} stop.steps=8").run_dir
    text = (run / "config.yaml").read_text()
    for saved in (text, text.partition("\n")[2]):  # with its header, and as the first release wrote it
        write(run / "config.yaml", saved + addition)
        for command in (f"eval {run}", f"-cp {run} run_dir=again"):
            assert "config.yaml, line" in rlrun_here(command, expect=2)


@pytest.mark.parametrize(
    "override",
    ["env.kwargs" + ".a" * 2000 + "=1", "env.kwargs.x=" + "[" * 40 + "]" * 40, "env.kwargs.x=" + "[" * 300],
    ids=["key", "list", "open"],
)
def test_nothing_can_be_typed_that_is_too_deep_to_read_back(override, rlrun_here):
    assert "levels deep at most" in rlrun_here(override, expect=2)
