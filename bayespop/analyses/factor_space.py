"""A population's factors as z-scores of their logarithms, and the region that they cover."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from bayespop.errors import InputError, listing, unknown
from bayespop.io.columns import as_frame, numeric, refuse
from bayespop.io.labels import own_name
from bayespop.io.store import stored

Choice = bool | str | Collection[str]


@stored("factor space")
@dataclass(frozen=True, eq=False)
class FactorSpace:
    """The change from factors to z-scores, after Morotti and Grandi (2017).

    `bounds` (end, factor) are the extreme z-scores and `reach` the greatest Mahalanobis distance,
    all rounded outwards so that they give away no cell's value.
    """

    names: tuple[str, ...]
    logged: np.ndarray
    mean: np.ndarray
    sd: np.ndarray
    bounds: np.ndarray
    whitening: np.ndarray
    reach: float

    @classmethod
    def fit(cls, factors: pd.DataFrame, linear: Choice = False) -> Self:
        """The space of a table of factors. Those named in `linear` are not logged."""
        names = tuple(factors.columns)
        logged = ~chosen(linear, names, "factor")
        values = _transformed(factors, logged)
        mean, sd = values.mean(axis=0), values.std(axis=0, ddof=1)
        constant = sd <= 1e-12 * np.abs(values).max(axis=0)
        if constant.any():
            raise InputError(
                f"Every cell has the same value of {listing(factors.columns[constant])}, so no "
                "effect can be learned. Leave constant factors out of the table."
            )
        z = (values - mean) / sd
        variances, axes = np.linalg.eigh(z.T @ z / (len(z) - 1))
        whitening = axes / np.sqrt(np.maximum(variances, 1e-4))
        bounds = np.array([np.floor(z.min(axis=0) * 20), np.ceil(z.max(axis=0) * 20)]) / 20
        reach = np.ceil(np.linalg.norm(z @ whitening, axis=1).max() * 20) / 20
        return cls(names, logged, mean, sd, bounds, whitening, float(reach))

    @property
    def relative(self) -> bool:
        """Whether the factors scale a baseline, rather than being parameters in their own units."""
        ones = (-self.mean / self.sd)[self.logged]
        near = (np.abs(ones) < 4) | (np.abs(self.mean[self.logged]) < np.log(2))
        return bool(self.logged.any() and near.mean() > 0.75)

    @property
    def baseline(self) -> np.ndarray:
        """The baseline cell's z-scores: scale factors are 1, and anything else is at its mean."""
        return np.where(self.logged & self.relative, -self.mean / self.sd, 0.0)

    def named(self, factors: Any) -> Any:
        """A table for one cell's dict or Series, or for a bare array in this space's order."""
        one = isinstance(factors, pd.Series | Mapping)
        if one and all(map(np.isscalar, dict(factors).values())):
            return pd.DataFrame([dict(factors)])
        if isinstance(factors, np.ndarray | list) and np.shape(factors)[-1:] == (len(self.names),):
            rows = np.atleast_2d(factors)
            return factors if rows.dtype == object else pd.DataFrame(rows, columns=self.names)
        return factors

    def table(self, frame: pd.DataFrame) -> pd.DataFrame:
        """New cells' factors in this space's columns. Scale factors that are left out are 1."""
        frame = as_frame(frame.rename(columns=lambda name: own_name(name, self.names, "factor")))
        absent = ~np.isin(self.names, frame.columns) & ~(self.logged & self.relative)
        if absent.any():
            raise InputError(f"The factors lack {listing(np.array(self.names)[absent])}. Add them.")
        return frame.reindex(columns=self.names, fill_value=1.0)

    def z_scores(self, factors: pd.DataFrame) -> np.ndarray:
        """The z-scores (cell, factor) of a table that has this space's columns."""
        return (_transformed(factors, self.logged) - self.mean) / self.sd

    def factors(self, z: np.ndarray) -> np.ndarray:
        """The factors (..., factor) that have these z-scores."""
        values = z * self.sd + self.mean
        return np.exp(values, out=values, where=self.logged)

    def excess(self, z: np.ndarray) -> np.ndarray:
        """How many standard deviations each cell lies outside the population; 0 inside it."""
        singly = np.maximum(self.bounds[0] - z, z - self.bounds[1]).max(axis=1)
        jointly = np.linalg.norm(z @ self.whitening, axis=1) - self.reach
        return np.maximum(np.maximum(singly, jointly), 0)


def chosen(choice: Choice, names: tuple[str, ...], kind: str) -> np.ndarray:
    """Which names an option means that is True, False, one name or several."""
    if isinstance(choice, bool | np.bool_):
        return np.full(len(names), choice)
    wanted = [choice] if isinstance(choice, str) else list(choice)
    for name in wanted:
        if name not in names:
            raise unknown(kind, name, names)
    return np.isin(names, wanted)


def _transformed(factors: pd.DataFrame, logged: np.ndarray) -> np.ndarray:
    values = np.column_stack([numeric(series) for _, series in factors.items()])
    for position in np.flatnonzero(logged & (values <= 0).any(axis=0)):
        refuse(
            factors.iloc[:, position],
            values[:, position] <= 0,
            "is not positive and has no logarithm",
            "Correct it or, for a shift or a factor that may be 0, name the column in linear=.",
        )
    return np.log(values, out=values, where=logged)
