"""Temperatures, their differences and columns without a unit, between a fit and its predictions."""

import numpy as np
import pytest

import kanphys
from kanphys.errors import InputError
from kanphys.tables.load import load_table
from kanphys.tables.options import DataOptions
from kanphys.tables.selection import select

X = np.linspace(5, 25, 21)


def selected(data, **options):
    options = DataOptions(**options)
    return select(load_table(data, options), options)


@pytest.mark.parametrize(("name", "model"), [("dT", "a + H*dT"), ("x", "H*x"), ("x", "H*x**n")])
def test_a_difference_is_never_converted_as_a_temperature_in_silence(name, model):
    law = kanphys.fit({f"{name} [°C]": X, "Q [W]": 100 * X}, "Q", model=model)
    new = {f"{name} [°F]": [45.0]}
    with pytest.raises(InputError, match=f'--unit "{name}=delta_degF"'):
        law.predict(new)
    assert law.predict(new, units={name: "delta_degF"})["predicted"][0] == pytest.approx(2500)
    assert law.predict(new, units={name: "degF"})["predicted"][0] == pytest.approx(100 * 13 / 1.8)


def test_a_temperature_is_converted():
    law = kanphys.fit({"T [°C]": X, "Q": 100 * (20 - X)}, "Q", model="H*(Tb - T)")
    assert law.predict({"T [°F]": [14.0]})["predicted"][0] == pytest.approx(3000)


def test_a_name_that_tells_nothing_is_converted_with_a_warning():
    law = kanphys.fit({"x [°C]": X, "Q": 50 + 100 * X}, "Q", model="a + H*x")
    assert '--unit "x=delta_degF"' in " ".join(law.predict({"x [°F]": [50.0]}).attrs["warnings"])


@pytest.mark.parametrize(
    ("header", "unit"),
    [
        ("T_degF", "degF"),
        ("Temp deg C", "degC"),
        ("Temp ºF", "degF"),
        ("air_fahrenheit", "degF"),
        ("Temperature (S-THB 1:2-1), °F, Roof", "degF"),
        ("Temp °F (LGR S/N: 1)", "degF"),
        ("k_20degC", None),
        ("density at 20 °C", None),
        ("loss per degC", None),
        ("T_F", None),
        ("RH in %", "%"),
        ("glycol 30%", None),
    ],
)
def test_a_scale_in_a_name_counts(header, unit):
    table = load_table({header: X}, DataOptions())
    assert table.unit_of(table.columns[0]) == unit


def test_a_law_without_a_unit_has_none_to_convert_to():
    law = kanphys.fit({"T": X, "Q": 100 * (20 - X)}, "Q", model="H*(Tb - T)")
    with pytest.raises(InputError, match="none to convert degF to"):
        law.predict({"T [°F]": [14.0]})
    assert law.predict({"T [°C]": [-10.0]}, units={"T": "1"})["predicted"][0] == pytest.approx(3000)
    assert "taken to have been kW" in " ".join(law.predict({"T [kW]": [1.0]}).attrs["warnings"])


def test_one_unit_in_two_spellings_needs_no_conversion():
    law = kanphys.fit({"q50 [m3/(h*m2)]": X, "loss [W]": 30 * X}, "loss", model="a*q50")
    assert law.predict({"q50 [m3/hm2]": [3.0]})["predicted"][0] == pytest.approx(90)


@pytest.mark.parametrize(
    ("feature", "known", "unit", "value"),
    [
        ("(A + B)/2", {}, "degC", 25),
        ("A - B", {}, "K", 10),
        ("A - F", {}, "K", 20),
        ("(A + F)/2", {}, "degC", 20),
        ("A - (F - 32)/1.8", {}, None, 20),
        ("A - T0", {"T0": "50 degF"}, "K", 20),
        ("P/H", {"H": "150 m"}, "W/m", 40),
    ],
)
def test_a_feature_has_the_unit_and_the_value_that_its_parts_give(feature, known, unit, value):
    data = {"A [degC]": [30.0, 31], "B [degC]": [20.0, 22], "F [degF]": [50.0, 51], "P [W]": [6000.0, 10], "y": [1, 2]}
    variable = selected(data, features=f"f={feature}", known=known, target="y").variables.get("f")
    assert (variable.unit, variable.values[0]) == (unit, pytest.approx(value))


def test_a_column_without_a_unit_beside_a_temperature_is_pointed_out():
    data = {"Ti [degF]": 60 + X, "Te": X**0.5, "Q": 60 + X - X**0.5}
    law = kanphys.fit(data, "Q", model="H*(Ti - Te)")
    for warnings in (law.warnings, selected(data, features="d=Ti-Te", target="Q").warnings):
        assert '"Te" has no unit, and is taken to be on the scale of "Ti [degF]"' in " ".join(warnings)


def test_where_does_not_compare_two_scales():
    with pytest.raises(InputError, match="A in degC with F in degF"):
        selected({"A [degC]": X, "F [degF]": 32 + X, "y": X}, where="F > 0 and A > F")
