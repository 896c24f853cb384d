"""Arrays and data frames, in the form that the library takes. The library interprets them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from convlet import _core
from convlet._arrays import Array, ArrayLike, as_array, group_names
from convlet._display import data_frame
from convlet.errors import InputError
from convlet.options import Split

SPLITS: tuple[Split, ...] = ("train", "validation", "test")
GROUPS = "groups="  #: the name of the column that holds a frame's `groups=`


class Column(NamedTuple):
    name: str
    kind: Literal["text", "categories", "numbers", "dates"]
    cells: list[bytes] | Array  #: UTF-8, or float64, with dates as seconds since 1970


@dataclass
class Table:
    name: str
    columns: list[Column]


@dataclass
class Memory:
    #: For each of SPLITS: None, a Table, or x, y and the names of the groups.
    splits: list[Any]
    channels_first: bool = False
    target_names: list[str] = field(default_factory=list)
    #: The reading options that name the columns which were added to a Table.
    options: dict[str, Any] = field(default_factory=dict)


def is_frame(values: object) -> bool:
    return hasattr(values, "columns") and hasattr(values, "to_csv")


def is_more_than_numbers(frame: ArrayLike) -> bool:
    """Whether it has text, or a column such as patient_id, which an array would lose."""
    has_text = any(getattr(kind, "kind", "O") not in "uifb" for kind in frame.dtypes)
    return has_text or any(_core.is_group_header(name) for name in _names_of(frame))


def as_frame(row: ArrayLike) -> ArrayLike:
    """A row may come as a Series or a dict, and rows as dicts. Anything else stays as it is."""
    if isinstance(row, list) and row and all(isinstance(one, Mapping) for one in row):
        names = {name: None for one in row for name in one}
        return data_frame({name: [one.get(name) for one in row] for name in names})
    if isinstance(row, Mapping):
        return data_frame({name: np.atleast_1d(value) for name, value in row.items()})
    return row.to_frame().T if hasattr(row, "to_frame") else row


def table_of(frame: ArrayLike) -> Table:
    """A repeating index such as patient_id becomes a column."""
    columns = [_column_of(str(name), values) for name, values in frame.items()]
    for name in frame.index.names:
        if isinstance(name, str) and name not in frame and _core.is_group_header(name):
            values = frame.index.get_level_values(name)
            columns += [_column_of(name, values.to_series())] if values.has_duplicates else []
    return Table("DataFrame", columns)


def table_of_rows(rows: Array) -> Table:
    """A table without a header, whose columns are matched by position."""
    if rows.dtype.kind == "O":
        return Table("array", [_column_of("", data_frame({"": c})[""]) for c in rows.T])
    return Table("array", [Column("", "numbers", np.array(c, np.float64)) for c in rows.T])


def memory_of(splits: Mapping[Split, tuple[Any, ...]], channels_first: bool = False) -> Memory:
    """Each split has x, and y and groups, which may be None."""
    x, y, _ = splits["train"]
    memory = Memory([None] * len(SPLITS), channels_first)
    for split, (rows, answers, groups) in splits.items():
        if is_frame(x) != is_frame(rows):
            raise InputError(f"only one of the train and {split} splits is a DataFrame; give both")
        memory.splits[SPLITS.index(split)] = (
            _labelled_table(rows, answers, groups, memory.options)
            if is_frame(x)
            else (_raw(rows), None if answers is None else _labels(answers), group_names(groups))
        )
    memory.target_names = [] if is_frame(x) else _names_of(y)
    return memory


def _names_of(y: ArrayLike) -> list[str]:
    """The column names of a DataFrame or a Series, if it has any."""
    names: list[Any] = list(y.columns) if is_frame(y) else [getattr(y, "name", None)]
    return names if all(isinstance(name, str) for name in names) else []


def _raw(values: ArrayLike) -> Array:
    """The array is not copied if it is contiguous and in the machine's byte order."""
    x = as_array(values)
    if x.dtype.kind not in "uifb":
        raise InputError(
            f"the images are of the type {x.dtype}; give an array of numbers, or for files, the "
            "path of their folder or of a CSV with their names and labels"
        )
    return np.require(x, np.float64 if x.itemsize > 8 else None, ["C", "A", "E"])


def _labels(values: ArrayLike) -> Array:
    y = as_array(values)
    if y.dtype.kind == "O":
        if any(label is None or str(label) in ("nan", "<NA>") for label in y.flat):
            raise InputError("a label is missing; give each image a class, or leave it out")
        y = np.array(y.tolist())
    if y.dtype.kind in "uifb":
        return _raw(y)
    if y.ndim != 1 and y.shape[1:] != (1,):
        raise InputError(f"names cannot have the shape {y.shape}; give one for each sample")
    return np.ascontiguousarray(y.astype(str).reshape(-1))


def _encoded(cells: ArrayLike) -> list[bytes]:
    return [str(cell).encode("utf-8", "surrogateescape") for cell in cells]


def _column_of(name: str, series: ArrayLike) -> Column:
    if series.dtype.name == "category" and series.dtype.categories.dtype.kind in "Mm":
        series = series.astype(series.dtype.categories.dtype)
    if series.dtype == object:  # as all of a row's cells are, once it is a Series
        series = series.mask(series.isna(), np.nan).infer_objects()
    # Dates with a time zone go as text, which has their offsets.
    kind = "O" if getattr(series.dtype, "tz", None) else getattr(series.dtype, "kind", "O")
    if kind in "Mm":
        zero = np.datetime64(0, "s") if kind == "M" else np.timedelta64(0, "s")
        seconds = (series.to_numpy() - zero) / np.timedelta64(1, "s")
        return Column(name, "dates" if kind == "M" else "numbers", seconds)
    # A double would lose the last digits of a long id.
    if kind == "f" or (kind in "ui" and not (series.dropna().abs() > 2**53).any()):
        return Column(
            name, "numbers", np.ascontiguousarray(series.to_numpy(float, na_value=np.nan))
        )
    cells = _encoded("" if gap else cell for cell, gap in zip(series, series.isna(), strict=True))
    return Column(name, "categories" if series.dtype.name == "category" else "text", cells)


def _labelled_table(
    frame: ArrayLike, y: ArrayLike | None, groups: ArrayLike | None, options: dict[str, Any]
) -> Table:
    """Adds the targets and the groups as columns, and names those in `options`."""
    for what, values in ("labels", y), ("groups", groups):
        if values is not None and len(values) != len(frame):
            raise InputError(f"there are {len(frame)} rows but {len(values)} {what}; give each one")
    own = [name for name in _names_of(groups) if name in frame and frame[name].equals(groups)]
    table = table_of(frame.drop(columns=own) if own else frame)
    if groups is not None:
        table.columns.append(Column(GROUPS, "categories", _encoded(group_names(groups))))
        options["group"] = GROUPS
    if y is None:
        return table

    values = as_array(y).reshape(len(y), -1)
    if shared := set(_names_of(y)) & set(frame.columns):
        raise InputError(
            f"the column {min(shared)!r} is both an input and a target; drop it from x"
        )
    names = _names_of(y) or [
        f"y{i}" if values.shape[1] > 1 else "y" for i in range(values.shape[1])
    ]
    names = options.setdefault("target", [f"{n} (target)" if n in frame else n for n in names])
    if len(names) != values.shape[1]:
        raise InputError(
            f"the splits have {len(names)} and {values.shape[1]} targets; give as many"
        )
    for name, cells in zip(names, values.T, strict=True):
        column = _column_of(name, data_frame({name: cells})[name])
        table.columns.append(
            column._replace(kind="categories") if column.kind == "text" else column
        )
    return table
