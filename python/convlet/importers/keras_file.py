"""Reads Keras's files with h5py: the model's JSON, its weights, and any labels beside it."""

from __future__ import annotations

import contextlib
import io
import json
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from convlet._arrays import Array
from convlet.errors import InputError
from convlet.importers.reading import as_str, hdf5_array, need, open_hdf5, zip_member

Json: TypeAlias = Any
NESTED = "Sequential", "Functional", "Model"
#: The order of a layer's weights. In a nested model's list, the frozen ones come last.
_ROLES = (
    "depthwise_kernel", "pointwise_kernel", "kernel", "bias", "alpha", "gamma", "beta",
    "moving_mean", "moving_variance", "mean", "variance", "count",
)  # fmt: skip


@dataclass
class KerasFile:
    #: The model's JSON. Each layer has gained "weights", a list of arrays, and "keras_version".
    model: Json
    loss: str
    backend: str = ""
    labels: tuple[str, bytes] | None = None  #: the name and the content of a labels.txt


def layers_of(model: Json) -> list[Json]:
    config = model["config"]
    layers: list[Json] = config if isinstance(config, list) else config["layers"]
    return layers


def all_layers(model: Json) -> Iterator[Json]:
    for layer in layers_of(model):
        yield layer
        if layer["class_name"] in NESTED:
            yield from all_layers(layer)


def decoded(value: Json, decode: Callable[[Json], Any] | None = None) -> Any:
    """Converts Keras's tagged tuples, arrays and slices. `decode` handles nested values."""
    decode = decode or decoded
    if isinstance(value, list):
        return [decode(part) for part in value]
    if not isinstance(value, dict):
        return value
    kind, config = value.get("class_name"), value.get("config", value)
    if kind == "__keras_tensor__":
        return decode(config["keras_history"])
    if kind in ("__tensor__", "__numpy__"):
        return np.array(config["value"])
    if kind == "__tuple__":
        return tuple(decode(value["items"] if "items" in value else config["value"]))
    if kind == "__ellipsis__":
        return ...
    if kind == "__slice__" or value.keys() == {"start", "stop", "step"}:
        return slice(config["start"], config["stop"], config["step"])
    return {key: decode(part) for key, part in value.items()}


def read(path: Path) -> KerasFile:
    need("h5py", path)
    with contextlib.ExitStack() as stack:
        archive = stack.enter_context(zipfile.ZipFile(path)) if _is_zip(path) else None
        members = (
            {Path(n).name: n for n in archive.namelist() if "__MACOSX" not in n} if archive else {}
        )
        if archive is None:
            result = _read_h5(stack.enter_context(open_hdf5(path)), path)
        elif "config.json" in members:
            model = json.loads(zip_member(archive, members["config.json"]))
            _check_is_graph(model, path)
            metadata = json.loads(zip_member(archive, members["metadata.json"]))
            _complete_layers(model, metadata["keras_version"])
            weights = io.BytesIO(zip_member(archive, members["model.weights.h5"]))
            _attach_by_class(model, stack.enter_context(open_hdf5(weights)))
            result = KerasFile(model, _loss(model.get("compile_config")))
        else:  # as Teachable Machine's download is
            name = next(name for name in members.values() if name.endswith(".h5"))
            result = _read_h5(
                stack.enter_context(open_hdf5(io.BytesIO(zip_member(archive, name)))), path
            )
        if archive is not None and "labels.txt" in members:
            result.labels = f"labels.txt in {path}", zip_member(archive, members["labels.txt"])
    for beside in path.with_suffix(".labels.txt"), path.with_name("labels.txt"):
        if result.labels is None and beside.is_file():
            result.labels = str(beside), beside.read_bytes()
    return result


def _is_zip(path: Path) -> bool:
    with open(path, "rb") as file:
        return file.read(2) == b"PK"


def class_names_in(origin: str, content: bytes) -> list[str]:
    """Reads one name per line. Teachable Machine puts the class's number first."""
    text = content.decode("utf-8-sig", "replace")
    if "\0" in text or "\ufffd" in text:
        raise InputError(f"{origin} is not UTF-8; save it as that, or give class_names")
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    numbered = [re.fullmatch(r"(\d+)\s+(.+)", line) for line in lines]
    names = {int(match[1]): match[2] for match in numbered if match}
    return [names[n] for n in sorted(names)] if sorted(names) == list(range(len(lines))) else lines


def _loss(config: Json) -> str:
    loss = (config or {}).get("loss")
    while loss and not isinstance(loss, str):
        if isinstance(loss, dict):
            is_function = loss.get("class_name") == "function"
            loss = loss["config"] if is_function else loss.get("class_name") or list(loss.values())
        else:
            loss = loss[0]
    return (loss or "").lower().replace("_", "")


def _check_is_graph(model: Json, path: Path) -> None:
    if model["class_name"] not in NESTED:
        raise InputError(
            f"{path} holds the class {model['class_name']}, whose layers are joined by Python "
            "code; rebuild it as a Sequential or Functional model, or export it to ONNX"
        )


def _complete_layers(model: Json, stated: str) -> None:
    """Gives each layer a name and Keras's version, on which the meaning of some settings depends.

    Keras 3's JSON states no version, and its early releases leave some operations unnamed.
    """
    layers = list(all_layers(model))
    if match := re.match(r"(\d+)\.(\d+)", stated):
        version = int(match[1]), int(match[2])
    elif "module" in model and not any("batch_input_shape" in n["config"] for n in layers):
        version = 3, 0
    else:
        version = 2, 0
    for layer in layers:
        layer["keras_version"] = version
        if "name" in layer:
            layer["config"].setdefault("name", layer["name"])


def _model_in(path: Path) -> Json:
    """None if the file is not a model's JSON."""
    with contextlib.suppress(ValueError, OSError), open(path, "rb") as file:
        if b'"class_name"' in file.read(4096):  # a data set's JSON can take gigabytes
            model = json.loads(path.read_bytes())
            if isinstance(model, dict) and model.keys() >= {"class_name", "config"}:
                return model
    return None


def _json_beside(path: Path) -> Path:
    """The one that is named after the weights, or model.json, or the folder's only model."""
    own = path.with_name(path.name.split(".")[0] + ".json")
    for named in own, path.with_name("model.json"):
        if named.is_file() and _model_in(named):
            return named
    found = [other for other in sorted(path.parent.glob("*.json")) if _model_in(other)]
    if len(found) > 1:
        raise InputError(
            f"{path} has weights but no layers, and {' and '.join(f.name for f in found)} each "
            f"describe a model; copy the right one to {own}"
        )
    if not found:
        raise InputError(
            f"{path} has weights but no layers; save the model with model.save(), or put what "
            f"model.to_json() gives in {own}"
        )
    return found[0]


def _read_h5(file: Any, path: Path) -> KerasFile:
    beside = None if "model_config" in file.attrs else _json_beside(path)
    model = _model_in(beside) if beside else json.loads(as_str(file.attrs["model_config"]))
    _check_is_graph(model, path)
    stated = "" if beside else file.attrs.get("keras_version", "")
    _complete_layers(model, as_str(model.get("keras_version", stated)))
    weights = file.get("model_weights", file)
    if stored := _names(weights, "layer_names"):
        for layer in layers_of(model):
            group = weights.get(layer["config"]["name"])
            names = [] if group is None else _names(group, "weight_names")
            _attach_by_name(layer, {name: hdf5_array(group, name) for name in names})
        others = set(stored) - {layer["config"]["name"] for layer in layers_of(model)}
        unused = sorted(n for n in others if n in weights and _names(weights[n], "weight_names"))
    else:
        unused = _attach_by_class(model, file)
    if beside and unused:
        raise InputError(
            f"{path} has weights for a layer that {beside} lacks ({unused[0]}); put what "
            "to_json() gives for the model that was saved in that file"
        )
    loss = _loss(json.loads(as_str(file.attrs.get("training_config", "{}"))))
    return KerasFile(model, loss, as_str(weights.attrs.get("backend", "")))


def _names(group: Any, key: str) -> list[str]:
    """A long list is split over key0, key1 and so on."""
    keys = [key] if key in group.attrs else [f"{key}{n}" for n in range(len(group.attrs))]
    return [as_str(name) for part in keys for name in group.attrs.get(part, [])]


def _attach_by_name(layer: Json, weights: dict[str, Array]) -> None:
    if layer["class_name"] not in NESTED:
        layer["weights"] = list(weights.values())
        return
    by_owner: dict[str, list[tuple[str, Array]]] = {}
    for name, values in weights.items():
        owner, _, role = name.partition(":")[0].rpartition("/")
        by_owner.setdefault(owner, []).append((role, values))
    taken = {inner["config"]["name"] for inner in all_layers(layer)}
    waiting = [(layer, {layer["config"]["name"]})]
    while waiting:
        model, enclosing = waiting.pop(0)
        for inner in layers_of(model):
            if inner["class_name"] in NESTED:
                waiting.append((inner, enclosing | {inner["config"]["name"]}))
                continue
            holder = _owner_of(inner, enclosing, list(by_owner), taken)
            found = [] if holder is None else by_owner.pop(holder)
            found.sort(key=lambda item: (*_ROLES, item[0]).index(item[0]))
            inner["weights"] = [values for _, values in found]


def _owner_of(layer: Json, enclosing: set[str], owners: list[str], taken: set[str]) -> str | None:
    """The HDF5 group of a layer's weights: [enclosing models/]name[_number]."""
    name = re.escape(layer["config"]["name"])
    found = [owner for owner in owners if re.fullmatch(f"(.*/)?{name}", owner)]
    if not found:
        matches = filter(None, (re.fullmatch(f"(?:.*/)?({name}_\\d+)", o) for o in owners))
        found = [match[0] for match in matches if match[1] not in taken]
    if not found:
        return "" if layer["class_name"] == "Normalization" and "" in owners else None
    parts = {owner: set(owner.split("/")) for owner in found}
    misfit = {o: (len(parts[o] - enclosing), -len(parts[o] & enclosing)) for o in found}
    best = [owner for owner in found if misfit[owner] == min(misfit.values())]
    if len(best) > 1:
        raise ValueError(f"the weights {' and '.join(best)} could each be those of one layer")
    return best[0]


def _attach_by_class(model: Json, root: Any) -> list[str]:
    """Keras 3 stores a layer's weights under its class name and its index within that class.

    Returns the weights that no layer took.
    """
    paths: dict[str, str] = {}
    root.visit(lambda name: paths.update({_plain_path(name): name}))
    waiting = [(model, "")]
    while waiting:
        parent, prefix = waiting.pop()
        counts: Counter[str] = Counter()
        for layer in layers_of(parent):
            kind = layer["class_name"].lower()
            place = f"{prefix}layers/{kind}" + f"#{counts[kind]}" * (counts[kind] > 0)
            counts[kind] += 1
            layer["weights"] = []
            while name := paths.pop(f"{place}/vars/{len(layer['weights'])}", None):
                layer["weights"].append(hdf5_array(root, name))
            if layer["class_name"] in NESTED:
                waiting.append((layer, place + "/"))
    return [paths[p] for p in paths if re.fullmatch(r"(layers/[^/]+/)+vars/\d+", p)]


def _plain_path(name: str) -> str:
    """Some versions name the list of layers otherwise, and on Windows use backslashes."""
    name = name.replace("\\", "/").replace("_layer_checkpoint_dependencies", "layers")
    return re.sub(r"_(\d+)(?=/)", r"#\1", name).replace("_", "")
