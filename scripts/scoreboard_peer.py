"""Trains Stable-Baselines3 with an rlrun config, to tell a fault in rlrun from weak settings. Runs in the peers' venv.

    rlrun algo=ppo env=lunar_lander --cfg job > config.yaml
    .venv-peers/bin/python scripts/scoreboard_peer.py config.yaml 100 101 102

It covers PPO, recurrent PPO and DQN with Adam on vector observations, and refuses a setting that it cannot pass on.
"""

import argparse
import statistics
from collections.abc import Callable
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch
import yaml
from sb3_contrib import RecurrentPPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize, sync_envs_normalization

# The values that the peer is built with, whatever the config says.
FIXED = {
    "env": {"wrappers": [], "frame_stack": 1, "clip_reward": False, "pixels": False, "max_episode_steps": None},
    "model": {"layer_norm": False, "actor": {}, "critic": {}},
    "optimizer": {"name": "adam", "weight_decay": 0, "beta1": 0.9, "beta2": 0.999, "actor": {}, "critic": {}},
    "algo": {
        **{"shared": False, "critic_epochs": None, "value_clip": None, "target_kl": None},
        **{"double": False, "dueling": False, "loss": "huber", "td_rate": 1, "selector": "epsilon_greedy"},
    },
}
CHOICES = {"algo": ("ppo", "dqn"), "model": ("auto", "mlp", "lstm"), "replay": ("none", "uniform")}
ACTIVATIONS = {"tanh": torch.nn.Tanh, "relu": torch.nn.ReLU}


def unmatched(config: dict) -> list[str]:
    found = [f"{group}={config[group]['name']}" for group in CHOICES if config[group]["name"] not in CHOICES[group]]
    if config["model"]["name"] == "lstm" and config["model"]["hidden"]:
        found.append(f"model.hidden={config['model']['hidden']}")  # Its dense layers all come after the LSTM.
    return found + [
        f"{group}.{key}={config[group][key]}"
        for group, values in FIXED.items()
        for key, value in values.items()
        if config[group].get(key, value) != value
    ]


def linear(value: float | str) -> tuple[float, float, float]:
    """A number or a linear schedule as its start, its end, and the share of the run between them."""
    if not isinstance(value, str) or ":" not in value:
        return float(value), float(value), 1.0
    shape, start, end, *share = value.split(":")
    if shape != "linear":
        raise SystemExit(f"Only linear schedules are passed on, not {value}.")
    return float(start), float(end), float(share[0]) if share else 1.0


def schedule(value: float | str) -> Callable[[float], float]:
    start, end, share = linear(value)
    return lambda remaining: start + (end - start) * min((1 - remaining) / share, 1)


def make_envs(config: dict, count: int, seed: int) -> VecNormalize:
    env = config["env"]

    def make() -> gym.Env:
        whole = gym.make(env["id"], **env["kwargs"])
        low, high = (
            np.delete(bound, env["hide"]) for bound in (whole.observation_space.low, whole.observation_space.high)
        )
        return gym.wrappers.TransformObservation(
            whole, lambda obs: np.delete(obs, env["hide"]), gym.spaces.Box(low, high, dtype=low.dtype)
        )

    return VecNormalize(
        make_vec_env(make, count, seed),
        norm_obs=env["normalize_obs"],
        norm_reward=env["normalize_reward"],
        gamma=config["algo"]["gamma"],
    )


def make_learner(config: dict, envs: VecNormalize, seed: int) -> BaseAlgorithm:
    algo, optimizer = config["algo"], config["optimizer"]
    model = algo["default_model"] | {key: value for key, value in config["model"].items() if value != "auto"}
    policy = {
        "net_arch": model["hidden"],
        "activation_fn": ACTIVATIONS[model["activation"]],
        "optimizer_kwargs": {"eps": float(optimizer["eps"])},
    }
    arguments = {
        "learning_rate": schedule(optimizer["lr"]),
        "max_grad_norm": optimizer["max_grad_norm"],
        "gamma": algo["gamma"],
        "batch_size": algo["batch_size"],
        "seed": seed,
        "device": "cpu",
    }
    if algo["name"] == "dqn":
        first_epsilon, last_epsilon, share = linear(algo["epsilon"])
        return DQN(
            "MlpPolicy",
            envs,
            buffer_size=config["replay"]["capacity"],
            learning_starts=algo["learning_starts"],
            train_freq=algo["train_every"] // envs.num_envs,  # it counts steps of all envs as one
            gradient_steps=algo["gradient_steps"],
            n_steps=algo["n_step"],
            target_update_interval=algo["target_every"],
            tau=algo["tau"],
            exploration_initial_eps=first_epsilon,
            exploration_final_eps=last_epsilon,
            exploration_fraction=share,
            policy_kwargs=policy,
            **arguments,
        )
    policy |= {"ortho_init": model["init"] == "orthogonal", "log_std_init": algo["log_std_init"]}
    arguments |= {
        "n_steps": algo["rollout_steps"],
        "n_epochs": algo["epochs"],
        "gae_lambda": algo["gae_lambda"],
        "clip_range": schedule(algo["clip"]),
        "ent_coef": float(algo["entropy_coef"]),
        "vf_coef": algo["value_coef"],
        "normalize_advantage": algo["normalize_advantages"],
    }
    if config["model"]["name"] == "lstm":
        policy |= {"lstm_hidden_size": model["memory"], "net_arch": model["readout"]}
        return RecurrentPPO("MlpLstmPolicy", envs, policy_kwargs=policy, **arguments)
    return PPO("MlpPolicy", envs, policy_kwargs=policy, **arguments)


def train(config: dict, seed: int) -> str:
    envs, evaluation = make_envs(config, config["env"]["num_envs"], seed), make_envs(config, 1, seed + 10_000)
    learner = make_learner(config, envs, seed).learn(config["steps"])
    sync_envs_normalization(envs, evaluation)
    evaluation.training = False
    score, _ = evaluate_policy(learner, evaluation, config["eval"]["episodes"])
    training = statistics.mean(episode["r"] for episode in learner.ep_info_buffer)
    return f"seed {seed}: {score:.4g} (training {training:.4g})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("config", type=Path, help="a run's config.yaml, or what --cfg job prints")
    parser.add_argument("seeds", type=int, nargs="+")
    options = parser.parse_args()
    config = yaml.safe_load(options.config.read_text())
    if settings := unmatched(config):
        parser.error(f"these cannot be passed on to Stable-Baselines3: {' '.join(settings)}")
    torch.set_num_threads(1)
    for seed in options.seeds:
        print(train(config, seed), flush=True)


if __name__ == "__main__":
    main()
