"""Traces and their biomarkers, with calibrated intervals, from z-scored factors."""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from bayespop.estimators.emulation import beats
from bayespop.estimators.emulation.bands import Calibration, scale
from bayespop.estimators.emulation.committee import train_committee
from bayespop.estimators.emulation.networks import Network
from bayespop.estimators.emulation.reduction import Reduction
from bayespop.io.store import stored

_BLOCK = 1 << 17  # samples decoded at a time: few enough to stay in the processor's cache


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The positions of the calibration cells, and the traces predicted without them."""

    rows: np.ndarray
    traces: np.ndarray


@stored("emulator")
@dataclass(frozen=True, eq=False)
class Emulator:
    """A reduction of traces, a committee that predicts their scores, and its calibrations."""

    reduction: Reduction
    members: tuple[Network, ...]
    decay: float
    trace_errors: Calibration
    biomarker_names: tuple[str, ...]
    biomarker_errors: Calibration | None

    @classmethod
    def fit(
        cls,
        x: np.ndarray,
        log_sds: np.ndarray,
        time: np.ndarray,
        traces: np.ndarray,
        *,
        align: bool,
        measure: bool,
        rng: np.random.Generator,
        executor: Executor | None = None,
    ) -> tuple[Self, HeldOut]:
        """Learn traces (cell, sample) from inputs (cell, factor); `measure` adds biomarkers."""
        reduction, scores = Reduction.fit(time, traces, align, rng)
        training = train_committee(x, log_sds, scores, rng, executor)
        votes, true = training.predictions, traces[training.rows]
        centre = votes.mean(axis=0)
        predicted, spread = reduction.traces(centre), _spread(reduction, votes)
        doubt, best = _doubt(spread), reduction.traces(scores[training.rows])
        curves = (true - predicted, true - best, spread)
        errors, losses, spread = (reduction.aligned(each, centre) for each in curves)
        trace_errors = Calibration.fit(errors, losses, spread, doubt)
        names, biomarker_errors = (), None
        if measure:
            measured = beats.biomarkers(time, true)
            errors, losses = (
                (measured - beats.biomarkers(time, each)).to_numpy() for each in (predicted, best)
            )
            names, spread = tuple(measured.columns), _biomarker_spread(reduction, votes)
            biomarker_errors = Calibration.fit(errors, losses, spread, doubt)
        members, decay = training.members, training.decay
        emulator = cls(reduction, members, decay, trace_errors, names, biomarker_errors)
        return emulator, HeldOut(training.rows, predicted)

    @property
    def time(self) -> np.ndarray:
        """The times of the samples."""
        return self.reduction.time

    def traces(self, x: np.ndarray) -> np.ndarray:
        """The predicted traces (cell, sample).

        Members are averaged as scores: averaging their traces would blur every edge.
        """
        traces = np.empty((len(x), len(self.time)))
        for rows, votes in self._votes(x):
            traces[rows] = self.reduction.traces(votes.mean(axis=0))
        return traces

    def half_widths(self, x: np.ndarray, level: float) -> np.ndarray:
        """How far the pointwise band (cell, sample) reaches on each side of `traces`."""
        errors, widths = self.trace_errors, np.empty((len(x), len(self.time)))
        multiplier = errors.multiplier(level)
        for rows, votes in self._votes(x):
            centre, spread = votes.mean(axis=0), _spread(self.reduction, votes)
            curves = (errors.typical, errors.floor, multiplier)
            typical, floor, reach = (self.reduction.unaligned(each, centre) for each in curves)
            widths[rows] = reach * scale(spread, typical, floor, _doubt(spread) / errors.doubt)
        return widths

    def biomarkers(self, x: np.ndarray, level: float) -> tuple[pd.DataFrame, np.ndarray]:
        """The biomarkers of the predicted traces, and the half-widths of their intervals."""
        errors = self.biomarker_errors
        assert errors is not None
        multiplier = errors.multiplier(level)
        values, widths = [], []
        for _, votes in self._votes(x):
            values.append(beats.biomarkers(self.time, self.reduction.traces(votes.mean(axis=0))))
            doubt = _doubt(_spread(self.reduction, votes)) / errors.doubt
            spread = _biomarker_spread(self.reduction, votes)
            widths.append(multiplier * scale(spread, errors.typical, errors.floor, doubt))
        return pd.concat(values, ignore_index=True), np.vstack(widths)

    def _votes(self, x: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Blocks of cells, with every member's scores (member, cell, component) for them."""
        size = max(_BLOCK // len(self.time), 16)
        for start in range(0, len(x), size):
            rows = slice(start, start + size)
            yield rows, np.stack([member(x[rows]) for member in self.members])


def _spread(reduction: Reduction, votes: np.ndarray) -> np.ndarray:
    return np.std([reduction.traces(scores) for scores in votes], axis=0, ddof=1)


def _doubt(spread: np.ndarray) -> np.ndarray:
    return np.sqrt(np.mean(spread**2, axis=1))


def _biomarker_spread(reduction: Reduction, votes: np.ndarray) -> np.ndarray:
    """The spread among those members whose traces have each biomarker."""
    values = [beats.biomarkers(reduction.time, reduction.traces(scores)) for scores in votes]
    return np.ma.masked_invalid(values).std(axis=0, ddof=1).filled(np.nan)
