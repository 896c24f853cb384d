"""Regression and multi-label models against PyTorch, scikit-learn and ONNX Runtime."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from scipy import special, stats
from sklearn import metrics
from torch import nn

RANDOM = np.random.default_rng(0)
X = RANDOM.integers(0, 256, (150, 7, 9), dtype=np.uint8)
SIGNS = (X[:, :3, :2].mean(2) - 127) / 50
TARGETS = {
    "regression": (SIGNS[:, :2] * [300, 0.1] + [5000, 0]).astype(np.float32),
    "multi-label": (SIGNS + RANDOM.normal(size=SIGNS.shape) > 0).astype(np.float32),
}
LAYERS = "conv(3,3) tanh flatten dropout({}) dense"
EACH = pytest.mark.parametrize("objective", TARGETS)


def save(objective):
    y = TARGETS[objective]
    np.savez("d.npz", x_train=X[:100], y_train=y[:100], x_test=X[100:], y_test=y[100:])
    return y[100:]


def twin(file):
    weights = load_file(file)
    last = nn.Linear(105, len(weights["4.bias"]))
    net = nn.Sequential(nn.Conv2d(1, 3, 3), nn.Tanh(), nn.Flatten(), nn.Identity(), last)
    net.load_state_dict(weights)
    return net


@EACH
def test_losses_and_gradients_are_pytorchs(convlet, objective):
    save(objective)
    model = "--model", LAYERS.format(0)
    assert convlet("train d.npz --epochs 0 -o start", *model)["objective"] == objective
    recipe = "--optimizer sgd --lr 0.1 --schedule constant --validation-split 0 --epochs 5"
    epochs = convlet(f"train d.npz -o end {recipe}", *model)["epochs"]

    net, y = twin("start"), torch.tensor(TARGETS[objective][:100])
    optimizer = torch.optim.SGD(net.parameters(), 0.1)
    for epoch in epochs:
        outputs = net(torch.tensor(X[:100, None]) / 255)
        if objective == "regression":
            noise = nn.functional.softplus(outputs[:, 2:]) + 1e-3
            standard = (y - y.mean(0)) / y.std(0, correction=0)
            each = nn.GaussianNLLLoss(full=True, reduction="none")(
                outputs[:, :2], standard, noise**2
            )
            loss, weighted = each.mean(), (each * noise.detach()).mean()
        else:
            loss = weighted = nn.BCEWithLogitsLoss()(outputs, y)
        assert epoch["loss"] == pytest.approx(loss.item(), rel=1e-4)
        optimizer.zero_grad()
        weighted.backward()
        optimizer.step()
    torch.testing.assert_close(
        load_file("end"), net.state_dict(), atol=1e-5, rtol=1e-4, check_stride=False
    )


def test_regression_follows_its_definitions(convlet):
    y = save("regression")
    convlet("train d.npz --epochs 20 --members 2 -o m --model", LAYERS.format(0.2))
    found = convlet("evaluate m d.npz --mc-samples 7 --save-samples s.npy --report r.html")
    convlet("predict m d.npz --mc-samples 7 -o p.csv")
    samples, rows = np.load("s.npy").astype(float), pd.read_csv("p.csv")
    assert samples.shape == (14, 50, 2, 2)
    means, noises = samples[..., 0], samples[..., 1]

    def columns(name):
        return rows[[f"{name}_0", f"{name}_1"]].to_numpy()

    for name, expected in {
        "mean": means.mean(0),
        "epistemic_std": means.std(0),
        "aleatoric_std": np.sqrt((noises**2).mean(0)),
        "std": np.sqrt(means.var(0) + (noises**2).mean(0)),
    }.items():
        np.testing.assert_allclose(columns(name), expected, rtol=1e-5)
    each_pass = stats.norm.logpdf(y, means, noises).sum(2)
    expected = {
        "rmse": metrics.root_mean_squared_error(y, means.mean(0)),
        "mae": metrics.mean_absolute_error(y, means.mean(0)),
        "r2": metrics.r2_score(y, means.mean(0)),
        "log_likelihood": (special.logsumexp(each_pass, 0) - np.log(14)).mean(),
        "coverage": ((columns("lower") <= y) & (y <= columns("upper"))).mean(),
    }
    assert {key: found[key] for key in expected} == pytest.approx(expected, rel=1e-5)
    for title in "Predicted against true", "Residuals", "Coverage", "Error against uncertainty":
        assert f"<h2>{title}" in Path("r.html").read_text()


def test_multi_label_follows_its_definitions(convlet):
    y = save("multi-label")
    convlet("train d.npz --epochs 10 -o m --model", LAYERS.format(0.2))
    thresholds = convlet("calibrate m d.npz --split test --mc-samples 7")["thresholds"]
    found = convlet("evaluate m d.npz --mc-samples 7 --save-samples s.npy")
    rows = convlet("predict m d.npz --mc-samples 7")["predictions"]
    samples = np.load("s.npy").astype(float)
    p = samples.mean(0)
    applies = p > thresholds
    assert [row["labels"] for row in rows] == [[str(c) for c in np.flatnonzero(a)] for a in applies]
    doubt = stats.bernoulli.entropy(p) - stats.bernoulli.entropy(samples).mean(0)
    np.testing.assert_allclose(
        [row["mutual_information_per_label"] for row in rows], doubt, atol=1e-7
    )
    expected = {
        "mean_average_precision": metrics.average_precision_score(y, p),
        "f1_micro": metrics.f1_score(y, applies, average="micro"),
        "f1_macro": metrics.f1_score(y, applies, average="macro"),
        "nll": metrics.log_loss(y.ravel(), p.ravel()),
    }
    assert {key: found[key] for key in expected} == pytest.approx(expected, rel=1e-5)
    for c, row in enumerate(found["per_label"]):
        precision, recall, _ = metrics.precision_recall_curve(y[:, c], p[:, c])
        assert row["f1"] == pytest.approx(
            max(2 * precision * recall / (precision + recall + 1e-12))
        )


@pytest.mark.parametrize("members", [1, 3])
@pytest.mark.parametrize("objective", [*TARGETS, "classification"])
def test_an_export_gives_what_predict_does(convlet, objective, members):
    y = TARGETS.get(objective, SIGNS.argmax(1))
    np.savez("d.npz", x=X, y=y)
    convlet(f"train d.npz --epochs 5 --members {members} -o m --model", LAYERS.format(0.2))
    convlet("calibrate m d.npz")
    convlet("export m -o m.onnx")
    convlet("predict m d.npz -o p.csv")
    session = onnxruntime.InferenceSession("m.onnx")
    found = session.run(None, {"images": X[:, None] / np.float32(255)})
    patterns = ["^mean_", "^std_"] if objective == "regression" else ["^p_"]
    for values, pattern in zip(found, patterns, strict=True):
        np.testing.assert_allclose(
            values, pd.read_csv("p.csv").filter(regex=pattern), rtol=2e-4, atol=1e-6
        )


@EACH
def test_a_heat_map_is_hirescam_of_the_target(convlet, objective):
    save(objective)
    convlet("train d.npz --epochs 5 -o m --model", LAYERS.format(0))
    convlet("heatmap m d.npz --class 1 --save-maps maps.npy")
    net = twin("m")
    features = net[:2](torch.tensor(X[100:, None]) / 255)
    output = net[2:](features)[:, 1]
    away = output.abs() if objective == "regression" else output  # from the training mean
    (gradients,) = torch.autograd.grad(away.sum(), features)
    maps = (gradients * features).sum(1).relu().detach().numpy()
    peaks = np.maximum(maps.max((1, 2), keepdims=True), 1e-30)
    np.testing.assert_allclose(np.load("maps.npy"), maps / peaks, atol=2e-3)


def test_a_network_finds_the_angle_of_a_digit_and_that_a_zero_hides_it(convlet):
    convlet("data digits --export digits.npz")
    digits, arrays = np.load("digits.npz"), {}
    for split in "train", "test":
        images = digits[f"x_{split}"][..., 0]
        angles = np.random.default_rng(len(images)).uniform(-45, 45, len(images))
        turned = [
            Image.fromarray(x).rotate(a, Image.BILINEAR)
            for x, a in zip(images, angles, strict=True)
        ]
        arrays |= {f"x_{split}": np.stack(turned), f"y_{split}": angles}
    np.savez("d.npz", **arrays)
    assert convlet("train d.npz -o m")["test"]["rmse"] < 11
    noise = np.array([row["aleatoric_std"] for row in convlet("predict m d.npz")["predictions"]])
    assert noise[digits["y_test"] == 0].mean() > noise[digits["y_test"] == 7].mean()


def test_a_network_finds_both_digits_of_a_picture(convlet):
    convlet("data digits --export digits.npz")
    digits, arrays = np.load("digits.npz"), {}
    for split, count in ("train", 3000), ("test", 1000):
        images, labels = digits[f"x_{split}"][..., 0], digits[f"y_{split}"]
        left, right = np.random.default_rng(count).integers(len(images), size=(2, count))
        arrays[f"x_{split}"] = np.concatenate([images[left], images[right]], 2)
        arrays[f"y_{split}"] = np.maximum(np.eye(10)[labels[left]], np.eye(10)[labels[right]])
    np.savez("d.npz", **arrays)
    assert convlet("train d.npz -o m")["test"]["mean_average_precision"] > 0.98


def test_select_gives_the_rows_that_it_names(convlet, run_convlet):
    np.savez("d.npz", x=X, y=SIGNS.argmax(1))
    np.savez("pool.npz", x=X.repeat(3, 0))
    convlet("train d.npz --epochs 30 -o m --model", LAYERS.format(0.5))
    batch = convlet("predict m pool.npz --select 6")
    assert len({place // 3 for place in batch["selected"]}) == 6
    assert [row["input"] for row in batch["predictions"]] == [
        f"pool.npz[{i}]" for i in batch["selected"]
    ]
    top = convlet("predict m pool.npz --top 6 --mc-samples 100")["predictions"]
    assert convlet("predict m pool.npz --select 6 --strategy bald")["predictions"] == top
    assert (
        "--select" in json.loads(run_convlet("predict m pool.npz --strategy bald").stdout)["error"]
    )
