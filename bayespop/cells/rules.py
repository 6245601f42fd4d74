"""The conventions by which biomarkers are measured, which are stored with every result."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from bayespop.errors import InputError, check_number
from bayespop.io.store import stored


@stored("biomarker_rules")
@dataclass(frozen=True)
class BiomarkerRules:
    """How traces are measured. Voltages are in mV and times in ms.

    Attributes
    ----------
    apd
        Percentages of repolarisation at which to report the duration, as ``apd50`` and so on.
        40 and 90 are always included.
    apd_voltages
        Voltages at which to report the duration: -60 gives the column ``apd_to_minus60``.
    firing
        The voltage that a beat must reach, or the status is ``no_upstroke``.
    resting
        The voltage that a beat must start beneath, or the status is ``no_repolarisation``.
    ead_rise
        The smallest rise during repolarisation that is an early afterdepolarisation.
    notch_time
        A rise that begins within this time of activation, before 60% repolarisation, is the dome
        that follows a notch, and no EAD.
    dad_rise
        The smallest hump after repolarisation that is a delayed afterdepolarisation.
    alternans
        The smallest beat-to-beat swing of APD90 that is alternans.
    """

    apd: Sequence[float] = (20, 40, 50, 90)
    apd_voltages: Sequence[float] = ()
    firing: float = 0.0
    resting: float = -40.0
    ead_rise: float = 1.0
    notch_time: float = 100.0
    dad_rise: float = 2.0
    alternans: float = 1.0

    def __post_init__(self) -> None:
        percentages = {check_number(p, "apd", above=0, below=100) for p in _several(self.apd)}
        voltages = {check_number(v, "apd_voltages") for v in _several(self.apd_voltages)}
        object.__setattr__(self, "apd", tuple(sorted(percentages | {40.0, 90.0})))
        object.__setattr__(self, "apd_voltages", tuple(sorted(voltages, reverse=True)))
        for name in ("ead_rise", "dad_rise", "alternans"):
            check_number(getattr(self, name), name, above=0)
        check_number(self.notch_time, "notch_time", least=0)
        if not check_number(self.resting, "resting") < check_number(self.firing, "firing"):
            raise InputError(f"resting ({self.resting}) must be below firing ({self.firing}).")

    @property
    def durations(self) -> list[str]:
        """The names of the duration columns."""
        names = [f"apd{p:g}" for p in self.apd] + [f"apd_to_{v:g}" for v in self.apd_voltages]
        return [name.replace("-", "minus").replace(".", "_") for name in names]


def _several(values: Sequence[float] | float) -> Sequence[float]:
    return values if isinstance(values, Iterable) else (values,)
