from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from convlet import _core, _frames
from convlet._arrays import ArrayLike, as_inputs
from convlet._progress import Listener
from convlet.dataset import Dataset, reading_of
from convlet.options import PredictOptions, Split, Strategy, given
from convlet.results import Device, Predictions

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from convlet.model import Model

#: What a Dataset was opened with, but a model that exists decides.
OF_THE_MODEL = "input_shape", "resize", "objective"


class Predictor:
    """For many predictions from one model, as on a camera's frames.

    It keeps a copy of the model, the open device and the plan from call to call. The options and
    the results are those of `Model.predict`. Threads take turns.
    """

    def __init__(
        self,
        model: Model,
        *,
        mc_samples: int | None = None,
        unknown: bool = False,
        keep_features: bool = False,
        report: bool = False,
        select: int | None = None,
        strategy: Strategy | None = None,
        quiet: bool = False,
        **options: Unpack[PredictOptions],
    ) -> None:
        own = {"mc_samples": mc_samples, "unknown": unknown, "keep_features": keep_features}
        self._model = model._native
        self._listener = Listener(quiet)
        self._lock = threading.Lock()
        self._report = report
        self._split = options.get("split")
        chosen = run_options(options) | own | {"select": select, "strategy": strategy}
        self._native = _core.Predictor(self._model, chosen | {"report": report}, self._listener)

    @property
    def device(self) -> Device:
        with self._lock:
            return self._native.device()

    def predict(self, inputs: ArrayLike, *, channels_first: bool = False) -> Predictions:
        """Takes what `Model.predict` takes."""
        inputs = _frames.as_frame(inputs) if any(self._model.columns()) else inputs
        if isinstance(inputs, np.ndarray) and self._split in ("train", "validation"):
            inputs = Dataset.from_arrays(inputs, channels_first=channels_first)
        # Only the library's own choice of a split knows which images training held out.
        if (
            isinstance(inputs, Dataset)
            and not self._report
            and (self._split or not isinstance(inputs._source, str))
        ):
            images: Any = inputs._native
        else:
            images = inputs_for(self._model, inputs, channels_first, self._split)
        with self._lock, self._listener:
            result = self._native.predict(images)
        if _frames.is_frame(inputs) and self._split and result.inputs:
            places = [int(name[name.rindex("[") + 1 : -1]) for name in result.inputs]
            result.inputs = [str(label) for label in inputs.index[places]]
        elif _frames.is_frame(inputs):
            rows = inputs.index if result.selected is None else inputs.index[result.selected]
            result.inputs = [str(label) for label in rows] if len(rows) == len(result) else None
        return result

    __call__ = predict


def inputs_for(
    model: _core.Model, inputs: ArrayLike, channels_first: bool, split: Split | None = None
) -> list[Any]:
    if isinstance(inputs, Dataset):
        return inputs._as_inputs(split)
    if _frames.is_frame(inputs) and any(model.columns()):
        return [_frames.as_table(inputs)]
    return as_inputs(inputs, channels_first, model.shape(), model.takes_measurements())


def run_options(options: Mapping[str, Any], data: object = None) -> dict[str, Any]:
    """PredictOptions as the module takes them, over those that `data` was opened with."""
    from convlet.loading import load
    from convlet.model import Model

    result = given(options)
    if "ensemble" in result:
        members = result["ensemble"]
        members = members if isinstance(members, list | tuple) else [members]
        result["ensemble"] = [(m if isinstance(m, Model) else load(m))._native for m in members]
    opened_with = reading_of(data, OF_THE_MODEL) if isinstance(data, Dataset | str) else {}
    return opened_with | result
