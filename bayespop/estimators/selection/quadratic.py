"""Compiled solvers for small quadratic problems, with and without a weighted lasso penalty."""

import numpy as np

from bayespop.estimators.selection.products import add_multiple, compiled, dot

_MOST_SWEEPS = 300


@compiled
def solve_forward(matrix: np.ndarray, vector: np.ndarray) -> None:
    """Overwrite the lower triangle with its Cholesky factor L, and the vector v with L^-1 v."""
    for a in range(len(vector)):
        row = matrix[a]
        for b in range(a):
            row[b] = (row[b] - dot(row, matrix[b, :b])) / matrix[b, b]
        row[a] = np.sqrt(max(row[a] - dot(row, row[:a]), 1e-7 * row[a]))
        vector[a] = (vector[a] - dot(row, vector[:a])) / row[a]


@compiled
def solve_backward(factor: np.ndarray, vector: np.ndarray) -> None:
    """Overwrite the vector v with L'^-1 v, where L is the lower triangle of `factor`."""
    for a in range(len(vector) - 1, -1, -1):
        vector[a] /= factor[a, a]
        add_multiple(vector[:a], -vector[a], factor[a])


@compiled
def descend(
    hessian: np.ndarray,
    gradient: np.ndarray,
    beta: np.ndarray,
    pull: np.ndarray,
    damping: float,
    tolerance: float,
) -> None:
    """Move `beta` by the d that minimises d'(H + damping I)d / 2 - gradient'd + pull'|beta + d|.

    `gradient` is kept up to date. Coordinate descent crawls among collinear markers, so now and
    then all the non-zero coefficients move at once.
    """
    damping += 1e-12
    for sweep in range(1, _MOST_SWEEPS):
        largest = 0.0
        for j in range(len(gradient)):
            if beta[j] or abs(gradient[j]) > pull[j]:
                curvature = hessian[j, j] + damping
                target = gradient[j] + curvature * beta[j]
                move = np.copysign(max(abs(target) - pull[j], 0.0), target) / curvature - beta[j]
                beta[j] += move
                add_multiple(gradient, -move, hessian[j])
                gradient[j] -= move * damping
                largest = max(largest, abs(move) * curvature)
        if largest < tolerance:
            return
        if sweep % (10 + len(gradient) // 4) == 0:
            _move_together(hessian, gradient, beta, pull, damping)


@compiled
def _move_together(
    hessian: np.ndarray, gradient: np.ndarray, beta: np.ndarray, pull: np.ndarray, damping: float
) -> None:
    """Newton's step for the non-zero coefficients, as far as the first penalised one's zero."""
    active, size = np.zeros(len(gradient), np.intp), 0
    for j in range(len(gradient)):
        active[size] = j
        size += beta[j] != 0
    factor, move = np.zeros((size, size)), np.zeros(size)
    for a in range(size):
        j = active[a]
        for b in range(a + 1):
            factor[a, b] = hessian[j, active[b]]
        factor[a, a] += damping
        move[a] = gradient[j] - np.copysign(pull[j], beta[j])
    solve_forward(factor, move)
    solve_backward(factor, move)
    length = 1.0
    for a in range(size):
        if not abs(move[a]) < 1e6:  # the matrix is singular, which coordinate descent can bear
            return
        if pull[active[a]] and beta[active[a]] * move[a] < 0:
            length = min(length, -beta[active[a]] / move[a])
    for a in range(size):
        j = active[a]
        moved = beta[j] + length * move[a]
        beta[j] = moved if abs(moved) > 1e-12 * abs(beta[j]) else 0.0
        add_multiple(gradient, -length * move[a], hessian[j])
        gradient[j] -= length * move[a] * damping
