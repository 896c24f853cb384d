"""Convlet trains small CNNs and tells how sure they are.

>>> import convlet
>>> data = convlet.Dataset.open("digits")  # or a folder, or Dataset.from_arrays(x, y)
>>> model = convlet.Model("small-cnn", data)  # or convlet.load("keras_model.h5")
>>> history = convlet.train(model, data, epochs=3)
>>> result = model.predict(data, mc_samples=50)
>>> result.probabilities, result.mutual_information
"""

from convlet import _core, options, results
from convlet.dataset import Dataset
from convlet.diagnosis import doctor
from convlet.errors import (
    ConvletWarning,
    DeviceError,
    DivergedError,
    Error,
    FileError,
    InputError,
    MissingPackageError,
    OptionError,
    OutOfMemoryError,
    UnsupportedError,
)
from convlet.loading import from_torch, import_data, load
from convlet.model import Model
from convlet.predictor import Predictor
from convlet.training import audit, train

__version__: str = _core.version

__all__ = [
    "ConvletWarning",
    "Dataset",
    "DeviceError",
    "DivergedError",
    "Error",
    "FileError",
    "InputError",
    "MissingPackageError",
    "Model",
    "OptionError",
    "OutOfMemoryError",
    "Predictor",
    "UnsupportedError",
    "audit",
    "doctor",
    "from_torch",
    "import_data",
    "load",
    "options",
    "results",
    "train",
]
