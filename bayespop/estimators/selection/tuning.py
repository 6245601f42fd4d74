"""Choose the penalty along a path, by cross-validation or by a criterion."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from bayespop.errors import InputError, unknown
from bayespop.estimators.folds import stratified_folds
from bayespop.estimators.selection.paths import Path, Shape, fit_path, penalty_grid
from bayespop.estimators.selection.products import Standardised
from bayespop.io.store import stored

CRITERIA = {
    "cv": "cross-validated deviance",
    "cv1se": "cross-validated deviance, within one standard error of the best",
    "gcv": "generalised cross-validation",
    "bic": "BIC",
    "ebic": "extended BIC",
}
_FOLD_TOLERANCE = 1e-5  # ample for scoring a penalty, and half the work
_MOST_LOSS = -np.log(1e-5)  # one confident mistake must not decide the penalty alone


@stored("tuned-path")
@dataclass(frozen=True, eq=False)
class Tuned:
    """A path, the position of the chosen fit, and each fit's criterion with its standard error."""

    path: Path
    best: int
    criterion: np.ndarray
    error: np.ndarray


def checked_tuning(tuning: object, shape: Shape) -> str | float:
    """The name of a criterion, or a fixed penalty. None gives what suits the penalty's shape."""
    if tuning is None:
        # Folds jump at different penalties, which leaves cross-validation choosing too few markers.
        return "ebic" if shape.jumps else "cv"
    if isinstance(tuning, Real) and not isinstance(tuning, bool):
        if not 0 < float(tuning) < np.inf:
            raise InputError(f"A fixed penalty must be positive, not {tuning!r}.")
        return float(tuning)
    if str(tuning).lower() not in CRITERIA:
        raise unknown("tuning", tuning, CRITERIA)
    return str(tuning).lower()


def tune(
    x: np.ndarray,
    y: np.ndarray,
    shape: Shape,
    tuning: str | float,
    *,
    folds: int,
    rng: np.random.Generator,
    groups: np.ndarray | None = None,
) -> Tuned:
    """Fit a path and choose from it. A number for `tuning` is the penalty at which to end."""
    data = Standardised.of(x)
    grid = penalty_grid(data, y)
    if not isinstance(tuning, str):
        path = fit_path(data, y, np.append(grid[grid > tuning], tuning), shape)
        if path.penalties[-1] > tuning and not path.saturated:
            raise InputError(
                f"No fit was found below the penalty {path.penalties[-1]:.3g}. Choose a larger "
                "penalty, or another method."
            )
        return Tuned(path, len(path.penalties) - 1, *np.full((2, len(path.penalties)), np.nan))
    path = fit_path(data, y, grid, shape)
    if tuning.startswith("cv"):
        dealt = stratified_folds(y, folds, rng, groups)
        criterion, error = _cross_validate(x, y, path, shape, dealt)
    else:
        criterion, error = _information(path, tuning, *x.shape), np.zeros(len(path.penalties))
    best = int(np.argmin(criterion))
    # Where SCAD's path is flat, rounding must not choose among equal fits.
    allowance = error[best] if tuning == "cv1se" else 1e-4
    return Tuned(path, int(np.argmax(criterion <= criterion[best] + allowance)), criterion, error)


def _cross_validate(
    x: np.ndarray, y: np.ndarray, path: Path, shape: Shape, folds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean held-out deviance of a row at each penalty, and its standard error."""
    sums = np.zeros((2, len(path.penalties)))
    for fold in range(folds.max() + 1):
        train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        data, penalties = Standardised.of(x, train), path.penalties
        if shape.jumps:
            # The first jump comes at a fixed share of the largest penalty, so align folds on it.
            penalties = penalties * penalty_grid(data, y[train])[0] / penalties[0]
        part = fit_path(data, y[train], penalties, shape, _FOLD_TOLERANCE)
        # A path that ended early would give its last fit for every smaller penalty.
        reached = np.minimum(np.arange(len(path.penalties)), len(part.penalties) - 1)
        for rows in np.array_split(test, len(test) // 4096 + 1):
            slopes = part.coefficients[:, 1:] @ x.T[np.ix_(part.columns, rows)]
            against = (part.coefficients[:, :1] + slopes) * (1 - 2 * y[rows])
            loss = 2 * np.log1p(np.exp(np.minimum(against, _MOST_LOSS)))
            sums += np.array([loss.sum(axis=1), (loss**2).sum(axis=1)])[:, reached]
    mean, square = sums / len(y)
    return mean, np.sqrt(np.maximum(square - mean**2, 0) / (len(y) - 1))


def _information(path: Path, name: str, rows: int, markers: int) -> np.ndarray:
    """GCV, BIC or Chen and Chen's (2008) extended BIC, counting the non-zero coefficients."""
    sizes = path.sizes
    if name == "gcv":
        criterion = path.deviance / rows / np.maximum(1 - (sizes + 1) / rows, 1e-9) ** 2
    else:
        criterion = path.deviance + (sizes + 1) * np.log(rows)
    if name == "ebic":
        taken = np.arange(sizes.max())
        criterion += 2 * np.r_[0, np.cumsum(np.log((markers - taken) / (taken + 1)))][sizes]
    # Any criterion rewards a deviance of zero, which enough markers of pure noise also reach.
    if path.saturated and len(sizes) > 1 and sizes[-1] > max(rows / 10, 1):
        criterion[-1] = np.inf
    return criterion
