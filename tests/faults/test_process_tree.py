"""Killing a process tree leaves nothing, however fast its members start others."""

import subprocess
import sys
import uuid

import psutil
from commands import wait_for

from rlrun.system.process_tree import ProcessTree

BREEDER = """
import os, time
for _ in range(300):
    if os.fork() == 0:
        break
    time.sleep(0.002)
time.sleep(20)
"""


def running_with(mark):
    found = psutil.process_iter(["cmdline", "status"])
    return [p for p in found if mark in (p.info["cmdline"] or ()) and p.info["status"] != psutil.STATUS_ZOMBIE]


def test_a_process_that_keeps_starting_others_leaves_none():
    mark = uuid.uuid4().hex
    with subprocess.Popen([sys.executable, "-I", "-S", "-c", BREEDER, mark]) as process:
        wait_for(lambda: len(running_with(mark)) > 5)
        ProcessTree(process.pid).kill()
    assert running_with(mark) == []
