"""From traces to a row of biomarkers for each, by way of a row for each beat."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from . import beats
from .rules import BiomarkerRules

Markers = dict[str, np.ndarray]
"""Columns of floats. The status is one of the codes in `beats`, and flags are 0, 1 or NaN."""

UNITS = {
    "apd": "ms",
    "triangulation": "ms",
    "activation": "ms",
    "cycle_length": "ms",
    "v_": "mV",
    "dvdt": "mV/ms",
    "ca_": "µM",
    "cad": "ms",
}
FLAGS = ("ead", "dad", "alternans", "converged")
_CALCIUM = ("ca_rest", "ca_amplitude", "cad50", "cad90")
_NOISE_MARGIN = 10.0  # standard deviations; the range of a million normal samples is just under it


def unit(column: str) -> str:
    """The unit of a biomarker, if it has one."""
    return next((text for prefix, text in UNITS.items() if column.startswith(prefix)), "")


class Traces(NamedTuple):
    """Traces laid end to end: trace i runs from `bounds[i]` up to `bounds[i + 1]`."""

    time: np.ndarray
    voltage: np.ndarray
    calcium: np.ndarray | None
    bounds: np.ndarray


class Beats(NamedTuple):
    """Measured beats, in order of trace and time. Every trace has at least one."""

    trace: np.ndarray
    columns: Markers


def measure_beats(
    traces: Traces,
    rules: BiomarkerRules,
    stimuli: Sequence[float] | None,
    floors: np.ndarray | None = None,
) -> Beats:
    """Measure the beat after each stimulus or, without stimuli, every beat that is found.

    `floors` raises the least EAD and DAD of each trace.
    """
    time, voltage, calcium, bounds = traces
    firing, resting, count = float(rules.firing), float(rules.resting), len(bounds) - 1
    if stimuli is None:
        found = np.array(beats.found_ranges(time, voltage, bounds, firing, resting))
        trace, ranges = found[:, 0], found[:, 1:].copy()
    else:
        ranges = np.empty((count, len(stimuli), 2), np.int64)
        beats.stimulated_ranges(time, bounds, np.array([*stimuli, np.inf]), ranges)
        trace, ranges = np.repeat(np.arange(count), len(stimuli)), ranges.reshape(-1, 2)
    floor = np.zeros(len(trace)) if floors is None else floors[trace]
    names = [*beats.FIELDS, *rules.durations]
    rows = np.full((len(trace), len(names)), np.nan)
    beats.measure_beats(
        time,
        voltage,
        np.empty(0) if calcium is None else calcium,
        ranges,
        (firing, resting, float(rules.notch_time)),
        np.maximum(floor[:, None], [rules.ead_rise, rules.dad_rise]),
        np.array(rules.apd) / 100,
        np.array(rules.apd_voltages, dtype=float),
        rows,
    )
    measured = dict(zip(names, rows.T, strict=True))
    columns = {name: measured[name] for name in ("status", "ead", "dad", *rules.durations)}
    columns["triangulation_90_40"] = measured["apd90"] - measured["apd40"]
    columns |= {name: measured[name] for name in ("v_rest", "v_peak", "dvdt_max")}
    if stimuli is None:
        follows = np.diff(trace, prepend=-1) == 0
        columns["activation"] = measured["activation"]
        columns["cycle_length"] = np.where(
            follows, np.diff(measured["activation"], prepend=0), np.nan
        )
    else:
        columns["activation"] = measured["activation"] - np.tile(stimuli, count)
    if calcium is not None:
        columns |= {name: measured[name] for name in _CALCIUM}
    return Beats(trace, columns)


def noise_floor(voltage: np.ndarray) -> np.ndarray:
    """For each trace (trace, sample), a rise that its noise alone does not give.

    The noise comes from second differences, which a smooth trace keeps near zero. Filtered noise
    is smooth from one sample to the next, so long traces are also tried at lags.
    """
    estimates = []
    for lag in (1, 4, 16)[: 1 + (voltage.shape[1] > 4000) + (voltage.shape[1] > 16_000)]:
        bends = np.abs(np.diff(voltage[:, ::lag], 2))
        middle = bends.shape[1] // 2
        estimates.append(np.partition(bends, middle)[:, middle] / (0.6745 * np.sqrt(6)))
    return _NOISE_MARGIN * np.max(estimates, axis=0)


def summarise(measured: Beats, rules: BiomarkerRules, unscored: int = 0) -> Markers:
    """A row for each trace: its last beat, its worst status, and whether any beat had each event.

    The first `unscored` beats of each trace serve only to show missed beats and alternans.
    """
    trace, columns = measured
    first = np.flatnonzero(np.diff(trace, prepend=-1))
    last = np.append(first[1:], len(trace)) - 1
    scored = np.arange(len(trace)) - first[trace] >= unscored
    excused = ~scored & (columns["status"] == beats.UNFINISHED)
    markers = {"status": np.maximum.reduceat(np.where(excused, beats.OK, columns["status"]), first)}
    for event in ("ead", "dad"):
        markers[event] = np.maximum.reduceat(np.where(scored, columns[event], 0), first)
    newest, middle, oldest = (columns["apd90"][np.maximum(last - back, 0)] for back in range(3))
    swings = np.array([newest - middle, oldest - middle])
    alternates = (swings > rules.alternans).all(axis=0) | (swings < -rules.alternans).all(axis=0)
    markers["alternans"] = np.where(
        (last - first >= 2) & np.isfinite(swings).all(axis=0), alternates, np.nan
    )
    return markers | {name: column[last] for name, column in columns.items() if name not in markers}


def as_table(
    markers: Mapping[str, np.ndarray], no_trace: str, index: pd.Index | None = None
) -> pd.DataFrame:
    """The columns for users. A row whose status is not ``ok`` has no biomarkers."""
    statuses = np.array(["ok", "no_upstroke", *["no_repolarisation"] * 2, no_trace], dtype=object)
    failed = markers["status"] != beats.OK
    table: dict[str, object] = {}
    for name, column in markers.items():
        if name == "status":
            table[name] = statuses[column.astype(int)]
        elif name in FLAGS:
            table[name] = pd.arrays.BooleanArray(column == 1, failed | np.isnan(column))
        else:
            table[name] = np.where(failed, np.nan, column)
    return pd.DataFrame(table, index=index)
