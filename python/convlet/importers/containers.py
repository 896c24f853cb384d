"""Converts a container of data, or a folder of them, to an .npz."""

from __future__ import annotations

import json
import os
import re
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
from convlet.importers import array_roles, groups, image_files, objectives
from convlet.importers.labels import as_labels, number_classes
from convlet.importers.reading import need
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
    window: bool | None


def _kind(file: Path) -> str | None:
    for suffix, kind in _SUFFIXES.items():
        if file.name.lower().endswith(suffix):
            return kind
    with open(file, "rb") as stream:
        start = stream.read(2048)
    if b"DICM" in (start[:4], start[128:132]):
        return "DICOM"
    # Without a preamble, DICOM starts with a tag of group 2 or 8, and soon has a standard UID.
    if start.startswith((b"\2\0", b"\x08\0", b"\0\x08")) and b"1.2.840.10008." in start:
        return "DICOM"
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


def convert(
    source: PathLike, output: PathLike, wanted: Wanted, overwrite: bool
) -> tuple[Dataset, str | None, str | None]:
    """Returns the data, where its groups come from, and the scale of DICOM images."""
    path, output = Path(source), Path(output)
    if output.suffix.lower() != ".npz":
        raise OptionError(f"data is imported to an .npz; give a name such as {output.stem}.npz")
    objectives.check(wanted.objective)
    if wanted.objective == "segmentation":
        raise OptionError(
            "masks are not imported; save them as y, beside the images as x, in an .npz"
        )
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
        if wanted.window is not None and kinds != ["DICOM"]:
            raise OptionError(f"{path} has no DICOM, so leave out window={wanted.window}")
        # The scratch folder is beside the output, so that the final rename is atomic.
        with tempfile.TemporaryDirectory(prefix=".convlet-", dir=output.parent) as scratch:
            # Resolved, so that the library gives the images' paths back as they are spelt here.
            result = Path(scratch).resolve() / "data.npz"
            if kinds == ["arrays"]:
                grouped_by, scale = _from_arrays(files["arrays"], path, result, wanted), None
            else:
                grouped_by, scale = _from_images(files, path, result, wanted)
            _open(result, path, {"input_shape": wanted.input_shape}, warns=False)  # only a check
            os.replace(result, output)
            _core.record_output(output, "data_arrays")
    except OSError as error:
        if isinstance(error, Error):
            raise
        raise FileError(f"cannot import {path} to {output}: {error.strerror}") from error
    data = Dataset.open(output, quiet=True, **given({"input_shape": wanted.input_shape}))
    return data, grouped_by, scale


def _from_arrays(files: list[Path], path: Path, result: Path, wanted: Wanted) -> str | None:
    splits, names, columns = array_roles.read(files, path, wanted.label_column, wanted.image_column)
    labels = [y for _, y in splits.values()]
    given_names = _arrays.names_of(wanted.class_names)
    try:
        objective = objectives.of_labels(labels, wanted.objective)
        if objective == "classification":
            labels = [as_labels(y) for y in labels]
            names, labels = number_classes(labels, given_names or names)
        else:
            count = max(y[:1].size for y in labels)
            names = given_names or (names if len(names) == count else [])
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    arrays: dict[str, Any] = _description(objective, names)
    c, h, w = _arrays.shape_of(wanted.input_shape) if wanted.input_shape else (0, 0, 0)
    for (split, (x, _)), y in zip(splits.items(), labels, strict=True):
        if x.shape[1:] == (c * h * w,) and h * w > 1:  # as rows, they would open as a table
            x = x.reshape(-1, h, w, c)
        arrays |= {f"x_{split}": np.ascontiguousarray(x)} | ({f"y_{split}": y} if len(y) else {})
    if found := groups.choose(columns, wanted.group, path):
        ends = np.cumsum([len(x) for x, _ in splits.values()])
        parts = np.split(np.array(_core.pseudonyms(found.names)), ends[:-1])
        arrays |= {f"groups_{split}": part for split, part in zip(splits, parts, strict=True)}
    np.savez(result, **arrays)
    return found.source if found else None


def _from_images(
    files: dict[str | None, list[Path]], path: Path, result: Path, wanted: Wanted
) -> tuple[str | None, str | None]:
    (folder := result.with_name("images")).mkdir()
    options = wanted._asdict()
    applies_window = options.pop("window") is not False
    if "DICOM" in files:
        data, found, scale = _open_dicom(files, path, folder, options, applies_window)
    else:
        reading, others = image_files.unpack_parquet(files["Parquet"], path, folder, options)
        data = _open(folder, path, options | reading | {"group": None})
        found, scale = groups.choose(_in_order_of(data, others), wanted.group, path), None
    # Groups from a table are not saved if they were rejected, as a constant id is.
    turned_down = any(data.groups(split) for split in data.splits)
    data._native.save_npz(result, found.names if found else [] if turned_down else None)
    if scale:
        with zipfile.ZipFile(result, "a") as arrays, arrays.open("convlet_unit.npy", "w") as entry:
            np.save(entry, np.array([scale]))
    return found.source if found else None, scale


def _open_dicom(
    files: dict[str | None, list[Path]],
    path: Path,
    folder: Path,
    options: dict[str, Any],
    applies_window: bool,
) -> tuple[Dataset, groups.Groups | None, str]:
    """Returns the data, the groups from a tag, a table or the files' names, and the scale."""
    need("pydicom", path)
    from convlet.importers import dicom_files

    wanted = options["group"]
    root = path if path.is_dir() else path.parent
    tags = [wanted] if wanted else ["PatientID", "StudyInstanceUID"]
    scale, by_file = dicom_files.unpack(
        files["DICOM"], files.get("table", []), root, folder, tags, applies_window
    )
    if options["label_column"] and options["objective"] not in (None, "classification"):
        options["target"] = _arrays.names_of(options.pop("label_column"))
    unscaled = scale != "brightness"
    data = _open(folder, path, options | ({"group": None} if by_file else {}), unscaled=unscaled)

    listed = [name for s, size in data.splits.items() for name in data.groups(s) or [""] * size]
    source = "the files' names" if options["group_pattern"] else "the table"
    tagged = _in_order_of(data, by_file)
    # In order of preference: the patient, the table's groups, and the study.
    columns = {"PatientID": [], source: listed} | tagged
    if options["group_pattern"] or wanted:
        name = wanted if wanted in tagged else source
        found = groups.Groups(name, columns[name]) if any(columns[name]) else None
    else:
        found = groups.first_that_repeats(columns)
    return data, found, scale


def _in_order_of(data: Dataset, columns: groups.ValuesByFile) -> groups.Columns:
    files = [Path(file) for split in data.splits for file in data._native.image_files(split)]
    return {
        name: _arrays.group_names(np.array([values.get(file) for file in files], object))
        for name, values in columns.items()
    }


def _description(objective: str, names: list[str]) -> dict[str, Array]:
    """What an .npz needs beside the images and labels."""
    arrays = {"convlet_classes": np.array(names)} if names else {}
    if objective != "classification":
        arrays["convlet_objective"] = np.array([objective])
    return arrays


def _open(
    scratch: Path, path: Path, options: dict[str, Any], warns: bool = True, unscaled: bool = False
) -> Dataset:
    """Opens the scratch copy, with the user's path in its messages.

    With `unscaled`, floats stay as they are, whatever range the set happens to have.
    """
    source = scratch
    if unscaled:
        pixels = {"type": "float32", "scale": "unscaled"}
        spec = {"convlet_data_spec": 1, "source": scratch.name, "pixels": pixels}
        (source := scratch.with_suffix(".json")).write_text(json.dumps(spec))

    class Renaming(Listener):
        def warn(self, message: str) -> None:
            if warns:
                super().warn(message.replace(str(scratch), str(path)))

    try:
        native = _core.Data.open(str(source), given(options), Renaming(quiet=True))
        return Dataset(native, str(scratch), {})
    except Error as error:
        raise type(error)(str(error).replace(str(scratch), str(path))) from None
