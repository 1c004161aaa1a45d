"""The quick way in and out of a process loses nothing of the user's."""

import subprocess
import sys

import pytest

# A class refers to itself, so only the garbage collector can destroy it, and with it the file.
KEEPS_A_FILE = """
class Diary:
    file = open("diary.txt", "w")
    file.write("written")
"""
SCRIPT = """
import atexit, gc, sys, types
from rlrun.system.garbage import importing_torch, skip_teardown

with importing_torch():
    assert not gc.isenabled()
    sys.modules["torch"] = types.ModuleType("torch")
assert gc.isenabled() and not gc.get_freeze_count()
{imports}
atexit.register(lambda: print(gc.get_freeze_count() > 0))
atexit.register(skip_teardown)
"""


@pytest.mark.parametrize("own_code", [False, True])
def test_teardown_is_skipped_only_without_code_of_the_users(tmp_path, own_code):
    (tmp_path / "diary.py").write_text(KEEPS_A_FILE)
    script = SCRIPT.format(imports="import diary" if own_code else "")
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed == f"{not own_code}\n"
    assert not own_code or (tmp_path / "diary.txt").read_text() == "written"
