"""Scores candidate preprocessings by running the network on labelled images."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from convlet import _core
from convlet._arrays import Array
from convlet._inputs import predict_quietly
from convlet.dataset import Dataset
from convlet.errors import ConvletWarning, InputError
from convlet.importers.pixels import PixelMap

MOST_IMAGES = 200


class Score(NamedTuple):
    """Per-image errors and losses."""

    error: Array  #: the share of wrong answers, or for numbers |error| / the targets' std
    loss: Array  #: the cross-entropy, or for numbers the error again

    def beats(self, other: Score) -> bool:
        """Larger inputs make a ReLU network more confident, so the loss must be much lower."""
        is_as_accurate = self.error.mean() <= other.error.mean() + 0.02
        return _is_clearly_lower(self.error, other.error, 0.05) or bool(
            is_as_accurate and _is_clearly_lower(self.loss, other.loss, 0.5)
        )


def _is_clearly_lower(values: Array, others: Array, margin: float) -> bool:
    """Lower by at least the margin, and by two standard errors of a paired sign-flip test."""
    gain = others - values
    return bool(gain.mean() >= margin and gain.sum() >= 2 * np.sqrt(np.sum(gain**2)))


def _matching_columns(truth: Array, outputs: Array) -> Array:
    """For each column of `truth` a column of `outputs`. The most correlated are paired first."""
    truth, outputs = ((x - x.mean(0)) / (x.std(0) + 1e-9) for x in (truth, outputs))
    correlations = np.nan_to_num(truth.T @ outputs)
    order = np.zeros(len(correlations), int)
    for _ in order:
        row, column = np.unravel_index(correlations.argmax(), correlations.shape)
        order[row] = column
        correlations[row, :] = correlations[:, column] = -np.inf
    return order


class Trials:
    """`network` must take its input as it is given, with no scaling."""

    def __init__(self, network: _core.Model, data: Dataset) -> None:
        self._network = network
        targets = data.labels if data.objective == "classification" else data.targets
        labelled = [split for split in data.splits if len(targets(split))]
        if not labelled:
            raise InputError("data has no labels; give class folders, or a table of labels")
        split = max(labelled, key=data.splits.__getitem__)
        chosen = np.random.default_rng(0).permutation(data.splits[split])[:MOST_IMAGES]
        self._targets: Array = targets(split)[chosen]
        self._images = data.subset(chosen.tolist(), split).images()
        if abs(self._images - 0.5).max() > 0.8:  # the Lanczos filter overshoots a little
            raise InputError("data has measurements or signed numbers; give image files or bytes")

    def __len__(self) -> int:
        return len(self._images)

    def renumber(self, places: Sequence[int]) -> None:
        """`places` has the network's output index for each of the data's classes or targets."""
        if self._targets.ndim == 1:
            self._targets = np.asarray(places)[self._targets]
        else:
            self._targets = self._targets[:, np.argsort(places)]

    def outputs(self, pixels: PixelMap) -> Array:
        """The probabilities or the means, as (images, outputs)."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvletWarning)  # of dropout, and of unknown noise
            found = predict_quietly(self._network, pixels.apply(self._images))
        is_regression = self._network.objective() == "regression"
        outputs = np.asarray(found.mean if is_regression else found.probabilities)
        return outputs.reshape(len(self), -1)

    def better_order(self, all_outputs: Sequence[Array], is_usual: Sequence[bool]) -> Array | None:
        """For each class or target, the output that stands for it, if the given order seems wrong.

        It does if another order is clearly better, or if only that lets one of the usual
        preparations do as well as the best. The order is chosen on half of the images, and judged
        on the other half.
        """
        first, second = slice(0, None, 2), slice(1, None, 2)
        count = all_outputs[0].shape[1]
        truth = np.eye(count)[self._targets] if self._targets.ndim == 1 else self._targets

        def error(outputs: Array, matched_on: slice | None = None) -> Array:
            if matched_on:
                outputs = outputs[:, _matching_columns(truth[matched_on], outputs[matched_on])]
            return self.score(outputs).error

        least = min(map(error, all_outputs), key=np.mean)[second]
        for group in all_outputs, list(itertools.compress(all_outputs, is_usual)):
            best = min(group, key=lambda outputs: error(outputs, first)[first].mean())
            reordered = error(best, first)[second]
            as_given = min(map(error, group), key=np.mean)[second]
            if (
                _is_clearly_lower(reordered, as_given, 0.1)
                and reordered.mean() < least.mean() + 0.05
            ):
                return _matching_columns(truth, best)
        return None

    def beats_guessing(self, score: Score) -> bool:
        """Whether the score beats always predicting the most common class, or the median."""
        if self._targets.ndim == 1:
            error = self._targets != np.bincount(self._targets).argmax()
        else:
            usual = np.broadcast_to(np.median(self._targets, 0), self._targets.shape)
            error = self.score(usual).error
        return _is_clearly_lower(score.error, error.astype(float), 0.2 * float(error.mean()) + 1e-9)

    def score(self, outputs: Array) -> Score:
        targets = self._targets
        if self._network.objective() == "regression":
            distance = abs(outputs - targets) / (targets.std(0) + 1e-12)
            error = np.minimum(distance, 10).mean(1)
            return Score(error, error)
        if targets.ndim == 1:
            of_truth = np.take_along_axis(outputs, targets[:, None], 1)
            error = (outputs.argmax(1) != targets).astype(float)
        else:
            of_truth = np.where(targets > 0.5, outputs, 1 - outputs)
            error = (of_truth <= 0.5).mean(1)
        return Score(error, -np.log(np.maximum(of_truth, 1e-12)).mean(1))


def unbeaten(scores: Sequence[Score]) -> list[int]:
    places = [i for i, one in enumerate(scores) if not any(other.beats(one) for other in scores)]
    return places or list(range(len(scores)))
