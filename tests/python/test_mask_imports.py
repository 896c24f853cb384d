"""Segmentation models from PyTorch and ONNX. Those from Keras are in test_keras.py."""

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from torch import nn
from torch.nn import functional as F

import convlet

pytestmark = pytest.mark.filterwarnings("ignore")


def block(inputs, outputs):
    conv = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class UNet(nn.Module):
    """`up` enlarges 4 channels. As in milesial/Pytorch-UNet, F.pad then matches the skip's size."""

    def __init__(self, up, classes, last=lambda x: x):
        super().__init__()
        self.down = nn.ModuleList([block(3, 4), block(4, 4)])
        self.bottom = nn.Sequential(block(4, 4), nn.Dropout2d(0.2))
        self.merge = nn.ModuleList([block(8, 4), block(8, 4)])
        self.up, self.out, self.last = up, nn.Conv2d(4, classes, 1), last

    def forward(self, x):
        skips = []
        for down in self.down:
            skips.append(down(x))
            x = F.max_pool2d(skips[-1], 2)
        x = self.bottom(x)
        for merge, skip in zip(self.merge, skips[::-1], strict=True):
            x = self.up(x) if self.up else F.interpolate(x, skip.shape[2:], mode="bilinear")
            rows, columns = skip.size()[2] - x.size()[2], skip.size()[3] - x.size()[3]
            x = F.pad(x, [columns // 2, columns - columns // 2, rows // 2, rows - rows // 2])
            x = merge(torch.cat([skip, x], dim=1))
        return self.last(8 * self.out(x))


UNETS = {
    "nearest": lambda: UNet(lambda x: F.interpolate(x, scale_factor=2), 3),
    "corners": lambda: UNet(nn.Upsample(scale_factor=2, mode="bilinear", align_corners=True), 1),
    "to a size": lambda: UNet(None, 3, lambda x: x.permute(0, 2, 3, 1).softmax(-1)),
    "transposed": lambda: UNet(nn.ConvTranspose2d(4, 4, 2, 2), 1, lambda x: x[:, 0].sigmoid()),
}


def probabilities_of(name, y):
    if name == "nearest":
        return y.softmax(1).permute(0, 2, 3, 1)
    p = y[:, 0].sigmoid() if name == "corners" else y
    return p if name == "to a size" else torch.stack([1 - p, p], -1)


@pytest.mark.parametrize("route", ["module", "fixed ONNX", "dynamic ONNX"])
@pytest.mark.parametrize("name", UNETS)
def test_pytorchs_unets_agree_at_another_size(name, route):
    torch.manual_seed(0)
    module, example = UNETS[name]().eval(), torch.rand(2, 3, 8, 12)
    if route == "module":
        model = convlet.from_torch(module, (3, 8, 12))
        assert "dropout2d(0.2" in model.text
    else:
        axes = {"x": {0: "batch", 2: "height", 3: "width"}} if route == "dynamic ONNX" else None
        options = dict(input_names=["x"], dynamic_axes=axes, dynamo=False)
        torch.onnx.export(module, (example,), "m.onnx", **options)
        model = convlet.load("m.onnx")
    assert model.objective == "segmentation" and "resample" not in model.assumed
    x = torch.rand(2, 3, 20, 16)
    with torch.no_grad():
        expected = probabilities_of(name, module(x)).numpy()
    assert np.ptp(expected[..., 0]) > 0.01
    found = model.predict(x, channels_first=True, keep_probabilities=True).probabilities
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_only_the_last_convolution_is_outside_the_backbone():
    model = convlet.from_torch(UNETS["corners"](), (3, 8, 8))
    before, x = model.weights(), np.random.default_rng(0).random((12, 8, 8, 3), np.float32)
    convlet.train(model, (x, x[..., 0] > 0.5), freeze="backbone", epochs=1, keep_last=True)
    changed = {k for k, v in model.weights().items() if not np.array_equal(v, before[k])}
    assert changed == {"head.out.weight", "head.out.bias"}


def after_a_conv(*layers, channels=2):
    return nn.Sequential(nn.Conv2d(3, channels, 2, stride=2), *layers)


@pytest.mark.parametrize(
    ("module", "cause"),
    [
        (after_a_conv(nn.Upsample(scale_factor=2), nn.Sigmoid()), "2 independent sigmoids"),
        (after_a_conv(nn.Upsample(scale_factor=2), nn.Tanh()), "neither logits"),
        (after_a_conv(nn.Upsample(scale_factor=2), nn.Softmax(1), channels=1), "one channel"),
        (after_a_conv(nn.Upsample(scale_factor=2), nn.Softmax(3)), "other than the channels"),
        (after_a_conv(nn.Upsample(scale_factor=2, mode="bicubic")), "cubic upsampling"),
        (after_a_conv(nn.Upsample(scale_factor=2.5)), "resizing by 2.5"),
        (after_a_conv(nn.Upsample(scale_factor=3)), "nor an image of the input's size"),
        (after_a_conv(nn.ConvTranspose2d(2, 2, 4, 2, 1)), "kernel size is not its stride"),
        (after_a_conv(nn.ConvTranspose2d(2, 2, 2, 2, groups=2)), "dilation or groups"),
        (after_a_conv(nn.AdaptiveAvgPool2d(1), nn.Upsample((12, 12))), "a single pixel"),
    ],
)
def test_what_cannot_be_computed_is_refused(module, cause):
    with pytest.raises(convlet.UnsupportedError, match=cause):
        convlet.from_torch(module, (3, 12, 12))
    torch.onnx.export(module, (torch.rand(1, 3, 12, 12),), "m.onnx", dynamo=False)
    with pytest.raises(convlet.UnsupportedError, match=cause):
        convlet.load("m.onnx")


def test_one_logit_may_be_upsampled_last():
    module = after_a_conv(nn.Upsample(scale_factor=2, mode="bilinear"), channels=1)
    model, x = convlet.from_torch(module, (3, 4, 4)), torch.rand(1, 3, 6, 10)
    found = model.predict(x, channels_first=True, keep_probabilities=True).probabilities
    np.testing.assert_allclose(found[..., 1], module(x)[:, 0].sigmoid().detach(), atol=1e-6)
    assert model.text.count("conv(") == 1


def test_padding_that_suits_only_one_size_is_refused():
    with pytest.raises(convlet.UnsupportedError, match="multiple of the network's stride, 4x4"):
        convlet.from_torch(UNETS["nearest"](), (3, 10, 13))


def save_graph(nodes, opset=13):
    constants = "float[4] by = {1, 1, 2, 3}, float[2, 2, 2, 3] k = {" + "1, -2, 0.5, 1, " * 5
    constants += "0, 1, 2, -1}, int64[2] new = {3, 5}, int64[6] times = {1, 1, 1, 2, 1, 3}"
    constants += ", int64[4] whole = {1, 2, 8, 12}, float[0] none = {}"
    nodes = f"small = Conv <strides = [2, 3]> (x, k) {nodes}"
    header = f'<ir_version: 8, opset_import: ["": {opset}]>'
    text = f"{header} g (float[1, 2, 8, 12] x) => (float[1, 2, h, w] y) <{constants}> {{ {nodes} }}"
    onnx.save(onnx.parser.parse_model(text), "m.onnx")


def resize(mode, coordinates, rounding="floor"):
    attributes = f'mode = "{mode}", coordinate_transformation_mode = "{coordinates}"'
    return f'y = Resize <{attributes}, nearest_mode = "{rounding}"> (small, none, by)'


@pytest.mark.parametrize(
    ("nodes", "opset", "cause"),
    [
        ("y = Upsample (small, by)", 9, None),
        ("y = Resize (small, by)", 10, None),
        ("y = Resize (small, none, none, whole)", 11, None),
        (resize("nearest", "tf_half_pixel_for_nn"), 11, None),
        (resize("linear", "pytorch_half_pixel"), 13, None),
        # Repeating pixels, as Keras 3 upsamples.
        ("a = Unsqueeze (small, new) b = Tile (a, times) y = Reshape (b, whole)", 13, None),
        ('y = Upsample <mode = "linear"> (small, by)', 9, "asymmetric coordinates"),
        (resize("nearest", "half_pixel"), 13, "with half_pixel and floor"),
        ("big = Resize (small, by) y = Softmax (big)", 10, "a softmax"),  # over all the pixels
    ],
)
def test_onnxs_ways_to_upsample_agree_or_are_refused(nodes, opset, cause):
    save_graph(nodes, opset)
    if cause:
        with pytest.raises(convlet.UnsupportedError, match=cause):
            convlet.load("m.onnx")
        return
    x = np.random.default_rng(0).random((1, 2, 8, 12), np.float32)
    (y,) = onnxruntime.InferenceSession("m.onnx").run(None, {"x": x})
    model = convlet.load("m.onnx", pixel_range=(0, 1))
    found = model.predict(x, channels_first=True, keep_probabilities=True).probabilities
    np.testing.assert_allclose(found, torch.tensor(y).softmax(1).permute(0, 2, 3, 1), atol=1e-5)
