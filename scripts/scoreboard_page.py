"""Writes the tables and figures of docs/scores.md from the scoreboard's finished runs."""

import contextlib
import io
import json
import re
import statistics
from collections.abc import Iterator
from pathlib import Path

from pages import DOCS, table, table_line, with_generated
from PIL import Image
from scoreboard_rows import PANELS, ROWS, Panel, Row

from rlrun.cli import main as rlrun_command
from rlrun.storage.folder import RunFolder

PAGE = DOCS / "scores.md"
CPU_FILE = "cpu_seconds.txt"
_HEADER = ("row", "overrides", "score", "mean", "failed", "seeds", "training", "published", "steps", "time", "commit")
_MOST_SEEDS_SHOWN = 5


def write_page(runs: Path) -> None:
    """Rewrite the page from the runs in `runs`. A row whose runs are not all there and finished keeps its line."""
    earlier = _lines_on_the_page()
    PAGE.write_text(with_generated(PAGE, [part for panel in PANELS for part in _section(panel, runs, earlier)]))


def regressions() -> Iterator[str]:
    """A sentence for each row whose score on the page is below the floor in scoreboard_rows.py."""
    lines = _lines_on_the_page()
    for row in ROWS:
        if row.floor is not None and row.name in lines:
            score = lines[row.name].split("**")[1]
            if float(score.replace(",", "")) < row.floor:
                yield f"{row.name} scores {score}, which is below its floor of {row.floor:,g}."


def score_of(row: Row, run: RunFolder) -> float:
    """The score of one seed of a row."""
    if row.score in (summary := run.read_summary()):
        return summary[row.score]
    return [logged[row.score] for logged in run.read_metrics() if row.score in logged][-1]


def _lines_on_the_page() -> dict[str, str]:
    return {line.split("|")[1].strip(): line for line in PAGE.read_text().splitlines() if line.startswith("| ")}


def _section(panel: Panel, runs: Path, earlier: dict[str, str]) -> Iterator[str]:
    finished = {row.name: folders for row in panel.rows if (folders := _finished(row, runs))}
    lines = [_line(row, finished[row.name]) if row.name in finished else earlier.get(row.name) for row in panel.rows]
    yield f"## {panel.title}"
    if panel.note:
        yield panel.note
    if any(lines):
        yield table(_HEADER, filter(None, lines))
    if missing := [row.name for row, line in zip(panel.rows, lines, strict=True) if not line]:
        yield f"Not measured: {', '.join(missing)}."
    figure = DOCS / f"images/scores/{panel.name}.png"
    if panel.by and finished and len(finished) == len(list(filter(None, lines))):
        _compare([folder for folders in finished.values() for folder in folders], f"by={panel.by}", f"plot={figure}")
        Image.open(figure).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(figure, optimize=True)
    if figure.exists():
        yield f"![Learning curves and final scores]({figure.relative_to(DOCS)})"


def _finished(row: Row, runs: Path) -> list[RunFolder]:
    folders = [RunFolder(runs / row.name / str(seed)) for seed in row.each_seed]
    ended = all(run.holds_run() and run.read_summary()["status"] in ("finished", "stopped") for run in folders)
    return folders if ended else []


def _compare(folders: list[RunFolder], *arguments: str) -> dict:
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        if rlrun_command(["compare", *(str(folder.path) for folder in folders), *arguments, "--json"]):
            raise SystemExit("rlrun compare failed.")
    return json.loads(printed.getvalue())


def _line(row: Row, folders: list[RunFolder]) -> str:
    summaries = [folder.read_summary() for folder in folders]
    scores = [score_of(row, folder) for folder in folders]
    score = statistics.mean(scores)
    if row.score == "eval_return":
        (group,) = _compare(folders)["groups"]
        score = group["iqm"]
    seconds = statistics.mean(float((folder.path / CPU_FILE).read_text()) for folder in folders)
    return table_line(
        [
            row.name,
            f"`{row.overrides}`",
            f"**{_number(score)}**",
            _number(statistics.mean(scores)),
            _failures(row, scores),
            _seeds(row, scores),
            _number(statistics.mean(summary["train_return"] for summary in summaries)),
            row.published or "",
            f"{summaries[0]['steps']:,}",
            f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min",
            " ".join(sorted({commit for folder in folders for commit in _commits(folder)})),
        ]
    )


def _failures(row: Row, scores: list[float]) -> str:
    if row.floor is None:
        return ""
    return f"{sum(score < row.floor for score in scores)} of {len(scores)} below {row.floor:,g}"


def _seeds(row: Row, scores: list[float]) -> str:
    if len(scores) > _MOST_SEEDS_SHOWN:
        return f"{row.each_seed[0]} to {row.each_seed[-1]}, the worst: {'; '.join(map(_number, sorted(scores)[:3]))}"
    return f"from {row.each_seed[0]}: " * (row.each_seed[0] > 0) + "; ".join(map(_number, scores))


def _commits(folder: RunFolder) -> Iterator[str]:
    """With a + where there were uncommitted changes, other than to the docs, which this very script rewrites."""
    for file in folder.artifacts.glob("provenance*/git.json"):
        diff = file.with_name("git-diff.txt")
        is_changed = diff.exists() and bool(re.search(rb"^diff --git a/(?!docs/)", diff.read_bytes(), re.MULTILINE))
        yield json.loads(file.read_text())["commit"][:7] + "+" * is_changed


def _number(score: float) -> str:
    return f"{score:,.0f}" if abs(score) >= 50 else f"{score:.3g}"
