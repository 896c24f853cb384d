#!/usr/bin/env python3
"""Time two builds of Convlet by turns, and print the medians and the ratio of their speeds."""

import argparse
import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from compare import BUILT_IN, CONVLET, SHAPES, output_of


def bench_speeds(args: argparse.Namespace, model: str, program: Path) -> dict[str, float]:
    shape = args.input_shape or SHAPES.get(model, "1x28x28")
    flags = f"--input-shape {shape} --batch-size {args.batch_size} --seconds {args.seconds} --json"
    result = json.loads(output_of(program, "bench", model, *flags.split()))
    tasks = ("train", "predict", "mc_dropout")
    return {f"`{model}`, {task}": result[task]["images_per_second"] for task in tasks}


def whole_run(program: Path) -> dict[str, float]:
    with TemporaryDirectory() as folder:
        start = time.perf_counter()
        output_of(
            program, "train", "digits", "--model=small-cnn", "-o", f"{folder}/model.safetensors"
        )
        return {"`train digits`, runs an hour": 3600 / (time.perf_counter() - start)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path)
    parser.add_argument("new", type=Path, nargs="?", default=CONVLET)
    parser.add_argument("--models", nargs="*", default=BUILT_IN)
    parser.add_argument("--input-shape")
    parser.add_argument("--batch-size", type=int, default=128)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1)
    args = parser.parse_args()
    print("| Images a second | Old | New | Ratio |\n|---|--:|--:|--:|")
    jobs: list[Callable[[Path], dict[str, float]]] = [] if args.input_shape else [whole_run]
    jobs += [partial(bench_speeds, args, model) for model in args.models]
    for job in jobs:
        rounds = [(job(args.old), job(args.new)) for _ in range(args.rounds)]
        for name in rounds[0][0]:
            old, new = (median(pair[side][name] for pair in rounds) for side in (0, 1))
            print(f"| {name} | {old:,.0f} | {new:,.0f} | {new / old:.3f} |", flush=True)


if __name__ == "__main__":
    main()
