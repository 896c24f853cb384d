"""The tasks: their nouns for messages, and detecting them from labels."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from convlet._arrays import Array
from convlet.errors import InputError, OptionError

#: What each task predicts, in the singular and the plural.
NOUNS = {
    "classification": ("class", "classes"),
    "multi-label": ("label", "labels"),
    "regression": ("target", "targets"),
    "segmentation": ("class", "classes"),
}


def check(objective: str | None) -> None:
    if objective not in (None, *NOUNS):
        raise OptionError(f"the objective cannot be {objective!r}; give one of {', '.join(NOUNS)}")


def counted(count: int, objective: str) -> str:
    return f"{count} {NOUNS[objective][count != 1]}"


def of_labels(splits: Sequence[Array], given: str | None) -> str:
    """Whole numbers, text and one-hot rows are classes. An empty split has no labels."""
    labelled = [y for y in splits if len(y)]
    if len({y.shape[1:] for y in labelled}) > 1:
        if given in (None, "classification"):  # one-hot rows beside numbers
            return "classification"
        raise InputError("the labels have another shape in each split; make them alike")
    y = np.concatenate(labelled or [np.empty(0)])
    are_numbers = y.dtype.kind in "biuf"
    if given not in (None, "classification") and not (are_numbers and len(y)):
        raise InputError(f"{given} needs labels that are numbers; name them with label_column")
    if given or not are_numbers:
        return given or "classification"
    if (y[np.isfinite(y)] % 1).any():
        return "regression"
    if y.ndim == 1:
        return "classification"
    if not np.isin(y, (0, 1)).all():
        raise InputError(
            "the labels are rows of whole numbers other than 0 and 1; if they are numbers to "
            "predict, add objective='regression'"
        )
    return "classification" if (y.sum(axis=1) == 1).all() else "multi-label"
