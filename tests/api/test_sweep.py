"""`rlrun.sweep`, whose jobs run in other processes."""

import subprocess
import sys
import threading

import psutil
import pytest
from commands import command, summary, wait_for
from tiny_envs import Constant

import rlrun


@pytest.mark.parametrize(
    ("over", "words"),
    [
        ({"seed": 3}, "seed needs a list of values"),
        ({"algo": "ppo"}, "algo needs a list of values"),
        ({"seed": []}, "seed has no values"),
        (["seed=1,2"], "must be a dict of lists"),
        ({"seed": range(10**12)}, "more than 10,000 jobs"),
        ({"run_dir": ["a", "b"]}, "one for the whole sweep"),
        ({"algo.gamma": [0.9, 2]}, "in the job algo.gamma=2"),
        ({"env.kwargs.lock": [threading.Lock()]}, "<lock object> cannot be sent"),
    ],
)
def test_a_bad_sweep_is_refused_and_leaves_nothing(project, over, words):
    with pytest.raises(rlrun.Refusal, match=words):
        rlrun.sweep({}, over)
    assert list(project.iterdir()) == []


# It has no `if __name__ == "__main__"`, and has used PyTorch's threads before it sweeps.
STUDY = """
import gymnasium as gym, rlrun, torch
from tiny_envs import Bandit, Constant

print("the script starts")

class Scaled(rlrun.PPO):
    class Settings(rlrun.PPOSettings):
        scale: float = 0.5

    def loss(self, batch, pi, value):
        return super().loss(batch, pi, value) | {"scale": self.settings.scale * value.mean()}

class Counter(rlrun.Callback):
    count = 0

    def on_iteration(self, trainer, metrics):
        self.count += 1
        trainer.log({"count": self.count})

class Short(Constant):
    pass

gym.register("Short-v0", entry_point=Short, kwargs={"length": 2})
alone = rlrun.train(CONFIG | {"algo": Scaled, "threads": 2}, env=lambda: Constant(3), quiet=True)
counter = Counter()
over = {"algo": ["ppo", Scaled], "env": [lambda: Constant(3), "Short-v0"]}
sweep = rlrun.sweep(CONFIG | {"run_dir": "sweep", "threads": 2}, over=over, callbacks=[counter])

assert [run.summary["eval_return"] for run in sweep.runs] == [3, 2, 3, 2]
weights = [run.summary["weights_sha256"] for run in sweep.runs]
assert weights[0] != weights[2] == alone.summary["weights_sha256"]
table = sweep.metrics()
assert counter.count == 0 and table.groupby("run")["count"].max().tolist() == [4] * 4
assert table.groupby("algo")["loss/scale"].count().to_dict() == {"Scaled": 8, "ppo": 0}
assert table["env"].unique().tolist() == ["<lambda>", "Short-v0"]
assert rlrun.load(sweep.runs[2]).evaluate(1).mean == 3
assert len(rlrun.compare(sweep.run_dir).table) >= 2
"""


@pytest.mark.slow
def test_a_script_sweeps_over_its_own_classes_and_envs(untried, script):
    printed = script(STUDY.replace("CONFIG", str(untried)))
    assert printed.stdout.count("the script starts") == 1 and "[4/4]" in printed.stdout
    assert "Traceback" not in printed.stderr and "differs from yours" not in printed.stderr


@pytest.mark.slow
def test_a_failed_job_spares_the_others_and_is_resumed_with_its_objects(untried, project):
    class Fragile(rlrun.Callback):
        def on_iteration(self, trainer, metrics):
            if trainer.settings.seed == 2 and not (project / "mended").exists():
                raise OSError("the disk is away")

    with pytest.raises(rlrun.SweepFailure, match=r"(?s)1 of the 2 jobs.*the disk is away") as caught:
        rlrun.sweep(untried, {"seed": [1, 2]}, env=lambda: Constant(), callbacks=[Fragile()], quiet=True)
    sweep = caught.value.sweep
    assert [run.summary["status"] for run in sweep.runs] == ["finished", "failed"]
    assert '"resume": "auto"' in command(f"resume {sweep.run_dir}", expect=2).stderr

    (project / "mended").touch()
    sweep = rlrun.resume(sweep, quiet=True)
    assert sweep.summary["status"] == "finished" and sweep.runs[1].summary["resumes"][0]["exact"]


@pytest.mark.slow
def test_objects_reach_submitit_and_a_change_that_cannot_is_told(untried, monkeypatch, capsys):
    monkeypatch.setattr(Constant, "play", lambda self, action: (0.0, True, False))
    config = untried | {"hydra/launcher": "submitit_local", "eval.episodes": 0}
    (run,) = rlrun.sweep(config, env=lambda: Constant(4), quiet=True).runs
    assert run.summary["train_return"] == 4
    assert "copy of <lambda> differs from yours" in capsys.readouterr().err
    reasons = rlrun.resume(run, {"steps": 80}, quiet=True).summary["resumes"][0]["reasons"]
    assert "the code of <lambda> has changed" in reasons


@pytest.mark.slow
def test_a_sweep_saves_and_ends_when_its_caller_is_killed(tiny, project):
    config = tiny | {"steps": "1e9", "run_dir": "sweep", "hydra.sweep.subdir": "job"}
    with subprocess.Popen([sys.executable, "-c", f"import rlrun; rlrun.sweep({config})"]) as caller:
        try:
            wait_for(lambda: list(project.glob("sweep/job/checkpoints/step-*")) or caller.poll())
            started = psutil.Process(caller.pid).children(recursive=True)
        finally:
            caller.kill()
    wait_for(lambda: not any(each.is_running() and each.status() != "zombie" for each in started))
    assert summary("sweep")["status"] == summary("sweep/job")["status"] == "interrupted"
