"""The end of a foreign graph: finding its logits, and adding dropout."""

from __future__ import annotations

import numpy as np

from convlet.errors import OptionError, warn
from convlet.importers import folding, layout
from convlet.importers.graph import Network, Node, Tensor, Unsupported, by_place, steps_to

_CLASSIFYING_LOSSES = "crossentropy", "focal", "hinge", "kl"
_PROBABILITIES = "softmax", "sigmoid"


def logits(network: Network, x: Tensor) -> Node:
    """Of the network's output: a flat row with one for each class."""
    count, last, loss = x.index.size, x.node, network.loss
    if last.kind == "flatten" and last.inputs[0].kind in _PROBABILITIES:
        last = last.inputs[0]
    if max(x.shape) != count:
        raise Unsupported(f"an output of the shape {x.shape[1:]}, and not a score for each class")
    if last.kind == "softmax" and count != last.size:
        raise Unsupported("a part of a softmax's result")
    if last.kind == "softmax" and count == 1:
        raise Unsupported("a softmax over one unit, which always gives 1")
    is_classifier = not loss or any(word in loss for word in _CLASSIFYING_LOSSES)
    if last.kind not in _PROBABILITIES and not is_classifier:
        raise Unsupported(f"an output that predicts numbers (its loss is {loss}), and not classes")
    is_binary = "categorical" not in loss if last.kind == "sigmoid" else "binary" in loss
    if count > 1 and last.kind != "softmax" and is_binary:
        raise Unsupported("a score for each of several labels, and not one class for an image")
    if count > 1 and last.kind == "sigmoid":
        warn(
            f"{network.origin} ends with a sigmoid for each class, but its loss is for one class "
            "an image; a softmax takes its place, which ranks the classes the same"
        )

    source = last.inputs[0] if last.kind in _PROBABILITIES else last
    node = layout.image(Tensor(source, x.index.reshape(1, -1)), 1).flatten()
    _mark_convolutional_head(node)
    if count > 1:
        return node
    if last.kind != "sigmoid" and not _is_linear(node):
        raise Unsupported("one output, which is neither a sigmoid's nor a logit")
    if last.kind != "sigmoid" and not loss:
        warn(f"{network.origin} has one output, which is taken for the logit of the second class")
    return _two_classes(node)


def _mark_convolutional_head(logits: Node) -> None:
    """Where a convolution gives the scores, the backbone ends before it, and not at the pool."""
    node = logits
    while len(node.inputs) == 1 and node.kind not in ("conv", "dense"):
        node = node.inputs[0]
    if node.kind == "conv" and not node.name.startswith("head."):
        node.name = f"head.{node.name}"


def _is_linear(node: Node) -> bool:
    while node.kind in ("flatten", "scale", "batchnorm", "dropout") or "pool" in node.kind:
        node = node.inputs[0]
    return node.kind in ("dense", "conv")


def _two_classes(logit: Node) -> Node:
    """A softmax over -z/2 and z/2 gives 1 - p and p."""
    halves = np.array([-0.5, 0.5])
    if logit.kind == "scale" and logit.inputs[0].kind == "dense":
        logit = folding.fold(logit)
    if logit.kind != "dense":
        logit = Node(
            "dense", [logit], (1, 1, 1), True, weights={"weight": np.ones((1, 1))}, name="classes"
        )
    logit.shape, logit.arguments = (2, 1, 1), by_place(2)
    logit.weights = {k: (v.T * halves).T for k, v in logit.weights.items()}
    return logit


def add_dropout(origin: str, output: Node, p: float) -> None:
    if not isinstance(p, float) or not 0 < p < 1:
        raise OptionError(f"dropout cannot be {p!r}; give a chance between 0 and 1, such as 0.2")
    steps = steps_to(output)
    if any(node.kind.startswith("dropout") for node in steps):
        warn(f"{origin} has dropout of its own, so none is added")
        return
    last = next((node for node in steps[::-1] if node.kind in ("dense", "conv")), output)
    dropout = last.inputs[0].then("dropout", p)
    dropout.order, last.inputs[0] = last.order - 0.5, dropout
    warn(
        f"dropout({p:g}) is added before the last layer. The model has not learnt with it, so "
        "fine-tune it before you trust its MC dropout"
    )
