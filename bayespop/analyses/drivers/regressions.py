"""The regression of an outcome on z-scores, and the shorter refits that test it."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import betaincinv, expit

from bayespop.engines.sampling import sample
from bayespop.errors import InputError
from bayespop.estimators.bootstrap import Area, bootstrap_roc, empirical_auc, held_out_auc
from bayespop.estimators.folds import class_sizes, stratified_folds
from bayespop.io.store import stored
from bayespop.model.assembly import Model, build_model
from bayespop.model.syntax import quoted
from bayespop.posterior.sample import Posterior
from bayespop.running.tasks import map_tasks

_REFIT: dict[str, Any] = {"chains": 1, "draws": 200, "warmup": 150, "threads": 1}
_RISK_EDGES = (0.05, 0.2, 0.4, 0.6, 0.8, 0.95)
_SMALLEST_POPULATION = 25


@dataclass(frozen=True, eq=False)
class Regression:
    """A table of z-scored factors followed by the response, and how to model it."""

    table: pd.DataFrame
    logistic: bool
    priors: Any

    @property
    def z(self) -> np.ndarray:
        """The factors (cell, factor)."""
        return self.table.iloc[:, :-1].to_numpy()

    @property
    def y(self) -> np.ndarray:
        """The response: 0 and 1, or z-scores."""
        return self.table.iloc[:, -1].to_numpy()

    def model(self, rows: np.ndarray | slice = slice(None)) -> Model:
        """The model of some or all of the cells."""
        formula = f"{quoted(self.table.columns[-1])} ~ ."
        family = "bernoulli" if self.logistic else "normal"
        return build_model(formula, self.table.iloc[rows], family, priors=self.priors)


def coefficient_draws(posterior: Posterior) -> np.ndarray:
    """The intercept and then the slopes, as (draw, coefficient)."""
    return posterior.values(posterior.terms("linear")[0])


def linear_predictor(draws: np.ndarray, z: np.ndarray) -> np.ndarray:
    """The predictor (cell, draw) at z-scores (cell, factor)."""
    return draws[:, 0] + z @ draws[:, 1:].T


def direction(draws: np.ndarray) -> np.ndarray:
    """Each draw's slopes scaled to length one, which separation leaves well determined."""
    return draws[:, 1:] / np.linalg.norm(draws[:, 1:], axis=1, keepdims=True)


@stored("sensitivity validation")
@dataclass(frozen=True, eq=False)
class Validation:
    """How well each fold is predicted from the others.

    `calibration` groups the cells by their prediction. The rest are for yes/no outcomes.
    """

    folds: int
    scores: dict[str, float]
    calibration: pd.DataFrame
    auc: Area | None = None
    roc: np.ndarray | None = None
    apparent_auc: float = 0.0  # of the fit to all cells, on those cells

    @classmethod
    def of_risks(
        cls, y: np.ndarray, p: np.ndarray, eta: np.ndarray, folds: np.ndarray, seed: int
    ) -> Self:
        """Score held-out probabilities, and the log odds that still rank them near 0 and 1."""
        table = _grouped(y, p, np.digitize(p, _RISK_EDGES))
        events = table["observed"] * table["cells"]
        # Jeffreys's interval, widened to hold an observed share of 0 or 1
        ends = [betaincinv(events + 0.5, table["cells"] - events + 0.5, q) for q in (0.025, 0.975)]
        table["lower"] = np.minimum(ends[0], table["observed"])
        table["upper"] = np.maximum(ends[1], table["observed"])
        auc = held_out_auc(y, eta, folds, seed=seed, draws=1000)
        scores = {
            "auc": auc.estimate,
            "accuracy": float(np.mean((p > 0.5) == y)),
            "brier": float(np.mean((p - y) ** 2)),
        }
        roc = bootstrap_roc(y, eta, seed=seed, draws=500).curve
        return cls(int(folds.max()) + 1, scores, table, auc, roc)

    @classmethod
    def of_values(cls, y: np.ndarray, predicted: np.ndarray, folds: np.ndarray) -> Self:
        """Score held-out predictions of a continuous outcome, on its modelled scale."""
        groups = np.argsort(np.argsort(predicted)) * min(10, len(y) // 5) // len(y)
        table = _grouped(y, predicted, groups)
        spread = pd.Series(y).groupby(groups).std().to_numpy()
        table["lower"], table["upper"] = table["observed"] - spread, table["observed"] + spread
        mean_square = float(np.mean((y - predicted) ** 2))
        scores = {"r2": 1 - mean_square / float(y.var()), "rmse": mean_square**0.5}
        return cls(int(folds.max()) + 1, scores, table)


def cross_validate(
    regression: Regression,
    final: np.ndarray,
    values: np.ndarray,
    count: int,
    seed: int,
    executor: Executor | None,
) -> Validation | None:
    """Predict each fold from a refit to the others, unless too few cells would remain.

    `final` holds the draws of the fit to all cells.
    """
    y, z, rng = regression.y, regression.z, np.random.default_rng([seed, 1])
    if regression.logistic:
        folds = stratified_folds(y, count, rng)
    else:
        folds = rng.permutation(len(y)) % count
    subsets = [np.flatnonzero(folds != fold) for fold in range(folds.max() + 1)]
    refits = _refits(regression, subsets, rng, executor, "Validating")
    eta, mean = np.empty(len(y)), np.empty(len(y))
    for fold, draws in enumerate(refits):
        if draws is None:
            return None
        held = linear_predictor(draws, z[folds == fold])
        eta[folds == fold], mean[folds == fold] = held.mean(axis=1), expit(held).mean(axis=1)
    if regression.logistic:
        apparent = empirical_auc(y, z @ final[:, 1:].mean(axis=0))
        return replace(Validation.of_risks(y, mean, eta, folds, seed), apparent_auc=apparent)
    return Validation.of_values(values, values.mean() + values.std(ddof=1) * eta, folds)


def settle(
    regression: Regression, draws: np.ndarray, seed: int, executor: Executor | None
) -> pd.DataFrame:
    """The mean direction of the slopes in nested random halves of the population, and in all."""
    rng, (cells, factors) = np.random.default_rng([seed, 2]), regression.z.shape
    order, least = rng.permutation(cells), max(_SMALLEST_POPULATION, factors + 5)
    sizes = [cells >> halvings for halvings in range(6, 0, -1) if cells >> halvings >= least]
    refits = _refits(regression, [order[:size] for size in sizes], rng, executor, "Settling")
    found = zip([*sizes, cells], [*refits, draws], strict=True)
    rows = {size: direction(each).mean(axis=0) for size, each in found if each is not None}
    table = pd.DataFrame.from_dict(rows, "index", columns=regression.table.columns[:-1])
    return table.rename_axis(index="cells", columns="parameter")


def _refits(
    regression: Regression,
    subsets: list[np.ndarray],
    rng: np.random.Generator,
    executor: Executor | None,
    label: str,
) -> list[np.ndarray | None]:
    jobs = zip(subsets, rng.integers(1 << 32, size=len(subsets)).tolist(), strict=True)
    return map_tasks(partial(_refit, regression), jobs, executor=executor, label=label)


def _refit(regression: Regression, job: tuple[np.ndarray, int]) -> np.ndarray | None:
    """Draws from one short chain, or None where the subset cannot support the model."""
    rows, seed = job
    if regression.logistic and min(class_sizes(regression.y[rows])) < 2:
        return None
    try:
        model = regression.model(rows)
    except InputError:  # such as a factor that is constant among these cells
        return None
    return coefficient_draws(Posterior(model.structure, sample(model, seed=seed, **_REFIT)))


def _grouped(y: np.ndarray, predicted: np.ndarray, groups: np.ndarray) -> pd.DataFrame:
    grouped = pd.DataFrame({"predicted": predicted, "observed": y}).groupby(groups)
    return grouped.mean().assign(cells=grouped.size()).reset_index(drop=True)
