"""The compiled moves of the regularised horseshoe's sampler.

Each slope is normal with variance 1 / (1 / s^2 + 1 / c^2), where its local scale s is
half-Cauchy(tau), the global scale tau is half-Cauchy(tau0), and the slab's c^2 is inverse-gamma
(Piironen and Vehtari 2017). Every move leaves that posterior exactly invariant.
"""

import math
from typing import NamedTuple

import numpy as np

from bayespop.estimators.selection.augmentation import polya_gamma
from bayespop.estimators.selection.products import (
    add_multiple,
    compiled,
    cross_products,
    dot,
    exported,
    weighted_squares,
)
from bayespop.estimators.selection.quadratic import solve_backward, solve_forward

INTERCEPT_SD = 5.0
SLAB_SCALE, SLAB_DF = 2.0, 4.0
_RESOLVED = 100  # a scale is small below the root of this over n, about five standard errors
_BLOCK = 24  # the most coefficients that are drawn jointly
_GLOBAL, _SLAB = 0, 1


class Chain(NamedTuple):
    """The data, and a state that the moves change in place. Column 0 of x is the intercept's."""

    x: np.ndarray
    y: np.ndarray
    tau0: float
    beta: np.ndarray
    local: np.ndarray
    shared: np.ndarray  # tau and c
    eta: np.ndarray


@exported
def advance(chain: Chain, rng: np.random.Generator, thinning: int, out: np.ndarray) -> None:
    """Fill each row of `out` with the coefficients and tau, `thinning` iterations apart."""
    omega, residual = np.empty(len(chain.y)), np.empty(len(chain.y))
    for draw in range(len(out)):
        for _ in range(thinning):
            for i in range(len(omega)):
                omega[i] = polya_gamma(chain.eta[i], rng)
                residual[i] = chain.y[i] - 0.5 - omega[i] * chain.eta[i]
            _draw_each(chain, omega, residual, rng)
            _draw_largest(chain, omega, residual, rng)
            for i in range(len(omega)):
                chain.eta[i] = 0.0
            for j in range(len(chain.beta)):
                add_multiple(chain.eta, chain.beta[j], chain.x[j])
            _move_shared(chain, rng)
            for turn in range(4):
                _scale_small(chain, turn % 2 == 0, rng)
            _scale_all(chain, rng)
        for j in range(len(chain.beta)):
            out[draw, j] = chain.beta[j]
        out[draw, -1] = chain.shared[_GLOBAL]


@compiled
def _variance(local: float, slab: float) -> float:
    return (local * slab) ** 2 / (local * local + slab * slab)


@compiled
def _accept(log_ratio: float, rng: np.random.Generator) -> bool:
    return rng.random() < math.exp(log_ratio)


@compiled
def _draw_each(
    chain: Chain, omega: np.ndarray, residual: np.ndarray, rng: np.random.Generator
) -> None:
    """Draw each local scale with its slope integrated out, and then the slope.

    Scales are proposed from their prior or, half the time, from one as wide as the slab, so that
    a marker jumps between noise and signal in one step.
    """
    tau, slab = chain.shared[_GLOBAL], chain.shared[_SLAB]
    wide = slab / 2
    for j in range(1, len(chain.beta)):
        column = chain.x[j]
        precision = weighted_squares(column, omega)
        score = dot(column, residual) + precision * chain.beta[j]
        local, fit, weight, variance = chain.local[j], 0.0, 0.0, 0.0
        for attempt in range(3):
            if attempt:
                signed = math.tan(math.pi * rng.random())  # its sign picks the proposal
                local = max(signed * tau, -signed * wide, 1e-100)
            posterior = 1 / (precision + 1 / _variance(local, slab))
            # The prior's density over the sum of the two proposals' is a weight within (0, 1).
            share = 1 / (1 + wide * (tau**2 + local**2) / (tau * (wide**2 + local**2)))
            new_weight = share * math.sqrt(posterior / _variance(local, slab))
            new_fit = posterior * score * score / 2
            if not attempt or rng.random() * weight < new_weight * math.exp(new_fit - fit):
                chain.local[j], fit, weight, variance = local, new_fit, new_weight, posterior
        move = variance * score + math.sqrt(variance) * rng.standard_normal() - chain.beta[j]
        chain.beta[j] += move
        for i in range(len(omega)):
            residual[i] -= move * omega[i] * column[i]


@compiled
def _draw_largest(
    chain: Chain, omega: np.ndarray, residual: np.ndarray, rng: np.random.Generator
) -> None:
    """Draw the intercept and the least shrunken slopes jointly, however they are correlated."""
    size = min(len(chain.beta), _BLOCK)
    chosen = np.zeros(size, np.intp)
    for j in range(1, len(chain.beta)):  # an insertion sort that keeps only the largest
        place = min(j, size)
        while place > 1 and chain.local[chosen[place - 1]] < chain.local[j]:
            place -= 1
            chosen[min(place + 1, size - 1)] = chosen[place]
        if place < size:
            chosen[place] = j
    factor, move = np.zeros((size, size)), np.zeros(size)
    cross_products(chain.x, chosen, 0, omega, factor)
    for a in range(size):
        j = chosen[a]
        variance = _variance(chain.local[j], chain.shared[_SLAB]) if j else INTERCEPT_SD**2
        factor[a, a] += 1 / variance
        move[a] = dot(chain.x[j], residual) - chain.beta[j] / variance
    solve_forward(factor, move)
    for a in range(size):
        move[a] += rng.standard_normal()
    solve_backward(factor, move)
    for a in range(size):
        chain.beta[chosen[a]] += move[a]


@compiled
def _shared_prior(chain: Chain, tau: float, slab: float) -> float:
    """The log prior density of log tau and log c."""
    total = math.log(tau / (chain.tau0**2 + tau**2))
    return total - SLAB_DF * (math.log(slab) + (SLAB_SCALE / slab) ** 2 / 2)


@compiled
def _move_shared(chain: Chain, rng: np.random.Generator) -> None:
    """Random-walk steps for tau given the local scales, and for c given those and the slopes."""
    tau, slab = chain.shared[_GLOBAL], chain.shared[_SLAB]
    new_tau = tau * math.exp(3 / math.sqrt(len(chain.beta)) * rng.standard_normal())
    new_slab = slab * math.exp(0.7 * rng.standard_normal())
    here = _shared_prior(chain, tau, slab)
    tau_ratio = _shared_prior(chain, new_tau, slab) - here
    slab_ratio = _shared_prior(chain, tau, new_slab) - here
    for j in range(1, len(chain.beta)):
        local = chain.local[j]
        tau_ratio += math.log(new_tau * (tau**2 + local**2) / (tau * (new_tau**2 + local**2)))
        slab_ratio += math.log(_variance(local, slab) / _variance(local, new_slab)) / 2
        slab_ratio += chain.beta[j] ** 2 * (1 / slab**2 - 1 / new_slab**2) / 2
    if _accept(tau_ratio, rng):
        chain.shared[_GLOBAL] = new_tau
    if _accept(slab_ratio, rng):
        chain.shared[_SLAB] = new_slab


@compiled
def _likelihood_ratio(y: np.ndarray, eta: np.ndarray, new: np.ndarray) -> float:
    total = 0.0
    for i in range(len(y)):
        total += y[i] * (new[i] - eta[i]) - max(new[i], 0.0) + max(eta[i], 0.0)
        total += math.log((1 + math.exp(-abs(eta[i]))) / (1 + math.exp(-abs(new[i]))))
    return total


@compiled
def _scale_small(chain: Chain, carry: bool, rng: np.random.Generator) -> None:
    """Scale tau together with the scales and slopes of the markers that are small.

    Thousands of local scales pin tau down, and a few strong slopes forbid scaling them all. Which
    markers count as small is an auxiliary draw, whose probability is part of the target. The
    other markers keep their slopes, and with `carry` their scales move too.
    """
    tau, slab, resolved = chain.shared[_GLOBAL], chain.shared[_SLAB], _RESOLVED / len(chain.y)
    small, large = np.zeros(len(chain.beta), np.bool_), 0
    for j in range(1, len(chain.beta)):
        small[j] = rng.random() * (resolved + chain.local[j] ** 2) < resolved
        large += not small[j]
    factor = math.exp(2 / math.sqrt(2 + large) * rng.standard_normal())
    ratio = _shared_prior(chain, tau * factor, slab) - _shared_prior(chain, tau, slab)
    stretch, eta = np.zeros(len(chain.beta)), chain.eta.copy()
    for j in range(1, len(chain.beta)):
        square = chain.local[j] ** 2
        smallness = (resolved + square) / (resolved + square * factor**2)
        widening = factor * math.sqrt((square + slab**2) / (square * factor**2 + slab**2))
        if small[j]:
            ratio += math.log(smallness)
            stretch[j] = widening
            add_multiple(eta, (widening - 1) * chain.beta[j], chain.x[j])
        elif carry:
            ratio += math.log(smallness * factor**2 / widening)
            ratio += chain.beta[j] ** 2 * (1 - 1 / factor**2) / (2 * square)
        else:
            ratio += math.log(factor * (tau**2 + square) / ((tau * factor) ** 2 + square))
    if _accept(ratio + _likelihood_ratio(chain.y, chain.eta, eta), rng):
        chain.shared[_GLOBAL] *= factor
        for j in range(1, len(chain.beta)):
            chain.local[j] *= factor if stretch[j] or carry else 1.0
            chain.beta[j] *= stretch[j] if stretch[j] else 1.0
        for i in range(len(eta)):
            chain.eta[i] = eta[i]


@compiled
def _scale_all(chain: Chain, rng: np.random.Generator) -> None:
    """Scale every coefficient and scale at once, the direction that separation leaves loose."""
    tau, slab = chain.shared[_GLOBAL], chain.shared[_SLAB]
    step = 4 / math.sqrt(len(chain.y) + 20) * rng.standard_normal()
    factor, eta = math.exp(step), np.zeros(len(chain.y))
    add_multiple(eta, factor, chain.eta)
    ratio = _shared_prior(chain, tau * factor, slab * factor) - _shared_prior(chain, tau, slab)
    ratio += step + (1 - factor**2) * (chain.beta[0] / INTERCEPT_SD) ** 2 / 2
    if _accept(ratio + _likelihood_ratio(chain.y, chain.eta, eta), rng):
        for values in (chain.beta, chain.local, chain.shared, chain.eta):
            for i in range(len(values)):
                values[i] *= factor
