"""A comparison as text, JSON and CSV."""

import csv
import io
import math
from collections.abc import Iterable
from typing import Any

from rlrun.config.trees import json_safe, written
from rlrun.reports.comparison import Comparison, Estimate, Standing
from rlrun.reports.profiles import profile_of
from rlrun.reports.text import number, printable, table

_LONGEST_LABEL_IN_A_PAIR = 40  # Past it, groups go by their rank.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def as_text(comparison: Comparison) -> str:
    """The comparison as `rlrun compare` prints it: the groups, the pairs and the warnings."""
    labels = [standing.group.label for standing in comparison.standings]
    are_long = max(map(len, labels)) > _LONGEST_LABEL_IN_A_PAIR
    numbers = {label: f"#{rank}" for rank, label in enumerate(labels, start=1)} if are_long else {}
    rows = standing_rows(comparison)
    for row in rows[1:]:
        row[0] = f"{numbers.get(row[0], '')} {row[0]}".lstrip()
    if any(originals := [standing.group.renamed_from or "" for standing in comparison.standings]):
        rows = [[*row, original] for row, original in zip(rows, ["settings", *originals], strict=True)]
    standings = f"{printable(describe_scale(comparison))}\n{table(rows)}"
    pairs = table(pair_rows(comparison, numbers)) if comparison.pairs else ""
    flags = "\n".join(f"! {printable(flag)}" for flag in comparison.flags)
    return "\n\n".join(filter(None, [standings, pairs, flags]))


def pair_rows(comparison: Comparison, short_names: dict[str, str] | None = None) -> list[list[str]]:
    """The cells of the table of pairs, headings first."""
    rows = [["A", "B", "P(A beats B)", "p-value", "verdict"]]
    for pair in comparison.pairs:
        names = [(short_names or {}).get(side.group.label, side.group.label) for side in (pair.first, pair.second)]
        verdict = f"{names[pair.winner is pair.second]} is better" if pair.winner else pair.verdict
        rows.append([*names, f"{pair.probability:.2f}", f"{pair.p_value:.2g}", verdict])
    return rows


def standing_rows(comparison: Comparison) -> list[list[str]]:
    """The cells of the table of groups, headings first. Normalised scores have each env's raw IQM beside them."""
    pooled_envs, counts_steps = list(comparison.ranges or ()), comparison.ranking.counts_steps
    rows = [["group", "n", *["got there"] * counts_steps, "IQM", "95% interval", *pooled_envs]]
    for standing in comparison.standings:
        overall = standing.overall
        counts = [str(overall.n), *[str(overall.n - overall.missed)] * counts_steps]
        estimate = [_figure(overall.iqm, overall.is_lower_bound), _interval_cell(standing)]
        rows.append([standing.group.label, *counts, *estimate, *(_env_cell(standing, env) for env in pooled_envs)])
    return rows


def _interval_cell(standing: Standing) -> str:
    overall = standing.overall
    if standing.has_enough_seeds and (ci := overall.ci):
        return f"[{_figure(ci[0], overall.missed == overall.n)}, {_figure(ci[1], overall.missed > 0)}]"
    if len(standing.scores) > 1:
        return "too few seeds"
    return f"too few seeds: {_seeds(standing.strata[0], *standing.missed.values())}"


def _env_cell(standing: Standing, env: str) -> str:
    if (estimate := standing.by_env.get(env)) is None:
        return "-"
    shows_seeds = not standing.has_enough_seeds and estimate.n > 1
    seeds = f" ({_seeds(standing.scores[env], standing.missed[env])})" if shows_seeds else ""
    return _figure(estimate.iqm, estimate.is_lower_bound) + seeds


def _seeds(scores: Iterable[float], missed: Iterable[bool]) -> str:
    return "; ".join("never" if never else number(score) for score, never in sorted(zip(scores, missed, strict=True)))


def _figure(value: float, is_lower_bound: bool) -> str:
    return number(value) + ("+" if is_lower_bound else "")


def describe_scale(comparison: Comparison) -> str:
    """Sentences that say what the scores are, and how they were normalised if they were."""
    ranking = comparison.ranking
    if comparison.ranges is None:
        return f"Scores are {ranking.description} on {', '.join(comparison.envs)}. {ranking.note}".strip()
    ends = ("best", "worst") if ranking.lower_is_better else ("worst", "best")
    own_range = "0 is the {} seed compared here and 1 the {}".format(*ends)
    meaning = comparison.references.meaning if comparison.references else own_range
    ranges = ", ".join(f"{env} {number(low)} to {number(high)}" for env, (low, high) in comparison.ranges.items())
    return f"Scores are {ranking.description}, normalised: on each env {meaning} ({ranges}). {ranking.note}".strip()


def _plain(estimate: Estimate, comparison: Comparison) -> dict[str, Any]:
    plain = {"n": estimate.n, "iqm": estimate.iqm, "ci": list(estimate.ci or (None, None))}
    return plain | _arrivals(estimate, comparison)


def _arrivals(estimate: Estimate, comparison: Comparison) -> dict[str, Any]:
    arrivals = {"reached": estimate.n - estimate.missed, "iqm_is_lower_bound": estimate.is_lower_bound}
    return arrivals if comparison.ranking.counts_steps else {}


def _plain_scores(standing: Standing, env: str) -> list[float | None]:
    scores = zip(standing.scores[env].tolist(), standing.missed[env], strict=True)
    return [None if never else score for score, never in scores]


def _plain_profile(standing: Standing, comparison: Comparison) -> dict[str, list[float]]:
    profile = profile_of(comparison, standing, with_band=False)
    return {"thresholds": profile.thresholds.tolist(), "shares": profile.shares.tolist()}


def as_json(comparison: Comparison) -> dict[str, Any]:
    """The document that `rlrun compare --json` prints."""
    groups = [
        {
            "label": standing.group.label,
            "settings": {key: json_safe(value) for key, value in standing.group.settings.items()},
            "runs": len(standing.group.runs),
            **_plain(standing.overall, comparison),
            "enough_seeds": standing.has_enough_seeds,
            "envs": {
                env: _plain(raw, comparison) | {"scores": _plain_scores(standing, env)}
                for env, raw in standing.by_env.items()
            },
            "profile": _plain_profile(standing, comparison),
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
    score = {"score": comparison.ranking.name, "lower_is_better": comparison.ranking.lower_is_better}
    return {"groups": groups, "pairs": pairs, **score, **scale, "flags": comparison.flags}


def as_records(comparison: Comparison) -> list[dict[str, Any]]:
    """A dict for each group, from which a DataFrame can be made."""
    records = []
    for standing in comparison.standings:
        group, overall = standing.group, standing.overall
        low, high = overall.ci if overall.ci and standing.has_enough_seeds else (math.nan, math.nan)
        estimate = {"n": overall.n, "iqm": overall.iqm, "ci_low": low, "ci_high": high} | _arrivals(overall, comparison)
        raw = {env: each.iqm for env, each in standing.by_env.items()} if comparison.ranges else {}
        scores = [score for env in standing.scores for score in _plain_scores(standing, env)]
        row = {"group": group.label, "runs": len(group.runs), **estimate, **group.settings, **raw, "scores": scores}
        records.append(row)
    return records


def as_csv(comparison: Comparison) -> str:
    """A row for each group on each env, and for each group over all envs where those were pooled."""
    keys = list(dict.fromkeys(key for standing in comparison.standings for key in standing.group.settings))
    arrivals = _arrivals(comparison.standings[0].overall, comparison)
    rows: list[list[Any]] = [["group", "env", "n", "iqm", "ci_low", "ci_high", *arrivals, *keys]]
    for standing in comparison.standings:
        estimates = ({"all, normalised": standing.overall} if comparison.ranges else {}) | standing.by_env
        settings = [standing.group.settings.get(key) for key in keys]
        for env, estimate in estimates.items():
            figures = [estimate.n, estimate.iqm, *(estimate.ci or (None, None))]
            rows.append([standing.group.label, env, *figures, *_arrivals(estimate, comparison).values(), *settings])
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
