"""Search for hyperparameters with Optuna.

Usage: rlrun tune [algo=ppo] [env=cartpole] [key=value ...] [key=SPACE ...] [--config-dir DIR]

  rlrun tune algo=ppo env=pendulum                                    the algorithm's default space
  rlrun tune 'optimizer.lr=tag(log,interval(1e-5,1e-2))' algo.epochs=4,10,20

  SPACE            a,b,c  choice(a,b)  range(1,9)  interval(0,1)  int(interval(1,9))  tag(log,interval(1e-5,1))
  search=NAME      a space in YAML: a file, or one under search/ in a config folder
  trials=30        how many sets of values to try
  seeds=3          runs for each trial, whose score is their interquartile mean
  rungs=4          a weak trial is pruned after any of this many equal parts of its budget; 1 never prunes
  finalists=3      how many of the best trials run again on fresh seeds, which choose the winner
  final_seeds=5    how many fresh seeds each of them gets

jobs, run_dir and hydra/launcher work as for `rlrun -m`. `rlrun resume SWEEP [trials=N]` goes on with a search.
"""

from argparse import Namespace
from pathlib import Path

from rlrun.extras import require_extra

_OWN_KEYS = ("search", "trials", "seeds", "rungs", "finalists", "final_seeds")


def run(flags: Namespace, words: list[str]) -> int:
    """Split the search's own keys from the config overrides, and run the search."""
    require_extra("tune", "A search")

    from rlrun.sweeps.search import start_search

    pairs = [(text, *text.partition("=")[::2]) for text in words]
    own_keys = {key: value for _, key, value in pairs if key in _OWN_KEYS}
    overrides = [text for text, key, _ in pairs if key not in _OWN_KEYS]
    return start_search(overrides, own_keys, flags.config_dir, flags.config_name, Path.cwd())
