"""The array-level parts of the surrogate, against exact answers."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime
from toy_cells import TIME, toy_beats, toy_factors, with_ead

from bayespop.estimators.emulation import beats
from bayespop.estimators.emulation.alignment import Warp
from bayespop.estimators.emulation.bands import Calibration, scale
from bayespop.estimators.emulation.descent import minimise
from bayespop.estimators.emulation.networks import Network, _activate, _Loss, classifier
from bayespop.estimators.emulation.reduction import Reduction
from bayespop.estimators.emulation.sobol import dependence, sobol_indices
from bayespop.estimators.emulation.trace_scores import phases, trace_scores


def test_descent_solves_an_ill_conditioned_quadratic():
    curvature, centre = np.geomspace(1, 1e3, 60), np.linspace(-1, 1, 60)

    def objective(point):
        return 0.5 * curvature @ (point - centre) ** 2, curvature * (point - centre)

    np.testing.assert_allclose(minimise(objective, np.zeros(60), 300), centre, atol=1e-5)


@pytest.mark.parametrize("logistic", [False, True])
def test_back_propagation_matches_finite_differences(logistic):
    rng = np.random.default_rng(0)
    inputs = np.vstack([rng.normal(size=(2, 30)), np.ones(30)])
    loss = _Loss(inputs, rng.random((2, 30)), [(4, 3), (3, 5), (2, 4)], 0.3, logistic)
    weights = rng.normal(0, 0.5, loss.edges[-1])
    numerical = approx_fprime(weights, lambda w: loss(w)[0], 1e-3)
    np.testing.assert_allclose(loss(weights)[1], numerical, atol=5e-3, rtol=0.02)


def test_a_fully_bent_network_is_linear_in_the_factor_itself():
    x = np.random.default_rng(0).normal(size=(50, 1))
    network = Network.start(x, np.exp(0.3 * x), np.array([0.3]), (4,), np.random.default_rng(1))
    assert network(np.array([[6.0]])).item() == pytest.approx(np.exp(1.8))


def test_the_classifier_finds_a_curved_boundary():
    x, new = np.random.default_rng(0).normal(size=(2, 400, 3))
    network = classifier(x, np.abs(x[:, 0]) > 1, np.random.default_rng(1))
    assert np.mean((network(new)[:, 0] > 0) == (np.abs(new[:, 0]) > 1)) > 0.95


@pytest.mark.parametrize("seed", range(5))
def test_clocks_increase_and_keep_their_ends_for_any_timing(seed):
    rng = np.random.default_rng(seed)
    time = np.sort(np.r_[0, rng.uniform(0, 500, 400), 500])
    warp = Warp.fit(time, toy_beats(toy_factors(40, seed), time, latency=5 * seed))
    clocks = warp.clocks(rng.normal(warp.reference, [50, 10], (200, 2)))
    assert (np.diff(clocks) > 0).all()
    np.testing.assert_allclose(clocks[:, [0, -1]], np.tile([0, 500], (200, 1)), atol=1e-9)
    np.testing.assert_allclose(warp.clocks(warp.reference[None])[0], time, atol=1e-9)


@pytest.mark.parametrize("latency", [0, 30])
def test_alignment_concentrates_the_variance_and_is_undone(latency):
    traces = toy_beats(toy_factors(150, 0), latency=latency)
    errors = []
    for align in (True, False):
        reduction, scores = Reduction.fit(TIME, traces, align, np.random.default_rng(0))
        scores[:, 5:] = 0
        errors.append(np.std(reduction.traces(scores) - traces))
    assert errors[0] < errors[1] / 3


def test_calibration_covers_each_column_at_any_level():
    rng = np.random.default_rng(0)
    doubt = rng.lognormal(0, 0.5, 8000)
    spread = doubt[:, None] * np.ones(3)
    noise = [rng.normal(size=8000), 10 * rng.standard_t(3, 8000), 1 + rng.random(8000)]
    errors = spread * np.transpose(noise)
    seen = errors[:4000].copy()
    seen[::2, 1] = np.nan
    found = Calibration.fit(seen, seen / 10, spread[:4000], doubt[:4000])
    sizes = scale(spread, found.typical, found.floor, doubt / found.doubt)
    for level in (0.6, 0.95):
        covered = (np.abs(errors) <= found.multiplier(level) * sizes)[4000:].mean(axis=0)
        np.testing.assert_allclose(covered, level, atol=0.03)


def test_scores_follow_their_definitions():
    true = np.array([[0.0, 4, 0], [0, 8, 0]])
    scores = trace_scores(np.array([0, 2.0, 4]), true, true + np.array([[0, 1, 0], [0, -1, 2]]))
    expected = {"r2": 1 - 6 / 8, "rmse": 1, "peak_difference": 1, "area_difference": 1}
    assert scores == pytest.approx(expected)


def test_every_sample_is_in_one_phase():
    found = phases(toy_beats(toy_factors(20, 0)))
    assert (sum(found.values()) == 1).all()
    assert all(phase.any(axis=1).all() for phase in found.values())


def test_abnormal_beats_are_named_and_domes_drift_and_noise_are_not():
    traces = toy_beats(toy_factors(60, 0, sigma=0.05))
    traces[0] = -85 + 10 * np.exp(-((TIME - 22) ** 2))
    traces[1, 100:] = traces[1, 100]
    traces[2] = with_ead(traces[2])
    traces[3] -= 20 * np.exp(-(((TIME - 45) / 10) ** 2))
    traces[4] += np.maximum(TIME - 400, 0) / 10
    expected = ["no_upstroke", "no_repolarisation", "ead"] + [""] * 57
    assert beats.abnormalities(TIME, traces).tolist() == expected
    noisy = traces + np.random.default_rng(0).normal(0, 0.5, traces.shape)
    assert beats.abnormalities(TIME, noisy).tolist() == expected
    assert beats.abnormalities(TIME / 1000, traces).tolist() == expected


def test_biomarkers_of_a_triangular_beat_that_the_trace_cuts_short():
    time = np.arange(0, 190.0)
    found = beats.biomarkers(time, np.interp(time, [10, 11, 251], [-80, 40, -80])[None]).iloc[0]
    expected = {"apd50": 120.5, "apd_to_minus40": 160.5, "v_peak": 40, "v_end": -49}
    assert found[list(expected)].to_dict() == pytest.approx(expected)
    assert found[["apd90", "apd_to_minus60"]].isna().all()


def test_beats_are_counted():
    traces = toy_beats(toy_factors(30, 0))
    counts = [beats.count(each) for each in (traces, np.tile(traces, 3), traces.cumsum(axis=1))]
    assert counts == [1, 3, 0]


def test_sobol_indices_of_sums_products_and_vectors():
    def function(u):
        x = u - 0.5
        return [x[:, :1] + 2 * x[:, 1:2], x[:, :1] * x[:, 2:], x * [1, 0, 3]]

    first, total = sobol_indices(function, 3, 4096, np.random.default_rng(0))
    np.testing.assert_allclose(first, [[0.2, 0.8, 0], [0, 0, 0], [0.1, 0, 0.9]], atol=0.01)
    np.testing.assert_allclose(total, [[0.2, 0.8, 0], [1, 0, 1], [0.1, 0, 0.9]], atol=0.01)


def test_dependence_is_found_where_it_is_and_not_where_it_is_not():
    rng = np.random.default_rng(0)
    assert not any(dependence(pd.DataFrame(rng.normal(size=(200, 8)))) for _ in range(50))
    x = pd.DataFrame(rng.normal(size=(2000, 12)))
    assert "rank correlation" in dependence(x.assign(copy=x[0] + x[1]))
    assert "vary together" in dependence(x.assign(square=x[0] ** 2))
    assert dependence(x[x.sum(axis=1).abs() < 1])


def test_the_quick_activation_is_the_one_that_predicts():
    z = np.linspace(-12, 12, 10_000, dtype=np.float32)
    values, slopes, tanh = z.copy(), np.empty_like(z), np.tanh(z.astype(float))
    _activate(values, slopes)
    np.testing.assert_allclose(values / z, 1 + tanh, atol=1e-5)
    np.testing.assert_allclose(slopes, 1 + tanh + z * (1 - tanh**2), atol=1e-4)
