"""A branching net of all the layers that join, gate or normalize, against PyTorch and ONNX."""

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import nn
from torch.nn import functional as f

TEXT = """
conv(6,3,stride=2,padding=0x1x2x0,bias=false,name=stem) batchnorm(eps=0.001,momentum=0.3,name=norm)
hardswish(name=x)
global_avgpool conv(4,1,name=squeeze) elu conv(6,1,name=excite) hardsigmoid(name=gate)
multiply(x,gate,name=gated)
avgpool(3,stride=2,padding=0x1x1x1,count_padding=false,from=input) conv(6,1,name=side)
layernorm(name=pixels) scale(bias=true,name=gamma) add(gated,gamma,x,name=sum)
maxpool(2,stride=1,padding=1x0x0x1,from=side,name=pooled)
concat(sum,pooled,name=both) global_maxpool flatten dense(12,name=flat_gate)
multiply(flat_gate,both) global_avgpool flatten layernorm(eps=0.01,name=row) scale(name=last)
dropout(0) dense(name=out)
"""


class Scale(nn.Module):
    def __init__(self, channels, bias):
        super().__init__()
        self.weight = nn.Parameter(torch.rand(channels) + 0.5)
        self.bias = nn.Parameter(torch.rand(channels) - 0.5) if bias else 0


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 6, 3, 2, bias=False)
        self.norm = nn.BatchNorm2d(6, eps=0.001, momentum=0.3)
        self.squeeze, self.excite = nn.Conv2d(6, 4, 1), nn.Conv2d(4, 6, 1)
        self.side, self.pixels, self.gamma = nn.Conv2d(3, 6, 1), nn.LayerNorm(6), Scale(6, True)
        self.flat_gate, self.row = nn.Linear(12, 12), nn.LayerNorm(12, eps=0.01)
        self.last, self.out = Scale(12, False), nn.Linear(12, 4)

    def forward(self, images):
        x = f.hardswish(self.norm(self.stem(f.pad(images, (2, 0, 0, 1)))))
        gate = f.hardsigmoid(self.excite(f.elu(self.squeeze(x.mean((2, 3), keepdim=True)))))
        sums, counts = (
            f.avg_pool2d(f.pad(t, (1, 1, 0, 1)), 3, 2) for t in (images, torch.ones_like(images))
        )
        side = self.side(sums / counts)
        gamma = self.pixels(side.movedim(1, 3)) * self.gamma.weight + self.gamma.bias
        pooled = f.max_pool2d(f.pad(side, (0, 1, 1, 0), value=-torch.inf), 2, 1)
        both = torch.cat([x * gate + gamma.movedim(3, 1) + x, pooled], 1)
        gated = both * self.flat_gate(both.amax((2, 3)))[:, :, None, None]
        return self.out(self.row(gated.mean((2, 3))) * self.last.weight)


@pytest.fixture
def start(convlet):
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    x, y = random.integers(0, 256, (24, 10, 9, 3), np.uint8), np.arange(24) % 4
    np.savez("data.npz", x_train=x, y_train=y)
    net = Net()
    save_file(net.state_dict(), "start.safetensors")
    return net, torch.from_numpy(x).movedim(3, 1) / 255, torch.from_numpy(y)


TRAIN = (
    "train data.npz --weights start.safetensors -o m.safetensors --epochs 1 --batch-size 8 "
    "--optimizer sgd --lr 0.1 --schedule constant --no-shuffle --validation-split 0"
)


@pytest.mark.parametrize("frozen", [[], ["stem", "norm", "pixels"]])
def test_three_sgd_steps_give_pytorchs_weights(convlet, start, frozen):
    net, x, y = start
    before = {name: value.clone() for name, value in net.state_dict().items()}
    for name in frozen:
        getattr(net, name).requires_grad_(False).eval()
    optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
    for images, labels in zip(x.split(8), y.split(8), strict=True):
        optimizer.zero_grad()
        f.cross_entropy(net(images), labels).backward()
        optimizer.step()

    convlet(TRAIN, "--model", TEXT, *(["--freeze", ",".join(frozen)] if frozen else []))
    for name, value in load_file("m.safetensors").items():
        torch.testing.assert_close(value, net.state_dict()[name], atol=1e-4, rtol=0, msg=name)
        assert torch.equal(value, before[name]) == (name.split(".")[0] in frozen), name


def test_predictions_and_the_onnx_file_are_pytorchs(convlet, start):
    net, x, _ = start
    convlet(TRAIN, "--model", TEXT)
    net.load_state_dict(load_file("m.safetensors"), strict=False)
    expected = net.eval()(x).softmax(1).detach().numpy()
    rows = convlet("predict m.safetensors data.npz")["predictions"]
    np.testing.assert_allclose([row["probabilities"] for row in rows], expected, atol=1e-5)

    convlet("export m.safetensors -o m.onnx")
    onnx.checker.check_model("m.onnx", full_check=True)
    (exported,) = onnxruntime.InferenceSession("m.onnx").run(None, {"images": x.numpy()})
    np.testing.assert_allclose(exported, expected, atol=1e-5)
