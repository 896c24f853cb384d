"""ONNX's Resize, Upsample and ConvTranspose. Each takes its attributes, and then its inputs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from convlet._arrays import Array
from convlet.importers import upsampling
from convlet.importers.elementwise import Operand
from convlet.importers.graph import Tensor, Unsupported, check_size

_HALF_PIXEL = "half_pixel", "pytorch_half_pixel", "half_pixel_symmetric"
_ROUNDING: dict[str, Callable[[Array], Array]] = {
    "floor": np.floor,
    "ceil": np.ceil,
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
}


def _repeats_pixels(length: int, factor: int, coordinates: str, rounding: str) -> bool:
    """Whether a nearest Resize reads output pixel i from input pixel i // factor."""
    i = np.arange(length * factor)
    sources = {
        **dict.fromkeys(_HALF_PIXEL, (i + 0.5) / factor - 0.5),
        "asymmetric": i / factor,
        "tf_half_pixel_for_nn": (i + 0.5) / factor,
    }
    return coordinates in sources and np.array_equal(
        _ROUNDING[rounding](sources[coordinates]).clip(0, length - 1), i // factor
    )


def resize(a: dict[str, Any], x: Tensor, *inputs: Operand) -> Tensor:
    if a["opset"] < 11:  # Upsample, and the first Resize
        a = a | {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        inputs = (None, a["scales"] if "scales" in a else inputs[0])
    _region, scales, sizes = (*inputs, None)[:3]
    if a.get("antialias") or a.get("keep_aspect_ratio_policy", "stretch") != "stretch":
        raise Unsupported("resizing with antialias or keep_aspect_ratio_policy")
    axes, given = a.get("axes", slice(None)), np.ones(x.index.ndim)
    given[axes] = scales if sizes is None or not sizes.size else sizes / np.array(x.shape)[axes]
    factors = upsampling.whole_factors(given)
    check_size(tuple(np.multiply(factors, x.shape)))
    axis = 1 if factors[1] == 1 else -1
    if factors.pop(axis) != 1 or factors.pop(0) != 1:
        raise Unsupported("resizing the batch or the channels")

    mode = a.get("mode", "nearest")
    coordinates = a.get("coordinate_transformation_mode", "half_pixel")
    if mode == "nearest":
        rounding = a.get("nearest_mode", "round_prefer_floor")
        lengths = np.delete(x.shape, (0, axis))
        pairs = zip(lengths, factors, strict=True)
        if not all(_repeats_pixels(n, factor, coordinates, rounding) for n, factor in pairs):
            raise Unsupported(f"nearest upsampling with {coordinates} and {rounding}")
    elif coordinates not in (*_HALF_PIXEL, "align_corners"):
        raise Unsupported(f"{mode} upsampling with {coordinates} coordinates")
    mode = "bilinear" if mode == "linear" else mode
    return upsampling.upsample(x, axis, factors, mode, coordinates == "align_corners")


def conv_transpose(a: dict[str, Any], x: Tensor, weight: Array, bias: Array | None) -> Tensor:
    is_padded = any([*a.get("pads", []), *a.get("output_padding", [])])
    is_plain = not is_padded and {a.get("group", 1), *a.get("dilations", [])} == {1}
    result = upsampling.conv_transpose(x, 1, weight, bias, a.get("strides", [1]), is_plain)
    if tuple(a.get("output_shape", result.shape)[-2:]) != result.shape[2:]:
        raise Unsupported("a transposed convolution with an output_shape of its own")
    return result
