"""`exact: true` means the same weights: whatever could have changed them is named, and keeps runs apart."""

import json
import os
import shutil
import sys

import pytest
import yaml
from commands import command, summary
from every_algorithm import CASES

import rlrun
from rlrun.cli import main
from rlrun.kernels import compiler
from rlrun.kernels.graph import NotCompilableError
from rlrun.run import conditions
from rlrun.training.tree_file import load_tree, save_tree

PPO = CASES["ppo-discrete"]
OWN_CODE = {
    "mine/__init__.py": "import gymnasium as gym\ngym.register('Mine-v0', 'mine.cart:Cart', max_episode_steps=20)",
    "mine/cart.py": "from gymnasium.envs.classic_control import CartPoleEnv as Cart\nfrom . import physics",
    "mine/physics.py": "GRAVITY = 1",
    "my_loss.py": "import rlrun\nfrom weights import SCALE\nclass Mine(rlrun.PPO): pass",
    "weights.py": "import importlib\nSCALE = importlib.import_module('by_name').X",
    "by_name.py": "X = 1",
    "unrelated.py": "X = 1",
}
OWN = f"{PPO} env=mine:Mine-v0 algo._target_=my_loss.Mine"
COUNTER = """
import rlrun

class {name}(rlrun.Callback):
    {key}
    count = 0
    def on_iteration(self, trainer, metrics): self.count += 1
    def on_end(self, trainer): print("counted", self.count)
    def state_dict(self): return dict(count=self.count)
    def load_state_dict(self, state): self.count = state["count"]

Named = {name}
"""


@pytest.fixture
def own_code(project):
    (project / "mine").mkdir()
    for name, text in OWN_CODE.items():
        (project / name).write_text(text + "\n")
    yield
    sys.modules["gymnasium"].registry.pop("Mine-v0", None)


def edit(path):
    path.write_text(path.read_text() + "EDITED = True\n")


def resumed(run, *overrides):
    return rlrun.resume(run.run_dir, overrides, quiet=True).summary["resumes"][-1]


def as_first_release(run):
    """Removes what only later releases record."""
    kept = {key: value for key, value in run.summary.items() if key not in ("code", "machine", "compiled")}
    (run.run_dir / "summary.json").write_text(json.dumps(kept))
    for path in run.run_dir.glob("checkpoints/step-*"):
        state = load_tree(path)
        state["callbacks"]["Recorder:0"] = {"metrics_bytes": state["callbacks"]["Recorder:0"]["metrics_bytes"]}
        save_tree(path, state)
    return run


def test_the_summary_says_what_the_run_really_used(train):  # case 31
    fast, plain = train(PPO).summary, train(f"{PPO} fast=false").summary
    assert "acting" in fast["compiled"] and any("update" in step for step in fast["compiled"])
    assert fast["machine"]["processor"] and fast["machine"]["compiler"] and fast["machine"]["gpu"] is None
    assert plain["compiled"] == [] and plain["machine"]["compiler"] is None


@pytest.mark.parametrize(
    ("cc", "named"),
    [("no-such-cc", "the compiler changed"), ("gcc -mno-avx512f -mno-avx2", "the compiler target changed")],
)
def test_another_compiler_is_named_and_fast_stays_as_the_user_set_it(train, cc, named):  # case 31
    run = train(f"{PPO} stop.steps=64")
    said = command(f"resume {run.run_dir}", env=os.environ | {"CC": cc}).stderr
    (record,) = summary(run.run_dir)["resumes"]
    assert not record["exact"] and named in record["reasons"][0] and named in said
    assert yaml.safe_load((run.run_dir / "config.yaml").read_text())["fast"] is True


def test_another_processor_is_named(train, monkeypatch):  # case 31
    run = train(f"{PPO} stop.steps=64")
    monkeypatch.setattr(conditions, "_processor", lambda: "an abacus")
    (reason,) = resumed(run)["reasons"]
    assert reason == f"the processor changed from {run.summary['machine']['processor']} to an abacus"


@pytest.mark.parametrize(
    ("passes_its_own_test", "named"),
    [(True, "acting ran compiled before, and now runs as"), (False, "compiler changed")],
)
def test_a_step_that_falls_back_after_the_resume_is_named(train, monkeypatch, passes_its_own_test, named):  # case 31
    def refuse(*_):
        raise NotCompilableError("not today")

    run = train(f"{PPO} stop.steps=64")
    monkeypatch.setattr(compiler, "Program", refuse)
    if passes_its_own_test:
        monkeypatch.setattr(compiler.StepCompiler, "test_itself", lambda _: None)
    record = resumed(run)
    assert not record["exact"] and named in " ".join(record["reasons"])


@pytest.mark.parametrize("first_release", [False, True])
@pytest.mark.parametrize(
    "file", ["my_loss.py", "weights.py", "by_name.py", "mine/__init__.py", "mine/physics.py", "unrelated.py"]
)
@pytest.mark.usefixtures("own_code")
def test_an_edit_to_the_code_that_a_run_uses_is_named(train, project, file, first_release):  # case 32
    run = train(f"{OWN} stop.steps=64")
    if first_release:
        as_first_release(run)
    edit(project / file)
    module = file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    assert resumed(run)["reasons"] == ([] if module == "unrelated" else [f"the code of {module} has changed"])


def test_an_edit_to_the_saved_config_acts_and_is_named(train, capsys):  # case 32
    run = train(f"{PPO} algo.gamma=0.9 stop.steps=64")
    config = run.run_dir / "config.yaml"
    config.write_text(config.read_text().replace("gamma: 0.9", "gamma: 0.5").replace("keep: 2", "keep: 3"))
    record = resumed(run, "stop.steps=128")
    assert record["changes"]["algo.gamma"] == {"from": 0.9, "to": 0.5} and "checkpoint.keep" in record["changes"]
    assert record["reasons"] == ["algo.gamma changed from 0.9 to 0.5"] and "algo.gamma" in capsys.readouterr().err
    assert resumed(run)["exact"]


@pytest.mark.parametrize(("group", "values"), [("model", {"hidden": [3]}), ("replay", {"capacity": 64})])
def test_an_edit_that_the_checkpoint_cannot_fit_is_refused(train, group, values):  # case 32
    run = train(f"{CASES['dqn-discrete']} replay=prioritized replay.capacity=128 stop.steps=200")
    file = run.run_dir / "config.yaml"
    config = yaml.safe_load(file.read_text())
    config[group] |= values
    file.write_text(yaml.safe_dump(config))
    with pytest.raises(rlrun.Refusal, match=r"does not fit|another replay\.capacity"):
        resumed(run)
    assert summary(run.run_dir) == run.summary


def test_a_longer_budget_is_exact_only_without_schedules(train):
    assert resumed(train(f"{PPO} optimizer.lr=1e-3 algo.clip=0.2"), "steps=640")["exact"]
    assert not resumed(train(f"{PPO} optimizer.lr=linear:1e-3:0"), "steps=640")["exact"]


@pytest.mark.parametrize("first_release", [False, True])
@pytest.mark.usefixtures("own_code")
def test_runs_from_before_and_after_an_edit_are_kept_apart(train, project, capsys, first_release):  # case 33
    def compared(*arguments):
        capsys.readouterr()
        assert main(["compare", "runs", "--json", *arguments]) == 0
        return json.loads(capsys.readouterr().out)

    for seed in (0, 1):
        run = train(f"{OWN} steps=32 seed={seed} run_dir=runs/{seed}")
        if first_release:
            as_first_release(run)
        edit(project / "unrelated.py")
    assert [group["runs"] for group in compared()["groups"]] == [2]
    edit(project / "weights.py")
    train(f"{OWN} steps=32 seed=2 run_dir=runs/2")
    report = compared()
    assert sorted(group["runs"] for group in report["groups"]) == [1, 2]
    assert "code.weights" in report["groups"][0]["settings"]
    assert "The code of weights was edited between these runs." in compared("by=algo")["flags"]


def test_a_run_that_changed_halfway_is_flagged(train, capsys):  # case 33
    train(f"{PPO} run_dir=runs/whole")
    resumed(train(f"{PPO} seed=1 run_dir=runs/changed stop.steps=64"), "callbacks=[rlrun.Callback]")
    assert main(["compare", "runs"]) == 0
    assert "Something changed in mid-run, as `resumes` in summary.json tells: changed." in capsys.readouterr().out


def test_a_callbacks_state_is_never_dropped_in_silence(train, project, capsys):
    def write(name, key=""):
        (project / "counter.py").write_text(COUNTER.format(name=name, key=key))
        sys.modules.pop("counter", None)
        shutil.rmtree(project / "__pycache__", ignore_errors=True)

    write("Counter")
    run = train(f"{PPO} callbacks=[counter.Named] stop.steps=64")
    write("Renamed")
    with pytest.raises(rlrun.Refusal, match=r"saved state of Counter:0.*callback Renamed:0.*state_key"):
        resumed(run)
    write("Renamed", "state_key = 'Counter'")
    resumed(run, "stop.steps=128")
    assert capsys.readouterr().out.split()[1::2] == ["2", "4"]
    assert "no callback takes the saved state of Counter:0" in resumed(run, "callbacks=[]")["reasons"]


def test_a_variable_that_the_run_was_given_is_missed_on_resume(train, monkeypatch):
    run = train(f"{PPO} +hydra.job.env_set.GEARBOX=secret stop.steps=64")
    assert "secret" not in (run.run_dir / "summary.json").read_text()
    monkeypatch.setenv("GEARBOX", "secret")
    assert resumed(run, "stop.steps=128")["exact"]
    monkeypatch.delenv("GEARBOX")
    (reason,) = resumed(run)["reasons"]
    assert "GEARBOX" in reason


def test_a_budget_edited_into_a_finished_runs_config_extends_it(train):  # case 32
    run = train(PPO)
    config = run.run_dir / "config.yaml"
    config.write_text(config.read_text().replace("\nsteps: 320", "\nsteps: 0.64k"))
    assert resumed(run)["changes"] == {"steps": {"from": 320, "to": 640}}


def test_values_that_json_lacks_neither_split_groups_nor_break_the_report(train, project, capsys):  # case 25
    (project / "anything.py").write_text("import rlrun\nclass Any(rlrun.PPO): pass")
    for seed, limit in enumerate(("inf", "inf", "3")):
        own = f"algo._target_=anything.Any +algo.fill=nan +algo.limit={limit}"
        train(f"{PPO} {own} steps=32 seed={seed} run_dir=runs/{seed}")
    assert main(["compare", "runs", "--json"]) == 0
    groups = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)["groups"]
    assert sorted((group["runs"], group["settings"]) for group in groups) == [
        (1, {"algo.limit": 3}),
        (2, {"algo.limit": "inf"}),
    ]
