"""A first hour with the wheel, on Linux or Windows."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from user import CLASSES, KERAS_FILE, in_own_console, result_of, run

import convlet


def test_python_and_the_commands_train_alike():
    convlet.train("mlp", "digits", epochs=1, quiet=True).model.save("python")
    flags = "train digits --model mlp --epochs 1 --quiet -o".split()
    result_of(*flags, "command")
    subprocess.run([sys.executable, "-m", "convlet", *flags, "as a module"], check=True)
    assert (
        Path("python").read_bytes()
        == Path("command").read_bytes()
        == Path("as a module").read_bytes()
    )
    assert "CPU-only" not in run("doctor").stdout


def test_keras_and_onnx_files_give_their_frameworks_outputs():
    for path in KERAS_FILE, KERAS_FILE.with_name("gated.onnx"):
        expected = np.load(path.with_suffix(".npz"))
        model = convlet.load(shutil.copy(path, "модель" + path.suffix), pixel_range=(0, 255))
        actual = model.predict(expected["x"], mc_samples=0).probabilities
        np.testing.assert_allclose(actual, expected["y"], atol=1e-4)


def test_a_keras_model_is_imported_fine_tuned_and_reported_on(photos):
    refused = run("predict", shutil.copy(KERAS_FILE, "моя модель.h5"), photos).stderr
    assert 'convlet import "моя модель.h5" -o' in refused.replace("'", '"')
    assert "saved   старая" in run("import", "моя модель.h5", "-o", "старая.safetensors").stdout
    photo = Path(photos, CLASSES[0], "фото 0.jpg")
    [row] = result_of("predict", "старая.safetensors", photo, "--mc-samples", 30)["predictions"]
    assert row["std"] > 0

    # This file's weights are random, so they need more than the learning rate for fine-tuning.
    flags = "--weights старая.safetensors --epochs 40 --lr 0.03 -o новая.safetensors".split()
    result_of("train", photos, *flags)
    assert convlet.load("новая.safetensors").classes == CLASSES
    flags = "--split all --mc-samples 10 --report отчёт.html".split()
    assert result_of("evaluate", "новая.safetensors", photos, *flags)["accuracy"] > 0.7
    page = Path("отчёт.html").read_text(encoding="utf-8")
    assert "<svg" in page and CLASSES[1] in page


@pytest.mark.parametrize("kind", ["folder", "zip", "gztar"])
def test_python_reads_and_writes_any_script(photos, kind):
    source = photos if kind == "folder" else shutil.make_archive("архив", kind, photos)
    model = convlet.train(
        convlet.load(KERAS_FILE), source, epochs=2, quiet=True, output="модель"
    ).model
    assert model.classes == CLASSES
    model.evaluate(source, split="all", report="отчёт.html")
    assert CLASSES[0] in Path("отчёт.html").read_text(encoding="utf-8")
    assert any(Path("кэш/convlet").iterdir())  # a variable that was set after Python started
    with pytest.raises(convlet.Error, match="нет такого"):
        convlet.load("нет такого.safetensors")


LAYERS = "conv(8,3,stride=2) relu flatten dropout(0.2) dense"
FLAGS = ["train", "digits", "--model", LAYERS, "--epochs", "30", "--batch-size", "4", "-o"]
CALL = f"""import convlet
convlet.train({LAYERS!r}, "digits", epochs=30, batch_size=4, output="stopped")"""


@pytest.mark.parametrize(
    "command",
    [
        ["convlet", *FLAGS, "stopped"],
        [sys.executable, "-m", "convlet", *FLAGS, "stopped"],
        [sys.executable, "-c", CALL],
    ],
    ids=["command", "module", "call"],
)
def test_ctrl_c_stops_a_run_that_then_resumes(command):
    said = in_own_console(f"""
import os, signal, subprocess, time
signal.signal(signal.SIGINT, lambda *_: None)
training = subprocess.Popen({command!r}, stderr=subprocess.PIPE, encoding="utf-8")
while not os.path.exists("stopped.checkpoint") and training.poll() is None:
    time.sleep(0.01)
os.kill(0, signal.CTRL_C_EVENT if os.name == "nt" else signal.SIGINT)
print(training.communicate()[1], "status", training.returncode)
""")
    assert "KeyboardInterrupt" in said if "-c" in command else said.endswith("status 130"), said
    assert not Path("stopped").exists()
    result_of(*FLAGS, "stopped", "--resume")
    result_of(*FLAGS, "whole")
    assert Path("stopped").read_bytes() == Path("whole").read_bytes()
