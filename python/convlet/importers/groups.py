"""Chooses the groups of imported samples, such as their patients."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, NamedTuple

from convlet import _core
from convlet.errors import InputError

#: By name, the columns that may hold the groups. Each has a value for every sample of all splits.
Columns = dict[str, list[str]]
#: The same, with the value of each image file.
ValuesByFile = dict[str, dict[Path, Any]]


class Groups(NamedTuple):
    source: str  #: the column, array or tag that they come from
    names: list[str]


def words_and_numbers(name: str) -> list[str]:
    """Splits a name such as site_2 or trainPatientID into lower-case words and numbers."""
    return re.findall(r"[^\W_]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", name).lower())


def choose(columns: Columns, wanted: str | None, path: Path) -> Groups | None:
    """The column that the user names, or else one that names a person or a recording."""
    if wanted == "none":
        return None
    if not wanted:
        found = _core.find_group_column(columns)
        return None if found is None else Groups(found, columns[found])
    for name, values in columns.items():
        if words_and_numbers(name) == words_and_numbers(wanted):
            return Groups(name, values)
    raise InputError(
        f"{path} has no column or array {wanted!r} with a value for each sample; choose the groups "
        f"from the ones that it has: {', '.join(list(columns)[:12]) or 'none'}"
    )


def first_that_repeats(columns: Columns) -> Groups | None:
    """The first column in which a value repeats, or else the first column.

    Constant columns are skipped, since an anonymizer may give all files the same id.
    """
    varied = [Groups(name, values) for name, values in columns.items() if len(set(values)) > 1]
    repeating = [g for g in varied if len(set(g.names) - {""}) < len(g.names) - g.names.count("")]
    return next(iter(repeating + varied), None)
