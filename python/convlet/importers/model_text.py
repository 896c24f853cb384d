"""Writes a graph in the model language, and names its tensors."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from convlet.importers.graph import Node, by_place


def _text_of(value: object) -> str:
    if isinstance(value, tuple):
        return "x".join(map(str, value[:1] if len(set(value)) == 1 else value))
    # The fewest digits that give the same float32.
    return str(np.float32(value) if isinstance(value, float) else value).lower()


def _names(steps: list[Node]) -> dict[Node, str]:
    """Names the layers that have weights, or that are read by other than the next layer."""
    needed = {node for node in steps if node.weights}
    for before, node in zip(steps, steps[1:], strict=False):
        needed.update(node.inputs if node.inputs != [before] else ())
    names, taken = {steps[0]: "input"}, {"input"}
    for node in sorted(needed - {steps[0]}, key=lambda node: (not node.weights, node.order)):
        name = base = re.sub(r"[^A-Za-z0-9_.]+", "_", node.name)[-100:].strip("._") or node.kind
        if not name[0].isalpha():  # a number would be read as a position
            name = base = f"{node.kind}_{name}"
        number = 1
        while name in taken:
            name, number = f"{base}.{node.kind}{number if number > 1 else ''}", number + 1
        names[node] = name
        taken.add(name)
    return names


def written_out(steps: list[Node]) -> tuple[str, dict[str, Any]]:
    names = _names(steps)
    lines, weights = [], {}
    for before, node in zip(steps, steps[1:], strict=False):
        given = {key: _text_of(value) for key, value in node.arguments.items()}
        if node.kind in ("conv", "conv_transpose", "dense", "scale"):
            given["bias"] = _text_of("bias" in node.weights)
        if len(node.inputs) > 1:
            given |= by_place(*(names[source] for source in node.inputs))
        elif node.inputs != [before]:
            given["from"] = names[node.inputs[0]]
        if node in names:
            given["name"] = names[node]
        parts = [v if k.isdigit() else f"{k}={v}" for k, v in given.items()]
        lines.append(f"{node.kind}({','.join(parts)})" if parts else node.kind)
        for role, values in node.weights.items():
            weights[f"{names[node]}.{role}"] = np.ascontiguousarray(values, np.float32)
    return " ".join(lines), weights
