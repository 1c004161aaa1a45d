"""Loads saved state into a new trainer: its own checkpoint on a resume, or another run's networks or replay."""

import json
import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from rlrun.config.registry import ALGORITHMS
from rlrun.config.trees import is_under, json_safe, lookup
from rlrun.errors import Refusal, RunFailure
from rlrun.interfaces import State
from rlrun.ranks import ALONE, Ranks
from rlrun.run.callbacks.fast_path_guard import FastPathGuard
from rlrun.run.callbacks.recorder import Recorder
from rlrun.run.callbacks.unsaved_state import UnsavedState
from rlrun.run.compilers import Compilers
from rlrun.run.conditions import Conditions, RunConditions, changed_modules, what_changed
from rlrun.run.networks import describe_loading
from rlrun.run.plan import Plan
from rlrun.run.recorded_data import fitted_offline_policy, is_offline
from rlrun.settings.base import Settings
from rlrun.settings.schedules import Schedule
from rlrun.storage.backup import RECORDER_KEY
from rlrun.storage.folder import RunFolder
from rlrun.storage.provenance import code_of_run
from rlrun.training.callbacks import unmatched_state
from rlrun.training.checkpoints import Checkpoints
from rlrun.training.trainer import Trainer

# A change to any other key may change the weights. `steps` does so only through a schedule.
_NO_EFFECT_ON_WEIGHTS = (
    *("steps", "stop", "eval", "checkpoint", "log", "tracking", "preset", "experiment"),
    *("env.workers", "env.worker_timeout", "env.copies", "env.info_keys"),
)
# A run has these callbacks only with code of the user's own, and the first only on the fast path.
_OPTIONAL_KEYS = (f"{FastPathGuard.state_key}:0", f"{UnsavedState.state_key}:0")

_CONTINUED_BY = {
    "bc": ". Online, ppo can continue it, or td3 if it had algo.loss=squared",
    "td3_bc": ". Online, td3 can continue it",
    "iql": ". Online, td3 can continue it, or sac if its actions are discrete",
}

log = logging.getLogger(__name__)


class ResumeRecord:
    """This resume's entry in summary.json, with the reasons why it is not exact, if there are any.

    It is refreshed during the run, because a step's fallback to plain PyTorch shows only once the step has run.
    """

    def __init__(self, earlier: list[Any], before: Conditions, now: Callable[[], Conditions], **entry: Any) -> None:
        self._earlier, self._before, self._now, self._entry = earlier, before, now, entry
        self._reasons: list[str] = []

    def add_reason(self, reason: str) -> None:
        if reason not in self._reasons:
            self._reasons.append(reason)
            log.warning("This resume is not exact: %s.", reason)

    def __call__(self) -> dict[str, Any]:
        """The summary's keys that span the run's processes."""
        before, now = self._before, self._now()
        for reason in what_changed(before, now):
            self.add_reason(reason)
        ran = {*now["compiled"], *now["not_compiled"]}
        steps = {key: sorted({*before.get(key, ())} - ran | {*now[key]}) for key in ("compiled", "not_compiled")}
        return steps | {
            "resumes": [*self._earlier, self._entry | {"exact": not self._reasons, "reasons": self._reasons}]
        }


def restore(
    plan: Plan,
    trainer: Trainer,
    recorder: Recorder,
    conditions: Callable[[], Conditions] | None = None,
    ranks: Ranks = ALONE,
) -> bool:
    """Load the newest whole checkpoint and record the resume. False if the run died before its first one."""
    earlier = plan.folder.read_summary()
    if (state := trainer.checkpoints.load()) is None and earlier["steps"]:
        raise Refusal(
            f"{plan.folder.checkpoints} holds no step-*.safetensors to go on from, though the run did "
            f"{earlier['steps']:,} steps. Put them back, or start a new run from its policy with init_from=RUN."
        )
    now = conditions or RunConditions(trainer.settings, Compilers())
    reasons = [] if state is None else list(_load(plan, trainer, state))
    before = {} if state is None else _conditions_at_checkpoint(plan, state, earlier, now())
    if state is not None:
        is_of_first_release = not _saved_summary(state)
        _choose_compiled_steps(plan, trainer, ranks.first(bool(changed_modules(before, now()))), is_of_first_release)
    log.info("Resuming from step %s.", f"{trainer.step:,}")
    if "steps" in plan.changes and _explain_new_length(trainer, *plan.changes["steps"]) and trainer.step:
        reasons.append("the new steps moves the schedules")

    recorder.lost += [*earlier.get("lost", []), *trainer.checkpoints.lost]
    changes = {key: {"from": json_safe(old), "to": json_safe(new)} for key, (old, new) in plan.changes.items()}
    record = ResumeRecord(
        earlier.get("resumes", []), before, now, step=trainer.step, changes=changes, lost=recorder.lost
    )
    for key, (old, new) in plan.changes.items():
        if not is_under(key, _NO_EFFECT_ON_WEIGHTS):
            record.add_reason(f"{key} changed from {old} to {new}")
    for reason in reasons:
        record.add_reason(reason)
    recorder.summary["mlflow_run_id"] = earlier.get("mlflow_run_id")
    recorder.sources.append(record)
    for callback in trainer.callbacks:
        if isinstance(callback, UnsavedState):
            callback.report = record.add_reason
    return state is not None


def restore_share(plan: Plan, trainer: Trainer, ranks: Ranks) -> bool:
    """`restore` for a process other than rank 0, which keeps no records."""
    if (state := trainer.checkpoints.load()) is None:
        return False
    trainer.load_state_dict(state)
    _choose_compiled_steps(plan, trainer, code_has_changed=ranks.first(False), is_of_first_release=False)
    return True


def _load(plan: Plan, trainer: Trainer, state: State) -> Iterator[str]:
    """Yields each reason why what was loaded is not all that was saved."""
    if state["spaces"] != trainer.spaces():
        raise Refusal(f"The env's spaces are no longer those that the run in {plan.folder.path} was trained on.")
    unused, unsaved = unmatched_state(trainer.callbacks, state["callbacks"])
    mismatches = [f"no callback takes the saved state of {key}" for key in unused if key not in _OPTIONAL_KEYS]
    mismatches += [f"no state was saved for the callback {key}" for key in unsaved if key not in _OPTIONAL_KEYS]
    if mismatches and "callbacks" not in plan.changes:
        raise Refusal(
            f"The checkpoint in {plan.folder.path} does not fit: {'; '.join(mismatches)}. "
            'If you renamed a callback\'s class, give it its earlier name as a class attribute: state_key = "Name".'
        )
    yield from mismatches
    try:
        not_restored = trainer.load_state_dict(state)
    except RuntimeError as error:  # PyTorch's word for weights of another name or shape
        if isinstance(error, RunFailure):
            raise
        raise Refusal(
            f"The checkpoint in {plan.folder.path} does not fit what its config and your code now build. "
            f"{' '.join(str(error).split())[:400]}\n"
            f"Undo what has changed since; the modules that it was trained with are in {plan.folder.artifacts}."
        ) from None
    if not_restored:
        yield f"the envs could not be restored, so it goes on from fresh episodes ({not_restored.rstrip('.')})"
    if trainer.checkpoints.lost:
        yield "some of the replay's steps were lost"


def _choose_compiled_steps(plan: Plan, trainer: Trainer, code_has_changed: bool, is_of_first_release: bool) -> None:
    """Compiled and plain steps round differently, so each step goes on as it was, unless its code has been edited."""
    for guard in trainer.callbacks:
        if isinstance(guard, FastPathGuard):
            if code_has_changed or plan.changes.keys() & {"fast", "device", "precision"}:
                guard.forget()
            elif guard.compiler.own_classes and is_of_first_release:
                guard.compiler.stop("the run began on it, with a version of rlrun that never compiled your own classes")


def _saved_summary(state: State) -> str | None:
    """The checkpoint's copy of summary.json. The first release kept none."""
    return state["callbacks"].get(f"{RECORDER_KEY}:0", {}).get("summary")


def _conditions_at_checkpoint(plan: Plan, state: State, summary: dict[str, Any], now: Conditions) -> Conditions:
    if copy := _saved_summary(state):
        before = dict(json.loads(copy))
        # Another `fast` or `device` is named already, and brings another compiler or GPU with it.
        return before | {"machine": None} if plan.changes.keys() & {"fast", "device"} else before
    # The first release recorded only versions. It set `fast` to false where there was no compiler.
    log.info("The run does not say which processor and compiler it had. Its resume is exact if they are the same.")
    config = plan.folder.read_config()
    own_classes = any(lookup(config, f"{group}._target_") for group in ("algo", "model"))
    was_fast = config.get("fast") and config.get("device") == "cpu" and not own_classes
    had_compiler = was_fast and config["algo"]["name"] in ALGORITHMS and not plan.changes.keys() & {"fast", "device"}
    machine = now["machine"] | {"compiler": now["machine"]["compiler"] or "one that worked"}
    code = code_of_run(plan.folder, summary, config)
    return {"versions": summary.get("versions", {}), "code": code, "machine": machine if had_compiler else None}


def _explain_new_length(trainer: Trainer, old: int, new: int) -> bool:
    """Returns whether any schedule moves."""
    log.info("steps goes from %s to %s, and every schedule now runs over that.", f"{old:,}", f"{new:,}")
    moving = [(key, schedule) for key, schedule in _schedules(trainer.settings) if schedule.shape != "constant"]
    for key, schedule in moving:
        before, now = schedule(trainer.step / old), schedule(trainer.step / new)
        log.info("  %s jumps from %.4g to %.4g, and ends at %.4g.", key, before, now, schedule(1.0))
    return bool(moving)


def _schedules(settings: Any, prefix: str = "") -> Iterator[tuple[str, Schedule]]:
    for name, value in settings:
        if isinstance(value, Schedule):
            yield prefix + name, value
        elif isinstance(value, Settings):
            yield from _schedules(value, f"{prefix}{name}.")
        elif name in getattr(settings, "roles", ()):
            own = dict(_schedules(settings.for_role(name))) if value else {}
            yield from ((f"{prefix}{name}.{key}", own[key]) for key in value if key in own)


def prefill_from_other_run(trainer: Trainer, source: str) -> None:
    """Carry out `replay.prefill`: copy the steps that the other run's replay held at its last checkpoint."""
    state = Checkpoints(RunFolder(Path(source)).checkpoints).load() or {"algorithm": {}}
    if "replay" not in state["algorithm"]:
        raise Refusal(f"replay.prefill={source} has no saved replay. Name a run that had one.")
    if RunFolder(Path(source)).read_config().get("processes", 1) != 1:
        raise Refusal(f"replay.prefill={source} has its replay in several processes' parts. Name a run of one process.")
    if state["spaces"]["action"] != trainer.spaces()["action"]:
        raise Refusal(f"replay.prefill={source} has other actions than this run. Name a run of the same env.")
    trainer.algorithm.prefill(state["algorithm"], f"replay.prefill={source}")


def start_from_other_run(trainer: Trainer, source: str) -> str:
    """Carry out `init_from`: load the other run's last networks and normalisers. Return a line on what was loaded."""
    folder = RunFolder(Path(source))
    checkpoints = Checkpoints(folder.checkpoints)
    policy = checkpoints.load_policy("last")
    networks = (checkpoints.peek() or {}).get("algorithm", {}) | {"policy": policy["weights"]}
    if is_offline(folder.read_config()):
        networks["policy"] = fitted_offline_policy(policy["weights"], trainer.algorithm.policy.state_dict())
    try:
        trainer.algorithm.start_from(networks)
    except RuntimeError as error:
        mismatch = str(error).splitlines()[:2][-1].strip()[:300]
        advice = "Use the same spaces, model settings and env.normalize_obs as that run"
        if (algo := lookup(folder.read_config(), "algo.name")) != trainer.settings.algo.name:
            advice += f", and its algo={algo}" + _CONTINUED_BY.get(algo, "")
        raise Refusal(f"init_from={source} has other networks than this run. {mismatch}\n{advice}.") from None
    return f"init_from={source}, at its step {policy['step']:,}: {describe_loading(trainer.algorithm, networks)}."
