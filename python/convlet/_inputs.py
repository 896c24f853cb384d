"""Turns what a caller gives `predict` into the list of inputs that the native module takes."""

from os import PathLike
from typing import Any

import numpy as np

from convlet import _core
from convlet._arrays import ArrayLike, as_array, as_inputs
from convlet._memory import is_frame, table_of, table_of_rows
from convlet._progress import Listener
from convlet.dataset import Dataset
from convlet.results import Predictions


def inputs_for(model: _core.Model, inputs: ArrayLike, channels_first: bool) -> list[Any]:
    if isinstance(inputs, Dataset):
        return [inputs._native]
    if is_frame(inputs) and any(model.columns()):
        return [table_of(inputs)]
    # Images are float32, and a table's numbers may need more digits.
    is_list = (
        isinstance(inputs, list | tuple) and inputs and not isinstance(inputs[0], str | PathLike)
    )
    if model.columns() and (is_list or hasattr(inputs, "shape")):
        rows = np.atleast_2d(as_array(inputs))
        if rows.dtype.kind in "uifO" and rows.size and rows.shape[1:] == (len(model.columns()),):
            return [table_of_rows(rows)]
    return as_inputs(inputs, channels_first, model.shape(), model.objective() == "segmentation")


def predict_quietly(model: _core.Model, images: ArrayLike, **options: object) -> Predictions:
    """For the importers, which check a network before it becomes a Model."""
    predictor = _core.Predictor(model, options, Listener(quiet=True))
    return predictor.predict(inputs_for(model, images, False))
