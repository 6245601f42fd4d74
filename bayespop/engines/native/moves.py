"""One iteration of the sampler, compiled. Every move leaves the exact posterior unchanged."""

import math
from typing import cast

import numpy as np

from bayespop.engines.native import gaussian
from bayespop.engines.native.dynamics import MAX_STEPS, follow, rotate
from bayespop.engines.native.gaussian import LOG_DETERMINANT, Pattern, Priors
from bayespop.engines.native.rows import Rows, log_likelihood
from bayespop.engines.native.state import NEW, NOW, Chain, Plan, copy, log_posterior
from bayespop.engines.native.variances import propose_variances, redraw_variances, sweep
from bayespop.running.compiling import entry, pasted

# The moves, each of which ends in one decision to accept or reject.
DIRECT = 0  # all variances, and a quarter turn of z, in one pass over the rows
ROTATION = 1  # Hamiltonian dynamics of z, with as many passes as its step needs
VARIANCES = 2  # all variances, with z held
OWN = 3  # and on: each variance with z held, and after those, each rescaling
_MANY_COEFFICIENTS = 500  # beyond which their number alone shortens the step, by its fourth root
_ONE_STEP = cast(int, np.intp(1))  # not a Python integer, for the same reason as `NOW`


@pasted
def _rescale(rows: Rows, priors: Priors, chain: Chain, taken: np.ndarray, shift: float) -> float:
    """Multiply some coefficients and their SDs by exp(shift), and return the log ratio."""
    size, growth, log_jacobian = len(chain.force), math.exp(shift), 0.0
    for i in range(size):
        if taken[i]:
            chain.values[NEW, i] *= growth
            log_jacobian += shift
    for block in range(len(priors.hyper)):
        chain.t[NEW, block] += 2 * shift * taken[size + block]
    chain.likelihood[NEW] = log_likelihood(rows, chain.values[NEW], chain.slopes[NEW], chain.work)
    return log_posterior(priors, chain, NEW) - log_posterior(priors, chain, NOW) + log_jacobian


@pasted
def _attempt(
    rows: Rows,
    pattern: Pattern,
    priors: Priors,
    plan: Plan,
    chain: Chain,
    rng: np.random.Generator,
    move: int,
) -> tuple[float, bool]:
    """Make a proposal. Returns its log acceptance ratio, and whether its step was shortened."""
    count, step = len(priors.hyper), math.exp(chain.log_steps[move])
    for i in range(len(chain.force) if move <= ROTATION else 0):
        chain.momentum[NOW, i] = rng.standard_normal()
    if move == ROTATION:
        # A small step means a poor Gaussian, and so a longer way to go, unless the number of
        # coefficients explains it. Varying both the turn and the step avoids resonance.
        quality = step * math.sqrt(math.sqrt(max(len(chain.force) / _MANY_COEFFICIENTS, 1.0)))
        turn = math.pi * (0.3 + min(0.9 / quality, 1.4) * rng.random())
        step *= 0.6 + 0.6 * rng.random()
        steps = int(min(turn / step + 1, MAX_STEPS / 4))
        return rotate(rows, pattern, priors, plan, chain, min(turn, steps * step), steps)

    copy(chain, NOW, NEW)
    shift, gained, turn = step * rng.standard_normal(), 0.0, 0.0
    if move >= OWN + count:
        return _rescale(rows, priors, chain, plan.rescaled[move - OWN - count], shift), False
    if move >= OWN:
        t = chain.t[NOW, move - OWN] + shift
        propose_variances(pattern, priors, plan, chain, (move - OWN, move - OWN, t, t), -np.inf)
    else:
        gained = sweep(pattern, priors, plan, chain, rng)
    if move == DIRECT:
        turn = math.pi / 2 * (1.0 if rng.random() < 0.9 else rng.random())
    path = turn, _ONE_STEP, np.inf
    return follow(rows, pattern, priors, plan, chain, NEW, path) - gained, False


@entry
def advance(
    rows: Rows,
    pattern: Pattern,
    priors: Priors,
    plan: Plan,
    chain: Chain,
    rng: np.random.Generator,
    gain: float,
    thinning: int,
    out: np.ndarray,
) -> None:
    """Fill each row of `out` with coefficients and log variances. A `gain` adapts the steps."""
    size, count = len(chain.force), len(priors.hyper)
    for iteration in range(len(out) * thinning):
        usable = True
        for group in range(len(pattern.groups)):
            factor = chain.factors[chain.held[NOW, group]]
            usable &= not math.isnan(
                gaussian.factorise(
                    pattern,
                    priors,
                    plan.quadratic,
                    group,
                    chain.t[NOW],
                    factor,
                    factor[:0],
                    chain.scratch,
                )
            )
        for i in range(size):
            chain.z[NOW, i] = chain.values[NOW, pattern.order[i]] - plan.centre[pattern.order[i]]
        for group in range(len(pattern.groups)):
            gaussian.whiten(pattern, group, chain.factors[chain.held[NOW, group]], chain.z[NOW])

        for move in plan.moves:
            if not usable and move < OWN + count:
                continue
            ratio, shortened = _attempt(rows, pattern, priors, plan, chain, rng, move)
            acceptance = math.exp(min(ratio + plan.tolerance, 0.0)) if math.isfinite(ratio) else 0.0
            if rng.random() < acceptance:
                copy(chain, NEW, NOW)
            acceptance *= not shortened  # as the step that is being tuned failed
            aim = 0.85 if move == ROTATION else 0.44
            chain.log_steps[move] = min(chain.log_steps[move] + gain * (acceptance - aim), 0.35)
            chain.tallies[move, 0] += 1
            chain.tallies[move, 1] += acceptance
            chain.tallies[move, 2] += chain.log_steps[move]
        redraw_variances(priors, chain, rng)

        draw = out[iteration // thinning]
        for i in range(size):
            draw[i] = chain.values[NOW, i]
        for block in range(count):
            draw[size + block] = chain.t[NOW, block]


@entry
def evaluate(rows: Rows, values: np.ndarray, slopes: np.ndarray, work: np.ndarray) -> float:
    """`log_likelihood`, for Python."""
    return log_likelihood(rows, values, slopes, work)


@entry
def approximate(
    pattern: Pattern,
    priors: Priors,
    quadratic: np.ndarray,
    t: np.ndarray,
    z: np.ndarray,
    factor: np.ndarray,
    out: np.ndarray,
) -> float:
    """Put the Gaussian's point z in `out`, in the factor's order. Returns the log determinant."""
    total = 0.0
    for group in range(len(pattern.groups)):
        gaussian.factorise(pattern, priors, quadratic, group, t, factor, factor[:0], out)
        gaussian.colour(pattern, group, factor, z, out)
        total += gaussian.parts(pattern, group, factor)[5][LOG_DETERMINANT]
    return total
