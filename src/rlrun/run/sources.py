"""Other runs that this one takes a network from: `model.source` and `algo.collect_with`."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from torch import nn

from rlrun.config.pairings import algorithms_with_encoders
from rlrun.config.trees import Tree, differences, written
from rlrun.errors import Refusal
from rlrun.interfaces import Learner
from rlrun.models.encoder import Encoder, EncoderProvider
from rlrun.run.loading import load_policy
from rlrun.run.plan import Plan
from rlrun.run.saved_policy import SavedPolicy, kept_collecting_policy, layout
from rlrun.settings.env import EnvSettings
from rlrun.settings.model import EncoderSettings
from rlrun.settings.run import RunSettings
from rlrun.spaces import ActionSpec, ObservationSpec
from rlrun.storage.folder import RunFolder
from rlrun.training.checkpoints import Checkpoints
from rlrun.training.global_rng import preserved_global_rng

log = logging.getLogger(__name__)


def open_sources(
    plan: Plan, observations: ObservationSpec, actions: ActionSpec
) -> tuple["EncoderSource | None", "CollectingPolicy | None"]:
    """Load the encoder and the behaviour policy that the settings name, and refuse one that does not fit.

    A resumed run's checkpoint holds its encoder, so that source is not opened again.
    """
    settings, encoder, behavior_policy = plan.settings, None, None
    has_checkpoint = plan.resuming and Checkpoints(plan.folder.checkpoints).exist()
    if settings.model.loads_encoder and not has_checkpoint:
        encoder = EncoderSource(settings, observations)
    if reference := settings.algo.behavior_policy_source():
        behavior_policy = CollectingPolicy(reference, settings, plan.folder, observations, actions)
    return encoder, behavior_policy


class EncoderSource:
    """The encoder of `model.source`, checked against this run's images. `settings` include its architecture."""

    def __init__(self, settings: RunSettings, observations: ObservationSpec) -> None:
        model = settings.model
        assert isinstance(model, EncoderSettings) and model.source is not None
        named = f"model.source={model.source}"
        source = _open(named, model.source, model.checkpoint, "cpu")
        if not (algo := source.settings.algo).provides_encoder:
            raise Refusal(f"{named} is a run of algo={algo.name}. Name a run of {algorithms_with_encoders()}.")
        provider = cast(EncoderProvider, source.network)
        if not provider.frames_seen:
            raise Refusal(f"{named} had learned nothing at its {model.checkpoint} checkpoint. Let it train first.")
        found = [*_other_preprocessing(source.settings, settings), *_other_image(source.observation_spec, observations)]
        if found:
            raise Refusal(
                f"{named} was trained on other pictures than this run sees: {'; '.join(found)}. "
                "Use its env settings, or train another encoder with these."
            )
        if model.architecture not in ("auto", provider.architecture):
            raise Refusal(f"model.architecture is not that of {named}. Set model.architecture=auto.")
        if (theirs := source.settings.env.label) != settings.env.label:
            log.info("The encoder was trained on another env, %s.", theirs)
        with preserved_global_rng(settings.seed):
            self._weights = provider.encoder_for_agents(model.normalize).state_dict()
        self.settings = settings.replacing("model.architecture", provider.architecture)

    def load_into(self, algorithm: Learner) -> None:
        """Load its weights into each of the algorithm's encoders: when fine-tuned, each network has its own."""
        for part in vars(algorithm).values():
            for module in part.modules() if isinstance(part, nn.Module) else ():
                if isinstance(module, Encoder):
                    module.load_state_dict(self._weights)


class CollectingPolicy:
    """Another run's policy, as the behaviour policy. This run keeps a copy, as that run may change or be deleted."""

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
        kept = kept_collecting_policy(folder, settings.device) if folder.holds_run() else None
        source = kept or _open(named, reference, "last", settings.device)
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
            raise Refusal(f"{named} does not fit this env: {'; '.join(found)}. Use its env settings.")
        self._source, self.network = source, source.network

    def keep_copy(self) -> None:
        """Save the copy in this run's folder. Its config is written last, as the sign that it is complete."""
        if not self._is_kept:
            self._copy.checkpoints.mkdir(parents=True, exist_ok=True)
            Checkpoints(self._copy.checkpoints).save_policy("last", self._source.saved)
            self._copy.write_config(self._source.settings.plain())


def _open(named: str, reference: str, checkpoint: str, device: str) -> SavedPolicy:
    if not (folder := RunFolder(Path(reference))).holds_run():
        raise Refusal(f"{named} no longer holds a run. Put it back, or start a new run.")
    source = load_policy(reference, checkpoint, [f"device={device}"])
    if (status := folder.read_summary()["status"]) in ("finished", "stopped"):
        log.info("%s gives its %s checkpoint, of step %s.", named, checkpoint, f"{source.step:,}")
    else:
        log.warning("%s is %s. Its %s checkpoint is of step %s.", named, status, checkpoint, f"{source.step:,}")
    return source


def _preprocessing(env: EnvSettings) -> Tree:
    """What decides, besides the shape, how a moment of the env becomes a network's input."""
    keys = env.model_dump(include={"grayscale", "frame_stack", "frame_skip", "wrappers"})
    return {"pixels": env.pixel_size or False, **keys, "kwargs.maxpool": env.kwargs.get("maxpool", True)}


def _other_preprocessing(source: RunSettings, own: RunSettings) -> Iterator[str]:
    for key, (theirs, ours) in differences(_preprocessing(source.env), _preprocessing(own.env)).items():
        yield f"it has env.{key}={written(theirs)}, not {written(ours)}"


def _other_image(source: ObservationSpec, own: ObservationSpec) -> Iterator[str]:
    (theirs,), (ours,) = source.images, own.images
    if source.shapes[theirs] != own.shapes[ours]:
        yield f"its images have the shape {list(source.shapes[theirs])}, not {list(own.shapes[ours])}"
    if source.images[theirs] != own.images[ours]:
        yield f"its pixels go up to {1 / source.images[theirs]:g}, not {1 / own.images[ours]:g}"
