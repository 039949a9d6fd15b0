"""Results with groups, known quantities or averaged inputs, through every format."""

import io
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest

import kanphys
from kanphys.dynamics.response import Dynamics
from kanphys.report.exports import cell_directions, export_text, export_warnings, export_workbook
from kanphys.tables.resampling.spans import QUANTILES

LEAKS = {"north": 40.0, "south 1": 90.0, "south-1": 150.0}


def functions_of(result):
    exec(code := export_text([result], "python"), scope := {})
    return [scope[name] for name in re.findall(r"^def (\w+)", code, re.MULTILINE)]


@pytest.fixture(scope="module")
def houses():
    table = pd.DataFrame([(house, dp) for house in LEAKS for dp in range(10, 70, 5)], columns=["house", "dp [Pa]"])
    noise = 1 + 0.002 * np.random.default_rng(0).standard_normal(len(table))
    table["Q [m3/h]"] = table["house"].map(LEAKS) * table["dp [Pa]"] ** 0.65 * noise
    return kanphys.fit(table, "Q", per="house", model="C*dp**n")


def test_each_group_gets_a_function_with_its_own_constants(houses):
    assert [law(50) for law in functions_of(houses)] == pytest.approx([c * 50**0.65 for c in LEAKS.values()], rel=0.01)


@pytest.mark.parametrize(
    ("to", "pattern"),
    [("c", r"^double (\w+)"), ("modelica", r"^package (\w+)"), ("energyplus", r"Sensor, (\w+)"), ("excel", "^=.+")],
)
def test_every_format_holds_all_groups_apart(houses, to, pattern):
    assert len(set(re.findall(pattern, export_text([houses], to), re.MULTILINE))) == len(LEAKS)


def test_the_groups_are_named_in_a_workbook_in_the_directions_and_in_latex(houses):
    sheets = openpyxl.load_workbook(io.BytesIO(export_workbook([houses]))).sheetnames
    assert len(sheets) == 3 and sheets[0].endswith("north")
    assert "north, south 1, south-1" in cell_directions(houses)
    assert re.search(r"north & \$(39|40)\.\d+ \\pm", export_text([houses], "latex"))


def test_a_known_quantity_is_exported_with_the_factor_of_its_unit():
    table = {"dT [K]": np.arange(1.0, 30), "q [W/m2]": 0.8 / 0.2 * np.arange(1.0, 30)}
    result = kanphys.fit(table, "q", model="q0 + k*dT/d", known=["d=200 mm"])
    assert functions_of(result)[0](10) == pytest.approx(40)


def test_an_averaged_law_says_which_readings_it_takes():
    result = kanphys.fit(
        {"T": np.arange(30.0), "E": np.maximum(15 - np.arange(30.0), 0)}, "E", model="a*Max(15 - T, 0)"
    )
    assert not export_warnings([result])
    spread = {"T": np.linspace(-3, 3, QUANTILES).tolist()}
    averaged = result.model_copy(update={"dynamics": Dynamics(step_seconds=None, averaged=spread)})
    for text in (*export_warnings([averaged]), export_text([averaged], "c"), export_text([averaged], "latex")):
        assert "single readings of T, not for their means" in text
