"""The Bayesian bootstrap of an ROC curve (Gu, Ghosal and Roy 2008), on plain arrays.

::

    empirical_auc(y, score)                      # the Mann-Whitney statistic; a tie counts a half
    roc = bootstrap_roc(y, score, seed=1)
    roc.auc.estimate, roc.auc.interval()         # and roc.auc.classical, the draws
    roc.curve                                    # mean, lower and upper at each rate of GRID
    held_out_auc(y, scores, folds, seed=1)       # compares rows only within their fold

Every row takes an independent exponential weight, which is a flat Dirichlet within each class.
Calls with the same seed and rows use the same weights, so their draws are paired.

The classical draws give no weight to values that were not seen, so their intervals are too short
in small samples. Intervals therefore come from *regularised* draws, in which each class has a
quarter of an observation above every row and another below: Jeffreys's prior for a proportion,
shared between the two classes.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayespop.estimators.curves import Ranking
from bayespop.estimators.folds import class_sizes
from bayespop.io.store import stored
from bayespop.posterior.summaries import equal_tailed, tail_probabilities

GRID = np.linspace(0, 1, 101)
_PRIOR = 0.25
_BLOCK = 1 << 17  # weights made at a time, which keeps them in the processor's cache

Estimate = tuple[float, float, float]  # a value, and the two ends of its interval


@stored("area")
@dataclass(frozen=True, eq=False)
class Area:
    """The area under an ROC curve: its exact classical mean, and both kinds of draws."""

    estimate: float
    classical: np.ndarray
    regularised: np.ndarray
    rarer: int  # the independent units in the rarer class

    @classmethod
    def of(
        cls, estimate: float, draws: np.ndarray, sizes: tuple[int, int], rng: np.random.Generator
    ) -> Self:
        """Add the prior to classical draws, given the units without and with the event."""
        without, within = (rng.dirichlet([_PRIOR, size, _PRIOR], len(draws)).T for size in sizes)
        wins = within[2] * (without[0] + without[1]) + within[1] * (without[0] + without[1] * draws)
        ties = within[0] * without[0] + within[2] * without[2]
        return cls(estimate, draws, wins + ties / 2, min(sizes))

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """The regularised interval, never claiming more than complete separation would show.

        Whatever the distributions, m pairs are all in order with probability at most AUC ** m.
        """
        lower, upper = equal_tailed(self.regularised, level)
        bound = tail_probabilities(level)[0] ** (1 / self.rarer)
        return (
            float(min(lower, bound, self.estimate)),
            float(max(upper, 1 - bound, self.estimate)),
        )

    def final_interval(self, apparent: float, level: float = 0.95) -> tuple[float, float]:
        """From a held-out area, an interval for the rule that was fitted to all the rows.

        That rule had more rows than those of the folds, and may be better by as much as its
        `apparent` AUC suggests. So the upper limit nears 1 in the same proportion.
        """
        lower, upper = self.interval(level)
        if apparent > self.estimate:
            upper = 1 - (1 - upper) * (1 - apparent) / (1 - self.estimate)
        return lower, upper


@stored("cutoff")
@dataclass(frozen=True)
class Cutoff:
    """The best cut-off by some rule, and how the rows fare when scores above it are positive."""

    value: Estimate
    sensitivity: Estimate
    specificity: Estimate


@stored("bootstrap-roc")
@dataclass(frozen=True, eq=False)
class BootstrapRoc:
    """One marker's areas, its curve (mean, lower, upper; rate of `GRID`) and its cut-offs."""

    auc: Area
    partial: Estimate
    curve: np.ndarray
    cutoffs: tuple[Cutoff, ...]


def empirical_auc(y: np.ndarray, score: np.ndarray) -> float:
    """The chance that a row with the event outscores one without, a tie counting a half."""
    wins, pairs = _count_pairs(Ranking.of(y, score))
    return wins / pairs


def bootstrap_roc(
    y: np.ndarray,
    score: np.ndarray,
    *,
    seed: int,
    draws: int = 2000,
    level: float = 0.95,
    max_fpr: float = 0.2,
    slopes: tuple[float, ...] = (1.0,),
    groups: np.ndarray | None = None,
    stream: int = 0,
) -> BootstrapRoc:
    """Bootstrap the ROC curve of a score whose higher values point to the event.

    The partial area is the mean sensitivity up to `max_fpr`. There is a cut-off for each of
    `slopes`, the sensitivity worth a unit of false positive rate: 1 gives Youden's. Rows with the
    same code in `groups` share a weight. Paired markers need different values of `stream`.
    """
    ranking = Ranking.of(y, score, groups)
    rng = np.random.default_rng([seed, 1, stream])
    units = int(ranking.units.max()) + 1
    observed = ranking.weighted(np.ones((units, 1), np.float32))
    best = [int(observed.best_corner(slope)[0]) for slope in slopes]
    rates = np.append(GRID, max_fpr)
    blocks = defaultdict(list)
    for weights in _weights(units, draws, seed):
        curves = ranking.weighted(weights)
        blocks["auc"].append(curves.area[-1] / curves.pairs)
        blocks["mean"].append(curves.read(GRID)[0].sum(axis=1, keepdims=True) / draws)
        blocks["corners"].append(np.array([curves.best_corner(slope) for slope in slopes]))
        curves.extend(rng.gamma(_PRIOR, size=(2, 2, weights.shape[1])))
        heights, areas = curves.read(rates)
        blocks["band"].append(heights[:-1].astype(np.float32))
        blocks["partial"].append(areas[-1] / max_fpr)
        blocks["rates"].append(np.array([curves.rates(corner) for corner in best]))
    drawn = {name: np.concatenate(parts, axis=-1) for name, parts in blocks.items()}

    def estimate(value: np.ndarray | float, sample: np.ndarray) -> Estimate:
        value = np.asarray(value).item()
        lower, upper = equal_tailed(sample, level)
        return value, min(float(lower), value), max(float(upper), value)

    def cutoff(corner: int, corners: np.ndarray, rates: np.ndarray) -> Cutoff:
        value = float(ranking.cutoffs(np.array(corner)))
        # Every value in the gap between two rows is as good as its middle.
        values = ranking.cutoffs(corners, rng.random(draws))
        lower, upper = np.quantile(values, tail_probabilities(level), method="nearest").tolist()
        false, true = observed.rates(corner)
        return Cutoff(
            (value, min(lower, value), max(upper, value)),
            estimate(true, rates[1]),
            estimate(1 - false, 1 - rates[0]),
        )

    mean = np.minimum(drawn["mean"].sum(axis=1), 1)
    lower, upper = equal_tailed(drawn["band"], level)
    auc = (observed.area[-1] / observed.pairs).item()
    return BootstrapRoc(
        Area.of(auc, np.minimum(drawn["auc"], 1), class_sizes(y, groups), rng),
        estimate(observed.read(rates)[1][-1] / max_fpr, drawn["partial"]),
        np.array([mean, np.minimum(lower, mean), np.maximum(upper, mean)]),
        tuple(map(cutoff, best, drawn["corners"], drawn["rates"], strict=True)),
    )


def held_out_auc(
    y: np.ndarray,
    scores: np.ndarray,
    folds: np.ndarray,
    *,
    seed: int,
    draws: int = 2000,
    groups: np.ndarray | None = None,
    stream: int = 0,
) -> Area:
    """The AUC over pairs of rows in the same fold; `scores` and `folds` are ([repeat,] row).

    Scores from different folds come from different models. Pooling them biases the AUC
    downwards, since a fold rich in events is scored by a model trained on few.
    """
    units = np.arange(len(y)) if groups is None else groups
    rankings = [
        Ranking.of(y[fold == k], score[fold == k], units[fold == k])
        for score, fold in zip(np.atleast_2d(scores), np.atleast_2d(folds), strict=True)
        for k in np.unique(fold)
    ]
    sample = []
    for weights in _weights(int(units.max()) + 1, draws, seed):
        curves = (ranking.weighted(weights) for ranking in rankings)
        wins, pairs = np.sum([(each.area[-1], each.pairs) for each in curves], axis=0)
        sample.append(np.minimum(wins / pairs, 1))
    wins, pairs = np.sum([_count_pairs(ranking) for ranking in rankings], axis=0)
    rng = np.random.default_rng([seed, 1, stream])
    return Area.of(float(wins / pairs), np.concatenate(sample), class_sizes(y, groups), rng)


def _count_pairs(ranking: Ranking) -> tuple[float, float]:
    false, true = ranking.counts()
    return float(np.trapezoid(true, false)), float(false[-1] * true[-1])


def _weights(units: int, draws: int, seed: int) -> Iterator[np.ndarray]:
    """Blocks (unit, draw) of exponential weights, each of which overwrites the last.

    They are made by inversion, which vectorises.
    """
    bits = np.random.SFC64([seed, 0])
    width = max(_BLOCK // units // 8, 1) * 8
    memory = np.empty(units * width, np.float32)
    for start in range(0, draws, width):
        block = memory[: units * min(width, draws - start)]
        for first in range(0, len(block), _BLOCK):
            part = block[first : first + _BLOCK]
            odd = bits.random_raw((len(part) + 1) // 2).view(np.int32)[: len(part)]
            odd &= (1 << 24) - 1
            odd |= 1
            part[:] = odd
            part *= np.float32(2**-24)
            np.negative(np.log(part, out=part), out=part)
        yield block.reshape(units, -1)
