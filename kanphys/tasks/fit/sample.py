"""The rows that a result keeps for its plots."""

from typing import Any

import numpy as np

from kanphys.arrays import Indices
from kanphys.tables.prepare import Dataset
from kanphys.tables.time.carpet import Carpet, carpet
from kanphys.tables.time.timeline import DAY
from kanphys.tasks.fit.result import Rows, Sample
from kanphys.tasks.fit.scoring import Scored

# More rows and cells make a plot no clearer, and the result's file larger.
SAMPLE_ROWS, SAMPLE_CELLS = 1500, 12_000
# A stretch of a series is a week, or the nearest number of rows that is worth a plot and can still be read in one.
FEWEST_IN_STRETCH, MOST_IN_STRETCH = 120, 720
# A series that is shorter than so many stretches can be read whole.
STRETCHES = 3


def plot_sample(chosen: Scored, dataset: Dataset, inputs: list[str], outliers: Indices) -> Sample:
    """One row from each of equal parts of the table. Its place varies, so that a grid or a period shows whole."""
    time, calendar = dataset.timeline, dataset.recipe.calendar

    def columns(rows: Indices, names: list[str]) -> dict[str, Any]:
        return {
            "row": dataset.file_rows[rows].tolist(),
            "inputs": {name: dataset.values[name][rows].tolist() for name in names},
            "measured": dataset.values[dataset.target][rows].tolist(),
            "predicted": np.where(chosen.settled[rows], chosen.predicted[rows], np.nan).tolist(),
            "held_out": np.isin(rows, dataset.test).tolist(),
            "outlier": np.isin(rows, outliers).tolist(),
            "seconds": ((time.times[rows] - time.times[0]) * time.seconds).tolist() if time and time.seconds else None,
            "group": [dataset.per.names[code] for code in dataset.per.codes[rows]] if dataset.per else None,
        }

    count = min(SAMPLE_ROWS, max(SAMPLE_CELLS // max(len(inputs), 1), 200), dataset.rows)
    edges = np.linspace(0, dataset.rows, count + 1).astype(np.int64)
    stretch, start = _stretch(dataset), calendar.first_date(time) if time and calendar else None
    return Sample(
        **columns(np.random.default_rng(0).integers(edges[:-1], edges[1:]), inputs),
        start=start,
        stretch=None if stretch is None else Rows(**columns(stretch, [])),
        carpet=_carpet(chosen, dataset, start),
    )


def _carpet(chosen: Scored, dataset: Dataset, start: float | None) -> Carpet | None:
    time, measured = dataset.timeline, dataset.values[dataset.target]
    if not time or not time.seconds:
        return None
    seconds = time.times * time.seconds
    layers = {"measured": measured, "residual": np.where(chosen.settled, measured - chosen.predicted, np.nan)}
    return carpet(seconds if start is None else start + seconds - seconds[0], layers)


def _stretch(dataset: Dataset) -> Indices | None:
    """Consecutive rows of a long series: the first that were held out, or else those in its middle."""
    time = dataset.timeline
    if not time or not time.step or not time.step_seconds:
        return None
    count = int(np.clip(round(7 * DAY / time.step_seconds), FEWEST_IN_STRETCH, MOST_IN_STRETCH))
    if dataset.rows < STRETCHES * count:
        return None
    first = min(dataset.test[0] if len(dataset.test) else dataset.rows // 2, dataset.rows - count)
    rows = np.arange(first, first + count)
    # It ends where the next series begins, or a long gap.
    steps = np.diff(time.times[rows]) / time.step
    rows = rows[: 1 + np.argmax(np.r_[(steps <= 0) | (steps > count), True])]
    return rows if len(rows) >= FEWEST_IN_STRETCH // 2 else None
