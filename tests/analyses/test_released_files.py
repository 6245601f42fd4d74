"""Results of every kind, saved from simulated data by a release, still open. Never rewrite them."""

import importlib
import pkgutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import bayespop as bp

FILES = sorted(Path(__file__).parent.glob("fixtures/format-*/*.nc"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_file_gives_its_summary_and_report(path):
    result = bp.load(path)
    found = result.summary().select_dtypes("number").reset_index(drop=True).astype(float)
    expected = pd.read_csv(path.with_suffix(".csv"), dtype=float, skip_blank_lines=False)
    assert found.to_numpy() == pytest.approx(expected.to_numpy(), nan_ok=True)
    assert result.chapter().sections


def test_classes_that_have_moved_are_found_without_any_optional_package():
    code = """
import sys
sys.modules.update(dict.fromkeys(["sklearn", "pymc", "cmdstanpy"]))
from bayespop.io.encoding import Decoder
node = {"kind": "object", "class": "penalty-shape", "module": "bayespop.gone", "fields": {}}
assert Decoder(None).decode(node).concavity == 3.7
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_no_two_classes_are_stored_under_one_name():
    """A second class would raise as it is imported."""
    folders = ("analyses", "cells", "estimators", "io", "model", "posterior")
    names = [
        module.name
        for folder in folders
        for module in pkgutil.walk_packages([f"{bp.__path__[0]}/{folder}"], f"bayespop.{folder}.")
    ]
    assert len(list(map(importlib.import_module, names))) > 100
