"""Biomarkers of traces that were recorded or simulated elsewhere."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayespop.cells.markers import Beats, Traces, as_table, measure_beats, noise_floor, summarise
from bayespop.cells.rules import BiomarkerRules
from bayespop.errors import InputError

_CHUNK_SAMPLES = 2_000_000


def biomarkers(
    voltage: Any,
    time: Any = None,
    *,
    calcium: Any = None,
    stimuli: Sequence[float] | None = None,
    rules: BiomarkerRules | None = None,
    each_beat: bool = False,
) -> pd.DataFrame:
    """Measure voltage traces by the rules that `bayespop.simulate` uses.

    Parameters
    ----------
    voltage
        In mV: one trace, an array with a row for each, a DataArray with a ``time`` dimension, or
        a Series or DataFrame (a column for each trace) whose index is the time.
    time
        In ms: the time of each sample, or the interval between samples. They need not be even.
    calcium
        Traces in the same layout, in any unit.
    stimuli
        The times of the stimuli. Without them, beats are found from their upstrokes.
    rules
        The conventions to measure by. In a noisy trace, an EAD or DAD must also be ten times the
        standard deviation of the noise.
    each_beat
        Give a row for each beat, not one for each trace.

    Returns
    -------
    DataFrame
        For each trace, its worst status, whether any beat had an EAD or a DAD, and the biomarkers
        of its last beat. A trace with missing samples has the status ``missing_samples``.

    Examples
    --------
    >>> bp.biomarkers(voltages, time=0.5, rules=bp.BiomarkerRules(apd_voltages=[-60]))
    """
    rules = rules or BiomarkerRules()
    values, own_time, index = _rows(voltage, "voltage", time)
    times = _times(own_time if time is None else time, values.shape[1])
    transients = None if calcium is None else _rows(calcium, "calcium", time)[0]
    if transients is not None and transients.shape != values.shape:
        raise InputError(
            f"calcium has the shape {transients.shape}, but voltage has {values.shape}."
        )
    _check_units(values, times)
    starts = None if stimuli is None else _stimuli(stimuli, times)

    step, parts = max(1, _CHUNK_SAMPLES // len(times)), []
    for first in range(0, len(values), step):
        rows = slice(first, first + step)
        part = _measure(
            times, values[rows], None if transients is None else transients[rows], rules, starts
        )
        parts.append(part._replace(trace=part.trace + first))
    trace = np.concatenate([part.trace for part in parts])
    columns = {name: np.concatenate([p.columns[name] for p in parts]) for name in parts[0].columns}
    if each_beat:
        number = np.arange(len(trace)) - np.searchsorted(trace, trace) + 1
        beats = pd.MultiIndex.from_arrays([index[trace], number], names=[index.name, "beat"])
        return as_table(columns, "missing_samples", beats)
    return as_table(summarise(Beats(trace, columns), rules), "missing_samples", index)


def _measure(
    times: np.ndarray,
    voltage: np.ndarray,
    calcium: np.ndarray | None,
    rules: BiomarkerRules,
    stimuli: list[float] | None,
) -> Beats:
    whole = np.isfinite(voltage).all(axis=1)
    if calcium is not None:
        whole &= np.isfinite(calcium).all(axis=1)
    traces = Traces(
        np.tile(times, whole.sum()),
        voltage[whole].ravel(),
        None if calcium is None else calcium[whole].ravel(),
        np.concatenate([[0], np.cumsum(whole)]) * len(times),
    )
    return measure_beats(traces, rules, stimuli, noise_floor(np.nan_to_num(voltage)))


def _rows(traces: Any, name: str, time: Any) -> tuple[np.ndarray, Any, pd.Index]:
    """An array with a row for each trace, the times that came with it, and the traces' labels."""
    own_time = index = None
    if isinstance(traces, pd.Series | pd.DataFrame):
        frame = pd.DataFrame(traces)
        own_time = None if isinstance(frame.index, pd.RangeIndex) else frame.index
        traces, index = frame.T, frame.columns
    elif "time" in getattr(traces, "dims", ()):
        traces = traces.transpose(..., "time")
        own_time = traces.indexes.get("time")
        index = traces.get_index(traces.dims[0]) if traces.ndim == 2 else None
    try:
        values = np.atleast_2d(np.asarray(traces, dtype=float))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} must hold only numbers, in traces of one length: {error}."
        ) from error
    if index is None and np.ndim(time) == 1 and len(time) == len(values) != values.shape[1]:
        values = values.T
    if values.ndim != 2 or values.shape[1] < 3 or not len(values):
        raise InputError(
            f"{name} must have a row of samples for each trace, not the shape {values.shape}."
        )
    return values, own_time, pd.RangeIndex(len(values), name="cell") if index is None else index


def _times(time: Any, samples: int) -> np.ndarray:
    if time is None:
        raise InputError("Give time=: the time of each sample, or their interval, in ms.")
    times = np.asarray(time)
    if times.dtype.kind not in "iuf":
        raise InputError(f"time must be numbers in ms, not {times.dtype}.")
    times = float(times) * np.arange(samples) if times.ndim == 0 else times.astype(float).ravel()
    if len(times) != samples:
        raise InputError(f"time has {len(times):,} values, but a trace has {samples:,} samples.")
    if not (rising := np.diff(times) > 0).all():
        position = int(rising.argmin())
        raise InputError(
            f"time must increase, but {times[position + 1]:g} follows {times[position]:g}."
        )
    return times


def _check_units(voltage: np.ndarray, times: np.ndarray) -> None:
    """Refuse traces that can only be in volts or seconds, which would give wrong numbers."""
    sample = voltage[np.isfinite(voltage).all(axis=1)][:20]
    if not len(sample):
        return
    if np.abs(sample).max() < 1:
        raise InputError(
            "The voltage stays within 1 of zero, so it seems to be in V. Give it in mV."
        )
    steps = np.diff(times)
    if (np.abs(np.diff(sample)) / steps).max() > 3000 and np.median(steps) < 0.006:
        raise InputError(
            "The voltage changes by over 3,000 mV/ms, so time seems to be in s. Give it in ms."
        )


def _stimuli(stimuli: Sequence[float], times: np.ndarray) -> list[float]:
    starts = np.asarray(stimuli, dtype=float).ravel()
    if not (
        len(starts)
        and (np.diff(starts) > 0).all()
        and times[0] <= starts[0] <= starts[-1] < times[-2]
    ):
        raise InputError(
            "stimuli must be increasing times within the trace, "
            f"from {times[0]:g} to {times[-1]:g} ms."
        )
    return starts.tolist()
