"""Decides how a foreign network's images are prepared, and what of that is only assumed.

A candidate is a set of the options of `load`, such as {"pixel_range": "0,1", "bgr": False}. Each
source of evidence rules some out. The first that is left is taken, and an option on which those
that are left differ is only assumed.
"""

from __future__ import annotations

import itertools
import os
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from convlet import _core
from convlet.dataset import Dataset
from convlet.errors import ConvletWarning, InputError, OptionError, warn
from convlet.importers import pixels, trials
from convlet.importers.batch_norm_evidence import InputStatistics
from convlet.importers.graph import Network
from convlet.importers.pixels import PixelMap

Candidate = dict[str, Any]

_SCALING = ("preprocess", "pixel_range", "mean", "std")
#: The more usual come first.
_RANGES = [{"pixel_range": "0,1"}, {"pixel_range": "0,255"}, {"pixel_range": "-1,1"}]
_BY_CHANNELS = {
    1: [{"mean": "0.1307", "std": "0.3081"}],  # MNIST's
    3: [{"preprocess": "torch"}, {"preprocess": "caffe"}],
}
_MOST_ERRORS_OF_A_DIGIT_MODEL = 0.2


@dataclass
class Subject:
    """A network whose input is to be prepared."""

    shape: tuple[int, int, int]
    names: list[str]  #: of its outputs. Labelled images may replace mere numbers
    own: PixelMap  #: the arithmetic that its graph starts with
    statistics: InputStatistics | None = None
    can_swap_channels: bool = True


@dataclass
class Preparation:
    options: Candidate
    expected: PixelMap  #: from Convlet's pixels to the foreign network's input
    evidence: str = ""  #: what the choice follows
    assumed: dict[str, str] = field(default_factory=dict)
    glyphs: dict[str, Any] | None = None


def as_text(value: Any) -> str:
    """As a user would type it."""
    if isinstance(value, bool | str):
        return str(value).lower().strip()
    return ",".join(str(number).removesuffix(".0") for number in np.ravel(value))


def as_keywords(options: Mapping[str, str]) -> str:
    return " ".join(
        f"{key}={text.title() if text in ('true', 'false') else repr(text)}"
        for key, text in options.items()
    )


def decide(
    network: Network,
    subject: Subject,
    unprepared: Callable[[], _core.Model],
    options: Mapping[str, Any],
) -> Preparation:
    """`unprepared` makes a model that takes its input as it is given, after `subject.own`."""
    if not network.is_table:
        return _Decision(network, subject, unprepared, options).preparation()
    if unused := options.keys() & {"data", "bgr", "invert"}:
        raise OptionError(f"{network.origin} takes rows, and no images; leave out {min(unused)}=")
    return Preparation({}, pixels.expected_input(options, subject.shape[0]))


def _range_of_graph(own: PixelMap) -> Candidate:
    # No network wants its inputs a twentieth wide, or centred on -20.
    if (abs(own.factor) < 0.05).all() or (abs(own.shift / own.factor) > 20).all():
        return {"pixel_range": "0,255"}
    mean = -own.shift / own.factor
    return {"pixel_range": "0,1"} if ((mean > 0) & (mean <= 1)).all() else {}


class _Decision:
    def __init__(
        self,
        network: Network,
        subject: Subject,
        unprepared: Callable[[], _core.Model],
        options: Mapping[str, Any],
    ) -> None:
        self._network = network
        self._subject = subject
        self._unprepared = unprepared
        self._options = options
        self._given = _scaling_of(options)
        self._declared = (
            {"pixel_range": as_text(network.pixel_range)} if network.pixel_range else {}
        )
        self._stated = self._declared or _range_of_graph(subject.own)
        self._candidates = self._all_candidates()
        self._evidence = ["the options"] if self._given else ["the file"] if self._stated else []
        self._glyphs = network.glyphs
        if self._glyphs and subject.own.inverts:
            self._glyphs = self._glyphs | {"dark_ink": not self._glyphs["dark_ink"]}

    def preparation(self) -> Preparation:
        start = self._candidates[0]
        self._expected(start)  # checks the options
        if "data" in self._options:
            self._try_labelled_images(self._options["data"])
        is_settled = bool(self._given or self._stated) and self._candidates[0] is start
        if is_settled:
            del self._candidates[1:]
        elif self._subject.statistics is not None:
            self._weigh_batch_norm(self._subject.statistics)
        self._try_digits()

        chosen = self._candidates[0]
        assumed = {
            key for key in chosen if any(c.get(key) != chosen[key] for c in self._candidates)
        }
        if len(_scalings_of(self._candidates)) > 1:
            assumed |= _scaling_of(chosen).keys()
        if "data" not in self._options and self._subject.shape[0] != 1:
            assumed.discard("invert")  # hardly any network takes photos as negatives
        texts = {key: as_text(chosen[key]) for key in sorted(assumed)}
        chosen = chosen | {key: self._options[key] for key in ("resize", "resample")}
        return Preparation(
            chosen, self._expected(chosen), " and ".join(self._evidence), texts, self._glyphs
        )

    def _all_candidates(self) -> list[Candidate]:
        channels = self._subject.shape[0]
        usual = [*_RANGES, *_BY_CHANNELS.get(channels, [])]
        scalings = (
            [self._stated, *(s for s in usual if s != self._stated)] if self._stated else usual
        )
        if self._given:
            # A mean or a std alone applies to the range that the file states.
            has_range = self._given.keys() & {"preprocess", "pixel_range"}
            scalings = [self._given if has_range else self._declared | self._given]
        candidates: list[Candidate] = []
        for invert, swaps, scaling in itertools.product((False, True), (False, True), scalings):
            candidate: Candidate = {**scaling, "invert": invert}
            if channels == 3 and self._subject.can_swap_channels:
                candidate["bgr"] = swaps != (scaling.get("preprocess") == "caffe")
            candidate |= {
                key: self._options[key] for key in self._options.keys() & {"bgr", "invert"}
            }
            if candidate not in candidates:
                candidates.append(candidate)
        return candidates

    def _expected(self, candidate: Candidate) -> PixelMap:
        return pixels.expected_input(candidate, self._subject.shape[0])

    def _whole(self, candidate: Candidate) -> PixelMap:
        return self._expected(candidate).then(self._subject.own)

    def _keep(self, kept: list[Candidate], evidence: str) -> None:
        if _scalings_of(kept) != _scalings_of(self._candidates):
            self._evidence.append(evidence)
        self._candidates = kept

    def _open(self, source: Any, **options: Any) -> Dataset:
        resizing = {key: self._options[key] for key in ("resize", "resample")}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* which are converted to", ConvletWarning)
            return Dataset.open(
                source, input_shape=self._subject.shape, quiet=True, **resizing, **options
            )

    def _weigh_batch_norm(self, statistics: InputStatistics) -> None:
        def oddness(candidate: Candidate) -> float:
            """Inverting only mirrors the mean, so the first of two such candidates stays first."""
            return round(statistics.oddness(self._whole(candidate)), 6)

        possible = [one for one in self._candidates if oddness(one) < np.inf]
        if possible and possible[0] is not self._candidates[0]:
            possible.sort(key=oddness)
        if possible:
            self._keep(possible, "the statistics of its first batch norm")

    def _try_labelled_images(self, source: Any) -> None:
        if not isinstance(source, str | os.PathLike):
            raise OptionError("data takes the path of labelled images")
        data = self._open(source, objective=self._network.objective)
        tried = trials.Trials(self._unprepared(), data)
        tried.renumber(self._places_of(data.classes or data.target_names, os.fspath(source)))
        scores = [tried.score(self._whole(candidate)) for candidate in self._candidates]
        places = [i for i in trials.unbeaten(scores) if tried.beats_guessing(scores[i])]
        if not places:
            warn(
                f"{self._network.origin} does not clearly beat guessing on {len(tried)} images of "
                f"{source}, however they are prepared; give more images, or check the order of "
                "class_names"
            )
            return
        error = scores[places[0]].error.mean()
        figure = f" ({1 - error:.0%} right)" * (self._network.objective != "regression")
        self._candidates = [self._candidates[i] for i in places]
        self._evidence = [f"{len(tried)} images of {source}{figure}"]

    def _places_of(self, found: list[str], source: str) -> list[int]:
        """Classes with no names take the data's, in their order."""
        subject = self._subject
        names = [name.casefold() for name in subject.names]
        if all(name.casefold() in names for name in found) and (
            self._network.objective == "classification" or len(found) == len(names)
        ):
            return [names.index(name.casefold()) for name in found]
        is_numbered, has_names = _are_numbers(found), not _are_numbers(subject.names)
        if len(found) != len(names) or (has_names and not is_numbered and len(names) > 1):
            raise InputError(
                f"{source} has {', '.join(found[:12])}, but {self._network.origin} has "
                f"{', '.join(subject.names[:12])}; name its outputs in order with class_names"
            )
        if not has_names and not is_numbered:
            subject.names = found
        return list(range(len(found)))

    def _try_digits(self) -> None:
        """A network that reads the built-in digits gets their frame, for centring drawings."""
        subject = self._subject
        channels, *sides = subject.shape
        is_small = channels == 1 and min(sides) >= 16 and max(sides) <= 128
        if (
            self._glyphs
            or not is_small
            or self._network.objective != "classification"
            or len(subject.names) != 10
        ):
            return
        tried = trials.Trials(self._unprepared(), self._open("digits"))
        # Here `invert` stands for the ink that the network takes. Centring reads any paper.
        invert = self._candidates[0]["invert"]
        alike = [one for one in self._candidates if one["invert"] == invert]
        inks = [one | {"invert": ink} for ink in (False, True) for one in alike]
        scores = [tried.score(self._whole(one)) for one in inks]
        fitting = [
            inks[i]
            for i in trials.unbeaten(scores)
            if scores[i].error.mean() <= _MOST_ERRORS_OF_A_DIGIT_MODEL
        ]
        if not fitting:
            return
        scalings = [_scaling_of(one) for one in fitting]
        kept = [one for one in alike if _scaling_of(one) in scalings]
        self._keep(kept, "its answers on the built-in digits")
        digits = self._open("digits", invert=self._whole(fitting[0]).inverts)
        self._glyphs = digits._native.glyph_frame()


def _scaling_of(candidate: Mapping[str, Any]) -> dict[str, str]:
    return {key: as_text(candidate[key]) for key in _SCALING if key in candidate}


def _scalings_of(candidates: list[Candidate]) -> set[str]:
    return {str(_scaling_of(one)) for one in candidates}


def _are_numbers(names: list[str]) -> bool:
    return names == [str(number) for number in range(len(names))]
