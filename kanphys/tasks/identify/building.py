"""The figures of `identify --rc` in the units of building physics, and what the record leaves open."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from kanphys.clock import Clock
from kanphys.dynamics.differential.building import Building, identify_building
from kanphys.dynamics.differential.choice import Estimated, Identified
from kanphys.dynamics.differential.networks import Record
from kanphys.errors import InputError
from kanphys.estimate.candidate import Interval
from kanphys.formula.units import convert, is_energy, seconds_in
from kanphys.tables.time.timeline import HOUR, usual_step
from kanphys.tasks.identify.naming import Named
from kanphys.tasks.identify.reading import Readings
from kanphys.tasks.identify.result import Circuit, Estimate, Network

# An interval whose ends are further apart than this factor determines nothing.
UNDETERMINED = 2.0


def building_figures(
    named: Named, readings: Readings, units: Mapping[str, str], clock: Clock
) -> tuple[Identified, Estimated, dict[str, Any]]:
    """The network on all rows, the one that has not seen the held-out rows, and the result's fields for a building."""
    outside, heat, sun = named.inputs[0], named.inputs[1], next(iter(named.inputs[2:]), None)
    log, seconds = readings.log, seconds_in(units.get(named.time))
    step = seconds * usual if seconds and (usual := usual_step(log.times)) else None
    watts = _factor(heat, units.get(heat), "W", "J", step)
    per_area = _factor(sun, units.get(sun), "W/m^2", "J/m^2", step) if sun else 1.0
    kelvins = _factor(outside, units.get(named.states[0]) or units.get(outside), "K", None, None)
    for name in filter(None, (heat, sun)):
        if not readings.training.inputs[name].any():
            fix = "A heat loss needs a known heat input" if name == heat else "Leave out --sun"
            raise InputError(f'"{named.variables.get(name).label}" is 0 in every row that is fitted. {fix}')

    building = identify_building(Record(readings.training, outside, heat, sun), Record(log, outside, heat, sun), clock)
    time = (seconds / HOUR, "h") if seconds else (1.0, None)
    figures = {
        "heat_loss": _estimate(building.heat_loss, watts / kelvins, "W/K"),
        "solar_aperture": building.aperture and _estimate(building.aperture, watts / per_area, "m^2"),
        "time_constants": [_estimate(interval, *time) for interval in building.time_constants],
        "networks": [
            Network(
                parts=sorted(network), evidence=round(evidence, 2), heat_loss=building.losses[network] * watts / kelvins
            )
            for network, evidence in building.evidence.items()
        ],
        "circuit": Circuit(**building.circuit),
    }
    warnings = _cautions(building, max(np.ptp(log.times[run]) for run in log.runs()))
    if heat not in units:
        warnings.append(f'"{heat}" has no unit, and is taken to be in W. If it is not, give --unit {heat}=kW')
    return replace(building.identified, warnings=warnings), building.tested, figures


def _factor(name: str, unit: str | None, wanted: str, amount: str | None, step: float | None) -> float:
    """From a column's `unit` to the `wanted` one. A column may hold the `amount` in each `step` [s] instead."""
    if unit is None:
        return 1.0
    try:
        if amount and step and (is_energy(unit) or is_energy(f"({unit})*m^2")):
            return float(convert(1.0, unit, amount)) / step
        return float(convert(1.0, unit, wanted, difference=True))
    except InputError:
        raise InputError(
            f'--rc needs "{name}" in a unit like {wanted}, not in {unit}. Correct it with --unit'
        ) from None


def _estimate(interval: Interval, factor: float, unit: str | None) -> Estimate:
    low = interval.low * factor if interval.low > 0 else math.nan
    return Estimate(value=interval.value * factor, low=low, high=interval.high * factor, unit=unit)


def _cautions(building: Building, duration: float) -> list[str]:
    def is_open(interval: Interval | None) -> bool:
        return interval is not None and not interval.high < UNDETERMINED * interval.low

    cautions = []
    if is_open(building.heat_loss):
        cautions.append("the record does not determine the heat loss. Log for longer, with the heating on and off")
    if is_open(building.aperture):
        cautions.append("the record does not determine the solar aperture within a factor of two")
    if is_open(slowest := building.time_constants[0]) or slowest.value > duration:
        cautions.append("the record is too short to determine the slowest time constant")
    return cautions
