"""Imports other frameworks' models and data files, each through its format's own library.

No code in a file is ever run. keras_model, onnx_model and torch_module each build the graph of
graph.py from the layers of layers.py and elementwise.py, and assembly.py makes a model of it.
"""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from convlet.errors import OptionError
from convlet.importers import assembly, objectives, reading
from convlet.importers.model_formats import model_format as model_format
from convlet.options import ImportOptions, PathLike, refuse_unknown


def _check(options: Mapping[str, Any], *more: str) -> None:
    known = [*ImportOptions.__annotations__, "input_shape", *more]
    if unknown := {name: value for name, value in options.items() if name not in known}:
        refuse_unknown(unknown, known)
    objectives.check(options.get("objective"))


def import_model(file: PathLike, options: Mapping[str, Any]) -> assembly.Imported:
    _check(options, "model")
    path, kind = Path(file), model_format(file)
    if kind in ("state dict", "bare weights"):
        from convlet.importers import state_dicts

        return state_dicts.convert(path, options)
    if "model" in options:
        raise OptionError(f"{path} has its own layers; leave out model, which is for state dicts")
    with reading.reading(path, "a Keras model" if kind == "keras" else "an ONNX model"):
        if kind == "keras":
            from convlet.importers.keras_model import convert
        else:
            reading.need("onnx", path)
            from convlet.importers.onnx_model import convert
        return assembly.assemble(convert(path, options), options)


def import_module(module: Any, options: Mapping[str, Any]) -> assembly.Imported:
    from convlet.importers import torch_module

    _check(options)
    return torch_module.convert(module, options)
