"""Simulate a population of cells."""

import dataclasses
import os
from collections.abc import Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespop.analyses.result import Provenance
from bayespop.analyses.simulated import Simulation
from bayespop.cells import protocols
from bayespop.cells.cell import Cell, has_variable
from bayespop.cells.designs import CellLike, as_cell, checked_factors
from bayespop.cells.experiment import TOLERANCE, Experiment
from bayespop.cells.population import run_population
from bayespop.cells.protocols import Protocol
from bayespop.cells.rules import BiomarkerRules
from bayespop.errors import InputError, check_number, listing
from bayespop.io.columns import align, as_frame, column, numeric

__all__ = ["Simulation", "simulate"]


def simulate(
    cell: CellLike,
    factors: Any = None,
    protocol: Protocol | None = None,
    *,
    traces: bool = True,
    record: Sequence[str] = (),
    interval: float | None = None,
    rules: BiomarkerRules | None = None,
    start: Simulation | pd.DataFrame | None = None,
    tolerance: float = TOLERANCE,
    threads: int | None = None,
    executor: Executor | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> Simulation:
    """Run a cell for each row of scale factors, and measure its biomarkers.

    Parameters
    ----------
    cell
        From `bayespop.load_cell`, or the name or path that it takes.
    factors
        A table with a row for each cell and a column for each variable to scale, such as
        `bayespop.sample_factors` draws. Other variables stay as they are. By default, the baseline
        cell alone.
    protocol
        From `bayespop.protocols`. By default 100 beats at 1 Hz, or no stimulus for a pacemaker.
    traces
        Whether to keep the voltage traces. Biomarkers do not need them.
    record
        Other traces to keep: ``"calcium"`` (in µM), or any of the model's variables by name.
    interval
        The time between samples of the traces, in ms. Biomarkers do not depend on it.
    rules
        How biomarkers are measured, in place of the protocol's rules.
    start
        An earlier run, or its ``states``, from which each cell continues. A run of one cell
        starts them all.
    tolerance
        The relative error allowed in each step.
    threads
        How many to use; by default one for each core. The result is the same for any number.
    executor
        A `concurrent.futures.Executor` to run on instead, such as Dask's ``client.get_executor()``.
    checkpoint
        A folder that keeps finished cells. Repeating the call after an interruption resumes it.

    Returns
    -------
    Simulation
        Its ``table`` has a row for each cell. A cell that fails keeps its row, with a ``status``
        that names the failure and no biomarkers.

    Examples
    --------
    >>> cell = bp.load_cell("courtemanche-1998")
    >>> factors = bp.sample_factors(cell, 1000, sigma=0.2, seed=1)
    >>> bp.simulate(cell, factors, bp.protocols.paced(beats=10)).table["apd90"].median()
    """
    cell = as_cell(cell)
    if protocol is None:
        protocol = protocols.unpaced() if cell.pacemaker else protocols.paced()
    if not isinstance(protocol, Protocol):
        raise InputError(f"protocol must be like bayespop.protocols.paced(), not {protocol!r}.")
    if not isinstance(rules, BiomarkerRules | None):
        raise InputError(f"rules must be a bayespop.BiomarkerRules, not {rules!r}.")
    protocol, factors = _suited(protocol, cell), checked_factors(cell, factors)
    record = [record] if isinstance(record, str) else list(record)
    experiment = Experiment.of(
        cell,
        list(factors.columns),
        protocol,
        traces=bool(traces),
        record=record,
        rules=rules,
        tolerance=check_number(tolerance, "tolerance", least=1e-12, below=0.1),
        interval=None if interval is None else check_number(interval, "interval", above=0),
    )
    states = None if start is None else _starting_states(cell, factors, start)
    whole = run_population(
        experiment, factors.to_numpy(float), states, threads, executor, checkpoint
    )

    table = experiment.table(whole.markers, factors.index)
    kept = [
        _labelled(values, name, table["status"], experiment.times - protocol.origin)
        for name, values in zip(["voltage"] * bool(traces) + record, whole.traces, strict=True)
    ]
    amplitude, duration = experiment.pulse
    return Simulation(
        model=cell.name,
        protocol=protocol,
        rules=experiment.rules,
        factors=factors,
        table=table,
        states=pd.DataFrame(whole.states, factors.index, cell.states, copy=False),
        traces=kept[0] if traces else None,
        recorded={str(array.name): array for array in kept[bool(traces) :]},
        stimulated=bool(experiment.stimuli),
        provenance=Provenance.record(
            stimulus=f"{amplitude:g} A/F for {duration:g} ms" if experiment.stimuli else "none",
            tolerance=experiment.tolerance,
            start="the model's own state" if start is None else "given states",
        ),
    )


def _suited(protocol: Protocol, cell: Cell) -> Protocol:
    """The protocol without those of its optional conditions that the cell does not have."""
    lacking = [name for name in protocol.optional if not has_variable(cell.model, name)]
    conditions = {name: x for name, x in protocol.conditions.items() if name not in lacking}
    return dataclasses.replace(protocol, conditions=conditions)


def _labelled(values: np.ndarray, name: str, status: pd.Series, times: np.ndarray) -> xr.DataArray:
    coordinates = {
        "cell": status.index.to_flat_index().rename("cell"),
        "status": ("cell", status.to_numpy(object)),
        "time": ("time", times, {"units": "ms"}),
    }
    units = {"voltage": {"units": "mV"}, "calcium": {"units": "µM"}}.get(name)
    array = xr.DataArray(values, dims=("cell", "time"), name=name, attrs=units)
    return array.assign_coords(coordinates)  # the constructor would copy each status in turn


def _starting_states(cell: Cell, factors: pd.DataFrame, start: Any) -> np.ndarray:
    """A state for each cell. One that is missing, after a solver failure, fails again."""
    states = start.states if isinstance(start, Simulation) else as_frame(start)
    if missing := [name for name in cell.states if name not in states.columns]:
        raise InputError(f"start lacks the states {listing(missing)}. Give a run of the same cell.")
    if len(states) > 1:
        if states.index.is_unique and factors.index.isin(states.index).all():
            states = states.loc[factors.index]  # a subset, such as the cells that calibration kept
        states = align(factors, states)[1]
    values = [numeric(column(states, name), allow_missing=True) for name in cell.states]
    return np.broadcast_to(np.column_stack(values), (len(factors), len(values)))
