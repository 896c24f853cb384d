#!/usr/bin/env python3
"""Train with no flags on tables, beside a linear model and scikit-learn's gradient boosting.

Each table is cut into five folds. As many of them are held out in turn as make 4,000 rows, and the
NLL or RMSE is that of all those rows together.
"""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd
from compare import CONVLET, output_of
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

FOLDS = 5
ENOUGH_ROWS = 4000


class Task(NamedTuple):
    file: Path
    target: str
    is_regression: bool


def task_of(word: str) -> Task:
    file, _, target = word.removesuffix(":regression").rpartition(":")
    if not file:
        raise argparse.ArgumentTypeError(f"{word} names no target")
    return Task(Path(file), target, word.endswith(":regression"))


def splits_of(task: Task, table: pd.DataFrame) -> list[tuple[pd.DataFrame, pd.DataFrame]]:
    cut = (KFold if task.is_regression else StratifiedKFold)(FOLDS, shuffle=True, random_state=0)
    folds = list(cut.split(table, table[task.target]))
    used = -(-ENOUGH_ROWS * FOLDS // len(table))
    return [(table.iloc[train], table.iloc[test]) for train, test in folds[:used]]


def loss_of_convlet(program: Path, task: Task, train: pd.DataFrame, test: pd.DataFrame) -> float:
    """The NLL, or the mean squared error."""
    objective = "regression" if task.is_regression else "classification"
    with TemporaryDirectory() as scratch:
        seen, unseen, model = (Path(scratch) / name for name in ("a.csv", "b.csv", "m.safetensors"))
        train.to_csv(seen, index=False)
        test.to_csv(unseen, index=False)
        flags = "--json", "--quiet", "--threads", 1
        what = "--target", task.target, "--objective", objective
        output_of(program, "train", seen, *what, "-o", model, *flags)
        found = json.loads(output_of(program, "evaluate", model, unseen, "--split", "all", *flags))
    return float(found["rmse"] ** 2 if task.is_regression else found["nll"])


def losses_of_peers(task: Task, train: pd.DataFrame, test: pd.DataFrame) -> list[float]:
    x, y = train.drop(columns=task.target), train[task.target]
    numbers = list(x.select_dtypes("number"))
    texts = [column for column in x if column not in numbers]

    def loss(peer: BaseEstimator, for_numbers: BaseEstimator | str) -> float:
        marks = OneHotEncoder(handle_unknown="ignore", min_frequency=2, sparse_output=False)
        inputs = make_column_transformer((for_numbers, numbers), (marks, texts))
        model = make_pipeline(inputs, peer).fit(x, y)
        truth = test[task.target]
        if task.is_regression:
            return float(mean_squared_error(truth, model.predict(test)))
        return float(log_loss(truth, model.predict_proba(test), labels=model.classes_))

    linear = Ridge() if task.is_regression else LogisticRegression(max_iter=1000)
    trees = HistGradientBoostingRegressor if task.is_regression else HistGradientBoostingClassifier
    standardized = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    return [loss(linear, standardized), loss(trees(random_state=0), "passthrough")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=task_of, nargs="+", metavar="FILE.csv:TARGET[:regression]")
    parser.add_argument("--convlet", type=Path, default=CONVLET)
    args = parser.parse_args()
    print("| Table | Rows | Held out | To linear | To boosting |\n|---|--:|--:|--:|--:|")
    for task in args.tasks:
        table = pd.read_csv(task.file).dropna(subset=task.target)
        splits = splits_of(task, table)
        losses = [
            [loss_of_convlet(args.convlet, task, *split), *losses_of_peers(task, *split)]
            for split in splits
        ]
        means = np.average(losses, axis=0, weights=[len(test) for _, test in splits])
        own, linear, trees = np.sqrt(means) if task.is_regression else means
        figure = f"{'RMSE' if task.is_regression else 'NLL'} {own:,.{3 if own < 100 else 0}f}"
        cells = (
            task.file.stem,
            f"{len(table):,}",
            figure,
            f"{own / linear:.2f}",
            f"{own / trees:.2f}",
        )
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
