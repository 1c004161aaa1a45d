from pathlib import Path

import pytest

import rlrun
from rlrun.config.compose import Composer

CLEAN = """\
# @package _global_
# Größer als üblich.
defaults:
  - override /env: pendulum
steps: 1000000
tracking:
  run_name: café
optimizer:
  lr: 0.001
"""


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content.encode() if isinstance(content, str) else content)


def compose(overrides, folder="mine"):
    return Composer([Path(folder)]).compose(overrides.split()).settings


def test_a_folder_adds_options_and_experiments(examples):
    settings = compose("experiment=inventory_ppo", "my_conf")
    assert (settings.env.name, settings.env.kwargs, settings.steps) == ("inventory", {"shelves": 8}, 50_000)


def test_a_folder_adds_a_preset_for_its_own_env(examples):
    write("my_conf/preset/ppo_inventory.yaml", "algo: {gamma: 0.5}")
    settings = compose("env=inventory", "my_conf")
    assert (settings.preset, settings.algo.gamma) == ("ppo_inventory", 0.5)


def test_a_folder_shadows_built_in_files(project):
    write("mine/preset/ppo_cartpole.yml", "steps: 7")
    write("mine/env/cartpole.yaml", "defaults: [_common, _self_]\nid: CartPole-v0")
    settings = compose("env=cartpole")
    assert (settings.steps, settings.env.id, settings.env.num_envs) == (7, "CartPole-v0", 1)


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("mine/experiment/a.yaml", CLEAN.encode("utf-8-sig")),
        ("mine/experiment/a.yaml", CLEAN.encode("utf-16")),
        ("mine/experiment/a.yaml", CLEAN.encode("utf-16-be")),
        ("mine/experiment/a.yaml", CLEAN.replace("\n", "\r\n")),
        ("mine/experiment/a.yaml", f"# A remark.\n\n{CLEAN}"),
        ("mine/experiment/a.yaml", f"---\n{CLEAN}"),
        ("mine/experiment/a.yaml", CLEAN.replace("1000000", "1e6").replace("0.001", "1e-3")),
        ("mine/experiment/a.yml", CLEAN),
        ("mine/experiment/a.YAML", CLEAN),
        ("mes réglages/experiment/été.yaml", CLEAN),
    ],
    ids=["bom", "utf16", "utf16be", "crlf", "comment", "marker", "exponents", "yml", "capitals", "accents"],
)
def test_a_file_as_people_save_it_gives_the_clean_file_s_result(project, file, content):
    write("clean/experiment/a.yaml", CLEAN)
    write(file, content)
    clean, saved = compose("experiment=a", "clean"), compose(f"experiment={Path(file).stem}", Path(file).parts[0])
    assert (clean.steps, clean.tracking.run_name, clean.env.name) == (10**6, "café", "pendulum")
    assert saved.plain() | {"experiment": "a"} == clean.plain()


def test_the_package_line_counts_below_a_bom_and_a_comment(project):
    option = "# Mine.\n# @package _global_\ndefaults: [ppo, _self_]\nalgo: {epochs: 3}\nseed: 9"
    write("mine/algo/short.yaml", option.encode("utf-8-sig"))
    settings = compose("algo=short preset=none")
    assert (settings.algo.epochs, settings.seed) == (3, 9)


def laughs(levels):
    return "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, levels))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("  lr", "\tlr"), r"a\.yaml, line 9: .* never tabs"),
        (CLEAN.replace("steps: ", "steps:\xa0"), r"a\.yaml, line 5: .* non-breaking space"),
        (f"```yaml\n{CLEAN}```", r"a\.yaml, line 1: .* Delete the ``` lines"),
        ("", r"a\.yaml is empty"),
        (CLEAN.encode("cp1252"), r"a\.yaml, line 2: this is not UTF-8"),
        (f"{CLEAN}steps: 5\n", r"a\.yaml, line 10: found duplicate key steps"),
        ("steps:5", r"a\.yaml, line 1: .* a space after each colon"),
        ("seed: 1\nsteps: [1\n", r"a\.yaml, line \d: did not find expected"),
        ("seed: 1\nsteps: 1\0\n", r"a\.yaml, line 2: .*control character"),
        ("# " + "x" * 10**6, r"a\.yaml is larger than the 1 MB"),
        ("a: " + "[" * 100_000, r"a\.yaml, line 1: .*nest"),
        ("a: " + "[" * 40 + "]" * 40, r"a\.yaml, line 1: .* nested 32 levels deep at most"),
        (laughs(12), r"a\.yaml, line 5: .* with its aliases written out"),
        ("a: &a [*a]", r"a\.yaml, line 1: .* with its aliases written out"),
    ],
    ids=[
        "tab",
        "nbsp",
        "fence",
        "empty",
        "cp1252",
        "twice",
        "colon",
        "bracket",
        "null",
        "huge",
        "endless",
        "deep",
        "aliases",
        "cycle",
    ],
)
def test_any_other_is_refused_with_file_line_and_cause(project, content, message):
    write("mine/experiment/a.yaml", content)
    with pytest.raises(rlrun.Refusal, match=message):
        compose("experiment=a")
