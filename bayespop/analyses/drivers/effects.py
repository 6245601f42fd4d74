"""What one outcome's regression says of each factor."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from bayespop.analyses.drivers.regressions import (
    Validation,
    coefficient_draws,
    direction,
    linear_predictor,
)
from bayespop.analyses.factor_space import FactorSpace, chosen
from bayespop.analyses.populations import Names, as_list, factor_table
from bayespop.analyses.regression import Fit
from bayespop.analyses.result import Result
from bayespop.errors import InputError, check_number
from bayespop.posterior.summaries import equal_tailed, evenly_spaced, summarise

_SCALES = np.linspace(0.5, 1.5, 101)
_BLOCK = 2000  # cells predicted at a time


@dataclass(frozen=True, eq=False)
class Effects(Result):
    """The fields of a sensitivity analysis, and the tables that follow from them.

    `scale` is the mean and SD by which a continuous outcome, or its logarithm, was z-scored.
    """

    outcome: str
    event: str | None
    logged: bool
    scale: tuple[float, float]
    space: FactorSpace
    fit: Fit
    cells: int
    events: int | None
    left_out: dict[str, int]
    separated: bool
    group_statistics: pd.DataFrame | None
    validation: Validation | None
    directions: pd.DataFrame | None

    @property
    def logistic(self) -> bool:
        """Whether the outcome is yes/no."""
        return self.event is not None

    @cached_property
    def draws(self) -> pd.DataFrame:
        """The posterior draws of the intercept and of each factor's coefficient."""
        names = ["Intercept", *self.space.names]
        return pd.DataFrame(coefficient_draws(self.fit.posterior), columns=names)

    @cached_property
    def ranking(self) -> list[str]:
        """The factors, from the largest median coefficient to the smallest in size."""
        sizes = self._slopes.median().abs()
        return sizes.sort_values(ascending=False, kind="stable").index.tolist()

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """A row per factor, the most influential first.

        A coefficient is the change in the log odds, or in SDs of a continuous outcome, for one SD
        of the log factor. `direction` is its share of the length of all the coefficients, which
        stays well determined under separation.
        """
        slopes, found = self._slopes, self.fit.draws.diagnostics
        table = summarise(slopes.to_numpy(), slopes.columns, level)
        own = slice(1, len(table) + 1)
        table["median"], table["direction"] = slopes.median(), direction(self._draws).mean(axis=0)
        table["ess"], table["rhat"] = found.bulk[own], found.rhat[own]
        return table.loc[self.ranking].rename_axis("parameter")

    def ranks(self) -> pd.DataFrame:
        """The probability of each factor (row) having each rank (column), by size of effect."""
        ranks = np.argsort(np.argsort(-self._slopes[self.ranking].abs().to_numpy(), axis=1), axis=1)
        counts = [np.bincount(column, minlength=len(self.ranking)) for column in ranks.T]
        index, columns = pd.Index(self.ranking, name="parameter"), range(1, len(counts) + 1)
        return pd.DataFrame(np.array(counts) / len(ranks), index, pd.Index(columns, name="rank"))

    def baseline(self, level: float = 0.95) -> pd.Series:
        """The baseline cell's probability of the event, or its typical value of the outcome.

        The baseline has every scale factor at 1. Where the factors are parameters in their own
        units, it has their geometric means.
        """
        return self._response(self.space.baseline[None], level).iloc[0].rename("baseline")

    def predict(self, factors: Any, level: float = 0.95) -> pd.DataFrame:
        """New cells' probability of the event, or typical value of the outcome, with its interval.

        Scale factors that are left out are 1. `extrapolated` marks cells outside the population.
        """
        table = self.space.table(factor_table(self.space.named(factors)))
        z = self.space.z_scores(table)
        return (
            self._response(z, level)
            .set_axis(table.index)
            .assign(extrapolated=self.space.excess(z) > 0)
        )

    def curves(
        self, parameters: Names = None, scales: Any = None, level: float = 0.95
    ) -> pd.DataFrame:
        """The response as one factor is scaled and the others stay at baseline.

        Parameters
        ----------
        parameters
            By default, all the factors that were logged.
        scales
            The multiples of the baseline. By default, 0.5 to 1.5.

        Returns
        -------
        pandas.DataFrame
            A row per parameter and scale, with the columns of `predict`.
        """
        scales = _SCALES if scales is None else np.atleast_1d(np.asarray(scales, dtype=float))
        if not (np.isfinite(scales) & (scales > 0)).all():
            raise InputError(f"scales must be positive multiples of the baseline, not {scales}.")
        space, tables = self.space, {}
        for name in self._scalable(parameters):
            z, place = np.tile(space.baseline, (len(scales), 1)), space.names.index(name)
            z[:, place] += np.log(scales) / space.sd[place]
            table = self._response(z, level).set_axis(scales)
            tables[name] = table.assign(extrapolated=space.excess(z) > 0)
        return pd.concat(tables, names=["parameter", "scale"])

    def thresholds(self, probability: float = 0.5, level: float = 0.95) -> pd.DataFrame:
        """The percentage change in each factor alone that takes the baseline cell to a risk.

        The `change` is a posterior median. It is NaN where the sign of the factor's effect is in
        doubt, since no change is then sure to get there, and `extrapolated` beyond the population.
        """
        self._require_yes_no("thresholds")
        check_number(probability, "probability", above=0, below=1)
        space, names = self.space, self._scalable(None)
        places = [space.names.index(name) for name in names]
        slopes = self._slopes[names].to_numpy().T
        gap = logit(probability) - linear_predictor(self._draws, space.baseline)
        shifts = np.array([np.median(gap / slopes, axis=1), *equal_tailed(gap / slopes, level)])
        sure = np.multiply(*equal_tailed(slopes, level)) > 0
        with warnings.catch_warnings(action="ignore"):  # a vanishing slope needs an infinite change
            percentages = np.where(sure, 100 * np.expm1(shifts * space.sd[places]), np.nan)
        index = pd.Index(names, name="parameter")
        table = pd.DataFrame(percentages.T, index, ["change", "lower", "upper"])
        z = space.baseline + shifts[0][:, None] * np.eye(len(space.names))[places]
        return table.assign(extrapolated=sure & (space.excess(z) > 0))

    def groups(self) -> pd.DataFrame:
        """Each factor's distribution in the cells with and without the event: the paper's Table 2.

        The notches are a 95% interval for the median, and `low` and `high` end the whiskers. A
        group of fewer than five cells has no statistics.
        """
        self._require_yes_no("groups")
        assert self.group_statistics is not None
        return self.group_statistics.loc[self.ranking]

    def held_out(self) -> pd.Series:
        """Cross-validated AUC, accuracy and Brier score; or R2 and RMSE on the modelled scale."""
        found = self._validation
        scores = dict(found.scores)
        if found.auc is not None:
            lower, upper = found.auc.final_interval(found.apparent_auc)
            scores = {"auc": scores.pop("auc"), "auc_lower": lower, "auc_upper": upper} | scores
        return pd.Series(scores, name="held out")

    def calibration(self) -> pd.DataFrame:
        """Mean held-out prediction against mean outcome, in groups of similar predictions.

        `lower` and `upper` are a 95% interval for a share of events, or else one SD either side.
        """
        return self._validation.calibration.copy()

    def settling(self) -> pd.DataFrame:
        """The `direction` and `rank` of each factor in nested random subsets of the cells."""
        if self.directions is None:
            raise InputError("This analysis was run with folds=0, which skips all refits.")
        directions = self.directions[self.ranking]
        ranks = directions.abs().rank(axis=1, ascending=False, method="first").astype(int)
        return pd.DataFrame({"direction": directions.stack(), "rank": ranks.stack()})

    @property
    def _draws(self) -> np.ndarray:
        return self.draws.to_numpy()

    @property
    def _slopes(self) -> pd.DataFrame:
        return self.draws.iloc[:, 1:]

    @property
    def _validation(self) -> Validation:
        if self.validation is None:
            raise InputError(
                "There are no held-out scores: folds was 0, or the cells or events were too few "
                "to leave any out."
            )
        return self.validation

    def _require_yes_no(self, what: str) -> None:
        if not self.logistic:
            raise InputError(f"{what} needs a yes/no outcome, but {self.outcome!r} is continuous.")

    def _named(self, parameters: Names, most: int | None = None) -> list[str]:
        """The given factors, checked, or else the leading ones."""
        if parameters is None:
            return self.ranking[:most]
        chosen(parameters, self.space.names, "factor")
        return as_list(parameters)

    def _scalable(self, parameters: Names) -> list[str]:
        logged = dict(zip(self.space.names, self.space.logged, strict=True))
        names = self._named(parameters)
        scalable = [name for name in names if logged[name]]
        if not scalable or (parameters is not None and scalable != names):
            raise InputError("A factor in linear= has no scale to multiply. Use predict for it.")
        return scalable

    def _response(self, z: np.ndarray, level: float) -> pd.DataFrame:
        draws, tables = evenly_spaced(self._draws, 4000), []
        for start in range(0, len(z), _BLOCK):
            eta = linear_predictor(draws, z[start : start + _BLOCK])
            values = expit(eta) if self.logistic else self.scale[0] + self.scale[1] * eta
            tables.append(summarise((np.exp(values) if self.logged else values).T, level=level))
        return pd.concat(tables, ignore_index=True)
