"""Folds constant factors, shifts and channel selections into the adjacent layers."""

from __future__ import annotations

from collections import Counter

import numpy as np

from convlet._arrays import Array
from convlet.importers.graph import Node, by_place, steps_to


def fold(output: Node) -> Node:
    """Changes the graph in place, and returns its new output."""
    steps = steps_to(output)
    readers = Counter(source for node in steps for source in node.inputs)
    replaced: dict[Node, Node] = {}
    for node in steps:
        node.inputs = [replaced.get(source, source) for source in node.inputs]
        if len(node.inputs) != 1 or readers[source := node.inputs[0]] != 1:
            continue
        if node.kind == "scale" and _takes_scale(source, node):
            _scale(source, node)
            replaced[node], readers[source] = source, readers[node]
        elif source.kind == "gather" and node.kind == "conv" and node.arguments["groups"] == 1:
            _take_gather(node, source)
    output = replaced.get(output, output)
    for node in steps_to(output):
        if node.kind == "gather":
            _as_layer(node, _selection(node))
        elif node.kind == "channel_mean":
            count = node.inputs[0].shape[0]
            _as_layer(node, np.full((1, count), 1 / count))
    return output


def _takes_scale(node: Node, scale: Node) -> bool:
    # A factor for each channel after a convolution is learnt, as ConvNeXt's is, and stays a layer.
    is_uniform = np.ptp(scale.weights["weight"]) == 0
    if node.kind == "conv_transpose":  # whose bias exporters write as a step of its own
        return bool((scale.weights["weight"] == 1).all())
    return node.kind in ("batchnorm", "layernorm", "scale") or (
        node.kind in ("conv", "dense") and bool(is_uniform)
    )


def _scale(node: Node, scale: Node) -> None:
    factor, shift = scale.weights["weight"], scale.weights["bias"]
    if (factor != 1).any():
        node.weights["weight"] = (node.weights["weight"].T * factor).T
    if "bias" in node.weights or shift.any():
        node.weights["bias"] = node.weights.get("bias", 0) * factor + shift


def _selection(gather: Node) -> np.typing.NDArray[np.float32]:
    """(channels after, channels before)"""
    chosen = gather.weights["channels"][:, None] == np.arange(gather.inputs[0].shape[0])
    return np.asarray(chosen, np.float32)


def _take_gather(conv: Node, gather: Node) -> None:
    weight = np.tensordot(conv.weights["weight"], _selection(gather), (1, 0))
    conv.weights["weight"], conv.inputs = np.moveaxis(weight, -1, 1), gather.inputs


def _as_layer(node: Node, weight: Array) -> None:
    """Turns the node into a dense layer or a 1x1 convolution with this weight."""
    if node.flat:
        node.kind, node.arguments = "dense", by_place(len(weight))
    else:
        node.kind, node.arguments = "conv", by_place(len(weight), 1)
        weight = weight[:, :, None, None]
    node.weights = {"weight": weight}
