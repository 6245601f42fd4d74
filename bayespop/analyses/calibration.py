"""Keep the cells of a population whose biomarkers lie in observed ranges (Britton et al. 2013)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayespop.analyses.result import Result
from bayespop.analyses.simulated import Simulation, labelled
from bayespop.cells.markers import FLAGS
from bayespop.errors import InputError, check_number, listing
from bayespop.io.columns import align, column
from bayespop.io.store import stored
from bayespop.plots import populations
from bayespop.reporting.sections import Figure, Section, Table

Limits = tuple[float | None, float | None] | bool
_STATUS = "status"


@stored("calibration")
@dataclass(frozen=True, eq=False)
class Calibration(Result):
    """Which cells met every criterion.

    Attributes
    ----------
    passes
        For each cell, whether it met each criterion. A cell whose simulation failed is rejected by
        the criterion ``status``, and has no answer for the others.
    values
        Each cell's value of each biomarker that was judged.
    candidates
        The factors of all cells. `factors` holds those of the accepted ones.
    """

    limits: dict[str, tuple[float, float]]
    passes: pd.DataFrame
    values: pd.DataFrame
    candidates: pd.DataFrame

    @property
    def accepted(self) -> pd.Series:
        """Whether each cell met every criterion."""
        return self.passes.fillna(False).astype(bool).all(axis="columns").rename("accepted")

    @property
    def factors(self) -> pd.DataFrame:
        """The factors of the accepted cells, ready for `bayespop.simulate`."""
        return self.candidates[self.accepted.to_numpy()]

    @property
    def title(self) -> str:
        return "Calibration of a population"

    def finding(self) -> str:
        rejected = self.summary()["rejected"]
        text = f"{self.accepted.sum():,} of {len(self.passes):,} cells met every criterion."
        strictest = f" The strictest, {rejected.idxmax()}, rejected {rejected.max():,}."
        return text + strictest * bool(rejected.max())

    def warnings(self) -> list[str]:
        empty = "No cell was accepted. Check the units of the ranges, or widen the population."
        return [] if self.accepted.any() else [empty]

    def summary(self) -> pd.DataFrame:
        """For each criterion, the cells that it rejects, and those that no other rejects."""
        fails = ~self.passes.fillna(True).astype(bool)
        limits = pd.DataFrame(self.limits, index=["lower", "upper"]).T.reindex(fails.columns)
        alone = fails[fails.sum(axis="columns") == 1].sum()
        return limits.assign(rejected=fails.sum(), rejected_alone=alone).rename_axis("criterion")

    def plot(self, ax: Any = None) -> Any:
        """Draw each biomarker for all cells and for the accepted ones, with its range."""
        ranged = [name for name, (lower, upper) in self.limits.items() if lower < upper]
        names = {_axis_label(name): name for name in ranged or self.limits}
        return populations.histograms(
            {label: self.values[name].to_numpy() for label, name in names.items()},
            {label: self.limits[name] for label, name in names.items()},
            self.accepted.to_numpy(),
            ax,
        )

    def sections(self) -> list[Section]:
        counts = "A cell may fail several criteria. Those rejected alone fail no other."
        methods = (
            "A cell was accepted if every simulation of it fired and repolarised, and each "
            "biomarker lay within its range, limits included. Selection makes the factors of the "
            "accepted cells depend on each other, although they were drawn independently."
        )
        figure = Figure(self.plot, "Dashed lines mark the ranges.")
        return [
            Section("Criteria", [figure, Table(self.summary(), counts)]),
            Section("Methods", [methods]),
        ]


def calibrate(
    run: Simulation | Mapping[str, Simulation],
    ranges: Mapping[str, Limits] | Mapping[str, Mapping[str, Limits]],
) -> Calibration:
    """Accept the cells whose biomarkers all lie in given ranges.

    Parameters
    ----------
    run
        A simulation, or several of the same cells by name, such as one for each rate.
    ranges
        For each biomarker, its (lower, upper) limits, either of which may be None; for an event,
        True or False. With several runs, such a mapping for each name.

    Examples
    --------
    >>> kept = bp.calibrate(run, {"apd90": (200, 350), "v_rest": (None, -75), "ead": False})
    >>> bp.simulate(cell, kept.factors, protocol, start=run)
    """
    runs: Any = run if isinstance(run, Mapping) else {"": run}
    wanted: Any = ranges if isinstance(run, Mapping) else {"": ranges}
    if not runs or not all(isinstance(each, Simulation) for each in runs.values()):
        raise InputError("run must be a result of bayespop.simulate, or a dict of them.")
    if not isinstance(wanted, Mapping) or set(wanted) != set(runs):
        raise InputError(f"ranges must hold a dict of ranges for each run: {listing(runs)}.")
    candidates = next(iter(runs.values())).factors
    limits, passes, values = {}, {}, {}
    for name, each in runs.items():
        if not (isinstance(wanted[name], Mapping) and wanted[name]):
            raise InputError("Give at least one range for each run, as {'apd90': (200, 350)}.")
        _, factors, table = align(candidates, each.factors, each.table)
        if set(factors) != set(candidates) or not factors[list(candidates)].equals(candidates):
            raise InputError(
                f"The run {name!r} has other factors. Simulate the same cells in each."
            )
        prefix, measured = f"{name}: " * (name != ""), table[_STATUS] == "ok"
        passes[prefix + _STATUS] = measured.astype("boolean")
        for biomarker, given in wanted[name].items():
            series = column(table.drop(columns=_STATUS), biomarker).astype(float)
            criterion = f"{prefix}{series.name}"
            limits[criterion], values[criterion] = _limits(str(series.name), given), series
            passes[criterion] = series.between(*limits[criterion]).astype("boolean").where(measured)
    return Calibration(limits, pd.DataFrame(passes), pd.DataFrame(values), candidates)


def _limits(biomarker: str, given: Any) -> tuple[float, float]:
    if biomarker in FLAGS and isinstance(given, bool | np.bool_):
        return float(given), float(given)
    if np.shape(given) != (2,):
        example = "True or False" if biomarker in FLAGS else "(lower, upper)"
        raise InputError(f"The range of {biomarker} must be {example}, not {given!r}.")
    lower, upper = (
        end if x in (None, end) else check_number(x, f"A limit of {biomarker}")
        for end, x in zip((-math.inf, math.inf), given, strict=True)
    )
    if lower > upper:
        raise InputError(
            f"The range of {biomarker} runs from {lower:g} down to {upper:g}. Swap them."
        )
    return lower, upper


def _axis_label(criterion: str) -> str:
    run, colon, biomarker = criterion.rpartition(": ")
    return run + colon + labelled(biomarker)
