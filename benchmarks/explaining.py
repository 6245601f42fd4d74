"""Sensitivity analysis and the surrogate, beside the usual ways of doing each.

The surrogate's peer is 15 principal components with a Gaussian process each (gaussian_process.py).
The logistic regression's is nutpie, which is timed with its compilation, as a user waits for it.
"""

import importlib.util
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import gaussian_process
import numpy as np
from harness import SHARED, Row, command_time, cpu_time

import bayespop as bp
from bayespop.estimators.emulation.trace_scores import trace_scores


def measure(quick: bool) -> Iterator[Row]:
    yield from _sensitivity(quick)
    yield from _surrogate(quick)


def _sensitivity(quick: bool) -> Iterator[Row]:
    for cells, count in [(1000, 19)] + [(20_000, 40)] * (not quick):
        rng = np.random.default_rng(1)
        z = rng.normal(size=(cells, count))
        event = z @ (8 / np.arange(1, count + 1)) > rng.logistic(size=cells)
        factors = np.exp(0.1 * z)
        bp.sensitivity(factors[:200], event[:200], seed=1)  # loads the compiled code
        work = f"sensitivity, {cells:,} cells x {count}"
        ours = cpu_time(partial(bp.sensitivity, factors, event, folds=0, seed=1))[1]
        theirs = _nutpie(z, event) if cells == 1000 and not quick else None
        yield Row(f"{work}, fit alone", ours, peer="nutpie" if theirs else "", theirs=theirs)
        ours = cpu_time(partial(bp.sensitivity, factors, event, seed=1))[1]
        yield Row(f"{work}, with validation and settling", ours)
    files = [
        SHARED / "data/morotti" / f"SA_{kind}_matrix_1000_s0p1.mat" for kind in ("par", "outputs")
    ]
    if all(file.exists() for file in files):
        seconds = command_time("sensitivity", *files, "--any-of", "1-5", "--seed", 1)
        yield Row("bayespop sensitivity, Morotti's files", seconds, "s")


def _nutpie(z: np.ndarray, event: np.ndarray) -> float | None:
    """CPU seconds for as many draws of the same model, or None if nutpie is not installed."""
    if not (importlib.util.find_spec("nutpie") and importlib.util.find_spec("pymc")):
        return None
    import nutpie
    import pymc as pm

    def work() -> None:
        with pm.Model() as model:
            scale = pm.InverseGamma("variance", 1.5, 9.375) ** 0.5
            slopes = pm.Normal("slopes", 0, scale, shape=z.shape[1])
            pm.Bernoulli("event", logit_p=pm.Flat("intercept") + z @ slopes, observed=event)
        compiled = nutpie.compile_pymc_model(model)
        nutpie.sample(compiled, draws=500, chains=4, seed=1, progress_bar=False)

    return cpu_time(work)[1]


def _surrogate(quick: bool) -> Iterator[Row]:
    cell = bp.load_cell("courtemanche-1998")
    protocol = bp.protocols.paced(500, beats=1, delay=10)

    def population(cells: int, seed: int):
        return bp.simulate(cell, bp.sample_factors(cell, cells, sigma=0.3, seed=seed), protocol)

    test = population(500, seed=32)
    for cells in [200] if quick else [200, 1000, 10_000]:
        run = population(cells, seed=31)
        found, ours = cpu_time(partial(bp.surrogate, run, seed=1))
        work, note = f"surrogate, {cells:,} traces", f"RMSE {found.score(test)['rmse']:.2f} mV"
        if cells > 1000:
            yield Row(work, ours, note=f"{note}; too many for the Gaussian processes")
            continue
        predict, theirs = cpu_time(partial(gaussian_process.train, run.factors, run.traces.values))
        error = trace_scores(found.time, test.traces.values, predict(test.factors))["rmse"]
        note += f" against {error:.2f}"
        yield Row(work, ours, peer="Gaussian processes", theirs=theirs, note=note)
        with tempfile.TemporaryDirectory() as folder:
            seconds = command_time("surrogate", run.save(Path(folder, "run.nc")), repeat=1)
        yield Row(f"bayespop surrogate, {cells:,} traces", seconds, "s")

    many = bp.sample_factors(cell, 10_000, sigma=0.2, seed=33)
    yield Row("surrogate, predict 10,000 traces", cpu_time(partial(found.predict, many), 2)[1])
    yield Row("surrogate, bands of 10,000 traces", cpu_time(partial(found.bands, many))[1])
    yield Row("surrogate, Sobol indices of APD50", cpu_time(partial(found.sobol, "apd50"))[1])
