"""Each family as one of PyMC's own distributions, and the likelihood of a model's rows."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayespop.engines.nuts.statement import censored_rows, exact_rows
from bayespop.model.assembly import Model
from bayespop.model.families import family_named

INVERSE_LINKS: dict[str, Callable[[Any], Any]] = {
    "identity": pt.as_tensor,
    "log": pt.exp,
    "logit": pt.sigmoid,
}


def _box_cox(y: Any, mu: Any, sigma: Any, nu: Any, tau: Any) -> tuple[Any, Any, Any]:
    """The t distribution, the transform of y that follows it, and the probability cut from it."""
    t, nu = pm.StudentT.dist(nu=tau), nu + 2e-9 * (pt.abs(nu) < 1e-9)
    # The tail beyond this is negligible, and further on its gradient would be NaN.
    far = pt.sqrt(tau * pt.expm1(pt.minimum(80 / tau, 28)))
    lost = pt.exp(pm.logcdf(t, -pt.minimum(1 / (sigma * pt.abs(nu)), far)))
    return t, pt.expm1(nu * pt.log(y / mu)) / (nu * sigma), lost


def _box_cox_logp(y: Any, mu: Any, sigma: Any, nu: Any, tau: Any) -> Any:
    t, z, lost = _box_cox(y, mu, sigma, nu, tau)
    return pm.logp(t, z) + nu * pt.log(y / mu) - pt.log(y * sigma) - pt.log1p(-lost)


def _box_cox_logcdf(y: Any, mu: Any, sigma: Any, nu: Any, tau: Any, **_: Any) -> Any:
    t, z, lost = _box_cox(y, mu, sigma, nu, tau)
    return pt.log(pt.exp(pm.logcdf(t, z)) - lost * (nu > 0)) - pt.log1p(-lost)


def _box_cox_random(mu: Any, sigma: Any, nu: Any, tau: Any, rng: Any, size: Any) -> np.ndarray:
    eta = np.broadcast_arrays(np.log(mu), np.log(sigma), nu, np.log(tau), np.empty(size or ()))
    return family_named("box_cox_t").sample(rng, np.array(eta[:4]))


# The arguments are the family's parameters, after their inverse links, and then any trials.
DISTRIBUTIONS: dict[str, Callable[..., Any]] = {
    "normal": pm.Normal.dist,
    "lognormal": pm.LogNormal.dist,
    "gamma": lambda mu, sigma: pm.Gamma.dist(alpha=sigma**-2, beta=sigma**-2 / mu),
    "inverse_gaussian": lambda mu, sigma: pm.Wald.dist(mu=mu, lam=sigma**-2),
    "truncated_normal": lambda mu, sigma: pm.TruncatedNormal.dist(mu, sigma, lower=0.0),
    "student_t": lambda mu, sigma, nu: pm.StudentT.dist(nu=nu, mu=mu, sigma=sigma),
    "box_cox_t": lambda *parameters: pm.CustomDist.dist(
        *parameters, logp=_box_cox_logp, logcdf=_box_cox_logcdf, random=_box_cox_random
    ),
    "weibull": lambda mu, sigma: pm.Weibull.dist(alpha=sigma, beta=mu),
    "beta": lambda mu, sigma: pm.Beta.dist(alpha=mu / sigma**2, beta=(1 - mu) / sigma**2),
    "bernoulli": pm.Bernoulli.dist,
    "binomial": lambda mu, trials: pm.Binomial.dist(n=trials, p=mu),
    "poisson": pm.Poisson.dist,
    "negative_binomial": lambda mu, sigma: pm.NegativeBinomial.dist(mu=mu, alpha=1 / sigma),
    "zero_inflated_poisson": lambda mu, zi: pm.ZeroInflatedPoisson.dist(psi=1 - zi, mu=mu),
    "zero_inflated_negative_binomial": lambda mu, sigma, zi: pm.ZeroInflatedNegativeBinomial.dist(
        psi=1 - zi, mu=mu, alpha=1 / sigma
    ),
}


def add_likelihood(model: Model, predictors: Sequence[Any], name: str) -> None:
    """Add the response: as an observed variable, or with weights or censoring as a potential."""
    observed, family = model.observed, model.structure.family
    links = [INVERSE_LINKS[parameter.link.name] for parameter in family.parameters]
    distribution, dtype = DISTRIBUTIONS[family.name], int if family.discrete else float

    def parameters(rows: Any) -> list[Any]:
        trials = [observed.trials[rows].astype(int)] * (family.name == "binomial")
        return [link(eta[rows]) for link, eta in zip(links, predictors, strict=True)] + trials

    def evaluate(measure: Callable[[Any, Any], Any], rows: np.ndarray, y: np.ndarray) -> Any:
        return measure(distribution(*parameters(rows)), y.astype(dtype))

    if not observed.censored.any() and (observed.weights == 1).all():
        response = distribution(*parameters(slice(None)))
        pm.modelcontext(None).register_rv(response, name, observed=observed.y.astype(dtype))
        return

    parts = []  # of rows, and their log probabilities
    if len(rows := exact_rows(model)):
        parts.append((rows, evaluate(pm.logp, rows, observed.y[rows])))
    rows, low, high = censored_rows(model)
    if (left := np.isinf(low)).any():
        parts.append((rows[left], evaluate(pm.logcdf, rows[left], high[left])))
    if (right := np.isinf(high)).any():
        parts.append((rows[right], evaluate(pm.logccdf, rows[right], low[right])))
    if (both := ~left & ~right).any():
        upper, lower = (evaluate(pm.logcdf, rows[both], bound[both]) for bound in (high, low))
        parts.append((rows[both], upper + pt.log1mexp(lower - upper)))
    pm.Potential(name, sum((observed.weights[rows] * values).sum() for rows, values in parts))
