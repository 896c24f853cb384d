"""Whole models against PyTorch, through the command line and the model files alone."""

import copy
import random
import re
import struct
from pathlib import Path

import numpy as np
import pytest
import torch
from kinks import near_a_kink
from safetensors.torch import load_file, save_file
from torch import nn
from twin import twin

torch.set_num_threads(1)
CLASSES, BATCH, IMAGES, STEPS = 4, 8, 37, 5  # so the last batch is short


def vgg_pair(channels):
    return f"conv({channels},3,padding=1,bias=false) batchnorm relu " * 2


BUILT_INS = {
    "mlp": "flatten dense(512) relu dropout(0.2) dense(512) relu dropout(0.2) dense",
    "lenet": "conv(20,5) maxpool(2) conv(50,5) maxpool(2) "
    "flatten dense(500) relu dropout(0.5) dense",
    "bayes-lenet": "conv(20,5) dropout(0.5) maxpool(2) conv(50,5) dropout(0.5) maxpool(2) "
    "flatten dense(500) relu dropout(0.5) dense",
    "small-cnn": "conv(32,3) relu maxpool(2) conv(64,3) relu maxpool(2) flatten dropout(0.5) dense",
    "wide-cnn": "conv(32,3) relu conv(64,3) relu maxpool(2) dropout(0.25) "
    "flatten dense(128) relu dropout(0.5) dense",
    "vgg-bn": f"{vgg_pair(32)}maxpool(2) {vgg_pair(64)}maxpool(2) {vgg_pair(128)}"
    "global_avgpool flatten dropout(0.3) dense",
}
EVERY_LAYER = (
    "conv(12,3x5,stride=2x1,padding=same) batchnorm relu6 dropout2d(0.1) "
    "residual(conv(18,3,stride=2,padding=1,groups=3) batchnorm, shortcut=conv(18,1,stride=2)) gelu "
    "residual(conv(18,3,dilation=2,padding=same,groups=18) silu) "
    "maxpool(3,stride=1,padding=1) leaky_relu avgpool(2,padding=same) "
    "flatten batchnorm residual(tanh) dense(9,bias=false) sigmoid dropout(0.5) dense"
)


def random_model(seed):
    rng = random.Random(seed)
    channels, layers = 3, []
    for _ in range(rng.randint(2, 4)):
        groups = rng.choice([g for g in (1, 1, 2, 3) if channels % g == 0])
        channels = groups * rng.randint(2, 24)
        layers += [
            f"conv({channels},{rng.randint(1, 4)}x{rng.randint(1, 4)},stride={rng.randint(1, 2)},"
            f"padding=same,dilation={rng.randint(1, 2)},groups={groups})",
            rng.choice(["", "batchnorm", f"residual(conv({channels},3,padding=1) tanh)"]),
            rng.choice(["relu", "relu6", "leaky_relu(0.2)", "gelu", "silu", "tanh"]),
            rng.choice(["", "maxpool(2,padding=same)", "avgpool(3,stride=1,padding=1)"]),
        ]
    return " ".join([*layers, rng.choice(["", "global_avgpool"]), "flatten dense"])


CASES = {
    **{name: (name, (3, 17, 19) if name == "vgg-bn" else (1, 28, 28)) for name in BUILT_INS},
    "every-layer": (EVERY_LAYER, (3, 13, 11)),
    **{f"random-{seed}": (random_model(seed), (3, 15, 18)) for seed in range(12)},
}


def write_idx(name, values):
    header = struct.pack(f">HBB{values.ndim}I", 0, 8, values.ndim, *values.shape)
    Path("data").mkdir(exist_ok=True)
    Path(f"data/train-{name}-ubyte").write_bytes(header + values.tobytes())


def prepare(text, shape, images=IMAGES):
    """Writes data/ and start.safetensors, and returns the twin with the images and labels."""
    pixels = np.random.default_rng(0).integers(0, 256, (images, *shape[1:], shape[0]), np.uint8)
    labels = (np.arange(images) % CLASSES).astype(np.uint8)
    write_idx("images-idx4", pixels)
    write_idx("labels-idx1", labels)

    x = torch.from_numpy(pixels).permute(0, 3, 1, 2).contiguous() / 255
    torch.manual_seed(0)
    model = twin(text, x, CLASSES)
    for name, tensor in model.state_dict().items():
        if "running" in name:
            tensor.uniform_(0.3, 0.9)
    save_file(model.state_dict(), "start.safetensors")
    return model, x, torch.from_numpy(labels).long()


def assert_same_probabilities(convlet, model, x):
    ours = [row["probabilities"] for row in convlet("predict m data --mc-samples 0")["predictions"]]
    with torch.no_grad():
        np.testing.assert_allclose(ours, model.eval()(x).softmax(1), rtol=0, atol=1e-5)


def train_twin(model, x, y, make_optimizer, make_schedule=None, feed=None, **loss_options):
    """One epoch. Returns its mean loss."""
    optimizer = make_optimizer([p for p in model.parameters() if p.requires_grad])
    schedule = make_schedule and make_schedule(optimizer)
    loss_sum = 0.0
    for images, labels in zip(x.split(BATCH), y.split(BATCH), strict=True):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(
            model(feed(images) if feed else images), labels, **loss_options
        )
        loss.backward()
        optimizer.step()
        if schedule:
            schedule.step()
        loss_sum += loss.item() * len(labels)
    return loss_sum / len(y)


def tensors_astray(result, model, x, y, *recipe, **loss_options):
    """Trains the twin, and lists where the file m is not within a thousandth of its move."""
    ours, start = load_file("m"), copy.deepcopy(model.state_dict())
    loss = train_twin(model, x, y, *recipe, **loss_options)
    assert result["epochs"][0]["loss"] == pytest.approx(loss, rel=1e-3)
    return [
        name
        for name, theirs in model.state_dict().items()
        if not name.endswith("num_batches_tracked")
        # A bias before a batch norm moves by rounding alone, hence the second term.
        and (ours[name] - theirs).norm()
        > 1e-3 * (theirs - start[name]).norm() + 2e-7 * theirs.norm()
    ]


def keep_off_kinks(model, x, y, *recipe, scale=None):
    """Trains a copy of the twin, and draws anew each image that is near a kink when its step comes.
    Changes x and data/ to match. Convlet has no say in this."""
    exact, rng = copy.deepcopy(model).double(), torch.Generator().manual_seed(1)

    def feed(batch):
        for _ in range(200):
            images = (scale(batch) if scale else batch).double()
            near = near_a_kink(exact, images)
            if not near.any():
                return images
            batch[near] = torch.randint(256, batch[near].shape, generator=rng) / 255
        raise AssertionError("no images keep this model away from its kinks")

    train_twin(exact, x, y, *recipe, feed=feed)
    write_idx("images-idx4", (x * 255).round().byte().permute(0, 2, 3, 1).numpy())


ONE_EPOCH = f"--epochs 1 --batch-size {BATCH} --no-shuffle --validation-split 0"


def train_both(convlet, text, shape, flags, *recipe, scale=None, **loss_options):
    text = re.sub(r"(dropout(2d)?)\([\d.]+\)", r"\1(0)", text)
    model, x, y = prepare(text, shape)
    keep_off_kinks(model.train(), x, y, *recipe, scale=scale)
    x = scale(x) if scale else x
    result = convlet(
        f"train data --weights start.safetensors -o m {ONE_EPOCH} {flags} --model", text
    )
    assert not tensors_astray(result, model, x, y, *recipe, **loss_options)
    model.load_state_dict(load_file("m"))
    assert_same_probabilities(convlet, model, x)


@pytest.mark.parametrize("case", CASES)
def test_pytorchs_weights_give_pytorchs_probabilities(convlet, case):
    text, shape = CASES[case]
    model, x, _ = prepare(BUILT_INS.get(text, text), shape)
    convlet("train data --weights start.safetensors --epochs 0 -o m --model", text)
    assert_same_probabilities(convlet, model, x)


@pytest.mark.parametrize("case", CASES)
def test_five_steps_of_sgd_give_pytorchs_weights(convlet, case):
    text, shape = CASES[case]
    flags = "--optimizer sgd --lr 0.01 --schedule constant"
    train_both(convlet, BUILT_INS.get(text, text), shape, flags, lambda p: torch.optim.SGD(p, 0.01))


OPTIMIZERS = {
    "sgd --momentum 0.9 --weight-decay 0.1": lambda p: torch.optim.SGD(p, 0.01, 0.9, 0, 0.1),
    "adam": lambda p: torch.optim.Adam(p, 0.01),
    "adam --weight-decay 0.1": lambda p: torch.optim.Adam(p, 0.01, weight_decay=0.1),
    "adamw": lambda p: torch.optim.AdamW(p, 0.01),
    "adamw --weight-decay 2": lambda p: torch.optim.AdamW(p, 0.01, weight_decay=2),
}
SCHEDULES = {
    "constant": None,
    "cosine": lambda o: torch.optim.lr_scheduler.CosineAnnealingLR(o, STEPS),
    "one-cycle": lambda o: torch.optim.lr_scheduler.OneCycleLR(
        o, 0.01, STEPS, cycle_momentum=False
    ),
    "trapezoid": lambda o: torch.optim.lr_scheduler.LambdaLR(
        o, lambda step: np.interp((step + 0.5) / STEPS, [0, 0.05, 0.35, 1], [0, 1, 1, 0])
    ),
}


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_optimizers_and_schedules_are_pytorchs(convlet, optimizer, schedule):
    text = "conv(6,3,bias=false) batchnorm tanh maxpool(2) conv(5,2) silu flatten dense"
    flags = f"--optimizer {optimizer} --lr 0.01 --schedule {schedule}"
    train_both(convlet, text, (3, 11, 9), flags, OPTIMIZERS[optimizer], SCHEDULES[schedule])


class MuonWithAdamW:
    """PyTorch's Muon takes only matrices, so it gets each layer's filters as one."""

    def __init__(self, parameters):
        *self.hidden, last = [p for p in parameters if p.ndim > 1]
        self.matrices = [p.detach().view(len(p), -1) for p in self.hidden]
        self.muon = torch.optim.Muon(
            self.matrices, 0.01, 0.5, momentum=0.8, ns_steps=3, adjust_lr_fn="match_rms_adamw"
        )
        vectors = {"params": [p for p in parameters if p.ndim == 1], "weight_decay": 0}
        self.adamw = torch.optim.AdamW([vectors, {"params": [last]}], 0.01, weight_decay=0.5)

    def zero_grad(self):
        self.adamw.zero_grad()
        for weight in self.hidden:
            weight.grad = None

    def step(self):
        for matrix, weight in zip(self.matrices, self.hidden, strict=True):
            matrix.grad = weight.grad.reshape(matrix.shape)
        self.muon.step()
        self.adamw.step()


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_muon_is_pytorchs(convlet, monkeypatch, device):
    monkeypatch.setattr(torch, "bfloat16", torch.float32)  # in which PyTorch orthogonalizes
    # The first matrix is tall, and the last hidden one is large enough to be cut into strips.
    text = "conv(17,2,bias=false) batchnorm tanh conv(9,3) silu flatten dense(300) tanh dense"
    flags = f"--optimizer muon --lr 0.01 --weight-decay 0.5 --schedule constant --device {device}"
    train_both(convlet, text, (3, 11, 9), flags, MuonWithAdamW)


def test_class_weights_smoothing_and_normalizing_are_pytorchs(convlet):
    def standardized(x):
        return (x - x.mean((0, 2, 3), keepdim=True)) / x.std((0, 2, 3), False, keepdim=True)

    train_both(
        convlet,
        "conv(6,3,padding=1) tanh flatten dense",
        (3, 7, 6),
        "--optimizer sgd --lr 0.01 --schedule constant "
        "--class-weights balanced --label-smoothing 0.2 --normalize",
        lambda p: torch.optim.SGD(p, 0.01),
        scale=standardized,
        weight=1 / torch.bincount(torch.arange(IMAGES) % CLASSES),
        label_smoothing=0.2,
    )


def test_mc_dropout_has_the_distribution_of_pytorchs(convlet):
    text = "conv(6,3) dropout2d(0.3) batchnorm tanh flatten dropout(0.6) dense"
    model, x, _ = prepare(text, (3, 5, 5))
    with torch.no_grad():
        model[-1].weight *= 8  # for passes that disagree
    save_file(model.state_dict(), "start.safetensors")
    convlet("train data --weights start.safetensors --epochs 0 -o m --model", text)
    rows = convlet("predict m data --mc-samples 8000")["predictions"]

    for module in model:
        module.train(isinstance(module, nn.Dropout | nn.Dropout2d))
    with torch.no_grad():
        passes = torch.stack([model(x).softmax(1) for _ in range(8000)])
    mean = passes.mean(0)
    entropy = torch.special.entr(mean).sum(1)
    expected = {
        "probabilities": mean,
        "entropy": entropy,
        "mutual_information": entropy - torch.special.entr(passes).sum(2).mean(0),
        "std": passes.std(0)[range(IMAGES), [int(row["class"]) for row in rows]],
        "variation_ratio": 1 - nn.functional.one_hot(passes.argmax(2)).float().mean(0).amax(1),
    }
    assert expected["mutual_information"].mean() > 0.1
    for key, values in expected.items():
        np.testing.assert_allclose([row[key] for row in rows], values, atol=0.03, err_msg=key)
