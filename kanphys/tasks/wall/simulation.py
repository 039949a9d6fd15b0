"""A wall under a table's temperatures, beside its sensors, and with the properties that they show."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from kanphys.arrays import Array, rms
from kanphys.errors import InputError
from kanphys.pde.solution import Estimate
from kanphys.tables.load import Data, load_table
from kanphys.tables.table import Table
from kanphys.tables.time.carpet import carpet
from kanphys.tables.time.timeline import HOUR
from kanphys.tasks.wall.result import MAX_GUESSES, Sensor, Simulation, WallOptions
from kanphys.walls.boundary import Boundary, read_boundary
from kanphys.walls.properties import Estimates, estimate_properties
from kanphys.walls.readings import check_readings
from kanphys.walls.records import trace
from kanphys.walls.transient import simulate
from kanphys.walls.wall import SAME_DEPTH, Wall, build_wall
from kanphys.walls.wall_file import WallSpec

# Thermometers in walls are better than this [K].
_POOR_FIT = 0.5


@dataclass(frozen=True)
class Simulated:
    """The `wall` with its estimated properties, the result's `fields`, and a function that makes the `rows`."""

    wall: Wall
    fields: dict[str, Any]
    warnings: list[str]
    rows: Callable[[], pd.DataFrame]


def simulated(spec: WallSpec, data: Data, options: WallOptions, period: float) -> Simulated:
    """`period` [s] is that of the characteristics, and a hint at the length of a table that repeats."""
    wall = build_wall(spec)
    _check_depths(spec, wall, options)
    boundary = _boundary(load_table(data, options), options, wall)
    if boundary.sunlit and "r_outside" in spec.guesses():
        raise InputError("r_outside is a guess, and sol-air temperature depends on it. Name a column with --outside")
    sensors = _read_sensors(spec, boundary, options)
    if spec.guesses():
        boundary, sensors = boundary.without_faults(sensors)
    warnings, depths, fields = boundary.warnings, list(options.sensors.values()), dict[str, Any]()
    if spec.guesses():
        wall, depths, fields = _estimated(spec, boundary, sensors, options, warnings)
    cycle = _cycle(boundary, period) if options.periodic else None
    response = simulate(wall, boundary.seconds, boundary.outside, boundary.inside, [*depths, *options.depths], cycle)
    at_sensors, at_depths = np.split(response.temperatures.T, [len(depths)])
    if not spec.guesses():
        fields["sensors"] = _compared(boundary, sensors, at_sensors, options)
    jumps = [depth for depth in (*options.depths, *(() if spec.guesses() else depths)) if wall.jumps_at(depth)]
    warnings += [f"a cavity lies at {depth:g} m, and its outer side is taken. Give it a thickness" for depth in jumps]
    fields["simulation"] = _summary(boundary, response.inner_flow, options, cycle, boundary.digest(*sensors))
    columns = {"sol_air [degC]": boundary.outside} if boundary.sunlit else {}
    columns |= {f"{name} simulated [degC]": values for name, values in zip(options.sensors, at_sensors, strict=True)}
    columns |= {f"T at {depth:g} m [degC]": values for depth, values in zip(options.depths, at_depths, strict=True)}
    return Simulated(wall, fields, warnings, lambda: boundary.frame(columns | {"q [W/m^2]": response.inner_flow}))


def _check_depths(spec: WallSpec, wall: Wall, options: WallOptions) -> None:
    sized = not any(name.endswith(".thickness") for name in spec.guesses())
    for depth in (*options.depths, *options.sensors.values()):
        if depth < 0 or (sized and depth > wall.thickness + SAME_DEPTH):
            raise InputError(
                f"the depth {depth:g} m is not in the wall, which is {wall.thickness:g} m thick. "
                "Give metres from the outside face"
            )


def _boundary(table: Table, options: WallOptions, wall: Wall) -> Boundary:
    """--step is that of the response factors. It is also the rows' only if the table has no time of its own."""
    try:
        return read_boundary(table, options.model_copy(update={"step": None}), wall.layers[0].resistance)
    except InputError:
        if options.step is None:
            raise
    return read_boundary(table, options, wall.layers[0].resistance)


def _cycle(boundary: Boundary, period: float) -> float:
    """The time [s] after which the rows repeat. A last row that is the first again, whole periods on, closes it."""
    span, steps = boundary.seconds[-1], np.diff(boundary.seconds)
    whole = period * np.ceil(span / period - 1e-6)
    if whole - span > 1e-6 * period:
        return float(whole if whole - span <= steps.max() else span + np.median(steps))
    closed = all(np.isclose(side[0], side[-1]) for side in (boundary.outside, boundary.inside))
    return float(span if closed else span + np.median(steps))


def _summary(boundary: Boundary, flow: Array, options: WallOptions, cycle: float | None, digest: str) -> Simulation:
    seconds, around = boundary.seconds, flow
    if cycle:
        seconds, around = np.r_[seconds, cycle], np.r_[flow, flow[0]]
    gained, lost = (np.trapezoid(np.maximum(sign * around, 0), seconds) for sign in (1, -1))
    sun = options.model_dump(include={"tilt", "azimuth", "absorptance", "emissivity"})
    sol_air = "sol-air, " + ", ".join(f"{name} {value:g}" for name, value in sun.items())
    return Simulation(
        rows=len(flow),
        hash=digest,
        hours=seconds[-1] / HOUR,
        outside=sol_air if boundary.sunlit else str(options.outside),
        mean_flow=(gained - lost) / seconds[-1],
        lowest_flow=flow.min(),
        highest_flow=flow.max(),
        heat_gained=gained / (1000 * HOUR),
        heat_lost=lost / (1000 * HOUR),
        traces={
            "outside": trace(boundary.seconds, boundary.outside),
            "inside": trace(boundary.seconds, boundary.inside),
            "flow": trace(boundary.seconds, flow),
        },
        start=boundary.series.start,
        carpet=carpet(boundary.seconds + (boundary.series.start or 0.0), {"flow": flow}),
    )


def _read_sensors(spec: WallSpec, boundary: Boundary, options: WallOptions) -> Array:
    """The temperatures (sensor, row) [°C], NaN where missing."""
    guesses = spec.guesses()
    if guesses and not options.sensors:
        raise InputError(f"{next(iter(guesses))} is a guess. Add --sensor COL=DEPTH to estimate it, or give a value")
    if len(guesses) > MAX_GUESSES:
        raise InputError(f"the wall has {len(guesses)} guesses, and the limit is {MAX_GUESSES}. Give some a value")
    sensors = np.array([boundary.sensor(name) for name in options.sensors])
    if options.sensors:
        boundary.series.warnings.extend(check_readings(boundary, dict(zip(options.sensors, sensors, strict=True))))
    return sensors


def _compared(boundary: Boundary, sensors: Array, simulated: Array, options: WallOptions) -> dict[str, Sensor]:
    """Each sensor beside the `simulated` temperature at its depth."""
    return {
        name: _sensor(depth, boundary.seconds[read], values[read], fitted[read])
        for (name, depth), values, fitted, read in zip(
            options.sensors.items(), sensors, simulated, np.isfinite(sensors), strict=True
        )
    }


def _estimated(
    spec: WallSpec, boundary: Boundary, sensors: Array, options: WallOptions, warnings: list[str]
) -> tuple[Wall, list[float], dict[str, Any]]:
    """The wall with estimates for its guesses, the sensors' depths in it, and the result's fields."""
    found = estimate_properties(spec, boundary, sensors, list(options.sensors.values()))
    fit = found.diagnosis.fit
    fitted = zip(options.sensors.items(), fit.model.readings.probes, fit.predicted, strict=True)
    seen = {name: _sensor(depth, probe.seconds, probe.values, expected) for (name, depth), probe, expected in fitted}
    parameters = _parameters(found)
    if loose := [name for name, estimate in parameters.items() if estimate.stderr is None]:
        warnings.append(
            f"the sensors do not determine {', '.join(loose)}: other values fit as well, and the figures that depend "
            "on them are not to be trusted. Give one a value, or add a sensor"
        )
    if poor := [f"{name} (off by {sensor.rmse:.2g} K)" for name, sensor in seen.items() if sensor.rmse > _POOR_FIT]:
        warnings.append(
            f"no such wall explains {', '.join(poor)}, so the estimates are not to be trusted. Check the depths, the "
            "layers and which side is which"
        )
    if fault := found.diagnosis.fault:
        warnings.append(f"{fault.text}. The estimates are not to be trusted: check the sensors against each other")
    warnings += found.diagnosis.notes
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
        value, error = float(np.prod([found.values[factor] for factor in factors])), found.relative_error(*factors)
        parameters[name] = Estimate(value=value, stderr=None if error is None else value * error)
    return parameters


def _sensor(depth: float, seconds: Array, values: Array, fitted: Array) -> Sensor:
    return Sensor(depth=depth, rmse=rms(values - fitted), trace=trace(seconds, values, fitted))
