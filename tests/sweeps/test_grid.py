"""What `-m` makes of its command line, before any job starts."""

import pytest
import yaml

from rlrun.config.compose import Composer
from rlrun.config.library import Library
from rlrun.sweeps import overview
from rlrun.sweeps.grid import expand


def test_each_job_is_composed_as_its_single_run_would_be():
    composer = Composer()
    points = expand(composer, ["env=cartpole,Acrobot-v1", "optimizer=adam,rmsprop", "algo.epochs=3"])
    alone = [
        composer.compose([f"env={env}", f"optimizer={optimizer}", "algo.epochs=3"]).settings
        for env in ("cartpole", "Acrobot-v1")
        for optimizer in ("adam", "rmsprop")
    ]
    assert [point.composition.settings for point in points] == alone
    assert [settings.preset for settings in alone] == ["ppo_cartpole"] * 2 + ["ppo_acrobot"] * 2


@pytest.mark.parametrize(
    ("override", "values"),
    [
        ("env.kwargs.x=range(1,4)", [1, 2, 3]),
        ("env.kwargs.x=[8],[8,8]", [[8], [8, 8]]),
        ("env.kwargs.x={a:1},null,true", [{"a": 1}, None, True]),
        ("env.kwargs.x=linear:1e-3:0,1e-4", ["linear:1e-3:0", 1e-4]),
        ("env.kwargs.x=größe,a b,=1+1", ["größe", "a b", "=1+1"]),
        ("env.kwargs.x='a,b','007'", ["a,b", "007"]),
    ],
)
def test_values_arrive_as_they_were_typed(override, values):
    assert [point.composition.settings.env.kwargs["x"] for point in expand(Composer(), [override])] == values


def test_a_glob_sweeps_a_groups_options():
    assert [point.label for point in expand(Composer(), ["optimizer=glob(adam*)"])] == [
        "optimizer=adam",
        "optimizer=adamw",
    ]


def test_settings_that_a_preset_changes_are_shown_with_their_cause():
    text = overview.what_differs(expand(Composer(), ["optimizer=adam,sgd", "seed=1,2"]))
    assert "linear:0.001:0 (optimizer=adam)" in text
    assert "The preset's optimizer values are left out" in text
    assert "algo.gamma" not in text


@pytest.mark.parametrize("flag", ["-m", "hydra.mode=MULTIRUN"])
def test_cfg_job_prints_every_job_and_starts_none(flag, rlrun_here, project):
    configs = list(yaml.safe_load_all(rlrun_here(f"{flag} env=cartpole,pendulum --cfg job")))
    assert configs == [yaml.safe_load(rlrun_here(f"env={env} --cfg job")) for env in ("cartpole", "pendulum")]
    assert not list(project.iterdir())


def test_an_experiment_can_list_the_sweep(project):
    (project / "experiment").mkdir()
    (project / "experiment/grid.yaml").write_text("hydra: {sweeper: {params: {seed: '1,2', algo.epochs: '3,4'}}}")
    points = expand(Composer([project]), ["experiment=grid", "algo.epochs=5"])
    assert [(p.composition.settings.seed, p.composition.settings.algo.epochs) for p in points] == [(1, 5), (2, 5)]


@pytest.mark.parametrize(
    ("overrides", "named"),
    [
        ("algo.gamma=0.9,1.5", "in the job algo.gamma=1.5"),
        ("algo.gama=0.9,0.8", "algo.gamma"),
        ("model=mlp,cnn", "model=cnn needs images"),
        ("env.id=tiny_envs:Ragged-v0,Nothing-v0", "Nothing-v0"),
        ("callbacks=[nowhere.Mine] seed=1,2", "no module nowhere"),
        ("init_from=nothing seed=1,2", "nothing is not a folder"),
        ("'algo.gamma=interval(0,1)'", "rlrun tune"),
        ("'seed=range(1000000000)'", "more than 10,000 jobs"),
        ("'seed=range(0)'", "no values"),
        ("tracking.uri=a.db,b.db", "one for the whole sweep"),
        ("seed=1,2 'run_dir=runs/${seed}'", "run_dir differs"),
        ("jobs=0", "jobs=0"),
        ("hydra/sweeper=optuna", "rlrun tune"),
        ("hydra.launcher.partition=gpu", "hydra/launcher=submitit_slurm"),
        ("hydra/launcher=submitit_slurm hydra.launcher.partitoin=gpu", "Did you mean partition?"),
        ("hydra/launcher=submitit_slurm hydra.launcher.nodes=2", "hydra.launcher.nodes=2"),
        ("hydra/launcher=joblib hydra.launcher.n_jobs=0", "n_jobs=0"),
    ],
)
def test_bad_input_is_refused_before_anything_is_made(overrides, named, multirun, project):
    assert named in multirun(overrides, expect=2)
    assert not list(project.iterdir())


def test_a_missing_plugin_is_answered_with_its_install_command(multirun, monkeypatch):
    options = Library.options
    monkeypatch.setattr(Library, "options", lambda self, group: [o for o in options(self, group) if o != "joblib"])
    assert 'pip install ".[cluster]"' in multirun("hydra/launcher=joblib", expect=2)
