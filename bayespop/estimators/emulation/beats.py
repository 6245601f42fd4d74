"""Which of a population's traces are normal beats, and the biomarkers of those that are."""

import numpy as np
import pandas as pd

from bayespop.cells.markers import Markers, Traces, measure_beats, noise_floor
from bayespop.cells.rules import BiomarkerRules
from bayespop.errors import InputError
from bayespop.estimators.emulation.alignment import envelope, landmarks

# A surrogate's normal beats include weak ones, so they need not overshoot 0 mV.
_RULES = BiomarkerRules(apd_voltages=(-20, -40, -60), firing=-30.0)
_FIRED = 0.5  # of the population's amplitude
_RECOVERED = 0.4  # of the population's amplitude: about -40 mV


def count(traces: np.ndarray) -> int:
    """How many times the typical active trace rises from rest and returns to it."""
    rest, amplitude = envelope(traces)
    if amplitude <= 0 or traces.shape[1] < 20:
        return 0
    active = traces[traces.max(axis=1) >= rest + _FIRED * amplitude]
    counts = []
    for trace in active[:: max(len(active) // 50, 1)]:
        height = (trace - rest) / amplitude
        high = height[(height > _FIRED) | (height < _RECOVERED / 2)] > _FIRED
        rises = int(np.sum(high[1:] > high[:-1]))
        counts.append(rises if rises > 1 or (not high[0] and height[-1] < _RECOVERED) else 0)
    return int(np.quantile(counts, 0.5, method="lower")) or int(np.mean(np.equal(counts, 1)) > 0.2)


def is_voltage(traces: np.ndarray) -> bool:
    """Whether beats rest and peak where action potentials in mV do."""
    rest, amplitude = envelope(traces)
    return -120 < rest < _RULES.resting and _RULES.firing < rest + amplitude < 100


def require_milliseconds(time: np.ndarray) -> None:
    """Refuse times too short to hold an action potential."""
    if np.ptp(time) < 5:
        raise InputError(
            f"The times span {np.ptp(time):g}, too short for an action potential in ms. If they "
            "are in seconds, multiply them by 1000."
        )


def abnormalities(
    time: np.ndarray, traces: np.ndarray, levels: tuple[float, float] | None = None
) -> np.ndarray:
    """For each trace "no_upstroke", "no_repolarisation" or "ead", or "" for a normal beat.

    `levels` are the rest and amplitude of normal beats. A beat whose last, slow tail outlasts the
    trace is normal. Only action potentials in mV are searched for EADs.
    """
    rest, amplitude = levels or envelope(traces)
    unfired = traces.max(axis=1) < rest + _FIRED * amplitude
    stuck = traces[:, [0, -1]].max(axis=1) > rest + _RECOVERED * amplitude
    early = np.zeros(len(traces), dtype=bool)
    if is_voltage(traces) and not (unfired | stuck).all():
        # A dome begins in the first half of the usual beat, whatever the species or unit of time.
        duration = np.median(landmarks(time, traces, rest, amplitude)[1][~(unfired | stuck)])
        noise = np.median(noise_floor(traces[:: max(len(traces) // 50, 1)]))
        rise = max(_RULES.ead_rise, float(noise))
        rules = BiomarkerRules(firing=_RULES.firing, notch_time=duration / 2, ead_rise=rise)
        early = _measure(time, _without_drift(traces), rules)["ead"] == 1
    return np.select([stuck, unfired, early], ["no_repolarisation", "no_upstroke", "ead"], "")


def biomarkers(time: np.ndarray, traces: np.ndarray) -> pd.DataFrame:
    """The durations and voltages of single beats. A duration that outlasts the trace is NaN."""
    measured = _measure(time, traces, _RULES)
    remaining = time[-1] - time[0] - measured["activation"]
    table = {name: measured[name] for name in _RULES.durations}
    table = {name: np.where(apd < remaining, apd, np.nan) for name, apd in table.items()}
    table["triangulation_90_40"] = table["apd90"] - table["apd40"]
    voltages = {"v_rest": measured["v_rest"], "v_peak": measured["v_peak"], "v_end": traces[:, -1]}
    return pd.DataFrame(table | voltages)


def _without_drift(traces: np.ndarray) -> np.ndarray:
    """The traces held at their lowest point after the peak: a later drift upwards is no EAD."""
    samples = np.arange(traces.shape[1])
    falling = np.where(samples >= traces.argmax(axis=1)[:, None], traces, np.inf)
    settled = samples > falling.argmin(axis=1)[:, None]
    return np.where(settled, falling.min(axis=1)[:, None], traces)


def _measure(time: np.ndarray, traces: np.ndarray, rules: BiomarkerRules) -> Markers:
    """The simulator's measures, after one more sample at rest that completes every beat."""
    times = np.append(time, 2 * time[-1] - time[0])
    closed = np.column_stack([traces, traces.min(axis=1)])
    bounds = len(times) * np.arange(len(traces) + 1)
    lines = Traces(np.tile(times, len(traces)), closed.ravel(), None, bounds)
    return measure_beats(lines, rules, [float(time[0])]).columns
