"""Judge a way of choosing markers by repeating all of it without the rows that it then scores."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from bayespop.estimators.bootstrap import Area, bootstrap_roc, empirical_auc, held_out_auc
from bayespop.estimators.folds import stratified_folds
from bayespop.estimators.selection.methods import Horseshoe, Method, logistic
from bayespop.io.store import stored
from bayespop.running.tasks import map_tasks


@stored("classification-scores")
@dataclass(frozen=True)
class Scores:
    """How well log odds foretell an outcome."""

    auc: float
    accuracy: float
    sensitivity: float
    specificity: float
    brier: float

    @classmethod
    def of(cls, y: np.ndarray, log_odds: np.ndarray, cost_ratio: float) -> Self:
        """Score `log_odds` ([repeat,] row), calling positive where that costs less on average."""
        y, log_odds = np.resize(y, log_odds.size), log_odds.ravel()
        right = is_positive(log_odds, cost_ratio) == (y > 0)
        shares = (right, right[y > 0], right[y == 0], (logistic(log_odds) - y) ** 2)
        return cls(empirical_auc(y, log_odds), *(float(share.mean()) for share in shares))


@stored("marker-validation")
@dataclass(frozen=True, eq=False)
class Validation:
    """One method's record on rows that it had not seen.

    `frequency` is the share of training sets in which each marker was selected. `curve` is the
    pooled ROC curve, and `log_odds` is (repeat, row), or None once the rows are left out.
    """

    auc: Area
    scores: Scores
    curve: np.ndarray
    frequency: np.ndarray
    log_odds: np.ndarray | None


def is_positive(log_odds: np.ndarray, cost_ratio: float) -> np.ndarray:
    """The cheaper call, if a missed event costs `cost_ratio` false alarms."""
    return log_odds > 1e-9 - np.log(cost_ratio)  # an exact toss-up is negative on every machine


@dataclass(frozen=True, eq=False)
class Trial:
    """Rows, and the folds (repeat, row) that every method shares."""

    x: np.ndarray
    y: np.ndarray
    groups: np.ndarray | None
    folds: np.ndarray
    seed: int

    @classmethod
    def plan(
        cls,
        x: np.ndarray,
        y: np.ndarray,
        groups: np.ndarray | None,
        folds: int,
        repeats: int,
        seed: int,
    ) -> Self:
        """Deal the rows into stratified folds, `repeats` times."""
        rng = np.random.default_rng([seed, 2])
        dealt = [stratified_folds(y, folds, rng, groups) for _ in range(repeats)]
        return cls(x, y, groups, np.array(dealt), seed)

    def run(
        self,
        methods: Sequence[Method],
        cost_ratio: float = 1.0,
        level: float = 0.95,
        *,
        executor: Executor | None = None,
        threads: int | None = None,
    ) -> list[Validation]:
        """Validate each method. The results do not depend on where the folds are fitted."""
        tasks = list(np.ndindex(len(self.folds), self.folds.max() + 1))
        work = partial(self._hold_out, [_for_folds(method) for method in methods])
        done = map_tasks(work, tasks, executor=executor, threads=threads, label="Validating")
        log_odds = np.empty((len(methods), *self.folds.shape))
        chosen = np.zeros((len(methods), self.x.shape[1]))
        baseline = np.empty(self.folds.shape)
        for (repeat, fold), outcomes in zip(tasks, done, strict=True):
            test = self.folds[repeat] == fold
            baseline[repeat, test] = np.log(self.y[~test].mean() / (1 - self.y[~test].mean()))
            for place, (scores, selected) in enumerate(outcomes):
                log_odds[place, repeat, test] = scores
                chosen[place, selected] += 1

        def judge(place: int) -> Validation:
            scores = log_odds[place]
            area = held_out_auc(
                self.y, scores, self.folds, seed=self.seed, groups=self.groups, stream=place
            )
            summary = replace(Scores.of(self.y, scores, cost_ratio), auc=area.estimate)
            curve = self._pooled_curve(scores - baseline, level)
            return Validation(area, summary, curve, chosen[place] / len(tasks), scores)

        return [judge(place) for place in range(len(methods))]

    def _hold_out(
        self, methods: Sequence[Method], task: tuple[int, int]
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        train = self.folds[task[0]] != task[1]
        x, unseen = np.compress(train, self.x.T, axis=1).T, self.x[~train]
        groups = None if self.groups is None else self.groups[train]
        rules = [
            method.fit(x, self.y[train], groups, np.random.default_rng([self.seed, 3, *task]))
            for method in methods
        ]
        return [(rule.log_odds(unseen[:, rule.columns]), rule.selected) for rule in rules]

    def _pooled_curve(self, evidence: np.ndarray, level: float) -> np.ndarray:
        """Pool the folds, less each one's prior log odds, so that empty rules tie."""
        units = np.arange(len(self.y)) if self.groups is None else self.groups
        y, units = np.resize(self.y, evidence.size), np.resize(units, evidence.size)
        scores = evidence.ravel().round(6)
        return bootstrap_roc(y, scores, seed=self.seed, draws=1000, level=level, groups=units).curve


def _for_folds(method: Method) -> Method:
    return replace(method, brief=True, threads=1) if isinstance(method, Horseshoe) else method
