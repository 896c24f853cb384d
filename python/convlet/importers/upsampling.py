"""Layers that enlarge a foreign tensor by a whole factor. `axis` has the channels."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from convlet._arrays import Array
from convlet.importers import layout
from convlet.importers.graph import Node, Tensor, Unsupported, by_place, tensor_of


def _image(x: Tensor, axis: int) -> Node:
    if x.index.ndim != 4 or x.node.flat:
        raise Unsupported("upsampling other than an image")
    return layout.image(x, axis)


def whole_factors(factors: Sequence[float] | Array) -> list[int]:
    if any(factor < 1 or factor % 1 for factor in factors):
        shown = " and ".join(dict.fromkeys(f"{factor:.4g}" for factor in factors if factor != 1))
        raise Unsupported(f"resizing by {shown}, where only whole factors are supported")
    return [int(factor) for factor in factors]


def upsample(
    x: Tensor, axis: int, factors: Sequence[float] | Array, mode: str, align_corners: bool = False
) -> Tensor:
    """As PyTorch's interpolate. `factors` are for the height and the width."""
    node, (rows, columns) = _image(x, axis), whole_factors(factors)[-2:]
    if mode not in ("nearest", "bilinear"):
        raise Unsupported(f"{mode} upsampling (use nearest or bilinear)")
    if (rows, columns) != (1, 1):
        node = node.upsampled((rows, columns), mode=mode, align_corners=align_corners)
    return tensor_of(node, 4, axis)


def conv_transpose(
    x: Tensor, axis: int, weight: Array, bias: Array | None, stride: Sequence[int], is_plain: bool
) -> Tensor:
    """`weight` is (inputs, filters, height, width).

    `is_plain` says that the layer has no padding, output padding, dilation or groups.
    """
    size = weight.shape[2:]
    if (np.array(stride) != size).any():
        raise Unsupported("a transposed convolution whose kernel size is not its stride")
    if not is_plain:
        raise Unsupported("a transposed convolution with padding, dilation or groups")
    node = _image(x, axis)
    channels, height, width = node.shape
    if channels != len(weight):
        raise Unsupported(f"it takes {len(weight)} channels, but gets {channels}")
    shape = (weight.shape[1], height * size[0], width * size[1])
    weights = {"weight": weight} | ({} if bias is None else {"bias": bias})
    result = Node("conv_transpose", [node], shape, False, by_place(shape[0], size), weights)
    return tensor_of(result, 4, axis)
