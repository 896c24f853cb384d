"""Where this installation has its parts."""

import functools
import os
import sys
from pathlib import Path

#: The command line. It also tries GPU libraries for the module, where a crash does no harm.
PROGRAM = (
    Path(__file__).absolute().parent / "bin" / ("convlet.exe" if os.name == "nt" else "convlet")
)


@functools.cache
def gpu_library_folders() -> list[Path]:
    """This Python's own cuDNN, if it has one.

    PyTorch loads that one, and a second cuDNN in the process would get parts of the first.
    """
    sites = [Path(folder) for folder in sys.path if Path(folder).is_absolute()]
    if os.name == "nt":
        return [site for site in sites if any(site.glob("torch/lib/cudnn64_*.dll"))][:1]
    return [site / "nvidia" for site in sites if any(site.glob("nvidia/*/lib/libcudnn.so*"))][:1]
