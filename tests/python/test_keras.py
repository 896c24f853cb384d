"""Keras 3 runs here. Keras 2's files are fixtures, and tools/release-check adds many more."""

import json
import os
import shutil
import zipfile
from pathlib import Path

import h5py
import keras_models
import numpy as np
import pytest
from keras_models import L, keras

import convlet
from convlet.importers import keras_model

FIXTURES = Path(__file__).parents[1] / "fixtures" / "keras2"
SAVED = Path(os.environ.get("CONVLET_KERAS_FILES", FIXTURES))
pytestmark = pytest.mark.filterwarnings("ignore::convlet.ConvletWarning")


def assert_agrees(path, x, y):
    model = convlet.load(path)
    np.testing.assert_allclose(model.predict(x).probabilities, y, atol=1e-4)
    return model


@pytest.mark.parametrize("suffix", [".h5", ".keras"])
@pytest.mark.parametrize("name", [*keras_models.MODELS, *map(str, range(1, 13))])
def test_keras_3_models_agree(name, suffix):
    assert_agrees("m" + suffix, *keras_models.save(name, "m" + suffix))


@pytest.mark.parametrize("path", sorted([*SAVED.glob("*.h5"), *SAVED.glob("*.onnx")]), ids=str)
def test_saved_files_agree(path):
    expected = np.load(path.with_suffix(".npz"))
    assert_agrees(path, expected["x"], expected["y"])


def small(*last, loss=None, path="m.keras"):
    model = keras.Sequential([keras.Input((8, 8, 1)), L.Conv2D(2, 3), L.Flatten(), *last])
    if loss:
        model.compile(loss=loss)
    model.save(path)
    return model


def test_dropout_stays_and_the_base_is_the_backbone():
    with pytest.warns(convlet.ConvletWarning, match="left out: random_flip"):
        model = convlet.load(FIXTURES / "transfer.h5")
    x = np.random.default_rng(0).random((40, 16, 16, 3), np.float32)
    assert model.predict(x, mc_samples=10).mutual_information.min() > 0

    before = model.weights()
    convlet.train(model, (x, [0, 1, 2, 0] * 10), freeze="backbone", epochs=1, keep_last=True)
    changed = {k for k, v in model.weights().items() if not np.array_equal(v, before[k])}
    assert changed == {name for name in before if name.startswith("head.")} and changed


def test_the_pixel_range_is_assumed_aloud_or_given():
    original = small(L.Dense(3, activation="softmax"))
    with pytest.warns(convlet.ConvletWarning, match="0 to 1 is assumed"):
        convlet.load("m.keras")
    x = np.random.default_rng(0).random((2, 8, 8, 1), np.float32)
    found = convlet.load("m.keras", pixel_range=(-1, 1)).predict(x).probabilities
    np.testing.assert_allclose(found, original.predict(2 * x - 1, verbose=0), atol=1e-5)


def teachable_machine(names, *first, units=4, nested=False):
    """Saves a small model of that form as m.h5."""
    base = [*first, L.Conv2D(2, 3), L.ReLU(6, name="out_relu"), L.GlobalAveragePooling2D()]
    head = [L.Dense(units, "relu", name=names[0]), L.Dense(2, "softmax", False, name=names[1])]
    parts = [keras.Sequential(base), keras.Sequential(head)] if nested else [*base, *head]
    model = keras.Sequential([keras.Input((8, 8, 1)), *parts])
    model.save("m.h5")
    return model


def test_a_teachable_machine_export_is_known_by_its_structure():
    def preprocessing():
        network = keras_model.convert(Path("m.h5"), {})
        return network.pixel_range, network.resize, network.resample

    teachable_machine(["dense_Dense11", "dense_Dense12"])
    assert preprocessing() == ((-1, 1), "crop", "lanczos")
    teachable_machine(["a", "b"], units=100, nested=True)
    assert preprocessing() == ((-1, 1), "crop", "lanczos")
    teachable_machine(["a", "b"], units=100)
    assert preprocessing() == (None, None, None)
    teachable_machine(["dense_Dense1", "dense_Dense2"], L.Rescaling(1 / 127.5, -1))
    assert preprocessing() == (None, None, None)


def test_a_teachable_machine_download_brings_its_labels_and_range():
    original = teachable_machine(["dense_Dense3", "dense_Dense4"], units=20)
    with zipfile.ZipFile("converted_keras.zip", "w") as archive:
        archive.write("m.h5", "keras_model.h5")
        archive.writestr("labels.txt", "\ufeff0 Class 1\r\n1 café au lait\r\n\r\n")
    model = convlet.load("converted_keras.zip")
    x = np.random.default_rng(0).random((2, 8, 8, 1), np.float32)
    assert model.classes == ["Class 1", "café au lait"]
    expected = original.predict(2 * x - 1, verbose=0)
    np.testing.assert_allclose(model.predict(x).probabilities, expected, atol=1e-5)

    Path("labels.txt").write_text("of\nanother\nmodel\n")
    with pytest.warns(convlet.ConvletWarning, match="has 3 lines"):
        assert convlet.load("m.h5").classes == ["0", "1"]


def test_all_that_is_unsupported_is_listed_and_a_lambda_is_never_run():
    spy = L.Lambda(lambda x: (open("ran", "w").close(), x)[1], output_shape=(72,), name="spy")
    small(spy, L.Dense(3, activation="softplus", name="odd"), L.UnitNormalization(name="unit"))
    Path("ran").unlink(missing_ok=True)
    with pytest.raises(convlet.UnsupportedError) as raised:
        convlet.load("m.keras")
    lines = str(raised.value).splitlines()[1:]
    assert [line.rpartition(": ")[2] for line in lines] == ["spy", "odd", "unit"]
    assert "Lambda" in lines[0] and not Path("ran").exists()


@pytest.mark.parametrize(
    ("units", "activation", "loss", "given", "objective"),
    [
        (1, None, "mse", None, "regression"),
        (1, "sigmoid", "mae", None, "regression"),
        (2, "tanh", keras.losses.Huber(), None, "regression"),
        (3, "relu", "log_cosh", None, "regression"),
        (2, None, None, "regression", "regression"),
        (3, "sigmoid", "binary_crossentropy", None, "multi-label"),
        (3, "sigmoid", None, None, "multi-label"),
        (3, None, keras.losses.BinaryCrossentropy(from_logits=True), None, "multi-label"),
        (1, "sigmoid", "mse", "multi-label", "multi-label"),
        (3, "softmax", "mse", None, "classification"),
    ],
)
def test_the_loss_tells_the_objective(units, activation, loss, given, objective):
    original = small(L.Dense(units, activation=activation, use_bias=units != 2), loss=loss)
    model = convlet.load("m.keras", objective=given)
    assert model.objective == objective and len(model.classes or model.target_names) == units
    x = np.random.default_rng(0).random((8, 8, 8, 1), np.float32)
    result, expected = model.predict(x), original.predict(x, verbose=0)
    if objective == "multi-label" and activation is None:
        expected = 1 / (1 + np.exp(-expected))
    found = result.mean if objective == "regression" else result.probabilities
    np.testing.assert_allclose(found.reshape(8, -1), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("units", "activation", "loss", "objective", "cause"),
    [
        (2, None, "cosine_similarity", None, "give objective="),
        (1, "hard_sigmoid", "binary_crossentropy", None, "neither a sigmoid"),
        (3, "relu", None, "multi-label", "neither a sigmoid"),
        (1, "softmax", None, None, "always gives 1"),
        (3, "softmax", None, "regression", "chooses one class"),
    ],
)
def test_outputs_in_doubt_or_of_another_kind_are_refused(units, activation, loss, objective, cause):
    small(L.Dense(units, activation=activation), loss=loss)
    with pytest.raises(convlet.UnsupportedError, match=cause):
        convlet.load("m.keras", objective=objective)


@pytest.mark.parametrize("restores_units", [False, True])
def test_a_regression_on_a_table_agrees_and_learns_its_noise(restores_units):
    rng = np.random.default_rng(0)
    x = rng.normal([0, 50, 3000], [1, 10, 500], (400, 3)).astype(np.float32)
    (first := L.Normalization()).adapt(x)
    last = [L.Normalization(mean=[9, -3], variance=[4, 0.5], invert=True)] * restores_units
    original = keras.Sequential([first, L.Dense(8, activation="relu"), L.Dense(2), *last])
    original.compile(loss="mae")
    y = original.predict(x, verbose=0)
    original.save("m.keras")
    model = convlet.load("m.keras", class_names="a,b")
    assert model.target_names == ["a", "b"]
    np.testing.assert_allclose(model.predict(x).mean, y, atol=1e-4)

    noisy = y + rng.normal(0, 0.2, y.shape)
    convlet.train(model, (x, noisy), epochs=30, keep_last=True, quiet=True)
    result = model.predict(x)
    assert np.abs(result.mean - y).mean() < 0.1 and 0.1 < result.std.mean() < 0.4


def test_weights_are_joined_to_the_json_beside_them():
    original = small(L.Dense(5, activation="hard_sigmoid"), L.Dense(3, activation="softmax"))
    original.save_weights("net.weights.h5")
    Path("classes.json").write_text('[{"class_name": "cat"}]')
    with pytest.raises(convlet.InputError, match="net.json"):
        convlet.load("net.weights.h5")
    Path("layers.json").write_text(original.to_json())
    x = np.random.default_rng(0).random((2, 8, 8, 1), np.float32)
    assert_agrees("net.weights.h5", x, original.predict(x, verbose=0))

    Path("other.json").write_text(small(L.Dense(5)).to_json())
    with pytest.raises(convlet.InputError, match="layers.json and other.json"):
        convlet.load("net.weights.h5")
    shutil.copy("other.json", "net.json")
    with pytest.raises(convlet.InputError, match="a layer that net.json lacks"):
        convlet.load("net.weights.h5")


def test_keras_2s_weights_beside_their_json_keep_its_hard_sigmoid():
    original = small(L.Dense(3, activation="hard_sigmoid"), path="m.h5")
    with h5py.File("m.h5", "r+") as file:
        config = json.loads(file.attrs.pop("model_config"))
    Path("m.json").write_text(json.dumps(config | {"keras_version": "2.15.0"}))
    x = np.random.default_rng(0).random((2, 8, 8, 1), np.float32)
    expected = np.clip((original.predict(x, verbose=0) - 0.5) * 6 * 0.2 + 0.5, 0, 1)
    found = convlet.load("m.h5", objective="regression").predict(x).mean
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_damaged_files_give_errors():
    content, rng = (FIXTURES / "gated.h5").read_bytes(), np.random.default_rng(0)
    for length in 0, 7, 500, len(content) // 2:
        Path("cut.h5").write_bytes(content[:length])
        with pytest.raises(convlet.InputError, match="cut.h5"):
            convlet.load("cut.h5")
    shutil.copy(FIXTURES / "gated.h5", "m.h5")
    with h5py.File("m.h5") as file:
        config = json.loads(file.attrs["model_config"])
    for layer in config["config"]["layers"]:
        key = rng.choice(sorted(layer["config"]))
        kept, layer["config"][key] = layer["config"][key], [-3, "?"]
        with h5py.File("m.h5", "r+") as file:
            file.attrs["model_config"] = json.dumps(config)
        layer["config"][key] = kept
        try:
            assert len(convlet.load("m.h5").classes) == 4
        except convlet.Error as error:
            assert "m.h5" in str(error)


def test_the_command_writes_what_the_program_runs(import_command, program):
    small(L.Dense(1, activation="sigmoid"))
    flags = "--pixel-range -1,1 --class-names no,yes --dropout 0.2"
    status, printed = import_command(f"m.keras -o m.safetensors {flags}")
    assert status == 0 and "fine-tune" in printed["warnings"][0]
    assert "dropout(0.2) dense(2" in printed["model"]
    np.save("x.npy", np.zeros((3, 8, 8), np.uint8))
    assert "error" not in program("predict m.safetensors x.npy --mc-samples 3")

    assert "--pixel-range 0,255" in import_command("m.keras -o m.safetensors")[1]["warnings"][0]
    status, printed = import_command("m.keras -o m.safetensors --class-names a,b,c")
    assert status == 1 and "--class-names" in printed["error"]
    assert import_command("m.keras -o m.keras")[0] == 1
    assert import_command("m.keras")[0] == 2


def test_the_command_names_the_objective_where_it_guesses(import_command, program):
    small(L.Dense(1))
    printed = import_command("m.keras -o m.safetensors")[1]
    assert printed["classes"] == ["0", "1"] and "--objective regression" in printed["warnings"][0]
    Path("labels.txt").write_text("age\n")
    printed = import_command("m.keras -o m.safetensors --objective regression")[1]
    assert (printed["objective"], printed["target_names"]) == ("regression", ["age"])
    np.save("x.npy", np.zeros((3, 8, 8), np.uint8))
    assert "error" not in program("predict m.safetensors x.npy")
    assert "multi-label" in import_command("m.keras -o m.safetensors --objective tags")[1]["error"]


def test_a_model_that_ends_with_a_convolution_can_learn_other_classes(digits):
    layers = [L.Conv2D(4, 3), L.Conv2D(7, 3), L.GlobalAveragePooling2D(), L.Softmax()]
    keras.Sequential([keras.Input((28, 28, 1)), *layers]).save("m.keras")
    model = convlet.load("m.keras")
    convlet.train(model, digits, freeze="backbone", epochs=1)
    assert len(model.classes) == 10 and model.text.count("conv(") == 1
    assert model.frozen_parameter_count == 40
