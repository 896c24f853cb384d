"""Walks an ONNX graph. ONNX's own reference runs what only moves elements or computes constants."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

from convlet._arrays import Array
from convlet.errors import InputError, warn
from convlet.importers import pixels
from convlet.importers.graph import (
    LAYER_ERRORS,
    Network,
    Tensor,
    Unknown,
    Unsupported,
    check_size,
    name_new_nodes,
)
from convlet.importers.layers import ALWAYS_DROPS_OUT
from convlet.importers.onnx_operators import OPERATORS, check_attributes

#: Operators that only rearrange the elements of their first input.
MOVING = {
    "Reshape", "Flatten", "Transpose", "Squeeze", "Unsqueeze", "Slice", "Split", "Gather",
    "Identity", "Expand", "Tile",
}  # fmt: skip
#: What exporters compute shapes and weights with. None of them loops.
_ON_CONSTANTS = MOVING | {
    "Constant", "ConstantOfShape", "Shape", "Size", "Cast", "CastLike", "Concat", "Add", "Sub",
    "Mul", "Div", "Mod", "Neg", "Sqrt", "Pow", "Reciprocal", "Floor", "Ceil", "Max", "Min", "Clip",
    "Equal", "Less", "Greater", "Not", "Where", "ReduceProd", "Pad", "Range",
}  # fmt: skip


def convert(path: Path, options: Mapping[str, Any]) -> Network:
    model = onnx.load(path, format="protobuf")
    graph, network = model.graph, Network(str(path))
    if model.producer_name == "convlet":
        metadata = {entry.key: entry.value for entry in model.metadata_props}
        options = {**_take_metadata(network, metadata), **options}
    if network.objective == "regression":
        _keep_first_output(graph)  # the mean, and not the deviation
    values: dict[str, Any] = {t.name: numpy_helper.to_array(t) for t in graph.initializer}
    switches = _dropout_switches(graph)
    values = {v.name: np.array(False) for v in graph.input if v.name in switches} | values
    inputs = [value for value in graph.input if value.name not in values]
    if len(inputs) != 1 or not graph.output:
        raise InputError(
            f"{path} takes {len(inputs)} inputs, and Convlet's models take one image; export a "
            "model with one input"
        )
    batch, *dims = [
        d.dim_value if d.dim_value > 0 else None for d in inputs[0].type.tensor_type.shape.dim
    ] or [None] * 4
    network.may_segment = len(graph.output[0].type.tensor_type.shape.dim) > 2
    values[inputs[0].name] = pixels.input_tensor(network, dims, _channel_axis(model, dims), options)
    opsets = {opset.domain: opset.version for opset in model.opset_import}

    for node in graph.node:
        name = _layer_name(
            node, graph_weights={t for t in node.input if isinstance(values.get(t), np.ndarray)}
        )
        try:
            results = _run(node, [values[i] if i else None for i in node.input], opsets, batch)
        except LAYER_ERRORS as error:
            network.add_problem(node.name or node.output[0], error)
            results = []
        name_new_nodes(results, name)
        values |= dict(zip(node.output, [*results, *[Unknown] * len(node.output)], strict=False))

    if any(values.get(name) is not Unknown and np.any(values.get(name)) for name in switches):
        warn(f"{path} {ALWAYS_DROPS_OUT}")
    if len(graph.output) > 1:
        network.problems.append((graph.name, "more than one output"))
    if isinstance(output := values[graph.output[0].name], Tensor):
        network.output = output
    elif not network.problems:
        network.problems.append(
            (graph.output[0].name, "an output that does not come from the image")
        )
    return network


def _dropout_switches(graph: onnx.GraphProto) -> set[str]:
    """The values that are read only as Dropout's training_mode."""
    switches, others = set[str](), set[str]()
    for node in graph.node:
        for place, name in enumerate(node.input):
            (switches if (node.op_type, place) == ("Dropout", 2) else others).add(name)
    return switches - others


def _keep_first_output(graph: onnx.GraphProto) -> None:
    del graph.output[1:]
    needed = {value.name for value in graph.output}
    for place in reversed(range(len(graph.node))):
        if needed.isdisjoint(graph.node[place].output):
            del graph.node[place]
        else:
            needed.update(graph.node[place].input)


def _channel_axis(model: onnx.ModelProto, dims: list[int | None]) -> int:
    """ONNX does not record it, so it is guessed from the sizes, or else from the exporter."""
    is_tensorflow = model.producer_name in ("tf2onnx", "keras2onnx")
    kernels = [tensor.dims[2:] for tensor in model.graph.initializer]
    kernels += [a.ints for n in model.graph.node for a in n.attribute if a.name == "kernel_shape"]
    if len(dims) == 2 and not any(
        len(k) == 1 or (len(k) == 2 and k[0] == 1 < k[1]) for k in kernels
    ):
        return 0  # a grey image, as no convolution runs along a sequence
    is_small = [size is not None and size <= 4 for size in dims]
    axes = {(True, False, False): 1, (False, False, True): -1}
    return axes.get(tuple(is_small), -1 if is_tensorflow else 1)  # type: ignore[arg-type]


def _layer_name(node: onnx.NodeProto, graph_weights: set[str]) -> str:
    """The name that its weights had in PyTorch, if the exporter kept it."""
    named = [name for name in node.input if name in graph_weights and name.endswith(".weight")]
    return str(named[0].removesuffix(".weight") if named else node.name or node.output[0])


def _run(
    node: onnx.NodeProto, inputs: list[Any], opsets: dict[str, int], batch: int | None
) -> list[Any]:
    kind = node.op_type
    if node.domain not in ("", "ai.onnx") or (kind not in OPERATORS and kind not in _ON_CONSTANTS):
        raise Unsupported(f"the operator {kind}")
    if any(value is Unknown for value in inputs):
        return []
    first = inputs[0] if inputs else None
    if kind == "CastLike" and isinstance(inputs[1], Tensor) and not isinstance(first, Tensor):
        return [first.astype(np.float32) if isinstance(first, np.ndarray) else first]
    if kind in _ON_CONSTANTS and all(isinstance(v, np.ndarray | None) for v in inputs):
        return _reference(node, inputs, opsets)
    if isinstance(first, Tensor) and (kind in MOVING or kind in ("Shape", "Size")):
        rest = inputs[1:]
        if kind == "Reshape" and rest and rest[0][0] == batch:
            rest = [np.array([1, *rest[0][1:]])]
        if kind == "Gather" and first.index.ndim == 1 and isinstance(rest[0], np.ndarray):
            rest = [_for_one_image(rest[0], first.index.size, batch)]
        results = _reference(node, [first.index, *rest], opsets)
        return [first.moved(index) for index in results] if kind in MOVING else results
    if kind not in OPERATORS:
        raise Unsupported(f"the operator {kind}")
    if kind == "Resize" and np.shape(inputs[3:]) == (1, 4) and inputs[3][0] == batch:
        inputs[3] = np.array([1, *inputs[3][1:]])  # the sizes, for one image
    attributes = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
    attributes = {k: v.decode() if isinstance(v, bytes) else v for k, v in attributes.items()}
    check_attributes(kind, attributes)
    if kind == "BatchNormalization" and any(node.output[1:]):  # as before opset 14
        attributes["training_mode"] = 1
    return [OPERATORS[kind](attributes | {"opset": opsets.get("", 1)}, *inputs)]


def _for_one_image(indices: Array, size: int, batch: int | None) -> Array:
    """PyTorch exports as_strided as a Gather from the whole flattened batch."""
    if indices.ndim < 2 or len(indices) != batch:
        return indices
    rows = indices.reshape(batch, -1)
    if not np.array_equal(rows, rows[0] + size * np.arange(batch)[:, None]):
        raise Unsupported("a Gather that mixes the images of a batch")
    return indices[:1]


def _reference(node: onnx.NodeProto, inputs: list[Any], opsets: dict[str, int]) -> list[Any]:
    if node.op_type == "Range":
        start, limit, step = (value.item() for value in inputs)
        check_size((max(math.ceil((limit - start) / step), 1),))
    if node.op_type in ("ConstantOfShape", "Expand", "Tile", "Pad"):
        sizes = inputs[min(len(inputs) - 1, 1)] if node.op_type != "Pad" or len(inputs) > 1 else []
        check_size(
            (
                math.prod(abs(int(n)) or 1 for n in sizes)
                * (inputs[0].size if node.op_type == "Tile" else 1),
            )
        )
    used = {name: value for name, value in zip(node.input, inputs, strict=True) if name}
    untyped = onnx.helper.make_empty_tensor_value_info
    graph = onnx.helper.make_graph([node], "", [*map(untyped, used)], [*map(untyped, node.output)])
    try:
        return [np.asarray(v) for v in ReferenceEvaluator(graph, opsets=opsets).run(None, used)]
    except RuntimeError as error:
        raise ValueError(str(error).partition("\n")[0][:200]) from error


def _take_metadata(network: Network, metadata: dict[str, str]) -> dict[str, str]:
    """Applies the metadata of Convlet's own export, and returns the options that it implies."""
    if "preprocessing" not in metadata:
        return {}
    preprocessing = json.loads(metadata["preprocessing"])
    network.class_names = json.loads(metadata["classes"])
    network.objective = json.loads(metadata.get("objective", "{}")).get("kind", "")
    if "input_shape" not in metadata:
        raise InputError(
            f"{network.origin} was exported with raw input, which is only for other runtimes; use "
            "the model file that it came from, or export that without raw input"
        )
    if "assumed" in metadata:
        warn(
            f"{network.origin} may answer wrongly, since it comes from an import that only assumed "
            "how images are prepared; import the original file instead"
        )
    network.pixel_range, network.resize = (0, 1), preprocessing.get("resize")
    network.resample = "draft" if "jpeg_draft" in preprocessing else preprocessing.get("resample")
    network.glyphs, network.masks = preprocessing.get("centring"), metadata.get("masks")
    network.is_table = preprocessing.get("number_scale") == "unscaled"
    return {"input_shape": metadata["input_shape"]}
