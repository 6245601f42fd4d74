"""Two-class linear discriminant analysis, with markers chosen step by step on Wilks's lambda.

With two classes, Wilks's lambda is 1 - R^2 of the least-squares regression of the class on the
markers, and the F statistics to enter and to remove are that regression's partial F statistics.
"""

from dataclasses import dataclass

import numpy as np

from bayespop.io.store import stored

_TOLERANCE = 1e-3  # a marker may enter only if this much of its variance is its own
_LEAST_WILKS = 1e-6  # below this the classes have no spread left, and the search ends


@stored("stepwise-discriminant")
@dataclass(frozen=True, eq=False)
class Discriminant:
    """The chosen `columns`, their log-odds `coefficients` after the intercept, and the steps.

    A step is its column, whether it entered, Wilks's lambda after it, its F and its p-value.
    """

    columns: np.ndarray
    coefficients: np.ndarray
    steps: tuple[tuple[int, bool, float, float, float], ...]
    capped: bool  # whether the limit on markers ended the search


def stepwise_lda(
    x: np.ndarray, y: np.ndarray, enter: float = 0.05, remove: float = 0.10
) -> Discriminant:
    """Add the best marker while its p-value is under `enter`; drop any that rise over `remove`.

    At most a third as many markers as rows are chosen, so the covariance keeps full rank.
    """
    from scipy.special import fdtrc

    n, centre = len(y), x.mean(axis=0)
    z, varies = x - centre, np.ptp(x, axis=0) > 0
    norms = np.where(varies, np.sqrt(np.einsum("ij,ij->j", z, z)), np.inf)
    z /= norms
    spread = np.sqrt(n * y.var())
    correlation = (y - y.mean()) @ z / spread
    chosen: list[int] = []
    products: dict[int, np.ndarray] = {}
    steps: list[tuple[int, bool, float, float, float]] = []

    def test(gain: float, smaller: float, size: int) -> tuple[float, float]:
        statistic = gain / max(smaller, _LEAST_WILKS) * (n - size - 1)
        return float(statistic), float(fdtrc(1, n - size - 1, statistic))

    while True:
        cross = np.array([products[j] for j in chosen]).reshape(len(chosen), len(centre))
        inverse = np.linalg.inv(cross[:, chosen])
        slopes = inverse @ correlation[chosen]
        wilks = max(1 - float(slopes @ correlation[chosen]), _LEAST_WILKS)
        if chosen:
            losses = slopes**2 / np.diag(inverse)
            statistic, p = test(losses.min(), wilks, len(chosen))
            if p > remove:
                column = chosen.pop(int(losses.argmin()))
                steps.append((column, False, wilks + float(losses.min()), statistic, p))
                continue
        own = varies - np.einsum("kj,kj->j", inverse @ cross, cross)
        gains = (correlation - slopes @ cross) ** 2 / np.where(own > _TOLERANCE, own, np.inf)
        best = int(gains.argmax())
        statistic, p = test(gains[best], wilks - gains[best], len(chosen) + 1)
        wanted = p < enter and wilks > _LEAST_WILKS
        if not wanted or len(chosen) >= n // 3:
            break
        chosen.append(best)
        products[best] = z[:, best] @ z
        steps.append((best, True, max(wilks - float(gains[best]), 0.0), statistic, p))

    # The pooled covariance's inverse times the difference of means is proportional to the slopes.
    slopes = slopes * (n - 2) / (wilks * spread * norms[chosen])
    middle = (x[:, chosen][y > 0].mean(axis=0) + x[:, chosen][y == 0].mean(axis=0)) / 2
    intercept = np.log(y.mean() / (1 - y.mean())) - slopes @ middle
    return Discriminant(np.array(chosen, np.intp), np.r_[intercept, slopes], tuple(steps), wanted)
