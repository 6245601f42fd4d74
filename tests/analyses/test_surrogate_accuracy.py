"""The surrogate's stated accuracy, on real cell models and on the Ishigami function."""

import runpy
import tracemalloc
from pathlib import Path

import myokit
import numpy as np
import pandas as pd
import pytest

import bayespop as bp
from bayespop.estimators.emulation import committee

pytestmark = pytest.mark.slow


def population(cell, cells, seed, length=500):
    factors = bp.sample_factors(cell, cells, sigma=0.3, seed=seed)
    return bp.simulate(cell, factors, bp.protocols.paced(length, beats=1, delay=10))


def test_the_books_experiment_on_courtemanche():
    cell = bp.load_cell("courtemanche-1998")
    train, test = population(cell, 1000, seed=1), population(cell, 500, seed=2)
    found = bp.surrogate(train.factors, train.traces, seed=1)
    scores = found.score(test)
    assert found.predict(test.factors).shape == (500, 1000)
    assert scores["cells"] >= 495
    assert scores["rmse"] <= 1.0
    assert scores["r2"] >= 0.99
    assert 0.92 <= scores["coverage"] <= 0.98
    assert scores[["coverage_upstroke", "coverage_plateau", "coverage_repolarisation"]].min() >= 0.9
    spreads = found.score_spreads(cell, train.protocol, (0.1, 0.5), cells=200, seed=1)
    assert spreads["r2"].min() > 0.9
    assert spreads["rmse"].is_monotonic_increasing
    assert spreads["extrapolated"][0.1] == 0 < spreads["extrapolated"][0.5]


def test_it_beats_a_gaussian_process_on_a_ventricular_model():
    baseline = runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "gaussian_process.py")
    run = population(bp.load_cell(myokit.EXAMPLE), 700, seed=1, length=800)  # Luo and Rudy 1991
    ok = (run.table["status"] == "ok").to_numpy()
    factors, traces = run.factors[ok], run.traces.to_numpy()[ok]
    ours = bp.surrogate(factors[:400], traces[:400], dt=0.5, seed=1).score(
        factors[400:], traces[400:]
    )
    theirs = baseline["train"](factors[:400], traces[:400])(factors[400:])
    assert ours["rmse"] < np.sqrt(np.mean((theirs - traces[400:]) ** 2)) / 2


def test_ten_thousand_traces_need_little_memory(monkeypatch):
    monkeypatch.setattr(committee, "_STEPS", 20)
    run = population(bp.load_cell("courtemanche-1998"), 10_000, seed=1)
    tracemalloc.start()
    bp.surrogate(run, seed=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e9


def test_sobol_indices_of_the_ishigami_function():
    from scipy.stats import qmc

    x = pd.DataFrame(np.pi * (2 * qmc.Sobol(3, rng=1).random(1024) - 1), columns=["a", "b", "c"])
    y = np.sin(x.a) + 7 * np.sin(x.b) ** 2 + 0.1 * x.c**4 * np.sin(x.a)
    found = bp.surrogate(x, y, linear=True, seed=1).sobol().loc["trace"].sort_index()
    a, b, ac = (1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 49 / 8, 0.08 * np.pi**8 / 225
    exact = np.array([[a, a + ac], [b, b], [0, ac]]) / (a + b + ac)
    np.testing.assert_allclose(found[["first", "total"]], exact, atol=0.03)
    assert (found[["first_lower", "total_lower"]] <= exact + 0.005).all(axis=None)
    assert (found[["first_upper", "total_upper"]] >= exact - 0.005).all(axis=None)
