"""One outcome's sensitivity analysis as its users see it: words, figures and report."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from bayespop.analyses.drivers.effects import Effects
from bayespop.analyses.populations import Names, describe_counts
from bayespop.io.columns import is_telling
from bayespop.io.store import stored
from bayespop.plots import drivers as plots
from bayespop.reporting.numbers import counted, interval, joined, number
from bayespop.reporting.sections import Block, Facts, Figure, Section, Table

_SHOWN = 5  # factors in a figure that cannot hold them all
_FEW_EVENTS = 10
_POOR = {"auc": 0.7, "r2": 0.7}


@stored("sensitivity")
@dataclass(frozen=True, eq=False)
class Sensitivity(Effects):
    """Which factors drive one outcome, as `bayespop.sensitivity` returns it.

    Effects
        `summary`, `ranks`, `curves`, `thresholds`, `baseline`, `predict` and `groups`, and the
        figures `plot`, `plot_ranks`, `plot_curves` and `plot_groups`.
    Checks
        `held_out`, `calibration` and `settling`, and the figures `plot_roc`, `plot_calibration`
        and `plot_settling`.

    Attributes
    ----------
    fit : Fit
        The regression on z-scores that lies beneath.
    cells, events : int
        The cells that were analysed, and those among them with the event.
    left_out : dict
        The failed cells, counted by their status.
    separated : bool
        Whether a plane was found that parts the cells with the event from all the others.
    """

    @property
    def title(self) -> str:
        return f"Sensitivity of {self.modelled} to {counted(len(self.space.names), 'factor')}"

    @property
    def modelled(self) -> str:
        """The outcome on the scale that was modelled, such as "log apd90"."""
        if is_telling(self.event):
            return f"{self.outcome} = {self.event}"
        return f"log {self.outcome}" if self.logged else self.outcome

    def finding(self) -> str:
        events = (
            f"{self.events:,} of {self.cells:,} cells have the event. " if self.logistic else ""
        )
        sentences = [events + self.drivers()]
        mean, _, lower, upper = self.baseline()
        subject = "probability" if self.logistic else self.outcome
        sentences.append(f"The baseline cell's fitted {subject} is {interval(mean, lower, upper)}.")
        if self.validation is not None:
            name = "auc" if self.logistic else "r2"
            sentences.append(f"The held-out {name.upper()} is {self.validation.scores[name]:.3f}.")
        return " ".join(sentences)

    def drivers(self) -> str:
        """A sentence on the leading factors whose intervals exclude zero."""
        table = self.summary()
        sure = table["median"][table["lower"] * table["upper"] > 0]
        leading = sure[sure.abs() > sure.abs().max() / 10].head(4)
        subject = "The risk" if self.logistic else f"The value of {self.outcome}"
        if leading.empty:
            return f"{subject} depends clearly on none of the factors."
        clauses = [
            f"{verb} most with {joined(list(leading.index[chosen]))}"
            for verb, chosen in (("rises", leading > 0), ("falls", leading < 0))
            if chosen.any()
        ]
        return f"{subject} {', and '.join(clauses)}."

    def warnings(self) -> list[str]:
        found, draws = [], self.fit.draws
        if not draws.converged:
            checks = draws.diagnostics
            diverged = f", and {draws.divergences:,} transitions diverged" * bool(draws.divergences)
            found.append(
                "Sampling has not converged: the least effective sample size is "
                f"{np.nanmin([checks.bulk, checks.tail]):.0f} and the largest R-hat "
                f"{np.nanmax(checks.rhat):.3f}{diverged}. Ask for more draws, or leave out "
                "factors that nearly repeat others."
            )
        if self.left_out:
            found.append(
                f"{sum(self.left_out.values()):,} cells failed or have no value, and were "
                f"left out ({describe_counts(self.left_out)}). The results describe the others."
            )
        if self.separated:
            found.append(
                "The factors separate the two groups completely. The data fix the coefficients' "
                "signs, ratios and ranking, but the prior sets their overall size: read the "
                "columns median and direction."
            )
        if (
            self.events is not None
            and (rarer := min(self.events, self.cells - self.events)) < _FEW_EVENTS
        ):
            found.append(f"The rarer outcome has only {rarer} cells. Simulate more cells.")
        for name, score in (self.validation.scores if self.validation else {}).items():
            if score < _POOR.get(name, -np.inf):
                found.append(
                    f"The held-out {name.upper()} is only {score:.2f}, so the "
                    "coefficients miss much: noise, curved effects, or rows out of order."
                )
        return found

    def plot(self, ax: Any = None, *, level: float = 0.95) -> Any:
        """Draw each coefficient's median and interval, the most influential at the top."""
        unit = "Log odds of" if self.logistic else "SDs of"
        per = "log factor" if self.space.logged.all() else "factor"
        label = f"{unit} {self.modelled} per SD of the {per}"
        return plots.plot_coefficients(self.summary(level), label, ax)

    def plot_ranks(self, ax: Any = None) -> Any:
        """Draw the probability of each rank, for the leading twenty factors and ranks."""
        return plots.plot_ranks(self.ranks().iloc[:20, :20], ax)

    def plot_curves(self, parameters: Names = None, ax: Any = None, **options: Any) -> Any:
        """Draw `curves` for some factors, by default the leading five. Dots mark extrapolation."""
        names = self._scalable(parameters)[: _SHOWN if parameters is None else None]
        label = f"Probability of {self.modelled}" if self.logistic else self.outcome
        return plots.plot_curves(self.curves(names, **options), label, ax)

    def plot_groups(self, parameters: Names = None, ax: Any = None) -> Any:
        """Draw notched box plots of some factors, by default the leading five, in both groups."""
        table = self.groups().loc[self._named(parameters, _SHOWN)]
        label = "Scale factor" if self.space.relative else "Value"
        return plots.plot_groups(table, self.modelled, label, ax)

    def plot_settling(self, ax: Any = None) -> Any:
        """Draw the direction of the coefficients against the number of cells."""
        directions = self.settling()["direction"].unstack()[self.ranking]
        return plots.plot_settling(directions, _SHOWN, ax)

    def plot_roc(self, ax: Any = None) -> Any:
        """Draw the held-out ROC curve within its band."""
        from bayespop.plots.discrimination import plot_roc

        self._require_yes_no("plot_roc")
        found = self._validation
        assert found.roc is not None
        return plot_roc({f"held out, AUC {found.scores['auc']:.3f}": found.roc}, ax=ax)

    def plot_calibration(self, ax: Any = None) -> Any:
        """Draw `calibration`: what was observed against what was predicted for held-out cells."""
        label = "probability" if self.logistic else self.modelled
        return plots.plot_calibration(self.calibration(), label, ax)

    def without_rows(self) -> Self:
        return replace(self, fit=self.fit.without_rows())

    def with_rows(self) -> Self:
        return replace(self, fit=self.fit.with_rows())

    def sections(self) -> list[Section]:
        effects: list[Block] = [
            Figure(self.plot, "Posterior medians and 95% intervals. Grey intervals include zero."),
            Table(self.summary(), "The coefficients of the z-scored factors."),
            Figure(self.plot_ranks, "The probability of each rank, by the size of the effect."),
        ]
        sections = {
            "Effects": effects,
            "One factor at a time": self._curve_blocks() if self.space.logged.any() else [],
            "The two groups": self._group_blocks() if self.logistic else [],
            "Checks": self._check_blocks(),
            "Methods": self.methods(),
        }
        return [Section(title, blocks) for title, blocks in sections.items() if blocks]

    def _curve_blocks(self) -> list[Block]:
        caption = "With the other factors at baseline; 95% bands. Dotted beyond the population."
        blocks: list[Block] = [Figure(self.plot_curves, caption)]
        if self.logistic and len(table := self.thresholds().dropna()):
            caption = (
                "The percentage change that takes the baseline cell to 50% risk, for each factor "
                "whose effect has a clear sign."
            )
            blocks.append(Table(table, caption))
        return blocks

    def _group_blocks(self) -> list[Block]:
        table = self.groups().loc[self.ranking[:_SHOWN]].drop(columns=["q1", "q3", "low", "high"])
        if table["median"].isna().any():
            return []
        shown = "{:.4f}".format if self.space.relative else partial(number, digits=4)
        return [
            Figure(self.plot_groups, "Where two notches do not overlap, the medians differ."),
            Table(
                table,
                "These compare one factor at a time, so a factor can matter and not differ here.",
                shown,
            ),
        ]

    def _check_blocks(self) -> list[Block]:
        blocks: list[Block] = []
        if self.validation is not None:
            folds = f"{self.validation.folds}-fold cross-validation."
            blocks.append(Table(self.held_out().to_frame().T, folds))
            if self.logistic:
                blocks.append(Figure(self.plot_roc, "The held-out ROC curve, with its 95% band."))
            bars = "95% intervals" if self.logistic else "one SD either side"
            caption = f"Held-out cells, grouped by their prediction. Bars show {bars}."
            blocks.append(Figure(self.plot_calibration, caption))
        if self.directions is not None and len(self.directions) > 1:
            caption = (
                "Refits to nested random subsets. Flat lines mean that the ranking has settled."
            )
            blocks.append(Figure(self.plot_settling, caption))
        return blocks

    def methods(self) -> list[Block]:
        """The model, priors and convergence, as a report states them."""
        kind = "logistic" if self.logistic else "linear"
        response = self.modelled if self.logistic else f"the z-score of {self.modelled}"
        unlogged = np.array(self.space.names)[~self.space.logged].tolist()
        but = f" ({joined(unlogged)} not logged)" if unlogged else ""
        baseline = "scale factors of 1" if self.space.relative else "the population's means"
        found = self.fit.draws.diagnostics
        return [
            f"Bayesian {kind} regression of {response} on the z-scores of the log factors{but}, "
            f"after Morotti and Grandi (2017). The baseline cell has {baseline}.",
            Facts(
                {
                    "Cells": f"{self.cells:,}",
                    **{f"Prior, {name}": text for name, text in self.fit.structure.priors},
                    "Smallest ESS": f"{np.nanmin(found.bulk):,.0f}",
                    "Largest R-hat": f"{np.nanmax(found.rhat):.3f}",
                }
            ),
        ]
