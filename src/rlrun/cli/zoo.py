"""Turn an entry of an RL Baselines3 Zoo hyperparameter file into an experiment file.

Usage: rlrun zoo FILE ENV [algo=NAME] [env=ID] [out=FILE] [--force]

  FILE      a YAML file of the Zoo's, such as hyperparams/ppo.yml
  ENV       the entry's name, such as CartPole-v1; an Atari id finds the entry `atari`
  algo      ppo, ppo_lstm, a2c, trpo, dqn, sac, tqc, td3 or ddpg; default: FILE's name
  env       the env to train on, if it is not ENV: a newer version of it, for example
  out       a .yaml file in a folder named experiment; default: conf/experiment/zoo_ALGO_ENV.yaml
  --force   replace that file if it exists

Where the entry is silent, Stable-Baselines3's defaults apply. Every setting that cannot be carried over is named, both
here and in the file. The Python in the entry's strings is read, and never run.
"""

import re
import shlex
from argparse import Namespace
from pathlib import Path

from rlrun.cli.arguments import Arguments
from rlrun.deploy.output import output_path, write_whole
from rlrun.errors import Refusal
from rlrun.files import typed_path


def run(flags: Namespace, words: list[str]) -> int:
    """Write the experiment file, and print what it lacks and the command that trains it."""
    from rlrun.zoo.algorithms import HYPERPARAMETERS
    from rlrun.zoo.entry import read_entry
    from rlrun.zoo.experiment import translate

    arguments = Arguments.from_words(words, keys=("algo", "env", "out"))
    if len(arguments.positional) != 2:
        raise Refusal("Name a file and an entry in it. Usage: rlrun zoo FILE ENV [algo=NAME] [env=ID] [out=FILE]")
    file, name = typed_path(arguments.positional[0]), arguments.positional[1]
    found, entry = read_entry(file, name)
    algo, env_id = arguments.values.get("algo", file.stem), arguments.values.get("env", name)
    if algo not in HYPERPARAMETERS:
        guessed = "" if "algo" in arguments.values else ", which is the file's name,"
        raise Refusal(f"algo={algo}{guessed} cannot be translated. Give algo= one of {', '.join(HYPERPARAMETERS)}.")
    out = arguments.values.get("out", f"conf/experiment/zoo_{algo}_{re.sub(r'[^a-z0-9]+', '_', env_id.lower())}.yaml")
    path = output_path("out", out, [".yaml"], force=flags.force)
    try:
        experiment = translate(entry, algo, env_id, f"the entry {found} of RL Baselines3 Zoo's {file.name}")
    except Refusal as refusal:
        raise Refusal(f"The entry {found} of {file} cannot be used. {refusal}") from None
    write_whole(path, experiment.text.encode())

    print(f"Wrote {out} from the entry {found}.")
    if lacking := experiment.not_carried_over:
        print("Not carried over:", *lacking, sep="\n  ")
    else:
        print("Every setting was carried over.")
    print(_how_to_train(Path(out), needs_game=env_id == "atari"))
    return 0


def _how_to_train(file: Path, needs_game: bool) -> str:
    is_in_place = file.parent.name == "experiment"
    folder = str(file.parent.parent) if is_in_place else "conf"
    command = shlex.join(["rlrun", "--config-dir", folder, f"experiment={file.stem}", *["env.game=NAME"] * needs_game])
    return f"{'Train it' if is_in_place else 'Move it to conf/experiment/, and train it'} with: {command}"
