"""What a surrogate holds. None of it but `held_out` is a row of the training data."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr

from bayespop.analyses.factor_space import FactorSpace
from bayespop.analyses.result import Result
from bayespop.estimators.emulation import beats
from bayespop.estimators.emulation.emulator import Emulator
from bayespop.estimators.emulation.networks import Network
from bayespop.estimators.emulation.sobol import dependence
from bayespop.estimators.emulation.trace_scores import trace_scores
from bayespop.io.store import stored


@stored("marginals")
@dataclass(frozen=True, eq=False)
class Marginals:
    """Each factor's distribution, as rounded quantiles (probability, factor) of its z-score."""

    probabilities: np.ndarray
    quantiles: np.ndarray
    dependence: str  # the evidence that the factors depend on one another, if any

    @classmethod
    def of(cls, z: pd.DataFrame) -> Self:
        """The distributions of a table's columns."""
        probabilities = np.array([0, *map(NormalDist().cdf, np.linspace(-3, 3, 61)), 1])
        quantiles = np.quantile(z, probabilities, axis=0, method="hazen").round(2)
        return cls(probabilities, quantiles, dependence(z))

    def at(self, points: np.ndarray) -> np.ndarray:
        """The z-scores at points (cell, factor) of the unit cube."""
        pairs = zip(points.T, self.quantiles.T, strict=True)
        return np.column_stack([np.interp(u, self.probabilities, z) for u, z in pairs])


@stored("surrogate accuracy")
@dataclass(frozen=True, eq=False)
class Accuracy:
    """Errors on the held-out cells, whose predictions were made without them."""

    cells: int
    scores: dict[str, float]
    by_time: pd.DataFrame
    biomarkers: pd.DataFrame

    @classmethod
    def of(cls, time: np.ndarray, true: np.ndarray, predicted: np.ndarray, measure: bool) -> Self:
        """Compare traces and, with `measure`, their biomarkers."""
        error = np.sqrt(np.mean((predicted - true) ** 2, axis=0))
        by_time = pd.DataFrame({"SD between cells": true.std(axis=0), "held-out error": error})
        biomarkers = pd.DataFrame(columns=["r2", "rmse"], dtype=float)
        if measure:
            measured = beats.biomarkers(time, true)
            mean_square = ((beats.biomarkers(time, predicted) - measured) ** 2).mean()
            variance = measured.var(ddof=0)
            r2 = 1 - mean_square / variance.where(variance > 0)
            biomarkers = pd.DataFrame({"r2": r2, "rmse": mean_square**0.5})
        return cls(len(true), trace_scores(time, true, predicted), by_time, biomarkers)


@dataclass(frozen=True, eq=False)
class SurrogateState(Result):
    """The fields of a surrogate.

    `cells` counts the traces that were learned, and `left_out` the others, by their reason.
    `screen` gives the log odds that a cell is among those others.
    """

    space: FactorSpace
    emulator: Emulator
    screen: Network | None
    marginals: Marginals
    accuracy: Accuracy
    cells: int
    left_out: dict[str, int]
    timed: bool
    held_out: xr.Dataset | None = None

    @property
    def parameters(self) -> tuple[str, ...]:
        """The names of the factors."""
        return self.space.names

    @property
    def time(self) -> np.ndarray:
        """The times of the samples in ms, or their numbers if the training traces had no times."""
        return self.emulator.time

    @property
    def _axis_labels(self) -> tuple[str, str]:
        value = "Voltage (mV)" if self.emulator.biomarker_names else "Value"
        return "Time (ms)" if self.timed else "Sample", value
