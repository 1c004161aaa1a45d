"""Train an agent.

Usage: rlrun [algo=ppo] [env=cartpole] [key=value ...]

  rlrun algo=ppo env=breakout                    a tuned preset applies by itself
  rlrun env=Acrobot-v1 steps=200k seed=3         any Gymnasium id; any key can be overridden
  rlrun experiment=qbert_ppo                     a whole named recipe
  rlrun -m algo=ppo,a2c seed=1,2,3               a sweep

Groups: algo, env, model, replay, optimizer, experiment, preset. `rlrun list` shows their options.

Flags, anywhere among the overrides:
  -m, --multirun                run every combination of the values given
  -c, --cfg job|hydra|all       print the config, with every key, instead of training
  -p, --package KEY             with --cfg, print only this part
  -cd, --config-dir DIR         add your own options, presets and experiments
  -cp, --config-path DIR        the same; with a run's folder, repeat that run
  -cn, --config-name NAME       the top config file (default: config)
  -sc install=bash|zsh|fish     print the script for shell completion
  --version
"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from rlrun.cli.arguments import FlagParser

if TYPE_CHECKING:
    from rlrun.run.config.compose import Composer


def _parse(args: list[str]) -> argparse.Namespace:
    parser = FlagParser()
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("-m", "--multirun", action="store_true")
    parser.add_argument("-c", "--cfg", choices=["job", "hydra", "all"])
    parser.add_argument("-p", "--package")
    parser.add_argument("--resolve", action="store_true")  # Hydra's flag; --cfg job always resolves here.
    parser.add_argument("-cd", "--config-dir", "-cp", "--config-path", action="append", type=Path, default=[])
    parser.add_argument("-cn", "--config-name", default="config")
    parser.add_argument("-sc", "--shell-completion", action="store_true")
    parser.add_argument("--version", action="store_true")
    return parser.parse_intermixed_args(args)


def main(args: list[str]) -> int:
    options = _parse(args)
    if options.version:
        from importlib.metadata import version

        print(f"rlrun {version('rlrun')}")
        return 0

    from rlrun.cli.inspection import complete, print_config
    from rlrun.run.config.compose import Composer

    composer = Composer(options.config_dir, options.config_name)
    if options.shell_completion:
        complete(composer, options.overrides)
    elif options.multirun or "hydra.mode=MULTIRUN" in options.overrides:
        from rlrun.cli.multirun import multirun

        return multirun(composer, options)
    elif options.cfg:
        print_config(composer.compose(options.overrides), options.cfg, options.package)
    else:
        return _train(composer, options.overrides)
    return 0


def _train(composer: "Composer", overrides: list[str]) -> int:
    from rlrun.run.launch import launch
    from rlrun.run.plan import plan_run

    composition = composer.compose([text.replace("hydra.run.dir=", "run_dir=", 1) for text in overrides])
    plan = plan_run(composition.settings, Path.cwd(), composition.notes)
    return launch(plan, work_in_folder=bool(composition.hydra["job"]["chdir"])).exit_status
