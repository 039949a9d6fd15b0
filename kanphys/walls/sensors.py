"""Sensors in a wall: reading them, holding the wall against them, and estimating its properties from them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from kanphys.arrays import Array
from kanphys.errors import InputError
from kanphys.pde.solution import Estimate
from kanphys.tasks.wall.result import MAX_GUESSES, Sensor, WallOptions
from kanphys.walls.boundary import Boundary, temperatures
from kanphys.walls.estimation.readings import check_readings
from kanphys.walls.thinning import rmse, trace
from kanphys.walls.wall import Wall, build_wall
from kanphys.walls.wall_file import WallSpec

if TYPE_CHECKING:
    from kanphys.walls.estimation.properties import Estimates

# Thermometers in walls are better than this [K].
_POOR_FIT = 0.5


def read_sensors(spec: WallSpec, boundary: Boundary, options: WallOptions) -> Array:
    """The temperatures (sensor, row) [°C], NaN where missing."""
    guesses = spec.guesses()
    if guesses and not options.sensors:
        raise InputError(f"{next(iter(guesses))} is a guess. Add --sensor COL=DEPTH to estimate it, or give a value")
    if len(guesses) > MAX_GUESSES:
        raise InputError(f"the wall has {len(guesses)} guesses, and the limit is {MAX_GUESSES}. Give some a value")
    sensors = np.array([temperatures(boundary.series, name) for name in options.sensors])
    for name, values in zip(options.sensors, sensors, strict=True):
        boundary.check_scale(name, values)
    if options.sensors:
        boundary.series.warnings.extend(check_readings(boundary, dict(zip(options.sensors, sensors, strict=True))))
    return sensors


def compared(boundary: Boundary, sensors: Array, simulated: Array, options: WallOptions) -> dict[str, Sensor]:
    """Each sensor beside the `simulated` temperature at its depth."""
    return {
        name: _sensor(depth, boundary.seconds[read], values[read], fitted[read])
        for (name, depth), values, fitted, read in zip(
            options.sensors.items(), sensors, simulated, np.isfinite(sensors), strict=True
        )
    }


def estimated(
    spec: WallSpec, boundary: Boundary, sensors: Array, options: WallOptions, warnings: list[str]
) -> tuple[Wall, list[float], dict[str, Any]]:
    """The wall with estimates for its guesses, the sensors' depths in it, and the result's fields."""
    # Estimating takes scipy, which a simulation does without.
    from kanphys.walls.estimation.properties import estimate_properties

    found = estimate_properties(spec, boundary, sensors, list(options.sensors.values()))
    fitted = zip(options.sensors.items(), found.fit.readings.probes, found.fit.expected(), strict=True)
    seen = {name: _sensor(depth, probe.seconds, probe.values, expected) for (name, depth), probe, expected in fitted}
    parameters = _parameters(found)
    if loose := [name for name, each in parameters.items() if each.stderr is None]:
        warnings.append(
            f"the sensors do not determine {', '.join(loose)}: other values fit as well, and the figures that depend "
            "on them are not to be trusted. Give one a value, or add a sensor"
        )
    if poor := [f"{name} by {each.rmse:.2g} K" for name, each in seen.items() if each.rmse > _POOR_FIT]:
        warnings.append(f"the wall misses {', '.join(poor)}. Check the depths, the layers and which side is which")
    if not found.steady_start and not options.periodic:
        warnings.append(
            "the wall was not steady at the start. The estimates allow for that; the simulated flow does not"
        )
    return build_wall(spec, found.values), list(found.depths), {"parameters": parameters, "sensors": seen}


def _parameters(found: Estimates) -> dict[str, Estimate]:
    """Temperatures show only the product of density and specific heat, so that is reported too."""
    products = {name: [name] for name in found.values}
    for layer in (name.removesuffix(".density") for name in found.values if name.endswith(".density")):
        if f"{layer}.specific_heat" in found.values:
            products[f"{layer}.volumetric_heat_capacity"] = [f"{layer}.density", f"{layer}.specific_heat"]
    parameters = {}
    for name, factors in products.items():
        value, error = float(np.prod([found.values[each] for each in factors])), found.relative_error(*factors)
        parameters[name] = Estimate(value=value, stderr=None if error is None else value * error)
    return parameters


def _sensor(depth: float, seconds: Array, values: Array, fitted: Array) -> Sensor:
    return Sensor(depth=depth, rmse=rmse(values, fitted), trace=trace(seconds, values, fitted))
