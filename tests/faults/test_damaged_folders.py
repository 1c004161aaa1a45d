"""One damaged file never costs a run: it goes on from what is whole, and says what was lost."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from commands import metrics, summary
from every_algorithm import CASES

import rlrun
from rlrun.cli import main
from rlrun.training import checkpoints
from rlrun.training.checkpoints import Checkpoints

PPO = f"{CASES['ppo-discrete']} log.every=32"
FORMAT_1 = Path(__file__).parents[1] / "fixtures/format_1"

DAMAGE = {
    "cut": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "emptied": lambda path: path.write_text(""),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "deleted": Path.unlink,
}
SUMMARY_DAMAGE = DAMAGE | {
    "no keys": lambda path: path.write_text("{}"),
    "a list": lambda path: path.write_text("[]"),
    "some keys": lambda path: path.write_text('{"status": "stopped", "steps": "many"}'),
}


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[-5] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("name", "damage"),
    [("summary.json", how) for how in SUMMARY_DAMAGE] + [("config.yaml", how) for how in DAMAGE],
)
def test_a_damaged_summary_or_config_is_taken_from_the_checkpoint(train, capsys, name, damage):  # case 52
    run = train(f"{PPO} algo.gamma=0.9 stop.steps=64")
    run = rlrun.resume(run.run_dir, ["stop.steps=128"], quiet=True)
    SUMMARY_DAMAGE[damage](run.run_dir / name)
    assert main(["eval", str(run.run_dir), "--json"]) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out)["returns"] == run.summary["eval_returns"] and name in printed.err

    resumed, unbroken = rlrun.resume(run.run_dir, quiet=True), train(f"{PPO} algo.gamma=0.9")
    assert resumed.summary["weights_sha256"] == unbroken.summary["weights_sha256"]
    assert metrics(resumed.run_dir) == metrics(unbroken.run_dir)
    assert [(resume["step"], resume["exact"]) for resume in resumed.summary["resumes"]] == [(64, True), (128, True)]
    assert (name in str(resumed.summary["resumes"][-1]["lost"])) == (name == "summary.json")


def test_a_finished_run_gets_its_lost_score_back(train):  # case 52
    run = train(f"{PPO} run_dir=run")
    rows = metrics("run")
    (run.run_dir / "summary.json").unlink()
    again = train(f"{PPO} run_dir=run resume=auto").summary
    for key in ("status", "eval_returns", "weights_sha256", "updates", "episodes"):
        assert again[key] == run.summary[key]
    assert metrics("run") == rows


def test_a_run_of_the_first_format_outlives_its_summary_too(project):  # case 52
    whole, damaged = (Path(shutil.copytree(FORMAT_1, project / name)) for name in ("whole", "damaged"))
    (damaged / "summary.json").unlink()
    ours, theirs = (rlrun.resume(run, quiet=True).summary for run in (damaged, whole))
    assert ours["weights_sha256"] == theirs["weights_sha256"] and ours["resumes"][0]["step"] == 100


def test_a_config_that_an_edit_broke_is_refused_with_a_way_out_that_works(train):
    run = train(f"{PPO} stop.steps=64")
    config = run.run_dir / "config.yaml"
    config.write_text(config.read_text().replace("seed: 0", "seed: [0"))
    with pytest.raises(rlrun.Refusal, match="Correct it, or delete it"):
        rlrun.resume(run.run_dir)
    config.unlink()
    assert rlrun.resume(run.run_dir, quiet=True).summary["status"] == "finished"


@pytest.mark.parametrize("damage", DAMAGE)
def test_cut_metrics_lose_only_the_rows_that_were_cut(train, capsys, damage):  # case 52
    run = train(f"{PPO} stop.steps=192")
    file = run.run_dir / "metrics.jsonl"
    DAMAGE[damage](file)
    whole = file.read_bytes().count(b"\n") if file.exists() else 0
    resumed, unbroken = rlrun.resume(run.run_dir, quiet=True), metrics(train(PPO).run_dir)
    assert metrics(run.run_dir) == unbroken[:whole] + [row for row in unbroken if row["step"] >= 192]
    assert "metrics.jsonl lacks" in capsys.readouterr().err and resumed.summary["resumes"][0]["lost"]


def test_metrics_whose_line_ends_were_converted_lose_nothing(train):
    run = train(f"{PPO} checkpoint.every=32 stop.steps=192")
    file = run.run_dir / "metrics.jsonl"
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    resumed = rlrun.resume(run.run_dir, quiet=True)
    assert metrics(run.run_dir) == metrics(train(PPO).run_dir) and not resumed.summary["resumes"][0]["lost"]


@pytest.mark.parametrize(
    "overrides",
    [
        CASES["dqn-discrete"],
        f"{CASES['dqn-discrete']} replay=prioritized algo.n_step=3 env.frame_stack=3 env.max_episode_steps=7",
        f"{CASES['acer-discrete']} env.frame_stack=3",
        CASES["sil-discrete"],
    ],
    ids=["uniform", "prioritized", "acer", "sil"],
)
@pytest.mark.parametrize("which", ["oldest", "all"])
def test_a_damaged_chunk_that_all_checkpoints_share_costs_only_replay_steps(train, capsys, overrides, which):  # case 52
    run = train(f"{overrides} replay.capacity=1000 checkpoint.every=40 stop.steps=200")
    chunks = sorted(run.run_dir.glob("checkpoints/chunks/*"))
    damaged = chunks if which == "all" else [next(path for path in chunks if "rows-0-" in path.name)]
    for path in damaged:
        flip_a_bit(path)
    resumed = rlrun.resume(run.run_dir, ["stop.steps=280"], quiet=True).summary
    (record,) = resumed["resumes"]
    assert record["step"] == run.summary["steps"] and not record["exact"] and record["lost"]
    assert damaged[0].name in capsys.readouterr().err and resumed["updates"] > run.summary["updates"]
    assert rlrun.resume(run.run_dir, quiet=True).summary["resumes"][1]["exact"]


@pytest.mark.parametrize("journal", ["rows", "endings"])
def test_every_step_left_after_a_lost_chunk_is_as_it_was(train, project, monkeypatch, journal):  # case 52
    (project / "keep.py").write_text(
        "import rlrun\nreplays = []\n"
        "class Keep(rlrun.Callback):\n"
        "    def on_start(self, trainer):\n"
        "        replays.append(trainer.algorithm.replay)\n"
        "        if trainer.step: trainer.request_stop()\n"
    )
    monkeypatch.setattr(checkpoints, "_CHUNK_BYTES", 400)
    run = train(
        f"{CASES['dqn-discrete']} replay=prioritized replay.capacity=1000 env.frame_stack=3 env.max_episode_steps=5 "
        "callbacks=[keep.Keep] checkpoint.keep=1 stop.steps=200"
    )
    flip_a_bit(next(run.run_dir.glob(f"checkpoints/chunks/*{journal}-0-*")))
    rlrun.resume(run.run_dir, quiet=True)

    from keep import replays

    whole, left = replays
    assert len(whole) / 2 < len(left) < len(whole)
    sample = left.numbered(np.arange(len(left)))
    ours, theirs = left.transitions(sample, 1), whole.transitions(sample, 1)
    assert ours.truncated.any() and ours.action.equal(theirs.action)
    assert ours.obs["vector"].equal(theirs.obs["vector"]) and ours.next_obs["vector"].equal(theirs.next_obs["vector"])
    assert np.count_nonzero(left.tree.leaves) == len(left) and left.sample(500).row.min() >= left.store.oldest
    assert Checkpoints(run.run_dir / "checkpoints").load() and summary(run.run_dir)["status"] == "stopped"


def test_a_policy_under_a_checkpoints_name_is_passed_over(train):
    run = train(f"{PPO} stop.steps=64")
    shutil.copy(run.run_dir / "checkpoints/last.safetensors", run.run_dir / "checkpoints/step-999.safetensors")
    assert rlrun.resume(run.run_dir, quiet=True).summary["weights_sha256"] == train(PPO).summary["weights_sha256"]
