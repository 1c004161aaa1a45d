"""A comparison as text, JSON and CSV."""

import csv
import io
import math
from typing import Any

from rlrun.config.trees import json_safe, written
from rlrun.reports.comparison import Comparison, Estimate
from rlrun.reports.text import number, printable, table

_LONGEST_LABEL_IN_A_PAIR = 40  # Past it, groups go by their rank.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def as_text(comparison: Comparison) -> str:
    """The comparison as `rlrun compare` prints it: the groups, the pairs and the warnings."""
    labels = [standing.group.label for standing in comparison.standings]
    are_long = max(map(len, labels)) > _LONGEST_LABEL_IN_A_PAIR
    numbers = {label: f"#{rank}" for rank, label in enumerate(labels, start=1)} if are_long else {}
    flags = "\n".join(f"! {printable(flag)}" for flag in comparison.flags)
    return "\n\n".join(filter(None, [_standings(comparison, numbers), _pairs(comparison, numbers), flags]))


def _pairs(comparison: Comparison, numbers: dict[str, str]) -> str:
    rows = [["A", "B", "P(A beats B)", "p-value", "verdict"]]
    for pair in comparison.pairs:
        names = [numbers.get(side.group.label, side.group.label) for side in (pair.first, pair.second)]
        verdict = f"{names[pair.winner is pair.second]} is better" if pair.winner else pair.verdict
        rows.append([*names, f"{pair.probability:.2f}", f"{pair.p_value:.2g}", verdict])
    return table(rows) if comparison.pairs else ""


def _standings(comparison: Comparison, numbers: dict[str, str]) -> str:
    pooled_envs = list(comparison.ranges or ())
    rows = [["group", "n", "IQM", "95% interval", *pooled_envs]]
    for standing in comparison.standings:
        overall, by_env = standing.overall, standing.by_env
        interval = f"[{number(overall.ci[0])}, {number(overall.ci[1])}]" if overall.ci else "-"
        raw = [number(by_env[env].iqm if env in by_env else None) for env in pooled_envs]
        name = f"{numbers.get(standing.group.label, '')} {standing.group.label}".lstrip()
        rows.append([name, str(overall.n), number(overall.iqm), interval, *raw])
    return f"{printable(describe_scale(comparison))}\n{table(rows)}"


def describe_scale(comparison: Comparison) -> str:
    """A sentence that says what the scores are, and how they were normalised if they were."""
    if comparison.ranges is None:
        score = ("minus " if comparison.scores_are_negated else "") + comparison.scored_by.description
        return f"Scores are {score} on {', '.join(comparison.envs)}."
    ranges = ", ".join(f"{env} {number(low)} to {number(high)}" for env, (low, high) in comparison.ranges.items())
    return f"Scores are normalised: on each env 0 is the worst seed compared here and 1 the best ({ranges})."


def _plain(estimate: Estimate) -> dict[str, Any]:
    return {"n": estimate.n, "iqm": estimate.iqm, "ci": list(estimate.ci or (None, None))}


def as_json(comparison: Comparison) -> dict[str, Any]:
    """The document that `rlrun compare --json` prints."""
    groups = [
        {
            "label": standing.group.label,
            "settings": {key: json_safe(value) for key, value in standing.group.settings.items()},
            "runs": len(standing.group.runs),
        }
        | _plain(standing.overall)
        | {
            "envs": {
                env: _plain(raw) | {"scores": standing.scores[env].tolist()} for env, raw in standing.by_env.items()
            }
        }
        for standing in comparison.standings
    ]
    pairs = [
        {
            "a": pair.first.group.label,
            "b": pair.second.group.label,
            "probability": pair.probability,
            "p_value": pair.p_value,
            "winner": pair.winner and pair.winner.group.label,
            "verdict": pair.verdict,
        }
        for pair in comparison.pairs
    ]
    scale = {"scale": describe_scale(comparison), "normalization": comparison.ranges}
    return {"groups": groups, "pairs": pairs, **scale, "flags": comparison.flags}


def as_records(comparison: Comparison) -> list[dict[str, Any]]:
    """A dict for each group, from which a DataFrame can be made."""
    records = []
    for standing in comparison.standings:
        group, overall = standing.group, standing.overall
        low, high = overall.ci or (math.nan, math.nan)
        estimate = {"n": overall.n, "iqm": overall.iqm, "ci_low": low, "ci_high": high}
        records.append({"group": group.label, "runs": len(group.runs), **estimate, **group.settings})
    return records


def as_csv(comparison: Comparison) -> str:
    """A row for each group on each env, and for each group over all envs where those were pooled."""
    keys = list(dict.fromkeys(key for standing in comparison.standings for key in standing.group.settings))
    rows: list[list[Any]] = [["group", "env", "n", "iqm", "ci_low", "ci_high", *keys]]
    for standing in comparison.standings:
        estimates = ({"all, normalised": standing.overall} if comparison.ranges else {}) | standing.by_env
        settings = [standing.group.settings.get(key) for key in keys]
        for env, estimate in estimates.items():
            rows.append(
                [standing.group.label, env, estimate.n, estimate.iqm, *(estimate.ci or (None, None)), *settings]
            )
    return csv_text(rows)


def csv_text(rows: list[list[Any]]) -> str:
    """Rows as CSV, with any text that a spreadsheet would run as a formula escaped."""
    text = io.StringIO()
    csv.writer(text).writerows([map(_cell, row) for row in rows])
    return text.getvalue()


def _cell(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text as a formula. Numbers stay numbers."""
    if value is None or type(value) in (int, float):
        return value
    text = written(value)
    return f"'{text}" if text.lstrip(" ").startswith(_FORMULA_STARTS) else text
