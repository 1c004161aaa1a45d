"""Write the episodes of a run's policy as a Minari data set, which data=ID can then learn from.

Usage: rlrun record RUN out=ID episodes=N [seed=N] [checkpoint=last|best|STEP] [greedy=false] [env.key=value]

  RUN          a run's folder, or its MLflow run id
  out          a new Minari id, such as pendulum/expert-v0; it goes in MINARI_DATASETS_PATH, or in ~/.minari/datasets
  episodes     how many to record
  seed         default: the run's; the episodes are never those of an evaluation
  checkpoint   last (the default), best, or the step of any checkpoint or policy that the run has kept
  greedy       default: the run's eval.greedy; false samples the actions, which gives more varied data
  max_steps    cuts an episode; default: the run's eval.max_steps
  env.*        changes to the run's env settings, such as env.kwargs.gravity=-5

Observations, actions and rewards are in the env's own units, and pictures lose nothing. An id that exists is refused.
"""

from argparse import Namespace
from contextlib import closing

from rlrun.cli.arguments import EVAL_KEYS, Arguments, eval_overrides
from rlrun.errors import Refusal
from rlrun.extras import require_extra

_USAGE = "rlrun record RUN out=ID episodes=N [checkpoint=last|best|STEP]"


def run(flags: Namespace, words: list[str]) -> int:
    """Record a run's saved policy, and print what the data set holds."""
    from rlrun.data.recording import record, vacant_folder
    from rlrun.run.kept_steps import policy_name
    from rlrun.run.loading import load_policy
    from rlrun.seeding import derive_seed
    from rlrun.settings.teams import TeamSettings
    from rlrun.system.logs import messages
    from rlrun.system.process import torch_settings

    arguments = Arguments.from_words(words, keys=("out", "checkpoint", *EVAL_KEYS), overrides=True)
    reference, values = arguments.only("run", _USAGE), arguments.values
    for key in ("out", "episodes"):
        if key not in values:
            raise Refusal(f"{key} is missing. Usage: {_USAGE}")
    require_extra("offline", "rlrun record")
    folder = vacant_folder(dataset_id := values.pop("out"))
    checkpoint = values.pop("checkpoint", "last")

    with messages(quiet=True):
        policy = load_policy(reference, checkpoint, arguments.overrides + eval_overrides(values), to_act=True)

        if isinstance(policy.settings.env, TeamSettings):
            raise Refusal(f"{reference} is a run of several agents, and a Minari data set holds the episodes of one.")

        from rlrun.training.global_rng import preserved_global_rng

        agent, settings = policy.fitted_to_env(), policy.settings
        description = (
            f"The {policy_name(checkpoint, policy.step)} of an rlrun run of {settings.algo.name}, "
            f"with {'greedy' if policy.greedy else 'sampled'} actions in {settings.env.label}."
        )
        with (
            closing(policy.make_env()) as env,
            torch_settings(int(settings.threads), settings.device),
            preserved_global_rng(derive_seed(settings.seed, "record")),
        ):
            census = record(agent, env, settings, dataset_id, description)
    print(f"Wrote {dataset_id} to {folder}: {census.describe()}.")
    return 0
