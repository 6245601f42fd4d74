"""The horseshoe's sampler beside NUTS: python studies/horseshoe.py. Needs PyMC and nutpie.

The PyMC model is Piironen and Vehtari's own non-centred form, and shares no code with the sampler.
"""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import bayespop as bp
from bayespop.engines.diagnostics import diagnose
from bayespop.estimators.selection.horseshoe import sample_horseshoe
from bayespop.estimators.selection.products import Standardised

HEART = Path(__file__).resolve().parents[2] / "shared/data/biomarkers/heart.csv"


def nuts(x: np.ndarray, y: np.ndarray, expected: float) -> tuple[np.ndarray, float]:
    """Draws (chain, draw, slopes and tau), and the CPU seconds after compilation."""
    import nutpie
    import pymc as pm

    (n, p), spread = x.shape, x.std(axis=0)
    with pm.Model() as model:
        tau = pm.HalfCauchy("tau", expected / (p - expected) * 2 / np.sqrt(n))
        local = tau * pm.HalfCauchy("local", 1, shape=p)
        slab = pm.InverseGamma("slab", alpha=2, beta=8)
        scale = pm.math.sqrt(slab * local**2 / (slab + local**2))
        beta = pm.Deterministic("beta", scale * pm.Normal("z", shape=p))
        eta = pm.Normal("intercept", 0, 5) + pm.math.dot((x - x.mean(axis=0)) / spread, beta)
        pm.Bernoulli("y", logit_p=eta, observed=y)
    compiled = nutpie.compile_pymc_model(model)
    start = time.process_time()
    options = {"chains": 4, "cores": 1, "target_accept": 0.95, "progress_bar": False}
    found = nutpie.sample(compiled, draws=1000, tune=500, seed=1, **options).posterior
    seconds = time.process_time() - start
    return np.dstack([found["beta"].to_numpy() / spread, found["tau"].to_numpy()]), seconds


def largest_ratio(spread, first: np.ndarray, second: np.ndarray) -> float:
    ratios = spread(first, axis=(0, 1)) / spread(second, axis=(0, 1))
    return np.maximum(ratios, 1 / ratios).max()


def compare(x: np.ndarray, y: np.ndarray, expected: float) -> dict[str, float]:
    """The gaps in means and SDs of the slopes and log tau, and each sampler's speed."""
    data, rng = Standardised.of(x), np.random.default_rng(1)
    sample_horseshoe(Standardised.of(x[:, :2]), y, rng, threads=1)  # compiles
    start = time.process_time()
    posterior = sample_horseshoe(data, y, rng, expected, threads=1)
    seconds = time.process_time() - start
    ours = np.column_stack([posterior.coefficients[:, 1:], posterior.global_scale])
    theirs, their_seconds = nuts(x, y, expected)
    ours = ours.reshape(4, -1, ours.shape[1])
    for draws in (ours, theirs):
        draws[..., -1] = np.log(draws[..., -1])
    sd, checks = theirs.std(axis=(0, 1)), [diagnose(ours), diagnose(theirs)]
    gap = np.abs(ours.mean(axis=(0, 1)) - theirs.mean(axis=(0, 1))) / sd
    return {
        "largest gap in means, SDs": gap.max(),
        "largest ratio of SDs": largest_ratio(np.std, ours, theirs),
        "the same, between halves of nutpie's chains": largest_ratio(np.std, *np.split(theirs, 2)),
        "largest ratio of interquartile ranges": largest_ratio(stats.iqr, ours, theirs),
        "ours, least ESS": checks[0].bulk.min(),
        "ours, largest R-hat": checks[0].rhat.max(),
        "ours, ESS/s": checks[0].bulk.min() / seconds,
        "nutpie, ESS/s": checks[1].bulk.min() / their_seconds,
    }


if __name__ == "__main__":
    tables = {"100 x 500": (bp.examples.sparse_logistic(100, 500), "y")}
    if HEART.exists():
        tables["heart"] = (pd.read_csv(HEART), "chd")
    for name, (table, outcome) in tables.items():
        x, y = table.drop(columns=outcome).to_numpy(float), table[outcome].to_numpy(float)
        print(name, pd.Series(compare(x, y, min(x.shape[1] / 4, 5))).round(3), sep="\n")
