"""When and how cells are stimulated, and which beats are measured. Times are in ms.

Every protocol but `unpaced` takes ``amplitude`` (A/F, positive depolarises) and ``duration`` in
place of the cell's own stimulus. ``conditions`` sets variables of the model, by name and in the
model's units, for every cell.
"""

import dataclasses
import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from bayespop.errors import InputError, check_count, check_number
from bayespop.io.store import stored

from .rules import BiomarkerRules

__all__ = ["Protocol", "custom", "ead_provocation", "paced", "steady_state", "unpaced"]

MOST_BEATS = 1_000_000
LONGEST = 1e10
Conditions = Mapping[str, float] | None


@stored("protocol")
@dataclass(frozen=True, repr=False)
class Protocol:
    """A stimulus protocol. Make one with the functions of this module."""

    description: str
    stimuli: tuple[float, ...]
    end: float
    keep_from: float  # traces, and the beats that are measured, start here
    origin: float = 0.0  # the time that traces call zero
    interval: float = 0.5  # between the samples of traces
    amplitude: float | None = None
    duration: float | None = None
    conditions: Mapping[str, float] = field(default_factory=dict)
    optional: tuple[str, ...] = ()  # conditions that are left out for a model that lacks them
    rules: BiomarkerRules = field(default_factory=BiomarkerRules)
    pause: tuple[float, float] | None = None  # scored for DADs; only later beats are measured
    settle_beats: int = 0  # the most beats of pacing to steady state, before all else
    settle_tolerance: float = 0.0

    def __post_init__(self) -> None:
        check_number(self.end, "The length of the protocol in ms", above=0, below=LONGEST)
        if self.amplitude is not None:
            check_number(self.amplitude, "amplitude (positive depolarises)", above=0)
        if self.duration is not None:
            check_number(self.duration, "duration", above=0)
        if not isinstance(self.conditions, Mapping):
            raise InputError(f"conditions must map names to values, not be {self.conditions!r}.")
        checked = {
            name: check_number(x, f"The condition {name!r}") for name, x in self.conditions.items()
        }
        object.__setattr__(self, "conditions", checked)

    def __repr__(self) -> str:
        conditions = ", ".join(f"{name} = {value:g}" for name, value in self.conditions.items())
        return self.description + (f", with {conditions}" if conditions else "")


def paced(
    cycle_length: float = 1000.0,
    beats: int = 100,
    *,
    keep: int = 1,
    delay: float = 0.0,
    amplitude: float | None = None,
    duration: float | None = None,
    conditions: Conditions = None,
) -> Protocol:
    """Pace at a steady rate, and keep the last beat.

    Parameters
    ----------
    cycle_length
        The time between stimuli.
    beats
        The number of stimuli.
    keep
        How many of the last beats to keep. Time in the traces starts from zero at the first.
    delay
        The time from the start of each cycle to its stimulus.
    """
    cycle_length = check_number(cycle_length, "cycle_length (in ms)", least=10)
    check_count("beats", beats, 1, MOST_BEATS)
    check_count("keep", keep, 1, beats)
    start = (beats - keep) * cycle_length
    delay = check_number(delay, "delay", least=0, below=cycle_length)
    stimuli = delay + cycle_length * np.arange(beats)
    return Protocol(
        f"{beats:,} beat{'s' * (beats > 1)} at a cycle length of {cycle_length:g} ms",
        tuple(stimuli.tolist()),
        end=beats * cycle_length,
        keep_from=start,
        origin=start,
        amplitude=amplitude,
        duration=duration,
        conditions=conditions or {},
    )


def steady_state(
    cycle_length: float = 1000.0,
    *,
    max_beats: int = 5000,
    tolerance: float = 1e-5,
    keep: int = 1,
    amplitude: float | None = None,
    duration: float | None = None,
    conditions: Conditions = None,
) -> Protocol:
    """Pace each cell until it settles, then measure three more beats and keep the last.

    The table gains the columns ``converged`` and ``beats``. States are compared an even number of
    beats apart, so stable alternans counts as settled, and shows in the column ``alternans``.

    Parameters
    ----------
    max_beats
        The number of beats after which a cell that has not settled is measured anyway.
    tolerance
        The largest relative change of any state per beat, averaged over 50 beats.
    """
    check_count("max_beats", max_beats, 1, MOST_BEATS)
    check_count("keep", keep, 1, MOST_BEATS)
    final = paced(
        cycle_length,
        max(3, keep),
        keep=keep,
        amplitude=amplitude,
        duration=duration,
        conditions=conditions,
    )
    return dataclasses.replace(
        final,
        description=f"Pacing to steady state at a cycle length of {cycle_length:g} ms",
        settle_beats=int(max_beats),
        settle_tolerance=check_number(tolerance, "tolerance", above=0),
    )


def ead_provocation(
    *, amplitude: float | None = None, duration: float | None = None, conditions: Conditions = None
) -> Protocol:
    """The protocol of Morotti and Grandi (2017): 20 s at 10 Hz, a pause, then five beats at 1 Hz.

    A cell has an EAD if any of the five beats has a rise of 0.01 mV during repolarisation. It has a
    DAD if its highest calcium from 19.9 to 21.1 s falls in the pause, from 20.1 to 21 s.

    Parameters
    ----------
    conditions
        These add to, or replace, ``isoproterenol=1`` and ``acetylcholine=0.1`` (uM). A model
        without those two variables runs without them, and the result says so.
    """
    usual = {"isoproterenol": 1.0, "acetylcholine": 0.1}
    return Protocol(
        "20 s at 10 Hz, a pause, then five beats at 1 Hz",
        tuple(map(float, [*range(0, 20_000, 100), *range(20_000, 25_001, 1000)])),
        end=25_510.0,
        keep_from=19_900.0,
        interval=1.0,
        amplitude=amplitude,
        duration=duration,
        conditions={**usual, **(conditions or {})},
        optional=tuple(name for name in usual if name not in (conditions or {})),
        rules=BiomarkerRules(ead_rise=0.01),
        pause=(20_100.0, 21_000.0),
    )


def unpaced(
    length: float = 20_000.0, *, keep: float | None = None, conditions: Conditions = None
) -> Protocol:
    """Give no stimulus, and measure the beats that a pacemaker makes by itself.

    Parameters
    ----------
    length
        The time to simulate.
    keep
        The time to keep and measure at the end; by default the second half.
    """
    length = check_number(length, "length", above=0)
    kept = length / 2 if keep is None else min(check_number(keep, "keep", above=0), length)
    return Protocol(
        f"{length / 1000:g} s without a stimulus",
        (),
        end=length,
        keep_from=length - kept,
        origin=length - kept,
        conditions=conditions or {},
    )


def custom(
    stimuli: Iterable[float],
    end: float | None = None,
    *,
    keep_from: float = 0.0,
    amplitude: float | None = None,
    duration: float | None = None,
    conditions: Conditions = None,
) -> Protocol:
    """Stimulate at the given times.

    Parameters
    ----------
    stimuli
        The times of the stimuli, in increasing order.
    end
        The time to stop; by default 1,000 ms after the last stimulus.
    keep_from
        The time from which traces are kept and beats are measured.

    Examples
    --------
    A premature beat 350 ms after the tenth, of which only that one is measured:

    >>> bp.protocols.custom([*range(0, 10_000, 1000), 9350], keep_from=9350)
    """
    times = tuple(
        check_number(time, "A stimulus time", least=0) for time in np.ravel(list(stimuli)).tolist()
    )
    check_count("The number of stimuli (for none, use unpaced)", len(times), 1, MOST_BEATS)
    for earlier, later in itertools.pairwise(times):
        if later <= earlier:
            raise InputError(f"Stimulus times must increase, but {later:g} follows {earlier:g}.")
    end = times[-1] + 1000 if end is None else check_number(end, "end", above=times[-1])
    if check_number(keep_from, "keep_from", least=0) > times[-1]:
        raise InputError(
            f"keep_from is {keep_from:g}, after the last stimulus, so no beat is kept."
        )
    return Protocol(
        f"{len(times):,} stimuli over {end:g} ms",
        times,
        end=end,
        keep_from=float(keep_from),
        amplitude=amplitude,
        duration=duration,
        conditions=conditions or {},
    )
