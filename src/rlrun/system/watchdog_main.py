"""The process of a `Watchdog`. It runs as a script, and imports next to nothing, so that it starts at once.

Its standard input carries the number of each signal that the run receives, and a zero for each sign of life.
"""

import os
import select
import signal
import sys
import time


def watch(run: int, patience: float) -> None:
    """After a signal, poll process `run` each second. Kill it if it must end and is silent for `patience` seconds."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, signal.SIG_IGN)  # A scheduler signals every process of a job.
    heard: set[int] = set()
    last_sign_of_life = next_question = 0.0
    while os.getppid() == run:
        news = set(os.read(0, 4096)) if select.select([0], [], [], 0.5)[0] else None
        if news == set():
            return
        now, first_heard = time.monotonic(), (news or set()) - heard
        if first_heard & {signal.SIGTERM, signal.SIGHUP} or 0 in (news or ()):
            last_sign_of_life = now
        heard |= first_heard
        # Never after Ctrl-C alone: someone is there to decide, and the process may be a notebook's kernel.
        must_end = bool(heard & {signal.SIGTERM, signal.SIGHUP})
        if must_end and now - last_sign_of_life > patience:
            kill_with_descendants(run)
            return
        if (must_end or signal.SIGINT in heard) and now >= next_question:
            os.kill(run, signal.SIGURG)
            next_question = now + 1


def kill_with_descendants(run: int) -> None:
    """Kill the process `run` and every process that it started, except this one."""
    from contextlib import suppress

    from rlrun.system.process_tree import ProcessTree

    with suppress(OSError):
        print("rlrun: the run is stuck and is killed. It can go on from its last checkpoint.", file=sys.stderr)
    ProcessTree(run).kill()


if __name__ == "__main__":
    sys.path += sys.argv[3:]
    watch(int(sys.argv[1]), float(sys.argv[2]))
