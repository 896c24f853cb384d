"""The end of a foreign graph: what it predicts, the outputs that Convlet wants, and dropout."""

from __future__ import annotations

import re

import numpy as np

from convlet.errors import OptionError, warn
from convlet.importers import folding, layout, mask_head
from convlet.importers.graph import Network, Node, Tensor, Unsupported, by_place, steps_to

_CLASSIFYING_LOSS = "crossentropy|focal|hinge|kl"
_REGRESSION_LOSS = "^(r?mse|mae|mape|msle)$|mean(squared|absolute)|huber|logcosh|poisson"
_PROBABILITIES = "softmax", "sigmoid"


def last_layer(x: Tensor) -> Node:
    """The last layer, ignoring a flatten after a softmax or a sigmoid."""
    is_flattened = x.node.kind == "flatten" and x.node.inputs[0].kind in _PROBABILITIES
    return x.node.inputs[0] if is_flattened else x.node


def outputs(network: Network, x: Tensor) -> Node:
    """The node of logits or regression outputs. Also detects network.objective."""
    count, last = x.index.size, last_layer(x)
    if mask_head.is_image(network, x) and network.objective in ("", "segmentation"):
        if not network.objective and re.search(_REGRESSION_LOSS, network.loss):
            raise Unsupported(
                f"an image of numbers, as its loss is {network.loss} (if it is a mask, give "
                "objective='segmentation')"
            )
        network.objective = "segmentation"
        node = mask_head.logits(network, x, _is_linear(last))
        _mark_convolutional_head(node)
        return node
    if max(x.shape, default=1) != count:
        raise Unsupported(f"an output of the shape {x.shape[1:]}, and not one row of numbers")
    if network.objective == "segmentation":
        raise Unsupported("one row of numbers, where segmentation needs an image")
    network.objective = network.objective or _objective(network, last, count)
    if last.kind == "softmax" and network.objective != "classification":
        raise Unsupported(f"a softmax, which chooses one class, with {network.objective}")
    if last.kind == "softmax" and count != last.size:
        raise Unsupported("a part of a softmax's result")
    if last.kind == "softmax" and count == 1:
        raise Unsupported("a softmax over one unit, which always gives 1")

    is_dropped = last.kind in _PROBABILITIES and network.objective != "regression"
    source = last.inputs[0] if is_dropped else last
    node = layout.image(Tensor(source, x.index.reshape(1, -1)), 1).flatten()
    _mark_convolutional_head(node)
    if network.objective == "regression":
        return node
    if network.objective == "classification" and count > 1:
        if last.kind == "sigmoid":
            warn(
                f"{network.origin} ends with a sigmoid for each class; a softmax takes its place, "
                "which ranks the classes the same. To keep the sigmoids, give "
                "objective='multi-label'"
            )
        return node
    if last.kind != "sigmoid" and not _is_linear(node):
        raise Unsupported(
            "an output that is neither a sigmoid's nor a logit (for numbers, give "
            "objective='regression')"
        )
    return _two_classes(node) if network.objective == "classification" else node


def _objective(network: Network, last: Node, count: int) -> str:
    """Detects the task from the loss and the last layer. The default is classification."""
    loss, is_sigmoid = network.loss, last.kind == "sigmoid"
    if last.kind == "softmax":
        return "classification"
    if re.search(_REGRESSION_LOSS, loss):
        if is_sigmoid:
            other = "classification" if count == 1 else "multi-label"
            warn(
                f"{network.origin} is taken to predict numbers, as its loss is {loss}; if its "
                f"sigmoid gives probabilities, add objective={other!r}"
            )
        return "regression"
    is_binary = "categorical" not in loss if is_sigmoid else "binary" in loss
    if loss and not re.search(_CLASSIFYING_LOSS, loss):
        if not is_sigmoid or (count > 1 and is_binary):
            raise Unsupported(
                f"an output whose loss, {loss}, does not tell what it predicts (give "
                "objective='regression', 'multi-label' or 'classification')"
            )
    if count == 1 and not loss and _is_linear(last):
        warn(
            f"{network.origin} has one output, which is taken for the logit of the second class; "
            "if it predicts a number, add objective='regression'"
        )
    return "multi-label" if count > 1 and is_binary else "classification"


def _mark_convolutional_head(logits: Node) -> None:
    """Where a convolution gives the scores, the backbone ends before it, and not at the pool."""
    node = logits
    while len(node.inputs) == 1 and node.kind not in ("conv", "conv_transpose", "dense"):
        node = node.inputs[0]
    if node.kind.startswith("conv") and not node.name.startswith("head."):
        node.name = f"head.{node.name}"


def _is_linear(node: Node) -> bool:
    passing = "flatten", "scale", "batchnorm", "dropout", "upsample"
    while node.kind in passing or "pool" in node.kind:
        node = node.inputs[0]
    if node.kind in ("add", "concat", "gather"):
        return all(map(_is_linear, node.inputs))
    return node.kind in ("dense", "conv", "conv_transpose")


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


def with_noise(means: Node) -> Node:
    """Adds an output for each target's noise. Zeros tell the library that it is not known."""
    count = means.size
    shape = (2 * count, 1, 1)
    if means.kind == "dense":
        weights = {"bias": np.zeros(count)} | means.weights
        means.weights = {k: np.concatenate([v, np.zeros_like(v)]) for k, v in weights.items()}
        means.shape, means.arguments = shape, by_place(2 * count)
        return means
    # Fine-tuning then learns the noise from the features that give the means.
    features = next((n.inputs[0] for n in steps_to(means)[::-1] if n.kind == "dense"), means)
    zeros = {"weight": np.zeros((count, features.size)), "bias": np.zeros(count)}
    noise = Node("dense", [features], means.shape, True, by_place(count), zeros, name="noise")
    return Node("concat", [means, noise], shape, True)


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
