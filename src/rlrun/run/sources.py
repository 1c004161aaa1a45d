"""Other runs that this one takes a network from: `model.source` and `algo.collect_with`."""

import logging
from collections.abc import Iterator
from pathlib import Path

from torch import nn

from rlrun.errors import Refusal
from rlrun.interfaces import Learner
from rlrun.models.autoencoder import Autoencoder
from rlrun.models.encoder import Encoder
from rlrun.run.config.trees import differences, is_under, written
from rlrun.run.folder import RunFolder
from rlrun.run.loading import load_policy
from rlrun.run.saved_policy import SavedPolicy, kept_collecting_policy, layout
from rlrun.settings.model import EncoderSettings
from rlrun.settings.run import RunSettings
from rlrun.spaces import ActionSpec, ObservationSpec
from rlrun.training.checkpoints import Checkpoints
from rlrun.training.global_rng import preserved_global_rng

# What decides how a moment of the env becomes a network's input.
_PREPROCESSING = (
    *("pixels", "grayscale", "frame_stack", "frame_skip", "channels", "wrappers"),
    *("kwargs.img_height", "kwargs.img_width", "kwargs.grayscale", "kwargs.maxpool"),
)

log = logging.getLogger(__name__)


class EncoderSource:
    """The encoder of `model.source`, once it is known to fit this run's pictures."""

    def __init__(self, settings: RunSettings, observations: ObservationSpec) -> None:
        model = settings.model
        assert isinstance(model, EncoderSettings) and model.source is not None
        named = f"model.source={model.source}"
        source = _open(named, model.source, model.checkpoint)
        if not isinstance(autoencoder := source.network, Autoencoder):
            raise Refusal(f"{named} is a run of algo={source.settings.algo.name}. Name a run of algo=vae.")
        found = [*_other_preprocessing(source.settings, settings), *_other_image(source.observation_spec, observations)]
        if found:
            raise Refusal(
                f"{named} was trained on other pictures than this run sees: {'; '.join(found)}.\n"
                "Use its env settings, or train a VAE with these."
            )
        if model.architecture not in ("auto", autoencoder.architecture):
            raise Refusal(f"model.architecture is not that of {named}. Set model.architecture=auto.")
        if (theirs := source.settings.env.label) != settings.env.label:
            log.info("The encoder was trained on another env, %s.", theirs)
        with preserved_global_rng(settings.seed):
            self._weights = autoencoder.cpu().encoder_for_agents(model.normalize).state_dict()
        self.settings = settings.replacing("model.architecture", autoencoder.architecture)

    def load_into(self, algorithm: Learner) -> None:
        """Into every encoder that it has: a fine-tuned actor, its critics and their targets each have their own."""
        for part in vars(algorithm).values():
            for module in part.modules() if isinstance(part, nn.Module) else ():
                if isinstance(module, Encoder):
                    module.load_state_dict(self._weights)


class CollectingPolicy:
    """The policy of `algo.collect_with`. The run keeps a copy, as that run may go on learning, or be deleted."""

    def __init__(
        self,
        reference: str,
        settings: RunSettings,
        folder: RunFolder,
        observations: ObservationSpec,
        actions: ActionSpec,
    ) -> None:
        self._copy = RunFolder(folder.collecting_policy)
        named = f"algo.collect_with={reference}"
        kept = kept_collecting_policy(folder) if folder.holds_run() else None
        source = kept or _open(named, reference, "last")
        self._is_kept = kept is not None
        if not source.settings.algo.supports.learns_policy:
            raise Refusal(f"{named} is a run of algo={source.settings.algo.name}, which has no policy to play with.")
        found = list(_other_preprocessing(source.settings, settings))
        if layout(source.observation_spec, source.action_spec) != layout(observations, actions):
            found.append(
                f"it observes {source.observation_spec.shapes} and acts in {source.action_spec.space}, "
                f"not {observations.shapes} and {actions.space}"
            )
        if found:
            raise Refusal(f"{named} does not fit this env: {'; '.join(found)}.\nUse its env settings.")
        self._source, self.network = source, source.network

    def keep_copy(self) -> None:
        """The config goes last, as the sign that the copy is whole."""
        if not self._is_kept:
            self._copy.checkpoints.mkdir(parents=True, exist_ok=True)
            Checkpoints(self._copy.checkpoints).save_policy("last", self._source.saved)
            self._copy.write_config(self._source.settings.plain())


def _open(named: str, reference: str, checkpoint: str) -> SavedPolicy:
    if not RunFolder(Path(reference)).holds_run():
        raise Refusal(f"{named} no longer holds a run. Put it back, or start a new run.")
    return load_policy(reference, checkpoint)


def _other_preprocessing(source: RunSettings, own: RunSettings) -> Iterator[str]:
    for key, (theirs, ours) in differences(source.env.plain(), own.env.plain()).items():
        if is_under(key, _PREPROCESSING):
            yield f"it has env.{key}={written(theirs)}, not {written(ours)}"


def _other_image(source: ObservationSpec, own: ObservationSpec) -> Iterator[str]:
    (theirs,), (ours,) = source.images, own.images
    if source.shapes[theirs] != own.shapes[ours]:
        yield f"its images have the shape {list(source.shapes[theirs])}, not {list(own.shapes[ours])}"
    if source.images[theirs] != own.images[ours]:
        yield f"its pixels go up to {1 / source.images[theirs]:g}, not {1 / own.images[ours]:g}"
