"""Score a run's policy on whole episodes.

Usage: rlrun eval RUN [episodes=10] [seed=N] [checkpoint=last|best|STEP] [env.key=value] [--json]

  RUN          a run's folder, or its MLflow run id
  episodes     default: the run's eval.episodes, or 10 if that is 0
  seed         default: the run's, which gives the very episodes of its reported score
  checkpoint   last (the default), best, or the step of any checkpoint or policy that the run has kept
  greedy       default: the run's eval.greedy
  max_steps    cuts an episode; default: the run's eval.max_steps
  env.*        changes to the run's env settings, such as env.kwargs.gravity=-5 or env.num_envs=8
  eval.batched with true, the policy acts on all env.num_envs envs in one call
  --json       print one JSON document: mean, std, returns, lengths, cut, step

An algorithm that learns no policy, such as the VAE, is scored by its own evaluator.
"""

import json
from argparse import Namespace

from rlrun.cli.arguments import EVAL_KEYS, Arguments, eval_overrides

_CONFIG_KEYS = EVAL_KEYS | {"env.num_envs": "eval.num_envs"}
_DEFAULT_EPISODES = 10


def run(flags: Namespace, words: list[str]) -> int:
    """Evaluate a run's saved policy, and print its score."""
    from rlrun.run.kept_steps import policy_name
    from rlrun.run.loading import load_policy
    from rlrun.system.logs import messages, stdout_kept_clear

    arguments = Arguments.from_words(words, keys=("checkpoint", *_CONFIG_KEYS), overrides=True)
    reference = arguments.only("run", "rlrun eval RUN [episodes=10] [checkpoint=last|best|STEP] [--json]")
    checkpoint = arguments.values.pop("checkpoint", "last")
    overrides = arguments.overrides + eval_overrides(arguments.values, _CONFIG_KEYS)
    with messages(quiet=True), stdout_kept_clear():
        policy = load_policy(reference, checkpoint, overrides)
        evaluation = policy.evaluate(policy.settings.eval.episodes or _DEFAULT_EPISODES)
    if flags.json:
        print(json.dumps(evaluation.to_json() | {"checkpoint": checkpoint, "step": policy.step}))
    else:
        print(f"The {policy_name(checkpoint, policy.step)} scores {evaluation.describe()}.")
    return 0
