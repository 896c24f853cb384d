"""Keras 3 runs here. Keras 2's files are fixtures, and tools/release-check adds many more."""

import inspect
import json
import os
import re
import shutil
import zipfile
from pathlib import Path

import h5py
import keras_models
import numpy as np
import pytest
from keras_models import L, keras
from PIL import Image

import convlet
from convlet.importers import keras_layers, keras_model

ops = keras.ops
FIXTURES = Path(__file__).parents[1] / "fixtures" / "keras2"
SAVED = Path(os.environ.get("CONVLET_KERAS_FILES", FIXTURES))
pytestmark = pytest.mark.filterwarnings("ignore::convlet.ConvletWarning")


def assert_agrees(path, x, y):
    model = convlet.load(path)
    found = model.predict(x, keep_probabilities=True).probabilities
    np.testing.assert_allclose(found, y, atol=1e-4)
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
    with pytest.warns(convlet.ConvletWarning, match="is assumed: .*pixel_range='0,1'"):
        convlet.load("m.keras")
    x = np.random.default_rng(0).random((2, 8, 8, 1), np.float32)
    found = convlet.load("m.keras", pixel_range=(-1, 1)).predict(x).probabilities
    np.testing.assert_allclose(found, original.predict(2 * x - 1, verbose=0), atol=1e-5)


@pytest.mark.parametrize(("trainable", "taken"), [(True, "0,255"), (False, "0,1")])
def test_a_frozen_batch_norm_tells_nothing_of_the_range(import_command, trainable, taken):
    norm = L.BatchNormalization(trainable=trainable)
    layers = [keras.Input((8, 8, 1)), norm, L.Flatten(), L.Dense(3, activation="softmax")]
    model = keras.Sequential(layers)
    norm.set_weights([np.array([value], "f4") for value in (1, 0, 110, 60**2)])
    model.save("m.keras")
    assert import_command("m.keras -o m.safetensors")[1]["preparation"]["pixel_range"] == taken


def test_only_a_model_of_masks_may_leave_its_size_open(import_command):
    def save(*layers, loss=None):
        start = [keras.Input((None, None, 1)), L.Conv2D(2, 2, strides=2), L.UpSampling2D()]
        model = keras.Sequential([*start, *layers])
        model.compile(loss=loss)
        model.save("m.keras")

    save(L.GlobalAveragePooling2D())
    with pytest.raises(convlet.OptionError, match="leaves its input's size open"):
        convlet.load("m.keras")
    save(loss="mse")
    with pytest.raises(convlet.UnsupportedError, match="an image of numbers"):
        convlet.load("m.keras")
    status, facts = import_command("m.keras -o m.safetensors --objective segmentation")
    assert (status, facts["objective"], facts["input_shape"]) == (0, "segmentation", [1, 128, 128])
    save(L.Reshape((-1, 2)), L.Softmax())
    assert convlet.load("m.keras", class_names="a,b").classes == ["a", "b"]
    with pytest.raises(convlet.OptionError, match="data= does not apply"):
        convlet.load("m.keras", data="photos")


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

    earlier = Path("m.safetensors").read_bytes()
    assert "--pixel-range 0,255" in import_command("m.keras -o m.safetensors")[1]["warnings"][0]
    assert Path("m.1.safetensors").read_bytes() == earlier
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


# Each setting, call argument and operation of Keras gives Keras's numbers, or is refused.


def built(function, shape=(6, 6, 4)):
    image = keras.Input(shape)
    model = keras.Model(image, L.Flatten()(function(image)))
    keras_models.randomize(model, np.random.default_rng(0))
    return model


def as_regression(model, path="m.h5", **options):
    model.save(path)
    return convlet.load(path, objective="regression", pixel_range=(-3, 3), **options)


def assert_same_numbers(model, path="m.h5", message=""):
    imported = as_regression(model, path)
    x = np.random.default_rng(0).random((2, *model.input_shape[1:]), np.float32)
    expected = ops.convert_to_numpy(model(6 * x - 3))
    is_first = any(getattr(n, "data_format", "") == "channels_first" for n in model.layers)
    x = x if is_first else np.moveaxis(x, -1, 1)
    found = imported.predict(x.reshape(2, *imported.shape), channels_first=True).mean
    np.testing.assert_allclose(found, expected, atol=1e-4, rtol=1e-4, err_msg=message)


#: What a layer cannot be made without.
REQUIRED = dict(
    filters=4, kernel_size=3, units=3, pool_size=2, rate=0.5, activation="relu", scale=2.0,
    height=6, width=6, target_shape=(4, 36), dims=(1, 2, 3), cropping=1,
)  # fmt: skip
#: For each setting, a value that is neither its default nor the one above.
OTHER = dict(
    filters=2, kernel_size=2, units=2, pool_size=3, rate=0.2, activation="tanh", scale=False,
    height=4, width=4, target_shape=(-1,), dims=(2, 1, 3), cropping=2, strides=3, padding="same",
    data_format="channels_first", dilation_rate=2, groups=2, use_bias=False, depth_multiplier=2,
    lora_rank=2, lora_alpha=3, keepdims=True, axis=1, momentum=0.5, epsilon=0.3, center=False,
    renorm=True, renorm_clipping={"rmax": 2}, renorm_momentum=0.5, offset=0.7,
    rms_scaling=True, mean=0.5, variance=3.0, invert=True, interpolation="nearest", antialias=True,
    crop_to_aspect_ratio=True, pad_to_aspect_ratio=True, fill_value=0.5, max_value=1.5, alpha=0.4,
    negative_slope=0.1, threshold=0.5, shared_axes=[1, 2], noise_shape=(None, 1, 1, 4), seed=1,
    trainable=False, size=(3, 2), output_padding=1,
)  # fmt: skip
#: Tested apart, or with no other value, or only for training.
NOT_VARIED = (
    "self|kwargs|name|dtype|quantization_config|fill_mode|synchronized"
    r"|\w+_(initializer|regularizer|constraint)"
)
MERGING = keras_layers.MERGING
SUPPORTED = sorted(
    name
    for name, kind in vars(L).items()
    if getattr(kind, "__name__", "") == name != "InputLayer"
    and (name in MERGING or any(re.fullmatch(pattern, name) for pattern in keras_layers.LAYERS))
)
#: Layers and settings that are refused with the value above.
REFUSED = (
    r"Softmax .*|BatchNormalization (axis|renorm)|LayerNormalization (axis|rms_scaling)"
    r"|ReLU threshold|(Resizing|RandomCrop) (height|width)|(Conv.D|Dense) lora_rank"
    r"|Conv2DTranspose (kernel_size|strides|dilation_rate|output_padding)"
)


def make(name, **settings):
    parameters = inspect.signature(getattr(L, name)).parameters
    given = {
        k: REQUIRED[k] for k, p in parameters.items() if p.default is p.empty and k in REQUIRED
    }
    given |= {"mean": 0.1, "variance": 2.0} if name == "Normalization" else {}
    if name == "Conv2DTranspose":  # only a kernel of the stride's size is supported
        size = 1 if "dilation_rate" in settings else 4
        given |= {"kernel_size": size, "strides": size}
    if name.startswith("ZeroPadding") and "padding" in settings:
        settings["padding"] = 2
    return getattr(L, name)(**given | settings)


@pytest.mark.parametrize("name", SUPPORTED)
def test_each_setting_of_a_layer_agrees_or_is_refused(name):
    layer = make(name)
    arguments = list(inspect.signature(layer.call).parameters)[1:]
    assert set(arguments) <= {"training", "mask"}
    listed = {*layer.get_config(), *inspect.signature(type(layer)).parameters}
    for key in sorted(key for key in listed if not re.fullmatch(NOT_VARIED, key)):
        if key in ("trainable", "noise_shape") and name.startswith("Spatial"):
            continue  # which its constructor does not take
        layer, shape = make(name, **{key: OTHER[key]}), (6, 6, 4)
        shape = shape[::-1] if key == "data_format" else shape
        model = built(
            (lambda x, merge=layer: merge([x, L.ReLU()(x)])) if name in MERGING else layer,
            shape[::2] if name.endswith("1D") else shape,
        )
        if re.fullmatch(REFUSED, f"{name} {key}"):
            with pytest.raises(convlet.UnsupportedError):
                as_regression(model)
        else:
            assert_same_numbers(model, message=key)


def test_an_unknown_setting_or_call_argument_is_refused_wherever_it_is():
    inner = keras.Sequential([L.Dense(2, name="dense")], name="inner")
    model = built(lambda x: L.Add()([inner(x), ops.relu(inner(x))]))
    model.save_weights("m.weights.h5")
    config = json.loads(model.to_json())
    layers = config["config"]["layers"]
    places = [config["config"], layers[1]["config"]["layers"][1]["config"]]
    places += [layer["config"] for layer in layers]
    places += [call["kwargs"] for layer in layers for call in layer["inbound_nodes"]]
    for place in places:
        place["tilt"] = 2
        Path("m.json").write_text(json.dumps(config))
        with pytest.raises(convlet.UnsupportedError, match="(?s)m.weights.h5.*tilt=2"):
            convlet.load("m.weights.h5")
        del place["tilt"]


def test_an_operation_may_lack_a_name_as_in_early_keras_3():
    model = built(lambda x: ops.mean(L.Dense(2)(x), (1, 2)))
    model.save_weights("m.weights.h5")
    config = json.loads(model.to_json())
    del config["config"]["layers"][2]["config"]["name"]
    Path("m.json").write_text(json.dumps(config))
    assert convlet.load("m.weights.h5", objective="regression").text == as_regression(model).text


def test_lora_is_merged_and_quantization_is_refused():
    model = built(lambda x: L.Dense(3, lora_rank=2, lora_alpha=6)(L.Conv2D(3, 2, lora_rank=2)(x)))
    assert_same_numbers(model, "m.keras")
    with pytest.raises(convlet.UnsupportedError, match="save the model as .keras"):
        as_regression(model)
    model = built(L.Dense(3))
    model.quantize("int8")
    with pytest.raises(convlet.UnsupportedError, match="int8"):
        as_regression(model, "m.keras")


def test_half_precision_gives_a_warning_and_integers_are_refused():
    with pytest.warns(convlet.ConvletWarning, match="mixed_float16"):
        as_regression(built(L.Dense(3, dtype="mixed_float16")))
    with pytest.raises(convlet.UnsupportedError, match="dtype int32"):
        as_regression(built(L.Rescaling(2, dtype="int32")))


def test_training_is_followed_into_nested_models():
    def nested(layer, outer, **inner):
        base = keras.Model(start := keras.Input((6, 6, 4)), layer(start, **inner))
        return built(lambda x: keras.Sequential([base])(x, training=outer))

    norm = L.BatchNormalization
    for model in nested(norm(), True), nested(norm(), False, training=True):
        with pytest.raises(convlet.UnsupportedError, match="training=True"):
            as_regression(model)
    assert_same_numbers(nested(norm(trainable=False), True))
    assert_same_numbers(nested(norm(), True, training=False))
    with pytest.warns(convlet.ConvletWarning, match="keeps dropout on"):
        assert "dropout(0.5" in as_regression(nested(L.Dropout(0.5), True)).text
    with pytest.raises(convlet.UnsupportedError, match="call argument mask"):
        as_regression(built(lambda x: L.BatchNormalization()(x, mask=x[..., 0])))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, ("stretch", "bilinear-no-antialias")),
        ({"crop_to_aspect_ratio": True}, ("crop", "bilinear-no-antialias")),
        ({"interpolation": "nearest"}, "add resample=.nearest."),
        ({"antialias": True}, ("stretch", "bilinear")),
        ({"antialias": True, "crop_to_aspect_ratio": True}, "antialias after a crop"),
        ({"interpolation": "bicubic"}, "by bicubic"),
        ({"pad_to_aspect_ratio": True}, "pad_to_aspect_ratio"),
    ],
)
def test_a_leading_resizing_becomes_the_models_own(settings, expected):
    model = built(lambda x: L.Resizing(6, 5, **settings)(L.Rescaling(2)(x) - 1), (None, None, 3))
    if isinstance(expected, str):
        with pytest.raises(convlet.UnsupportedError, match=expected):
            as_regression(model)
    else:
        imported = as_regression(model)
        network = keras_model.convert(Path("m.h5"), {})
        assert (network.resize, network.resample) == expected
        for size in (4, 9), (37, 20), (21, 64):
            pixels = np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)
            Image.fromarray(pixels).save("photo.png")
            wanted = model.predict(pixels[None] / 255 * 6 - 3, verbose=0)
            # Resized pixels are rounded to bytes, and the outputs span 12.
            np.testing.assert_allclose(imported.predict("photo.png").mean, wanted, atol=6.1 / 255)


def test_the_caller_may_choose_the_size_or_the_filter_of_a_resizing():
    with pytest.raises(convlet.UnsupportedError, match="input_shape='3x6x5'"):
        as_regression(built(L.Resizing(6, 5), (12, 12, 3)))
    network = keras_model.convert(Path("m.h5"), {"input_shape": "3x6x5"})
    assert network.resample == "bilinear-no-antialias" and not network.problems

    layer = L.Resizing(6, 5, "bicubic", True, data_format="channels_first")
    built(layer, (3, None, None)).save("m.h5")
    network = keras_model.convert(Path("m.h5"), {"resample": "bicubic"})
    assert network.resize == "crop" and network.output.shape == (1, 90) and not network.problems


@pytest.mark.parametrize(
    "function",
    [
        lambda x: L.Resizing(6, 6)(L.ReLU()(x)),
        lambda x: L.Resizing(6, 6)(L.CenterCrop(6, 6)(x)),
        lambda x: L.Resizing(6, 6)(x * x),
        lambda x: L.Resizing(6, 6)(x) * L.GlobalMaxPooling2D(keepdims=True)(x),
    ],
)
def test_only_scaling_may_come_before_resizing(function):
    with pytest.raises(convlet.UnsupportedError, match="before Resizing"):
        as_regression(built(function, (None, None, 3)))


@pytest.mark.parametrize("path", ["m.h5", "m.keras"])
def test_operations_agree(path):
    def many(x):
        names = "relu relu6 silu sigmoid tanh gelu elu selu leaky_relu hard_sigmoid hard_silu"
        names += " hard_tanh glu abs negative square copy stop_gradient"
        results = [getattr(ops, name)(x) for name in names.split()]
        results += [getattr(ops, name)(x, (1, 2)) for name in ("mean", "sum", "max", "min")]
        results += [
            ops.gelu(x, False), ops.elu(x, 0.3), ops.leaky_relu(x, 0.4), ops.clip(x, -1, 2),
            ops.mean(x, 1, keepdims=True), ops.average(x, 2), ops.power(x, 3), ops.subtract(1, x),
            ops.reshape(x, (-1, 36, 4)), ops.transpose(x, (0, 3, 1, 2)), ops.swapaxes(x, 1, 3),
            ops.moveaxis(x, -1, 1), ops.squeeze(ops.expand_dims(x, 1), 1), ops.flip(x, -1),
            ops.roll(x, 1, -1), ops.take(x, [2, 0], -1), ops.split(x, [1], -1)[1],
            ops.unstack(x, axis=-1)[2], ops.stack([x, x * 2], 1), ops.cast(x, "float32"),
            ops.pad(x, ((0, 0), (1, 0), (2, 1), (0, 0))), ops.matmul(x, np.eye(4, 2, dtype="f4")),
            ops.mean(x, -1), ops.sum(x, -1, keepdims=True),
            ops.max_pool(x, 2), ops.average_pool(x, (3, 2), 1), keras.activations.relu(x, 0.1),
        ]  # fmt: skip
        return ops.concatenate([L.Dense(2)(L.Flatten()(y)) for y in results], -1)

    assert_same_numbers(built(many), path)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x - ops.mean(x, (0, 1, 2), keepdims=True),
        lambda x: x * ops.max(x, keepdims=True),
        lambda x: ops.flip(x, 0),
        lambda x: x - x[0],
        lambda x: ops.concatenate([x, x]),
    ],
)
def test_operations_across_the_batch_are_refused(function):
    with pytest.raises(convlet.UnsupportedError, match="along the batch"):
        as_regression(built(function))
