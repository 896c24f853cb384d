from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from convlet import _arrays, _core
from convlet._arrays import ArrayLike
from convlet._display import answers_text, shape_text
from convlet._files import png_written_by
from convlet._memory import SPLITS, Memory, is_frame, memory_of
from convlet._progress import Listener
from convlet.errors import InputError, OptionError
from convlet.options import Keyword, Names, Objective, PathLike, Shape, Split, given, keywords_in
from convlet.results import Floats, Picture


@dataclass
class _Subset:
    source: str | Memory | _Subset
    split: Split
    places: list[int]


class Dataset:
    """Labelled images or rows of a table, in up to three splits. `open` and `from_arrays` make one.

    It never changes. A model that wants the images in another size gets them so, from the files or
    arrays that they came from.
    """

    def __init__(
        self, native: _core.Data, source: str | Memory | _Subset, reading: dict[str, Any]
    ) -> None:
        self._native = native
        self._source = source
        self._reading = reading

    @classmethod
    def open(
        cls, source: PathLike | ArrayLike, *, quiet: bool = False, **options: Keyword
    ) -> Dataset:
        """Reads data as `convlet data` does.

        Args:
            source: Class folders, a CSV, .npz, CIFAR or IDX files, or an archive of them. Or
                "digits", which is built in, or "mnist" or "fashion-mnist", which are fetched once.
                Or a saved spec. Or a pandas DataFrame, whose dtypes count.
            options: `target`, `objective`, `class_names`, `label_column`, `image_column`,
                `group`, `group_pattern`, `input_shape`, `resize`, `resample`, `invert`,
                `ignore_value`, `skip_bad_files`, `threads` and `memory_limit`.
        """
        if is_frame(source):
            return _open(memory_of({"train": (source, None, None)}), given(options), quiet)
        return _open(os.fspath(source), given(options), quiet)

    @classmethod
    def from_arrays(
        cls,
        x: ArrayLike,
        y: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        validation: tuple[ArrayLike, ...] | None = None,
        test: tuple[ArrayLike, ...] | None = None,
        class_names: Names | None = None,
        channels_first: bool = False,
        input_shape: Shape | None = None,
        objective: Objective | None = None,
        ignore_value: int | None = None,
    ) -> Dataset:
        """Takes NumPy arrays, or anything with DLPack, and reads them as those of an .npz.

        Contiguous uint8, uint16 and float32 with their channels last may be used without a copy, so
        the arrays must not change while the data set is in use.

        Args:
            x: (N, H, W) or (N, H, W, C), or rows (N, F). Pixels run from 0 to 1, 255 or 65,535, or
                from -1 to 1. Other numbers are taken for measurements, and are standardized. In
                rows, NaN is a missing number. A DataFrame may have text and dates too.
            y: Classes, as whole numbers, names or one-hot rows. Or rows of 0 and 1 for several
                labels, or the numbers to predict, as (N) or (N, targets). Or masks, as (N, H, W).
            groups: A value for each sample, such as its patient. Samples with the same value stay
                on one side of every split and fold.
            validation: Images, labels and perhaps groups. Without them, training holds out a tenth
                of `x`.
            class_names: The classes in order, or names for numbered ones, labels or targets.
            channels_first: The images are (N, C, H, W).
            input_shape: The (channels, height, width) that rows stand for, or that images get.
            objective: Says what `y` is, as whole numbers need for "regression".
            ignore_value: Pixels with this value in a mask count for nothing.
        """
        splits: dict[Split, Any] = {"train": (x, y, groups), "validation": validation, "test": test}
        splits = {split: pair for split, pair in splits.items() if pair is not None}
        for split, pair in splits.items():
            if not isinstance(pair, tuple | list) or len(pair) not in (2, 3):
                raise InputError(f"{split} takes a pair, as in {split}=(images, labels)")
            splits[split] = (*pair, None)[:3]
        options = {"class_names": class_names, "input_shape": input_shape, "objective": objective}
        return _open(
            memory_of(splits, channels_first), given(options | {"ignore_value": ignore_value})
        )

    @property
    def classes(self) -> list[str]:
        """The classes, or the labels of multi-label data. Empty for regression or no labels."""
        return self._native.classes()

    @property
    def objective(self) -> Objective:
        return self._native.objective()

    @property
    def target_names(self) -> list[str]:
        """The labels or regression targets. Empty for classification."""
        return self._native.target_names()

    @property
    def shape(self) -> tuple[int, int, int]:
        """The shape of one image, or with masks of a training crop: (channels, height, width)."""
        return self._native.shape()

    @property
    def splits(self) -> dict[Split, int]:
        """The number of images in each split that is not empty."""
        return {split: size for split in SPLITS if (size := self._native.size(split))}

    @property
    def description(self) -> str:
        """One line on how the data was read."""
        return self._native.description()

    @property
    def skipped(self) -> dict[str, str]:
        """Why each file was left out."""
        return self._native.skipped()

    def __len__(self) -> int:
        return sum(self.splits.values())

    def images(self, split: Split = "train", first: int = 0, count: int | None = None) -> Floats:
        """A copy of some images as (N, H, W, C). The default is all that follow.

        Pixels run from 0 to 1, or from -1 to 1 if they came so. NaN is a table's missing number.
        """
        count = max(self._native.size(split) - first, 0) if count is None else count
        if min(first, count) < 0:
            raise InputError("first and count cannot be negative")
        pixels = self._native.images(split, first, count) if count else None
        pixels = np.zeros((0, *self.shape), np.float32) if pixels is None else pixels
        return pixels.transpose(0, 2, 3, 1)

    def image(self, index: int, split: Split = "train") -> Floats:
        """One image as (H, W, C). Images with masks may differ in size."""
        return self._native.image(split, self._place(index, split)).transpose(1, 2, 0)

    def mask(self, index: int, split: Split = "train") -> NDArray[np.int16]:
        """That image's mask as (H, W): indices into `classes`, and -1 for ignored pixels."""
        return self._native.mask(split, self._place(index, split)).astype(np.int16)

    def _place(self, index: int, split: Split) -> int:
        if not -(size := self._native.size(split)) <= index < size:
            raise InputError(f"there is no image {index} among the {size} of the {split} split")
        return index % size

    def labels(self, split: Split = "train") -> NDArray[np.int32]:
        """Each image's index into `classes`."""
        return self._native.labels(split)

    def targets(self, split: Split = "train") -> Floats:
        """A row for each sample, with a value for each of `target_names`."""
        values = self._native.targets(split)
        return np.zeros((0, len(self.target_names)), np.float32) if values is None else values

    def groups(self, split: Split = "train") -> list[str]:
        """The name of each sample's group. Empty if the split has no groups."""
        return self._native.groups(split)

    def subset(self, indices: Sequence[int], split: Split = "train") -> Dataset:
        """A copy of some images, as the training split of data with the same classes."""
        places = np.arange(self._native.size(split))[np.asarray(indices)].tolist()
        source = _Subset(self._source, split, places)
        return Dataset(self._native.subset(split, places), source, self._reading)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """As `convlet data --export` does: x_train, y_train and so on, for `numpy.load`."""
        _core.check_output(path, "data_arrays", paths_of(self), overwrite)
        self._native.save_npz(path, None)
        _core.record_output(path, "data_arrays")

    def save_spec(self, path: PathLike, *, overwrite: bool = False) -> None:
        """As `convlet data --save-spec` does: how the files were read, to edit and to open."""
        if not isinstance(self._source, str):
            raise InputError("a spec names the files that it reads; save this data as a file first")
        _core.check_output(path, "data_spec", paths_of(self), overwrite)
        self._native.save_spec(path)
        _core.record_output(path, "data_spec")

    def preview(self, augment: Names | None = None, seed: int = 0) -> Picture:
        """A sheet with a row of images for each class, as training would see them."""
        options = {"augment": augment, "seed": seed}
        return Picture(png=png_written_by(lambda path: self._native.save_preview(path, options))[0])

    def __repr__(self) -> str:
        sizes = ", ".join(f"{size:,} {split}" for split, size in self.splits.items())
        columns = len(self._native.columns())
        samples = f"rows of {columns} columns" if columns else f"images of {shape_text(self.shape)}"
        samples = "images" if self.objective == "segmentation" else samples
        return f"<Dataset: {sizes} {samples}, {answers_text(self._native)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles the path of files, which are then read again, or else the arrays."""
        return _open, (self._source, self._reading)


Source: TypeAlias = Dataset | Memory | str

#: The options that apply again whenever the data is read again.
_KEPT_OPTIONS = keywords_in("Data")


def _open(source: str | Memory | _Subset, options: dict[str, Any], quiet: bool = True) -> Dataset:
    if isinstance(source, _Subset):
        return _open(source.source, options).subset(source.places, source.split)
    options = options | (source.options if isinstance(source, Memory) else {})
    with Listener(quiet) as listener:
        native = _core.Data.open(source, options, listener)
    return Dataset(native, source, {key: options[key] for key in options.keys() & _KEPT_OPTIONS})


def as_source(
    data: Dataset | PathLike | tuple[ArrayLike, ArrayLike],
    options: Mapping[str, Any] | None = None,
    groups: ArrayLike | None = None,
) -> Source:
    """Any call that takes data takes a path too, a DataFrame, or a pair of inputs and labels."""
    group = (options or {}).get("group")
    is_stored = isinstance(data, Dataset | str | os.PathLike)
    if groups is not None and (is_stored or isinstance(groups, str) or group is not None):
        raise OptionError(
            "groups= takes a value for each sample of arrays or a DataFrame, in place of group=; "
            "name a column with group=, or a part of the files' names with group_pattern="
        )
    class_names = (options or {}).get("class_names")
    if isinstance(data, Dataset):
        if class_names is not None and _arrays.names_of(class_names) != (
            data.classes or data.target_names
        ):
            raise OptionError(
                "the Dataset has its classes already; give class_names when you make it"
            )
        return data
    if isinstance(data, str | os.PathLike):
        return os.fspath(data)
    if isinstance(data, tuple) and len(data) == 2:
        return memory_of({"train": (*data, groups)})
    if is_frame(data):
        return memory_of({"train": (data, None, groups)})
    raise TypeError(
        f"the data cannot be of the type {type(data).__name__}; give a Dataset, a path, "
        "a DataFrame or a pair (images, labels)"
    )


def opened(source: Memory, options: Mapping[str, Any]) -> Dataset:
    """Opens the source, with those of the options that concern reading."""
    return _open(source, {key: options[key] for key in options.keys() & _KEPT_OPTIONS})


def native_of(source: Source) -> _core.Data | Memory | str:
    return source._native if isinstance(source, Dataset) else source


def reading_of(source: object, but: Sequence[str] = ()) -> dict[str, Any]:
    """The options that it was opened with, or that name its columns."""
    if isinstance(source, Memory):
        return source.options
    reading = source._reading if isinstance(source, Dataset) else {}
    return {name: value for name, value in reading.items() if name not in but}


def paths_of(*sources: object) -> list[Any]:
    """The paths among some inputs, which no output may replace."""
    found = [source._source if isinstance(source, Dataset) else source for source in sources]
    return [path for path in found if isinstance(path, str | os.PathLike)]
