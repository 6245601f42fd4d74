"""The result of `select`."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayespop.analyses.markers import panel_text
from bayespop.analyses.markers.candidates import Candidates, design_columns
from bayespop.analyses.markers.inputs import Cohort
from bayespop.analyses.markers.pairs import differences
from bayespop.analyses.new_rows import as_rows
from bayespop.analyses.result import Result
from bayespop.errors import InputError, check_number, unknown
from bayespop.estimators.selection.methods import Method, Rule, Shrinkage, logistic
from bayespop.estimators.selection.stepwise import Discriminant
from bayespop.estimators.selection.tuning import Tuned
from bayespop.estimators.selection.validation import Scores, Validation, is_positive
from bayespop.io.store import stored
from bayespop.model.terms.linear import Linear
from bayespop.plots import selection as plots
from bayespop.plots.discrimination import plot_roc
from bayespop.plots.style import forest
from bayespop.posterior.summaries import equal_tailed
from bayespop.reporting.sections import Section

_MOST_LISTED, _MOST_DRAWN, _MOST_NAMED = 30, 20, 12


@stored("marker-choice")
@dataclass(frozen=True, eq=False)
class Choice:
    """What one method chose, and how that fared on the same rows and on unseen ones."""

    name: str
    method: Method
    rule: Rule
    apparent: Scores
    certain: int  # how many of the same rows get a probability of as good as 0 or 1
    validation: Validation | None = None

    @classmethod
    def make(
        cls, name: str, method: Method, rows: Candidates, cost_ratio: float, seed: int
    ) -> Self:
        """Apply the method to all the rows."""
        rule = method.fit(rows.x, rows.y, rows.groups, np.random.default_rng([seed, 4]))
        log_odds = rule.log_odds(rows.x[:, rule.columns])
        certain = int((np.abs(log_odds) > np.log(1e6)).sum())
        return cls(name, method, rule, Scores.of(rows.y, log_odds, cost_ratio), certain)


@stored("panel")
@dataclass(frozen=True, eq=False)
class Panel(Result):
    """The markers that one or more methods chose.

    Whatever describes one panel describes the first method's; ``panel["lasso"]`` gives another's.
    """

    choices: tuple[Choice, ...]
    design: Linear
    spread: np.ndarray  # each marker's standard deviation
    cohort: Cohort
    cost_ratio: float
    level: float
    index: pd.Index | None
    legend: tuple[str, ...] = ()  # the markers named in any method's path, so that colours agree

    def __getitem__(self, method: str) -> Self:
        if method not in self.methods:
            raise unknown("method", method, self.methods)
        choice = self.choices[self.methods.index(method)]
        return replace(self, choices=(choice,), legend=self._legend)

    @property
    def title(self) -> str:
        return f"Marker selection for {self.cohort.outcome}"

    @property
    def methods(self) -> list[str]:
        """The methods that were run."""
        return [choice.name for choice in self.choices]

    @property
    def markers(self) -> pd.Index:
        """Every candidate. A factor gives one for each level after its first."""
        return pd.Index(self.design.names[1:], name="marker")

    @property
    def selected(self) -> list[str]:
        """The chosen markers, in the formula's order."""
        return list(self.markers[self._rule.selected])

    @property
    def coefficients(self) -> pd.Series:
        """The intercept and each marker's log odds ratio per unit, zero where it is left out."""
        values = np.zeros(len(self.spread) + 1)
        values[np.r_[0, self._rule.columns + 1]] = self._rule.coefficients[0]
        if isinstance(self._rule.evidence, Shrinkage):
            values = self._rule.evidence.table[0, :-1]
        return pd.Series(values, self.design.names, name="coefficient")

    @property
    def frequency(self) -> pd.Series:
        """The share of the validation's training sets in which each marker was selected."""
        return pd.Series(self._validations()[0].frequency, self.markers, name="frequency")

    @property
    def penalty(self) -> float:
        """The penalty of SCAD or the lasso."""
        tuned = self._evidence(Tuned, "a penalty", "scad and lasso")
        return float(tuned.path.penalties[tuned.best])

    @property
    def path(self) -> pd.DataFrame:
        """The coefficients of SCAD or the lasso, with a row for each penalty."""
        path = self._evidence(Tuned, "a path", "scad and lasso").path
        values = np.zeros((len(path.penalties), len(self.spread) + 1))
        values[:, np.r_[0, path.columns + 1]] = path.coefficients
        return pd.DataFrame(values, pd.Index(path.penalties, name="penalty"), self.design.names)

    @property
    def steps(self) -> pd.DataFrame:
        """The steps of stepwise LDA, with Wilks's lambda after each and its F test."""
        steps, markers = self._evidence(Discriminant, "steps", "slda").steps, self.markers
        rows = [
            (markers[j], "enter" if entered else "remove", *rest) for j, entered, *rest in steps
        ]
        index = pd.RangeIndex(1, len(rows) + 1, name="step")
        return pd.DataFrame(rows, index, ["marker", "action", "wilks_lambda", "f", "p"])

    @property
    def posterior(self) -> pd.DataFrame:
        """The horseshoe's posterior of every coefficient, and of its global scale."""
        found = self._evidence(Shrinkage, "a posterior", "horseshoe")
        assert found.diagnostics is not None
        names = pd.Index([*self.design.names, "global scale"], name="marker")
        table = pd.DataFrame(found.table.T, names, ["mean", "sd", "lower", "upper"])
        return table.assign(ess=found.diagnostics.bulk, rhat=found.diagnostics.rhat)

    @property
    def held_out(self) -> pd.DataFrame:
        """Each row's probability from the fits that left it out, averaged over the repeats."""
        scores = [validation.log_odds for validation in self._validations()]
        chances = [logistic(each).mean(axis=0) for each in scores if each is not None]
        if not chances:
            raise InputError("This panel holds no rows. Save it with include_data=True.")
        return pd.DataFrame(np.column_stack(chances), self.index, self.methods)

    def summary(self) -> pd.DataFrame:
        """A row for each marker, the selected first.

        `standardised` is the log odds ratio per standard deviation. Of more than 30 candidates,
        only the selected and the next most often chosen are listed. With several methods, there
        is a row for each method and each marker that any of them selected.
        """
        if len(self.choices) > 1:
            shown = self._ranked(1)
            tables = {name: self[name]._by_marker().iloc[shown] for name in self.methods}
            return pd.concat(tables, names=["method"])
        table = self._by_marker()
        if isinstance(self._rule.evidence, Shrinkage):
            table = self.posterior.iloc[1:-1].join(table.drop(columns="coefficient"))
        return table.iloc[self._ranked(_MOST_LISTED)]

    def performance(self) -> pd.DataFrame:
        """A row for each method: its held-out figures, then the apparent ones, which flatter it."""
        rows = []
        for choice in self.choices:
            row: dict[str, float] = {"markers": len(choice.rule.selected)}
            if (held := choice.validation) is not None:
                lower, upper = held.auc.final_interval(choice.apparent.auc, self.level)
                row |= {"auc": held.auc.estimate, "auc_lower": lower, "auc_upper": upper}
                row |= asdict(held.scores)
            rows.append(row | {f"apparent_{k}": v for k, v in asdict(choice.apparent).items()})
        return pd.DataFrame(rows, pd.Index(self.methods, name="method"))

    def compare(self, *methods: str) -> pd.DataFrame:
        """Paired differences in held-out AUC between the methods, by default all of them."""
        areas = [(each.auc.estimate, each.auc.regularised) for each in self._validations()]
        return differences(
            dict(zip(self.methods, areas, strict=True)), methods, "method", self.level
        )

    def predict(self, data: Any, *, cost_ratio: float | None = None) -> pd.DataFrame:
        """Each row's `probability` of the event, and whether to call it `positive`.

        Parameters
        ----------
        data
            A table, or one row, with the selected markers. The horseshoe needs all the
            candidates, and adds `probability_lower` and `probability_upper`.
        cost_ratio
            How many false alarms a missed event costs. By default, as given to `select`.
        """
        given = self.cost_ratio if cost_ratio is None else cost_ratio
        cost = check_number(given, "cost_ratio", above=0)
        table = as_rows(data, self.design.columns)
        values = design_columns(self.design, self._rule.columns + 1, table)
        log_odds = self._rule.log_odds(values)
        columns = {"probability": logistic(log_odds)}
        if isinstance(self._rule.evidence, Shrinkage):
            ends = [equal_tailed(block, self.level) for block in self._rule.draws(values)]
            columns["probability_lower"], columns["probability_upper"] = logistic(np.hstack(ends))
        return pd.DataFrame({**columns, "positive": is_positive(log_odds, cost)}, table.index)

    def plot(self, ax: Any = None) -> Any:
        """How often each marker is selected; or without validation, the coefficients."""
        if self.choices[0].validation is None:
            return self.plot_coefficients(ax)
        shown = self._ranked(_MOST_DRAWN)[: 2 * _MOST_DRAWN]
        tables = {name: self[name]._by_marker().iloc[shown] for name in self.methods}
        both = pd.concat(tables, axis="columns").swaplevel(axis="columns")
        return plots.plot_shares(both["frequency"], both["selected"], ax)

    def plot_coefficients(self, ax: Any = None) -> Any:
        """Log odds ratios per standard deviation, with the horseshoe's intervals."""
        shown = self[self.methods[0]]._ranked(_MOST_DRAWN)[: 2 * _MOST_DRAWN]
        values = np.tile(self.coefficients, (3, 1))
        if isinstance(self._rule.evidence, Shrinkage):
            values = self._rule.evidence.table[[0, 2, 3]]
        centre, lower, upper = values[:, shown + 1] * self.spread[shown]
        ax = forest(list(self.markers[shown]), centre, lower, upper, ax=ax)
        ax.set_xlabel("Log odds ratio per SD")
        return ax

    def plot_roc(self, ax: Any = None) -> Any:
        """Each method's ROC curve on held-out rows."""
        pairs = zip(self.methods, self._validations(), strict=True)
        return plot_roc({f"{name} (AUC {v.auc.estimate:.2f})": v.curve for name, v in pairs}, ax)

    def plot_path(self, ax: Any = None) -> Any:
        """The standardised coefficients of SCAD or the lasso as the penalty falls."""
        path = self.path.iloc[:, 1:] * self.spread
        named = self._named(self._rule)
        return plots.plot_path(path.loc[:, path.any()], self.penalty, named, self._legend, ax)

    def plot_tuning(self, ax: Any = None) -> Any:
        """The criterion by which SCAD or the lasso chose its penalty."""
        tuned = self._evidence(Tuned, "a penalty", "scad and lasso")
        name = panel_text.criterion(self.choices[0])
        if name is None:
            raise InputError("The penalty was fixed, so there is no tuning to plot.")
        criterion = pd.Series(tuned.criterion, tuned.path.penalties, name=name)
        return plots.plot_tuning(criterion, tuned.error, self.penalty, ax)

    def finding(self) -> str:
        return panel_text.finding(self)

    def warnings(self) -> list[str]:
        return panel_text.warnings(self)

    def sections(self) -> list[Section]:
        return panel_text.sections(self)

    def without_rows(self) -> Self:
        choices = tuple(
            replace(each, validation=each.validation and replace(each.validation, log_odds=None))
            for each in self.choices
        )
        return replace(self, choices=choices, index=None)

    @property
    def _rule(self) -> Rule:
        return self.choices[0].rule

    @cached_property
    def _legend(self) -> tuple[str, ...]:
        rules = [each.rule for each in self.choices if isinstance(each.rule.evidence, Tuned)]
        return self.legend or tuple(dict.fromkeys(n for rule in rules for n in self._named(rule)))

    def _named(self, rule: Rule) -> list[str]:
        """The markers with the largest standardised coefficients under a penalised rule."""
        sizes = np.abs(rule.coefficients[0][1:]) * self.spread[rule.columns]
        largest = np.argsort(-sizes)[: min(np.count_nonzero(sizes), _MOST_NAMED)]
        return list(self.markers[rule.columns[largest]])

    def _evidence[Evidence](self, kind: type[Evidence], what: str, owners: str) -> Evidence:
        if not isinstance(self._rule.evidence, kind):
            raise InputError(f"{self.methods[0]} does not give {what}. That comes from {owners}.")
        return self._rule.evidence

    def _validations(self) -> list[Validation]:
        found = [choice.validation for choice in self.choices if choice.validation]
        if not found:
            raise InputError("This panel was not validated. Run select with validate=True.")
        return found

    def _by_marker(self) -> pd.DataFrame:
        slopes = self.coefficients.to_numpy()[1:]
        selected = np.isin(np.arange(len(slopes)), self._rule.selected)
        columns = {
            "coefficient": slopes,
            "standardised": slopes * self.spread,
            "selected": selected,
        }
        table = pd.DataFrame(columns, self.markers)
        return table.assign(frequency=self.frequency) if self.choices[0].validation else table

    def _ranked(self, most: int) -> np.ndarray:
        """The positions of every selected marker, then of those most often chosen, up to `most`."""
        tables = [self[name]._by_marker() for name in self.methods]
        selected = np.any([table["selected"] for table in tables], axis=0)
        often = np.mean([table.get("frequency", table["selected"]) for table in tables], axis=0)
        order = np.lexsort((-tables[0]["standardised"].abs(), -often, ~selected))
        if len(order) <= most:
            return order
        relevant = (often > 0) | (tables[0]["standardised"] != 0)
        return order[: max(selected.sum(), min(relevant.sum(), most), 1)]
