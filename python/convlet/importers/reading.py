"""Opening foreign files through their own libraries, with errors in Convlet's words."""

from __future__ import annotations

import contextlib
import importlib
import io
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from convlet import _core
from convlet._arrays import Array
from convlet.errors import Error, FileError, InputError, MissingPackageError, OutOfMemoryError


def need(module: str, path: object) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module if module.startswith("torch") else '"convlet[all]"'
        raise MissingPackageError(
            f"reading {path} needs {module}; run `pip install {package}`"
        ) from error


@contextlib.contextmanager
def reading(path: Path, what: str) -> Iterator[None]:
    """Libraries raise errors of every type for a damaged file."""
    try:
        yield
    except Error:
        raise
    except MemoryError as error:
        raise OutOfMemoryError(f"{path} does not fit in memory") from error
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise FileError(
            f"cannot read {error.filename or path}: {error.strerror or error}"
        ) from error
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:200]
        fix = (
            "it uses a feature that the reader lacks, so save it again with the default settings"
            if isinstance(error, NotImplementedError)
            else "if it is cut short or damaged, download or save it again"
        )
        raise InputError(
            f"cannot read {path} as {what} ({type(error).__name__}: {cause}); {fix}"
        ) from error


def check_fits(size: int) -> None:
    """A small file can claim any size."""
    if size > _core.usable_memory():
        raise MemoryError


def zip_member(archive: zipfile.ZipFile, name: str) -> bytes:
    member = archive.getinfo(name)
    check_fits(member.file_size)
    fix = "unpack it with a tool such as 7-Zip, and give the model inside or a plain zip of it"
    if member.flag_bits & 1:
        raise InputError(f"{archive.filename} has a password; {fix}")
    try:
        return archive.read(name)
    except NotImplementedError as error:
        method = "Deflate64" if member.compress_type == 9 else f"zip method {member.compress_type}"
        raise InputError(
            f"{archive.filename} is compressed with {method}, which Convlet cannot read; {fix}"
        ) from error


def as_str(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def open_hdf5(source: Path | io.BytesIO) -> Any:
    return need("h5py", source).File(source, "r", locking=False)


def hdf5_array(group: Any, name: str) -> Array:
    """Reads a dataset, but refuses external links, external storage and virtual datasets."""
    data = group[name]
    if data.file != group.file or data.external or data.is_virtual:
        raise ValueError(f"{name} is kept in another file")
    check_fits(data.size * data.dtype.itemsize)
    try:
        return np.asarray(data[()])
    except OSError as error:
        settings = data.id.get_create_plist()
        for number, *_ in map(settings.get_filter, range(settings.get_nfilters())):
            if not need("h5py", name).h5z.filter_avail(number):
                raise NotImplementedError(f"{name} needs the HDF5 filter {number}") from error
        raise
