"""What `log.video` and `log.model` add to a run's artifacts when it ends."""

import copy
import logging
import shutil

from rlrun.deploy.agent import Agent
from rlrun.extras import require_extra
from rlrun.models.precision import in_float32
from rlrun.run.callbacks.videos import record_episode, require_video
from rlrun.settings.run import RunSettings
from rlrun.storage.folder import RunFolder
from rlrun.training.callbacks import Callback
from rlrun.training.trainer import Trainer

log = logging.getLogger(__name__)


class FinalArtifacts(Callback):
    """Saves a video of the last policy, and that policy as an MLflow model, if the settings ask for them."""

    def __init__(self, folder: RunFolder, settings: RunSettings) -> None:
        """Refuses now what would otherwise fail only after hours of training."""
        self.folder, self.settings = folder, settings
        if settings.log.model:
            require_extra("onnx", "log.model=true")
        if settings.log.video:
            require_video(settings, "log.video=true")

    def on_end(self, trainer: Trainer) -> None:
        if trainer.status not in ("finished", "stopped"):
            return
        policy = trainer.algorithm.policy
        if self.settings.precision != "float32":  # as `rlrun.load` gives it
            policy = in_float32(copy.deepcopy(policy))
        agent = Agent(policy, trainer.collector.observation_spec, trainer.collector.action_spec)
        for key, write in (("video", self._write_video), ("model", self._write_model)):
            if getattr(self.settings.log, key):
                try:
                    write(agent)
                except Exception as error:  # The training is done and saved, so the run has not failed.
                    log.warning("log.%s=true wrote nothing. %s", key, error)

    def _write_video(self, agent: Agent) -> None:
        path = self.folder.artifacts / "video.mp4"
        log.info("Recording an episode in %s", path)
        record_episode(agent, self.settings, path, "log.video=true")

    def _write_model(self, agent: Agent) -> None:
        from rlrun.deploy.export import to_onnx
        from rlrun.tracking.mlflow_model import save_mlflow_model

        # Built outside artifacts/, so that neither a crash nor the mirror ever finds half a model.
        partial, path = self.folder.path / ".model.partial", self.folder.artifacts / "model"
        log.info("Saving the policy as an MLflow model in %s", path)
        shutil.rmtree(partial, ignore_errors=True)
        save_mlflow_model(to_onnx(agent), partial)
        shutil.rmtree(path, ignore_errors=True)  # that of an earlier stop
        partial.rename(path)
