"""The keywords that calls share. They are the command line's flags, with underscores.

A keyword that is left out or None has the command line's default. `--no-shuffle` is `shuffle=False`
or `no_shuffle=True`. A list may be a sequence or text with commas, and `weights` may be a `Model`.

`train` also takes `checkpoint`: a path or False, by default beside `output`. Calls that predict
also take `ensemble`, a list of further models to average with, and `keep_samples`, which keeps the
result of every pass.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

from convlet import _core

PathLike: TypeAlias = str | os.PathLike[str]
#: (channels, height, width), or "3x224x224".
Shape: TypeAlias = str | Sequence[int]
#: A list, or text with commas.
Names: TypeAlias = str | Sequence[str]
Objective: TypeAlias = Literal["classification", "multi-label", "regression", "segmentation"]
Resample: TypeAlias = Literal[
    "nearest", "bilinear", "bicubic", "lanczos", "bilinear-no-antialias", "draft"
]
Strategy: TypeAlias = Literal["batchbald", "bald", "entropy"]
Split: TypeAlias = Literal["train", "validation", "test", "all"]


#: The value of a keyword below. The library checks it against its table of options.
Keyword: TypeAlias = Any


def keywords_in(group: str) -> set[str]:
    """The names of the table's options under one heading, such as "Data"."""
    return set(_core.option_groups[group])


def _reference() -> str:
    lines = []
    for group, descriptions in _core.option_groups.items():
        lines += ["", f"{group}:", *(f"    {name}: {text}" for name, text in descriptions.items())]
    return "\n".join(lines)


__doc__ = (__doc__ or "") + _reference()


class ImportOptions(TypedDict, total=False):
    """How a foreign model expects its input, where its file does not say."""

    pixel_range: tuple[float, float] | None  #: what the network expects for black and white
    mean: float | Sequence[float] | None  #: subtracted after that
    std: float | Sequence[float] | None  #: and divided by
    #: In place of those three, a mode of Keras's preprocess_input.
    preprocess: Literal["tf", "caffe", "torch"] | None
    bgr: bool | None  #: the network expects OpenCV's channel order
    invert: bool | None  #: it expects dark and light swapped
    data: PathLike | None  #: labelled images, on which the usual preparations are tried
    #: What the outputs are: scores for classes, scores for labels, numbers, or a mask.
    objective: Objective | None
    class_names: Names | None  #: of the classes, the labels or the targets
    resize: Literal["stretch", "crop"] | None
    resample: Resample | None
    dropout: float | None  #: adds dropout to the head of a model that has none


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that are set, with each `no_x=True` as `x=False`."""
    result = {}
    for name, value in options.items():
        if name.startswith("no_") and value:
            result[name.removeprefix("no_")] = False
        elif value is not None and not name.startswith("no_"):
            result[name] = value
    return result


def refuse_unknown(unknown: Mapping[str, Any], known: Sequence[str]) -> None:
    import difflib

    name = next(iter(unknown))
    others = {"learning_rate": "lr", "callbacks": "on_epoch", "verbose": "quiet"}
    if name == "validation_data":
        raise TypeError(
            "validation images go in the data: Dataset.from_arrays(x, y, validation=(x2, y2))"
        )
    nearest = others.get(name) or next(iter(difflib.get_close_matches(name, known)), None)
    fix = f"did you mean {nearest}?" if nearest else f"it takes {', '.join(known)}"
    raise TypeError(f"this call has no option {name!r}; {fix}")
