"""The end of a foreign graph that segments: a logit for each class and pixel."""

from __future__ import annotations

import contextlib

import numpy as np

from convlet.importers import folding, layout
from convlet.importers.graph import Network, Node, Tensor, Unsupported, by_place, steps_to


def is_image(network: Network, x: Tensor) -> bool:
    """Whether the output has more than one axis of numbers, for an input that is an image."""
    return not network.is_table and not x.node.flat and max(x.shape, default=1) != x.index.size


def logits(network: Network, x: Tensor, is_linear: bool) -> Node:
    """`is_linear` says that no activation comes after the last convolution."""
    last = x.node
    is_dropped = last.kind in ("pixel_softmax", "sigmoid")
    node = _at_input_size(Tensor(last.inputs[0] if is_dropped else last, x.index))
    count = node.shape[0]
    if not is_dropped and not is_linear:
        raise Unsupported("an image that holds neither logits nor a softmax's or sigmoid's result")
    if last.kind == "pixel_softmax" and not 1 < count == last.shape[0]:
        raise Unsupported("a softmax over one channel, or a part of a softmax's result")
    if count > 1 and (last.kind == "sigmoid" or (not is_dropped and "binary" in network.loss)):
        raise Unsupported(
            f"{count} independent sigmoids for each pixel, where Convlet's masks have one class "
            "for each pixel"
        )
    if network.resize:
        raise Unsupported("resizing the input, where Convlet segments an image at its own size")
    _check_any_size(node)
    return node if count > 1 else _two_classes(node)


def _at_input_size(x: Tensor) -> Node:
    """The channels may be first or last, and the pixels may have been reshaped to one axis."""
    size = steps_to(x.node)[0].shape[1:]
    for axis, shape in (1, (1, -1, *size)), (-1, (1, *size, -1)):
        with contextlib.suppress(Unsupported, ValueError):
            node = layout.image(x.moved(x.index.reshape(shape)), axis)
            if node.shape[1:] == size and not node.flat:
                return node
    raise Unsupported(
        f"an output of the shape {x.shape[1:]}, and neither one row of numbers nor an image of the "
        "input's size"
    )


def _check_any_size(output: Node) -> None:
    """Refuses a graph that is only right for the size at which it was followed."""
    first, *steps = steps_to(output)
    strides = {first: np.ones(2)}
    for node in steps:
        stride = np.max([strides[source] for source in node.inputs], axis=0)
        if node.kind in ("upsample", "conv_transpose"):
            if node.inputs[0].pixels == 1:
                raise Unsupported(
                    "upsampling a single pixel (unless a global pool made it, give a larger "
                    "input_shape)"
                )
            stride = stride * node.inputs[0].shape[1:] / node.shape[1:]
        strides[node] = stride * node.arguments.get("stride", 1)
    total = np.max(list(strides.values()), axis=0)
    if (first.shape[1:] % total).any():
        raise Unsupported(
            f"an input that is not a multiple of the network's stride, {total[0]:g}x{total[1]:g} "
            "(give an input_shape that is; the model then takes any size)"
        )


def _two_classes(logit: Node) -> Node:
    """A softmax over 0 and z gives 1 - p and p."""
    if logit.kind == "upsample":
        shape = (2, *logit.shape[1:])
        return Node("upsample", [_two_classes(logit.inputs[0])], shape, False, logit.arguments)
    if logit.kind == "scale" and logit.inputs[0].kind == "conv":
        logit = folding.fold(logit)
    if logit.kind != "conv" or logit.arguments.get("groups", 1) != 1:
        weights = {"weight": np.ones((1, 1, 1, 1))}
        logit = Node("conv", [logit], logit.shape, False, by_place(1, 1), weights, name="classes")
    logit.shape = (2, *logit.shape[1:])
    logit.arguments |= by_place(2)
    logit.weights = {k: np.concatenate([np.zeros_like(v), v]) for k, v in logit.weights.items()}
    return logit
