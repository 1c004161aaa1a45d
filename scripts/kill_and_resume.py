"""Kills runs and sweeps with SIGKILL at random moments, and checks that each ends exactly as an unbroken twin does.

python scripts/kill_and_resume.py [--kills 30] [--seed N] [ppo] [dqn] [sweep] [key=value ...]

The kills are shared among the workloads named, by default all three. They save so often that many kills land inside
a checkpoint. MLflow is on, and its mirror is killed too. A workload that ends before its kills are done is checked and
begun again. Overrides are added to every command.
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

COMMON = "env=cartpole eval.episodes=2 threads=1 resume=auto run_dir=out"
WORKLOADS = {
    "ppo": "algo=ppo steps=100k env.normalize_obs=true algo.epochs=4 checkpoint.every=256 eval.every=10k",
    "dqn": "algo=dqn replay=prioritized steps=30k replay.capacity=5k algo.gradient_steps=4 checkpoint.every=128 "
    "eval.every=5k",
    "sweep": "-m algo=ppo algo.epochs=2,4 seed=1,2 jobs=2 steps=60k checkpoint.every=256 eval.every=5k",
}
RLRUN = str(Path(sys.executable).with_name("rlrun"))
SECONDS_FOR_ORPHANS_TO_END = 120


class Failure(Exception):
    pass


class Command:
    """One start of a workload, with its output in `output.txt`."""

    def __init__(self, arguments: list[str], folder: Path) -> None:
        self.lost_a_job = False
        output = folder / "output.txt"
        with output.open("ab") as file:
            printed_before = file.tell()
            self.process = psutil.Popen(arguments, cwd=folder, stdout=file, stderr=file)
        # Its first line comes as it turns to the folder. Until then it only imports, and a kill proves little.
        while self.is_running() and output.stat().st_size == printed_before:
            time.sleep(0.005)

    def is_running(self) -> bool:
        return self.process.poll() is None

    def descendants(self) -> list[psutil.Process]:
        with suppress(psutil.NoSuchProcess):
            return self.process.children(recursive=True)
        return []

    def work_for(self, seconds: float) -> None:
        """In the processor time of all its processes, so that a busy machine changes little."""
        deadline = self._seconds_worked() + seconds
        while self.is_running() and self._seconds_worked() < deadline:
            time.sleep(0.02)

    def _seconds_worked(self) -> float:
        seconds = 0.0
        for each in [self.process, *self.descendants()]:
            with suppress(psutil.NoSuchProcess):
                seconds += sum(each.cpu_times()[:4])  # its own and its ended children's, as user and as system
        return seconds

    def kill_all(self) -> None:
        with suppress(psutil.NoSuchProcess):
            self.process.suspend()  # or it might start a child, or see one die, between the kills
        for each in [*self.descendants(), self.process]:
            with suppress(psutil.NoSuchProcess):
                each.kill()
        self.process.wait()

    def kill_parent(self) -> None:
        orphans = self.descendants()
        self.process.kill()
        self.process.wait()
        deadline = time.monotonic() + SECONDS_FOR_ORPHANS_TO_END
        while alive := [each for each in orphans if is_alive(each)]:
            if time.monotonic() > deadline:
                for each in alive:
                    each.kill()
                raise Failure(f"{len(alive)} processes outlived their killed parent.")
            time.sleep(0.05)

    def wait_for_jobs(self) -> list[psutil.Process]:
        """Those of a sweep, or none once it has ended. Jobs are forks, so they have their parent's command line."""
        while self.is_running():
            with suppress(psutil.NoSuchProcess):
                if jobs := [each for each in self.process.children() if each.cmdline() == self.process.cmdline()]:
                    return jobs
            time.sleep(0.02)
        return []

    def kill_job(self, rng: random.Random) -> None:
        while jobs := self.wait_for_jobs():
            with suppress(psutil.NoSuchProcess):
                rng.choice(jobs).kill()
                self.lost_a_job = True
                return

    def has_finished(self) -> bool:
        """Waits for its end. A sweep that lost a job ends with status 1, and has work left."""
        status = self.process.wait()
        if status not in (0, 1 if self.lost_a_job else 0):
            raise Failure(f"The command ended with status {status}.")
        return status == 0


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def kill_once(command: Command, is_sweep: bool, rng: random.Random) -> str | None:
    """Returns what was killed, or None if the command ended first."""
    if is_sweep and rng.random() < 0.9:  # The others land as it starts, or as it concludes.
        command.wait_for_jobs()
    # Most lives are short. Some last until the mirror, which takes seconds to start, is sending.
    seconds = rng.uniform(0, 1.5) if rng.random() < 0.8 else rng.uniform(1.5, 7)
    command.work_for(2 * seconds if is_sweep else seconds)
    victim = rng.choices(["every process", "one job", "the parent"], [3, 1, 1])[0] if is_sweep else "every process"
    if victim == "one job":
        command.kill_job(rng)
    if not command.is_running():
        return None
    if victim == "every process":
        command.kill_all()
    elif victim == "the parent":
        command.kill_parent()
    return victim


def run_with_kills(arguments: list[str], folder: Path, most: int, rng: random.Random) -> Iterator[str]:
    """Run a workload to its end, and yield after each of at most `most` kills."""
    kills = 0
    while True:
        command = Command(arguments, folder)
        try:
            victim = None
            while kills < most and (victim := kill_once(command, "-m" in arguments, rng)):
                kills += 1
                yield victim
                if victim != "one job":
                    break
            if victim in (None, "one job") and command.has_finished():
                return
        finally:
            if command.is_running():
                command.kill_all()


def runs_in(folder: Path) -> list[Path]:
    files = [*folder.glob("out/metrics.jsonl"), *folder.glob("out/*/metrics.jsonl")]
    return sorted(file.parent for file in files)


def summary(run: Path) -> dict:
    return json.loads((run / "summary.json").read_text())


def metrics(run: Path) -> list[dict]:
    """Without their timings."""
    rows = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    return [{name: value for name, value in row.items() if not name.startswith(("time", "perf/"))} for row in rows]


def curves_in_mlflow(folder: Path, run: Path) -> list[tuple[str, int, float]]:
    from mlflow import MlflowClient

    store = MlflowClient(f"sqlite:///{folder / 'mlflow.db'}")
    if (run_id := json.loads((run / "tracking.json").read_text())["run_id"]) is None:
        return []
    names = [name for name in store.get_run(run_id).data.metrics if not name.startswith(("perf/", "system/"))]
    return sorted((name, point.step, point.value) for name in names for point in store.get_metric_history(run_id, name))


def differences(killed: Path, unbroken: Path) -> Iterator[str]:
    names = [[run.name for run in runs_in(folder)] for folder in (killed, unbroken)]
    if names[0] != names[1] or not names[0]:
        raise Failure(f"It has the runs {names[0]}, and its twin {names[1]}.")
    for ours, theirs in zip(runs_in(killed), runs_in(unbroken), strict=True):
        rows = metrics(theirs)
        curves = sorted((name, row["step"], value) for row in rows for name, value in row.items() if name != "step")
        checks = {
            "other weights": summary(ours)["weights_sha256"] == summary(theirs)["weights_sha256"],
            "another score": summary(ours)["eval_returns"] == summary(theirs)["eval_returns"],
            "other metrics": metrics(ours) == rows,
            "other curves in MLflow": curves_in_mlflow(killed, ours) == curves,
            "a resume not recorded as exact": all(resume["exact"] for resume in summary(ours)["resumes"]),
        }
        yield from (f"{ours.name} has {fault}." for fault, holds in checks.items() if not holds)
    table = "out/artifacts/comparison.csv"
    if len(names[0]) > 1 and (killed / table).read_text() != (unbroken / table).read_text():
        yield "The sweep has another comparison."


def try_workload(name: str, overrides: list[str], kills: int, folder: Path, rng: random.Random) -> str:
    """Returns a line on what it came through, or raises `Failure`."""
    arguments = [RLRUN, *COMMON.split(), *WORKLOADS[name].split(), *overrides, "tracking.uri=mlflow.db"]
    unbroken = folder / f"{name}-unbroken"
    unbroken.mkdir()
    twin = [*arguments, "checkpoint.every=0", "tracking.uri=none"]
    subprocess.run(twin, cwd=unbroken, check=True, stdout=subprocess.DEVNULL)

    victims, half_written, resumes, completed = Counter[str](), 0, 0, 0
    while victims.total() < kills:
        killed = folder / f"{name}-killed-{completed}"  # A new path each time: MLflow keeps a store open by its path.
        killed.mkdir()
        for victim in run_with_kills(arguments, killed, kills - victims.total(), rng):
            victims[victim] += 1
            half_written += victim == "every process" and any(killed.glob("out/**/.*.partial"))
            steps = [summary(run)["steps"] for run in runs_in(killed) if (run / "summary.json").exists()]
            print(f"{name}, kill {victims.total()}: {victim}, with {sum(steps):,} steps saved", flush=True)
        if faults := list(differences(killed, unbroken)):
            raise Failure(" ".join(faults))
        resumes += sum(len(summary(run)["resumes"]) for run in runs_in(killed))
        completed += 1
        shutil.rmtree(killed)
    kinds = ", ".join(f"{count} of {victim}" for victim, count in victims.items())
    return (
        f"{kills} kills ({kinds}), {half_written} with a half-written file left; "
        f"{resumes} resumes, all exact; {completed} completed runs, all the same as unbroken"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", metavar="WORKLOAD|key=value")
    parser.add_argument("--kills", type=int, default=30, help="in all (default: 30)")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="of the kills' moments")
    options = parser.parse_intermixed_args()
    overrides = [word for word in options.words if "=" in word]
    names = list(dict.fromkeys(word for word in options.words if "=" not in word)) or list(WORKLOADS)
    if unknown := set(names) - set(WORKLOADS):
        parser.error(f"there is no workload {min(unknown)}; choose from {', '.join(WORKLOADS)}")
    if options.kills < len(names):
        parser.error(f"--kills {options.kills} is fewer than one for each workload")

    rng, folder, outcomes, failed = random.Random(options.seed), Path(tempfile.mkdtemp(prefix="kills-")), [], False
    for index, name in enumerate(names):
        share = len(range(index, options.kills, len(names)))
        try:
            outcomes.append(f"{name}: {try_workload(name, overrides, share, folder, rng)}")
        except Failure as failure:
            outcomes.append(f"{name}: FAILED. {failure} Its files are in {folder}.")
            failed = True
    print(f"\nSeed {options.seed}.", *outcomes, sep="\n")
    if not failed:
        shutil.rmtree(folder)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
