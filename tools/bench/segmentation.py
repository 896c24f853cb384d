#!/usr/bin/env python3
"""Train on masks with no flags, in turns with unet_peer.py, and print the medians.

Both are timed from start to exit, which includes reading the data and predicting the test images.
Each round has its own seed for Convlet. With --steps, it instead times training steps of the peer's
network: Convlet's with the cutting of crops, and PyTorch's on one batch in memory.
"""

import argparse
import json
import statistics
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from compare import CONVLET, HERE, output_of
from torch_peer import keep_freed_memory, rate
from unet_peer import UNet


def peers_network() -> str:
    def block(filters: int, name: str) -> str:
        conv = f"conv({filters},3,padding=1,bias=false) batchnorm"
        return f"{conv} relu {conv} relu(name={name}) "

    text = "".join(block(16 << i, f"down{i}") + "maxpool(2) " for i in range(3))
    text += block(64, "bottom") + "dropout2d(0.2) "
    for i, filters in (2, 32), (1, 16), (0, 16):
        text += f"upsample(2,name=up{i}) concat(up{i},down{i}) " + block(filters, f"out{i}")
    return text + "conv(classes,1)"


def timed(*command: object) -> tuple[float, Any]:
    start = time.perf_counter()
    result = json.loads(output_of(*command))
    return time.perf_counter() - start, result


def time_steps(args: argparse.Namespace) -> dict[str, float]:
    data = np.load(args.data)
    x = torch.tensor(data["x_train"][:8, :96, :96]).permute(0, 3, 1, 2) / 255
    y = torch.tensor(data["y_train"][:8, :96, :96]).long()
    net = UNet(x.shape[1], int(data["y_train"].max()) + 1)
    net.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer = torch.optim.Adam(net.parameters())

    def step() -> None:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(net(x), y).backward()  # type: ignore[no-untyped-call]
        optimizer.step()

    flags = f"--input-shape {x.shape[1]}x96x96 --batch-size 8 --task train --seconds 2 --json"
    bench = timed(args.convlet, "bench", peers_network(), args.data, *flags.split())[1]
    ours, peer = bench["train"]["images_per_second"], rate(step, len(x), 2, lambda: None)
    return {"crops a second": ours, "peer's crops a second": peer, "ratio": ours / peer}


def time_training(args: argparse.Namespace, seed: int) -> dict[str, float]:
    with TemporaryDirectory() as folder:
        model = Path(folder) / "model.safetensors"
        flags = "--json", "--quiet", "--seed", seed, "-o", model
        seconds, ours = timed(args.convlet, "train", args.data, *flags)
        evaluated = timed(args.convlet, "evaluate", model, args.data, "--json")[1]
    peer_seconds, peer = timed(sys.executable, HERE / "unet_peer.py", args.data)
    return {
        "mean IoU": ours["test"]["mean_iou"],
        "peer's mean IoU": peer["mean_iou"],
        "seconds": seconds,
        "peer's seconds": peer_seconds,
        "ratio": peer_seconds / seconds,
        "error AUROC": evaluated["error_auroc"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="an .npz as unet_peer.py takes it")
    parser.add_argument("--steps", action="store_true")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--convlet", type=Path, default=CONVLET)
    args = parser.parse_args()
    keep_freed_memory()
    rounds = [
        time_steps(args) if args.steps else time_training(args, seed) for seed in range(args.rounds)
    ]
    for name in rounds[0]:
        values = [one[name] for one in rounds]
        print(f"{name}: {statistics.median(values):.4g} ({min(values):.4g} to {max(values):.4g})")


if __name__ == "__main__":
    main()
