"""Sobol indices of a trace and its biomarkers, through the surrogate."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespop.analyses.surrogates.predicting import Predicting
from bayespop.analyses.surrogates.state import Marginals
from bayespop.errors import InputError, unknown
from bayespop.estimators.emulation import beats
from bayespop.estimators.emulation.networks import Network
from bayespop.estimators.emulation.sobol import sobol_indices
from bayespop.posterior.summaries import tail_probabilities
from bayespop.running.tasks import map_tasks, resolve_seed, spawn_seeds

Measure = Callable[[xr.DataArray], Any]
Outputs = str | Sequence[str] | Mapping[str, Measure]

WHOLE_TRACE = "trace"
_UNDEFINED = 0.05  # the share of cells that may lack an output before its indices are refused
_MOST_SAMPLES = 1 << 14


class Decomposing(Predicting):
    """Variance-based sensitivity."""

    def sobol(
        self,
        outputs: Outputs = WHOLE_TRACE,
        *,
        population: Any = None,
        samples: int = 1024,
        level: float = 0.95,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """The share of each output's variance that is due to each factor.

        Parameters
        ----------
        outputs
            "trace" for the variance summed over the whole trace, a biomarker's name, or a list of
            these. A dict gives names to your own functions, each of which takes a DataArray
            (cell, time) and returns a number for each cell.
        population
            A table of factors whose distributions to use, in place of the training cells'.
        samples
            Quasi-random points for each member of the committee: a power of two.
        level
            The level of the intervals. They span the members' disagreement and sampling error.
        seed
            By default, the surrogate's own.

        Returns
        -------
        pandas.DataFrame
            A row per output and parameter, the most influential first: the `first`-order and
            `total` indices, each with `_lower` and `_upper`.

        Raises
        ------
        InputError
            If the factors depend on one another, or over 5% of the cells lack the output.
        """
        from scipy.special import stdtrit

        if samples not in [1 << power for power in range(6, _MOST_SAMPLES.bit_length())]:
            raise InputError(
                f"samples must be a power of 2 from 64 to {_MOST_SAMPLES}: {samples!r}."
            )
        measures, members = self._measures(outputs), self.emulator.members
        width = stdtrit(len(members) - 1, tail_probabilities(level)[1])
        marginals = self._independent(population)
        seeds = spawn_seeds(
            resolve_seed(self.provenance.seed if seed is None else seed), len(members)
        )

        def replicate(job: tuple[Network, np.random.SeedSequence]) -> np.ndarray:
            function = partial(self._outputs_at, job[0], marginals, measures)
            rng = np.random.default_rng(job[1])
            return sobol_indices(function, len(self.parameters), samples, rng)

        replicates = np.array(map_tasks(replicate, zip(members, seeds, strict=True), label="Sobol"))
        centre, reach = replicates.mean(axis=0), width * replicates.std(axis=0, ddof=1)
        columns = {
            f"{order}{suffix}": np.clip(centre[k] + sign * reach[k], 0, 1).ravel()
            for k, order in enumerate(("first", "total"))
            for suffix, sign in (("", 0), ("_lower", -1), ("_upper", 1))
        }
        index = pd.MultiIndex.from_product(
            [measures, self.parameters], names=["output", "parameter"]
        )
        return pd.DataFrame(columns, index).iloc[np.lexsort((-columns["total"], _blocks(index)))]

    def _measures(self, outputs: Outputs) -> dict[str, Measure | None]:
        if isinstance(outputs, Mapping):
            return dict(outputs)
        names = [outputs] if isinstance(outputs, str) else list(outputs)
        known = (WHOLE_TRACE, *self.emulator.biomarker_names)
        for name in names or [""]:
            if name not in known:
                raise unknown("output", name, known)
        return dict.fromkeys(names)

    def _independent(self, population: Any) -> Marginals:
        marginals = self.marginals
        abnormal = 1 - self.cells / (self.cells + sum(self.left_out.values()))
        if population is not None:
            cells = self._cells(population)
            cells.warn()
            marginals = Marginals.of(pd.DataFrame(cells.z, columns=self.parameters))
            abnormal = cells.p_abnormal.mean()
        if marginals.dependence:
            raise InputError(
                f"Sobol indices need independent factors, but {marginals.dependence}. Use "
                "bayespop.sensitivity, or give independent factors as population=."
            )
        if abnormal > _UNDEFINED:
            raise InputError(
                f"{abnormal:.0%} of the cells give no normal beat, and the factors of the rest "
                "are dependent, which rules out Sobol indices. Give a narrower population=."
            )
        return marginals

    def _outputs_at(
        self,
        member: Network,
        marginals: Marginals,
        measures: dict[str, Measure | None],
        points: np.ndarray,
    ) -> list[np.ndarray]:
        traces = self.emulator.reduction.traces(member(marginals.at(points)))
        named = any(name != WHOLE_TRACE and not measure for name, measure in measures.items())
        biomarkers = beats.biomarkers(self.time, traces) if named else {}

        def output(name: str, measure: Measure | None) -> np.ndarray:
            if measure is None and name == WHOLE_TRACE:
                return traces
            if measure is None:
                return _completed(name, biomarkers[name].to_numpy())[:, None]
            labelled = xr.DataArray(traces, {"time": self.time}, ("cell", "time"))
            values = np.asarray(measure(labelled), dtype=float)
            if values.shape != (len(points),) or not np.isfinite(values).all():
                raise InputError(f"The function {name!r} must give one finite number per cell.")
            return values[:, None]

        return [output(*item) for item in measures.items()]


def _completed(name: str, values: np.ndarray) -> np.ndarray:
    """A biomarker, where the few durations that outlast the trace count as the longest seen."""
    missing = ~np.isfinite(values)
    if missing.mean() > _UNDEFINED:
        raise InputError(
            f"{name!r} is undefined in {missing.mean():.0%} of the cells, so it has no Sobol "
            "indices. Train on longer traces, or choose another output."
        )
    return np.where(missing, values[~missing].max(), values)


def _blocks(index: pd.MultiIndex) -> np.ndarray:
    return pd.factorize(index.get_level_values(0))[0]
