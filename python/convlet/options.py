"""The keywords that calls share. They are the command line's flags, with underscores.

One that is left out or None has the command line's default. `--no-shuffle` is `shuffle=False`, or
`no_shuffle=True`.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict

if TYPE_CHECKING:
    from convlet.model import Model

PathLike: TypeAlias = str | os.PathLike[str]
#: (channels, height, width), or "3x224x224".
Shape: TypeAlias = str | Sequence[int]
#: A list, or text with commas.
Names: TypeAlias = str | Sequence[str]
Objective: TypeAlias = Literal["classification", "multi-label", "regression"]
Resample: TypeAlias = Literal[
    "nearest", "bilinear", "bicubic", "lanczos", "bilinear-no-antialias", "draft"
]
Strategy: TypeAlias = Literal["batchbald", "bald", "entropy"]
Split: TypeAlias = Literal["train", "validation", "test", "all"]


class DeviceOptions(TypedDict, total=False):
    """Where to run, and within what limits."""

    device: str | None  #: "auto", "cpu", "cuda" or "cuda:N"
    threads: int | None
    memory_limit: int | str | None  #: bytes or "512MiB": of the whole process, or on the card
    workspace_limit: int | str | None
    precision: Literal["fp32", "tf32", "bf16"] | None
    split_batchnorm: bool
    tune: bool
    fuse: bool


class ReadingOptions(DeviceOptions, total=False):
    """How files become images and labels."""

    class_names: Names | None  #: the classes in order, or names for numbered ones
    objective: Objective | None  #: what to predict, where the labels leave doubt
    target: Names | None  #: a table's columns to predict
    label_column: str | int | None
    image_column: str | int | None
    group: str | int | None  #: the column whose samples stay together in every split, or "none"
    group_pattern: str | None  #: the same, by the first capture in each file's name
    input_shape: Shape | None
    resize: Literal["stretch", "crop"] | None
    resample: Resample | None
    invert: bool | None
    skip_bad_files: bool


class ModelOptions(ReadingOptions, total=False):
    """Where a model's first weights come from."""

    weights: PathLike | Model | None  #: a file that `convlet.load` opens, or a state dict's
    pretrained: bool  #: ImageNet weights for a built-in base, which are fetched once
    offline: bool
    head: str | None  #: layers in place of those after the backbone
    freeze: Names | None  #: "backbone", "batchnorm", or layers' names
    normalize: bool
    mean: float | Sequence[float] | None
    std: float | Sequence[float] | None
    seed: int | None


class TrainOptions(ModelOptions, total=False):
    """The recipe."""

    epochs: int | None
    batch_size: int | None
    optimizer: Literal["sgd", "adam", "adamw"] | None
    lr: float | None
    momentum: float | None
    weight_decay: float | None
    schedule: Literal["constant", "cosine", "one-cycle"] | None
    validation_split: float | None
    shuffle: bool
    augment: Names | None  #: from "shift=2,crop=0.6,flip,rotate=10,erase=0.25"
    class_weights: Literal["none", "balanced"] | None
    label_smoothing: float | None
    early_stopping: int | None
    keep_last: bool
    folds: int | None
    members: int | None  #: of a deep ensemble
    checkpoint: PathLike | Literal[False] | None  #: by default beside `output`, if there is one
    resume: bool


class PredictOptions(DeviceOptions, total=False):
    """How a model is run. `mc_samples` stands in each signature."""

    seed: int | None
    batch_size: int | None
    split: Split | None
    ensemble: Sequence[Model | PathLike] | None  #: further models to average with
    calibration: bool
    keep_samples: bool  #: keeps every pass's results
    invert: bool | None
    centring: bool  #: of drawings, for a model of centred glyphs
    skip_bad_files: bool
    target: Names | None  #: if a table has the true values under other names than in training
    label_column: str | int | None
    image_column: str | int | None
    group: str | int | None
    group_pattern: str | None


class ImportOptions(TypedDict, total=False):
    """What a foreign model's file may leave unsaid."""

    pixel_range: tuple[float, float] | None  #: what the network expects for black and white
    mean: float | Sequence[float] | None  #: subtracted after that
    std: float | Sequence[float] | None  #: and divided by
    #: In place of those three, a mode of Keras's preprocess_input.
    preprocess: Literal["tf", "caffe", "torch"] | None
    bgr: bool | None  #: the network expects OpenCV's channel order
    invert: bool | None  #: it expects dark and light swapped
    data: PathLike | None  #: labelled images, on which the usual preparations are tried
    #: What the outputs are: scores for classes, scores for labels, or numbers.
    objective: Literal["classification", "multi-label", "regression"] | None
    class_names: Names | None  #: of the classes, the labels or the targets
    resize: Literal["stretch", "crop"] | None
    resample: Resample | None
    dropout: float | None  #: adds dropout to the head of a model that has none


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those that are set, with each `no_x=True` as `x=False`."""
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
