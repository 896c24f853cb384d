"""What each ONNX operator computes. Each takes its attributes, and then its inputs."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from onnx import TensorProto, helper

from convlet._arrays import Array
from convlet.importers import elementwise, layers, layout, onnx_upsampling
from convlet.importers.elementwise import Operand
from convlet.importers.graph import Tensor, Unsupported, refuse
from convlet.importers.layers import Window

Attributes: TypeAlias = dict[str, Any]
Operator: TypeAlias = Callable[..., Any]


class _Mask(NamedTuple):
    """Dropout, as Convlet exports it: x * (uniform noise > p) / (1 - p)."""

    whole_channels: bool
    p: float | None = None
    factor: float = 1


def _constants(*values: Operand) -> None:
    if any(isinstance(value, Tensor) for value in values):
        raise Unsupported("weights that depend on the image")


def _window(a: Attributes, size: list[int]) -> Window:
    pads = a.get("pads", [])
    given = list(zip(pads[: len(size)], pads[len(size) :], strict=True))
    padding = {"SAME_UPPER": "same", "SAME_LOWER": "same_lower"}.get(a.get("auto_pad", ""), given)
    return Window(size, a.get("strides", [1]), padding, a.get("dilations", [1]))


def _conv(a: Attributes, x: Tensor, weight: Array, bias: Array | None = None) -> Tensor:
    _constants(weight, bias)
    return layers.conv(x, 1, weight, bias, _window(a, list(weight.shape[2:])))


def _conv_transpose(a: Attributes, x: Tensor, weight: Array, bias: Array | None = None) -> Tensor:
    _constants(weight, bias)
    return onnx_upsampling.conv_transpose(a, x, weight, bias)


def _gemm(a: Attributes, x: Tensor, weight: Array, bias: Operand = None) -> Tensor:
    _constants(weight)
    if a.get("transA"):
        raise Unsupported("a product whose first factor is transposed")
    weight = weight if a.get("transB") else weight.T
    result = layers.dense(x, weight * a["alpha"] if a.get("alpha", 1) != 1 else weight, None)
    _constants(bias)
    return result if bias is None else elementwise.add(result, bias * a.get("beta", 1))


def _pool(kind: str) -> Operator:
    return lambda a, x: layers.pool(
        x,
        1,
        kind,
        _window(a, a["kernel_shape"]),
        bool(a.get("count_include_pad")),
        bool(a.get("ceil_mode")),
    )


def _reduce(kind: str) -> Operator:
    def reduce(a: Attributes, x: Tensor, axes: Array | None = None) -> Tensor:
        return layers.reduce(
            x, kind, a.get("axes", []) if axes is None else axes.tolist(), a.get("keepdims", 1)
        )

    return reduce


def _batchnorm(a: Attributes, x: Tensor, *tensors: Operand) -> Tensor:
    if a.get("training_mode"):
        raise Unsupported("a batch norm in training mode (call eval() before you export)")
    if isinstance(tensors[2], Tensor):  # a layer norm, as tf2onnx writes it
        weight, bias = (values.reshape(-1, 1, 1) for values in tensors[:2])
        root = elementwise.activation(elementwise.add(tensors[3], a.get("epsilon", 1e-5)), "sqrt")
        normalized = elementwise.divide(elementwise.subtract(x, tensors[2]), root)
        return elementwise.affine(normalized, weight, bias)
    _constants(*tensors)
    return layers.batchnorm(x, 1, tensors, a.get("epsilon", 1e-5))


def _layernorm(a: Attributes, x: Tensor, weight: Array, bias: Array | None = None) -> Tensor:
    _constants(weight, bias)
    axes = range(a.get("axis", -1) % x.index.ndim, x.index.ndim)
    return layers.layernorm(x, axes, weight, bias, a.get("epsilon", 1e-5))


def _softmax(a: Attributes, x: Tensor) -> Tensor:
    if a["opset"] < 13:  # which takes all the later axes too
        return layers.softmax(x, range(a.get("axis", 1) % x.index.ndim, x.index.ndim))
    return layers.softmax(x, [a.get("axis", -1)])


def _pad(
    a: Attributes, x: Tensor, pads: Operand = None, value: Operand = None, axes: Operand = None
) -> Tensor:
    widths = np.zeros((x.index.ndim, 2), int)
    widths[slice(None) if axes is None else axes] = np.array(a.get("pads", pads)).reshape(2, -1).T
    if widths.any() and (a.get("mode", "constant") != "constant" or np.any(a.get("value", value))):
        raise Unsupported("padding with other than zeros")
    return x.padded(widths)


def _dropout(a: Attributes, x: Tensor, ratio: Operand = None, training: Operand = None) -> Tensor:
    return layers.dropout(x, round(float(a.get("ratio", 0.5) if ratio is None else ratio), 7))


def _noise(a: Attributes, x: Tensor) -> _Mask:
    if (a.get("low", 0), a.get("high", 1)) != (0, 1):
        raise Unsupported("noise other than dropout's")
    return _Mask(x.node.kind == "global_avgpool" and x.index.ndim == 4)


def _cast(a: Attributes, x: Operand, like: Operand = None) -> Operand:
    to = helper.np_dtype_to_tensor_dtype(like.dtype) if isinstance(like, np.ndarray) else None
    if a.get("to", to) not in (None, TensorProto.FLOAT, TensorProto.DOUBLE):
        raise Unsupported("a cast to other than float32 or float64")
    return x


def _greater(a: Attributes, x: Operand, limit: Operand) -> Operand:
    if isinstance(x, _Mask):
        return x._replace(p=limit.item())
    return elementwise.activation(elementwise.subtract(x, limit), "step")


def _where(a: Attributes, mask: Tensor, chosen: Operand, other: Operand) -> Tensor:
    rest = elementwise.multiply(elementwise.subtract(1, mask), other)
    return elementwise.add(elementwise.multiply(mask, chosen), rest)


def _divide(a: Attributes, x: Operand, y: Operand) -> Operand:
    return (
        x._replace(factor=x.factor / y.item()) if isinstance(x, _Mask) else elementwise.divide(x, y)
    )


def _multiply(a: Attributes, x: Operand, y: Operand) -> Tensor:
    if not isinstance(y, _Mask):
        return elementwise.multiply(x, y)
    if y.p is None or not math.isclose(y.factor * (1 - y.p), 1, rel_tol=1e-4):
        raise Unsupported("noise other than dropout's")
    return layers.dropout(x, round(y.p, 7), y.whole_channels)


def _activation(kind: str, attribute: str = "", default: float = 0) -> Operator:
    return lambda a, x: elementwise.activation(
        x, kind, *[a.get(attribute, default)] * bool(attribute)
    )


def _folded(function: Callable[..., Tensor]) -> Operator:
    return lambda a, *operands: functools.reduce(function, operands)


def _prelu(a: Attributes, x: Tensor, slope: Array) -> Tensor:
    _constants(slope)
    per_channel = a["opset"] < 7  # later opsets broadcast as NumPy does
    return elementwise.prelu(
        x, slope.reshape(-1, *[1] * (x.index.ndim - 2)) if per_channel else slope
    )


def _hardsigmoid(a: Attributes, x: Tensor) -> Tensor:
    return elementwise.clip(elementwise.affine(x, a.get("alpha", 0.2), a.get("beta", 0.5)), 0, 1)


_WINDOW = "kernel_shape strides pads auto_pad dilations"
#: Those after "|" have no effect on an accepted use, or follow from the shapes of the weights.
_ATTRIBUTES = {
    "Conv": f"{_WINDOW} | group",
    "ConvTranspose": f"{_WINDOW} group output_padding output_shape",
    "Resize": "mode coordinate_transformation_mode nearest_mode axes antialias"
    " keep_aspect_ratio_policy | cubic_coeff_a exclude_outside extrapolation_value",
    "Upsample": "mode scales",
    "Gemm": "alpha beta transA transB | broadcast",
    "MaxPool": f"{_WINDOW} ceil_mode | storage_order",
    "AveragePool": f"{_WINDOW} ceil_mode count_include_pad",
    **dict.fromkeys(
        ("ReduceMax", "ReduceMean", "ReduceSum", "ReduceSumSquare"),
        "axes keepdims | noop_with_empty_axes",
    ),
    "BatchNormalization": "epsilon training_mode | momentum is_test spatial",
    "LayerNormalization": "axis epsilon | stash_type",
    "Dropout": "ratio | seed is_test",
    "RandomUniformLike": "low high | seed dtype",
    **dict.fromkeys(("Softmax", "LogSoftmax", "Concat"), "axis"),
    "Pad": "mode pads value",
    **dict.fromkeys(("Cast", "CastLike"), "to | saturate round_mode"),
    **dict.fromkeys(("Add", "Sub", "Mul", "Div", "Pow", "Greater"), "| broadcast"),
    "Clip": "min max",
    **dict.fromkeys(("LeakyRelu", "Elu"), "alpha"),
    "Selu": "alpha gamma",
    "Gelu": "approximate",
    "HardSigmoid": "alpha beta",
}


def check_attributes(kind: str, a: Attributes) -> None:
    """Refuses any that the operator below does not know."""
    known = [*_ATTRIBUTES.get(kind, "").split(), "consumed_inputs"]
    refuse(f"{kind} attribute", {key: value for key, value in a.items() if key not in known})


OPERATORS: dict[str, Operator] = {
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "Resize": onnx_upsampling.resize,
    "Upsample": onnx_upsampling.resize,
    "Gemm": _gemm,
    "MatMul": _gemm,
    "MaxPool": _pool("max"),
    "AveragePool": _pool("avg"),
    "GlobalMaxPool": lambda a, x: layers.reduce(x, "max", range(2, x.index.ndim), True),
    "GlobalAveragePool": lambda a, x: layers.reduce(x, "avg", range(2, x.index.ndim), True),
    "ReduceMax": _reduce("max"),
    "ReduceMean": _reduce("avg"),
    "ReduceSum": _reduce("sum"),
    "BatchNormalization": _batchnorm,
    "LayerNormalization": _layernorm,
    "Dropout": _dropout,
    "RandomUniformLike": _noise,
    "Softmax": _softmax,
    "LogSoftmax": _softmax,
    "Pad": _pad,
    "Concat": lambda a, *parts: layout.concatenate(parts, a["axis"]),
    "Cast": _cast,
    "CastLike": _cast,
    "Add": _folded(elementwise.add),
    "Sum": _folded(elementwise.add),
    "Mean": lambda a, *parts: elementwise.affine(OPERATORS["Sum"](a, *parts), 1 / len(parts), 0),
    "Sub": _folded(elementwise.subtract),
    "Max": _folded(elementwise.maximum),
    "Min": _folded(elementwise.minimum),
    "Pow": _folded(elementwise.power),
    "Mul": _multiply,
    "Div": _divide,
    "Neg": lambda a, x: elementwise.affine(x, -1, 0),
    "Clip": lambda a, x, low=None, high=None: elementwise.clip(
        x, a.get("min", low), a.get("max", high)
    ),
    "Relu": _activation("relu"),
    "LeakyRelu": _activation("leaky_relu", "alpha", 0.01),
    "PRelu": _prelu,
    "Elu": _activation("elu", "alpha", 1.0),
    "Selu": lambda a, x: elementwise.selu(
        x, a.get("alpha", 1.67326319), a.get("gamma", 1.05070102)
    ),
    "Gelu": lambda a, x: elementwise.gelu(x, a.get("approximate") == "tanh"),
    "Sigmoid": _activation("sigmoid"),
    "Tanh": _activation("tanh"),
    "HardSigmoid": _hardsigmoid,
    "HardSwish": _activation("hardswish"),
    # Only as parts of an activation, dropout or a layer norm.
    "Greater": _greater,
    "Where": _where,
    "Not": lambda a, x: elementwise.subtract(1, x),
    "ReduceSumSquare": lambda a, x, *axes: _reduce("sum")(a, elementwise.power(x, 2), *axes),
    "Erf": _activation("erf"),
    "Erfc": lambda a, x: elementwise.affine(elementwise.activation(x, "erf"), -1, 1),
    "Sqrt": _activation("sqrt"),
}
