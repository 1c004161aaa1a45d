"""What a sweep shows first in MLflow: its verdict, its table of groups, and their curves."""

import json
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from rlrun.errors import Refusal
from rlrun.files import is_inside
from rlrun.storage.folder import RunFolder
from rlrun.tracking.markup import block, figure, table, text
from rlrun.tracking.pages import RunPages, runs_table
from rlrun.tracking.result_page import Result

_MOST_ROWS = 8
_LONGEST_LABEL = 100
_DAMAGE = (OSError, ValueError, LookupError, TypeError, AttributeError, Refusal)


def result_of_sweep(path: Path, status: str, jobs: list[dict[str, Any]], pages: RunPages) -> Result:
    """The result of the sweep in `path`. `jobs` are the summaries of its runs."""
    links = {
        "Table of its runs": runs_table(pages.experiment_id, pages.run_id),
        "Their curves, one by one": runs_table(pages.experiment_id, pages.run_id, charts=True),
    }
    if status == "running":
        return Result(["<p><b>Running.</b> The verdict, the table and the curves come at the end.</p>"], "", [], links)
    comparison = _comparison(path) or ["<p>There is no comparison of these runs.</p>"]
    before = [_winner(RunFolder(path)), *comparison[:2], *_troubles(path, status, jobs)]
    return Result(before, "comparison.png", comparison[2:], links)


def _comparison(path: Path) -> list[str]:
    with suppress(*_DAMAGE):
        return list(_as_blocks(json.loads(_artifact(path, "comparison.json"))))
    with suppress(*_DAMAGE):  # Older sweeps have only the text.
        return [block("pre", text(_artifact(path, "comparison.txt"), 2000))]
    return []


def _artifact(path: Path, name: str) -> str:
    file = RunFolder(path).artifacts / name
    if not is_inside(file, path):  # A folder's links must not get the user's other files sent.
        raise FileNotFoundError(file)
    return file.read_text(encoding="utf-8")


def _as_blocks(comparison: dict[str, Any]) -> Iterator[str]:
    """The verdict, the table, and then the details. `comparison` is what `rlrun compare --json` prints."""
    groups, pairs = comparison["groups"], comparison["pairs"]
    best = groups[0]["label"]
    against_best = {pair["b"]: pair for pair in pairs if pair["a"] == best}
    yield block("p", _verdict(groups, against_best))
    rows = [
        [
            _label(group["label"]),
            text(group["n"]),
            figure(group["iqm"]),
            _interval(group),
            _against(group, against_best),
        ]
        for group in groups[:_MOST_ROWS]
    ]
    yield table(["group", "n", "IQM", "95% interval", "against the first"], rows)
    cut = f" These are the best {_MOST_ROWS} of {len(groups)} groups." if len(groups) > _MOST_ROWS else ""
    yield block("p", f"{text(comparison['scale'])} IQM is the interquartile mean over the seeds.{cut}")
    yield from (block("blockquote", text(flag)) for flag in comparison["flags"])


def _verdict(groups: list[dict[str, Any]], against_best: dict[str, Any]) -> str:
    best, score = _label(groups[0]["label"]), figure(groups[0]["iqm"])
    if len(groups) == 1:
        return f"<b>Score: {score}</b>, the interquartile mean over the seeds."
    beaten = sum(pair["winner"] == groups[0]["label"] for pair in against_best.values())
    if beaten == len(groups) - 1:
        return f"<b>Verdict: {best} is better</b> than {'the other group' if beaten == 1 else 'every other group'}."
    if beaten:
        return f"<b>Verdict: {best} is better than {beaten} of the {len(groups) - 1} other groups.</b>"
    why = "is not shown to beat any other group" if groups[0]["enough_seeds"] else "with too few seeds to tell"
    return f"<b>Verdict: inconclusive.</b> {best} ranks first, but {why}."


def _against(group: dict[str, Any], against_best: dict[str, Any]) -> str:
    if (pair := against_best.get(group["label"])) is None:
        return ""
    verdict = {pair["a"]: "worse", pair["b"]: "better"}.get(pair["winner"], pair["verdict"])
    verdict, _, too_few_seeds = str(verdict).partition(":")  # The column of intervals says so.
    return text(verdict, _LONGEST_LABEL) + ("" if too_few_seeds else f" (p = {pair['p_value']:.2g})")


def _label(label: str) -> str:
    return text(label, _LONGEST_LABEL)


def _interval(group: dict[str, Any]) -> str:
    if group["enough_seeds"]:
        return " to ".join(map(figure, group["ci"]))
    on_one_env, *others = group["envs"].values()
    return "too few seeds" + ("" if others else f": {'; '.join(map(figure, sorted(on_one_env['scores'])))}")


def _winner(folder: RunFolder) -> str:
    """Of a search."""
    with suppress(*_DAMAGE):
        best = folder.read_summary()["best"]
        values = block("code", text(shlex.join(best["overrides"]), 1000))
        return block("p", f"<b>Trial {text(best['trial'])} wins, with {figure(best['score'])}:</b> {values}")
    return ""


def _troubles(path: Path, status: str, jobs: list[dict[str, Any]]) -> Iterator[str]:
    failed, warned = sum(job["status"] == "failed" for job in jobs), sum(bool(job.get("warnings")) for job in jobs)
    for count, what in ((failed, "failed"), (warned, "warned that learning went wrong")):
        if count:
            yield block("blockquote", f"<b>Warning.</b> {count} of {len(jobs)} runs {what}.")
    if status not in ("running", "finished"):
        command = shlex.join(["rlrun", "resume", str(path.resolve())])
        yield block("p", "Run what is left with: " + block("code", text(command, 2000)))
