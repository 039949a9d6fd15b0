"""--stack, against pandas's melt and a law that the tests build in."""

import numpy as np
import pandas as pd
import pytest

import kanphys
from kanphys.errors import InputError
from kanphys.tables.load import load_table
from kanphys.tables.options import DataOptions
from kanphys.tables.prepare import prepare

DEPTHS = (5, 10, 22.5, 100)
TIME = np.arange(48.0)
WIDE = pd.DataFrame({"t [h]": TIME} | {f"T{depth}cm [degC]": 0.5 * TIME + 0.02 * depth for depth in DEPTHS})


def load(data, **options):
    return load_table(data, DataOptions(**options))


@pytest.mark.parametrize(
    ("header", "pattern", "unit"),
    [("T{}cm", "T{z}cm", "cm"), ("T_{}", "T_{z}", None), ("T ({} mm)", "T ({z} mm)", "mm"), ("T{}m [K]", "T{z}m", "m")],
)
def test_stacking_is_melting(header, pattern, unit):
    wide = WIDE.set_axis(["t [h]", *map(header.format, DEPTHS)], axis=1)
    table, melted = load(wide, stack=pattern), wide.melt("t [h]")
    assert [column.symbol for column in table.columns] == ["t", "z", "T"]
    assert (table.column("z").unit, table.column("z").values.tolist()) == (unit, np.repeat(DEPTHS, 48).tolist())
    np.testing.assert_array_equal(table.column("T").values, melted["value"])


def test_two_quantities_share_the_coordinate_and_options_name_the_stacked_columns():
    wide = pd.DataFrame({"T1": 1.0, "T2": 2.0, "q2": 3.0, "q3": 4.0}, range(48))
    table = load(wide, stack=["T{x}", "q{x}"], step="1h", resample="1d", sum="q", units={"q": "W", "x": "m"})
    assert [column.header for column in table.columns] == ["t [day]", "x", "T", "q [Wh]"]
    assert table.column("x").unit == "m"
    np.testing.assert_array_equal(table.column("q").values, [np.nan, np.nan, 72, 72, 96, 96])


@pytest.mark.parametrize(
    ("wide", "pattern", "message"),
    [
        (WIDE, "Tzcm", "Put a name in braces"),
        (WIDE, "q{z}cm", "no column of the table fits"),
        (WIDE, "T{t}cm", 'two columns "t"'),
        (WIDE.assign(**{"T7cm [degF]": 1.0}), "T{z}cm", "differ in their units"),
        (WIDE.assign(**{"T05cm [degC]": 1.0}), "T{z}cm", "one z twice"),
    ],
)
def test_refusals(wide, pattern, message):
    with pytest.raises(InputError, match=message):
        load(wide, stack=pattern)


def test_a_field_is_static_and_its_sensors_are_held_out_together():
    options = DataOptions(stack="T{z}cm")
    dataset = prepare(load_table(WIDE, options), options)
    assert (dataset.target, dataset.inputs, dataset.timeline) == ("T", ("t", "z"), None)
    times = dataset.values["t"]
    assert len(dataset.test) > 0
    assert not set(times[dataset.test]) & set(times[dataset.train])


def test_a_law_predicts_on_wide_and_on_long_tables():
    law = kanphys.fit(WIDE, "T", stack="T{z}cm", model="a*t + b*z")
    np.testing.assert_allclose(law.predict(WIDE)["predicted"], WIDE.melt("t [h]")["value"])
    assert law.predict({"t [h]": [2.0], "z [m]": [0.5]})["predicted"][0] == pytest.approx(2)


def test_a_pattern_fits_in_any_case_only_if_none_fits_as_written():
    columns = {"T5CM": [1.0, 2.0], "T10CM": [3.0, 4.0]}
    for given, places in ((columns, {5, 10}), (columns | {"T20cm": [5.0, 6.0]}, {20})):
        assert set(load_table(given, DataOptions(stack=["T{z}cm"])).column("z").values) == places
