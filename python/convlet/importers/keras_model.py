"""Walks a Keras model's graph, in the JSON of Keras 2 or 3."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from convlet.errors import InputError, warn
from convlet.importers import keras_file, keras_layers, keras_settings, pixels, teachable_machine
from convlet.importers.graph import (
    LAYER_ERRORS,
    Network,
    Tensor,
    Unknown,
    Unsupported,
    name_new_nodes,
    refuse,
    steps_to,
)
from convlet.importers.keras_file import NESTED, Json, all_layers, decoded, layers_of
from convlet.importers.keras_resizing import LeadingResizing
from convlet.importers.layers import ALWAYS_DROPS_OUT

#: A nested model with fewer convolutions is a block, and not a backbone.
_FEWEST_IN_A_BACKBONE = 8
_UPSAMPLING = "UpSampling2D", "Conv2DTranspose"


class _NotYet(Exception):
    """A layer that is called twice may be listed before what its second call reads."""


def convert(path: Path, options: Mapping[str, Any]) -> Network:
    file = keras_file.read(path)
    network = Network(str(path), loss=file.loss)
    layers = list(all_layers(file.model))
    if teachable_machine.is_export(file.model):
        teachable_machine.set_preprocessing(network)
    norms = [layer["config"] for layer in layers if "BatchNormalization" in layer["class_name"]]
    network.has_frozen_start = bool(norms) and not norms[0].get("trainable", True)
    if file.backend == "theano":  # whose convolutions flip the kernel
        for layer in layers:
            if layer["class_name"] in ("Conv1D", "Conv2D", "Conv2DTranspose"):
                kernel = layer["weights"][0]
                layer["weights"][0] = np.flip(kernel, tuple(range(kernel.ndim - 2)))

    x, resizing = _input(network, layers, options)
    walker = _Walker(network, resizing)
    outputs = walker.model(file.model, [x], {})
    if not network.problems:
        for note in walker.notes:
            warn(f"{path} {note}")
    if len(outputs) > 1:
        network.problems.append((file.model["config"]["name"], "more than one output"))
    network.output = None if outputs[0] is Unknown else outputs[0]
    if file.labels and network.output is not None and "class_names" not in options:
        network.class_names = keras_file.class_names_in(*file.labels)
        network.names_file = file.labels[0]
    return network


def _input(
    network: Network, layers: list[Json], options: Mapping[str, Any]
) -> tuple[Tensor, LeadingResizing | None]:
    configs = [layer["config"] for layer in layers]
    shapes = [c.get("batch_input_shape") or c.get("batch_shape") for c in configs]
    shapes.append(layers[0].get("build_config", {}).get("input_shape"))
    declared = list(decoded(next(filter(None, shapes), [None] * 4))[1:])
    formats = [config["data_format"] for config in configs if config.get("data_format")]
    axis = 1 if formats[:1] == ["channels_first"] else -1
    size = slice(1, 3) if axis == 1 else slice(0, 2)
    if len(declared) == 2 and not any(layer["class_name"].endswith("1D") for layer in layers):
        axis = 0
    dims = declared.copy()
    resizing = next((n["config"] for n in layers if n["class_name"] == "Resizing"), None)
    if resizing and len(dims) == 3 and None in dims[size]:
        dims[size] = resizing["height"], resizing["width"]
    network.may_segment = any(n["class_name"] in _UPSAMPLING for n in layers)
    x = pixels.input_tensor(network, dims, axis, options)
    is_resized = resizing and len(dims) == 3 and list(x.node.shape[1:]) != declared[size]
    return x, LeadingResizing(network, x, options) if is_resized else None


def _is_reference(value: Json) -> bool:
    """[layer, call, output], and perhaps keywords."""
    return isinstance(value, list) and [type(v) for v in value[:3]] == [str, int, int]


def _references(value: Json) -> list[Json]:
    if _is_reference(value):
        return [value]
    return [
        r
        for part in (value.values() if isinstance(value, dict) else value)
        for r in _references(part)
    ]


class _Walker:
    def __init__(self, network: Network, resizing: LeadingResizing | None) -> None:
        self._network = network
        self._resizing = resizing
        self._depth = 0
        self._prefix = ""
        #: Warnings, each once, in the order found.
        self.notes: dict[str, None] = {}

    def model(self, model: Json, inputs: list[Any], keywords: dict[str, Any]) -> list[Any]:
        layers, training = layers_of(model), keywords.get("training")
        try:
            refuse("call argument", keras_settings.call_arguments(keywords))
            if isinstance(model["config"], dict):
                known = "layers", "input_layers", "output_layers"
                keras_settings.check_settings(model["config"], known)
            for layer in layers:
                if layer["class_name"] == "InputLayer":
                    keras_layers.converter(layer)  # checks it, as a Functional model never calls it
        except Unsupported as error:
            self._network.add_problem(model["config"]["name"], error)
        if model["class_name"] == "Sequential":
            result = inputs[0]
            for layer in layers:
                result = self._call(layer, [result], {}, training)
            return [result]

        config = model["config"]
        starts = _references(config["input_layers"])
        if len(starts) != len(inputs):
            raise InputError(
                f"{self._network.origin} takes {len(starts)} inputs, and Convlet's models take one "
                "image; build a model with one input"
            )
        calls: dict[str, list[Any]] = {layer["name"]: [] for layer in layers}
        for start, x in zip(starts, inputs, strict=True):
            calls[start[0]].append(x)
        # Keras 2 counts the call that built a nested model as its first.
        counts_building = {
            layer["name"] for layer in layers
            if layer["class_name"] in NESTED and isinstance(layer["inbound_nodes"][0], list)
        }  # fmt: skip

        def resolve(value: Json) -> Any:
            if _is_reference(value):
                name, call, output = value[:3]
                call = max(call - (name in counts_building), 0)
                if call >= len(calls[name]):
                    raise _NotYet
                result = calls[name][call]
                return result[output] if isinstance(result, list) else result
            return decoded(value, resolve)

        waiting = [(layer, call) for layer in layers for call in layer["inbound_nodes"]]
        while waiting:
            later: list[Json] = []
            for layer, call in waiting:
                try:
                    if any(layer is other for other, _ in later):
                        raise _NotYet
                    result = self._call(layer, *_arguments(call, resolve), training)
                    calls[layer["name"]].append(result)
                except _NotYet:
                    later.append((layer, call))
            if len(later) == len(waiting):
                raise ValueError("its layers form a cycle")
            waiting = later
        return [resolve(output) for output in _references(config["output_layers"])]

    def _call(
        self, layer: Json, arguments: list[Any], keywords: dict[str, Any], training: bool | None
    ) -> Any:
        """A layer takes `training` from its own call, or else from that of the model around it."""
        name, config = layer["config"]["name"], layer["config"]
        if keywords.get("training") is not None:
            training = keywords["training"]
        if layer["class_name"] in NESTED:
            return self._nested(layer, arguments[0], keywords | {"training": training})
        try:
            self._note(layer, bool(training))
            if keras_layers.acts_only_in_training(layer):
                self._network.skipped.append(name)
                return arguments[0]
            function = keras_layers.converter(layer, bool(training))
            inputs = _leaves([*arguments, *keywords.values()])
            if any(value is Unknown for value in inputs):
                return Unknown
            result = function(*arguments, **keras_settings.call_arguments(keywords))
            if self._resizing:
                result = self._resizing.follow(keras_layers.kind_of(layer), config, inputs, result)
        except LAYER_ERRORS as error:
            self._network.add_problem(name, error)
            return Unknown
        name_new_nodes(result, (self._prefix if self._depth == 0 else "") + name)
        return result

    def _note(self, layer: Json, training: bool) -> None:
        """Notes where Keras's own results are rounded or random."""
        if layer["class_name"] != "InputLayer":  # which may take integers
            policy = keras_settings.dtype_policy(layer["config"].get("dtype"))
            if policy in keras_settings.HALF_PRECISION:
                note = (
                    f"computes in {policy}, and Convlet in float32, so results differ by rounding"
                )
                self.notes[note] = None
        is_dropout = "Dropout" in layer["class_name"]
        if training and is_dropout and not keras_layers.acts_only_in_training(layer):
            self.notes[ALWAYS_DROPS_OUT] = None

    def _nested(self, model: Json, x: Any, keywords: dict[str, Any]) -> Any:
        self._depth += 1
        outputs = self.model(model, x if isinstance(x, list) else [x], keywords)
        self._depth -= 1
        if self._depth == 0 and isinstance(base := outputs[0], Tensor) and not self._prefix:
            convolutions = sum(node.kind == "conv" for node in steps_to(base.node))
            if convolutions >= _FEWEST_IN_A_BACKBONE and base.node.pixels > 1:
                self._prefix = "head."  # where the backbone ends
        return outputs if len(outputs) > 1 else outputs[0]


def _leaves(value: Any) -> list[Any]:
    is_nested = isinstance(value, list | tuple)
    return [leaf for part in value for leaf in _leaves(part)] if is_nested else [value]


def _arguments(call: Json, resolve: Any) -> tuple[list[Any], dict[str, Any]]:
    if isinstance(call, dict):
        return resolve(call["args"]), resolve(call["kwargs"])
    parts = [call] if isinstance(call[0], str) else call
    inputs = [part[2] if part[0] == "_CONSTANT_VALUE" else resolve(part) for part in parts]
    keywords = resolve(parts[0][3]) if len(parts[0]) == 4 and isinstance(parts[0][3], dict) else {}
    return [inputs if len(inputs) > 1 else inputs[0]], keywords
