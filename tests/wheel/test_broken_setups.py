"""The set-ups that stop TensorFlow, through the command and the module, on the GPU doubles."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from user import result_of, run, write_photos

import doubles  # isort: skip

on_windows = pytest.mark.skipif(not doubles.WINDOWS, reason="this is a fault of Windows")
MX130 = "sm=50,cuda=11020,cublas=11,cudnn=80100,workspace=196,free=1650"
LAYERS = "conv(4,3) relu flatten dropout(0.2) dense"


def trains_on(photos, variables, card=""):
    """The rung and the reason, which must be the same in the command and in Python."""
    variables |= {"CONVLET_DOUBLE": card, "CONVLET_LONG_JOBS": "1"}
    flags = ["--model", LAYERS, "--input-shape", "3x12x12", "--epochs", 1]
    result = result_of("train", photos, *flags, **variables)
    script = f"""import convlet, json
device = convlet.train({LAYERS!r}, {photos!r}, input_shape="3x12x12", epochs=1, quiet=True).device
print(json.dumps([device.rung, device.reason]))"""
    said = subprocess.check_output([sys.executable, "-c", script], env=os.environ | variables)
    assert json.loads(said) == [result["rung"], result["device_reason"]]
    return result["rung"], result["device_reason"], run("doctor", **variables).stdout


def test_a_driver_with_no_toolkit(photos):
    rung, reason, doctor = trains_on(photos, doubles.install(), "sm=75,cuda=12040")
    assert rung == "driver" and "cuBLAS was not found" in reason
    assert "pip install --upgrade nvidia-cudnn-cu12 " in doctor


def test_a_cudnn_that_aborts_with_error_1455(photos):
    rung, reason, doctor = trains_on(
        photos, doubles.install(cublas=11, cudnn=8), MX130 + ",cudnn_fault=4"
    )
    assert rung == "cublas" and "1455" in reason
    assert "paging file is too small" in doctor


def test_a_cudnn_too_new_for_the_card_and_a_quoted_variable(photos):
    variables = doubles.install("My Toolkit", cublas=12, cudnn=9)
    variables["CONVLET_CUDA_PATH"] = f'"{variables["CONVLET_CUDA_PATH"]}" '
    rung, reason, _ = trains_on(photos, variables, "sm=61,cublas=12")
    assert rung == "cublas" and "no longer supports this card" in reason


@on_windows
def test_a_missing_dll_and_one_that_the_paging_file_cannot_hold(photos):
    variables = doubles.install(cublas=11, cudnn=8)
    shutil.copy(doubles.built("greedy"), "gpu/cudnn_cnn_infer64_8.dll")
    rung, reason, doctor = trains_on(photos, variables, MX130)
    assert rung == "cublas" and "needs zlibwapi.dll, which is missing" in reason
    assert "put one beside it" in doctor

    shutil.copy(doubles.built("zlibwapi"), "gpu")
    rung, reason, doctor = trains_on(photos, variables, MX130)
    assert rung == "cublas" and "error 1455" in reason
    assert "paging file is too small" in doctor


def test_six_million_parameters_are_fine_tuned_and_sampled_on_a_2_gb_card():
    imported = result_of(
        "import", os.environ["CONVLET_LARGE_KERAS_FILE"], "-o", "keras", "--pixel-range", "0,1"
    )
    assert 6e6 < imported["parameters"] < 6.1e6
    variables = doubles.install(cublas=11, cudnn=8)

    def on_card(*words, settings=""):
        result = result_of(*words, "--device", "cuda", CONVLET_DOUBLE=MX130 + settings, **variables)
        assert result["rung"] == "cudnn" and "given up" not in result["device_reason"]
        print(words[0], f"took {doubles.counts()['peak_bytes'] >> 20} MiB", result["memory_note"])
        assert doubles.counts()["peak_bytes"] < 1650 << 20
        return result

    # The doubles are slow, so the numbers are checked on a few photos, and the memory on many.
    flags = (
        "--weights keras --freeze batchnorm --epochs 1 --validation-split 0 --optimizer sgd".split()
    )
    few = write_photos("мало", each=1, side=224)
    on_card("train", few, *flags, "--lr", 1e-4, "-o", "card")
    result_of("train", few, *flags, "--lr", 1e-4, "-o", "cpu", "--device", "cpu")
    actual = on_card("predict", "card", few, "--mc-samples", 20)["predictions"]
    expected = result_of("predict", "cpu", few, "--mc-samples", 20, "--device", "cpu")[
        "predictions"
    ]
    for key in "probabilities", "std":
        np.testing.assert_allclose(
            *([row[key] for row in rows] for rows in (actual, expected)), atol=1e-3
        )
    assert actual[0]["std"] > 0.01
    assert Path("card").read_bytes() != Path("keras").read_bytes()

    many = write_photos("много", each=64, side=224)
    on_card("train", many, *flags[:-2], "--batch-size", 64, "-o", "idle", settings=",idle=1")
    on_card(
        "predict", "card", many, "--mc-samples", 50, "--save-samples", "all.npy", settings=",idle=1"
    )
