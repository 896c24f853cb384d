"""Metrics against scikit-learn's, and the decision rules in every front end."""

import json
import re
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from PIL import Image
from sklearn import metrics

import convlet
from convlet.sklearn import Classifier, Regressor

pytestmark = pytest.mark.filterwarnings("ignore::convlet.ConvletWarning")
NETWORK = "conv(3,3) relu flatten dropout(0.1) dense"
SHALLOW = "flatten dense(8) relu dropout(0.1) dense"
RULES = {"positive": "ill", "sensitivity": 0.9, "max_error": 0.03, "per_class": True}
FLAGS = "--positive ill --sensitivity 0.9 --max-error 0.03 --per-class"


def scans(count, seed, classes=2):
    """Noisy images whose label brightens one row. Of two classes, a fifth have the first."""
    random = np.random.default_rng(seed)
    y = (random.random(count) > 0.2).astype(int) if classes == 2 else np.arange(count) % classes
    x = random.normal(110, 30, (count, 8, 8))
    x[np.arange(count), y] += 24
    return x.clip(0, 255).astype(np.uint8), y


def named(count, seed):
    x, y = scans(count, seed)
    return x, np.array(["ill", "well"])[y]


@pytest.fixture
def model():
    history = convlet.train(NETWORK, named(1500, 0), epochs=8, normalize=True, quiet=True)
    history.model.save("m")
    return history.model


@pytest.fixture
def manifest():
    """Writes eyes.csv: two images for each patient, at three sites."""
    x, y = named(240, 5)
    Path("images").mkdir()
    for i, image in enumerate(x):
        Image.fromarray(image).save(f"images/{i}.png")
    patient = np.arange(len(x)) // 2
    table = pd.DataFrame({"path": [f"images/{i}.png" for i in range(len(x))], "label": y})
    table = table.assign(patient_id=patient, site=np.array(["<b>", "U", "u", ""])[patient % 4])
    table.to_csv("eyes.csv", index=False)
    return table


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("passes", [0, 5])
def test_the_metrics_are_scikit_learns(classes, passes):
    model = convlet.train(NETWORK, scans(300, 0, classes), epochs=2, quiet=True).model
    x, y = scans(200, 1, classes)
    x[100:150] = x[:50]  # ties, some of them across classes
    found, result = model.evaluate((x, y), mc_samples=passes), model.predict(x, mc_samples=passes)
    p, truth = result.probabilities, np.eye(classes)[y]
    aucs = metrics.roc_auc_score(truth, p, average=None)
    precisions = metrics.average_precision_score(truth, p, average=None)
    counted = [1] if classes == 2 else slice(None)
    assert found.roc_auc == pytest.approx(aucs[counted].mean(), abs=1e-6)
    assert found.average_precision == pytest.approx(precisions[counted].mean(), abs=1e-6)
    for c, row in enumerate(found.per_class.values()):
        specificity = metrics.recall_score(y != c, result.class_index != c)
        expected = aucs[c], precisions[c], specificity
        assert (row.roc_auc, row.average_precision, row.specificity) == pytest.approx(expected)
    assert all(low <= found.figures[key] <= high for key, (low, high) in found.intervals.items())
    assert found.intervals.keys() == found.figures.keys()
    alone = model.evaluate((x, y), mc_samples=0)
    assert found.single_pass.figures == pytest.approx(alone.figures, abs=1e-6)
    assert len(found.comparisons) == (passes > 0)


def test_several_labels_get_scikit_learns_areas():
    x, y = scans(400, 0, 3)
    tags = np.stack([y < 2, y > 0], 1).astype(np.uint8)
    model = convlet.train(NETWORK, (x[:200], tags[:200]), epochs=2, quiet=True).model
    found, p = model.evaluate((x[200:], tags[200:])), model.predict(x[200:]).probabilities
    assert found.roc_auc == pytest.approx(metrics.roc_auc_score(tags[200:], p), abs=1e-6)
    with pytest.raises(convlet.OptionError, match="max_error= does not apply"):
        model.calibrate((x[200:], tags[200:]), max_error=0.1)


def test_the_rules_are_the_same_in_python_the_command_line_and_onnx(model, program):
    x, y = named(1500, 1)
    np.savez("held.npz", x=x, y=y)
    fitted, as_json = model.calibrate((x, y), **RULES), program(f"calibrate m held.npz {FLAGS}")
    for key in "positive", "positive_threshold", "min_confidence", "answered", "min_probability":
        assert getattr(fitted, key) == getattr(convlet.load("m").calibration, key) == as_json[key]

    x, y = named(3000, 2)
    np.savez("new.npz", x=x, y=y)
    result, rows = model.predict(x), pd.DataFrame(program("predict m new.npz")["predictions"])
    assert list(rows["class"]) == result.labels
    assert list(rows.abstain) == list(result.abstain) == list(result.to_pandas().abstain)
    assert result.shifted is False

    found, wrong = model.evaluate((x, y)), np.array(result.labels) != y
    assert 0.5 < found.answered == (~result.abstain).mean() < 1
    assert found.error_when_answered == pytest.approx(wrong[~result.abstain].mean())
    assert found.error_when_answered < 0.03 < wrong.mean()
    assert found.sensitivity == pytest.approx(1 - wrong[y == "ill"].mean())
    assert found.sensitivity > 0.85
    assert found.per_class["ill"].coverage == pytest.approx(result.in_set[y == "ill", 0].mean())
    assert found.average_precision == pytest.approx(
        metrics.average_precision_score(y == "ill", result.probabilities[:, 0]), abs=1e-6
    )

    model.export_onnx("m.onnx")
    session = onnxruntime.InferenceSession("m.onnx")
    rules = json.loads(session.get_modelmeta().custom_metadata_map["calibration"])
    p = session.run(None, {"images": x[:, None].astype(np.float32) / 255})[0]
    positive = model.classes.index(rules["positive"])
    answer = np.where(p[:, positive] >= rules["positive_threshold"], positive, 1 - positive)
    assert (answer == result.class_index).all()
    assert ((p[np.arange(len(p)), answer] < rules["min_confidence"]) == result.abstain).all()
    assert ((p >= rules["min_probability"]) | (np.eye(2)[answer] > 0) == result.in_set).all()


def test_methods_are_compared_without_the_calibration(model):
    before = model.evaluate(named(600, 2), mc_samples=20)
    model.calibrate(named(1500, 1), positive="ill", sensitivity=0.99)
    found = model.evaluate(named(600, 2), mc_samples=20)
    assert found.single_pass.accuracy < found.accuracy - 0.05
    assert not found.needs_mc_dropout
    for key in "accuracy", "nll", "ece":
        assert found.comparisons[0].differences[key] == before.comparisons[0].differences[key]
    assert found.average_precision == found.per_class["ill"].average_precision


def test_a_promise_that_cannot_be_made_saves_nothing(model, program):
    model.calibrate(named(1500, 1), **RULES)
    model.save("m")
    x, y = named(30, 1)
    np.savez("few.npz", x=x, y=y)
    before = Path("m").read_bytes()
    assert re.search(
        "too few .* about [0-9]+", program("calibrate m few.npz --max-error 0.05")["error"]
    )
    with pytest.raises(convlet.InputError, match="too few"):
        model.calibrate((x, y), max_error=0.05)
    model.save("again")
    assert Path("m").read_bytes() == Path("again").read_bytes() == before
    with pytest.warns(convlet.ConvletWarning, match="to keep them, add positive='ill' sensitivity"):
        model.calibrate(named(1500, 1))
    assert model.predict(x).abstain is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sensitivity": 0.9}, "set positive= to the class to detect, 'ill' or 'well'"),
        ({"positive": "sick", "sensitivity": 0.9}, "no class 'sick'"),
        ({"positive": "ill"}, "add sensitivity=0.95"),
        ({"positive": "ill", "sensitivity": 0.9, "specificity": 0.9}, "leave one out"),
        ({"positive": "ill", "sensitivity": 95}, "below 1"),
        ({"max_error": 5}, "such as 0.05"),
        ({"max_error": 0}, "above 0"),
    ],
)
def test_a_wrong_rule_is_refused(options, message):
    model = convlet.Model(NETWORK, input_shape=(1, 8, 8), class_names=["ill", "well"])
    with pytest.raises(convlet.OptionError, match=message):
        model.calibrate(named(20, 0), **options)


def test_each_subgroup_has_the_metrics_of_its_own_rows(model, manifest, program):
    found = model.evaluate(convlet.Dataset.open("eyes.csv"), by="site", report=True)
    assert (found.groups, list(found.by)) == (120, ["<b>", "U", "(missing)"])
    manifest[manifest.site.str.lower() == "u"].to_csv("ulm.csv", index=False)
    alone, part = model.evaluate("ulm.csv"), found.by["U"]
    assert (part.images, part.roc_auc, part.intervals) == (120, alone.roc_auc, alone.intervals)
    assert program("evaluate m eyes.csv --by site")["by"]["U"]["accuracy"] == part.accuracy
    assert "&lt;b&gt;" in found.report
    assert "'patient_id' and 'site'" in program("evaluate m eyes.csv --by sex")["error"]
    assert "more than 200 values" in program("evaluate m eyes.csv --by path")["error"]

    x, y = named(90, 3)
    np.savez("arrays.npz", x=x, y=y, age=np.arange(90) % 3 * 5)
    assert list(model.evaluate("arrays.npz", by="age").by) == ["0", "5", "10"]


def test_the_report_on_one_class_says_that_specificity_is_undefined(model):
    x, y = named(200, 1)
    found = model.evaluate((x[y == "well"], y[y == "well"]), report=True)
    assert not re.search(r"\bnan\b", re.sub(r'base64,[^"]*', "", found.report))
    assert "n/a" in found.report


def test_referred_images_get_a_folder_of_their_own(model, manifest, program):
    model.calibrate(named(1500, 1), **RULES)
    model.save("m")
    result = model.predict("images")
    result.sort_into("by_python")
    program("predict m images --sort-into by_command")
    referred = {Path(path).name for path in np.array(result.inputs)[result.abstain]}
    for folder in Path("by_python"), Path("by_command"):
        assert {path.name for path in (folder / "referred").iterdir()} == referred != set()
        assert len(list(folder.glob("*/*"))) == len(manifest)


def test_a_shift_is_measured_and_noticed(digits):
    model = convlet.train("small-cnn", "digits", epochs=2, quiet=True).model
    model.calibrate("digits", max_error=0.05)
    found = model.evaluate("digits", shift=True, report=True)
    assert found.shifted is False
    for kind in "blur", "noise", "brightness", "rotation":
        clean, *_, strongest = (row for row in found.shift if row.kind == kind)
        assert (clean.strength, clean.ece, clean.coverage) == (0, found.ece, found.coverage)
        assert strongest.accuracy < clean.accuracy and strongest.entropy > clean.entropy
    for title in "Under shift", "ROC curves", "The referral rule", "<dt>Promised", "<details>":
        assert title in found.report

    assert "exceeds its promised bound under: " in str(found)

    x = digits[0]
    with pytest.warns(convlet.ConvletWarning, match="promises do not hold"):
        assert model.predict(x.transpose(0, 2, 1)).shifted
    assert model.predict(x[digits[1] == 1]).shifted
    assert model.predict(x).shifted is False
    assert model.predict(x[:5].transpose(0, 2, 1)).shifted is None


def houses(count, seed):
    random = np.random.default_rng(seed)
    x = random.uniform(-1, 1, (count, 3))
    return x, 2 * x[:, 0] + np.exp(1.5 * x[:, 1]) * random.normal(size=count)


def test_the_estimators_calibrate_as_they_fit():
    x, y = named(5000, 0)
    classifier = Classifier(NETWORK, epochs=3, options={"normalize": True}, **RULES).fit(x, y)
    x, y = named(2000, 1)
    answers, result = classifier.predict(x), classifier.predict_uncertainty(x)
    threshold = classifier.calibration_.positive_threshold
    assert ((answers == "ill") == (result.probabilities[:, 0] >= threshold)).all()
    assert (answers != y)[~result.abstain].mean() < 0.03 < (answers != y).mean()

    regressor = Regressor(SHALLOW, epochs=30, max_error=0.8).fit(*houses(3000, 0))
    x, y = houses(3000, 1)
    result = regressor.predict_uncertainty(x)
    errors = abs(regressor.predict(x) - y)
    assert errors[~result.abstain].mean() < 0.8 < errors.mean()
    assert (result.abstain == (result.std > regressor.calibration_.max_std)).all()
    found = regressor.model_.evaluate((x, y))
    assert found.error_when_answered == pytest.approx(errors[~result.abstain].mean(), rel=1e-5)
    assert found.answered > 0.5
    with pytest.raises(convlet.OptionError, match="table"):
        regressor.model_.evaluate((x, y), shift=True)


def test_after_folds_the_rule_answers_the_same_share_on_the_final_models_scale():
    x, y = houses(1500, 0)
    model = convlet.train(SHALLOW, (x, y), epochs=40, folds=3, quiet=True).model
    fitted = model.calibrate((x, y), max_error=0.9)
    assert fitted.out_of_fold and fitted.answered < 0.95
    result = model.predict(x)
    assert 1 - result.abstain.mean() == pytest.approx(fitted.answered, abs=0.002)
    assert result.shifted is model.predict(houses(600, 1)[0]).shifted is False
