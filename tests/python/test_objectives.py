"""Numbers, labels and tables, from arrays and from data frames."""

import pickle

import numpy as np
import pandas as pd
import pytest

import convlet

pytestmark = pytest.mark.filterwarnings("ignore::convlet.ConvletWarning")
QUICK = {"epochs": 40, "batch_size": 32, "quiet": True}


@pytest.fixture
def houses():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"area": random.uniform(30, 200, 300), "town": random.choice(["Ulm", "Köln"], 300)}
    )
    frame["price"] = frame.area * np.where(frame.town == "Ulm", 2.5, 4) + random.normal(0, 5, 300)
    frame.loc[::50, "area"] = np.nan
    return frame


def test_a_data_frame_gives_what_its_csv_gives_the_command_line(houses, program):
    houses.to_csv("h.csv", index=False)
    program("train h.csv --target price --epochs 40 --batch-size 32 -o m")
    program("predict m h.csv --mc-samples 5 -o p.csv")
    expected = pd.read_csv("p.csv").drop(columns="input")
    x = houses.drop(columns="price")
    opened = pickle.loads(pickle.dumps(convlet.Dataset.open(houses, target="price")))
    for model in (
        convlet.train(data=houses, target="price", **QUICK).model,
        convlet.train(data=(x, houses.price), **QUICK).model,
        convlet.train(convlet.Model(None, opened), opened, **QUICK).model,
    ):
        assert model.columns == ["area", "town"] and model.target_names == ["price"]
        found = model.predict(houses[["town", "area"]], mc_samples=5).to_pandas()
        pd.testing.assert_frame_equal(found.drop(columns="input"), expected, check_dtype=False)
        assert model.evaluate(houses).r2 == model.evaluate((x, houses.price.to_numpy())).r2 > 0.9


def test_whole_numbers_are_a_quantity_once_something_says_so():
    x = np.random.default_rng(0).normal(size=(200, 3))
    y = (x[:, 0] * 3).round().astype(int)
    with pytest.raises(convlet.OptionError, match="objective='regression' or objective='class"):
        convlet.Dataset.from_arrays(x, y)
    data = convlet.Dataset.from_arrays(x, y, objective="regression")
    model = convlet.Model("table-mlp", data)
    convlet.train(model, data, members=2, **QUICK)
    model = pickle.loads(pickle.dumps(model))
    model.calibrate((x, y), coverage=0.8)
    found = model.evaluate((x, y), split="validation")
    assert found.rmse < 1 and found.coverage == 0.8 and model.members == 2
    assert list(found.methods) == ["single pass", "ensemble"]
    result = model.predict([[np.nan, 0, 0], [1, 0, 0]])
    assert result.mean == pytest.approx([0, 3], abs=1) and (result.epistemic_std > 0).all()


def test_a_frame_of_numbers_and_classes_goes_by_name_too(houses):
    x = houses[["area", "price"]].fillna(100)
    model = convlet.train(data=(x, houses.town), **QUICK).model
    expected = model.predict(x[5:8].to_numpy()).probabilities
    found = model.predict(x[5:8][["price", "area"]])
    assert np.array_equal(found.probabilities, expected) and found.inputs == ["5", "6", "7"]
    assert np.allclose(model.predict(x.iloc[5]).probabilities, expected[:1])


def test_columns_may_have_numbers_for_names():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 2)), columns=[400, 450])
    model = convlet.train(data=(frame, frame[450].to_numpy()), **QUICK).model
    assert model.predict(frame[:3]).mean == pytest.approx(frame[450][:3], abs=0.5)


def test_rows_of_marks_are_labels(digits):
    x, digit = digits
    marks = np.stack([digit % 2 == 0, digit > 4], 1)
    data = convlet.Dataset.from_arrays(x, marks, class_names=["even", "high"])
    assert pickle.loads(pickle.dumps(data)).targets().tolist() == marks.tolist()
    model = convlet.train("small-cnn", data, epochs=10, quiet=True).model
    result = model.predict(x, mc_samples=5)
    assert (result.applies == marks).mean() > 0.85 and ["even", "high"] in result.labels
    assert result.mutual_information_per_label.shape == (600, 2)
    assert model.evaluate((x, marks)).mean_average_precision > 0.9
    chosen = model.predict(x, mc_samples=5, select=4)
    assert np.array_equal(chosen.probabilities, result.probabilities[chosen.selected])
