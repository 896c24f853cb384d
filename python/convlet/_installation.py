"""Where this installation has its parts."""

import functools
import sys
from pathlib import Path

#: The command line. It also tries GPU libraries for the module, where a crash does no harm.
PROGRAM = Path(__file__).absolute().parent / "bin" / "convlet"


@functools.cache
def gpu_library_folders() -> list[Path]:
    """This Python's own cuDNN, if it has one.

    PyTorch loads that one, and a second cuDNN in the process would get parts of the first.
    """
    folders = (Path(folder) / "nvidia" for folder in sys.path if Path(folder).is_absolute())
    return [folder for folder in folders if any(folder.glob("*/lib/libcudnn.so*"))][:1]
