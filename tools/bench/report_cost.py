#!/usr/bin/env python3
"""Time `evaluate --report` against `predict` on the same images, from start to exit."""

import argparse
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from compare import CONVLET, output_of


def seconds_of(*command: object) -> float:
    start = time.perf_counter()
    output_of(*command, "--quiet")
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("data", help="with no training samples, or with a test split")
    parser.add_argument("--convlet", type=Path, default=CONVLET)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    print("| Passes | `predict` | `evaluate --report` | Ratio |\n|--:|--:|--:|--:|")
    with TemporaryDirectory() as scratch:
        for passes in 0, 50:
            job = args.model, args.data, "--mc-samples", passes
            rounds = [
                (
                    seconds_of(args.convlet, "predict", *job, "-o", f"{scratch}/rows.csv"),
                    seconds_of(args.convlet, "evaluate", *job, "--report", f"{scratch}/page.html"),
                )
                for _ in range(args.rounds)
            ]
            predict, report = map(statistics.median, zip(*rounds, strict=True))
            print(f"| {passes} | {predict:.2f} s | {report:.2f} s | {report / predict:.2f} |")


if __name__ == "__main__":
    main()
