"""Finds the images, labels, splits, class names and other columns among a container's arrays."""

from __future__ import annotations

import math
import re
from pathlib import Path

import numpy as np

from convlet._arrays import Array, group_names
from convlet.errors import InputError, warn
from convlet.importers import array_files
from convlet.importers.groups import Columns, words_and_numbers

_SPLIT_WORDS = {
    "train": {"train", "training"},
    "val": {"val", "valid", "validation", "dev"},
    "test": {"test", "testing"},
}
_LABEL_WORDS = {"y", "label", "labels", "target", "targets", "ans", "class", "category"}
_NAME_WORDS = {"names", "classes", "categories"}


def words_of(name: str) -> list[str]:
    """Splits a name such as train_set_x, trainImages or Xtest into lower-case words."""
    name = re.sub(r"([a-z])([A-Z])", r"\1 \2", name).lower()
    return re.findall(
        r"[a-z]+", re.sub(r"\b([xy])(?=train|test|val)|(train|test|val)(?=[xy]\b)", r"\g<0> ", name)
    )


def split_in(name: str) -> str | None:
    """The last split that the name mentions."""
    found = [s for word in words_of(name) for s, words in _SPLIT_WORDS.items() if word in words]
    return found[-1] if found else None


def is_called(name: str, wanted: str) -> bool:
    """Whether the names are equal, apart from any word for a split."""
    split_words = set().union(*_SPLIT_WORDS.values())
    own, other = ([w for w in words_of(n) if w not in split_words] for n in (name, wanted))
    return name == wanted or (bool(own) and own == other)


def _is_list_of_names(key: str, values: Array) -> bool:
    is_text = values.dtype.kind == "U" and len(set(values.flat)) == values.size
    return is_text and bool(_NAME_WORDS & set(words_of(key)))


def _class_names(lists: dict[str, Array], label_key: str | None) -> list[str]:
    """CIFAR-100 has fine_label_names and coarse_label_names."""
    wanted = {word.rstrip("s") for word in words_of(label_key or "fine label class target")}
    found = [k for k in lists if not {"file", "image", "img", "feature"} & set(words_of(k))]
    found.sort(key=lambda k: -len(wanted & set(words_of(k))))
    return [name.strip() for name in lists[found[0]].flat] if found else []


def read(
    files: list[Path], root: Path, label_key: str | None, image_key: str | None
) -> tuple[dict[str, tuple[Array, Array]], list[str], Columns]:
    """Each split's images and labels, any class names, and the other values of each sample."""
    sets: dict[tuple[str, str], dict[str, Array]] = {}
    lists: dict[str, Array] = {}
    for file in files:
        place = str(file.relative_to(root)) if len(files) > 1 else ""
        for key, values in array_files.read(file).items():
            if _is_list_of_names(key, values):
                lists[key] = values
                continue
            # PatchCamelyon has train_x.h5 beside train_y.h5.
            pair = re.sub(r"(?<![a-z])(x|y|images|labels)(?![a-z])", "", place.lower())
            arrays = sets.setdefault((split_in(key) or split_in(place) or "train", pair), {})
            arrays[key if key not in arrays else f"{file.name}/{key}"] = values

    parts: dict[str, list[tuple[Array, Array]]] = {}
    for (split, _), arrays in sets.items():
        if max(values.ndim for values in arrays.values()) > 1 or len(sets) == 1:
            parts.setdefault(split, []).append(
                _images_and_labels(arrays, root, label_key, image_key)
            )
    if not parts:
        raise InputError(
            f"{root} has no array of images; give the folder or the file that has them"
        )
    if len(shapes := {x.shape[1:] for pairs in parts.values() for x, _ in pairs}) > 1:
        raise InputError(
            f"{root} has images of the shapes {sorted(shapes)}; import one file at a time"
        )
    joined = {
        s: p[0]
        if len(p) == 1
        else (np.concatenate([x for x, _ in p]), np.concatenate([y for _, y in p]))
        for s, p in parts.items()
    }
    return joined, _class_names(lists, label_key), _other_columns(sets, joined)


def _other_columns(
    sets: dict[tuple[str, str], dict[str, Array]], splits: dict[str, tuple[Array, Array]]
) -> Columns:
    """The lists, other than the labels, that have a value for each sample of a split."""
    ignored = {"set"}.union(*_SPLIT_WORDS.values())
    counts = {split: len(x) for split, (x, _) in splits.items()}
    found: dict[str, dict[str, list[str]]] = {}
    for (split, _), arrays in sets.items():
        for key, values in arrays.items():
            if values.size in values.shape and values.size <= counts.get(split, 0):
                name = "_".join(w for w in words_and_numbers(Path(key).name) if w not in ignored)
                # MATLAB pads its texts to one length.
                cells = [cell.strip() for cell in group_names(values.ravel())]
                found.setdefault(name, {}).setdefault(split, []).extend(cells)
    columns: Columns = {}
    for name, by_split in found.items():
        column: list[str] = []
        for split, (x, y) in splits.items():
            cells = by_split.get(split, [])
            fits = len(cells) == len(x) and (y.ndim > 1 or cells != group_names(y))
            column += cells if fits else [""] * len(x)
        if any(column):
            columns[name] = column
    return columns


def _images_and_labels(
    arrays: dict[str, Array], root: Path, label_key: str | None, image_key: str | None
) -> tuple[Array, Array]:
    listing = ", ".join(f"{key} {values.shape}" for key, values in list(arrays.items())[:12])
    pictures = [
        key
        for key in arrays
        if arrays[key].ndim > 1 and (not image_key or is_called(key, image_key))
    ]
    if not pictures:
        raise InputError(
            f"{root} has no array of images among {listing}; name it with image_column"
        )
    label_names = [label_key] if label_key else _LABEL_WORDS
    named = {key for key in arrays if any(is_called(key, name) for name in label_names)}
    # A table's rows may be no longer than those of its targets.
    pictures = [key for key in pictures if key not in named] or pictures
    key = max(pictures, key=lambda key: arrays[key].size)
    x = arrays[key]
    if not image_key and sum(arrays[k].shape[1:] == x.shape[1:] for k in pictures) > 1:
        raise InputError(
            f"{root} has several arrays of images: {listing}; name one with image_column"
        )
    fitting = {k: v.squeeze() for k, v in arrays.items() if k != key}
    counts = x.shape[0], x.shape[-1]
    # MATLAB may have a column of targets for each image.
    fitting = {k: v.T if k in named and len(v) not in counts else v for k, v in fitting.items()}
    fitting = {k: v for k, v in fitting.items() if v.ndim <= 2 and len(v) in counts}
    if label_key:
        found = [k for k in fitting if is_called(k, label_key)]
    else:
        found = [
            k for k in fitting if _LABEL_WORDS & set(words_of(k)) and "coarse" not in k
        ] or list(fitting)
    if len(found) > 1 or (label_key and not found):
        raise InputError(
            f"cannot tell which array of {root} has the labels: {listing}; name it with "
            "label_column"
        )
    if (
        found
        and not label_key
        and re.search("[a-z]", found[0])
        and not _LABEL_WORDS & set(words_of(found[0]))
    ):
        warn(f"{root}: {found[0]} is taken for the labels; label_column names another array")
    y = fitting[found[0]] if found else np.empty(0, int)
    # In MATLAB files, the last axis usually indexes the images.
    counts_last = (
        len(y) != len(x) if found else x.ndim == 4 and x.shape[2] in (1, 3) and x.shape[3] > 4
    )
    x = np.moveaxis(x, -1, 0) if counts_last else x
    side = math.isqrt(x.shape[1] // 3)
    if x.ndim == 2 and x.dtype == np.uint8 and side >= 8 and 3 * side * side == x.shape[1]:
        x = _colour_rows(x, side)
    return x, y


def _colour_rows(rows: Array, side: int) -> Array:
    """Reshapes flat RGB rows. CIFAR's are channels first, and most others channels last."""
    planes = rows.reshape(-1, 3, side, side).transpose(0, 2, 3, 1)
    interleaved = rows.reshape(-1, side, side, 3)
    # In the right order a pixel is more like the one below it.
    roughness = [np.abs(np.diff(x[:200].astype(int), axis=1)).mean() for x in (planes, interleaved)]
    return interleaved if roughness[1] < 0.9 * roughness[0] else planes
