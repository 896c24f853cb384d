#!/usr/bin/env python3
"""Time `convlet train DATA --offline` from start to exit, for each recipe and seed.

The programs take turns. With --peer, cifar_peer.py is one of them; it has one seed.
"""

import argparse
import json
import statistics
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from compare import CONVLET, HERE, output_of


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="with a test split")
    parser.add_argument("--convlet", type=Path, default=CONVLET)
    parser.add_argument("--recipes", nargs="+", default=["fast", "balanced"])
    parser.add_argument("--earlier", type=Path, help="another build of Convlet, with its defaults")
    parser.add_argument("--peer", choices=["fp32", "bf16"], help="for DATA as a CIFAR-10 .npz")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()

    with TemporaryDirectory() as folder:
        model = f"{folder}/m"
        train = ["train", args.data, "--offline", "--device=cpu", "--json", "-o", model]
        commands = {name: [args.convlet, *train, "--recipe", name] for name in args.recipes}
        if args.earlier:
            commands["earlier"] = [args.earlier, *train]
        if args.peer:
            flags = ["--bf16"] if args.peer == "bf16" else []
            commands["peer"] = [sys.executable, HERE / "cifar_peer.py", args.data, *flags]
        runs: dict[str, list[tuple[float, float]]] = {name: [] for name in commands}
        errors: dict[str, list[float]] = {name: [] for name in commands}
        for seed in range(args.seeds):
            for name, command in commands.items():
                start = time.perf_counter()
                output = output_of(*command, *([] if name == "peer" else ["--seed", seed]))
                seconds = time.perf_counter() - start
                runs[name].append((json.loads(output)["test"]["accuracy"], seconds))
                if name != "peer":
                    evaluation = output_of(args.convlet, "evaluate", model, args.data, "--json")
                    errors[name].append(json.loads(evaluation)["ece"])

    print("| | Test accuracy | ECE | Seconds |\n|---|--:|--:|--:|")
    for name, results in runs.items():
        scores, times = zip(*results, strict=True)
        ece = f"{statistics.median(errors[name]):.3f}" if errors[name] else ""
        print(
            f"| {name} | {statistics.median(scores):.2%} ({min(scores):.2%} to {max(scores):.2%}) "
            f"| {ece} | {statistics.median(times):.1f} |"
        )


if __name__ == "__main__":
    main()
