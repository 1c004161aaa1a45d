"""Keeps a copy of the policy every `checkpoint.policies_every` steps."""

from rlrun.interfaces import Metrics
from rlrun.training.callbacks import Callback
from rlrun.training.trainer import Trainer


class KeptPolicies(Callback):
    """Saves the policy alone, which is far smaller than a checkpoint, at the end of each rollout that is due."""

    def on_start(self, trainer: Trainer) -> None:
        self._previous_step = trainer.step
        # A run that was killed may have kept some since its checkpoint. Those steps are about to be trained again.
        for step, file in trainer.checkpoints.policy_files().items():
            if step > trainer.step:
                file.unlink()

    def on_iteration(self, trainer: Trainer, metrics: Metrics) -> None:
        every = trainer.settings.checkpoint.policies_every
        if every and trainer.step // every > self._previous_step // every:
            trainer.algorithm.prepare_for_eval()
            policy = trainer.best_policy.snapshot(trainer.step) | {"spaces": trainer.spaces()}
            trainer.checkpoints.save_policy(trainer.step, policy)
        self._previous_step = trainer.step
