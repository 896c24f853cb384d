"""Layers on foreign tensors. Weights come in PyTorch's layouts."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from convlet._arrays import Array
from convlet.importers import elementwise, layout
from convlet.importers.graph import PADDING, Node, Tensor, Unsupported, by_place, places, tensor_of

#: A warning, after the file's name.
ALWAYS_DROPS_OUT = (
    "keeps dropout on when it predicts, so its own results are random; Convlet applies dropout to "
    "a prediction only if you ask for MC samples"
)


@dataclass
class Window:
    """How a convolution or a pool moves, along one axis or two."""

    size: Sequence[int]
    stride: Sequence[int]
    #: Before and after for each axis, or "same", or "same_lower", which puts an odd pixel first.
    padding: Sequence[Sequence[int]] | str = ()
    dilation: Sequence[int] = (1,)

    def in_two_dimensions(self) -> Window:
        rank = len(self.size)
        if rank not in (1, 2):
            raise Unsupported(f"a window of {rank} dimensions")

        def pair(values: Sequence[int]) -> tuple[int, int]:
            return (1 if rank == 1 else int(values[0]), int(values[-1]))

        padding = self.padding
        if not isinstance(padding, str):
            padding = [(0, 0)] * (2 - len(padding)) + list(padding)
        return Window(pair(self.size), pair(self.stride), padding, pair(self.dilation))

    def reach(self, axis: int) -> int:
        return (self.size[axis] - 1) * self.dilation[axis] + 1

    def sides(self, node: Node, given: layout.Padding) -> Array:
        """The window's padding as a (2, 2) array, for an image already padded by `given`."""
        if not isinstance(self.padding, str):
            return np.array(self.padding, int)
        result = []
        for axis, length in enumerate(node.shape[1:] + np.reshape(given, (2, 2)).sum(axis=1)):
            total = max(
                (length - 1) // self.stride[axis] * self.stride[axis] + self.reach(axis) - length, 0
            )
            result.append([total // 2, total - total // 2])
        return np.array(result)[:, :: -1 if self.padding == "same_lower" else 1]

    def result(self, node: Node, channels: int, sides: Array) -> tuple[int, int, int]:
        height, width = (
            int(node.shape[1 + a] + sides[a].sum() - self.reach(a)) // self.stride[a] + 1
            for a in (0, 1)
        )
        return channels, height, width


def _weights(weight: Array, bias: Array | None) -> dict[str, Array]:
    return {"weight": weight} if bias is None else {"weight": weight, "bias": bias.reshape(-1)}


def conv(x: Tensor, axis: int, weight: Array, bias: Array | None, window: Window) -> Tensor:
    """`axis` has the channels, here and below. The groups follow from the weight's shape."""
    window = window.in_two_dimensions()
    node, given = layout.image_and_padding(x, axis)
    weight = weight.reshape(*weight.shape[:2], *window.size)
    sides = window.sides(node, given) + np.reshape(given, (2, 2))
    groups, rest = divmod(node.shape[0], weight.shape[1])
    if rest:
        raise Unsupported(f"it takes {weight.shape[1]} channels, but gets {node.shape[0]}")
    shape = window.result(node, len(weight), sides)
    if not node.flat:
        arguments = by_place(len(weight), window.size)
        arguments |= {"stride": window.stride, "padding": tuple(sides.flat)}
        arguments |= {"dilation": window.dilation, "groups": groups}
        result = Node("conv", [node], shape, False, arguments, _weights(weight, bias))
    elif window.size == (1, 1) == shape[1:] and groups == 1:
        result = _dense_node(node, weight[:, :, 0, 0], bias)
    else:
        raise Unsupported("a convolution over what a dense layer gave")
    return tensor_of(result, x.index.ndim, axis)


def _dense_node(node: Node, weight: Array, bias: Array | None) -> Node:
    shape = (len(weight), 1, 1)
    return Node(
        "dense", [node.flatten()], shape, True, by_place(len(weight)), _weights(weight, bias)
    )


def dense(x: Tensor, weight: Array, bias: Array | None) -> Tensor:
    """A dense layer along the last axis."""
    if weight.ndim != 2 or weight.shape[1] != x.shape[-1]:
        raise Unsupported(f"it takes {weight.shape[-1]} numbers, but gets {x.shape[-1]}")
    if x.index.size > x.shape[-1]:
        # TensorFlow makes a row of each pixel first.
        is_whole = x.index.size == x.node.pixels * x.shape[-1]
        image = x.moved(x.index.reshape(1, *x.node.shape[1:], -1)) if is_whole else x
        ones = (1,) * (image.index.ndim - 2)
        result = conv(image, -1, weight, bias, Window(ones, ones))
        return result.moved(result.index.reshape(*x.shape[:-1], -1))
    index = x.index.reshape(-1)
    if np.array_equal(np.sort(index), np.arange(x.node.size)):
        columns = weight[:, np.argsort(index)]
    else:
        columns = np.zeros((len(weight), x.node.size), weight.dtype)
        np.add.at(columns.T, index[index != PADDING], weight.T[index != PADDING])
    result = tensor_of(_dense_node(x.node, columns, bias), 2, 1)
    return result.moved(result.index.reshape(*x.shape[:-1], -1))


def pool(
    x: Tensor, axis: int, kind: str, window: Window, count_padding: bool = False, ceil: bool = False
) -> Tensor:
    """`kind` is "max" or "avg". With `ceil` a last window may hang over the edge."""
    window = window.in_two_dimensions()
    if window.dilation != (1, 1):
        raise Unsupported("a dilated pool")
    node, given = layout.image_and_padding(x, axis)
    sides = window.sides(node, given)
    most = np.array(window.size)[:, None] // 2
    count_padding = count_padding or not sides.any()
    # A maximum never sees the pool's own padding, which is the same as zeros after a ReLU.
    zeros_do = elementwise.is_nonnegative(node) if kind == "max" else count_padding
    if zeros_do and not ceil and (sides + np.reshape(given, (2, 2)) <= most).all():
        sides = sides + np.reshape(given, (2, 2))
    else:
        node = layout.pad(node, given)
    if zeros_do and not ceil and (sides > most).any():
        node, sides = layout.pad(node, tuple(sides.flat)), sides * 0  # type: ignore[arg-type]
    if ceil:
        spare = (node.shape[1:] + sides.sum(axis=1) - window.size) % window.stride
        overhang = -spare % window.stride
        overhang[window.size - overhang - sides[:, 1] <= 0] = 0  # it would start past the image
        if overhang.any() and kind == "avg" and count_padding and sides.any():
            raise Unsupported("an average that counts padding, but not what ceil_mode adds")
        count_padding = count_padding and not overhang.any()
        sides[:, 1] += overhang
    if (sides > most).any() or node.flat:
        raise Unsupported("a pool that pads by more than half its size, or whose input is flat")

    shape = window.result(node, node.shape[0], sides)
    if window.size == node.shape[1:] and not sides.any():
        return tensor_of(Node(f"global_{kind}pool", [node], shape, False), x.index.ndim, axis)
    arguments = by_place(window.size) | {"stride": window.stride, "padding": tuple(sides.flat)}
    if kind == "avg" and not count_padding:
        arguments["count_padding"] = False
    return tensor_of(Node(f"{kind}pool", [node], shape, False, arguments), x.index.ndim, axis)


def adaptive_pool(x: Tensor, kind: str, wanted: Sequence[int]) -> Tensor:
    """PyTorch's adaptive pooling, with channels first."""
    pairs = list(zip(x.shape[2:], wanted, strict=True))
    if math.prod(wanted) > 1 and all(new % old == 0 for old, new in pairs):
        for axis, (old, new) in enumerate(pairs):
            x = x.moved(x.index.repeat(new // old, 2 + axis))
        return x
    window = Window(
        [-(-old // new) for old, new in pairs], [max(old // new, 1) for old, new in pairs]
    )
    for (old, new), size, stride in zip(pairs, window.size, window.stride, strict=True):
        bounds = [(i * old // new, -(-(i + 1) * old // new)) for i in range(new)]
        if bounds != [(i * stride, i * stride + size) for i in range(new)]:
            raise Unsupported(f"pooling {old} pixels to {new}, with windows that are uneven")
    return pool(x, 1, kind, window)


def _groups(x: Tensor, axes: Sequence[int]) -> Array:
    """For each output of a reduction along the axes, the indices of its inputs."""
    moved = np.moveaxis(x.index, axes, range(-len(axes), 0))
    return moved.reshape(-1, math.prod(x.shape[axis] for axis in axes))


def _spans_channels(x: Tensor, axes: Sequence[int]) -> bool:
    pixels = _groups(x, axes) % x.node.pixels
    return pixels.shape[1] == x.node.shape[0] and bool((pixels == pixels[:, :1]).all())


def _pool_of_lines(node: Node, kind: str, groups: Array) -> tuple[Node, Array]:
    """A reduction over an image's rows or columns, as a pool."""
    _, height, width = node.shape
    order = np.argsort(groups[:, 0])
    for size, lines in (
        ((1, width), places(node.shape)),
        ((height, 1), places(node.shape).swapaxes(1, 2)),
    ):
        if np.array_equal(groups[order], lines.reshape(-1, max(size))):
            result = pool(
                tensor_of(node, 4, 1), 1, "max" if kind == "max" else "avg", Window(size, size)
            )
            return result.node, np.argsort(order).astype(np.int32)
    raise Unsupported("a reduction over other than pixels, rows or columns")


def reduce(x: Tensor, kind: str, axes: Sequence[int], keep_axes: bool) -> Tensor:
    """`kind` is "max", "avg" or "sum"."""
    x = layout.whole(x)
    axes = [axis % x.index.ndim for axis in axes]
    if not any(axes):
        raise Unsupported("a reduction over the batch")
    groups, node = _groups(x, axes), x.node
    if (count := groups.shape[1]) == 1 and node.flat:
        index = groups
    elif count == node.pixels and (groups // count == groups[:, :1] // count).all():
        pooling = "global_maxpool" if kind == "max" else "global_avgpool"
        node, index = Node(pooling, [node], (node.shape[0], 1, 1), False), groups[:, 0] // count
    elif kind != "max" and _spans_channels(x, axes):
        index = groups[:, 0] % node.pixels
        node = Node("channel_mean", [node], (1, *node.shape[1:]), node.flat)
    else:
        node, index = _pool_of_lines(node, kind, groups)
    shape = [1 if a in axes else n for a, n in enumerate(x.shape) if keep_axes or a not in axes]
    result = Tensor(node, index.reshape(shape))
    return elementwise.affine(result, count, 0) if kind == "sum" else result


def batchnorm(x: Tensor, axis: int, tensors: Sequence[Array | None], eps: float) -> Tensor:
    """`tensors` are the weight, the bias, the mean and the variance.

    The momentum is not imported: with Keras's 0.99, the statistics would lag in a short run.
    """
    x = layout.whole(x)
    node = x.node.then("batchnorm", eps=eps)
    shape = [-1 if a == axis % x.index.ndim else 1 for a in range(x.index.ndim)]
    defaults = {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 1}
    for (name, default), values in zip(defaults.items(), tensors, strict=True):
        found = layout.per_channel(x, np.reshape(default if values is None else values, shape))
        if found is None:
            raise Unsupported("a batch norm along another axis than the channels'")
        node.weights[name] = found
    return Tensor(node, x.index)


def layernorm(
    x: Tensor, axes: Sequence[int], weight: Array | None, bias: Array | None, eps: float
) -> Tensor:
    """The weight and the bias are broadcast over `x`."""
    x = layout.whole(x)
    if math.prod(x.shape[axis] for axis in axes) == x.node.size:
        x = x if x.node.pixels == 1 else Tensor(x.node.flatten(), x.index)
    if not _spans_channels(x, axes):
        raise Unsupported("a layer norm over other than the channels of each pixel")
    normalized = Tensor(elementwise.plain_layernorm(x.node, eps), x.index)
    return elementwise.affine(
        normalized, 1 if weight is None else weight, 0 if bias is None else bias
    )


def dropout(x: Tensor, p: float, whole_channels: bool = False) -> Tensor:
    if p == 0:
        return x
    x = layout.whole(x)
    return Tensor(
        x.node.then("dropout2d" if whole_channels and not x.node.flat else "dropout", p), x.index
    )


def softmax(x: Tensor, axes: Sequence[int]) -> Tensor:
    """Softmax or log-softmax. Either way, the input holds the logits."""
    x = layout.whole(x)
    is_over_all = math.prod(x.shape[axis] for axis in axes) == x.index.size
    if not is_over_all and not _spans_channels(x, axes):
        raise Unsupported("a softmax over other than the channels")
    node = x.node.then("softmax" if is_over_all else "pixel_softmax")
    node.problem = "a softmax that is not the last layer"
    return Tensor(node, x.index)
