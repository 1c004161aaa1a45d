"""Look an env over before training on it.

Usage: rlrun check env=NAME [key=value ...] [episodes=10] [seconds=10] [--config-dir DIR] [--json]

  key=value    as for training, such as env.id=my_envs:Inventory-v0, env._target_=my_envs.make, env.kwargs.shelves=8
               or experiment=NAME
  data         recorded data, as for training; all of it is read, to see that it is whole and fits the env
  episodes     how many a random policy plays
  seconds      the longest that it plays
  --json       print one JSON document

It reports the spaces, their real scales, a random policy's score, the env's speed, whether seeding works, whether a
resume will be exact, whether two copies can be open at once, and what Gymnasium's checker says.
The exit status is 1 if training would fail, else 0.
"""

import json
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlrun.cli.arguments import Arguments
from rlrun.errors import Refusal
from rlrun.settings.base import Positive, PositiveCount, Settings

if TYPE_CHECKING:
    from rlrun.envs.base import Envs
    from rlrun.envs.checkup import Checkup
    from rlrun.settings.run import RunSettings


class _Limits(Settings):
    episodes: PositiveCount = 10
    seconds: Positive = 10


def run(flags: Namespace, words: list[str]) -> int:
    """Try the env, print the report, and return 1 if training on it would fail."""
    from rlrun.config.hydra_keys import job_environment
    from rlrun.config.validation import checked
    from rlrun.envs.checkup import Checkup
    from rlrun.envs.checkup.random_play import RandomPlay
    from rlrun.run.composing import composer_for_new_runs
    from rlrun.run.recorded_data import spaces_of_data, survey_data
    from rlrun.storage.imports import import_from
    from rlrun.system.logs import stdout_kept_clear

    arguments = Arguments.from_words(words, keys=_Limits.model_fields, overrides=True)
    if arguments.positional or not arguments.overrides:
        name = next(iter(arguments.positional), "cartpole")
        raise Refusal(f"Name the env as for training: rlrun check env={name}")
    limits = checked(_Limits, arguments.values)
    # The default algorithm takes no data, and behaviour cloning takes any.
    needs_algo = arguments.override("data") and not (arguments.override("algo") or arguments.override("experiment"))
    overrides = ["algo=bc", *arguments.overrides] if needs_algo else arguments.overrides
    composer = composer_for_new_runs(flags.config_dir)
    composition = composer.compose(overrides)
    if composition.defaulted and not arguments.override("algo"):  # The advice is then for any algorithm.
        composition = composer.compose([*overrides, "preset=plain"])
    settings = composition.settings

    import_from(Path.cwd())
    with job_environment(composition.hydra), stdout_kept_clear():
        if settings.env.is_absent:
            envs: Envs = spaces_of_data(settings, Path.cwd())
            checkup = Checkup(RandomPlay())
        else:
            settings, envs, checkup = _check_env(settings, limits)
    data = None
    if settings.data is not None:
        try:
            data = survey_data(settings, Path.cwd(), envs.observation_spec, envs.action_spec).describe()
        except Refusal as refusal:
            checkup.faults.append(str(refusal))
    report = _report(settings, envs, checkup) | {"data": data}
    print(json.dumps(report) if flags.json else "\n".join(_lines(report)))
    return 1 if checkup.faults else 0


def _check_env(settings: "RunSettings", limits: _Limits) -> tuple["RunSettings", "Envs", "Checkup"]:
    """The settings with what a trial of the env has decided, closed envs that tell the spaces, and the findings."""
    from rlrun.envs import make_envs
    from rlrun.envs.checkup import Budget, check_up
    from rlrun.envs.opening import too_many_copies
    from rlrun.envs.trial import try_env

    findings = try_env(settings.env)
    settings = settings.replacing("env", findings.applied_to(settings.env).of_run(settings.seed))
    envs = make_envs(settings.env, num_envs=1)
    envs.close()  # Only its spaces are needed, and the env may allow no second copy.
    cap = settings.eval.cap(envs.time_limit)
    checkup = check_up(settings.env, envs, settings.seed, Budget(limits.episodes, cap, limits.seconds))
    checkup.faults += filter(None, [too_many_copies(settings, findings.evidence)])
    if not checkup.faults and checkup.resume_is_exact and checkup.seeding_works:  # Otherwise it is reported already.
        checkup.warnings += filter(None, [findings.warning])
    return settings, envs, checkup


def _report(settings: "RunSettings", envs: "Envs", checkup: "Checkup") -> dict[str, Any]:
    from rlrun.config.compatibility import algorithms_for

    play, observations = checkup.play, envs.observation_spec
    return {
        "env": settings.env.label,
        "agents": observations.agents,
        "observation_space": str(observations.space),
        "action_space": str(envs.action_spec.space),
        "network_input": observations.shapes,
        "time_limit": envs.time_limit,
        "algorithms": algorithms_for(observations, envs.action_spec, offline=settings.algo.supports.offline),
        "ranges": {name: [float(low.min()), float(high.max())] for name, (low, high) in play.ranges.items()},
        "returns": play.returns,
        "lengths": play.lengths,
        "endings": Counter(play.endings),
        "steps_per_second": play.speed,
        "seeding_works": checkup.seeding_works,
        "resume_is_exact": checkup.resume_is_exact,
        "copies": settings.env.copies,
        "action_mask": settings.env.action_mask,
        "notes": observations.notes,
        "warnings": checkup.warnings,
        "faults": checkup.faults,
    }


def _lines(report: dict[str, Any]) -> Iterator[str]:
    import numpy as np

    facts = {
        "env": report["env"],
        **({"agents": " ".join(report["agents"])} if report["agents"] else {}),
        "observations": report["observation_space"],
        "network input": ", ".join(f"{key} {list(shape)}" for key, shape in report["network_input"].items()),
        "actions": report["action_space"],
        "time limit": f"{report['time_limit']:,} steps" if report["time_limit"] else "none",
        "algorithms": " ".join(report["algorithms"]),
        **({"data": report["data"]} if report["data"] else {}),
    }
    facts |= {name: f"{low:.4g} to {high:.4g}" for name, (low, high) in report["ranges"].items()}
    if returns := report["returns"]:
        endings = ", ".join(f"{count} {ending}" for ending, count in report["endings"].items())
        facts["random policy"] = f"{np.mean(returns):.2f} +/- {np.std(returns):.2f} over {len(returns)} episodes"
        facts["episodes"] = f"{np.mean(report['lengths']):,.0f} steps on average; {endings}"
        facts["speed"] = f"{report['steps_per_second']:,.0f} steps/s, for one env alone"
    facts["seeding"] = {True: "works", False: "does not work", None: "not tried"}[report["seeding_works"]]
    facts["resume"] = {True: "exact", False: "not exact", None: "not tried"}[report["resume_is_exact"]]
    facts |= {f"env.{key}": report[key] for key in ("copies", "action_mask") if report[key] != "auto"}
    width = max(map(len, facts))
    yield from (f"{name:<{width}}  {' '.join(fact.split())}" for name, fact in facts.items())
    yield ""
    for kind in ("note", "warning", "fault"):
        yield from (f"{kind.capitalize()}: {text}" for text in report[f"{kind}s"])
    if not report["warnings"] and not report["faults"]:
        yield "Nothing looks wrong."
