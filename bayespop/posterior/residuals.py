"""Quantile residuals (Dunn and Smyth 1996): standard normal if the model is right.

A count, a censored value or a rounded value is known only to lie in an interval. Its residual is
drawn uniformly between the probabilities at that interval's ends.
"""

import dataclasses
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtri_exp

from bayespop.errors import InputError, check_number
from bayespop.io.columns import numeric
from bayespop.model.families import Family, family_named
from bayespop.model.observed import Observed
from bayespop.model.response import Response
from bayespop.posterior.sample import Rows

_ON_GRID = 0.9  # the share of values that must lie on a grid for the response to count as rounded
_GRID_TOLERANCE = 0.02  # in steps


def rounding_step(values: np.ndarray) -> float:
    """The step to which the values were rounded, in any units, or 0 if they show no grid."""
    distinct, counts = np.unique(values, return_counts=True)
    repeated = distinct[counts > 1]
    if len(repeated) < 3:
        return 0.0
    gaps = np.diff(repeated)
    offsets = distinct - distinct[counts.argmax()]
    for guess in np.median(gaps), gaps.min(), np.diff(distinct).min():
        step = gaps.sum() / max(np.rint(gaps / guess).sum(), 1)
        on_grid = np.abs(offsets / step - np.rint(offsets / step)) < _GRID_TOLERANCE
        if np.average(on_grid, weights=counts) >= _ON_GRID:
            return float(f"{step:.6g}")
    return 0.0


def unrounded(response: Response, rows: Rows, resolution: float | None) -> tuple[Observed, float]:
    """The responses widened to their rounding intervals, and the step, as given or as found.

    In a response such as log(y), it is the column y that was rounded.
    """
    if resolution is not None:
        check_number(resolution, "resolution (the response's rounding step)", least=0)
    observed, expression = rows.observed, response.parts.get("y")
    if family_named(response.family_name).discrete:
        return observed, 0.0

    def widened(values: np.ndarray, transform: Callable) -> tuple[Observed, float]:
        exact = ~observed.censored
        step = rounding_step(values[exact]) if resolution is None else float(resolution)
        if not step:
            return observed, 0.0
        ends = np.sort([transform(values - step / 2), transform(values + step / 2)], axis=0)
        lower, upper = np.where(exact, ends, [observed.lower, observed.upper])
        return dataclasses.replace(observed, lower=lower, upper=upper), step

    if expression is not None and len(expression.columns) == 1:
        (name,) = expression.columns
        with suppress(InputError):  # as for sqrt(y) half a step below zero
            source = numeric(rows.data[name])
            return widened(source, lambda y: expression.numbers(pd.DataFrame({name: y})))
    return widened(observed.y, np.asarray)


@dataclass(frozen=True, eq=False)
class Brackets:
    """For each row, log P(Y <= y) and log P(Y > y) at the two ends of its interval."""

    start: np.ndarray  # [2, row]
    end: np.ndarray

    @classmethod
    def of(cls, family: Family, observed: Observed, eta: np.ndarray) -> Self:
        """From predictors as [parameter, row]."""
        ends = [observed.lower - family.discrete, observed.upper]
        return cls(*(np.array(family.log_tails(y, eta, observed.trials)) for y in ends))

    @property
    def is_wide(self) -> bool:
        """Whether any residual is random."""
        return not np.array_equal(self.start, self.end)

    @cached_property
    def _order(self) -> np.ndarray:
        return np.lexsort([self.start[0], self.end[0]])

    def residuals(self, rng: np.random.Generator) -> np.ndarray:
        """One residual for each row, exact far into both tails."""
        below, above = self.end
        if self.is_wide:
            # Dealt in sorted order, so that shuffling the rows gives the same set of residuals.
            share = np.empty(self.end.shape[1])
            share[self._order] = rng.random(len(share))
            below, above = np.logaddexp(np.log1p(-share) + self.start, np.log(share) + self.end)
        return np.copysign(ndtri_exp(np.minimum(below, above)), below - above)
