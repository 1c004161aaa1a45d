import gymnasium as gym
import pytest
import yaml
from commands import command

from rlrun.config import registry
from rlrun.config.compose import Composer
from rlrun.config.library import GROUPS
from rlrun.errors import Refusal
from rlrun.settings.schedules import Schedule

COMPOSER = Composer()


def compose(overrides):
    return COMPOSER.compose(overrides.split()).settings


def test_the_command_line_beats_an_experiment_which_beats_a_preset():
    assert compose("env=qbert preset=plain").algo.epochs == 10
    assert compose("env=qbert").algo.epochs == 4
    assert compose("env=qbert").optimizer.lr == Schedule.parse("linear:2.5e-4:0")
    assert compose("experiment=qbert_ppo preset=ppo_atari").optimizer.lr == Schedule.parse(2.5e-4)
    assert compose("optimizer.lr=1e-2 +experiment=qbert_ppo preset=ppo_atari").optimizer.lr == Schedule.parse(1e-2)


@pytest.mark.parametrize(
    ("overrides", "preset"),
    [
        ("algo=ppo env=cartpole", "ppo_cartpole"),
        ("algo=ppo env=pong", "ppo_atari"),
        ("env=atari env.game=seaquest", "ppo_atari"),
        ("env=hopper", "ppo_mujoco"),
        ("env=Acrobot-v1", "ppo_acrobot"),
        ("env=gym env.id=ALE/Pong-v5", "ppo_atari"),
        ("env.id=my_envs:Tiny-v0", "none"),
        ("env=cartpole preset=none", "none"),
        ("env=cartpole ~preset", "none"),
    ],
)
def test_the_preset_follows_the_env_or_its_family(overrides, preset):
    assert compose(overrides).preset == preset


@pytest.mark.parametrize(
    ("base", "group", "option"),
    [
        ("algo=ppo env=breakout", "optimizer", "rmsprop"),
        ("algo=dqn env=breakout", "replay", "prioritized"),
        ("algo=dqn env=cartpole", "model", "mlp"),
    ],
)
def test_a_swapped_group_gets_none_of_the_presets_values(base, group, option):
    tuned, swapped = compose(base), COMPOSER.compose(f"{base} {group}={option}".split())
    assert getattr(tuned, group) != getattr(compose(f"{base} preset=none"), group)
    assert getattr(swapped.settings, group) == getattr(compose(f"{base} {group}={option} preset=none"), group)
    assert swapped.settings.algo == tuned.algo
    assert group in swapped.notes[0]


def test_the_last_choice_of_a_group_wins_whether_it_is_an_option_or_an_id():
    assert compose("env=Acrobot-v1 env=cartpole") == compose("env=cartpole")
    assert compose("env=Acrobot-v1 env=MountainCar-v0") == compose("env=mountain_car")


def test_naming_the_default_option_is_no_swap():
    assert compose("env=breakout optimizer=adam") == compose("env=breakout")


def test_an_experiment_keeps_its_values_out_of_a_swapped_group():
    swapped = compose("experiment=breakout_dqn_prioritized optimizer=adam env=pong")
    assert swapped.optimizer == compose("algo=dqn preset=plain").optimizer
    assert (swapped.env.game, swapped.algo.target_every) == ("pong", 10_000)
    assert compose("experiment=qbert_ppo env=pong").env.num_envs == 8


def test_an_experiment_can_build_on_another():
    settings = compose("experiment=breakout_ppo_lnlstm")
    assert (settings.env.game, settings.model.name, settings.algo.epochs) == ("breakout", "lnlstm", 4)


@pytest.mark.parametrize("written", ["1e6", "1_000_000", "1M", "1000k", "1000000.0", "0.001G"])
def test_counts_can_be_written_in_any_usual_way(written):
    settings = compose(f"algo=dqn steps={written} stop.steps={written} replay.capacity={written}")
    assert settings.steps == settings.stop.steps == settings.replay.capacity == 1_000_000


@pytest.mark.parametrize("text", ["größe", "1e3", "007", "true", "a=b", "two words (and more)", "it's", "a,b"])
def test_names_stay_as_typed(text):
    settings = COMPOSER.compose([f"tracking.run_name={text}", f"run_dir={text}", f"tracking.tags.x={text}"]).settings
    assert settings.tracking.run_name == settings.run_dir == settings.tracking.tags["x"] == text


def test_env_kwargs_need_no_plus_and_references_resolve():
    settings = compose("env.kwargs.a=1 +env.kwargs.b=[2,x] tracking.run_name=${algo.name}-${seed}")
    assert (settings.env.kwargs, settings.tracking.run_name) == ({"a": 1, "b": [2, "x"]}, "ppo-0")
    assert compose(r"tracking.run_name=\${seed}").tracking.run_name == "${seed}"


@pytest.mark.parametrize(("env_id", "sticky"), [("ALE/Breakout-v5", 0.25), ("BreakoutNoFrameskip-v4", 0.0)])
def test_an_atari_id_brings_its_own_sticky_actions(env_id, sticky):
    env = compose(f"env={env_id}").env
    assert (env.game, env.sticky_actions, env.frame_skip, env.frame_stack) == ("breakout", sticky, 4, 4)


@pytest.mark.parametrize(
    ("overrides", "said"),
    [
        ("algo=pop", "algo=pop is not an option. Did you mean ppo"),
        ("env=Breakout", "Did you mean breakout"),
        ("preset=ppo_cartpol", "preset=ppo_cartpol is not an option. Did you mean ppo_cartpole"),
        ("experiment=qbert", "Did you mean qbert_ppo"),
        ("step=5", "step is not a key. Did you mean steps"),
        ("+step=5", "step is not a key. Did you mean steps"),
        ("lr=0.1", "Did you mean optimizer.lr"),
        ("algo.gama=0.9", "Did you mean algo.gamma"),
        ("+algo.gama=0.9", "Did you mean algo.gamma"),
        ("optimizer.critic.lrr=1", "Did you mean optimizer.critic.lr"),
        ("algo=dqn algo.clip=0.1", "algo.clip is not a key of algo=dqn"),
        ("steps=-5", "steps=-5 must be greater than or equal to 1"),
        ("steps=1.5", "steps=1.5 must be a whole number"),
        ("steps=1e999", "steps=inf must be a whole number"),
        ("algo.gamma=1.5", "algo.gamma=1.5 must be less than or equal to 1"),
        ("algo.gamma=nan", "algo.gamma=nan must be a finite number"),
        ("algo.shared=2", "algo.shared=2 must be a valid boolean"),
        ("optimizer.lr=abc", "optimizer.lr=abc must be a number or a schedule"),
        ("optimizer.lr=linaer:1:0", "Did you mean linear"),
        ("optimizer.critic.lr=-1", "optimizer.critic.lr=-1 must be finite and not negative"),
        ("algo=dqn algo.epsilon=linear:2:0", "must stay between 0 and 1"),
        ("model.hidden=64", "model.hidden=64 must be a valid list, or 'auto'"),
        ("model.activation=relux", "model.activation=relux must be 'tanh', 'relu'"),
        ("device=gpu", "device=gpu must be auto, cpu, cuda or cuda:N"),
        ("seed=1,2", "Add -m"),
        ("algo=ppo replay=uniform", "algo=ppo cannot use replay=uniform. Use replay=none, or algo=.*dqn"),
        ("algo=dqn replay=none", "Use replay=uniform or prioritized"),
        ("algo=sil replay=uniform", "algo=sil cannot use replay=uniform. Use replay=prioritized"),
        ("algo=acktr optimizer=adam", "algo=acktr cannot use optimizer=adam. Use optimizer=sgd"),
        ("algo=sac model=lstm", "algo=sac cannot be recurrent.*algo=ppo"),
        ("algo.shared=true optimizer.critic.lr=1e-3", "optimizer.critic.lr=0.001 has no effect.*algo.shared=false"),
        ("algo.shared=true algo.critic_epochs=3", "algo.critic_epochs=3 needs a separate critic"),
        ("env=atari", "needs a game"),
        ("env=gym", "needs an id"),
        ("env=pong env.id=ALE/Breakout-v5", "another game"),
        ("resume=auto", "needs a run_dir"),
        ("tracking.run_name=${nowhere}", "tracking.run_name cannot be resolved"),
        ("tracking.run_name=${run_dir} run_dir=${tracking.run_name}", "references loop"),
        ("evl", "neither a command nor"),
    ],
)
def test_bad_input_is_refused_by_name(overrides, said):
    with pytest.raises(Refusal, match=said):
        compose(overrides)


def test_every_option_is_registered_and_described():
    library = COMPOSER.library
    tables = {"algo": registry.ALGORITHMS, "model": registry.MODELS, "optimizer": registry.OPTIMIZERS}
    for group, table in (tables | {"replay": registry.REPLAYS}).items():
        assert library.options(group) == sorted(table)
    for group in (*GROUPS, "experiment", "preset"):
        assert all(library.describe(group, option) for option in library.options(group)), group


def test_a_saved_config_gets_defaults_for_keys_added_since():
    settings = compose("algo=sac env=pendulum seed=3")
    older = settings.plain()
    del older["algo"]["n_step"], older["env"]["hide"], older["log"]
    assert COMPOSER.revive(older).settings == settings
    assert COMPOSER.with_gained_keys(older) == settings.plain()


@pytest.mark.parametrize(
    ("written", "values"),
    [
        (0.5, [0.5, 0.5, 0.5, 0.5, 0.5]),
        ("linear:2:0", [2, 1.6, 1, 0.4, 0]),
        ("linear:1:0.1:0.5", [1, 0.64, 0.1, 0.1, 0.1]),
        ("cosine:3:1", [3, 2.809017, 2, 1.190983, 1]),
        ("double_linear_con:2", [2, 1.2, 0.25, 0.25, 0.25]),
        ("middle_drop:2", [2, 1.6, 0.15, 0.15, 0.15]),
        ("double_middle_drop:2", [2, 1.6, 0.15, 0.25, 0.25]),
    ],
)
def test_schedules(written, values):
    schedule = Schedule.parse(written)
    assert [schedule(progress) for progress in (0, 0.2, 0.5, 0.8, 1.1)] == pytest.approx(values)
    assert Schedule.parse(schedule.written()) == schedule


def test_cfg_job_shows_what_a_run_would_get_wherever_the_flag_stands():
    shown = command("env=breakout --cfg job optimizer=sgd tracking.uri=postgresql://me:secret@localhost/db").stdout
    assert "secret" not in shown
    expected = compose("env=breakout optimizer=sgd").plain()
    assert yaml.safe_load(shown) | {"tracking": None} == expected | {"tracking": None}


def test_every_mujoco_task_of_gymnasium_gets_the_family_s_preset():
    ids = [spec.id for spec in gym.registry.values() if "gymnasium.envs.mujoco" in str(spec.entry_point)]
    assert {compose(f"algo=sac env={env_id}").preset for env_id in ids} == {"sac_mujoco"}
    assert compose("algo=sac env=my_envs:Walker2d-v0").preset == "none"


def test_every_box2d_task_of_gymnasium_gets_its_own_preset_or_the_family_s_unless_it_is_played_from_pixels():
    ids = [spec.id for spec in gym.registry.values() if "gymnasium.envs.box2d" in str(spec.entry_point)]
    assert {env_id.partition("-")[0]: compose(f"algo=ppo env={env_id}").preset for env_id in ids} == {
        "LunarLander": "ppo_lunar_lander",
        "LunarLanderContinuous": "ppo_box2d",
        "BipedalWalker": "ppo_bipedal_walker",
        "BipedalWalkerHardcore": "ppo_box2d",
        "CarRacing": "none",
    }
