"""What produced a run: package versions, the state of the user's checkout, and the user's own modules."""

import itertools
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import threading
import zlib
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from rlrun import passed
from rlrun.storage.folder import RunFolder
from rlrun.system.own_code import code_digests, import_paths, is_installed, may_be_a_strangers

MAX_FILE_BYTES = 1_000_000
_GIT_SECONDS = 10.0
_OWN_PACKAGE = Path(__file__).resolve().parents[1]
_INSTALLED = re.compile(r"(?P<name>[^-]+)-(?P<version>[^-]+)(-.*)?\.(dist|egg)-info")

# A file's content by its path within the record.
Files = dict[str, bytes]


def record_provenance(folder: RunFolder, cwd: Path) -> None:
    """Write artifacts/provenance/. A resume under other conditions adds provenance-2/, and so on."""
    files = _versions() | _git_state(cwd) | _passed_code(cwd) | _user_modules(cwd)
    records = _records(folder)
    if records and _read(records[-1]) == files:
        return
    # Built outside artifacts/, so that neither a crash nor the mirror ever finds half a record.
    partial = folder.path / ".provenance.partial"
    shutil.rmtree(partial, ignore_errors=True)
    for name, content in files.items():
        (partial / name).parent.mkdir(parents=True, exist_ok=True)
        (partial / name).write_bytes(content)
    folder.artifacts.mkdir(exist_ok=True)
    partial.rename(_record(folder, len(records) + 1))


def code_of_run(folder: RunFolder, summary: dict[str, Any], config: dict[str, Any]) -> dict[str, str]:
    """The checksums of the user's modules. Format version 1 recorded none, but kept copies of the modules."""
    if isinstance(summary.get("code"), dict):
        return dict(summary["code"])
    records = _records(folder) if (paths := import_paths(config)) else []
    return code_digests(paths, records[-1] / "modules") if records else {}


def _record(folder: RunFolder, number: int) -> Path:
    return folder.artifacts / ("provenance" if number == 1 else f"provenance-{number}")


def _records(folder: RunFolder) -> list[Path]:
    return list(itertools.takewhile(Path.exists, (_record(folder, number) for number in itertools.count(1))))


def _read(record: Path) -> Files:
    files = (file for file in record.rglob("*") if file.is_file())
    return {file.relative_to(record).as_posix(): file.read_bytes() for file in files}


def _versions() -> Files:
    """Read from the names of the metadata folders: opening each would take a hundred times as long."""
    packages: dict[str, str] = {}
    for entry in filter(os.path.isdir, sys.path):
        for file in Path(entry).glob("*-info"):
            if installed := _INSTALLED.fullmatch(file.name):
                packages.setdefault(installed["name"].lower().replace("_", "-"), installed["version"])
    system = f"# Python {platform.python_version()} on {platform.system()} {platform.machine()}"
    lines = [system, *(f"{name}=={version}" for name, version in sorted(packages.items()))]
    return {"packages.txt": "\n".join(lines).encode() + b"\n"}


def _git_state(cwd: Path) -> Files:
    if may_be_a_strangers(cwd):  # Git runs the programs that a checkout's own settings name.
        return {}
    commit = _git(cwd, "rev-parse", "--verify", "--quiet", "HEAD").decode().strip()
    if not commit:
        return {}
    diff = _git(cwd, "diff", "--no-color", "--no-ext-diff", "--no-textconv", "HEAD", "--")
    if len(diff) > MAX_FILE_BYTES:
        diff = diff[:MAX_FILE_BYTES] + b"\n[The diff is cut here: it is too long.]\n"
    state = json.dumps({"commit": commit, "uncommitted_changes": bool(diff)}, indent=2) + "\n"
    return {"git.json": state.encode()} | ({"git-diff.txt": diff} if diff else {})


def _git(cwd: Path, *args: str) -> bytes:
    """The start of git's output. Empty without git, or outside a checkout."""
    try:
        git = subprocess.Popen(
            ["git", "--no-optional-locks", *args],
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
    except OSError:
        return b""
    assert git.stdout
    timeout = threading.Timer(_GIT_SECONDS, git.kill)
    timeout.start()
    try:
        with git:  # Closing the pipe ends a git that has more to say.
            return git.stdout.read(MAX_FILE_BYTES + 1)
    finally:
        timeout.cancel()


def _user_modules(cwd: Path) -> Files:
    root = cwd.resolve()
    files = {}
    for file in _imported_files():
        is_users = file.is_relative_to(root) and not file.is_relative_to(_OWN_PACKAGE)
        if is_users and file.is_file() and file.stat().st_size <= MAX_FILE_BYTES:
            files[f"modules/{file.relative_to(root).as_posix()}"] = file.read_bytes()
    return files


def _passed_code(cwd: Path) -> Files:
    """The scripts and notebook cells that hold the code of passed objects. They are for reading, and never run."""
    files = {}
    for name, text in passed.current().sources.items():
        file, content = Path(name), text.encode(errors="backslashreplace")
        if len(content) <= MAX_FILE_BYTES and file.is_file() and file.resolve().is_relative_to(cwd.resolve()):
            files[f"modules/{file.resolve().relative_to(cwd.resolve()).as_posix()}"] = content
        elif len(content) <= MAX_FILE_BYTES:
            files[f"passed/{file.stem if file.is_file() else 'cell'}-{zlib.crc32(content):08x}.py"] = content
    return files


def _imported_files() -> Iterator[Path]:
    """The source of each imported module that is neither installed nor a part of Python."""
    own_prefix = f"{_OWN_PACKAGE}{os.sep}"  # In a checkout, resolving rlrun's own paths would be most of the work.
    for module in list(sys.modules.values()):
        if not issubclass(type(module), ModuleType):  # Some objects there only claim to be modules.
            continue
        # Plain attribute access would wake a lazy module.
        name = str(object.__getattribute__(module, "__dict__").get("__file__"))
        if name.endswith(".py") and not (is_installed(name) or name.startswith(own_prefix)):
            yield Path(name).resolve()
