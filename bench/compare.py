#!/usr/bin/env python3
"""Time Convlet's training beside PyTorch's best mode, and print a Markdown table.

The two take turns, and each keeps its best round. Convlet trains on real images, since its
sparse gradients depend on them, and its time includes shuffling and gathering each batch.
On a GPU both time cuDNN's algorithms and may use TF32.
"""

import argparse
import gzip
import json
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

HERE = Path(__file__).parent
# Images in an epoch, enough for about a second on a CPU.
MODELS = {
    "mlp": 51200,
    "lenet": 25600,
    "bayes-lenet": 12800,
    "small-cnn": 51200,
    "wide-cnn": 7680,
    "vgg-bn": 1536,
}


def read_idx(path: Path, header_bytes: int) -> NDArray[np.uint8]:
    return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header_bytes)


def write_idx(path: Path, values: NDArray[np.uint8]) -> None:
    header = struct.pack(f">HBB{values.ndim}I", 0, 8, values.ndim, *values.shape)
    path.write_bytes(header + values.tobytes())


def write_data(source: Path, model: str, count: int, folder: Path) -> None:
    images = read_idx(source / "train-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28)
    labels = read_idx(source / "train-labels-idx1-ubyte.gz", 8)
    picked = np.arange(count) % len(labels)
    images = images[picked]
    if model == "vgg-bn":  # which the peer runs on 3x32x32
        images = np.pad(images, ((0, 0), (2, 2), (2, 2)))[..., None].repeat(3, axis=3)
    write_idx(folder / "train-images-idx3-ubyte", images)
    write_idx(folder / "train-labels-idx1-ubyte", labels[picked])


def output_of(*command: object) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def time_convlet(args: argparse.Namespace, model: str, folder: Path) -> dict[str, Any]:
    flags = (
        f"--model {model} --epochs 3 --batch-size {args.batch_size} --threads {args.threads} "
        f"--device {args.device} {'--tune --tf32' if args.device == 'cuda' else ''} "
        "--optimizer adam --lr 0.001 --schedule constant --validation-split 0 --json --quiet"
    )
    result = json.loads(
        output_of(args.convlet, "train", folder, "-o", folder / "m", *flags.split())
    )
    timed = result["epochs"][1:]  # the peer leaves out its warm-up too
    speed = len(timed) / sum(1 / epoch["images_per_second"] for epoch in timed)
    return {"mode": result["device_detail"], "images_per_second": speed}


def time_torch(args: argparse.Namespace, model: str) -> list[dict[str, Any]]:
    flags = (
        f"--batch-size {args.batch_size} --threads {args.threads} --device {args.device} "
        f"--modes eager {' '.join(args.modes)}"
    )
    lines = output_of(sys.executable, HERE / "torch_peer.py", model, *flags.split()).splitlines()
    return [json.loads(line) for line in lines]


def fastest(runs: list[dict[str, Any]]) -> dict[str, Any]:
    return max(runs, key=lambda run: float(run["images_per_second"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="a folder with MNIST's or Fashion-MNIST's .gz files"
    )
    parser.add_argument("--convlet", type=Path, default=HERE.parent / "build/release/convlet")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument(
        "--modes",
        nargs="*",
        default=["channels-last", "compile"],
        help="PyTorch's modes besides eager",
    )
    parser.add_argument("--batch-size", type=int, default=128)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--rounds", type=int, default=2)
    args = parser.parse_args()

    print("| Model | Convlet | PyTorch | Its best mode | Ratio | Ratio to eager |")
    print("|---|--:|--:|---|--:|--:|")
    for model in args.models:
        ours: list[dict[str, Any]] = []
        theirs: list[dict[str, Any]] = []
        with tempfile.TemporaryDirectory() as folder:
            write_data(
                args.data, model, MODELS[model] * (4 if args.device == "cuda" else 1), Path(folder)
            )
            for _ in range(args.rounds):
                ours.append(time_convlet(args, model, Path(folder)))
                theirs += time_torch(args, model)
        speed, peer = fastest(ours)["images_per_second"], fastest(theirs)
        eager = fastest([run for run in theirs if run["mode"] == "eager"])
        print(
            f"| `{model}` | {speed:,.0f} | {peer['images_per_second']:,} | {peer['mode']} "
            f"| {speed / peer['images_per_second']:.2f}× "
            f"| {speed / eager['images_per_second']:.2f}× |",
            flush=True,
        )
    print(f"\nImages a second. Convlet ran on: {ours[0]['mode']}.")


if __name__ == "__main__":
    main()
