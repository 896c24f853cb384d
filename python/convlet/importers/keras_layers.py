"""What each Keras layer computes."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from convlet._arrays import Array
from convlet.importers import elementwise, keras_operations, keras_settings, layers, upsampling
from convlet.importers.graph import Tensor, Unsupported, refuse
from convlet.importers.keras_file import Json, decoded
from convlet.importers.layers import Window

Converter: TypeAlias = Callable[..., Any]


def acts_only_in_training(layer: Json) -> bool:
    kind = layer["class_name"]
    if kind == "Dropout":  # dropping whole images is stochastic depth
        return set(_items(layer["config"].get("noise_shape"))[1:]) == {1}
    return kind != "RandomCrop" and bool(re.fullmatch(_TRAINING_ONLY, kind))


_TRAINING_ONLY = (
    "Random(Flip|Rotation|Zoom|Translation|Contrast|Brightness|Height|Width|Hue|Saturation|Shear"
    "|Sharpness|Grayscale|Invert|Erasing|Perspective|Posterization|GaussianBlur|ElasticTransform"
    "|ColorJitter|ColorDegeneration)|RandAugment|AugMix|MixUp|CutMix|GaussianNoise|GaussianDropout"
    "|AlphaDropout|StochasticDepth|ActivityRegularization"
)


def kind_of(layer: Json) -> str:
    """Its class, or for one of TensorFlow's functions, that function's name."""
    is_function = layer["class_name"] in ("TFOpLambda", "SlicingOpLambda")
    return str(layer["config"]["function"] if is_function else layer["class_name"]).split(".")[-1]


def converter(layer: Json, training: bool = False) -> Converter:
    """A function of the layer's inputs and call arguments. `training` is what its call forces."""
    kind, config = kind_of(layer), layer["config"]
    if kind == "Lambda":
        raise Unsupported("a Lambda, which is Python code, and is never run")
    if kind != layer["class_name"]:
        keras_settings.check_settings(config, ["function"])
        if operation := keras_operations.find(kind):
            return operation
        raise Unsupported(f"the function {config['function']}")
    # Every layer has `trainable`, so a custom one is not taken for the operation of its name.
    is_operation = "trainable" not in config
    if is_operation and kind in ("MaxPool", "AveragePool"):
        kind += "ing2D"
    for pattern, (function, known) in LAYERS.items():
        if re.fullmatch(pattern, kind) and "newshape" not in config:
            keras_settings.check_settings(config, known.split())
            more = {"kind": kind, "weights": layer.get("weights", []), "training": training}
            return _layer(function, config | more | {"keras_version": layer["keras_version"]})
    if (operation := keras_operations.find(kind)) and (is_operation or kind in MERGING):
        if not is_operation:
            keras_settings.check_settings(config, ["axis"] * (kind == "Concatenate"))
        settings = decoded(keras_settings.own_settings(config))
        return lambda *inputs, **arguments: operation(*inputs, **settings | arguments)
    raise Unsupported(f"the {'operation' if is_operation else 'layer'} {kind}")


MERGING = "Add", "Subtract", "Multiply", "Average", "Maximum", "Minimum", "Concatenate"


def _layer(function: Callable[[Tensor, Json], Tensor], config: Json) -> Converter:
    activation = _activation(config.get("activation"), config["keras_version"])

    def call(x: Tensor, *more: Any, **arguments: Any) -> Any:
        refuse("call argument", arguments)
        if any(value is not None for value in more):
            raise Unsupported("a second input, such as a mask")
        return activation(function(x, config))

    return call


def _items(value: Json) -> list[Any]:
    """Tuples are tagged in some files, and a single number stands for a list of one."""
    if isinstance(value, dict):
        value = value["items"] if "items" in value else value["config"]["value"]
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]


def _number(value: Json) -> Array:
    return np.asarray(value["config"]["value"] if isinstance(value, dict) else value, np.float64)


def _activation(given: Json, version: tuple[int, int]) -> Converter:
    if isinstance(given, dict):
        if given["class_name"] != "function":
            return converter(given | {"keras_version": version})
        if (given.get("module"), given["config"]) == ("keras.ops", "gelu"):
            return lambda x: elementwise.gelu(x, True)  # unlike the activation of that name
        given = given["config"]
    if given in (None, "linear"):
        return lambda x: x
    if given == "hard_sigmoid" and version < (3, 0):  # Keras 3 changed the slope
        return lambda x: elementwise.clip(elementwise.affine(x, 0.2, 0.5), 0, 1)
    if given not in keras_operations.ACTIVATIONS:
        raise Unsupported(f"the activation {given}")
    return keras_operations.ACTIVATIONS[given]


def _axis(config: Json) -> int:
    return 1 if config.get("data_format") == "channels_first" else -1


def _window(config: Json, size: list[int]) -> Window:
    dilation = _items(config.get("dilation_rate", 1))
    padding = {"valid": (), "same": "same", "causal": [((size[0] - 1) * dilation[0], 0)]}
    return Window(size, _items(config["strides"]) or size, padding[config["padding"]], dilation)  # type: ignore[arg-type]


def _kernels_and_bias(config: Json, kernels: int) -> tuple[list[Array], Array | None]:
    """A .keras file holds a kernel with its LoRA update added, and an .h5 file holds the parts."""
    weights = config["weights"]
    if config.get("quantization_config"):
        raise Unsupported("quantized weights (save the model before it is quantized)")
    if len(weights) != kernels + config["use_bias"]:
        if config.get("lora_rank"):
            raise Unsupported("LoRA weights that are not merged (save the model as .keras)")
        raise ValueError(f"it has {len(weights)} weights, not {kernels + config['use_bias']}")
    return weights[:kernels], weights[kernels] if config["use_bias"] else None


def _conv(x: Tensor, config: Json) -> Tensor:
    kind = config["kind"]
    weights, bias = _kernels_and_bias(config, 2 if kind.startswith("Separable") else 1)
    kernel, window = weights[0], _window(config, _items(config["kernel_size"]))
    if not kind.startswith("Conv"):
        kernel = kernel.reshape(*kernel.shape[:-2], 1, -1)
    if kind.startswith("Separable"):
        x = layers.conv(x, _axis(config), np.moveaxis(kernel, (-1, -2), (0, 1)), None, window)
        kernel, window = weights[1], Window([1] * len(window.size), [1])
    return layers.conv(x, _axis(config), np.moveaxis(kernel, (-1, -2), (0, 1)), bias, window)


def _conv_transpose(x: Tensor, config: Json) -> Tensor:
    (kernel,), bias = _kernels_and_bias(config, 1)
    # With "same", any output_padding changes how Keras pads, even one of 0.
    extra = _items(config.get("output_padding"))
    is_padded = bool(extra) and (any(extra) or config["padding"] == "same")
    is_plain = not is_padded and max(_items(config.get("dilation_rate", 1))) == 1
    weight, stride = kernel.transpose(3, 2, 0, 1), _items(config["strides"])
    return upsampling.conv_transpose(x, _axis(config), weight, bias, stride, is_plain)


def _upsample(x: Tensor, config: Json) -> Tensor:
    mode = config.get("interpolation", "nearest")
    if mode == "bilinear" and config["keras_version"] < (2, 4):
        raise Unsupported("bilinear upsampling before Keras 2.4, which may shift the pixels")
    return upsampling.upsample(x, _axis(config), _items(config["size"]), mode)


def _dense(x: Tensor, config: Json) -> Tensor:
    (kernel,), bias = _kernels_and_bias(config, 1)
    return layers.dense(x, kernel.T, bias)


def _pool(x: Tensor, config: Json) -> Tensor:
    kind = "max" if "Max" in config["kind"] else "avg"
    if not config["kind"].startswith("Global"):
        size = np.broadcast_to(_items(config["pool_size"]), x.index.ndim - 2).tolist()
        return layers.pool(x, _axis(config), kind, _window(config, size))
    axes = range(2, x.index.ndim) if _axis(config) == 1 else range(1, x.index.ndim - 1)
    return layers.reduce(x, kind, axes, config.get("keepdims", False))


def _scale_and_centre(config: Json) -> tuple[Array | None, Array | None]:
    weights = iter(config["weights"])
    return next(weights) if config["scale"] else None, next(weights) if config["center"] else None


def _batchnorm(x: Tensor, config: Json) -> Tensor:
    if len(axes := _items(config["axis"])) > 1 or config.get("renorm"):
        raise Unsupported("a batch norm over several axes, or with renorm")
    # In TensorFlow 2, which Keras 2.4 was the first to need, a frozen one ignores `training`.
    if config["training"] and (config.get("trainable", True) or config["keras_version"] < (2, 4)):
        raise Unsupported(
            "a batch norm that is called with training=True, itself or through a nested model, and "
            "so always takes the batch's statistics (leave that argument out)"
        )
    if len(config["weights"]) != 2 + config["scale"] + config["center"]:
        raise ValueError("weights are missing")
    tensors = [*_scale_and_centre(config), *config["weights"][-2:]]
    return layers.batchnorm(x, axes[0], tensors, config["epsilon"])


def _along(x: Tensor, axes: list[int], values: Array) -> Array:
    """Reshapes the values so that they broadcast over the other axes."""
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
    """The (before, after) amounts for every axis."""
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
    advice = f" (if it is the first layer, add input_shape='{shape}')"
    raise Unsupported("resizing" + (advice if config["kind"] == "Resizing" else " by a crop"))


def _flatten(x: Tensor, config: Json) -> Tensor:
    return x.moved(np.moveaxis(x.index, _axis(config), -1).reshape(1, -1))


_WINDOW = "strides padding data_format"
_WEIGHTS = "activation use_bias lora_rank lora_alpha quantization_config"

#: Each layer's converter and its settings. Those after "|" have no effect on inference, or follow
#: from the shapes of the weights. Any setting that is not here or in keras_settings.py is refused.
LAYERS: dict[str, tuple[Callable[[Tensor, Json], Tensor], str]] = {
    "InputLayer": (lambda x, _: x, "| sparse ragged optional"),
    "Identity": (lambda x, _: x, ""),
    "Activation": (lambda x, _: x, "activation"),
    "(Separable|Depthwise)?Conv[12]D": (
        _conv,
        f"{_WINDOW} {_WEIGHTS} kernel_size dilation_rate | filters groups depth_multiplier rank",
    ),
    "Conv2DTranspose": (
        _conv_transpose,
        f"{_WINDOW} activation use_bias dilation_rate output_padding | filters kernel_size groups",
    ),
    "UpSampling2D": (_upsample, "size interpolation data_format"),
    "Dense": (_dense, f"{_WEIGHTS} | units"),
    "(Max|Average)Pooling[12]D": (_pool, f"{_WINDOW} pool_size"),
    "Global(Max|Average)Pooling[12]D": (_pool, "data_format keepdims"),
    "(Sync)?BatchNormalization(V1|V2)?": (
        _batchnorm,
        "axis epsilon center scale renorm"
        " | momentum synchronized fused renorm_clipping renorm_momentum adjustment",
    ),
    "LayerNormalization": (_layernorm, "axis epsilon center scale rms_scaling"),
    "Normalization": (_normalization, "axis mean variance invert"),
    "Rescaling": (
        lambda x, c: elementwise.affine(x, _number(c["scale"]), _number(c.get("offset", 0))),
        "scale offset",
    ),
    "Resizing": (  # keras_resizing.py reads those that matter only where the size changes
        _resizing,
        "height width data_format interpolation antialias crop_to_aspect_ratio pad_to_aspect_ratio"
        " | fill_mode fill_value",
    ),
    "CenterCrop|RandomCrop": (_resizing, "height width data_format"),
    "ReLU": (_relu, "max_value negative_slope threshold"),
    "LeakyReLU": (
        lambda x, c: _relu(x, {"negative_slope": c.get("alpha"), **c}),
        "alpha negative_slope",
    ),
    "PReLU": (lambda x, c: elementwise.prelu(x, c["weights"][0]), "| shared_axes"),
    "ELU": (lambda x, c: elementwise.activation(x, "elu", float(_number(c["alpha"]))), "alpha"),
    "Softmax": (lambda x, c: keras_operations.softmax(x, _items(c["axis"]) or None), "axis"),
    "LayerScale": (  # ConvNeXt's
        lambda x, c: elementwise.affine(x, c["weights"][0], 0),
        "| init_values projection_dim",
    ),
    "(Spatial|Fixed|MC|MonteCarlo)?Dropout([12]D)?": (_dropout, "rate noise_shape | data_format"),
    "ZeroPadding[12]D": (lambda x, c: x.padded(_borders(x, c, "padding")), "padding data_format"),
    "Cropping[12]D": (_crop, "cropping data_format"),
    "Flatten": (_flatten, "data_format"),
    "Reshape": (
        lambda x, c: x.moved(x.index.reshape(1, *_items(c["target_shape"]))),
        "target_shape",
    ),
    "Permute": (lambda x, c: x.moved(x.index.transpose(0, *_items(c["dims"]))), "dims"),
}
