"""Callers that know only an ONNX file, against `predict`; and the filters against their makers."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from PIL import Image, ImageOps

MODEL = "conv(6,3) tanh flatten dropout(0.2) dense"
PILLOW = ["nearest", "bilinear", "bicubic", "lanczos"]
#: (height, width): smaller and larger than the model's input, and as large on one side.
SIZES = [(5, 9), (12, 31), (47, 40), (120, 213), (12, 14)]


def noise(height, width, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


def train(convlet, flags="", channels=3):
    rng = np.random.default_rng(0)
    y = np.arange(240) % 3
    x = (rng.integers(0, 200, (240, 12, 14, channels)) + 20 * y[:, None, None, None]).astype("u1")
    np.savez("set.npz", x_train=x[:120], y_train=y[:120], x_val=x[120:], y_val=y[120:])
    convlet(f"train set.npz --epochs 3 --normalize -o m.safetensors {flags}", "--model", MODEL)


def predicted(convlet, *paths, key="probabilities"):
    return [row[key] for row in convlet("predict m.safetensors", *paths)["predictions"]]


def opened():
    onnx.checker.check_model("m.onnx", full_check=True)
    session = onnxruntime.InferenceSession("m.onnx")
    stored = session.get_modelmeta().custom_metadata_map
    keys = stored.keys() - {"model", "input_shape"}
    return session, {key: json.loads(stored[key]) for key in keys}


def with_pillow(image, size, resize, resample):
    size, how = tuple(size[::-1]), Image.Resampling[resample.upper()]
    return ImageOps.fit(image, size, how) if resize == "crop" else image.resize(size, how)


def obeying(steps, path):
    image = Image.open(path).convert({"RGB": "RGB", "grey": "L"}[steps["channels"]])
    image = with_pillow(image, steps["size"], steps["resize"], steps["resample"])
    x = np.atleast_3d(image) / 255 * np.ptp(steps["pixel_range"]) + steps["pixel_range"][0]
    x = ((1 - x if steps["invert"] else x) - steps["mean"]) / steps["std"]
    return x.transpose(2, 0, 1)[None].astype(steps["dtype"])


def converted(convlet, flags):
    convlet(f"data set --input-shape 3x12x14 --export out.npz {flags}")
    return np.load("out.npz")["x_train"].astype(int)


@pytest.fixture
def files(run_convlet):
    paths = []
    for number, size in enumerate(SIZES * 2):
        paths.append(f"set/{number // len(SIZES)}/{number}.{'png' if number % 2 else 'jpg'}")
        Path(paths[-1]).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(noise(*size, number)).save(paths[-1])
    return paths


@pytest.mark.parametrize("resize", ["stretch", "crop"])
@pytest.mark.parametrize("resample", PILLOW)
def test_a_filter_is_pillows(convlet, files, resize, resample):
    wanted = [with_pillow(Image.open(path), (12, 14), resize, resample) for path in files]
    difference = converted(convlet, f"--resize {resize} --resample {resample}") - wanted
    assert abs(difference).max() <= (0 if resample == "nearest" else 1)


@pytest.mark.parametrize("orientation", [2, 4, 6, 8])
@pytest.mark.parametrize("resample", PILLOW)
def test_a_turned_jpeg_is_resized_as_the_upright_one(convlet, orientation, resample):
    exif = Image.Exif()
    exif[0x0112] = orientation
    for name in "ab":
        Path("set", name).mkdir(parents=True)
        Image.fromarray(noise(60, 80)).save(f"set/{name}/0.jpg", exif=exif)
    upright = ImageOps.exif_transpose(Image.open("set/a/0.jpg"))
    wanted = with_pillow(upright, (12, 14), "stretch", resample)
    assert abs(converted(convlet, f"--resample {resample}") - wanted).max() <= 1


@pytest.mark.parametrize("resize", ["stretch", "crop"])
def test_the_filter_without_antialiasing_is_pytorchs(convlet, files, resize):
    found = converted(convlet, f"--resize {resize} --resample bilinear-no-antialias")
    for path, ours in zip(files, found, strict=True):
        x = torch.tensor(np.array(Image.open(path))).permute(2, 0, 1)[None].double()
        height, width = x.shape[2:]
        if resize == "crop":
            rows, columns = min(height, width * 12 // 14), min(width, height * 14 // 12)
            x = x.narrow(2, (height - rows) // 2, rows).narrow(3, (width - columns) // 2, columns)
        wanted = torch.nn.functional.interpolate(x, (12, 14), mode="bilinear")[0].permute(1, 2, 0)
        assert abs(ours - wanted.numpy()).max() <= 0.501


@pytest.mark.parametrize(("resize", "channels"), [("stretch", 3), ("crop", 3), ("crop", 1)])
@pytest.mark.parametrize("resample", [*PILLOW, "bilinear-no-antialias"])
def test_raw_input_of_any_size_gives_what_predict_does(convlet, files, resize, channels, resample):
    train(convlet, f"--invert --resize {resize} --resample {resample}", channels)
    steps = convlet("export m.safetensors -o m.onnx --raw-input")["preprocessing"]
    assert steps["pixel_range"] == [0, 255] and not steps.keys() & {"size", "resize", "resample"}
    Image.open(files[3]).convert("L").save("grey.png")
    session, _ = opened()
    wanted = predicted(convlet, *files, "grey.png")
    for path, probabilities in zip([*files, "grey.png"], wanted, strict=True):
        batch = np.stack([np.atleast_3d(Image.open(path))] * 2)
        (found,) = session.run(None, {"images": batch})
        np.testing.assert_allclose(found, [probabilities] * 2, atol=2e-3)
    assert np.std(wanted, axis=0).max() > 0.02


@pytest.mark.parametrize(("dtype", "factor"), [("uint16", 200), ("float32", -7.5)])
def test_raw_input_keeps_deep_pixels_and_measurements(convlet, dtype, factor):
    x = (noise(12 * 30, 14).reshape(30, 12, 14, 3).astype(float) * factor).astype(dtype)
    np.savez("set.npz", x_train=x, y_train=np.arange(30) % 2)
    convlet("train set.npz --epochs 2 -o m.safetensors", "--model", MODEL)
    assert convlet("export m.safetensors -o m.onnx --raw-input")["preprocessing"]["dtype"] == dtype
    np.save("larger.npy", larger := x.reshape(5, 24, 42, 3))
    (found,) = opened()[0].run(None, {"images": larger})
    np.testing.assert_allclose(found, predicted(convlet, "larger.npy"), atol=1e-3)


@pytest.mark.parametrize("channels", [1, 3])
def test_a_caller_that_obeys_the_metadata_gets_what_predict_does(convlet, files, channels):
    train(convlet, "--invert --resize crop --resample lanczos", channels)
    calibration = convlet("calibrate m.safetensors set.npz")
    convlet("export m.safetensors -o m.onnx")
    session, metadata = opened()
    rules = metadata["calibration"]
    assert rules["min_probability"] == calibration["min_probability"]
    rows = convlet("predict m.safetensors", *files)["predictions"]
    for path, row in zip(files, rows, strict=True):
        (found,) = session.run(None, {"images": obeying(metadata["preprocessing"], path)})[0]
        found = torch.softmax(torch.tensor(found).log() / rules["temperature"], 0).numpy()
        np.testing.assert_allclose(found, row["probabilities"], atol=2e-3)
        chosen = (found >= rules["min_probability"]) | (found == found.max())
        assert set(np.array(metadata["classes"])[chosen]) == set(map(str, row["prediction_set"]))


def test_a_caller_can_decode_a_draft_as_the_metadata_says(convlet, files):
    train(convlet, "--resample draft")
    convlet("export m.safetensors -o m.onnx --raw-input")
    session, metadata = opened()
    image = Image.open(files[8])
    image.draft(None, tuple(metadata["preprocessing"]["jpeg_draft"][::-1]))
    assert image.size == (54, 30)
    (found,) = session.run(None, {"images": np.asarray(image)[None]})
    np.testing.assert_allclose(found, predicted(convlet, files[8]), atol=2e-3)


def test_a_tables_caller_fills_gaps_and_keeps_every_digit(convlet, refusal):
    rng = np.random.default_rng(0)
    meter, size = 1.7e9 + rng.uniform(0, 50, 300), rng.normal(5, 1, 300)
    cost = (meter - 1.7e9) / 10 + size
    lines = [f"{m:.3f},{s:.3f},{c:.3f}" for m, s, c in zip(meter, size, cost, strict=True)]
    Path("set.csv").write_text("\n".join(["meter,size,cost", *lines]))
    convlet("train set.csv --target cost --epochs 20 -o m.safetensors")
    convlet("export m.safetensors -o m.onnx")
    session, metadata = opened()
    columns = metadata["data_spec"]["table"]["columns"]
    assert metadata["objective"] == {"kind": "regression"} and "offset" not in columns[0]
    Path("new.csv").write_text("meter,size\n1700000010.5,4\n1700000040.5,\n")
    rows = [[1700000010.5, 4], [1700000040.5, columns[1]["fill"]]]
    mean, _ = session.run(None, {"rows": np.array(rows, metadata["preprocessing"]["dtype"])})
    wanted = predicted(convlet, "new.csv", "--mc-samples", "0", key="mean")
    np.testing.assert_allclose(mean.ravel(), np.ravel(wanted), atol=1e-3)
    assert "leave out --raw-input" in refusal("export m.safetensors --raw-input")


def test_the_export_of_a_digit_model_says_how_to_centre(run_convlet, convlet):
    convlet("train digits --epochs 1 --invert -o m.safetensors", "--model", "flatten dense")
    assert "centres drawings" in run_convlet("export m.safetensors -o m.onnx").stderr
    steps = opened()[1]["preprocessing"]
    assert steps["centring"]["size"] == 20 and not steps["centring"]["dark_ink"]
    assert steps["background"] == "dark"


def test_the_caller_in_the_docs_runs(convlet):
    page = (Path(__file__).parents[2] / "docs/reference/onnx.md").read_text()
    (script,) = re.findall(r"```python\n(.*?)```", page, re.S)
    assert len(script.splitlines()) <= 10
    train(convlet)
    convlet("export m.safetensors -o model.onnx --raw-input")
    Image.fromarray(noise(300, 400)).save("photo.jpg")
    name, confidence = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    (row,) = convlet("predict m.safetensors photo.jpg")["predictions"]
    assert name == str(row["class"])
    assert float(confidence) == pytest.approx(row["confidence"], abs=1e-3)
