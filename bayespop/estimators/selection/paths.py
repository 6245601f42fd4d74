"""Paths of penalised logistic regressions: SCAD (Fan and Li 2001) and the lasso.

Each fit is a stationary point of -loglik / n + sum P(|b_j|) on standardised markers, reached from
the fit at the penalty before it. In the rescaled form (Breheny and Huang 2011) the penalty's
derivative is taken at v_j |b_j|, where v_j is the loss's curvature along marker j.
"""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from bayespop.errors import InputError
from bayespop.estimators.selection import newton
from bayespop.estimators.selection.products import Standardised
from bayespop.io.store import stored

MOST_MARKERS = 4_000  # that may enter along one path


@stored("penalty-shape")
@dataclass(frozen=True)
class Shape:
    """The penalty's shape. An infinite `concavity` (Fan and Li's a) gives the lasso."""

    concavity: float = 3.7
    rescaled: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.concavity, Real) or not self.concavity > 2:
            raise InputError(f"concavity must be above 2, such as 3.7, not {self.concavity!r}.")

    @property
    def jumps(self) -> bool:
        """Whether the penalty bends more than the loss can, which makes the path discontinuous."""
        return not self.rescaled and 1 / (self.concavity - 1) > 1 / 4


LASSO = Shape(np.inf)


@stored("penalised-path")
@dataclass(frozen=True, eq=False)
class Path:
    """Fits from the largest penalty down, for the markers (`columns`) that ever entered.

    `coefficients` is (penalty, intercept and columns), in the markers' own units. If the path is
    `saturated`, its last fit separates the classes and was stopped at 2% of the null deviance.
    """

    penalties: np.ndarray
    columns: np.ndarray
    coefficients: np.ndarray
    deviance: np.ndarray
    saturated: bool

    @property
    def sizes(self) -> np.ndarray:
        """The number of markers in each fit."""
        return np.count_nonzero(self.coefficients[:, 1:], axis=1)


def penalty_grid(data: Standardised, y: np.ndarray, count: int = 100) -> np.ndarray:
    """From the least penalty that keeps every marker out, down to 0.001 of it (0.05 if p >= n)."""
    gradient = np.einsum("ji,i", data.columns[1:], y - y.mean()) / len(y)
    largest = max(float(np.abs(gradient).max()), 1e-6)
    return largest * np.geomspace(1, 0.001 if len(y) > len(gradient) else 0.05, count)


def fit_path(
    data: Standardised, y: np.ndarray, penalties: np.ndarray, shape: Shape, tolerance: float = 1e-8
) -> Path:
    """Fit the decreasing `penalties`, until the classes separate or a fit cannot be finished.

    `tolerance` bounds every marker's departure from its stationarity condition.
    """
    columns, rows = data.columns.shape
    y, penalties = np.array(y, float), np.array(penalties, float)
    problem = newton.Problem(data.columns, y, float(shape.concavity), shape.rescaled, tolerance)
    capacity = min(columns, 1000)
    while True:
        work = newton.Work.allocate(columns, rows, capacity)
        work.beta[0] = np.log(y.mean() / (1 - y.mean()))
        betas, deviance = np.zeros((len(penalties), capacity)), np.zeros(len(penalties))
        count, size, status = newton.follow_path(problem, work, penalties, betas, deviance)
        if size < capacity or capacity == min(columns, MOST_MARKERS):
            break
        capacity = min(columns, 2 * capacity, MOST_MARKERS)
    entered = work.chosen[1:size] - 1
    natural = data.natural(betas[:count, :size], entered)
    return Path(penalties[:count], entered, natural, deviance[:count], status == newton.SATURATED)
