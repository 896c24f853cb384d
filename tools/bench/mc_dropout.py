#!/usr/bin/env python3
"""Time MC dropout beside PyTorch's best mode, and show that its memory does not grow with T.

Convlet's time is the whole `predict` command, with reading the data and writing the CSV. PyTorch's
is only the passes and their mean. The memory figures need GNU time.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from compare import CONVLET, HERE, output_of

PASSES = 50


def time_convlet(args: argparse.Namespace, file: Path) -> float:
    csv = file.with_suffix(".csv")
    flags = f"--split train --mc-samples {PASSES} --threads {args.threads} --device cpu --quiet"
    start = time.perf_counter()
    output_of(args.convlet, "predict", file, args.data, "-o", csv, *flags.split())
    seconds = time.perf_counter() - start
    return (len(csv.read_text().splitlines()) - 1) / seconds


def time_torch(args: argparse.Namespace, model: str, *more: str) -> float:
    flags = f"--mc-samples {PASSES} --threads {args.threads} --modes {' '.join(args.modes)}"
    lines = output_of(sys.executable, HERE / "torch_peer.py", model, *flags.split(), *more)
    return max(float(json.loads(line)["images_per_second"]) for line in lines.splitlines())


def peak_mebibytes(args: argparse.Namespace, file: Path, passes: int) -> float:
    flags = f"digits --mc-samples {passes} --threads {args.threads} --device cpu --quiet"
    command = ["time", "-f", "%M", args.convlet, "predict", file, *flags.split()]
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    return int(done.stderr.splitlines()[-1]) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with MNIST's or Fashion-MNIST's files")
    parser.add_argument("--convlet", type=Path, default=CONVLET)
    parser.add_argument("--models", nargs="+", default=["small-cnn", "lenet"])
    parser.add_argument("--modes", nargs="+", default=["eager", "channels-last", "compile"])
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()

    print(
        "| Model | Convlet | PyTorch, usual loop | PyTorch, prefix cached | MiB, T = 10 | 10,000 |"
    )
    print("|---|--:|--:|--:|--:|--:|")
    for model in args.models:
        with TemporaryDirectory() as folder:
            file = Path(folder) / "model.safetensors"
            output_of(args.convlet, "train", "digits", "--model", model, "-o", file, "--quiet")
            speed = max(time_convlet(args, file) for _ in range(2))
            peers = [time_torch(args, model), time_torch(args, model, "--cache-prefix")]
            cells = [f"`{model}`", f"{speed:,.0f}"]
            cells += [f"{peer:,.0f} ({speed / peer:.1f}×)" for peer in peers]
            cells += [f"{peak_mebibytes(args, file, passes):.1f}" for passes in (10, 10_000)]
        print(f"| {' | '.join(cells)} |", flush=True)
    print(f"\nImages a second at T = {PASSES}, with how many times as fast Convlet is.")


if __name__ == "__main__":
    main()
