"""A surrogate's predictions for new cells, and its scores against their simulations."""

import warnings
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespop.analyses.populations import factor_table
from bayespop.analyses.surrogates.inputs import gather_traces
from bayespop.analyses.surrogates.state import SurrogateState
from bayespop.errors import InputError
from bayespop.estimators.emulation import beats
from bayespop.estimators.emulation.trace_scores import phases, trace_scores
from bayespop.running.tasks import resolve_seed

_FAR = 2.0  # standard deviations outside the training cells, beyond which a warning is given


@dataclass(frozen=True, eq=False)
class _Cells:
    """New cells as z-scores, with what is known of them before any prediction."""

    index: pd.Index
    z: np.ndarray
    excess: np.ndarray
    p_abnormal: np.ndarray

    @property
    def abnormal(self) -> np.ndarray:
        return self.p_abnormal > 0.5

    @property
    def marks(self) -> dict[str, np.ndarray]:
        return {"extrapolated": self.excess > 0, "p_abnormal": self.p_abnormal}

    def masked(self, values: np.ndarray) -> np.ndarray:
        values[self.abnormal] = np.nan
        return values

    def warn(self) -> None:
        if far := np.sum(self.excess > _FAR):
            warnings.warn(
                f"{far:,} of {len(self.z):,} cells lie far outside the training population, by up "
                f"to {self.excess.max():.1f} SD, where intervals are not calibrated. "
                "'extrapolated' marks them.",
                stacklevel=3,
            )
        if self.abnormal.any():
            warnings.warn(
                f"{self.abnormal.sum():,} of {len(self.z):,} cells probably give no normal beat, "
                "so their predictions are NaN. 'p_abnormal' marks them: simulate those cells.",
                stacklevel=3,
            )


class Predicting(SurrogateState):
    """Traces, bands, biomarkers and scores."""

    def predict(self, factors: Any) -> xr.DataArray:
        """Predict each cell's trace.

        Parameters
        ----------
        factors
            A table with a row per cell, or a dict for one cell. Scale factors left out are 1.

        Returns
        -------
        xarray.DataArray
            With dimensions (cell, time). The coordinate `extrapolated` marks cells outside the
            training population, and `p_abnormal` is the probability that a cell gives no normal
            beat. Where that is above a half, the trace is NaN.
        """
        cells = self._cells(factors)
        cells.warn()
        return self._labelled(cells, self.emulator.traces(cells.z))

    def bands(self, factors: Any, level: float = 0.95) -> xr.Dataset:
        """Predict each cell's trace within a pointwise band.

        Parameters
        ----------
        factors
            As for `predict`.
        level
            The probability, from 0.5 to 0.99, that the band holds the true value at any one time.

        Returns
        -------
        xarray.Dataset
            The variables `trace`, `lower` and `upper`, each laid out as by `predict`.
        """
        cells = self._cells(factors)
        cells.warn()
        reach, trace = self.emulator.half_widths(cells.z, level), self.emulator.traces(cells.z)
        parts = {"trace": trace, "lower": trace - reach, "upper": trace + reach}
        return xr.Dataset({name: self._labelled(cells, part) for name, part in parts.items()})

    def biomarkers(self, factors: Any, level: float = 0.95) -> pd.DataFrame:
        """Predict each cell's biomarkers.

        Returns
        -------
        pandas.DataFrame
            A row per cell: each biomarker with its `_lower` and `_upper`, then `extrapolated` and
            `p_abnormal`. A duration is NaN if the predicted trace does not reach its level.
        """
        if not self.emulator.biomarker_names:
            raise InputError(
                "This surrogate has no biomarkers. They need training traces that are single "
                "action potentials in mV, with their times in ms (time= or dt=)."
            )
        cells = self._cells(factors)
        cells.warn()
        values, reaches = self.emulator.biomarkers(cells.z, level)
        columns = {
            f"{name}{suffix}": cells.masked(values[name].to_numpy() + sign * reach)
            for name, reach in zip(values, reaches.T, strict=True)
            for suffix, sign in (("", 0), ("_lower", -1), ("_upper", 1))
        }
        return pd.DataFrame(columns | cells.marks, cells.index)

    def score(self, factors: Any, traces: Any = None, *, level: float = 0.95) -> pd.Series:
        """Score the surrogate on cells that it was not trained on.

        Parameters
        ----------
        factors, traces
            As for `bayespop.surrogate`, sampled at the same times.
        level
            The level of the bands whose coverage is measured.

        Returns
        -------
        pandas.Series
            Over the cells whose true beat is normal: `r2`, `rmse`, the mean `peak_difference` and
            `area_difference`, and the bands' `coverage`, overall and in each phase. Then counts:
            those `cells` and the `extrapolated` among them, the `abnormal` cells left out, and
            the mistakes of the screen, `abnormal_missed` and `false_alarms`.
        """
        given = gather_traces(self.space.named(factors), traces, self._table)
        true, time = given.values, self.time
        same = true.shape[1] == len(time)
        if not same or (
            self.timed and given.time is not None and not np.allclose(given.time, time)
        ):
            raise InputError(
                f"The surrogate has {len(time):,} samples from {time[0]:g} to {time[-1]:g}, and "
                f"these {true.shape[1]:,} are at other times. Sample them as in training."
            )
        cells, normal = self._cells(given.factors), given.failure == ""
        warp = self.emulator.reduction.warp
        if warp is not None and normal.any():
            levels = (warp.rest, warp.amplitude)
            normal[normal] = beats.abnormalities(time, true[normal], levels) == ""
        if not normal.any():
            raise InputError("None of these traces is a normal beat, so none can be scored.")
        z, true = cells.z[normal], true[normal]
        predicted = self.emulator.traces(z)
        covered = np.abs(true - predicted) <= self.emulator.half_widths(z, level)
        scores = trace_scores(time, true, predicted) | {"coverage": covered.mean()}
        for name, phase in (phases(true) if warp else {}).items():
            scores[f"coverage_{name}"] = covered[phase].mean() if phase.any() else np.nan
        counted = {
            "cells": normal,
            "extrapolated": normal & (cells.excess > 0),
            "abnormal": ~normal,
            "abnormal_missed": ~normal & ~cells.abnormal,
            "false_alarms": normal & cells.abnormal,
        }
        counts = {name: int(which.sum()) for name, which in counted.items()}
        return pd.Series(scores | counts, name="score", dtype=object)

    def score_spreads(
        self,
        cell: Any,
        protocol: Any,
        sigmas: Sequence[float] = (0.1, 0.2, 0.3, 0.4, 0.5),
        *,
        cells: int = 500,
        seed: int | None = None,
        executor: Executor | None = None,
    ) -> pd.DataFrame:
        """Simulate a log-normal test population of each spread, and `score` the surrogate on it.

        `cell` and `protocol` are those of the training traces. The result has a row per sigma.
        """
        from bayespop.analyses.simulation import simulate

        # A stream of its own, so that the training seed does not give the training cells again.
        rng = np.random.default_rng([resolve_seed(seed), len(self.time)])
        rows = []
        for sigma in sigmas:
            drawn = rng.lognormal(0, sigma, (cells, len(self.parameters)))
            factors = pd.DataFrame(drawn, columns=self.parameters)
            rows.append(self.score(simulate(cell, factors, protocol, executor=executor)))
        return pd.DataFrame(rows, pd.Index(sigmas, name="sigma")).infer_objects()

    def _table(self, factors: Any) -> pd.DataFrame:
        return self.space.table(factor_table(self.space.named(factors)))

    def _cells(self, factors: Any) -> _Cells:
        table = self._table(factors)
        z = self.space.z_scores(table)
        log_odds = np.full(len(z), -np.inf) if self.screen is None else self.screen(z)[:, 0]
        return _Cells(table.index, z, self.space.excess(z), 0.5 + 0.5 * np.tanh(log_odds / 2))

    def _labelled(self, cells: _Cells, values: np.ndarray) -> xr.DataArray:
        marks = {name: ("cell", mark) for name, mark in cells.marks.items()}
        time = ("time", self.time, {"units": "ms"} if self.timed else {})
        return xr.DataArray(
            cells.masked(values),
            {"cell": cells.index.to_numpy(), "time": time, **marks},
            ("cell", "time"),
            name="trace",
            attrs={"units": "mV"} if self.emulator.biomarker_names else {},
        )
