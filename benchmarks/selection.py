"""Penalised paths beside glmnet and ncvreg, and the bootstrap beside pROC.

Each path is timed from raw markers, on the penalties that the peer fitted at its defaults. The
tolerance is the peer's own largest departure from the stationarity conditions, or 1e-4 if that is
tighter. R is found through BAYESPOP_RSCRIPT or PATH, and its packages through R_LIBS.
"""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from harness import Row, command_time, cpu_time

import bayespop as bp
from bayespop.estimators.selection.paths import LASSO, Shape, fit_path, penalty_grid
from bayespop.estimators.selection.products import Standardised

_PRELUDE = """
given <- commandArgs(TRUE); n <- as.integer(given[2])
table <- matrix(readBin(given[1], "double", file.size(given[1]) / 8), n)
y <- table[, 1]; x <- table[, -1]
clock <- function(work, times) min(replicate(times, sum(system.time(fit <<- work())[1:2])))
violation <- function(beta, a) {
  z <- scale(x) * sqrt(n / (n - 1)); p <- predict(fit, x, type = "response")
  gradient <- crossprod(z, y - p) / n
  lambda <- rep(fit$lambda, each = ncol(x))
  size <- abs(beta) * apply(x, 2, sd) * sqrt((n - 1) / n) * crossprod(z^2, p * (1 - p)) / n
  slope <- pmax(lambda - pmax(size - lambda, 0) / (a - 1), 0)
  max(ifelse(beta == 0, abs(gradient) - lambda, abs(gradient - sign(beta) * slope)))
}
"""
_PEERS = {
    "glmnet": """seconds <- clock(function() glmnet(x, y, "binomial"), 3)
        cat(seconds, violation(as.matrix(fit$beta), Inf), fit$lambda)""",
    "ncvreg": """seconds <- clock(function() ncvreg(x, y, "binomial", "SCAD", returnX = FALSE), 1)
        cat(seconds, violation(fit$beta[-1, ], 3.7), fit$lambda)""",
    "pROC": """cat(clock(function() ci.auc(roc(y, x, direction = "<", quiet = TRUE),
        method = "bootstrap", boot.n = 2000), 1))""",
}
_SHAPES = {
    "glmnet": {"Lasso": LASSO},
    "ncvreg": {"SCAD": Shape(), "Rescaled SCAD": Shape(rescaled=True)},
}


def in_r(package: str, x: np.ndarray, y: np.ndarray) -> list[float] | None:
    """The numbers that a peer's script prints, or None if R or the package is missing."""
    rscript = os.environ.get("BAYESPOP_RSCRIPT") or shutil.which("Rscript")
    if rscript is None:
        return None
    with tempfile.TemporaryDirectory() as folder:
        script, table = Path(folder, "peer.R"), Path(folder, "table")
        load = f"if (!require({package}, quietly = TRUE)) quit()"
        script.write_text(load + _PRELUDE + _PEERS[package])
        np.vstack([y, x.T]).tofile(table)
        command = [rscript, script, table, str(len(y))]
        printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return [float(word) for word in printed.split()] or None


def paths(rows: int, markers: int, peer: str) -> Iterator[Row]:
    table = bp.examples.sparse_logistic(rows, markers, seed=7).to_numpy(float)
    x, y = np.asfortranarray(table[:, 1:]), table[:, 0]
    found = in_r(peer, x, y) or [None, 1e-4, *penalty_grid(Standardised.of(x), y)]
    theirs, violation, *penalties = found
    tolerance = float(np.clip(violation, 1e-8, 1e-4))

    def work(shape: Shape) -> int:
        return len(fit_path(Standardised.of(x), y, np.array(penalties), shape, tolerance).penalties)

    for name, shape in _SHAPES[peer].items():
        count, ours = cpu_time(partial(work, shape), repeat=3)
        note = f"{count} of {len(penalties)} penalties, tolerance {tolerance:.0e}"
        note += "" if theirs else f"; {peer} is not installed"
        yield Row(f"{name} path, {rows:,} x {markers:,}", ours, peer=peer, theirs=theirs, note=note)


def bootstrap(rows: int, with_peer: bool) -> Row:
    table = bp.examples.sparse_logistic(rows, seed=7)
    work = partial(bp.roc, table["y"], table["x1"], draws=2000, seed=1)
    _, ours = cpu_time(work, repeat=3 if with_peer else 1)
    found = in_r("pROC", table["x1"].to_numpy(), table["y"].to_numpy(float)) if with_peer else None
    peer = {"peer": "pROC", "theirs": found[0]} if found else {}
    return Row(f"2,000 ROC draws, {rows:,} rows", ours, note="with bands and cut-offs", **peer)


def whole(rows: int, markers: int, method: str) -> Row:
    table = bp.examples.sparse_logistic(rows, markers, seed=7)
    work = partial(bp.select, "y ~ .", table, method, seed=1, threads=1)
    panel, ours = cpu_time(work, repeat=2 if table.size < 1000 else 1)
    note = f"held-out AUC {panel.performance()['auc'].iloc[0]:.3f}"
    return Row(f"select with validation, {method}, {rows:,} x {markers:,}", ours, note=note)


def commands(rows: int, markers: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "markers.csv")
        bp.examples.sparse_logistic(rows, markers, seed=7).to_csv(path, index=False)
        for command in (
            ["select", "y ~ .", path],
            ["roc", path, "--outcome", "y", "--marker", "x1"],
        ):
            seconds = command_time(*command, "--seed", 1)
            yield Row(f"bayespop {command[0]}, {rows:,} x {markers:,}", seconds, "wall s")


def measure(quick: bool) -> Iterator[Row]:
    sizes = [(200, 5000)] if quick else [(200, 5000), (20_000, 200), (1000, 1000)]
    for rows, markers in sizes:
        yield from paths(rows, markers, "glmnet")
        yield from paths(rows, markers, "ncvreg")
    yield bootstrap(5000, with_peer=True)
    for method in ("scad", "lasso", "slda", "horseshoe"):
        yield whole(26, 12, method)
    yield from commands(26, 12)
    if not quick:
        yield from (bootstrap(rows, with_peer=False) for rows in (100_000, 1_000_000))
        yield from (whole(*size, method) for size in sizes[:2] for method in ("scad", "lasso"))
        yield whole(100, 500, "horseshoe")
        yield from commands(200, 5000)
