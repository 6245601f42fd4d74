"""Means, standard deviations and intervals of draws.

::

    summarise(draws, index=names)           # draws[draw, quantity] -> mean, sd, lower, upper
    lower, upper = equal_tailed(draws.T)    # along the last axis
"""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayespop.errors import InputError


def tail_probabilities(level: float) -> tuple[float, float]:
    """The probabilities at the two ends of an equal-tailed interval."""
    if not isinstance(level, Real) or not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    return (1 - level) / 2, (1 + level) / 2


def equal_tailed(draws: np.ndarray, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
    """The ends of the interval along the last axis, as `numpy.quantile` defines them.

    Only the tails are sorted. Single partitions are vectorised, and that function's are not.
    """
    ordered = np.array(draws, order="C")
    places = [divmod(p * (ordered.shape[-1] - 1), 1) for p in tail_probabilities(level)]
    low, high = int(places[0][0]) + 2, int(places[1][0])
    ordered.partition(high)
    if low < high:
        ordered[..., :high].partition(low)
    ordered[..., high:].sort()
    ordered[..., :low].sort()

    def quantile(whole: float, part: float) -> np.ndarray:
        below = ordered[..., int(whole)]
        return (1 - part) * below + part * ordered[..., int(whole) + 1] if part else below

    return quantile(*places[0]), quantile(*places[1])


def summarise(draws: np.ndarray, index: Any = None, level: float = 0.95) -> pd.DataFrame:
    """A row for each column of `draws`, with its mean, sd, lower and upper."""
    lower, upper = equal_tailed(draws.T, level)
    columns = {"mean": draws.mean(axis=0), "sd": draws.std(axis=0, ddof=1)}
    return pd.DataFrame({**columns, "lower": lower, "upper": upper}, index=index)


def simultaneous_band(draws: np.ndarray, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
    """The band that holds `level` of the curves in `draws[draw, point]` entirely.

    The pointwise intervals are stretched about the median by one common factor (Krivobokova,
    Kneib and Claeskens 2010), so that the band keeps their asymmetry. It stops at the most extreme
    draw, so a probability's stays between 0 and 1.
    """
    centre = np.median(draws, axis=0)
    lower, upper = equal_tailed(draws.T, level)
    reach = np.where(draws > centre, upper, lower) - centre
    excursion = np.divide(draws - centre, reach, out=np.zeros_like(reach), where=reach != 0)
    stretch = max(float(np.quantile(excursion.max(axis=1), level)), 1.0)
    band = centre + stretch * (np.array([lower, upper]) - centre)
    lower, upper = band.clip(draws.min(axis=0), draws.max(axis=0))
    return lower, upper


def evenly_spaced(draws: np.ndarray, count: int | None) -> np.ndarray:
    """At most `count` of the draws, spread over all the chains."""
    if count is None or count >= len(draws):
        return draws
    return draws[np.arange(count) * len(draws) // count]
