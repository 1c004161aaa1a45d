"""Which of the policies that a run has kept `checkpoint=STEP` means."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

from rlrun.errors import Refusal
from rlrun.settings.base import parse_count
from rlrun.settings.run import RunSettings

if TYPE_CHECKING:
    from rlrun.training.checkpoints import PolicyName

_MOST_LISTED = 20

log = logging.getLogger(__name__)


def parse_checkpoint(typed: str | int) -> "PolicyName":
    """`last`, `best`, or a step, which may be written as any count is."""
    if typed in ("last", "best"):
        return cast("PolicyName", typed)
    try:
        return parse_count(typed)
    except ValueError:
        raise Refusal(f"checkpoint={typed} must be last or best, or a step such as 50k.") from None


def kept_step(asked: int, kept: Sequence[int], settings: RunSettings) -> int:
    """The step asked for or, if a policy was due then, the end of the rollout that reached it. `kept` is sorted."""
    if asked in kept:
        return asked
    intervals = (settings.checkpoint.policies_every, settings.checkpoint.every, settings.steps)
    due = [every for every in intervals if every and asked > 0 and asked % every == 0]
    if later := [step for step in kept if asked < step < asked + max(due, default=0)]:
        log.warning("No rollout ended at step %s. The next policy that was kept is of step %s.", asked, later[0])
        return later[0]
    nearest = sorted(sorted(kept, key=lambda step: abs(step - asked))[:_MOST_LISTED])
    others = f", and {len(kept) - len(nearest):,} more" if len(kept) > len(nearest) else ""
    raise Refusal(
        f"checkpoint={asked}: the run has kept no policy of that step. "
        f"It has those of steps {', '.join(map(str, nearest)) or 'none'}{others}.\n"
        "To keep more, train with checkpoint.policies_every=STEPS."
    )


def policy_name(checkpoint: str, step: int) -> str:
    """How a command's output names the policy that it loaded, after the word "the"."""
    return f"{checkpoint} policy, from step {step:,}," if checkpoint in ("last", "best") else f"policy of step {step:,}"
