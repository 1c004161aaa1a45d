"""A callback that logs a metric, stops the run, and keeps its state across a resume.

rlrun algo=ppo 'callbacks=[{_target_: my_callbacks.StopOnPlateau, patience: 3}]'
"""

import rlrun


class StopOnPlateau(rlrun.Callback):
    """Ends the run after `patience` evaluations in a row without a new best."""

    def __init__(self, patience=5):
        self.patience = patience
        self.best, self.waited = None, 0

    def on_evaluation(self, trainer, evaluation):
        if self.best is None or evaluation.mean > self.best:
            self.best, self.waited = evaluation.mean, 0
        else:
            self.waited += 1
        trainer.log({"plateau/waited": self.waited})
        if self.waited >= self.patience:
            trainer.request_stop()

    def state_dict(self):
        return {"best": self.best, "waited": self.waited}

    def load_state_dict(self, state):
        self.best, self.waited = state["best"], state["waited"]
