"""The usual ways to prepare images, as options of `load`: {"pixel_range": "0,1", "bgr": False}."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from convlet.importers.pixels import PixelMap

Candidate = dict[str, Any]

#: The more usual come first.
_RANGES = [{"pixel_range": "0,1"}, {"pixel_range": "0,255"}, {"pixel_range": "-1,1"}]
_BY_CHANNELS = {
    1: [{"mean": "0.1307", "std": "0.3081"}],  # MNIST's
    3: [{"preprocess": "torch"}, {"preprocess": "caffe"}],
}


def as_text(value: Any) -> str:
    """Formats an option's value as a user would type it."""
    if isinstance(value, bool | str):
        return str(value).lower().strip()
    return ",".join(str(number).removesuffix(".0") for number in np.ravel(value))


def scaling_of(options: Mapping[str, Any]) -> dict[str, str]:
    """The options that set the range and the normalization."""
    keys = "preprocess", "pixel_range", "mean", "std"
    return {key: as_text(options[key]) for key in keys if key in options}


def range_shown_by(leading: PixelMap) -> tuple[str, bool]:
    """The range that a graph's leading arithmetic seems made for, and whether that is clear."""
    mean, std = -leading.shift / leading.factor, 1 / abs(leading.factor)
    if any(np.allclose(std, white, rtol=1e-3) for white in (65535, 65535 / 2)):
        return "0,65535", True
    # A mean or std above 20 makes sense only for pixels from 0 to 255.
    if (std > 20).all() or (abs(mean) > 20).all():
        return "0,255", bool((std < 300).all() and (abs(mean) < 256).all())
    # Pixels from 0 to 1 have a variance of at most mean * (1 - mean). A std of 1 only centres.
    fits = (mean > 0) & (mean < 1) & ((std**2 <= 1.1 * mean * (1 - mean)) | (std == 1))
    return "0,1", bool(fits.all())


def usual(
    channels: int, first_range: str, options: Mapping[str, Any], can_swap_channels: bool
) -> list[Candidate]:
    """The usual preprocessings that agree with the options, the most common first."""
    scalings = [{"pixel_range": first_range}, *_RANGES, *_BY_CHANNELS.get(channels, [])]
    if given := scaling_of(options):
        scalings = [given]
    found: list[Candidate] = []
    for invert, swaps, scaling in itertools.product((False, True), (False, True), scalings):
        candidate: Candidate = {**scaling, "invert": invert}
        if channels == 3:
            candidate["bgr"] = can_swap_channels and swaps != (scaling.get("preprocess") == "caffe")
        candidate |= {key: options[key] for key in ("invert", "bgr") if key in options}
        if candidate not in found:
            found.append(candidate)
    return found


def undecided(left: list[Candidate]) -> list[str]:
    """The options of the first candidate on which the other candidates disagree."""
    scaling = scaling_of(left[0])
    keys = [] if all(scaling_of(other) == scaling for other in left) else list(scaling)
    return keys + [k for k in ("bgr", "invert") if len({other.get(k) for other in left}) > 1]
