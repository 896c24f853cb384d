"""Turns a tensor's pending slices, padding and channel order into layers, where needed."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

import numpy as np

from convlet._arrays import Array
from convlet.importers.graph import (
    PADDING,
    Node,
    Tensor,
    Unsupported,
    by_place,
    places,
    tensor_of,
)

#: Top, bottom, left and right.
Padding = tuple[int, int, int, int]
NO_PADDING: Padding = (0, 0, 0, 0)

_REARRANGED = "its input's pixels were rearranged, or its channels are on another axis"


def image_and_padding(x: Tensor, channel_axis: int) -> tuple[Node, Padding]:
    """A node whose output is the tensor without its zero padding, and that padding."""
    if not 2 <= x.index.ndim <= 4 or x.shape[0] != 1:
        raise Unsupported(f"an input of the shape {x.shape}, where a batch has one image")
    index = np.moveaxis(x.index, channel_axis, 1)[0]
    index = index.reshape(len(index), -1, index.shape[-1] if index.ndim > 1 else 1)
    node = x.node
    if np.array_equal(index, places(node.shape)):
        return node, NO_PADDING

    is_inside = index != PADDING
    rows, columns = (np.flatnonzero(is_inside.any(axis=axes)) for axes in ((0, 2), (0, 1)))
    padding = rows[0], index.shape[1] - 1 - rows[-1], columns[0], index.shape[2] - 1 - columns[-1]
    index = index[:, rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    if node.pixels > 1 and index.shape[1:] == (1, 1) and len(index) > node.shape[0]:
        node = node.flatten()
    channels = index[:, 0, 0] // node.pixels
    pixels = index[channels.argmax()] % node.pixels
    expected = channels[:, None, None] * node.pixels + pixels
    if not np.array_equal(index, np.maximum(expected, PADDING)):
        raise Unsupported(_REARRANGED)
    top, bottom, left, right = map(int, padding)
    return gather(_pick_pixels(node, pixels), channels), (top, bottom, left, right)


def image(x: Tensor, channel_axis: int) -> Node:
    """A node whose output is exactly the tensor."""
    return pad(*image_and_padding(x, channel_axis))


def whole(x: Tensor) -> Tensor:
    """The same tensor, backed by a node whose output is a permutation of its elements."""
    if x.index.ndim == 2 and x.shape[0] == 1:
        x = Tensor(x.node.flatten(), x.index)
    if (
        x.index.size == x.node.size
        and x.index.min() != PADDING
        and np.bincount(x.index.ravel()).max() == 1
    ):
        return x
    for axis in 1, -1:
        with contextlib.suppress(Unsupported):
            return tensor_of(image(x, axis), x.index.ndim, axis)
    raise Unsupported(_REARRANGED)


def gather(node: Node, channels: Array) -> Node:
    """Picks channels. One that is PADDING is all zeros."""
    if np.array_equal(channels, np.arange(node.shape[0])):
        return node
    shape = (len(channels), *node.shape[1:])
    return Node("gather", [node], shape, node.flat, weights={"channels": channels})


def pad(node: Node, padding: Padding) -> Node:
    if not any(padding):
        return node
    channels, height, width = node.shape
    shape = (channels, height + sum(padding[:2]), width + sum(padding[2:]))
    return _copying_conv(node, shape, np.ones((1, 1)), padding=padding)


def _pick_pixels(node: Node, pixels: Array) -> Node:
    """A crop, perhaps with a stride, or every pixel repeated."""
    channels, height, width = node.shape
    if np.array_equal(pixels, places((height, width))):
        return node
    down, across = len(pixels) // height, pixels.shape[1] // width
    repeated = places((height, width)).repeat(down, 0).repeat(across, 1)
    if not node.flat and np.array_equal(pixels, repeated):
        return node.upsampled((down, across))
    rows, columns = pixels[:, 0] // width, pixels[0] % width
    strides = [int(a[1] - a[0]) if len(a) > 1 else 1 for a in (rows, columns)]
    grid = places((height, width))[rows[0] :: max(strides[0], 1), columns[0] :: max(strides[1], 1)]
    if not np.array_equal(pixels, grid[: len(rows), : len(columns)]):
        raise Unsupported(_REARRANGED)
    kernel = np.zeros((height - rows[-1] + rows[0], width - columns[-1] + columns[0]))
    kernel[rows[0], columns[0]] = 1
    return _copying_conv(node, (channels, len(rows), len(columns)), kernel, stride=tuple(strides))


def _copying_conv(node: Node, shape: tuple[int, int, int], kernel: Array, **more: object) -> Node:
    arguments = by_place(shape[0], kernel.shape) | more | {"groups": shape[0]}
    weight = np.broadcast_to(kernel, (shape[0], 1, *kernel.shape))
    return Node("conv", [node], shape, False, arguments, {"weight": weight})


def per_channel(x: Tensor, values: Array) -> Array | None:
    """One value per channel of the node, if the broadcast values vary only by channel."""
    if values.size == 1:
        return np.full(x.node.shape[0], values.item(), np.float64)
    spread, channels = np.broadcast_to(values, x.shape), x.channels
    result = np.zeros(x.node.shape[0])
    result[channels] = spread
    return result if np.array_equal(result[channels], spread, equal_nan=True) else None


def concatenate(parts: Sequence[object], axis: int) -> Tensor:
    tensors = [part for part in parts if isinstance(part, Tensor)]
    if len(tensors) < len(parts):
        raise Unsupported("joining an image to a constant")
    first = tensors[0]
    if all(x.node is first.node for x in tensors):
        if first.node.kind == "input" or sum(x.index.size for x in tensors) <= first.node.size:
            return first.moved(np.concatenate([x.index for x in tensors], axis))
    tensors = [whole(x) for x in tensors]
    nodes = [x.node for x in tensors]
    if len({(node.shape[1:], node.flat) for node in nodes}) > 1:
        nodes = [node.flatten() for node in nodes]
    shape = (sum(node.shape[0] for node in nodes), *nodes[0].shape[1:])
    starts = np.cumsum([0] + [node.size for node in nodes[:-1]]).tolist()
    index = np.concatenate([x.index + s for x, s in zip(tensors, starts, strict=True)], axis)
    return Tensor(Node("concat", nodes, shape, nodes[0].flat), index)
