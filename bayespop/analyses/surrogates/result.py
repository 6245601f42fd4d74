"""A trained surrogate as its users see it: summary, figures and report."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from bayespop.analyses.populations import describe_counts
from bayespop.analyses.surrogates.inputs import gather_traces
from bayespop.analyses.surrogates.variance import WHOLE_TRACE, Decomposing
from bayespop.errors import InputError
from bayespop.estimators.emulation import beats
from bayespop.io.store import stored
from bayespop.plots import emulation as plots
from bayespop.reporting.numbers import counted, number
from bayespop.reporting.sections import Block, Facts, Figure, Section, Table

_POOR_R2 = 0.9
_REPORTED = ("apd50", "apd90", "v_peak", "v_rest")


@stored("surrogate")
@dataclass(frozen=True, eq=False)
class Surrogate(Decomposing):
    """Predicts traces and biomarkers from factors. `bayespop.surrogate` trains one."""

    @property
    def title(self) -> str:
        return f"Surrogate of {self.cells:,} traces from {counted(len(self.parameters), 'factor')}"

    def finding(self) -> str:
        scores, unit = self.accuracy.scores, " mV" if self.emulator.biomarker_names else ""
        return (
            f"On {self.accuracy.cells:,} held-out cells, the predicted traces explain "
            f"{scores['r2']:.2%} of the variation between cells, with a root mean square error of "
            f"{number(scores['rmse'])}{unit}."
        )

    def warnings(self) -> list[str]:
        found = []
        if self.left_out:
            found.append(
                f"{sum(self.left_out.values()):,} cells gave no normal trace and were not learned "
                f"({describe_counts(self.left_out)}). Predictions give each cell's probability "
                "of being like them."
            )
        if self.accuracy.scores["r2"] < _POOR_R2:
            found.append(
                "The surrogate is inaccurate. Train it on more cells, and check that the factors "
                "include all that varies and are in the same order as the traces."
            )
        return found

    def summary(self) -> pd.DataFrame:
        """Held-out R2 and RMSE of the trace and of each biomarker.

        The trace's row adds the mean difference in peak and in area. The held-out cells were
        learned afterwards, so new cells are usually predicted a little better.
        """
        trace = pd.DataFrame(self.accuracy.scores, [WHOLE_TRACE])
        return pd.concat([trace, self.accuracy.biomarkers]).rename_axis("output")

    def plot(
        self, ax: Any = None, *, factors: Any = None, traces: Any = None, level: float = 0.95
    ) -> Any:
        """Draw predicted traces within their bands.

        By default, of three made-up cells whose areas are at the population's 5th, 50th and 95th
        percentiles. Otherwise of `factors`, with their true `traces` dashed if these are given.
        """
        true = None
        if factors is None:
            z = self._examples()
        else:
            cells = self._cells(factors)
            z = cells.masked(cells.z)
            if traces is not None:
                true = gather_traces(self.space.named(factors), traces, self._table).values
        predicted, reach = self.emulator.traces(z), self.emulator.half_widths(z, level)
        return plots.plot_traces(self.time, predicted, reach, self._axis_labels, true=true, ax=ax)

    def plot_errors(self, ax: Any = None) -> Any:
        """Draw the held-out error at each time, beside the variation between cells."""
        return plots.plot_errors(self.time, self.accuracy.by_time, self._axis_labels, ax)

    def plot_sobol(self, output: str = WHOLE_TRACE, ax: Any = None, **options: Any) -> Any:
        """Draw one output's Sobol indices. The options are those of `sobol`."""
        return plots.plot_sobol(self.sobol(output, **options).loc[output], output, ax)

    def without_rows(self) -> Self:
        return replace(self, held_out=None)

    def sections(self) -> list[Section]:
        figures: list[Block] = [
            Figure(
                self.plot,
                "Predictions with 95% bands for three made-up cells, at the population's 5th, "
                "50th and 95th percentiles of area.",
            ),
            Figure(self.plot_errors, "Root mean square error at each time, on held-out cells."),
        ]
        scores = Table(
            self.summary(),
            "Held-out scores. R2 of the trace is pooled over all samples, about the mean trace. "
            "The differences in peak and in area are mean absolute values.",
        )
        return [
            Section("Accuracy", [*(figures if len(self.time) > 1 else []), scores]),
            Section("What drives the variation", self._sobol_blocks()),
            Section("Range", [Table(self._ranges(), "Cells beyond this range are marked.")]),
            Section("Methods", self._methods()),
        ]

    def _made_up_cells(self) -> np.ndarray:
        """The z-scores of random cells that are like the normal training cells."""
        points = np.random.default_rng(0).random((400, len(self.parameters)))
        z = self.marginals.at(points)
        if self.screen is None:
            return z
        odds = self.screen(z)[:, 0]
        return z[odds <= max(0, np.quantile(odds, 0.05))]

    def _examples(self) -> np.ndarray:
        z = self._made_up_cells()
        order = np.argsort(self.emulator.traces(z).sum(axis=1))
        return z[order[(np.array([0.05, 0.5, 0.95]) * len(z)).astype(int)]]

    def _ranges(self) -> pd.DataFrame:
        lowest, highest = self.space.factors(self.space.bounds)
        index = pd.Index(self.parameters, name="parameter")
        return pd.DataFrame({"lowest": lowest, "highest": highest}, index)

    def _sobol_blocks(self) -> list[Block]:
        wanted = [WHOLE_TRACE]
        if self.emulator.biomarker_names:
            measured = beats.biomarkers(self.time, self.emulator.traces(self._made_up_cells()))
            wanted += [name for name in _REPORTED if measured[name].notna().mean() > 0.98]
        try:
            indices = self.sobol(wanted, samples=512)
        except InputError as refusal:
            return [str(refusal)]
        totals = indices["total"].unstack("output").loc[indices.loc[WHOLE_TRACE].index, wanted]
        return [
            Figure(
                partial(plots.plot_sobol, indices.loc[WHOLE_TRACE], WHOLE_TRACE),
                "Sobol indices of the whole trace, with 95% intervals.",
            ),
            Table(totals, "Total Sobol indices, which count interactions.", "{:.3f}".format),
        ]

    def _methods(self) -> list[Block]:
        emulator = self.emulator
        widths = ", ".join(str(len(layer)) for layer in emulator.members[0].layers[:-1])
        aligned = "aligned on their upstroke and duration, then " * bool(emulator.reduction.warp)
        return [
            f"Traces were {aligned}reduced to principal components. A committee of neural "
            "networks, each at a mode of its posterior, predicts the components from z-scored "
            "factors. Bands scale with the committee's disagreement, and were calibrated at each "
            "time on held-out cells (split conformal prediction). The networks then finished "
            "training on all cells.",
            Facts(
                {
                    "Traces learned": f"{self.cells:,}",
                    "Samples in each trace": f"{len(self.time):,}",
                    "Held out for calibration": f"{self.accuracy.cells:,}",
                    "Components": emulator.reduction.size,
                    "Networks": f"{len(emulator.members)}, with hidden layers of {widths}",
                    "Weight decay": number(emulator.decay),
                }
            ),
        ]
