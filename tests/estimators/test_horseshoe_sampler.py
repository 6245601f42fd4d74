import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayespop as bp
from bayespop.estimators.selection import gibbs
from bayespop.estimators.selection.augmentation import polya_gamma


@pytest.mark.parametrize("eta", [1e-6, 1.0, -3.0, 4.0, 100.0])
def test_polya_gamma_has_its_laplace_transform(eta):
    rng = np.random.default_rng(1)
    draws = np.array([polya_gamma(eta, rng) for _ in range(20_000)])
    for t in (1.0, 20.0):
        values = np.exp(-t * draws)
        exact = np.cosh(eta / 2) / np.cosh(np.sqrt(eta**2 / 4 + t / 2))
        assert abs(values.mean() - exact) < 4 * values.std() / np.sqrt(len(values))


@pytest.mark.parametrize("markers", [3, 30])
def test_the_moves_preserve_the_prior(markers):
    """A prior draw is a posterior draw given its simulated data, and must remain one."""
    rng, rows, tau0 = np.random.default_rng(1), 20, 0.2
    x = np.vstack([np.ones(rows), rng.normal(size=(markers, rows))]).astype(np.float32)
    uniforms = []
    for _ in range(3000):
        shared = np.array([tau0 * abs(rng.standard_cauchy()), np.sqrt(8 / rng.gamma(2))])
        local = shared[0] * np.abs(rng.standard_cauchy(markers + 1))
        beta = rng.normal(0, np.r_[5, (local[1:] ** -2 + shared[1] ** -2) ** -0.5])
        y = (rng.logistic(size=rows) < beta @ x).astype(float)
        chain = gibbs.Chain(x, y, tau0, beta, local, shared, beta @ x)
        gibbs.advance(chain, rng, 12, np.empty((1, markers + 2), np.float32))
        np.testing.assert_allclose(chain.eta, beta @ x, atol=1e-8)
        z = beta[1:] * np.sqrt(local[1:] ** -2 + shared[1] ** -2)
        uniforms.append(
            [shared[0] / tau0, local[1] / shared[0], 8 / shared[1] ** 2, beta[0], z @ z]
        )
    laws = [
        stats.halfcauchy,
        stats.halfcauchy,
        stats.gamma(2),
        stats.norm(0, 5),
        stats.chi2(markers),
    ]
    for values, law in zip(np.transpose(uniforms), laws, strict=True):
        assert stats.kstest(values, law.cdf).pvalue > 1e-4


@pytest.mark.slow
def test_it_converges_with_five_times_more_markers_than_rows():
    data = bp.examples.sparse_logistic(100, 500)
    panel = bp.select("y ~ .", data, "horseshoe", validate=False, seed=1)
    assert panel.posterior["ess"].min() >= 400
    assert panel.posterior["rhat"].max() <= 1.01
    assert {"x1", "x5"} <= set(panel.selected) <= {"x1", "x2", "x5"}


@pytest.mark.peer
def test_it_agrees_with_nuts_on_the_heart_data(shared):
    study = runpy.run_path(str(Path(__file__).parents[2] / "studies/horseshoe.py"))
    heart = pd.read_csv(shared / "biomarkers/heart.csv").to_numpy(float)
    found = study["compare"](heart[:, :-1], heart[:, -1], 3)
    assert found["largest gap in means, SDs"] < 0.2
    assert found["largest ratio of SDs"] < 1.15
