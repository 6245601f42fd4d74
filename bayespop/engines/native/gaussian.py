"""The Gaussian that the quadratic and the priors make, given the variances.

Its precision is block diagonal, with a group for each set of predictors that are not orthogonal.
Within a group the sparse columns (regions and random effects) come first, so that its factor is

    | sparse           |     stored in a flat array as the sparse columns of all groups, then for
    | border'   dense  |     each group its border, dense block, whitened mean and two totals.
"""

import math
from typing import NamedTuple

import numpy as np

from bayespop.engines.native.lapack import (
    LOWER,
    PLAIN,
    TRANSPOSED,
    dgemv,
    dpotrf,
    dsyrk,
    dtrmv,
    dtrsv,
)
from bayespop.running.compiling import inline, routine

LOG_DETERMINANT, EVIDENCE = -2, -1  # the totals that end a group's part of the array


class Pattern(NamedTuple):
    """Where the entries of the factor are. Columns are numbered in the order of elimination."""

    groups: np.ndarray  # for each: its first column, sparse and dense counts, and place
    order: np.ndarray  # the coefficient of each column
    starts: np.ndarray  # where each column's sparse entries begin, with its diagonal
    below: np.ndarray  # the row of each sparse entry
    use_starts: np.ndarray  # where each row's list of entries left of the diagonal begins
    uses: np.ndarray  # those entries: their place and their column


class Priors(NamedTuple):
    """The blocks, the estimated ones first. Each has the lower triangle of its structure."""

    starts: np.ndarray  # where each block's entries begin
    entries: np.ndarray  # for each: its place in the factor's array, and its two coefficients
    values: np.ndarray
    blocks: np.ndarray  # for each: its group and its number of coefficients
    is_dense: np.ndarray  # for each: whether all its coefficients are among the dense columns
    hyper: np.ndarray  # for each estimated block, its `LogVariance`
    means: np.ndarray  # for each coefficient


@inline
def parts(pattern: Pattern, group: int, factor: np.ndarray) -> tuple:
    """A group's first column, sparse and dense counts, border, dense block, and mean and totals."""
    first, m, d = pattern.groups[group, 0], pattern.groups[group, 1], pattern.groups[group, 2]
    border = pattern.groups[group, 3]
    dense, mean = border + m * d, border + m * d + d * d
    return first, m, d, factor[border:dense], factor[dense:mean], factor[mean : mean + m + d + 2]


@routine
def forward(pattern: Pattern, group: int, factor: np.ndarray, x: np.ndarray) -> None:
    """Replace the group's part of x by L^-1 x."""
    first, m, d, border, dense, _ = parts(pattern, group, factor)
    for j in range(first, first + m):
        value = x[j] = x[j] / factor[pattern.starts[j]]
        for q in range(pattern.starts[j] + 1, pattern.starts[j + 1]):
            x[pattern.below[q]] -= factor[q] * value
    if d:
        dgemv((PLAIN, d, m, -1.0, border, d, x[first:], 1, 1.0, x[first + m :], 1))
        dtrsv((LOWER, PLAIN, PLAIN, d, dense, d, x[first + m :], 1))


@routine
def colour(pattern: Pattern, group: int, factor: np.ndarray, z: np.ndarray, x: np.ndarray) -> None:
    """Set the group's part of x to L'^-1 (mean + z)."""
    first, m, d, border, dense, mean = parts(pattern, group, factor)
    for j in range(m + d):
        x[first + j] = mean[j] + z[first + j]
    if d:
        dtrsv((LOWER, TRANSPOSED, PLAIN, d, dense, d, x[first + m :], 1))
        dgemv((TRANSPOSED, d, m, -1.0, border, d, x[first + m :], 1, 1.0, x[first:], 1))
    for j in range(first + m - 1, first - 1, -1):
        value = x[j]
        for q in range(pattern.starts[j] + 1, pattern.starts[j + 1]):
            value -= factor[q] * x[pattern.below[q]]
        x[j] = value / factor[pattern.starts[j]]


@routine
def whiten(pattern: Pattern, group: int, factor: np.ndarray, x: np.ndarray) -> None:
    """Replace the group's part of x by L' x - mean, which undoes `colour`."""
    first, m, d, border, dense, mean = parts(pattern, group, factor)
    for j in range(first, first + m):
        value = 0.0
        for q in range(pattern.starts[j], pattern.starts[j + 1]):
            value += factor[q] * x[pattern.below[q]]
        x[j] = value
    if d:
        dgemv((TRANSPOSED, d, m, 1.0, border, d, x[first + m :], 1, 1.0, x[first:], 1))
        dtrmv((LOWER, TRANSPOSED, PLAIN, d, dense, d, x[first + m :], 1))
    for j in range(m + d):
        x[first + j] -= mean[j]


@inline
def log_variance_prior(priors: Priors, block: int, t: float) -> float:
    """The prior on a block's log variance, with the normaliser of its coefficients."""
    shape, rate, power, knee = priors.hyper[block]
    inverse = math.exp(-t)
    value = (shape + priors.blocks[block, 1] / 2) * t + rate * inverse
    return -value - power * math.log1p(knee * inverse)


@routine
def _copy(source: np.ndarray, target: np.ndarray, start: int, stop: int) -> None:
    for q in range(np.uint64(start), np.uint64(stop)):
        target[q] = source[q]


@inline
def _eliminate(pattern: Pattern, group: int, factor: np.ndarray, x: np.ndarray) -> None:
    """A left-looking Cholesky factorisation of the sparse columns, carrying the border along."""
    first, m, d, border, _, _ = parts(pattern, group, factor)
    starts, below = pattern.starts, pattern.below
    for j in range(first, first + m):
        row = border[(j - first) * d :]
        for q in range(starts[j], starts[j + 1]):
            x[below[q]] = factor[q]
        for use in range(pattern.use_starts[j], pattern.use_starts[j + 1]):
            place, k = pattern.uses[use, 0], pattern.uses[use, 1]
            weight, earlier = factor[place], border[(k - first) * d :]
            for q in range(np.uint64(place), np.uint64(starts[k + 1])):  # unsigned is quicker
                x[below[q]] -= weight * factor[q]
            for i in range(d):
                row[i] -= weight * earlier[i]
        inverse = 1 / math.sqrt(x[j])
        for q in range(starts[j], starts[j + 1]):
            factor[q] = x[below[q]] * inverse
        for i in range(d):
            row[i] *= inverse


@routine
def factorise(
    pattern: Pattern,
    priors: Priors,
    quadratic: np.ndarray,
    group: int,
    t: np.ndarray,
    factor: np.ndarray,
    known: np.ndarray,
    x: np.ndarray,
) -> float:
    """Factorise a group's precision at the log variances t, using x as scratch.

    `known` is empty, or a factor whose t differs only in dense blocks, which saves most work.
    Returns the Gaussian's marginal log density of t, which is NaN if there is no factor.
    """
    first, m, d, border, dense, mean = parts(pattern, group, factor)
    starts, place, fresh = pattern.starts, pattern.groups[group, 3], len(known) == 0
    source = quadratic if fresh else known
    _copy(source, factor, np.intp(starts[first]), np.intp(starts[first + m]))
    _copy(source, factor, place, place + m * d)
    _copy(quadratic, factor, place + m * d, place + (m + d) * (d + 1))
    evidence = 0.0
    for block in range(len(t)):
        if priors.blocks[block, 0] == group:
            precision = math.exp(-t[block])
            if fresh or priors.is_dense[block]:
                for q in range(priors.starts[block], priors.starts[block + 1]):
                    factor[priors.entries[q, 0]] += precision * priors.values[q]
            if block < len(priors.hyper):
                evidence += log_variance_prior(priors, block, t[block])

    if fresh:
        _eliminate(pattern, group, factor, x)
    log_determinant = 0.0
    for j in range(first, first + m):
        log_determinant += math.log(factor[starts[j]])
    if d:
        dsyrk((LOWER, PLAIN, d, m, -1.0, border, d, 1.0, dense, d))
        dpotrf((LOWER, d, dense, d, 0))  # a failure leaves a diagonal entry that is not positive
    for j in range(d):
        log_determinant += math.log(dense[j * (d + 1)])

    for j in range(m + d):
        x[first + j] = mean[j]
    forward(pattern, group, factor, x)
    for j in range(m + d):
        mean[j] = x[first + j]
        evidence += mean[j] * mean[j] / 2
    evidence -= log_determinant
    mean[LOG_DETERMINANT], mean[EVIDENCE] = log_determinant, evidence
    return evidence if math.isfinite(evidence) else np.nan
