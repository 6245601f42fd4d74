"""Sobol indices: the share of an output's variance that each independent input explains."""

from collections.abc import Callable
from statistics import NormalDist

import numpy as np
import pandas as pd

_FALSE_ALARMS = 1e-4  # how often each test of dependence may refuse independent inputs
_NEGLIGIBLE = 0.05  # a correlation too small to matter, however many cells make it certain


def sobol_indices(
    function: Callable[[np.ndarray], list[np.ndarray]],
    inputs: int,
    samples: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """First-order and total indices (order, output, input) of a function on the unit cube.

    The function returns an array (point, column) for each output. An output with several columns,
    such as a trace, gets the share of their summed variance (Lamboni, Monod and Makowski 2011).
    The estimators are (b) and (f) in Table 2 of Saltelli et al. (2010).
    """
    from scipy.stats import qmc

    a, b = np.hsplit(qmc.Sobol(2 * inputs, rng=rng).random(samples), 2)
    at_a, at_b = function(a), function(b)
    both = [np.vstack(pair) for pair in zip(at_a, at_b, strict=True)]
    indices = np.empty((2, len(both), inputs))
    for column in range(inputs):
        mixed = function(np.where(np.arange(inputs) == column, b, a))
        for output, values in enumerate(both):
            change = mixed[output] - at_a[output]
            centred = at_b[output] - values.mean(axis=0)
            indices[:, output, column] = np.vdot(centred, change), np.vdot(change, change) / 2
    variances = np.array([values.var(axis=0).sum() for values in both])
    return indices / (samples * np.where(variances > 0, variances, np.nan)[:, None])


def dependence(table: pd.DataFrame) -> str:
    """The evidence that a table's columns depend on one another, or "" if there is none.

    Pairs are tested on their ranks and on the ranks of their distances from the middle, which
    show curved dependence. Bartlett's test finds many weak correlations, as calibration leaves.
    """
    from scipy.special import chdtrc

    cells, inputs = table.shape
    if inputs < 2:
        return ""
    ranks = table.rank().to_numpy() - (cells + 1) / 2
    features = np.hstack([ranks, np.abs(ranks) - np.abs(ranks).mean(axis=0)])
    features /= np.maximum(np.linalg.norm(features, axis=0), 1e-9)
    correlations = features.T @ features
    source = np.tile(np.arange(inputs), 2)
    between = np.where(source[:, None] < source, correlations, 0)
    row, column = np.unravel_index(np.abs(between).argmax(), between.shape)
    strongest, pairs = between[row, column], inputs * (inputs - 1) / 2
    if abs(strongest) < _NEGLIGIBLE:
        return ""
    if abs(strongest) * np.sqrt(cells - 1) > -NormalDist().inv_cdf(_FALSE_ALARMS / (8 * pairs)):
        first, second = table.columns[source[[row, column]]]
        how = "have rank correlation" if max(row, column) < inputs else "vary together, by"
        return f"{first!r} and {second!r} {how} {strongest:.2f}"
    log_volume = np.linalg.slogdet(correlations[:inputs, :inputs])[1]
    chance = chdtrc(pairs, -(cells - 1 - (2 * inputs + 5) / 6) * log_volume)
    if chance < _FALSE_ALARMS:
        return f"their correlations are together too large for chance (p = {chance:.1g})"
    return ""
