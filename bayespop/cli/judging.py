"""The `roc` command."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import bayespop as bp
from bayespop.cli.common import DEFAULT_OUTPUT, DEFAULT_READING, Flag, Output, Reading, Seed, say

Names = Annotated[list[str] | None, Parameter(consume_multiple=True)]


def roc(
    data: Path,
    *,
    outcome: str,
    markers: Annotated[Names, Parameter(alias="--marker")] = None,
    event: str | None = None,
    lower: Names = None,
    groups: str | None = None,
    threshold: float = 0.7,
    min_specificity: float = 0.8,
    min_sensitivity: float | None = None,
    cost_ratio: float | None = None,
    prevalence: float | None = None,
    level: float = 0.95,
    draws: int | None = None,
    drop_missing: Flag = False,
    table: Literal["summary", "cutoffs", "partial", "differences", "curve"] = "summary",
    seed: Seed = None,
    threads: int | None = None,
    reading: Reading = DEFAULT_READING,
    output: Output = DEFAULT_OUTPUT,
) -> None:
    """Judge markers by their ROC curves, with intervals from the Bayesian bootstrap.

    Examples:

        bayespop roc rats.csv --outcome fibrosis --lower Alb --report roc.html

        bayespop roc study.csv --outcome status --event Poor --markers crp il6 --table differences

    Parameters
    ----------
    data
        A table with a row for each sample.
    outcome
        The column of the two-valued outcome.
    markers
        The columns to judge. By default, every numeric one.
    event
        Which value is the event, unless the outcome is 0/1.
    lower
        The markers whose lower values point to the event. For the rest, higher values do.
    groups
        The column of subjects, if they repeat.
    threshold
        Give the probability that the AUC exceeds this.
    min_specificity
        The partial area covers specificities above this.
    min_sensitivity
        Also give the partial area for sensitivities above this.
    cost_ratio
        How many false alarms a missed event costs. Adds the cheapest cut-off.
    prevalence
        The event's share where the marker will be used, for that cut-off.
    level
        The probability within each interval.
    draws
        By default 5,000, or fewer for large tables.
    drop_missing
        Leave out, and count, rows that lack a value.
    table
        Which table to give.
    threads
        By default, one for each core.
    """
    from bayespop.analyses.markers.inputs import measurements
    from bayespop.errors import listing
    from bayespop.io.columns import column

    output.check(data)
    rows = reading.read(data)
    labels, subjects = column(rows, outcome), column(rows, groups) if groups else None
    if not markers:
        others = rows.drop(columns=[each.name for each in (labels, subjects) if each is not None])
        markers = measurements(others)
        if skipped := list(others.columns.difference(markers, sort=False)):
            say(f"Left out labels and identifiers: {listing(skipped)}.")
    result = bp.roc(
        labels,
        rows[[column(rows, name).name for name in dict.fromkeys(markers)]],
        event=event,
        direction=dict.fromkeys(lower or (), "lower"),
        groups=subjects,
        threshold=threshold,
        min_specificity=min_specificity,
        min_sensitivity=min_sensitivity,
        cost_ratio=cost_ratio,
        prevalence=prevalence,
        level=level,
        draws=draws,
        drop_missing=drop_missing,
        seed=seed,
        threads=threads,
    )
    tables = {
        "summary": lambda: None,
        "cutoffs": result.cutoffs,
        "partial": result.partial_auc,
        "differences": result.compare,
        "curve": result.curve,
    }
    output.deliver_with(result, tables[table]())
