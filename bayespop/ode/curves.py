"""Recorded outputs: a cubic for every step, read at even times or as a polyline."""

import math
from typing import NamedTuple

import numpy as np

from bayespop.running.cache import kernel

from .rosenbrock import POINTS

_MOST_CHORDS = 64  # in one step


class Curves(NamedTuple):
    """The outputs of several problems."""

    pieces: np.ndarray  # a row per step: start, end, then each output at four evenly spaced times
    rows: np.ndarray  # for each problem, its first row and the one after its last

    def sample(self, output: int, first: float, interval: float, into: np.ndarray) -> None:
        """Fill `into[problem, time]` with one output at even times, or NaN after a failure."""
        _sample(self.pieces, self.rows, 2 + POINTS * output, float(first), float(interval), into)

    def polylines(self, outputs: int, flatness: float) -> tuple[np.ndarray, np.ndarray]:
        """Vertices whose chords stay within `flatness` of the first output.

        Returns `vertices`, whose rows are the time and then the leading `outputs`, and `bounds`:
        problem i has the columns from `bounds[i]` up to `bounds[i + 1]`.
        """
        chords = np.empty(len(self.pieces), np.int64)
        bounds = np.zeros(len(self.rows) + 1, np.int64)
        _count_chords(self.pieces, self.rows, flatness, chords, bounds)
        vertices = np.empty((1 + outputs, bounds[-1]))
        _place_vertices(self.pieces, self.rows, chords, bounds, vertices)
        return vertices, bounds


@kernel(inline="always")
def _cubic(pieces: np.ndarray, row: int, column: int) -> tuple[float, float, float, float]:
    """Coefficients, in rising powers of the fraction of the step."""
    a, b = pieces[row, column], pieces[row, column + 1]
    c, d = pieces[row, column + 2], pieces[row, column + 3]
    first, second, third = b - a, c - 2 * b + a, d - 3 * (c - b) - a
    return a, 3 * first - 1.5 * second + third, 4.5 * (second - third), 4.5 * third


@kernel(error_model="numpy", fastmath={"contract"})
def _sample(
    pieces: np.ndarray,
    rows: np.ndarray,
    column: int,
    first: float,
    interval: float,
    into: np.ndarray,
) -> None:
    density = 1 / interval
    for problem in range(len(rows)):
        samples, done = into[problem], 0
        for row in range(rows[problem, 0], rows[problem, 1]):
            start, end = pieces[row, 0], pieces[row, 1]
            rate = 1 / (end - start)
            c0, c1, c2, c3 = _cubic(pieces, row, column)
            due = min(len(samples), max(done, math.floor((end - first) * density + 1e-9) + 1))
            offset, width = (first + done * interval - start) * rate, interval * rate
            for i in range(due - done):
                u = offset + i * width
                samples[np.uint64(done + i)] = c0 + u * (c1 + u * (c2 + u * c3))
            done = due
        samples[done:] = np.nan


@kernel(error_model="numpy", fastmath={"contract"})
def _count_chords(
    pieces: np.ndarray, rows: np.ndarray, flatness: float, chords: np.ndarray, bounds: np.ndarray
) -> None:
    for problem in range(len(rows)):
        total = 0
        for row in range(rows[problem, 0], rows[problem, 1]):
            _, _, c2, c3 = _cubic(pieces, row, 2)
            bend = max(abs(2 * c2), abs(2 * c2 + 6 * c3))
            needed = math.sqrt(bend / (8 * flatness))  # a chord of length w errs by bend w^2 / 8
            chords[row] = max(2, int(needed) + 1) if needed < _MOST_CHORDS else _MOST_CHORDS
            total += chords[row]
        bounds[problem + 1] = bounds[problem] + total + (total > 0)


@kernel(error_model="numpy", fastmath={"contract"})
def _place_vertices(
    pieces: np.ndarray, rows: np.ndarray, chords: np.ndarray, bounds: np.ndarray, into: np.ndarray
) -> None:
    for problem in range(len(rows)):
        position = bounds[problem]
        for row in range(rows[problem, 0], rows[problem, 1]):
            start, length, width = pieces[row, 0], pieces[row, 1] - pieces[row, 0], 1 / chords[row]
            count = chords[row] + (row == rows[problem, 1] - 1)  # the last step keeps its end
            for output in range(len(into)):
                c0, c1, c2, c3 = start, length, 0.0, 0.0
                if output:
                    c0, c1, c2, c3 = _cubic(pieces, row, 2 + POINTS * (output - 1))
                for i in range(count):
                    u = i * width
                    into[output, np.uint64(position + i)] = c0 + u * (c1 + u * (c2 + u * c3))
            position += count
