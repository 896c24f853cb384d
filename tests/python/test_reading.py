"""Arrays and data frames are read as the same data in files is."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import convlet
from convlet.sklearn import Classifier

pytestmark = pytest.mark.filterwarnings("ignore::convlet.ConvletWarning")
TINY = "flatten dense(8) relu dense"
FORMS = {
    "bytes": lambda x, y: (x, y),
    "floats to 1": lambda x, y: (x / np.float32(255), np.array(list("abcdefghij"))[y]),
    "floats to 255": lambda x, y: (x.astype(np.float32), y + 1.0),
    "floats from -1": lambda x, y: (x / np.float32(127.5) - 1, np.eye(10)[y]),
    "big-endian 16 bits": lambda x, y: ((x * np.uint16(200)).astype(">u2"), y.astype(">i4")),
    "standardized": lambda x, y: ((x - 33.0) / 78, y),
    "flat": lambda x, y: (x.reshape(len(x), -1).astype(np.int64), y),
    "channels first": lambda x, y: (np.stack([x, x // 2, x // 3], axis=1), y),
    "a table": lambda x, y: (np.where(x[:, 14, 9:20] == 253, np.nan, x[:, 14, 9:20]), y / 7),
}


@pytest.mark.parametrize("form", FORMS)
def test_arrays_give_the_bytes_of_their_file(digits, program, form):
    x, y = FORMS[form](*digits)
    np.savez("data.npz", x_train=x, y_train=y)
    program("train data.npz --epochs 1 -o command.safetensors --model", TINY)
    model = convlet.train(TINY, (x, y), epochs=1, output="python.safetensors", quiet=True).model
    assert Path("python.safetensors").read_bytes() == Path("command.safetensors").read_bytes()

    np.save("later.npy", x[:50])
    rows = program("predict command.safetensors later.npy")["predictions"]
    key = "mean" if model.target_names else "confidence"
    found = getattr(model.predict(x[:50]), key)
    np.testing.assert_array_equal(found, np.float32([row[key] for row in rows]))


@pytest.fixture
def sales():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "area": random.normal(80, 20, 200).round(1),
            "rooms": pd.array([None, *random.integers(1, 6, 199)], "Int64"),
            "town": random.choice(["Ulm", "Bonn", "None"], 200),
            "garden": random.random(200) < 0.5,
            "sold": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 9e7, 200), "s"),
            "split": "train",
        }
    )
    return frame.assign(price=3 * frame.area + 20 * frame.garden + 0.25)


def test_a_frame_gives_the_bytes_of_its_csv(sales, program):
    sales.to_csv("sales.csv", index=False)
    program("train sales.csv --target price --epochs 2 -o command.safetensors")
    convlet.train(data=sales, target="price", epochs=2, output="python.safetensors", quiet=True)
    assert Path("python.safetensors").read_bytes() == Path("command.safetensors").read_bytes()


def test_a_frames_dtypes_count(sales):
    as_number = convlet.Dataset.open(sales[["rooms", "price"]], target="price")
    as_category = convlet.Dataset.open(
        sales[["rooms", "price"]].astype({"rooms": "category"}), target="price"
    )
    assert (as_number.shape, as_category.shape) == ((2, 1, 1), (5, 1, 1))


def test_each_row_gets_one_answer_of_its_own(sales):
    model = convlet.train(data=sales, target="price", epochs=2, quiet=True).model
    rows = sales.head(6).assign(split=["test", "train"] * 3, price=np.nan)
    rows = rows.reindex([0, 1, 2, -1, 4, 5])  # with a row of missing cells
    together = model.predict(rows).mean
    alone = [model.predict(rows.iloc[[i]]).mean[0] for i in range(6)]
    np.testing.assert_allclose(together, alone, rtol=1e-5)
    as_series = [model.predict(rows.iloc[i]).mean[0] for i in range(6)]
    np.testing.assert_allclose(together, as_series, rtol=1e-5)


def test_an_instant_is_the_same_in_any_time_zone(sales):
    sales["sold"] = sales.sold.dt.tz_localize("UTC")
    model = convlet.train(data=sales, target="price", epochs=2, quiet=True).model
    elsewhere = sales.assign(sold=sales.sold.dt.tz_convert("+05:30"))
    np.testing.assert_array_equal(model.predict(elsewhere).mean, model.predict(sales).mean)


def test_rows_keep_their_digits_in_any_container():
    x = np.random.default_rng(0).uniform(0, 60, (100, 2)) + np.array([1.7e9, 0])
    model = convlet.train(data=(x, x[:, 0] - 1.7e9), epochs=2, quiet=True).model
    expected = model.predict(x[:3]).mean
    np.testing.assert_array_equal(model.predict(x[:3].tolist()).mean, expected)
    np.testing.assert_allclose(model.predict(x[1]).mean, expected[1:2], rtol=1e-5)


def test_a_subset_of_a_table_survives_pickling(sales):
    model = convlet.train(data=sales[:100], target="price", epochs=2, quiet=True).model
    part = convlet.Dataset.open(sales, target="price").subset(range(150, 160))
    expected = model.predict(sales[150:160]).mean
    np.testing.assert_allclose(model.predict(pickle.loads(pickle.dumps(part))).mean, expected)


def test_a_masked_cell_is_missing():
    x = np.random.default_rng(0).normal(size=(100, 3))
    model = convlet.train(data=(x, x[:, 0]), epochs=2, quiet=True).model
    masked = np.ma.masked_equal([[999.0, 0, 0]], 999)
    assert model.predict(masked).mean == model.predict([[np.nan, 0, 0]]).mean


def test_class_names_are_not_read_as_numbers(sales):
    x, y = sales[["area", "town"]], np.where(sales.area > 80, "5%", "10%")
    assert Classifier(epochs=40).fit(x, y).score(x, y) > 0.9


def test_a_saved_spec_can_be_edited_and_opened(sales):
    sales.to_csv("sales.csv", index=False)
    convlet.Dataset.open("sales.csv", target="price").save_spec("spec.json")
    spec = json.loads(Path("spec.json").read_text())
    spec["table"]["columns"] = [c for c in spec["table"]["columns"] if c["name"] != "town"]
    Path("spec.json").write_text(json.dumps(spec))
    model = convlet.train(data="spec.json", epochs=1, quiet=True).model
    assert model.columns == ["area", "rooms", "garden", "sold"]
