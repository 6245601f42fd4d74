"""What a marker panel says of itself: its finding, its warnings and its report."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from bayespop.analyses.markers.curves import INTERVALS
from bayespop.estimators.selection.methods import Horseshoe, Penalised, Shrinkage, Stepwise
from bayespop.estimators.selection.stepwise import Discriminant
from bayespop.estimators.selection.tuning import CRITERIA, Tuned
from bayespop.reporting.numbers import interval, joined, number
from bayespop.reporting.sections import Block, Figure, Section, Table

if TYPE_CHECKING:
    from bayespop.analyses.markers.panel import Choice, Panel

_TITLES = {
    "scad": "SCAD",
    "lasso": "The lasso",
    "slda": "Stepwise LDA",
    "horseshoe": "The horseshoe",
}
_MEASURES = ["auc", "accuracy", "sensitivity", "specificity", "brier"]


def finding(panel: Panel) -> str:
    """A paragraph for each method, with its held-out figures before its apparent ones."""
    lines = []
    for choice in panel.choices:
        line = f"{_TITLES[choice.name]} {_chosen(panel[choice.name])}."
        if (held := choice.validation) is not None:
            ends = held.auc.final_interval(choice.apparent.auc, panel.level)
            area = interval(held.auc.estimate, *ends, panel.level)
            line += (
                f" On held-out rows its AUC is {area} and its accuracy {held.scores.accuracy:.0%}"
            )
            line += f" (apparent: {choice.apparent.auc:.3f} and {choice.apparent.accuracy:.0%})."
        else:
            line += f" Its apparent AUC is {choice.apparent.auc:.3f}."
        lines.append(line)
    return "\n".join([*lines, f"There are {panel.cohort.describe()}."])


def warnings(panel: Panel) -> list[str]:
    """Reasons to doubt the panels."""
    notes = [*panel.cohort.warnings(), *unconverged(panel)]
    if constant := list(panel.markers[panel.spread == 0]):
        notes.append(f"Constant markers cannot be selected: {joined(constant, limit=5)}.")
    if panel.choices[0].validation is None:
        notes.append("Nothing was validated, so every figure is optimistic.")
    for choice in panel.choices:
        notes += [f"{_TITLES[choice.name]} {doubt}" for doubt in _doubts(panel, choice)]
    return notes


def unconverged(panel: Panel) -> list[str]:
    """A warning if the horseshoe's chains stopped at their limit."""
    found = [each.rule.evidence for each in panel.choices]
    return [
        f"The horseshoe's chains have not converged: the least ESS is "
        f"{min(checks.bulk.min(), checks.tail.min()):.0f} and the largest R-hat "
        f"{checks.rhat.max():.3f}. Treat its intervals as rough."
        for checks in (each.diagnostics for each in found if isinstance(each, Shrinkage))
        if checks is not None and checks.shortfall.max() > 1
    ]


def criterion(choice: Choice) -> str | None:
    """The name of what chose the penalty, if anything did."""
    tuning = choice.method.tuning if isinstance(choice.method, Penalised) else None
    if not isinstance(tuning, str):
        return None
    return "Held-out deviance per row" if tuning.startswith("cv") else tuning.upper()


def sections(panel: Panel) -> list[Section]:
    """Held-out figures, then stability, then each panel, then the methods."""
    validated = panel.choices[0].validation is not None
    found = [Section("Accuracy", _accuracy(panel, validated))]
    if validated:
        caption = "How often each marker was selected when some rows were left out."
        found.append(Section("Stability", [Figure(panel.plot, caption)]))
    found += [Section(_TITLES[name], _details(panel[name])) for name in panel.methods]
    methods = [_method(panel, choice) for choice in panel.choices]
    return [*found, Section("Methods", [*methods, *([_validation(panel)] if validated else [])])]


def _chosen(panel: Panel) -> str:
    if selected := panel.selected:
        names = joined(selected, limit=8)
        return f"selects {len(selected):,} of {len(panel.spread):,} markers: {names}"
    if not isinstance(panel.choices[0].method, Horseshoe):
        return "selects no marker"
    leaders = panel.summary()["standardised"].abs().nlargest(3).index
    return f"is sure of no single marker, and gives most weight to {joined(list(leaders))}"


def _doubts(panel: Panel, choice: Choice) -> list[str]:
    evidence, chosen, held = choice.rule.evidence, choice.rule.selected, choice.validation
    doubts = []
    if choice.apparent.auc == 1 and not isinstance(evidence, Shrinkage):
        doubts.append(
            "separates the classes in these rows, so the data do not bound its coefficients and "
            "its probabilities may be too extreme. The horseshoe's prior tempers them."
        )
    elif choice.certain > panel.cohort.rows / 50 and isinstance(evidence, Tuned):
        doubts.append(
            f"puts {choice.certain:,} of the rows within a millionth of certainty. If that is "
            "because a level holds only one class, the size of its coefficient means nothing."
        )
    if isinstance(evidence, Discriminant) and evidence.capped:
        doubts.append("stopped at its limit of one marker for every three rows. Lower enter=.")
    if held is not None and len(chosen):
        if held.auc.interval(panel.level)[0] <= 0.5:
            doubts.append("is not clearly better than chance on held-out rows.")
        elif fickle := list(panel.markers[chosen[held.frequency[chosen] < 0.5]]):
            doubts.append(f"selects {joined(fickle, limit=5)} in under half of the training sets.")
    return doubts


def _accuracy(panel: Panel, validated: bool) -> list[Block]:
    table = panel.performance()
    parts = {"apparent": table[[f"apparent_{m}" for m in _MEASURES]].set_axis(_MEASURES, axis=1)}
    if validated:
        parts = {"held-out": table[_MEASURES], **parts}
    both = pd.concat(parts, names=["rows"]).swaplevel().loc[panel.methods]
    threshold = number(1 / (1 + panel.cost_ratio), 2)
    caption = (
        f"A row is called positive above a probability of {threshold}. Apparent figures come from "
        "the rows that chose the markers, and flatter them. A lower Brier score is better."
    )
    blocks: list[Block] = [Table(both, caption)]
    if validated:
        caption = "ROC curves of the held-out rows, pooled over folds. AUCs are within folds."
        blocks.append(Figure(panel.plot_roc, caption))
    if validated and len(panel.choices) > 1:
        blocks.append(Table(panel.compare(), "Paired differences in held-out AUC."))
    return blocks


def _details(panel: Panel) -> list[Block]:
    choice, table = panel.choices[0], panel.summary()
    sampled = isinstance(choice.method, Horseshoe)
    caption = (
        f"Log odds ratios per unit and, standardised, per SD. The intercept is "
        f"{number(panel.coefficients.iloc[0], 4)}."
    )
    table = table if sampled else table[table["selected"]].drop(columns="selected")
    blocks: list[Block] = [Table(table, caption) if len(table) else "No marker was selected."]
    if sampled:
        caption = f"Posterior means with {panel.level:.0%} intervals."
        blocks.append(Figure(panel.plot_coefficients, caption))
    if isinstance(choice.method, Stepwise) and len(panel.steps):
        blocks.append(Table(panel.steps, "The steps. Their p-values do not allow for the search."))
    if isinstance(choice.method, Penalised):
        blocks.append(Figure(panel.plot_path, "Coefficients as the penalty falls."))
    if criterion(choice):
        blocks.append(Figure(panel.plot_tuning, "The choice of penalty. Lower is better."))
    return blocks


def _method(panel: Panel, choice: Choice) -> str:
    method, title = choice.method, _TITLES[choice.name]
    if isinstance(method, Stepwise):
        return (
            f"{title} adds the marker that most lowers Wilks's lambda while its p-value is under "
            f"{method.enter:g}, and removes any whose p-value rises above {method.remove:g}."
        )
    if isinstance(method, Penalised):
        form = (
            "rescaled as by Breheny and Huang (2011)"
            if method.shape.rescaled
            else "Fan and Li 2001"
        )
        shape = f" (a = {method.shape.concavity:g}; {form})" if choice.name == "scad" else ""
        tuning = method.tuning
        how = f"chosen by {CRITERIA[tuning]}" if isinstance(tuning, str) else "fixed in advance"
        return (
            f"{title}{shape} penalises a logistic regression on standardised markers. Its penalty, "
            f"{number(panel[choice.name].penalty)}, was {how}."
        )
    table = panel[choice.name].posterior
    return (
        f"{title} is the regularised prior of Piironen and Vehtari (2017) on a logistic regression "
        f"with standardised markers. A marker counts as selected if its {panel.level:.0%} interval "
        f"excludes zero, but predictions use them all. Over four chains the least bulk ESS is "
        f"{table['ess'].min():,.0f} and the largest R-hat {table['rhat'].max():.3f}."
    )


def _validation(panel: Panel) -> str:
    settings = panel.provenance.settings
    times = "once" if settings["repeats"] == 1 else f"{settings['repeats']} times"
    whole = ", each subject within one fold" if panel.cohort.subjects else ""
    return (
        f"The rows were dealt {times} into {settings['folds']} stratified folds{whole}. Scaling, "
        "tuning and selection were repeated without each fold, and the AUC compares rows only "
        f"within a fold. {INTERVALS} The upper limit is then raised towards that of the apparent "
        "AUC, because the final panel learns from more rows than any fold's."
    )
