#!/usr/bin/env python3
"""Time loading a folder of JPEG photos beside torchvision's ImageFolder, on the same cores.

Convlet's time is the whole `data` command. torchvision's is only its DataLoader's loop, with
a worker for each thread. The memory figures need GNU time.
"""

import argparse
import os
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from compare import CONVLET
from PIL import Image
from torchvision import datasets, transforms

DISTINCT = 50
ROUNDS = 3
SIDE = 224


def write_photos(folder: Path) -> list[Path]:
    """Two megapixels of noise at several scales, which packs about as a photo does."""
    rng = np.random.default_rng(0)
    paths = [folder / f"{number}.jpg" for number in range(DISTINCT)]
    for path in paths:
        pixels = np.zeros((1224, 1632, 3))
        for side, weight in ((8, 0.6), (64, 0.25), (512, 0.15)):
            noise = Image.fromarray(rng.integers(0, 256, (side, side, 3), dtype=np.uint8))
            pixels += weight * np.asarray(noise.resize((1632, 1224)))
        Image.fromarray(pixels.astype(np.uint8)).save(path, quality=90)
    return paths


def link_classes(photos: list[Path], count: int, folder: Path) -> Path:
    for number in range(count):
        path = folder / f"class{number % 10}" / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        os.link(photos[number % DISTINCT], path)
    return folder


def time_convlet(args: argparse.Namespace, folder: Path, resample: str) -> tuple[float, float]:
    flags = f"--input-shape 3x{SIDE}x{SIDE} --threads {args.threads} --memory-limit 64MiB -q"
    command = ["time", "-f", "%e %M", args.convlet, "data", folder, *flags.split()]
    command += ["--resample", resample]
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    seconds, kibibytes = done.stderr.split()[-2:]
    return float(seconds), int(kibibytes) / 1024


def time_torchvision(folder: Path, workers: int) -> float:
    prepare = transforms.Compose([transforms.Resize((SIDE, SIDE)), transforms.PILToTensor()])
    start = time.perf_counter()
    data = datasets.ImageFolder(folder, prepare)
    for _ in torch.utils.data.DataLoader(data, batch_size=50, num_workers=workers):
        pass
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--convlet", type=Path, default=CONVLET)
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()

    with TemporaryDirectory() as name:
        photos = write_photos(Path(name))
        print(f"A photo takes {photos[0].stat().st_size / 1024:.0f} KiB.\n")
        print("| Photos | `--resample` | Convlet, s | Its peak, MiB | torchvision, s | Ratio |")
        print("|--:|---|--:|--:|--:|--:|")
        for count in (200, 2000):
            folder = link_classes(photos, count, Path(name) / str(count))
            ours: dict[str, list[tuple[float, float]]] = {"bilinear": [], "draft": []}
            theirs = []
            for _ in range(ROUNDS):
                for resample, runs in ours.items():
                    runs.append(time_convlet(args, folder, resample))
                theirs.append(time_torchvision(folder, args.threads))
            peer = np.median(theirs)
            for resample, runs in ours.items():
                seconds, peak = np.median(runs, axis=0)
                print(
                    f"| {count:,} | `{resample}` | {seconds:.2f} | {peak:.1f} | {peer:.2f} "
                    f"| {peer / seconds:.1f}× |"
                )


if __name__ == "__main__":
    main()
