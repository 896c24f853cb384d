#!/usr/bin/env python3
"""Train a new last layer on a frozen, pretrained resnet18, in Convlet and in PyTorch's usual loop.

Convlet's time is the whole command. PyTorch's is only its epochs and its test, on images that are
already decoded and resized, in channels-last order.
"""

import argparse
import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
import torchvision
from compare import CONVLET, output_of
from safetensors.torch import load_file
from torch import nn
from torch_peer import keep_freed_memory, rate

EPOCHS, BATCH, RATE = 10, 128, 0.005
NORMALIZE = torchvision.transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])


def frozen_base(weights: Path) -> nn.Module:
    base: nn.Module = torchvision.models.resnet18()
    base.load_state_dict(load_file(weights))
    base.fc = nn.Identity()
    return base.eval().to(memory_format=torch.channels_last)  # type: ignore[call-overload,no-any-return]


def torch_accuracy(base: nn.Module, data: dict[str, torch.Tensor]) -> float:
    def features(pixels: torch.Tensor) -> torch.Tensor:
        with torch.no_grad():
            return torch.as_tensor(base(NORMALIZE(pixels.permute(0, 3, 1, 2) / 255)))

    x, y = data["x_train"], data["y_train"]
    head = nn.Sequential(nn.Dropout(0.2), nn.Linear(512, int(y.max()) + 1))
    optimizer = torch.optim.AdamW(head.parameters(), RATE)
    steps = EPOCHS * len(y.split(BATCH))
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, RATE, steps, cycle_momentum=False)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(y)).split(BATCH):
            optimizer.zero_grad()
            nn.functional.cross_entropy(head(features(x[batch])), y[batch]).backward()
            optimizer.step()
            schedule.step()
    answers = [head.eval()(features(part)).argmax(1) for part in data["x_test"].split(BATCH)]
    return float((torch.cat(answers) == data["y_test"]).float().mean())


def compare_inference(args: argparse.Namespace, base: nn.Module) -> None:
    flags = f"--input-shape 3x224x224 --batch-size 16 --mc-samples 100 --threads {args.threads}"
    ours = json.loads(output_of(args.convlet, "bench", "resnet18", "--json", *flags.split()))
    single, sampled = (ours[task]["images_per_second"] for task in ("predict", "mc_dropout"))
    x = torch.rand(16, 3, 224, 224).to(memory_format=torch.channels_last)
    with torch.no_grad():
        peer = rate(lambda: base(x), len(x), 2, lambda: None)
    print(
        f"Inference at 3x224x224: {single:.1f} images/s, PyTorch {peer:.1f}: {single / peer:.2f}×"
    )
    print(f"MC dropout at T = 100 costs {single / sampled:.2f} single passes")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="class folders under train and test")
    parser.add_argument("weights", type=Path, help="resnet18's, such as --pretrained has fetched")
    parser.add_argument("--side", type=int, default=224)
    parser.add_argument("--convlet", type=Path, default=CONVLET)
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    keep_freed_memory()
    torch.set_num_threads(args.threads)
    torch.manual_seed(0)

    images = f"--input-shape 3x{args.side}x{args.side} --resize crop --threads {args.threads}"
    recipe = (
        f"--model resnet18 --freeze backbone --epochs {EPOCHS} --batch-size {BATCH} --lr {RATE} "
        f"--validation-split 0 --device cpu --json {images}"
    )
    with TemporaryDirectory() as folder:
        start = time.perf_counter()
        command = [args.convlet, "train", args.data, "--weights", args.weights, "-o", f"{folder}/m"]
        ours = json.loads(output_of(*command, *recipe.split()))["test"]["accuracy"]
        seconds = time.perf_counter() - start
        output_of(args.convlet, "data", args.data, "--export", f"{folder}/d.npz", *images.split())
        data = {key: torch.from_numpy(array) for key, array in np.load(f"{folder}/d.npz").items()}

    base = frozen_base(args.weights)
    start = time.perf_counter()
    theirs = torch_accuracy(base, data)
    peer_seconds = time.perf_counter() - start
    print(f"Convlet {ours:.1%} in {seconds:.1f} s, PyTorch {theirs:.1%} in {peer_seconds:.1f} s")
    compare_inference(args, base)


if __name__ == "__main__":
    main()
