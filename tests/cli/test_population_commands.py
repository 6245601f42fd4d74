"""`bayespop sensitivity` and `bayespop surrogate`."""

import io

import numpy as np
import pandas as pd
import pytest
from toy_cells import TIME, toy_beats, toy_factors

import bayespop as bp
from bayespop.cli.app import run
from bayespop.estimators.emulation import committee

FACTORS = toy_factors(80, 0).rename_axis("cell")
NOISE = np.random.default_rng(1).normal(0, 0.05, 80)
OUTPUTS = pd.DataFrame(
    {"ead": FACTORS["length"] + NOISE > 1, "peak": FACTORS["height"] + NOISE / 9}
)


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(committee, "_STEPS", 60)
    FACTORS.to_csv("factors.csv")
    OUTPUTS[::-1].to_csv("outputs.csv")
    FACTORS.assign(status="ok").join(OUTPUTS).to_csv("both.csv", sep=";", decimal=",")
    np.savetxt("traces.txt", toy_beats(FACTORS))


def table(command, capsys):
    assert run([*command.split(), "--format", "csv"]) == 0
    return pd.read_csv(io.StringIO(capsys.readouterr().out))


@pytest.mark.parametrize(
    "inputs",
    [
        "factors.csv outputs.csv --outcome ead",
        "factors.csv outputs.csv --outcome 2",
        "both.csv --outcome ead",
    ],
)
def test_sensitivity_matches_the_library(inputs, capsys):
    expected = bp.sensitivity(FACTORS, OUTPUTS["ead"], seed=1, folds=0).summary()
    found = table(f"sensitivity {inputs} --seed 1 --folds 0", capsys)
    assert found["parameter"].tolist() == expected.index.tolist()
    np.testing.assert_allclose(found["mean"], expected["mean"], atol=0.2)


def test_sensitivity_gives_several_outcomes_and_other_tables(capsys):
    found = table("sensitivity factors.csv outputs.csv --log peak --seed 1", capsys)
    assert found.groupby("outcome")["parameter"].first().to_dict() == {
        "ead": "length",
        "peak": "height",
    }
    assert run(["sensitivity", "both.csv", "--outcome", "ead", "--table", "groups"]) == 0
    assert "notch_lower" in capsys.readouterr().out


def test_a_surrogate_is_trained_saved_and_used(capsys):
    scores = table("surrogate factors.csv traces.txt --dt 2 --seed 1 --save s.nc", capsys)
    assert scores["r2"][0] > 0.99
    traces = table("predict s.nc factors.csv", capsys)
    np.testing.assert_allclose(traces.iloc[:, -len(TIME) :], toy_beats(FACTORS), atol=5)
    assert traces.columns[:3].tolist() == ["cell", "extrapolated", "p_abnormal"]
    bands = table("surrogate s.nc --bands factors.csv", capsys)
    np.testing.assert_allclose(bands["trace"], traces.iloc[:, 3:].to_numpy().ravel())
    markers = table("surrogate s.nc --biomarkers factors.csv", capsys)
    assert markers["apd90"].corr(FACTORS["length"]) > 0.99
    assert table("surrogate s.nc --sobol apd90", capsys)["parameter"][0] == "length"


def test_both_commands_read_a_saved_run(capsys):
    cell = bp.load_cell("courtemanche-1998")
    factors = bp.sample_factors(cell, 60, parameters=["gNa", "gKr"], seed=1)
    bp.simulate(cell, factors, bp.protocols.paced(beats=1)).save("run.nc")
    assert table("sensitivity run.nc --outcome apd90 --seed 1", capsys)["parameter"][0] == "gKr"
    assert table("surrogate run.nc --seed 1", capsys)["r2"][0] > 0.99


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("sensitivity both.csv", "Name the outcome with --outcome"),
        ("sensitivity factors.csv outputs.csv --any-of 2-9", "not among the columns 1-3"),
        ("sensitivity factors.csv outputs.csv --outcome eed", "Did you mean 'ead'"),
        ("sensitivity factors.csv outputs.csv --table ranks", "needs one outcome"),
        ("sensitivity factors.csv outputs.csv -o outputs.csv", "overwritten"),
        ("surrogate factors.csv", "needs traces"),
        ("surrogate factors.csv traces.txt --dt 0", "positive dt"),
    ],
)
def test_mistakes_give_one_line(command, message, capsys):
    assert run(command.split()) == 3
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
