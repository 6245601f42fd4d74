"""Logistic regression under the regularised horseshoe prior (Piironen and Vehtari 2017)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from bayespop.engines.diagnostics import Diagnostics, diagnose
from bayespop.estimators.selection import gibbs
from bayespop.estimators.selection.products import Standardised
from bayespop.running.progress import progress
from bayespop.running.tasks import map_tasks

_CHAINS, _DRAWS, _WARMUP = 4, 1000, 400
_MOST_THINNING = 64
_STRIDE = 50  # draws between returns to Python, where Ctrl-C is noticed


@dataclass(frozen=True, eq=False)
class Posterior:
    """Draws of the coefficients (draw, intercept and markers) in natural units, and of tau.

    The diagnostics, if any, are those of the coefficients and then of tau.
    """

    coefficients: np.ndarray
    global_scale: np.ndarray
    diagnostics: Diagnostics | None


def prior_scale(rows: int, markers: int, expected: float | None = None) -> float:
    """The scale tau0 at which `expected` markers escape shrinkage: their equation 3.12, sigma = 2.

    By default that is a quarter of the markers, and at most five.
    """
    expected = min(markers / 4, 5) if expected is None else expected
    return expected / (markers - expected) * 2 / np.sqrt(rows)


def sample_horseshoe(
    data: Standardised,
    y: np.ndarray,
    rng: np.random.Generator,
    expected: float | None = None,
    *,
    brief: bool = False,
    threads: int | None = None,
) -> Posterior:
    """Run four chains, doubling their length until they converge or reach a limit.

    A `brief` run is one short chain without diagnostics, enough to score a validation fold.
    """
    markers = len(data.centre)
    tau0 = prior_scale(len(y), markers, expected)
    chains = [(_start(data, y, tau0, each), each) for each in rng.spawn(1 if brief else _CHAINS)]

    def run(draws: int, thinning: int) -> np.ndarray:
        with progress("Sampling the horseshoe", len(chains) * draws) as advance:
            work = partial(_extend, draws, thinning, advance)
            return np.stack(map_tasks(work, chains, threads=threads))

    run(_WARMUP, 1)
    draws, thinning, diagnostics = run(_DRAWS, 1), 1, None
    while not brief:
        diagnostics = diagnose(draws)
        if diagnostics.shortfall.max() <= 1 or thinning >= _MOST_THINNING:
            break
        thinning *= 2
        draws = np.concatenate([draws[:, 1::2], run(_DRAWS // 2, thinning)], axis=1)
    flat = draws.reshape(-1, markers + 2)
    flat[:, 1:-1] *= data.columns[1:].any(axis=1)  # a constant's slope is only its prior
    return Posterior(data.natural(flat[:, :-1], np.arange(markers)), flat[:, -1], diagnostics)


def _start(data: Standardised, y: np.ndarray, tau0: float, rng: np.random.Generator) -> gibbs.Chain:
    size = len(data.columns)
    shared = np.array([tau0, gibbs.SLAB_SCALE]) * np.exp(rng.uniform(-1, 1, 2))
    state = np.zeros(size), np.full(size, shared[0]), shared, np.zeros(len(y))
    return gibbs.Chain(data.columns, np.array(y, float), tau0, *state)


def _extend(
    draws: int,
    thinning: int,
    advance: Callable[[int], None],
    job: tuple[gibbs.Chain, np.random.Generator],
) -> np.ndarray:
    chain, rng = job
    out = np.empty((draws, len(chain.beta) + 1), np.float32)
    for start in range(0, draws, _STRIDE):
        gibbs.advance(chain, rng, thinning, out[start : start + _STRIDE])
        advance(_STRIDE)
    return out
