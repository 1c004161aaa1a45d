"""The learning runs whose scores docs/scores.md reports."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    name: str
    overrides: str
    pass_mark: float | None  # for the median over the seeds
    seeds: int = 3  # 0, 1, 2...; presets are tuned on seeds from 100 up
    score: str = "eval_return"  # the key of summary.json


# An 8x8 lake whose only reward is in the far corner. The score is the share of the last 100 episodes that reach it.
LAKE = (
    "env=FrozenLake-v1 env.kwargs.map_name=8x8 env.kwargs.is_slippery=false env.num_envs=16 steps=50k "
    "algo.entropy_coef=0.01"
)
STEADY = "optimizer.tensorflow_style=true"

ROWS = [
    Row("ppo-cartpole", "algo=ppo env=cartpole", 475),
    Row("ppo-breakout", "algo=ppo env=breakout stop.steps=500k", 9, seeds=1, score="train_return"),
    Row("ppo-lstm-hidden-velocities", "experiment=cartpole_memory", 450),
    Row("ppo-mlp-hidden-velocities", "experiment=cartpole_memory model=mlp", None),
    Row("reinforce-cartpole", "algo=reinforce env=cartpole", 450),
    Row("vpg-cartpole", "algo=vpg env=cartpole", 450),
    *(Row(f"{algo}-cartpole", f"algo={algo} env=cartpole", 475) for algo in ("a2c", "trpo", "acktr", "acer", "sil")),
    *(Row(f"{algo}-acrobot", f"algo={algo} env=acrobot", -100) for algo in ("a2c", "trpo", "acktr", "acer")),
    Row("acktr-pendulum", "algo=acktr env=pendulum", None),
    Row("trpo-pendulum", "algo=trpo env=pendulum", -250),
    Row("sil-lake", f"algo=sil {LAKE} {STEADY} algo.batch_size=128", None, seeds=5, score="train_return"),
    Row("a2c-lake", f"algo=a2c {LAKE} {STEADY}", None, seeds=5, score="train_return"),
    Row("sil-lake-default-rmsprop", f"algo=sil {LAKE} algo.batch_size=128", None, seeds=5, score="train_return"),
    Row("a2c-lake-default-rmsprop", f"algo=a2c {LAKE}", None, seeds=5, score="train_return"),
    Row("dqn-cartpole", "algo=dqn env=cartpole", 475),
    Row("dqn-prioritized-cartpole", "algo=dqn replay=prioritized env=cartpole", 475),
    Row("dqn_ensemble-cartpole", "algo=dqn_ensemble env=cartpole", 475),
    Row("sarsa-cartpole", "algo=sarsa env=cartpole", 400),
    Row("qac-cartpole", "algo=qac env=cartpole", 400),
    Row("sac-cartpole", "algo=sac env=cartpole", 400),
    Row("ddpg-pendulum", "algo=ddpg env=pendulum", -200),
    Row("td3-pendulum", "algo=td3 env=pendulum", -200),
    Row("sac-pendulum", "algo=sac env=pendulum", -200),
]
