"""Adds `algo=elite` to rlrun. Every command imports this module, so it leaves torch to `algorithm`."""

from pathlib import Path

from pydantic import Field, PositiveInt

import rlrun


class EliteSettings(rlrun.AlgorithmSettings):
    supports = rlrun.Supports(roles=("actor",))

    rollout_steps: PositiveInt
    elite_share: float = Field(gt=0, le=1)


ENTRY = rlrun.Entry("rlrun_elite.algorithm.Elite", EliteSettings, config_dir=Path(__file__).with_name("conf"))
