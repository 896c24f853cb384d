"""How an import decides on a network's pixel range, channel order and polarity."""

import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageFilter
from torch import nn

import convlet
from convlet.importers import candidates
from convlet.importers.pixels import PixelMap

SCALES = {"0,1": (1, 0), "0,255": (255, 0), "-1,1": (2, -1)}


def imported(module, shape, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", convlet.ConvletWarning)
        return convlet.from_torch(module, shape, **options)


def warnings_of(call):
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        call()
    return " ".join(str(one.message) for one in said)


def photos(count, seed=0):
    """Blurred noise, with a tint and a brightness for each."""
    rng = np.random.default_rng(seed)
    x = rng.normal(115, 150, (count, 16, 16, 1)) + rng.normal(0, 20, (count, 1, 1, 3))
    x = (x + rng.normal(0, 80, (count, 1, 1, 1))).clip(0, 255).astype(np.uint8)
    return np.array([Image.fromarray(one).filter(ImageFilter.GaussianBlur(1.5)) for one in x])


def as_tensor(images):
    return torch.tensor(np.ascontiguousarray(images), dtype=torch.float32).permute(0, 3, 1, 2)


def probabilities(module, images):
    return module.eval()(as_tensor(images)).softmax(1).detach().numpy()


def with_batch_norm(images, seed, steps=None):
    """Its statistics are those of the images, or after so many steps at Keras's momentum."""
    torch.manual_seed(seed)
    norm = nn.BatchNorm2d(16, momentum=1 if steps is None else 1 - 0.99**steps)
    pool = nn.AdaptiveAvgPool2d(1)
    module = nn.Sequential(nn.Conv2d(3, 16, 3), norm, pool, nn.Flatten(), nn.Linear(16, 3))
    module(as_tensor(images))
    return module


def colour_module(prepare):
    """Tells dark red, bright red and dark blue apart, by the nearest colour after `prepare`."""
    colours = np.array([[120, 20, 20], [250, 130, 130], [20, 20, 120]])
    centres = torch.tensor(prepare(colours / 255).copy(), dtype=torch.float32)
    module = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, 3))
    sharpness = 20 / centres.std() ** 2
    module[2].weight.data = sharpness * centres
    module[2].bias.data = -sharpness * centres.square().sum(1) / 2
    rng = np.random.default_rng(0)
    for number in range(60):
        Path("set", name := ["dark", "light", "navy"][number % 3]).mkdir(
            parents=True, exist_ok=True
        )
        colour = (colours[number % 3] + rng.integers(-15, 6, 3)).tolist()
        Image.new("RGB", (8, 8), tuple(colour)).save(f"set/{name}/{number}.png")
    return module


def test_a_model_says_what_was_assumed_until_it_is_confirmed_or_trained(program):
    module = colour_module(lambda x: x)
    model = imported(module, (3, 8, 8))
    assert model.assumed == {"pixel_range": "0,1", "bgr": "false", "resample": "bilinear"}
    model.save("m.safetensors")
    model = convlet.load("m.safetensors")
    for call in (model.predict, model.evaluate):
        assert "pixel_range='0,1'" in warnings_of(lambda call=call: call("set", quiet=True))
    assert "only assumed" in warnings_of(lambda: model.export_onnx("m.onnx"))
    assert "only assumed" in warnings_of(lambda: convlet.load("m.onnx"))
    assert imported(module, (3, 8, 8), bgr=False).assumed.keys() == {"pixel_range", "resample"}
    confirmed = imported(module, (3, 8, 8), pixel_range=(0, 1))
    assert warnings_of(lambda: confirmed.predict("set", quiet=True)) == ""
    for epochs, assumed in [(0, model.assumed), (1, {})]:
        program(f"train set --weights m.safetensors --epochs {epochs} -o t{epochs}.safetensors")
        assert convlet.load(f"t{epochs}.safetensors").assumed == assumed


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_an_assumed_filter_is_told_of_when_an_image_is_resized(suffix):
    module = colour_module(lambda x: x)
    Image.new("RGB", (20, 30)).save(f"set/dark/large.{suffix}")
    for resample in None, "bilinear":
        model = imported(module, (3, 8, 8), pixel_range=(0, 1), resample=resample)
        for call in (model.predict, model.evaluate):
            said = warnings_of(lambda call=call: call("set", quiet=True))
            assert ("resample='nearest'" in said) == (resample is None)


@pytest.mark.parametrize(
    ("mean", "std", "shown"),
    [
        (0, 255, "0,255"),
        (120, 1, "0,255"),
        (0, 65535, "0,65535"),
        (0.1307, 0.3081, "0,1"),
        (0.5, 0.5, "0,1"),
        (0.3, 0.63, None),
        (0.9, 10, None),
        (0, 255 * 255, None),
    ],
)
def test_leading_arithmetic_shows_the_range_only_if_pixels_can_have_it(mean, std, shown):
    leading = PixelMap(np.arange(1), np.array([1 / std]), np.array([-mean / std]))
    found, is_clear = candidates.range_shown_by(leading)
    assert (found if is_clear else None) == shown


@pytest.mark.parametrize(
    "prepare",
    [
        lambda x: x * 255,
        lambda x: x[..., ::-1],
        lambda x: 1 - x,
        lambda x: (x - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225],
        lambda x: x[..., ::-1] * 255 - [103.939, 116.779, 123.68],
    ],
)
def test_labelled_images_find_a_preparation_that_fits(prepare):
    model = imported(colour_module(prepare), (3, 8, 8), data="set", class_names="dark,light,navy")
    assert "bgr" not in model.assumed
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", convlet.ConvletWarning)
        assert model.evaluate("set", quiet=True).accuracy == 1


@pytest.mark.filterwarnings("ignore::convlet.ConvletWarning")
def test_labelled_images_that_nothing_fits_confirm_nothing():
    module = colour_module(lambda x: x)
    module[2].weight.data.zero_()
    with pytest.warns(convlet.ConvletWarning, match="does not clearly beat guessing"):
        model = convlet.from_torch(module, (3, 8, 8), data="set")
    assert "pixel_range" in model.assumed and model.classes == ["0", "1", "2"]
    with pytest.raises(convlet.InputError, match="class_names"):
        imported(module, (3, 8, 8), data="set", class_names="a,b,c")


def test_classes_with_no_names_take_those_of_labelled_images_that_fit():
    model = imported(colour_module(lambda x: 255 * x), (3, 8, 8), data="set")
    assert model.classes == ["dark", "light", "navy"]


def test_reversed_classes_are_not_taken_for_inverted_pixels():
    module = colour_module(lambda x: x)
    module[2].weight.data, module[2].bias.data = module[2].weight[:2], module[2].bias[:2]
    Path("set/navy").rename("navy")
    Path("set/dark").rename("set/night")
    said = warnings_of(lambda: convlet.from_torch(module, (3, 8, 8), data="set"))
    assert "class_names='night,light'" in said


def test_a_tables_mean_and_std_apply_to_its_rows_as_they_are():
    module, rows = nn.Linear(3, 2), np.array([[100.0, 7, 3]], np.float32)
    model = imported(module, (3, 1, 1), mean=[90, 5, 1], std=[20, 4, 2])
    wanted = module(torch.tensor([[0.5, 0.5, 1]])).softmax(1).detach()
    np.testing.assert_allclose(model.predict(rows).probabilities, wanted, atol=1e-5)


def test_a_state_dict_with_model_text_cannot_swap_channels():
    torch.save(colour_module(lambda x: x[..., ::-1]).state_dict(), "weights.pt")
    known = {"input_shape": "3x8x8", "class_names": "dark,light,navy"}
    for options in {"preprocess": "caffe"}, {"bgr": True}:
        with pytest.raises(convlet.OptionError, match="does not go with model text"):
            convlet.load("weights.pt", model="global_avgpool flatten dense", **known, **options)


def test_labelled_images_in_another_order_name_that_order():
    module = colour_module(lambda x: x)
    Path("set/light").rename("set/pink")
    said = warnings_of(lambda: convlet.from_torch(module, (3, 8, 8), data="set"))
    assert "class_names='dark,pink,navy'" in said
    assert imported(module, (3, 8, 8), data="set").classes == ["0", "1", "2"]
    assert (
        "bgr" not in imported(module, (3, 8, 8), data="set", class_names="dark,pink,navy").assumed
    )


def test_options_that_scale_bytes_a_second_time_get_a_warning():
    class OfBytes(nn.Linear):
        def forward(self, x):
            return super().forward((x / 255).flatten(1))

    for options, is_twice in [({}, False), ({"pixel_range": (0, 1)}, True)]:
        said = warnings_of(lambda o=options: convlet.from_torch(OfBytes(64, 2), (1, 8, 8), **o))
        assert ("twice" in said) == is_twice


def test_the_order_and_the_polarity_can_be_given():
    module, x = with_batch_norm(photos(20), 0), photos(3)
    model = imported(module, (3, 16, 16), pixel_range=(0, 255), bgr=True, invert=True)
    wanted = probabilities(module, 255 - x[..., ::-1])
    np.testing.assert_allclose(model.predict(x).probabilities, wanted, atol=1e-4)
    with pytest.raises(convlet.OptionError, match="bgr is for 3 channels"):
        imported(nn.Sequential(nn.Flatten(), nn.Linear(64, 2)), (1, 8, 8), bgr=True)


@pytest.mark.filterwarnings("ignore::convlet.ConvletWarning")
@pytest.mark.parametrize(("factor", "shift"), SCALES.values())
def test_the_first_batch_norm_tells_the_range(factor, shift):
    for seed in range(5):
        x = photos(64, seed)
        module = with_batch_norm(x / 255 * factor + shift, seed)
        found = imported(module, (3, 16, 16)).predict(x).probabilities
        np.testing.assert_allclose(
            found, probabilities(module, x / 255 * factor + shift), atol=1e-3
        )


@pytest.mark.parametrize("steps", [0, 10, 100, 300])
def test_statistics_that_have_not_converged_tell_nothing(steps):
    for seed in range(5):
        module = with_batch_norm(photos(64, seed) / 255, seed, steps)
        assert imported(module, (3, 16, 16)).assumed["pixel_range"] == "0,1"


@pytest.mark.filterwarnings("ignore::convlet.ConvletWarning")
@pytest.mark.parametrize("prepare", [lambda x: x / 255, lambda x: x, lambda x: 1 - x / 255])
def test_a_digit_model_reads_drawings_on_any_paper(digits, prepare):
    images, labels = digits
    x = torch.tensor(prepare(images.astype(np.float32))).flatten(1)
    centred, step = x - x.mean(0), 1 / float(x.std()) ** 2
    torch.manual_seed(0)
    layer = nn.Linear(784, 10)
    layer.weight.data.zero_()
    optimizer = torch.optim.SGD([layer.weight], 0.05 * step, 0.9)
    for _ in range(60):
        optimizer.zero_grad()
        nn.functional.cross_entropy(layer(centred), torch.tensor(labels).long()).backward()
        optimizer.step()
    layer.bias.data -= layer.weight.data @ x.mean(0)
    model = imported(nn.Sequential(nn.Flatten(), layer), (1, 28, 28))
    paths = [f"{number:02}.png" for number in range(40)]
    for number, path in enumerate(paths):
        canvas = Image.new("L", (200, 150))
        canvas.paste(Image.fromarray(images[number]).resize((84, 84)), (100, 10))
        canvas.point(lambda v, number=number: 255 - v if number % 2 else v).save(path)
    found = model.predict(paths, quiet=True).probabilities.argmax(1)
    assert (found == labels[:40]).mean() >= 0.85


def test_a_model_of_other_things_is_not_taken_for_one_of_digits():
    torch.manual_seed(0)
    model = imported(nn.Sequential(nn.Flatten(), nn.Linear(784, 10)), (1, 28, 28))
    assert model.assumed == {"pixel_range": "0,1", "invert": "false", "resample": "bilinear"}
    assert b"glyphs" not in model._native.to_bytes()


def test_classes_with_no_names_take_the_folders_in_their_order():
    model = imported(colour_module(lambda x: x), (3, 8, 8), pixel_range=(0, 1))
    with pytest.warns(convlet.ConvletWarning, match="assumed to be dark, light, navy"):
        assert model.evaluate("set", quiet=True).accuracy == 1
    for number, name in enumerate(["dark", "light", "navy"], 1):
        Path("set", name).rename(f"set/{number}")
    with pytest.warns(convlet.ConvletWarning, match="assumed to be 1, 2, 3"):
        assert model.evaluate("set", quiet=True).accuracy == 1
    Path("set/1").rename("1")
    with pytest.raises(convlet.Error, match="class_names"):
        model.evaluate("set", quiet=True)
