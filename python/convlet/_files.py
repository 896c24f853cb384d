"""Results that may also go to files."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

from convlet import _core
from convlet._display import in_notebook
from convlet.options import PathLike

Result = TypeVar("Result")


def wants_report(report: bool | PathLike | None, inputs: list[Any]) -> bool:
    """None means yes in a notebook. A path is checked now, before the work."""
    if isinstance(report, str | os.PathLike):
        _core.check_output(report, inputs)
    return in_notebook() if report is None else bool(report)


def save_report(report: bool | PathLike | None, page: str | None) -> None:
    if isinstance(report, str | os.PathLike) and page is not None:
        _core.replace_file(report, page.encode(errors="surrogateescape"))


def png_written_by(write: Callable[[str], Result]) -> tuple[bytes, Result]:
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        result = write(path := os.path.join(folder, "picture.png"))
        with open(path, "rb") as file:
            return file.read(), result
