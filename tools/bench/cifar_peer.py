#!/usr/bin/env python3
"""CIFAR-10 in PyTorch with the ingredients of Keller Jordan's airbench, on a narrower net.

DATA is what `convlet data FOLDER --export` saves. The ingredients are a frozen whitening stem,
filters that start as the identity, a pool straight after the convolution, Muon, a high rate for
batch norm's biases, and flips that alternate. Prints JSON.
"""

import argparse
import json

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

BATCH = 500


def conv(inputs: int, outputs: int) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    nn.init.dirac_(layer.weight.data[:inputs])
    return layer


def norm(channels: int) -> nn.Module:
    layer = nn.BatchNorm2d(channels, eps=1e-12, momentum=0.15)
    layer.weight.requires_grad = False
    return layer


def whitening_stem(images: torch.Tensor) -> nn.Module:
    patches = images.unfold(2, 2, 1).unfold(3, 2, 1).permute(0, 2, 3, 1, 4, 5).reshape(-1, 12)
    values, vectors = torch.linalg.eigh(patches.T @ patches / len(patches))
    filters = (vectors.T / (values[:, None] + 5e-4).sqrt()).reshape(12, 3, 2, 2)
    stem = nn.Conv2d(3, 24, 2, bias=False).requires_grad_(False)
    stem.weight.data = torch.cat([filters, -filters])
    return stem


def orthogonalized(gradient: torch.Tensor) -> torch.Tensor:
    """Three Newton-Schulz steps, on a matrix with a row for each filter."""
    x = gradient.flatten(1) / (gradient.norm() + 1e-7)
    for _ in range(3):
        gram = x @ x.T
        x = 3.4445 * x + (2.0315 * gram @ gram - 4.775 * gram) @ x
    return torch.reshape(x, gradient.shape)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--widths", type=int, nargs=3, default=[32, 96, 96])
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--bf16", action="store_true")
    options = parser.parse_args()
    data = np.load(options.data)
    torch.manual_seed(0)
    x, x_test = (torch.tensor(data[k]).permute(0, 3, 1, 2) / 255 for k in ("x_train", "x_test"))
    y, y_test = (torch.tensor(data[k]).long() for k in ("y_train", "y_test"))
    mean, std = x.mean((0, 2, 3), keepdim=True), x.std((0, 2, 3), keepdim=True)
    x, x_test = (x - mean) / std, (x_test - mean) / std

    layers, width = [whitening_stem(x[:5000]), nn.GELU()], 24
    for wider in options.widths:
        layers += [
            conv(width, wider),
            nn.MaxPool2d(2),
            norm(wider),
            nn.GELU(),
            conv(wider, wider),
            norm(wider),
            nn.GELU(),
        ]
        width = wider
    head = nn.Linear(width, 10, bias=False)
    head.weight.data /= head.weight.data.std()
    net = nn.Sequential(*layers, nn.MaxPool2d(3), nn.Flatten(), nn.Dropout(0.1), head).to(
        memory_format=torch.channels_last
    )
    filters = {p: torch.zeros_like(p) for p in net.parameters() if p.ndim == 4 and p.requires_grad}
    biases = [layer.bias for layer in net if isinstance(layer, nn.BatchNorm2d)]
    sgd = torch.optim.SGD(
        [
            {"params": biases, "lr": 0.053, "weight_decay": 1e-3 / 0.053},
            {"params": [head.weight], "lr": 0.67 * width / 256, "weight_decay": 1e-3 / 0.67},
        ],
        momentum=0.85,
        nesterov=True,
    )
    steps = options.epochs * (len(x) // BATCH)
    schedule = torch.optim.lr_scheduler.LambdaLR(sgd, lambda step: 1 - step / steps)

    x = F.pad(torch.where(torch.rand(len(x), 1, 1, 1) < 0.5, x.flip(-1), x), (2,) * 4, "reflect")
    for epoch in range(options.epochs):
        for batch in torch.randperm(len(x)).split(BATCH):
            images, shifts = torch.empty(BATCH, 3, 32, 32), torch.randint(25, (BATCH,))
            for shift in range(25):
                row, column = divmod(shift, 5)
                images[shifts == shift] = x[
                    batch[shifts == shift], :, row : row + 32, column : column + 32
                ]
            images = (images.flip(-1) if epoch % 2 else images).contiguous(
                memory_format=torch.channels_last
            )
            with torch.autocast("cpu", torch.bfloat16, enabled=options.bf16):
                logits = net(images)
            F.cross_entropy(
                logits.float() / width, y[batch], label_smoothing=0.2, reduction="sum"
            ).backward()
            with torch.no_grad():
                for weights, velocity in filters.items():
                    assert weights.grad is not None
                    velocity.mul_(0.6).add_(weights.grad)
                    weights.mul_(len(weights) ** 0.5 / weights.norm())
                    weights.sub_(
                        orthogonalized(weights.grad + 0.6 * velocity),
                        alpha=0.12 * (1 - schedule.last_epoch / steps),
                    )
            sgd.step()
            schedule.step()
            net.zero_grad()
    with torch.no_grad():
        answers = torch.cat([net.eval()(part) for part in x_test.split(BATCH)]).argmax(1)
    print(json.dumps({"test": {"accuracy": float((answers == y_test).float().mean())}}))


if __name__ == "__main__":
    main()
