"""A quick run for each registered algorithm and kind of action, so that a new one joins the tests by itself."""

from rlrun.run.registry import ALGORITHMS

ENVS = {
    "discrete": "env=cartpole env.max_episode_steps=23",
    "continuous": "env=pendulum env.max_episode_steps=23",
}
# Small values for the keys that an algorithm may have.
SMALL = {
    "rollout_steps": 16,
    "batch_size": 16,
    "epochs": 2,
    "random_steps": 24,
    "learning_starts": 32,
    "train_every": 4,
    "episodes_per_update": 2,
}


def quick(name, kind):
    settings = ALGORITHMS[name].settings
    overrides = [f"algo={name} {ENVS[kind]} preset=none steps=320 env.num_envs=2 model.hidden=[16]"]
    overrides += [f"algo.{key}={value}" for key, value in SMALL.items() if key in settings.model_fields]
    if "none" not in settings.supports.replays:
        overrides.append("replay.capacity=150")
    return " ".join(overrides)


CASES = {
    f"{name}-{kind}": quick(name, kind)
    for name, entry in ALGORITHMS.items()
    for kind in ENVS
    if kind in entry.settings.supports.actions
}
