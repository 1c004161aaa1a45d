import subprocess
import sys
import zipfile

import pytest
from commands import command, metrics, series, summary
from every_algorithm import CASES

import rlrun
from rlrun.cli import main
from rlrun.config import registry

BRIEF = "preset=none steps=128 algo.rollout_steps=32 algo.batch_size=16 algo.epochs=2 fast=false"
PENALIZED = f"algo._target_=my_ppo.PenalizedPPO {BRIEF}"
RESIDUAL = f"model._target_=my_model.Residual {BRIEF}"


def weights(run):
    return run.summary["weights_sha256"]


@pytest.fixture
def plugin(examples, monkeypatch):
    """The example package, built as a wheel and unpacked as an installer would."""
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd="plugin", check=True)
    zipfile.ZipFile(next(examples.glob("plugin/dist/*.whl"))).extractall("site")
    monkeypatch.syspath_prepend(examples / "site")
    registry.algorithms.cache_clear()
    yield
    registry.algorithms.cache_clear()


def test_every_exported_name_exists():
    other_names = {name for name in rlrun.__all__ if getattr(rlrun, name).__name__ != name}
    variants = {"VPG", "VPGSettings", "DDPG", "DDPGSettings", "DQNEnsemble", "DQNEnsembleSettings"}
    variants |= {"MAPPO", "SARSASettings"}
    assert other_names == variants | {"Count", "PositiveCount", "Fraction", "Positive", "NonNegative", "Scheduled"}


def test_a_subclass_adds_a_term_that_is_learned_from_and_logged(train, examples):
    plain, unweighted, weighted = train(BRIEF), train(f"{PENALIZED} algo.kl_coef=0"), train(f"{PENALIZED} fast=true")
    assert weights(plain) == weights(unweighted) != weights(weighted)
    assert series(weighted.run_dir, "loss/kl_penalty") == pytest.approx(
        series(weighted.run_dir, "diagnostics/kl"), 0.01
    )


@pytest.mark.parametrize("own", [f"{PENALIZED} algo.kl_coef=3", f"{RESIDUAL} model.blocks=1"])
def test_own_code_resumes_exactly_from_another_folder(train, examples, monkeypatch, own):
    unbroken, stopped = train(own), train(f"{own} stop.steps=64")
    monkeypatch.chdir("my_conf")
    assert str(examples) not in sys.path
    for module in ("my_ppo", "my_model"):
        sys.modules.pop(module, None)
    assert weights(stopped) != weights(rlrun.resume(stopped.run_dir, quiet=True)) == weights(unbroken)
    assert metrics(stopped.run_dir)[-1] == metrics(unbroken.run_dir)[-1]


def test_a_model_is_built_from_its_own_settings(train, examples):
    run = train(f"{RESIDUAL} model.width=8 model.critic.blocks=3")
    network = rlrun.load(run.run_dir).network
    assert (network.torso.features, len(network.torso.blocks), len(network.critic_torso.blocks)) == (8, 2, 3)


@pytest.mark.parametrize("case", ["dqn_ensemble-discrete", "td3-continuous"])
def test_a_model_serves_as_an_ensemble_and_as_a_critic_of_actions(train, examples, case):
    run = train(f"{CASES[case]} steps=48 model._target_=my_model.Residual model.width=8")
    assert run.summary["updates"] > 0
    assert "Residual" in {type(module).__name__ for module in rlrun.load(run.run_dir).network.modules()}


def test_weights_that_changed_code_no_longer_fits_are_explained(train, examples):
    run = train(RESIDUAL)
    source = examples / "my_model.py"
    source.write_text(source.read_text().replace("self.stem", "self.first_layer"))
    del sys.modules["my_model"]
    with pytest.raises(rlrun.Refusal, match=r"do not fit the networks.*first_layer"):
        rlrun.load(run.run_dir)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (f"{PENALIZED} algo.kl_coef=much", "algo.kl_coef=much must be a number"),
        (f"{PENALIZED} algo.kl_cof=1", "Did you mean algo.kl_coef?"),
        (f"{PENALIZED} +algo.kl_cof=1", "Did you mean algo.kl_coef?"),
        (f"{RESIDUAL} model.blocks=0", "model.blocks=0 must be greater than 0"),
        ("algo.kl_coef=1", "algo.kl_coef is not a key of algo=ppo"),
        ("algo._target_=my_ppo.PenalisedPPO", "Did you mean PenalizedPPO?"),
        ("algo._target_=my_model.Residual", "is not a subclass of rlrun.AlgorithmSettings"),
        ("algo._target_=my_callbacks.StopOnPlateau", "is not a subclass of"),
        ("model._target_=my_callbacks.StopOnPlateau", "model._target_=my_callbacks.StopOnPlateau"),
        ("model._target_=torch.nn.Identity", "not an rlrun.Torso"),
        ("callbacks=[my_ppo.Missing]", "my_ppo has no Missing"),
        ("callbacks=[{_target_:my_callbacks.StopOnPlateau,patiense:1}]", "patiense"),
    ],
)
def test_mistakes_are_refused_before_a_run_exists(examples, capsys, overrides, message):
    assert main(["run_dir=run", "tracking.uri=none", *overrides.split()]) == 2
    assert message in capsys.readouterr().err
    assert not (examples / "run").exists()


def test_an_entry_point_adds_an_algorithm_that_learns_and_resumes(train, plugin, capsys):
    assert main(["list", "algo"]) == 0
    assert "Imitates the best steps" in capsys.readouterr().out
    with pytest.raises(rlrun.Refusal, match=r"algo\.elite_share=2 must be less than or equal to 1"):
        train("algo=elite algo.elite_share=2")

    elite = "algo=elite env=tiny_envs:Bandit-v0 algo.rollout_steps=32 steps=640 eval.episodes=20 eval.greedy=false"
    unbroken, stopped = train(elite), train(f"{elite} stop.steps=32")
    assert stopped.summary["eval_return"] < 0.9 < unbroken.summary["eval_return"]
    assert weights(rlrun.resume(stopped.run_dir, quiet=True)) == weights(unbroken)


def test_a_new_algorithm_needs_no_package(train, examples):
    (examples / "plugin/rlrun_elite").rename("rlrun_elite")
    (examples / "mine.py").write_text(
        "from rlrun_elite import EliteSettings, algorithm\nclass Mine(algorithm.Elite):\n    Settings = EliteSettings\n"
    )
    option = (examples / "rlrun_elite/conf/algo/elite.yaml").read_text()
    (examples / "my_conf/algo").mkdir()
    (examples / "my_conf/algo/elite.yaml").write_text(option.replace("_target_: null", "_target_: mine.Mine"))
    overrides = "algo=elite algo.elite_share=0.5 steps=1024 stop.steps=512 eval.episodes=0 tracking.uri=none"
    run = rlrun.train(overrides.split(), config_dir="my_conf", quiet=True)
    assert rlrun.resume(run.run_dir, quiet=True).summary["updates"] == 2
    assert rlrun.load(run.run_dir).settings.algo.elite_share == 0.5


def test_a_callback_hears_of_everything_in_order(train, project):
    (project / "spy.py").write_text(
        "import rlrun\nheard = []\nclass Spy(rlrun.Callback): pass\n"
        "for event in 'start iteration evaluation checkpoint end'.split():\n"
        "    setattr(Spy, f'on_{event}', lambda _, trainer, *news, e=event: heard.append(f'{e} {trainer.step}'))\n"
    )
    train(f"{BRIEF} steps=64 eval.every=32 checkpoint.every=32 callbacks=[spy.Spy]")
    assert ", ".join(sys.modules["spy"].heard) == (
        "start 0, checkpoint 0, iteration 32, evaluation 32, checkpoint 32, "
        "iteration 64, checkpoint 64, evaluation 64, end 64"
    )


def test_a_callback_logs_stops_the_run_and_keeps_its_count_across_a_resume(train, examples):
    plateau = "callbacks=[{_target_:my_callbacks.StopOnPlateau,patience:4}]"
    flat = f"env=tiny_envs:Constant-v0 {BRIEF} steps=1000 eval.every=32 {plateau}"
    unbroken = train(flat)
    assert (unbroken.summary["status"], unbroken.summary["steps"]) == ("stopped", 5 * 32)
    assert list(series(unbroken.run_dir, "plateau/waited").values()) == [0, 1, 2, 3, 4]
    assert rlrun.resume(train(f"{flat} stop.steps=96").run_dir, quiet=True).summary["steps"] == 5 * 32


@pytest.mark.slow
def test_a_sweep_runs_over_a_subclass_s_own_setting(examples):
    command(f"-m {PENALIZED} algo.kl_coef=0,2 tracking.uri=none eval.episodes=0")
    runs = [file.parent for file in examples.rglob("metrics.jsonl")]
    assert [summary(run)["status"] for run in runs] == ["finished", "finished"]
    assert sorted(series(run, "loss/kl_penalty")[128] > 0 for run in runs) == [False, True]
