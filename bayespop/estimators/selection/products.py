"""Compiled passes over standardised markers, which are held as (marker, row) in single precision.

Single precision halves the traffic from memory, which is what bounds a path's speed. Sums are
kept in double precision. No BLAS is called, so results do not depend on its threads.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numba.extending import register_jitable

from bayespop.running.compiling import entry

# Unlike the routines of `running.compiling`, these may allocate. Reordered sums vectorise.
_OPTIONS: Any = {"_nrt": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}
compiled = register_jitable(no_cfunc_wrapper=True, **_OPTIONS)
exported: Any = partial(entry, **_OPTIONS)


@dataclass(frozen=True, eq=False)
class Standardised:
    """A row of ones, then each marker with mean 0 and variance 1 (divisor n), or 0 if constant."""

    columns: np.ndarray
    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, rows: np.ndarray | None = None) -> Self:
        """Standardise x (row, marker), using only `rows` if they are given."""
        rows = np.arange(len(x)) if rows is None else rows
        columns = np.empty((x.shape[1] + 1, len(rows)), np.float32)
        centre, scale = np.empty((2, x.shape[1]))
        _standardise(np.require(x.T, float, ["C", "W"]), rows, columns, centre, scale)
        return cls(columns, centre, scale)

    def natural(self, coefficients: np.ndarray, markers: np.ndarray) -> np.ndarray:
        """Coefficients (..., intercept and `markers`) in the markers' own units."""
        natural = coefficients / np.r_[1.0, self.scale[markers]]
        natural[..., 0] -= np.einsum("...j,j", natural[..., 1:], self.centre[markers])
        return natural


@exported
def _standardise(
    x: np.ndarray, rows: np.ndarray, columns: np.ndarray, centre: np.ndarray, scale: np.ndarray
) -> None:
    n = len(rows)
    shifted = np.empty(n)
    for i in range(n):
        columns[0, i] = 1.0
    for j in range(len(x)):
        first, mean, variance = x[j, rows[0]], 0.0, 0.0
        for i in range(n):
            shifted[i] = x[j, np.uintp(rows[i])] - first  # exactly zero for a constant
        for i in range(n):
            mean += shifted[i]
        mean /= n
        for i in range(n):
            variance += (shifted[i] - mean) ** 2
        centre[j], scale[j] = first + mean, np.sqrt(variance / n) if variance > 0 else 1.0
        factor = 1 / scale[j]
        for i in range(n):
            columns[j + 1, i] = (shifted[i] - mean) * factor


@compiled
def dot(column: np.ndarray, values: np.ndarray) -> float:
    """The sum of the products of a column and `values`."""
    total = 0.0
    for i in range(len(values)):
        total += column[i] * values[i]
    return total


@compiled
def weighted_squares(column: np.ndarray, weights: np.ndarray) -> float:
    """The weighted sum of a column's squares."""
    total = 0.0
    for i in range(len(weights)):
        total += weights[i] * column[i] * column[i]
    return total


@compiled
def add_multiple(total: np.ndarray, factor: float, column: np.ndarray) -> None:
    """Add a multiple of a column to `total`, in place."""
    for i in range(len(total)):
        total[i] += factor * column[i]


@compiled
def cross_products(
    x: np.ndarray, chosen: np.ndarray, first: int, weights: np.ndarray, out: np.ndarray
) -> None:
    """Fill the rows and columns of X'WX from `first` on, for the `chosen` columns of x."""
    count, n = len(chosen), len(weights)
    for j in range(first, count):
        for k in range(j + 1):
            out[j, k] = 0.0
    scaled = np.empty((4, 1024), np.float32)
    # Rows go in blocks that stay in the cache, and each load serves four sums.
    for start in range(0, n, 1024):
        size = min(1024, n - start)
        weight = weights[start : start + size]
        for j in range(first, count, 4):
            lanes = min(4, count - j)
            for lane in range(4):
                column = x[chosen[min(j + lane, count - 1)], start : start + size]
                for i in range(size):
                    scaled[lane, i] = weight[i] * column[i]
            for k in range(j + lanes):
                column = x[chosen[k], start : start + size]
                a = b = c = d = np.float32(0)
                for i in range(size):
                    a += scaled[0, i] * column[i]
                    b += scaled[1, i] * column[i]
                    c += scaled[2, i] * column[i]
                    d += scaled[3, i] * column[i]
                sums = (a, b, c, d)
                for lane in range(max(k - j, 0), lanes):
                    out[j + lane, k] += sums[lane]
    for j in range(first, count):
        for k in range(j):
            out[k, j] = out[j, k]
