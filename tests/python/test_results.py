"""A result has the same values in Python and in the command line's JSON, text and CSV."""

import os
import pickle
import re
import subprocess

import numpy as np
import pandas as pd
import pytest

import convlet

pytestmark = pytest.mark.filterwarnings("ignore::convlet.ConvletWarning")
NETWORK = "conv(2,3) flatten dropout(0.2) dense"


def output_of(flags, *more):
    line = [os.environ["CONVLET"], *flags.split(), *more]
    return subprocess.run(line, capture_output=True, encoding="utf-8", check=True)


@pytest.fixture(params=["classification", "multi-label", "regression"])
def task(request):
    """Writes d.npz."""
    random = np.random.default_rng(0)
    x, y = random.integers(0, 200, (150, 8, 8), np.uint8), np.arange(150) % 3
    x[np.arange(150), 2 * y] = 255
    targets = {
        "classification": y,
        "multi-label": np.stack([y < 2, y > 0], 1).astype(np.uint8),
        "regression": y[:, None] + random.random((150, 2)),
    }
    np.savez("d.npz", x=x, y=targets[request.param])
    return request.param


def test_every_metric_is_in_every_output(task, program):
    history = convlet.train(NETWORK, "d.npz", epochs=2, output="m", quiet=True)
    found = history.model.evaluate("d.npz", report=True)
    as_json = program("evaluate m d.npz")
    folds = convlet.train(NETWORK, "d.npz", epochs=1, folds=2, quiet=True).folds
    assert len(found.figures) >= 4 and folds.keys() == found.figures.keys()
    for key, value in found.figures.items():
        assert (
            getattr(found, key) == as_json[key] == as_json["methods"]["single_pass"][key] == value
        )
    tiles = re.search("<ul class='tiles'>.*?</ul>", found.report, re.DOTALL)[0]
    assert tiles.count("<li") == len(found.figures)
    assert f"{found}\n" == output_of("evaluate m d.npz").stdout.replace(
        "--split all", "split='all'"
    )

    copy = pickle.loads(pickle.dumps(found))
    assert copy.figures == found.figures and copy.to_pandas().equals(found.to_pandas())
    assert copy.confusion_cells.dtype == np.int64 and copy.confusion_cells.shape[1] == 3
    score = "r2" if task == "regression" else "accuracy"
    assert set(vars(history[1].validation)) & {"r2", "accuracy"} == {score}
    assert getattr(history[1].validation, score) == history.to_pandas()[f"validation_{score}"][1]


def test_predictions_have_the_columns_of_the_csv(task):
    model = convlet.train(NETWORK, "d.npz", epochs=2, quiet=True).model
    model.calibrate("d.npz", mc_samples=3, coverage=0.7)
    model.save("m")
    output_of("predict m d.npz --unknown -o p.csv")
    text = {"class": str, "labels": str, "prediction_set": str}
    expected = pd.read_csv("p.csv", dtype=text, keep_default_na=False)
    result = pickle.loads(pickle.dumps(model.predict("d.npz", unknown=True)))
    pd.testing.assert_frame_equal(result.to_pandas(), expected, check_dtype=False)
    assert result.std.shape == ((150, 2) if task == "regression" else (150,))


def test_both_front_ends_narrate_training_alike(task, capsys):
    def progress(text):
        lines = re.findall(r"^(?:model|recipe|epoch|result) .*", text, re.MULTILINE)
        return [re.sub(r"[\d,]+ images/s", "", line) for line in lines]

    history = convlet.train(NETWORK, "d.npz", epochs=2)
    expected = progress(output_of("train d.npz --epochs 2 --log l.csv --model", NETWORK).stderr)
    assert progress(capsys.readouterr().err) == expected and len(expected) >= 4
    assert list(history.to_pandas().loss) == pytest.approx(list(pd.read_csv("l.csv").loss))
