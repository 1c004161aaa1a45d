"""Damaged files, numbers that are not finite, and runs saved by earlier releases."""

import json
import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
from commands import summary
from every_algorithm import CASES

import rlrun
from rlrun.cli import main
from rlrun.training import tree_file
from rlrun.training.tree_file import FORMAT_VERSION, DamagedFile, load_tree, save_tree

FIXTURES = Path(__file__).parents[1] / "fixtures"


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-100])


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[-50] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("step-*", cut_short),
        ("step-*", flip_a_bit),
        ("chunks/*rows-79-*", flip_a_bit),
        ("chunks/*rows-79-*", Path.unlink),
    ],
)
def test_a_damaged_newest_checkpoint_is_named_and_the_one_before_is_used(train, capsys, pattern, damage):
    base = f"{CASES['dqn-discrete']} checkpoint.every=80"
    run = train(f"{base} stop.steps=200")
    damaged = max((run.run_dir / "checkpoints").glob(pattern))
    damage(damaged)
    assert main(["resume", str(run.run_dir)]) == 0
    assert f"{damaged} is damaged" in capsys.readouterr().err
    assert summary(run.run_dir)["resumes"][0]["step"] == 160
    assert summary(run.run_dir)["weights_sha256"] == train(base).summary["weights_sha256"]


def test_a_damaged_policy_file_is_read_from_the_checkpoint_and_with_none_whole_nothing_is_touched(train, capsys):
    run = train(f"{CASES['ppo-discrete']} stop.steps=64")
    cut_short(run.run_dir / "checkpoints/last.safetensors")
    assert main(["eval", str(run.run_dir), "--json"]) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out)["returns"] == run.summary["eval_returns"] and "last.safetensors" in printed.err
    for path in run.run_dir.glob("checkpoints/step-*"):
        cut_short(path)
    assert main(["resume", str(run.run_dir)]) == 2
    assert "Every checkpoint" in capsys.readouterr().err and summary(run.run_dir) == run.summary


def test_a_run_with_files_missing_is_never_started_over(train):
    run = train(CASES["ppo-discrete"])
    for path in run.run_dir.glob("checkpoints/step-*"):
        path.unlink()
    kept = {path: path.read_bytes() for path in [run.run_dir / "metrics.jsonl", *run.run_dir.glob("checkpoints/*")]}
    with pytest.raises(rlrun.Refusal, match=r"no step-.*init_from"):
        rlrun.resume(run.run_dir, ["steps=1000"])
    train(f"{CASES['ppo-discrete']} init_from={run.run_dir} steps=32")
    (run.run_dir / "config.yaml").unlink()
    (run.run_dir / ".lock").touch()
    with pytest.raises(rlrun.Refusal, match="holds checkpoints"):
        train(f"{CASES['ppo-discrete']} run_dir={run.run_dir}")
    (run.run_dir / "sweep.json").write_text("{}")
    with pytest.raises(rlrun.Refusal, match="holds a sweep"):
        train(f"{CASES['ppo-discrete']} run_dir={run.run_dir}")
    assert all(path.read_bytes() == content for path, content in kept.items())


def test_a_crash_in_mid_save_leaves_the_checkpoint_before(train, monkeypatch):
    def crash(partial, path):
        if path.name.endswith("0160.safetensors"):
            raise OSError("the power went")
        return os.replace(partial, path)  # noqa: PTH105

    base = f"{CASES['dqn-discrete']} checkpoint.every=80"
    with monkeypatch.context() as patch, pytest.raises(OSError, match="power"):
        patch.setattr(Path, "replace", crash)
        train(f"{base} run_dir=run")
    resumed = rlrun.resume("run", quiet=True).summary
    assert resumed["resumes"][0]["step"] == 80 and "error" not in resumed
    assert resumed["weights_sha256"] == train(base).summary["weights_sha256"]


@pytest.mark.parametrize("algo", ["ppo", "dqn"])
@pytest.mark.parametrize(
    ("fault", "at", "said"),
    [
        ("inf_reward", 45, "inf in its reward at its step 45"),
        ("nan_obs", 45, r"nan in its observation \(vector\) at its step 45"),
        ("inf_obs", 40, r"inf in its observation \(vector\) at its step 40"),  # an episode's last
    ],
)
def test_a_number_that_is_not_finite_stops_the_run_at_once(train, algo, fault, at, said):
    env = f"env=tiny_envs:Faulty-v0 env.kwargs.fault={fault} env.kwargs.at={at} env.clip_reward=true"
    with pytest.raises(rlrun.RunFailure, match=f"env 0 returned {said}"):
        train(f"{CASES[f'{algo}-discrete']} {env} run_dir=run checkpoint.every=32")
    assert (summary("run")["status"], summary("run")["failed_at_step"], rlrun.load("run").step) == (
        "failed",
        2 * at,
        64,
    )


@pytest.mark.parametrize("case", ["ppo-continuous", "sac-continuous"])
def test_a_diverging_loss_is_named_and_never_saved(train, case):
    with pytest.raises(rlrun.RunFailure, match=r"diverged by step \d+: .*(loss/|gradient_norm)"):
        train(f"{CASES[case]} run_dir=run checkpoint.every=1 optimizer.lr=linear:0:1e30")
    assert all(weights.isfinite().all() for weights in rlrun.load("run").network.parameters())


def test_a_tree_comes_back_as_it_was_saved(tmp_path):
    weight = torch.randn(2, 3, 4, 4).contiguous(memory_format=torch.channels_last)
    plain = {"big": 2**100, 3: [None, True, "größe", float("inf")], "dict": {"tensor": "no array"}}
    save_tree(tmp_path / "file", plain | {"weight": weight, "a/b": np.array(1.5), "a": {"b": np.zeros((0, 2), bool)}})
    tree = load_tree(tmp_path / "file")
    assert tree.pop("weight").equal(weight) and tree.pop("a/b").shape == () and tree.pop("a")["b"].shape == (0, 2)
    assert tree == plain
    assert "weight" in safetensors.numpy.load_file(tmp_path / "file")


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_nothing_is_pickled_or_unpickled(tmp_path):
    (tmp_path / "file").write_bytes(pickle.dumps(Trap(tmp_path / "sprung")))
    with pytest.raises(DamagedFile):
        load_tree(tmp_path / "file")
    assert not (tmp_path / "sprung").exists()
    with pytest.raises(rlrun.RunFailure, match="cannot hold the Trap at callbacks/mine"):
        save_tree(tmp_path / "file", {"callbacks": {"mine": Trap(tmp_path)}})


def test_a_later_format_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(tree_file, "FORMAT_VERSION", FORMAT_VERSION + 1)
        save_tree(tmp_path / "file", {})
    with pytest.raises(rlrun.Refusal, match="Upgrade rlrun"):
        load_tree(tmp_path / "file")


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_run_of_each_format_version_still_evaluates_and_resumes(project, version):
    run = Path(shutil.copytree(FIXTURES / f"format_{version}", project / "run"))
    before = summary(run)
    assert rlrun.load(run).evaluate(len(before["eval_returns"])).returns == before["eval_returns"]
    after = rlrun.resume(run, quiet=True).summary
    assert (after["status"], after["resumes"][0]["step"]) == ("finished", before["steps"])
    assert not any("fresh episodes" in reason for reason in after["resumes"][0]["reasons"])
