"""Stored work goes on with the presets and general defaults that it began with, after those have been retuned."""

import json
import shutil
import subprocess

import pytest
import yaml
from commands import summary

import rlrun
from rlrun.config.compose import Composer
from rlrun.config.editions import EDITION, folders_of
from rlrun.config.library import BUILT_IN
from rlrun.errors import Refusal

BRIEF = "steps=64 model.hidden=[8] fast=false eval.episodes=1 eval.max_steps=5 tracking.uri=none resume=auto"
# For each earlier edition, a command whose `env.normalize_obs` it had off, and the next one has on.
RETUNED = {
    1: f"algo=ppo env=FrozenLake-v1 algo.batch_size=16 algo.rollout_steps=16 {BRIEF}",
    2: f"algo=vpg env=cartpole algo.rollout_steps=2 {BRIEF}",
}
LAST_COMMITS = {1: "5fa1352", 2: "e00db93"}
each_edition = pytest.mark.parametrize("edition", RETUNED)


def as_it_was(edition, project):
    """Fills a config folder so that a command with it composes as in that edition. Returns the folder."""
    for folder in reversed(folders_of(edition)):
        shutil.copytree(folder, project / "conf", dirs_exist_ok=True)
    return project / "conf"


def normalising(folder):
    return [yaml.safe_load(file.read_text())["env"]["normalize_obs"] for file in folder.glob("*seed*/config.yaml")]


@each_edition
def test_a_repeated_command_goes_on_exactly(edition, project):
    command, earlier = RETUNED[edition].split(), as_it_was(edition, project)
    whole = rlrun.train([*command, "run_dir=whole"], config_dir=earlier, quiet=True).summary
    rlrun.train([*command, "run_dir=cut", "stop.steps=32"], config_dir=earlier, quiet=True)
    shutil.rmtree(earlier)
    with pytest.raises(Refusal, match=r"cannot go on with env\.normalize_obs=True"):
        rlrun.train([*command, "run_dir=cut", "env.normalize_obs=true"], quiet=True)
    assert rlrun.train([*command, "run_dir=cut"], quiet=True).summary["weights_sha256"] == whole["weights_sha256"]
    assert rlrun.train([*command, "run_dir=new"], quiet=True).summary["weights_sha256"] != whole["weights_sha256"]


def test_an_edit_to_the_users_own_defaults_is_refused(project):
    (file := project / "conf/preset/_ppo.yaml").parent.mkdir(parents=True)
    command = [*RETUNED[1].split(), "run_dir=run"]
    file.write_text("algo: {gamma: 0.5}")
    rlrun.train([*command, "stop.steps=32"], config_dir=project / "conf", quiet=True)
    file.write_text("algo: {gamma: 0.6}")
    with pytest.raises(Refusal, match=r"cannot go on with algo\.gamma=0\.6"):
        rlrun.train(command, config_dir=project / "conf", quiet=True)


def test_what_a_run_chose_for_auto_does_not_pass_for_an_earlier_edition():
    typed = ["env=FrozenLake-v1", "env.normalize_obs=false", "env.normalize_reward=false", "optimizer.eps=1e-8"]
    composition = Composer().compose(typed)
    saved = composition.settings.replacing("algo.epochs", 10).replacing("algo.rollout_steps", 2048)
    assert composition.as_begun(saved.plain()) is composition.settings


@each_edition
def test_a_repeated_sweep_goes_on(edition, project, rlrun_here):
    command = f"-m {RETUNED[edition]} seed=1,2 run_dir=sweep jobs=1"
    rlrun_here(f"{command} stop.steps=32 --config-dir {as_it_was(edition, project)}")
    shutil.rmtree(project / "conf")
    rlrun_here(command)
    assert [summary(job)["steps"] for job in project.glob("sweep/*seed*")] == [64, 64]
    assert normalising(project / "sweep") == [False, False]


@pytest.mark.parametrize("by_repeating", [True, False])
@pytest.mark.parametrize(("edition", "its_keys"), [(1, {}), (2, {"general_defaults": True})])
def test_a_search_gives_its_later_trials_the_same_defaults(edition, its_keys, by_repeating, project, rlrun_here):
    size = "seeds=1 rungs=1 finalists=1 final_seeds=1 jobs=1"
    command = f"tune {RETUNED[edition]} 'algo.gamma=interval(0.9,0.99)' {size} run_dir=search"
    rlrun_here(f"{command} trials=1 --config-dir {as_it_was(edition, project)}")
    stored = json.loads((file := project / "search/sweep.json").read_text())
    assert stored["work"].pop("edition") == EDITION
    file.write_text(json.dumps(stored | {"work": stored["work"] | its_keys}))
    shutil.rmtree(project / "conf/preset")
    rlrun_here(f"{command} trials=2 --config-dir conf" if by_repeating else "resume search trials=2")
    assert len(list(project.glob("search/trial*"))) >= 2
    assert set(normalising(project / "search")) == {False}


@pytest.mark.parametrize("edition", range(1, EDITION))
def test_an_edition_has_every_preset_and_experiment_as_it_was(edition):
    """This fails when one is retuned without a copy in `earlier/`. A shallow clone lacks the history for it."""

    def git(*arguments):
        return subprocess.run(["git", *arguments], cwd=BUILT_IN, check=True, capture_output=True, text=True).stdout

    def for_training(text):
        return {key: value for key, value in yaml.safe_load(text).items() if key != "eval"}

    commit, library = LAST_COMMITS[edition], Composer(edition=edition).library
    files = git("ls-tree", "--name-only", commit, "preset/", "experiment/").split()
    assert files
    for file in files:
        kept = library.file(file.removesuffix(".yaml")).read_text()
        assert for_training(kept) == for_training(git("show", f"{commit}:./{file}")), file
