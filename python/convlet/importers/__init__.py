"""Other frameworks' models, and containers of data. Each is read by its format's own library.

Nothing in a file is ever run. keras_model, onnx_model and torch_module each build the graph of
graph.py from the layers of layers.py and elementwise.py, and assembly.py makes a model of it.
"""

from __future__ import annotations

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from convlet.errors import InputError, OptionError
from convlet.importers import assembly, objectives, reading
from convlet.options import ImportOptions, PathLike, refuse_unknown

Format = Literal["keras", "onnx", "state dict", "bare weights"]


def model_format(path: PathLike) -> Format | None:
    """By the file's content. None leaves it to the library, as its own file or an error."""
    path = Path(path)
    if (path / "saved_model.pb").exists() or path.suffix in (".pb", ".tflite"):
        raise InputError(
            f"{path} is in a format of TensorFlow's that Convlet does not read; save the model as "
            ".h5 or .keras, or convert it to ONNX with tf2onnx"
        )
    if not path.is_file():
        return None
    with reading.reading(path, "a model"):
        with open(path, "rb") as file:
            start = file.read(16)
            if start[8:9] == b"{":
                header = start[8:] + file.read(min(int.from_bytes(start[:8], "little"), 2**24))
                return (
                    None
                    if b'"convlet_format"' in header or b'"data_offsets"' not in header
                    else "bare weights"
                )
        if start.startswith(b"PK"):
            with zipfile.ZipFile(path) as archive:
                names = archive.namelist()
            if any(name.endswith("/data.pkl") for name in names):
                return "state dict"
            return "keras" if any(name.endswith(".h5") for name in names) else None
    if start.startswith(b"version https"):
        raise InputError(
            f"{path} is a Git LFS pointer, and not the file itself; run `git lfs pull`"
        )
    if start.startswith(b"\x89HDF") or path.suffix.lower() in (".h5", ".hdf5", ".keras"):
        return "keras"
    if path.suffix.lower() == ".onnx":
        return "onnx"
    return "state dict" if path.suffix.lower() in (".pt", ".pth", ".bin", ".ckpt") else None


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
