"""Records episodes of the policy as it learns."""

from contextlib import closing
from pathlib import Path

from rlrun.deploy.agent import Agent
from rlrun.errors import Refusal
from rlrun.extras import require_extra
from rlrun.interfaces import Metrics
from rlrun.settings.run import RunSettings
from rlrun.storage.folder import RunFolder
from rlrun.system.notices import notice
from rlrun.training.callbacks import Callback
from rlrun.training.global_rng import preserved_global_rng
from rlrun.training.trainer import Trainer


def require_video(settings: RunSettings, asked_by: str) -> None:
    """Refuse now what would otherwise fail only after hours of training. `asked_by` is the `key=value` to name."""
    from rlrun.deploy.screen import Screen

    require_extra("video", asked_by)
    with preserved_global_rng(settings.seed):
        Screen(settings.env, asked_by, window=False).close()


def record_episode(agent: Agent, settings: RunSettings, path: Path, asked_by: str) -> None:
    """Film the first episode of the run's final evaluation, in an env of its own."""
    from rlrun.deploy.playback import Playback
    from rlrun.deploy.screen import Screen

    with preserved_global_rng(settings.seed), closing(Screen(settings.env, asked_by, window=False)) as screen:
        Playback(agent, screen, settings).record(path, episodes=1)


class Videos(Callback):
    """Writes artifacts/videos/step-N.mp4 every `log.video_every` steps. Each episode starts from the same seed."""

    def __init__(self, folder: RunFolder, settings: RunSettings) -> None:
        self._folder, self._settings = folder.artifacts / "videos", settings
        self._every = settings.log.video_every
        self._asked_by = f"log.video_every={self._every}"
        if settings.env.copies in ("one", "one_per_process"):
            raise Refusal(
                f"{self._asked_by} needs a second copy of the env during training, and env.copies="
                f"{settings.env.copies} allows none. Drop it, and film the result with `rlrun play RUN video=FILE`."
            )
        require_video(settings, self._asked_by)

    def on_start(self, trainer: Trainer) -> None:
        self._filmed = trainer.step // self._every

    def on_iteration(self, trainer: Trainer, metrics: Metrics) -> None:
        if trainer.step // self._every == self._filmed:
            return
        self._filmed = trainer.step // self._every
        trainer.algorithm.prepare_for_eval()
        agent = Agent(trainer.algorithm.policy, trainer.collector.observation_spec, trainer.collector.action_spec)
        try:
            record_episode(agent, self._settings, self._folder / f"step-{trainer.step:012d}.mp4", self._asked_by)
        except Exception as error:  # A video is not worth a failed run.
            notice(f"{self._asked_by} wrote no video at step {trainer.step:,}. {error}", topic="video", warning=True)
        finally:
            trainer.algorithm.policy.train()
