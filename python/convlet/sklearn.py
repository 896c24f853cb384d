"""Convlet as a scikit-learn estimator, for pipelines, `cross_val_score` and `GridSearchCV`."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from convlet import _arrays
from convlet._arrays import ArrayLike
from convlet.dataset import Dataset
from convlet.errors import InputError, MissingPackageError
from convlet.model import Model
from convlet.options import Names, PathLike, Shape
from convlet.results import Predictions
from convlet.training import train

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils import Tags, check_random_state
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise MissingPackageError(
        "convlet.sklearn needs scikit-learn 1.6 or later; run `pip install -U scikit-learn`"
    ) from error

_MODEL_FILES = ".safetensors", ".h5", ".hdf5", ".keras", ".onnx"


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Trains a network on images (N, H, W) or (N, H, W, C), or on a table (N, features).

    A table's columns are standardized inside the model. The parameters are `convlet.train`'s, and
    None takes its default, but all the rows are trained on unless `early_stopping` is set.

    Args:
        model: Model text, or a trained model or its file to start from. The default is
            "small-cnn", or "mlp" for a table or images under 10 pixels a side.
        input_shape: The (channels, height, width) of the images that rows stand for.
        mc_samples: Passes of MC dropout for each prediction. With 0 there is one, with dropout off.
        random_state: The seed, or a RandomState to draw one from. None is the seed 0.
        options: Any further keywords for `convlet.train`.

    Attributes:
        model_: The trained `convlet.Model`.
        history_: What `convlet.train` returned.
        classes_: The labels, in the order of `predict_proba`'s columns.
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
        pretrained: bool = False,
        weights: PathLike | None = None,
        freeze: Names | None = None,
        input_shape: Shape | None = None,
        channels_first: bool = False,
        mc_samples: int = 0,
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
        self.pretrained = pretrained
        self.weights = weights
        self.freeze = freeze
        self.input_shape = input_shape
        self.channels_first = channels_first
        self.mc_samples = mc_samples
        self.random_state = random_state
        self.device = device
        self.threads = threads
        self.quiet = quiet
        self.options = options

    def fit(self, X: ArrayLike, y: ArrayLike) -> Classifier:
        """Trains a new model."""
        X, y = validate_data(self, X, y, allow_nd=True)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y has only one class; a classifier needs at least two")
        names = [str(name) for name in self.classes_]
        data = Dataset.from_arrays(
            self._pixels(X),
            np.array(names)[labels],
            class_names=names,
            channels_first=self.channels_first,
            input_shape=self.input_shape,
        )
        options = self.get_params(deep=False)
        for name in "model", "input_shape", "channels_first", "mc_samples", "random_state":
            del options[name]
        options |= {"seed": self._seed(), **(options.pop("options") or {})}
        if self.validation_split is None and not self.early_stopping:
            options["validation_split"] = 0
        model = self.model
        if isinstance(model, Model) or str(model).endswith(_MODEL_FILES):
            model, options["weights"] = None, model  # so that each fit starts from it anew
        if options["weights"] is None and not self.pretrained:
            is_table = data.shape[1:] == (1, 1)
            model = model or ("mlp" if min(data.shape[1:]) < 10 else "small-cnn")
            options.setdefault("normalize", is_table)
        self.history_ = train(model, data, **options)
        self.model_ = self.history_.model
        return self

    def predict_uncertainty(self, X: ArrayLike) -> Predictions:
        """All that `Model.predict` tells, such as `entropy` and `mutual_information`."""
        check_is_fitted(self)
        X = self._pixels(validate_data(self, X, allow_nd=True, reset=False))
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

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """(N, classes)"""
        probabilities = self.predict_uncertainty(X).probabilities.astype(np.float64)
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        return probabilities

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The most probable of `classes_`."""
        places = self.predict_uncertainty(X).class_index
        labels: NDArray[Any] = self.classes_[places]
        return labels

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def _pixels(self, X: NDArray[Any]) -> NDArray[Any]:
        """A table's bytes are numbers like any other."""
        return X.astype(np.float32, copy=False) if X.ndim == 2 and self.input_shape is None else X

    def _seed(self) -> int:
        if self.random_state is None or isinstance(self.random_state, numbers.Integral):
            return int(self.random_state or 0)
        return int(check_random_state(self.random_state).randint(2**31))
