"""What a foreign network expects of its input, and how Convlet's pixels from 0 to 1 become that."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from convlet._arrays import Array, shape_of
from convlet.errors import InputError, OptionError
from convlet.importers import layout
from convlet.importers.graph import Network, Node, Tensor, places, steps_to, tensor_of

_SCALING = ("pixel_range", "mean", "std")
#: A segmentation model takes any size, so this is only the crop for fine-tuning. It is a multiple
#: of every usual network's total stride.
_OPEN_SIDE = 128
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

    @classmethod
    def identity(cls, count: int) -> PixelMap:
        return cls(np.arange(count), np.ones(count), np.zeros(count))

    def then(self, later: PixelMap) -> PixelMap:
        channels, factor, shift = (values[later.channels] for values in self)
        return PixelMap(channels, factor * later.factor, shift * later.factor + later.shift)

    def apply(self, images: Array) -> Array:
        """The images have the shape (count, height, width, channels)."""
        return np.asarray(images[..., self.channels] * self.factor + self.shift, np.float32)

    @property
    def inverts(self) -> bool:
        return bool(self.factor[0] < 0)

    def as_parts(self) -> dict[str, Any]:
        """For Model.assemble, which leaves the order of the channels to the graph."""
        factor, shift = (values[np.argsort(self.channels)] for values in self[1:])
        if self.inverts:
            factor, shift = -factor, shift + factor
        mean, std = 0.0 - shift / factor, 1 / factor
        count = 1 if np.ptp(mean) == 0 and np.ptp(std) == 0 else len(mean)
        return {"mean": mean[:count].tolist(), "std": std[:count].tolist(), "invert": self.inverts}


def input_tensor(
    network: Network, dims: list[int | None], channel_axis: int, options: Mapping[str, Any]
) -> Tensor:
    """`dims` excludes the batch, and None is a dynamic size.

    Two dims are a grey image if `channel_axis` is 0, and else a sequence.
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
        network.open_size = OptionError(
            f"{network.origin} leaves its input's size open; add input_shape={example!r}"
        )
        if not known[0] or not (network.may_segment or options.get("objective") == "segmentation"):
            raise network.open_size
        known = [size or _OPEN_SIDE for size in known]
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
    """The input, and the nodes right after it that only scale or reorder its channels."""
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


def take_leading_steps(output: Node) -> PixelMap:
    """Takes the arithmetic on the input out of the graph, so that the model's file can hold it."""
    steps = steps_to(output)
    chain = _leading_steps(steps)
    own = PixelMap.identity(chain[0].shape[0])
    for node in chain[1:]:
        own = own.then(_map_of(node))
    for node in steps[1:]:
        node.inputs = [chain[0] if source is chain[-1] else source for source in node.inputs]
    return own


def _map_of(node: Node) -> PixelMap:
    same = PixelMap.identity(node.shape[0])
    if node.kind == "gather":
        return same._replace(channels=node.weights["channels"])
    return same._replace(factor=node.weights["weight"], shift=node.weights["bias"])


def reorder_channels(output: Node, channels: Array) -> None:
    first, *rest = steps_to(output)
    start = layout.gather(first, channels)
    if start is not first:
        start.order, start.name = first.order, "channels"
        first.order -= 1
    for node in rest:
        node.inputs = [start if source is first else source for source in node.inputs]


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


def expected_input(options: Mapping[str, Any], count: int) -> PixelMap:
    """From Convlet's pixels to what the foreign network's input takes, as the options say."""
    if (mode := options.get("preprocess")) is not None:
        if mode not in _PREPROCESS or options.keys() & _SCALING or (mode != "tf" and count != 3):
            raise OptionError(
                "preprocess is tf, or for colour images caffe or torch, and stands in place of "
                "pixel_range, mean and std"
            )
        options = {**dict(zip(_SCALING, _PREPROCESS[mode], strict=True)), **options}
    mean, std = _numbers(options, "mean", 0, {1, count}), _numbers(options, "std", 1, {1, count})
    default = (0, 255 if max(mean.max(), std.max()) > 2 else 1)
    black, white = _numbers(options, "pixel_range", default, {2})
    if black == white or (std <= 0).any():
        raise OptionError("pixel_range needs two different numbers, and std must be above 0")
    if options.get("invert"):
        black, white = white, black
    channels, ones = np.arange(count), np.ones(count)
    if options.get("bgr", mode == "caffe"):
        if count != 3:
            raise OptionError(f"bgr is for 3 channels, and the model takes {count}; leave it out")
        channels = channels[::-1]
    return PixelMap(channels, ones * (white - black) / std, ones * (black - mean) / std)
