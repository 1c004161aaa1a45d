"""The benchmark's workloads: the same settings in rlrun's words and in those of Stable-Baselines3."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Workload:
    overrides: str  # rlrun's
    algorithm: str  # the peers' class
    env_id: str
    num_envs: int
    arguments: dict[str, Any]  # the peers'
    peers: tuple[str, ...] = ("sb3", "sbx")
    policy: dict[str, Any] = field(default_factory=dict)
    normalize_obs: bool = False
    normalize_reward: bool = False
    variants: tuple[str, ...] = ()  # further overrides of rlrun's, each timed in a row of its own
    warm_up_steps: int = 0  # before the first update

    @property
    def is_atari(self) -> bool:
        return "NoFrameskip" in self.env_id

    @property
    def timed(self) -> str:
        """The overrides, with enough rows of metrics to time a slow workload by."""
        return self.overrides + " log.every=128" * (self.is_atari or self.env_id.startswith("HalfCheetah"))

    @property
    def steps_per_cycle(self) -> int:
        """After this many agent steps, the pattern of acting and updating repeats."""
        steps = self.arguments.get("n_steps") or self.arguments["train_freq"]
        return self.num_envs * steps * self.arguments.get("policy_delay", 1)


BREAKOUT = "BreakoutNoFrameskip-v4"
TANH_64 = {"net_arch": [64, 64], "activation_fn": "tanh"}
RELU_256 = {"net_arch": [256, 256], "activation_fn": "relu"}
# Exploration is at its final rate throughout, as it is for most of a run.
FINAL_EPSILON = {"exploration_initial_eps": 0.05, "exploration_final_eps": 0.05}
CARTPOLE_DQN = {
    "batch_size": 64,
    "train_freq": 256,
    "gradient_steps": 128,
    "target_update_interval": 256,
    "buffer_size": 100_000,
    **FINAL_EPSILON,
}


def _like_sac(algorithm: str, **arguments: Any) -> Workload:
    """SAC or a successor on HalfCheetah, with one update for each step."""
    settings = "env=halfcheetah model.hidden=[256,256] algo.batch_size=256 algo.learning_starts=1000"
    return Workload(
        f"algo={algorithm.lower()} {settings}",
        algorithm,
        "HalfCheetah-v5",
        1,
        {"batch_size": 256, "train_freq": 1, "gradient_steps": 1, **arguments},
        policy=RELU_256,
        warm_up_steps=1000,
    )


def _ppo_on_atari(game: str) -> Workload:
    return Workload(
        f"algo=ppo env=atari env.game={game} env.num_envs=8 algo.shared=true algo.rollout_steps=128 "
        "algo.batch_size=256 algo.epochs=4 algo.clip=0.1 algo.entropy_coef=0.01 optimizer.lr=2.5e-4",
        "PPO",
        f"{game.title()}NoFrameskip-v4",
        8,
        {
            "n_steps": 128,
            "batch_size": 256,
            "n_epochs": 4,
            "clip_range": 0.1,
            "ent_coef": 0.01,
            "learning_rate": 2.5e-4,
        },
        peers=("sb3",),
    )


WORKLOADS = {
    "ppo_breakout": _ppo_on_atari("breakout"),
    "ppo_seaquest": _ppo_on_atari("seaquest"),
    "ppo_enduro": _ppo_on_atari("enduro"),
    "dqn_breakout": Workload(
        "algo=dqn env=breakout algo.batch_size=32 algo.train_every=4 algo.learning_starts=1000 algo.random_steps=1000 "
        "algo.target_every=1000 algo.epsilon=0.05 replay.capacity=10k optimizer.lr=1e-4",
        "DQN",
        BREAKOUT,
        1,
        {"batch_size": 32, "train_freq": 4, "target_update_interval": 1000, "buffer_size": 10_000, **FINAL_EPSILON},
        peers=("sb3",),
        warm_up_steps=1000,
    ),
    "ppo_cartpole": Workload(
        "algo=ppo env=cartpole env.num_envs=8 algo.rollout_steps=32 algo.batch_size=256 algo.epochs=20",
        "PPO",
        "CartPole-v1",
        8,
        {"n_steps": 32, "batch_size": 256, "n_epochs": 20},
        policy=TANH_64,
    ),
    "ppo_pendulum": Workload(
        "algo=ppo env=pendulum env.num_envs=4 algo.rollout_steps=1024 algo.batch_size=256 algo.epochs=2 "
        "algo.gamma=0.9 optimizer.lr=1e-3 env.normalize_obs=true",
        "PPO",
        "Pendulum-v1",
        4,
        {"n_steps": 1024, "batch_size": 256, "n_epochs": 2, "gamma": 0.9, "learning_rate": 1e-3},
        peers=("sb3", "rejax"),
        policy=TANH_64,
        normalize_obs=True,
        variants=("env.backend=tensor",),
    ),
    "ppo_halfcheetah": Workload(
        "algo=ppo env=halfcheetah algo.rollout_steps=2048 algo.batch_size=64 algo.epochs=10 "
        "env.normalize_obs=true env.normalize_reward=true",
        "PPO",
        "HalfCheetah-v5",
        1,
        {"n_steps": 2048, "batch_size": 64, "n_epochs": 10},
        policy=TANH_64,
        normalize_obs=True,
        normalize_reward=True,
    ),
    "dqn_cartpole": Workload(
        "algo=dqn env=cartpole model.hidden=[256,256] algo.batch_size=64 algo.train_every=256 algo.gradient_steps=128 "
        "algo.learning_starts=1000 algo.target_every=256 algo.epsilon=0.05 replay.capacity=100k optimizer.lr=1e-4",
        "DQN",
        "CartPole-v1",
        1,
        CARTPOLE_DQN,
        policy=RELU_256,
        warm_up_steps=1000,
    ),
    "sac_halfcheetah": _like_sac("SAC"),
    "td3_halfcheetah": _like_sac("TD3", policy_delay=2),
    "tqc_halfcheetah": _like_sac("TQC"),
    "crossq_halfcheetah": _like_sac("CrossQ", policy_delay=3),
    "qrdqn_cartpole": Workload(
        "algo=qrdqn env=cartpole algo.quantiles=10 model.hidden=[256,256] algo.batch_size=64 algo.train_every=256 "
        "algo.gradient_steps=128 algo.learning_starts=1000 algo.target_every=256 algo.epsilon=0.05 "
        "replay.capacity=100k optimizer.lr=1e-4",
        "QRDQN",
        "CartPole-v1",
        1,
        CARTPOLE_DQN,
        peers=("sb3",),
        policy=RELU_256 | {"n_quantiles": 10},
        warm_up_steps=1000,
    ),
    "a2c_breakout": Workload(
        "algo=a2c env=breakout env.num_envs=16 algo.shared=true algo.rollout_steps=5 algo.entropy_coef=0.01",
        "A2C",
        BREAKOUT,
        16,
        {"n_steps": 5, "ent_coef": 0.01},
        peers=("sb3",),
    ),
    "a2c_cartpole": Workload(
        "algo=a2c env=cartpole env.num_envs=8 algo.shared=false algo.rollout_steps=5",
        "A2C",
        "CartPole-v1",
        8,
        {"n_steps": 5},
        peers=("sb3",),
        policy=TANH_64,
    ),
    # An LSTM each for actor and critic, straight on the observation.
    "ppo_lstm_cartpole": Workload(
        "algo=ppo env=cartpole model=lstm model.hidden=[] model.memory=64 env.num_envs=8 algo.rollout_steps=32 "
        "algo.batch_size=256 algo.epochs=20",
        "RecurrentPPO",
        "CartPole-v1",
        8,
        {"n_steps": 32, "batch_size": 256, "n_epochs": 20},
        peers=("sb3",),
        policy={"net_arch": [], "lstm_hidden_size": 64},
    ),
}
