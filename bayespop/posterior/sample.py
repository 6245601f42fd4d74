"""The two things that every posterior quantity is computed from: draws, and rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayespop.engines.draws import Draws
from bayespop.errors import InputError, listing, unknown
from bayespop.model.observed import Observed
from bayespop.model.structure import Design, Structure
from bayespop.model.terms.base import Term
from bayespop.model.terms.linear import Linear


@dataclass(frozen=True, eq=False)
class Rows:
    """A table with its responses, and its design for each parameter."""

    data: pd.DataFrame
    designs: Sequence[Design]
    observed: Observed

    def __len__(self) -> int:
        return len(self.data)


class Placed(NamedTuple):
    """A term, the parameter that it acts on, and its place among all the coefficients."""

    parameter: str
    term: Term
    place: slice


@dataclass(frozen=True, eq=False)
class Posterior:
    """A model's structure and its draws."""

    structure: Structure
    draws: Draws

    @property
    def coefficients(self) -> np.ndarray:
        """All chains' coefficients, as [draw, size]."""
        return np.concatenate(self.draws.coefficients)

    @property
    def variances(self) -> np.ndarray:
        """All chains' variances, as [draw, variance]."""
        return np.concatenate(self.draws.variances)

    def terms(self, *kinds: str) -> list[Placed]:
        """Every term of every predictor in order, or those of the given kinds."""
        placed = [Placed(*each) for each in self.structure.terms]
        return [each for each in placed if not kinds or each.term.kind in kinds]

    def find(self, name: str, parameter: str | None = None) -> Placed:
        """The term with this label, or the only one of this column, in the first that has it."""
        names = [predictor.parameter for predictor in self.structure.predictors]
        if parameter is not None and parameter not in names:
            raise unknown("parameter", parameter, names)
        terms = [each for each in self.terms() if parameter in (None, each.parameter)]
        found = [each for each in terms if _key(each.term.label) == _key(name)]
        found = found or [e for e in terms if name in e.term.columns and e.term.kind != "linear"]
        found = found or [each for each in terms if named_points(each.term, name).any()]
        labels = [each.term.label for each in found if each.parameter == found[0].parameter]
        if len(labels) > 1:
            raise InputError(f"{name!r} is in the terms {listing(labels)}. Name one of them.")
        if not found:
            raise unknown("term", name, dict.fromkeys(each.term.label for each in terms))
        return found[0]

    def values(self, placed: Placed, part: str | None = None) -> np.ndarray:
        """A term's effect at each of its points, as [draw, point]."""
        draws = np.concatenate(self.draws.coefficients[..., placed.place])
        return placed.term.values(draws, part)

    def plug_in(self, rows: Rows, coefficients: np.ndarray | None = None) -> np.ndarray:
        """The predictors as [parameter, row], at the posterior mean or at given coefficients."""
        if coefficients is None:
            coefficients = self.draws.coefficients.mean(axis=(0, 1))
        return self.structure.evaluate(rows.designs, coefficients)


def named_points(term: Term, name: str) -> np.ndarray:
    """Which of a term's points a name means.

    Of the linear terms, it may name a coefficient, a term of the formula or a column.
    """
    basis, whole = term.basis, _key(name) == _key(term.label)
    if whole or not isinstance(basis, Linear):
        return np.full(len(term.points), whole or name in term.columns)
    reading = {i for i, factor in enumerate(basis.factors) if name in factor.expression.columns}
    return np.array(
        [
            bool(members & reading) or _key(name) in (_key(own), _key(source))
            for own, source, members in zip(basis.names, basis.sources, basis.members, strict=True)
        ]
    )


def _key(name: str) -> str:
    return re.sub("[ `]", "", str(name))
