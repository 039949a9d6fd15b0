"""The carpet plot: days from left to right, their hours from bottom to top, and a colour for each value."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import FigureBase

from kanphys.report.plots.panels import time_axis
from kanphys.tables.time.carpet import Carpet
from kanphys.tables.time.timeline import DAY

# The share of the values at either end that the colours do not resolve, so that one spike does not take them all.
CLIPPED = 0.005
NO_READING = "#d9d9d9"


def draw_carpet(carpet: Carpet, start: float | None, labels: Mapping[str, str], figure: FigureBase) -> None:
    """The layers that have `labels`, below each other. A series with a `start` has dates."""
    rows = figure.subplots(len(labels), sharex=True, squeeze=False)[:, 0]
    for axes, (name, label) in zip(rows, labels.items(), strict=True):
        values = np.array(carpet.layers[name], dtype=float).T
        days = carpet.midnight + DAY * np.arange(values.shape[1] + 1)
        axis = time_axis(days, None if start is None else 0.0)
        low, high = np.quantile(read, [CLIPPED, 1 - CLIPPED]) if len(read := values[np.isfinite(values)]) else (-1, 1)
        colours: dict[str, Any] = {"cmap": "viridis", "vmin": low, "vmax": high}
        if name != "measured":
            colours = {"cmap": "RdBu_r", "vmin": -max(-low, high), "vmax": max(-low, high)}
        hours = np.linspace(0, 24, len(values) + 1)
        mesh = axes.pcolormesh(axis.places(days), hours, values, rasterized=True, **colours)
        axis.set_up(axes)
        axes.set(ylabel="hour" if start is None else "hour of the day", yticks=range(0, 25, 6), facecolor=NO_READING)
        axes.label_outer()
        figure.colorbar(mesh, ax=axes, label=label, extend="both", pad=0.02, aspect=24 / len(rows))
