"""The potassium and population models beside their peers, and how fitting scales."""

import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import samplers
from harness import SHARED, Row, command_time, cpu_time, wall_time

import bayespop as bp
from bayespop.engines.sampling import sample
from bayespop.model.assembly import build_model

TERMS = "sex + s(age) + s(cctime) + spatial(district)"
IN_BAYESX = (
    "const + male + age(pspline) + cctime(pspline) + district(spatial, map=m) + district(random)"
)


def measure(quick: bool) -> Iterator[Row]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        bp.fit("y ~ x", {"y": [1, 3, 2, 5], "x": [1, 2, 3, 4]}, "lognormal")  # loads the code
        if SHARED.is_dir():
            yield from _population()
        yield from _starting(quick)
        yield from _scaling(10_000 if quick else 100_000)
        yield from _potassium(10_000 if quick else 95_096, quick)


def study(rows: int, districts: int = 46):
    return bp.examples.potassium(rows, districts=districts, seed=2027)


def _model(data, regions, **options):
    formula = f"potassium ~ {TERMS}"
    return build_model(formula, data, "lognormal", {"sigma": TERMS}, regions=regions, **options)


def _potassium(rows: int, quick: bool) -> Iterator[Row]:
    data, regions = study(rows)
    build = partial(_model, data, regions, priors="bayesx")
    ours = np.median([samplers.native(build, seed) for seed in (1, 2, 3)])
    coded = data.assign(male=1 * (data.sex == "M"), district=regions.locate(data.district) + 1)
    equations = [
        f"potassium = {IN_BAYESX}, family=lognormal equationtype={part}"
        for part in ("sigma2", "mu")
    ]
    peers = {} if quick else samplers.bayesx_rates(coded.drop(columns="sex"), equations, regions)
    rated = partial(Row, f"Potassium model, {rows:,} rows", ours, "ESS/s")
    yield from (rated(*peer) for peer in (peers or {"": None}).items())

    def fit(threads: int):
        formula = f"potassium ~ {TERMS}"
        return bp.fit(
            formula, data, "lognormal", sigma=TERMS, regions=regions, seed=1, threads=threads
        )

    theirs = None if quick else samplers.mgcv_seconds(coded, regions)
    yield Row("The same, whole default fit", cpu_time(lambda: fit(1))[1], "CPU s", "mgcv", theirs)
    one, two = (wall_time(partial(fit, threads), repeat=2)[1] for threads in (1, 2))
    yield Row("The same on two threads", two, "s", "one thread", one)
    sampling = partial(sample, _model(data, regions), draws=2000, seed=1)
    one, two = (wall_time(partial(sampling, threads=threads))[1] for threads in (1, 2))
    yield Row("Its sampling alone, 8,000 draws on two threads", two, "s", "one thread", one)
    if not quick:
        large = study(100_000, 3000)
        draws, seconds = cpu_time(lambda: sample(_model(*large), seed=1, threads=1))
        yield Row("The same with 3,000 regions", seconds, note=draws.shortfall or "converged")
        peers = samplers.nutpie_rates(build(), ["diag"])  # low-rank is slower here
        yield from (rated(*peer) for peer in peers.items())


def _population() -> Iterator[Row]:
    folder = SHARED / "data" / "morotti"
    factors, outputs = (bp.read_table(next(folder.glob(p))) for p in ("SA_par*", "SA_out*"))
    logs = np.log(factors)
    data = ((logs - logs.mean()) / logs.std()).assign(ead=outputs.iloc[:, :5].any(axis=1))
    build = partial(build_model, "ead ~ .", data, "bernoulli", priors="Normal(0, 10)")
    ours = np.median([samplers.native(build, seed, draws=1000) for seed in range(5)])
    for peer, rate in (samplers.nutpie_rates(build(), draws=4000) or {"": None}).items():
        yield Row("Logistic model of 1,000 cells, 4,000 draws", ours, "ESS/s", peer, rate)


def _scaling(rows: int) -> Iterator[Row]:
    def seconds(count: int, **options) -> float:
        x, z, noise = np.random.default_rng(count).normal(size=(3, count))
        data = pd.DataFrame({"x": x, "z": z, "y": np.sin(x) + z**2 + noise * np.exp(x / 4)})
        fit = partial(bp.fit, "y ~ s(x) + s(z)", data, sigma="s(x) + s(z)", seed=1, threads=1)
        return cpu_time(lambda: fit(**options))[1]

    small, large = seconds(rows), seconds(10 * rows)
    work = f"Two all-distinct covariates, {10 * rows:,} rows"
    yield Row(work, large, note=f"{large / small:.1f} times a tenth of the rows")
    few, many = seconds(2000, draws=500), seconds(2000, draws=5000)
    yield Row("20,000 draws, 2,000 rows", many, note=f"{many / few:.1f} times a tenth of the draws")


def _starting(quick: bool) -> Iterator[Row]:
    importing = partial(subprocess.run, [sys.executable, "-c", "import bayespop"], check=True)
    yield Row("import bayespop", wall_time(importing, repeat=3)[1], "s")
    yield Row("bayespop --help", command_time("--help", repeat=3), "s")
    with tempfile.TemporaryDirectory() as folder:
        study(500)[0].to_csv(table := Path(folder, "table.csv"), index=False)
        command = "fit", "potassium ~ sex + s(age)", table
        yield Row("bayespop fit, 500 rows", command_time(*command), "s")
        if not quick:
            os.environ["NUMBA_CACHE_DIR"] = folder
            yield Row("The same with nothing compiled", command_time(*command, repeat=1), "s")
            del os.environ["NUMBA_CACHE_DIR"]
