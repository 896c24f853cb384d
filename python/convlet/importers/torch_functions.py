"""What each of PyTorch's functions computes. They keep PyTorch's signatures."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from convlet._arrays import Array
from convlet.importers import elementwise, layers, layout, upsampling
from convlet.importers.elementwise import Operand
from convlet.importers.graph import Tensor, Unsupported
from convlet.importers.layers import Window

Function: TypeAlias = Callable[..., Tensor]
#: A number, or one for each axis.
Sizes: TypeAlias = Any


def _each_axis(x: Tensor, sizes: Sizes) -> list[Any]:
    return list(np.broadcast_to(np.array(sizes, object), x.index.ndim - 2))


def _window(x: Tensor, size: Sizes, stride: Sizes, padding: Sizes, dilation: Sizes = 1) -> Window:
    sides = (
        "same"
        if padding == "same"
        else [(n, n) for n in _each_axis(x, 0 if padding == "valid" else padding)]
    )
    return Window(
        _each_axis(x, size), _each_axis(x, stride or size), sides, _each_axis(x, dilation)
    )


def _conv(
    x: Tensor,
    weight: Array,
    bias: Array | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    return layers.conv(x, 1, weight, bias, _window(x, weight.shape[2:], stride, padding, dilation))


def _conv_transpose(
    x: Tensor,
    weight: Array,
    bias: Array | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor:
    is_plain = not np.any(padding) and not np.any(output_padding) and np.max(dilation) * groups == 1
    return upsampling.conv_transpose(x, 1, weight, bias, _each_axis(x, stride), is_plain)


def _interpolate(
    x: Tensor,
    size: Sizes = None,
    scale_factor: Sizes = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    if antialias:
        raise Unsupported("resizing with antialias")
    factors = _each_axis(x, scale_factor if size is None else np.divide(size, x.shape[2:]))
    # For whole factors, the two kinds of nearest agree.
    return upsampling.upsample(x, 1, factors, mode.removesuffix("-exact"), bool(align_corners))


def _max_pool(
    x: Tensor,
    kernel_size: Sizes,
    stride: Sizes = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Tensor:
    return layers.pool(
        x, 1, "max", _window(x, kernel_size, stride, padding, dilation), ceil=ceil_mode
    )


def _avg_pool(
    x: Tensor,
    kernel_size: Sizes,
    stride: Sizes = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    if divisor_override is not None:
        raise Unsupported("an average with divisor_override")
    return layers.pool(
        x, 1, "avg", _window(x, kernel_size, stride, padding), count_include_pad, ceil_mode
    )


def _adaptive_pool(kind: str) -> Function:
    def pool(x: Tensor, output_size: Sizes, return_indices: bool = False) -> Tensor:
        sizes = zip(_each_axis(x, output_size), x.shape[2:], strict=True)
        return layers.adaptive_pool(x, kind, [new or old for new, old in sizes])

    return pool


def _reduce(kind: str) -> Function:
    return lambda x, dim=(), keepdim=False: layers.reduce(x, kind, np.ravel(dim).tolist(), keepdim)


def _batch_norm(
    x: Tensor,
    running_mean: Array | None,
    running_var: Array,
    weight: Array | None = None,
    bias: Array | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    if training or running_mean is None:
        raise Unsupported("a batch norm that always takes the batch's statistics")
    return layers.batchnorm(x, 1, [weight, bias, running_mean, running_var], eps)


def _layer_norm(
    x: Tensor,
    normalized_shape: Sizes,
    weight: Array | None = None,
    bias: Array | None = None,
    eps: float = 1e-5,
) -> Tensor:
    return layers.layernorm(x, range(-len(normalized_shape), 0), weight, bias, eps)


def _pad(x: Tensor, pad: Sizes, mode: str = "constant", value: float | None = None) -> Tensor:
    if np.any(pad) and (mode != "constant" or value):
        raise Unsupported("padding with other than zeros")
    widths = np.reshape(pad, (-1, 2))[::-1].tolist()
    return x.padded([[0, 0]] * (x.index.ndim - len(widths)) + widths)


def _dropout(whole_channels: bool) -> Function:
    return lambda x, p=0.5, training=True: layers.dropout(x, float(p), whole_channels)


def _activation(kind: str) -> Function:
    return lambda x: elementwise.activation(x, kind)


def _softmax(
    x: Tensor, dim: int | None = None, dtype: object = None, _stacklevel: int = 3
) -> Tensor:
    """The tracer checks the result's dtype."""
    return layers.softmax(x, [1 if dim is None else dim])


def _add(a: Operand, b: Operand, alpha: float = 1) -> Tensor:
    return elementwise.add(
        a, elementwise.multiply(b, alpha) if isinstance(b, Tensor) else b * alpha
    )


def _both_ranks(name: str, function: Function) -> dict[str, Function]:
    return {f"{name}1d": function, f"{name}2d": function}


FUNCTIONS: dict[str, Function] = {
    **_both_ranks("conv", _conv),
    **_both_ranks("max_pool", _max_pool),
    **_both_ranks("avg_pool", _avg_pool),
    **_both_ranks("adaptive_max_pool", _adaptive_pool("max")),
    **_both_ranks("adaptive_avg_pool", _adaptive_pool("avg")),
    **_both_ranks("dropout", _dropout(True)),
    **{kind: _activation(kind) for kind in (*elementwise.PLAIN_ACTIVATIONS, "erf", "sqrt")},
    **dict.fromkeys(("cat", "concat"), lambda parts, dim=0: layout.concatenate(parts, dim)),
    **dict.fromkeys(("clamp", "clip"), lambda x, min=None, max=None: elementwise.clip(x, min, max)),
    **dict.fromkeys(("add", "iadd", "radd"), _add),
    **dict.fromkeys(("sub", "isub"), elementwise.subtract),
    **dict.fromkeys(("mul", "imul", "rmul"), elementwise.multiply),
    **dict.fromkeys(("div", "truediv", "itruediv"), elementwise.divide),
    **dict.fromkeys(("softmax", "log_softmax"), _softmax),
    "rsub": lambda a, b: elementwise.subtract(b, a),
    "neg": lambda x: elementwise.affine(x, -1, 0),
    "pow": elementwise.power,
    "maximum": elementwise.maximum,
    "minimum": elementwise.minimum,
    "linear": lambda x, weight, bias=None: layers.dense(x, weight, bias),
    "matmul": lambda x, weight: layers.dense(x, weight.T, None),
    "mean": _reduce("avg"),
    "amax": _reduce("max"),
    "sum": _reduce("sum"),
    "batch_norm": _batch_norm,
    "layer_norm": _layer_norm,
    "dropout": _dropout(False),
    "pad": _pad,
    "interpolate": _interpolate,
    "conv_transpose2d": _conv_transpose,
    "hardtanh": lambda x, min_val=-1, max_val=1: elementwise.clip(x, min_val, max_val),
    "leaky_relu": lambda x, negative_slope=0.01: elementwise.activation(
        x, "leaky_relu", negative_slope
    ),
    "prelu": lambda x, weight: elementwise.prelu(x, weight.reshape(-1, *[1] * (x.index.ndim - 2))),
    "elu": lambda x, alpha=1.0: elementwise.activation(x, "elu", alpha),
    "selu": elementwise.selu,
    "gelu": lambda x, approximate="none": elementwise.gelu(x, approximate == "tanh"),
}
