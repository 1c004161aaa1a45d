"""A process of a run other than rank 0. It is sent the plan, trains its share, and writes only its own checkpoints."""

import os
import signal
import sys
import threading
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlrun.config.shares import share_of
from rlrun.envs.opening import open_training_envs
from rlrun.errors import FAULTS
from rlrun.ranks import Ranks
from rlrun.run.build import build_trainer
from rlrun.run.launch import Result
from rlrun.run.plan import Plan
from rlrun.run.processes import Processes
from rlrun.run.resolve import require_device
from rlrun.run.resume import restore_share, start_from_other_run
from rlrun.run.sources import EncoderSource
from rlrun.run.working_folder import working_in
from rlrun.settings.run import RunSettings
from rlrun.system.logs import muted
from rlrun.system.parcels import Parcel
from rlrun.system.process import caught_signals, keep_freed_memory, torch_settings
from rlrun.system.torchrun import Place
from rlrun.training.global_rng import preserved_global_rng

if TYPE_CHECKING:
    from rlrun.distributed.group import Group

_SECONDS_TO_CLOSE = 5


def lead(processes: Processes, plan: Plan, settings: RunSettings) -> Ranks:
    """For rank 0: set the others to work. `settings` are resolved, with paths that hold in the working folder."""
    group = processes.connect()
    group.first(sys.path)
    group.first(Parcel(partial(_train, replace(plan, address=None), settings, Path.cwd())))
    processes.take_gpu(settings.device, group)
    return group


def dismiss(processes: Processes, result: Result) -> None:
    """For rank 0: tell the others that there is nothing to train."""
    group = processes.connect()
    group.first([])
    group.first(result)


def follow(place: Place, store_file: Path | None = None) -> Result:
    """Take part in the run that rank 0 leads, and return its result."""
    with ExitStack() as stack, muted():
        processes = Processes(place, stack, store_file)
        group = processes.connect()
        sys.path[:0] = [entry for entry in group.first(sys.path) if entry not in sys.path]  # for the user's modules
        work: Any = group.first(None)
        return work if isinstance(work, Result) else work(processes, group, stack)


def _train(
    plan: Plan, settings: RunSettings, working_folder: Path, processes: Processes, group: "Group", stack: ExitStack
) -> Result:
    if working_folder != plan.cwd:
        working_folder.mkdir(parents=True, exist_ok=True)
        stack.enter_context(working_in(working_folder))
    require_device(settings.device)
    processes.take_gpu(settings.device, group)
    keep_freed_memory()
    share = share_of(settings)
    own_env = share.env.of_run(group.own_seed(share.seed))
    envs = stack.enter_context(closing(open_training_envs(share.replacing("env", own_env), int(share.threads))))
    stack.enter_context(torch_settings(int(settings.threads), settings.device))
    stack.enter_context(preserved_global_rng(settings.seed))
    trainer = build_trainer(settings, envs, plan.folder, [], stack=stack, ranks=group)
    if not (plan.resuming and restore_share(plan, trainer, group)):
        if settings.model.loads_encoder:
            EncoderSource(settings, envs.observation_spec).load_into(trainer.algorithm)
        if settings.init_from is not None:
            start_from_other_run(trainer, settings.init_from)
    with caught_signals(trainer.interrupt, lambda: None) as signals:
        trainer.train()
        summary = {"status": trainer.status, "steps": trainer.step}
        if trainer.status != "interrupted":
            summary = group.first(summary)
    return Result(plan.folder.path, summary, signal=next(iter(signals), None))


def serve(rank: str, count: str, store_file: str) -> None:
    """The program of a process that rank 0 has started. That one reports whatever goes wrong."""
    # A scheduler signals every process of a job. Until training begins, it is for rank 0 to act on that.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    threading.Thread(target=_leave_when_abandoned, args=[os.dup(0)], daemon=True).start()
    try:
        follow(Place(int(rank), int(count), int(rank), int(count)), Path(store_file))
    except FAULTS:
        sys.exit(1)


def _leave_when_abandoned(pipe: int) -> None:
    os.read(pipe, 1)  # Nothing is sent, so this returns when rank 0 has died.
    time.sleep(_SECONDS_TO_CLOSE)
    os._exit(1)
