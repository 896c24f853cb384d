"""What a foreign network expects of its input, and how Convlet's pixels from 0 to 1 become that."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from convlet._arrays import Array, shape_of
from convlet.errors import InputError, OptionError, warn
from convlet.importers import layout
from convlet.importers.graph import Network, Node, Tensor, places, steps_to, tensor_of

#: The modes of Keras's preprocess_input: the range, the mean and the deviation.
_PREPROCESS = {
    "tf": ((-1, 1), 0, 1),
    "torch": ((0, 1), (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    "caffe": ((0, 255), (103.939, 116.779, 123.68), 1),  # and the channels as BGR
}


class PixelMap(NamedTuple):
    """Channel c is pixel[channels[c]] * factor[c] + shift[c]."""

    channels: Array
    factor: Array
    shift: Array

    def then(self, node: Node) -> PixelMap:
        if node.kind == "gather":
            return PixelMap(*(values[node.weights["channels"]] for values in self))
        weight, bias = node.weights["weight"], node.weights["bias"]
        return PixelMap(self.channels, self.factor * weight, self.shift * weight + bias)


def input_tensor(
    network: Network, dims: list[int | None], channel_axis: int, options: Mapping[str, Any]
) -> Tensor:
    """`dims` leave out the batch, and None is a size that is open.

    Two of them are a grey image if `channel_axis` is 0, and else a sequence.
    """
    rank, wanted = len(dims) + 1, options.get("input_shape")
    if not 2 <= rank <= 4:
        raise InputError(f"{network.origin} takes inputs of the shape {dims}, which are not images")
    known = [*dims[-1:], *dims[:-1]] if channel_axis == -1 else dims
    if rank == 2:
        side = round((dims[0] or 0) ** 0.5)
        known = [1, side, side] if side >= 8 and side**2 == dims[0] else [dims[0], 1, 1]
    elif rank == 3:
        known = [1, *known] if channel_axis == 0 else [known[0], 1, known[1]]
    if wanted is None and None in known:
        example = "x".join(str(n or other) for n, other in zip(known, (3, 224, 224), strict=True))
        raise OptionError(
            f"{network.origin} leaves its input's size open; add input_shape={example!r}"
        )
    shape = shape_of(known if wanted is None else wanted)  # type: ignore[arg-type]
    node = Node("input", [], shape, False, name="input")
    network.is_table |= node.pixels == 1 or (rank == 3 and channel_axis != 0)
    if rank == 2:
        if dims[0] not in (None, node.size):
            raise OptionError(
                f"{network.origin} takes rows of {dims[0]} numbers, and input_shape gives "
                f"{node.size}"
            )
        return Tensor(node, tensor_of(node, 4, channel_axis or 1).index.reshape(1, -1))
    return Tensor(node, places(shape)) if channel_axis == 0 else tensor_of(node, rank, channel_axis)


def _leading_steps(steps: list[Node]) -> list[Node]:
    """Those from the input on that only scale or reorder the channels."""
    chain = steps[:1]
    while len(readers := [node for node in steps if chain[-1] in node.inputs]) == 1:
        node = readers[0]
        every = np.arange(node.inputs[0].shape[0])
        reorders = node.kind == "gather" and np.array_equal(
            np.sort(node.weights["channels"]), every
        )
        scales = (
            node.kind == "scale"
            and (node.weights["weight"] != 0).all()
            and np.ptp(np.sign(node.weights["weight"])) == 0
        )
        if node is steps[-1] or not (reorders or scales):
            break
        chain.append(node)
    return chain


def _numbers(options: Mapping[str, Any], name: str, default: object, counts: set[int]) -> Array:
    given = options.get(name, default)
    try:
        values = np.array(given.split(",") if isinstance(given, str) else given, float).reshape(-1)
        if len(values) in counts and np.isfinite(values).all():
            return values
    except (ValueError, TypeError):
        pass
    raise OptionError(
        f"{name} cannot be {given!r}; give {' or '.join(map(str, sorted(counts)))} numbers"
    )


def expected_input(network: Network, output: Node, options: Mapping[str, Any]) -> PixelMap:
    """From Convlet's pixels to what the foreign network's input takes."""
    steps = steps_to(output)
    count = steps[0].shape[0]
    channels, told = np.arange(count), {"pixel_range", "mean", "std"} & options.keys()
    if (mode := options.get("preprocess")) is not None:
        if mode not in _PREPROCESS or told or (mode != "tf" and count != 3):
            raise OptionError(
                "preprocess is tf, or for colour images caffe or torch, and stands in place of "
                "pixel_range, mean and std"
            )
        options = dict(zip(("pixel_range", "mean", "std"), _PREPROCESS[mode], strict=True))
        channels = channels[::-1] if mode == "caffe" else channels
    mean, std = _numbers(options, "mean", 0, {1, count}), _numbers(options, "std", 1, {1, count})
    default = network.pixel_range or (0, 255 if max(mean.max(), std.max()) > 2 else 1)
    if not (mode or told or network.pixel_range or network.is_table):
        default = _range_from_graph(network.origin, steps)
    black, white = _numbers(options, "pixel_range", default, {2})
    if black == white or (std <= 0).any():
        raise OptionError("pixel_range needs two different numbers, and std must be above 0")
    ones = np.ones(count)
    return PixelMap(channels, ones * (white - black) / std, ones * (black - mean) / std)


def _range_from_graph(origin: str, steps: list[Node]) -> tuple[float, float]:
    count = steps[0].shape[0]
    own = PixelMap(np.arange(count), np.ones(count), np.zeros(count))
    for node in _leading_steps(steps)[1:]:
        own = own.then(node)
    # No network wants its inputs a twentieth wide, or centred on -20.
    if (abs(own.factor) < 0.05).all() or (abs(own.shift / own.factor) > 20).all():
        return 0, 255
    fixes = "pixel_range=(0, 255) or pixel_range=(-1, 1)"
    if count == 3 and not own.shift.any():
        fixes += ", or preprocess='torch' or preprocess='caffe' for ImageNet's means"
    # A mean that lies between 0 and 1 tells the range.
    if not ((0 < -own.shift / own.factor) & (-own.shift / own.factor <= 1)).all():
        warn(
            f"{origin} does not say what its pixels run from and to, so 0 to 1 is assumed, as with "
            f"x / 255. If it was trained otherwise, add {fixes}"
        )
    return 0, 1


def absorb(output: Node, pixels: PixelMap) -> dict[str, Any]:
    """Takes the leading arithmetic out of the graph, and gives it as the model's preprocessing."""
    steps = steps_to(output)
    chain = _leading_steps(steps)
    for node in chain[1:]:
        pixels = pixels.then(node)
    start = layout.gather(chain[0], pixels.channels)
    if start is not chain[0]:
        start.order, start.name = chain[0].order, "channels"
        chain[0].order -= 1
    for node in steps[1:]:
        node.inputs = [start if source is chain[-1] else source for source in node.inputs]

    factor, shift = (values[np.argsort(pixels.channels)] for values in pixels[1:])
    if invert := bool(factor[0] < 0):
        factor, shift = -factor, shift + factor
    mean, std = 0.0 - shift / factor, 1 / factor
    count = 1 if np.ptp(mean) == 0 and np.ptp(std) == 0 else len(mean)
    return {"mean": mean[:count].tolist(), "std": std[:count].tolist(), "invert": invert}
