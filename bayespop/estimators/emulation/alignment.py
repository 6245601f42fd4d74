"""Stretch time so that every cell's beat rises and repolarises at the same moments.

Beats of different lengths differ by a moving edge, which takes many principal components with
strongly curved scores. After alignment they differ by two times and a slowly varying shape.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayespop.io.store import stored

_BAND = (0.05, 0.6)  # of the amplitude: a beat lasts for its mean time above these levels
_MARGIN = 0.03  # of the duration: this much on each side of the upstroke is never stretched
_ROOM = 0.01  # a stretch of time keeps at least this share of what it could fill


def envelope(traces: np.ndarray) -> tuple[float, float]:
    """The resting level and the amplitude of the cells that fire, even if most do not."""
    rest = float(np.median(traces.min(axis=1)))
    peaks = traces.max(axis=1) - rest
    return rest, float(np.median(peaks[peaks >= 0.5 * np.quantile(peaks, 0.98)]))


@stored("warp")
@dataclass(frozen=True, eq=False)
class Warp:
    """A piecewise-linear map from aligned time to each cell's time, with rounded corners.

    A cell's `timing` is the time of its upstroke, and the log odds of the share of the remaining
    time that its beat fills. The upstroke moves only within `upstrokes`, which is one moment when
    the cells agree to a few samples: resampling would then blur it for no gain.
    """

    time: np.ndarray
    rest: float
    amplitude: float
    upstrokes: tuple[float, float]
    margins: tuple[float, float]
    reference: np.ndarray

    @classmethod
    def fit(cls, time: np.ndarray, traces: np.ndarray) -> Self:
        """The warp that brings single beats to their mean timing."""
        rest, amplitude = envelope(traces)
        upstroke, duration = landmarks(time, traces, rest, amplitude)
        middle = float(np.median(upstroke))
        first, last = float(upstroke.min()), float(upstroke.max())
        step = np.interp(middle, time[1:], np.diff(time))
        if np.ptp(np.quantile(upstroke, [0.025, 0.975])) < 4 * step or first <= time[0]:
            first = last = middle
        margin = max(_MARGIN * float(np.median(duration)), 2 * step)
        margins = (min(margin, (first - time[0]) / 2), min(margin, (time[-1] - last) / 2))
        warp = cls(time, rest, amplitude, (first, last), margins, np.zeros(2))
        return replace(warp, reference=warp.timing(traces).mean(axis=0))

    def timing(self, traces: np.ndarray) -> np.ndarray:
        """The two numbers (cell, 2) that set each trace's stretch."""
        upstroke, duration = landmarks(self.time, traces, self.rest, self.amplitude)
        upstroke = np.clip(upstroke, *self.upstrokes)
        share = (duration - self.margins[1]) / (self.time[-1] - upstroke - self.margins[1])
        share = np.clip(share, _ROOM, 1 - _ROOM)
        return np.column_stack([upstroke, np.log(share / (1 - share))])

    def clocks(self, timing: np.ndarray) -> np.ndarray:
        """Each cell's own time (cell, sample) at every sample of aligned time."""
        knots = self._knots(self.reference[None])[0]
        gaps = np.maximum(np.diff(knots), 1e-300)
        # ramp[k] is time elapsed since knot k. Rounding a corner only near its own knot keeps
        # the map increasing and leaves both ends in place.
        since = self.time - knots[:, None]
        ramp = np.maximum(since, 0)
        for k, reach in enumerate(np.minimum(gaps[:-1], gaps[1:]) / 4, start=1):
            ramp[k] += np.maximum(reach - np.abs(since[k]), 0) ** 2 / (4 * reach)
        progress = -np.diff(ramp, axis=0) / gaps[:, None]
        return self.time[0] + np.diff(self._knots(timing), axis=1) @ progress

    def _knots(self, timing: np.ndarray) -> np.ndarray:
        upstroke = np.clip(timing[:, 0], *self.upstrokes)
        share = np.clip(0.5 + 0.5 * np.tanh(timing[:, 1] / 2), _ROOM, 1 - _ROOM)
        before, after = upstroke - self.margins[0], upstroke + self.margins[1]
        start, end = self.time[[0, -1]]
        knots = (start, before, after, after + share * (end - after), end)
        return np.column_stack(np.broadcast_arrays(*knots))


def to_aligned(time: np.ndarray, clocks: np.ndarray, traces: np.ndarray) -> np.ndarray:
    """Traces resampled from their own time to aligned time."""
    aligned = np.empty(traces.shape)
    for row, clock, trace in zip(aligned, clocks, traces, strict=True):
        row[:] = np.interp(clock, time, trace)
    return aligned


def from_aligned(time: np.ndarray, clocks: np.ndarray, aligned: np.ndarray) -> np.ndarray:
    """Curves resampled from aligned time to each cell's own. One curve may serve all cells."""
    traces = np.empty(clocks.shape)
    for row, clock, curve in zip(
        traces, clocks, np.broadcast_to(aligned, clocks.shape), strict=True
    ):
        row[:] = np.interp(time, clock, curve)
    return traces


def landmarks(
    time: np.ndarray, traces: np.ndarray, rest: float, amplitude: float
) -> tuple[np.ndarray, np.ndarray]:
    """When each trace first passes half its own height, and how long its beat lasts.

    The duration is an area rather than a crossing, so it varies smoothly with the factors even
    where a plateau or a slow tail grazes any one level.
    """
    cells = np.arange(len(traces))
    level = (rest + traces.max(axis=1)) / 2
    after = np.maximum((traces >= level[:, None]).argmax(axis=1), 1)
    low, high = traces[cells, after - 1], traces[cells, after]
    part = np.clip((level - low) / np.where(high > low, high - low, np.inf), 0, 1)
    upstroke = time[after - 1] + part * (time[after] - time[after - 1])
    bottom, top = (rest + share * amplitude for share in _BAND)
    widths = np.gradient(time)
    area = np.clip(traces, bottom, top) @ widths - bottom * widths.sum()
    return upstroke, area / (top - bottom)
