"""Live modules, both of PyTorch's ONNX exporters, and state dicts."""

import numpy as np
import onnxruntime
import pytest
import torch
import torchvision
from torch import nn
from torch.nn import functional as F

import convlet

pytestmark = pytest.mark.filterwarnings("ignore")


def settled(module, shape):
    """Gives it statistics that fit its weights. Returns images, and its probabilities for them."""
    x = torch.rand(4, *shape) ** torch.tensor([1, 2, 3, 0.5]).reshape(4, *[1] * len(shape))
    for name, parameter in module.named_parameters():
        if "layer_scale" in name:
            nn.init.uniform_(parameter, 0.2, 0.8)
    for part in module.modules():
        if isinstance(part, nn.BatchNorm2d):
            part.momentum = 1.0
    with torch.no_grad():
        module.train()(x)
        return x, module.eval()(x).softmax(1).numpy()


def assert_agrees(model, x, expected):
    assert np.ptp(expected, axis=0).max() > 1e-3
    found = model.predict(x, channels_first=True).probabilities
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    "name", ["resnet50", "mobilenet_v3_small", "efficientnet_b0", "densenet121", "convnext_tiny"]
)
def test_torchvisions_models_agree_from_the_module_and_from_onnx(name):
    module = torchvision.models.get_model(name, num_classes=5)
    x, expected = settled(module, (3, 96, 96))
    assert_agrees(convlet.from_torch(module, (3, 96, 96)), x, expected)
    torch.onnx.export(module, (x[:2],), "m.onnx", dynamo=False)
    assert_agrees(convlet.load("m.onnx"), x, expected)


class Awkward(nn.Module):
    """Padding, slices, shuffles, spelt-out activations and a pool that hangs over the edge."""

    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.tensor([0.4, 0.5, 0.6]).reshape(1, 3, 1, 1))
        self.first, self.norm, self.slope = nn.Conv2d(3, 8, 3, 2), nn.BatchNorm2d(8), nn.PReLU(8)
        self.branch, self.layernorm = nn.Conv2d(4, 4, (2, 3), padding="same"), nn.LayerNorm(8)
        self.drop, self.last = nn.Dropout(0.3), nn.Linear(8 * 2 * 2 + 8, 4)

    def forward(self, x):
        x = self.slope(self.norm(self.first(F.pad((x - self.mean) / 0.25, (0, 1, 2, 0)))))
        left, right = x.chunk(2, 1)
        x = torch.cat([left, F.gelu(self.branch(right), approximate="tanh")], 1)
        x = x.view(-1, 2, 4, *x.shape[2:]).transpose(1, 2).reshape(-1, 8, *x.shape[2:])
        x = self.layernorm(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        x = F.max_pool2d(x * F.relu6(x + 3) / 6, 3, 2, ceil_mode=True)
        row = torch.cat([x[:, :, 1::2, :2].flatten(1), x.mean((2, 3))], 1)
        return F.log_softmax(self.last(self.drop(row)), 1)


@pytest.mark.parametrize("way", ["module", "old exporter", "new exporter"])
def test_an_awkward_module_agrees(way):
    x, expected = settled(module := Awkward(), (3, 19, 21))
    if way == "module":
        model = convlet.from_torch(module, (3, 19, 21))
        assert "dropout(0.3)" in model.text and "norm.running_var" in model.weights()
    else:
        torch.onnx.export(module, (x[:1],), "m.onnx", dynamo=way == "new exporter")
        model = convlet.load("m.onnx")
    assert "hardswish" in model.text
    assert_agrees(model, x, expected)


class Strided(nn.Module):
    """The exporter writes this for the pool of ConvNeXt."""

    def forward(self, x):
        return x.mean((2, 3), keepdim=True).as_strided((x.shape[0], 3, 1, 1), (3, 1, 3, 3))


@pytest.mark.parametrize("shapes", [None, ({0: "batch"},)])
def test_as_strided_agrees_for_a_fixed_batch_and_an_open_one(shapes):
    module = nn.Sequential(Strided(), nn.Flatten(), nn.Linear(3, 4))
    x, expected = settled(module, (3, 5, 5))
    torch.onnx.export(module, (x[:2],), "m.onnx", dynamo=True, dynamic_shapes=shapes)
    assert_agrees(convlet.load("m.onnx"), x, expected)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: torch.div(x, 1e-4, rounding_mode="floor"), "argument rounding_mode='floor'"),
        (lambda x: x.to(torch.float16).float(), "float16"),
        (lambda x: F.batch_norm(x, torch.zeros(1), torch.ones(1), training=True), "statistics"),
    ],
)
def test_arguments_that_change_the_result_are_refused(function, cause):
    module = nn.Sequential(first := nn.Identity(), nn.Flatten(), nn.Linear(16, 2))
    first.forward = function
    with pytest.raises(convlet.UnsupportedError, match=cause):
        convlet.from_torch(module, (1, 4, 4))


class Squeezed(nn.Module):
    def forward(self, x):
        return x.squeeze()


@pytest.mark.parametrize(
    ("units", "last", "given", "objective"),
    [
        (1, Squeezed(), "regression", "regression"),
        (3, nn.Sigmoid(), "regression", "regression"),
        (3, nn.Sigmoid(), None, "multi-label"),
        (3, nn.Identity(), "multi-label", "multi-label"),
    ],
)
def test_other_objectives_agree_from_the_module_and_from_onnx(units, last, given, objective):
    module = nn.Sequential(nn.Conv2d(1, units, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten(), last)
    x = torch.rand(4, 1, 6, 6)
    torch.onnx.export(module, (x,), "m.onnx", input_names=["x"], dynamo=False)
    (expected,) = onnxruntime.InferenceSession("m.onnx").run(None, {"x": x.numpy()})
    if isinstance(last, nn.Identity):
        expected = 1 / (1 + np.exp(-expected))
    for model in (
        convlet.from_torch(module, (1, 6, 6), objective=given),
        convlet.load("m.onnx", objective=given),
    ):
        result = model.predict(x, channels_first=True)
        found = result.mean if objective == "regression" else result.probabilities
        assert model.objective == objective
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_the_module_is_left_as_it_was_and_unsupported_parts_are_listed():
    parts = dict(up=nn.Upsample(scale_factor=1.5), conv=nn.Conv2d(1, 4, 3), norm=nn.GroupNorm(2, 4))
    module = nn.Sequential()
    for name, part in (parts | {"flat": nn.Flatten(), "act": nn.Softplus()}).items():
        module.add_module(name, part)
    with pytest.raises(convlet.UnsupportedError, match=r"(?s): up\n.*: norm\n.*: act$"):
        convlet.from_torch(module, (1, 4, 4))
    assert module.training


@pytest.mark.parametrize("objective", ["classification", "multi-label", "regression"])
def test_what_tracing_cannot_see_is_caught(objective):
    class ThroughAView(nn.Linear):
        def forward(self, x):
            y = super().forward(x.flatten(1))
            y[:, :1].mul_(30)
            return y

    with pytest.raises(convlet.UnsupportedError, match="tracing cannot follow"):
        convlet.from_torch(ThroughAView(16, 3), (1, 4, 4), objective=objective)


def test_a_state_dict_takes_torchvisions_layers_or_model_text():
    module = torchvision.models.resnet18(num_classes=3)
    x, expected = settled(module, (3, 32, 32))
    torch.save({"epoch": 3, "state_dict": nn.DataParallel(module).state_dict()}, "m.pth")
    with pytest.raises(convlet.OptionError, match="model="):
        convlet.load("m.pth")
    with pytest.raises(convlet.InputError, match="not of torchvision's resnet34"):
        convlet.load("m.pth", model="resnet34")
    assert_agrees(convlet.load("m.pth", model="resnet18", input_shape=(3, 32, 32)), x, expected)

    module = nn.Sequential(nn.Conv2d(1, 2, 3), nn.ReLU(), nn.Flatten(), nn.Linear(72, 2))
    x, expected = settled(module, (1, 8, 8))
    torch.save(module.state_dict(), "m.pt")
    text = "conv(2,3) relu flatten dense"
    assert_agrees(
        convlet.load("m.pt", model=text, input_shape="1x8x8", class_names="a,b"), x, expected
    )
    options = dict(model=text, input_shape="1x8x8", class_names="a,b", mean=0.5, std=0.25)
    outputs = module((x - 0.5) / 0.25).detach()
    result = convlet.load("m.pt", objective="regression", **options).predict(x[:, 0])
    np.testing.assert_allclose(result.mean, outputs, atol=1e-5)
    result = convlet.load("m.pt", objective="multi-label", **options).predict(x[:, 0])
    np.testing.assert_allclose(result.probabilities, outputs.sigmoid(), atol=1e-5)

    torch.save(module, "whole.pt")
    with pytest.raises(convlet.InputError, match="would run code"):
        convlet.load("whole.pt", model="resnet18")
