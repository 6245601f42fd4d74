"""Paired runs of a population without a drug and at each of several doses."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayespop.analyses.result import Provenance, Result
from bayespop.analyses.simulated import Simulation, labelled
from bayespop.analyses.simulation import simulate
from bayespop.cells.designs import CellLike, as_cell, checked_factors
from bayespop.cells.drugs import Drug, nanomolar
from bayespop.cells.markers import FLAGS
from bayespop.cells.protocols import Protocol
from bayespop.errors import InputError, check_number
from bayespop.io.columns import column
from bayespop.io.store import stored
from bayespop.plots import populations
from bayespop.reporting.sections import Block, Figure, Section, Table


@stored("dose_response")
@dataclass(frozen=True, eq=False)
class DoseResponse(Result):
    """A population at each dose of a drug.

    Attributes
    ----------
    runs
        The simulation at each dose, starting with the control at 0. Its factors include the block.
    """

    drug: Drug
    unit: str
    runs: dict[float, Simulation]

    @property
    def table(self) -> pd.DataFrame:
        """The status and biomarkers of each cell at each dose."""
        return pd.concat({dose: run.table for dose, run in self.runs.items()}, names=["dose"])

    def change(self, biomarker: str = "apd90") -> pd.DataFrame:
        """Each cell's change from its own control, with a column for each dose."""
        values = {
            dose: column(run.table.drop(columns="status"), biomarker).astype(float)
            for dose, run in self.runs.items()
        }
        return pd.DataFrame(values).sub(values[0], axis="index").rename_axis(columns="dose")

    @property
    def title(self) -> str:
        return f"{self.drug.name} in {self.runs[0].model}"

    def finding(self) -> str:
        dose = max(self.runs)
        row, cells = self.summary().loc[dose], len(self.runs[0].table)
        change = (
            f"APD90 changed by a median of {row['median']:+.3g} ms in the {row['cells']:,.0f} "
            "cells measured with and without it"
            if row["cells"]
            else "no cell could be measured with and without it"
        )
        return (
            f"At {dose:g} {self.unit} of the drug, {change}. Of all {cells:,} cells, "
            f"{row['ead']:,.0f} had an EAD and {row['failed']:,.0f} failed."
        )

    def warnings(self) -> list[str]:
        failed = self.summary()["failed"]
        caution = (
            "Cells that fail to fire or repolarise have no biomarkers. They may be those that the "
            "drug affects most, so read the changes beside the number that failed."
        )
        return [caution] if (failed > failed[0]).any() else []

    def summary(self, biomarker: str = "apd90") -> pd.DataFrame:
        """By dose, the paired change (`lower` to `upper` holds 95% of cells) and the events."""
        change = self.change(biomarker)
        summary = change.quantile([0.5, 0.025, 0.975]).T.set_axis(
            ["median", "lower", "upper"], axis=1
        )
        summary.insert(0, "cells", change.count())
        tables = [run.table for run in self.runs.values()]
        for event in ("ead", "dad", "alternans"):
            if event in tables[0]:
                summary[event] = [int(table[event].sum()) for table in tables]
        summary["failed"] = [int((table["status"] != "ok").sum()) for table in tables]
        return summary

    def plot(self, ax: Any = None, *, biomarker: str = "apd90") -> Any:
        """Draw the change in a biomarker against dose or, for an event, the share that has it."""
        doses, across = np.array(list(self.runs)), f"{self.drug.name} ({self.unit})"
        if biomarker in FLAGS:
            shares = [
                column(run.table, biomarker).astype(float).mean() for run in self.runs.values()
            ]
            labels = (across, f"Share of measured cells with {biomarker}")
            return populations.dose_response(doses, np.array(shares), None, labels, ax)
        median, lower, upper = self.summary(biomarker)[["median", "lower", "upper"]].to_numpy().T
        labels = (across, f"Change in {labelled(biomarker)}")
        return populations.dose_response(doses, median, (lower, upper), labels, ax)

    def sections(self) -> list[Section]:
        potencies = pd.DataFrame(self.drug.potencies(), index=["IC50 (nM)", "Hill coefficient"]).T
        methods = (
            f"{self.runs[0].protocol!r}. Every cell was run from the same state without the drug "
            "and at each dose, with each target multiplied by 1 / (1 + (dose / IC50)^Hill)."
        )
        response: list[Block] = [
            Figure(self.plot, "The median change, within the range that holds 95% of cells."),
            Table(
                self.summary(), f"Change in APD90 (ms) and counts of cells, by dose in {self.unit}."
            ),
        ]
        return [
            Section("Response", response),
            Section("Methods", [methods, Table(potencies.rename_axis("target"))]),
        ]


def dose_response(
    cell: CellLike,
    factors: Any,
    protocol: Protocol | None = None,
    *,
    drug: Drug,
    doses: Sequence[float],
    unit: str,
    traces: bool = False,
    checkpoint: str | os.PathLike[str] | None = None,
    **options: Any,
) -> DoseResponse:
    """Run the same cells without a drug and at each dose.

    Parameters
    ----------
    cell, factors, protocol, traces, checkpoint
        As for `bayespop.simulate`, which also receives any other options.
    drug
        Its targets are blocked on top of each cell's own factors.
    doses
        The concentrations. The control, 0, is always run.
    unit
        Of the doses: ``"pM"``, ``"nM"``, ``"uM"``, ``"mM"`` or ``"M"``.

    Examples
    --------
    >>> drug = bp.Drug("example", {"gKr": "30 nM"})
    >>> bp.dose_response(cell, factors, drug=drug, doses=[10, 30, 100], unit="nM").summary()
    """
    cell = as_cell(cell)
    if not isinstance(drug, Drug):
        raise InputError(f"drug must be a bayespop.Drug, not {drug!r}.")
    size, factors = nanomolar(unit), checked_factors(cell, factors)
    levels = sorted({0.0, *(check_number(x, "A dose", least=0) for x in np.ravel(doses).tolist())})
    if len(levels) < 2:
        raise InputError("Give at least one dose above zero.")
    columns = dict(zip(cell.resolve(factors.columns), factors.columns, strict=True))
    targets = dict(zip(drug.targets, cell.resolve(drug.targets), strict=True))
    runs = {}
    for dose in levels:
        blocked = factors.copy()
        for target, share in drug.remaining(dose * size).items():
            name = columns.get(targets[target], target)
            blocked[name] = factors.get(name, 1.0) * share
        folder = None if checkpoint is None else Path(checkpoint, f"dose-{dose!r}")
        runs[dose] = simulate(cell, blocked, protocol, traces=traces, checkpoint=folder, **options)
    settings = runs[0].provenance.settings
    return DoseResponse(drug, unit, runs, provenance=Provenance.record(**settings))
