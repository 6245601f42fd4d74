"""ROC curves under many sets of weights at once, with a column of every array for each set."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayespop.running.cache import kernel

_FETCHED = 128  # rows whose weights are brought into the cache at a time


@dataclass(frozen=True, eq=False)
class Ranking:
    """Rows from the highest score to the lowest, cut at the corners of their ROC curve.

    Tied rows are never cut apart, so the curve crosses them diagonally and a tie counts a half.
    """

    units: np.ndarray  # which weight each row takes
    events: np.ndarray
    scores: np.ndarray
    corners: np.ndarray  # how many rows lie above each cut, from none to all

    @classmethod
    def of(cls, y: np.ndarray, score: np.ndarray, units: np.ndarray | None = None) -> Self:
        """Rank the rows. Each takes its own weight unless `units` says otherwise."""
        order = np.argsort(-score, kind="stable")
        events, scores = y[order] > 0, score[order]
        starts = np.flatnonzero(np.r_[True, scores[1:] != scores[:-1]])
        share = np.add.reduceat(events, starts, dtype=float) / np.diff(starts, append=len(y))
        turns = np.r_[True, share[1:] != share[:-1]] | (share % 1 > 0)
        corners = np.append(starts[turns], len(y))
        return cls(order if units is None else units[order], events, scores, corners)

    def counts(self) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of false and of true positives at each corner."""
        true = np.r_[0, np.cumsum(self.events)][self.corners]
        return self.corners - true, true

    def cutoffs(self, corner: np.ndarray, place: np.ndarray | float = 0.5) -> np.ndarray:
        """Scores at these corners, a share `place` of the way through the gap between rows.

        Where scores repeat, their smallest gap is the step in which they were recorded. No score
        can fall within such a gap, so it is always cut in the middle.
        """
        rows = self.corners[corner]
        above = self.scores[np.maximum(rows - 1, 0)]
        below = self.scores[np.minimum(rows, len(self.scores) - 1)]
        gaps = -np.diff(self.scores)
        if gaps.any() and not gaps.all():
            place = np.where(above - below < 1.5 * gaps[gaps > 0].min(), 0.5, place)
        inner = below + place * (above - below)
        return np.select([rows == 0, rows == len(self.scores)], [np.inf, -np.inf], inner)

    def weighted(self, weights: np.ndarray) -> "Curves":
        """The curve under each column of `weights` (unit, set)."""
        curves = np.empty((3, len(self.corners) + 2, weights.shape[1]))
        _trace(weights, self.units, self.events, self.corners, curves)
        return Curves(*curves)


@dataclass(frozen=True, eq=False)
class Curves:
    """The weight of false and true positives, and the area so far, as (point, set).

    Point k + 1 is corner k of the ranking. The first and last points lie on their neighbours, until
    `extend` moves them outwards.
    """

    false: np.ndarray
    true: np.ndarray
    area: np.ndarray

    @property
    def pairs(self) -> np.ndarray:
        """The total weight of pairs of a row with the event and a row without."""
        return (self.false[-1] - self.false[0]) * (self.true[-1] - self.true[0])

    def extend(self, ends: np.ndarray) -> None:
        """Add the weights `ends` (top or bottom, class, set) above and below every row."""
        for end, inner, (across, up) in ((0, 1, -ends[0]), (-1, -2, ends[1])):
            self.false[end], self.true[end] = self.false[inner] + across, self.true[inner] + up
            self.area[end] = self.area[inner] + across * (self.true[inner] + up / 2)

    def rates(self, corner: np.ndarray | int) -> tuple[np.ndarray, np.ndarray]:
        """The false and true positive rates of each set at a corner, or at its own."""
        place = (corner + 1, np.arange(self.false.shape[1]))
        false, true = ((x[place] - x[0]) / (x[-1] - x[0]) for x in (self.false, self.true))
        return false, true

    def read(self, rates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sensitivity at these false positive rates, and the area up to them."""
        return _read(self.false, self.true, self.area, rates)

    def best_corner(self, slope: float) -> np.ndarray:
        """The corner with the most sensitivity less `slope` times the false positive rate."""
        return _best_corner(self.false, self.true, slope)


@kernel
def _trace(
    weights: np.ndarray, units: np.ndarray, events: np.ndarray, corners: np.ndarray, out: np.ndarray
) -> None:
    false, true, area = out[0], out[1], out[2]
    sets, k = weights.shape[1], 1
    totals, near = np.zeros((2, sets)), np.empty((_FETCHED, sets), weights.dtype)
    for s in range(sets):
        false[0, s] = true[0, s] = area[0, s] = false[1, s] = true[1, s] = area[1, s] = 0.0
    for first in range(0, len(units), _FETCHED):
        count = min(_FETCHED, len(units) - first)
        for row in range(count):  # with no branch to mispredict, these waits for memory overlap
            unit = units[first + row]
            for s in range(sets):
                near[row, s] = weights[unit, s]
        for row in range(count):
            event = int(events[first + row])
            for s in range(sets):
                totals[event, s] += near[row, s]
            if first + row + 1 == corners[k]:
                k += 1
                for s in range(sets):
                    false[k, s] = totals[0, s]
                for s in range(sets):
                    true[k, s] = totals[1, s]
                before, after = area[k - 1], area[k]
                for s in range(sets):
                    width = totals[0, s] - false[k - 1, s]
                    after[s] = before[s] + 0.5 * width * (totals[1, s] + true[k - 1, s])
    for s in range(sets):
        false[-1, s], true[-1, s], area[-1, s] = false[-2, s], true[-2, s], area[-2, s]


@kernel(error_model="numpy")
def _read(
    false: np.ndarray, true: np.ndarray, area: np.ndarray, rates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    last, sets = len(false) - 1, false.shape[1]
    heights, areas = np.empty((len(rates), sets)), np.empty((len(rates), sets))
    goal = np.empty(sets)
    for r in range(len(rates)):
        # All sets bisect in step, which leaves the processor no branch to mispredict.
        place, span = np.zeros(sets, np.uintp), last
        for s in range(sets):
            goal[s] = (1 - rates[r]) * false[0, s] + rates[r] * false[last, s]  # exact at the ends
        while span > 1:
            half = np.uintp(span // 2)
            for s in range(sets):
                place[s] += half * np.uintp(false[place[s] + half, s] <= goal[s])
            span -= span // 2
        for s in range(sets):
            k = int(place[s])
            width = goal[s] - false[k, s]
            share = width / max(false[k + 1, s] - false[k, s], 1e-300)
            height = true[k, s] + share * (true[k + 1, s] - true[k, s])
            heights[r, s] = (height - true[0, s]) / (true[last, s] - true[0, s])
            total = area[k, s] - area[0, s] + 0.5 * width * (true[k, s] + height)
            total -= true[0, s] * (goal[s] - false[0, s])
            areas[r, s] = total / ((false[last, s] - false[0, s]) * (true[last, s] - true[0, s]))
    return heights, areas


@kernel(error_model="numpy")
def _best_corner(false: np.ndarray, true: np.ndarray, slope: float) -> np.ndarray:
    last, sets = len(false) - 1, false.shape[1]
    corner, best, price = np.zeros(sets, np.intp), np.zeros(sets), np.zeros(sets)
    for s in range(sets):
        price[s] = slope * (true[last, s] - true[0, s]) / (false[last, s] - false[0, s])
    for k in range(2, last):
        for s in range(sets):
            gain = true[k, s] - price[s] * false[k, s]
            corner[s] = k - 1 if gain > best[s] else corner[s]
            best[s] = max(best[s], gain)
    return corner
