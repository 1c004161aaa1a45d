"""Notices: the lines of a run's log that matter enough for a sweep to show them on its own console."""

import logging

NOTICE_LOG = logging.getLogger(__name__)


def notice(text: str, *, topic: str | None = None, warning: bool = False) -> None:
    """Log a line, as a warning or else as information. A sweep shows it too, once for all of its jobs.

    Notices count as the same if their `topic` is, which is by default their text. Give one where the text holds a
    run's own figures.
    """
    NOTICE_LOG.log(logging.WARNING if warning else logging.INFO, "%s", text, extra={"topic": topic or text})
