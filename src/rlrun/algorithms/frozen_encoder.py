"""Runs any algorithm on the latents of a frozen encoder."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, cast

import torch

from rlrun.algorithms.base import Algorithm
from rlrun.errors import Refusal
from rlrun.interfaces import Learner, Policy, State
from rlrun.models.encoder import Encoder, EncodingPolicy
from rlrun.rollout import Obs, Rollout, map_obs

_ENCODER, _ON_LATENTS = "encoder.", "on_latents."


class BehindFrozenEncoder:
    """Wraps an algorithm that learns from latents, so that its saved and evaluated policy takes images.

    That policy holds the encoder. Every other attribute is the wrapped algorithm's.
    """

    def __init__(self, algorithm: Algorithm[Any], encoder: Encoder) -> None:
        self.on_latents = algorithm
        self.policy: Policy = EncodingPolicy(encoder.to(algorithm.device), algorithm.policy)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.on_latents, name)

    def start_from(self, state: State) -> None:
        """Take the other run's networks together with its encoder, whose latents they were trained on."""
        self.policy.load_state_dict(state["policy"])
        self.on_latents.start_from(_without_encoder(state))

    def prefill(self, state: State, source: str) -> None:
        """Take the other run's replay, if its latents came from this very encoder."""
        own, theirs = _under(_ENCODER, self.policy.state_dict()), _under(_ENCODER, state["policy"])
        if own.keys() != theirs.keys() or not all(torch.equal(own[key].cpu(), theirs[key]) for key in own):
            raise Refusal(f"{source} did not store this encoder's latents. Name a run with the same frozen encoder.")
        self.on_latents.prefill(state, source)

    def fill_replay(self, rollouts: Iterable[Rollout]) -> None:
        """Store recorded rollouts with latents in the place of their images."""
        self.on_latents.fill_replay(map(self._encoded, rollouts))

    @torch.no_grad()
    def _encoded(self, rollout: Rollout) -> Rollout:
        encode, final = cast(EncodingPolicy, self.policy).encoder.replace_image, rollout.final_obs
        steps = {key: entry.flatten(0, 1) for key, entry in rollout.obs.items()}
        both: Obs = encode({key: torch.cat([entry, final.obs[key]]) for key, entry in steps.items()})
        count = rollout.first.numel()
        obs = {key: entry[:count].unflatten(0, rollout.first.shape) for key, entry in both.items()}
        return replace(rollout, obs=obs, final_obs=final._replace(obs=map_obs(both, slice(count, None))))

    def state_dict(self) -> State:
        return self.on_latents.state_dict() | {"policy": self.policy.state_dict()}

    def load_state_dict(self, state: State) -> None:
        self.policy.load_state_dict(state["policy"])
        self.on_latents.load_state_dict(_without_encoder(state))


def unwrapped(learner: Learner) -> Algorithm[Any]:
    """The algorithm itself, whether or not it is behind a frozen encoder."""
    return cast(Algorithm[Any], learner.on_latents if isinstance(learner, BehindFrozenEncoder) else learner)


def _without_encoder(state: State) -> State:
    return state | {"policy": _under(_ON_LATENTS, state["policy"])}


def _under(prefix: str, weights: State) -> State:
    return {name.removeprefix(prefix): tensor for name, tensor in weights.items() if name.startswith(prefix)}
