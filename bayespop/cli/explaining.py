"""The `sensitivity` command."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

import bayespop as bp
from bayespop.cli.common import (
    DEFAULT_OUTPUT,
    DEFAULT_READING,
    DEFAULT_SAMPLING,
    Flag,
    Output,
    Reading,
    Sampling,
    Scheduler,
    cluster,
    named_prior,
)
from bayespop.cli.populations import (
    Linear,
    Parameters,
    choice,
    names,
    read_input,
    require_population,
)
from bayespop.errors import InputError, listing

if TYPE_CHECKING:
    import pandas as pd

Shown = Literal["ranks", "thresholds", "groups", "curves", "settling", "calibration"]


def sensitivity(
    factors: Path,
    outcomes: Path | None = None,
    /,
    *,
    outcome: list[str] | None = None,
    any_of: Annotated[list[str] | None, Parameter(alias="--any")] = None,
    event: str | None = None,
    log: list[str] | None = None,
    parameters: Parameters = None,
    linear: Linear = None,
    drop_missing: Flag = False,
    priors: Annotated[list[str] | None, Parameter(alias="--prior")] = None,
    folds: int = 5,
    table: Shown | None = None,
    scheduler: Scheduler = None,
    sampling: Sampling = DEFAULT_SAMPLING,
    reading: Reading = DEFAULT_READING,
    output: Output = DEFAULT_OUTPUT,
) -> None:
    """Find which parameters drive an outcome: logistic regression if it is yes/no, else linear.

    Examples:

        bayespop sensitivity run.nc --outcome ead --report risk.html

        bayespop sensitivity factors.mat outputs.mat --any-of 1-5

        bayespop sensitivity factors.csv outputs.csv --outcome apd90,v_peak,ead --log apd90

    Parameters
    ----------
    factors
        A run saved by `bayespop simulate`, or a table with a row per cell: text, Excel, Parquet,
        .mat, .rda or .rds.
    outcomes
        A table of the same cells' outputs, unless the first file holds them.
    outcome
        The outputs to explain, by name or number, joined by commas. By default, all of a run's or
        of the second table's.
    any_of
        Explain whether any of these yes/no outputs occurred, such as 1-5 or ead,dad.
    event
        Which value of a two-valued outcome is the event, unless it is 0/1 or boolean.
    log
        The continuous outcomes to model as logarithms, or "all".
    drop_missing
        Count cells whose outcome is missing as failed, and leave them out.
    priors
        One prior, as in "Normal(0, 10)" or "GNa=Normal(0, 1)". May be repeated.
    folds
        For cross-validation. 0 skips it.
    table
        Give this table of one outcome, in place of its coefficients.
    """
    output.check(factors, outcomes)
    if outcome and any_of:
        raise InputError("Give --outcome or --any-of, not both.")
    population = require_population(read_input(factors, reading), factors)
    source = (
        getattr(population, "table", population) if outcomes is None else reading.read(outcomes)
    )
    columns = list(source.columns)
    wanted = names(outcome or any_of, columns)
    if not wanted and source is population:
        raise InputError(f"Name the outcome with --outcome, from {listing(columns, 30)}.")
    if table and not any_of and len(wanted or columns) > 1:
        raise InputError(f"--table {table} needs one outcome. Choose it with --outcome.")
    explained: Any = wanted[0] if wanted and len(wanted) == 1 else wanted
    with cluster(scheduler) as executor:
        result = bp.sensitivity(
            population,
            explained if outcomes is None else _selected(source, wanted),
            event=event,
            any_of=bool(any_of),
            log=choice(log, columns),
            parameters=names(parameters),
            linear=choice(linear),
            drop_missing=drop_missing,
            priors=dict(map(named_prior, priors)) if priors else None,
            folds=folds,
            executor=executor,
            **asdict(sampling),
        )
    output.deliver_with(result, getattr(result, table)() if table else None)


def _selected(outputs: "pd.DataFrame", wanted: list[str] | None) -> "pd.DataFrame":
    """The wanted columns, with the cells' identifiers and status if the table has them."""
    from bayespop.analyses.populations import STATUS, identifier
    from bayespop.io.columns import column

    if wanted is None:
        return outputs
    kept = [identifier(outputs), *(column(outputs, name).name for name in wanted), STATUS]
    return outputs[[name for name in dict.fromkeys(kept) if name in outputs.columns]]
