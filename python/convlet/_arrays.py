"""Converts arrays, tensors and Pillow images to the images that the native module takes."""

from __future__ import annotations

import math
import os
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from convlet.errors import InputError, OptionError
from convlet.options import Names, Shape

Array: TypeAlias = NDArray[Any]
#: A NumPy array, or anything with DLPack or `__array__`.
ArrayLike: TypeAlias = Any


class Images(NamedTuple):
    pixels: Array  #: contiguous, of four dimensions, and uint8, uint16 or float32
    channels_first: bool


def as_array(values: ArrayLike) -> Array:
    """Converts to NumPy, without a copy if the values are in host memory."""
    if hasattr(values, "detach"):  # PyTorch's, which may be on a GPU or have a gradient
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() else values
    if np.ma.is_masked(values):  # a masked cell is a missing one
        values = values.astype(float if values.dtype.kind in "uifb" else object).filled(np.nan)
    try:
        only_dlpack = hasattr(values, "__dlpack__") and not hasattr(values, "__array__")
        x = np.from_dlpack(values) if only_dlpack else np.asarray(values)
        return x.astype(x.dtype.newbyteorder("="), copy=False)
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


def as_images(values: ArrayLike, channels_first: bool, wanted: tuple[int, int, int]) -> Images:
    """Many images, for a model of the shape `wanted`. Their numbers stay as they are."""
    x = as_array(values)
    if x.dtype.kind not in "uifb":
        raise InputError(
            f"the images are of the type {x.dtype}; give an array of numbers, or for files, the "
            "path of their folder or of a CSV with their names and labels"
        )
    if not 2 <= x.ndim <= 4 or 0 in x.shape[1:]:
        raise InputError(
            f"images cannot have the shape {x.shape}; give (N, H, W), (N, H, W, C) or rows (N, F)"
        )
    c, h, w = wanted
    if math.prod(x.shape[1:]) == c * h * w and (x.ndim == 2 or (x.ndim == 3 and h == 1)):
        x = x.reshape(len(x), *((c, h, w) if channels_first else (h, w, c)))
    elif x.ndim == 2 and h * w > 1:
        raise InputError(f"the rows have {x.shape[1]} values, but {c}x{h}x{w} takes {c * h * w}")
    elif x.ndim < 4:
        x, channels_first = (x[:, None, None] if x.ndim == 2 else x[..., None]), False
    elif not channels_first and x.shape[1] in (1, 3, c) and x.shape[3] > 4 and x.shape[3] != c:
        channels_first = True

    dtype = x.dtype if x.dtype in (np.uint8, np.uint16) else np.dtype(np.float32)
    # A transposed view is often contiguous in the other channel order.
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
    values: ArrayLike, channels_first: bool, wanted: tuple[int, int, int], any_size: bool = False
) -> list[Any]:
    """Paths, or Images. `values` is a path, an array, a Pillow image, or a list of any of those.

    A model of `any_size` takes no rows, so two dimensions are always one image.
    """
    if isinstance(values, str | os.PathLike):
        return [values]
    if hasattr(values, "getbands"):
        return [as_images(_from_pillow(values), False, wanted)]
    if hasattr(values, "__next__") or getattr(getattr(values, "dtype", None), "kind", "") in (
        "O",
        "U",
    ):
        values = list(values)
    if isinstance(values, list | tuple) and values and not _is_plain_data(values[0]):
        found = [one for v in values for one in as_inputs(v, channels_first, wanted, any_size)]
        if len({isinstance(one, Images) for one in found}) > 1:
            raise InputError("the list has both paths and arrays; give one kind at a time")
        return found
    x = as_array(values)
    if x.size == 0:
        raise InputError("there are no images; give at least one")
    is_one = (any_size and x.ndim == 2) or _is_one_image(x.shape, wanted, channels_first)
    return [as_images(x[None] if is_one else x, channels_first, wanted)]


def _is_plain_data(value: object) -> bool:
    """Whether a list of these is one array: they are numbers, rows or nested lists."""
    return isinstance(value, list | tuple | int | float) or getattr(value, "ndim", 2) < 2


def group_names(groups: ArrayLike | None) -> list[str]:
    """A name for each sample. None and NaN give an empty one, which is a group of its own."""
    if groups is None:
        return []
    values = np.asarray(groups)
    if values.ndim != 1:
        raise InputError(f"groups has the shape {values.shape}; give one value for each sample")
    return ["" if name in ("None", "nan", "<NA>") else name for name in map(str, values.tolist())]
