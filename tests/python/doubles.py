"""Installs the GPU doubles of tests/gpu under the real libraries' names, on Linux or Windows."""

import json
import os
import shutil
from pathlib import Path

import pytest

WINDOWS = os.name == "nt"
DRIVER = "nvcuda.dll" if WINDOWS else "libcuda.so.1"
_PARTS = {
    ("cudnn", 8): "cudnn_ops_infer cudnn_ops_train cudnn_cnn_infer cudnn_cnn_train",
    ("cudnn", 9): "cudnn_graph cudnn_ops cudnn_cnn cudnn_heuristic cudnn_engines_precompiled "
    "cudnn_engines_runtime_compiled",
}


def built(name):
    folder = os.environ.get("CONVLET_DOUBLES") or Path(os.environ["CONVLET"]).parent / "tests/gpu"
    if not (Path(folder) / DRIVER).exists():
        pytest.skip("the GPU doubles are not built")
    own_name = {"driver": DRIVER, "zlibwapi": "zlibwapi.dll"}.get(name)
    return Path(folder) / (own_name or f"libdouble_{name}.{'dll' if WINDOWS else 'so'}")


def file_name(library, major):
    return f"{library}64_{major}.dll" if WINDOWS else f"lib{library}.so.{major}"


def install(folder="gpu", *, driver=True, **majors):
    """As in install(cublas=13, cudnn=9). Returns the variables that make Convlet use only these."""
    (folder := Path(folder).absolute()).mkdir(parents=True, exist_ok=True)
    if driver:
        shutil.copy(built("driver"), folder / DRIVER)
    for library, major in majors.items():
        shutil.copy(built(library), folder / file_name(library, major))
        for part in _PARTS.get((library, major), "cublasLt").split():
            shutil.copy(built("part"), folder / file_name(part, major))
    return {"CONVLET_CUDA_PATH": str(folder), "XDG_CACHE_HOME": str(Path("cache").absolute())}


def counts():
    """The calls of the last process that loaded the driver."""
    return json.loads(Path("counts.json").read_text())
