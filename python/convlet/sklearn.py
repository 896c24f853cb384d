"""Convlet as scikit-learn estimators, for pipelines, `cross_val_score` and `GridSearchCV`."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from convlet import _arrays
from convlet._arrays import ArrayLike
from convlet._memory import is_frame, is_more_than_numbers
from convlet.dataset import Dataset
from convlet.errors import InputError, MissingPackageError
from convlet.model import Model
from convlet.options import Names, Objective, PathLike, Shape, given
from convlet.results import Predictions
from convlet.training import train

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import Tags, check_random_state
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise MissingPackageError(
        "convlet.sklearn needs scikit-learn 1.6 or later; run `pip install -U scikit-learn`"
    ) from error

_MODEL_FILES = ".safetensors", ".h5", ".hdf5", ".keras", ".onnx"
_CHECKS = {"allow_nd": True, "ensure_all_finite": "allow-nan"}
_RULES = "coverage", "per_class", "positive", "sensitivity", "specificity", "max_error"


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """Trains a network on images (N, H, W) or (N, H, W, C), or on a table (N, features).

    A table's columns are standardized inside the model, and may hold NaN. The parameters are
    `convlet.train`'s, and None takes its default.

    Args:
        model: Model text, or a trained model or its file to start from. The default is that of
            `convlet.train`, but a Classifier uses a pretrained backbone only if asked.
        input_shape: The (channels, height, width) of the images that rows stand for.
        mc_samples: Passes of MC dropout for each prediction. With 0 there is one, with dropout off.
        coverage, per_class, positive, sensitivity, specificity, max_error: As in `Model.calibrate`.
            With any of these, `fit` holds out a quarter of the samples and calibrates on them.
        random_state: The seed, or a RandomState to draw one from. None is the seed 0.
        options: Any further keywords for `convlet.train`.

    Attributes:
        model_: The trained `convlet.Model`.
        history_: What `convlet.train` returned.
        calibration_: What `Model.calibrate` returned, or None.
    """

    def __init__(
        self,
        model: Model | PathLike | None = None,
        *,
        epochs: int | None = None,
        batch_size: int | None = None,
        lr: float | None = None,
        optimizer: str | None = None,
        weight_decay: float | None = None,
        label_smoothing: float | None = None,
        class_weights: str | None = None,
        augment: Names | None = None,
        early_stopping: int | None = None,
        validation_split: float | None = None,
        members: int | None = None,
        pretrained: bool = False,
        weights: PathLike | None = None,
        freeze: Names | None = None,
        input_shape: Shape | None = None,
        channels_first: bool = False,
        mc_samples: int | None = None,
        coverage: float | None = None,
        per_class: bool = False,
        positive: str | int | None = None,
        sensitivity: float | None = None,
        specificity: float | None = None,
        max_error: float | None = None,
        random_state: int | np.random.RandomState | None = None,
        device: str | None = None,
        threads: int | None = None,
        quiet: bool = True,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.model = model
        self.epochs = epochs
        self.batch_size = batch_size
        self.lr = lr
        self.optimizer = optimizer
        self.weight_decay = weight_decay
        self.label_smoothing = label_smoothing
        self.class_weights = class_weights
        self.augment = augment
        self.early_stopping = early_stopping
        self.validation_split = validation_split
        self.members = members
        self.pretrained = pretrained
        self.weights = weights
        self.freeze = freeze
        self.input_shape = input_shape
        self.channels_first = channels_first
        self.mc_samples = mc_samples
        self.coverage = coverage
        self.per_class = per_class
        self.positive = positive
        self.sensitivity = sensitivity
        self.specificity = specificity
        self.max_error = max_error
        self.random_state = random_state
        self.device = device
        self.threads = threads
        self.quiet = quiet
        self.options = options

    def _train(
        self,
        X: NDArray[Any],
        y: NDArray[Any],
        groups: ArrayLike | None,
        objective: Objective,
        names: list[str] | None = None,
    ) -> None:
        # Rows are a table, unless the user says which images they stand for.
        of_table = (X.shape[1], 1, 1) if X.ndim == 2 and not is_frame(X) else None
        data = Dataset.from_arrays(
            X,
            y,
            groups=groups,
            class_names=names,
            channels_first=self.channels_first,
            input_shape=self.input_shape or of_table,
            objective=objective,
        )
        options = self.get_params(deep=False)
        for name in "model", "input_shape", "channels_first", "mc_samples", "random_state":
            del options[name]
        rules = {name: options.pop(name) for name in _RULES} | {"per_class": self.per_class or None}
        rules = given(rules)
        options |= {"seed": self._seed(), **(options.pop("options") or {})}
        if rules and options["validation_split"] is None and not options.get("folds"):
            options["validation_split"] = 0.25
        if (
            options["validation_split"] is None
            and not self.early_stopping
            and objective != "regression"
        ):
            options["validation_split"] = 0
        model = self.model
        if isinstance(model, Model) or str(model).endswith(_MODEL_FILES):
            model, options["weights"] = None, model  # so that fitting leaves it unchanged
        if options["weights"] is None and not self.pretrained:
            if data.shape[1:] == (1, 1):
                options.setdefault("normalize", True)
            elif objective == "classification":
                options.setdefault("offline", True)
        history = train(model, data, **options)
        running: dict[str, Any] = {
            "mc_samples": self.mc_samples,
            "device": self.device,
            "threads": self.threads,
        }
        self.calibration_ = (
            history.model.calibrate(data, quiet=self.quiet, **running, **rules) if rules else None
        )
        self.history_, self.model_ = history, history.model

    def predict_uncertainty(self, X: ArrayLike) -> Predictions:
        """The full result of `Model.predict`, with `abstain`, `mutual_information` and more."""
        check_is_fitted(self)
        X = validate_data(
            self, X, reset=False, skip_check_array=bool(self.model_.columns), **_CHECKS
        )
        if X.ndim == 2 and self.input_shape is not None:
            shape = _arrays.shape_of(self.input_shape)
            X = X.reshape(len(X), *(shape if self.channels_first else (*shape[1:], shape[0])))
        return self.model_.predict(
            X,
            mc_samples=self.mc_samples,
            channels_first=self.channels_first,
            device=self.device,
            threads=self.threads,
            quiet=self.quiet,
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = True
        return tags

    def _checked(self, X: ArrayLike, y: ArrayLike, **checks: bool) -> tuple[Any, NDArray[Any]]:
        """Validates X and y. A DataFrame with text or groups is not converted to an array."""
        if len(getattr(y, "shape", ())) > 2:
            raise InputError("scikit-learn's estimators take no masks; use convlet.train")
        as_it_is = is_frame(X) and is_more_than_numbers(X)
        X, y = validate_data(self, X, y, skip_check_array=as_it_is, **_CHECKS, **checks)
        return X, np.asarray(y)

    def _seed(self) -> int:
        if self.random_state is None or isinstance(self.random_state, numbers.Integral):
            return int(self.random_state or 0)
        return int(check_random_state(self.random_state).randint(2**31))


class Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    __doc__ = f"""One class for each sample. It holds none out, unless it stops early or calibrates.

    {_Estimator.__doc__}    classes_: The labels, in the order of `predict_proba`'s columns.
    """

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Classifier:
        """Trains a new model. Samples of one group are held out together."""
        X, y = self._checked(X, y)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y has only one class; a classifier needs at least two")
        names = [str(name) for name in self.classes_]
        self._train(X, np.array(names)[labels], groups, "classification", names)
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """(N, classes)"""
        probabilities = self.predict_uncertainty(X).probabilities.astype(np.float64)
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        return probabilities

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """One of `classes_`: the most probable, unless the threshold for `positive` decides."""
        places = self.predict_uncertainty(X).class_index
        labels: NDArray[Any] = self.classes_[places]
        return labels


class Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    __doc__ = f"""One or several numbers for each sample. A tenth are held out to fit the noise.

    {_Estimator.__doc__}"""

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Regressor:
        """Trains a new model. `y` is (N) or (N, targets)."""
        X, y = self._checked(X, y, multi_output=True, y_numeric=True)
        self._target_shape = y.shape[1:]
        self._train(X, y, groups, "regression")
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:  # noqa: ANN401
        """The means. With `return_std`, a pair of those and the standard deviations."""
        result = self.predict_uncertainty(X)
        mean, std = (
            np.asarray(values, np.float64).reshape(-1, *self._target_shape)
            for values in (result.mean, result.std)
        )
        return (mean, std) if return_std else mean

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
