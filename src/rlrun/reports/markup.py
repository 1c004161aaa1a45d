"""A comparison as Markdown and as LaTeX, in which nothing that a user wrote is markup."""

import re
from collections.abc import Callable, Sequence

from rlrun.reports.comparison import Comparison
from rlrun.reports.tables import describe_scale, pair_rows, standing_rows
from rlrun.reports.text import printable

Rows = Sequence[Sequence[str]]

_MOST_ENVS_ACROSS = 5
# An underscore inside a word is no emphasis. The last two would make links of addresses.
_MARKDOWN_MARKS = re.compile(r"[\\`*\[\]|#&<>~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//|\w+:)|(?<=www)\.", re.IGNORECASE)
_LATEX = {mark: f"\\{mark}" for mark in "{}$&#%_"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}",
    # At the start of a row, these would be read as arguments of the line break before it.
    "[": "{[}",
    "*": "{*}",
}
_MINUS_SIGN = re.compile(r"(?:^|(?<=[ (])|(?<=\{\[\}))-(?=\d)")


def escape_markdown(text: str) -> str:
    """Text that Markdown shows as it is, inside a table too. Not every dialect takes a backslash before every mark."""
    return _MARKDOWN_MARKS.sub(lambda m: f"\\{m[0]}" if m[0] in "\\`*_[]|#" else f"&#{ord(m[0])};", printable(text))


def escape_latex(text: str) -> str:
    """Text that LaTeX prints as it is, with no package."""
    escaped = "".join(_LATEX.get(character, character) for character in printable(text))
    return _MINUS_SIGN.sub("$-$", re.sub(r"([-,])(?=\1)", r"\1{}", escaped))  # Two of those make a ligature.


def as_markdown(comparison: Comparison) -> str:
    """The whole report: what the scores are, the table of groups, that of the pairs, and the warnings."""
    blocks = [escape_markdown(describe_scale(comparison)), markdown_table(_fitted_rows(comparison))]
    if comparison.pairs:
        blocks.append(markdown_table(pair_rows(comparison)))
    blocks.append("\n".join(f"- {escape_markdown(flag)}" for flag in comparison.flags))
    return "\n\n".join(filter(None, blocks)) + "\n"


def markdown_table(rows: Rows) -> str:
    """A table whose first row is its headings."""
    headings, *body = (f"| {line} |" for line in _lines(rows, escape_markdown, " | "))
    return "\n".join([headings, "|---" * len(rows[0]) + "|", *body])


def as_latex(comparison: Comparison) -> str:
    """The table of groups as a `tabular` to `\\input`. The rest of the report is in comments, for the caption."""
    rows = _fitted_rows(comparison)
    verdicts = [f"{a} against {b}: P = {p}, p-value {level}, {what}." for a, b, p, level, what in pair_rows(comparison)]
    notes = [r"Needs \usepackage{booktabs}.", describe_scale(comparison), *verdicts[1:], *comparison.flags]
    headings, *body = (rf"{line} \\" for line in _lines(rows, escape_latex, " & "))
    lines = [
        *(f"% {printable(note)}" for note in notes),
        rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}",
        *(r"\toprule", headings, r"\midrule", *body, r"\bottomrule"),
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _fitted_rows(comparison: Comparison) -> Rows:
    """A row for each group or, where the envs would not fit across a page, a column for each."""
    rows, envs = standing_rows(comparison), len(comparison.ranges or ())
    return list(zip(*rows, strict=True)) if envs > max(_MOST_ENVS_ACROSS, len(comparison.standings)) else rows


def _lines(rows: Rows, escape: Callable[[str], str], separator: str) -> list[str]:
    return [separator.join(map(escape, row)) for row in rows]
