"""Turns what the library tells during a call into warnings, notes and a progress bar."""

from __future__ import annotations

import re
import shutil
import sys
import time

from convlet._display import in_notebook, printable
from convlet.errors import warn
from convlet.results import Start


class Listener:
    """The module calls these methods. As a context manager, it clears the bar at the end."""

    def __init__(self, quiet: bool = False) -> None:
        self._quiet = quiet
        self._drawn = 0  # the bar's length
        self._start: Start | None = None
        self._started_at = 0.0

    def __enter__(self) -> Listener:
        return self

    def __exit__(self, *error: object) -> None:
        self._clear()

    def warn(self, message: str) -> None:
        self._clear()
        warn(printable(re.sub(r"\S*[/\\]convlet-\w+[/\\]DataFrame.csv", "the DataFrame", message)))

    def plan(self, message: str) -> None:
        self.note(f"plan    {message}")

    def note(self, line: str) -> None:
        self._clear()
        self._write(printable(line) + "\n")

    def loading(self, task: str, done: int, total: int, in_bytes: bool) -> None:
        unit, scale = (" MiB", 2**20) if in_bytes else ("", 1)
        of = f" of {total // scale:,}" if total else ""
        self._draw(task, done / total if total else 0, f"{done // scale:,}{of}{unit}")

    def start(self, start: Start) -> None:
        self._start, self._started_at = start, time.monotonic()

    def step(self, epoch: int, images: int, loss: float) -> None:
        if (start := self._start) is None:
            return
        done = (epoch - 1) * start.training_images + images
        speed = max(done - start.images_done, 1) / (time.monotonic() - self._started_at)
        minutes, seconds = divmod(int((start.epochs * start.training_images - done) / speed), 60)
        self._draw(
            f"epoch {epoch}/{start.epochs}",
            images / start.training_images,
            f"loss {loss:.4f}  {speed:,.0f} images/s  {minutes}:{seconds:02} left",
        )

    def _draw(self, before: str, share: float, after: str) -> None:
        if not in_notebook() and not (sys.stderr and sys.stderr.isatty()):
            return
        line = printable(f"{before} [{'#' * round(20 * min(share, 1)):.<20}] {after}")
        line = line[: shutil.get_terminal_size().columns - 1]  # or it could not be redrawn
        self._write("\r" + line.ljust(self._drawn))
        self._drawn = len(line)

    def _clear(self) -> None:
        if self._drawn:
            self._write("\r" + " " * self._drawn + "\r")
        self._drawn = 0

    def _write(self, text: str) -> None:
        # A notebook shows standard error in red.
        if not self._quiet:
            print(text, end="", file=sys.stdout if in_notebook() else sys.stderr, flush=True)
