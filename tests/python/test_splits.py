"""Groups, unseen samples and safe outputs, from Python."""

from pathlib import Path

import numpy as np
import pandas
import pytest

import convlet
from convlet.sklearn import Regressor

QUICK = {"epochs": 2, "quiet": True}
pytestmark = pytest.mark.filterwarnings("ignore::convlet.ConvletWarning")


@pytest.fixture
def visits():
    """40 people with five rows each."""
    frame = pandas.DataFrame(np.random.default_rng(0).normal(size=(200, 4)), columns=list("abcy"))
    return frame, np.array([f"Person{i // 5}" for i in range(200)])


def test_groups_of_images_are_held_out_whole(digits):
    groups = np.arange(600) // 6
    data = convlet.Dataset.from_arrays(*digits, groups=groups)
    history = convlet.train("flatten dense", digits, groups=groups, **QUICK)
    held_out = history.model.predict(data, split="validation")
    counts = np.unique(held_out.groups, return_counts=True)[1]
    assert set(counts) == {6}
    assert (history.summary.groups, history.summary.images) == (len(counts), counts.sum())
    assert history.model.evaluate(digits).left_out == 600 - counts.sum()


def test_every_way_to_name_a_frames_groups_gives_the_command_lines_split(visits, program):
    frame, people = visits
    frame.assign(patient_id=people).to_csv("t.csv", index=False)
    program("train t.csv --target y --epochs 2 -o m")
    rows = program("predict m t.csv --split validation")["predictions"]
    expected = [row["group"] for row in rows]
    assert len(expected) == 5 * len(set(expected)) == 20

    for data, options in (
        (frame, {"groups": people}),
        (frame.assign(patient_id=people), {}),
        (frame.assign(patient_id=people).set_index("patient_id"), {}),
        (frame.assign(ward=people), {"group": "ward"}),
        (frame.assign(ward=people), {"groups": pandas.Series(people, name="ward")}),
    ):
        model = convlet.train(data=data, target="y", **options, **QUICK).model
        places = model.predict(frame, split="validation").inputs
        assert list(people[np.array(places, int)]) == expected
        model.save("m")
        assert b"Person" not in Path("m").read_bytes()


def test_scikit_learns_fit_takes_groups(visits):
    frame, people = visits
    x, y = frame[list("abc")].to_numpy(), frame["y"].to_numpy()
    model = Regressor(epochs=2).fit(x, y, groups=people).model_
    data = convlet.Dataset.from_arrays(x, y, groups=people)
    held_out = model.predict(data, split="validation").groups
    assert len(held_out) == 5 * len(set(held_out)) == 20
    with pytest.raises(convlet.InputError, match="groups"):
        convlet.Dataset.from_arrays(x, y, groups=people[:7])


def test_the_passes_of_a_calibration_are_the_default(digits):
    model = convlet.train("flatten dropout(0.2) dense", digits, **QUICK).model
    model.calibrate(digits, mc_samples=7)
    assert model.predict(digits[0][:2]).mc_samples == 7
    assert model.predict(digits[0][:2], mc_samples=0).prediction_sets is None


def test_outputs_replace_only_their_own_kind(digits):
    model = convlet.train("conv(2,3) flatten dense", digits, **QUICK).model
    for write in (
        lambda **more: model.save("out", **more),
        lambda **more: model.export_onnx("out", **more),
        lambda **more: model.evaluate(digits, report="out", **more),
        lambda **more: model.heatmap(digits[0][:1]).save("out", **more),
        lambda **more: convlet.Dataset.from_arrays(*digits).save("out", **more),
        lambda **more: convlet.train("flatten dense", digits, output="out", **more, **QUICK),
    ):
        Path("out").write_text("a user's file")
        with pytest.raises(convlet.OptionError, match="overwrite=True"):
            write()
        assert Path("out").read_text() == "a user's file"
        write(overwrite=True)
        write()


def test_a_stopped_run_keeps_the_earlier_model(digits):
    convlet.train("flatten dense", digits, output="m.safetensors", **QUICK)
    earlier = Path("m.safetensors").read_bytes()
    convlet.train("mlp", digits, output="m.safetensors", on_epoch=lambda _: True, **QUICK)
    assert Path("m.1.safetensors").read_bytes() == earlier


def test_more_training_of_a_model_in_memory_keeps_its_earlier_file(digits):
    model = convlet.train("flatten dense", digits, output="m.safetensors", **QUICK).model
    earlier = Path("m.safetensors").read_bytes()
    convlet.train(model, digits, output="m.safetensors", keep_last=True, **QUICK)
    assert Path("m.1.safetensors").read_bytes() == earlier
