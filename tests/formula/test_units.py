import math

import numpy as np
import pint
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from kanphys.errors import InputError
from kanphys.formula.constant_units import constant_units, convert_derived, convert_model, formula_unit, parameter_units
from kanphys.formula.evaluate import evaluate
from kanphys.formula.parse import parse
from kanphys.formula.tree import constant, substitute
from kanphys.formula.unit_names import COMMON_UNITS, from_pint
from kanphys.formula.unit_text import format_powers
from kanphys.formula.units import convert, describe, is_known, is_unit, standard, unit_powers

SPELLINGS = {
    "W/m^2": ["W/m2", "W/m²", "W m-2", "W·m⁻²", "W/m**2", "W/㎡", "W.m-2", "Wm-2", "W/M2", "w/m2", "Watts/m2"],
    "W/(m^2*K)": ["W/m²K", "W/m2K", "W/(m2 K)", "W/m2/K", "W/m2-K", "W/m²·°C", "W/m^2*K", "W/m2C", "W/m2-C", "w/m2k"],
    "W/(m*K)": ["W/mK", "W/m·K", "W/m.K", "W/(m K)"],
    "J/(kg*K)": ["J/kgK", "J/kg°C"],
    "m^2*K/W": ["m2K/W", "m²·K/W"],
    "degC": ["Deg C", "°C", "C", "℃", "ºC", "oC", "deg_C", "degrees Celsius", "° C", "DegC"],
    "degF": ["F", "°F", "deg F"],
    "delta_degC": ["Δ°C", "delta_degC", "deltaC"],
    "m/h": ["m3/hm2", "m3/(h m2)", "M3/H/M2"],
    "m/s": ["ms-1", "M/S"],
    "kg/(m*s)": ["kg/ms", "kg/m-s"],
    "kJ/(h*m^2*K)": ["kJ/hm2K"],
    "Btu/h": ["Btuh", "BTU/h"],
    "kPa": ["kpa", "KPA", "kilopascals"],
    "kWh": ["KWH", "kwh"],
    "W": ["Watts", "watt"],
    "lm/W": ["lum/W"],
    "J/kg": ["J/kgWater"],
    "1": ["1", "-", "", "dimensionless", "kgWater/kgDryAir", "W/W"],
    "%": ["%", "%RH", "% r.F."],
    "deg": ["°", "Deg", "degrees"],
    "1/h": ["1/h", "h-1", "ACH", "/h"],
    "s^0.5/m": ["s^0.5/m", "s^(1/2)/m"],
}


@pytest.mark.parametrize(("written", "expected"), [(w, e) for e, forms in SPELLINGS.items() for w in forms])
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
        ("MMBtu", "megaBtu"),
        ("GPM", "gallon/min"),
        ("rev/min", "rpm"),
        ("kmol/s", "kmol/s"),
        ("Btu/h-W", "Btu/hour/W"),
        ("cd/m2", "cd/m**2"),
        ("T", "tesla"),
        ("hPa", "mbar"),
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


@pytest.mark.parametrize(
    "text", ["Roof", "m^9^9^9", "(" * 20 + "m" + ")" * 20, "m" * 500, "m" * 90 + "x/s", "m/", "(m", "m)", "m^99"]
)
def test_not_units(text):
    assert not is_unit(text)


@pytest.mark.parametrize("text", ["Ta", "Tg", "RH", "T", "G", "dT", "Re", "hm", "MBtu", "PM10"])
def test_the_symbol_of_a_quantity_is_not_taken_for_a_unit(text):
    assert not is_unit(text)


@pytest.mark.parametrize("label", ["RH", "vehicles", "PM10", "0..10", "Nm3", "degree-days", "W@25", "x}y"])
def test_an_unknown_unit_is_a_label_that_converts_only_to_itself(label):
    assert not is_known(label)
    (per_label,) = constant_units(constant(2) * parse("n"), {"n": label}, "W")
    assert unit_powers(per_label) == {"W": 1, standard(label): -1}
    assert convert(3.0, label, label) == 3
    with pytest.raises(InputError, match="cannot be converted"):
        convert(1.0, label, "1")


def test_labels_take_part_in_products():
    assert convert(1.0, "vehicles/min", "vehicles per hour") == pytest.approx(60)
    with pytest.raises(InputError):
        convert(1.0, "EUR/kWh", "USD/kWh")


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text("mskgKWCFdeh%°µ²⁻¹/*^()-. 0129_", max_size=14) | st.text(max_size=6))
@example("0")
@example("1e999")
def test_any_text_is_a_unit_or_a_label(text):
    assert 0 < describe(text).scale < math.inf


@settings(derandomize=True)
@given(st.dictionaries(st.sampled_from(["m", "s", "kg", "K", "W"]), st.sampled_from([-3, -1, -0.5, 0.25, 1, 2])))
def test_printed_units_read_back(powers):
    assert unit_powers(format_powers(powers)) == powers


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
    [
        ("x/sqrt(t)", "m/s^0.5"),
        ("Ti - To", "K"),
        ("To", "degC"),
        ("(Ti + To)/2", "degC"),
        ("0.7*Ti + 0.3*lag(To, 1)", "degC"),
        ("Max(Ti, To)", "degC"),
        ("Max(18 - To, 0)", "K"),
        ("(Ti + F)/2", None),
        ("To + 273.15", None),
        ("m*v**2/2", "kg*m^2/s^2"),
        ("x/1000", None),
        ("x*Heaviside(t - 60)", "m"),
        ("x + t", None),
        ("u", None),
    ],
)
def test_unit_of_a_formula(formula, expected):
    assert formula_unit(parse(formula), UNITS) == expected


def test_the_place_of_a_jump_is_in_the_unit_of_its_input():
    assert parameter_units(parse("a*Heaviside(To - b)"), {"a": 1, "b": 18}, UNITS, "W") == {"a": "W", "b": "degC"}


LINE_SOURCE = "T0 + q*(Rb + (log(4*k/C*t/r**2) - 0.5772)/(4*pi*k))"
BOREHOLE = {"k": 2.2, "Rb": 0.1}


def test_typed_numbers_that_hide_units_give_no_unit_rather_than_a_wrong_one():
    typed = parse("11.7 + 48*(Rb + (log(4*k/2.3e6*t/0.0665**2) - 0.5772)/(4*pi*k))")
    assert parameter_units(typed, BOREHOLE, {"t": "s"}, "degC") == {"k": None, "Rb": None}


@pytest.mark.parametrize(
    "known",
    [
        {"T0": (11.7, "degC"), "q": (48, "W/m"), "C": (2.3e6, "J/m3K"), "t": (36000, "s"), "r": (0.0665, "m")},
        {"T0": (53.06, "degF"), "q": (48, "W/m"), "C": (2.3, "MJ/m3K"), "t": (10, "h"), "r": (66.5, "mm")},
    ],
)
def test_a_model_in_mixed_units_gives_the_same_values_and_units(known):
    units, values = {name: unit for name, (_, unit) in known.items()}, {name: v for name, (v, _) in known.items()}
    model = convert_model(parse(LINE_SOURCE), BOREHOLE, units, "degC")
    assert model.units == {"k": "W/(m*K)", "Rb": "m*K/W"}
    expected = 11.7 + 48 * (0.1 + (math.log(4 * 2.2 / 2.3e6 * 36000 / 0.0665**2) - 0.5772) / (4 * math.pi * 2.2))
    assert evaluate(model.formula, values | BOREHOLE) == pytest.approx(expected, rel=1e-10)


def test_a_fitted_power_of_a_ratio_in_mixed_units_is_a_pure_number():
    written, units = parse("c*(d/D)**n*v**p"), {"d": "mm", "D": "m", "v": "m/s"}
    model, values = convert_model(written, ["c", "n", "p"], units, "Pa"), {"c": 1, "n": 0.3, "p": 2}
    assert evaluate(model.formula, values | {"d": 2000, "D": 2, "v": 1}) == pytest.approx(1)
    assert parameter_units(written, values, units, "Pa", model.units) == {"c": "Pa*s^2/m^2", "n": "1", "p": "1"}


def test_kelvins_in_the_place_of_a_temperature_are_refused():
    with pytest.raises(InputError, match="T0 is in K beside temperatures in degC"):
        convert_model(parse("H*(T0 - T)"), ["H"], {"T0": "K", "T": "degC"}, "W")


QUANTITIES = {"P": "kW", "H": "m", "d": "mm", "a": "K", "b": "degC", "F": "degF", "E": "kWh/day", "C": "MJ/m3K"}
QUANTITIES |= {"k": "W/mK", "angle": "deg", "u": None}


@pytest.mark.parametrize(
    ("formula", "unit", "value"),
    [
        ("P/(4*pi*H*a)", "kW/(m*K)", 1 / (4 * math.pi)),
        ("P/(d*b)", "kW/(mm*K)", 1),
        ("P/(H*d)", "W/m^2", 1e6),
        ("E/a", "W/K", 1000 / 24),
        ("k/C", "m^2/s", 1e-6),
        ("H + d", "m", 1.001),
        ("log(H/d)", "1", math.log(1000)),
        ("H*sin(angle)", "m", math.sin(math.pi / 180)),
        ("b + a", "degC", 2),
        ("b - F", "K", 1 + 31 / 1.8),
        ("P/(150*a)", None, 1 / 150),
        ("P/u", None, 1),
    ],
)
def test_a_derived_quantity_comes_in_a_tidy_unit(formula, unit, value):
    converted, found = convert_derived(parse(formula), QUANTITIES)
    assert (found, evaluate(converted, dict.fromkeys(QUANTITIES, 1.0))) == (unit, pytest.approx(value))


@pytest.mark.parametrize(("formula", "message"), [("P + H", "H is in m, where kW is"), ("exp(H)", "a pure number")])
def test_dimensions_that_clash_are_refused(formula, message):
    with pytest.raises(InputError, match=message):
        convert_derived(parse(formula), QUANTITIES)
