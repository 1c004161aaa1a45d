"""Writes a run's metrics as TensorBoard's event files, in the run's folder."""

import math
import time
from pathlib import Path
from typing import TYPE_CHECKING

from rlrun.interfaces import Metrics
from rlrun.storage.folder import RunFolder
from rlrun.storage.metric_rows import read_rows
from rlrun.training.callbacks import Callback
from rlrun.training.trainer import Trainer

if TYPE_CHECKING:
    from tensorboard.summary.writer.event_file_writer import EventFileWriter

_FLUSH_SECONDS = 5


class TensorBoardLog(Callback):
    """Keeps an event file that holds what metrics.jsonl does. A resume, which rewinds that file, writes a new one."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self._writer: EventFileWriter | None = None

    def on_start(self, trainer: Trainer) -> None:
        from tensorboard.compat.proto.event_pb2 import Event, SessionLog
        from tensorboard.summary.writer.event_file_writer import EventFileWriter

        place = self.folder.path / "tensorboard"
        for outdated in filter(_is_own_file, place.glob("events.out.tfevents.*.rlrun")):
            outdated.write_bytes(b"")  # Were it deleted, a TensorBoard that is reading it would never move on.
        self._writer = EventFileWriter(str(place), flush_secs=_FLUSH_SECONDS, filename_suffix=".rlrun")
        # This makes a TensorBoard that is already watching forget what it read from the earlier file.
        self._writer.add_event(Event(wall_time=time.time(), step=0, session_log=SessionLog(status=SessionLog.START)))
        for row in read_rows(self.folder.metrics_file):
            self._write(int(row.pop("step")), row.pop("time"), row)

    def on_log(self, trainer: Trainer, row: Metrics) -> None:
        self._write(trainer.step, time.time(), row)

    def on_end(self, trainer: Trainer) -> None:
        if self._writer:
            self._writer.close()

    def _write(self, step: int, wall_time: float, row: Metrics) -> None:
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.compat.proto.summary_pb2 import Summary

        values = [Summary.Value(tag=name, simple_value=value) for name, value in row.items() if math.isfinite(value)]
        if self._writer:
            self._writer.add_event(Event(wall_time=wall_time, step=step, summary=Summary(value=values)))


def _is_own_file(path: Path) -> bool:
    """What a link names lies outside the run, and is never written to."""
    return not path.is_symlink()
