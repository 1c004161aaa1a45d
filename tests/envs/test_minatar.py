"""MinAtar's games need only their id."""

import pytest

import rlrun
from rlrun import extras
from rlrun.config.compose import Composer
from rlrun.envs import lookup

SMALL = "algo=pqn env.num_envs=2 model.hidden=[8] steps=768 algo.epochs=1 eval.episodes=0"


@pytest.mark.parametrize("algo", ["pqn", "dqn"])
def test_an_id_brings_the_family_s_preset(algo):
    assert Composer().compose([f"algo={algo}", "env=MinAtar/Freeway-v0"]).settings.preset == f"{algo}_minatar"


@pytest.mark.parametrize("game", ["Breakout-v1", "Seaquest-v0"])
def test_a_run_resumes_exactly_after_its_envs_were_reseeded(train, game):
    overrides = f"{SMALL} env=MinAtar/{game}"
    resumed = rlrun.resume(train(f"{overrides} stop.steps=704").run_dir, quiet=True).summary
    assert resumed["resumes"][-1]["exact"] and resumed["weights_sha256"] == train(overrides).summary["weights_sha256"]


def test_a_misspelt_game_is_corrected():
    with pytest.raises(rlrun.Refusal, match="Did you mean MinAtar/Breakout-v1"):
        lookup.find_spec("MinAtar/Brakeout-v1")


def test_without_the_package_the_extra_is_named(monkeypatch):
    monkeypatch.setattr(lookup.gym, "registry", {})
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    with pytest.raises(rlrun.Refusal, match="needs the minatar extra"):
        lookup.find_spec("MinAtar/Breakout-v1")
