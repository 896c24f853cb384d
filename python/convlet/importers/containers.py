"""Converts a container of data, or a folder of them, to an .npz."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from convlet import _arrays, _core
from convlet._arrays import Array
from convlet._progress import Listener
from convlet.dataset import Dataset
from convlet.errors import Error, FileError, InputError, OptionError
from convlet.importers import array_roles, image_files, objectives
from convlet.options import Names, PathLike, Shape, given

_SUFFIXES = {
    **dict.fromkeys((".mat", ".h5", ".hdf5", ".hdf", ".pkl", ".pickle", ".p", ".pkl.gz"), "arrays"),
    **dict.fromkeys((".dcm", ".dicom", ".ima"), "DICOM"),
    **dict.fromkeys((".csv", ".tsv"), "table"),
    ".parquet": "Parquet",
}


class Wanted(NamedTuple):
    class_names: Names | None
    input_shape: Shape | None
    label_column: str | None
    image_column: str | None
    objective: str | None
    group: str | None
    group_pattern: str | None


def _kind(file: Path) -> str | None:
    for suffix, kind in _SUFFIXES.items():
        if file.name.lower().endswith(suffix):
            return kind
    with open(file, "rb") as stream:
        start = stream.read(132)
    if start[128:] == b"DICM":
        return None if file.name == "DICOMDIR" else "DICOM"
    # CIFAR's are data_batch_1 and batches.meta, some of them in pickle's oldest protocol.
    is_pickle = start.startswith((b"\x80", b"(dp", b"}q"))
    return "arrays" if is_pickle and file.suffix in ("", ".meta") else None


def _files_by_kind(path: Path) -> dict[str | None, list[Path]]:
    def natural(file: Path) -> list[Any]:
        return [
            part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(file))
        ]

    files = [path]
    if path.is_dir():
        found = (file for file in path.rglob("*") if file.is_file())
        files = [
            f
            for f in found
            if not any(p.startswith((".", "__MACOSX")) for p in f.relative_to(path).parts)
        ]
    kinds: dict[str | None, list[Path]] = {}
    for file in sorted(files, key=natural):
        kinds.setdefault(_kind(file), []).append(file)
    return kinds


def convert(source: PathLike, output: PathLike, wanted: Wanted, overwrite: bool) -> Dataset:
    path, output = Path(source), Path(output)
    if output.suffix.lower() != ".npz":
        raise OptionError(f"data is imported to an .npz; give a name such as {output.stem}.npz")
    objectives.check(wanted.objective)
    _core.check_output(output, "data_arrays", [path], overwrite)
    try:
        files = _files_by_kind(path)
        kinds = [kind for kind in ("arrays", "Parquet", "DICOM") if kind in files]
        if len(kinds) != 1:
            cause = (
                f"both {' and '.join(kinds)}; import one kind at a time"
                if kinds
                else (
                    "no pickle, .mat, HDF5, Parquet or DICOM file; unpack it if it is an archive. "
                    "Images, tables and NumPy's files need no importing"
                )
            )
            raise InputError(f"{path} has {cause}")
        if wanted.group_pattern and kinds != ["DICOM"]:
            raise OptionError(f"{path} has no file for each image, so leave out group_pattern")
        # Beside the output, so that it is whole before it takes its name.
        with tempfile.TemporaryDirectory(prefix=".convlet-", dir=output.parent) as scratch:
            result = Path(scratch) / "data.npz"
            if kinds == ["arrays"]:
                _from_arrays(files["arrays"], path, result, wanted)
            else:
                _from_images(files, path, result, wanted)
            _open(result, path, {"input_shape": wanted.input_shape}, warns=False)  # only a check
            os.replace(result, output)
            _core.record_output(output, "data_arrays")
    except OSError as error:
        if isinstance(error, Error):
            raise
        raise FileError(f"cannot import {path} to {output}: {error.strerror}") from error
    return Dataset.open(output, quiet=True, **given({"input_shape": wanted.input_shape}))


def _from_arrays(files: list[Path], path: Path, result: Path, wanted: Wanted) -> None:
    splits, names = array_roles.read(
        files, path, wanted.label_column, wanted.image_column, wanted.group
    )
    columns = {split: samples.group_columns for split, samples in splits.items()}
    if wanted.group not in (None, "none") and not any(columns.values()):
        raise InputError(
            f"{path} has no array {wanted.group!r} with a value for each sample; name another for "
            "the groups"
        )
    labels = [samples.y for samples in splits.values()]
    given_names = _arrays.names_of(wanted.class_names)
    try:
        objective = objectives.of_labels(labels, wanted.objective)
        if objective == "classification":
            labels = [_arrays.as_labels(y) for y in labels]
            names, labels = _arrays.number_classes(labels, given_names or names)
        else:
            count = max(y[:1].size for y in labels)
            names = given_names or (names if len(names) == count else [])
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    arrays: dict[str, Any] = _description(objective, names)
    c, h, w = _arrays.shape_of(wanted.input_shape) if wanted.input_shape else (0, 0, 0)
    for (split, (x, _, _)), y in zip(splits.items(), labels, strict=True):
        if x.shape[1:] == (c * h * w,) and h * w > 1:  # as rows, they would open as a table
            x = x.reshape(-1, h, w, c)
        arrays |= {f"x_{split}": np.ascontiguousarray(x)} | ({f"y_{split}": y} if len(y) else {})
    np.savez(result, **arrays)
    _add_groups(result, columns, path, wanted)


def _from_images(
    files: dict[str | None, list[Path]], path: Path, result: Path, wanted: Wanted
) -> None:
    (folder := result.with_name("images")).mkdir()
    options = wanted._asdict()
    ids = {}
    if "DICOM" in files:
        root = path if path.is_dir() else path.parent
        ids = image_files.unpack_dicom(files["DICOM"], files.get("table", []), root, folder)
        if wanted.label_column and wanted.objective not in (None, "classification"):
            options["target"] = _arrays.names_of(options.pop("label_column"))
    else:
        options |= image_files.unpack_parquet(files["Parquet"], path, folder, options)
    data = _open(folder, path, options)
    data._native.save_npz(result)
    _append(result, _description(data.objective, data.target_names or data.classes))
    if any(data.groups(split) for split in data.splits):  # a table or a pattern gave them
        return
    columns: dict[str, dict[str, Array]] = {}
    for split in data.splits:
        images = [Path(file).resolve() for file in data._native.image_files(split)]
        columns[split] = {
            name: np.array([by_file.get(image, "") for image in images])
            for name, by_file in ids.items()
        }
    _add_groups(result, columns, path, wanted)


def _add_groups(
    result: Path, columns: dict[str, dict[str, Array]], path: Path, wanted: Wanted
) -> None:
    """The library chooses among each split's columns, in a copy. The result gets only numbers."""
    if wanted.group == "none" or not any(columns.values()):
        return
    shutil.copy(result, copy := result.with_name("with_columns.npz"))
    for split, arrays in columns.items():
        _append(copy, {f"{name}_{split}": values for name, values in arrays.items()})
    data = _open(copy, path, {"input_shape": wanted.input_shape}, warns=False)
    # A lone split opens as the training split, whatever it is called.
    order = sorted(columns, key=lambda split: (split == "test", split != "train"))
    for name, split in zip(order, data.splits, strict=True):
        if len(numbers := data._native.group_numbers(split)):
            _append(result, {f"groups_{name}": numbers})


def _append(npz: Path, arrays: dict[str, Array]) -> None:
    with zipfile.ZipFile(npz, "a") as archive:
        for name, values in arrays.items():
            if f"{name}.npy" not in archive.namelist():
                with archive.open(f"{name}.npy", "w") as member:
                    np.save(member, values)


def _description(objective: str, names: list[str]) -> dict[str, Array]:
    """What an .npz needs beside the images and labels."""
    arrays = {"convlet_classes": np.array(names)} if names else {}
    if objective != "classification":
        arrays["convlet_objective"] = np.array([objective])
    return arrays


def _open(scratch: Path, path: Path, options: dict[str, Any], warns: bool = True) -> Dataset:
    """Messages name the user's file, and not the scratch copy."""

    class Renaming(Listener):
        def warn(self, message: str) -> None:
            if warns:
                super().warn(message.replace(str(scratch), str(path)))

    try:
        return Dataset(_core.Data.open(scratch, given(options), Renaming(quiet=True)), {})
    except Error as error:
        raise type(error)(str(error).replace(str(scratch), str(path))) from None
