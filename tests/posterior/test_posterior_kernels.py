"""The array-level pieces of the posterior folder, against exact answers and ArviZ."""

import arviz_base
import arviz_stats
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bayespop.model.families import FAMILIES
from bayespop.model.observed import Observed
from bayespop.posterior import bands
from bayespop.posterior.pairing import Pairing
from bayespop.posterior.prediction import _quantile
from bayespop.posterior.quantities import quantity, quickly
from bayespop.posterior.residuals import Brackets, rounding_step
from bayespop.posterior.smoothing import leave_one_out
from bayespop.posterior.summaries import equal_tailed, simultaneous_band


def predictors(family, spread, rows=6, draws=1000):
    rng, count = np.random.default_rng(1), len(family.parameters)
    centres = np.array([1.2, -1.0, 1.0, 2.0])[:count, None, None]
    return (
        centres + rng.normal(0, 0.5, (count, rows, 1)) + rng.normal(0, spread, (count, rows, draws))
    )


@pytest.mark.parametrize("level", [0.001, 0.5, 0.9, 0.999])
@pytest.mark.parametrize("draws", [1, 2, 3, 5, 41, 1000, 4001])
def test_intervals_equal_numpys(draws, level):
    values = np.random.default_rng(0).normal(size=(5, draws))
    expected = np.quantile(values, [(1 - level) / 2, (1 + level) / 2], axis=1)
    np.testing.assert_allclose(equal_tailed(values, level), expected)


def test_a_simultaneous_band_holds_95_percent_of_fresh_curves():
    curves = np.exp(np.random.default_rng(0).normal(0, 0.1, (8000, 50)).cumsum(axis=1))
    lower, upper = simultaneous_band(curves[:4000])
    inside = ((curves[4000:] > lower) & (curves[4000:] < upper)).all(axis=1)
    assert inside.mean() == pytest.approx(0.95, abs=0.015)


@pytest.mark.filterwarnings("ignore:Estimated shape")
@pytest.mark.parametrize("draws", [100, 2000])
def test_leave_one_out_equals_arviz(draws):
    rng = np.random.default_rng(2)
    density = stats.norm.logpdf(np.linspace(0, 8, 30)[:, None], rng.normal(0, 0.4, draws))
    tree = arviz_base.from_dict({"log_likelihood": {"y": density.T[None]}})
    theirs = arviz_stats.loo(tree, reff=1.0, pointwise=True)
    np.testing.assert_allclose(leave_one_out(density), [theirs.elpd_i, theirs.pareto_k], rtol=1e-9)


def test_leave_one_out_survives_flat_and_steep_rows():
    steep = np.r_[-5000.0, np.linspace(-2, -1, 999)]
    with np.errstate(all="ignore"):
        elpd, shape = leave_one_out(np.array([np.full(1000, -0.5), steep]))
    np.testing.assert_allclose(elpd, [-0.5, -5000 + np.log(1000)])
    np.testing.assert_array_equal(shape, [0, np.inf])


@pytest.mark.parametrize("rows", [3, 97, 1000])
def test_pairing_keeps_distances_and_hides_rows(rows):
    rng = np.random.default_rng(3)
    y, (first, second), order = (
        rng.normal(size=rows),
        rng.normal(size=(2, rows, 3)),
        rng.permutation(rows),
    )
    a = Pairing.of(first, Observed.exactly(y), pd.RangeIndex(rows))
    b = Pairing.of(second[order], Observed.exactly(y[order]), pd.Index(order))
    assert a.fingerprint == b.fingerprint
    np.testing.assert_allclose(a.standard_errors(b), np.linalg.norm(first - second, axis=0))
    assert not np.isin(np.abs(first).round(9), np.abs(a.rotated).round(9)).any()


@pytest.mark.parametrize("count", [50, 5000])
def test_true_residuals_leave_the_simultaneous_band_one_time_in_twenty(count):
    rng, (lower, upper) = np.random.default_rng(4), bands.simultaneous(count)
    ordered = np.sort(rng.standard_normal((2000, count)))[:, bands.checked_ranks(count) - 1]
    assert 0.035 <= ((ordered < lower) | (ordered > upper)).any(axis=1).mean() <= 0.065


def test_the_envelope_has_the_pointwise_coverage_of_its_simulations():
    rng = np.random.default_rng(5)
    inside = []
    for _ in range(300):
        (lower, upper), ordered = bands.envelope(30, 19, rng), np.sort(rng.normal(size=30))
        inside.append((ordered > lower) & (ordered < upper))
    assert np.mean(inside) == pytest.approx(18 / 20, abs=0.03)


@pytest.mark.parametrize("step", [0.1, 0.001, 5, 0.1 * 3.9098])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_rounding_is_found_in_any_units(step, dtype):
    values = (np.random.default_rng(6).normal(40, 4, 300).round() * step).astype(dtype)
    assert rounding_step(values.astype(float)) == pytest.approx(step, rel=1e-4)


def test_unrounded_values_have_no_step_even_with_repeated_rows():
    values = np.random.default_rng(7).normal(size=300)
    assert rounding_step(values) == rounding_step(np.tile(values, 2)) == 0


def test_residuals_are_exact_far_into_both_tails():
    y = np.array([-30.0, -1.0, 0.0, 2.0, 30.0])
    brackets = Brackets.of(FAMILIES["normal"], Observed.exactly(y), np.zeros((2, 5)))
    np.testing.assert_allclose(brackets.residuals(np.random.default_rng(0)), y, atol=1e-7)


@pytest.mark.parametrize("mean", [0.5, 60])
def test_counts_get_standard_normal_residuals_in_any_row_order(mean):
    y = np.random.default_rng(8).poisson(mean, 2000)
    first, second = (
        Brackets.of(
            FAMILIES["poisson"], Observed.exactly(each), np.full((1, 2000), np.log(mean))
        ).residuals(np.random.default_rng(1))
        for each in (y, np.sort(y))
    )
    assert stats.kstest(first, "norm").pvalue > 0.01
    np.testing.assert_array_equal(np.sort(first), np.sort(second))


@pytest.mark.slow
@pytest.mark.parametrize("spread", [0.02, 0.7])
@pytest.mark.parametrize("name", FAMILIES)
def test_predictive_quantiles_invert_the_averaged_distribution(name, spread):
    family = FAMILIES[name]
    eta, trials = predictors(family, spread), np.full(6, 20.0 if name == "binomial" else 1.0)

    def probability(y):
        return np.exp(family.log_tails(y, eta, trials)[0]).mean(axis=1)

    for p in 0.01, 0.5, 0.975:
        with np.errstate(all="ignore"):
            y = _quantile(family, eta, trials, p)
        if family.discrete:
            assert ((probability(y - 1) < p) & (probability(y) >= p)).all()
        else:
            np.testing.assert_allclose(stats.norm.ppf(probability(y)), stats.norm.ppf(p), atol=3e-3)


@pytest.mark.parametrize("spread", [0.02, 0.5])
@pytest.mark.parametrize("name", FAMILIES)
def test_quick_means_and_medians_agree_with_exact_ones(name, spread):
    family = FAMILIES[name]
    eta, trials = predictors(family, spread, draws=500), 20 if name == "binomial" else 1
    for wanted in "mean", "median":
        exact, quick = (f(family, wanted, eta, trials) for f in (quantity, quickly))
        counts = family.discrete and wanted == "median"
        allowed = (0.3 if counts else 0.02) * exact.std(axis=1) + 0.02 * counts
        assert (np.abs(quick.mean(axis=1) - exact.mean(axis=1)) <= allowed).all()
        if not counts:
            assert (
                np.abs(np.subtract(equal_tailed(quick), equal_tailed(exact))) <= 3 * allowed
            ).all()
