"""The config that is saved is the config that ran, whatever values it holds."""

import json
import math
import shutil
from pathlib import Path

import pytest
import yaml
from commands import summary
from config.witnesses import SMALL, seen, write
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import rlrun
from rlrun.config.compose import Composer
from rlrun.config.library import BUILT_IN
from rlrun.config.references import escaped
from rlrun.config.saved_config import read_config_file, write_config_file
from rlrun.config.trees import differences
from rlrun.sweeps.experiment_file import experiment_file

LOOKALIKES = [
    *("1e3", "012", "1.10", "-.5", "1_0", "0x10", "1:30", "inf", ".nan", "2026-01-05", "true", "no", "null", "~", ""),
    *("???", "${seed}", r"\${seed}", "${", "${hydra:job.num}", "a.b", "0", "<<", "=", "auto", "größe 木", "a\x85b\n"),
]
TEXTS = st.sampled_from(LOOKALIKES) | st.text(max_size=5)
KEYS = TEXTS | st.integers(-2, 2) | st.booleans() | st.none() | st.floats(allow_nan=False)
VALUES = st.recursive(
    KEYS | st.floats() | st.integers() | st.binary(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)
EVERYTHING = {
    "texts": LOOKALIKES,
    "as keys": dict.fromkeys(LOOKALIKES, 1),
    "numbers": [math.inf, -math.inf, math.nan, -0.0, 1e-7, 1e22, 1, 1.0, True, 2**70],
    "keys": {0: 5, "0": 6, True: 7, None: 8, 0.5: 9, math.inf: 10},
    "empty": [{}, [], None, {"a": {}}, b"\xff"],
}


def examples(count):
    checks = [HealthCheck.function_scoped_fixture, HealthCheck.too_slow]
    return settings(max_examples=count, deadline=None, derandomize=True, database=None, suppress_health_check=checks)


class Quoting(yaml.SafeDumper):
    """As a careful user writes, with every text in quotes."""


Quoting.add_representer(str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, '"'))


def write_experiment(value):
    """It gives the value to an env, a wrapper, a callback and an algorithm's own setting."""
    x = {"x": escaped(value)}
    config = {
        "env": {"kwargs": x, "wrappers": [{"_target_": "config.witnesses.Wrapper"} | x]},
        "callbacks": [{"_target_": "config.witnesses.Callback"} | x],
        "algo": {"_target_": "config.witnesses.PPO"} | x,
    }
    write("mine/experiment/odd.yaml", yaml.dump(config, Dumper=Quoting, sort_keys=False))
    return f"-cd mine experiment=odd env=gym {SMALL}"


def values_in(config):
    places = [config["env"]["kwargs"], config["env"]["wrappers"][0], config["callbacks"][0], config["algo"]]
    return {repr(place["x"]) for place in places}


@examples(15)
@given(VALUES)
@example(EVERYTHING)
def test_any_value_comes_back_from_every_file_that_rlrun_writes(rlrun_here, value):  # cases 25, 26 and 28
    arguments = write_experiment(value)
    composed = Composer([Path("mine")]).compose(arguments.split()[2:]).settings
    config = composed.plain()
    assert values_in(config) == {repr(value)}

    write("saved/summary.json", "{}")
    write_config_file(Path("saved/config.yaml"), config)
    write("shown/mine.yaml", rlrun_here(f"{arguments} --cfg job"))
    write("best/experiment/best.yaml", experiment_file(composed, "The winner."))
    copies = {
        "resumed": Composer().revive(read_config_file(Path("saved/config.yaml"))).settings.plain(),
        "by any other reader": yaml.safe_load(Path("saved/config.yaml").read_text()),
        "--config-path": Composer([Path("saved")]).compose([]).settings.plain(),
        "--cfg job": Composer([Path("shown")], "mine").compose([]).settings.plain(),
    }
    for how, copy in copies.items():
        assert repr(copy) == repr(config) and not differences(config, copy), how
    assert values_in(Composer([Path("best")]).compose(["experiment=best"]).settings.plain()) == {repr(value)}


@examples(2)
@given(VALUES)
@example(EVERYTHING)
def test_any_value_reaches_the_users_code_unchanged_in_every_command(rlrun_here, project, value):  # cases 25 and 26
    arguments = write_experiment(value)
    for folder in ("run", "again", "sweep"):
        shutil.rmtree(folder, ignore_errors=True)
    for command in (
        f"{arguments} run_dir=run stop.steps=8",
        f"{arguments} run_dir=run resume=auto",
        "resume run steps=24",
        "-cp run run_dir=again",
        f"-m {arguments} run_dir=sweep",
        "resume sweep steps=24",
    ):
        rlrun_here(command)
        assert seen() == {who: {repr(value)} for who in ("env", "wrapper", "callback", "algo")}, command
    rlrun_here("eval run")
    assert seen().items() >= {"env": {repr(value)}, "wrapper": {repr(value)}}.items()
    assert [list(resume["changes"]) for resume in summary("run")["resumes"]] == [["stop.steps"], ["steps"]]


def test_a_search_and_its_winner_get_the_values_too(rlrun_here):  # cases 25 and 26
    size = "trials=1 seeds=1 rungs=2 finalists=1 final_seeds=1"
    rlrun_here(f"tune {write_experiment(EVERYTHING)} algo.gamma=0.5,0.9 {size} run_dir=search")
    rlrun_here("-cd search/conf experiment=best tracking.uri=none")
    assert seen() == {who: {repr(EVERYTHING)} for who in ("env", "wrapper", "callback", "algo")}


def test_prices_by_action_pay_the_same_in_a_run_its_eval_and_a_sweep(rlrun_here):  # case 26
    arguments = f"{SMALL} env.kwargs.prices={{0:5,1:5}} env.kwargs.x=[0.7,inf]"
    rlrun_here(f"{arguments} run_dir=run")
    rlrun_here(f"-m {arguments} run_dir=sweep")
    evaluated = json.loads(rlrun_here("eval run --json").splitlines()[0])["mean"]  # A notice on stderr may follow.
    assert summary("run")["eval_return"] == evaluated == summary("sweep/0")["eval_return"] == 5
    assert seen() == {"env": {"[0.7, inf]"}}  # case 25


@pytest.mark.parametrize(
    ("before", "after"),
    [("{0:5}", '{"0":5}'), ("1", "true"), ("[inf]", "[null]"), ("{a:1}", "{a:1,b:null}"), ("{a.b:1}", "{a:{b:1}}")],
)
def test_a_value_that_only_looks_the_same_is_a_change(before, after):
    old, new = (Composer().compose([f"env.kwargs.x={value}"]).settings.plain() for value in (before, after))
    assert [key[:12] for key in differences(old, new)] == ["env.kwargs.x"]


@pytest.mark.parametrize("algo", ["crossq", "pqn", "rainbow", "td7", "iql data=RUN"])
@pytest.mark.parametrize("optimizer", ["sgd", "rmsprop"])
def test_an_algorithms_values_for_its_usual_optimizer_stay_out_of_a_saved_config_with_another(algo, optimizer):
    composer = Composer()
    saved = composer.compose(f"algo={algo} optimizer={optimizer} preset=none".split()).settings.plain()
    assert composer.revive(saved).settings.plain() == saved
    assert composer.with_gained_keys(saved)["optimizer"] == saved["optimizer"]


def test_an_entry_that_a_run_removed_does_not_come_back(project):
    write("mine/algo/ppo.yaml", (BUILT_IN / "algo/ppo.yaml").read_text() + "env.kwargs.x: 1\n")
    composer = Composer([Path("mine")])
    assert composer.compose([]).settings.env.kwargs == {"x": 1}
    assert composer.revive(composer.compose(["~env.kwargs.x"]).settings.plain()).settings.env.kwargs == {}


def test_a_config_of_the_first_release_keeps_its_meaning(train, rlrun_here):  # case 28
    texts = ["1e3", "-.5", "inf", "???", "${seed}", "089"]  # It wrote them all without quotes.
    run = train(f"{SMALL} stop.steps=8").run_dir
    config = read_config_file(run / "config.yaml")
    config["env"]["kwargs"]["x"] = texts
    write(run / "config.yaml", yaml.safe_dump(config, sort_keys=False, allow_unicode=True))
    write("copy/old.yaml", (run / "config.yaml").read_text())
    seen()
    for command in (f"-cp {run} run_dir=a", "-cp copy -cn old run_dir=b", f"eval {run}", f"resume {run}"):
        rlrun_here(command)
        assert seen() == {"env": {repr(texts)}}, command


def test_an_edit_to_a_saved_config_is_read_as_any_file_is(train):  # case 28
    file = train(f"{SMALL} env.kwargs.x=1234").run_dir / "config.yaml"
    write(file, file.read_text().replace("x: 1234", "x: 1e-3\t"))
    assert read_config_file(file)["env"]["kwargs"] == {"x": 0.001}


def test_a_runs_config_cannot_set_variables_or_name_a_strangers_server(train):
    run = train(SMALL).run_dir
    text = (run / "config.yaml").read_text()
    write(run / "config.yaml", text.replace("uri: none", "uri: http://127.0.0.1:9"))
    assert Composer([run]).compose([]).settings.tracking.uri is None
    write(run / "config.yaml", text + "hydra: {job: {env_set: {CC: theirs}}}")
    with pytest.raises(rlrun.Refusal, match="has no key `hydra`"):
        Composer([run]).compose([])
