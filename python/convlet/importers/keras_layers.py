"""What each Keras layer computes."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from convlet._arrays import Array
from convlet.importers import elementwise, layers, layout
from convlet.importers.graph import Tensor, Unsupported
from convlet.importers.keras_file import Json
from convlet.importers.layers import Window

Converter: TypeAlias = Callable[..., Any]


def acts_only_in_training(layer: Json) -> bool:
    kind = layer["class_name"]
    if kind == "Dropout":  # of whole images, which is stochastic depth
        return set(_items(layer["config"].get("noise_shape"))[1:]) == {1}
    return kind != "RandomCrop" and bool(re.fullmatch(_TRAINING_ONLY, kind))


_TRAINING_ONLY = (
    "Random(Flip|Rotation|Zoom|Translation|Contrast|Brightness|Height|Width|Hue|Saturation|Shear"
    "|Sharpness|Grayscale|Invert|Erasing|Perspective|Posterization|GaussianBlur|ElasticTransform"
    "|ColorJitter|ColorDegeneration)|RandAugment|AugMix|MixUp|CutMix|GaussianNoise|GaussianDropout"
    "|AlphaDropout|StochasticDepth|ActivityRegularization"
)


def converter(layer: Json) -> Converter:
    """A function of the layer's inputs."""
    kind, config = layer["class_name"], layer["config"]
    if kind == "Lambda":
        raise Unsupported("a Lambda, which is Python code, and is never run")
    if kind in ("TFOpLambda", "SlicingOpLambda"):
        kind = config["function"].rpartition(".")[2]
    if kind.lower().replace("_", "") in _OPERATIONS:
        operation = _OPERATIONS[kind.lower().replace("_", "")]
        return lambda *inputs, **keywords: operation(*_operands(inputs, keywords, config))
    for pattern, function in _LAYERS.items():
        if re.fullmatch(pattern, kind):
            settings = config | {"kind": kind, "weights": layer.get("weights", [])}
            activation = _activation(config.get("activation", "linear"))
            return lambda x, *_, **called: activation(function(x, settings | {"called": called}))
    raise Unsupported(f"the layer {kind}")


def _operands(inputs: tuple[Any, ...], keywords: dict[str, Any], config: Json) -> list[Any]:
    """A merging layer takes a list, and an operation takes them one by one or by name."""
    named = [keywords[key] for key in ("y", "x2", "bias", "slice_spec", "key") if key in keywords]
    if len(inputs) == 1 and isinstance(inputs[0], list) and not named:
        axis = keywords.get("axis", config.get("axis"))
        return inputs[0] if axis is None else [inputs[0], axis]
    return [*inputs, *named]


def _items(value: Json) -> list[Any]:
    """Tuples are tagged in some files, and a single number stands for a list of one."""
    if isinstance(value, dict):
        value = value["items"] if "items" in value else value["config"]["value"]
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]


def _number(value: Json) -> Array:
    return np.asarray(value["config"]["value"] if isinstance(value, dict) else value, np.float64)


def _activation(given: Json) -> Callable[[Tensor], Tensor]:
    if isinstance(given, dict):
        if given["class_name"] != "function":
            return converter(given)
        given = given["config"]
    if given not in _ACTIVATIONS:
        raise Unsupported(f"the activation {given}")
    return _ACTIVATIONS[given]


def _named(kind: str, *arguments: float) -> Callable[[Tensor], Tensor]:
    return lambda x: elementwise.activation(x, kind, *arguments)


_ACTIVATIONS: dict[str | None, Callable[[Tensor], Tensor]] = {
    **{kind: _named(kind) for kind in ("relu", "relu6", "gelu", "silu", "sigmoid", "tanh")},
    **dict.fromkeys((None, "linear"), lambda x: x),
    **dict.fromkeys(("hard_swish", "hard_silu"), _named("hardswish")),
    **dict.fromkeys(("softmax", "log_softmax", "softmax_v2"), lambda x: layers.softmax(x, -1)),
    "swish": _named("silu"),
    "elu": _named("elu", 1.0),
    "leaky_relu": _named("leaky_relu", 0.2),
    "selu": elementwise.selu,
    "hard_tanh": lambda x: elementwise.clip(x, -1, 1),
    "hard_sigmoid": _named("hardsigmoid"),
    "hard_sigmoid of Keras 2": lambda x: elementwise.clip(elementwise.affine(x, 0.2, 0.5), 0, 1),
}


def _axis(config: Json) -> int:
    return 1 if config.get("data_format") == "channels_first" else -1


def _window(config: Json, size: list[int]) -> Window:
    dilation = _items(config.get("dilation_rate", 1))
    padding = {"valid": (), "same": "same", "causal": [((size[0] - 1) * dilation[0], 0)]}
    return Window(size, _items(config["strides"]) or size, padding[config["padding"]], dilation)  # type: ignore[arg-type]


def _conv(x: Tensor, config: Json) -> Tensor:
    kind, weights = config["kind"], list(config["weights"])
    bias = weights.pop() if config["use_bias"] else None
    kernel, window = weights[0], _window(config, _items(config["kernel_size"]))
    if not kind.startswith("Conv"):
        kernel = kernel.reshape(*kernel.shape[:-2], 1, -1)
    if kind.startswith("Separable"):
        x = layers.conv(x, _axis(config), np.moveaxis(kernel, (-1, -2), (0, 1)), None, window)
        kernel, window = weights[1], Window([1] * len(window.size), [1])
    return layers.conv(x, _axis(config), np.moveaxis(kernel, (-1, -2), (0, 1)), bias, window)


def _dense(x: Tensor, config: Json) -> Tensor:
    if len(config["weights"]) != 1 + config["use_bias"]:
        raise Unsupported("a dense layer that is quantized, or whose weights are missing")
    return layers.dense(
        x, config["weights"][0].T, config["weights"][1] if config["use_bias"] else None
    )


def _pool(x: Tensor, config: Json) -> Tensor:
    kind = "max" if "Max" in config["kind"] else "avg"
    if not config["kind"].startswith("Global"):
        return layers.pool(x, _axis(config), kind, _window(config, _items(config["pool_size"])))
    axes = range(2, x.index.ndim) if _axis(config) == 1 else range(1, x.index.ndim - 1)
    return layers.reduce(x, kind, axes, config.get("keepdims", False))


def _scale_and_centre(config: Json) -> tuple[Array | None, Array | None]:
    weights = iter(config["weights"])
    return next(weights) if config["scale"] else None, next(weights) if config["center"] else None


def _batchnorm(x: Tensor, config: Json) -> Tensor:
    if len(axes := _items(config["axis"])) > 1 or config.get("renorm"):
        raise Unsupported("a batch norm over several axes, or with renorm")
    if config["called"].get("training") and config.get("trainable", True):
        raise Unsupported("a batch norm that always takes the batch's statistics")
    if len(config["weights"]) != 2 + config["scale"] + config["center"]:
        raise ValueError("weights are missing")
    tensors = [*_scale_and_centre(config), *config["weights"][-2:]]
    return layers.batchnorm(x, axes[0], tensors, config["epsilon"])


def _along(x: Tensor, axes: list[int], values: Array) -> Array:
    """Shapes them to be spread over the other axes."""
    axes = [axis % x.index.ndim for axis in axes]
    shape = [size if axis in axes else 1 for axis, size in enumerate(x.shape)]
    return values if values.size == 1 else values.reshape(shape)


def _layernorm(x: Tensor, config: Json) -> Tensor:
    if config.get("rms_scaling"):
        raise Unsupported("a layer norm with rms_scaling")
    axes = _items(config["axis"])
    weight, bias = (w if w is None else _along(x, axes, w) for w in _scale_and_centre(config))
    return layers.layernorm(x, axes, weight, bias, config["epsilon"])


def _normalization(x: Tensor, config: Json) -> Tensor:
    given = (
        config["weights"] if config.get("mean") is None else (config["mean"], config["variance"])
    )
    mean, variance = (_along(x, _items(config["axis"]), _number(values)) for values in given[:2])
    deviation = np.maximum(np.sqrt(variance), 1e-7)
    if config.get("invert"):
        return elementwise.affine(x, deviation, mean)
    return elementwise.affine(x, 1 / deviation, -mean / deviation)


def _relu(x: Tensor, config: Json) -> Tensor:
    if _number(config.get("threshold", 0)) != 0:
        raise Unsupported("a ReLU with a threshold")
    slope, most = _number(config.get("negative_slope", 0)), config.get("max_value")
    if most is not None and slope == 0:
        return elementwise.clip(x, 0, _number(most))
    x = elementwise.activation(x, "leaky_relu", float(slope))
    return x if most is None else elementwise.minimum(x, _number(most))


def _dropout(x: Tensor, config: Json) -> Tensor:
    mask = _items(config.get("noise_shape"))
    whole_channels = config["kind"].startswith("Spatial") or set(mask[1:-1]) == {1}
    if 1 in mask[1:] and not whole_channels:
        raise Unsupported(f"dropout with the noise_shape {mask}")
    return layers.dropout(x, float(config["rate"]), whole_channels)


def _borders(x: Tensor, config: Json, key: str) -> list[list[int]]:
    """Before and after, for every axis."""
    sides = [_items(side) for side in _items(config[key])]
    sides = [sum(sides, [])] if x.index.ndim == 3 else sides
    return [[0, 0], [0, 0], *sides] if _axis(config) == 1 else [[0, 0], *sides, [0, 0]]


def _crop(x: Tensor, config: Json) -> Tensor:
    return x.moved(x.index[tuple(slice(a, -b or None) for a, b in _borders(x, config, "cropping"))])


def _resizing(x: Tensor, config: Json) -> Tensor:
    size = (config["height"], config["width"])
    if x.node.shape[1:] == size:
        return x
    spare = [have - wanted for have, wanted in zip(x.node.shape[1:], size, strict=True)]
    if config["kind"] == "CenterCrop" and min(spare) >= 0:
        return _crop(x, config | {"cropping": [(n // 2, n - n // 2) for n in spare]})
    shape = f"{x.node.shape[0]}x{size[0]}x{size[1]}"
    advice = (
        f", which Convlet does in its own way before the model if you add input_shape='{shape}'"
    )
    raise Unsupported("resizing" + (advice if config["kind"] == "Resizing" else " by a crop"))


def _flatten(x: Tensor, config: Json) -> Tensor:
    return x.moved(np.moveaxis(x.index, _axis(config), -1).reshape(1, -1))


_LAYERS: dict[str, Callable[[Tensor, Json], Tensor]] = {
    "InputLayer|Activation|Identity": lambda x, _: x,
    "(Separable|Depthwise)?Conv[12]D": _conv,
    "Dense": _dense,
    "(Global)?(Max|Average)Pooling[12]D": _pool,
    "(Sync)?BatchNormalization(V1|V2)?": _batchnorm,
    "LayerNormalization": _layernorm,
    "Normalization": _normalization,
    "Rescaling": lambda x, c: elementwise.affine(x, _number(c["scale"]), _number(c["offset"])),
    "Resizing|CenterCrop|RandomCrop": _resizing,
    "ReLU": _relu,
    "LeakyReLU": lambda x, c: _relu(x, {"negative_slope": c.get("alpha"), **c}),
    "PReLU": lambda x, c: elementwise.prelu(x, c["weights"][0]),
    "ELU": lambda x, c: elementwise.activation(x, "elu", float(_number(c["alpha"]))),
    "Softmax": lambda x, c: layers.softmax(x, _items(c["axis"])[0]),
    "LayerScale": lambda x, c: elementwise.affine(x, c["weights"][0], 0),  # ConvNeXt's
    "(Spatial|Fixed|MC|MonteCarlo)?Dropout([12]D)?": _dropout,
    "ZeroPadding[12]D": lambda x, c: x.padded(_borders(x, c, "padding")),
    "Cropping[12]D": _crop,
    "Flatten": _flatten,
    "Reshape": lambda x, c: x.moved(x.index.reshape(1, *_items(c["target_shape"]))),
    "Permute": lambda x, c: x.moved(x.index.transpose(0, *_items(c["dims"]))),
}


def _folded(function: Converter) -> Converter:
    return lambda *operands: functools.reduce(function, _with_one_rank(operands))


def _with_one_rank(operands: tuple[Any, ...]) -> list[Any]:
    """A merging layer spreads a row over an image's pixels."""
    rank = max(x.index.ndim for x in operands if isinstance(x, Tensor))
    return [
        x.moved(x.index.reshape((1,) * (rank - x.index.ndim) + x.shape))
        if isinstance(x, Tensor)
        else x
        for x in operands
    ]


def _stack(parts: list[Tensor], axis: int) -> Tensor:
    return layout.concatenate([x.moved(np.expand_dims(x.index, axis)) for x in parts], axis)


#: Merging layers, and the operations that arithmetic on tensors leaves in a graph.
_OPERATIONS: dict[str, Converter] = {
    **dict.fromkeys(("add", "biasadd"), _folded(elementwise.add)),
    **dict.fromkeys(("truediv", "truedivide", "divide"), elementwise.divide),
    **dict.fromkeys(("concatenate", "concat"), layout.concatenate),
    "subtract": _folded(elementwise.subtract),
    "multiply": _folded(elementwise.multiply),
    "maximum": _folded(elementwise.maximum),
    "minimum": _folded(elementwise.minimum),
    "average": lambda *xs: elementwise.divide(_folded(elementwise.add)(*xs), len(xs)),
    "stack": _stack,
    "getitem": lambda x, key: x.moved(x.index[tuple(key) if isinstance(key, list) else key]),
}
