"""Plots of differential equations: their free runs, the whiteness of what they leave, and an RC network."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase

from kanphys.formula.units import difference_unit
from kanphys.report.facts import rounded
from kanphys.report.plots.panels import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    RED,
    Panel,
    column_label,
    column_time_axis,
    legend_above,
    legend_entry,
    literal,
    symbol_label,
    unit_label,
)
from kanphys.tasks.identify.result import Circuit, IdentifyResult

# Where the nodes of a network are drawn, by their capacity's name.
_PLACES = {"Ci": (2.0, 1.0), "Ce": (4.0, 1.0), "Cm": (0.0, 1.0), "Ch": (2.0, -1.8)}
_OUTSIDE, _BYPASS = (6.0, 1.0), 2.9


def identify_panels(result: IdentifyResult) -> list[Panel]:
    series = list(result.sample.measured)
    groups = {result.states[0]: series} if result.field else {name: [name] for name in series}
    panels = [Panel(f"Free run of {state}", partial(_run, result, state, names)) for state, names in groups.items()]
    if result.circuit:
        panels.insert(0, Panel("The network", partial(_network, result, result.circuit)))
    title = "Autocorrelation of the errors" if result.field else "Autocorrelation of the one-step errors"
    return [*panels, Panel(title, partial(_whiteness, result))]


def _run(result: IdentifyResult, state: str, names: list[str], figure: FigureBase) -> None:
    sample, unit = result.sample, result.units.get(state)
    upper, lower = figure.subplots(2, sharex=True, height_ratios=(3, 1))
    time, held = np.array(sample.time), np.array(sample.held_out)
    # Runs that share their times are laid end to end.
    overlaps = np.minimum(np.diff(time, prepend=time[0]), 0)
    time, breaks = time - np.cumsum(overlaps), np.flatnonzero(np.diff(sample.run)) + 1
    calendar = None if overlaps.any() else result.recipe.calendar
    axis = column_time_axis(result.time, time, result.units.get(result.time), calendar)
    replace(axis, label=axis.label + ", run after run" * bool(overlaps.any())).set_up(lower)
    time = axis.places(time)
    for number, name in enumerate(names):
        measured, predicted = (np.array(values[name], dtype=float) for values in (sample.measured, sample.predicted))
        colour = f"C{number}" if result.field else BLUE
        upper.plot(time, measured, ".", markersize=2, color=GREY, label="measured" if number == 0 else None)
        line = np.insert(time, breaks, np.nan), np.insert(predicted, breaks, np.nan)
        upper.plot(*line, color=colour, linewidth=1, label=legend_entry(name) if result.field else "free run")
        lower.plot(time, measured - predicted, ".", markersize=1.5, color=colour)
    low, high = result.ranges[state]
    upper.set(ylabel=column_label(state, unit), ylim=(low - (high - low) / 10, high + (high - low) / 10))
    for axes in (upper, lower):
        label = "held out" if axes is upper and held.any() else None
        axes.fill_between(
            time, 0, 1, held, transform=axes.get_xaxis_transform(), color=ORANGE, alpha=0.15, lw=0, label=label
        )
        axes.grid()
    legend_above(upper)
    lower.axhline(0, color=INK, linewidth=0.6)
    lower.set(ylabel=unit_label("error", difference_unit(unit)))


def _whiteness(result: IdentifyResult, figure: FigureBase) -> None:
    axes, correlations = figure.subplots(), result.noise.autocorrelation
    bound = 1.96 / np.sqrt(result.noise.rows)
    axes.bar(np.arange(len(correlations)) + 1, correlations, color=BLUE, width=0.6)
    axes.axhspan(-bound, bound, color=GREY, alpha=0.25, lw=0, label="95 % of white noise")
    axes.axhline(0, color=INK, linewidth=0.6)
    limit = min(max(0.3, 1.3 * max(map(abs, correlations))), 1.1)
    axes.set(xlabel="lag [rows]", ylabel="autocorrelation", ylim=(-limit, limit))
    axes.locator_params(axis="x", integer=True)
    legend_above(axes)


def _network(result: IdentifyResult, circuit: Circuit, figure: FigureBase) -> None:
    axes = figure.subplots()
    axes.set_axis_off()
    constants = {constant.name: constant for constant in result.constants}
    places = {state: _PLACES[capacity[:2]] for state, capacity in circuit.capacities.items()}
    (left, bottom), has_heater = np.min([*places.values()], axis=0), _PLACES["Ch"] in places.values()
    axes.set(xlim=(left - 1.3, 6.8), ylim=(bottom - (1.4 if has_heater else 2.0), 3.8), aspect="equal")

    def label(name: str) -> str:
        return f"{symbol_label(name)}\n{rounded(constants[name].value, 3)}"

    for name, (one, other) in circuit.conductances.items():
        start, end = np.array(places[one]), np.array(places.get(other, _OUTSIDE))
        if name.startswith("Hia") and len(places) > 1:
            for x, y in (start, end):
                axes.plot([x, x], [y, _BYPASS], color=INK, linewidth=1)
            start[1] = end[1] = _BYPASS
        _resistor(axes, start, end, label(name))
    outside = {other: _OUTSIDE for _, other in circuit.conductances.values() if other not in places}
    for state, (x, y) in (places | outside).items():
        axes.plot(x, y, "o", markersize=9, color=BLUE, markerfacecolor="white" if state in result.hidden else BLUE)
        capacity = [label(circuit.capacities[state])] if state in places else []
        is_crossed = state == result.states[0] and has_heater
        place = (x + 0.15, y - 0.2) if is_crossed else (x, y - 0.25)
        lines = [symbol_label(state), *capacity]
        axes.text(*place, "\n".join(lines), ha="left" if is_crossed else "center", va="top", fontsize="small")
        if sources := [literal(source, 14) for source, heated in circuit.sources if heated == state]:
            arrow = {"arrowstyle": "->", "color": RED, "shrinkB": 6}
            style: dict[str, Any] = {"ha": "right", "color": RED, "fontsize": "small", "arrowprops": arrow}
            axes.annotate("\n".join(sources), (x, y), (x - 0.3, y + (1.2 if y > 0 else 0.6)), **style)
    kinds = {"H": next(iter(circuit.conductances)), "C": next(iter(circuit.capacities.values()))}
    notes = [unit_label(kind, constants[name].unit) for kind, name in kinds.items() if constants[name].unit]
    notes += ["open nodes are hidden"] * bool(result.hidden)
    axes.text(1, 0, "\n".join(notes), transform=axes.transAxes, ha="right", color=GREY, fontsize="small")


def _resistor(axes: Axes, start: np.ndarray, end: np.ndarray, label: str) -> None:
    along = (end - start) / np.linalg.norm(end - start)
    across, middle = np.array([-along[1], along[0]]), (start + end) / 2
    zigzag = middle + np.outer(np.linspace(-0.35, 0.35, 8), along) + np.outer([0, 1, -1, 1, -1, 1, -1, 0], 0.1 * across)
    axes.plot(*np.vstack([start, zigzag, end]).T, color=INK, linewidth=1)
    offset, alignment = ((-0.2, -0.2), "right") if along[1] else ((0, 0.2), "center")
    axes.text(middle[0] + offset[0], middle[1] + offset[1], label, ha=alignment, fontsize="small")
