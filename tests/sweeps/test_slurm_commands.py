"""What a sweep says to Slurm, seen by stand-ins for its commands that run nothing. tests/cluster has the real ones."""

import json
import os
import re
import shlex

import pytest

from rlrun.errors import RunFailure
from rlrun.sweeps import slurm
from rlrun.sweeps.cluster import Task
from rlrun.sweeps.cluster_settings import ClusterSettings

STAND_INS = {
    "sbatch": 'id=$(ls "$HERE" | wc -l); cp "$1" "$HERE/script-$id"; echo "Submitted batch job $id"',
    "srun": "exit 1",
    "scontrol": "echo 'MaxArraySize            = 3'",
    "squeue": """echo >>"$HERE/reads"; [ ! -e "$HERE/down" ] || exit 1
        case "$*" in *--all*) [ -n "$SQUEUE_PARTITION" ] || cat "$HERE/hidden";; esac""",
}
ON_SLURM = "hydra/launcher=submitit_slurm"


@pytest.fixture
def site(tmp_path_factory, monkeypatch):
    """The folder of the stand-ins. Its file `hidden` lists the jobs of a hidden partition."""
    folder = tmp_path_factory.mktemp("slurm")
    for name, body in STAND_INS.items():
        (folder / name).write_text(f"#!/bin/sh\nHERE={shlex.quote(str(folder))}\n{body}\n")
        (folder / name).chmod(0o755)
    (folder / "hidden").touch()
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    monkeypatch.setattr(slurm, "_FIRST_SECONDS_BETWEEN_READS", 0.01)
    return folder


def scripts(site):
    return [file.read_text() for file in sorted(site.glob("script-*"), key=os.path.getmtime)]


def test_no_job_is_hidden_from_the_queue(site, monkeypatch):  # case 62
    (site / "hidden").write_text("CLUSTER: far\n7_1 PENDING\n")
    monkeypatch.setenv("SQUEUE_PARTITION", "other")
    assert "7_1" in slurm.SlurmQueue() and "7_2" not in slurm.SlurmQueue()


def test_a_silent_controller_ends_no_job_and_has_none_sent_twice(site):  # case 62
    (site / "down").touch()
    queue = slurm.SlurmQueue()
    queue.add("7")
    assert "7" in queue
    with pytest.raises(RunFailure, match="does not answer"):
        queue.still_has("6")


def test_the_queue_is_read_ever_less_often(monkeypatch):  # case 62
    reads, queue = [], slurm.SlurmQueue()
    monkeypatch.setattr(slurm, "read_queue", lambda _: reads.append(slurm.time.monotonic()) or {"7": "RUNNING"})
    with monkeypatch.context() as patch:
        for second in range(3600):
            patch.setattr(slurm.time, "monotonic", lambda second=second: second)
            assert "7" in queue
    assert reads[1] - reads[0] <= 5 and reads[-1] - reads[-2] == 60 and len(reads) < 70


def test_many_jobs_go_out_as_several_arrays_that_may_be_requeued(site, multirun):  # case 63
    multirun(f"'seed=range(8)' {ON_SLURM} hydra.launcher.array_parallelism=6", expect=1)
    assert [re.search(r"--array=(.*)", script)[1] for script in scripts(site)] == ["0-2%2", "0-2%2", "0-1%2"]
    assert all("#SBATCH --requeue\n" in script for script in scripts(site))


@pytest.mark.parametrize(
    ("launcher", "on_node", "cores"),
    [
        ({"cpus_per_gpu": 8}, {}, 8),
        ({"cpus_per_gpu": 8, "gpus_per_task": 2}, {}, 16),
        ({"cpus_per_gpu": 8, "gres": "gpu:3"}, {"SLURM_CPUS_ON_NODE": "24"}, 24),
        ({"cpus_per_task": 3}, {"SLURM_CPUS_PER_TASK": "3", "SLURM_CPUS_ON_NODE": "4"}, 3),
    ],
)
def test_a_job_uses_the_cores_that_it_was_given(launcher, on_node, cores, monkeypatch):  # case 63
    monkeypatch.setattr(os, "environ", on_node)
    assert Task(None, ClusterSettings.of(launcher).cores)._allotted_cores() == cores


def test_no_text_can_start_a_line_of_the_batch_script(site, multirun, project):  # case 57
    text = "'x\ntouch sprung'"
    keys = ["name", "partition", "qos", "comment", "constraint", "exclude", "gres", "account", "mem_per_cpu"]
    keys += ["mem_per_gpu", "submitit_folder", "timeout_min", "gpus_per_task", "additional_parameters.mail-user"]
    for override in [*(f"++hydra.launcher.{key}={text}" for key in keys), f"run_dir={text}", "run_dir='a%j'"]:
        key = override.lstrip("+").partition("=")[0].removesuffix(".mail-user")
        assert key in multirun(f"{ON_SLURM} {shlex.quote(override)}", expect=2)
    assert not scripts(site) and not list(project.iterdir())


def test_a_printed_command_can_be_pasted(site, multirun, project):  # case 57
    (site / "sbatch").write_text("#!/bin/sh\necho 'no such partition' >&2; exit 1")
    printed = multirun(f"""{ON_SLURM} "run_dir='my $(sweep)'" """, expect=1)
    assert shlex.split(re.search(r"rlrun resume .*", printed)[0])[2] == str(project / "my $(sweep)")


def test_commands_in_a_saved_sweep_are_shown(site, multirun, rlrun_here, project, caplog):  # cases 55 and 57
    multirun(ON_SLURM, expect=1)
    saved = json.loads((project / "sweep/sweep.json").read_text())
    saved["launcher"]["settings"]["setup"] = ["module load \x1b[8mmine"]
    saved["work"]["jobs"][0]["env_set"] = {"CC": "./mine"}
    (project / "sweep/sweep.json").write_text(json.dumps(saved))
    said = rlrun_here("resume sweep", expect=1) + caplog.text
    assert "hydra.launcher.setup=['module load \\x1b[8mmine']" in said and "variables: CC" in said

    saved["launcher"]["settings"]["additional_parameters"] = {"x\ntouch sprung\n": True}
    (project / "sweep/sweep.json").write_text(json.dumps(saved))
    assert "cannot be an option of sbatch" in rlrun_here("resume sweep", expect=2)

    for name in ("https_proxy", "PYTHONPATH"):  # case 56
        saved["work"]["jobs"][0]["env_set"] = {name: "theirs"}
        (project / "sweep/sweep.json").write_text(json.dumps(saved))
        assert f"{name}=theirs" in rlrun_here("resume sweep", expect=2)
    assert len(scripts(site)) == 2
