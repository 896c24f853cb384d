#!/usr/bin/env python3
"""Time a small U-Net's training steps and predictions in Convlet and in PyTorch, by turns.

Build Convlet's side first: cmake --build --preset release --target pixel_steps
"""

import argparse
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import torch
from torch import nn
from torch.nn import functional

# The work, the batch size, the channels, the side and the classes.
CASES = (
    ("adamw", 8, 1, 96, 2),
    ("adamw", 8, 3, 96, 12),
    ("predict", 1, 3, 512, 12),
    ("predict", 1, 3, 2000, 12),
)


def model_text() -> str:
    def block(filters: int, name: str) -> str:
        conv = f"conv({filters},3,padding=1,bias=false) batchnorm"
        return f"{conv} relu {conv} relu(name={name})"

    layers = [f"{block(filters, f'down{i}')} maxpool(2)" for i, filters in enumerate((16, 32, 64))]
    layers.append(f"{block(64, 'bottom')} dropout2d(0.2)")
    for i, filters in ((2, 32), (1, 16), (0, 16)):
        layers.append(f"upsample(2,name=up{i}) concat(up{i},down{i}) {block(filters, f'out{i}')}")
    return " ".join([*layers, "conv(classes,1)"])


def torch_block(inputs: int, outputs: int) -> nn.Module:
    layers: list[nn.Module] = []
    for channels in (inputs, outputs):
        conv = nn.Conv2d(channels, outputs, 3, padding=1, bias=False)
        layers += [conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)


class UNet(nn.Module):
    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        self.down = nn.ModuleList(map(torch_block, (channels, 16, 32), (16, 32, 64)))
        self.bottom = nn.Sequential(torch_block(64, 64), nn.Dropout2d(0.2))
        self.up = nn.ModuleList(map(torch_block, (128, 64, 32), (32, 16, 16)))
        self.out = nn.Conv2d(16, classes, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skips = []
        for down in self.down:
            skips.append(down(x))
            x = functional.max_pool2d(skips[-1], 2)
        x = self.bottom(x)
        for up in self.up:
            x = up(torch.cat([functional.interpolate(x, scale_factor=2), skips.pop()], 1))
        logits: torch.Tensor = self.out(x)
        return logits


def torch_work(work: str, batch: int, channels: int, side: int, classes: int) -> Callable[[], None]:
    net = UNet(channels, classes).to(memory_format=torch.channels_last)
    net.train(work != "predict")
    images = torch.rand(batch, side, side, channels).permute(0, 3, 1, 2)
    masks = torch.randint(classes, (batch, side, side))
    optimizer = torch.optim.AdamW(net.parameters())

    def train() -> None:
        optimizer.zero_grad()
        functional.cross_entropy(net(images), masks).backward()
        optimizer.step()

    def predict() -> None:
        with torch.inference_mode():
            net(images).softmax(1)

    return predict if work == "predict" else train


def median_milliseconds(run: Callable[[], None], seconds: float) -> float:
    times: list[float] = []
    while sum(times) < seconds:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1e3 * median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default="build/release/pixel_steps")
    parser.add_argument("--cases", type=int, nargs="+", default=range(len(CASES)))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1)
    args = parser.parse_args()
    print(
        "| Work | Batch | Classes | Convlet, ms | PyTorch, ms | Ratio |\n|---|---|---|---|---|---|"
    )
    for case in (CASES[index] for index in args.cases):
        run = torch_work(*case)
        run()
        command = [args.program, model_text(), *map(str, case), str(args.seconds)]
        rounds = [
            (float(subprocess.check_output(command)), median_milliseconds(run, args.seconds))
            for _ in range(args.rounds)
        ]
        ours, theirs = map(median, zip(*rounds, strict=True))
        work, batch, channels, side, classes = case
        shape = f"{batch}x{channels}x{side}x{side}"
        print(
            f"| {work} | {shape} | {classes} | {ours:.1f} | {theirs:.1f} | {theirs / ours:.1f}× |"
        )


if __name__ == "__main__":
    main()
