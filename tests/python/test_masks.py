"""Segmentation from Python: training, predicting at any size, and exporting to ONNX."""

import json
import pickle
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image

import convlet
from convlet.sklearn import Classifier, Regressor

pytestmark = pytest.mark.filterwarnings("ignore::convlet.ConvletWarning")
NETWORK = """
conv(6,3,padding=1) batchnorm relu(name=skip) maxpool(2) conv(6,3,padding=1) relu maxpool(2)
dropout2d(0.2) upsample(2,mode=bilinear) conv_transpose(4,2,name=up) concat(up,skip) conv(classes,1)
"""
NAMES = ["ground", "red", "blue"]


def scenes(count, height=16, width=16):
    """Noisy photos of a red and a blue square, and their masks."""
    random = np.random.default_rng(0)
    y = np.zeros((count, height, width), np.uint8)
    for mask in y:
        for kind in 1, 2:
            top, left = random.integers(0, (max(height - 5, 1), max(width - 5, 1)))
            mask[top : top + 6, left : left + 6] = kind
    colours = np.uint8([[60, 60, 60], [190, 40, 40], [40, 40, 190]])
    return colours[y] + random.integers(0, 60, (*y.shape, 3), np.uint8), y


def trained(data, text=NETWORK, **options):
    return convlet.train(text, data, **dict(epochs=2, quiet=True) | options).model


@pytest.fixture(scope="module")
def model():
    return trained(scenes(40), class_names=NAMES, epochs=20, lr=0.03)


def save_folder(sizes, values=(0, 100, 200)):
    for kind in "images", "masks":
        Path("data", kind).mkdir(parents=True)
    for i, size in enumerate(sizes):
        x, y = scenes(i + 1, *size)
        Image.fromarray(x[i]).save(f"data/images/{i:02}.png")
        Image.fromarray(np.uint8(values)[y[i]]).save(f"data/masks/{i:02}.png")


def test_masks_are_learnt_from_arrays_and_predicted_at_any_size(model):
    x, y = scenes(3, 21, 30)
    result = model.predict(x, mc_samples=20, keep_probabilities=True)
    assert (model.objective, model.classes) == ("segmentation", NAMES)
    assert result.masks.dtype == np.uint8 and (result.masks == y).mean() > 0.97
    p = np.asarray(result)
    assert p.shape == (3, 21, 30, 3) and np.array_equal(p.argmax(-1), result.masks)
    np.testing.assert_allclose(result.entropy_maps, -(p * np.log(p + 1e-30)).sum(-1), atol=1e-4)
    for means, maps in (
        (result.entropy, result.entropy_maps),
        (result.mutual_information, result.mutual_information_maps),
    ):
        np.testing.assert_allclose(means, maps.mean((1, 2)), rtol=1e-3)
    assert result.areas.tolist() == [np.bincount(mask.ravel()).tolist() for mask in result.masks]
    assert result.area_stds.shape == (3, 3) and result.mutual_information.min() > 0
    assert list(result.most_uncertain()) == list(np.argsort(-result.mutual_information))
    assert "area_red" in repr(result) and "masks of 3 classes" in repr(model)
    assert np.array_equal(pickle.loads(pickle.dumps(result)).masks, result.masks)


def test_the_held_out_images_are_found_among_arrays(model):
    x = scenes(40)[0]
    result = model.predict(x, split="validation")
    places = [int(name[name.index("[") + 1 : -1]) for name in result.inputs]
    assert len(places) == 4 and np.array_equal(result.masks, model.predict(x[places]).masks)


def test_images_of_several_sizes_give_lists(model):
    images = [scenes(1, *size)[0][0] for size in ((9, 40), (16, 16), (5, 7))]
    result = model.predict([*images[:2], Image.fromarray(images[2])], keep_probabilities=True)
    for i, image in enumerate(images):
        alone = model.predict(image)
        assert alone.probabilities is None and np.array_equal(alone.masks[0], result.masks[i])
        assert result.probabilities[i].shape == image.shape
        assert result.entropy_maps[i].shape == image.shape[:2]
    assert result.to_pandas().width.tolist() == [40, 16, 7]
    assert model.predict(images[0][..., 0]).masks.shape == (1, 9, 40)


def test_a_folder_is_trained_on_and_masks_are_saved_with_its_values():
    save_folder([(16, 20), (24, 17)] * 6)
    data = convlet.Dataset.open("data", quiet=True)
    x, y = scenes(2, 24, 17)
    np.testing.assert_allclose(data.image(1), x[1] / 255, atol=1e-6)
    assert np.array_equal(data.mask(1), y[1]) and "masks of 3 classes" in repr(data)
    with pytest.raises(convlet.InputError, match="no image 12"):
        data.mask(12)

    model = convlet.Model("unet", data, quiet=True)
    convlet.train(model, data, epochs=1, quiet=True)
    kept = model.predict("data/images", mc_samples=2)
    saved = model.predict("data/images", mc_samples=2, save_masks="out")
    assert saved.masks is None and np.array_equal(saved.areas, kept.areas)
    assert np.array_equal(Image.open("out/01.png"), 100 * kept.masks[1])
    assert Image.open("out/01.uncertainty.png").size == (17, 24)
    with pytest.raises(convlet.Error, match="overwrite=True"):
        model.predict("data/images", save_masks="data/masks")
    model.predict("data/images", save_masks="data/masks", overwrite=True)


def test_evaluation_leaves_out_ignored_pixels_and_calibration_is_kept(model):
    x, y = scenes(12, 18, 18)
    y[:, :3] = 9
    data = convlet.Dataset.from_arrays(x, y, ignore_value=9, class_names=NAMES)
    assert (data.mask(-1)[:3] == -1).all()
    right = (model.predict(x).masks == y)[:, 3:]
    found = model.evaluate(data, quiet=True)
    assert found.pixel_accuracy == pytest.approx(right.mean())
    assert found.mean_iou == pytest.approx(found.to_pandas().iou.mean())
    assert list(found.per_class) == NAMES and "mean_iou" in repr(found)
    copy = pickle.loads(pickle.dumps(model))
    assert copy.calibrate(data, quiet=True).temperature == copy.calibration.temperature != 1


def test_a_model_goes_on_training_on_arrays_of_another_size(model):
    copy, (x, y) = pickle.loads(pickle.dumps(model)), scenes(12, 20, 24)
    history = convlet.train(copy, (x, y), epochs=1, lr=1e-4, quiet=True)
    assert copy.classes == NAMES and history.evaluation.mean_iou > 0.8
    assert history.to_pandas().validation_pixel_accuracy[0] == history[0].validation.pixel_accuracy


def test_what_does_not_apply_says_so(model):
    x, y = scenes(12)
    calls = {
        "use masks": lambda: model.predict(x).labels,
        "keep_probabilities": lambda: np.asarray(model.predict(x)),
        "no confusion matrix": lambda: model.evaluate((x, y), quiet=True).confusion,
        "predicts masks": lambda: model.heatmap(x),
        "mask": lambda: convlet.audit((x, y), quiet=True),
        "take no masks": lambda: Classifier().fit(x, y),
        "convlet.train": lambda: Regressor().fit(x, y),
    }
    for cause, call in calls.items():
        with pytest.raises(convlet.Error, match=cause):
            call()


def run_onnx(x, raw=False):
    """With the channels last."""
    images = x if raw else np.float32(x / 255).transpose(0, 3, 1, 2)
    (p,) = onnxruntime.InferenceSession("m.onnx").run(["probabilities"], {"images": images})
    return p.transpose(0, 2, 3, 1)


GATED = """
conv(4,3,stride=2,padding=same) relu(name=x) global_avgpool conv(4,1) sigmoid(name=gate)
multiply(x,gate) maxpool(2x4) upsample(2x4) conv(classes,1)
upsample(2,mode=bilinear,align_corners=true)
"""


@pytest.mark.parametrize(("text", "members"), [(NETWORK, 1), (NETWORK, 2), (GATED, 1)])
def test_the_onnx_file_predicts_the_same_at_any_size(text, members):
    model = trained(scenes(30), text, members=members, normalize=True)
    model.calibrate(scenes(12, 18, 18), mc_samples=0, quiet=True)
    assert model.calibration.temperature != 1
    for raw in False, True:
        assert "any; do not resize" in model.export_onnx("m.onnx", raw_input=raw)
        for size in (16, 16), (21, 34), (3, 5):
            x = scenes(2, *size)[0]
            expected = model.predict(x, keep_probabilities=True).probabilities
            np.testing.assert_allclose(run_onnx(x, raw), expected, atol=1e-4)


def test_runs_with_dropout_average_to_mc_dropout(model):
    model.export_onnx("m.onnx", keep_dropout=True)
    x = scenes(1, 10, 13)[0]
    runs = run_onnx(x.repeat(400, 0))
    expected = model.predict(x, mc_samples=400, keep_probabilities=True).probabilities[0]
    assert runs.std(0).max() > 0.01
    np.testing.assert_allclose(runs.mean(0), expected, atol=0.06)


@pytest.mark.parametrize("keep_dropout", [False, True])
def test_the_export_names_the_masks_values_and_comes_back(keep_dropout):
    save_folder([(16, 16)] * 12)
    model = trained("data", invert=True)
    instructions = model.export_onnx("m.onnx", keep_dropout=keep_dropout)
    assert "(batch, 3, height, width)" in instructions and "0, 100, 200" in instructions
    metadata = onnxruntime.InferenceSession("m.onnx").get_modelmeta().custom_metadata_map
    assert json.loads(metadata["masks"])["values"] == [0, 100, 200]
    assert "size" not in json.loads(metadata["preprocessing"])

    back, x = convlet.load("m.onnx"), scenes(2, 19, 22)[0]
    assert (back.objective, back.classes, back.shape) == (
        "segmentation",
        model.classes,
        model.shape,
    )
    assert ("dropout2d(0.2" in back.text) == keep_dropout and "scale" not in back.text
    found, expected = (m.predict(x, mc_samples=0, keep_probabilities=True) for m in (back, model))
    np.testing.assert_allclose(found.probabilities, expected.probabilities, atol=1e-5)
    back.predict("data/images/00.png", save_masks="out")
    assert np.array_equal(
        Image.open("out/00.png"), 100 * back.predict("data/images/00.png").masks[0]
    )
