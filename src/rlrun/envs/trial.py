"""Steps a user's env briefly before a run, to learn if it has a mask and if two copies can be open at once."""

import logging
import time
from contextlib import closing
from dataclasses import dataclass
from inspect import isclass, isroutine

from gymnasium.envs.registration import EnvSpec

from rlrun import passed
from rlrun.envs.backends import backend_for
from rlrun.envs.building import import_code, is_stock
from rlrun.envs.lookup import spec_of
from rlrun.envs.sandbox import Moment, Sandbox
from rlrun.errors import RunFailure
from rlrun.settings.env import EnvSettings

_STEPS = 8
# A call counts as stuck after this long, plus a multiple of what a whole play took with one copy open.
_SECONDS_OF_PATIENCE, _SLOWDOWN = 10.0, 5

_UNTRIED = (
    "Its code cannot be loaded in a second process, so nothing shows whether its copies disturb each other or whether "
    "it has a mask. Say so with env.copies and env.action_mask. {cause}"
)
_UNREPEATABLE = (
    "Two copies, given one seed and the same actions, played different episodes, so a seed may not repeat a run. "
    "Call super().reset(seed=seed), and draw from self.np_random. If the copies share state in their module or "
    "class, give each a process with env.workers={count}."
)
_REMEMBERS = (
    "The env or a wrapper has memory that reset(seed=...) does not clear, and evaluation and a resume start without "
    "it. If that is running statistics, use env.normalize_obs or env.normalize_reward instead."
)

logger = logging.getLogger(__name__)


@dataclass
class Findings:
    """What a trial found: values for `env.action_mask` and `env.copies`, and perhaps a warning."""

    action_mask: str | None = None  # "method" or "info"
    copies: str | None = None  # "one_per_process" or "one"
    evidence: str = ""  # for `copies`
    warning: str | None = None

    def applied_to(self, settings: EnvSettings) -> EnvSettings:
        found = {"action_mask": self.action_mask, "copies": self.copies}
        return settings.model_copy(update={key: value for key, value in found.items() if value})


_cached_findings: dict[tuple[object, ...], Findings] = {}  # so that the jobs of a sweep share one trial


def try_env(settings: EnvSettings) -> Findings:
    """Find `env.action_mask` and `env.copies` where they are `auto`. An env's own errors are left to the run."""
    if not backend_for(settings).needs_trial or "auto" not in (settings.action_mask, settings.copies):
        return Findings()
    spec = spec_of(settings)
    if is_stock(spec, settings):
        return Findings()
    code = [each if isclass(each) or isroutine(each) else type(each) for each in import_code(spec, settings)]
    key = (*code, repr(spec.kwargs), repr(settings), *passed.current().checksums.values())
    if key in _cached_findings:
        return _cached_findings[key]
    trial = _Trial(spec, settings)
    try:
        trial.run()
    except RunFailure as failure:
        logger.debug("The trial of env=%s ended early: %s", settings.label, failure)
    else:
        if not trial.findings.copies:
            _cached_findings[key] = trial.findings
    return trial.findings


class _Trial:
    def __init__(self, spec: EnvSpec, settings: EnvSettings) -> None:
        self.findings = Findings()
        self._settings = settings.of_run(0)
        self._here, self._elsewhere = Sandbox(spec), Sandbox(spec)
        self._remembers: bool | None = None  # asked of the first copy that plays to the end
        self._seconds_to_open, self._seconds_to_step = max(settings.worker_timeout, 120), _SECONDS_OF_PATIENCE

    def run(self) -> None:
        with closing(self._here), closing(self._elsewhere):
            self._start()
            started = time.monotonic()
            self._alone = self._play()
            if source := self._alone[-1].unused_mask:
                self.findings.action_mask = source
                self._settings = self.findings.applied_to(self._settings)
                self._alone = self._play()
            patience = _SECONDS_OF_PATIENCE + _SLOWDOWN * (time.monotonic() - started)
            self._seconds_to_open = self._seconds_to_step = patience
            if self._settings.copies == "auto":
                self._try_two_copies()
                if self._remembers and not self.findings.warning:
                    self.findings.warning = _REMEMBERS

    def _start(self) -> None:
        try:
            self._here.start(self._settings)
        except RunFailure as failure:
            self.findings.warning = _UNTRIED.format(cause=str(failure).partition("\n")[0])
            raise

    def _try_two_copies(self) -> None:
        if evidence := self._disturbance(self._here):
            self.findings.copies, self.findings.evidence = "one_per_process", evidence
        if (evidence or self._settings.workers) and (evidence := self._disturbance(self._elsewhere)):
            self.findings.copies, self.findings.evidence = "one", evidence

    def _disturbance(self, neighbours: Sandbox) -> str | None:
        """How a second copy, opened in `neighbours`, disturbs the first, or None if it does not."""
        try:
            together = self._play(neighbours)
        except RunFailure as failure:
            self._here.close()
            self._elsewhere.close()
            self._play(index=1)  # If the second copy's actions fail alone too, company is not the cause.
            self._here.close()
            return f"With two copies open, {failure}"
        if together == self._alone:
            return None
        # Twice more, so that chance in an env that no seed fixes is not taken for a disturbance.
        for _ in range(2):
            if self._play() != self._alone or self._play(neighbours) == self._alone:
                self.findings.warning = _UNREPEATABLE.format(count=self._settings.num_envs)
                return None
        return "With one seed and the same actions, a copy played another episode whenever a second was open."

    def _play(self, neighbours: Sandbox | None = None, index: int = 0) -> list[Moment]:
        """A new copy's first moments, up to any that offers an unused mask. A second copy may step in between."""
        copies = [(self._here, index), *([(neighbours, index + 1)] if neighbours else [])]
        try:
            rounds = [[box.open(number, self._settings, self._seconds_to_open) for box, number in copies]]
            while len(rounds) <= _STEPS and not rounds[-1][0].unused_mask:
                rounds.append([box.step(number, self._seconds_to_step) for box, number in copies])
            if self._remembers is None and len(rounds) > _STEPS:
                self._remembers = self._here.remembers(index, self._seconds_to_open)
        except RunFailure:  # Not `finally`: after Ctrl-C, a sandbox that is busy would keep the user waiting.
            self._close_copies()
            raise
        self._close_copies()
        return [first for first, *_ in rounds]

    def _close_copies(self) -> None:
        for box in (self._elsewhere, self._here):
            box.close_copies(self._seconds_to_open)
