"""What calls return. The metrics are defined in Convlet's manual, under Uncertainty.

Shares run from 0 to 1, and entropies are in nats. `print` shows a result as the command line does.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from convlet import _core
from convlet._display import data_frame, framed, metrics_text
from convlet._predictions import Floats as Floats
from convlet._predictions import Predictions as Predictions
from convlet._result import ArrayResult, Result
from convlet.errors import InputError
from convlet.options import PathLike

if TYPE_CHECKING:
    import pandas

    from convlet.model import Model


def _table_of(rows: Sequence[Result]) -> dict[str, list[Any]]:
    names = rows[0]._fields() if rows else {}
    return {name: [getattr(row, name) for row in rows] for name in names}


class Device(Result):
    """Where something ran: `name`, `detail`, `rung`, `memory`, and the `reason` for that choice."""


class Score(Result):
    """`loss`, and `accuracy`, or `r2` for regression, or `pixel_accuracy` for masks."""


class Epoch(Score):
    """`epoch` (from 1), its Score with dropout on, `validation`, `seconds`, `images_per_second`."""

    model: Model | None = None  #: in a callback, with this epoch's weights
    _not_in_repr = ("model",)


class Summary(Result):
    """A classifier's `accuracy` on the `images` of `split`, with its 95% Wilson `interval`.

    Also `groups`, `out_of_fold`, `weakest_class`, `weakest_recall` and `overfits`.
    """


class Leakage(Result):
    """`shared` samples of `split`, such as `examples`, have a duplicate or a group in training.

    `figures` and the accuracy's 95% `interval` are for the other `images`.
    """


class Spread(Result):
    """The `mean`, `std` and `values` of one metric over the folds."""


class History(Result):
    """A run of training, and a sequence of its `epochs`. A notebook shows its `curves`.

    Attributes:
        model: The Model that was trained.
        kept_epoch: The epoch whose weights it has, or 0 if the starting weights did better.
        interrupted: Whether a callback stopped the run.
        starting_point, test, mc_dropout: Each a Score, or None.
        summary: For classification, a Summary.
        evaluation: For other tasks and ensembles, the Evaluation on the held-out samples.
        folds: A Spread for each metric, by name, or None.
        leakage: A Leakage for each of the data's own splits that has any.
    """

    epochs: list[Epoch]
    model: Model

    def __len__(self) -> int:
        return len(self.epochs)

    def __iter__(self) -> Iterator[Epoch]:
        return iter(self.epochs)

    def __getitem__(self, index: int) -> Epoch:
        return self.epochs[index]

    def to_pandas(self) -> pandas.DataFrame:
        """With the columns of `convlet train --log`."""
        known = {name for epoch in self for name in vars(epoch)}
        score = min(known & {"r2", "pixel_accuracy"}, default="accuracy")
        names = f"epoch loss {score} validation_loss validation_{score} seconds images_per_second"

        def value(epoch: Epoch, name: str) -> float:
            owner = epoch.validation if name.startswith("validation_") else epoch
            return getattr(owner, name.removeprefix("validation_"), np.nan)

        return data_frame({name: [value(epoch, name) for epoch in self] for name in names.split()})

    def __repr__(self) -> str:
        result = self.summary or (self.evaluation and metrics_text(self.evaluation.figures))
        return f"<History of {len(self)} epochs{f': {result}' if result else ''}>"

    def _repr_html_(self) -> str:
        return framed(self.curves, 520)


class ClassMetrics(Result):
    """`images`, `precision`, `recall`, `specificity`, `f1`, `roc_auc` and `average_precision`.

    For masks: `pixels`, `iou`, `dice`, `precision` and `recall`.
    """

    coverage: float | None = None  #: of a calibrated classifier's prediction sets


class TargetMetrics(Result):
    """`rmse`, `mae` and `r2` of one target, and its intervals' `coverage` and `mean_width`."""


class OodMetrics(Result):
    """`auroc` and `fpr95`: how well one measure detects out-of-distribution images."""


class Assessment(Score, ArrayResult):
    """The metrics of some predictions, given their labels.

    Attributes:
        figures: The task's main metrics by name, such as `accuracy`, `nll`, `brier` and `ece`, or
            `rmse`, `mae` and `r2`, or `mean_average_precision`, or `mean_iou` and `dice`. Each is
            an attribute too.
        intervals: The 95% confidence interval of each of those, as (low, high).
        answered, error_when_answered: With a referral rule, the share of samples that it answers,
            and their error rate or MAE.
        coverage: The share of prediction sets or intervals that hold the truth. They were made for
            `target_coverage`, and the sets have a `mean_set_size`.
        per_class, per_target: ClassMetrics or TargetMetrics, by name.
        ood: OodMetrics by measure, if out-of-distribution images were given.
        confusion_cells: Rows of (label, predicted class, count), for the counts above 0.
    """

    @property
    def confusion(self) -> NDArray[np.int64]:
        """Counts by [label, predicted class]."""
        if "mean_iou" in self.figures:
            raise InputError("there is no confusion matrix for masks; use per_class")
        matrix = np.zeros((len(self.per_class),) * 2, np.int64)
        labels, predicted, counts = self.confusion_cells.T
        matrix[labels, predicted] = counts
        return matrix

    def to_pandas(self) -> pandas.DataFrame:
        """A row for each class, label or target."""
        key, rows = ("target", self.per_target) if self.per_target else ("class", self.per_class)
        return data_frame({key: list(rows), **_table_of(list(rows.values()))})

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {metrics_text(self.figures)}>"


class Difference(Result):
    """`difference` with its `interval`, whether it is `better`, and if by `more_than_noise`."""


class Comparison(Result):
    """`method` against `baseline`, with a Difference for each metric in `differences`."""


class Subgroup(Result):
    """The number of `images` with one value in a column, their metrics, and `intervals`."""


class Shift(Result):
    """The metrics and the mean `entropy` under one `kind` and `strength` of corruption."""


class Evaluation(Assessment):
    """With MC dropout, if that was asked for. A notebook shows the `report`.

    Attributes:
        split, images: What was scored. `trained_on` of those were used in training, and `left_out`
            others were not scored for that reason. `leakage` is a Leakage, or None.
        single_pass: The Assessment with dropout off.
        methods: An Assessment for each of "single pass", "MC dropout", "ensemble" and so on.
        comparisons: A Comparison of each method with each one before it.
        positive: Of two classes, the one that sensitivity and average precision refer to.
        groups: How many independent groups the intervals count.
        by: With `by`, a Subgroup for each value of that column.
        shift: With `shift`, a list of Shift.
        needs_mc_dropout: Whether a single pass is clearly worse.
        mc_samples, passes, calibrated, mc_standard_error, shifted, samples: As in Predictions.
    """

    def _repr_html_(self) -> str | None:
        return framed(self.report, 900) if self.report else None


class Calibration(Result):
    """What calibrating stores in a model, for some `coverage` and number of `mc_samples`.

    Attributes:
        temperature: Divides the logits.
        threshold: A prediction set has the predicted class, and all with 1 - p <= threshold.
        thresholds: With `per_class`, each class's own `threshold`. For several labels, the
            probability above which each applies.
        widths: For each target, the interval is mean ± width * std.
    """

    positive: str | None = None  #: this class is predicted from `positive_threshold` up
    positive_threshold: float | None = None
    sensitivity: float | None = None  #: this or `specificity` was asked for
    specificity: float | None = None
    max_error: float | None = None  #: the model abstains below `min_confidence` or above `max_std`
    min_confidence: float | None = None
    max_std: float | None = None
    answered: float | None = None  #: the share of the calibration samples that it answers


class CalibrationResult(Calibration):
    """Also has an Assessment from `before`, `after` and `with_rules`, and the samples it used.

    Those are `split`, `out_of_fold`, `temperature_images`, `threshold_images` and `left_out`. A
    classifier's `short_classes` have a coverage well below the one that was asked for.
    """

    _not_in_repr = ("device",)


class Picture(Result):
    """`png` has its bytes. A notebook shows it."""

    png: bytes
    _not_in_repr = ("png", "device", "maps", "disagreement", "predictions")

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        kind = "heat_maps" if isinstance(self, Heatmaps) else "picture"
        _core.check_output(path, kind, [], overwrite)
        _core.write_output(path, kind, self.png)

    def _repr_png_(self) -> bytes:
        return self.png


class Activations(Picture):
    """`rows` says what each row of the picture shows."""


class Heatmaps(Picture, ArrayResult):
    """HiResCAM at `layer`. The picture has a row for each of the first 50 images.

    `maps` is (images, height, width), each with a peak of 1, and `disagreement` is their deviation
    over the passes. `labels` has the class that each map is for, and `predictions` the rest.
    """


class AuditedImage(Result):
    """`input`, `split`, `index` within that split, and `label`."""


class Suspect(AuditedImage):
    """`likely` is the most probable other class, and `score` is 1 - p(label)."""


class Audit(Result):
    """`doubted` of the `images` have a score above 0.5. A notebook shows the `report`.

    `suspects` has the highest score first, and `duplicates` has lists of AuditedImage.
    """

    def to_pandas(self) -> pandas.DataFrame:
        """A row for each suspect."""
        return data_frame(_table_of(self.suspects))

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str | None:
        return framed(self.report, 700) if self.report else None


class Step(Result):
    """One kernel launch, with the keys that `convlet explain --json` gives it, and `seconds`."""


class Explanation(Result):
    """The plan for one batch: `steps`, `memory` by use, `peak_bytes` and `micro_batch_size`."""

    svg: str  #: the graph and its memory over time, which a notebook shows

    def to_pandas(self) -> pandas.DataFrame:
        return data_frame(_table_of(self.steps))

    def __repr__(self) -> str:
        return str(self)

    def _repr_svg_(self) -> str:
        return self.svg


class TimedTask(Result):
    """`images_per_second` and `steps`."""

    _not_in_repr = ("steps",)


class Benchmark(Result):
    """`peak_flops`, and in `tasks` a TimedTask for each of "train", "predict" and "mc_dropout"."""


class GradientCheck(Result):
    """Whether the `derived` gradient of `tensor` is `ok`, compared with the `measured` one."""


class Check(Result):
    """`name`, `ok`, `detail` and `fix`."""


class Diagnosis(Result):
    """The `device` that "auto" takes, `checks`, `self_test_failed`, and any bug `report`."""

    def __repr__(self) -> str:
        return str(self)
