"""A run's folder and its name in MLflow say which env it is, whoever wrote the env."""

import pytest

from rlrun.config.compose import Composer
from rlrun.run.plan import plan_run
from rlrun.tracking.description import run_name


@pytest.mark.parametrize(
    ("env", "in_folder", "in_name"),
    [
        ("env=cartpole", "cartpole", "cartpole"),
        ("env=highway_env:highway-fast-v0", "highway-fast-v0", "highway_env:highway-fast-v0"),
        ("env=gym env.id=Suite/Task-v2", "Suite-Task-v2", "Suite/Task-v2"),
        ("env._target_=shop.make", "shop-make", "shop.make"),
        ("env=atari env.game=seaquest", "seaquest", "seaquest"),
    ],
)
def test_names_keep_the_envs_own(tmp_path, env, in_folder, in_name):
    settings = Composer().compose(["algo=ppo", "tracking.uri=none", *env.split()]).settings
    folder = plan_run(settings, tmp_path).folder.path
    assert folder.parent.name == "runs" and f"_ppo_{in_folder}_" in folder.name
    assert run_name(settings.plain()) == f"ppo-{in_name}-seed0"
