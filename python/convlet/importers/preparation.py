"""Chooses a foreign network's preprocessing, and records which parts of it are assumed.

Each source of evidence rules out some of the usual candidates. The first remaining one is used.
An option on which the remaining candidates disagree is recorded as assumed.
"""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from convlet import _core
from convlet.dataset import Dataset
from convlet.errors import ConvletWarning, InputError, OptionError, warn
from convlet.importers import candidates, pixels, trials
from convlet.importers.batch_norm_evidence import InputStatistics
from convlet.importers.candidates import Candidate, as_text, scaling_of
from convlet.importers.graph import Network
from convlet.importers.pixels import PixelMap

_MOST_ERRORS_OF_A_DIGIT_MODEL = 0.2


@dataclass
class Interface:
    """A network's inputs and outputs."""

    shape: tuple[int, int, int]
    names: list[str]
    leading: PixelMap  #: the arithmetic that its graph starts with
    statistics: InputStatistics | None = None
    can_swap_channels: bool = True


@dataclass
class Preparation:
    options: dict[str, Any]
    expected: PixelMap  #: from Convlet's pixels to the foreign network's input
    names: list[str]  #: the outputs' names, taken from `data` if the network has none
    evidence: list[str] = field(default_factory=list)  #: what the choice is based on
    assumed: dict[str, str] = field(default_factory=dict)
    glyphs: dict[str, Any] | None = None


def decide(
    network: Network,
    interface: Interface,
    unprepared: Callable[[], _core.Model],
    options: Mapping[str, Any],
) -> Preparation:
    """`unprepared` builds the model without any preprocessing, for trying candidates on it."""
    if network.objective == "segmentation":
        if unused := options.keys() & {"data", "resize", "resample"}:
            raise OptionError(f"{min(unused)}= does not apply to segmentation; leave it out")
        network.resample = "bilinear"  # never used, so not an assumption
    if not network.is_table:
        return _Decision(network, interface, unprepared, options).preparation()
    if unused := options.keys() & {"data", "bgr", "invert"}:
        raise OptionError(f"{network.origin} takes rows, and no images; leave out {min(unused)}=")
    unscaled = {} if "preprocess" in options else {"pixel_range": (0, 1)}
    return Preparation(
        {}, pixels.expected_input(unscaled | dict(options), interface.shape[0]), interface.names
    )


class _Decision:
    def __init__(
        self,
        network: Network,
        interface: Interface,
        unprepared: Callable[[], _core.Model],
        options: Mapping[str, Any],
    ) -> None:
        self._network = network
        self._interface = interface
        self._unprepared = unprepared
        self._options = options
        self._resizing = {
            "resize": options.get("resize", network.resize or "stretch"),
            "resample": options.get("resample", network.resample or "bilinear"),
        }
        self._names = interface.names
        self._evidence: list[str] = []
        self._glyphs = network.glyphs
        if self._glyphs and interface.leading.inverts:
            self._glyphs = self._glyphs | {"dark_ink": not self._glyphs["dark_ink"]}

    def preparation(self) -> Preparation:
        left = self._candidates_left()
        keys = candidates.undecided(left)
        if self._interface.shape[0] != 1 and not left[0]["invert"] and "invert" in keys:
            keys.remove("invert")  # hardly any network takes photos as negatives
        if "resample" not in self._options and self._network.resample is None:
            keys.append("resample")
        chosen = left[0] | self._resizing
        assumed = {key: as_text(chosen[key]) for key in keys}
        expected = self._expected(chosen)
        return Preparation(chosen, expected, self._names, self._evidence, assumed, self._glyphs)

    def _candidates_left(self) -> list[Candidate]:
        network, interface = self._network, self._interface
        first_range, is_stated = candidates.range_shown_by(interface.leading)
        if network.pixel_range:
            first_range, is_stated = as_text(network.pixel_range), True
        every = candidates.usual(
            interface.shape[0], first_range, self._options, interface.can_swap_channels
        )
        span = abs(self._expected(every[0]).factor).max()
        if is_stated and first_range == "0,255" and span < 20:
            warn(
                f"{network.origin} scales bytes itself, so your options scale them twice; unless "
                "it was trained that way, leave them out"
            )
        source = "the options" if scaling_of(self._options) else "the file" if is_stated else ""

        def without_images(left: list[Candidate]) -> list[Candidate]:
            if source and left[0] is every[0]:
                self._evidence.append(source)
                return left[:1]
            return self._fitting_batch_norm(left)

        left = without_images(every)
        if on_digits := self._fitting_digits(left):
            if "data" in self._options:
                warn(f"{network.origin} reads the built-in digits, so data= is not needed or used")
            return on_digits
        if "data" in self._options and (fitting := self._fitting_data(every)):
            return without_images(fitting)
        return left

    def _expected(self, candidate: Candidate) -> PixelMap:
        return pixels.expected_input(candidate, self._interface.shape[0])

    def _whole(self, candidate: Candidate) -> PixelMap:
        return self._expected(candidate).then(self._interface.leading)

    def _open(self, source: Any, **options: Any) -> Dataset:
        options |= self._resizing | {"input_shape": self._interface.shape}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* which are converted to", ConvletWarning)
            return Dataset.open(source, quiet=True, **options)

    def _fitting_batch_norm(self, left: list[Candidate]) -> list[Candidate]:
        if (statistics := self._interface.statistics) is None:
            return left

        def implausibility(candidate: Candidate) -> float:
            """Rounded, so that the usual polarity and order stay first among their equals."""
            return round(statistics.implausibility(self._whole(candidate)), 6)

        possible = [one for one in left if implausibility(one) < np.inf]
        if possible and len(possible) < len(left):
            self._evidence.append("the statistics of its first batch norm")
        if possible and possible[0] is not left[0]:
            possible.sort(key=implausibility)
        return possible or left

    def _fitting_digits(self, left: list[Candidate]) -> list[Candidate]:
        """The candidates that classify the built-in digits well. If any do, sets the glyphs."""
        channels, *sides = self._interface.shape
        is_small = channels == 1 and min(sides) >= 16 and max(sides) <= 128
        has_ten_classes = self._network.objective == "classification" and len(self._names) == 10
        if self._glyphs or not is_small or not has_ten_classes:
            return []
        tried = trials.Trials(self._unprepared(), self._open("digits"))
        alike = [one for one in left if one["invert"] == left[0]["invert"]]
        # Here `invert` is the network's ink colour. Centring handles either background.
        inks = [one | {"invert": ink} for ink in (False, True) for one in alike]
        scores = [tried.score(tried.outputs(self._whole(one))) for one in inks]
        fitting = [
            inks[i]
            for i in trials.unbeaten(scores)
            if scores[i].error.mean() <= _MOST_ERRORS_OF_A_DIGIT_MODEL
        ]
        if not fitting:
            return []
        digits = self._open("digits", invert=self._whole(fitting[0]).inverts)
        self._glyphs = digits._native.glyph_frame()
        if len(alike) > 1:
            self._evidence.append("its answers on the built-in digits")
        return [one for one in alike if scaling_of(one) in map(scaling_of, fitting)]

    def _fitting_data(self, left: list[Candidate]) -> list[Candidate]:
        """The candidates that fit the labelled images. If there are none, a warning says why."""
        if not isinstance(source := self._options["data"], str | os.PathLike):
            raise OptionError("data takes the path of labelled images")
        data = self._open(source, objective=self._network.objective, skip_bad_files=True)
        found = data.classes or data.target_names
        tried = trials.Trials(self._unprepared(), data)
        places = self._places_by_name(found, os.fspath(source))
        tried.renumber(places or range(len(found)))
        outputs = [tried.outputs(self._whole(candidate)) for candidate in left]
        scores = [tried.score(one) for one in outputs]
        is_unnamed = _are_numbers(self._names) or self._names == ["y"]
        names = found if is_unnamed and not places else self._names
        if 1 < len(found) == len(names) <= len(tried) // 4:
            # The wrong order may make up for a wrong polarity, or for swapped colours.
            is_usual = [
                bool(places) or all(one.get(key) == left[0].get(key) for key in ("invert", "bgr"))
                for one in left
            ]
            if (order := tried.better_order(outputs, is_usual)) is not None:
                listed = ",".join(names[place] for place in np.argsort(order))
                warn(
                    f"{self._network.origin} fits {source} at least as well with its outputs in "
                    "another order, so nothing is taken from it; if that is right, add "
                    f"class_names={listed!r}"
                )
                return []
        fitting = [i for i in trials.unbeaten(scores) if tried.beats_guessing(scores[i])]
        if not fitting:
            fix = "leave out the options for pixels" if scaling_of(self._options) else "give more"
            warn(
                f"{self._network.origin} does not clearly beat guessing on {len(tried)} images of "
                f"{source}; {fix}, or check the order of class_names"
            )
            return []
        self._names = names
        right = f" ({1 - scores[fitting[0]].error.mean():.0%} right)"
        self._evidence = [f"{len(tried)} images of {source}{right * bool(data.classes)}"]
        return [left[i] for i in fitting]

    def _places_by_name(self, found: list[str], source: str) -> list[int]:
        """Each class's or target's output index. Empty if one side has no names to match."""
        names = [name.casefold() for name in self._names]
        is_complete = len(found) == len(names)
        if all(name.casefold() in names for name in found) and (
            is_complete or self._network.objective == "classification"
        ):
            return [names.index(name.casefold()) for name in found]
        if is_complete and (_are_numbers(names) or _are_numbers(found) or len(names) == 1):
            return []
        raise InputError(
            f"{source} has {', '.join(found[:12])}, but {self._network.origin} has "
            f"{', '.join(self._names[:12])}; name its outputs in order with class_names"
        )


def _are_numbers(names: list[str]) -> bool:
    return names == [str(number) for number in range(len(names))]
