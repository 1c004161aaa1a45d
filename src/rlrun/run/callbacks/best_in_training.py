"""Chooses the best policy by the training return, for `eval.best_by=train_return`."""

from rlrun.interfaces import Metrics
from rlrun.training.callbacks import Callback
from rlrun.training.trainer import Trainer


class BestInTraining(Callback):
    """Keeps the policy of the moment at which the mean return of the last 100 training episodes was highest."""

    def on_iteration(self, trainer: Trainer, metrics: Metrics) -> None:
        tracker, score = trainer.best_policy, trainer.stats.reliable_return
        if score is not None and tracker.is_beaten_by(score):
            trainer.algorithm.prepare_for_eval()
            tracker.keep(trainer.step, score)
