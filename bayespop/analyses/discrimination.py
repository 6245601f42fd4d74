"""Judge markers by their ROC curves."""

from collections.abc import Mapping
from dataclasses import astuple
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayespop.analyses.markers.curves import Roc
from bayespop.analyses.markers.inputs import Cohort, subject_codes, with_subjects
from bayespop.analyses.result import Provenance
from bayespop.errors import InputError, check_count, check_number, unknown
from bayespop.estimators.bootstrap import bootstrap_roc
from bayespop.io.columns import align, as_frame, binary, column, numeric, require_complete
from bayespop.posterior.summaries import tail_probabilities
from bayespop.running.tasks import map_tasks, resolve_seed

MAX_DRAWS = 100_000
MAX_KEPT = 50_000_000  # draws times markers
_DIRECTIONS = ("higher", "lower")


def roc(
    outcome: Any,
    markers: Any,
    *,
    event: object = None,
    direction: str | Mapping[str, str] = "higher",
    groups: Any = None,
    threshold: float = 0.7,
    min_specificity: float = 0.8,
    min_sensitivity: float | None = None,
    cost_ratio: float | None = None,
    prevalence: float | None = None,
    level: float = 0.95,
    draws: int | None = None,
    drop_missing: bool = False,
    seed: int | None = None,
    threads: int | None = None,
) -> Roc:
    """Estimate ROC curves, their areas and their cut-offs by the Bayesian bootstrap.

    Parameters
    ----------
    outcome
        A two-valued outcome for each row.
    markers
        One marker, or a table or dict of them. A model's held-out predictions are a marker too.
        Pandas inputs are matched on their index, and ordered categories count by their order.
    event
        Which value is the event. Needed unless the outcome is 0/1 or boolean.
    direction
        Whether ``"higher"`` or ``"lower"`` values point to the event, or a dict for the markers
        that are not ``"higher"``. It is never inferred, which would flatter useless markers.
    groups
        Each row's subject, or the name of its column in `markers`, if subjects repeat.
    threshold
        The summary gives the probability that the AUC exceeds this.
    min_specificity, min_sensitivity
        Partial areas cover the part of the curve above each of these.
    cost_ratio, prevalence
        How many false alarms a missed event costs, and the event's share where the marker will be
        used (by default, its share here). Either adds the cut-off of least expected cost.
    level
        The probability within each interval.
    draws
        By default 5,000, falling to 1,000 as rows times markers grow.
    drop_missing
        Leave out, and count, rows that lack any value. By default they are an error.
    seed, threads
        The seed fixes the draws, for any number of threads.

    Returns
    -------
    Roc
        With `summary`, `auc`, `curve`, `partial_auc`, `cutoffs`, `compare` and `plot`.

    Examples
    --------
    >>> rats = bp.examples.fibrosis()
    >>> bp.roc(rats["fibrosis"], rats[["Hyp", "LN", "HA"]], seed=1).compare()
    """
    tail_probabilities(level)
    seed = resolve_seed(seed)
    threshold = check_number(threshold, "threshold", above=0, below=1)
    check_number(min_specificity, "min_specificity", above=0, below=1)
    if min_sensitivity is not None:
        check_number(min_sensitivity, "min_sensitivity", above=0, below=1)
    y, table, subjects, cohort = _rows(outcome, markers, event, groups, drop_missing)
    if draws is None:
        draws = int(np.clip(50_000 // table.size, 1, 5)) * 1000
    check_count("draws", draws, 100, min(MAX_DRAWS, max(MAX_KEPT // table.shape[1], 1000)))
    reversed_markers = _reversed(direction, table)
    slopes = (1.0, *_cost_slope(cost_ratio, prevalence, float(y.mean())))
    scores = {name: _scores(values) for name, values in table.items()}

    def judge(item: tuple[int, str]) -> tuple[Any, ...]:
        stream, name = item
        score = -scores[name] if name in reversed_markers else scores[name]
        run = partial(
            bootstrap_roc, seed=seed, draws=draws, level=level, groups=subjects, stream=stream
        )
        found = run(y, score, max_fpr=1 - min_specificity, slopes=slopes)
        area, parts = found.auc, [found.partial]
        if min_sensitivity:  # swapping the classes and the direction makes it a specificity
            parts.append(run(1 - y, -score, max_fpr=1 - min_sensitivity).partial)
        estimate, cuts = (area.estimate, *area.interval(level)), list(map(astuple, found.cutoffs))
        return estimate, area.classical, area.regularised, parts, found.curve, cuts

    judged = map_tasks(judge, enumerate(scores), threads=threads, label="Bootstrapping")
    estimates, classical, regularised, parts, bands, cuts = map(np.array, zip(*judged, strict=True))
    return Roc(
        tuple(scores),
        np.array([name in reversed_markers for name in scores]),
        estimates,
        classical,
        regularised,
        parts,
        bands,
        cuts,
        cohort,
        level,
        threshold,
        min_specificity,
        min_sensitivity,
        provenance=Provenance.record(
            seed, draws=draws, cost_ratio=cost_ratio, prevalence=prevalence
        ),
    )


def _rows(
    outcome: Any, markers: Any, event: object, groups: Any, drop: bool
) -> tuple[np.ndarray, pd.DataFrame, np.ndarray | None, Cohort]:
    """The outcome, markers and subjects of the complete rows."""
    if isinstance(markers, Mapping) and markers:
        outcome, *each = align(outcome, *markers.values())
        markers = pd.DataFrame(dict(zip(markers, each, strict=True)))
    if np.ndim(outcome) != 1 or np.ndim(markers) not in (1, 2):
        raise InputError(
            "Give the outcome's values and then the markers', as in roc(data['died'], data['crp'])."
        )
    outcome, markers = align(outcome, markers)
    if isinstance(markers, pd.Series):
        markers = markers.to_frame("marker" if markers.name is None else markers.name)
    table, subject = with_subjects(as_frame(markers), groups)
    names = [name for name in table.columns if name != subject]
    if not names:
        raise InputError("There are no markers. Give at least one column.")
    title = "outcome" if outcome.name is None else str(outcome.name)
    key = f"{title} (the outcome)" if title in table.columns else title
    rows = require_complete(pd.concat([outcome.rename(key), table], axis="columns"), drop=drop)
    y, label = binary(rows[key].rename(title), event)
    subjects = subject_codes(rows, subject)
    return y, rows[names], subjects, Cohort.of(title, label, y, subjects, len(table))


def _scores(marker: pd.Series) -> np.ndarray:
    """A marker's numbers. Ordered categories count 1, 2, ... unless they are rising numbers."""
    if isinstance(marker.dtype, pd.CategoricalDtype) and marker.dtype.ordered:
        values = pd.to_numeric(marker.cat.categories.to_numpy(object), errors="coerce")
        rising = (np.diff(values) > 0).all()
        return np.asarray(values if rising else np.arange(len(values)) + 1, float)[marker.cat.codes]
    return numeric(marker)


def _reversed(direction: str | Mapping[str, str], table: pd.DataFrame) -> set[str]:
    """The markers whose lower values point to the event."""
    chosen = direction if isinstance(direction, Mapping) else dict.fromkeys(table, direction)
    for value in chosen.values():
        if value not in _DIRECTIONS:
            raise unknown("direction", value, _DIRECTIONS)
    lower = {str(column(table, name).name): value == "lower" for name, value in chosen.items()}
    return set(filter(lower.get, lower))


def _cost_slope(cost_ratio: float | None, prevalence: float | None, share: float) -> list[float]:
    """The slope of the curve where the expected cost is least, if that was asked for."""
    if cost_ratio is None and prevalence is None:
        return []
    if prevalence is not None:
        share = check_number(prevalence, "prevalence", above=0, below=1)
    cost = 1 if cost_ratio is None else check_number(cost_ratio, "cost_ratio", above=0)
    return [(1 - share) / share / cost]
