"""What calls return. The figures are defined in Convlet's manual, under Uncertainty.

Shares run from 0 to 1, and entropies are in nats.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from convlet import _core
from convlet._display import data_frame, figures_text, framed, printable, text_table
from convlet._predictions import Floats as Floats
from convlet._predictions import Predictions as Predictions
from convlet.options import PathLike

if TYPE_CHECKING:
    import pandas

    from convlet.model import Model


def _columns(rows: list[Any], kind: type) -> dict[str, list[Any]]:
    return {one.name: [getattr(row, one.name) for row in rows] for one in fields(kind)}


@dataclass
class Device:
    """Where something ran, and why there."""

    name: str  #: "cpu" or "cuda:N"
    detail: str
    reason: str  #: why nothing faster was taken; empty if it was asked for or is the best
    rung: str  #: "cudnn", "cublas", "driver" or "cpu"
    memory: str  #: how the work was fitted into memory, if there is anything to say

    def __str__(self) -> str:
        return f"{self.name} ({self.detail})" + (f", because {self.reason}" if self.reason else "")


@dataclass
class Score:
    accuracy: float  #: for several labels the share of all their answers, and for regression R²
    loss: float


@dataclass
class Start:
    """What a run of training is about to do."""

    device: Device
    shape: tuple[int, int, int]
    classes: int
    training_images: int
    validation_images: int
    parameters: int
    frozen_parameters: int
    epochs: int
    learning_rate: float
    batch_size: int
    images_done: int  #: by the run that this one resumes
    objective: str = "classification"
    is_table: bool = False
    member: int = 1  #: of an ensemble, from 1
    members: int = 1


@dataclass
class Epoch:
    epoch: int  #: from 1
    loss: float  #: the mean over the epoch, with dropout on
    accuracy: float
    validation: Score | None
    seconds: float
    images_per_second: float
    #: With this epoch's weights, for a callback.
    model: Model | None = field(default=None, repr=False, compare=False)


@dataclass
class Summary:
    """How a model does on the test images, or else the validation images, or else in its folds."""

    split: str
    images: int
    accuracy: float
    interval: tuple[float, float]  #: Wilson's, for 95%, which counts groups
    weakest_class: str
    weakest_recall: float
    overfits: bool
    groups: int  #: among the images, with duplicates as one
    out_of_fold: bool  #: each image was predicted by a fold that was not trained on it

    def __str__(self) -> str:
        low, high = self.interval
        groups = f" in {self.groups:,} groups" * (self.groups < self.images)
        kind = "out-of-fold" if self.out_of_fold else self.split
        return (
            f"{self.accuracy:.1%} of {self.images:,} {kind} images{groups} are right "
            f"(95% interval: {low:.1%} to {high:.1%})" + ("; it overfits" if self.overfits else "")
        )


@dataclass
class Leakage:
    """Samples of a split that are duplicates of training samples, or share a group with them."""

    split: str
    shared: int
    examples: list[str]
    images: int  #: that are left
    figures: dict[str, float]  #: of those
    interval: tuple[float, float] | None  #: of their accuracy, for 95%


@dataclass
class Spread:
    """Of a figure over the folds."""

    mean: float
    std: float
    values: list[float]


@dataclass(repr=False)
class History:
    """A run of training, and a sequence of its epochs. A notebook shows its curves."""

    device: Device
    epochs: list[Epoch]
    kept_epoch: int  #: whose weights the model has; 0 if the starting weights did better
    interrupted: bool  #: by a callback
    starting_point: Score | None  #: of weights that were trained before
    test: Score | None
    mc_dropout: Score | None  #: if the model needs that to be accurate
    summary: Summary | None
    folds: dict[str, Spread] | None
    curves: str  #: a page of HTML
    #: For several labels, numbers or an ensemble: on the test or else the validation samples.
    evaluation: Evaluation | None = None
    leakage: list[Leakage] = field(default_factory=list)  #: in the data's own splits
    model: Model = field(init=False)  #: the one that was trained

    def __len__(self) -> int:
        return len(self.epochs)

    def __iter__(self) -> Iterator[Epoch]:
        return iter(self.epochs)

    def __getitem__(self, index: int) -> Epoch:
        return self.epochs[index]

    def to_pandas(self) -> pandas.DataFrame:
        """With the columns of `convlet train --log`."""
        columns = _columns(self.epochs, Epoch)
        scores = [score or Score(np.nan, np.nan) for score in columns["validation"]]
        columns["validation_loss"] = [score.loss for score in scores]
        columns["validation_accuracy"] = [score.accuracy for score in scores]
        names = "epoch loss accuracy validation_loss validation_accuracy seconds images_per_second"
        return data_frame({name: columns[name] for name in names.split()})

    def __repr__(self) -> str:
        result = self.summary or (self.evaluation and figures_text(self.evaluation.figures))
        return f"<History of {len(self)} epochs{f': {result}' if result else ''}>"

    def _repr_html_(self) -> str:
        return framed(self.curves, 520)


@dataclass
class ClassMetrics:
    images: int
    precision: float
    recall: float
    f1: float
    average_precision: float | None = None  #: of one of several labels


@dataclass
class TargetMetrics:
    rmse: float
    mae: float
    r2: float
    coverage: float  #: the share of the intervals that hold the true number
    mean_width: float


@dataclass
class Separation:
    """How well one measure of doubt tells unfamiliar images from familiar ones."""

    auroc: float
    fpr95: float


@dataclass(repr=False, eq=False)
class Assessment:
    """All that can be said of some predictions, given their labels.

    Each of `figures` is an attribute too: `rmse`, `mae`, `r2` and `log_likelihood` for regression,
    and `mean_average_precision`, `f1_micro` and `f1_macro` for several labels.
    """

    accuracy: float
    nll: float
    brier: float
    ece: float
    aurc: float
    coverage: float | None  #: the share of calibrated sets, or of intervals, that hold the truth
    mean_set_size: float | None
    per_class: dict[str, ClassMetrics]
    ood: dict[str, Separation]  #: by measure, if there were unfamiliar images
    confusion_cells: NDArray[np.int64]  #: rows of label, predicted class and a count above 0
    figures: dict[str, float] = field(default_factory=dict, kw_only=True)  #: the headline ones
    per_target: dict[str, TargetMetrics] = field(default_factory=dict, kw_only=True)
    target_coverage: float | None = field(default=None, kw_only=True)  #: that was asked for

    def __getattr__(self, name: str) -> float:
        if name in (figures := self.__dict__.get("figures", {})):
            return float(figures[name])
        raise AttributeError(f"there is no {name!r}; the figures are {', '.join(figures)}")

    @property
    def loss(self) -> float:
        """The same as `nll`."""
        return self.nll

    @property
    def confusion(self) -> NDArray[np.int64]:
        """Counts by [label, predicted class]."""
        matrix = np.zeros((len(self.per_class),) * 2, np.int64)
        labels, predicted, counts = self.confusion_cells.T
        matrix[labels, predicted] = counts
        return matrix

    def to_pandas(self) -> pandas.DataFrame:
        """A row for each class, label or target."""
        if self.per_target:
            rows = _columns(list(self.per_target.values()), TargetMetrics)
            return data_frame({"target": list(self.per_target), **rows})
        rows = _columns(list(self.per_class.values()), ClassMetrics)
        if "accuracy" in self.figures:
            del rows["average_precision"]
        return data_frame({"class": list(self.per_class), **rows})

    def __repr__(self) -> str:
        if self.figures and "accuracy" not in self.figures:
            return f"<{type(self).__name__}: {figures_text(self.figures)}>"
        return (
            f"<{type(self).__name__}: accuracy {self.accuracy:.2%}, NLL {self.nll:.4f}, "
            f"Brier {self.brier:.4f}, ECE {self.ece:.4f}>"
        )


@dataclass(repr=False, eq=False)
class Evaluation(Assessment):
    """The figures are with MC dropout, if that was asked for. A notebook shows the report."""

    device: Device
    split: str
    images: int
    single_pass: Assessment  #: with dropout off
    needs_mc_dropout: bool
    mc_samples: int
    passes: int
    calibrated: bool
    mc_standard_error: float | None
    samples: Floats | None
    report: str | None  #: a page of HTML that needs no other file
    #: "single pass", "MC dropout", "ensemble" and so on, to set side by side.
    methods: dict[str, Assessment] = field(default_factory=dict)
    trained_on: int = 0  #: of `images`, as split="train" and split="all" ask for
    left_out: int = 0  #: since they, their duplicates or their groups were trained on
    leakage: Leakage | None = None

    def _repr_html_(self) -> str | None:
        return self.report and framed(self.report, 900)


@dataclass
class Calibration:
    """What a model keeps of being calibrated."""

    temperature: float  #: above 1 it makes the model less sure
    coverage: float
    threshold: float  #: a set has the most probable class, and all with 1 - p at most this
    mc_samples: int
    thresholds: list[float] = field(default_factory=list, kw_only=True)  #: for each of the labels
    widths: list[float] = field(default_factory=list, kw_only=True)  #: of the intervals, in std


@dataclass
class CalibrationResult(Calibration):
    device: Device = field(repr=False)
    split: str
    temperature_images: int
    threshold_images: int
    out_of_fold: bool  #: the predictions were those of training's folds
    left_out: int  #: since they, their duplicates or their groups were trained on
    before: Assessment  #: on the images that set the threshold, which the temperature never saw
    after: Assessment


@dataclass
class Picture:
    """A notebook shows it."""

    png: bytes = field(repr=False)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        kind = "heat_maps" if isinstance(self, Heatmaps) else "picture"
        _core.check_output(path, kind, [], overwrite)
        _core.write_output(path, kind, self.png)

    def _repr_png_(self) -> bytes:
        return self.png


@dataclass
class Activations(Picture):
    rows: list[str]  #: what each row of the picture shows


@dataclass(eq=False)
class Heatmaps(Picture):
    """HiResCAM. The picture has a row for each of the first 50 images."""

    layer: str
    labels: list[str]  #: the class that each map is for
    maps: Floats = field(repr=False)  #: (images, height, width), each with a peak of 1
    disagreement: Floats | None = field(repr=False)  #: the deviation over the passes
    predictions: Predictions = field(repr=False)


@dataclass
class AuditedImage:
    input: str
    split: str
    index: int  #: within the split
    label: str


@dataclass
class Suspect(AuditedImage):
    likely: str  #: the most probable class but the label
    score: float  #: 1 - the probability of the label


@dataclass(repr=False)
class Audit:
    device: Device
    images: int
    doubted: int  #: the images whose label gets a probability below a half
    suspects: list[Suspect]  #: the most doubtful first
    duplicates: list[list[AuditedImage]]
    report: str | None

    def to_pandas(self) -> pandas.DataFrame:
        """A row for each suspect."""
        return data_frame(_columns(self.suspects, Suspect))

    def __repr__(self) -> str:
        return (
            f"{self.doubted:,} of {self.images:,} labels are doubted, and there are "
            f"{len(self.duplicates):,} groups of duplicates\n"
            + text_table(_columns(self.suspects[: self.doubted], Suspect))
        )

    def _repr_html_(self) -> str | None:
        return self.report and framed(self.report, 700)


@dataclass
class Step:
    layer: str
    phase: str  #: "forward", "backward" or "update"
    op: str
    kernel: str
    shape: list[int]
    bytes: int
    workspace_bytes: int
    flops: float
    repeated: bool  #: in every pass of MC dropout
    seconds: float | None  #: for each batch, from `bench`
    chain: int  #: neighbours with the same number, unless it is 0, run strip by strip
    strips: int


@dataclass(repr=False)
class Explanation:
    """The plan for one batch. A notebook draws it."""

    device: Device
    steps: list[Step]
    memory: dict[str, int]  #: bytes, by use
    peak_bytes: int
    micro_batch_size: int
    svg: str

    def to_pandas(self) -> pandas.DataFrame:
        return data_frame(_columns(self.steps, Step))

    def __repr__(self) -> str:
        columns = _columns(self.steps, Step)
        shown = {name: columns[name] for name in ("layer", "op", "kernel", "shape", "bytes")}
        return (
            f"{text_table(shown, len(self.steps))}\npeak memory {self.peak_bytes / 2**20:.1f} MiB"
        )

    def _repr_svg_(self) -> str:
        return self.svg


@dataclass
class TimedTask:
    images_per_second: float
    steps: list[Step] = field(repr=False)


@dataclass
class Benchmark:
    device: Device
    peak_flops: float
    tasks: dict[str, TimedTask]  #: "train", "predict" and "mc_dropout"


@dataclass
class GradientCheck:
    tensor: str
    derived: float
    measured: float
    ok: bool


@dataclass
class Check:
    name: str
    ok: bool
    detail: str
    fix: str


@dataclass(repr=False)
class Diagnosis:
    device: Device  #: what "auto" takes
    checks: list[Check]
    self_test_failed: bool
    report: str  #: if it was asked for: what a bug report needs, as Markdown

    def __repr__(self) -> str:
        lines = []
        for check in self.checks:
            lines.append(f"{'ok' if check.ok else 'no':<4}{check.name:<11}{check.detail}")
            if check.fix:
                lines.append(f"{'':15}fix: {check.fix}")
        return printable("\n".join([*lines, "", f"Convlet trains on {self.device}."]))
