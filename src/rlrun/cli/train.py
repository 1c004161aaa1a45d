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

from argparse import Namespace

from rlrun.errors import Refusal


def run(flags: Namespace, words: list[str]) -> int:
    """Train one run or a sweep. Some flags print the config, the version or completions instead."""
    if not flags.cfg and (flags.package or flags.resolve):
        raise Refusal("--package and --resolve go with --cfg. See --help.")
    if flags.version:
        from importlib.metadata import version

        print(f"rlrun {version('rlrun')}")
        return 0

    from rlrun.cli.inspection import complete, print_config
    from rlrun.config.compose import compose_single_run
    from rlrun.run.composing import composer_for_new_runs
    from rlrun.sweeps.grid import asks_for_sweep

    composer = composer_for_new_runs(flags.config_dir, flags.config_name)
    if flags.shell_completion:
        complete(composer, words)
    elif flags.multirun or asks_for_sweep(composer, words):
        from rlrun.cli.multirun import multirun

        return multirun(composer, Namespace(overrides=words, cfg=flags.cfg, package=flags.package))
    elif flags.cfg in ("hydra", "all"):  # It shows a launcher's keys, which a single run would refuse.
        print_config(composer.compose(words), flags.cfg, flags.package)
    elif flags.cfg:
        print_config(compose_single_run(composer, words), flags.cfg, flags.package)
    else:
        from rlrun.run.single import train_composition

        return train_composition(compose_single_run(composer, words)).exit_status
    return 0
