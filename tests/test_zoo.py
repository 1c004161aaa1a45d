"""`rlrun zoo`, on entries in the forms that RL Baselines3 Zoo reads."""

import shlex
import signal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rlrun
from rlrun.cli import main
from rlrun.config.compose import Composer
from rlrun.config.trees import lookup
from rlrun.zoo.literals import holds_code, literal


@pytest.fixture
def zoo(project, capsys):
    """Translates an entry, given as its lines. Returns what was printed, and a reader of the experiment's settings."""

    def run(algo, lines, env="Pendulum-v1", name=None, arguments="--force", expect=0):
        text = "".join(f"  {line}\n" for line in ["n_timesteps: !!float 3e2", *lines])
        (project / f"{algo}.yml").write_text(f"Other-v0: &other\n  gamma: 0.5\n{name or env}:\n{text}")
        assert main(["zoo", f"{algo}.yml", env, *shlex.split(arguments)]) == expect
        printed = capsys.readouterr()
        if expect:
            return printed.err
        _, _, folder, *overrides = shlex.split(printed.out.rpartition("with: ")[2].replace("NAME", "pong"))
        config = Composer([project / folder]).compose(overrides).settings.plain()
        return printed.out, lambda *keys: [lookup(config, key) for key in keys]

    before = signal.getsignal(signal.SIGTERM)
    yield run
    signal.signal(signal.SIGTERM, before)


# From the signatures of Stable-Baselines3 2.9, where they differ from rlrun's defaults or presets.
SB3_DEFAULTS = {
    "ppo": {"optimizer.eps": 1e-5, "algo.gamma": 0.99, "env.num_envs": 1, "algo.rollout_steps": 2048},
    "ppo_lstm": {"model.memory": 256, "model.hidden": [], "model.readout": [64, 64], "algo.batch_size": 128},
    "a2c": {"optimizer.name": "rmsprop", "optimizer.lr": 7e-4, "algo.normalize_advantages": False},
    "trpo": {"algo.cg_steps": 15, "algo.acceptance_ratio": 0, "optimizer.lr": 1e-3},
    "dqn": {"model.hidden": [64, 64], "algo.target_every": 10_000, "algo.batch_size": 32, "optimizer.lr": 1e-4},
    "sac": {"algo.learning_starts": 100, "algo.random_steps": 100, "optimizer.eps": 1e-8},
    "td3": {"algo.noise_std": 0, "model.hidden": [400, 300], "optimizer.lr": 1e-3, "algo.critics": 2},
    "ddpg": {"algo.noise_std": 0, "algo.critics": 1, "algo.policy_delay": 1},
}


@pytest.mark.parametrize("algo", SB3_DEFAULTS)
def test_a_silent_entry_has_sb3s_defaults_and_trains(algo, zoo, project):
    printed, read = zoo(algo, [], env="CartPole-v1" if algo == "dqn" else "Pendulum-v1")
    assert "Every setting was carried over" in printed
    assert read("steps", "preset", *SB3_DEFAULTS[algo]) == [300, "none", *SB3_DEFAULTS[algo].values()]
    small = "algo.rollout_steps=64" if algo in ("ppo", "trpo") else "seed=0"
    overrides = [printed.split()[-1], small, "steps=108", "fast=false", "tracking.uri=none", "eval.episodes=0"]
    assert rlrun.train(overrides, config_dir=project / "conf", quiet=True).summary["updates"] > 0


TRANSLATIONS = [
    ("ppo", ["<<: *other", "learning_rate: lin_2.5e-4"], {"algo.gamma": 0.5, "optimizer.lr": "linear:0.00025:0"}),
    ("ppo", ["target_kl: 0.02", "clip_range_vf: -1"], {"algo.target_kl": 0.03, "algo.value_clip": None}),
    ("ppo", ["normalize: true"], {"env.normalize_obs": True, "env.normalize_reward": True}),
    ("ppo", ["normalize: \"{'norm_obs': False}\""], {"env.normalize_obs": False, "env.normalize_reward": True}),
    (
        "ppo",
        [
            'policy_kwargs: "dict(log_std_init=-2, ortho_init=False,',
            '  activation_fn=nn.GELU, net_arch=[dict(pi=[8])])"',
        ],
        {"algo.log_std_init": -2, "model.init": "uniform", "model.activation": "gelu", "model.critic.hidden": []},
    ),
    (
        "a2c",
        ["policy_kwargs: dict(optimizer_class=RMSpropTFLike, optimizer_kwargs=dict(eps=1e-4))"],
        {"optimizer.tensorflow_style": True, "optimizer.eps": 1e-4},
    ),
    ("a2c", ["use_rms_prop: False"], {"optimizer.name": "adam", "optimizer.eps": 1e-5, "optimizer.lr": 7e-4}),
    ("sac", ["n_envs: 4", "train_freq: 8", "gradient_steps: -1"], {"algo.train_every": 32, "algo.gradient_steps": 32}),
    ("sac", ["train_freq: [8, step]", "ent_coef: 0.1"], {"algo.train_every": 8, "algo.tune_temperature": False}),
    ("ppo", ["use_sde: True", "sde_sample_freq: 8"], {"algo.sde": True, "algo.sde_steps": 8, "algo.log_std_init": 0}),
    ("ppo_lstm", ["use_sde: True", "sde_sample_freq: -1"], {"algo.sde": True, "algo.sde_steps": 128}),
    ("sac", ["use_sde: True", "sde_sample_freq: 8"], {"algo.sde_steps": 1, "algo.log_std_init": -3}),
    (
        "sac",
        [
            "use_sde: True",
            "use_sde_at_warmup: True",
            "n_envs: 2",
            "train_freq: 32",
            "policy_kwargs: {log_std_init: -4}",
        ],
        {"algo.sde_steps": 32, "algo.random_steps": 0, "algo.learning_starts": 100, "algo.log_std_init": -4},
    ),
    (
        "tqc",
        ["use_sde: True", "top_quantiles_to_drop_per_net: 5", "policy_kwargs: dict(n_critics=3, n_quantiles=9)"],
        {"algo.sde": True, "algo.dropped_quantiles": 5, "algo.critics": 3, "algo.quantiles": 9},
    ),
    ("sac", ["ent_coef: auto_0.2"], {"algo.temperature": 0.2, "algo.tune_temperature": True}),
    ("sac", ["policy_kwargs: {net_arch: {pi: [8], qf: [9]}}"], {"model.hidden": [8], "model.critic.hidden": [9]}),
    ("td3", ["noise_type: ornstein-uhlenbeck", "noise_std: 0.5"], {"algo.ou_dt": 0.01, "algo.noise_std": 0.5}),
    ("dqn", ["exploration_fraction: 0.2", "n_steps: 3"], {"algo.epsilon": "linear:1:0.05:0.2", "algo.n_step": 3}),
    (
        "ppo",
        ["env_kwargs: {g: '${seed}'}", "env_wrapper: [{rl_zoo3.wrappers.FrameSkip: {skip: 2}}, {mine.Wrap: {a: 1}}]"],
        {"env.kwargs": {"g": "${seed}"}, "env.action_repeat": 2, "env.wrappers": [{"_target_": "mine.Wrap", "a": 1}]},
    ),
]


@pytest.mark.parametrize(("algo", "lines", "expected"), TRANSLATIONS)
def test_settings_are_translated(algo, lines, expected, zoo):
    printed, read = zoo(algo, lines)
    assert dict(zip(expected, read(*expected), strict=True)) == expected
    assert "Every setting was carried over" in printed


@pytest.mark.parametrize(("env", "sticky"), [("PongNoFrameskip-v4", 0), ("ALE/Pong-v5", 0.25), ("atari", 0)])
def test_an_atari_id_finds_the_entry_atari(env, sticky, zoo):
    lines = ["env_wrapper: [stable_baselines3.common.atari_wrappers.AtariWrapper]", "policy: CnnPolicy"]
    printed, read = zoo("ppo", lines, env, name="atari")
    assert read("env.game", "env.sticky_actions", "env.frame_stack") == ["pong", sticky, 1]
    assert read("model.name", "model.hidden", "model.activation", "algo.shared") == ["cnn", [512], "relu", True]
    assert "Every setting was carried over" in printed


def test_what_is_not_carried_over_is_named_on_the_console_and_in_the_file(zoo, project):
    lines = [
        *("use_sde: True", "sde_sample_freq: 4", "train_freq: [1, episode]", "replay_buffer_class: my.OwnBuffer"),
        "env_wrapper: sb3_contrib.common.wrappers.TimeFeatureWrapper",
        "normalize: dict(clip_obs=5)",
        "policy_kwargs: dict(log_std_init=-3, activation_fn=nn.Mish, optimizer_kwargs=dict(amsgrad=True))",
        '"odd\\nsteps: 5": 1',
    ]
    printed, read = zoo("td3", lines, env="Old-v0")
    (file,) = project.glob("conf/experiment/*")
    named = "use_sde sde_sample_freq train_freq OwnBuffer TimeFeatureWrapper normalize.clip_obs log_std_init"
    for word in [*named.split(), "nn.Mish", "policy_kwargs.optimizer_kwargs.amsgrad", "env: Old-v0", "odd"]:
        assert word in printed and word in file.read_text()
    assert read("steps") == [300]
    assert zoo("sac", [], env="Old-v0", arguments="env=Pendulum-v1")[1]("env.id") == ["Pendulum-v1"]


@pytest.mark.parametrize(
    "line",
    ["policy_kwargs: dict(net_arch=[CODE])", "policy_kwargs: CODE", "normalize: CODE", "env_kwargs: dict(a=CODE)"],
)
def test_the_entrys_code_is_named_and_never_run(line, zoo, project):
    printed, _ = zoo("ppo", [line.replace("CODE", "open('ran', 'w')")])
    assert "never run" in printed and not (project / "ran").exists()


_KEYS = st.sampled_from(["a", "b", "c"])
_LEAVES = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text("a\\'\n")
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.recursive(_LEAVES, lambda inner: st.lists(inner) | st.dictionaries(_KEYS, inner), max_leaves=8))
def test_a_literal_reads_as_python_would_read_it(value):
    assert literal(repr(value)) == value
    assert holds_code(literal(f"[{value!r}, f()]"))


@pytest.mark.parametrize(
    ("algo", "lines", "options", "named"),
    [
        ("ars", [], {}, "algo=ars"),
        ("ppo", [], {"name": "Pendulum-v0"}, "Did you mean Pendulum-v0"),
        ("ppo", ["gamma: 2"], {}, "algo.gamma=2"),
        ("ppo", ["n_steps: many"], {}, "n_steps: many"),
        ("ppo", ["learning_rate: cos_0.1"], {}, "learning_rate: cos_0.1"),
        ("ppo", ["policy_kwargs: dict(net_arch=[8]"], {}, "not a Python expression"),
        ("dqn", ["n_envs: 0"], {}, "n_envs: 0"),
        ("td3", ["noise_type: normal"], {}, "noise_std"),
        ("ppo", ["policy: !!python/name:os.getcwd"], {}, "line 5"),
        ("ppo", [], {"arguments": "out=ppo.yml"}, ".yaml"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(algo, lines, options, named, zoo, project):
    assert named in zoo(algo, lines, expect=2, **options)
    assert [path.name for path in project.iterdir()] == [f"{algo}.yml"]


def test_an_experiment_is_not_replaced_by_accident(zoo):
    zoo("ppo", [])
    assert "--force" in zoo("ppo", [], arguments="", expect=2)
