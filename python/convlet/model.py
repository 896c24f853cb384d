from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, Literal

from convlet import _core
from convlet._arrays import ArrayLike, names_of
from convlet._display import answers_text, shape_text
from convlet._files import Report, png_written_by
from convlet._inputs import inputs_for
from convlet._model_files import weights_in
from convlet._progress import Listener
from convlet.dataset import Dataset, as_source, native_of, paths_of, reading_of
from convlet.errors import OptionError, warn
from convlet.options import Keyword, Names, Objective, PathLike, Strategy, given
from convlet.predictor import OF_THE_MODEL, Predictor, run_options
from convlet.results import (
    Activations,
    Benchmark,
    Calibration,
    CalibrationResult,
    Evaluation,
    Explanation,
    Floats,
    GradientCheck,
    Heatmaps,
    Picture,
    Predictions,
)

Data = Dataset | PathLike | tuple[ArrayLike, ArrayLike]  # or a DataFrame
Task = Literal["train", "predict", "mc-dropout"]


class Model:
    """A network with its weights, input shape and class names. It belongs to no device.

    `convlet.load` and `convlet.from_torch` give trained ones. It can be pickled and copied.
    """

    def __init__(
        self,
        text: PathLike | None = None,
        data: Data | None = None,
        *,
        quiet: bool = False,
        **options: Keyword,
    ) -> None:
        """Makes a model that is yet to be trained.

        Args:
            text: A built-in's name, such as "small-cnn" or "resnet18", or layers, as in
                "conv(16,3) relu maxpool(2) flatten dropout(0.25) dense", or a file of them.
            data: Sets the input shape and the classes. Or give `input_shape` and `class_names`.
            options: `pretrained`, `weights`, `head`, `freeze`, `normalize`, `mean`, `std`, `seed`.
        """
        chosen = model_options(options)
        source = None if data is None else as_source(data, options)
        if text is None:
            text = "resnet18" if chosen.get("pretrained") and "weights" not in chosen else ""
            # The recipe for photos only works inside `train`, and epochs=0 turns it off.
            chosen["epochs"] = 0
        with Listener(quiet) as listener:
            if source is not None:
                native = _core.create_for_data(
                    text, native_of(source), reading_of(source) | chosen, listener
                )
            elif "class_names" in chosen:
                native = _core.create_without_data(text, chosen, listener)
            else:
                raise OptionError("a new model needs data, or input_shape= and class_names=")
        self._take(native, frozen=names_of(options.get("freeze")))

    def _take(self, native: _core.Model, path: str = "", frozen: list[str] | None = None) -> Model:
        self._native = native
        self._path = path  # the file that it was loaded from; cleared by training
        self._frozen = frozen or []
        return self

    @classmethod
    def _of(cls, native: _core.Model, path: str = "") -> Model:
        return cls.__new__(cls)._take(native, path)

    @staticmethod
    def built_ins() -> list[str]:
        """The names of the built-in models."""
        return _core.Model.built_ins()

    @property
    def text(self) -> str:
        """The layers, with every default written out."""
        return self._native.text()

    @property
    def shape(self) -> tuple[int, int, int]:
        """The (channels, height, width) of an input image, or for masks of a training crop."""
        return self._native.shape()

    @property
    def classes(self) -> list[str]:
        return self._native.classes()

    @property
    def objective(self) -> Objective:
        return self._native.objective()

    @property
    def target_names(self) -> list[str]:
        """The labels or regression targets that it predicts. Empty for classification."""
        return self._native.target_names()

    @property
    def columns(self) -> list[str]:
        """The columns that an input table needs, if it was trained on a table with a header."""
        return [name for name in self._native.columns() if name]

    @property
    def members(self) -> int:
        """More than 1 for a deep ensemble, whose text and weights are its first member's."""
        return self._native.members()

    @property
    def parameter_count(self) -> int:
        return self._native.parameter_count()

    @property
    def frozen_parameter_count(self) -> int:
        return self._native.frozen_parameter_count()

    @property
    def assumed(self) -> dict[str, str]:
        """The import options that had to be guessed, with the values that were used."""
        return self._native.assumed()

    @property
    def needs_mc_dropout(self) -> bool:
        """Whether dropout before max pooling makes one pass a poor stand-in for many."""
        return self._native.needs_mc_dropout()

    @property
    def calibration(self) -> Calibration | None:
        return self._native.calibration()

    def weights(self) -> dict[str, Floats]:
        """A copy of every tensor, under PyTorch's names and in its layouts."""
        return self._native.weights()

    def freeze(self, layers: Names) -> None:
        """Freezes layers for training: "backbone", "batchnorm", or layers' names.

        All others are trained, so an empty list unfreezes the model. This is not saved in its file.
        """
        self._native = self._native.with_frozen(layers)
        self._frozen = names_of(layers) if layers else []

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Writes a model file, which the command line opens too.

        An earlier model is replaced whole. Any other file is replaced only with `overwrite`.
        """
        check_model_output(path, [], overwrite)
        self._native.save(path)

    def export_onnx(
        self,
        path: PathLike,
        *,
        keep_dropout: bool = False,
        raw_input: bool = False,
        overwrite: bool = False,
    ) -> str:
        """Writes ONNX. Returns instructions for the pre- and postprocessing that it leaves out.

        Args:
            keep_dropout: Each run of the file is a pass of MC dropout.
            raw_input: The file takes decoded pixels of any size, as (N, H, W, C), and prepares
                them itself.
        """
        _core.check_output(path, "onnx", paths_of(self._path), overwrite)
        instructions = self._native.export_onnx(path, keep_dropout, raw_input, warn)
        _core.record_output(path, "onnx")
        return instructions

    def predict(
        self,
        inputs: ArrayLike,
        *,
        mc_samples: int | None = None,
        channels_first: bool = False,
        unknown: bool = False,
        keep_features: bool = False,
        keep_probabilities: bool = False,
        save_masks: PathLike | None = None,
        report: bool | PathLike = False,
        select: int | None = None,
        strategy: Strategy | None = None,
        overwrite: bool = False,
        quiet: bool = False,
        **options: Keyword,
    ) -> Predictions:
        """Predicts, and says how sure it is. For many small calls, make a `Predictor`.

        Args:
            inputs: An array (N, H, W) or (N, H, W, C), one image, a Pillow image, the path of an
                image or a folder, a list of any of those, or a Dataset. uint8 runs from 0 to 255,
                and floats from 0 to 1. Images of another size are resized, except for segmentation.
                For a table, a CSV, a DataFrame or rows (N, F).
            mc_samples: Averages this many passes of MC dropout. The default is that of
                the calibration, or else 50 if the model needs MC dropout, or else 0.
            channels_first: Arrays are (N, C, H, W).
            unknown: Says which images are unlike all the training images.
            keep_probabilities: For segmentation, keeps each pixel's probabilities.
            save_masks: A folder for the masks as PNGs. The result then holds no masks or maps.
            report: Makes a gallery by class and uncertainty. A path saves it too.
            select: Keeps this many samples, to label next. `selected` has their indices.
            strategy: For `select`: "batchbald" by default, which skips near-duplicates.
            options: `seed`, `batch_size`, `split`, `ensemble`, `keep_samples`, `device`...
        """
        opened_with: Any = reading_of(inputs, OF_THE_MODEL)
        page = Report(report, "gallery", paths_of(inputs, self._path), overwrite)
        predictor = Predictor(
            self,
            mc_samples=mc_samples,
            unknown=unknown,
            keep_features=keep_features,
            keep_probabilities=keep_probabilities,
            save_masks=save_masks,
            overwrite=overwrite,
            report=page.is_wanted,
            select=select,
            strategy=strategy,
            quiet=quiet,
            **(opened_with | given(options)),
        )
        result = predictor.predict(inputs, channels_first=channels_first)
        page.save(result.report)
        return result

    def evaluate(
        self,
        data: Data,
        *,
        mc_samples: int | None = None,
        ood: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        by: str | None = None,
        shift: bool = False,
        report: bool | PathLike | None = None,
        overwrite: bool = False,
        quiet: bool = False,
        **options: Keyword,
    ) -> Evaluation:
        """Measures accuracy and uncertainty, on the test split if there is one.

        Samples that the model was trained on are left out, unless `split` is "train" or "all".

        Args:
            data: A Dataset, a path, or a pair (images, labels).
            ood: Out-of-distribution images, as `predict` takes them, for the OOD metrics.
            by: A column of the table or manifest, for each of whose values to give the metrics.
            shift: Also evaluates under blur, noise, brightness and rotation.
            report: Makes a page of plots, as it does by default in a notebook. A path saves it too.
        """
        source = as_source(data, {"group": options.get("group")}, groups)
        if isinstance(ood, Dataset):
            ood = ood._source if isinstance(ood._source, str) else ood.images(list(ood.splits)[-1])
        unfamiliar = [] if ood is None else inputs_for(self._native, ood, False)
        inputs = paths_of(source, self._path, *unfamiliar)
        page = Report(report, "evaluation_report", inputs, overwrite)
        own = {"mc_samples": mc_samples, "by": by, "shift": shift, "report": page.is_wanted}
        chosen = run_options(options, source) | own
        with Listener(quiet) as listener:
            result = _core.evaluate(self._native, native_of(source), unfamiliar, chosen, listener)
        page.save(result.report)
        return result

    def calibrate(
        self,
        data: Data,
        *,
        mc_samples: int | None = None,
        coverage: float | None = None,
        per_class: bool = False,
        positive: str | int | None = None,
        sensitivity: float | None = None,
        specificity: float | None = None,
        max_error: float | None = None,
        groups: ArrayLike | None = None,
        quiet: bool = False,
        **options: Keyword,
    ) -> CalibrationResult:
        """Fits a temperature and prediction sets, or thresholds for labels, or intervals.

        They replace any earlier calibration, and hold until the model is trained again.

        Args:
            data: The training data, of which the held-out samples are used, or other data.
            coverage: The share of sets or intervals to hold the truth. The default is 0.9.
            per_class: Makes that coverage hold within each class.
            positive: Of two classes, the one to detect. Its threshold is set from the
                `sensitivity` or the `specificity` that you need.
            max_error: Makes `predict` abstain, so that the error rate of its answers, or for
                regression their MAE, is at most this with 95% confidence. If the data is too small
                to promise that, it raises InputError and changes nothing.
        """
        source = as_source(data, {"group": options.get("group")}, groups)
        chosen = run_options(options, source) | {
            "mc_samples": mc_samples,
            "coverage": coverage,
            "per_class": per_class,
            "positive": None if positive is None else str(positive),
            "sensitivity": sensitivity,
            "specificity": specificity,
            "max_error": max_error,
        }
        with Listener(quiet) as listener:
            self._native, result = _core.calibrate(
                self._native, native_of(source), chosen, listener
            )
        return result

    def heatmap(
        self,
        inputs: ArrayLike,
        *,
        class_name: str | None = None,
        layer: str | None = None,
        mc_samples: int | None = None,
        channels_first: bool = False,
        quiet: bool = False,
        **options: Keyword,
    ) -> Heatmaps:
        """Where in each image the model sees its class, or `class_name` (HiResCAM)."""
        images = inputs_for(self._native, inputs, channels_first)
        own = {"mc_samples": mc_samples, "class_name": class_name, "layer": layer}
        with Listener(quiet) as listener:
            return _core.heatmaps(
                self._native, images, run_options(options, inputs) | own, listener
            )

    def explain(
        self,
        *,
        task: Task | None = None,
        batch_size: int | None = None,
        optimizer: str | None = None,
        momentum: float | None = None,
        **options: Keyword,
    ) -> Explanation:
        """Plans one batch and runs nothing: each step's shape, kernel, bytes and FLOPs."""
        own = {"task": task, "batch_size": batch_size, "optimizer": optimizer, "momentum": momentum}
        return self._native.explain(given(options) | own, Listener())

    def bench(
        self,
        data: Data = "digits",
        *,
        task: Task | None = None,
        seconds: float | None = None,
        batch_size: int | None = None,
        mc_samples: int | None = None,
        **options: Keyword,
    ) -> Benchmark:
        """Times training, inference and MC dropout on a copy of the model, step by step."""
        own = {"task": task, "seconds": seconds, "batch_size": batch_size, "mc_samples": mc_samples}
        with Listener() as listener:
            return self._native.bench(native_of(as_source(data)), given(options) | own, listener)

    def gradcheck(self) -> list[GradientCheck]:
        """Checks each tensor's gradient against finite differences."""
        return self._native.check_gradients()

    def filters(self, layer: str = "") -> Picture:
        """A layer's filters, or the first layer's. Grey stands for 0."""
        return Picture(png=png_written_by(lambda path: self._native.save_filters(path, layer))[0])

    def activations(self, image: ArrayLike, index: int = 0) -> Activations:
        """Each step's activations for an image, or for image `index` of a data set."""
        if not isinstance(image, Dataset | str | os.PathLike):
            pixels, channels_first = inputs_for(self._native, image, False)[0]
            image = Dataset.from_arrays(pixels, channels_first=channels_first)
        source = native_of(as_source(image))
        png, rows = png_written_by(
            lambda path: self._native.save_activations(path, source, index, Listener())
        )
        return Activations(png=png, rows=rows)

    def __repr__(self) -> str:
        text = self.text if len(self.text) <= 60 else self.text[:57] + "..."
        members = f"{self.members} members of " * (self.members > 1)
        sizes = f"{answers_text(self._native)}, {members}{self.parameter_count:,} parameters"
        return f"<Model: {shape_text(self.shape)} to {sizes}: {text}>"

    def __getstate__(self) -> dict[str, Any]:
        return {"file": self._native.to_bytes(), "path": self._path, "frozen": self._frozen}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._take(_core.Model.from_bytes(state["file"]), state["path"])
        if state["frozen"]:
            self.freeze(state["frozen"])


def check_model_output(path: PathLike, inputs: list[Any], overwrite: bool) -> None:
    if (suffix := os.path.splitext(path)[1].lower()) in (".h5", ".hdf5", ".keras", ".onnx"):
        raise OptionError(
            f"{os.fspath(path)} would not be a {suffix} file; end the name with .safetensors, "
            "or use export_onnx"
        )
    _core.check_output(path, "model", inputs, overwrite)


def model_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options for the native module, with other weights converted to safetensors."""
    chosen = given(options)
    if isinstance(weights := chosen.get("weights"), Model):
        chosen["weights"] = (weights._path or "the model", weights._native.to_bytes())
    elif isinstance(weights, str | os.PathLike):
        chosen["weights"] = weights_in(weights)
    return chosen
