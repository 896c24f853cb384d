"""Arithmetic and activations on foreign tensors.

Exporters decompose the same activation in many ways. So each result is also evaluated on probe
values, and a chain of operations that matches a known activation is replaced by that activation.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from convlet._arrays import Array
from convlet.importers import layout
from convlet.importers.graph import Node, Tensor, Unsupported, tensor_of

#: A Tensor, an array or a number.
Operand: TypeAlias = Any

_FAR = 10.0 ** np.arange(1.25, 12, 0.25)
#: The first value is -1, where the output reveals a leaky ReLU's slope or an ELU's alpha.
PROBE = np.concatenate([[-1], np.linspace(-12, 12, 385), _FAR, -_FAR])
_LONGEST_CHAIN = 10

_erf = np.vectorize(math.erf, otypes=[float])
_ACTIVATIONS: dict[str, Callable[..., Array]] = {
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x: np.clip(x, 0, 6),
    "gelu": lambda x: x * (1 + _erf(x / math.sqrt(2))) / 2,
    "silu": lambda x: x * (1 + np.tanh(x / 2)) / 2,
    "hardswish": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "hardsigmoid": lambda x: np.clip(x + 3, 0, 6) / 6,
    "sigmoid": lambda x: (1 + np.tanh(x / 2)) / 2,
    "tanh": np.tanh,
    "leaky_relu": lambda x, slope: np.where(x > 0, x, slope * x),
    "elu": lambda x, alpha: np.where(x > 0, x, alpha * np.expm1(np.minimum(x, 0))),
}
#: The activations without an argument, under the names that PyTorch gives them too.
PLAIN_ACTIVATIONS = [kind for kind in _ACTIVATIONS if kind not in ("leaky_relu", "elu")]
#: Convlet has no such layers, but a supported one such as GELU may be composed of them.
_PARTS: dict[str, Callable[..., Array]] = {
    "erf": _erf, "sqrt": np.sqrt, "reciprocal": np.reciprocal,
    "step": lambda x: (x > 0) * 1.0,
}  # fmt: skip
_PROBED = {kind: _ACTIVATIONS[kind](PROBE) for kind in PLAIN_ACTIVATIONS}


def _known_activation(source: Node, curve: Array) -> Node | None:
    slope, alpha = -float(curve[0]), float(curve[0]) / math.expm1(-1)
    candidates = [(kind, (), values) for kind, values in _PROBED.items()]
    with_argument = ("leaky_relu", slope, 1), ("elu", alpha, 1e3)
    others = [(k, (a,), _ACTIVATIONS[k](PROBE, a)) for k, a, most in with_argument if 0 < a < most]
    for kind, arguments, values in [*candidates, *others]:
        if np.allclose(curve, values, rtol=3e-6, atol=1e-6):
            return source.then(kind, *arguments)
    return None


def _curves(node: Node) -> dict[Node, Array]:
    return node.curves | {node: PROBE}


def _simplest(node: Node, function: Callable[..., Array]) -> Node:
    """Returns `node`, which applies `function` to its inputs, or one equivalent activation."""
    inputs = [_curves(source) for source in node.inputs]
    shared = [source for source in inputs[0] if all(source in curves for curves in inputs)]
    with np.errstate(all="ignore"):
        for source in sorted(shared, key=lambda n: n.order)[-_LONGEST_CHAIN:]:
            node.curves[source] = function(*(curves[source] for curves in inputs))
    for source, curve in node.curves.items():
        is_single_step = node.kind in _ACTIVATIONS and source is node.inputs[0]
        if not is_single_step and (known := _known_activation(source, curve)):
            known.curves = {s: c for s, c in node.curves.items() if s.order <= source.order}
            return known
    return node


def activation(x: Tensor, kind: str, *arguments: float) -> Tensor:
    """One of _ACTIVATIONS or _PARTS."""
    if kind == "leaky_relu" and not 0 < arguments[0] < 1:
        return prelu(x, arguments[0])
    x = layout.whole(x)
    node = x.node.then(kind, *arguments)
    node.problem = f"the function {kind}" if kind in _PARTS else ""
    function = (_ACTIVATIONS | _PARTS)[kind]
    return Tensor(_simplest(node, lambda v: function(v, *arguments)), x.index)


def is_nonnegative(node: Node) -> bool:
    if node.kind in ("concat", "add", "maxpool", "avgpool", "dropout", "dropout2d"):
        return all(map(is_nonnegative, node.inputs))
    return node.kind in ("relu", "relu6", "sigmoid", "hardsigmoid")


def affine(x: Tensor, factor: Operand, shift: Operand) -> Tensor:
    factor, shift = np.asarray(factor, np.float64), np.asarray(shift, np.float64)
    shape = np.broadcast_shapes(x.shape, factor.shape, shift.shape)
    if shape != x.shape:
        x = x.moved(np.broadcast_to(x.index, shape))
    if (factor == 1).all() and not shift.any():
        return x
    x = layout.whole(x)
    weight, bias = layout.per_channel(x, factor), layout.per_channel(x, shift)
    if weight is None or bias is None:
        return affine(Tensor(x.node.flatten(), x.index), factor, shift)
    node = x.node.then("scale")
    node.weights = {"weight": weight, "bias": bias}
    if np.ptp(weight) == 0 and np.ptp(bias) == 0:
        node = _simplest(node, lambda v: v * weight[0] + bias[0])
    return Tensor(node, x.index)


def _aligned(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """The same tensors, backed by nodes that store their elements in the same order."""
    a, b = layout.whole(a), layout.whole(b)
    if a.shape != b.shape:
        raise Unsupported(f"arithmetic between tensors of the shapes {a.shape} and {b.shape}")
    if not np.array_equal(a.index, b.index):
        axis = 1 if a.shape[1] == a.node.shape[0] else -1
        a, b = (tensor_of(layout.image(x, axis), x.index.ndim, axis) for x in (a, b))
    if (a.node.shape, a.node.flat) != (b.node.shape, b.node.flat):
        a, b = (Tensor(x.node.flatten(), x.index) for x in (a, b))
    return a, b


def _join(kind: str, a: Tensor, b: Tensor) -> Tensor:
    a, b = _aligned(a, b)
    node = Node(kind, [a.node, b.node], a.node.shape, a.node.flat)
    return Tensor(_simplest(node, np.add if kind == "add" else np.multiply), a.index)


def add(a: Operand, b: Operand) -> Tensor:
    if isinstance(a, Tensor) and isinstance(b, Tensor):
        return _join("add", a, b)
    return affine(a, 1, b) if isinstance(a, Tensor) else affine(b, 1, a)


def subtract(a: Operand, b: Operand) -> Tensor:
    if not isinstance(b, Tensor):
        return affine(a, 1, -np.asarray(b, np.float64))
    if isinstance(a, Tensor) and b.node.kind == "channel_mean":
        if b.node.inputs[0] is (a := layout.whole(a)).node:
            node = a.node.then("centred")
            node.problem = "subtracting the mean over the channels, other than in a layer norm"
            return Tensor(node, a.index)
    return add(a, affine(b, -1, 0))


def multiply(a: Operand, b: Operand) -> Tensor:
    if not isinstance(a, Tensor) or not isinstance(b, Tensor):
        return affine(a, b, 0) if isinstance(a, Tensor) else affine(b, a, 0)
    x, gate = (a, b) if a.node.size >= b.node.size else (b, a)
    if gate.node.pixels > 1 or x.node.pixels == 1:
        return _join("multiply", a, b)
    x = layout.whole(x)
    channels = layout.per_channel(x, gate.index)
    if channels is None:
        return _join("multiply", a, b)
    inputs = [x.node, layout.gather(gate.node, channels.astype(int))]
    return Tensor(Node("multiply", inputs, x.node.shape, False), x.index)


def divide(a: Operand, b: Operand) -> Tensor:
    if not isinstance(b, Tensor):
        with np.errstate(divide="raise"):
            return affine(a, 1 / np.asarray(b, np.float64), 0)
    if isinstance(a, Tensor) and (eps := _layernorm_epsilon(a.node, b.node)) is not None:
        return Tensor(plain_layernorm(a.node.inputs[0], eps), a.index)
    return multiply(a, activation(b, "reciprocal"))


def _layernorm_epsilon(centred: Node, root: Node) -> float | None:
    """Returns eps if `root` is sqrt(mean(centred * centred) + eps)."""
    if centred.kind != "centred" or root.kind != "sqrt":
        return None
    node, factor, eps = root.inputs[0], 1.0, 0.0
    while node.kind == "scale":
        factor, eps = factor * node.weights["weight"][0], eps + factor * node.weights["bias"][0]
        node = node.inputs[0]
    if node.kind != "channel_mean" or node.inputs[0].kind != "multiply" or abs(factor - 1) > 1e-6:
        return None
    is_square = all(
        n.kind == "centred" and n.inputs == centred.inputs for n in node.inputs[0].inputs
    )
    return float(eps) if is_square else None


def plain_layernorm(node: Node, eps: float) -> Node:
    result = node.then("layernorm", eps=eps)
    result.weights = {"weight": np.ones(node.shape[0]), "bias": np.zeros(node.shape[0])}
    return result


def power(x: Operand, exponent: Operand) -> Tensor:
    value = (
        None
        if isinstance(exponent, Tensor) or np.size(exponent) > 1
        else np.asarray(exponent).item()
    )
    if value == 0.5:
        return activation(x, "sqrt")
    if value not in (1, 2, 3, 4):
        raise Unsupported("a power other than the first to the fourth")
    return x if value == 1 else multiply(x, power(x, value - 1))  # type: ignore[no-any-return]


def maximum(a: Operand, b: Operand) -> Tensor:
    a, b = (a, b) if isinstance(a, Tensor) else (b, a)
    return add(activation(subtract(a, b), "relu"), b)


def minimum(a: Operand, b: Operand) -> Tensor:
    a, b = (a, b) if isinstance(a, Tensor) else (b, a)
    return subtract(a, activation(subtract(a, b), "relu"))


def clip(x: Tensor, low: Operand, high: Operand) -> Tensor:
    """A limit that is None or about float32's maximum is ignored."""
    low, high = (None if v is None or abs(v) > 1e38 else np.asarray(v).item() for v in (low, high))
    if low is None or high is None:
        x = x if low is None else maximum(x, low)
        return x if high is None else minimum(x, high)
    if low >= high:
        raise Unsupported("clipping to a single value")
    step = (high - low) / 6
    return affine(activation(affine(x, 1 / step, -low / step), "relu6"), step, low)


def prelu(x: Tensor, slope: Operand) -> Tensor:
    positive = activation(x, "relu")
    if not np.any(slope):
        return positive
    return add(affine(positive, 1 - np.asarray(slope), 0), affine(x, slope, 0))


def selu(
    x: Tensor, alpha: float = 1.6732632423543772, factor: float = 1.0507009873554805
) -> Tensor:
    return affine(activation(x, "elu", alpha), factor, 0)


def gelu(x: Tensor, by_tanh: bool = False) -> Tensor:
    if not by_tanh:
        return activation(x, "gelu")
    inner = add(x, affine(power(x, 3), 0.044715, 0))
    return multiply(x, activation(affine(inner, 2 * math.sqrt(2 / math.pi), 0), "sigmoid"))
