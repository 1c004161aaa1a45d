import json
import math

import pytest

from rlrun.config.compose import Composer
from rlrun.sweeps.sweep import Sweep


@pytest.mark.parametrize(
    "value",
    [[0.7, math.inf], -math.inf, math.nan, {0: 5, "0": 6}, {True: 1, None: 2, 0.5: 3}, b"\xff", "1e3", {"a": [1.0, 1]}],
    ids=repr,
)
def test_a_jobs_config_comes_back_from_sweep_json_unchanged(value, project):  # cases 25 and 26
    sweep = Sweep.new("multirun", Composer().compose(["run_dir=.", "tracking.uri=none"]), "a sweep", project)
    config = Composer().compose([]).settings.plain()
    config["env"]["kwargs"] = {"x": value, "y": "012"}
    work = {"jobs": [{"name": "0", "label": "the only job", "config": config}]}
    sweep.save(work, [])
    assert repr(Sweep.load(project, project)[1]) == repr(work)
    json.loads((project / "sweep.json").read_text(), parse_constant=pytest.fail)  # Any JSON reader can open it.
