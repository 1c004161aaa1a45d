"""A run's checkpoints/ folder.

step-N.safetensors   everything that a resumed run needs
last.safetensors     the newest policy, and best.safetensors the best, each with its normaliser
policy-N.safetensors a policy that `checkpoint.policies_every` kept
chunks/              the rows of journals (a replay), shared between checkpoints
rank-R/              the checkpoints of another process of the run
"""

import functools
import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from rlrun.errors import Refusal
from rlrun.interfaces import Journal, State
from rlrun.training.tree_file import DamagedFile, load_tree, save_tree

PolicyName = Literal["last", "best"] | int  # the step of one that was kept

_CHUNK_BYTES = 32 * 2**20
_CHUNKS_KEY = "$chunks"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SavedJournal:
    """A journal's pieces, read one at a time so that no second copy of the whole is ever in memory."""

    folder: Path
    chunks: list[State]

    def __iter__(self) -> Iterator[tuple[int, dict[str, np.ndarray]]]:
        return ((chunk["start"], load_tree(self.folder / chunk["file"])) for chunk in self.chunks)


class Checkpoints:
    """Writes and reads a run's checkpoints and policy files, and deletes all but the newest `keep` checkpoints."""

    def __init__(self, folder: Path, keep: int = 2) -> None:
        self.folder = folder
        self.keep = keep
        self.lost: list[str] = []  # what `load` had to leave out
        self._chunk_folder = folder / "chunks"
        self._chunks: dict[str, list[State]] = {}  # on disk, by the journal's place in the state
        self._chunks_of: dict[Path, set[str]] = {}  # by checkpoint

    def save(self, step: int, state: State) -> None:
        """Write a checkpoint. Its chunks go first, so that a crash in between leaves the earlier ones whole."""
        self.folder.mkdir(exist_ok=True)
        path = self.folder / f"step-{step:012d}.safetensors"
        tree = _replace(state, "", lambda node: isinstance(node, Journal), self._write_new_rows)
        save_tree(path, tree)
        self._chunks_of[path] = _chunk_files(tree)
        self._prune(path)

    def save_policy(self, name: PolicyName, policy: State) -> None:
        file_name = f"policy-{name:012d}" if isinstance(name, int) else name
        save_tree(self.folder / f"{file_name}.safetensors", policy)

    def policy_files(self) -> dict[int, Path]:
        """The files of the policies that were saved under their steps."""
        return self._by_step("policy")

    def files_by_step(self) -> dict[int, Path]:
        """For each step whose policy can still be loaded, in order, a file that holds it."""
        files = self.steps() | self.policy_files()
        for path in (self.folder / f"{name}.safetensors" for name in ("last", "best")):
            with suppress(DamagedFile):
                files.setdefault(load_tree(path)["step"], path)
        return dict(sorted(files.items()))

    def _by_step(self, kind: str) -> dict[int, Path]:
        files = self.folder.glob(f"{kind}-{'[0-9]' * 12}.safetensors")
        return {int(path.stem.removeprefix(f"{kind}-")): path for path in files}

    def steps(self) -> dict[int, Path]:
        """The checkpoints' files, by step."""
        return self._by_step("step")

    def exist(self) -> bool:
        return bool(self._newest_first())

    def load(self, latest: int | None = None) -> State | None:
        """The newest checkpoint that is whole, up to step `latest`, or None if none was ever written.

        Checkpoints share their older chunks. If a damaged chunk leaves none whole, it is the newest one, without the
        journal's rows up to that chunk's end. `lost` then says so.
        """
        readable: list[tuple[State, set[str]]] = []
        is_whole = functools.cache(self._is_whole)
        later = {path for step, path in self.steps().items() if latest is not None and step > latest}
        for path in (path for path in self._newest_first() if path not in later):
            try:
                if "weights" in (tree := load_tree(path)):
                    raise DamagedFile(path, "it holds only a policy")
            except DamagedFile as damage:
                log.warning("%s Trying the checkpoint before it.", damage)
                continue
            readable.append((tree, {file for file in _chunk_files(tree) if not is_whole(file)}))
            if not readable[-1][1]:
                return self._reopened(*readable[-1])
        if readable:
            return self._reopened(*readable[0])
        if self.exist():
            raise Refusal(
                f"Every checkpoint in {self.folder} is damaged, so the run cannot go on. "
                "A new run can start from its policy, with init_from=RUN."
            )
        return None

    def load_policy(self, name: PolicyName) -> State:
        """A policy from its own file or, if that is damaged, from the newest whole checkpoint.

        Nothing stands in for the policy of a given step, which must be among `files_by_step`.
        """
        if isinstance(name, int):
            tree = load_tree(self.files_by_step()[name])
            return dict(tree) if "weights" in tree else _policy_in(tree)
        try:
            return dict(load_tree(self.folder / f"{name}.safetensors"))
        except DamagedFile as damage:
            if (state := self.peek()) is None:
                raise Refusal(f"{damage} The run has no other checkpoint.") from None
            log.warning("%s Using the policy in the checkpoint of step %s.", damage, state["collector"]["steps"])
            return _policy_in(state) | (state["best"] if name == "best" and state["best"] else {})

    def peek(self) -> State | None:
        """The newest checkpoint that can be read, without its journals' rows."""
        for path in self._newest_first():
            with suppress(DamagedFile):
                return dict(load_tree(path))
        return None

    def _newest_first(self) -> list[Path]:
        return sorted(self.folder.glob("step-*.safetensors"), reverse=True)

    def _write_new_rows(self, journal: Journal, place: str) -> State:
        chunks = [chunk for chunk in self._chunks.get(place, []) if chunk["stop"] > journal.start]
        rows = max(_CHUNK_BYTES // max(journal.row_bytes, 1), 1)
        for start in range(chunks[-1]["stop"] if chunks else journal.start, journal.stop, rows):
            stop = min(start + rows, journal.stop)
            file = f"{place}-{start}-{stop}.safetensors"
            self._chunk_folder.mkdir(exist_ok=True)
            save_tree(self._chunk_folder / file, journal.read(start, stop))
            chunks.append({"file": file, "start": start, "stop": stop})
        self._chunks[place] = chunks
        return {_CHUNKS_KEY: chunks}

    def _is_whole(self, file: str) -> bool:
        """Damage must show before any state is loaded."""
        try:
            if Path(file).name != file:
                raise DamagedFile(self._chunk_folder / file, "it lies outside the run")
            load_tree(self._chunk_folder / file)
        except DamagedFile as damage:
            log.warning("%s", damage)
            return False
        return True

    def _reopened(self, tree: State, damaged: set[str]) -> State:
        def reopen(node: State, place: str) -> SavedJournal:
            chunks = node[_CHUNKS_KEY]
            if cut := max((count for count, chunk in enumerate(chunks, 1) if chunk["file"] in damaged), default=0):
                file = self._chunk_folder / chunks[cut - 1]["file"]
                self.lost.append(f"The replay goes on without the steps in {file}, and without any older ones.")
                log.warning("%s", self.lost[-1])
            self._chunks[place] = chunks[cut:]
            return SavedJournal(self._chunk_folder, chunks[cut:])

        return dict(_replace(tree, "", _is_chunk_list, reopen))

    def _prune(self, newest: Path) -> None:
        """Delete what no resume will read: old checkpoints, damaged later ones, and half-written files."""
        kept = [path for path in self._newest_first() if path <= newest][: self.keep]
        needed: set[str] = set()
        for path in kept:
            if path not in self._chunks_of:
                try:
                    self._chunks_of[path] = _chunk_files(load_tree(path))
                except DamagedFile:
                    continue
            needed |= self._chunks_of[path]
        for path in set(self._newest_first()) - set(kept):
            path.unlink()
            self._chunks_of.pop(path, None)
        unused = [path for path in self._chunk_folder.glob("*-*-*.safetensors") if path.name not in needed]
        for path in [*unused, *self.folder.glob(".*.partial"), *self._chunk_folder.glob(".*.safetensors.*.partial")]:
            path.unlink()


def _policy_in(checkpoint: State) -> State:
    """The policy that a checkpoint holds, in the form of a policy's own file."""
    step, weights = checkpoint["collector"]["steps"], checkpoint["algorithm"]["policy"]
    return {"spaces": checkpoint["spaces"], "step": step, "weights": weights}


def _is_chunk_list(node: Any) -> bool:
    return isinstance(node, dict) and _CHUNKS_KEY in node


def _chunk_files(tree: State) -> set[str]:
    files: set[str] = set()
    _replace(tree, "", _is_chunk_list, lambda node, _: files.update(chunk["file"] for chunk in node[_CHUNKS_KEY]))
    return files


def _replace(node: Any, place: str, matches: Callable[[Any], bool], by: Callable[[Any, str], Any]) -> Any:
    """A tree of dicts with each node that `matches` replaced."""
    if matches(node):
        return by(node, place)
    if isinstance(node, dict):
        return {key: _replace(child, f"{place}.{key}".lstrip("."), matches, by) for key, child in node.items()}
    return node
