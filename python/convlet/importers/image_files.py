"""Unpacks Parquet to a folder of images, which the library then reads as any other."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from convlet._arrays import names_of
from convlet.errors import InputError
from convlet.importers import objectives
from convlet.importers.array_roles import split_in
from convlet.importers.groups import ValuesByFile
from convlet.importers.labels import as_labels
from convlet.importers.reading import need, reading


def unpack_parquet(
    files: list[Path], root: Path, folder: Path, options: Mapping[str, Any]
) -> tuple[dict[str, Any], ValuesByFile]:
    """Returns the options to read the folder with, and the other columns."""
    parquet = need("pyarrow.parquet", root)
    images: list[tuple[str, str]] = []
    values: list[Any] = []
    others: ValuesByFile = {}
    for file in files:
        split = split_in(str(file.relative_to(root))) if len(files) > 1 else None
        with reading(file, "Parquet"):
            table = parquet.ParquetFile(file)
            image, labels, names = _columns(table.schema_arrow, file, options)
            plain = [
                field.name
                for field in table.schema_arrow
                if field.name not in (image, *labels) and _is_plain(str(field.type))
            ]
            for batch in table.iter_batches(256, columns=[image, *labels, *plain]):
                for row in batch.to_pylist():
                    content = row[image]["bytes"] if isinstance(row[image], dict) else row[image]
                    if not content:
                        raise InputError(
                            f"{file} has a row without its image's bytes; embed the images in it"
                        )
                    # The content tells the format, whatever the suffix.
                    (folder / (name := f"{len(images):08}.png")).write_bytes(content)
                    images.append((name, split or "train"))
                    cells = [row[label] for label in labels]
                    value = cells if len(cells) > 1 else cells[0]
                    values.append(None if isinstance(value, list) and None in value else value)
                    for column in plain:
                        others.setdefault(column, {})[folder / name] = row[column]

    known = [value for value in values if value is not None]
    with reading(root, "Parquet"):
        try:
            objective, names, y = _labels(known, labels, names, options["objective"])
        except InputError as error:
            raise InputError(f"{root}, in {', '.join(labels)}: {error}") from error
    # The labels' own names could be taken for those of the other columns.
    columns = [f"y{n}" for n in range(max(map(len, y), default=1))]
    rows = iter(y)
    with open(folder / "labels.csv", "w", newline="", encoding="utf-8") as manifest:
        (writer := csv.writer(manifest)).writerow(["image", "split", *columns])
        for place, value in zip(images, values, strict=True):
            writer.writerow([*place, *([""] * len(columns) if value is None else next(rows))])
    result: dict[str, Any] = {"objective": objective, "image_column": "image"}
    result["class_names"] = options["class_names"] or names or None
    if objective == "classification":
        return result | {"label_column": "y0"}, others
    return result | {"label_column": None, "target": columns}, others


def _is_plain(arrow_type: str) -> bool:
    """Whether each value is one number or one text."""
    return bool(re.match(r"u?int|double|float|(large_)?string|dictionary", arrow_type))


def _labels(
    values: list[Any], columns: list[str], names: list[str], objective: str | None
) -> tuple[str, list[str], list[list[Any]]]:
    """The objective, the names, and each image's cells in a table of labels."""
    if len(columns) == 1 and _are_tags(values, names, objective):
        tags = range(len(names)) if names else sorted({tag for row in values for tag in row})
        names, objective = names or list(map(str, tags)), objective or "multi-label"
        values = [[tag in row for tag in tags] for row in values]
    y = np.array(values)
    objective = objectives.of_labels([y], objective)
    if len(columns) > 1 or (y.ndim == 1 and objective != "classification"):
        names = columns
    if objective != "classification":
        y = y.reshape(len(y), -1).astype(float)
        numbers = [str(n) for n in range(y.shape[1])]
        return objective, names or numbers, [[f"{v:.9g}" for v in row] for row in y]
    values = as_labels(y).tolist() if y.ndim > 1 else values
    return objective, names, [["" if v == -1 else names[v] if names else v] for v in values]


def _are_tags(values: list[Any], names: list[str], objective: str | None) -> bool:
    """Whether they are lists of each image's labels, and not rows with a number for each label."""
    if not values or not isinstance(values[0], list) or objective == "regression":
        return False
    items = {item for row in values for item in row}
    if names or len(set(map(len, values))) > 1 or any(isinstance(item, str) for item in items):
        return True
    return objective == "multi-label" and not items <= {0, 1}


def _columns(
    schema: Any, file: Path, options: Mapping[str, Any]
) -> tuple[str, list[str], list[str]]:
    """The image column, the label columns, and any class names in Hugging Face's schema."""
    features = (
        json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
        .get("info", {})
        .get("features", {})
    )
    names = {column: found for column, v in features.items() if (found := _names_in(v))}
    images = [field.name for field in schema if "binary" in str(field.type)]
    if not images:
        raise InputError(f"{file} has no column of encoded images; save a table as a CSV")
    others = [name for name in schema.names if name not in images]
    usual = [n for n in others if re.fullmatch("(fine_)?labels?|class|target", n.lower())]
    chosen = []
    for role, found in ("image", images), ("label", usual or list(names) or others):
        wanted = options[f"{role}_column"]
        found = [wanted] if wanted in schema.names else names_of(wanted) if wanted else found
        may_be_several = wanted and role == "label"
        if not set(found) <= set(schema.names) or not (len(found) == 1 or may_be_several):
            raise InputError(
                f"cannot tell which column of {file} has the {role}s: "
                f"{', '.join(schema.names[:12])}; name it with {role}_column"
            )
        chosen.append(found)
    return chosen[0][0], chosen[1], names.get(chosen[1][0], [])


def _names_in(feature: Any) -> list[str]:
    """The class names of a ClassLabel feature, or of a list or Sequence of them."""
    feature = feature[0] if isinstance(feature, list) else feature
    return list(feature.get("feature", feature).get("names", []))
