"""The HTML in which a run or a sweep shows its result.

An MLflow description is Markdown, but what stands inside a block of HTML is not read as such. So each block is one
line of HTML, and in it a user's text needs no more than HTML's own escapes to stay text.
"""

import html
from collections.abc import Iterable, Sequence


def text(value: object, longest: int = 600) -> str:
    """A value as text within a block: cut to a length, with its control characters spelled out."""
    plain = str(value)
    plain = plain if len(plain) <= longest else f"{plain[: longest - 1]}…"
    shown = "".join(c if c.isprintable() or c == "\n" else c.encode("unicode_escape").decode() for c in plain)
    return html.escape(shown, quote=False).replace("\n", "<br>")


def figure(value: object) -> str:
    """A score with four significant digits. Whatever a damaged file holds in its place is a dash."""
    if not isinstance(value, int | float):
        return "-"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def block(tag: str, content: str) -> str:
    """Markup within a tag, or nothing if there is none."""
    return content and f"<{tag}>{content}</{tag}>"


def link(label: str, target: str) -> str:
    """A link whose label is markup."""
    return f'<a href="{html.escape(target)}">{label}</a>'


def image(source: str) -> str:
    """An image in a paragraph of its own."""
    return f'<p><img src="{html.escape(source)}"></p>'


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table whose cells are markup. A description takes no style, so spaces keep its columns apart."""

    def row(tag: str, cells: Sequence[str]) -> str:
        return block("tr", "".join(f"<{tag}>{cell}&emsp;</{tag}>" for cell in cells))

    return block("table", row("th", header) + "".join(row("td", cells) for cells in rows))
