#!/usr/bin/env python3
"""Time whole processes that train small-cnn on MNIST with one recipe: Convlet's, then PyTorch's."""

import argparse
import gzip
import json
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from compare import CONVLET, output_of

EPOCHS, BATCH, RATE = 3, 128, 0.012


def train_in_torch(data: Path, threads: int) -> float:
    import torch
    from torch_peer import keep_freed_memory, small_cnn

    def read(name: str, header_bytes: int) -> torch.Tensor:
        content = bytearray(gzip.decompress((data / f"{name}-ubyte.gz").read_bytes()))
        return torch.frombuffer(content, dtype=torch.uint8, offset=header_bytes)

    def images(split: str) -> torch.Tensor:
        return read(f"{split}-images-idx3", 16).view(-1, 28, 28, 1).permute(0, 3, 1, 2) / 255

    keep_freed_memory()
    torch.set_num_threads(threads)
    torch.manual_seed(0)
    x, y = images("train"), read("train-labels-idx1", 8).long()
    model = small_cnn().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer = torch.optim.AdamW(model.parameters(), RATE, fused=True)
    steps = EPOCHS * len(y.split(BATCH))
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, RATE, steps, cycle_momentum=False)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(y)).split(BATCH):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(x[batch]), y[batch]).backward()
            optimizer.step()
            schedule.step()
    with torch.no_grad():
        answers = torch.cat([model.eval()(part).argmax(1) for part in images("t10k").split(500)])
    return float((answers == read("t10k-labels-idx1", 8)).float().mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with MNIST's .gz files")
    parser.add_argument("--convlet", type=Path, default=CONVLET)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--be-the-peer", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.be_the_peer:
        print(json.dumps({"test": {"accuracy": train_in_torch(args.data, args.threads)}}))
        return

    flags = f"--epochs {EPOCHS} --batch-size {BATCH} --lr {RATE} --validation-split 0 --device cpu"
    with TemporaryDirectory() as folder:
        for name, command in (
            ("Convlet", [args.convlet, "train", "-o", f"{folder}/m", "--json", *flags.split()]),
            ("PyTorch", [sys.executable, __file__, "--be-the-peer"]),
        ):
            start = time.perf_counter()
            result = json.loads(output_of(*command, args.data, "--threads", args.threads))
            print(
                f"{name}: {result['test']['accuracy']:.2%} in {time.perf_counter() - start:.1f} s"
            )


if __name__ == "__main__":
    main()
