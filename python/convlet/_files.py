"""Results that may also go to files."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

from convlet import _core
from convlet._display import in_notebook
from convlet.options import PathLike

Result = TypeVar("Result")


class Report:
    """A call's `report`: True, False or a path. None means True in a notebook."""

    def __init__(
        self, report: bool | PathLike | None, kind: str, inputs: list[Any], overwrite: bool
    ) -> None:
        """A path is checked now, before the work."""
        self.is_wanted = in_notebook() if report is None else bool(report)
        self._path = report if isinstance(report, str | os.PathLike) else None
        self._kind = kind
        if self._path is not None:
            _core.check_output(self._path, kind, inputs, overwrite)

    def save(self, page: str | None) -> None:
        if self._path is not None and page is not None:
            _core.write_output(self._path, self._kind, page.encode(errors="surrogateescape"))


def png_written_by(write: Callable[[str], Result]) -> tuple[bytes, Result]:
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        result = write(path := os.path.join(folder, "picture.png"))
        with open(path, "rb") as file:
            return file.read(), result
