#!/usr/bin/env python3
"""Check on simulated data that the figures which Convlet prints hold for new groups.

Each seed draws a table, trains a classifier and a regression on it, calibrates both, and evaluates
them on 4,000 rows of new groups. The networks overfit, so a leak across a split shows. The script
exits with 1 if 90% sets or intervals cover under 88.5% on average, or if the 95% interval that
`train` prints holds the new groups' accuracy for under 90% of the seeds.
"""

import argparse
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from compare import CONVLET, output_of
from numpy.typing import NDArray

INPUTS = 10
RECIPE = (
    "--model",
    "flatten dense(64) relu dropout(0.1) dense",
    "--batch-size",
    "32",
    "--epochs",
    "100",
)
LEAST_COVERAGE, LEAST_HELD = 0.885, 0.9


@dataclass(frozen=True)
class Scenario:
    groups: int
    most_rows: int = 1  #: a group has from 1 to this many rows
    spread: float = 0  #: of a group's rows around its centre, in standard deviations
    names_groups: bool = False
    grows: bool = False
    flags: tuple[str, ...] = ()


SCENARIOS = {
    "Independent samples": Scenario(800),
    "Duplicates": Scenario(800, most_rows=4, spread=0.002),
    "Groups": Scenario(600, most_rows=8, spread=0.2, names_groups=True),
    "Grown data": Scenario(800, grows=True),
    "Folds": Scenario(300, most_rows=4, spread=0.2, names_groups=True, flags=("--folds", "5")),
    "Early stopping": Scenario(800, flags=("--early-stopping", "10")),
}


def draw(scenario: Scenario, groups: int, random: np.random.Generator) -> NDArray[Any]:
    """Rows of a group's number, the inputs and a target. A group's rows share their noise."""
    centres = random.normal(size=(groups, INPUTS))
    targets = 2 * centres[:, 0] + 2 * np.sin(2 * centres[:, 1]) + random.normal(size=groups)
    group = np.repeat(np.arange(groups), random.integers(1, scenario.most_rows + 1, groups))
    # Every other group's rows are exact copies, unless the groups are named.
    spread = scenario.spread * (group % 2 | scenario.names_groups)
    rows = np.column_stack([centres, targets])[group]
    rows += spread[:, None] * random.normal(size=rows.shape)
    return random.permutation(np.column_stack([group, rows]))


def save(path: Path, rows: NDArray[Any], scenario: Scenario, as_classes: bool) -> Path:
    lines = [["patient_id", *(f"input_{chr(ord('a') + i)}" for i in range(INPUTS)), "target"]]
    for group, *inputs, target in rows:
        grade = "low" if target < -1.2 else "high" if target > 1.2 else "middle"
        cells = [f"{value:.4f}" for value in inputs]
        lines.append([f"P{group:.0f}", *cells, grade if as_classes else f"{target:.4f}"])
    first = 0 if scenario.names_groups else 1
    path.write_text("".join(",".join(line[first:]) + "\n" for line in lines))
    return path


def simulate(program: Path, scenario: Scenario, seed: int) -> list[float]:
    """The coverage of sets, of intervals as trained and as calibrated, and whether the accuracy
    lay in the printed interval."""

    def run(*words: object) -> dict[str, Any]:
        flags = "--json", "--quiet", "--threads", 1, "--device", "cpu", "--seed", seed
        return dict(json.loads(output_of(program, *words, *flags)))

    random = np.random.default_rng(seed)
    rows = draw(scenario, scenario.groups, random)
    new_rows = draw(scenario, 8000 // (scenario.most_rows + 1), random)
    new_rows[:, 0] += scenario.groups
    found = {}
    with TemporaryDirectory() as scratch:
        table, model = Path(scratch) / "table.csv", Path(scratch) / "model.safetensors"
        for as_classes in True, False:
            train: list[object] = ["train", table, *RECIPE, *scenario.flags, "-o", model]
            train += ["--no-checkpoint", "--weight-decay", 0.01]
            if scenario.grows:
                save(table, random.permutation(rows)[: len(rows) * 4 // 5], scenario, as_classes)
                run(*train)
                train += ["--weights", model, "--keep-last"]
            save(table, rows, scenario, as_classes)
            trained = run(*train)
            new = save(Path(scratch) / "new.csv", new_rows, scenario, as_classes)
            before = run("evaluate", model, new)
            run("calibrate", model, table)
            found[as_classes] = trained, before, run("evaluate", model, new)
    (trained, before, sets), (_, as_trained, calibrated) = found[True], found[False]
    low, high = trained["summary"]["interval"]
    is_held = low <= before["accuracy"] <= high
    return [sets["coverage"], as_trained["coverage"], calibrated["coverage"], is_held]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--convlet", type=Path, default=CONVLET)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    args = parser.parse_args()
    print("| Data | Sets | Intervals, as trained | Calibrated | The accuracy is in its interval |")
    print("|---|--:|--:|--:|--:|")
    passes = True
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for name in args.scenarios:
            jobs = [
                pool.submit(simulate, args.convlet, SCENARIOS[name], seed)
                for seed in range(args.first_seed, args.first_seed + args.seeds)
            ]
            means = np.mean([job.result() for job in jobs], axis=0)
            print(f"| {name} | {' | '.join(f'{mean:.1%}' for mean in means)} |", flush=True)
            passes &= bool(means[:3].min() >= LEAST_COVERAGE and means[3] >= LEAST_HELD)
    sys.exit(0 if passes else 1)


if __name__ == "__main__":
    main()
