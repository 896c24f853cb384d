#!/usr/bin/env python3
"""Time one process of one thread beside several such ranks under mpirun, in turn."""

import argparse
import json
import statistics
import time
from tempfile import TemporaryDirectory

from compare import CONVLET, output_of


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", default="fashion-mnist", help="as `convlet` takes it")
    parser.add_argument("--models", nargs="+", default=["small-cnn", "lenet", "mlp"])
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--batch-size", type=int, default=128)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    def measure(model: str, ranks: int, file: str) -> tuple[float, float]:
        """Training images a second, and the seconds of a whole `evaluate`."""
        convlet = ["mpirun", "-n", ranks, CONVLET] if ranks > 1 else [CONVLET]
        flags = f"--threads 1 --device cpu --batch-size {args.batch_size} --json".split()
        recipe = ["--model", model, "--epochs", 1, "-o", file]
        run = json.loads(output_of(*convlet, "train", args.data, *recipe, *flags))
        start = time.perf_counter()
        output_of(*convlet, "evaluate", file, args.data, "--mc-samples", 200, *flags)
        return run["epochs"][0]["images_per_second"], time.perf_counter() - start

    print(f"| Model | Training, 1 rank | {args.ranks} ranks | Ratio | `evaluate`, ratio |")
    print("|---|--:|--:|--:|--:|")
    with TemporaryDirectory() as folder:
        for model in args.models:
            rounds = [
                (*measure(model, 1, f"{folder}/m"), *measure(model, args.ranks, f"{folder}/m"))
                for _ in range(args.rounds)
            ]
            one, one_seconds, many, many_seconds = map(statistics.median, zip(*rounds, strict=True))
            print(
                f"| `{model}` | {one:,.0f} | {many:,.0f} | {many / one:.2f}× "
                f"| {one_seconds / many_seconds:.2f}× |",
                flush=True,
            )


if __name__ == "__main__":
    main()
