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


def sets_of(groups):
    """Which samples belong together, whatever their groups are called."""
    return sorted(tuple(np.flatnonzero(np.array(groups) == name)) for name in set(groups))


@pytest.mark.parametrize("name", ["groups", "patient_ids", "subjects", "group", "trainSubject"])
@pytest.mark.parametrize("kind", [str, bytes, int, float])
def test_an_array_beside_the_images_is_the_groups(digits, name, kind):
    x, y = (array[:60] for array in digits)
    people = np.arange(60) // 6
    arrays = {"x_train": x, "y_train": y, name: (people + 2**60 * (kind is int)).astype(kind)}
    np.savez("d.npz", **arrays, lesion_id=np.arange(60) // 2, video_ids=np.arange(7), speaker={})
    assert sets_of(convlet.Dataset.open("d.npz").groups()) == sets_of(people)
    assert convlet.Dataset.open("d.npz", group="none").groups() == []


def test_other_arrays_are_groups_only_if_they_are_named(digits):
    x, y = (array[:60] for array in digits)
    places = np.arange(60)
    np.savez("d.npz", x=x, y=y, site1=places // 6, site2=places % 7, lesion=places % 2)
    assert convlet.Dataset.open("d.npz").groups() == []
    assert sets_of(convlet.Dataset.open("d.npz", group="site1").groups()) == sets_of(places // 6)
    with pytest.raises(convlet.OptionError, match="no column or array 'ward'"):
        convlet.Dataset.open("d.npz", group="ward")

    np.savez("d.npz", x=x, y=y, patient_id=(places // 6).astype(str).astype(object))
    with pytest.raises(convlet.InputError, match=r"patient_id.*astype\(str\)"):
        convlet.Dataset.open("d.npz")
    np.savez("d.npz", x=x, y=y, groups=places[1:] // 6)
    with pytest.raises(convlet.InputError, match="59 values for 60 samples"):
        convlet.Dataset.open("d.npz")


def test_a_file_of_images_finds_the_file_of_its_groups(digits):
    people = np.arange(600) // 6
    for name, values in zip(("x", "y", "groups"), (*digits, people), strict=True):
        np.save(f"{name}_train.npy", values)
    for path in "x_train.npy", ".":
        assert sets_of(convlet.Dataset.open(path).groups()) == sets_of(people)


def test_exports_keep_the_groups_under_pseudonyms_that_need_a_key(visits, program, monkeypatch):
    frame, people = visits
    frame.assign(patient_id=people).to_csv("t.csv", index=False)
    (frame[::5] + 9).assign(patient_id=people[::5]).to_csv("later.csv", index=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").resolve()))
    for name in "t", "later":
        program(f"data {name}.csv --target y --export {name}.npz")
    assert b"erson" not in Path("t.npz").read_bytes().replace(b"\0", b"")
    groups = np.load("t.npz")["groups_train"]
    assert sets_of(groups) == sets_of(people)

    # Each patient has one later visit, and 36 of the 40 were trained on.
    for suffix in "csv --target y", "npz":
        program(f"train t.{suffix} --epochs 2 -o m")
        assert program(f"evaluate m later.{suffix[:3]}")["leakage"]["shared"] == 36

    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("another").resolve()))
    program("data t.csv --target y --export again.npz")
    assert not set(groups) & set(np.load("again.npz")["groups_train"])


def test_an_export_that_lacks_a_class_is_scored_as_its_source_is(digits, program):
    x, y = digits
    names = np.array([*"ABCDEFGHI", "Ж"])[y]
    convlet.train("flatten dense", (x[:400], names[:400]), **QUICK).model.save("m")
    later = np.flatnonzero((np.arange(600) >= 400) & (y > 0))
    convlet.Dataset.from_arrays(x[later], names[later]).save("later.npz")
    assert convlet.Dataset.open("later.npz").classes == [*"BCDEFGHI", "Ж"]
    expected = convlet.load("m").evaluate((x[later], names[later])).accuracy
    assert program("evaluate m later.npz")["accuracy"] == pytest.approx(expected)


def test_a_column_of_the_patients_names_is_no_input(visits):
    frame, people = visits
    sex = np.array(["female", "male"])[np.arange(200) // 5 % 2]
    frame = frame.assign(patient_id=np.arange(200) // 5, name=people, sex=sex)
    convlet.train(data=frame, target="y", **QUICK).model.save("m")
    assert b"Person" not in Path("m").read_bytes() and b"female" in Path("m").read_bytes()


def test_a_group_has_one_pseudonym_in_all_splits_if_the_cache_cannot_be_written(
    digits, monkeypatch
):
    Path("file").write_text("")
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("file").resolve()))
    x, y = (array[:60] for array in digits)
    people = np.arange(60) // 6
    convlet.Dataset.from_arrays(x, y, groups=people, test=(x, y, people)).save("d.npz")
    assert np.array_equal(np.load("d.npz")["groups_train"], np.load("d.npz")["groups_test"])
