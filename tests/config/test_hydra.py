"""Each of Hydra's keys acts as Hydra documents it, or is refused with the way out."""

import os
import re
from pathlib import Path

import pytest
import yaml
from commands import summary
from config.witnesses import SMALL, seen, write

import rlrun
from rlrun.config.compose import Composer
from rlrun.config.hydra_keys import ACTING, REFUSED
from rlrun.config.trees import flatten, is_under, lookup
from rlrun.sweeps.grid import expand
from rlrun.sweeps.hydra_node import launcher_of

pytestmark = pytest.mark.usefixtures("project")

MINE = f"-cd mine experiment=a env=gym {SMALL}"
SEARCH = "algo.gamma=0.5,0.9 trials=1 seeds=1 rungs=1 finalists=1 final_seeds=1"
SLURM_SWEEP = """\
defaults:
  - override /hydra/launcher: submitit_slurm
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: 1,2
      +env.kwargs.x: choice(a, b)
  launcher:
    partition: gpu
"""


def experiment(text):
    write("mine/experiment/a.yaml", text)


def compose(overrides, name="config"):
    Path("mine").mkdir(exist_ok=True)
    return Composer([Path("mine")], name).compose(overrides.split())


def runs_in(folder):
    return sorted(str(file.parent.relative_to(folder)) for file in Path(folder).rglob("metrics.jsonl"))


def test_a_file_that_says_multirun_is_the_sweep_on_its_launcher(rlrun_here, monkeypatch):  # case 59
    experiment(SLURM_SWEEP)
    shown = yaml.safe_load_all(rlrun_here(f"{MINE} --cfg all"))
    jobs = [(job["seed"], job["env"]["kwargs"]["x"], job["hydra"]["launcher"]["partition"]) for job in shown]
    assert jobs == [(1, "a", "gpu"), (1, "b", "gpu"), (2, "a", "gpu"), (2, "b", "gpu")]
    monkeypatch.setenv("PATH", "")
    assert "there is no sbatch here" in rlrun_here(f"{MINE} seed=3,4", expect=2)
    with pytest.raises(rlrun.Refusal, match="asks for a sweep"):
        rlrun.train(["experiment=a"], config_dir="mine")


def test_such_a_file_can_run_here_as_a_sweep_or_as_one_run(rlrun_here):  # case 59
    experiment("hydra: {mode: MULTIRUN, sweeper: {params: {seed: '1,2'}}}")
    rlrun_here(f"{MINE} run_dir=sweep")
    assert runs_in("sweep") == ["0_seed-1", "1_seed-2"]
    experiment(SLURM_SWEEP)
    assert "hydra.sweeper.params is not used" in rlrun_here(f"{MINE} hydra.mode=RUN run_dir=one")
    assert summary("one")["status"] == "finished"


def test_a_sweeps_params_may_supply_what_the_config_lacks():
    experiment("env.kwargs.x: ???\nhydra.sweeper.params: {env.kwargs.x: '1,2'}")
    points = expand(Composer([Path("mine")]), ["experiment=a"])
    assert [point.composition.settings.env.kwargs for point in points] == [{"x": 1}, {"x": 2}]


def test_every_key_of_hydras_is_in_the_table_and_in_the_manual():  # case 60
    keys = flatten(compose("").hydra).keys() - {"env"}
    assert [key for key in keys if not is_under(key, (*ACTING, *REFUSED))] == []
    page = (Path(__file__).parents[2] / "docs/hydra.md").read_text()
    named = set(re.findall(r"`hydra\.([\w.]+?)(?:\.\*)?`", page))
    assert [key for key in (*ACTING, *REFUSED) if not is_under(key, tuple(named))] == []


@pytest.mark.parametrize(
    ("key", "value", "said"),
    [
        ("hydra.jobb.chdir", "true", "Did you mean hydra.job.chdir"),
        ("hydra.job.chdri", "true", "Did you mean hydra.job.chdir"),
        ("hydra.job.chdir", "maybe", "hydra.job.chdir=maybe must be a valid boolean"),
        ("hydra.job", "5", "must hold keys"),
        ("hydra.searchpath", "[file://more]", "--config-dir"),
        ("hydra.callbacks.mine._target_", "my.Callback", "callbacks=[module.Class]"),
        ("hydra.sweeper.n_trials", "5", "rlrun tune"),
        ("hydra.sweeper.max_batch_size", "2", "jobs=N"),
        ("hydra.verbose", "true", "its own logging"),
        ("hydra.job_logging.root.level", "DEBUG", "its own logging"),
        ("hydra.output_subdir", "hydra", "config.yaml"),
        ("hydra.job.num", "3", "rlrun fills it in"),
        ("hydra.job.env_copy", "[NO_SUCH_VARIABLE]", "NO_SUCH_VARIABLE, which is not set"),
        ("hydra.job.env_set.A", "[1]", "hydra.job.env_set.A"),
        ("hydra.launcher.partition", "gpu", "hydra/launcher"),
        ("hydra.launcher", "slurm", "hydra.launcher"),
    ],
)
def test_a_key_that_cannot_act_is_refused_wherever_it_comes_from(key, value, said, rlrun_here, project):  # case 60
    experiment(f"{key}: {value}")
    for command in ("", "-m", f"tune {SEARCH}"):
        assert said in rlrun_here(f"{command} {MINE}", expect=2), command
    assert said in rlrun_here(f"{key}={value} {SMALL}", expect=2)
    with pytest.raises(rlrun.Refusal, match=re.escape(said)):
        rlrun.train([f"{key}={value}", *SMALL.split()])
    assert [path.name for path in project.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("text", "overrides", "said"),
    [
        ("defaults: [override /hydra/sweeper: optuna]", "-m", "rlrun tune"),
        ("defaults: [override /hydra/launcher: slurm]", "-m", "submitit_slurm"),
        ("hydra.mode: SWEEP", "", "hydra.mode=SWEEP must be"),
        ("defaults: [override /hydra/launcher: submitit_slurm]", "", "Add -m"),
        ("defaults: [override /hydra/job_logging: disabled]", "", "its own logging"),
        ("{}", "hydra.sweep.dir=out", "only with -m"),
        ("{}", "-m hydra.run.dir=out", "hydra.sweep.dir"),
        ("{}", "-m hydra.mode=RUN", "this command is a sweep"),
        ("{}", "-m hydra/launcher=joblib hydra.launcher.timeout=5", "only n_jobs"),
        ("{}", "-m seed=1,2 hydra/launcher=joblib 'hydra.launcher.n_jobs=${seed}'", "hydra.launcher differs"),
        ("hydra.sweep.subdir: same", "-m seed=1,2", "one job alone"),
        ("hydra.sweep.subdir: ../${seed}", "-m seed=1,2", "inside the sweep's"),
        ("hydra.sweep.subdir: ${seed}", f"tune {SEARCH}", "by trial and seed"),
        ("hydra.sweep.dir: ${seed}", "-m seed=1,2", "one folder"),
        ("{}", "hydra=5", "must hold keys"),
        ("hydra: {5: 1}", "", "hydra.5 is not a key"),
        ("{}", "-m 'env.kwargs.x=[range(3)]'", "Sweep whole ones"),
        ("{}", "-p algo", "go with --cfg"),
    ],
)
def test_a_key_that_does_not_fit_the_command_is_refused(text, overrides, said, rlrun_here):  # case 60
    experiment(text)
    assert said in rlrun_here(f"{overrides} {MINE}", expect=2)


def test_turning_off_what_rlrun_never_does_is_accepted():
    experiment("defaults: [override /hydra/hydra_logging: disabled, override /hydra/job_logging: none]")
    assert compose("experiment=a hydra.output_subdir=null hydra.verbose=false").notes == []


def test_hydras_keys_are_refused_by_commands_on_a_saved_run(train, rlrun_here):  # case 60
    run = train(f"{SMALL} stop.steps=8").run_dir
    for command in ("resume", "eval"):
        assert "resume=auto" in rlrun_here(f"{command} {run} hydra.job.chdir=true", expect=2)


def test_one_file_names_the_folders_of_runs_and_of_sweeps(rlrun_here):  # cases 60 and 61
    experiment(
        "hydra:\n  run:\n    dir: 1.10\n  sweep:\n    dir: out/${algo.name}\n    subdir: ${seed}/${hydra.job.num}"
    )
    rlrun_here(MINE)
    rlrun_here(f"{MINE} resume=auto steps=24")
    rlrun_here("-cp 1.10 hydra.run.dir=again")
    assert summary("1.10")["steps"] == summary("again")["steps"] == 24
    assert rlrun.train([*MINE.split()[2:], "run_dir=typed"], config_dir="mine", quiet=True).run_dir.name == "typed"
    rlrun_here(f"-m {MINE} seed=5,6")
    rlrun_here("resume out/ppo steps=24")
    assert runs_in("out/ppo") == ["5/0", "6/1"] and summary("out/ppo/6/1")["steps"] == 24


def test_a_sweep_dir_that_differs_by_job_puts_them_under_one_sweep():  # case 61
    points = expand(Composer(), ["algo=ppo,a2c", "hydra.sweep.dir=out/${algo.name}", "hydra.sweep.subdir=${seed}"])
    assert [point.folder for point in points] == ["ppo/0", "a2c/0"]
    assert {point.composition.settings.run_dir for point in points} == {str(Path("out").resolve())}


def test_env_set_holds_in_every_kind_of_run_and_no_longer(rlrun_here):  # case 60
    experiment("hydra:\n  job:\n    env_set:\n      WITNESSED: gpu${hydra:job.num}")
    rlrun_here(MINE)
    rlrun_here(f"tune {MINE} {SEARCH}")
    assert seen()["variable"] == {"'gpu0'"}
    rlrun.train([*SMALL.split(), "+hydra.job.env_set.WITNESSED=007"], quiet=True)
    rlrun_here(f"tune {SMALL} {SEARCH} +hydra.job.env_set.WITNESSED=007")
    assert seen()["variable"] == {"'007'"}
    for command in (f"-m {MINE} seed=1,2 run_dir=sweep", "resume sweep steps=24"):
        rlrun_here(command)
        assert seen()["variable"] == {"'gpu0'", "'gpu1'"}
    assert "WITNESSED" not in os.environ


def test_a_launchers_keys_are_resolved_once():
    experiment(
        "defaults: [override /hydra/launcher: submitit_slurm]\nhydra:\n  job.name: ${algo.name}\n  sweep.dir: out\n"
        "  launcher:\n    submitit_folder: ${hydra.sweep.dir}/slurm\n    setup:\n    - echo \\${SLURM_JOB_ID}"
    )
    (point,) = expand(Composer([Path("mine")]), ["experiment=a"])
    chosen = launcher_of(point.composition.hydra).settings
    assert (chosen["name"], chosen["submitit_folder"], chosen["setup"]) == (
        "ppo",
        "out/slurm",
        ["echo ${SLURM_JOB_ID}"],
    )


def test_references_read_what_hydra_knows_of_a_job(project):  # case 61
    keys = ("runtime.cwd", "job.num", "job.override_dirname", "runtime.choices.env", "job.name")
    experiment(
        "hydra.job.config.override_dirname: {kv_sep: '-', exclude_keys: [experiment]}\nenv.kwargs.x:\n"
        + "".join(f"- ${{hydra:{key}}}\n" for key in keys)
    )
    points = expand(Composer([Path("mine")]), ["experiment=a", "seed=7,8", "env=pendulum"])
    assert [point.composition.settings.env.kwargs["x"] for point in points] == [
        [str(project), number, f"env-pendulum,seed-{seed}", "pendulum", "rlrun"] for number, seed in enumerate([7, 8])
    ]


@pytest.mark.parametrize("command", ["", "run_dir=here", "-m seed=1,2", f"tune {SEARCH}"])
def test_the_output_dir_is_the_runs_own_folder(command, rlrun_here, project):  # case 61
    rlrun_here(f"{command} {SMALL} 'env.kwargs.x=[${{hydra:runtime.output_dir}},${{seed}}]'")
    configs = {file.parent: yaml.safe_load(file.read_text()) for file in project.rglob("config.yaml")}
    assert configs
    for folder, config in configs.items():
        assert config["env"]["kwargs"]["x"] == [str(folder), config["seed"]]


@pytest.mark.parametrize(
    ("overrides", "steps", "kwargs"),
    [
        ("+mine=a", 77, {}),
        ("mine=a", 77, {}),
        ("+mine=a experiment=qbert_ppo env=cartpole", 77, {}),
        ("+mine=a steps=5", 5, {}),
        ("+mine=[a,b] env.kwargs.n=${mine.size}", 77, {"n": 3}),
        ("+mine=b mine.size=4 env.kwargs.n=${mine.size} steps=5", 5, {"n": 4}),
        ("+mine@env.kwargs=b steps=5", 5, {"size": 3}),
        ("+mine=1.10", 110, {}),
        ("+mine=nothing steps=5", 5, {}),
        ("experiment=null steps=5", 5, {}),
    ],
)
def test_a_group_of_the_users_own_can_be_chosen(overrides, steps, kwargs):  # case 61
    write("mine/mine/a.yaml", "# @package _global_\nsteps: 77")
    write("mine/mine/1.10.yaml", "# @package _global_\nsteps: 110")
    write("mine/mine/b.yaml", "size: 3")
    write("mine/mine/nothing.yaml", "{}")
    settings = compose(overrides).settings
    assert (settings.steps, settings.env.kwargs) == (steps, kwargs)


def test_an_own_group_can_be_swept_swapped_and_left_out():  # case 61
    write("mine/mine/a.yaml", "# @package _global_\nseed: 1")
    write("mine/mine/b.yaml", "# @package _global_\nseed: 2")
    write("mine/top.yaml", "defaults: [config, mine: a, _self_]")
    assert [point.composition.settings.seed for point in expand(Composer([Path("mine")]), ["+mine=glob(*)"])] == [1, 2]
    assert [compose(choice, "top").settings.seed for choice in ("", "mine=b", "+mine=b", "~mine")] == [1, 2, 2, 0]
    write("mine/top.yaml", "defaults:\n- config\n- mine: ???\n- _self_")
    assert compose("mine=b", "top").settings.seed == 2


def test_a_folder_that_is_called_as_a_setting_does_not_hide_it():
    write("mine/callbacks/timer.yaml", "# @package _global_\ncallbacks: [my.Timer]")
    assert compose("callbacks=[my.Other]").settings.callbacks == ["my.Other"]
    assert compose("+callbacks=timer").settings.callbacks == ["my.Timer"]


def test_an_own_group_that_nothing_uses_is_refused():
    write("mine/mine/a.yaml", "steps: 77")
    with pytest.raises(rlrun.Refusal, match=r"mine=a has no effect.*@package _global_"):
        compose("+mine=a")


@pytest.mark.parametrize(
    ("overrides", "key", "meant"),
    [
        ("model.hidden=[8,8] model.hidden.0=32", "model.hidden", [32, 8]),
        ("model.hidden.0=32", "model.hidden", [32, 64]),
        ("env=pong model.hidden.0=32", "model.hidden", [32]),
        ("model.hidden=[8,8] model.critic.hidden.1=32", "model.critic.hidden", [8, 32]),
        ("model.hidden=[8,16] ~model.hidden.0", "model.hidden", [16]),
        ("env.wrappers=[{_target_:a.B,n:1}] env.wrappers.0.n=2", "env.wrappers", [{"_target_": "a.B", "n": 2}]),
        ("env.kwargs.p={0:5} env.kwargs.p.0=6 env.kwargs.p.1=7", "env.kwargs.p", {0: 6, 1: 7}),
    ],
)
def test_an_item_of_a_list_can_be_overridden(overrides, key, meant):  # case 61
    assert lookup(compose(overrides).settings.plain(), key) == meant


@pytest.mark.parametrize("key", ["model.hidden.2", "env.wrappers.0.n", "model.hidden.first"])
def test_an_item_that_is_not_there_is_refused(key):
    with pytest.raises(rlrun.Refusal, match="which has no item"):
        compose(f"model.hidden=[8,8] {key}=1")
