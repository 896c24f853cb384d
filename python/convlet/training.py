from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any

from convlet import _core
from convlet._arrays import ArrayLike, names_of
from convlet._files import Report
from convlet._memory import Memory
from convlet._progress import Listener
from convlet.dataset import Dataset, Source, as_source, native_of, opened, paths_of, reading_of
from convlet.errors import OptionError, warn
from convlet.model import Data, Model, check_model_output, model_options
from convlet.options import Keyword, PathLike, given
from convlet.results import Audit, Epoch, History

Callback = Callable[[Epoch], object]

#: Options that need the model to be rebuilt, and not only trained further.
_REBUILDING = (
    "head",
    "normalize",
    "mean",
    "std",
    "input_shape",
    "resize",
    "resample",
    "invert",
    "class_names",
)


def train(
    model: Model | PathLike | None = None,
    data: Data | None = None,
    *,
    groups: ArrayLike | None = None,
    output: PathLike | None = None,
    overwrite: bool = False,
    on_epoch: Callback | Sequence[Callback] = (),
    quiet: bool = False,
    **options: Keyword,
) -> History:
    """Trains as `convlet train` does, with the same defaults and the same result.

    After Ctrl-C or an error, the model has the weights of the last epoch that was kept.

    Args:
        model: A Model, which is trained in place. If the data has other classes, it gets a new last
            layer. Or model text. Or None, to choose by the data: for photos, a pretrained backbone.
            The result's `model` is the one that was trained.
        data: A Dataset, a path, a DataFrame, or a pair (images, labels).
        groups: For arrays or a DataFrame, a value for each sample, such as its patient. Samples
            with the same value stay on one side of every split and fold.
        output: Where to save the model. Its checkpoint goes beside it, for `resume=True`. A run
            that starts from a `Model` or from `weights`, or that a callback stops, keeps an
            earlier model there under a numbered name.
        overwrite: Lets `output` replace any file, and keeps nothing.
        on_epoch: Is called with each `Epoch`. If it returns True, training stops.
        quiet: Prints no progress.
        options: `recipe`, `epochs`, `batch_size`, `lr`, `optimizer`, `augment`, `freeze`, `head`,
            `early_stopping`, `validation_split`, `folds`, `members`, `target`, `objective`, `seed`,
            `device`, and the others that `help(convlet.options)` lists.
    """
    if data is None:
        raise TypeError("train needs data, as in train(model, data) or train(data='photos')")
    source = as_source(data, options, groups)
    if isinstance(model, Model) and isinstance(data, tuple) and isinstance(source, Memory):
        # Its classes decide whether the model needs a new last layer.
        known = {"objective": model.objective if model.target_names else None}
        source = opened(source, given(known | {"input_shape": model.shape}) | given(options))
    chosen = model_options(options)
    if output is not None:
        check_model_output(output, paths_of(source, model), overwrite)
        goes_on = "weights" in chosen or isinstance(model, Model)
        chosen |= {"output": output, "keep_earlier": goes_on and not overwrite}
        if chosen.get("epochs") != 0:
            chosen.setdefault("checkpoint", os.fspath(output) + ".checkpoint")
    if chosen.get("checkpoint") is False:
        del chosen["checkpoint"]

    start: _core.Model | PathLike = "" if model is None or isinstance(model, Model) else model
    reading = reading_of(source)
    if isinstance(model, Model):
        if "weights" in chosen or chosen.get("pretrained"):
            raise OptionError(
                "the model has its weights already; give weights= or pretrained= to Model"
            )
        if model._frozen:
            chosen.setdefault("freeze", model._frozen)
        reading = reading_of(source, but=("input_shape", "resize", "resample"))
        if model.target_names and "objective" not in reading and _could_be_targets(source):
            chosen.setdefault("objective", model.objective)
        if (
            _suits(model, source, (reading | chosen).get("objective"))
            and not chosen.keys() & _REBUILDING
        ):
            start = model._native
        else:
            chosen |= model_options({"weights": model})

    callbacks = [on_epoch] if callable(on_epoch) else list(on_epoch)
    run = _Run(model if isinstance(model, Model) else None, chosen, callbacks, quiet)
    with run:
        history = _core.train(start, native_of(source), reading | chosen, run)
    history.model = run.model
    if history.interrupted and output is not None:
        if overwrite:
            history.model.save(output, overwrite=True)
        else:
            history.model._native.save_keeping_earlier(output, warn)
    return history


def _could_be_targets(source: Source) -> bool:
    """Whether the labels could be numeric targets. A Dataset reads whole numbers as classes."""
    if not isinstance(source, Dataset):
        return True
    return not source.target_names and all(name.lstrip("-").isdigit() for name in source.classes)


def _suits(model: Model, source: Source, objective: str | None) -> bool:
    """Whether the model fits the data as it is. If not, it is rebuilt, as `--weights` does."""
    if not isinstance(source, Dataset) or (model._path and isinstance(source._source, str)):
        return False
    if (objective or source.objective).replace("_", "-") != model.objective:
        return False
    if model.target_names:
        return len(source.target_names) in (0, len(model.target_names))
    numbers = [str(number) for number in range(len(model.classes))]
    return set(source.classes) <= set(model.classes) or source.classes == numbers


class _Run(Listener):
    """Follows one call of `train`."""

    def __init__(
        self,
        model: Model | None,
        options: dict[str, Any],
        callbacks: list[Callback],
        quiet: bool,
    ) -> None:
        super().__init__(quiet)
        self.has_callbacks = bool(callbacks)
        self.model = model or Model.__new__(Model)
        self._options = options
        self._callbacks = callbacks

    def keep(self, native: _core.Model) -> None:
        self.model._take(native, frozen=names_of(self._options.get("freeze") or None))

    def epoch(self, epoch: Epoch) -> bool:
        """Returns whether to stop."""
        epoch.model = self.model
        answers = [callback(epoch) for callback in self._callbacks]
        # A NumPy comparison returns np.bool_, which is not a bool.
        return any(type(answer).__name__.startswith("bool") and answer for answer in answers)


def audit(
    data: Data,
    *,
    model: PathLike = "",
    groups: ArrayLike | None = None,
    report: bool | PathLike | None = None,
    overwrite: bool = False,
    quiet: bool = False,
    **options: Keyword,
) -> Audit:
    """Finds likely wrong labels, and images that are there twice.

    Args:
        model: The text of what to train for each of the `folds`, of which there are 5 by default.
        report: Makes a page that shows them, as it does by default in a notebook. A path saves it.
    """
    source = as_source(data, options, groups=groups)
    page = Report(report, "audit_report", paths_of(source), overwrite)
    chosen = reading_of(source) | model_options(options)
    with Listener(quiet) as listener:
        result = _core.audit(model, native_of(source), chosen, page.is_wanted, listener)
    page.save(result.report)
    return result
