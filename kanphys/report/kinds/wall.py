"""A layered wall."""

from __future__ import annotations

from itertools import zip_longest
from typing import TYPE_CHECKING

from kanphys.formula.text import uncertain_text
from kanphys.pde.solution import Estimate
from kanphys.report.document import Table, fact_table
from kanphys.tables.time.timeline import duration_text
from kanphys.tasks.wall.result import Simulation, WallResult
from kanphys.walls.wall import Wall, build_wall
from kanphys.walls.wall_file import RANGES

if TYPE_CHECKING:
    from kanphys.report.plots.panels import Panel

SHOWN_TERMS = 8


def headline(result: WallResult) -> str:
    return f"U = {result.u_value:.4g} W/(m²K)"


def tables(result: WallResult) -> list[Table]:
    shown = [_layers(result), _periodic(result), _in_steps(result)]
    if result.simulation:
        shown.append(_simulation(result.simulation, result))
    if result.sensors:
        rows = [(name, f"{sensor.depth:g}", f"{sensor.rmse:.2g}") for name, sensor in result.sensors.items()]
        shown.append(Table("Sensors", ("column", "depth [m]", "RMSE [K]"), rows, wide=0, numeric=(1, 2)))
    if result.parameters:
        estimates = [_estimate(name, estimate) for name, estimate in result.parameters.items()]
        shown.append(Table("Estimates", ("property", "value ± standard error", "unit"), estimates, 0, (1,)))
    return shown


def panels(result: WallResult) -> list[Panel]:
    from kanphys.report.plots.wall import wall_panels

    return wall_panels(result, _wall(result))


def _wall(result: WallResult) -> Wall:
    return build_wall(result.wall, {name: estimate.value for name, estimate in result.parameters.items()})


def _layers(result: WallResult) -> Table:
    wall = _wall(result)
    names = ["outer surface", *result.wall.names(), "inner surface", "in all"]
    sizes = [(layer.thickness, layer.resistance, layer.capacity) for layer in wall.layers]
    sizes.append((wall.thickness, wall.resistance, wall.capacity))
    rows = [
        (name, f"{thickness:.4g}" * bool(thickness), f"{resistance:.4g}", f"{capacity / 1000:.4g}" * bool(capacity))
        for name, (thickness, resistance, capacity) in zip(names, sizes, strict=True)
    ]
    headers = ("layer", "thickness [m]", "resistance [m²K/W]", "heat capacity [kJ/(m²K)]")
    return Table("Layers", headers, rows, wide=0, numeric=(1, 2, 3))


def _periodic(result: WallResult) -> Table:
    capacities = f"{result.heat_capacity_inside / 1000:.4g} inside, {result.heat_capacity_outside / 1000:.4g} outside"
    return fact_table(
        f"ISO 13786, for a period of {duration_text(result.period_seconds)}",
        [
            ("periodic transmittance", f"{result.periodic_transmittance:.4g} W/(m²K)"),
            ("decrement factor", f"{result.decrement_factor:.4g}"),
            ("time shift", f"{result.time_shift_hours:.2f} h"),
            ("admittance [W/(m²K)]", f"{result.admittance_inside:.4g} inside, {result.admittance_outside:.4g} outside"),
            ("heat capacity [kJ/(m²K)]", capacities),
            ("slowest time constants", ", ".join(map(duration_text, result.time_constants_seconds))),
        ],
    )


def _in_steps(result: WallResult) -> Table:
    series = result.response_factors.model_dump(exclude={"common_ratio"})
    series |= result.ctf.model_dump() if result.ctf else {}
    columns = [[f"{value:.5g}" for value in values[:SHOWN_TERMS]] for values in series.values()]
    rows = [(str(lag), *cells) for lag, cells in enumerate(zip_longest(*columns, fillvalue=""))]
    counts = f"{len(series['Y']):,} response factors" + (
        f" and {len(series['b']):,} coefficients" if result.ctf else ""
    )
    note = f"There are {counts} in each series. Compute with their full digits, from --json or -o factors.csv."
    title = f"Response factors and transfer-function coefficients, for a step of {duration_text(result.step_seconds)}"
    return Table(title, ("j", *series), rows, wide=0, numeric=range(1, len(series) + 1), notes=[note])


def _simulation(run: Simulation, result: WallResult) -> Table:
    start = "repeated" if result.options.periodic else "from a steady start"
    return fact_table(
        "Flow into the room",
        [
            ("rows", f"{run.rows:,} over {duration_text(3600 * run.hours)}, {start}"),
            ("outside", run.outside),
            ("inside", result.options.inside),
            ("flow [W/m²]", f"mean {run.mean_flow:.4g}, from {run.lowest_flow:.4g} to {run.highest_flow:.4g}"),
            ("heat [kWh/m²]", f"{run.heat_gained:.4g} gained, {run.heat_lost:.4g} lost"),
        ],
    )


def _estimate(name: str, estimate: Estimate) -> tuple[str, ...]:
    key = name.rpartition(".")[2]
    value = uncertain_text(estimate.value, estimate.stderr) + ", not determined" * (estimate.stderr is None)
    return name, value, RANGES[key][2] if key in RANGES else "J/(m^3*K)"
