"""Every family and term beside the best of BayesX and nutpie, on simulated data.

A family gets a smooth and a slope on mu and a smooth on any second parameter. A term is tried with
the gamma family. All use BayesX's priors. At 100,000 rows nutpie is stopped once it has run for a
minute and is at least 20 times slower. Each case still takes minutes, so choose what to run with,
for example, ``python benchmarks/families.py 100000 gamma poisson``.
"""

import sys
import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import samplers
from harness import Row, show

import bayespop as bp
from bayespop.model.assembly import build_model
from bayespop.model.families import FAMILIES

# Where each family's predictors are centred, its name in BayesX, and its equations there.
IN_BAYESX = {
    "normal": ((0, -1), "normal", "sigma2 mu"),
    "lognormal": ((0, -1), "lognormal", "sigma2 mu"),
    "gamma": ((0, -1), "gamma", "sigma mu"),
    "inverse_gaussian": ((0, -1), "invgaussian", "sigma2 mu"),
    "truncated_normal": ((1, -0.5), "truncnormal2", "sigma mu"),
    "student_t": ((0, -1, 1.7), "t", "df sigma2 mu"),
    "box_cox_t": ((0, -2, 0.5, 1.7), "", ""),
    "weibull": ((0, 0.7), "weibull", "alpha lambda"),
    "beta": ((0, -1.2), "beta", "sigma2 mu"),
    "bernoulli": ((0,), "binomial_logit", "mu"),
    "binomial": ((0,), "", ""),
    "poisson": ((1,), "poisson", "lambda"),
    "negative_binomial": ((2, -1), "negbin", "delta mu"),
    "zero_inflated_poisson": ((1.5, -1), "zip", "pi lambda"),
    "zero_inflated_negative_binomial": ((2, -1, -1), "zinb", "pi delta mu"),
}
TERMS = {
    "varying coefficient": ("s(x, by=w)", "w*x(pspline)"),
    "smooths by group": ("arm + s(x, by=arm)", ""),
    "surface": ("te(x, z)", ""),
    "cyclic": ("s(x, period=1)", ""),
    "random slopes": ("w + re(region) + re(region, w)", "w + region(random) + w*region(random)"),
    "field": ("mrf(region)", "region(spatial, map=m)"),
}


def measure(quick: bool) -> Iterator[Row]:
    for rows in (500,) if quick else (500, 5000):
        for name in ("gamma",) if quick else (*FAMILIES, *TERMS):
            yield compare(name, rows)


def compare(name: str, rows: int) -> Row:
    family = FAMILIES.get(name, FAMILIES["gamma"])
    centres, their_name, parts = IN_BAYESX[family.name]
    terms, their_terms = TERMS.get(name, ("w + s(x)", "w + x(pspline)"))
    rng, regions = np.random.default_rng(rows), bp.examples.potassium(10, seed=3).regions
    data = pd.DataFrame(rng.random((rows, 3)).round(3), columns=["x", "z", "w"])
    data["arm"], codes = rng.choice(["a", "b"], rows), rng.integers(len(regions), size=rows)
    eta = np.repeat(np.array(centres, float)[:, None], rows, axis=1)
    eta[0] += np.sin(2 * np.pi * data.x) / 2 + data.w / 3
    eta[0] += rng.normal(0, 0.2, len(regions))[codes] * ("region" in terms)
    eta[1:2] += np.cos(4 * data.z.to_numpy()) / 3
    trials = 10 if name == "binomial" else None
    data["y"], data["region"] = (
        family.sample(rng, eta, trials or 1),
        np.array(regions.regions)[codes],
    )
    second = {parameter.name: "s(z)" for parameter in family.parameters[1:2]}
    options = {"regions": regions, "priors": "bayesx", "trials": trials}
    build = partial(build_model, f"y ~ {terms}", data, family.name, second, **options)

    sides = [f"const + {their_terms}", "const + z(pspline)", "const"]
    equations = [
        f"y = {side}, family={their_name} equationtype={part}"
        for side, part in zip(sides, parts.split()[::-1] if their_terms else [], strict=False)
    ]
    coded = data.drop(columns="arm").assign(region=codes + 1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        samplers.native(build, draws=10)  # compiles
        ours = samplers.native(build)
        peers = samplers.bayesx_rates(
            coded, equations[::-1], regions, 3000 if rows < 10**5 else 1200
        )
        large = {"draws": 500, "limit": max(60, 20 * 500 / ours)} if rows >= 10**5 else {}
        peers |= samplers.nutpie_rates(build(), **large)
    best = max(peers, key=peers.get, default="")
    note = "; ".join(f"{peer} {rate:.3g}" for peer, rate in peers.items() if peer != best)
    return Row(f"{name}, {rows:,} rows", ours, "ESS/s", best, peers.get(best), note)


if __name__ == "__main__":
    show(compare(name, int(sys.argv[1])) for name in sys.argv[2:] or (*FAMILIES, *TERMS))
