"""TensorBoard, read by its own reader, and Weights & Biases, offline."""

import json
import struct

import pytest
from commands import command, metrics

import rlrun

RUN = "algo=ppo env=cartpole fast=false env.num_envs=2 algo.rollout_steps=16 algo.batch_size=32 algo.epochs=1 steps=320"
RUN += " log.every=64 eval.every=128 checkpoint.every=128"
BOTH = "tracking.tensorboard=true tracking.wandb=true"
_BLOCK = 2**15  # of W&B's offline file, which is in LevelDB's log format


@pytest.fixture(autouse=True)
def _wandb_stays_here(project, monkeypatch):
    import wandb

    for name in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(project / "wandb-home"))
    yield
    wandb.teardown()


def recorded(run_dir):
    rows = metrics(run_dir, timings=True)
    points = [(name, row["step"], value) for row in rows for name, value in row.items() if name not in ("step", "time")]
    assert len(points) > 50
    return [(name, step, pytest.approx(value, rel=1e-6)) for name, step, value in sorted(points)]


def in_tensorboard(reader):
    reader.Reload()
    return sorted((tag, event.step, event.value) for tag in reader.Tags()["scalars"] for event in reader.Scalars(tag))


def tensorboard_reader(run_dir, **options):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    return EventAccumulator(str(run_dir / "tensorboard"), **options)


def wandb_records(run_dir):
    from wandb.proto.wandb_internal_pb2 import Record

    (file,) = run_dir.glob("wandb/offline-run-*/*.wandb")
    content, at, pieces = file.read_bytes(), 7, b""
    while at < len(content):
        if (left := _BLOCK - at % _BLOCK) < 7:
            at += left
            continue
        _, length, kind = struct.unpack_from("<IHB", content, at)
        pieces, at = pieces + content[at + 7 : at + 7 + length], at + 7 + length
        if kind in (1, 4):  # a whole record, or the last piece of one
            yield Record.FromString(pieces)
            pieces = b""


def in_wandb(run_dir):
    histories = [record.history for record in wandb_records(run_dir) if record.HasField("history")]
    rows = [{item.key or item.nested_key[0]: json.loads(item.value_json) for item in each.item} for each in histories]
    return sorted((name, row["_step"], value) for row in rows for name, value in row.items() if name[0] != "_")


def wandb_run(run_dir):
    return next(record.run for record in wandb_records(run_dir) if record.HasField("run"))


def test_both_hold_the_runs_metrics_after_a_resume_that_goes_back(train):
    run_dir = train(f"{RUN} {BOTH} stop.steps=200").run_dir
    watching, first_id = tensorboard_reader(run_dir), wandb_run(run_dir).run_id
    assert in_tensorboard(watching) == recorded(run_dir)
    assert in_wandb(run_dir) == recorded(run_dir)

    (run_dir / "checkpoints/step-000000000224.safetensors").unlink()  # as if it had been killed before that
    resumed = rlrun.resume(run_dir, quiet=True)
    assert in_tensorboard(tensorboard_reader(run_dir, purge_orphaned_data=False)) == recorded(run_dir)
    assert in_tensorboard(watching) == recorded(run_dir)
    assert in_wandb(run_dir) == recorded(run_dir)
    assert wandb_run(run_dir).run_id == first_id
    assert resumed.summary["weights_sha256"] == train(RUN).summary["weights_sha256"]


def test_turned_on_at_a_resume_they_get_the_earlier_rows_though_wandb_fails_to_start(train, monkeypatch):
    import wandb

    def init(*, mode=None, real=wandb.init, **arguments):
        if mode != "offline":
            raise wandb.errors.UsageError("No API key")
        return real(mode=mode, **arguments)

    monkeypatch.setattr(wandb, "init", init)
    run_dir = train(f"{RUN} stop.steps=200 tracking.experiment=a/b").run_dir
    assert not (run_dir / "tensorboard").exists() and not (run_dir / "wandb").exists()
    rlrun.resume(run_dir, BOTH.split(), quiet=True)
    assert in_tensorboard(tensorboard_reader(run_dir)) == recorded(run_dir)
    assert in_wandb(run_dir) == recorded(run_dir)
    assert wandb_run(run_dir).project == "a-b" and "No API key" in (run_dir / "run.log").read_text()


@pytest.mark.slow
def test_each_job_of_a_sweep_has_its_own(project):
    command(f"-m {RUN} {BOTH} seed=1,2 tracking.uri=none run_dir=pair jobs=2", project)
    jobs = [file.parent for file in sorted(project.glob("pair/*/metrics.jsonl"))]
    for job in jobs:
        assert in_tensorboard(tensorboard_reader(job)) == recorded(job)
        assert in_wandb(job) == recorded(job)
    runs = list(map(wandb_run, jobs))
    assert [run.run_group for run in runs] == ["pair", "pair"]
    assert len({run.run_id for run in runs}) == len({run.display_name for run in runs}) == 2


@pytest.mark.parametrize("extra", ["tensorboard", "wandb"])
def test_a_missing_extra_is_refused_before_a_run_exists(extra, train, project, monkeypatch):
    monkeypatch.setattr("rlrun.extras.find_spec", lambda name: name != extra)
    with pytest.raises(rlrun.Refusal, match=rf'tracking.{extra}=true needs .* pip install ".\[{extra}\]"'):
        train(f"{RUN} tracking.{extra}=true")
    assert not list(project.iterdir())
