#!/usr/bin/env python3
"""Train a model in fp32 and in bf16, in turn and with several seeds; print speed and accuracy."""

import argparse
import json
import statistics
import tempfile

from compare import CONVLET, output_of


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="as `convlet` takes it, with a test split")
    parser.add_argument(
        "--flags", default="", help="for `convlet train`, as in --flags='--epochs 3'"
    )
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()

    speeds: dict[str, list[float]] = {"fp32": [], "bf16": []}
    accuracies: dict[str, list[float]] = {"fp32": [], "bf16": []}
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(args.seeds):
            for precision in speeds:
                flags = f"{args.flags} --seed {seed} --precision {precision} --device cpu"
                command = [CONVLET, "train", args.data, "-o", f"{folder}/m"]
                run = json.loads(output_of(*command, "--json", *flags.split()))
                speeds[precision] += [epoch["images_per_second"] for epoch in run["epochs"]]
                accuracies[precision].append(run["test"]["accuracy"])

    print("| | Images a second, median epoch | Ratio | Test accuracy, mean | Least | Most |")
    print("|---|--:|--:|--:|--:|--:|")
    for precision, scores in accuracies.items():
        speed = statistics.median(speeds[precision])
        print(
            f"| {precision} | {speed:,.0f} | {speed / statistics.median(speeds['fp32']):.2f}× "
            f"| {statistics.mean(scores):.2%} | {min(scores):.2%} | {max(scores):.2%} |"
        )


if __name__ == "__main__":
    main()
