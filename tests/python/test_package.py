"""The package does what the command line does, and behaves as Python users expect."""

import copy
import os
import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import convlet

TINY = "conv(4,3,stride=2) relu flatten dropout(0.25) dense"


@pytest.fixture(scope="module")
def model(digits):
    return convlet.train(TINY, digits, epochs=3, quiet=True).model


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        (
            "--optimizer sgd --lr 0.02 --batch-size 50 --augment shift=2 --seed 3 --no-shuffle",
            dict(optimizer="sgd", lr=0.02, batch_size=50, augment="shift=2", seed=3, shuffle=False),
        ),
    ],
)
def test_training_writes_the_command_lines_bytes(program, flags, options):
    program(f"train digits --epochs 2 -o cli.safetensors {flags} --model", TINY)
    data = convlet.Dataset.open("digits")
    model = convlet.Model(TINY, data, seed=options.get("seed"))
    convlet.train(model, data, epochs=2, **options)
    model.save("python.safetensors")
    assert Path("python.safetensors").read_bytes() == Path("cli.safetensors").read_bytes()


def test_evaluating_and_calibrating_give_the_command_lines_results(model, program):
    model.save("m.safetensors")
    expected = program("evaluate m.safetensors digits --mc-samples 7")
    found = model.evaluate("digits", mc_samples=7, report="report.html")
    assert (found.accuracy, found.nll) == pytest.approx((expected["accuracy"], expected["nll"]))
    assert "<svg" in Path("report.html").read_text() and "srcdoc" in found._repr_html_()

    program("calibrate m.safetensors digits -o cli.safetensors")
    (calibrated := copy.copy(model)).calibrate("digits")
    assert calibrated.calibration == convlet.load("cli.safetensors").calibration
    assert model.calibration is None


def test_every_form_of_the_same_images_gives_the_same_answer(model, digits):
    import torch

    x = digits[0][:5]
    expected = model.predict(x).probabilities
    assert expected.dtype == np.float32 and expected.shape == (5, 10)
    assert np.array_equal(np.argmax(model.predict(x), axis=1), expected.argmax(axis=1))
    for n, image in enumerate(x):
        Image.fromarray(image).save(f"{n}.png")
    forms = [
        x / 255, x[..., None], x.astype(np.int64), x.reshape(5, -1), np.asfortranarray(x), list(x),
        torch.tensor(x / 255, requires_grad=True), [Image.fromarray(image) for image in x],
        [Path(f"{n}.png") for n in range(5)], ".", convlet.Dataset.from_arrays(x),
    ]  # fmt: skip
    for form in forms:
        np.testing.assert_allclose(model.predict(form).probabilities, expected, atol=1e-5)
    first = model.predict(x[:, None], channels_first=True).probabilities
    np.testing.assert_allclose(first, expected, atol=1e-5)
    np.testing.assert_allclose(model.predict(x[0]).probabilities, expected[:1], atol=1e-5)


def test_arrays_are_not_copied():
    x = np.random.default_rng(0).random((4, 8, 8, 3), np.float32)
    data = convlet.Dataset.from_arrays(x, ["cat", "dog", "cat", "dog"])
    x[2] = 0.3
    assert data.classes == ["cat", "dog"] and (data.images()[2] == np.float32(0.3)).all()


def test_mc_dropout_follows_its_definitions(model, digits):
    result = model.predict(digits[0][:20], mc_samples=30, keep_samples=True)
    np.testing.assert_allclose(result.samples.mean(axis=0), result.probabilities, atol=1e-6)
    entropies = -(result.samples * np.log(result.samples)).sum(axis=2).mean(axis=0)
    np.testing.assert_allclose(result.entropy - entropies, result.mutual_information, atol=1e-5)
    assert list(result.to_pandas()["entropy"]) == list(result.entropy)


def test_a_callback_sees_each_epoch_and_can_stop_the_run(digits):
    seen = []

    def watch(epoch):
        seen.append(epoch.model.evaluate(digits).accuracy)
        return epoch.epoch == 2

    history = convlet.train(TINY, digits, epochs=9, on_epoch=watch)
    assert len(history) == len(seen) == 2 and history.model.evaluate(digits).accuracy == seen[1]


def test_ctrl_c_raises_and_leaves_the_last_epochs_model(digits):
    """The signal comes from a thread, which can run only because the GIL is released."""
    model = convlet.Model(TINY, digits)
    timer = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        convlet.train(
            model, digits, epochs=100_000, quiet=True, schedule="constant",
            on_epoch=lambda epoch: timer.start() if epoch.epoch == 5 else None,
        )  # fmt: skip
    assert model.evaluate(digits).accuracy > 0.5


def test_models_and_data_can_be_pickled(model, digits):
    data = pickle.loads(pickle.dumps(convlet.Dataset.from_arrays(*digits)))
    result = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(model)).predict(data)))
    assert np.array_equal(result.probabilities, model.predict(digits[0]).probabilities)


def test_threads_can_share_a_model_and_a_predictor(model, digits):
    expected, predictor = model.predict(digits[0]).probabilities, convlet.Predictor(model)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda f: f(digits[0]), [model.predict, predictor] * 4))
    assert all(np.array_equal(result.probabilities, expected) for result in results)


def test_errors_are_typed_and_name_keywords(model, digits):
    with pytest.raises(convlet.OptionError, match="batch_size") as raised:
        convlet.train(TINY, digits, batch_size=-1)
    assert "--" not in str(raised.value)
    with pytest.raises(TypeError, match="did you mean lr"):
        convlet.train(TINY, digits, learning_rate=0.1)
    with pytest.raises(convlet.Error, match="absent.safetensors"):
        convlet.load("absent.safetensors")
    with pytest.raises(convlet.InputError, match="conf"):
        convlet.Model("conf(3,3)", digits)
    with pytest.raises(convlet.InputError, match="labels"):
        convlet.Dataset.from_arrays(digits[0], digits[1][:-1])
    with pytest.raises(convlet.InputError):
        model.predict(np.full((2, 28, 28), np.nan))
    with pytest.warns(convlet.ConvletWarning, match="invert=True") as caught:
        model.predict(255 - digits[0])
    assert caught[0].filename == __file__
    with pytest.raises(convlet.InputError, match="not the scale of the training images"):
        model.evaluate(((digits[0] - 33.0) / 78, digits[1]))


def test_the_other_commands_have_their_calls(model, digits):
    assert model.heatmap(digits[0][:2]).maps.shape == (2, 13, 13)
    assert model.filters().png.startswith(b"\x89PNG") and model.activations(digits[0][0]).rows
    assert all(check.ok for check in model.gradcheck())
    assert model.explain().peak_bytes > 0
    assert model.bench(seconds=0.05, task="predict").tasks["predict"].images_per_second > 0
    assert convlet.audit(digits, model=TINY, epochs=1, folds=2).images == 600
    assert convlet.doctor().checks


def test_importing_it_loads_nothing_but_numpy(fresh_python):
    loaded = fresh_python("import convlet, sys; print(*sys.modules)").split()
    assert not {"torch", "h5py", "onnx", "pandas", "sklearn", "PIL"} & set(loaded)


@pytest.mark.parametrize("order", ["torch, convlet", "convlet, torch"])
def test_it_lives_beside_pytorch(fresh_python, order):
    script = f"""
import {order}
torch.nn.Conv2d(3, 8, 3)(torch.rand(4, 3, 64, 64)).sum().backward()
print(convlet.train("mlp", "digits", epochs=1, quiet=True).test.accuracy)
torch.nn.Conv2d(3, 8, 3)(torch.rand(4, 3, 64, 64)).sum().backward()
"""
    assert float(fresh_python(script)) > 0.8
