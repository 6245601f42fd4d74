"""Coverage of ROC intervals and bias of held-out AUCs: python studies/marker_intervals.py."""

from statistics import NormalDist

import numpy as np
import pandas as pd

import bayespop as bp
from bayespop.estimators.bootstrap import Area, empirical_auc, held_out_auc
from bayespop.posterior.summaries import equal_tailed

METHODS = ["scad", "lasso", "slda"]


def area(y: np.ndarray, score: np.ndarray, seed: int, stream: int = 0) -> Area:
    """The same draws as `roc` makes of the AUC, without the curve."""
    return held_out_auc(y, score, np.zeros(len(y)), seed=seed, draws=2000, stream=stream)


def shift(auc: float) -> float:
    """The distance between two standard normal classes that gives this AUC."""
    return np.sqrt(2) * NormalDist().inv_cdf(auc)


def coverage(controls: int, cases: int, auc: float, replicates: int = 2000) -> dict[str, float]:
    """How often the default and classical intervals cover, and the ratio of their widths."""
    rng, y = np.random.default_rng(1), np.repeat([0.0, 1.0], [controls, cases])
    areas = (area(y, shift(auc) * y + rng.normal(size=len(y)), k) for k in range(replicates))
    ends = np.array([(each.interval(), equal_tailed(each.classical)) for each in areas])
    covers = ((ends[..., 0] <= auc) & (auc <= ends[..., 1])).mean(axis=0)
    widths = np.diff(ends).mean(axis=0).ravel()
    return {"default": covers[0], "classical": covers[1], "width": widths[0] / widths[1]}


def paired_coverage(size: int, first: float, second: float, replicates: int = 1000) -> float:
    """How often the interval of a difference covers, for markers with a correlation of 0.5."""
    rng, y = np.random.default_rng(1), np.repeat([0.0, 1.0], size)
    hits = 0
    for k in range(replicates):
        noise = (rng.normal(size=len(y)) + rng.normal(size=(2, len(y)))) / np.sqrt(2)
        a, b = (area(y, shift(auc) * y + noise[i], k, i) for i, auc in enumerate((first, second)))
        lower, upper = equal_tailed(a.regularised - b.regularised)
        hits += lower <= first - second <= upper
    return hits / replicates


def on_noise(sets: int = 200) -> pd.DataFrame:
    """Held-out and apparent AUCs for 26 rows and 12 useless markers, and false claims of skill."""
    rng, tables = np.random.default_rng(1), []
    for seed in range(sets):
        data = pd.DataFrame(rng.normal(size=(26, 12))).add_prefix("x").assign(y=np.arange(26) % 2)
        tables.append(bp.select("y ~ .", data, METHODS, seed=seed).performance())
    table = pd.concat(tables).assign(above_chance=lambda t: t["auc_lower"] > 0.5)
    return table.groupby("method")[["auc", "apparent_auc", "above_chance"]].mean()


def on_signal(rows: int, sets: int = 200) -> pd.DataFrame:
    """Held-out AUCs on the paper's design, beside the final panel's AUC on 50,000 new rows."""
    new, tables = bp.examples.sparse_logistic(50_000, seed=0), []
    for seed in range(1, sets + 1):
        data = bp.examples.sparse_logistic(rows, seed=seed)
        panel = bp.select("y ~ .", data, METHODS, seed=seed)
        chances = (panel[name].predict(new)["probability"].to_numpy() for name in panel.methods)
        true = [empirical_auc(new["y"].to_numpy(), each) for each in chances]
        tables.append(panel.performance().assign(true=true))
    table = pd.concat(tables).assign(covers=lambda t: t.true.between(t.auc_lower, t.auc_upper))
    return table.groupby("method")[["auc", "apparent_auc", "true", "covers"]].mean()


if __name__ == "__main__":
    designs = [(13, 13, 0.7), (13, 13, 0.9), (40, 8, 0.9), (50, 50, 0.7), (50, 50, 0.95)]
    print(pd.DataFrame({design: coverage(*design) for design in designs}).T.round(3))
    for design in [(13, 0.9, 0.7), (13, 0.8, 0.8), (50, 0.9, 0.7)]:
        print("Paired difference", design, paired_coverage(*design))
    print("Noise", on_noise().round(3), sep="\n")
    for size in (40, 100, 1000):
        print(f"The paper's design, {size} rows", on_signal(size).round(3), sep="\n")
