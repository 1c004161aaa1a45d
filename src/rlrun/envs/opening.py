"""Prepares a run's env settings, and opens the envs that it trains on."""

import logging
from typing import Any

from rlrun.envs import make_envs
from rlrun.envs.base import Envs
from rlrun.errors import Refusal
from rlrun.settings.run import RunSettings
from rlrun.spaces import are_legacy

logger = logging.getLogger(__name__)


def prepare_env(settings: RunSettings) -> RunSettings:
    """Try a new run's env, and return the settings with the findings. Refuses a run that needs too many copies."""
    from rlrun.envs.masks import SOURCES
    from rlrun.envs.trial import try_env

    findings = try_env(settings.env)
    settings = settings.replacing("env", findings.applied_to(settings.env).of_run(settings.seed))
    if problem := too_many_copies(settings, findings.evidence):
        raise Refusal(problem)
    if findings.action_mask:
        source = SOURCES[findings.action_mask]
        logger.info("The policy keeps to the mask in %s. To ignore it, set env.action_mask=none.", source)
    if findings.warning:
        logger.warning("Warning: env=%s: %s", settings.env.label, findings.warning)
    return settings


def as_trained(settings: RunSettings, saved_spaces: dict[str, Any] | None) -> RunSettings:
    """A saved run's settings, ready for making envs. `saved_spaces` are those of its checkpoint, if it has one."""
    legacy = saved_spaces is not None and are_legacy(saved_spaces)
    return settings.replacing("env", settings.env.of_run(settings.seed, legacy_spaces=legacy))


def open_training_envs(settings: RunSettings, threads: int) -> Envs:
    """Make the run's training envs, or refuse if `env.copies` allows fewer than the run needs."""
    if problem := too_many_copies(settings):
        raise Refusal(problem)
    return make_envs(settings.env, threads=threads, watched=True)


def too_many_copies(settings: RunSettings, evidence: str = "") -> str | None:
    """The refusal's text if `env.copies` rules this run out, else None. `evidence` is what the trial saw."""
    from rlrun.envs.kinds import backend_name

    env = settings.env
    if env.copies not in ("one", "one_per_process"):
        return None
    is_vector = backend_name(env) in ("vector", "envpool")  # Its whole batch counts as one copy.
    if (is_vector or env.num_envs == 1) and not settings.eval.episodes and not settings.log.video:
        return None
    single = ("" if is_vector else "env.num_envs=1 ") + "eval.episodes=0" + " log.video=false" * settings.log.video
    if env.copies == "one" or is_vector:
        problem = "allows only one copy at a time, and this run needs more, to train on or to evaluate in."
        way_out = f"Train with {single} (and jobs=1 in a sweep), and score the run afterwards with `rlrun eval`."
    elif env.workers < env.num_envs:
        problem = "has copies that share state within a process, so training and evaluation would disturb each other."
        way_out = f"Give each copy a process with env.workers={env.num_envs}, or train with {single}."
    else:
        return None
    otherwise = (
        f"If that is wrong, set env.copies=independent. {evidence}" if evidence else f"(env.copies={env.copies})"
    )
    return f"env={env.label} {problem}\n{way_out}\n{otherwise}"
