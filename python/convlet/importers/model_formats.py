"""Tells which framework a model's file comes from."""

import zipfile
from pathlib import Path
from typing import Literal

from convlet.errors import InputError
from convlet.importers import reading
from convlet.options import PathLike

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
