"""Times one peer on one workload, in the peers' own venv. Prints its steps a second. Called by the benchmarks.

Usage: bench_peer.py sb3|sbx|rejax WORKLOAD THREADS VECTOR_ENV DEVICE SECONDS.
With SECONDS as `steps=N`, SB3 or SBX trains that long.
"""

import os
import sys
import time

from bench_workloads import WORKLOADS, Workload

WARM_UP_SECONDS = 1.0
COMPILING_STEPS = 10  # SBX compiles again at its first delayed update of the actor.
REJAX_ROLLOUTS = 10  # in each call
IN_CONTRIB = ("RecurrentPPO", "TQC", "CrossQ", "QRDQN")


def make_env(workload: Workload, vector_env: str):
    from stable_baselines3.common import vec_env
    from stable_baselines3.common.env_util import make_atari_env, make_vec_env

    arguments = {"n_envs": workload.num_envs, "seed": 0, "vec_env_cls": getattr(vec_env, vector_env)}
    if workload.is_atari:
        return vec_env.VecFrameStack(make_atari_env(f"ale_py:{workload.env_id}", **arguments), 4)
    env = make_vec_env(workload.env_id, **arguments)
    if workload.normalize_obs or workload.normalize_reward:
        return vec_env.VecNormalize(env, norm_obs=workload.normalize_obs, norm_reward=workload.normalize_reward)
    return env


def make_model(peer: str, workload: Workload, vector_env: str, device: str):
    import torch

    if peer == "sbx":
        import flax.linen
        import sbx as library

        activations = {"tanh": flax.linen.tanh, "relu": flax.linen.relu}
    else:
        library = __import__("sb3_contrib" if workload.algorithm in IN_CONTRIB else "stable_baselines3")
        activations = {"tanh": torch.nn.Tanh, "relu": torch.nn.ReLU}
    policy = dict(workload.policy)
    if "activation_fn" in policy:
        policy["activation_fn"] = activations[policy["activation_fn"]]
    kind = "CnnPolicy" if workload.is_atari else "MlpLstmPolicy" if "lstm_hidden_size" in policy else "MlpPolicy"
    arguments = workload.arguments | ({"learning_starts": workload.warm_up_steps} if workload.warm_up_steps else {})
    algorithm = getattr(library, workload.algorithm)
    return algorithm(kind, make_env(workload, vector_env), policy_kwargs=policy, seed=0, device=device, **arguments)


def steady_speed(model, warm_up_steps: int, seconds: float) -> float:
    """Between two starts of a rollout, the first once updates have been running for a moment."""
    from stable_baselines3.common.callbacks import BaseCallback

    marks = []

    class Clock(BaseCallback):
        updating_since = None

        def _on_rollout_start(self) -> None:
            if self.model.num_timesteps <= warm_up_steps + COMPILING_STEPS:
                return
            now = time.perf_counter()
            self.updating_since = self.updating_since or now
            # An Atari rollout of PPO lasts seconds, so the first is warm-up enough.
            if now - self.updating_since >= WARM_UP_SECONDS or model.env.num_envs * getattr(model, "n_steps", 1) > 1000:
                marks.append((now, self.model.num_timesteps))

        def _on_step(self) -> bool:
            return not marks or marks[-1][0] - marks[0][0] < seconds

    model.learn(10**9, Clock())
    return (marks[-1][1] - marks[0][1]) / (marks[-1][0] - marks[0][0])


def rejax_speed(workload: Workload, seconds: float) -> float:
    """PPO on gymnax's form of the env, all under one `jax.jit`. Compiling it is not timed."""
    import jax
    import rejax

    given = workload.arguments
    steps = workload.num_envs * given["n_steps"]
    ppo = rejax.PPO.create(
        env=workload.env_id,
        agent_kwargs={
            "hidden_layer_sizes": workload.policy["net_arch"],
            "activation": workload.policy["activation_fn"],
        },
        num_envs=workload.num_envs,
        num_steps=given["n_steps"],
        num_minibatches=steps // given["batch_size"],
        num_epochs=given["n_epochs"],
        gamma=given["gamma"],
        learning_rate=given["learning_rate"],
        ent_coef=0.0,
        max_grad_norm=0.5,
        normalize_observations=workload.normalize_obs,
        normalize_rewards=workload.normalize_reward,
    )
    train = jax.jit(lambda state: jax.lax.fori_loop(0, REJAX_ROLLOUTS, lambda _, s: ppo.train_iteration(s), state))
    state = ppo.init_state(jax.random.PRNGKey(0))
    for _ in range(2):  # The first call changes some dtypes, so the second is compiled too.
        state = jax.block_until_ready(train(state))
    started, calls = time.perf_counter(), 0
    while time.perf_counter() - started < seconds:
        state, calls = jax.block_until_ready(train(state)), calls + 1
    return calls * REJAX_ROLLOUTS * steps / (time.perf_counter() - started)


def main(peer: str, name: str, threads: str, vector_env: str, device: str, length: str) -> None:
    if peer != "sb3":  # XLA sizes its thread pool by the cores that it may use.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(threads)])
    if peer == "rejax":
        print(rejax_speed(WORKLOADS[name], float(length)))
        return
    import torch

    torch.set_num_threads(int(threads))
    model = make_model(peer, WORKLOADS[name], vector_env, device)
    if length.startswith("steps="):
        model.learn(int(length.removeprefix("steps=")))
    else:
        print(steady_speed(model, WORKLOADS[name].warm_up_steps, float(length)))


if __name__ == "__main__":
    main(*sys.argv[1:])
