"""Designs of factors, protocols and drugs."""

import numpy as np
import pytest
from scipy import stats

import bayespop as bp
from bayespop import protocols


@pytest.fixture(scope="module")
def cell():
    return bp.load_cell("courtemanche-1998")


@pytest.mark.parametrize("design", ["random", "lhs", "sobol"])
def test_log_factors_are_normal_and_repeatable(cell, design):
    factors = bp.sample_factors(cell, 2000, sigma=0.3, design=design, seed=1)
    assert tuple(factors) == cell.parameters
    assert stats.kstest(np.log(factors).to_numpy().ravel() / 0.3, "norm").pvalue > 0.01
    assert factors.equals(bp.sample_factors(cell, 2000, sigma=0.3, design=design, seed=1))
    assert not factors.equals(bp.sample_factors(cell, 2000, sigma=0.3, design=design, seed=2))


@pytest.mark.parametrize("design", ["lhs", "sobol"])
def test_even_designs_put_one_cell_in_each_slice(cell, design):
    factors = bp.sample_factors(
        cell, 64, bounds={"gKr": (0, 2), "gNa": (1, 3)}, design=design, seed=1
    )
    slices = np.sort((factors - [0, 1]) * 32, axis=0).astype(int)
    assert (slices == np.arange(64)[:, None]).all()


def test_each_parameter_may_have_its_own_sigma(cell):
    named = bp.sample_factors(cell, 4000, {"gKr": 0.5, "Iup_max": 0.1}, seed=1)
    assert np.log(named).std().to_dict() == pytest.approx({"gKr": 0.5, "Iup_max": 0.1}, rel=0.05)
    assert named.equals(bp.sample_factors(cell, 4000, [0.5, 0.1], parameters=list(named), seed=1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 0}, "n must be"),
        ({"n": 10**9}, "n must be"),
        ({"sigma": -1}, "sigma of gNa"),
        ({"sigma": np.nan}, "sigma of gNa"),
        ({"sigma": [0.1, 0.2]}, "2 spreads for 12"),
        ({"sigma": {"gKx": 0.1}}, "Unknown parameter 'gKx'"),
        ({"sigma": {"gKr": 0.1}, "parameters": ["gKr", "gKs"]}, "'gKs' must be in both"),
        ({"sigma": 0.1, "bounds": (0, 2)}, "not both"),
        ({"bounds": (2, 1)}, "upper bound"),
        ({"bounds": (-1, 1)}, "lower bound"),
        ({"design": "grid"}, "Unknown design"),
        ({"parameters": ["V"]}, "a state"),
        ({"parameters": ["a"]}, "could be any of"),
        ({"parameters": ["gKr", "ikr.gkr"]}, "both name"),
    ],
)
def test_bad_designs_are_refused(cell, options, message):
    with pytest.raises(bp.InputError, match=message):
        bp.sample_factors(cell, **{"n": 10} | options)


def test_the_provocation_has_the_papers_stimuli():
    stimuli = protocols.ead_provocation().stimuli
    assert len(stimuli) == 206
    assert stimuli[-7:] == (19_900, 20_000, 21_000, 22_000, 23_000, 24_000, 25_000)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: protocols.paced(1), "in ms"),
        (lambda: protocols.paced(beats=0), "beats"),
        (lambda: protocols.paced(beats=10**9), "beats"),
        (lambda: protocols.paced(beats=2, keep=3), "keep"),
        (lambda: protocols.paced(amplitude=-20), "positive depolarises"),
        (lambda: protocols.paced(conditions={"Ko": "high"}), "'Ko'"),
        (lambda: protocols.custom([0, 500, 400]), "400 follows 500"),
        (lambda: protocols.custom([]), "unpaced"),
        (lambda: protocols.custom([0, 500], 400), "end"),
        (lambda: protocols.custom([0, 500], keep_from=600), "no beat"),
        (lambda: bp.BiomarkerRules(apd=[100]), "apd"),
        (lambda: bp.Drug("x", {"gKr": 30}), "with its unit"),
        (lambda: bp.Drug("x", {"gKr": "30"}), "with its unit"),
        (lambda: bp.Drug("x", {"gKr": "0 nM"}), "above 0"),
        (lambda: bp.Drug("x", {"gKr": "30 mm"}), "Unknown unit"),
        (lambda: bp.Drug("x", {"gKr": ("30 nM", -1)}), "Hill"),
    ],
)
def test_bad_settings_are_refused(make, message):
    with pytest.raises(bp.InputError, match=message):
        make()


def test_block_follows_the_hill_equation_in_any_unit():
    drug = bp.Drug("x", {"a": "2 µM", "b": ("1e-3 mM", 2), "c": "500nM"})
    assert drug.remaining(2000) == pytest.approx({"a": 1 / 2, "b": 1 / 5, "c": 1 / 5})


@pytest.mark.parametrize("text", ["1 μmol/L", "1000 nmol/l", "1e-6 mol/L", "1 umol/L"])
def test_concentrations_are_read_as_journals_spell_them(text):
    assert bp.Drug("x", {"a": text}).potencies()["a"] == pytest.approx((1000, 1))


@pytest.mark.parametrize("apd", [70, np.int64(70), [70], {70}, np.array([70.0])])
def test_rules_take_one_percentage_or_any_collection(apd):
    assert bp.BiomarkerRules(apd=apd).apd == (40, 70, 90)
