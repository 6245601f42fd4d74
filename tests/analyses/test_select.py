import runpy
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import bayespop as bp
from bayespop.cli.app import run

QUICK = ["scad", "lasso", "slda"]
STUDIES = Path(__file__).parents[2] / "studies"


@pytest.fixture(scope="module")
def data():
    return bp.examples.sparse_logistic(150)


@pytest.fixture(scope="module")
def panel(data):
    return bp.select("y ~ .", data, "all", repeats=1, seed=1)


def test_every_method_finds_the_true_markers(panel):
    for name in panel.methods:
        assert {"x1", "x2", "x5"} <= set(panel[name].selected)
        assert panel[name].frequency["x1"] == 1
    assert panel.selected == panel["horseshoe"].selected == ["x1", "x2", "x5"]
    assert (panel.performance()["auc"] > 0.88).all()


def test_unpenalised_scad_coefficients_are_the_maximum_likelihood_fit(panel, data):
    residual = data["y"] - panel.predict(data)["probability"]
    np.testing.assert_allclose(residual @ data[panel.selected].assign(one=1), 0, atol=1e-4)


def test_default_tuning_suits_the_shape_of_the_path(data):
    def path_end(**options):
        return bp.select("y ~ .", data, validate=False, seed=1, **options).penalty

    assert path_end() == path_end(tuning="ebic")
    assert path_end(rescaled=True) == path_end(rescaled=True, tuning="cv")
    assert path_end(method="lasso") == path_end(method="lasso", tuning="cv")


def test_units_change_only_the_coefficients(data):
    before = bp.select("y ~ .", data, QUICK, repeats=1, seed=1)
    other = data.assign(x1=data["x1"] * 1024 + 5e6)
    after = bp.select("y ~ .", other, QUICK, repeats=1, seed=1)
    for name in QUICK:
        assert after[name].coefficients["x1"] * 1024 == pytest.approx(
            before[name].coefficients["x1"]
        )
        assert_frame_equal(after[name].predict(other), before[name].predict(data), atol=1e-5)


def test_prediction_needs_only_the_selected_markers(panel, data):
    assert_frame_equal(panel.predict(data[["x5", "x2", "x1"]]), panel.predict(data))
    with pytest.raises(bp.InputError, match="x2"):
        panel.predict(data.assign(x2=np.nan))


def test_costs_move_the_threshold(panel, data):
    found = panel.predict(data, cost_ratio=4)
    assert found["positive"].equals(found["probability"] > 0.2)


def test_factors_and_transforms_predict_from_their_coefficients(data):
    table = data.assign(site=np.where(data["x5"] > 0, "north", "south"), dose=np.exp(data["x1"]))
    panel = bp.select("y ~ x8 + site + log(dose)", table, "lasso", validate=False, seed=1)
    b = panel.coefficients
    eta = b["Intercept"] + b["site[T.south]"] * (data["x5"] <= 0) + b["log(dose)"] * data["x1"]
    expected = 1 / (1 + np.exp(-eta - b["x8"] * data["x8"]))
    np.testing.assert_allclose(panel.predict(table)["probability"], expected)


def test_an_empty_panel_predicts_the_prevalence(data):
    panel = bp.select("y ~ .", data, penalty=10.0, repeats=1, seed=1)
    assert panel.selected == []
    assert panel.performance().loc["scad", "auc"] == 0.5
    np.testing.assert_allclose(panel.predict(data[["x1"]])["probability"], data["y"].mean())


def test_groups_stop_a_subjects_copies_from_leaking():
    rng = np.random.default_rng(1)
    subjects = pd.DataFrame(rng.normal(size=(30, 40))).add_prefix("m").assign(y=np.arange(30) % 2)
    copies = pd.concat([subjects] * 5).reset_index(names="rat")
    leaky = bp.select("y ~ . - rat", copies, "lasso", repeats=2, seed=1)
    honest = bp.select("y ~ .", copies, "lasso", groups="rat", repeats=2, seed=1)
    assert honest.performance()["auc"].item() < 0.75 < 0.95 < leaky.performance()["auc"].item()
    same = bp.select("y ~ .", copies, "lasso", groups=copies["rat"], repeats=2, seed=1)
    assert_frame_equal(same.performance(), honest.performance())


def test_results_do_not_depend_on_workers_or_other_methods(panel, data):
    with ThreadPoolExecutor(3) as pool:
        other = bp.select("y ~ .", data, "all", repeats=1, seed=1, threads=1, executor=pool)
    assert_frame_equal(other.held_out, panel.held_out, check_exact=True)
    alone = bp.select("y ~ .", data, "lasso", repeats=1, seed=1)
    assert_frame_equal(alone.held_out, panel["lasso"].held_out, check_exact=True)


def test_a_saved_panel_predicts_alike_and_holds_no_rows(data, tmp_path):
    rows = data.set_axis([f"PATIENT-{n}" for n in range(len(data))])
    panel = bp.select("y ~ .", rows, "all", repeats=1, seed=1)
    loaded = bp.load(panel.save(tmp_path / "panel.nc"))
    assert repr(loaded) == repr(panel)
    for name in panel.methods:
        assert_frame_equal(loaded[name].predict(rows), panel[name].predict(rows), check_exact=True)
    content = (tmp_path / "panel.nc").read_bytes() + bp.report(
        loaded, tmp_path / "p.html"
    ).read_bytes()
    assert b"PATIENT" not in content
    assert not any(
        v.tobytes() in content or str(v).encode() in content for v in rows["x1"].to_numpy()
    )
    with pytest.raises(bp.InputError, match="include_data"):
        _ = loaded.held_out
    kept = bp.load(panel.save(tmp_path / "panel.nc", include_data=True))
    assert_frame_equal(kept.held_out, panel.held_out)


@pytest.mark.parametrize("options", [{"validate": False, "tuning": "bic"}, {"penalty": 10.0}])
def test_names_stay_text_in_reports_of_every_kind(data, tmp_path, options):
    table = data.rename(columns={"x1": "<b>$\\bad{$", "x2": "_hidden"})
    panel = bp.select("y ~ .", table, QUICK, repeats=1, seed=1, **options)
    page = bp.report(panel, tmp_path / "panel.html").read_text()
    assert "<b>$" not in page
    assert "&lt;b&gt;$" in page


@pytest.mark.parametrize(("rows", "markers"), [(26, 12), (20, 60)])
def test_separation_gives_finite_answers_and_says_so(rows, markers):
    table = bp.examples.sparse_logistic(rows, markers).assign(x3=lambda t: t["y"] + t["x3"] / 20)
    panel = bp.select("y ~ .", table, "all", repeats=1, seed=1)
    for name in panel.methods:
        assert "x3" in panel[name].selected
        assert np.isfinite(panel[name].coefficients).all()
    assert any("separates" in text for text in panel.warnings())


@pytest.mark.parametrize(
    "extra",
    [
        {"n": np.arange(150)[::-1]},
        {"code": np.arange(150) * 7},
        {"PatientID": np.arange(150) % 50 * 31},
        {"name": [f"rat {n}" for n in range(150)]},
        {"Unnamed: 0": np.arange(150.0)},
    ],
)
def test_the_dot_refuses_identifiers_unless_they_are_named(data, extra):
    (name,) = extra
    table, options = data.assign(**extra), {"method": "slda", "validate": False}
    with pytest.raises(bp.InputError, match=f"identifier: '{name}'"):
        bp.select("y ~ .", table, **options)
    assert len(bp.select(f"y ~ . - `{name}`", table, **options).markers) == 8
    assert len(bp.select(f"y ~ . + `{name}`", table, **options).markers) > 8


def test_measurements_are_not_taken_for_identifiers(data):
    ages = np.random.default_rng(1).integers(20, 90, 150)
    table = data.assign(patient_age=ages, lipid=ages * 3, ID1=ages + 1, index=data["x3"] ** 2)
    assert len(bp.select("y ~ .", table, "slda", validate=False).markers) == 12


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"y": lambda t: t["y"] + 1}, {}, "event="),
        ({"y": lambda t: t["y"].map({0: "well", 1: "ill"})}, {}, "event="),
        ({"y": np.arange(150) < 3}, {}, "too small to validate: 3 rows"),
        ({"x4": lambda t: t["x4"].mask(t.index == 6)}, {}, "1 in 'x4'.*row 7"),
        ({}, {"method": "ridge"}, "Unknown method"),
        ({}, {"tuning": "aic"}, "Unknown tuning"),
        ({}, {"penalty": -1}, "positive"),
        ({}, {"concavity": 2}, "above 2"),
        ({}, {"enter": 0.2}, "Raise remove"),
        ({}, {"expected": 8}, "below 8"),
        ({}, {"folds": 1}, "folds"),
        ({}, {"groups": "cage"}, "Unknown column"),
        ({}, {"formula": "y ~ s(x1)"}, "linear terms"),
        ({}, {"formula": "y ~ y + x1"}, "is the outcome"),
        ({}, {"formula": "x1 + x2"}, "no outcome"),
    ],
)
def test_bad_input_is_explained(data, change, options, message):
    with pytest.raises(bp.InputError, match=message):
        bp.select(**{"formula": "y ~ .", "data": data.assign(**change)} | options)


def test_dropped_rows_are_counted(data):
    holed = data.assign(x4=data["x4"].mask(data.index < 2))
    panel = bp.select("y ~ .", holed, "slda", drop_missing=True, repeats=1, seed=1)
    assert panel.warnings()[0].startswith("2 of 150 rows")
    assert panel.held_out.index.equals(data.index[2:])


def test_the_command_gives_the_same_panel(panel, data, tmp_path, capsys):
    table, saved = tmp_path / "markers.csv", tmp_path / "panel.nc"
    data.assign(y=data["y"].map({0: "well", 1: "ill"})).to_csv(table, index=False)
    command = ["select", "y ~ .", str(table), "--seed", "1", "--repeats", "1"]
    assert run(command) == 3
    assert run([*command, "--event", "ill", "--save", str(saved), "--table", "performance"]) == 0
    assert "apparent_brier" in capsys.readouterr().out
    assert_frame_equal(bp.load(saved).performance(), panel["scad"].performance())
    assert run(["predict", str(saved), str(table), "-o", str(tmp_path / "out.csv")]) == 0
    assert_frame_equal(pd.read_csv(tmp_path / "out.csv"), panel.predict(data))


@pytest.mark.parametrize("method", ["scad", "lasso"])
def test_the_classifier_passes_scikit_learns_checks(method):
    from sklearn.utils.estimator_checks import check_estimator

    results = check_estimator(bp.PenalisedLogisticClassifier(method), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_the_classifier_fits_what_select_does(data):
    x = data.drop(columns="y")
    fitted = bp.PenalisedLogisticClassifier("lasso", tuning="bic").fit(x, data["y"])
    panel = bp.select("y ~ .", data, "lasso", tuning="bic", validate=False)
    np.testing.assert_allclose(fitted.predict_proba(x)[:, 1], panel.predict(x)["probability"])


@pytest.mark.slow
def test_held_out_auc_is_a_half_on_noise():
    found = runpy.run_path(str(STUDIES / "marker_intervals.py"))["on_noise"]()
    assert found["auc"].between(0.45, 0.55).all()
    assert (found["apparent_auc"] > found["auc"]).all()


@pytest.mark.slow
def test_the_held_out_interval_covers_the_final_panels_auc():
    found = runpy.run_path(str(STUDIES / "marker_intervals.py"))["on_signal"](40, 100)
    assert (found["covers"] >= 0.92).all()


@pytest.mark.slow
def test_a_dask_cluster_gives_the_local_results(panel, data, tmp_path):
    from distributed import Client, LocalCluster

    study = runpy.run_path(str(STUDIES / "selection.py"))["study"]
    table, saved = tmp_path / "markers.parquet", tmp_path / "panel.nc"
    data.to_parquet(table)
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        assert_frame_equal(study(4, client.get_executor()), study(4))
        command = [
            "select",
            "y ~ .",
            str(table),
            "--method",
            "all",
            "--seed",
            "1",
            "--repeats",
            "1",
        ]
        assert run([*command, "--scheduler", cluster.scheduler_address, "--save", str(saved)]) == 0
    assert_frame_equal(bp.load(saved).performance(), panel.performance())


def test_one_row_is_predicted_as_in_a_table(data, panel):
    expected = panel.predict(data.head(1))
    assert_frame_equal(panel.predict(data.iloc[0]), expected, check_index_type=False)
    assert_frame_equal(panel.predict(data.iloc[0].to_dict()), expected)
    with pytest.raises(bp.InputError, match=f"new rows lack '{panel.selected[0]}'"):
        panel.predict(data.drop(columns=panel.selected[0]))


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("slda", {"penalty": 0.1}, "penalty= is for scad and lasso, not slda"),
        ("horseshoe", {"tuning": "bic"}, "tuning= is for"),
        ("lasso", {"rescaled": True}, "is for scad,"),
        ("scad", {"enter": 0.01}, "is for slda"),
        ("scad", {"expected": 2}, "is for horseshoe"),
        ("scad", {"penalty": 0.1, "tuning": "bic"}, "only one"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(data, method, options, message):
    with pytest.raises(bp.InputError, match=message):
        bp.select("y ~ .", data, method, **options)


def test_a_marker_keeps_its_colour_between_paths():
    both = bp.select("fibrosis ~ .", bp.examples.fibrosis(), QUICK[:2], validate=False, seed=1)
    looks = set()
    for method in both.methods:
        legend = both[method].plot_path().get_legend()
        names = [text.get_text() for text in legend.get_texts()]
        assert sorted(names) == sorted(both[method].selected)
        styles = [(line.get_color(), line.get_linestyle()) for line in legend.get_lines()]
        looks |= set(zip(names, styles, strict=True))
    assert len(looks) == len(dict(looks)) == len(set(dict(looks).values()))


def test_groups_never_replace_a_marker_of_the_same_name(data):
    subjects = pd.Series(np.arange(len(data)) // 3, name="x1")
    named, bare = (
        bp.select("y ~ x1 + x2", data, groups=groups, repeats=1, seed=1)
        for groups in (subjects, subjects.to_numpy())
    )
    assert_frame_equal(named.summary(), bare.summary())


def test_methods_to_compare_may_be_a_list(panel):
    assert_frame_equal(panel.compare(["scad", "lasso"]), panel.compare("scad", "lasso"))
