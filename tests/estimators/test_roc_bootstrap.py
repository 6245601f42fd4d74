import runpy
from pathlib import Path

import numpy as np
import pytest

from bayespop.estimators.bootstrap import bootstrap_roc, empirical_auc, held_out_auc
from bayespop.estimators.curves import Ranking
from bayespop.estimators.folds import class_sizes, stratified_folds


def tied_sample(seed, rows=40):
    rng = np.random.default_rng(seed)
    y = (np.arange(rows) % 3 == 0).astype(float)
    return y, np.round(rng.normal(y) * rng.choice([1, 3, 100]))


def wins(y, score):
    return (np.sign(score[y == 1, None] - score[y == 0]) + 1) / 2


@pytest.mark.parametrize("seed", range(12))
def test_weighted_curves_match_sums_over_pairs(seed):
    y, score = tied_sample(seed)
    weights = np.random.default_rng(seed).exponential(size=(len(y), 3)).astype(np.float32)
    ranking = Ranking.of(y, score)
    curves = ranking.weighted(weights)
    heights, areas = curves.read(np.array([0.23, 1.0]))
    assert empirical_auc(y, score) == pytest.approx(wins(y, score).mean())
    cuts = np.r_[np.inf, np.unique(score)[::-1]]
    for k, w in enumerate(weights.T.astype(float)):
        q, p = w[y == 1] / w[y == 1].sum(), w[y == 0] / w[y == 0].sum()
        true, false = (score[y == 1] >= cuts[:, None]) @ q, (score[y == 0] >= cuts[:, None]) @ p
        rates = np.linspace(0, 0.23, 200_001)
        assert areas[1, k] == pytest.approx(q @ wins(y, score) @ p)
        assert heights[0, k] == pytest.approx(np.interp(0.23, false, true))
        assert areas[0, k] == pytest.approx(
            np.trapezoid(np.interp(rates, false, true), rates), abs=1e-5
        )
        for slope in (1.0, 0.2, 6.0):
            cut = ranking.cutoffs(curves.best_corner(slope))[k]
            gain = (score[y == 1] > cut) @ q - slope * (score[y == 0] > cut) @ p
            assert gain == pytest.approx((true - slope * false).max())


def test_extending_a_curve_is_adding_rows_beyond_both_ends():
    y, score = tied_sample(5)
    rng = np.random.default_rng(5)
    weights = rng.exponential(size=(len(y) + 4, 500)).astype(np.float32)
    weights[-4:, ::2] **= 30  # some vanish beside the rest
    weights[-4:] = weights[-4:].clip(1e-30, 5)
    curves = Ranking.of(y, score).weighted(weights[:-4])
    curves.extend(weights[-4:].reshape(2, 2, -1).astype(float))
    whole = Ranking.of(np.r_[y, 0, 1, 0, 1], np.r_[score, 1e9, 1e9, -1e9, -1e9]).weighted(weights)
    rates = np.linspace(0, 1, 21)
    (heights, areas), expected = curves.read(rates), whole.read(rates)
    np.testing.assert_allclose(areas, expected[1], atol=1e-12)
    np.testing.assert_allclose(heights[:-1], expected[0][:-1], atol=1e-12)
    assert ((heights >= 0) & (heights <= 1)).all()


def test_classical_draws_have_the_exact_dirichlet_moments():
    y, score = tied_sample(1)
    c, draws = wins(y, score), bootstrap_roc(y, score, seed=1, draws=40_000).auc.classical
    q, p = ((np.eye(m) + 1) / (m * (m + 1)) for m in c.shape)  # E[w w'] for a flat Dirichlet
    sd = np.sqrt(np.sum(q @ c @ p * c) - c.mean() ** 2)
    assert draws.mean() == pytest.approx(c.mean(), abs=4 * sd / 200)
    assert draws.std() == pytest.approx(sd, rel=0.02)


def test_the_areas_prior_is_the_curves_prior():
    y, score = tied_sample(2, rows=15)
    found = bootstrap_roc(y, score, seed=1, draws=40_000, max_fpr=1.0)
    expected = np.quantile(found.auc.regularised, [0.025, 0.975])
    assert found.partial[1:] == pytest.approx(expected, abs=0.01)


def test_copies_of_a_subject_add_no_certainty():
    y, score = tied_sample(3)
    once = bootstrap_roc(y, score, seed=1).auc
    thrice = bootstrap_roc(np.tile(y, 3), np.tile(score, 3), seed=1, groups=np.arange(120) % 40).auc
    np.testing.assert_allclose(thrice.regularised, once.regularised)


def test_held_out_auc_ignores_differences_between_folds():
    y, score = tied_sample(4)
    folds = stratified_folds(y, 4, np.random.default_rng(1))
    pairs = np.concatenate([wins(y[folds == k], score[folds == k]).ravel() for k in range(4)])
    assert held_out_auc(y, score + 1000 * folds, folds, seed=1).estimate == pytest.approx(
        pairs.mean()
    )
    assert held_out_auc(y, -folds.astype(float), folds, seed=1).estimate == 0.5


def test_an_apparent_auc_only_raises_the_upper_limit():
    area = bootstrap_roc(*tied_sample(4), seed=1).auc
    lower, upper = area.interval()
    assert area.final_interval(area.estimate - 0.1) == (lower, upper)
    assert area.final_interval((1 + area.estimate) / 2) == pytest.approx((lower, (1 + upper) / 2))
    assert area.final_interval(1.0) == (lower, 1)


@pytest.mark.parametrize("auc", [0.7, 0.9])
def test_the_default_interval_covers_in_small_samples(auc):
    study = runpy.run_path(str(Path(__file__).parents[2] / "studies/marker_intervals.py"))
    found = study["coverage"](13, 13, auc)
    assert 0.92 <= found["default"] <= 0.99
    assert found["width"] <= 1.4


def test_folds_hold_both_classes_and_whole_subjects():
    for seed in range(300):
        rng = np.random.default_rng(seed)
        groups = rng.integers(rng.integers(4, 30), size=60)
        y = rng.random(60) < rng.choice([0.0, 0.3, 1.0], 30)[groups]
        if min(class_sizes(y, groups)) == 0:
            continue
        folds = stratified_folds(y, 5, rng, groups)
        assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
        assert len(set(zip(y, folds, strict=True))) == 2 * min(5, *class_sizes(y, groups))
        plain = stratified_folds(y, 5, rng)
        assert max(np.ptp(np.bincount(plain[rows])) for rows in (y, ~y, slice(None))) <= 1
