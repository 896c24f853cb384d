#!/usr/bin/env python3
"""Train on masks with no flags, in turns with unet_peer.py, and print the medians.

Both are timed from start to exit, which includes reading the data and predicting the test images.
Each round has its own seed for Convlet.
"""

import argparse
import json
import statistics
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from compare import CONVLET, HERE, output_of


def timed(*command: object) -> tuple[float, Any]:
    start = time.perf_counter()
    result = json.loads(output_of(*command))
    return time.perf_counter() - start, result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="an .npz as unet_peer.py takes it")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--convlet", type=Path, default=CONVLET)
    args = parser.parse_args()
    rounds = []
    for seed in range(args.rounds):
        with TemporaryDirectory() as folder:
            model = Path(folder) / "model.safetensors"
            flags = "--json", "--quiet", "--seed", seed, "-o", model
            seconds, ours = timed(args.convlet, "train", args.data, *flags)
            auroc = timed(args.convlet, "evaluate", model, args.data, "--json")[1]["error_auroc"]
        peer_seconds, peer = timed(sys.executable, HERE / "unet_peer.py", args.data)
        ratio = peer_seconds / seconds
        rounds.append(
            (ours["test"]["mean_iou"], peer["mean_iou"], seconds, peer_seconds, ratio, auroc)
        )
    names = "mean IoU", "peer's mean IoU", "seconds", "peer's seconds", "ratio", "error AUROC"
    for name, values in zip(names, zip(*rounds, strict=True), strict=True):
        print(f"{name}: {statistics.median(values):.4g} ({min(values):.4g} to {max(values):.4g})")


if __name__ == "__main__":
    main()
