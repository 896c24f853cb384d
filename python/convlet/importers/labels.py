"""The labels in a container of arrays, as indices into its classes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from convlet._arrays import Array, ArrayLike, as_array
from convlet.errors import InputError, warn


def as_labels(values: ArrayLike) -> Array:
    """Whole numbers or text, one for each image."""
    y = as_array(values)
    if y.ndim == 2 and y.shape[1] == 1:
        y = y[:, 0]
    elif y.ndim == 2 and y.dtype.kind in "uifb":
        if not (((y == 0) | (y == 1)).all() and (y.sum(axis=1) == 1).all()):
            raise InputError("the rows of the labels are not one-hot; give each image one class")
        y = y.argmax(axis=1)
    if y.ndim != 1:
        raise InputError(f"labels cannot have the shape {y.shape}; give one for each image")
    if y.dtype.kind == "O":
        if any(label is None or str(label) in ("nan", "<NA>") for label in y):
            raise InputError("a label is missing; give each image a class, or leave it out")
        y = np.array(y.tolist())
    if y.dtype.kind == "f" and not (np.isfinite(y) & (y == np.floor(y))).all():
        raise InputError("the labels are not all whole numbers; give each image a class")
    return y.astype(np.int64 if y.dtype.kind in "uifb" else str)


def number_classes(
    splits: Sequence[Array], class_names: list[str]
) -> tuple[list[str], list[NDArray[np.int32]]]:
    """The classes, and each split's labels as indices into them. An empty split has no labels."""
    labelled = [y for y in splits if len(y)]
    found = np.unique(np.concatenate(labelled)).tolist() if labelled else []
    names = class_names or [str(label) for label in found]
    if set(map(str, found)) <= set(names):
        places = [names.index(str(label)) for label in found] if class_names else range(len(found))
    elif all(isinstance(label, int) and 0 <= label < len(names) for label in found):
        places = found
    elif len(found) == len(names) and isinstance(found[0], int):
        places = range(len(names))  # as for labels from 1
        warn(
            f"the labels do not start at 0, so {found[0]} is named {names[0]!r}, and so on in order"
        )
    else:
        stray = next(label for label in found[::-1] if str(label) not in names)
        raise InputError(
            f"the label {stray!r} is not among the {len(names)} of class_names; add it"
        )
    table = np.array(places, np.int32)
    return names, [table[np.searchsorted(found, y)] for y in splits]
