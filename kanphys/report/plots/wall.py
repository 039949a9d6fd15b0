"""The plots of a layered wall, and of a measured one."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from matplotlib.figure import FigureBase

from kanphys.report.plots.panels import BLUE, GREY, ORANGE, Panel, literal
from kanphys.tables.time.timeline import HOUR
from kanphys.tasks.uvalue.result import UValueResult
from kanphys.tasks.wall.result import WallResult
from kanphys.walls.records import Trace
from kanphys.walls.wall import Wall

TEMPERATURE, FLOW = "temperature [°C]", "flow into the room [W/m²]"


def wall_panels(result: WallResult, wall: Wall) -> list[Panel]:
    panels = [
        Panel("response factors across the wall", partial(_factors, result)),
        Panel("response to a sine", partial(_by_period, result, wall)),
    ]
    if result.simulation:
        traces = result.simulation.traces
        means = ", as means over runs of rows" * (len(traces["flow"].hours) < result.simulation.rows)
        sides = {"outside": traces["outside"], "inside": traces["inside"]}
        panels.append(Panel(f"temperatures{means}", partial(_series, sides, TEMPERATURE)))
        panels.append(Panel(f"flow{means}", partial(_series, {"flow": traces["flow"]}, FLOW)))
    if result.sensors:
        sensors = {name: sensor.trace for name, sensor in result.sensors.items()}
        panels.append(Panel("sensors (dots) and the wall (lines)", partial(_series, sensors, TEMPERATURE)))
    return panels


def uvalue_panels(result: UValueResult) -> list[Panel]:
    plates = {plate.column: plate.trace for plate in result.plates}
    return [
        Panel("temperatures", partial(_series, {"outside": result.outside, "inside": result.inside}, TEMPERATURE)),
        Panel("plates (dots) and the fitted wall (lines)", partial(_series, plates, FLOW)),
        Panel("the two methods", partial(_methods, result)),
    ]


def _series(traces: Mapping[str, Trace], label: str, figure: FigureBase) -> None:
    axes, lines = figure.subplots(), []
    unit, hours = ("days", 24) if any(trace.hours and trace.hours[-1] > 240 for trace in traces.values()) else ("h", 1)
    for trace in traces.values():
        times = np.array(trace.hours) / hours
        lines += axes.plot(times, trace.fitted or trace.values, linewidth=1.3 if len(times) < 1000 else 0.7)
        if trace.fitted:
            axes.plot(times, trace.values, ".", color=lines[-1].get_color(), markersize=4, alpha=0.5)
    axes.set(xlabel=f"time [{unit}]", ylabel=label)
    if list(traces) != ["flow"]:
        axes.legend(lines, [literal(name, 30) for name in traces])


def _factors(result: WallResult, figure: FigureBase) -> None:
    axes, factors = figure.subplots(), np.array(result.response_factors.Y)
    shown = np.count_nonzero(np.cumsum(factors) < 0.995 * result.u_value) + 2
    hours = np.arange(len(factors))[:shown] * result.step_seconds / HOUR
    axes.plot(hours, factors[:shown], marker="." if shown < 100 else "")
    axes.set(xlabel="time after a pulse outside [h]", ylabel="Y [W/(m²K)]")


def _by_period(result: WallResult, wall: Wall, figure: FigureBase) -> None:
    axes, periods = figure.subplots(), result.period_seconds * np.geomspace(1 / 30, 30, 200)
    s = np.asarray(2j * np.pi / periods, complex)
    (across, inner), outer = np.abs(wall.inner_flow(s)), np.abs(wall.outer_flow(s)[0])
    for label, values in {"transmittance": across, "admittance inside": inner, "admittance outside": outer}.items():
        axes.loglog(periods / HOUR, values, label=label)
    axes.axvline(result.period_seconds / HOUR, color=GREY, linewidth=0.8)
    axes.set(xlabel="period [h]", ylabel="W/(m²K)", ylim=(result.u_value / 100, 2 * max(inner.max(), outer.max())))
    axes.legend(loc="lower right")


def _methods(result: UValueResult, figure: FigureBase) -> None:
    axes, dynamic = figure.subplots(), result.dynamic
    axes.plot(result.running.hours, result.running.values, color=ORANGE, label="average up to each time")
    if dynamic.resistance and dynamic.low and dynamic.high:
        axes.axhline(dynamic.resistance, color=BLUE, label="dynamic, with its 95 % interval")
        axes.axhspan(dynamic.low, dynamic.high, color=BLUE, alpha=0.2, linewidth=0)
        both = (dynamic.resistance, result.average.resistance or dynamic.resistance)
        axes.set(ylim=(0.5 * min(both), 1.5 * max(both)))
    axes.set(xlabel="time [h]", ylabel="resistance [m²K/W]")
    axes.legend()
