"""Each setting, call argument and operation of Keras gives Keras's numbers, or is refused."""

import inspect
import json
import re
from pathlib import Path

import keras_models
import numpy as np
import pytest
from keras_models import L, keras

import convlet
from convlet.importers import keras_layers, keras_model

ops = keras.ops
pytestmark = pytest.mark.filterwarnings("ignore")


def built(function, shape=(6, 6, 4)):
    image = keras.Input(shape)
    model = keras.Model(image, L.Flatten()(function(image)))
    keras_models.randomize(model, np.random.default_rng(0))
    return model


def load(model, path="m.h5", **options):
    model.save(path)
    return convlet.load(path, objective="regression", pixel_range=(-3, 3), **options)


def assert_agrees(model, path="m.h5", message=""):
    imported = load(model, path)
    x = np.random.default_rng(0).random((2, *model.input_shape[1:]), np.float32)
    expected = ops.convert_to_numpy(model(6 * x - 3))
    is_first = any(getattr(n, "data_format", "") == "channels_first" for n in model.layers)
    x = x if is_first else np.moveaxis(x, -1, 1)
    found = imported.predict(x.reshape(2, *imported.shape), channels_first=True).mean
    np.testing.assert_allclose(found, expected, atol=1e-4, rtol=1e-4, err_msg=message)


#: What a layer cannot be made without.
REQUIRED = dict(
    filters=4, kernel_size=3, units=3, pool_size=2, rate=0.5, activation="relu", scale=2.0,
    height=6, width=6, target_shape=(4, 36), dims=(1, 2, 3), cropping=1,
)  # fmt: skip
#: For each setting, a value that is neither its default nor the one above.
OTHER = dict(
    filters=2, kernel_size=2, units=2, pool_size=3, rate=0.2, activation="tanh", scale=False,
    height=4, width=4, target_shape=(-1,), dims=(2, 1, 3), cropping=2, strides=3, padding="same",
    data_format="channels_first", dilation_rate=2, groups=2, use_bias=False, depth_multiplier=2,
    lora_rank=2, lora_alpha=3, keepdims=True, axis=1, momentum=0.5, epsilon=0.3, center=False,
    renorm=True, renorm_clipping={"rmax": 2}, renorm_momentum=0.5, offset=0.7,
    rms_scaling=True, mean=0.5, variance=3.0, invert=True, interpolation="nearest", antialias=True,
    crop_to_aspect_ratio=True, pad_to_aspect_ratio=True, fill_value=0.5, max_value=1.5, alpha=0.4,
    negative_slope=0.1, threshold=0.5, shared_axes=[1, 2], noise_shape=(None, 1, 1, 4), seed=1,
    trainable=False,
)  # fmt: skip
#: Tested apart, or with no other value, or only for training.
NOT_VARIED = (
    "self|kwargs|name|dtype|quantization_config|fill_mode|synchronized"
    r"|\w+_(initializer|regularizer|constraint)"
)
MERGING = keras_layers.MERGING
SUPPORTED = sorted(
    name
    for name, kind in vars(L).items()
    if getattr(kind, "__name__", "") == name != "InputLayer"
    and (name in MERGING or any(re.fullmatch(pattern, name) for pattern in keras_layers.LAYERS))
)
#: Layers and settings that are refused with the value above.
REFUSED = (
    r"Softmax .*|BatchNormalization (axis|renorm)|LayerNormalization (axis|rms_scaling)"
    r"|ReLU threshold|(Resizing|RandomCrop) (height|width)|(Conv.D|Dense) lora_rank"
)


def make(name, **settings):
    parameters = inspect.signature(getattr(L, name)).parameters
    given = {
        k: REQUIRED[k] for k, p in parameters.items() if p.default is p.empty and k in REQUIRED
    }
    given |= {"mean": 0.1, "variance": 2.0} if name == "Normalization" else {}
    if name.startswith("ZeroPadding") and "padding" in settings:
        settings["padding"] = 2
    return getattr(L, name)(**given | settings)


@pytest.mark.parametrize("name", SUPPORTED)
def test_each_setting_of_a_layer_agrees_or_is_refused(name):
    layer = make(name)
    arguments = list(inspect.signature(layer.call).parameters)[1:]
    assert set(arguments) <= {"training", "mask"}
    listed = {*layer.get_config(), *inspect.signature(type(layer)).parameters}
    for key in sorted(key for key in listed if not re.fullmatch(NOT_VARIED, key)):
        if key in ("trainable", "noise_shape") and name.startswith("Spatial"):
            continue  # which its constructor does not take
        layer, shape = make(name, **{key: OTHER[key]}), (6, 6, 4)
        shape = shape[::-1] if key == "data_format" else shape
        model = built(
            (lambda x, merge=layer: merge([x, L.ReLU()(x)])) if name in MERGING else layer,
            shape[::2] if name.endswith("1D") else shape,
        )
        if re.fullmatch(REFUSED, f"{name} {key}"):
            with pytest.raises(convlet.UnsupportedError):
                load(model)
        else:
            assert_agrees(model, message=key)


def test_an_unknown_setting_or_call_argument_is_refused_wherever_it_is():
    inner = keras.Sequential([L.Dense(2, name="dense")], name="inner")
    model = built(lambda x: L.Add()([inner(x), ops.relu(inner(x))]))
    model.save_weights("m.weights.h5")
    config = json.loads(model.to_json())
    layers = config["config"]["layers"]
    places = [config["config"], layers[1]["config"]["layers"][1]["config"]]
    places += [layer["config"] for layer in layers]
    places += [call["kwargs"] for layer in layers for call in layer["inbound_nodes"]]
    for place in places:
        place["tilt"] = 2
        Path("m.json").write_text(json.dumps(config))
        with pytest.raises(convlet.UnsupportedError, match="(?s)m.weights.h5.*tilt=2"):
            convlet.load("m.weights.h5")
        del place["tilt"]


def test_lora_is_merged_and_quantization_is_refused():
    model = built(lambda x: L.Dense(3, lora_rank=2, lora_alpha=6)(L.Conv2D(3, 2, lora_rank=2)(x)))
    assert_agrees(model, "m.keras")
    with pytest.raises(convlet.UnsupportedError, match="save the model as .keras"):
        load(model)
    model = built(L.Dense(3))
    model.quantize("int8")
    with pytest.raises(convlet.UnsupportedError, match="int8"):
        load(model, "m.keras")


def test_half_precision_gives_a_warning_and_integers_are_refused():
    with pytest.warns(convlet.ConvletWarning, match="mixed_float16"):
        load(built(L.Dense(3, dtype="mixed_float16")))
    with pytest.raises(convlet.UnsupportedError, match="dtype int32"):
        load(built(L.Rescaling(2, dtype="int32")))


def test_training_is_followed_into_nested_models():
    def nested(layer, outer, **inner):
        base = keras.Model(start := keras.Input((6, 6, 4)), layer(start, **inner))
        return built(lambda x: keras.Sequential([base])(x, training=outer))

    norm = L.BatchNormalization
    for model in nested(norm(), True), nested(norm(), False, training=True):
        with pytest.raises(convlet.UnsupportedError, match="training=True"):
            load(model)
    assert_agrees(nested(norm(trainable=False), True))
    assert_agrees(nested(norm(), True, training=False))
    with pytest.warns(convlet.ConvletWarning, match="keeps dropout on"):
        assert "dropout(0.5" in load(nested(L.Dropout(0.5), True)).text
    with pytest.raises(convlet.UnsupportedError, match="call argument mask"):
        load(built(lambda x: L.BatchNormalization()(x, mask=x[..., 0])))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, ("stretch", "bilinear-no-antialias")),
        ({"crop_to_aspect_ratio": True}, ("crop", "bilinear-no-antialias")),
        ({"interpolation": "nearest"}, ("stretch", "nearest")),
        ({"antialias": True}, ("stretch", "bilinear")),
        ({"antialias": True, "crop_to_aspect_ratio": True}, "antialias after a crop"),
        ({"interpolation": "bicubic"}, "by bicubic"),
        ({"pad_to_aspect_ratio": True}, "pad_to_aspect_ratio"),
    ],
)
def test_a_leading_resizing_becomes_the_models_own(settings, expected):
    model = built(lambda x: L.Resizing(6, 5, **settings)(L.Rescaling(2)(x) - 1), (None, None, 3))
    if isinstance(expected, str):
        with pytest.raises(convlet.UnsupportedError, match=expected):
            load(model)
    else:
        assert load(model).shape == (3, 6, 5)
        network = keras_model.convert(Path("m.h5"), {})
        assert (network.resize, network.resample) == expected


@pytest.mark.parametrize(
    "function",
    [
        lambda x: L.Resizing(6, 6)(L.ReLU()(x)),
        lambda x: L.Resizing(6, 6)(L.CenterCrop(6, 6)(x)),
        lambda x: L.Resizing(6, 6)(x * x),
        lambda x: L.Resizing(6, 6)(x) * L.GlobalMaxPooling2D(keepdims=True)(x),
    ],
)
def test_only_scaling_may_come_before_resizing(function):
    with pytest.raises(convlet.UnsupportedError, match="before Resizing"):
        load(built(function, (None, None, 3)))


@pytest.mark.parametrize("path", ["m.h5", "m.keras"])
def test_operations_agree(path):
    def many(x):
        names = "relu relu6 silu sigmoid tanh gelu elu selu leaky_relu hard_sigmoid hard_silu"
        names += " hard_tanh glu abs negative square copy stop_gradient"
        results = [getattr(ops, name)(x) for name in names.split()]
        results += [getattr(ops, name)(x, (1, 2)) for name in ("mean", "sum", "max", "min")]
        results += [
            ops.gelu(x, False), ops.elu(x, 0.3), ops.leaky_relu(x, 0.4), ops.clip(x, -1, 2),
            ops.mean(x, 1, keepdims=True), ops.average(x, 2), ops.power(x, 3), ops.subtract(1, x),
            ops.reshape(x, (-1, 36, 4)), ops.transpose(x, (0, 3, 1, 2)), ops.swapaxes(x, 1, 3),
            ops.moveaxis(x, -1, 1), ops.squeeze(ops.expand_dims(x, 1), 1), ops.flip(x, -1),
            ops.roll(x, 1, -1), ops.take(x, [2, 0], -1), ops.split(x, [1], -1)[1],
            ops.unstack(x, axis=-1)[2], ops.stack([x, x * 2], 1), ops.cast(x, "float32"),
            ops.pad(x, ((0, 0), (1, 0), (2, 1), (0, 0))), ops.matmul(x, np.eye(4, 2, dtype="f4")),
            ops.mean(x, -1), ops.sum(x, -1, keepdims=True),
            ops.max_pool(x, 2), ops.average_pool(x, (3, 2), 1), keras.activations.relu(x, 0.1),
        ]  # fmt: skip
        return ops.concatenate([L.Dense(2)(L.Flatten()(y)) for y in results], -1)

    assert_agrees(built(many), path)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x - ops.mean(x, (0, 1, 2), keepdims=True),
        lambda x: x * ops.max(x, keepdims=True),
        lambda x: ops.flip(x, 0),
        lambda x: x - x[0],
        lambda x: ops.concatenate([x, x]),
    ],
)
def test_operations_across_the_batch_are_refused(function):
    with pytest.raises(convlet.UnsupportedError, match="along the batch"):
        load(built(function))
