"""From what Python users hold to the images and labels that the module takes."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from convlet.errors import InputError, OptionError, warn
from convlet.options import Names, Shape

Array: TypeAlias = NDArray[Any]
#: A NumPy array, or anything with DLPack or `__array__`.
ArrayLike: TypeAlias = Any


class Images(NamedTuple):
    pixels: Array  #: contiguous, of four dimensions, and uint8, uint16 or float32
    channels_first: bool


def as_array(values: ArrayLike) -> Array:
    """Without a copy, if they are in the host's memory."""
    if hasattr(values, "detach"):  # PyTorch's, which may be on a card or have a gradient
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() else values
    try:
        only_dlpack = hasattr(values, "__dlpack__") and not hasattr(values, "__array__")
        return np.from_dlpack(values) if only_dlpack else np.asarray(values)
    except (ValueError, TypeError, RuntimeError, BufferError) as error:
        raise InputError(
            f"this {type(values).__name__} is not an array ({error}); give images of one size, "
            "in the host's memory"
        ) from error


def shape_of(shape: Shape) -> tuple[int, int, int]:
    try:
        sizes = shape.lower().split("x") if isinstance(shape, str) else shape
        channels, height, width = map(int, sizes)
        if min(channels, height, width) > 0:
            return channels, height, width
    except (ValueError, TypeError):
        pass
    raise OptionError(f"{shape!r} is not a shape; give channels, height and width, as in 3x224x224")


def names_of(names: Names | None) -> list[str]:
    if isinstance(names, str):
        return [name.strip() for name in names.split(",")]
    return [] if names is None else [str(name) for name in names]


def as_images(
    values: ArrayLike,
    channels_first: bool,
    wanted: tuple[int, int, int] | None = None,
    are_measurements: bool = False,
) -> Images:
    """Many images. `wanted` is the shape that flat rows stand for."""
    x = given = as_array(values)
    if x.dtype.kind not in "uifb":
        raise InputError(
            f"the images are of the type {x.dtype}; give an array of numbers, or for files, the "
            "path of their folder or of a CSV with their names and labels"
        )
    if not 2 <= x.ndim <= 4 or 0 in x.shape[1:]:
        raise InputError(
            f"images cannot have the shape {x.shape}; give (N, H, W), (N, H, W, C) or rows (N, F)"
        )
    c, h, w = wanted or (0, 0, 0)
    if math.prod(x.shape[1:]) == c * h * w and (x.ndim == 2 or (x.ndim == 3 and h == 1)):
        x = x.reshape(len(x), *((c, h, w) if channels_first else (h, w, c)))
    elif x.ndim == 2 and wanted and not (are_measurements and h * w == 1):
        raise InputError(f"the rows have {x.shape[1]} values, but {c}x{h}x{w} takes {c * h * w}")
    elif x.ndim < 4:
        x, channels_first = (x[:, None, None] if x.ndim == 2 else x[..., None]), False
    elif not channels_first and x.shape[1] in (1, 3, c) and x.shape[3] > 4 and x.shape[3] != c:
        raise InputError(
            f"images of the shape {x.shape} seem to have their channels first; "
            "add channels_first=True"
        )

    is_table = are_measurements or (given.ndim == 2 and h * w <= 1)
    if x.dtype.kind == "b" and not is_table:
        x = x * np.uint8(255)
    elif x.dtype.kind in "ui" and x.dtype not in (np.uint8, np.uint16):
        are_bytes = not is_table and x.size > 0 and x.min() >= 0 and x.max() <= 255
        x = x.astype(np.uint8 if are_bytes else np.float32)
    if are_measurements and given.ndim == 2 and h * w == 1:
        x = x.astype(np.float32, copy=False)  # a table's bytes are numbers like any other
    dtype = x.dtype if x.dtype in (np.uint8, np.uint16) else np.dtype(np.float32)
    # A transposed view is often contiguous the other way round.
    other = x.transpose((0, 2, 3, 1) if channels_first else (0, 3, 1, 2))
    if not x.flags.c_contiguous and other.flags.c_contiguous:
        x, channels_first = other, not channels_first
    return Images(np.require(x, dtype, ["C", "A", "E"]), channels_first)


def _is_one_image(shape: tuple[int, ...], wanted: tuple[int, int, int], first: bool) -> bool:
    c, h, w = wanted
    if len(shape) == 2:
        plausible = h * w > 1 and min(shape) >= 8 and max(shape) <= 3 * min(shape)
        return shape[1] != c * h * w and (shape == (h, w) or plausible)
    if len(shape) == 3:
        many = shape[1:] in (((w, c), (c, w)) if h == 1 else ((h, w),))
        channels = shape[0 if first else 2]
        return (channels == c > 1 and h > 1) or (not many and channels in (1, 3, 4))
    return len(shape) == 1


def _from_pillow(image: Any) -> Array:  # noqa: ANN401 (Pillow is optional)
    from PIL import ImageOps

    image = ImageOps.exif_transpose(image)
    if image.mode not in ("L", "RGB", "F", "I;16"):
        has_opacity = image.mode.endswith(("A", "a")) or "transparency" in image.info
        image = image.convert("RGBA" if has_opacity else "RGB")
    return np.atleast_3d(np.asarray(image))[None]


def as_inputs(
    values: ArrayLike, channels_first: bool, wanted: tuple[int, int, int], are_measurements: bool
) -> list[Any]:
    """Paths, or Images. `values` is a path, an array, a Pillow image, or a list of any of those."""
    if isinstance(values, str | os.PathLike):
        return [values]
    if hasattr(values, "getbands"):
        return [as_images(_from_pillow(values), False, wanted, are_measurements)]
    if hasattr(values, "__next__") or getattr(getattr(values, "dtype", None), "kind", "") in (
        "O",
        "U",
    ):
        values = list(values)
    if isinstance(values, list | tuple) and values and not _is_plain_data(values[0]):
        found = [
            one for v in values for one in as_inputs(v, channels_first, wanted, are_measurements)
        ]
        if len({isinstance(one, Images) for one in found}) > 1:
            raise InputError("the list has both paths and arrays; give one kind at a time")
        return found
    x = as_array(values)
    if x.size == 0:
        raise InputError("there are no images; give at least one")
    x = x[None] if _is_one_image(x.shape, wanted, channels_first) else x
    images = as_images(x, channels_first, wanted, are_measurements)
    if not are_measurements:
        warn_if_out_of_range(images)
    return [images]


def _is_plain_data(value: object) -> bool:
    """Whether a list of these is one array: they are numbers, rows or nested lists."""
    return isinstance(value, list | tuple | int | float) or getattr(value, "ndim", 2) < 2


def warn_if_out_of_range(images: Images, is_training: bool = False) -> None:
    """A new model can learn from pixels that are standardized already."""
    if images.pixels.dtype != np.float32:
        return
    some = images.pixels[:64]
    if (peak := some.max(initial=0)) > 16:
        warn(
            f"the images have floats up to {peak:g}, but 1 is white; divide them by 255, or give "
            "them as uint8"
        )
    elif (least := some.min(initial=0)) < -0.25 and not is_training:
        warn(
            f"the images have floats down to {least:g}, but 0 is black and the model scales its "
            "own input; unless it was trained on such floats here, give pixels from 0 to 1"
        )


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
    """The classes, and each split's labels as places among them. An empty split has no labels."""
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


def are_targets(values: ArrayLike) -> bool:
    """Whether they cannot be classes: they have fractions, or are rows that are not one-hot."""
    y = as_array(values)
    if y.dtype.kind not in "uifb" or y.size == 0:
        return False
    if y.ndim == 2 and y.shape[1] > 1:
        return not (((y == 0) | (y == 1)).all() and (y.sum(axis=1) == 1).all())
    return y.dtype.kind == "f" and bool((np.isfinite(y) & (y != np.floor(y))).any())


def as_targets(values: ArrayLike) -> NDArray[np.float32]:
    """A number or a row of them for each sample."""
    y = as_array(values)
    try:
        if y.ndim in (1, 2):
            return np.ascontiguousarray(y, np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"the targets are not all numbers ({error})") from None
    raise InputError(f"targets cannot have the shape {y.shape}; give (N) or (N, targets)")


def group_names(groups: ArrayLike | None) -> list[str]:
    """A name for each sample. None and NaN give an empty one, which is a group of its own."""
    if groups is None:
        return []
    values = np.asarray(groups)
    if values.ndim != 1:
        raise InputError(f"groups has the shape {values.shape}; give one value for each sample")
    return ["" if name in ("None", "nan", "<NA>") else name for name in map(str, values.tolist())]
