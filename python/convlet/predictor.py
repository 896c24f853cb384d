from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from convlet import _core
from convlet._arrays import ArrayLike
from convlet._inputs import inputs_for
from convlet._memory import Table, as_frame, is_frame, memory_of
from convlet._model_files import open_model
from convlet._progress import Listener
from convlet.dataset import Dataset, opened, reading_of
from convlet.options import Keyword, Strategy, given
from convlet.results import Device, Predictions

if TYPE_CHECKING:
    from convlet.model import Model

#: Options of a Dataset that are ignored here, because the trained model fixes them.
OF_THE_MODEL = "input_shape", "resize", "resample", "objective"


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
        **options: Keyword,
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
        inputs = as_frame(inputs) if any(self._model.columns()) else inputs
        # Only a Dataset can be matched with the model's record of held-out images.
        if isinstance(inputs, np.ndarray) and self._split in ("train", "validation"):
            memory = memory_of({"train": (inputs, None, None)}, channels_first)
            reading: dict[str, Any] = {"input_shape": self._model.shape()}
            if self._model.objective() == "segmentation":  # so that the images stay whole
                reading["objective"] = "segmentation"
            inputs = opened(memory, reading)
        if isinstance(inputs, Dataset) and not self._report:
            images: Any = inputs._native
        else:
            images = inputs_for(self._model, inputs, channels_first)
        with self._lock, self._listener:
            result = self._native.predict(images)
        if is_frame(inputs) and self._split and result.inputs:
            places = [int(name[name.rindex("[") + 1 : -1]) for name in result.inputs]
            result.inputs = [str(label) for label in inputs.index[places]]
        elif is_frame(inputs):
            rows = inputs.index if result.selected is None else inputs.index[result.selected]
            result.inputs = [str(label) for label in rows] if len(rows) == len(result) else None
        elif isinstance(images, list) and isinstance(images[0], Table):
            result.inputs = None
        return result

    __call__ = predict


def run_options(options: Mapping[str, Any], data: object = None) -> dict[str, Any]:
    """The options for the native module. They override those that `data` was opened with."""
    result = given(options)
    if "ensemble" in result:
        members = result["ensemble"]
        members = members if isinstance(members, list | tuple) else [members]
        result["ensemble"] = [getattr(m, "_native", None) or open_model(m, {}) for m in members]
    return reading_of(data, OF_THE_MODEL) | result
