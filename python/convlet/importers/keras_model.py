"""Walks a Keras model's graph, in the JSON of Keras 2 or 3."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from convlet.errors import InputError
from convlet.importers import keras_file, keras_layers, pixels
from convlet.importers.graph import (
    LAYER_ERRORS,
    Network,
    Tensor,
    Unknown,
    name_new_nodes,
    steps_to,
)
from convlet.importers.keras_file import NESTED, Json, all_layers, layers_of

#: Convolutions. A nested model with fewer is only a block.
_FEWEST_IN_A_BASE = 8


class _NotYet(Exception):
    """A layer that is called twice may be listed before what its second call reads."""


def convert(path: Path, options: Mapping[str, Any]) -> Network:
    file = keras_file.read(path)
    network = Network(str(path), loss=file.loss)
    layers = list(all_layers(file.model))
    names = {layer["config"]["name"] for layer in layers}
    if {"dense_Dense1", "dense_Dense2", "out_relu"} <= names:  # Teachable Machine's
        network.pixel_range, network.resize = (-1, 1), "crop"
    if file.backend == "theano":  # whose convolutions flip the kernel
        for layer in layers:
            if layer["class_name"] in ("Conv1D", "Conv2D"):
                kernel = layer["weights"][0]
                layer["weights"][0] = np.flip(kernel, tuple(range(kernel.ndim - 2)))

    x = _input(network, layers, options)
    outputs = _Walker(network).model(file.model, [x])
    if len(outputs) > 1:
        network.problems.append((file.model["config"]["name"], "more than one output"))
    network.output = None if outputs[0] is Unknown else outputs[0]
    if file.labels and network.output is not None and "class_names" not in options:
        network.class_names = keras_file.class_names_in(*file.labels)
        network.names_file = file.labels[0]
    return network


def _input(network: Network, layers: list[Json], options: Mapping[str, Any]) -> Tensor:
    configs = [layer["config"] for layer in layers]
    shapes = [c.get("batch_input_shape") or c.get("batch_shape") for c in configs]
    shapes.append(layers[0].get("build_config", {}).get("input_shape"))
    dims = list(next(filter(None, shapes), [None] * 4)[1:])
    sizes = [
        (c["height"], c["width"])
        for c, layer in zip(configs, layers, strict=True)
        if layer["class_name"] == "Resizing"
    ]
    if sizes and dims[:2] == [None, None]:
        dims[:2] = sizes[0]
    formats = [config["data_format"] for config in configs if config.get("data_format")]
    axis = 1 if formats[:1] == ["channels_first"] else -1
    if len(dims) == 2 and not any(layer["class_name"].endswith("1D") for layer in layers):
        axis = 0
    return pixels.input_tensor(network, dims, axis, options)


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
    def __init__(self, network: Network) -> None:
        self._network = network
        self._depth = 0
        self._prefix = ""

    def model(self, model: Json, inputs: list[Any]) -> list[Any]:
        layers = layers_of(model)
        if model["class_name"] == "Sequential":
            result = inputs[0]
            for layer in layers:
                result = self._call(layer, [result], {})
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
            return _resolve_parts(value, resolve)

        waiting = [(layer, call) for layer in layers for call in layer["inbound_nodes"]]
        while waiting:
            later: list[Json] = []
            for layer, call in waiting:
                try:
                    if any(layer is other for other, _ in later):
                        raise _NotYet
                    calls[layer["name"]].append(self._call(layer, *_arguments(call, resolve)))
                except _NotYet:
                    later.append((layer, call))
            if len(later) == len(waiting):
                raise ValueError("its layers read one another in a circle")
            waiting = later
        return [resolve(output) for output in _references(config["output_layers"])]

    def _call(self, layer: Json, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        name = layer["config"]["name"]
        if layer["class_name"] in NESTED:
            return self._nested(layer, arguments[0])
        try:
            if keras_layers.acts_only_in_training(layer):
                self._network.skipped.append(name)
                return arguments[0]
            function = keras_layers.converter(layer)
            if _has_unknown([*arguments, *keywords.values()]):
                return Unknown
            result = function(*arguments, **keywords)
        except LAYER_ERRORS as error:
            self._network.add_problem(name, error)
            return Unknown
        name_new_nodes(result, (self._prefix if self._depth == 0 else "") + name)
        return result

    def _nested(self, model: Json, x: Any) -> Any:
        self._depth += 1
        outputs = self.model(model, x if isinstance(x, list) else [x])
        self._depth -= 1
        if self._depth == 0 and isinstance(base := outputs[0], Tensor) and not self._prefix:
            convolutions = sum(node.kind == "conv" for node in steps_to(base.node))
            if convolutions >= _FEWEST_IN_A_BASE and base.node.pixels > 1:
                self._prefix = "head."  # where the backbone ends
        return outputs if len(outputs) > 1 else outputs[0]


def _has_unknown(values: list[Any]) -> bool:
    return any(v is Unknown or (isinstance(v, list) and _has_unknown(v)) for v in values)


def _resolve_parts(value: Json, resolve: Any) -> Any:
    if isinstance(value, list):
        return [resolve(part) for part in value]
    if not isinstance(value, dict):
        return value
    kind, config = value.get("class_name"), value.get("config", value)
    if kind == "__keras_tensor__":
        return resolve(config["keras_history"])
    if kind in ("__tensor__", "__numpy__"):
        return np.array(config["value"])
    if kind == "__tuple__":
        return tuple(resolve(value["items"] if "items" in value else config["value"]))
    if kind == "__ellipsis__":
        return ...
    if kind == "__slice__" or value.keys() == {"start", "stop", "step"}:
        return slice(config["start"], config["stop"], config["step"])
    return {key: resolve(part) for key, part in value.items()}


def _arguments(call: Json, resolve: Any) -> tuple[list[Any], dict[str, Any]]:
    if isinstance(call, dict):
        return resolve(call["args"]), resolve(call["kwargs"])
    parts = [call] if isinstance(call[0], str) else call
    inputs = [part[2] if part[0] == "_CONSTANT_VALUE" else resolve(part) for part in parts]
    keywords = resolve(parts[0][3]) if len(parts[0]) == 4 and isinstance(parts[0][3], dict) else {}
    return [inputs if len(inputs) > 1 else inputs[0]], keywords
