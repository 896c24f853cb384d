"""What Convlet raises. A message names the file or the option, the cause and the fix."""

import os
import sys
import warnings
from types import FrameType


class Error(Exception):
    """The base class of Convlet's errors."""

    #: The keyword that is at fault or would help, if there is one.
    option: str | None = None


class InputError(Error, ValueError):
    """Data, model text or a model file is wrong, or does not suit the call."""


class UnsupportedError(InputError):
    """A foreign model has parts that Convlet cannot compute exactly. All are listed."""


class OptionError(Error, ValueError):
    """An option's value is out of range, or does not go with another."""


class FileError(Error, OSError):
    """A file or a download cannot be read or written."""


class OutOfMemoryError(Error, MemoryError):
    """The work fits neither the machine nor `memory_limit`."""


class DeviceError(Error, RuntimeError):
    """A GPU or one of its libraries failed."""


class DivergedError(Error, ArithmeticError):
    """The loss stopped being finite. The model has the weights of the last good epoch."""


class MissingPackageError(Error, ImportError):
    """An importer needs a library that `pip install "convlet[all]"` adds."""


class ConvletWarning(UserWarning):
    """Something that the command line prints as a warning."""


def warn(message: str) -> None:
    """Attributes the warning to the nearest caller outside this package."""
    package = os.path.dirname(__file__) + os.sep
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, ConvletWarning, stacklevel=level)
