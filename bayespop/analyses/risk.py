"""Find which factors of a population drive its outcomes."""

import warnings
from concurrent.futures import Executor
from typing import Any

import numpy as np
import pandas as pd

from bayespop.analyses.drivers.groups import group_table
from bayespop.analyses.drivers.outcomes import Outcome, any_event, gather_population
from bayespop.analyses.drivers.regressions import (
    Regression,
    coefficient_draws,
    cross_validate,
    linear_predictor,
    settle,
)
from bayespop.analyses.drivers.result import Sensitivity
from bayespop.analyses.drivers.several import Sensitivities
from bayespop.analyses.factor_space import Choice, FactorSpace, chosen
from bayespop.analyses.populations import Names
from bayespop.analyses.regression import Fit
from bayespop.analyses.result import Provenance
from bayespop.errors import InputError, check_count, listing
from bayespop.io.columns import numeric
from bayespop.io.identifiers import is_labelling
from bayespop.model.priors import Normal
from bayespop.running.tasks import resolve_seed

MOST_OUTCOMES = 100
MOST_FOLDS = 20
_LEAST_SD = 1e-5


def sensitivity(
    factors: Any,
    outcomes: Any = None,
    *,
    event: object = None,
    any_of: bool = False,
    log: Choice = False,
    parameters: Names = None,
    linear: Choice = False,
    drop_missing: bool = False,
    priors: Any = None,
    folds: int = 5,
    engine: str = "native",
    chains: int = 4,
    draws: int | None = None,
    warmup: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    executor: Executor | None = None,
) -> Sensitivity | Sensitivities:
    """Regress outcomes on the z-scores of a population's log factors.

    A yes/no outcome gets a Bayesian logistic regression, whose posterior stays finite when the
    groups are separated. A continuous outcome gets a Bayesian linear regression.

    Parameters
    ----------
    factors
        A table with a row per cell and a column per scale factor or parameter value, or the
        result of `bayespop.simulate`.
    outcomes
        One outcome's values, or a table of several. Or else one name or a list of names, of the
        run's biomarkers or of columns of `factors`. By default, all of a run's biomarkers. Cells
        whose `status` is not "ok" are left out and counted; "status" itself explains failure.
    event
        Which value of a two-valued outcome is the event, unless it is 0/1 or boolean.
    any_of
        Combine yes/no outcomes into one: whether any of them occurred.
    log
        The continuous outcomes to model as logarithms, or True for all.
    parameters
        The columns of `factors` to use. By default, all.
    linear
        Factors to take as they are rather than as logarithms, such as voltage shifts, or True
        for all.
    drop_missing
        Count the cells whose outcome is missing as failed. Without a status, they are an error.
    priors
        As for `bayespop.fit`, on the coefficients of the z-scores.
    folds
        For cross-validation. 0 skips it, and the refits that show the ranking settle.
    engine, chains, draws, warmup, seed, threads
        As for `bayespop.fit`.
    executor
        Runs the refits elsewhere, such as on a Dask cluster.

    Returns
    -------
    Sensitivity or Sensitivities
        The second for a list of names or a table of several outcomes. It holds a Sensitivity for
        each, by name.

    Examples
    --------
    >>> bp.sensitivity(run, "ead", seed=1).summary()
    >>> bp.sensitivity(run, ["ead", "apd90", "v_peak"], log="apd90", seed=1).plot()
    >>> bp.sensitivity(factors, outputs.iloc[:, :5], any_of=True, seed=1)
    """
    seed = resolve_seed(seed)
    if folds != 0:
        check_count("folds, unless it is 0,", folds, 2, MOST_FOLDS)
    population = gather_population(factors, outcomes, parameters)
    if any_of:
        population, event = any_event(population, event), None
    names = tuple(population.outcomes.columns)
    check_count("The number of outcomes", len(names), 1, MOST_OUTCOMES)
    logged = dict(zip(names, chosen(log, names, "outcome").tolist(), strict=True))
    varying = [name for name in names if population.outcomes[name].nunique() > 1]
    wanted = varying if population.several and varying else names
    prepared = [
        _prepare(population.outcome(name, event, logged[name], drop_missing), linear, priors)
        for name in wanted
    ]
    if event is not None and not any(outcome.event for outcome, _, _ in prepared):
        raise InputError(f"event={event!r} needs an outcome with two values, but each has more.")

    options = {"engine": engine, "chains": chains, "draws": draws, "warmup": warmup}
    sampling = options | {"seed": seed, "threads": threads}
    found = {each[0].name: _analyse(*each, folds, sampling, executor) for each in prepared}
    result: Sensitivity | Sensitivities = found[wanted[0]]
    if population.several:
        constant = tuple(name for name in names if name not in found)
        result = Sensitivities(found, constant, provenance=result.provenance)
    for warning in result.warnings():
        warnings.warn(warning, stacklevel=2)
    return result


def _prepare(
    outcome: Outcome, linear: Choice, priors: Any
) -> tuple[Outcome, FactorSpace, Regression]:
    cells, count = outcome.factors.shape
    if labels := [name for name, each in outcome.factors.items() if is_labelling(each)]:
        raise InputError(
            f"{listing(labels)} seems to label the cells. Make it the index, or name the factors "
            "with parameters=. If it is a factor, give it numbers and another name."
        )
    if cells < max(count + 2, 10):
        raise InputError(
            f"{count} factors need at least {max(count + 2, 10)} cells, but {outcome.name!r} has "
            f"{cells}. Simulate more cells, or choose fewer factors with parameters=."
        )
    space, y = FactorSpace.fit(outcome.factors, linear), outcome.values
    table = pd.DataFrame(space.z_scores(outcome.factors), outcome.factors.index, space.names)
    response = f"{outcome.name} (outcome)" if outcome.name in space.names else outcome.name
    table[response] = y if outcome.event else (y - y.mean()) / y.std(ddof=1)
    if priors is None and not outcome.event and _unexplained(table) < _LEAST_SD:
        # An exact fit would send the residual SD towards zero without end.
        priors = {"sigma: Intercept": Normal(np.log(_LEAST_SD), 1e-4)}
    return outcome, space, Regression(table, outcome.event is not None, priors)


def _unexplained(table: pd.DataFrame) -> float:
    """The SD of what least squares on the other centred columns leaves of the last."""
    z, y = table.iloc[:, :-1].to_numpy(), table.iloc[:, -1].to_numpy()
    return float(np.std(y - z @ np.linalg.lstsq(z, y)[0]))


def _analyse(
    outcome: Outcome,
    space: FactorSpace,
    regression: Regression,
    folds: int,
    sampling: dict[str, Any],
    executor: Executor | None,
) -> Sensitivity:
    fit, seed = Fit.from_model(regression.model(), **sampling), sampling["seed"]
    draws, y, logistic = coefficient_draws(fit.posterior), outcome.values, regression.logistic
    factors = outcome.factors.apply(numeric)
    kept = ("engine", "chains", "draws", "warmup")
    return Sensitivity(
        outcome=outcome.name,
        event=outcome.event,
        logged=outcome.logged,
        scale=(0.0, 1.0) if logistic else (float(y.mean()), float(y.std(ddof=1))),
        space=space,
        fit=fit,
        cells=len(y),
        events=int(y.sum()) if logistic else None,
        left_out=outcome.left_out,
        separated=logistic and _separates(draws, regression),
        group_statistics=group_table(factors, y > 0) if logistic else None,
        validation=cross_validate(regression, draws, y, folds, seed, executor) if folds else None,
        directions=settle(regression, draws, seed, executor) if folds else None,
        provenance=Provenance.record(
            seed, **{name: fit.provenance.settings[name] for name in kept}, folds=folds
        ),
    )


def _separates(draws: np.ndarray, regression: Regression) -> bool:
    """Whether the posterior mean, or one of the steepest draws, orders every cell correctly."""
    steepest = draws[np.argsort(np.linalg.norm(draws[:, 1:], axis=1))[-50:]]
    eta = linear_predictor(np.vstack([draws.mean(axis=0), steepest]), regression.z)
    event = regression.y > 0
    return bool((eta[event].min(axis=0) > eta[~event].max(axis=0)).any())
