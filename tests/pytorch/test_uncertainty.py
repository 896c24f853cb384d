"""Every figure of predict, evaluate and calibrate, worked out again from the saved samples."""

import base64
import csv
import json
import re
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from safetensors import safe_open
from sklearn import metrics

CLASSES = 4
MODEL = "flatten dense(16) relu dropout(0.3) dense"


def write_split(prefix, count, seed, signal=40):
    """Noise with a faint row that is the label, so that the model makes mistakes."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, CLASSES, count).astype(np.uint8)
    pixels = rng.integers(0, 200, (count, 6, 6)).astype(np.uint8)
    pixels[np.arange(count), labels] += signal
    Path(prefix).parent.mkdir(exist_ok=True)
    for name, values in (("images-idx3", pixels), ("labels-idx1", labels)):
        header = struct.pack(f">HBB{values.ndim}I", 0, 8, values.ndim, *values.shape)
        Path(f"{prefix}-{name}-ubyte").write_bytes(header + values.tobytes())
    return labels


@pytest.fixture
def labels(convlet):
    """Writes d/, odd/ and the models a and b, and returns the labels of the test split."""
    write_split("d/train", 2000, 0)
    write_split("odd/t10k", 150, 1, signal=0)
    for seed, name in enumerate("ab"):
        convlet(f"train d -o {name} --seed {seed} --batch-size 32 --epochs 8 --model", MODEL)
    return write_split("d/t10k", 500, 2)


def entropy(p):
    return -(p * np.log(np.maximum(p, 1e-300))).sum(-1)


def summarize(path, temperature=1.0):
    samples = np.load(path).astype(np.float64)
    raw = samples.mean(0)
    p = raw ** (1 / temperature)
    p /= p.sum(1, keepdims=True)
    votes = np.eye(CLASSES)[samples.argmax(2)].sum(0)
    return p, {
        "confidence": p.max(1),
        "std": samples.std(0)[np.arange(len(p)), raw.argmax(1)],
        "entropy": entropy(p),
        "mutual_information": entropy(raw) - entropy(samples).mean(0),
        "variation_ratio": 1 - votes.max(1) / len(samples),
    }


def assert_same_figures(ours, p, labels):
    answers, confidence = p.argmax(1), p.max(1)
    right = answers == labels
    bins = np.digitize(confidence, np.linspace(0, 1, 16), right=True)
    risks = np.cumsum(~right[np.argsort(-confidence)]) / np.arange(1, len(p) + 1)
    expected = {
        "accuracy": metrics.accuracy_score(labels, answers),
        "nll": metrics.log_loss(labels, p),
        "brier": ((p - np.eye(CLASSES)[labels]) ** 2).sum(1).mean(),
        "ece": sum(abs((right - confidence)[bins == b].sum()) for b in set(bins)) / len(p),
        "aurc": risks.mean(),
    }
    assert {key: ours[key] for key in expected} == approx(expected, abs=1e-5)
    assert ours["confusion"] == metrics.confusion_matrix(labels, answers).tolist()
    per_class = metrics.precision_recall_fscore_support(labels, answers)
    for key, values in zip(("precision", "recall", "f1", "images"), per_class, strict=True):
        assert [row[key] for row in ours["per_class"]] == approx(values)


@pytest.mark.parametrize(
    ("flags", "passes"),
    [
        ("--mc-samples 20", 20),
        ("--ensemble b", 2),
        ("--mc-samples 7 --ensemble b --ensemble a", 21),
    ],
)
def test_evaluate(convlet, labels, flags, passes):
    ours = convlet(f"evaluate a d --ood odd --save-samples d.npy {flags}")
    convlet(f"predict a odd --save-samples odd.npy {flags}")
    assert np.load("d.npy").shape == (passes, 500, CLASSES)
    assert np.load("d.npy").dtype == np.float32
    (p, familiar), (_, unfamiliar) = summarize("d.npy"), summarize("odd.npy")
    assert_same_figures(ours, p, labels)

    is_familiar = np.arange(650) < 500
    for name in familiar:
        sure = np.r_[familiar[name], unfamiliar[name]] * (1 if name == "confidence" else -1)
        fpr, tpr, _ = metrics.roc_curve(is_familiar, sure, drop_intermediate=False)
        auroc = metrics.roc_auc_score(is_familiar, sure)
        assert ours["ood"]["auroc"][name] == approx(auroc, abs=1e-4)
        assert ours["ood"]["fpr95"][name] == approx(fpr[np.argmax(tpr >= 0.95)])


def test_single_pass_and_standard_error(convlet, labels):
    convlet("evaluate a d --save-samples one.npy")
    ours = convlet("evaluate a d --mc-samples 9 --save-samples nine.npy")
    assert_same_figures(ours["single_pass"], summarize("one.npy")[0], labels)
    noisiest = np.sort(summarize("nine.npy")[1]["std"])[-25:]
    assert ours["mc_standard_error"] == approx(noisiest.mean() / np.sqrt(8))


def test_calibrated_figures_and_csv(convlet, labels):
    convlet("calibrate a d --mc-samples 20 --coverage 0.8")
    with safe_open("a", "np") as file:
        stored = json.loads(file.metadata()["calibration"])
    ours = convlet("evaluate a d --mc-samples 20 --save-samples d.npy")
    p, columns = summarize("d.npy", stored["temperature"])
    assert stored["temperature"] != approx(1, abs=0.02)
    assert_same_figures(ours, p, labels)
    sets = 1 - p <= stored["threshold"]
    assert ours["coverage"] == approx(sets[np.arange(500), labels].mean())
    assert ours["mean_set_size"] == approx(sets.sum(1).mean())

    convlet("predict a d --mc-samples 20 --sort mutual-information --top 30 -o top.csv")
    rows = list(csv.DictReader(Path("top.csv").read_text().splitlines()))
    top = np.argsort(-columns["mutual_information"])[:30]
    assert list(rows[0])[:9] == ["input", "class", *columns, "prediction_set", "p_0"]
    assert [row["input"] for row in rows] == [f"d[{i}]" for i in top]
    for row, i in zip(rows, top, strict=True):
        assert [float(row[key]) for key in columns] == approx(
            [values[i] for values in columns.values()], abs=1e-6
        )
        assert row["prediction_set"] == "|".join(str(c) for c in np.argsort(-p[i]) if sets[i, c])


def test_coverage_holds_over_many_splits(convlet, labels):
    coverages = []
    for seed in range(60):
        write_split("held/t10k", 98, 100 + seed)
        write_split("fresh/t10k", 300, 200 + seed)
        convlet(f"calibrate a held --mc-samples 5 --seed {seed} -o c")
        coverages.append(convlet(f"evaluate c fresh --mc-samples 5 --seed {seed}")["coverage"])
    assert np.mean(coverages) == approx(0.9, abs=0.018)  # three standard errors


def test_report_holds_whole_pictures(convlet, labels):
    convlet("evaluate a d --mc-samples 5 --report r.html")
    sources = re.findall(r'src="([^"]*)"', Path("r.html").read_text())
    assert len(sources) == 36
    for source in sources:
        png = base64.b64decode(source.removeprefix("data:image/png;base64,"), validate=True)
        assert png.endswith(b"IEND\xaeB`\x82")
        assert len(zlib.decompress(png[png.index(b"IDAT") + 4 : -16])) == 6 * (1 + 6)
