"""Run by a release's own Python, in an empty folder: stores half-finished runs, and what that release makes of them.

python store_runs.py COMMIT

It leaves the runs in `half/`, a copy that the release resumed to the end in `resumed/`, and `observed.json`.
"""

import json
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import numpy as np
import yaml
from compatibility.freeze_names import output

import rlrun

HERE = Path(__file__).parent
RLRUN = Path(sys.executable).with_name("rlrun")

BUDGET = "preset=none steps=320 log.every=32 eval.every=96 eval.episodes=2 env.num_envs=2 model.hidden=[16] threads=1"
CARTPOLE, PENDULUM = "env=cartpole env.max_episode_steps=23", "env=pendulum env.max_episode_steps=23"
CORRIDOR = "env=gym env.id=users_code:Corridor-v0"
PIXELS = f"{CORRIDOR} env.pixels=6"
ENV_OF = {"ddpg": PENDULUM, "td3": PENDULUM, "trpo": PENDULUM, "vae": PIXELS}  # the others get CartPole
# Small values for the keys that an algorithm may have.
SMALL = {
    "algo.rollout_steps": 16,
    "algo.batch_size": 16,
    "algo.epochs": 2,
    "algo.random_steps": 24,
    "algo.learning_starts": 32,
    "algo.train_every": 8,
    "algo.gradient_steps": 2,
    "algo.episodes_per_update": 2,
}
OWN_CODE = (
    f"{CORRIDOR} env.kwargs.toll=0.25 algo._target_=users_code.RestlessPPO algo.bonus=0.02 "
    "model._target_=users_code.Tower model.width=6 tracking.experiment=own "
    "callbacks=[{_target_:users_code.CountIterations,name:own/count},{_target_:users_code.Interrupt,seed:0}]"
)
JOB = f"{BUDGET} {CORRIDOR} algo.rollout_steps=16 algo.batch_size=16 eval.greedy=false fast=false jobs=1"
SWEEPS = {
    "sweep": f"-m {JOB} algo.epochs=1,2 seed=0,1 callbacks=[{{_target_:users_code.Interrupt,seed:1}}]",
    "search": f"tune {JOB} optimizer.lr=interval(0.001,0.03) algo.epochs=1 trials=2 seeds=2 rungs=2 finalists=2 "
    "final_seeds=1 callbacks=[{_target_:users_code.Interrupt,seed:1}]",
}


def runs_of(release):
    """By name, the overrides of a run of each of the release's algorithms, and of each other kind of state."""
    names = yaml.load((HERE / "names" / f"{release}.yaml").read_text(), yaml.CSafeLoader)

    def small(algo, env):
        keys = {override.partition("=")[0] for override in names["config"][f"algo={algo}"]}
        sizes = [f"{key}={value}" for key, value in SMALL.items() if key in keys]
        wraps_around = ["replay.capacity=120"] if "algo.learning_starts" in keys else []
        return " ".join([f"algo={algo}", env, BUDGET, *sizes, *wraps_around])

    return {algo: small(algo, ENV_OF.get(algo, CARTPOLE)) for algo in names["options"]["algo"]} | {
        "continuous-sac": small("sac", PENDULUM),
        "prioritized-dqn": small("dqn", f"{CARTPOLE} replay=prioritized algo.n_step=3"),
        "recurrent": small(
            "ppo", f"{PENDULUM} model=lstm model.memory=4 env.normalize_obs=true env.normalize_reward=true"
        ),
        "atari-cnn": small("ppo", "env=breakout env.kwargs.img_height=40 env.kwargs.img_width=40 eval.max_steps=60"),
        "frozen-encoder": small("ppo", f"{PIXELS} model=encoder model.source=vae"),
        "own-code": small("ppo", OWN_CODE),
    }


def observe_run(run):
    """What a user can learn of a run's policies."""
    seen = {}
    for checkpoint in ("last", "best"):
        seen[f"eval {checkpoint}"] = json.loads(output("eval", run, f"checkpoint={checkpoint}", "--json"))
    if "returns" in seen["eval last"]:
        policy = rlrun.load(run)
        space = policy.observation_spec.space
        space.seed(0)
        observations = [space.sample() for _ in range(20)]
        for greedy in (True, False):
            policy.reset()
            seen[f"actions, greedy={greedy}"] = [np.asarray(policy.act(obs, greedy)).tolist() for obs in observations]
    return seen


def observe_comparison(*references):
    return json.loads(output("compare", *references, "--json"))


def run_until_interrupted(arguments):
    with subprocess.Popen([RLRUN, *arguments.split()]) as process:
        Path("interrupt").write_text(str(process.pid))
    assert process.returncode == 130, arguments


def main(release):
    runs = runs_of(release)
    Path("half").mkdir()
    shutil.copy(HERE / "users_code.py", "half")
    with chdir("half"):
        for name, overrides in runs.items():
            if name == "own-code":
                run_until_interrupted(f"{overrides} run_dir={name}")
            else:
                output(*overrides.split(), f"run_dir={name}", "stop.steps=176", "tracking.uri=none")
        for name, arguments in SWEEPS.items():
            run_until_interrupted(f"{arguments} run_dir={name} tracking.experiment={name}")
        observed = {name: observe_run(name) for name in runs}

    shutil.copytree("half", "resumed", ignore=shutil.ignore_patterns("mlflow.db*", "mlartifacts", "tracking.json"))
    with chdir("resumed"):
        for name in runs:
            output("resume", name, "tracking.uri=none")
        for name in SWEEPS:
            subprocess.run([RLRUN, "resume", name, "tracking.uri=none"], check=True)
            observed[name] = observe_comparison(name)
        observed["comparison"] = observe_comparison("ppo", "a2c", "dqn", "prioritized-dqn")
    Path("observed.json").write_text(json.dumps(observed))


if __name__ == "__main__":
    main(sys.argv[1])
