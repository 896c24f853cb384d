"""Prints the warnings, notes and progress bar that the library words during a call."""

from __future__ import annotations

import re
import shutil
import sys

from convlet._display import in_notebook, printable
from convlet.errors import warn


def _readable(text: str) -> str:
    return printable(re.sub(r"\S*[/\\]convlet-\w+[/\\]DataFrame.csv", "the DataFrame", text))


class Listener:
    """The native module calls these methods. As a context manager, it clears the bar at the end."""

    def __init__(self, quiet: bool = False) -> None:
        self._quiet = quiet
        self._drawn = 0  # the bar's length

    def __enter__(self) -> Listener:
        return self

    def __exit__(self, *error: object) -> None:
        self._clear()

    def warn(self, message: str) -> None:
        self._clear()
        warn(_readable(message))

    def plan(self, message: str) -> None:
        self.note(f"plan    {message}")

    def note(self, line: str) -> None:
        self._clear()
        self._write(_readable(line) + "\n")

    def columns(self) -> int:
        """The room for a progress bar, or 0 if none should be drawn."""
        can_redraw = in_notebook() or (sys.stderr and sys.stderr.isatty())
        return shutil.get_terminal_size().columns if can_redraw else 0

    def draw(self, bar: str) -> None:
        self._write("\r" + printable(bar).ljust(self._drawn))
        self._drawn = len(bar)

    def _clear(self) -> None:
        if self._drawn:
            self._write("\r" + " " * self._drawn + "\r")
        self._drawn = 0

    def _write(self, text: str) -> None:
        # A notebook shows standard error in red.
        if not self._quiet:
            print(text, end="", file=sys.stdout if in_notebook() else sys.stderr, flush=True)
