"""Train a surrogate of a population's traces."""

from collections import Counter
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from threadpoolctl import threadpool_limits

from bayespop.analyses.factor_space import Choice, FactorSpace
from bayespop.analyses.populations import Names, describe_counts, factor_table
from bayespop.analyses.result import Provenance
from bayespop.analyses.surrogates.inputs import Traces, gather_traces
from bayespop.analyses.surrogates.result import Surrogate
from bayespop.analyses.surrogates.state import Accuracy, Marginals
from bayespop.errors import InputError
from bayespop.estimators.emulation import beats
from bayespop.estimators.emulation.emulator import Emulator
from bayespop.estimators.emulation.networks import classifier
from bayespop.running.tasks import resolve_seed

FEWEST_CELLS = 30
MOST_FACTORS = 200


def surrogate(
    factors: Any,
    traces: Any = None,
    *,
    time: Any = None,
    dt: float | None = None,
    parameters: Names = None,
    linear: Choice = False,
    beat: bool | None = None,
    seed: int | None = None,
    executor: Executor | None = None,
) -> Surrogate:
    """Learn to predict a cell's whole trace, and its biomarkers, from its factors.

    Beats are aligned in time and reduced to principal components, which a committee of small
    neural networks predicts. Intervals are calibrated on held-out cells. Only normal beats are
    learned; a classifier recognises the cells that would not give one.

    Parameters
    ----------
    factors
        A table with a row per cell and a column per scale factor or parameter value, or the
        result of `bayespop.simulate`, which brings its own traces.
    traces
        A DataArray (cell, time), or a table or array with a row per cell; or a table whose first
        column is named "time", followed by a column per cell. Voltage is in mV. A trace that is
        wholly missing counts as a failed cell.
    time, dt
        The times of the samples, or the step between them, in ms. Needed for biomarkers when the
        traces do not carry their times as a coordinate or as column names.
    parameters
        The columns of `factors` to use. By default, all.
    linear
        Factors to take as they are rather than as logarithms, such as voltage shifts, or True
        for all.
    beat
        Whether each trace is one beat: a rise from rest and a return to it. False emulates any
        curves, with no alignment, screening or biomarkers. By default the traces decide, and
        traces of several beats are refused.
    seed
        Makes the result repeatable.
    executor
        Trains the networks of the held-out folds elsewhere, such as on a Dask cluster.

    Returns
    -------
    Surrogate
        With `predict`, `bands`, `biomarkers`, `score` and `sobol`.

    Examples
    --------
    >>> run = bp.simulate(cell, factors, bp.protocols.paced(1000, beats=1))
    >>> bp.surrogate(factors, run.traces, seed=1).predict(new_factors)
    """
    seed = resolve_seed(seed)
    rng = np.random.default_rng(seed)
    given = gather_traces(factors, traces, partial(factor_table, parameters=parameters), time, dt)
    _check_size(given)
    space = FactorSpace.fit(given.factors, linear)
    z = space.z_scores(given.factors)
    times = np.arange(given.values.shape[1], dtype=float) if given.time is None else given.time
    complete = given.values[given.failure == ""]
    beat = _is_one_beat(complete, beat)
    voltage = beat and given.time is not None and beats.is_voltage(complete)
    if voltage:
        beats.require_milliseconds(times)
    kinds = given.failure.astype(object)
    if beat:
        kinds[given.failure == ""] = beats.abnormalities(times, complete)
    del complete
    normal = kinds == ""
    left_out = dict(Counter(kinds[~normal].tolist()).most_common())
    values = given.values[normal]
    _check_enough(values, left_out)

    with threadpool_limits(1):  # the same result on any number of cores
        emulator, held = Emulator.fit(
            z[normal],
            space.sd * space.logged,
            times,
            values,
            align=beat,
            measure=voltage,
            rng=rng,
            executor=executor,
        )
        screen = classifier(z, ~normal, rng) if left_out else None
    cells = given.factors.index[normal][held.rows]
    pair = {"simulated": values[held.rows], "predicted": held.traces}
    return Surrogate(
        space,
        emulator,
        screen,
        Marginals.of(pd.DataFrame(z, columns=space.names)),
        Accuracy.of(times, values[held.rows], held.traces, voltage),
        cells=len(values),
        left_out=left_out,
        timed=given.time is not None,
        held_out=xr.Dataset(
            {name: (("cell", "time"), array) for name, array in pair.items()},
            {"cell": cells.to_numpy(), "time": times},
        ),
        provenance=Provenance.record(seed, beat=beat),
    )


def _check_size(given: Traces) -> None:
    factors, usable = given.factors.shape[1], int((given.failure == "").sum())
    if factors > MOST_FACTORS:
        raise InputError(
            f"There are {factors:,} factors, and the limit is {MOST_FACTORS}. Choose among them "
            "with parameters=, after bayespop.sensitivity has ranked them."
        )
    if usable < (fewest := max(FEWEST_CELLS, 2 * factors)):
        raise InputError(
            f"A surrogate of {factors} factors needs at least {fewest} traces, but there are "
            f"{usable}. Simulate more cells: a few hundred are usual."
        )


def _is_one_beat(traces: np.ndarray, claimed: bool | None) -> bool:
    if claimed is False:
        return False
    count = beats.count(traces)
    if count > 1 or (claimed and not count):
        raise InputError(
            f"The typical trace holds {count} beats, and a surrogate aligns one. Pass one beat, as "
            "in traces.sel(time=slice(start, end)), or emulate plain curves with beat=False."
        )
    return count == 1


def _check_enough(traces: np.ndarray, left_out: dict[str, int]) -> None:
    if len(traces) < FEWEST_CELLS:
        raise InputError(
            f"Only {len(traces)} traces are normal beats ({describe_counts(left_out)}), and at "
            f"least {FEWEST_CELLS} are needed. Simulate more cells, or with a smaller spread."
        )
    if not np.ptp(traces, axis=0).any():
        raise InputError("Every cell has the same trace, so there is nothing to learn.")
