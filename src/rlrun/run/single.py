"""Starts a single run from its composed config, for both the command and `rlrun.train`."""

from dataclasses import replace
from pathlib import Path

from rlrun.config.compose import Composition
from rlrun.config.hydra_keys import job_environment
from rlrun.run.launch import Result, launch_or_follow
from rlrun.run.plan import Plan, plan_run


def train_composition(composition: Composition, *, quiet: bool = False) -> Result:
    """Plan and launch a run, with the environment variables and working folder that `hydra.job` asks for."""

    def make_plan() -> Plan:
        plan = plan_run(composition.settings, Path.cwd(), composition.notes, composition.as_begun)
        return replace(plan, variables=list(composition.hydra["job"]["env_set"]))

    with job_environment(composition.hydra):
        return launch_or_follow(make_plan, quiet=quiet, work_in_folder=bool(composition.hydra["job"]["chdir"]))
