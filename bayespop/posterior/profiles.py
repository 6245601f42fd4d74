"""Effects on the response's scale, for a typical row.

A typical row has each numeric covariate at its mean and each factor mixed in the data's
proportions. Its random effects are zero, and so is its spatial effect unless regions are in view.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from bayespop.errors import InputError
from bayespop.io.columns import is_numeric, numeric
from bayespop.io.labels import factorise
from bayespop.model import syntax
from bayespop.model.terms.linear import Linear
from bayespop.posterior.effects import against_average, beside
from bayespop.posterior.quantities import quantity, quickly
from bayespop.posterior.sample import Placed, Posterior, Rows
from bayespop.posterior.summaries import evenly_spaced, simultaneous_band, summarise
from bayespop.running.tasks import map_tasks

GRID = 60
_MOST_POINTS = 3000
_MOST_CROSSED_ROWS = 200_000
_CASE_MIX_ROWS = _CASE_MIX_DRAWS = 1000


def conditional(
    posterior: Posterior, rows: Rows, columns: Sequence[str], name: str, level: float
) -> pd.DataFrame:
    """A quantity over a grid of some columns, with everything else typical."""
    coded = _coded_columns(posterior, rows.data) - set(smoothed_columns(posterior))
    data = syntax.with_columns(rows.data, columns)
    axes = [_grid(data[column], column in coded) for column in columns]
    if np.prod([len(axis) for axis in axes]) > _MOST_POINTS + GRID**2:
        raise InputError(f"The grid over {' and '.join(columns)} is too large. Use predict().")
    points = pd.MultiIndex.from_product(axes, names=columns).to_frame(index=False)
    blend = _blend(posterior, rows, np.zeros(len(rows), dtype=int), held=columns)
    coefficients = _without(posterior, [t for t in _effects(posterior) if not _uses(t, columns)])

    pieces = []
    step = max(_MOST_CROSSED_ROWS // len(blend), 1)
    for start in range(0, len(points), step):
        some = points[start : start + step]
        crossed = blend.iloc[np.tile(np.arange(len(blend)), len(some))].copy()
        crossed[list(columns)] = some.iloc[np.arange(len(some)).repeat(len(blend))].set_axis(
            crossed.index
        )
        owners = np.arange(len(some)).repeat(len(blend))
        pieces.append(_mixed_predictors(posterior, crossed, owners, coefficients))
    values = quantity(posterior.structure.family, name, np.concatenate(pieces, axis=1)).T
    table = summarise(values, level=level)
    table["band_lower"], table["band_upper"] = simultaneous_band(values, level)
    return beside(points, table)


def smoothed_columns(posterior: Posterior) -> list[str]:
    """The covariates of curves and surfaces, but for any that also labels groups."""
    smooths = posterior.terms("curve", "surface")
    names = dict.fromkeys(name for each in smooths for name in each.term.basis.columns)
    return [name for name in names if name not in _grouping_columns(posterior)]


def regional(
    posterior: Posterior, rows: Rows, placed: Placed, name: str, standardise: bool, level: float
) -> pd.DataFrame:
    """A quantity in each region, at its own covariate means or averaged over one case mix."""
    term = placed.term
    codes = term.basis.rows(rows.data).indices
    sizes = np.bincount(codes, rows.observed.weights, len(term.points))
    others = [each for each in _effects(posterior) if not _uses(each, term.columns)]
    compute = _standardised if standardise else _at_own_means
    values = compute(posterior, rows, placed, name, _without(posterior, others))
    table = pd.concat([summarise(values, level=level), against_average(values, level)], axis=1)
    return beside(term.points, table.assign(rows=sizes))


def _at_own_means(
    posterior: Posterior, rows: Rows, placed: Placed, name: str, coefficients: np.ndarray
) -> np.ndarray:
    column, regions = _region_column(placed)
    own = _blend(posterior, rows, placed.term.basis.rows(rows.data).indices, held=[column])
    overall = _blend(posterior, rows, np.zeros(len(rows), dtype=int), held=[column])
    owners = own.index.get_level_values("group").to_numpy()
    empty = np.setdiff1d(np.arange(len(regions)), owners)
    owners = np.concatenate([owners, empty.repeat(len(overall))])
    table = pd.concat([own, *[overall] * len(empty)]).assign(**{column: regions[owners]})
    eta = _mixed_predictors(posterior, table, owners, coefficients)
    return quantity(posterior.structure.family, name, eta).T


def _standardised(
    posterior: Posterior, rows: Rows, placed: Placed, name: str, coefficients: np.ndarray
) -> np.ndarray:
    structure, (column, regions) = posterior.structure, _region_column(placed)
    coefficients = evenly_spaced(coefficients, _CASE_MIX_DRAWS)
    mix, shares = _case_mix(posterior, rows)

    def predictors(table: pd.DataFrame) -> np.ndarray:
        return structure.evaluate(structure.designs(table), coefficients.T)

    # Unless a term lets the region interact with a covariate, a region only shifts the predictors.
    additive = all(
        each.term.columns == (column,) for each in posterior.terms() if _uses(each, [column])
    )
    base = predictors(mix.assign(**{column: regions[0]}))
    shifts = predictors(mix.iloc[[0] * len(regions)].assign(**{column: regions})) - base[:, :1]

    def average(place: int) -> np.ndarray:
        if additive:
            eta = base + shifts[:, place, None]
        else:
            eta = predictors(mix.assign(**{column: regions[place]}))
        return shares @ quickly(structure.family, name, eta)

    return np.column_stack(map_tasks(average, range(len(regions)), label="Standardising"))


def _case_mix(posterior: Posterior, rows: Rows) -> tuple[pd.DataFrame, np.ndarray]:
    """The rows and their shares; of many, those at evenly spaced quantiles of mu's predictor."""
    weights = rows.observed.weights / rows.observed.weights.sum()
    if len(rows) <= _CASE_MIX_ROWS:
        return rows.data, weights
    covariates = _without(posterior, _effects(posterior)).mean(axis=0)
    order = np.lexsort(posterior.plug_in(rows, covariates)[::-1])
    marks = (np.arange(_CASE_MIX_ROWS) + 0.5) / _CASE_MIX_ROWS
    chosen = order[np.searchsorted(weights[order].cumsum(), marks)]
    return rows.data.iloc[chosen], np.full(_CASE_MIX_ROWS, 1 / _CASE_MIX_ROWS)


def _region_column(placed: Placed) -> tuple[str, np.ndarray]:
    return placed.term.columns[0], placed.term.points.iloc[:, 0].to_numpy()


def _effects(posterior: Posterior) -> list[Placed]:
    return posterior.terms("groups", "regions")


def _uses(placed: Placed, columns: Sequence[str]) -> bool:
    """Whether a term reads any of the columns. A group's or region's `by` does not count."""
    term = placed.term
    read = term.basis.columns if term.kind in ("groups", "regions") else term.columns
    return not set(read).isdisjoint(columns)


def _without(posterior: Posterior, terms: Sequence[Placed]) -> np.ndarray:
    coefficients = posterior.coefficients
    for placed in terms:
        coefficients[:, placed.place] = 0
    return coefficients


def _coded_columns(posterior: Posterior, data: pd.DataFrame) -> set[str]:
    """The covariates that are labels, and so have no mean."""
    return _grouping_columns(posterior) | _factor_columns(posterior, data)


def _grouping_columns(posterior: Posterior) -> set[str]:
    return {name for each in _effects(posterior) for name in each.term.basis.columns}


def _factor_columns(posterior: Posterior, data: pd.DataFrame) -> set[str]:
    columns: set[str] = set()
    for _, term, _ in posterior.terms():
        parts = [*(term.basis.factors if isinstance(term.basis, Linear) else ()), term.by]
        for part in filter(None, parts):
            names = part.expression.columns
            columns.update(name for name in names if part.levels or not is_numeric(data[name]))
    return columns


def _grid(values: pd.Series, coded: bool) -> pd.Series:
    """Each level, or the middles of equal steps over the range."""
    if coded or values.nunique() <= 2:
        return values.iloc[np.unique(factorise(values)[0], return_index=True)[1]]
    x = numeric(values)
    return _like(values, x.min() + np.ptp(x) * (np.arange(GRID) + 0.5) / GRID)


def _like(values: pd.Series, x: np.ndarray) -> pd.Series:
    """Numbers from `numeric`, as dates again if the column holds dates."""
    if values.dtype.kind != "M":
        return pd.Series(x)
    return pd.Series(pd.to_datetime(x, unit="D", utc=True).round("s").tz_convert(values.dt.tz))


def _blend(
    posterior: Posterior, rows: Rows, groups: np.ndarray, held: Sequence[str]
) -> pd.DataFrame:
    """For each group, a row per combination of factor levels, with numbers at the group's means.

    The index holds each row's `group` and its `share` of that group.
    """
    counted = rows.observed.weights > 0
    data = rows.data.loc[counted, list(posterior.structure.columns)]
    weights, groups = rows.observed.weights[counted], groups[counted]
    factors = sorted(_factor_columns(posterior, data) - set(held))
    keys = [groups, *(pd.factorize(data[name])[0] for name in factors)]
    cells = pd.Series(weights).groupby(keys).ngroup().to_numpy()
    first = np.unique(cells, return_index=True)[1]
    owners, totals = groups[first], np.bincount(groups, weights)
    blend = data.iloc[first].reset_index(drop=True)
    for name in set(data.columns) - _coded_columns(posterior, data):
        sums = np.bincount(groups, weights * numeric(data[name]))
        blend[name] = _like(data[name], sums[owners] / totals[owners])
    shares = np.bincount(cells, weights) / totals[owners]
    return blend.set_axis(pd.MultiIndex.from_arrays([owners, shares], names=["group", "share"]))


def _mixed_predictors(
    posterior: Posterior, blend: pd.DataFrame, owners: np.ndarray, coefficients: np.ndarray
) -> np.ndarray:
    """The share-weighted predictors of each owner's rows, as [parameter, owner, draw]."""
    shares = blend.index.get_level_values("share").to_numpy()
    mixing = sparse.csr_array((shares, (owners, np.arange(len(blend)))))
    designs = posterior.structure.designs(blend.reset_index(drop=True))
    return np.array(
        [
            (mixing @ design.rows) @ (design.transform @ coefficients[:, place].T)
            + (mixing @ design.offset)[:, None]
            for design, place in zip(designs, posterior.structure.slices, strict=True)
        ]
    )
