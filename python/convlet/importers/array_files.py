"""Reads pickles, MATLAB files and HDF5 into arrays, each under its path in the file."""

from __future__ import annotations

import gzip
import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from convlet._arrays import Array
from convlet.errors import InputError
from convlet.importers.reading import as_str, hdf5_array, need, open_hdf5, reading


class _Refused(Exception):
    pass


class _PickledType:
    """Replaces numpy.dtype, whose unpickling accepts unsafe state such as object flags."""

    def __init__(self, code: str, *_: object) -> None:
        self.dtype = np.dtype(code)
        if self.dtype.kind not in "biufSU":
            raise _Refused(f"an array of the type {self.dtype}")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _PickledArray:
    def __init__(self, *_: object) -> None:
        self.values: Array = np.empty(0)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, kind, is_fortran, content = state[-4:]
        self.values = _from_buffer(content, kind, shape, "F" if is_fortran else "C")


def _from_buffer(
    content: bytes | str, kind: _PickledType, shape: Any = (), order: Any = "C"
) -> Array:
    content = content.encode("latin-1") if isinstance(content, str) else content  # Python 2's
    return np.frombuffer(content, kind.dtype).reshape(shape, order=order)


class _PlainUnpickler(pickle.Unpickler):
    """Builds arrays and plain values, and calls nothing that the file names."""

    def find_class(self, module: str, name: str) -> object:
        numpy_parts = {
            "dtype": _PickledType, "ndarray": _PickledArray, "_reconstruct": _PickledArray,
            "_frombuffer": _from_buffer, "scalar": lambda kind, b: _from_buffer(b, kind).item(),
        }  # fmt: skip
        if module.partition(".")[0] == "numpy" and name in numpy_parts:
            return numpy_parts[name]
        if (module, name) == ("_codecs", "encode"):  # how old protocols write bytes
            return lambda text, _: text.encode("latin-1")
        if (module, name) == ("collections", "OrderedDict"):
            return dict
        raise _Refused(f"{module}.{name}")


def read(path: Path) -> dict[str, Array]:
    with reading(path, "a file of arrays"):
        with open(path, "rb") as file:
            start = file.read(516)
        if (
            start.startswith(b"\x89HDF")
            or start.endswith(b"\x89HDF")
            or path.suffix.lower() in (".h5", ".hdf5", ".hdf")
        ):
            arrays = _read_hdf5(path)
            # MATLAB 7.3 writes HDF5, with the axes reversed.
            return {k: v.T for k, v in arrays.items()} if start.startswith(b"MATLAB") else arrays
        if path.suffix.lower() == ".mat":
            found = need("scipy.io", path).loadmat(path, struct_as_record=False)
            return dict(_arrays_in({k: v for k, v in found.items() if not k.startswith("__")}))
        with (gzip.open if start.startswith(b"\x1f\x8b") else open)(path, "rb") as stream:
            try:
                return dict(_arrays_in(_PlainUnpickler(stream, encoding="latin-1").load()))
            except _Refused as error:
                raise InputError(
                    f"{path} holds {error}, and a pickle may hold only arrays and plain values, as "
                    "any more could run code; if you trust it, load it and use numpy.savez"
                ) from error


def _read_hdf5(path: Path) -> dict[str, Array]:
    with open_hdf5(path) as file:
        names: list[str] = []
        file.visititems(lambda name, item: names.append(name) if hasattr(item, "dtype") else None)
        return dict(_arrays_in({name: hdf5_array(file, name) for name in names}))


def _plain(value: Any) -> Any:
    return value.values if isinstance(value, _PickledArray) else value


def _from_list(items: list[Any]) -> Any:
    """Converts a list to an array, or to a dict if it holds splits or (image, label) pairs."""
    are_pairs = all(isinstance(item, list | tuple) and len(item) == 2 for item in items)
    if are_pairs and len(items) == 2:
        return dict(zip(("train", "test"), items, strict=True))
    if are_pairs and len(items) == 3:
        return dict(zip(("train", "validation", "test"), items, strict=True))
    if are_pairs and len(items) > 3:  # of an image and its label
        return dict(zip("xy", zip(*items, strict=True), strict=True))
    if len(items) > 4 or all(map(np.isscalar, items)):
        return np.array([as_str(item) if isinstance(item, bytes) else item for item in items])
    return dict(enumerate(items))


def _arrays_in(value: Any, name: str = "", depth: int = 0) -> Iterator[tuple[str, Array]]:
    value = _plain(value)
    if isinstance(value, np.ndarray) and value.dtype == object:  # MATLAB's cells, or HDF5's text
        items = [v.item() if isinstance(v, np.ndarray) and v.size == 1 else v for v in value.flat]
        value = items[0] if len(items) == 1 else items
    if hasattr(value, "_fieldnames"):
        value = {field: getattr(value, field) for field in value._fieldnames}
    if isinstance(value, list | tuple) and value:
        value = _from_list(list(map(_plain, value)))
    if isinstance(value, dict) and depth < 4:
        for key, part in value.items():
            yield from _arrays_in(part, f"{name}/{as_str(key)}".lstrip("/"), depth + 1)
    elif isinstance(value, np.ndarray) and value.size > 1 and value.dtype.kind in "biufSU":
        yield name, np.char.decode(value, "utf-8", "replace") if value.dtype.kind == "S" else value
