"""A wall's resistance from in-situ measurements."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kanphys.report.document import Table, fact_table
from kanphys.tasks.uvalue.result import PLATE_TOLERANCE, THERMOMETER_TOLERANCE, Resistance, UValueResult

if TYPE_CHECKING:
    from kanphys.report.plots.panels import Panel


def headline(result: UValueResult) -> str:
    resistance, interval, u_value = _cells(result.dynamic)
    if result.with_calibration:
        interval += f"; with the sensors' calibration {_cells(result.with_calibration)[1]}"
    return f"R = {resistance} m²K/W ({interval}), U = {u_value} W/(m²K)"


def tables(result: UValueResult) -> list[Table]:
    methods = [("dynamic", *_cells(result.dynamic)), ("average (ISO 9869-1)", *_cells(result.average))]
    notes = ["The intervals leave out the sensors' calibration."]
    if result.with_calibration:
        methods.insert(1, ("dynamic, with calibration", *_cells(result.with_calibration)))
        notes = [
            f"With calibration, the plate may be {PLATE_TOLERANCE:.0%} off and the thermometers "
            f"{THERMOMETER_TOLERANCE:g} K apart. The other intervals take the sensors as exact."
        ]
    if result.options.surface:
        notes.insert(0, "R is from surface to surface, and U adds 0.13 + 0.04 m²K/W.")
    checks = [(check.name, "passed" if check.passed else "failed", check.detail) for check in result.checks]
    verdict = [] if all(check.passed for check in result.checks) else ["The average method does not hold here."]
    facts = [
        ("readings", f"{result.rows:,} over {result.hours:.1f} h"),
        ("inside less outside", f"{result.mean_difference:.3g} K on average"),
        *(
            (f"{plate.face} plate", f"{plate.column} is positive {plate.positive}; fitted to {plate.rmse:.2g} W/m²")
            for plate in result.plates
        ),
    ]
    return [
        Table(
            "Resistance", ("method", "R [m²K/W]", "95 % interval", "U [W/(m²K)]"), methods, 0, (1, 2, 3), notes=notes
        ),
        Table("Checks of the average method", ("check", "outcome", "detail"), checks, wide=2, notes=verdict),
        fact_table("Measurements", facts),
    ]


def panels(result: UValueResult) -> list[Panel]:
    from kanphys.report.plots.wall import uvalue_panels

    return uvalue_panels(result)


def _cells(found: Resistance) -> tuple[str, str, str]:
    resistance, low, high, u_value = (
        "-" if value is None else f"{value:#.3g}" for value in (found.resistance, found.low, found.high, found.u_value)
    )
    interval = "-" if found.low is None else f"above {low}" if found.high is None else f"{low} to {high}"
    return resistance, interval, u_value
