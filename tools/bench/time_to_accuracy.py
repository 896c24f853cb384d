#!/usr/bin/env python3
"""Time whole processes that train quick-cnn on MNIST with the README's recipe, seed by seed.

Convlet and PyTorch take turns. So do `--recipe fast`, and an earlier Convlet if one is named.
"""

import argparse
import gzip
import json
import statistics
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from compare import CONVLET, output_of

EPOCHS, BATCH, RATE, SMOOTHING = 2, 128, 0.02, 0.1


def train_in_torch(data: Path, threads: int, seed: int) -> float:
    import torch
    from torch import nn
    from torch_peer import keep_freed_memory

    def read(name: str, header_bytes: int) -> torch.Tensor:
        content = bytearray(gzip.decompress((data / f"{name}-ubyte.gz").read_bytes()))
        return torch.frombuffer(content, dtype=torch.uint8, offset=header_bytes)

    def images(split: str) -> torch.Tensor:
        return read(f"{split}-images-idx3", 16).view(-1, 28, 28, 1).permute(0, 3, 1, 2) / 255

    keep_freed_memory()
    torch.set_num_threads(threads)
    torch.manual_seed(seed)
    x, y = images("train"), read("train-labels-idx1", 8).long()
    model = nn.Sequential(
        *(nn.Conv2d(1, 16, 6, 2, bias=False), nn.MaxPool2d(2), nn.BatchNorm2d(16), nn.ReLU()),
        *(nn.Conv2d(16, 64, 3, bias=False), nn.BatchNorm2d(64), nn.ReLU()),
        *(nn.Flatten(), nn.Dropout(0.1), nn.Linear(1024, 10)),
    ).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer = torch.optim.AdamW(model.parameters(), RATE, fused=True)
    steps = EPOCHS * len(y.split(BATCH))
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, RATE, steps, cycle_momentum=False)
    loss = nn.CrossEntropyLoss(label_smoothing=SMOOTHING)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(y)).split(BATCH):
            optimizer.zero_grad()
            loss(model(x[batch]), y[batch]).backward()
            optimizer.step()
            schedule.step()
    with torch.no_grad():
        answers = torch.cat([model.eval()(part).argmax(1) for part in images("t10k").split(500)])
    return float((answers == read("t10k-labels-idx1", 8)).float().mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with MNIST's .gz files")
    parser.add_argument("--convlet", type=Path, default=CONVLET)
    parser.add_argument("--earlier", type=Path, help="another build of Convlet")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--seed", type=int, help=argparse.SUPPRESS)  # makes this process the peer
    args = parser.parse_args()
    if args.seed is not None:
        accuracy = train_in_torch(args.data, args.threads, args.seed)
        print(json.dumps({"test": {"accuracy": accuracy}}))
        return

    recipe = f"--model quick-cnn --epochs {EPOCHS} --lr {RATE} --label-smoothing {SMOOTHING}"
    with TemporaryDirectory() as folder:
        train = ["train", "-o", f"{folder}/m", "--device=cpu", "--json"]
        quick = [*train, *recipe.split(), "--validation-split=0"]
        commands = {
            "Convlet": [args.convlet, *quick],
            "`--recipe fast`": [args.convlet, *train, "--recipe=fast"],
            "PyTorch": [sys.executable, __file__],
        }
        if args.earlier:
            commands["Earlier"] = [args.earlier, *quick]
        runs: dict[str, list[tuple[float, float]]] = {name: [] for name in commands}
        for seed in range(args.seeds):
            for name, command in commands.items():
                start = time.perf_counter()
                output = output_of(*command, args.data, "--threads", args.threads, "--seed", seed)
                seconds = time.perf_counter() - start
                runs[name].append((json.loads(output)["test"]["accuracy"], seconds))

    print("| | Test accuracy | From start to exit |\n|---|--:|--:|")
    for name, results in runs.items():
        scores, times = zip(*results, strict=True)
        print(
            f"| {name} | {min(scores):.2%} to {max(scores):.2%} "
            f"| {statistics.median(times):.2f} s ({min(times):.2f} to {max(times):.2f}) |"
        )


if __name__ == "__main__":
    main()
