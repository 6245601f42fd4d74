"""Limited-memory BFGS for many cheap steps in single precision."""

from collections.abc import Callable

import numpy as np

Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]

_MEMORY = 20
_BACKTRACKS = 12


def minimise(objective: Objective, start: np.ndarray, steps: int) -> np.ndarray:
    """Take up to `steps` steps downhill on an objective that returns its value and gradient.

    SciPy's L-BFGS-B spends longer on each step than a small network's gradient takes.
    """
    point, curvature = start, _Curvature(start)
    value, gradient = objective(point)
    for _ in range(steps):
        move = -curvature.solve(gradient)
        for _ in range(_BACKTRACKS):
            new_value, new_gradient = objective(point + move)
            if new_value < value + 1e-4 * float(gradient @ move):  # Armijo's condition
                break
            move *= 0.4
        else:
            break
        curvature.update(move, new_gradient - gradient)
        point, value, gradient = point + move, new_value, new_gradient
    return point


class _Curvature:
    """The inverse Hessian in the compact form of Byrd, Nocedal and Schnabel (1994), eq. 3.1.

    With moves S and changes of gradient Y as rows, R is the upper triangle of S Y' in order of
    age. The rows are a ring, and R's inverse is kept in the ring's order.
    """

    def __init__(self, like: np.ndarray) -> None:
        self.moves = np.zeros((_MEMORY, like.size), like.dtype)
        self.changes = np.zeros_like(self.moves)
        self.inverse = np.zeros((_MEMORY, _MEMORY), like.dtype)
        self.diagonal = np.zeros(_MEMORY, like.dtype)
        self.scale, self.count = 0.1, 0

    def update(self, move: np.ndarray, change: np.ndarray) -> None:
        product, size = float(move @ change), float(change @ change)
        if product <= 1e-30 or size <= 1e-30:
            return
        slot = self.count % _MEMORY
        self.moves[slot], self.changes[slot], self.diagonal[slot] = move, change, product
        self.inverse[slot] = self.inverse[:, slot] = 0
        self.inverse[:, slot] = self.inverse @ (self.moves @ change) / -product
        self.inverse[slot, slot] = 1 / product
        self.scale, self.count = product / size, self.count + 1

    def solve(self, gradient: np.ndarray) -> np.ndarray:
        first = self.inverse @ (self.moves @ gradient)
        scaled = self.scale * (gradient - first @ self.changes)
        second = (self.diagonal * first - self.changes @ scaled) @ self.inverse
        return scaled + second @ self.moves
