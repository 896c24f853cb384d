"""Recognizes the image models that Teachable Machine exports, and what they expect."""

from __future__ import annotations

import re

from convlet.importers.graph import Network
from convlet.importers.keras_file import NESTED, Json, all_layers, layers_of

#: A model with any other layer, such as Rescaling, has been changed since it was exported.
_KINDS = {
    *NESTED, "InputLayer", "ZeroPadding2D", "Conv2D", "DepthwiseConv2D", "BatchNormalization",
    "ReLU", "Activation", "Add", "GlobalAveragePooling2D", "Flatten", "Dense",
}  # fmt: skip
#: The last layers of MobileNetV2, and of the MobileNetV1 in the grey model for microcontrollers.
_BACKBONE_ENDS = {"out_relu", "conv_pw_13_relu"}


def is_export(model: Json) -> bool:
    """A MobileNet and two dense layers, with TensorFlow.js's names or in the export's nesting."""
    layers = list(all_layers(model))
    dense = [layer["config"] for layer in layers if layer["class_name"] == "Dense"]
    if (
        len(dense) != 2
        or dense[1].get("activation") != "softmax"
        or any(layer["class_name"] not in _KINDS for layer in layers)
        or _BACKBONE_ENDS.isdisjoint(layer["config"]["name"] for layer in layers)
    ):
        return False
    if all(re.fullmatch(r"dense_Dense\d+", config["name"]) for config in dense):
        return True
    parts = [part["class_name"] for part in layers_of(model) if part["class_name"] != "InputLayer"]
    return parts == ["Sequential"] * 2 and dense[0]["units"] == 100 and not dense[1]["use_bias"]


def set_preprocessing(network: Network) -> None:
    """As in the Python snippet that Teachable Machine shows beside the download."""
    network.pixel_range, network.resize, network.resample = (-1, 1), "crop", "lanczos"
