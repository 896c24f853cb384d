"""From an importer's graph to a model: its head, its text and its tensors."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from convlet import _core
from convlet._arrays import names_of
from convlet.errors import OptionError, UnsupportedError, warn
from convlet.importers import folding, layout, pixels
from convlet.importers.graph import Network, Node, Tensor, Unsupported, by_place, steps_to

_CLASSIFYING_LOSSES = "crossentropy", "focal", "hinge", "kl"
#: Arguments that the text can leave out.
_DEFAULTS = {"padding": "0", "dilation": "1", "groups": "1"}


def assemble(network: Network, options: Mapping[str, Any]) -> tuple[_core.Model, pixels.PixelMap]:
    """Also gives what the foreign network's input is, for a pixel of Convlet's."""
    output = _checked_logits(network)
    if network.skipped:
        warn(
            f"{network.origin}: layers that act only in training are left out: "
            f"{_listed(network.skipped)}"
        )
    if "dropout" in options:
        _add_dropout(network.origin, output, options["dropout"])
    classes = names_of(options.get("class_names")) or network.class_names
    if classes and len(classes) != output.size:
        raise OptionError(
            f"{network.origin} has {output.size} classes, but there are {len(classes)} names for "
            f"them ({_listed(classes)}); give each a name in class_names"
        )
    expected = pixels.expected_input(network, output, options)
    parts = pixels.absorb(output, expected)
    steps = steps_to(folding.fold(output))
    text, weights = _written_out(steps)
    parts |= {"name": network.origin, "text": text, "input_shape": steps[0].shape}
    parts |= {"class_names": classes or [str(number) for number in range(output.size)]}
    parts |= {"resize": options.get("resize", network.resize), "is_table": network.is_table}
    return _core.Model.assemble(weights, parts), expected


def _listed(names: list[str], most: int | None = 12) -> str:
    return ", ".join(names[:most]) + ", ..." * (names[:most] != names)


def _checked_logits(network: Network) -> Node:
    problems, output = network.problems, None
    if network.output is not None:
        try:
            output = _logits(network, network.output.index.size)
        except Unsupported as error:
            problems.append((network.output.node.name, str(error)))
        steps = steps_to(output or network.output.node)
        problems += [
            (n.name, n.problem) for n in steps if n.problem and (output or n is not steps[-1])
        ]
    if output is not None and not problems:
        return output
    layers: dict[str, list[str]] = {}
    for layer, problem in dict.fromkeys(problems):
        layers.setdefault(problem, []).append(layer)
    lines = "".join(f"\n  {problem}: {_listed(names, None)}" for problem, names in layers.items())
    raise UnsupportedError(
        f"{network.origin} has parts that Convlet cannot compute exactly; replace or remove them "
        f"in the model, and save it again:{lines}"
    )


def _logits(network: Network, count: int) -> Node:
    assert network.output is not None
    x = network.output
    last, loss = x.node, network.loss
    if max(x.shape) != count:
        raise Unsupported(f"an output of the shape {x.shape[1:]}, and not a score for each class")
    if last.kind == "flatten" and last.inputs[0].kind in ("softmax", "sigmoid"):
        last = last.inputs[0]
    if (
        last.kind not in ("softmax", "sigmoid")
        and loss
        and not any(k in loss for k in _CLASSIFYING_LOSSES)
    ):
        raise Unsupported(f"an output that predicts numbers (its loss is {loss}), and not classes")
    if last.kind == "softmax" and count == 1:
        raise Unsupported("a softmax over one unit, which always gives 1")
    if last.kind == "sigmoid" and count > 1:
        if "categorical" not in loss:
            raise Unsupported(
                "a sigmoid for each of several labels, and not one class for an image"
            )
        warn(
            f"{network.origin} ends with a sigmoid for each class, but its loss is for one class "
            "an image; a softmax takes its place, which ranks the classes the same"
        )
    source = last.inputs[0] if last.kind in ("softmax", "sigmoid") else last
    node = layout.image(Tensor(source, x.index.reshape(1, -1)), 1).flatten()
    if count > 1:
        return node
    if last.kind != "sigmoid" and not loss:
        warn(f"{network.origin} has one output, which is taken for the logit of the second class")
    return _two_classes(node)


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


def _add_dropout(origin: str, output: Node, p: float) -> None:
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


def _text_of(value: object) -> str:
    if isinstance(value, tuple):
        return "x".join(map(str, value[:1] if len(set(value)) == 1 else value))
    if isinstance(value, float):
        return (
            f"{value:.8g}"
            if float(f"{value:.6g}") == 0 or np.float32(f"{value:.6g}") != np.float32(value)
            else f"{value:.6g}"
        )
    return str(value).lower()


def _names(steps: list[Node]) -> dict[Node, str]:
    """For the layers that have weights, or that another than the next one reads."""
    needed = {node for node in steps if node.weights}
    for before, node in zip(steps, steps[1:], strict=False):
        needed.update(node.inputs if node.inputs != [before] else ())
    names, taken = {steps[0]: "input"}, {"input"}
    for node in sorted(needed - {steps[0]}, key=lambda node: (not node.weights, node.order)):
        name = base = re.sub(r"[^A-Za-z0-9_.]+", "_", node.name)[-100:].strip("._") or node.kind
        if not name[0].isalpha():  # a number would be taken for a place
            name = base = f"{node.kind}_{name}"
        number = 1
        while name in taken:
            name, number = f"{base}.{node.kind}" + f"_{number}" * (number > 1), number + 1
        names[node] = name
        taken.add(name)
    return names


def _written_out(steps: list[Node]) -> tuple[str, dict[str, Any]]:
    names = _names(steps)
    lines, weights = [], {}
    for before, node in zip(steps, steps[1:], strict=False):
        given = {key: _text_of(value) for key, value in node.arguments.items()}
        if node.kind in ("conv", "dense", "scale"):
            given["bias"] = _text_of("bias" in node.weights)
        if len(node.inputs) > 1:
            given |= by_place(*(names[source] for source in node.inputs))
        elif node.inputs != [before]:
            given["from"] = names[node.inputs[0]]
        if node in names:
            given["name"] = names[node]
        parts = [
            v if k.isdigit() else f"{k}={v}" for k, v in given.items() if _DEFAULTS.get(k) != v
        ]
        lines.append(f"{node.kind}({','.join(parts)})" if parts else node.kind)
        for role, values in node.weights.items():
            weights[f"{names[node]}.{role}"] = np.ascontiguousarray(values, np.float32)
    return " ".join(lines), weights
