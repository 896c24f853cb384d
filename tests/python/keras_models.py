"""Keras models to import, for Keras 2 and 3 alike.

As a script, `keras_models.py FOLDER NAME...` saves each with its inputs and Keras's outputs.
A name is a seed, "six_million", in MODELS or APPLICATIONS, or "applications" for all of those.
"""

import os
import random
import sys
from pathlib import Path

import numpy as np

os.environ.setdefault("KERAS_BACKEND", "torch")
try:
    from tensorflow import keras
except ImportError:
    import keras

L = keras.layers
ACTIVATIONS = ["relu", "elu", "selu", "tanh", "sigmoid", "swish", "gelu", "hard_sigmoid", None]


def _body_layer(rng, channels):
    def window():
        return rng.choice([1, 2, 3, (1, 3), (3, 2)])

    common = {"padding": "same", "use_bias": rng.random() < 0.7}
    common["activation"] = rng.choice(ACTIVATIONS)
    makers = [
        lambda: L.Conv2D(channels, window(), **common),
        lambda: L.Conv2D(channels, 3, dilation_rate=2, **common),
        lambda: L.SeparableConv2D(channels, window(), depth_multiplier=2, **common),
        lambda: L.DepthwiseConv2D(window(), **common),
        lambda: L.Dense(channels),
        lambda: L.BatchNormalization(scale=rng.random() < 0.7, center=rng.random() < 0.7),
        lambda: L.LayerNormalization(),
        lambda: L.MaxPooling2D(rng.choice([2, 3]), 1, "same"),
        lambda: L.AveragePooling2D(3, 1, "same"),
        lambda: L.ReLU(max_value=rng.choice([None, 6.0, 1.5])),
        lambda: L.LeakyReLU(0.15),
        lambda: L.PReLU(shared_axes=[1, 2]),
        lambda: L.ELU(0.7),
        lambda: L.Dropout(0.25),
        lambda: L.SpatialDropout2D(0.1),
    ]
    return rng.choice(makers)()


def _shrinking_layers(rng):
    padding = rng.choice(["same", "valid"])
    return rng.choice([
        lambda: [L.Conv2D(5, 3, strides=2, padding=padding)],
        lambda: [L.ZeroPadding2D(((0, 1), (1, 2))), L.Conv2D(5, 3, strides=(2, 1))],
        lambda: [L.ZeroPadding2D(1), L.MaxPooling2D(3, 2)],
        lambda: [L.MaxPooling2D(2, padding=padding)],
        lambda: [L.AveragePooling2D(2)],
        lambda: [L.Cropping2D(((1, 0), (2, 1)))],
    ])()  # fmt: skip


def random_model(seed):
    rng = random.Random(seed)
    image = keras.Input((rng.randint(13, 20), rng.randint(13, 20), rng.choice([1, 3])))
    x = L.Rescaling(2.0, -0.5)(image) if rng.random() < 0.3 else image
    x = L.Conv2D(4, 3, padding="same")(x)
    for _ in range(2):
        channels = x.shape[-1]
        paths = [_body_layer(rng, channels)(_body_layer(rng, channels)(x)) for _ in range(2)]
        merges = [L.Add, L.Subtract, L.Multiply, L.Average, L.Maximum, L.Minimum, L.Concatenate]
        x = rng.choice(merges)()(paths)
        shrinking = _shrinking_layers(rng)
        for layer in [keras.Sequential(shrinking)] if rng.random() < 0.3 else shrinking:
            x = layer(x)
    x = rng.choice([L.Flatten, L.GlobalAveragePooling2D, L.GlobalMaxPooling2D])()(x)
    x = L.BatchNormalization()(L.Dropout(0.3)(x)) if rng.random() < 0.5 else x
    x = L.Dense(6, activation=rng.choice(ACTIVATIONS))(x)
    units, activation = rng.choice([(3, "softmax"), (4, None), (1, "sigmoid")])
    return keras.Model(image, L.Dense(units, activation=activation)(x))


def transfer():
    """As in TensorFlow's tutorial: augmentation, preprocess_input, a frozen base and a head."""
    start = keras.Input((16, 16, 3))
    x = start
    for _ in range(4):
        x = L.Conv2D(4, 3, padding="same")(L.ReLU()(L.BatchNormalization()(L.Conv2D(4, 1)(x))))
    base = keras.Model(start, x, name="base")
    base.layers[1].trainable = False
    image = keras.Input((16, 16, 3))
    x = keras.Sequential([L.RandomFlip("horizontal"), L.RandomRotation(0.2)])(image)
    x = base(keras.applications.resnet50.preprocess_input(x), training=False)
    x = L.Dropout(0.2)(L.GlobalAveragePooling2D()(L.Conv2D(3, 1)(x)))
    return keras.Model(image, L.Dense(3, activation="softmax")(L.Rescaling(0.01)(x)))


def gated():
    """Squeeze and excitation, a layer that is called twice, and the arithmetic of MobileNetV3."""
    image = keras.Input((9, 11, 3))
    x = keras.applications.mobilenet_v2.preprocess_input(image)
    x = L.Normalization(mean=[0.1, 0.2, 0.3], variance=[0.5, 1.0, 2.0])(x)
    shared = L.Conv2D(3, 3, padding="same")
    x = shared(L.ReLU()(shared(x)))
    x = L.Multiply()([x, L.ReLU(6.0)(x + 3.0) * (1.0 / 6.0)])
    gate = L.Dense(3, activation="sigmoid")(L.GlobalAveragePooling2D()(x))
    x = L.Multiply()([x, L.Reshape((1, 1, 3))(gate)])
    x = L.Concatenate()([L.Flatten()(x), gate])
    return keras.Model(image, L.Softmax()(L.Dense(4)(x)))


def namesakes():
    """Nested models whose layers have the same names."""
    parts = [keras.Sequential([L.Conv2D(3, 3, name="conv")], name=n) for n in ("encoder", "neck")]
    x = L.CenterCrop(9, 8)(image := keras.Input((12, 11, 3)))
    # Keras 2 cannot save them inside a third.
    for part in parts if not hasattr(keras, "ops") else [keras.Sequential(parts, name="base")]:
        x = part(x)
    return keras.Model(image, L.Dense(3)(L.Flatten()(x)))


def unet():
    """Of open size, with each kind of upsampling, and a softmax for each pixel."""
    x = image = keras.Input((None, None, 3))
    skips = []
    for _ in range(3):
        skips.append(L.Conv2D(3, 3, padding="same", activation="tanh")(x))
        x = L.MaxPooling2D()(skips[-1])
    transposed = L.Conv2DTranspose(4, 2, strides=2, padding="same", activation="relu")
    for up in L.UpSampling2D(), L.UpSampling2D(interpolation="bilinear"), transposed:
        x = L.Concatenate()([up(x), skips.pop()])
    return keras.Model(image, L.Conv2D(3, 1, activation="softmax")(x))


def sigmoid_unet():
    """The layout of zhixuhao/unet, with fewer filters and levels."""

    def conv(x, filters=4, size=3):
        return L.Conv2D(filters, size, activation="relu", padding="same")(x)

    x = image = keras.Input((16, 24, 1))
    skips = []
    for _ in range(2):
        skips.append(conv(conv(x)))
        x = L.MaxPooling2D(pool_size=(2, 2))(skips[-1])
    x = L.Dropout(0.5)(conv(conv(x)))
    for skip in skips[::-1]:
        x = conv(conv(L.concatenate([skip, conv(L.UpSampling2D(size=(2, 2))(x), size=2)], axis=3)))
    model = keras.Model(image, L.Conv2D(1, 1, activation="sigmoid")(conv(x, 2)))
    model.compile(loss="binary_crossentropy")
    return model


def _sequential(shape, *layers):
    return lambda: keras.Sequential([keras.Input(shape), *(make() for make in layers)])


MODELS = {
    "transfer": transfer,
    "gated": gated,
    "namesakes": namesakes,
    "unet": unet,
    "sigmoid_unet": sigmoid_unet,
    "grey": _sequential((12, 12), L.Flatten, lambda: L.Dense(5)),
    "rows": _sequential(
        (144,), lambda: L.Reshape((12, 12, 1)), lambda: L.Conv2D(2, 3), L.Flatten,
        lambda: L.Dense(3),
    ),
    "table": _sequential((7,), lambda: L.Dense(5, activation="relu"), lambda: L.Dense(3)),
    "signal": _sequential(
        (20, 2), lambda: L.Conv1D(4, 3, padding="causal"), lambda: L.MaxPooling1D(2), L.Flatten,
        lambda: L.Dense(3),
    ),
}  # fmt: skip
APPLICATIONS = [
    "MobileNetV2", "ResNet50", "VGG16", "EfficientNetB0", "InceptionV3", "DenseNet121", "Xception",
    "MobileNet", "MobileNetV3Small", "EfficientNetV2B0", "ResNet50V2", "NASNetMobile",
]  # fmt: skip


def application(name):
    base = getattr(keras.applications, name)(
        weights=None, include_top=False, input_shape=(96, 96, 3)
    )
    head = [L.GlobalAveragePooling2D(), L.Dropout(0.2), L.Dense(5, activation="softmax")]
    return keras.Sequential([keras.Input((96, 96, 3)), base, *head])


def six_million():
    """A backbone and a large head, with 6.0 million parameters, for photos of the usual size."""
    base = keras.applications.MobileNetV2(
        weights=None, include_top=False, input_shape=(224, 224, 3)
    )
    head = [L.AveragePooling2D(3), L.Flatten(), L.Dense(740, activation="relu"), L.Dropout(0.5)]
    return keras.Sequential(
        [keras.Input((224, 224, 3)), base, *head, L.Dense(2, activation="softmax")]
    )


def randomize(model, rng):
    """Keras starts biases and statistics at values that would hide a mix-up."""
    for weight in model.weights:
        shape, name = tuple(weight.shape), weight.name.rpartition("/")[2]
        if "kernel" in name:
            inputs = np.prod(
                shape[:2] if "depthwise" in getattr(weight, "path", weight.name) else shape[:-1]
            )
            weight.assign(rng.normal(0, (2 / inputs) ** 0.5, shape).astype("float32"))
        elif shape:
            centre = 1 if "gamma" in name or "variance" in name else 0
            weight.assign(rng.uniform(centre - 0.3, centre + 0.3, shape).astype("float32"))


def _settle_batch_norms(model, x):
    """With random statistics, a deep network gives much the same output for any input."""
    norms = [n for n in model.layers[0].layers if isinstance(n, L.BatchNormalization)]
    for layer in model.layers[0].layers:
        if isinstance(layer, L.Normalization):
            layer.finalize_state()
        if isinstance(layer, L.Dropout):  # stochastic depth
            layer.rate = 1e-9
    for norm in norms:
        norm.momentum = 0.0
    model(x, training=True)
    for norm in norms:
        norm.momentum = 0.99
        norm.moving_variance.assign(norm.moving_variance * 1.1 + 1e-3)


def save(name, path):
    """Returns the inputs, which run from 0 to 1, and Keras's probabilities for them."""
    if name in MODELS:
        model = MODELS[name]()
    elif name in APPLICATIONS:
        model = application(name)
    else:
        model = six_million() if name == "six_million" else random_model(int(name))
    rng = np.random.default_rng(0)
    randomize(model, rng)
    x = rng.random((3, *(size or 16 for size in model.input_shape[1:])), np.float32)
    x[1], x[2] = x[1] ** 3, x[2] ** 0.5
    if name in (*APPLICATIONS, "six_million"):
        _settle_batch_norms(model, x * white_of(name))
    model.save(str(path))
    y = model.predict(x * white_of(name), verbose=0).astype(np.float64)
    if y.shape[-1] == 1:
        y = np.concatenate([1 - y, y], axis=-1)
    elif not np.allclose(y.sum(axis=-1), 1) or y.min() < 0:
        y = np.exp(y) / np.exp(y).sum(axis=1, keepdims=True)
    return x, y


def white_of(name):
    return (
        255 if name in ("transfer", "gated") or name.startswith(("Efficient", "MobileNetV3")) else 1
    )


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    names = [n for arg in sys.argv[2:] for n in (APPLICATIONS if arg == "applications" else [arg])]
    for name in names:
        keras.backend.clear_session()
        x, y = save(name, folder / f"{name}.h5")
        np.savez_compressed(folder / f"{name}.npz", x=x, y=y, white=white_of(name))
