"""Polya-Gamma weights, given which a logistic likelihood is Gaussian in the coefficients."""

import math

import numpy as np

from bayespop.estimators.selection.products import compiled

_CUT = 0.64  # where the proposal changes from an inverse Gaussian to an exponential


@compiled
def polya_gamma(eta: float, rng: np.random.Generator) -> float:
    """An exact draw from PG(1, eta): Polson, Scott and Windle (2013), section 4."""
    z = abs(eta) / 2
    rate = math.pi**2 / 8 + z * z / 2
    right = 0.0  # the proposal's mass above the cut, which is under 1e-100 from z = 30
    if z < 30:
        root = math.sqrt(2 * _CUT)
        left = math.exp(-z) * math.erfc((1 - _CUT * z) / root)
        left += math.exp(z) * math.erfc((1 + _CUT * z) / root)
        right = math.pi / (2 * rate) * math.exp(-rate * _CUT)
        right /= right + left
    while True:
        x = _CUT - math.log1p(-rng.random()) / rate if rng.random() < right else _below_cut(z, rng)
        # The density over the proposal is an alternating series, summed until it decides.
        decay = math.pi**2 * x / 2 if x > _CUT else 2 / x
        level, total, k = rng.random(), 1.0, 1
        while True:
            total -= (2 * k + 1) * math.exp(-decay * k * (k + 1))
            if level <= total:
                return x / 4
            total += (2 * k + 3) * math.exp(-decay * (k + 1) * (k + 2))
            if level > total:
                break
            k += 2


@compiled
def _below_cut(z: float, rng: np.random.Generator) -> float:
    """An inverse Gaussian draw with mean 1 / z and shape 1, truncated to below the cut."""
    while True:
        if z * _CUT < 1:
            tail = -math.log1p(-rng.random())
            x = _CUT / (1 + _CUT * tail) ** 2
            if rng.random() < math.exp(-(tail * tail * _CUT + z * z * x) / 2):
                return x
        else:
            half = rng.standard_normal() ** 2 / (2 * z)
            x = 1 / (z * (1 + half + math.sqrt(half * (2 + half))))
            x = x if rng.random() * (1 + x * z) < 1 else 1 / (z * z * x)
            if x < _CUT:
                return x
