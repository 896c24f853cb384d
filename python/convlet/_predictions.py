from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from convlet import _core
from convlet._display import data_frame, framed, text_table
from convlet._result import ArrayResult
from convlet.errors import InputError, OptionError
from convlet.options import Objective, PathLike

if TYPE_CHECKING:
    import pandas

    from convlet.results import Device

Floats: TypeAlias = NDArray[np.float32]
#: An array of (images, height, width) if the images have one size, or else a list of arrays.
PerPixel: TypeAlias = Any


class Predictions(ArrayResult):
    """A model's predictions for some images. Each array has a row for each image.

    For multi-label models, `confidence` to `variation_ratio` summarize all the labels. For
    regression, `mean` to `upper` and `std` are (N) for one target, and (N, targets) for several.
    For segmentation, `confidence`, `entropy` and `mutual_information` are means over the pixels,
    and `probabilities` is None unless it was kept. It is then like `masks`, with the classes last.
    """

    device: Device
    classes: list[str]
    probabilities: Floats  #: (images, classes): the mean over the passes
    class_index: NDArray[np.int64]  #: the most probable class, unless a threshold decides
    confidence: Floats  #: its probability
    std: Floats  #: of that probability over the passes
    entropy: Floats  #: of the mean probabilities: the total uncertainty
    mutual_information: Floats  #: the part of it that more data would remove
    variation_ratio: Floats  #: the share of passes that differ from the most common vote
    mc_samples: int
    passes: int  #: of all the models together
    calibrated: bool
    mc_standard_error: float | None  #: how far another seed would move the confidence
    shifted: bool | None  #: whether these inputs as a whole are unlike the calibration data
    abstain: NDArray[np.bool_] | None = None  #: with a referral rule, the samples for a person
    samples: Floats | None  #: with `keep_samples`, (passes, images, classes)
    report: str | None  #: with `report`, a gallery as a page of HTML
    distance: Floats | None = None  #: with `unknown`, from the training images
    unknown: NDArray[np.bool_] | None = None  #: above the 95th percentile of validation images
    in_set: NDArray[np.bool_] | None = None  #: if calibrated, the classes not ruled out
    features: Floats | None = None  #: with `keep_features`, what the last layer reads
    inputs: list[str] | None = None  #: the files, if the images came from files
    objective: Objective
    target_names: list[str]
    selected: NDArray[np.int64] | None = None  #: with `select`, each row's index among the inputs
    true_labels: list[str] | None = None  #: with split="validation", as text
    groups: list[str] | None = None  #: likewise, if the data has groups

    applies: NDArray[np.bool_] | None = None  #: (images, labels): those above their threshold
    std_per_label: Floats | None = None
    entropy_per_label: Floats | None = None
    mutual_information_per_label: Floats | None = None

    mean: Floats | None = None
    epistemic_std: Floats | None = None  #: the part of `std` that more data would remove
    aleatoric_std: Floats | None = None  #: the noise, which more data would not remove
    lower: Floats | None = None  #: with `upper`, the calibrated interval, or else a Gaussian's 90%
    upper: Floats | None = None

    masks: PerPixel = None  #: each pixel's index into `classes`, as uint8
    entropy_maps: PerPixel = None
    mutual_information_maps: PerPixel = None
    mask_files: list[str] | None = None  #: with `save_masks`, in place of those three
    height: list[int] | None = None
    width: list[int] | None = None
    areas: Floats | None = None  #: (images, classes), in pixels
    area_stds: Floats | None = None  #: over the passes

    #: The library's columns, each as (name, attribute, index into its second axis).
    _layout: list[tuple[str, str, int | None]]

    def __len__(self) -> int:
        return len(self.class_index)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:  # noqa: ANN401
        """The probabilities, so that `numpy.argmax(result, axis=1)` works as it does in Keras.

        For regression, the means.
        """
        if self.objective == "segmentation" and not isinstance(self.probabilities, np.ndarray):
            raise InputError("use masks, or keep_probabilities=True with images of one size")
        return np.array(self.probabilities if self.mean is None else self.mean, dtype)

    @property
    def labels(self) -> list[Any]:
        """The name of each image's predicted class, or a list of the labels that apply."""
        if self.mean is not None:
            raise InputError("a model for regression gives no labels; use mean")
        if self.objective == "segmentation":
            raise InputError("a model for segmentation gives no labels; use masks")
        if self.applies is not None:
            return [[self.classes[c] for c in np.flatnonzero(row)] for row in self.applies]
        return [self.classes[index] for index in self.class_index]

    @property
    def prediction_sets(self) -> list[list[str]] | None:
        """If calibrated, the classes that cannot be ruled out, most probable first."""
        if self.in_set is None:
            return None
        orders = np.argsort(-self.probabilities, axis=1, kind="stable")
        rows = zip(orders, self.in_set, strict=True)
        return [[self.classes[c] for c in order[kept[order]]] for order, kept in rows]

    def most_uncertain(self, count: int | None = None, by: str | None = None) -> NDArray[np.intp]:
        """The indices of the most uncertain images, in descending order of uncertainty.

        `by` is one of the columns. The default is mutual_information, or for one pass entropy, and
        for regression std.
        """
        names = ["entropy", "distance", *["confidence"] * (self.mean is None)]
        if self.mc_samples > 0 or self.passes > 1:
            names += ["mutual_information"]
            if self.objective != "segmentation":
                names += ["std", *["variation_ratio"] * (self.mean is None)]
        measures = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        if self.mean is not None:
            by = by or "std"
            for name in "std", "epistemic_std", "aleatoric_std":
                # A geometric mean, so that the order does not depend on the targets' units.
                each = getattr(self, name).reshape(len(self), -1)
                measures[name] = (each ** (1 / each.shape[1])).prod(axis=1)
        by = by or ("mutual_information" if self.passes > 1 else "entropy")
        if by not in measures:
            raise OptionError(f"there is no {by!r} to sort by; use one of {', '.join(measures)}")
        return np.argsort(measures[by] * (1 if by == "confidence" else -1), kind="stable")[:count]

    def sort_into(self, folder: PathLike) -> None:
        """Copies each image into a subfolder for its class, or `referred`. None is replaced."""
        if self.inputs is None:
            raise InputError("these images came from no files, so there are none to copy")
        if self.objective in ("regression", "segmentation"):
            raise InputError(f"a model for {self.objective} has no classes to sort by")
        folders = _core.ClassFolders(folder, self.classes)
        for i, path in enumerate(self.inputs):
            if self.abstain is not None and self.abstain[i]:
                folders.copy(path, [folders.referred()])
            elif self.unknown is not None and self.unknown[i]:
                folders.copy(path, [folders.unknown()])
            elif self.applies is None:
                folders.copy(path, [int(self.class_index[i])])
            else:
                folders.copy(path, np.flatnonzero(self.applies[i]).tolist())

    def to_pandas(self) -> pandas.DataFrame:
        """With the columns of `convlet predict`."""
        known = {"label": self.true_labels, "group": self.groups}
        known = {name: values for name, values in known.items() if values is not None}
        return data_frame(self._columns(per_class=True) | known)

    def _columns(self, per_class: bool) -> dict[str, Any]:
        places = range(len(self)) if self.selected is None else self.selected
        columns: dict[str, Any] = {"input": self.inputs or [f"images[{i}]" for i in places]}
        for name, attribute, index in self._layout:
            values = getattr(self, attribute)
            if index is None:
                has_sets = isinstance(values[0], list)
                columns[name] = ["|".join(names) for names in values] if has_sets else values
            elif per_class or attribute == "areas" or not self.classes:
                columns[name] = values[:, index]
        return columns

    def __repr__(self) -> str:
        return text_table(self._columns(per_class=False))

    def _repr_html_(self) -> str | None:
        return framed(self.report, 700) if self.report else None
