#!/usr/bin/env python3
"""Time Keras training on the reference models; KERAS_BACKEND picks TensorFlow or JAX.

Prints one JSON object. The data is already in memory and warm-up
(compilation included) is left out, so these are the peer's best figures.
"""

import argparse
import json
import time

import keras
import numpy as np
from keras import layers as kl

SHAPES = {"vgg-bn": (32, 32, 3), "resnet18": (64, 64, 3)}


def conv_bn(filters: int, size: int = 3, stride: int = 1) -> list[keras.Layer]:
    conv = kl.Conv2D(filters, size, stride, padding="same", use_bias=False)
    return [conv, kl.BatchNormalization(), kl.ReLU()]


def resnet18() -> keras.Model:
    def through(layers: list[keras.Layer], x: keras.KerasTensor) -> keras.KerasTensor:
        for layer in layers:
            x = layer(x)
        return x

    images = keras.Input(SHAPES["resnet18"])
    x = through([*conv_bn(64, 7, 2), kl.MaxPool2D(3, 2, "same")], images)
    for filters in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = 1 if filters == x.shape[-1] else 2
        body = through(conv_bn(filters, 3, stride) + conv_bn(filters)[:2], x)
        x = kl.ReLU()(body + (x if stride == 1 else through(conv_bn(filters, 1, 2)[:2], x)))
    return keras.Model(
        images, through([kl.GlobalAveragePooling2D(), kl.Dropout(0.2), kl.Dense(10)], x)
    )


def reference_models() -> dict[str, list[keras.Layer]]:
    return {
        "mlp": [
            kl.Flatten(),
            kl.Dense(512, "relu"),
            kl.Dropout(0.2),
            kl.Dense(512, "relu"),
            kl.Dropout(0.2),
            kl.Dense(10),
        ],
        "lenet": [
            kl.Conv2D(20, 5),
            kl.MaxPool2D(),
            kl.Conv2D(50, 5),
            kl.MaxPool2D(),
            kl.Flatten(),
            kl.Dense(500, "relu"),
            kl.Dropout(0.5),
            kl.Dense(10),
        ],
        "small-cnn": [
            kl.Conv2D(32, 3, activation="relu"),
            kl.MaxPool2D(),
            kl.Conv2D(64, 3, activation="relu"),
            kl.MaxPool2D(),
            kl.Flatten(),
            kl.Dropout(0.5),
            kl.Dense(10),
        ],
        "wide-cnn": [
            kl.Conv2D(32, 3, activation="relu"),
            kl.Conv2D(64, 3, activation="relu"),
            kl.MaxPool2D(),
            kl.Dropout(0.25),
            kl.Flatten(),
            kl.Dense(128, "relu"),
            kl.Dropout(0.5),
            kl.Dense(10),
        ],
        "vgg-bn": [
            *conv_bn(32),
            *conv_bn(32),
            kl.MaxPool2D(),
            *conv_bn(64),
            *conv_bn(64),
            kl.MaxPool2D(),
            *conv_bn(128),
            *conv_bn(128),
            kl.GlobalAveragePooling2D(),
            kl.Dropout(0.3),
            kl.Dense(10),
        ],
    }


def measure(name: str, jit: bool, batch_size: int, seconds: float) -> float:
    shape = SHAPES.get(name, (28, 28, 1))
    layers = [resnet18()] if name == "resnet18" else reference_models()[name]
    model = keras.Sequential([keras.Input(shape), *layers])
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(1e-5), loss, jit_compile=jit)
    rng = np.random.default_rng(0)

    def fit(steps: int) -> float:
        count = steps * batch_size
        x, y = rng.random((count, *shape), np.float32), rng.integers(10, size=count)
        start = time.perf_counter()
        model.fit(x, y, batch_size, shuffle=False, verbose=0)
        return count / (time.perf_counter() - start)

    fit(2)
    return fit(max(3, round(fit(2 if name in SHAPES else 10) * seconds / batch_size)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=[*reference_models(), "resnet18"])
    parser.add_argument("--batch-size", type=int, default=128)
    parser.add_argument("--seconds", type=float, default=3)
    args = parser.parse_args()
    backend = keras.backend.backend()
    speed = round(measure(args.model, backend == "jax", args.batch_size, args.seconds))
    print(json.dumps({"model": args.model, "mode": f"keras-{backend}", "images_per_second": speed}))


if __name__ == "__main__":
    main()
