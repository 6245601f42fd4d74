"""Traces as a few numbers each: their timing, and the principal components of their shape."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayespop.estimators.emulation.alignment import Warp, from_aligned, to_aligned
from bayespop.io.store import stored

MOST_COMPONENTS = 30
_UNEXPLAINED = 1e-8  # components are added until only this share of the variance is left


@stored("reduction")
@dataclass(frozen=True, eq=False)
class Reduction:
    """A linear map from scores to the aligned trace, followed by its timing if there is a warp.

    Scores are scaled so that a distance between them is about the distance between their traces.
    Least squares on the scores is then least squares on the traces.
    """

    time: np.ndarray
    warp: Warp | None
    centre: np.ndarray
    loadings: np.ndarray

    @classmethod
    def fit(
        cls, time: np.ndarray, traces: np.ndarray, align: bool, rng: np.random.Generator
    ) -> tuple[Self, np.ndarray]:
        """The reduction of these traces, and their scores (cell, component)."""
        warp = Warp.fit(time, traces) if align else None
        if warp is None:
            table, weights = traces.copy(), np.ones(len(time))
        else:
            timing = warp.timing(traces)
            table = np.hstack([to_aligned(time, warp.clocks(timing), traces), timing])
            weights = _weights(warp, table[:, : len(time)].mean(axis=0))
        centre = table.mean(axis=0)
        table -= centre
        table *= weights
        directions = _principal_directions(table, rng)
        return cls(time, warp, centre, directions / weights), table @ directions.T

    @property
    def size(self) -> int:
        """The number of components."""
        return len(self.loadings)

    def traces(self, scores: np.ndarray) -> np.ndarray:
        """The traces (cell, sample) that have these scores."""
        samples = len(self.time)
        return self.unaligned(scores @ self.loadings[:, :samples] + self.centre[:samples], scores)

    def unaligned(self, curves: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Curves over aligned time, moved to the time of the cells that have these scores."""
        if self.warp is None:
            return curves
        return from_aligned(self.time, self._clocks(self.warp, scores), curves)

    def aligned(self, curves: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """The samples of these cells' curves that lie nearest to each sample of aligned time.

        Interpolation would average neighbouring errors, and so make them look smaller.
        """
        if self.warp is None:
            return curves
        places = np.interp(self._clocks(self.warp, scores), self.time, np.arange(len(self.time)))
        return np.take_along_axis(curves, np.rint(places).astype(np.intp), axis=1)

    def _clocks(self, warp: Warp, scores: np.ndarray) -> np.ndarray:
        return warp.clocks(scores @ self.loadings[:, -2:] + self.centre[-2:])


def _weights(warp: Warp, shape: np.ndarray) -> np.ndarray:
    """What a unit of each sample, and of each timing, counts for in the distance between traces."""
    # The few samples around the peak would otherwise count for nothing beside the plateau.
    change = np.abs(np.gradient(shape))
    emphasis = np.sqrt(1 + np.minimum(2 * change / change.mean(), 100))
    nudges = np.array([max(1e-3 * np.ptp(warp.upstrokes), 1e-9), 1e-3])
    moved = from_aligned(warp.time, warp.clocks(warp.reference + np.diag(nudges)), shape)
    effects = np.linalg.norm(moved - shape, axis=1) / nudges
    return np.concatenate([emphasis, np.maximum(effects, 1e-6 * warp.amplitude)])


def _principal_directions(table: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The leading right singular vectors, as in Halko, Martinsson and Tropp (2011), alg. 4.4."""
    most = min(MOST_COMPONENTS, len(table) // 3)
    basis = rng.normal(size=(len(table), min(most + 10, *table.shape)))
    for _ in range(3):
        basis = np.linalg.qr(table @ np.linalg.qr(table.T @ basis)[0])[0]
    _, sizes, directions = np.linalg.svd(basis.T @ table, full_matrices=False)
    explained = np.cumsum(sizes**2) / np.vdot(table, table)
    return directions[: min(most, np.searchsorted(explained, 1 - _UNEXPLAINED) + 1)]
