"""Estimates the mean and std of a network's training images from its first batch norm.

A filter w gives the mean sum(w) * m and the variance s² * w'Rw, where the input has the mean m, the
standard deviation s and the correlations R. With several filters, that can be solved for m and s.
"""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np

from convlet._arrays import Array
from convlet.importers.graph import Node, steps_to
from convlet.importers.pixels import PixelMap

#: Correlations to try: (between neighbouring pixels, between a pixel's channels).
_CORRELATIONS = tuple(itertools.product((0, 0.5, 0.8, 0.9, 0.97, 0.995), (0, 0.85)))
_FEWEST_FILTERS = 5
_MOST_WEIGHTS_IN_A_FILTER = 1024
#: A larger estimate, however rough, can only come from pixels that range from 0 to 255.
_LEAST_STD_OF_BYTES = 15
#: The typical std of photos, with pixels from 0 to 1.
_USUAL_STD = 0.27


class InputStatistics(NamedTuple):
    mean: float | None  #: over all channels. An activation before the batch norm hides it
    std: float

    def implausibility(self, pixels: PixelMap) -> float:
        """How unusual images would have to be to give these statistics. Infinite if none can."""
        factor = float(pixels.factor.mean())
        std = self.std / abs(factor)
        most = 2.0
        if self.mean is not None:
            mean = (self.mean - float(pixels.shift.mean())) / factor
            # Pixels from 0 to 1 have a variance of at most mean * (1 - mean). The rest is slack.
            most = 1.6 * max(mean * (1 - mean), 0) ** 0.5
        return abs(float(np.log(std / _USUAL_STD))) if 0.02 < std < most else np.inf


def input_statistics(output: Node) -> InputStatistics | None:
    """None unless a batch norm comes early, and its statistics fit the filters before it."""
    node, *rest = steps_to(output)
    chain: list[Node] = []
    while node.kind != "batchnorm" and len(chain) < 3:
        if not (readers := [later for later in rest if later.inputs == [node]]):
            return None
        chain.append(node := readers[0])
    kinds = [step.kind for step in chain]
    if kinds not in (["batchnorm"], ["conv", "batchnorm"], ["conv", "relu", "batchnorm"]):
        return None
    mean, variance = (node.weights[key].astype(float) for key in ("running_mean", "running_var"))
    if not np.isfinite(mean + variance).all() or not mean.any() or variance.min() < 0:
        return None  # it was never trained
    if len(chain) == 1:
        return InputStatistics(float(mean.mean()), float(variance.mean()) ** 0.5)
    conv = chain[0]
    alive = variance > 1e-4 * np.median(variance)
    filters = conv.weights["weight"].astype(float)
    alive &= filters.any((1, 2, 3))
    if (
        conv.arguments["groups"] > 1
        or not alive.any()
        or filters[0].size > _MOST_WEIGHTS_IN_A_FILTER
    ):
        return None
    mean = mean - conv.weights.get("bias", 0)
    return _solve(filters[alive], mean[alive] if len(chain) == 2 else None, variance[alive])


def _solve(filters: Array, means: Array | None, variances: Array) -> InputStatistics | None:
    gains = [_variances(filters, *pair) for pair in _CORRELATIONS]
    log_stds = min((np.log(variances / gain) / 2 for gain in gains), key=np.var)
    # A ReLU takes a part of most filters' variance away.
    std = float(np.exp(np.quantile(log_stds, 0.9 if means is None else 0.5)))
    if std > _LEAST_STD_OF_BYTES:
        return InputStatistics(None if means is None else _mean(filters, means, variances), std)
    if means is None or len(filters) < _FEWEST_FILTERS:
        return None
    if any(_have_not_converged(variances, gain, float(np.var(log_stds))) for gain in gains):
        return None
    mean = _mean(filters, means, variances)
    return None if mean is None or np.std(log_stds) > 0.3 else InputStatistics(mean, std)


def _mean(filters: Array, means: Array, variances: Array) -> float | None:
    """The input's mean, by least squares. None if the fit is poor."""
    sums, targets = filters.sum((2, 3)) / variances[:, None] ** 0.5, means / variances**0.5
    of_channels = np.linalg.lstsq(sums, targets, rcond=None)[0]
    fits = np.mean((sums @ of_channels - targets) ** 2) < max(0.06 * np.mean(targets**2), 0.001)
    return float(of_channels.mean()) if fits else None


def _have_not_converged(variances: Array, gains: Array, misfit: float) -> bool:
    """Running variances start at 1, so after short training all have a common remainder."""
    least, spread = variances.min(), np.var(np.log(variances) / 2)
    if least < 1.05 and spread < min(0.15**2, 5 * misfit):
        return True  # they are all alike, though their filters differ
    return any(
        0.01 < left < 1 and np.var(np.log((variances - left) / gains) / 2) < 0.7 * misfit
        for left in least * np.array([0.3, 0.5, 0.7, 0.9, 0.97, 0.99])
    )


def _variances(filters: Array, of_neighbours: float, of_channels: float) -> Array:
    """The variance of each filter's output, for an input with a variance of 1."""
    channels, *sides = filters.shape[1:]
    correlations: Array = of_channels + (1 - of_channels) * np.eye(channels)
    for places in map(np.arange, sides):
        correlations = np.kron(correlations, of_neighbours ** abs(places[:, None] - places))
    flat = filters.reshape(len(filters), -1)
    return np.asarray((flat @ correlations * flat).sum(1))
