"""A quick run for each registered algorithm and kind of action, so that a new one joins the tests by itself."""

from rlrun.config.registry import ALGORITHMS

ENVS = {
    "discrete": "env=cartpole env.max_episode_steps=23",
    "continuous": "env=pendulum env.max_episode_steps=23",
}
PIXEL_ENVS = {
    "discrete": "env=tiny_envs:Dot-v0 env.pixels=6",
    "continuous": "env=tiny_envs:Dot-v0 env.pixels=6 env.kwargs.continuous=true",
}
# Small values for the keys that an algorithm may have.
SMALL = {
    "rollout_steps": 16,
    "batch_size": 16,
    "epochs": 2,
    "head_hidden": "[8]",
    "cosines": 8,
    "random_steps": 24,
    "learning_starts": 32,
    "train_every": 4,
    "episodes_per_update": 2,
    "embedding_size": 8,
    "target_delay": 4,
}


def data_set(kind, pixels=False):
    """The Minari id of a few random episodes in one of the envs above."""
    return f"tests/{kind}{'-pixels' * pixels}-v0"


def quick(name, kind, pixels=False):
    settings = ALGORITHMS[name].settings
    env = (PIXEL_ENVS if pixels or not settings.supports.learns_policy else ENVS)[kind]
    overrides = [f"algo={name} {env} preset=none steps=320 env.num_envs=2 model.hidden=[16]"]
    overrides += [f"algo.{key}={value}" for key, value in SMALL.items() if key in settings.model_fields]
    if settings.supports.offline:  # conftest.py records the data.
        overrides.append(f"data={data_set(kind, pixels)} env.num_envs=1")
    if "none" not in settings.supports.replays:
        overrides.append("replay.capacity=150")
    return " ".join(overrides)


CASES = {
    f"{name}-{kind}": quick(name, kind)
    for name, entry in ALGORITHMS.items()
    for kind in ENVS
    if kind in entry.settings.supports.actions
}
# Options that change what is compiled and what is saved.
OPTION_CASES = {
    "dqn_ensemble-options": f"{CASES['dqn_ensemble-discrete']} algo.own_minibatches=true algo.mask_probability=0.8 "
    "replay=disagreement algo.selector=tuned_softmax algo.target_entropy_share=linear:0.9:0.1",
    "qac-on-policy-discrete": f"{CASES['qac-discrete']} algo.on_policy_actor=true",
    "qac-on-policy-continuous": f"{CASES['qac-continuous']} algo.on_policy_actor=true",
}
POLICY_CASES = {case: overrides for case, overrides in CASES.items() if not case.startswith("vae")}
# Those that learn by acting in the env.
PLAYING_CASES = {case: overrides for case, overrides in POLICY_CASES.items() if "data=" not in overrides}
