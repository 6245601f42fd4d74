"""The surrogate's accuracy over fresh populations, beside components with Gaussian processes.

    python studies/surrogate_accuracy.py [--repeats 10] [--length 500] [MODEL]

Each repeat trains on 1,000 cells and tests on 500, at sigma 0.3. The first is also given to the
baseline, and tested at other spreads. MODEL is a built-in cell's name, or a .mmt or .cellml file.
"""

import argparse
import runpy
import time
from pathlib import Path

import pandas as pd

import bayespop as bp
from bayespop.estimators.emulation import beats
from bayespop.estimators.emulation.trace_scores import trace_scores

BASELINE = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "gaussian_process.py"))


def timed(work, *inputs, **options):
    start = time.process_time()
    return work(*inputs, **options), time.process_time() - start


def normal_beats(run):
    traces = run.traces.dropna("cell")
    traces = traces[beats.abnormalities(traces["time"].to_numpy(), traces.to_numpy()) == ""]
    return run.factors.loc[traces["cell"]], traces.to_numpy()


def baseline_scores(train, test):
    predict, seconds = timed(BASELINE["train"], *normal_beats(train))
    factors, true = normal_beats(test)
    return trace_scores(test.traces["time"].to_numpy(), true, predict(factors)) | {"cpu": seconds}


def biomarker_coverage(found, test):
    factors, traces = normal_beats(test)
    true = beats.biomarkers(found.time, traces).set_axis(factors.index)
    predicted = found.biomarkers(factors)
    covered = {}
    for name in ("apd50", "apd90", "v_peak"):
        inside = true[name].between(predicted[f"{name}_lower"], predicted[f"{name}_upper"])
        covered[f"coverage_{name}"] = inside[true[name].notna()].mean()
    return covered


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="courtemanche-1998")
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--length", type=float, default=500, help="of a trace, in ms")
    options = parser.parse_args()
    cell = bp.load_cell(options.model)
    protocol = bp.protocols.paced(options.length, beats=1, delay=10)
    rows = {}
    for repeat in range(options.repeats):
        train, test = (
            bp.simulate(cell, bp.sample_factors(cell, cells, 0.3, seed=seed + repeat), protocol)
            for cells, seed in ((1000, 100), (500, 200))
        )
        found, seconds = timed(bp.surrogate, train, seed=repeat)
        rows[repeat] = {**found.score(test), **biomarker_coverage(found, test), "cpu": seconds}
        if not repeat:
            rows["baseline"] = baseline_scores(train, test)
            print(found.score_spreads(cell, protocol, seed=1).round(3).to_string(), "\n")
    print(pd.DataFrame(rows).astype(float).round(4).to_string())


if __name__ == "__main__":
    main()
