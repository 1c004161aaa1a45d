"""The VAE reaches the rest of rlrun only through seams that any algorithm can use."""

import json
import re
from pathlib import Path

import pytest
import torch
from every_algorithm import CASES
from PIL import Image

import rlrun
from rlrun.algorithms.ppo import PPO
from rlrun.cli import main
from rlrun.errors import Refusal
from rlrun.settings.algorithm import Supports
from rlrun.settings.on_policy import PPOSettings
from rlrun.settings.score import Score
from rlrun.storage.folder import RunFolder, score_of
from rlrun.training.evaluation import EvaluationResult

SOURCE = Path(rlrun.__file__).parent
OWN_FILES = {"algorithms/vae.py", "settings/vae.py", "models/autoencoder.py", "training/held_out.py"}
TABLES_OF_NAMES = {"__init__.py", "__init__.pyi", "aliases.py"}
TEST_FOR_THE_VAE = re.compile(
    r"""(?<!vae\.)VAESettings|Autoencoder|HeldOut|held_out_|is_predictor|is_of_predictors|eval/error"""
    r"""|(?<!algo)\.collect_with|\.algo\.collect_with|(getattr|hasattr|lookup|get)\(.*collect_with"""
    r"""|(==|!=|in) \(?["']vae["']|is(instance|subclass)\(.*(VAE|Predictor)"""
)


def test_no_other_file_tests_for_the_vae():
    files = {file.relative_to(SOURCE).as_posix(): file for file in SOURCE.rglob("*.py")}
    assert files.keys() > OWN_FILES
    found = [
        f"{name}:{number}: {line.strip()}"
        for name in sorted(files.keys() - OWN_FILES - TABLES_OF_NAMES)
        for number, line in enumerate(files[name].read_text().splitlines(), start=1)
        if TEST_FOR_THE_VAE.search(line)
    ]
    assert not found, "\n".join(found)


@pytest.mark.parametrize(
    "line",
    [
        "isinstance(settings.algo, vae.VAESettings)",
        '"held_out_error" in summary',
        'getattr(settings.algo, "collect_with", None)',
        'lookup(job.config, "algo.collect_with")',
        "settings.algo.collect_with",
        'settings.algo.name == "vae"',
    ],
)
def test_the_search_finds_such_tests(line):
    assert TEST_FOR_THE_VAE.search(line)


class WeightNorm(EvaluationResult):
    def __init__(self, norm):
        self.norm = norm

    @property
    def score(self):
        return -self.norm

    def metrics(self):
        return {"eval/norm": self.norm}

    def summary(self):
        return {"norm": self.norm}

    to_json = summary

    def describe(self):
        return f"a norm of {self.norm:.3f}"

    def pictures(self):
        return {"white": {"row": torch.ones(2, 1, 4, 4)}}


class NormEvaluator:
    def __init__(self, context):
        self.policy = context.algorithm.policy

    def evaluate(self, episode_set, mode, poll=None):
        return WeightNorm(sum(parameter.norm().item() for parameter in self.policy.parameters()))

    def close(self):
        pass


class ScoredByNorm(PPO):
    class Settings(PPOSettings):
        evaluator_factory = f"{__name__}.NormEvaluator"
        scored_by = Score("norm", "the norm of the weights", "eval/norm", lower_is_better=True)

        def check_run(self, run):
            if run.env.normalize_obs:
                raise Refusal("env.normalize_obs=true does not suit it.")


class Unscored(PPO):
    class Settings(PPOSettings):
        supports = Supports(learns_policy=False)


OWN = f"{CASES['ppo-discrete']} steps=64 algo._target_={__name__}"


def test_a_users_algorithm_supplies_its_evaluator_score_and_pictures(train, capsys):
    runs = [train(f"{OWN}.ScoredByNorm optimizer.lr={lr}") for lr in (0, 0.1)]
    folders, norms = [str(run.run_dir) for run in runs], [run.summary["norm"] for run in runs]
    assert norms[0] != norms[1] and runs[0].summary["eval_return"] is None
    assert Image.open(runs[0].run_dir / "artifacts/white/step-000000000064.png").format == "PNG"
    assert main(["eval", folders[1], "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["norm"] == norms[1]
    assert main(["compare", *folders, "--json"]) == 0
    comparison = json.loads(capsys.readouterr().out)
    assert [group["iqm"] for group in comparison["groups"]] == [-min(norms), -max(norms)]
    assert "minus the norm of the weights" in comparison["scale"]
    assert main(["compare", folders[0], str(train(f"{CASES['ppo-discrete']} steps=32").run_dir)]) == 2
    assert "Compare each kind apart" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("overrides", "said"),
    [("ScoredByNorm env.normalize_obs=true", "does not suit it"), ("Unscored", "evaluator_factory")],
)
def test_a_users_algorithm_is_checked_before_its_run_exists(train, project, overrides, said):
    with pytest.raises(Refusal, match=said):
        train(f"{OWN}.{overrides} run_dir=run")
    assert not (project / "run").exists()


def test_a_summary_that_does_not_define_its_score_is_still_ranked(source):
    summary = RunFolder(source).read_summary()
    del summary["scored_by"]
    assert score_of(summary) == -summary["held_out_error"] < 0
