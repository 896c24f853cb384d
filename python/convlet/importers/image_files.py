"""Unpacks Parquet and DICOM to a folder of images, which the library then reads as any other."""

from __future__ import annotations

import csv
import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from convlet._arrays import Array
from convlet.errors import InputError, warn
from convlet.importers.array_roles import split_in
from convlet.importers.reading import need, reading


def unpack_parquet(
    files: list[Path], root: Path, folder: Path, label_column: str | None, image_column: str | None
) -> list[str]:
    """Returns the class names that Hugging Face keeps in the schema, if it has any."""
    parquet = need("pyarrow.parquet", root)
    rows: list[tuple[str, object, str]] = []
    names: list[str] = []
    for file in files:
        split = split_in(str(file.relative_to(root))) if len(files) > 1 else None
        with reading(file, "Parquet"):
            table = parquet.ParquetFile(file)
            image, label, names = _columns(table.schema_arrow, file, label_column, image_column)
            for batch in table.iter_batches(256, columns=[image, label]):
                for row in batch.to_pylist():
                    content = row[image]["bytes"] if isinstance(row[image], dict) else row[image]
                    if not content:
                        raise InputError(
                            f"{file} has a row without its image's bytes; embed the images in it"
                        )
                    # The content tells the format, whatever the suffix.
                    (folder / (name := f"{len(rows):08}.png")).write_bytes(content)
                    value = (
                        ""
                        if row[label] in (None, -1)
                        else names[row[label]]
                        if names
                        else row[label]
                    )
                    rows.append((name, value, split or "train"))
    with open(folder / "labels.csv", "w", newline="", encoding="utf-8") as manifest:
        csv.writer(manifest).writerows([("image", "label", "split"), *rows])
    return names


def _columns(
    schema: Any, file: Path, label: str | None, image: str | None
) -> tuple[str, str, list[str]]:
    features = (
        json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
        .get("info", {})
        .get("features", {})
    )
    names = {k: v["names"] for k, v in features.items() if isinstance(v, dict) and "names" in v}
    images = [field.name for field in schema if "binary" in str(field.type)]
    others = [name for name in schema.names if name not in images]
    usual = [name for name in others if re.fullmatch("(fine_)?labels?|class|target", name.lower())]
    chosen = []
    for role, wanted, found in (
        ("image", image, images),
        ("label", label, usual or list(names) or others),
    ):
        if wanted not in schema.names and (wanted or len(found) != 1):
            raise InputError(
                f"{file} does not make plain which column has the {role}s: "
                f"{', '.join(schema.names[:12])}; name it with {role}_column"
            )
        chosen.append(wanted or found[0])
    return chosen[0], chosen[1], names.get(chosen[1], [])


def unpack_dicom(files: list[Path], tables: list[Path], root: Path, folder: Path) -> None:
    """The folders and any tables of labels stay as they are."""
    pydicom, pillow = need("pydicom", root), need("PIL.Image", root)
    with_frames = []
    for file in files:
        with reading(file, "DICOM"):
            data = pydicom.dcmread(file)
            if int(data.get("NumberOfFrames") or 1) > 1:
                with_frames.append(file)
            image = pillow.fromarray(_shown(data, pydicom.pixels))
        name = re.sub(r"(?i)\.(dcm|dicom|ima)$", "", str(file.relative_to(root)))
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        image.save(folder / f"{name}.tif")
    for table in tables:
        copy = folder / table.relative_to(root)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(re.sub(rb"(?i)\.(dcm|dicom|ima)\b", b".tif", table.read_bytes()))
    if with_frames:
        warn(f"only the first frame is taken of {len(with_frames)} files, such as {with_frames[0]}")


def _shown(data: Any, library: Any) -> Array:
    """White is high. A CT keeps its Hounsfield units, and other depths are spread over 16 bits."""
    pixels: Array = library.pixel_array(data, index=0)
    kind = data.PhotometricInterpretation
    if kind == "PALETTE COLOR":
        pixels = library.apply_color_lut(pixels, data)
    if pixels.ndim == 3:
        return pixels if pixels.dtype == np.uint8 else (pixels >> 8).astype(np.uint8)
    is_rescaled = (
        float(data.get("RescaleSlope") or 1),
        float(data.get("RescaleIntercept") or 0),
    ) != (1, 0)
    if is_rescaled or pixels.dtype not in (np.uint8, np.uint16):
        values: Array = library.apply_modality_lut(pixels, data).astype(np.float32)
        return -values if kind == "MONOCHROME1" else values
    white = 2**data.BitsStored - 1
    pixels = white - pixels if kind == "MONOCHROME1" else pixels
    return (
        pixels if pixels.dtype == np.uint8 else np.round(pixels * (65535 / white)).astype(np.uint16)
    )
