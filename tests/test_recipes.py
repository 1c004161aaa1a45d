"""Every experiment trains through its first updates, with its own networks, losses and optimizer."""

import math

import pytest
from commands import metrics

from rlrun.config.compose import Composer

RECIPES = Composer().library.options("experiment")
# Only how much is collected, and how long it waits before learning, is cut down.
FEW_ENVS = "env.num_envs=2 algo.rollout_steps=8 steps=48"
NO_WARM_UP = "algo.random_steps=16 algo.learning_starts=32 replay.capacity=100 steps=48"
SHORTENED = {
    "breakout_a2c": (FEW_ENVS, 3),
    "breakout_acer": (f"{FEW_ENVS} algo.learning_starts=16 replay.capacity=100", 9),
    "breakout_acktr": (f"{FEW_ENVS} steps=32", 2),
    "breakout_dqn_prioritized": (NO_WARM_UP, 4),
    "breakout_ppo_lnlstm": (FEW_ENVS, 12),
    "breakout_ppo_lstm": (FEW_ENVS, 12),
    "cartpole_memory": (FEW_ENVS, 30),
    "droq": (f"{NO_WARM_UP} steps=34", 40),
    "lander_ensemble": (NO_WARM_UP, 4),
    "ms_pacman_sil": (f"{FEW_ENVS} env.max_episode_steps=6 algo.batch_size=4 replay.capacity=100", 15),
    "ms_pacman_vae": ("algo.learning_starts=80 replay.capacity=320 steps=240", 2),
    "navigation_ppo": (FEW_ENVS, 12),
    "pendulum_ppo_kl": ("steps=4000", 80),
    "qbert_ppo": (FEW_ENVS, 12),
    "walker_ddpg": (NO_WARM_UP, 4),
    "walker_trpo": ("algo.rollout_steps=16 steps=256", 12),
}


@pytest.mark.slow
@pytest.mark.parametrize("recipe", RECIPES)
def test_a_recipe_trains_through_its_first_updates(train, recipe):
    overrides, updates = SHORTENED[recipe]
    run = train(f"experiment={recipe} {overrides} eval.episodes=1 eval.max_steps=5 log.every=1")
    assert (run.summary["status"], run.summary["updates"]) == ("finished", updates)
    norms = [row["diagnostics/gradient_norm"] for row in metrics(run.run_dir) if "diagnostics/gradient_norm" in row]
    assert norms and all(0 < norm < math.inf for norm in norms)
