"""Write a run's policy as ONNX, with its encoding, frame stacking, normalisation and action scaling inside.

Usage: rlrun export RUN out=FILE.onnx [checkpoint=last|best|STEP] [--force]

  RUN          a run's folder, or its MLflow run id
  checkpoint   last (the default), best, or the step of any checkpoint or policy that the run has kept
  --force      replace FILE if it exists

The model takes a batch of raw observations as `obs`, or as `obs.KEY` for each part of a Dict or a Tuple, and gives
the greedy `action` of each. With frame stacking or a recurrent model it also takes a `state`: zeros at an episode's
start, and after that the `next_state` that it gave. A recurrent policy trained with env.life_loss also needs its
memory cleared at a lost life; the command prints how.
"""

from argparse import Namespace

from rlrun.cli.arguments import Arguments
from rlrun.deploy.output import output_path, whole_file
from rlrun.errors import Refusal
from rlrun.extras import require_extra

_USAGE = "rlrun export RUN out=FILE.onnx [checkpoint=last|best|STEP]"


def run(flags: Namespace, words: list[str]) -> int:
    """Write a run's saved policy as an ONNX file, and print the model's inputs and outputs."""
    from rlrun.run.kept_steps import policy_name
    from rlrun.run.loading import load_policy
    from rlrun.system.logs import messages

    arguments = Arguments.from_words(words, keys=("out", "checkpoint", "tracking.uri"))
    reference, values = arguments.only("run", _USAGE), arguments.values
    if "out" not in values:
        raise Refusal(f"out is missing. Usage: {_USAGE}")
    path = output_path("out", values.pop("out"), [".onnx"], force=flags.force)
    checkpoint = values.pop("checkpoint", "last")
    require_extra("onnx", "rlrun export")
    with messages(quiet=True):
        policy = load_policy(reference, checkpoint, ["device=cpu", *map("=".join, values.items())], to_act=True)

    from rlrun.deploy.export import describe, to_onnx

    model = to_onnx(policy)
    with whole_file(path) as temporary:
        temporary.write_bytes(model.SerializeToString())
    print(f"Wrote the {policy_name(checkpoint, policy.step)} to {path}.", *describe(model), sep="\n  ")
    return 0
