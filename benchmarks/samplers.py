"""The samplers that a regression is timed beside, and the measure that they share.

The measure is the smallest bulk ESS for each CPU second of the whole call, set-up and warm-up
included but compilation not. It covers slopes, every point of every smooth, every region and every
log variance. For BayesX it covers only the variances, which can only flatter it.

BayesX is found through BAYESPOP_BAYESX or PATH, and R through BAYESPOP_RSCRIPT or PATH.
"""

import importlib.util
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import cpu_time
from scipy import linalg
from threadpoolctl import threadpool_limits

from bayespop.engines.diagnostics import diagnose
from bayespop.engines.draws import assess, quantity_names
from bayespop.engines.sampling import sample
from bayespop.model.assembly import Model


def smallest_ess(model: Model, bulk: np.ndarray) -> float:
    names = quantity_names(model.structure)
    return min(ess for ess, name in zip(bulk, names, strict=True) if "Intercept" not in name)


def native(build: Callable[[], Model], seed: int = 1, **options) -> float:
    def work():
        model = build()
        return smallest_ess(model, sample(model, seed=seed, threads=1, **options).diagnostics.bulk)

    ess, seconds = cpu_time(work)
    return ess / seconds


def nutpie_rates(
    model: Model, adaptations=("diag", "low_rank"), draws: int = 1000, limit: float | None = None
) -> dict:
    """One chain on the centred model, as a PyMC user would write it, for each adaptation.

    It starts at rough intercepts, without the jitter that makes its warm-up many times longer.
    A chain that outlasts `limit` seconds is stopped, and credited with independent draws.
    """
    if not importlib.util.find_spec("nutpie"):
        return {}
    import nutpie

    compiled = nutpie.compile_pymc_model(_centred(model), jitter_rvs=set(), var_names=["all"])

    def run(adaptation: str):
        options = {"draws": draws, "tune": draws // 2, "chains": 1, "adaptation": adaptation}
        chain = nutpie.sample(compiled, seed=1, progress_bar=False, blocking=False, **options)
        try:
            return chain.wait(timeout=limit)
        except TimeoutError:
            return chain.cancel()

    rates = {}
    for adaptation in adaptations:
        with threadpool_limits(1):  # idle BLAS threads would count against it
            trace, seconds = cpu_time(partial(run, adaptation))
        if trace is None:
            rates[f"nutpie, {adaptation}, at most"] = draws / seconds
            continue
        both = np.split(np.asarray(trace["posterior"]["all"]), [model.structure.size], 2)
        ess = smallest_ess(model, assess(model.structure, *both).bulk)
        rates[f"nutpie, {adaptation}"] = ess / seconds
    return rates


def _centred(model: Model):
    """Each penalised term is in the eigenbasis of its penalty, as in brms."""
    import pymc as pm
    import pytensor.tensor as pt
    from scipy import sparse

    from bayespop.engines.native.packing import compress
    from bayespop.engines.nuts.statement import named_prior
    from bayespop.engines.pymc.families import add_likelihood

    def near_zero(size: int) -> dict:  # nutpie refuses to start where a gradient is exactly zero
        return {"shape": int(size), "initval": np.full(size, 1e-3)}

    transform = sparse.block_diag([design.transform for design in model.designs], format="csc")
    with pm.Model() as context:
        b, variances = pt.as_tensor(model.start), []
        if model.flat.any():
            b = b[np.flatnonzero(model.flat)].inc(pm.Flat("flat", **near_zero(model.flat.sum())))
        fixed = [block for block in model.blocks if not block.prior and len(block.columns) == 1]
        if fixed:
            columns, means, sds = zip(
                *((k.columns[0], k.mean, k.variance**0.5) for k in fixed), strict=True
            )
            b = b[list(columns)].set(pm.Normal("fixed", means, sds))
        for block in (block for block in model.blocks if block not in fixed):
            sd, name = block.variance**0.5, f"b{block.columns[0]}"
            if block.prior:
                prior = named_prior(block.prior)
                if hasattr(prior, "df"):
                    sd = pm.HalfStudentT(f"{name}_sd", nu=prior.df, sigma=prior.scale)
                else:
                    sd = pm.InverseGamma(f"{name}_v", prior.shape, prior.scale) ** 0.5
                variances.append(sd**2)
            raw = transform[:, block.columns]
            basis = linalg.eigh((raw.T @ raw).toarray(), block.structure.toarray())[1]
            b = b[block.columns].set(basis @ pm.Normal(name, 0, sd, **near_zero(len(basis))))
        predictors = [pt.as_tensor(design.offset) for design in model.designs]
        for piece in compress(model):
            picks, values = (
                piece.picks,
                piece.lift(len(model.start))[:, piece.place].toarray() @ b[piece.place],
            )
            if sparse.issparse(picks) and picks.nnz == picks.shape[0]:
                weights = 1.0 if (picks.data == 1).all() else picks.data
                predictors[piece.parameter] += weights * values[picks.indices]
            else:
                predictors[piece.parameter] += sparse.csr_array(picks).toarray() @ values
        add_likelihood(model, predictors, "y")
        pm.Deterministic("all", pt.concatenate([b, *(v[None] for v in variances)]))
    return context


def bayesx_rates(data: pd.DataFrame, equations: list[str], regions=None, iterations=3000) -> dict:
    """One chain of ``mcmcreg``. The main equation comes last, and a map is called ``m``."""
    program = os.environ.get("BAYESPOP_BAYESX") or shutil.which("BayesX")
    if not (program and equations):
        return {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        data.to_csv(folder / "data.raw", sep=" ", index=False)
        lines = ["dataset d", f"d.infile, maxobs={len(data) + 1} using {folder}/data.raw"]
        if regions is not None:
            links = regions.adjacency().tolil().rows
            graph = [
                f"{i + 1}\n{len(row)}\n{' '.join(map(str, row))}" for i, row in enumerate(links)
            ]
            (folder / "map.gra").write_text("\n".join([str(len(links)), *graph, ""]))
            lines += ["map m", f"m.infile, graph using {folder}/map.gra"]
        run = f"iterations={iterations} burnin={iterations // 6} step=1 setseed=1"
        lines += ["mcmcreg b", f"b.outfile = {folder}/out"]
        lines += [f"b.hregress {equation} {run} using d" for equation in equations]
        (folder / "run.prg").write_text("\n".join([*lines, "b.getsample", ""]))
        command = [program, folder / "run.prg"]
        done, seconds = cpu_time(lambda: subprocess.run(command, cwd=folder, capture_output=True))
        files = sorted(folder.glob("*variance*sample.raw"))
        if done.returncode < 0:  # it crashes on the zero-inflated families
            return {}
        if not files:
            raise RuntimeError(f"BayesX gave no draws:\n{done.stdout.decode()[-2000:]}")
        draws = np.column_stack([pd.read_csv(f, sep=r"\s+").iloc[:, 1] for f in files])
    return {"BayesX": diagnose(np.log(draws)[None]).bulk.min() / seconds}


def mgcv_seconds(data: pd.DataFrame, regions) -> float | None:
    """The CPU time of mgcv's point estimate of the potassium model, by its quicker optimiser."""
    rscript = os.environ.get("BAYESPOP_RSCRIPT") or shutil.which("Rscript")
    if not rscript:
        return None
    terms = """sex + s(age, bs = "ps", k = 22) + s(cctime, bs = "ps", k = 22) +
        s(district, bs = "mrf", xt = list(penalty = K)) + s(again, bs = "re")"""
    code = f"""library(mgcv); d <- read.csv("d.csv"); A <- as.matrix(read.table("a.txt"))
    K <- diag(rowSums(A)) - A; dimnames(K) <- list(1:nrow(K), 1:nrow(K))
    d$again <- d$district <- factor(d$district, levels = 1:nrow(K))
    formulas <- list(log(potassium) ~ {terms}, ~ {terms})
    cat(sum(system.time(gam(formulas, family = gaulss, data = d, optimizer = "efs"))[1:2]))
    """
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(Path(folder, "d.csv"), index=False)
        np.savetxt(Path(folder, "a.txt"), regions.adjacency().toarray())
        Path(folder, "fit.R").write_text(code)
        environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        return float(subprocess.check_output([rscript, "fit.R"], cwd=folder, env=environment))
