"""Everything about a model that outlives its rows: what a saved fit needs in order to predict."""

import dataclasses
import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from bayespop.io.columns import refuse
from bayespop.io.labels import factorise
from bayespop.io.maps import Map
from bayespop.io.store import stored
from bayespop.model import syntax
from bayespop.model.expressions import Expression
from bayespop.model.families import Family, family_named
from bayespop.model.response import Response
from bayespop.model.terms.base import Term
from bayespop.model.terms.groups import Groups
from bayespop.model.terms.regions import Regions


def consecutive(sizes: Iterable[int]) -> tuple[slice, ...]:
    """The slices of runs of these sizes, laid end to end."""
    edges = itertools.accumulate(sizes, initial=0)
    return tuple(itertools.starmap(slice, itertools.pairwise(edges)))


class Unseen(NamedTuple):
    """The rows of a random effect whose groups were not in the fitted data."""

    variance: str
    codes: np.ndarray  # which new group, or -1 for a known one
    multiplier: np.ndarray


@dataclass(frozen=True, eq=False)
class Design:
    """One predictor on some rows: ``rows @ transform @ coefficients + offset``."""

    pieces: tuple[sparse.csr_array, ...]  # the rows of each term
    transform: sparse.csr_array
    offset: np.ndarray
    extrapolated: np.ndarray
    unseen: tuple[Unseen, ...] = ()

    @cached_property
    def rows(self) -> sparse.csr_array:
        return sparse.hstack(self.pieces, format="csr")

    def predictor(self, coefficients: np.ndarray) -> np.ndarray:
        """The linear predictor, with a column for each column of `coefficients`."""
        return ((self.rows @ (self.transform @ coefficients)).T + self.offset).T


@stored("predictor")
@dataclass(frozen=True, eq=False)
class Predictor:
    """The sum of terms that one parameter of the distribution follows, through its link."""

    parameter: str
    formula: str
    terms: tuple[Term, ...]
    offsets: tuple[Expression, ...] = ()

    @property
    def slices(self) -> tuple[slice, ...]:
        """Each term's place among the predictor's coefficients."""
        return consecutive(term.size for term in self.terms)

    @property
    def size(self) -> int:
        return sum(term.size for term in self.terms)

    @property
    def columns(self) -> tuple[str, ...]:
        parts: list[Term | Expression] = [*self.terms, *self.offsets]
        return tuple(dict.fromkeys(name for part in parts for name in part.columns))

    @cached_property
    def transform(self) -> sparse.csr_array:
        return sparse.csr_array(sparse.block_diag([term.transform for term in self.terms]))

    def design(self, data: pd.DataFrame, new_groups: bool = False) -> Design:
        """The design on these rows. With `new_groups`, unknown groups get no effect here."""
        unseen = [self._unseen(term, data, new_groups) for term in self.terms]
        return Design(
            tuple(term.rows(data) for term in self.terms),
            self.transform,
            sum((offset.numbers(data) for offset in self.offsets), np.zeros(len(data))),
            np.any([term.basis.outside(data) for term in self.terms], axis=0),
            tuple(filter(None, unseen)),
        )

    def _unseen(self, term: Term, data: pd.DataFrame, allowed: bool) -> Unseen | None:
        if not isinstance(term.basis, Groups) or not (new := term.basis.codes(data) < 0).any():
            return None
        labels = term.basis.expression.evaluate(data)
        if not allowed:
            remedy = "Correct it or, to predict, give new_groups=True (--new-groups as a command)."
            refuse(labels, new, f"is not a group of {term.label}", remedy)
        multiplier = term.by.values(data) if term.by else np.ones(len(data))
        return Unseen(
            f"{self.parameter}: {term.label}", factorise(labels.where(new))[0], multiplier
        )


@stored("structure")
@dataclass(frozen=True, eq=False)
class Structure:
    """A model without its rows. Its coefficients run predictor by predictor, term by term."""

    response: Response
    predictors: tuple[Predictor, ...]
    variances: tuple[str, ...] = ()  # the names of those that are estimated
    priors: tuple[tuple[str, str], ...] = ()  # what has a prior, and that prior in words
    fixed_variances: tuple[tuple[str, float], ...] = ()  # the name and value of the others

    @property
    def family_name(self) -> str:
        return self.response.family_name

    @property
    def family(self) -> Family:
        return family_named(self.family_name)

    @property
    def slices(self) -> tuple[slice, ...]:
        """Each predictor's place among the coefficients."""
        return consecutive(predictor.size for predictor in self.predictors)

    @property
    def size(self) -> int:
        return sum(predictor.size for predictor in self.predictors)

    @property
    def terms(self) -> list[tuple[str, Term, slice]]:
        """Every term, with its parameter and its place among all the coefficients."""
        pairs = [(p.parameter, term) for p in self.predictors for term in p.terms]
        places = consecutive(term.size for _, term in pairs)
        return [(*pair, place) for pair, place in zip(pairs, places, strict=True)]

    @property
    def reported_slices(self) -> dict[tuple[str, str], slice]:
        """Where each term's points lie among the quantities that are diagnosed."""
        places = consecutive(term.reported.shape[0] for _, term, _ in self.terms)
        keys = [(parameter, term.label) for parameter, term, _ in self.terms]
        return dict(zip(keys, places, strict=True))

    @property
    def regions(self) -> Map | None:
        return next((t.basis.map for _, t, _ in self.terms if isinstance(t.basis, Regions)), None)

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that prediction needs."""
        return tuple(dict.fromkeys(name for p in self.predictors for name in p.columns))

    def designs(self, data: pd.DataFrame, new_groups: bool = False) -> tuple[Design, ...]:
        data = syntax.with_columns(data, self.columns)
        return tuple(predictor.design(data, new_groups) for predictor in self.predictors)

    def evaluate(self, designs: Iterable[Design], coefficients: np.ndarray) -> np.ndarray:
        """Every linear predictor, as [parameter, row], and by draws if `coefficients` is."""
        pairs = zip(designs, self.slices, strict=True)
        return np.array([design.predictor(coefficients[place]) for design, place in pairs])

    def anonymised(self) -> "Structure":
        """A copy without the labels of random effects, which may be patients."""

        def hidden(term: Term) -> Term:
            if not isinstance(term.basis, Groups):
                return term
            return dataclasses.replace(term, basis=term.basis.anonymised())

        predictors = (
            dataclasses.replace(p, terms=tuple(map(hidden, p.terms))) for p in self.predictors
        )
        return dataclasses.replace(self, predictors=tuple(predictors))
