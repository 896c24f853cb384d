"""What keras.ops, TensorFlow's functions and Keras's merging layers compute.

Each function has the parameters of its namesake in keras.ops. Any other argument is refused.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from convlet._arrays import Array
from convlet.importers import elementwise, keras_settings, layers, layout
from convlet.importers.elementwise import Operand
from convlet.importers.graph import Tensor, Unsupported, call_checked, places

Function: TypeAlias = Callable[..., Any]
#: An axis, several, or None for all.
Axes: TypeAlias = Any

#: TensorFlow's names for arguments, and Keras's.
_RENAMED = {
    "y": "x2", "slice_spec": "key", "shape": "newshape", "perm": "axes", "paddings": "pad_width",
    "clip_value_min": "x_min", "clip_value_max": "x_max",
}  # fmt: skip
#: Other names of the operations below.
_ALIASES = {
    "truediv": "divide", "truedivide": "divide", "power": "pow", "absolute": "abs",
    "clipbyvalue": "clip", "amax": "max", "amin": "min", "concat": "concatenate",
    "copy": "identity", "stopgradient": "identity",
}  # fmt: skip
_ACROSS_THE_BATCH = "an operation along the batch's axis"


def find(name: str) -> Function | None:
    """By the name of its class or function, such as ExpandDims or expand_dims."""
    name = name.removeprefix("reduce_").lower().replace("_", "")
    function = _OPERATIONS.get(_ALIASES.get(name, name))
    return function and functools.partial(_call, function)


def _call(function: Function, *inputs: Any, **given: Any) -> Any:
    return call_checked(function, *inputs, **{_RENAMED.get(k, k): v for k, v in given.items()})


def _axes(x: Tensor, axis: Axes) -> list[int]:
    """The axes as non-negative numbers. The batch axis is refused."""
    axes = [0] if axis is None else [int(a) % x.index.ndim for a in np.ravel(axis)]
    if 0 in axes:
        raise Unsupported(_ACROSS_THE_BATCH)
    return axes


def _moved(x: Tensor, move: Function, *arguments: Any) -> Tensor:
    """Runs a NumPy function on a batch of two, to check that it does not mix images."""
    result = np.asarray(move(places((2, *x.shape[1:])), *arguments))
    if result.shape[:1] != (2,) or not np.array_equal(result[0] + x.index.size, result[1]):
        raise Unsupported(_ACROSS_THE_BATCH)
    return x.moved(x.index.ravel()[result[:1]])


def _merging(function: Function) -> Function:
    """Keras's merging layers take a list, and broadcast a vector over an image's pixels."""

    def merge(x1: Operand, x2: Operand = None) -> Any:
        operands = x1 if x2 is None else [x1, x2]
        rank = max(x.index.ndim for x in operands if isinstance(x, Tensor))
        spread = [
            x.moved(x.index.reshape((1,) * (rank - x.index.ndim) + x.shape))
            if isinstance(x, Tensor)
            else x
            for x in operands
        ]
        return functools.reduce(function, spread)

    return merge


def _reducing(kind: str) -> Function:
    def reduce(x: Tensor, axis: Axes = None, keepdims: bool = False, initial: Any = None) -> Tensor:
        if initial is not None:
            raise Unsupported("a reduction with an initial value")
        if kind == "min":
            return _negative(layers.reduce(_negative(x), "max", _axes(x, axis), keepdims))
        return layers.reduce(x, kind, _axes(x, axis), keepdims)

    return reduce


def _average(x: Operand, axis: Axes = None, weights: Any = None) -> Tensor:
    """The merging layer, or the operation."""
    if weights is not None:
        raise Unsupported("a weighted average")
    if isinstance(x, Tensor):
        return layers.reduce(x, "avg", _axes(x, axis), False)
    return elementwise.divide(_merging(elementwise.add)(x), len(x))


def _negative(x: Tensor) -> Tensor:
    return elementwise.affine(x, -1, 0)


def _activation(kind: str) -> Function:
    return lambda x: elementwise.activation(x, kind)


def _gelu(x: Tensor, approximate: bool = False) -> Tensor:
    return elementwise.gelu(x, approximate)


def _elu(x: Tensor, alpha: float = 1.0) -> Tensor:
    return elementwise.activation(x, "elu", alpha)


def _leaky_relu(x: Tensor, negative_slope: float = 0.2, alpha: float | None = None) -> Tensor:
    return elementwise.activation(x, "leaky_relu", negative_slope if alpha is None else alpha)


def softmax(x: Tensor, axis: Axes = -1) -> Tensor:
    return layers.softmax(x, _axes(x, axis))


def _bias_add(x: Tensor, bias: Array, data_format: str | None = None) -> Tensor:
    trailing = x.index.ndim - 2 if (data_format or "").startswith("NC") else 0
    return elementwise.add(x, np.reshape(bias, (-1, *[1] * trailing)))


def _matmul(x1: Operand, x2: Operand) -> Tensor:
    if isinstance(x2, Tensor):
        raise Unsupported("a matrix product whose second factor is not constant")
    return layers.dense(x1, np.transpose(x2), None)


def _cast(x: Tensor, dtype: Any = None) -> Tensor:
    if keras_settings.dtype_policy(dtype) in keras_settings.HALF_PRECISION:
        raise Unsupported(f"a cast to {dtype}")
    return x


def _pad(x: Tensor, pad_width: Any, mode: str = "constant", constant_values: Any = None) -> Tensor:
    if mode.lower() != "constant" or np.any(constant_values):
        raise Unsupported("padding with other than zeros")
    return x.padded(np.broadcast_to(pad_width, (x.index.ndim, 2)))


def _concatenate(xs: list[Tensor], axis: int = 0) -> Tensor:
    image = next(x for x in xs if isinstance(x, Tensor))
    return layout.concatenate(xs, *_axes(image, axis))


def _stack(xs: list[Tensor], axis: int = 0) -> Tensor:
    return _concatenate([_moved(x, np.expand_dims, axis) for x in xs], axis)


def _split(x: Tensor, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    return [x.moved(part) for part in np.split(x.index, indices_or_sections, *_axes(x, axis))]


def _unstack(x: Tensor, num: int | None = None, axis: int = 0) -> list[Tensor]:
    return [_moved(part, np.squeeze, axis) for part in _split(x, x.shape[axis], axis)]


def _glu(x: Tensor, axis: int = -1) -> Tensor:
    values, gate = _split(x, 2, axis)
    return elementwise.multiply(values, elementwise.activation(gate, "sigmoid"))


def _getitem(x: Tensor, key: Any) -> Tensor:
    return _moved(x, lambda index: index[tuple(key) if isinstance(key, list) else key])


#: Also under the names that a layer's `activation` may have.
ACTIVATIONS: dict[str, Function] = {
    **{kind: _activation(kind) for kind in ("relu", "relu6", "sigmoid", "tanh")},
    **dict.fromkeys(("silu", "swish"), _activation("silu")),
    **dict.fromkeys(("hard_swish", "hard_silu"), _activation("hardswish")),
    **dict.fromkeys(("softmax", "log_softmax", "softmax_v2"), softmax),
    "gelu": _gelu,
    "elu": _elu,
    "leaky_relu": _leaky_relu,
    "selu": lambda x: elementwise.selu(x),
    "hard_tanh": lambda x: elementwise.clip(x, -1, 1),
    "hard_sigmoid": _activation("hardsigmoid"),
    "glu": _glu,
}

_OPERATIONS: dict[str, Function] = {
    **{name.replace("_", ""): function for name, function in ACTIVATIONS.items()},
    "add": _merging(elementwise.add),
    "subtract": _merging(elementwise.subtract),
    "multiply": _merging(elementwise.multiply),
    "maximum": _merging(elementwise.maximum),
    "minimum": _merging(elementwise.minimum),
    "average": _average,
    "biasadd": _bias_add,
    "matmul": _matmul,
    "negative": _negative,
    "square": lambda x: elementwise.power(x, 2),
    "divide": _merging(elementwise.divide),
    "pow": lambda x1, x2: elementwise.power(x1, x2),
    "abs": lambda x: elementwise.prelu(x, -1),
    "clip": lambda x, x_min, x_max: elementwise.clip(x, x_min, x_max),
    **{kind: _activation(kind) for kind in ("erf", "sqrt")},  # only as parts of something else
    **{kind: _reducing(kind) for kind in ("sum", "max", "min")},
    "mean": _reducing("avg"),
    "identity": lambda x: x,
    "cast": _cast,
    "pad": _pad,
    "concatenate": _concatenate,
    "stack": _stack,
    "split": _split,
    "unstack": _unstack,
    "getitem": _getitem,
    "reshape": lambda x, newshape: _moved(x, np.reshape, newshape),
    "transpose": lambda x, axes=None, conjugate=False: _moved(x, np.transpose, axes),
    "swapaxes": lambda x, axis1, axis2: _moved(x, np.swapaxes, axis1, axis2),
    "moveaxis": lambda x, source, destination: _moved(x, np.moveaxis, source, destination),
    "expanddims": lambda x, axis: _moved(x, np.expand_dims, axis),
    "squeeze": lambda x, axis=None: _moved(x, np.squeeze, axis and tuple(np.ravel(axis))),
    "flip": lambda x, axis=None: _moved(x, np.flip, axis),
    "roll": lambda x, shift, axis=None: _moved(x, np.roll, shift, axis),
    "take": lambda x, indices, axis=None: _moved(x, np.take, indices, axis),
}
