"""PyTorch's files of weights. They lack the layers, so the caller names the model."""

from __future__ import annotations

import pickle
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from convlet import _core
from convlet._arrays import names_of
from convlet._progress import Listener
from convlet.errors import InputError, OptionError
from convlet.importers import assembly
from convlet.importers.graph import Network
from convlet.importers.model_formats import model_format
from convlet.importers.pixels import PixelMap
from convlet.importers.preparation import Interface
from convlet.importers.reading import need, reading

#: Training scripts keep the weights under one of these, beside the optimizer's state.
_WRAPPERS = "state_dict", "model_state_dict", "model", "model_state", "net", "weights"


def _read(path: Path) -> dict[str, Any]:
    torch = need("torch", path)
    with reading(path, "a PyTorch state dict"):
        if model_format(path) == "bare weights":
            return dict(need("safetensors.torch", path).load_file(path))
        try:
            found = torch.load(path, map_location="cpu", weights_only=True)
        except (pickle.UnpicklingError, RuntimeError) as error:
            if "weights_only" not in str(error):
                raise
            raise InputError(
                f"{path} holds more than tensors, and opening it would run code; if you trust it, "
                "load it in PyTorch, and then use convlet.from_torch or save its state_dict()"
            ) from error
        found = next((found[key] for key in _WRAPPERS if isinstance(found.get(key), dict)), found)
        tensors = {k: v for k, v in found.items() if isinstance(v, torch.Tensor)}
    if not tensors:
        raise InputError(
            f"{path} has no weights; save them with torch.save(model.state_dict(), path)"
        )
    # DataParallel and torch.compile put their own names first.
    return {re.sub(r"^((module|_orig_mod)\.)+", "", name): v for name, v in tensors.items()}


def as_safetensors(path: Path) -> bytes:
    tensors = {name: v.float().contiguous().clone() for name, v in _read(path).items()}
    return bytes(need("safetensors.torch", path).save(tensors))


def convert(path: Path, options: Mapping[str, Any]) -> assembly.Imported:
    name = options.get("model")
    if name is None:
        _read(path)  # a whole module has a message of its own
        raise OptionError(
            f"{path} has weights but no layers; say whose they are with model='resnet18' or "
            "another of torchvision's names, or with model text. For a class of your own, load "
            "them into it and use convlet.from_torch"
        )
    is_text = not re.fullmatch(r"\w+", name) or Path(name).is_file()
    if is_text or name in ("mlp", "lenet"):
        return _with_own_layers(path, options)
    return _with_torchvision_layers(path, name, options)


def _with_own_layers(path: Path, options: Mapping[str, Any]) -> assembly.Imported:
    unused = [key for key in ("bgr", "dropout") if options.get(key)]
    if options.get("preprocess") == "caffe" and "bgr" not in options:
        unused.append("preprocess='caffe'")
    if unused:
        raise OptionError(
            f"{unused[0]} does not go with model text; load the weights into their module, and "
            "use convlet.from_torch"
        )
    if not options.keys() >= {"input_shape", "class_names"}:
        raise OptionError(
            f"{path} does not say what it takes and gives; add input_shape and class_names"
        )
    network = Network(str(path), objective=options.get("objective", "classification"))
    is_regression = network.objective == "regression"
    names = names_of(options["class_names"])
    chosen = {"input_shape": options["input_shape"], "class_names": names}
    # A regression state dict has one output per target, like a multi-label model.
    chosen["objective"] = "multi-label" if is_regression else network.objective
    weights_file = (
        path if model_format(path) == "bare weights" else (str(path), as_safetensors(path))
    )
    plain = _core.create_without_data(
        options["model"], chosen | {"weights": weights_file}, Listener(quiet=True)
    )
    text, weights, shape = plain.text(), plain.weights(), plain.shape()
    if is_regression:  # a copy adds the noise's outputs
        text += f" dense({2 * len(names)},name=with_noise)"
        weights["with_noise.weight"] = np.eye(2 * len(names), len(names), dtype=np.float32)
        weights["with_noise.bias"] = np.zeros(2 * len(names), np.float32)
    network.is_table = shape[1:] == (1, 1)
    interface = Interface(shape, names, PixelMap.identity(shape[0]), can_swap_channels=False)
    return assembly.finish(network, interface, lambda _channels: (text, weights), options)


def _with_torchvision_layers(
    path: Path, name: str, options: Mapping[str, Any]
) -> assembly.Imported:
    models = need("torchvision.models", path)
    from convlet.importers import torch_module

    if name not in models.list_models(models):
        raise OptionError(
            f"torchvision has no classifier called {name}; give a name such as resnet18, or model "
            "text"
        )
    if name in ("googlenet", "inception_v3"):
        raise OptionError(
            f"{name} computes otherwise with transform_input, which {path} does not record; load "
            "the weights into the module, and use convlet.from_torch"
        )
    tensors = _read(path)
    # The last layer may have been replaced, so its size comes from the file.
    default = models.get_model(name).state_dict()
    last = [key for key, tensor in default.items() if tensor.ndim > 1][-1]
    module = models.get_model(name, num_classes=len(tensors.get(last, default[last])))
    shapes = {key: v.shape for key, v in module.state_dict().items() if "num_batches" not in key}
    given = {key: v.shape for key, v in tensors.items() if "num_batches" not in key}
    if odd := sorted(
        key for key in shapes.keys() | given.keys() if shapes.get(key) != given.get(key)
    ):
        raise InputError(
            f"{path} is not of torchvision's {name}: {len(odd)} tensors are missing, spare or of "
            f"another shape, such as {', '.join(odd[:4])}; load it into its own module, and use "
            "convlet.from_torch"
        )
    module.load_state_dict(tensors, strict=False)
    return torch_module.convert(module, {"input_shape": (3, 224, 224), **options}, str(path))
