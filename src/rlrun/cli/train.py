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

from rlrun.cli.arguments import FlagParser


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
    options = parser.parse_intermixed_args(args)
    if not options.cfg and (options.package or options.resolve):
        parser.error("--package and --resolve go with --cfg")
    return options


def main(args: list[str]) -> int:
    options = _parse(args)
    if options.version:
        from importlib.metadata import version

        print(f"rlrun {version('rlrun')}")
        return 0

    from rlrun.cli.inspection import complete, print_config
    from rlrun.config.compose import Composer
    from rlrun.config.modes import compose_single_run
    from rlrun.sweeps.grid import asks_for_sweep

    composer = Composer(options.config_dir, options.config_name)
    if options.shell_completion:
        complete(composer, options.overrides)
    elif options.multirun or asks_for_sweep(composer, options.overrides):
        from rlrun.cli.multirun import multirun

        return multirun(composer, options)
    elif options.cfg in ("hydra", "all"):  # It shows a launcher's keys, which a single run would refuse.
        print_config(composer.compose(options.overrides), options.cfg, options.package)
    elif options.cfg:
        print_config(compose_single_run(composer, options.overrides), options.cfg, options.package)
    else:
        from rlrun.run.single import train_composition

        return train_composition(compose_single_run(composer, options.overrides)).exit_status
    return 0
