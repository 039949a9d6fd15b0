"""The plots of a layered wall, and of a measured one."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase

from kanphys.arrays import Array
from kanphys.report.plots.carpet import draw_carpet
from kanphys.report.plots.panels import BLUE, GREY, ORANGE, Panel, legend_above, legend_entry, time_axis
from kanphys.tables.time.timeline import HOUR
from kanphys.tasks.uvalue.result import UValueResult
from kanphys.tasks.wall.result import WallResult
from kanphys.walls.records import Trace
from kanphys.walls.wall import Wall

TEMPERATURE, FLOW = "temperature [°C]", "flow into the room [W/m²]"


def wall_panels(result: WallResult, wall: Wall) -> list[Panel]:
    panels = [
        Panel("Response factors across the wall", partial(_factors, result)),
        Panel("Response to a sine", partial(_by_period, result, wall)),
    ]
    if not (run := result.simulation):
        return panels
    means = ", as means over runs of rows" * (len(run.traces["flow"].hours) < run.rows)
    sides = {"outside": run.traces["outside"], "inside": run.traces["inside"]}
    panels.append(Panel(f"Temperatures{means}", partial(_series, sides, TEMPERATURE, run.start)))
    panels.append(Panel(f"Flow{means}", partial(_series, {"flow": run.traces["flow"]}, FLOW, run.start)))
    if sensors := {name: sensor.trace for name, sensor in result.sensors.items()}:
        panels.append(Panel("Sensors (dots) and the wall (lines)", partial(_series, sensors, TEMPERATURE, run.start)))
    if run.carpet:
        draw = partial(draw_carpet, run.carpet, run.start, {"flow": FLOW})
        panels.append(Panel("Carpet plot: each day by the hour", draw))
    return panels


def uvalue_panels(result: UValueResult) -> list[Panel]:
    sides = {"outside": result.outside, "inside": result.inside}
    plates = {plate.column: plate.trace for plate in result.plates}
    return [
        Panel("Temperatures", partial(_series, sides, TEMPERATURE, result.start)),
        Panel("Plates (dots) and the fitted wall (lines)", partial(_series, plates, FLOW, result.start)),
        Panel("The two methods", partial(_methods, result)),
    ]


def _in_time(axes: Axes, traces: list[Trace], start: float | None) -> list[Array]:
    """Set up the axis of time, and return the places of each trace on it."""
    seconds = [HOUR * np.array(trace.hours) for trace in traces]
    axis = time_axis(np.concatenate(seconds), start)
    axis.set_up(axes)
    return [*map(axis.places, seconds)]


def _series(traces: Mapping[str, Trace], label: str, start: float | None, figure: FigureBase) -> None:
    axes = figure.subplots()
    for (name, trace), times in zip(traces.items(), _in_time(axes, [*traces.values()], start), strict=True):
        width, entry = 1.1 if len(times) < 1000 else 0.6, None if list(traces) == ["flow"] else legend_entry(name)
        (line,) = axes.plot(times, trace.fitted or trace.values, linewidth=width, label=entry)
        if trace.fitted:
            axes.plot(times, trace.values, ".", color=line.get_color(), markersize=3, markeredgewidth=0, alpha=0.5)
    axes.set(ylabel=label)
    axes.grid()
    legend_above(axes)


def _factors(result: WallResult, figure: FigureBase) -> None:
    axes, factors = figure.subplots(), np.array(result.response_factors.Y)
    shown = np.count_nonzero(np.cumsum(factors) < 0.995 * result.u_value) + 2
    hours = np.arange(len(factors))[:shown] * result.step_seconds / HOUR
    axes.plot(hours, factors[:shown], marker="." if shown < 100 else "")
    axes.set(xlabel="time after a pulse outside [h]", ylabel="$Y$ [W/(m²K)]")
    axes.grid()


def _by_period(result: WallResult, wall: Wall, figure: FigureBase) -> None:
    axes, periods = figure.subplots(), result.period_seconds * np.geomspace(1 / 30, 30, 200)
    s = np.asarray(2j * np.pi / periods, complex)
    (across, inner), outer = np.abs(wall.inner_flow(s)), np.abs(wall.outer_flow(s)[0])
    for label, values in {"transmittance": across, "admittance inside": inner, "outside": outer}.items():
        axes.loglog(periods / HOUR, values, label=label)
    axes.axvline(result.period_seconds / HOUR, color=GREY, linewidth=0.8)
    axes.set(xlabel="period [h]", ylabel="amplitude [W/(m²K)]")
    axes.set_ylim(result.u_value / 100, 2 * max(inner.max(), outer.max()))
    axes.grid()
    legend_above(axes)


def _methods(result: UValueResult, figure: FigureBase) -> None:
    axes, dynamic = figure.subplots(), result.dynamic
    (times,) = _in_time(axes, [result.running], result.start)
    axes.plot(times, result.running.values, color=ORANGE, label="average so far")
    if dynamic.resistance and dynamic.low and dynamic.high:
        axes.axhline(dynamic.resistance, color=BLUE, label="dynamic, with its 95 % interval")
        axes.axhspan(dynamic.low, dynamic.high, color=BLUE, alpha=0.2, linewidth=0)
        both = (dynamic.resistance, result.average.resistance or dynamic.resistance)
        axes.set(ylim=(0.5 * min(both), 1.5 * max(both)))
    axes.set(ylabel="resistance [m²K/W]")
    axes.grid()
    legend_above(axes)
