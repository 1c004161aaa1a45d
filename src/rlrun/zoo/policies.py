"""An entry's `policy` and `policy_kwargs` as rlrun's model and optimizer. The defaults are those of SB3 2.9.

A key with no dot, such as `model`, chooses an option of that group.
"""

from typing import Any

from rlrun.zoo.algorithms import Values
from rlrun.zoo.entry import Entry

_ON_POLICY = ("ppo", "ppo_lstm", "a2c", "trpo")
_WITH_SDE = ("ppo", "ppo_lstm", "sac", "tqc")
_MODELS = {"MlpPolicy": "mlp", "CnnPolicy": "cnn", "MultiInputPolicy": "auto"}
_LSTM_MODELS = {name.replace("Policy", "LstmPolicy"): model for name, model in _MODELS.items()}
_ACTIVATIONS = {"Tanh": "tanh", "ReLU": "relu", "LeakyReLU": "leaky_relu", "ELU": "elu", "GELU": "gelu", "SiLU": "silu"}
# SB3's dense layers without convolutions before them, and with.
_NET_ARCHS = {
    **dict.fromkeys(("sac", "tqc"), ([256, 256], [256, 256])),
    **dict.fromkeys(("td3", "ddpg"), ([400, 300], [256, 256])),
}
_USUAL_NET_ARCHS: tuple[list[int], list[int]] = ([64, 64], [])
# Each optimizer's option, and the defaults of its arguments.
_RMSPROP = {"alpha": 0.99, "eps": 1e-8, "weight_decay": 0, "momentum": 0, "centered": False}
_OPTIMIZERS: dict[str, tuple[str, dict[str, Any]]] = {
    "Adam": ("adam", {"eps": 1e-8, "weight_decay": 0}),
    "AdamW": ("adamw", {"eps": 1e-8, "weight_decay": 0.01}),
    "RMSprop": ("rmsprop", _RMSPROP),
    "RMSpropTFLike": ("rmsprop", _RMSPROP | {"eps": 1e-10}),
    "SGD": ("sgd", {"momentum": 0, "weight_decay": 0}),
}


def policy_values(entry: Entry, algo: str, rollout_steps: int) -> Values:
    """The networks, the exploration noise that is part of them, and their optimizer."""
    policies = _LSTM_MODELS if algo == "ppo_lstm" else _MODELS
    model = policies[entry.class_name("policy", policies, next(iter(policies)))]
    kwargs = entry.section("policy_kwargs")
    values = _layers(kwargs, algo, model) | _noise(entry, kwargs, algo, rollout_steps) | _optimizer(entry, kwargs, algo)
    if algo in ("sac", "tqc", "td3", "ddpg"):
        values["algo.critics"] = kwargs.number("n_critics", 1 if algo == "ddpg" else 2)
    if algo == "tqc":
        values["algo.quantiles"] = kwargs.number("n_quantiles", 25)
    return values


def _layers(kwargs: Entry, algo: str, model: str) -> Values:
    convolves, is_on_policy = model == "cnn", algo in _ON_POLICY
    actor, critic = _net_arch(kwargs, _NET_ARCHS.get(algo, _USUAL_NET_ARCHS)[convolves], "vf" if is_on_policy else "qf")
    activation = kwargs.class_name("activation_fn", _ACTIVATIONS, "Tanh" if is_on_policy else "ReLU")
    if convolves and activation != "ReLU" and (actor or critic):
        kwargs.drop("activation_fn", activation, "the dense layers use ReLU, as the convolutions do")
    extractor = [kwargs.section("features_extractor_kwargs").number("features_dim", 512)] if convolves else []
    values: Values = {
        "model": model,
        "model.activation": "relu" if convolves else _ACTIVATIONS[activation],
        "model.init": "orthogonal" if is_on_policy and kwargs.flag("ortho_init", True) else "uniform",
    }
    is_shared = _is_shared(kwargs, algo, convolves)
    if algo in ("ppo", "ppo_lstm", "a2c"):
        values["algo.shared"] = is_shared
    if is_shared and (actor or critic):
        kwargs.drop("net_arch", f"{actor} and {critic}", "the critic shares the actor's dense layers too")
    key, before = "hidden", extractor
    if algo == "ppo_lstm":  # SB3 puts these layers after the LSTM.
        values |= {"model": "lstm", "model.hidden": extractor, "model.memory": kwargs.number("lstm_hidden_size", 256)}
        key, before = "readout", []
    values[f"model.{key}"] = before + actor
    if critic != actor and not is_shared:
        values[f"model.critic.{key}"] = before + critic
    return values


def _net_arch(kwargs: Entry, default: list[int], critic_key: str) -> tuple[list[Any], list[Any]]:
    """The widths of the actor's and of the critic's dense layers."""
    match written := kwargs.take("net_arch"):
        case None:
            return default, default
        case [dict() as roles] | (dict() as roles):
            actor, critic = roles.get("pi", []), roles.get(critic_key, [])
            if roles.keys() <= {"pi", critic_key} and isinstance(actor, list) and isinstance(critic, list):
                return actor, critic
        case list() if not any(isinstance(layer, dict) for layer in written):
            return written, written
    kwargs.drop(
        "net_arch", written, f"SB3 2 takes a list of widths, or dict(pi=..., {critic_key}=...); using {default}"
    )
    return default, default


def _is_shared(kwargs: Entry, algo: str, convolves: bool) -> bool:
    """Whether the actor and the critic share a torso. Without convolutions, SB3's extractor has nothing to share."""
    shares_convs = kwargs.flag("share_features_extractor", algo in _ON_POLICY) and convolves
    can_share = algo in ("ppo", "a2c")
    if algo == "ppo_lstm":
        can_share = kwargs.flag("shared_lstm", False)
        if not kwargs.flag("enable_critic_lstm", True) and not can_share:
            kwargs.drop("enable_critic_lstm", False, "the critic has an LSTM of its own")
        if can_share:
            return True
    if shares_convs and not can_share:
        kwargs.drop("share_features_extractor", True, "the critic has convolutions of its own")
    return shares_convs and can_share


def _noise(entry: Entry, kwargs: Entry, algo: str, rollout_steps: int) -> Values:
    if entry.flag("use_sde", False):
        if algo in _WITH_SDE:
            return _sde(entry, kwargs, algo, rollout_steps)
        entry.drop("use_sde", True, f"{algo} has no gSDE, so the policy has ordinary Gaussian noise and may learn less")
        for section, key in ((entry, "sde_sample_freq"), (kwargs, "log_std_init")):
            if key in section:
                section.drop(key, section.take(key), "it belongs to gSDE")
    return {"algo.log_std_init": kwargs.number("log_std_init", 0)} if algo in _ON_POLICY else {}


def _sde(entry: Entry, kwargs: Entry, algo: str, rollout_steps: int) -> Values:
    """SB3 samples new noise every `sde_sample_freq` steps, if that is positive, and also as each rollout starts."""
    every = entry.number("sde_sample_freq", -1)
    values: Values = {
        "algo.sde": True,
        "algo.sde_steps": min(every, rollout_steps) if every > 0 else rollout_steps,
        "algo.log_std_init": kwargs.number("log_std_init", 0 if algo in _ON_POLICY else -3),
    }
    if algo not in _ON_POLICY and entry.flag("use_sde_at_warmup", False):
        values["algo.random_steps"] = 0
    return values


def _optimizer(entry: Entry, kwargs: Entry, algo: str) -> Values:
    if algo == "a2c":
        eps = entry.number("rms_prop_eps", 1e-5)
        if entry.flag("use_rms_prop", True) and "optimizer_class" not in kwargs:
            return {"optimizer": "rmsprop", "optimizer.alpha": 0.99, "optimizer.eps": eps}
    name = kwargs.class_name("optimizer_class", _OPTIMIZERS, "Adam")
    option, defaults = _OPTIMIZERS[name]
    if name == "Adam" and algo in _ON_POLICY and "optimizer_kwargs" not in kwargs:
        defaults = defaults | {"eps": 1e-5}
    arguments = kwargs.section("optimizer_kwargs")
    values = {"optimizer": option} | {f"optimizer.{key}": arguments.take(key, usual) for key, usual in defaults.items()}
    if option.startswith("adam"):
        match arguments.take("betas", [0.9, 0.999]):
            case [first, second]:
                values |= {"optimizer.beta1": first, "optimizer.beta2": second}
            case other:
                raise arguments.refusal("betas", other, "must be two numbers")
    return values | ({"optimizer.tensorflow_style": True} if name == "RMSpropTFLike" else {})
