"""From in-situ measurements to a wall's resistance, by the average method and by a fitted wall."""

from dataclasses import replace

import numpy as np

from kanphys.arrays import Array, rms
from kanphys.clock import Clock
from kanphys.errors import InputError
from kanphys.estimate.candidate import Interval
from kanphys.tables.load import Data, load_table
from kanphys.tables.time.timeline import HOUR
from kanphys.tasks.uvalue.average_method import checks, daily_sums, durations
from kanphys.tasks.uvalue.result import (
    PLATE_TOLERANCE,
    THERMOMETER_TOLERANCE,
    Plate,
    Resistance,
    UValueOptions,
    UValueResult,
)
from kanphys.versions import versions
from kanphys.walls.boundary import Boundary, needs_unit, read_sides
from kanphys.walls.in_situ import Dynamic, dynamic_resistance
from kanphys.walls.readings import check_readings
from kanphys.walls.records import trace

SURFACE_RESISTANCES = 0.13 + 0.04
# No plate on a building reads this much [W/m²].
MAX_FLUX = 5000.0

# The median of days of weather is seldom above this in °C, and a winter's is in °F.
_HOTTEST_WEATHER = 30.0
# An interval whose ends differ by this factor says little.
_WIDE_INTERVAL = 1.5
# A fit that leaves this share of the flux unexplained is not of this wall.
_POOR_FIT = 0.25


def run_uvalue(name: str, data: Data, options: UValueOptions, clock: Clock) -> UValueResult:
    if options.flux is None:
        raise InputError("--flux is missing. Name the column of the heat flux plate on the inner face")
    boundary = read_sides(load_table(data, options), options)
    _check_outside(boundary, str(options.outside))
    names = [options.flux, *([options.outer_flux] if options.outer_flux else [])]
    fluxes = _fluxes(boundary, names)
    boundary, fluxes = boundary.without_faults(fluxes)
    notes = check_readings(boundary, dict(zip(names, fluxes, strict=True)))
    dynamic = dynamic_resistance(boundary, fluxes, options.surface)
    found, wider = dynamic.resistance, _with_calibration(dynamic)
    fluxes *= np.array(dynamic.signs)[:, None]
    read = boundary.measured & np.isfinite(fluxes[0])
    seconds, difference, flow = boundary.seconds[read], (boundary.outside - boundary.inside)[read], fluxes[0, read]
    sums, weights = daily_sums(seconds, difference, flow), durations(seconds)
    average = sums.resistance()
    # What a plate sees beyond the steady flow is heat that the wall has stored or given up.
    stored = None if average is None else abs(1 - average / found.value)
    plates = _plates(names, dynamic)
    passed, driving = np.cumsum(weights * flow), np.cumsum(weights * difference)
    along = passed * driving > 0
    along[-1] |= not along.any()
    return UValueResult(
        name=name,
        average=_resistance(average, *sums.interval(), options.surface),
        dynamic=_resistance(found.value, found.low, found.high, options.surface),
        with_calibration=_resistance(wider.value, wider.low, wider.high, options.surface),
        checks=checks(sums, weights.sum() / HOUR, stored),
        plates=plates,
        rows=len(seconds),
        hash=boundary.digest(*fluxes),
        hours=weights.sum() / HOUR,
        mean_difference=-driving[-1] / weights.sum(),
        outside=trace(boundary.seconds, boundary.outside),
        inside=trace(boundary.seconds, boundary.inside),
        running=trace(seconds[along], driving[along] / passed[along]),
        start=boundary.series.start,
        options=options,
        warnings=[*boundary.series.warnings, *notes, *dynamic.diagnosis.notes, *_doubts(dynamic, wider, plates[0])],
        versions=versions(),
        stopped="converged",
        seconds=clock.elapsed(),
    )


def _check_outside(boundary: Boundary, name: str) -> None:
    table = boundary.series.table
    is_bare = table.find(name, loosely=True) and not boundary.scales[name]
    if is_bare and np.median(boundary.inside) < _HOTTEST_WEATHER < np.median(boundary.outside):
        raise needs_unit(table, name, "looks like weather in °F", "degF")


def _fluxes(boundary: Boundary, names: list[str]) -> Array:
    series = boundary.series
    if np.allclose(boundary.outside, boundary.inside):
        raise InputError("--outside and --inside are the same temperature in every row. Name the two sides' columns")
    for name in names:
        column = series.table.column(name)
        if "degF" in boundary.scales.values() and series.table.unit_of(column) is None:
            raise InputError(
                f'{series.table.source}, column "{column.header}", has no unit, and the temperatures are in °F. '
                f'Give --unit "{column.name}=Btu/(h ft2)" or --unit "{column.name}=W/m2"'
            )
    fluxes = np.array([series.values(name, "W/m^2") for name in names])
    if len(names) > 1 and np.array_equal(fluxes[0], fluxes[1], equal_nan=True):
        raise InputError("--flux and --outer-flux are the same in every row. Leave out --outer-flux")
    for name, flux in zip(names, np.nan_to_num(np.abs(fluxes)), strict=True):
        if not 1e-6 < flux.max() <= MAX_FLUX:
            fix = "If it stands for a missing value, give it to --missing" if flux.max() > 1 else "Name another"
            raise InputError(f'{series.table.source}, column "{name}": {flux.max():g} W/m² is no wall\'s flux. {fix}')
    return fluxes


def _with_calibration(dynamic: Dynamic) -> Interval:
    """The sensors' tolerances, added in quadrature to either side of the logarithm's interval."""
    found, sensors = dynamic.resistance, np.hypot(PLATE_TOLERANCE, THERMOMETER_TOLERANCE * dynamic.offset_effect)
    below, above = np.exp(np.hypot(np.log([found.value / found.low, found.high / found.value]), sensors))
    return replace(found, low=found.value / below, high=found.value * above)


def _resistance(resistance: float | None, low: float | None, high: float | None, surface: bool) -> Resistance:
    u_value = None if resistance is None else 1 / (resistance + surface * SURFACE_RESISTANCES)
    return Resistance(resistance=resistance, u_value=u_value, low=low, high=high)


def _plates(names: list[str], dynamic: Dynamic) -> list[Plate]:
    fit = dynamic.diagnosis.fit
    fitted = zip(names, dynamic.signs, fit.model.readings.probes, fit.predicted, strict=True)
    return [
        Plate(
            column=name,
            face="outer" if number else "inner",
            positive="into the room" if sign > 0 else "out of the room",
            rmse=rms(probe.values - expected),
            trace=trace(probe.seconds, sign * probe.values, sign * expected),
        )
        for number, (name, sign, probe, expected) in enumerate(fitted)
    ]


def _doubts(dynamic: Dynamic, wider: Interval, plate: Plate) -> list[str]:
    doubts, remedy = [], "Check which column is which, or measure longer under a larger temperature difference"
    if dynamic.doubtful:
        doubts.append(f"the data do not tell which way a plate faces. {remedy}")
    if dynamic.is_implausible:
        doubts.append(
            "no building has the wall that fits, so the resistance is not to be trusted. Check that the flux is in "
            "W/m² and not in the plate's mV, and give --surface if the temperatures are the surfaces'"
        )
    if fault := dynamic.diagnosis.fault:
        doubts.append(
            f"{fault.text}. The resistance is not to be trusted, and is {dynamic.uncorrected:.3g} m²K/W "
            "without a correction. Check the sensors against each other, and which column is which"
        )
    if wider.high > _WIDE_INTERVAL * wider.low:
        doubts.append(f"the data barely determine the resistance. {remedy}")
    if plate.rmse > _POOR_FIT * rms(np.array(plate.trace.values)):
        doubts.append(f"no wall explains the flux: the best is off by {plate.rmse:.2g} W/m². Check the plate")
    return doubts
