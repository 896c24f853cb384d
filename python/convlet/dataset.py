from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from convlet import _arrays, _core, _frames
from convlet._arrays import ArrayLike, Images
from convlet._display import answers_text, shape_text
from convlet._files import png_written_by
from convlet._progress import Listener
from convlet.errors import InputError, OptionError, warn
from convlet.options import (
    DeviceOptions,
    Names,
    Objective,
    PathLike,
    ReadingOptions,
    Shape,
    Split,
    given,
)
from convlet.results import Floats, Picture

if TYPE_CHECKING:
    from typing_extensions import Unpack

SPLITS: tuple[Split, ...] = ("train", "validation", "test")


class Dataset:
    """Labelled images or rows of a table, in up to three splits. `open` and `from_arrays` make one.

    It never changes. A model that wants the images in another size gets them so, from the files or
    arrays that they came from.
    """

    def __init__(
        self,
        native: _core.Data,
        source: str | dict[Split, Images],
        reading: dict[str, Any] | None = None,
    ) -> None:
        self._native = native
        self._source = source
        self._reading = reading or {}

    @classmethod
    def open(
        cls, source: PathLike | ArrayLike, *, quiet: bool = False, **options: Unpack[ReadingOptions]
    ) -> Dataset:
        """Reads data as `convlet data` does.

        Args:
            source: Class folders, a CSV, .npz, CIFAR or IDX files, or an archive of them. Or
                "digits", which is built in, or "mnist" or "fashion-mnist", which are fetched once.
                Or a pandas DataFrame, which is read as its CSV would be.
            options: `target`, `objective`, `class_names`, `label_column`, `image_column`,
                `group`, `group_pattern`, `input_shape`, `resize`, `invert`, `skip_bad_files`,
                `threads` and `memory_limit`.
        """
        source = _frames.as_table(source) if _frames.is_frame(source) else source
        with Listener(quiet) as listener:
            native = _core.Data.open(source, given(options), listener)
        reading = {key: value for key, value in given(options).items() if key in _KEPT_OPTIONS}
        return cls(native, os.fspath(source), reading)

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
    ) -> Dataset:
        """Takes NumPy arrays, or anything with DLPack.

        Contiguous uint8, uint16 and float32 with their channels last are not copied, and must not
        change while the data set is in use.

        Args:
            x: (N, H, W) or (N, H, W, C), or rows (N, F). uint8 runs from 0 to 255, and floats from
                0 to 1. Floats far outside that are taken for measurements, and are standardized.
                In rows, NaN is a missing number. A DataFrame may have text too.
            y: Classes, as whole numbers, names or one-hot rows. Or rows of 0 and 1 for several
                labels, or the numbers to predict, as (N) or (N, targets).
            groups: A value for each sample, such as its patient. Samples with the same value stay
                on one side of every split and fold.
            validation: Images, labels and perhaps groups. Without them, training holds out a tenth
                of `x`.
            class_names: The classes in order, or names for numbered ones, labels or targets.
            channels_first: The images are (N, C, H, W).
            input_shape: The (channels, height, width) that rows stand for, or that images get.
            objective: Says what `y` is, as whole numbers need for "regression".
        """
        wanted = None if input_shape is None else _arrays.shape_of(input_shape)
        pairs: dict[Split, Any] = {"train": (x, y, groups), "validation": validation, "test": test}
        pairs = {split: pair for split, pair in pairs.items() if pair is not None}
        for split, pair in pairs.items():
            if not isinstance(pair, tuple | list) or len(pair) not in (2, 3):
                raise InputError(f"{split} takes a pair, as in {split}=(images, labels)")
        groups_of = {split: pair[2] if len(pair) > 2 else None for split, pair in pairs.items()}
        has_targets = (
            objective != "classification"
            and y is not None
            and (objective is not None or _arrays.are_targets(y))
        )
        is_table = _frames.is_frame(x) and wanted is None
        if is_table and (has_targets or _frames.is_more_than_numbers(x)):
            return _from_frames(pairs, class_names, objective)

        images: dict[Split, Images] = {}
        for split, pair in pairs.items():
            pixels = _arrays.as_array(_frames.in_order_of(x, pair[0]))
            if has_targets and wanted is None and pixels.ndim == 2 and pixels.dtype.kind in "uib":
                pixels = pixels.astype(np.float32)  # a table's bytes are numbers like any other
            images[split] = _arrays.as_images(pixels, channels_first, wanted or _square(pixels))
        given_answers: list[ArrayLike] = [
            [] if pair[1] is None else pair[1] for pair in pairs.values()
        ]
        names = _arrays.names_of(class_names)
        answers: list[Any]
        if has_targets:
            names = names or _frames.column_names(y)
            answers = [_arrays.as_targets(one) for one in given_answers]
        else:
            labels = [_arrays.as_labels(one) for one in given_answers]
            names, answers = _arrays.number_classes(labels, names)
        labelled = {
            split: (images[split], one, _arrays.group_names(groups_of[split]))
            for split, one in zip(images, answers, strict=True)
        }
        if (
            objective is None
            and not has_targets
            and len(names) > max(20, len(answers[0]) / 3)
            and names[0].lstrip("-").isdigit()
        ):
            warn(
                f"{len(names)} different whole numbers are taken for classes; "
                "if they are a quantity, add objective='regression'"
            )
        pixels = images["train"].pixels
        is_flat = pixels.dtype == np.float32 and pixels.shape[1:3] == (1, 1)
        columns = _frames.input_names(x) if is_flat else []
        native = _core.Data.from_arrays(
            tuple(labelled.get(s) for s in SPLITS), names, objective, columns
        )
        return cls(native, images, {"input_shape": wanted} if wanted else {})

    @property
    def classes(self) -> list[str]:
        """Or the labels of multi-label data. Empty for regression, and with no labels."""
        return self._native.classes()

    @property
    def objective(self) -> Objective:
        return self._native.objective()

    @property
    def target_names(self) -> list[str]:
        """Of the labels or the numbers to predict. Empty for classes."""
        return self._native.target_names()

    @property
    def shape(self) -> tuple[int, int, int]:
        """Of one image: (channels, height, width)."""
        return self._native.shape()

    @property
    def splits(self) -> dict[Split, int]:
        """How many images each split has, of those that have any."""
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
        """A copy of some images as (N, H, W, C), from 0 to 1. The default is all that follow."""
        count = max(self._native.size(split) - first, 0) if count is None else count
        if min(first, count) < 0:
            raise InputError("first and count cannot be negative")
        pixels = self._native.images(split, first, count) if count else None
        pixels = np.zeros((0, *self.shape), np.float32) if pixels is None else pixels
        return pixels.transpose(0, 2, 3, 1)

    def labels(self, split: Split = "train") -> NDArray[np.int32]:
        """Each image's place in `classes`."""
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
        return Dataset(self._native.subset(split, places), {})

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """As `convlet data --export` does: x_train, y_train and so on, for `numpy.load`."""
        _core.check_output(path, "data_arrays", paths_of(self), overwrite)
        self._native.save_npz(path, None)
        _core.record_output(path, "data_arrays")

    def preview(self, augment: Names | None = None, seed: int = 0) -> Picture:
        """A sheet with a row of images for each class, as training would see them."""
        options = {"augment": augment, "seed": seed}
        return Picture(png_written_by(lambda path: self._native.save_preview(path, options))[0])

    def __repr__(self) -> str:
        sizes = ", ".join(f"{size:,} {split}" for split, size in self.splits.items())
        columns = len(self._native.columns())
        samples = f"rows of {columns} columns" if columns else f"images of {shape_text(self.shape)}"
        return f"<Dataset: {sizes} {samples}, {answers_text(self._native)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """Files are read again, and arrays are stored."""
        if isinstance(self._source, str):
            return _reopen, (self._source, self._reading)
        answers = self.targets if self.target_names else self.labels
        splits = tuple(
            (self._images_of(s), answers(s), self.groups(s)) if s in self.splits else None
            for s in SPLITS
        )
        return _restore, (
            splits,
            self.target_names or self.classes,
            self._reading,
            self.objective,
            [name for name in self._native.columns() if name],
        )

    def _images_of(self, split: Split) -> Images:
        if isinstance(self._source, dict) and split in self._source:
            return self._source[split]
        return _arrays.as_images(self.images(split), False)

    def _check_range(self, model: _core.Model, is_new: bool = False) -> None:
        if isinstance(self._source, dict) and not model.takes_measurements():
            for images in self._source.values():
                _arrays.warn_if_out_of_range(images, is_new)

    def _as_inputs(self, split: Split | None) -> list[Any]:
        """For calls that prepare each image themselves."""
        if isinstance(self._source, str):
            return [self._source]
        return [self._images_of(split or list(self.splits)[-1])]


#: Those that hold whenever the data is read again.
_KEPT_OPTIONS = ReadingOptions.__annotations__.keys() - DeviceOptions.__annotations__.keys()


def _from_frames(
    splits: Mapping[Any, tuple[ArrayLike, ...]],
    class_names: Names | None,
    objective: Objective | None,
    group: str | int | None = None,
) -> Dataset:
    """Each split has a frame, what to predict and perhaps groups."""
    pairs = {}
    for split, (frame, y, *rest) in splits.items():
        if rest and rest[0] is not None and _frames.is_frame(frame):
            frame, group = _frames.with_groups(frame, rest[0]), _frames.GROUPS
        pairs[split] = frame, y
    path, target = _frames.as_tables(pairs)
    return Dataset.open(
        path,
        quiet=True,
        target=target or None,
        objective=objective,
        class_names=class_names,
        group=group,
    )


def _square(x: NDArray[Any]) -> tuple[int, int, int] | None:
    """Rows of 784 bytes are images of 28x28."""
    if x.ndim != 2 or x.dtype != np.uint8:
        return None
    side = math.isqrt(x.shape[1])
    return (1, side, side) if side >= 8 and side * side == x.shape[1] else None


def _reopen(source: str, reading: ReadingOptions) -> Dataset:
    return Dataset.open(source, quiet=True, **reading)


def _restore(
    splits: tuple[Any, ...],
    classes: list[str],
    reading: dict[str, Any],
    objective: Objective | None = None,
    columns: Sequence[str] = (),
) -> Dataset:
    images = {name: split[0] for name, split in zip(SPLITS, splits, strict=True) if split}
    return Dataset(
        _core.Data.from_arrays(splits, classes, objective, list(columns)), images, reading
    )


def as_source(
    data: Dataset | PathLike | tuple[ArrayLike, ArrayLike],
    options: Mapping[str, Any] | None = None,
    model: _core.Model | None = None,
    groups: ArrayLike | None = None,
) -> Dataset | str:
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
    data = _frames.with_index_of_groups(data)
    if isinstance(data, tuple) and len(data) == 2:
        data = _frames.with_index_of_groups(data[0]), data[1]
        objective = (options or {}).get("objective")
        if model is not None and objective is None and model.target_names():
            objective = model.objective()
        has_columns = model is not None and any(model.columns())
        if model is not None and has_columns and _frames.is_frame(data[0]):
            objective = objective or model.objective()
        if (has_columns or group is not None) and _frames.is_frame(data[0]):
            return _from_frames({"train": (*data, groups)}, class_names, objective, group)
        return Dataset.from_arrays(
            *data, groups=groups, class_names=class_names, objective=objective
        )
    if _frames.is_frame(data) and groups is not None:
        table = _frames.as_table(_frames.with_groups(data, groups))
        table.group = _frames.GROUPS
        return table
    if _frames.is_frame(data):
        return _frames.as_table(data)
    raise TypeError(
        f"the data cannot be of the type {type(data).__name__}; give a Dataset, a path, "
        "a DataFrame or a pair (images, labels)"
    )


def native_of(source: Dataset | str) -> _core.Data | str:
    return source._native if isinstance(source, Dataset) else source


def reading_of(source: Dataset | str, but: Sequence[str] = ()) -> dict[str, Any]:
    """The options that it was opened with."""
    if isinstance(source, _frames.ScratchTables) and source.group:
        return {"group": source.group}
    reading = source._reading if isinstance(source, Dataset) else {}
    return {name: value for name, value in reading.items() if name not in but}


def paths_of(*sources: object) -> list[Any]:
    """The paths among some inputs, which no output may replace."""
    found = [source._source if isinstance(source, Dataset) else source for source in sources]
    return [path for path in found if isinstance(path, str | os.PathLike)]
