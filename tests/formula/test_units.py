import math

import numpy as np
import pint
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kanphys.errors import InputError
from kanphys.formula.constant_units import constant_units, formula_unit, parameter_units
from kanphys.formula.parse import parse
from kanphys.formula.tree import constant, substitute
from kanphys.formula.unit_text import format_powers, parse_powers
from kanphys.formula.units import COMMON_UNITS, convert, describe, from_pint, is_unit, standard

SPELLINGS = {
    "W/m^2": ["W/m2", "W/m²", "W m-2", "W·m⁻²", "W/m**2", "W/㎡", "W.m-2"],
    "W/(m^2*K)": ["W/m²K", "W/m2K", "W/(m2 K)", "W/m2/K", "W/m2-K", "W/m²·°C", "W/m^2*K", "W/m2C"],
    "W/(m*K)": ["W/mK", "W/m·K", "W/m.K", "W/(m K)"],
    "J/(kg*K)": ["J/kgK", "J/kg°C"],
    "m^2*K/W": ["m2K/W", "m²·K/W"],
    "degC": ["Deg C", "°C", "C", "℃", "ºC", "oC", "deg_C", "degrees Celsius", "° C", "DegC"],
    "degF": ["F", "°F", "deg F"],
    "delta_degC": ["Δ°C", "delta_degC"],
    "1": ["1", "-", "", "dimensionless"],
    "%": ["%", "%RH", "% r.F."],
    "deg": ["°", "Deg", "degrees"],
    "1/h": ["1/h", "h-1", "ACH", "/h"],
    "s^0.5/m": ["s^0.5/m", "s^(1/2)/m"],
}


@pytest.mark.parametrize(("written", "expected"), [(w, e) for e, each in SPELLINGS.items() for w in each])
def test_spellings(written, expected):
    assert standard(written) == expected


@pytest.mark.parametrize(
    ("written", "for_pint"),
    [
        ("m^2*s^-2*kg*V^-1", "coulomb"),
        ("kWh/day", "kWh/day"),
        ("L/s", "liter/second"),
        ("meters/second", "m/s"),
        ("Volts", "volt"),
        ("umol/s/m^2", "micromole/s/m**2"),
        ("Btu/h-ft2-F", "Btu/(hour*ft**2*delta_degF)"),
        ("cfm", "ft**3/min"),
        ("Nm", "joule"),
        ("kWh/m2a", "kWh/m**2/year"),
        ("g/kg", "g/kg"),
        ("ppmv", "ppm"),
        ("kgCO2e/kWh", "kg/kWh"),
        ("µm", "micrometer"),
        ("mmH2O", "mmH2O"),
    ],
)
def test_agrees_with_pint(written, for_pint, registry):
    expected = registry.Quantity(1.0, for_pint).to_base_units()
    assert describe(written).scale == pytest.approx(expected.magnitude)
    assert describe(written).dimensions == {k.strip("[]"): v for k, v in expected.dimensionality.items()}


@pytest.fixture(scope="module")
def registry():
    return pint.UnitRegistry()


@pytest.mark.parametrize("name", COMMON_UNITS)
def test_common_units_are_pints(name):
    assert COMMON_UNITS[name].dimensions == from_pint(name).dimensions
    assert COMMON_UNITS[name].scale == pytest.approx(from_pint(name).scale, rel=1e-14)


def test_only_a_lone_temperature_has_an_offset():
    assert [describe(unit).offset for unit in ("°C", "K", "W/degC", "delta_degC")] == [273.15, 0, 0, 0]
    assert describe("deg").degrees and not describe("rad").degrees


@pytest.mark.parametrize("text", ["Roof", "m^9^9^9", "(" * 20 + "m" + ")" * 20, "m" * 500, "m/", "(m", "m)", "m^99"])
def test_not_units(text):
    assert not is_unit(text)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text("mskgKWCFdeh%°µ²⁻¹/*^()-. 0129_", max_size=14) | st.text(max_size=6))
def test_any_text_is_a_unit_or_refused(text):
    try:
        quantity = describe(text)
    except InputError:
        return
    assert 0 < quantity.scale < math.inf


@settings(derandomize=True)
@given(st.dictionaries(st.sampled_from(["m", "s", "kg", "K", "W"]), st.sampled_from([-3, -1, -0.5, 0.25, 1, 2])))
def test_printed_units_read_back(powers):
    assert parse_powers(format_powers(powers)) == powers


def test_conversion():
    assert convert(np.array([32.0, 212.0]), "°F", "degC") == pytest.approx([0, 100])
    assert convert(9.0, "delta_degF", "K") == pytest.approx(5)
    assert convert(20.0, "degC", "K", difference=False) == 293.15
    assert convert(20.0, "degC", "K", difference=True) == 20
    assert convert(90.0, "min", "h") == 1.5
    with pytest.raises(InputError, match="temperatures or differences"):
        convert(20.0, "degC", "K")
    with pytest.raises(InputError, match="cannot be converted"):
        convert(1.0, "m", "s")


UNITS = {"x": "m", "t": "s", "To": "degC", "Ti": "degC", "m": "kg", "v": "m/s", "F": "degF", "u": None}


@pytest.mark.parametrize(
    ("formula", "target", "expected"),
    [
        ("c + c*erfc(c*x/sqrt(t))", "degC", ["degC", "K", "s^0.5/m"]),
        ("c + c*Max(c - To, 0)", "kWh/day", ["kWh/day", "kWh/(day*K)", "degC"]),
        ("To + c", "degC", ["K"]),
        ("c*log(t) + c", "degC", ["K", "degC"]),
        ("c*m*v**2", "J", ["1"]),
        ("c*v**c", "W", ["W*s^0.5/m^0.5", "1"]),
        ("c*(x + c)/(c*t + c)", "m/s", [None, "m", None, None]),
        ("c*u + c", "W", [None, "W"]),
        ("c + c*sin(c*t + c)", "degF", ["degF", "delta_degF", "1/s", "1"]),
        ("c*lag(To, 2) + c", "W/m2", ["W/(m^2*K)", "W/m^2"]),
        ("c*x", None, [None]),
    ],
)
def test_units_of_constants(formula, target, expected):
    assert constant_units(substitute(parse(formula), {"c": constant(0.5)}), UNITS, target) == expected


def test_units_of_named_constants():
    law = parse("T0 + (T1 - T0)*erfc(x/(2*sqrt(alpha*t)))")
    found = parameter_units(law, {"T0": 20, "T1": 40, "alpha": 1e-6}, UNITS, "degC")
    assert found == {"T0": "degC", "T1": "degC", "alpha": "m^2/s"}


@pytest.mark.parametrize(
    ("formula", "expected"),
    [("x/sqrt(t)", "m/s^0.5"), ("Ti - To", "K"), ("To", "degC"), ("To + 273.15", None), ("x + t", None), ("u", None)],
)
def test_unit_of_a_formula(formula, expected):
    assert formula_unit(parse(formula), UNITS) == expected
