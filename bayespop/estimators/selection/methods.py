"""The ways of choosing markers, each of which turns rows into a rule for scoring others."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bayespop.engines.diagnostics import Diagnostics
from bayespop.errors import InputError
from bayespop.estimators.selection.paths import Shape
from bayespop.estimators.selection.products import Standardised
from bayespop.estimators.selection.stepwise import Discriminant, stepwise_lda
from bayespop.estimators.selection.tuning import Tuned, tune
from bayespop.io.store import stored
from bayespop.posterior.summaries import equal_tailed, evenly_spaced
from bayespop.running.progress import progress

_KEPT_DRAWS = 500


def logistic(log_odds: np.ndarray) -> np.ndarray:
    """Probabilities, accurate in both tails."""
    return np.exp(-np.logaddexp(0, -log_odds))


@stored("horseshoe-summary")
@dataclass(frozen=True, eq=False)
class Shrinkage:
    """The horseshoe's mean, sd, lower and upper (rows) for each coefficient and then for tau."""

    table: np.ndarray
    diagnostics: Diagnostics | None


@stored("marker-rule")
@dataclass(frozen=True, eq=False)
class Rule:
    """Log odds that are linear in some `columns`, and the `evidence` that led to them.

    `coefficients` is (draw, intercept and columns). A point estimate is a single draw.
    """

    columns: np.ndarray
    coefficients: np.ndarray
    selected: np.ndarray
    evidence: Tuned | Discriminant | Shrinkage

    def draws(self, values: np.ndarray) -> Iterator[np.ndarray]:
        """Blocks of log odds (row, draw), given the values (row, column) of its own columns."""
        for block in np.array_split(values, len(values) // 2048 + 1):
            yield self.coefficients[:, 0] + block @ self.coefficients[:, 1:].T

    def log_odds(self, values: np.ndarray) -> np.ndarray:
        """The log odds of each row's mean probability."""
        if len(self.coefficients) == 1:
            # Unlike BLAS, this gives equal rows equal scores, so that ties stay ties.
            terms = zip(self.coefficients[0, 1:], values.T, strict=True)
            return sum((b * x for b, x in terms), np.full(len(values), self.coefficients[0, 0]))
        blocks = (eta.clip(-500, 500) for eta in self.draws(values))
        odds = [logistic(eta).mean(axis=1) / logistic(-eta).mean(axis=1) for eta in blocks]
        return np.log(np.concatenate(odds)).round(10)


class Method(Protocol):
    """A whole procedure: scaling, tuning and selection."""

    def fit(
        self, x: np.ndarray, y: np.ndarray, groups: np.ndarray | None, rng: np.random.Generator
    ) -> Rule:
        """The rule that these rows give."""
        ...


@stored("penalised-method")
@dataclass(frozen=True)
class Penalised:
    """SCAD or the lasso."""

    shape: Shape
    tuning: str | float
    folds: int = 5

    def fit(
        self, x: np.ndarray, y: np.ndarray, groups: np.ndarray | None, rng: np.random.Generator
    ) -> Rule:
        with progress("Fitting (the first use compiles the solver)"):
            tuned = tune(x, y, self.shape, self.tuning, folds=self.folds, rng=rng, groups=groups)
        coefficients = tuned.path.coefficients[tuned.best]
        used = np.flatnonzero(coefficients[1:])
        columns = tuned.path.columns[used]
        return Rule(columns, coefficients[None, np.r_[0, used + 1]], np.sort(columns), tuned)


@stored("stepwise-method")
@dataclass(frozen=True)
class Stepwise:
    """Stepwise linear discriminant analysis."""

    enter: float = 0.05
    remove: float = 0.10

    def __post_init__(self) -> None:
        if self.remove < self.enter:
            raise InputError(
                f"remove ({self.remove:g}) is below enter ({self.enter:g}), so a marker could "
                "enter and leave for ever. Raise remove."
            )

    def fit(
        self, x: np.ndarray, y: np.ndarray, groups: np.ndarray | None, rng: np.random.Generator
    ) -> Rule:
        found = stepwise_lda(x, y, self.enter, self.remove)
        return Rule(found.columns, found.coefficients[None], np.sort(found.columns), found)


@stored("horseshoe-method")
@dataclass(frozen=True)
class Horseshoe:
    """The regularised horseshoe. It selects markers whose interval excludes zero, but uses all."""

    expected: float | None = None
    level: float = 0.95
    brief: bool = False
    threads: int | None = None

    def fit(
        self, x: np.ndarray, y: np.ndarray, groups: np.ndarray | None, rng: np.random.Generator
    ) -> Rule:
        from bayespop.estimators.selection.horseshoe import sample_horseshoe

        posterior = sample_horseshoe(
            Standardised.of(x), y, rng, self.expected, brief=self.brief, threads=self.threads
        )
        draws = np.column_stack([posterior.coefficients, posterior.global_scale])
        lower, upper = equal_tailed(draws.T, self.level)
        table = np.array([draws.mean(axis=0), draws.std(axis=0, ddof=1), lower, upper])
        return Rule(
            np.arange(x.shape[1]),
            evenly_spaced(posterior.coefficients, _KEPT_DRAWS),
            np.flatnonzero(((lower > 0) | (upper < 0))[1:-1]),
            Shrinkage(table, posterior.diagnostics),
        )
