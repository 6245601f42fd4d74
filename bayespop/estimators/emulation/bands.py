"""Intervals from a committee's spread, calibrated on cells that it never saw.

This is split conformal prediction with a locally weighted score (Lei et al. 2018, section 5.2).
Every column (a moment of aligned time, or a biomarker) is calibrated by itself, so that the
upstroke is covered as well as the plateau.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from bayespop.errors import InputError
from bayespop.io.store import stored

_LEVELS = (0.5, 0.68, 0.8, 0.9, 0.95, 0.99)


@stored("band_calibration")
@dataclass(frozen=True, eq=False)
class Calibration:
    """How errors compare with the committee's spread, column by column.

    `typical` is the median size of the error, `floor` the least that is ever expected, and `doubt`
    the median of the cells' overall spread. `multipliers` (level, column) are quantiles of the
    error divided by `scale`.
    """

    typical: np.ndarray
    floor: np.ndarray
    doubt: float
    levels: tuple[float, ...]
    multipliers: np.ndarray

    @classmethod
    def fit(
        cls, errors: np.ndarray, losses: np.ndarray, spread: np.ndarray, doubt: np.ndarray
    ) -> Self:
        """Calibrate on held-out errors and spreads (cell, column), and each cell's overall doubt.

        `losses` are the errors of perfectly predicted scores, which no agreement among members
        can shrink. NaN errors, of biomarkers that a trace does not have, are passed over.
        """
        typical, lost = (_conformal_quantiles(np.abs(each), (0.5,))[0] for each in (errors, losses))
        floor = np.maximum(np.hypot(0.5 * typical, 3 * lost), 1e-100)
        usual = max(float(np.median(doubt)), 1e-100)
        ratios = np.abs(errors) / scale(spread, typical, floor, doubt / usual)
        return cls(typical, floor, usual, _LEVELS, _conformal_quantiles(ratios, _LEVELS))

    def multiplier(self, level: float) -> np.ndarray:
        """The half-width of each column's interval, in units of `scale`."""
        if not self.levels[0] <= level <= self.levels[-1]:
            raise InputError(
                f"level must be between {self.levels[0]} and {self.levels[-1]}, not {level!r}."
            )
        *known, wanted = (NormalDist().inv_cdf(0.5 + p / 2) for p in (*self.levels, level))
        shares = [np.interp(wanted, known, row) for row in np.eye(len(known))]
        return np.array(shares) @ self.multipliers


def scale(
    spread: np.ndarray, typical: np.ndarray, floor: np.ndarray, relative_doubt: np.ndarray
) -> np.ndarray:
    """The expected size of an error, up to a column's multiplier.

    A few members can agree at one moment by chance, so their spread there is joined by the usual
    error, which grows with their disagreement over the whole trace.
    """
    return np.sqrt(spread**2 + (typical * relative_doubt[:, None]) ** 2 + floor**2)


def _conformal_quantiles(values: np.ndarray, levels: tuple[float, ...]) -> np.ndarray:
    """The order statistic of rank (n + 1) level in each column, which a new value is below with
    probability `level`."""
    quantiles = np.full((len(levels), values.shape[1]), np.nan)
    complete = ~np.isnan(values).any(axis=0)
    quantiles[:, complete] = np.quantile(values[:, complete], levels, axis=0, method="weibull")
    for column in np.flatnonzero(~complete & ~np.isnan(values).all(axis=0)):
        quantiles[:, column] = np.nanquantile(values[:, column], levels, method="weibull")
    return quantiles
