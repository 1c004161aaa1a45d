"""A progress bar for Jupyter, whose output is no terminal."""

import html
import sys


def in_notebook() -> bool:
    """Whether this code runs in a Jupyter kernel. IPython is not imported to find out."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


class NotebookBar:
    """One output of the running cell, which is redrawn in place. It needs no widget extension."""

    def __init__(self) -> None:
        from IPython.display import display

        self._handle = display(_bundle(0.0, "starting"), raw=True, display_id=True)

    def show(self, done: float, text: str) -> None:
        """Draw the bar with the fraction `done` filled, and `text` beside it."""
        self._handle.update(_bundle(done, text), raw=True)


def _bundle(done: float, text: str) -> dict[str, str]:
    bar = f'<progress value="{min(done, 1):.4f}" style="width: 16em; vertical-align: middle"></progress>'
    return {"text/html": f'{bar} <span style="white-space: pre">{html.escape(text)}</span>', "text/plain": text}
