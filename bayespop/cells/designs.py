"""Tables of scale factors: drawing them, and checking the user's own."""

import os
import re
import warnings
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayespop.errors import InputError, check_count, check_number, listing, unknown
from bayespop.io.columns import as_frame, numeric, refuse
from bayespop.running.tasks import resolve_seed

if TYPE_CHECKING:
    from .cell import Cell

type CellLike = Cell | str | os.PathLike[str]
DESIGNS = ("random", "lhs", "sobol")
MOST_CELLS = 10_000_000
_ALIASES = {"lognormal": "random", "latin_hypercube": "lhs", "latin": "lhs"}
_LABEL_COLUMN = re.compile(r"(?i:cell|cell.?id|index|unnamed: 0)|id|ID|Id|x1")  # x1 had no header
Range = tuple[float, float]


def sample_factors(
    cell: CellLike,
    n: int,
    sigma: float | Mapping[str, float] | Sequence[float] | None = None,
    *,
    bounds: Range | Mapping[str, Range] | None = None,
    parameters: Sequence[str] | None = None,
    design: str = "random",
    seed: int | None = None,
) -> pd.DataFrame:
    """Draw a population's scale factors: a row for each cell, and a column for each parameter.

    Parameters
    ----------
    cell
        From `bayespop.load_cell`, or the name or path that it takes.
    n
        The number of cells.
    sigma
        The standard deviation of the logarithm of each factor, whose median is 1. Give one for
        all, or one for each parameter as a list or by name. The default is 0.1.
    bounds
        In place of `sigma`, the limits of uniform factors: one pair, or a pair by name.
    parameters
        What to vary. By default, the names in `sigma` or `bounds`, or else ``cell.parameters``.
    design
        ``"random"`` for independent draws, ``"lhs"`` for a Latin hypercube, or ``"sobol"`` for a
        scrambled Sobol sequence, which is most even when `n` is a power of two.
    seed
        Makes the draw repeatable.

    Examples
    --------
    >>> bp.sample_factors(cell, 1000, sigma={"gKr": 0.3, "gCaL": 0.2}, seed=1)
    >>> bp.sample_factors(cell, 1000, bounds=(0, 2), design="lhs", seed=1)
    """
    cell = as_cell(cell)
    check_count("n", n, 1, MOST_CELLS)
    design = str(design).lower()
    design = _ALIASES.get(design, design)
    if design not in DESIGNS:
        raise unknown("design", design, DESIGNS)
    if sigma is not None and bounds is not None:
        raise InputError("Give sigma for log-normal factors or bounds for uniform ones, not both.")
    spread: Any = bounds if bounds is not None else 0.1 if sigma is None else sigma
    spread = spread.to_dict() if isinstance(spread, pd.Series) else spread
    names = _names(cell, parameters, spread)
    rng = np.random.default_rng(resolve_seed(seed))
    if bounds is None:
        widths = [
            check_number(x, f"sigma of {name}", least=0, below=10)
            for name, x in _each(names, spread, 0)
        ]
        values = np.exp(widths * _normal(design, n, len(names), rng))
    else:
        low, high = np.array([_range(name, pair) for name, pair in _each(names, spread, 1)]).T
        values = low + (high - low) * _uniform(design, n, len(names), rng)
    return pd.DataFrame(values, index=pd.RangeIndex(n, name="cell"), columns=names)


def as_cell(cell: CellLike) -> "Cell":
    """A loaded cell as it is, or the cell of this name or in this file."""
    from .cell import Cell
    from .loading import load_cell

    if isinstance(cell, str | os.PathLike):
        return load_cell(cell)
    if not isinstance(cell, Cell):
        raise InputError(f"cell must come from bayespop.load_cell, but is a {type(cell).__name__}.")
    return cell


def checked_factors(cell: "Cell", factors: Any) -> pd.DataFrame:
    """The user's table as floats. The columns of a bare array are ``cell.parameters``.

    A flat array of one number for each is one cell. A column of labels, named ``cell`` or ``id``,
    becomes the index.
    """
    if factors is None:
        return pd.DataFrame(index=pd.RangeIndex(1, name="cell"))
    if isinstance(factors, pd.Series) or (
        isinstance(factors, Mapping) and all(np.ndim(x) == 0 for x in factors.values())
    ):
        factors = pd.DataFrame([dict(factors)])
    elif isinstance(factors, np.ndarray | list | tuple) and len(factors) == len(cell.parameters):
        one_cell = all(isinstance(x, Real) for x in factors)
        factors = [list(factors)] if one_cell else factors
    frame = as_frame(factors)
    if list(frame.columns) == [f"x{i + 1}" for i in range(frame.shape[1])] and frame.shape[1]:
        if frame.shape[1] != len(cell.parameters):
            raise InputError(
                f"The factors have {frame.shape[1]} unnamed columns, but {cell.name} has "
                f"{len(cell.parameters)} parameters: {listing(cell.parameters, 20)}. "
                "Name the columns."
            )
        frame = frame.set_axis(cell.parameters, axis="columns")
    if labels := [name for name in frame.columns if _LABEL_COLUMN.fullmatch(name)]:
        frame = frame.set_index(labels[0]).rename_axis("cell")
    if not len(frame):
        raise InputError("The table of factors has no rows. Give a row for each cell.")
    cell.resolve(frame.columns)
    columns = {name: numeric(frame[name]) for name in frame.columns}
    for name, values in columns.items():
        refuse(frame[name], values < 0, "is negative", "A factor multiplies: 1 is the baseline.")
    return pd.DataFrame(columns, index=frame.index)


def _names(cell: "Cell", parameters: Sequence[str] | None, spread: Any) -> list[str]:
    if parameters is None:
        parameters = list(spread) if isinstance(spread, Mapping) else cell.parameters
    names = [parameters] if isinstance(parameters, str) else list(parameters)
    if not names:
        raise InputError("There is nothing to vary. Give parameters=, from cell.scalable().")
    cell.resolve(names)
    return names


def _each(names: list[str], spread: Any, dimensions: int) -> list[tuple[str, Any]]:
    """A value for each name, from one for all, a list or a mapping."""
    if isinstance(spread, Mapping):
        if set(spread) != set(names):
            odd = listing(sorted(set(spread) ^ set(names)))
            raise InputError(f"{odd} must be in both parameters and sigma or bounds, or neither.")
        return [(name, spread[name]) for name in names]
    if np.ndim(spread) <= dimensions:
        return [(name, spread) for name in names]
    if len(spread) != len(names):
        raise InputError(
            f"There are {len(spread)} spreads for {len(names)} parameters: {listing(names)}."
        )
    return list(zip(names, spread, strict=True))


def _range(name: str, pair: Any) -> Range:
    if np.shape(pair) != (2,):
        raise InputError(f"The bounds of {name} must be a pair such as (0.5, 2), not {pair!r}.")
    low = check_number(pair[0], f"The lower bound of {name}", least=0)
    return low, check_number(pair[1], f"The upper bound of {name}", least=low)


def _normal(design: str, n: int, dimensions: int, rng: np.random.Generator) -> np.ndarray:
    if design == "random":
        return rng.standard_normal((n, dimensions))
    from scipy.special import ndtri

    return ndtri(np.clip(_uniform(design, n, dimensions, rng), 1e-12, None))


def _uniform(design: str, n: int, dimensions: int, rng: np.random.Generator) -> np.ndarray:
    if design == "random":
        return rng.random((n, dimensions))
    from scipy.stats import qmc

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The balance properties")
        engine = {"lhs": qmc.LatinHypercube, "sobol": qmc.Sobol}[design]
        return engine(dimensions, rng=rng).random(n)
