import numpy as np
import pandas as pd
import pytest

from bayespop.estimators.selection.methods import logistic
from bayespop.estimators.selection.paths import LASSO, Shape, fit_path, penalty_grid
from bayespop.estimators.selection.products import Standardised
from bayespop.estimators.selection.tuning import tune


def problem(rows, markers, correlation, seed):
    rng = np.random.default_rng(seed)
    x = np.sqrt(correlation) * rng.normal(size=(rows, 1))
    x = x + np.sqrt(1 - correlation) * rng.normal(size=(rows, markers))
    y = (rng.logistic(size=rows) < x[:, :3] @ [1.5, -1, 0.5] - 0.5).astype(float)
    return x * rng.lognormal(0, 2, markers) + rng.normal(0, 10, markers), y


def full(path, markers):
    coefficients = np.zeros((len(path.penalties), markers + 1))
    coefficients[:, np.r_[0, path.columns + 1]] = path.coefficients
    return coefficients


def violations(x, y, path, shape):
    """Each fit's departure from stationarity, from the definition and in double precision."""
    z, found = (x - x.mean(axis=0)) / x.std(axis=0), []
    for penalty, b in zip(path.penalties, full(path, x.shape[1]), strict=True):
        p = logistic(b[0] + x @ b[1:])
        gradient, beta = z.T @ (y - p) / len(y), b[1:] * x.std(axis=0)
        size = np.abs(beta) * ((p * (1 - p)) @ z**2 / len(y) if shape.rescaled else 1)
        a = min(shape.concavity, 1e300)
        slope = np.where(size <= penalty, penalty, np.maximum(a * penalty - size, 0) / (a - 1))
        errors = np.where(beta == 0, abs(gradient) - penalty, abs(gradient - np.sign(beta) * slope))
        found.append(max(errors.max(), abs(np.mean(y - p))))
    return np.array(found[:-1] if path.saturated else found)


@pytest.mark.parametrize(("name", "shape"), [("scad", Shape(rescaled=True)), ("lasso", LASSO)])
def test_heart_matches_ncvreg(shared, name, shape):
    heart = pd.read_csv(shared / "biomarkers/heart.csv").to_numpy(float)
    reference = pd.read_csv(shared / "biomarkers/heart_ncvreg.csv").query("penalty == @name")
    for penalty, *expected in reference.iloc[:, 1:].to_numpy():
        tuned = tune(heart[:, :-1], heart[:, -1], shape, penalty, folds=5, rng=None)
        np.testing.assert_allclose(full(tuned.path, 9)[tuned.best], expected, atol=1e-5)


@pytest.mark.parametrize("shape", [Shape(), Shape(2.5), Shape(12), Shape(rescaled=True), LASSO])
@pytest.mark.parametrize(
    "design", [(26, 12, 0.3), (150, 10, 0.0), (150, 10, 0.999), (60, 400, 0.3), (1300, 30, 0.6)]
)
def test_every_fit_is_stationary(shape, design):
    for seed in range(4):
        x, y = problem(*design, seed)
        data = Standardised.of(x)
        path = fit_path(data, y, penalty_grid(data, y), shape)
        assert violations(x, y, path, shape).max() < 2e-6
        assert path.sizes[0] == 0 < path.sizes[1]
        # Close to separation the rescaled form may have no stable fixed point, and ends there.
        assert path.saturated or len(path.penalties) >= (15 if shape.rescaled else 100)


def test_a_working_set_that_outgrows_its_memory_is_refitted():
    x, y = problem(300, 1500, 0.0, seed=1)
    path = fit_path(Standardised.of(x), y, np.array([0.004]), LASSO)
    assert len(path.columns) > 1000
    assert violations(x, y, path, LASSO).item() < 2e-6


@pytest.mark.parametrize("shape", [Shape(), Shape(rescaled=True), LASSO])
def test_separation_copies_and_constants_give_finite_fits(shape):
    x, y = problem(40, 4, 0.0, seed=1)
    x = np.column_stack([x, x[:, 0], np.full(40, 0.1), y + np.linspace(0, 0.5, 40)])
    tuned = tune(x, y, shape, "cv", folds=5, rng=np.random.default_rng(1))
    coefficients = full(tuned.path, 7)
    assert np.isfinite(coefficients).all()
    assert not coefficients[:, 6].any()
    assert coefficients[tuned.best, 7] > 0


def test_criteria_follow_their_definitions():
    from scipy.special import comb

    x, y = problem(120, 10, 0.2, seed=3)
    found = {name: tune(x, y, LASSO, name, folds=5, rng=None) for name in ("gcv", "bic", "ebic")}
    b = full(found["bic"].path, 10)
    eta = b[:, :1] + b[:, 1:] @ x.T
    deviance, df = 2 * (np.logaddexp(0, eta) - y * eta).sum(axis=1), np.count_nonzero(b, axis=1)
    bic = deviance + df * np.log(120)
    expected = {
        "gcv": deviance / 120 / (1 - df / 120) ** 2,
        "bic": bic,
        "ebic": bic + 2 * np.log(comb(10, df - 1)),
    }
    for name, tuned in found.items():
        np.testing.assert_allclose(tuned.criterion, expected[name], rtol=1e-6)
        assert tuned.best == expected[name].argmin()


def test_the_one_standard_error_rule_penalises_more():
    x, y = problem(200, 15, 0.2, seed=1)
    least, simpler = (
        tune(x, y, LASSO, name, folds=5, rng=np.random.default_rng(1)) for name in ("cv", "cv1se")
    )
    assert simpler.best < least.best
    assert simpler.criterion[simpler.best] <= least.criterion.min() + least.error[least.best]
