"""The compiled solver behind penalised logistic paths: proximal quasi-Newton steps.

The solver keeps a *working set* of markers, with a matrix that approximates their Hessian. Each
step replaces the penalty by its tangent (Zou and Li 2008) and minimises the quadratic model, which
reads no data; one pass over the rows then gives the true gradient, and a BFGS update corrects the
matrix. The matrix affects only speed: a fit is accepted when the true stationarity conditions hold
for all markers.
"""

from typing import NamedTuple

import numpy as np

from bayespop.estimators.selection.products import (
    add_multiple,
    compiled,
    cross_products,
    dot,
    exported,
    weighted_squares,
)
from bayespop.estimators.selection.quadratic import descend

CONVERGED, SATURATED, UNFINISHED = 0, 1, 2
_SATURATION = 0.02  # of the null deviance; below it SCAD's coefficients grow without bound
_MOST_STEPS = 1000


class Problem(NamedTuple):
    """Standardised columns, the outcome and the penalty's shape."""

    x: np.ndarray
    y: np.ndarray
    concavity: float  # SCAD's a; infinite for the lasso
    rescaled: bool
    tolerance: float


class Work(NamedTuple):
    """The solver's memory. Arrays over markers are in the order in which the markers joined."""

    chosen: np.ndarray  # the working set's columns of x, the intercept first
    member: np.ndarray  # by column of x: whether it has joined
    beta: np.ndarray
    gradient: np.ndarray  # of the mean log-likelihood
    curvature: np.ndarray  # of the loss along each marker if the penalty is rescaled, or else 1
    pull: np.ndarray  # the slope of the penalty's tangent during a step
    lag: np.ndarray  # how far that was from the penalty's derivative at the last step
    hessian: np.ndarray
    residual: np.ndarray  # (y - p) / n
    weight: np.ndarray  # p (1 - p) / n
    hessian_weight: np.ndarray  # the weights from which the Hessian was last computed
    known_residual: np.ndarray  # the residual at the last look at every column,
    known_gradient: np.ndarray  # and every column's gradient then

    @classmethod
    def allocate(cls, columns: int, rows: int, capacity: int) -> "Work":
        """Memory for a working set of up to `capacity` columns."""
        chosen, member = np.zeros(capacity, np.intp), np.zeros(columns, np.bool_)
        by_marker, by_row = np.zeros((5, capacity)), np.zeros((4, rows))
        hessian = np.zeros((capacity, capacity))
        return cls._make([chosen, member, *by_marker, hessian, *by_row, np.zeros(columns)])


@exported
def follow_path(
    problem: Problem, work: Work, penalties: np.ndarray, betas: np.ndarray, deviance: np.ndarray
) -> tuple[int, int, int]:
    """Fit each penalty in turn from the null fit in `work`, filling `betas` and `deviance`.

    Returns how many penalties were fitted, the size of the working set and why the path ended.
    """
    size = 1
    loss = _evaluate(problem, work, size)
    floor = _SATURATION * loss if problem.concavity < np.inf else 0.0
    _refresh(problem, work, size)
    for k in range(len(penalties)):
        size, loss, status = _solve(problem, work, size, loss, penalties[k], floor)
        if status == UNFINISHED:
            return k, size, status
        deviance[k] = 2 * len(problem.y) * loss
        for j in range(size):
            betas[k, j] = work.beta[j]
        if status == SATURATED:
            return k + 1, size, status
    return len(penalties), size, CONVERGED


@compiled
def _solve(
    problem: Problem, work: Work, size: int, loss: float, penalty: float, floor: float
) -> tuple[int, float, int]:
    start, slope = np.empty(len(work.beta)), np.empty(len(work.beta))
    damping, surprises, pace = 0.0, 0, 0.0
    size = _recruit(problem, work, size, penalty)
    for _ in range(_MOST_STEPS):
        error = _violation(problem, work, size, penalty)
        if error <= problem.tolerance:
            grown = _recruit(problem, work, size, penalty)
            if grown == size:
                return size, loss, CONVERGED
            size = grown
            continue
        if loss < floor:
            return size, loss, SATURATED
        if size == len(work.chosen) < len(problem.x):
            break
        if surprises > size // 64:  # a larger Hessian costs more steps' worth of time
            _refresh(problem, work, size)
            surprises = 0
        pace = _relax(problem, work, size, penalty, pace)
        for j in range(size):
            start[j], slope[j] = work.beta[j], work.gradient[j]
        accuracy = max(0.02 * error, problem.tolerance / 2)
        descend(work.hessian, work.gradient[:size], work.beta, work.pull, damping, accuracy)
        gain = loss
        for j in range(size):
            gain += work.pull[j] * (abs(start[j]) - abs(work.beta[j]))
        loss = _evaluate(problem, work, size)
        if gain - loss > -1e-13:
            surprises += _correct(work, size, start, slope)
            damping /= 4
        else:
            for j in range(size):
                work.beta[j] = start[j]
            loss = _evaluate(problem, work, size)
            _refresh(problem, work, size)
            damping, surprises = max(8 * damping, 1e-4), 0
    return size, loss, UNFINISHED


@compiled
def _derivative(problem: Problem, work: Work, j: int, penalty: float) -> float:
    """The penalty's derivative at a coefficient: Fan and Li (2001), equation 2.7."""
    excess = max(work.curvature[j] * abs(work.beta[j]) - penalty, 0.0)
    return max(penalty - excess / (problem.concavity - 1), 0.0)


@compiled
def _violation(problem: Problem, work: Work, size: int, penalty: float) -> float:
    """The largest departure from the stationarity conditions within the working set."""
    worst = abs(work.gradient[0])
    for j in range(1, size):
        beta, gradient = work.beta[j], work.gradient[j]
        pull = _derivative(problem, work, j, penalty)
        worst = max(
            worst, abs(gradient - np.copysign(pull, beta)) if beta else abs(gradient) - pull
        )
    return worst


@compiled
def _evaluate(problem: Problem, work: Work, size: int) -> float:
    """The mean negative log-likelihood. Sets the residuals, weights and gradient."""
    x, y, n = problem.x, problem.y, len(problem.y)
    loss = 0.0
    for j in range(size):
        work.gradient[j] = 0.0
        work.curvature[j] = 1e-12 if problem.rescaled else 1.0
    for start in range(0, n, 512):  # blocks, so that the second reading comes from the cache
        stop = min(start + 512, n)
        residual, weight, eta = work.residual[start:stop], work.weight[start:stop], np.zeros(512)
        for j in range(size):
            if work.beta[j]:
                add_multiple(eta[: stop - start], work.beta[j], x[work.chosen[j], start:stop])
        product = 1.0
        for i in range(stop - start):
            odds = np.exp(-abs(eta[i]))
            larger = 1 / (1 + odds)
            residual[i] = (y[start + i] - (larger if eta[i] > 0 else odds * larger)) / n
            weight[i] = odds * larger * larger / n
            loss += max(eta[i], 0.0) - y[start + i] * eta[i]
            product *= 1 + odds  # at most 2 ** 512
        loss += np.log(product)
        for j in range(size):
            column = x[work.chosen[j], start:stop]
            work.gradient[j] += dot(column, residual)
            if problem.rescaled:
                work.curvature[j] += weighted_squares(column, weight)
    return loss / n


@compiled
def _relax(problem: Problem, work: Work, size: int, penalty: float, pace: float) -> float:
    """Move each pull towards the penalty's derivative, and return the share of the way.

    In the rescaled form growing coefficients lower the curvature, which strengthens their penalty,
    so going all the way can oscillate for ever. The share is then Aitken's (Irons and Tuck 1969).
    """
    overlap = change = 0.0
    for j in range(1, size):
        lag = _derivative(problem, work, j, penalty) - work.pull[j]
        lag = lag if pace and work.beta[j] else 0.0  # a zero pace marks a penalty's first step
        overlap += work.lag[j] * (work.lag[j] - lag)
        change += (work.lag[j] - lag) ** 2
        work.lag[j] = lag
    adapt = problem.rescaled and overlap > 0
    pace = min(max(pace * overlap / change, 0.1), 1.0) if adapt else 1.0
    for j in range(1, size):
        work.pull[j] = _derivative(problem, work, j, penalty) - (1 - pace) * work.lag[j]
    return pace


@compiled
def _correct(work: Work, size: int, start: np.ndarray, slope: np.ndarray) -> bool:
    """Apply BFGS to the step from `start`, where the gradient was `slope`. Was it a surprise?"""
    expected = np.zeros(size)
    for j in range(size):
        start[j], slope[j] = work.beta[j] - start[j], slope[j] - work.gradient[j]
        add_multiple(expected, start[j], work.hessian[j])
    modelled, found = dot(start, expected), dot(slope, start[:size])
    if min(modelled, found) > 1e-20:
        for j in range(size):
            lose, win = expected[j] / modelled, slope[j] / found
            for k in range(size):
                work.hessian[j, k] += win * slope[k] - lose * expected[k]
    add_multiple(expected, -1.0, slope)
    return dot(expected, expected) > 0.05 * dot(slope, slope[:size])


@compiled
def _refresh(problem: Problem, work: Work, size: int) -> None:
    for i in range(len(problem.y)):
        work.hessian_weight[i] = work.weight[i]
    cross_products(problem.x, work.chosen[:size], 0, work.hessian_weight, work.hessian)


@compiled
def _recruit(problem: Problem, work: Work, size: int, penalty: float) -> int:
    """Add the markers whose gradient exceeds the penalty, and return the new size.

    Most are ruled out unread. If the residual is c times a known one plus e, then by the
    Cauchy-Schwarz inequality a gradient is within sqrt(n) |e| of c times the known gradient.
    """
    x, residual, known = problem.x, work.residual, work.known_residual
    shared = dot(known, residual)
    share = shared / max(dot(known, known), 1e-300)
    slack = np.sqrt(len(residual) * max(dot(residual, residual) - share * shared, 0.0))
    doubtful = 0
    for j in range(len(x)):
        doubtful += abs(share * work.known_gradient[j]) + slack > penalty and not work.member[j]
    renew = 8 * doubtful > len(x) - size
    grown = size
    for j in range(1, len(x)):
        if work.member[j] or not (renew or abs(share * work.known_gradient[j]) + slack > penalty):
            continue
        gradient = dot(x[j], residual)
        if renew:
            work.known_gradient[j] = gradient
        if abs(gradient) > penalty and grown < len(work.chosen):
            work.chosen[grown], work.gradient[grown], work.member[j] = j, gradient, True
            grown += 1
    if renew:
        for i in range(len(known)):
            known[i] = residual[i]
    if grown > size:
        cross_products(x, work.chosen[:grown], size, work.hessian_weight, work.hessian)
    return grown
