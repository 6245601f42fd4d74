import numpy as np
import pytest
from scipy import stats

from bayespop.estimators.selection.stepwise import stepwise_lda


def wilks(x, y, columns):
    """The determinant of the within-class scatter over that of the total."""
    part = x[:, columns]
    total = part - part.mean(axis=0)
    within = np.vstack([part[y == k] - part[y == k].mean(axis=0) for k in (0, 1)])
    return np.linalg.det(within.T @ within) / np.linalg.det(total.T @ total)


def sample(seed, rows=120):
    """Column 0 is a noisy sum of 1 and 2, so it enters first and is later removed."""
    rng = np.random.default_rng(seed)
    y = (np.arange(rows) % 3 == 0).astype(float)
    x = rng.normal(size=(rows, 8)) + np.outer(y, [0, 1.5, 1.5, 0.6, 0, 0, 0, 0])
    x[:, 0] = x[:, 1] + x[:, 2] + 0.8 * x[:, 0]
    return x * np.geomspace(0.01, 100, 8) + 5, y


def test_steps_match_determinants():
    removals = 0
    for seed in range(8):
        x, y = sample(seed)
        chosen = []
        for column, entered, lambda_, f, p in stepwise_lda(x, y).steps:
            if entered:
                assert column == min(
                    {*range(8)} - {*chosen}, key=lambda j: wilks(x, y, [*chosen, j])
                )
            smaller = [j for j in chosen if j != column]
            larger = [*smaller, column]
            df = len(y) - len(larger) - 1
            expected = df * (wilks(x, y, smaller) / wilks(x, y, larger) - 1)
            chosen = larger if entered else smaller
            assert (lambda_, f) == pytest.approx((wilks(x, y, chosen), expected))
            assert p == pytest.approx(stats.f.sf(expected, 1, df))
            assert p < 0.05 if entered else p > 0.1
            removals += not entered
    assert removals


def test_log_odds_are_those_of_two_normals_with_a_pooled_covariance():
    x, y = sample(1)
    found = stepwise_lda(x, y)
    part = x[:, found.columns]
    pooled = sum(np.cov(part[y == k].T) * ((y == k).sum() - 1) for k in (0, 1)) / (len(y) - 2)
    without, within = (
        stats.multivariate_normal(part[y == k].mean(axis=0), pooled).logpdf(part) for k in (0, 1)
    )
    ours = found.coefficients[0] + part @ found.coefficients[1:]
    np.testing.assert_allclose(ours, within - without + np.log(0.5), atol=1e-8)


def test_more_markers_than_rows_and_copies_keep_full_rank():
    x = np.random.default_rng(1).normal(size=(30, 400))
    found = stepwise_lda(np.column_stack([x, x, np.ones(30)]), np.arange(30) % 2.0)
    assert found.capped
    assert len(set(found.columns % 400)) == len(found.columns) == 10
    assert np.isfinite(found.coefficients).all()
