"""Settings for several agents that share one policy: those of `env=pettingzoo` and of `algo=mappo`."""

from typing import Self

from pydantic import PrivateAttr, model_validator

from rlrun.settings.env import EnvSettings
from rlrun.settings.on_policy import PPOSettings


class TeamSettings(EnvSettings):
    """The settings of a PettingZoo env. See `conf/env/pettingzoo.yaml`."""

    agent_id: bool

    _with_state: bool = PrivateAttr(False)

    @model_validator(mode="after")
    def _refuse_keys_for_other_envs(self) -> Self:
        if not (self.id or self.target):
            raise ValueError(
                f"env={self.name} needs an id: a module that has parallel_env, such as env.id=mpe2.simple_spread_v3, "
                "or a function that makes the env, such as env.id=my_envs:make"
            )
        unusable = {
            "backend": (self.backend != "gymnasium", "Use env.workers to step its copies in several processes"),
            "action_repeat": (self.action_repeat != 1, "Use a PettingZoo wrapper that skips frames, in env.wrappers"),
            "life_loss": (self.life_loss, "Have the env terminate the agent, and bring it back later"),
            "pixels": (bool(self.pixels), "Have the env give each agent an image as its observation"),
            "action_mask": (self.action_mask == "method", "Give each agent's mask in its observation or in its info"),
        }
        for key, (is_set, way_out) in unusable.items():
            if is_set:
                value = str(getattr(self, key)).lower()
                raise ValueError(f"env.{key}={value} does not apply to several agents. Drop it. {way_out}")
        return self

    def for_critic(self, sees_state: bool) -> Self:
        """A copy that knows whether the algorithm's critic takes the global state."""
        bound = self.model_copy()
        bound._with_state = sees_state
        return bound

    @property
    def with_state(self) -> bool:
        """Whether each agent's observation comes with the global state, for the critic."""
        return self._with_state


class MAPPOSettings(PPOSettings):
    """The keys of `algo=mappo`, which is PPO with a critic that also sees the global state."""

    sees_state = True

    @model_validator(mode="after")
    def _state_needs_own_network(self) -> Self:
        if self.shared:
            raise ValueError("algo.shared=true would show the actor the global state. Drop it, or use algo=ppo")
        return self
