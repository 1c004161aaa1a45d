"""A variational autoencoder (Kingma and Welling 2014) of the env's images, whose encoder agents can reuse.

The KL has the weight beta (Higgins et al. 2017), or is held at a growing capacity C (Burgess et al. 2018, arXiv
1804.03599). The decoder reconstructs the observation or, given the action, predicts the next frame (Oh et al. 2015).
Unlike in the papers, it outputs only the difference from the mean frame or, as an option, from the last one.
Its likelihood is Gaussian.
"""

import sys

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from rlrun.algorithms.base import Context
from rlrun.algorithms.cadence import LearnsInRounds
from rlrun.interfaces import Assessment, Examples, Metrics
from rlrun.models.autoencoder import Autoencoder
from rlrun.models.cnn import architecture_of
from rlrun.models.encoder import without_padding
from rlrun.replay.base import Sample, require_replay
from rlrun.replay.uniform import UniformReplay
from rlrun.rollout import Obs, Rollout, map_obs
from rlrun.settings.vae import VAESettings

_FRAMES_FOR_STATISTICS = 512
_PICTURED_FRAMES = 8
_PICTURED_LATENTS = 6
_TRAVERSAL = (-2.0, -1.5, -1.0, -0.5, 0.0, 0.5, 1.0, 1.5, 2.0)  # in deviations of that latent


def squared_error(drawn: Tensor, target: Tensor) -> Tensor:
    """The sum of (drawn - target)^2 over the pixels of each image: [N, C, H, W] to [N]."""
    return (drawn - target).square().sum((1, 2, 3))


def kl_from_prior(mean: Tensor, log_variance: Tensor) -> Tensor:
    """KL(N(mu, sigma^2) || N(0, 1)) = (mu^2 + sigma^2 - 1 - log sigma^2) / 2 in nats, per latent: [N, latent_size]."""
    return 0.5 * (mean.square() + log_variance.exp() - 1 - log_variance)


def kl_penalty(kl: Tensor, beta: Tensor, capacity: Tensor | None) -> Tensor:
    """The KL term of the loss: beta * KL, or beta * |KL - C| with a capacity C.

    `kl` is the mean over the batch, so that frames may share the capacity unequally.
    """
    return beta * (kl if capacity is None else (kl - capacity).abs())


class VAE(LearnsInRounds[VAESettings]):
    """A variational autoencoder, trained on frames from a replay. Its `policy` is the autoencoder, which cannot act."""

    policy: Autoencoder
    replay: UniformReplay

    def __init__(self, settings: VAESettings, context: Context) -> None:
        super().__init__(settings, context)
        inputs, actions = context.model.inputs, context.actions
        self.replay = require_replay(context.replay(), UniformReplay, f"algo={settings.name}")
        ((self.key, shape),) = inputs.images.items()
        self.frames = self.replay.store.spec.frames[self.key]
        self.frame_channels = shape[0] // self.frames
        self.predicts = settings.predict == "next_frame"
        self.policy = Autoencoder(
            inputs,
            architecture_of(
                context.model.settings,
                shape,
                settings.latent_size,
                self.frames,
                spatial=settings.spatial,
                subtract_mean=settings.subtract_mean,
            ),
            settings.batch_norm,
            channels_drawn=self.frame_channels if self.predicts else shape[0],
            action_size=(actions.size or sum(actions.choices)) if self.predicts else 0,
        ).to(self.device)
        self.optimizer = context.optimizer({"shared": self.policy.parameters()})
        self.beta = None if settings.loss == "none" else context.schedules.add("beta", settings.beta)
        self.capacity = context.schedules.add("capacity", settings.capacity) if settings.loss == "capacity" else None

    @property
    def random_steps(self) -> int:
        return 0 if self.settings.collect_with else sys.maxsize

    def loss(self, examples: Examples) -> dict[str, Tensor]:
        """The terms of the loss in nats per frame: squared error / (2 pixel_std^2), and `kl_penalty`."""
        target = self._unit(examples["target"])
        self.policy.note_frames(target)
        mean, log_variance = self.policy.encode(examples["image"])
        latent = mean if self.beta is None else mean + (0.5 * log_variance).exp() * self.normal(*mean.shape)
        drawn = self.policy.decode(latent, examples["action"], self._backdrop(examples["image"]))
        error = squared_error(drawn, target).mean()
        kl = kl_from_prior(mean, log_variance).sum(1).mean()
        self.meter.record("diagnostics", error=error, kl=kl)
        terms = {"reconstruction": error / (2 * self.settings.pixel_std**2)}
        return terms if self.beta is None else terms | {"kl": kl_penalty(kl, self.beta, self.capacity)}

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        self.replay.add(rollout)
        for _ in range(self.updates_due(rollout, step) if len(self.replay) else 0):
            examples = self._replayed(self.replay.sample(self.settings.batch_size))
            if len(examples["image"]) > 1:  # Batch statistics need two.
                self.minimize(self.optimizer, self.loss(examples))
                self.updates += 1
        return {"count/replay_size": len(self.replay)}

    def prepare_for_eval(self) -> None:
        """Measure the statistics of batch norm and of the latents under the current weights."""
        if self.updates and len(self.replay):
            # A stream of its own, so that how often this is called changes nothing.
            numbers = np.random.default_rng(self.updates).integers(len(self.replay), size=_FRAMES_FOR_STATISTICS)
            examples = self._replayed(self.replay.numbered(numbers))
            if len(examples["image"]) > 1:
                self.policy.measure_statistics(examples["image"], examples["action"])

    def examples(self, rollout: Rollout) -> Examples:
        """The "image", "action" and "target" of each step of a rollout, without pairs that span two episodes."""
        steps = {key: entry.flatten(0, 1) for key, entry in rollout.obs.items()}
        obs, next_obs = map_obs(steps, slice(rollout.size)), map_obs(steps, slice(-rollout.size, None))
        if not self.predicts:
            return self._to_reconstruct(obs)
        return self._to_predict(obs, rollout.action.flatten(0, 1), next_obs, ~rollout.first[1:].flatten())

    @torch.no_grad()
    def assess(self, examples: Examples) -> Assessment:
        """The error of decoding the latents' means, beside those of baselines that need no learning."""
        chunks = [self.policy.encode(images) for images in examples["image"].split(self.settings.batch_size)]
        mean, log_variance = map(torch.cat, zip(*chunks, strict=True))
        image, action, target = examples["image"], examples["action"], self._unit(examples["target"])
        prediction = self._decode_in_batches(mean, action, image)
        predictions = {"error": prediction, "mean_frame_error": target.mean(0)}
        if self.predicts:
            predictions["last_frame_error"] = self._newest(self._unit(image))
            shuffled = action.roll(1, 0)  # The examples are in no order.
            predictions["shuffled_action_error"] = self._decode_in_batches(mean, shuffled, image)
        metrics = {name: squared_error(frames, target).mean().item() for name, frames in predictions.items()}
        kl = kl_from_prior(mean, log_variance).mean(0)
        rows = {"input": self._unit(image[:_PICTURED_FRAMES]), "target": target, "prediction": prediction}
        pictures = {
            "predictions": {name: self._newest(row[:_PICTURED_FRAMES]) for name, row in rows.items()},
            "traversals": self._traversals(mean, action[:1], image[:1]),
        }
        return Assessment(metrics | {"kl": kl.sum().item()}, pictures)

    def _traversals(self, mean: Tensor, action: Tensor, image: Tensor) -> dict[str, Tensor]:
        """The first frame, with each of the latents that vary most moved through its range in turn."""
        centre, deviation = mean.mean(0), mean.std(0, correction=0)
        rows = {}
        for index in deviation.argsort(descending=True)[:_PICTURED_LATENTS].tolist():
            latent = mean[0].repeat(len(_TRAVERSAL), 1)
            latent[:, index] = centre[index] + deviation[index] * latent.new_tensor(_TRAVERSAL)
            copies = (part.expand(len(latent), *part.shape[1:]) for part in (action, image))
            rows[f"latent {index}"] = self._newest(self._decode_in_batches(latent, *copies))
        return rows

    def _replayed(self, sample: Sample) -> Examples:
        # Reconstruction needs no next frames, but a user's replay must still be read through its `transitions`.
        if not self.predicts and self.replay.settings.target is None:
            return self._to_reconstruct(self.replay.observation(sample.row, sample.env))
        steps = self.replay.transitions(sample, steps=1)
        if not self.predicts:
            return self._to_reconstruct(steps.obs)
        # After a time limit the replay holds the true last frame; after a termination, the next episode's first.
        return self._to_predict(steps.obs, steps.action, steps.next_obs, ~steps.terminated[0])

    def _to_reconstruct(self, obs: Obs) -> Examples:
        image = without_padding(obs[self.key], self.frames)
        return {"image": image, "action": image.new_zeros(len(image), 0, dtype=torch.float32), "target": image}

    def _to_predict(self, obs: Obs, action: Tensor, next_obs: Obs, same_episode: Tensor) -> Examples:
        target = self._newest(next_obs[self.key])
        return map_obs({"image": obs[self.key], "action": self._as_numbers(action), "target": target}, same_episode)

    def _as_numbers(self, action: Tensor) -> Tensor:
        """[N, action_size]: one-hot choices, or continuous actions as far as the env's bounds let them act."""
        actions = self.context.actions
        if actions.kind == "continuous":
            return action.clamp(-1, 1) if actions.bounded else action
        choices = action.reshape(len(action), len(actions.choices)).unbind(1)
        return torch.cat([F.one_hot(*pair) for pair in zip(choices, actions.choices, strict=True)], 1).float()

    def _decode_in_batches(self, latent: Tensor, action: Tensor, image: Tensor) -> Tensor:
        latents, actions, images = (part.split(self.settings.batch_size) for part in (latent, action, image))
        return torch.cat([*map(self.policy.decode, latents, actions, map(self._backdrop, images))])

    def _backdrop(self, image: Tensor) -> Tensor | None:
        return self._unit(self._newest(image)) if self.settings.backdrop == "last_frame" else None

    def _newest(self, stack: Tensor) -> Tensor:
        return stack[:, -self.frame_channels :]

    def _unit(self, pixels: Tensor) -> Tensor:
        return pixels.float() * self.context.model.inputs.pixel_scales[self.key]
