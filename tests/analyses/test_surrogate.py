"""The surrogate as users call it, on made-up beats."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from toy_cells import TIME, toy_beats, toy_factors, with_ead

import bayespop as bp
from bayespop.analyses.surrogates.inputs import gather_traces
from bayespop.estimators.emulation import beats, committee

FACTORS = toy_factors(200, 0).set_axis([f"patient-{n}" for n in range(200)])
TRACES = toy_beats(FACTORS)
LABELLED = xr.DataArray(TRACES, {"cell": FACTORS.index.to_numpy(), "time": TIME})
NEW = toy_factors(300, 1)


@pytest.fixture(scope="module")
def trained():
    return bp.surrogate(FACTORS, LABELLED, seed=1)


@pytest.fixture
def hasty(monkeypatch):
    monkeypatch.setattr(committee, "_STEPS", 30)


def test_new_cells_are_predicted_within_their_bands(trained):
    true, found = toy_beats(NEW), trained.bands(NEW)
    assert found["trace"].dims == ("cell", "time")
    xr.testing.assert_equal(found["trace"], trained.predict(NEW))
    scores = trained.score(NEW, true)
    assert scores["rmse"] == pytest.approx(float(np.sqrt(((found["trace"] - true) ** 2).mean())))
    assert scores["rmse"] < 0.3
    inside = float(((found["lower"] <= true) & (true <= found["upper"])).mean())
    assert inside == pytest.approx(scores["coverage"], abs=0.01)
    assert 0.9 < inside < 0.995
    assert 0.4 < trained.score(NEW, true, level=0.5)["coverage"] < 0.7


def test_biomarkers_are_predicted_within_their_intervals(trained):
    true, found = beats.biomarkers(TIME, toy_beats(NEW)), trained.biomarkers(NEW)
    for name in ("apd90", "v_peak"):
        assert (found[name] - true[name]).std() < true[name].std() / 20
        assert true[name].between(found[f"{name}_lower"], found[f"{name}_upper"]).mean() > 0.85


def test_factors_are_matched_by_name_and_those_left_out_are_one(trained):
    expected = trained.predict(pd.DataFrame({"height": [1.0], "length": 1.2, "idle": 1.0}))
    for same in ({"length": 1.2}, pd.Series({"length": 1.2, "height": 1}), np.array([1, 1.2, 1])):
        np.testing.assert_array_equal(trained.predict(same), expected)
    with pytest.raises(bp.InputError, match="Did you mean 'length'"):
        trained.predict({"lenght": 1.2})


def test_cells_outside_the_training_range_are_marked(trained):
    assert not trained.predict(FACTORS)["extrapolated"].any()
    with pytest.warns(UserWarning, match="1 of 3 cells lie far outside"):
        marked = trained.predict(pd.DataFrame({"length": [1, 1.75, 4]}))["extrapolated"]
    assert marked.to_numpy().tolist() == [False, True, True]


@pytest.mark.slow
def test_abnormal_beats_are_neither_learned_nor_predicted():
    def population(factors):
        traces, weak = toy_beats(factors), (factors["height"] < 0.85).to_numpy()
        early = ~weak & (factors["length"] > 1.15).to_numpy()
        traces[early], traces[weak] = [with_ead(trace) for trace in traces[early]], -85
        return traces, {"no_upstroke": weak.sum(), "ead": early.sum()}

    traces, counts = population(FACTORS)
    traces[np.flatnonzero(traces.max(axis=1) < 0)[0]] = np.nan
    found = bp.surrogate(FACTORS, traces, time=TIME, seed=1)
    assert found.left_out == counts | {"no_upstroke": counts["no_upstroke"] - 1, "failed": 1}
    scores = found.score(NEW, population(NEW)[0])
    assert scores["rmse"] < 0.5
    assert scores["abnormal_missed"] + scores["false_alarms"] < 20
    with pytest.warns(UserWarning, match="2 of 3 cells probably give no normal beat"):
        predicted = found.predict(pd.DataFrame({"height": [1, 0.75, 1], "length": [1, 1, 1.3]}))
    assert predicted.isnull().all("time").to_numpy().tolist() == [False, True, True]
    with pytest.raises(bp.InputError, match="no normal beat"):
        found.sobol()
    assert len(found.sobol(population=toy_factors(500, 2, sigma=0.03), samples=64)) == 3


def test_sobol_indices_find_each_output_its_own_factor(trained):
    total = trained.sobol(["apd90", "v_peak"], samples=256)["total"]
    assert total.index[[0, 3]].tolist() == [("apd90", "length"), ("v_peak", "height")]
    assert total.iloc[[0, 3]].min() > 0.95
    assert total.xs("idle", level="parameter").max() < 0.01
    own = trained.sobol({"early": lambda v: v.sel(time=50)}, samples=256)
    assert own.index[0] == ("early", "height")


def test_sobol_indices_are_refused_for_dependent_factors(hasty):
    factors = FACTORS.assign(idle=FACTORS["idle"] * FACTORS["length"])
    found = bp.surrogate(factors, TRACES, seed=1)
    with pytest.raises(bp.InputError, match="'length' and 'idle' have rank correlation"):
        found.sobol()
    assert "independent" in found.sections()[1].blocks[0]


def test_a_saved_surrogate_predicts_and_reports_alike_and_holds_no_rows(trained, tmp_path):
    path = trained.save(tmp_path / "surrogate.nc")
    loaded, content = bp.load(path), path.read_bytes()
    xr.testing.assert_identical(loaded.bands(NEW), trained.bands(NEW))
    pd.testing.assert_frame_equal(loaded.biomarkers(NEW), trained.biomarkers(NEW))
    assert repr(loaded) == repr(trained)
    assert b"patient" not in content
    for value in [*FACTORS.to_numpy().ravel(), *np.log(FACTORS).to_numpy().ravel(), *TRACES[:, 60]]:
        assert value.tobytes() not in content
        assert f"{value:.15g}"[:12].encode() not in content
    page = bp.report(loaded, tmp_path / "surrogate.html").read_text(encoding="utf-8")
    assert "Sobol indices of the whole trace" in page
    assert "patient" not in page
    whole = bp.load(trained.save(path, include_data=True)).held_out
    assert whole.sizes["cell"] == trained.accuracy.cells
    xr.testing.assert_equal(whole["simulated"], LABELLED.sel(cell=whole["cell"]))


def test_an_executor_gives_the_same_surrogate(hasty):
    class Remote(ThreadPoolExecutor):
        def submit(self, *work):
            return super().submit(*pickle.loads(pickle.dumps(work)))

    with Remote(2) as pool:
        found = [bp.surrogate(FACTORS, TRACES, seed=3, executor=each) for each in (pool, None)]
    np.testing.assert_array_equal(found[0].predict(NEW), found[1].predict(NEW))


def test_the_units_of_the_factors_do_not_matter_but_absent_ones_then_do(hasty):
    units = [7.8, 1e-3, 1600]
    found = bp.surrogate(FACTORS * units, TRACES, seed=3)
    same = bp.surrogate(FACTORS, TRACES, seed=3)
    np.testing.assert_allclose(found.predict(NEW * units), same.predict(NEW), atol=0.5)
    with pytest.raises(bp.InputError, match="lack 'length', 'idle'"):
        found.predict({"height": 7.8})


def test_traces_without_times_have_no_biomarkers(hasty):
    with pytest.raises(bp.InputError, match="dt="):
        bp.surrogate(FACTORS, TRACES, seed=1).biomarkers(NEW)


@pytest.mark.slow
def test_unrelated_traces_give_a_warning_and_wide_bands():
    found = bp.surrogate(FACTORS[:80], TRACES[80:160], seed=1)
    assert "inaccurate" in found.warnings()[0]
    assert found.score(NEW, toy_beats(toy_factors(300, 2)))["coverage"] > 0.85


TABLE = pd.DataFrame(TRACES, FACTORS.index, TIME)


@pytest.mark.parametrize(
    ("traces", "options"),
    [
        (LABELLED[::-1].T, {}),
        (TABLE[::-1], {}),
        (TABLE.rename(columns="t={:g} ms".format).rename_axis("cell").reset_index()[::-1], {}),
        (TABLE[::-1].T.rename_axis("Time (ms)").reset_index(), {}),
        (pd.DataFrame(np.c_[TIME, TRACES.T]).rename(columns={0: "t"}), {}),
        (TRACES, {"dt": 2}),
        (TRACES.tolist(), {"time": TIME}),
    ],
)
def test_every_layout_of_traces_is_read_alike(traces, options):
    found = gather_traces(FACTORS, traces, **options)
    np.testing.assert_array_equal(found.values, TRACES)
    np.testing.assert_array_equal(found.time, TIME)


def gapped():
    traces = TRACES.copy()
    traces[7, 10:12] = np.nan
    return traces


@pytest.mark.parametrize(
    ("factors", "traces", "options", "message"),
    [
        (FACTORS, TRACES[1:], {}, "200 rows and the traces 199"),
        (FACTORS, LABELLED[1:], {}, "'patient-0' are not in both"),
        (FACTORS, TRACES.T, {}, "Transpose"),
        (FACTORS.assign(idle=0.0), TRACES, {}, "'idle' has 0.0 in data row 1 .* not positive"),
        (FACTORS.assign(idle=1.0), TRACES, {}, "same value of 'idle'"),
        (FACTORS.assign(idle=np.nan), TRACES, {}, "'idle' is missing"),
        (FACTORS, gapped(), {"dt": 2}, r"row 8 \(index patient-7\) has 2 missing .* at 20 ms"),
        (FACTORS, TRACES, {"time": TIME[::-1]}, "Times must increase"),
        (FACTORS, TRACES, {"time": TIME[1:]}, "time has 249 values"),
        (FACTORS, TRACES, {"dt": 0.002}, "seconds"),
        (FACTORS, np.tile(TRACES, 2), {}, "holds 2 beats"),
        (FACTORS, np.ones_like(TRACES), {}, "same trace"),
        (FACTORS, np.stack([TRACES, TRACES], axis=2), {}, "table"),
        (FACTORS[:20], TRACES[:20], {}, "at least 30 traces"),
        (FACTORS, None, {}, "needs traces"),
    ],
)
def test_unusable_input_is_refused(factors, traces, options, message):
    with pytest.raises(bp.InputError, match=message):
        bp.surrogate(factors, traces, **options)


def test_plots_draw_on_the_given_axes(trained):
    from matplotlib.figure import Figure

    first, second, third = Figure().subplots(3)
    assert trained.plot(first, factors=NEW[:2], traces=toy_beats(NEW[:2])) is first
    np.testing.assert_allclose(first.lines[0].get_ydata(), trained.predict(NEW[:1])[0])
    assert trained.plot_errors(second) is second
    assert (
        trained.plot_sobol("apd90", third, samples=64).get_yticklabels()[0].get_text() == "length"
    )


def test_factors_are_named_in_any_letter_case(trained):
    xr.testing.assert_equal(trained.predict({"HEIGHT": 0.9}), trained.predict({"height": 0.9}))
    with pytest.raises(bp.InputError, match="Several columns"):
        trained.predict({"HEIGHT": 0.9, "height": 1.1})


@pytest.mark.parametrize("option", [{"dt": 1}, {"time": TIME / 2}])
def test_times_that_contradict_the_traces_own_are_refused(option):
    with pytest.raises(bp.InputError, match="own times span 498"):
        gather_traces(FACTORS, LABELLED, **option)
    for traces in LABELLED, LABELLED.assign_coords(time=TIME / 1000):
        np.testing.assert_array_equal(gather_traces(FACTORS, traces, dt=2).time, TIME)
