"""Choose a panel of markers, and measure how well that choice holds on unseen rows."""

import warnings
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np

from bayespop.analyses.markers.candidates import Candidates
from bayespop.analyses.markers.panel import Choice, Panel
from bayespop.analyses.markers.panel_text import unconverged
from bayespop.analyses.result import Provenance
from bayespop.errors import InputError, check_count, check_number, unknown
from bayespop.estimators.folds import class_sizes
from bayespop.estimators.selection.methods import Horseshoe, Method, Penalised, Stepwise
from bayespop.estimators.selection.paths import LASSO, Shape
from bayespop.estimators.selection.tuning import checked_tuning
from bayespop.estimators.selection.validation import Trial
from bayespop.posterior.summaries import tail_probabilities
from bayespop.reporting.numbers import joined
from bayespop.running.tasks import resolve_seed

LEAST_CLASS = 5
MAX_FOLDS, MAX_REPEATS = 100, 1000
_OPTIONS = {
    "scad": ("tuning", "penalty", "rescaled", "concavity"),
    "lasso": ("tuning", "penalty"),
    "slda": ("enter", "remove"),
    "horseshoe": ("expected",),
}


def select(
    formula: str,
    data: Any,
    method: str | Sequence[str] = "scad",
    *,
    event: object = None,
    groups: Any = None,
    tuning: str | None = None,
    penalty: float | None = None,
    rescaled: bool = False,
    concavity: float = 3.7,
    enter: float = 0.05,
    remove: float = 0.10,
    expected: float | None = None,
    cost_ratio: float = 1.0,
    folds: int = 5,
    repeats: int | None = None,
    validate: bool = True,
    level: float = 0.95,
    drop_missing: bool = False,
    seed: int | None = None,
    threads: int | None = None,
    executor: Executor | None = None,
) -> Panel:
    """Choose the markers that predict a two-valued outcome, and validate the whole procedure.

    Scaling, tuning and selection are all repeated inside stratified folds, so the held-out
    figures allow for the search.

    Parameters
    ----------
    formula, data
        Such as ``"chd ~ ."`` or ``"died ~ log(crp) + age + sex"``, and its table.
    method
        ``"scad"``, ``"lasso"``, ``"slda"`` (stepwise linear discriminant analysis) or
        ``"horseshoe"``. A list, or ``"all"``, compares them on the same folds; the first leads.
    event
        Which value is the event. Needed unless the outcome is 0/1 or boolean.
    groups
        Each row's subject, or the name of its column. A subject stays within one fold.
    tuning, penalty
        How SCAD and the lasso choose their penalty: ``"cv"``, ``"cv1se"``, ``"gcv"``, ``"bic"`` or
        ``"ebic"``. Or a fixed penalty, on the scale of glmnet's and ncvreg's lambda. The default is
        ``"ebic"`` for Fan and Li's SCAD, whose path jumps, and otherwise ``"cv"``.
    rescaled, concavity
        Whether SCAD takes ncvreg's form rather than Fan and Li's, and its constant a.
    enter, remove
        The p-values at which a marker enters and leaves stepwise LDA.
    expected
        The horseshoe's guess at how many markers matter: by default a quarter, and at most five.
    cost_ratio
        How many false alarms a missed event costs. A row is called positive when its probability
        exceeds 1 / (1 + cost_ratio).
    folds, repeats
        The folds of both validation and tuning, and how often validation is repeated: by default
        from ten times for 100 rows to once for 1,000.
    validate
        False skips validation, which leaves only the optimistic, apparent figures.
    level
        The probability within each interval.
    drop_missing
        Leave out, and count, rows that lack any value. By default they are an error.
    seed, threads, executor
        The seed fixes the result, on any threads or `concurrent.futures.Executor`.

    Returns
    -------
    Panel
        With `selected`, `coefficients`, `summary`, `performance`, `predict` and `plot`.

    Examples
    --------
    >>> panel = bp.select("fibrosis ~ .", bp.examples.fibrosis(), ["scad", "lasso"], seed=1)
    >>> panel.selected, panel["lasso"].selected, panel.performance()
    """
    tail_probabilities(level)
    check_count("folds", folds, 3, MAX_FOLDS)
    if repeats is not None:
        check_count("repeats", repeats, 1, MAX_REPEATS)
    cost_ratio, seed = check_number(cost_ratio, "cost_ratio", above=0), resolve_seed(seed)
    scad, rule = Shape(concavity, bool(rescaled)), tuning if penalty is None else penalty
    available: dict[str, Method] = {
        "scad": Penalised(scad, checked_tuning(rule, scad), folds),
        "lasso": Penalised(LASSO, checked_tuning(rule, LASSO), folds),
        "slda": Stepwise(
            check_number(enter, "enter", above=0, below=1),
            check_number(remove, "remove", above=0, below=1),
        ),
        "horseshoe": Horseshoe(expected, level, threads=threads),
    }
    methods = {name: available[name] for name in _names(method, list(available))}
    rows = Candidates.build(formula, data, event, groups, drop_missing)
    x, y = rows.x, rows.y
    if expected is not None:
        check_number(expected, "expected", above=0, below=x.shape[1])
    _refuse_unused(
        list(methods),
        tuning=tuning is not None,
        penalty=penalty is not None,
        rescaled=rescaled,
        concavity=concavity != 3.7,
        enter=enter != 0.05,
        remove=remove != 0.10,
        expected=expected is not None,
    )
    tunings = {each.tuning for each in methods.values() if isinstance(each, Penalised)}
    if validate or tunings & {"cv", "cv1se"}:
        _check_classes(rows)

    choices = [Choice.make(name, each, rows, cost_ratio, seed) for name, each in methods.items()]
    if validate:
        repeats = repeats or _repeats(x, "horseshoe" in methods)
        trial = Trial.plan(x, y, rows.groups, folds, repeats, seed)
        folds = int(trial.folds.max()) + 1
        validations = trial.run(
            list(methods.values()), cost_ratio, level, executor=executor, threads=threads
        )
        choices = [replace(c, validation=v) for c, v in zip(choices, validations, strict=True)]
    settings = {"folds": folds, "repeats": repeats if validate else None, "cost_ratio": cost_ratio}
    panel = Panel(
        tuple(choices),
        rows.design,
        np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), 0.0),
        rows.cohort,
        cost_ratio,
        level,
        rows.index,
        provenance=Provenance.record(seed, formula=formula, **settings),
    )
    for text in unconverged(panel):
        warnings.warn(text, stacklevel=2)
    return panel


def _names(method: str | Sequence[str], known: list[str]) -> list[str]:
    given = list(method) if isinstance(method, list | tuple) and method else [method]
    names = [str(name).lower() for name in given]
    if names == ["all"]:
        return known
    for name in names:
        if name not in known:
            raise unknown("method", name, [*known, "all"])
    return names


def _refuse_unused(methods: list[str], **given: bool) -> None:
    """Refuse an option that was given and would change nothing."""
    for option in filter(given.get, given):
        owners = [name for name, options in _OPTIONS.items() if option in options]
        if not set(owners) & set(methods):
            raise InputError(
                f"{option}= is for {joined(owners)}, not {joined(methods, 'or')}. Leave it out, "
                "or change the method."
            )
    if given["tuning"] and given["penalty"]:
        raise InputError("penalty= fixes what tuning= would choose. Give only one of them.")


def _check_classes(rows: Candidates) -> None:
    without, within = class_sizes(rows.y, rows.groups)
    if min(without, within) < LEAST_CLASS:
        cohort, unit = rows.cohort, "rows" if rows.groups is None else "subjects"
        raise InputError(
            f"A class is too small to validate: {within:,} {unit} have {cohort.outcome} = "
            f"{cohort.event} and {without:,} do not, where each needs {LEAST_CLASS}. Collect more, "
            "or fit with validate=False and, for scad or lasso, tuning='bic'."
        )


def _repeats(x: np.ndarray, sampled: bool) -> int:
    """Enough to steady a small study's figures. Larger ones need fewer, and MCMC costs more."""
    repeats = min(1000 // len(x), 100_000 // x.size if sampled else 10, 10)
    return max(repeats, 1)
