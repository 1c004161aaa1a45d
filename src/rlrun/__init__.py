"""rlrun: a config-driven runner for deep reinforcement learning.

The names in `__all__` are the public API. Every other name and module is private, and may change.
"""

import sys
from typing import TYPE_CHECKING

from rlrun.aliasing import AliasFinder
from rlrun.exports import lazy_getattr

sys.meta_path.insert(0, AliasFinder())

# Editors and type checkers read these imports. At run time each one is made when its name is first used, so that
# `rlrun --help` and env workers wait for neither torch nor Hydra. To export a name, add it here and to `__all__`.
if TYPE_CHECKING:
    from rlrun.algorithms.a2c import A2C
    from rlrun.algorithms.a2c import A2C as VPG
    from rlrun.algorithms.acer import ACER
    from rlrun.algorithms.acktr import ACKTR
    from rlrun.algorithms.base import Algorithm, Context
    from rlrun.algorithms.bc import BC
    from rlrun.algorithms.crossq import CrossQ
    from rlrun.algorithms.dqn import DQN
    from rlrun.algorithms.dqn import DQN as DQNEnsemble
    from rlrun.algorithms.iql import IQL
    from rlrun.algorithms.iqn import IQN
    from rlrun.algorithms.off_policy import OffPolicyAlgorithm, ReplayBatch
    from rlrun.algorithms.offline import OfflineAlgorithm
    from rlrun.algorithms.on_policy import ActorCriticAlgorithm, Batch, TDSteps
    from rlrun.algorithms.ppo import PPO
    from rlrun.algorithms.ppo import PPO as MAPPO
    from rlrun.algorithms.pqn import PQN, PQNBatch
    from rlrun.algorithms.qac import QAC
    from rlrun.algorithms.qrdqn import QRDQN
    from rlrun.algorithms.rainbow import Rainbow
    from rlrun.algorithms.reinforce import Reinforce
    from rlrun.algorithms.sac import SAC
    from rlrun.algorithms.sarsa import SARSA
    from rlrun.algorithms.sil import SIL
    from rlrun.algorithms.td3 import TD3
    from rlrun.algorithms.td3 import TD3 as DDPG
    from rlrun.algorithms.td3_bc import TD3BC
    from rlrun.algorithms.td7 import TD7
    from rlrun.algorithms.tqc import TQC
    from rlrun.algorithms.trpo import TRPO
    from rlrun.algorithms.vae import VAE
    from rlrun.api import load, resume, sweep, train
    from rlrun.config.registry import Entry
    from rlrun.errors import Refusal, RunFailure
    from rlrun.interfaces import Decision, Policy, Torso
    from rlrun.models.actor_critic import Actor, ActorCritic
    from rlrun.models.normalizers import RunningMoments
    from rlrun.ops.distributions import Categorical, Gaussian
    from rlrun.ops.returns import discounted_sum, discounts
    from rlrun.replay.base import Replay, Sample, Transitions
    from rlrun.replay.hindsight import HindsightReplay
    from rlrun.replay.prioritized import PrioritizedReplay
    from rlrun.replay.uniform import UniformReplay
    from rlrun.reports.api import Report, compare
    from rlrun.rollout import FinalObs, Rollout
    from rlrun.run.launch import Result
    from rlrun.run.saved_policy import SavedPolicy
    from rlrun.settings.algorithm import AlgorithmSettings, Supports
    from rlrun.settings.base import Count, Fraction, NonNegative, Positive, PositiveCount, Scheduled
    from rlrun.settings.distributional import IQNSettings, QRDQNSettings, RainbowSettings
    from rlrun.settings.hindsight import HindsightSettings
    from rlrun.settings.model import ModelSettings
    from rlrun.settings.off_policy import DQNSettings, OffPolicySettings, QACSettings, SACSettings, TD3Settings
    from rlrun.settings.off_policy import EnsembleSettings as DQNEnsembleSettings
    from rlrun.settings.off_policy import TD3Settings as DDPGSettings
    from rlrun.settings.off_policy import ValueSettings as SARSASettings
    from rlrun.settings.offline import BCSettings, IQLSettings, OfflineSettings, TD3BCSettings
    from rlrun.settings.on_policy import (
        A2CSettings,
        ACERSettings,
        ACKTRSettings,
        ActorCriticSettings,
        PPOSettings,
        ReinforceSettings,
        SILSettings,
        TRPOSettings,
    )
    from rlrun.settings.on_policy import A2CSettings as VPGSettings
    from rlrun.settings.pqn import PQNSettings
    from rlrun.settings.replay import PrioritizedSettings, UniformSettings
    from rlrun.settings.sac_family import CrossQSettings, TQCSettings
    from rlrun.settings.score import Score
    from rlrun.settings.td7 import TD7Settings
    from rlrun.settings.teams import MAPPOSettings
    from rlrun.settings.vae import VAESettings
    from rlrun.sweeps.from_python import SweepFailure, SweepResult
    from rlrun.tensor_envs.base import TensorEnv
    from rlrun.training.callbacks import Callback
    from rlrun.training.evaluation import EvaluationContext, EvaluationResult, Evaluator
    from rlrun.training.rollout_source import RolloutSource
    from rlrun.training.trainer import Trainer
else:  # Out of a type checker's sight, or it would accept any name.
    __getattr__ = lazy_getattr(__file__)

# fmt: off
__all__ = [  # noqa: RUF022 (grouped by purpose)
    # Training, and using the result.
    "train", "sweep", "resume", "load", "compare", "Result", "SweepResult", "SavedPolicy", "Report",
    "Refusal", "RunFailure", "SweepFailure",
    # The algorithms. VPG, DDPG and DQNEnsemble are A2C, TD3 and DQN; their option of `algo` gives them other values.
    "A2C", "A2CSettings", "ACER", "ACERSettings", "ACKTR", "ACKTRSettings", "PPO", "PPOSettings",
    "Reinforce", "ReinforceSettings", "SIL", "SILSettings", "TRPO", "TRPOSettings", "VPG", "VPGSettings",
    "DDPG", "DDPGSettings", "DQN", "DQNSettings", "DQNEnsemble", "DQNEnsembleSettings", "QAC", "QACSettings",
    "SAC", "SACSettings", "SARSA", "SARSASettings", "TD3", "TD3Settings", "VAE", "VAESettings",
    "CrossQ", "CrossQSettings", "TQC", "TQCSettings",
    "PQN", "PQNSettings", "TD7", "TD7Settings",
    "IQN", "IQNSettings", "QRDQN", "QRDQNSettings", "Rainbow", "RainbowSettings",
    "BC", "BCSettings", "IQL", "IQLSettings", "TD3BC", "TD3BCSettings",
    "MAPPO", "MAPPOSettings",  # MAPPO is PPO; its settings give the critic the global state.
    # Writing an algorithm.
    "OfflineAlgorithm", "OfflineSettings",
    "Algorithm", "AlgorithmSettings", "ActorCriticAlgorithm", "ActorCriticSettings",
    "OffPolicyAlgorithm", "OffPolicySettings", "Context", "Supports", "Entry", "discounts", "discounted_sum",
    # Types for the fields of your own settings. A count accepts values such as `50k` and `1e6`.
    "Count", "PositiveCount", "Fraction", "Positive", "NonNegative", "Scheduled",
    # What an algorithm learns from.
    "RolloutSource", "Rollout", "FinalObs", "Batch", "PQNBatch", "TDSteps", "ReplayBatch", "Sample", "Transitions",
    "Replay", "UniformReplay", "UniformSettings", "PrioritizedReplay", "PrioritizedSettings",
    "HindsightReplay", "HindsightSettings",
    # Scoring an algorithm in a way of its own.
    "Score", "Evaluator", "EvaluationContext", "EvaluationResult",
    # Writing a network.
    "Torso", "ModelSettings", "Policy", "Decision", "Actor", "ActorCritic", "Categorical", "Gaussian", "RunningMoments",
    # Writing an env in PyTorch.
    "TensorEnv",
    # Writing a callback.
    "Callback", "Trainer",
]
# fmt: on


def __dir__() -> list[str]:
    return __all__
