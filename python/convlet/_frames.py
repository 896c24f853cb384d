"""Data frames reach the library as CSV files, so that one reader serves both."""

from __future__ import annotations

import shutil
import tempfile
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from convlet import _core
from convlet._arrays import ArrayLike, as_array, group_names
from convlet._display import data_frame
from convlet.errors import InputError

GROUPS = "groups="


class ScratchTables(str):
    """The path of some tables, which last for as long as this does."""

    folder: Path
    group: str | None = None  #: the column that with_groups added

    def __new__(cls, files: Mapping[str, str]) -> ScratchTables:
        folder = Path(tempfile.mkdtemp(prefix="convlet-"))
        path = super().__new__(cls, folder if len(files) > 1 else folder / next(iter(files)))
        path.folder = folder
        weakref.finalize(path, shutil.rmtree, folder, ignore_errors=True)
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8", newline="")
        return path

    def __reduce__(self) -> tuple[Any, ...]:
        files = {file.name: file.read_bytes().decode() for file in self.folder.iterdir()}
        return ScratchTables, (files,)


def is_frame(values: object) -> bool:
    return hasattr(values, "columns") and hasattr(values, "to_csv")


def is_more_than_numbers(frame: ArrayLike) -> bool:
    """Whether it has text, or a column such as patient_id, which an array would lose."""
    has_text = any(getattr(kind, "kind", "O") not in "uifb" for kind in frame.dtypes)
    return has_text or any(_core.is_group_header(name) for name in column_names(frame))


def with_groups(frame: ArrayLike, groups: ArrayLike) -> ArrayLike:
    """The frame with a column called GROUPS, in place of any that the groups came from."""
    if len(groups) != len(frame):
        raise InputError(f"there are {len(frame)} rows but {len(groups)} groups; give each row one")
    own = [name for name in column_names(groups) if name in frame and frame[name].equals(groups)]
    return frame.drop(columns=own).assign(**{GROUPS: group_names(groups)})


def with_index_of_groups(frame: ArrayLike) -> ArrayLike:
    """A repeating index such as patient_id becomes a column. Anything else stays as it is."""
    for name in frame.index.names if is_frame(frame) else []:
        if isinstance(name, str) and name not in frame and _core.is_group_header(name):
            values = frame.index.get_level_values(name)
            frame = frame.assign(**{name: values}) if values.has_duplicates else frame
    return frame


def as_table(frame: ArrayLike) -> ScratchTables:
    return ScratchTables({"DataFrame.csv": _csv(frame)})


def as_tables(splits: Mapping[str, tuple[ArrayLike, ArrayLike]]) -> tuple[ScratchTables, list[str]]:
    """Of frames and what to predict for their rows. Also gives the names of those columns."""
    files = {}
    names: list[str] = []
    for split, (frame, y) in splits.items():
        if not is_frame(frame):
            raise InputError(f"the {split} rows are no DataFrame, as the training rows are")
        if y is not None:
            values = as_array(y).reshape(len(y), -1)
            if len(values) != len(frame):
                raise InputError(f"the {split} split has {len(frame)} rows but {len(y)} labels")
            names = names or _target_names(y, values.shape[1], frame)
            frame = frame.assign(**dict(zip(names, values.T, strict=False)))
        files["DataFrame.csv" if len(splits) == 1 else f"{split}.csv"] = _csv(frame)
    return ScratchTables(files), names


def column_names(y: ArrayLike) -> list[str]:
    """Of a DataFrame or a Series, if it has any."""
    names = list(y.columns) if is_frame(y) else [getattr(y, "name", None)]
    return [name for name in names if isinstance(name, str)]


def input_names(x: ArrayLike) -> list[str]:
    """Those of a DataFrame, if each column has one of its own."""
    names = column_names(x) if is_frame(x) else []
    return names if names and all(names) and len(set(names)) == x.shape[1] else []


def in_order_of(first: ArrayLike, other: ArrayLike) -> ArrayLike:
    names = input_names(first)
    return (
        other[names]
        if other is not first and names and set(input_names(other)) == set(names)
        else other
    )


def as_frame(row: ArrayLike) -> ArrayLike:
    """One row may come as a Series or a dict. Anything else stays as it is."""
    if isinstance(row, Mapping):
        return data_frame({name: np.atleast_1d(value) for name, value in row.items()})
    return row.to_frame().T if hasattr(row, "to_frame") else row


def _target_names(y: ArrayLike, count: int, frame: ArrayLike) -> list[str]:
    names = column_names(y) or (["y"] if count == 1 else [f"y{i}" for i in range(count)])
    if column_names(y) and (shared := set(names) & set(frame.columns)):
        raise InputError(
            f"the column {min(shared)!r} is both an input and a target; drop it from x"
        )
    return [f"target_{name}" if name in frame.columns else name for name in names]


def _csv(frame: ArrayLike) -> str:
    # A row whose cells are all missing must not pass for a blank line.
    only_gaps = frame.isna().all(axis=1).any()
    return str(frame.to_csv(index=False, na_rep="NA" if only_gaps else ""))
