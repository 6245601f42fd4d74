"""The simulation study of the SCAD paper: python studies/selection.py [--sets N] [--scheduler A].

Each method is fitted to 1,000 data sets of 20, 40, 60 and 100 rows from
`bayespop.examples.sparse_logistic`, and scored on 5,000 new rows. The paper's measure is agreement
with an oracle that it does not define; here the oracle knows the true coefficients.
"""

import argparse
from concurrent.futures import Executor
from functools import partial

import numpy as np
import pandas as pd

import bayespop as bp
from bayespop.cli.common import cluster
from bayespop.estimators.folds import class_sizes
from bayespop.estimators.selection.methods import Penalised, Stepwise
from bayespop.estimators.selection.paths import LASSO, Shape
from bayespop.estimators.selection.validation import Scores
from bayespop.running.tasks import map_tasks

METHODS = {
    "scad": Penalised(Shape(), "ebic"),
    "scad, gcv": Penalised(Shape(), "gcv"),
    "scad, cv": Penalised(Shape(), "cv"),
    "scad, rescaled": Penalised(Shape(rescaled=True), "cv"),
    "lasso": Penalised(LASSO, "cv"),
    "slda": Stepwise(),
}
TRUTH = np.array([3, 1.5, 0, 0, 2, 0, 0, 0])
BATCH = 25


def arrays(rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    table = bp.examples.sparse_logistic(rows, seed=seed).to_numpy(float)
    return table[:, 1:], table[:, 0]


def score_batch(sets: int, task: tuple[int, int]) -> list[dict]:
    rows, first = task
    new_x, new_y = arrays(5000, seed=0)
    records = []
    for number in range(first, min(first + BATCH, sets)):
        x, y = arrays(rows, seed=1_000_000 * rows + number)
        if min(class_sizes(y)) < 2:
            continue  # cross-validation is impossible; the column "sets" shows how many remain
        for name, method in METHODS.items():
            rule = method.fit(x, y, None, np.random.default_rng(number))
            log_odds = rule.log_odds(new_x[:, rule.columns])
            scores = Scores.of(new_y, log_odds, 1)
            true = np.count_nonzero(TRUTH[rule.selected])
            records.append(
                {
                    "rows": rows,
                    "method": name,
                    "agreement": np.mean((log_odds > 0) == (new_x @ TRUTH > 0)),
                    "accuracy": scores.accuracy,
                    "auc": scores.auc,
                    "brier": scores.brier,
                    "true_of_3": true,
                    "false_of_5": len(rule.selected) - true,
                }
            )
    return records


def study(sets: int = 1000, executor: Executor | None = None) -> pd.DataFrame:
    """The mean of every measure, and the median agreement, by size and method."""
    tasks = [(rows, first) for rows in (20, 40, 60, 100) for first in range(0, sets, BATCH)]
    batches = map_tasks(partial(score_batch, sets), tasks, executor=executor, label="Simulating")
    records = pd.DataFrame([record for batch in batches for record in batch])
    grouped = records.groupby(["rows", "method"], sort=False)
    return grouped.mean().assign(
        median_agreement=grouped["agreement"].median(), sets=grouped.size()
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=1000)
    parser.add_argument("--scheduler", help="the address of a Dask scheduler")
    options = parser.parse_args()
    with cluster(options.scheduler) as pool:
        print(study(options.sets, pool).round(3).to_string())
