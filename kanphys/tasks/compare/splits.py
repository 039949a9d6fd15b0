"""Which rows a comparison holds out."""

import numpy as np

from kanphys.arrays import Array, Mask
from kanphys.errors import InputError
from kanphys.predictor.drift import drift_of
from kanphys.predictor.models.common import Rows
from kanphys.tables import split
from kanphys.tables.options import DataOptions
from kanphys.tables.prepare import Dataset, ungrouped_split
from kanphys.tables.time.timeline import DAY, Timeline, duration_text
from kanphys.tasks.compare.result import CompareOptions, SplitName


def honest_split(dataset: Dataset, options: DataOptions) -> SplitName:
    """The split that `fit` would take."""
    return "group" if options.group else ungrouped_split(dataset.timeline is not None, options)


def split_names(dataset: Dataset, options: DataOptions) -> list[SplitName]:
    """The split that was asked for, or else the published random one beside the honest one."""
    honest = honest_split(dataset, options)
    return ["random", honest] if options.split == "auto" else [honest]


def divided(dataset: Dataset, name: SplitName, fraction: float, seed: int) -> tuple[Rows, Rows]:
    """The training rows, with the order along which the split cuts, and the held-out rows."""
    drift = drift_of(dataset, name)
    order = drift.places if drift else np.arange(dataset.rows, dtype=float)
    match name:
        case "random":
            held_out = split.at_random(dataset.rows, fraction, seed)
        case "group":
            held_out = split.whole_groups(order, fraction, seed)
        case "time":
            held_out = _later(order, dataset.timeline, fraction)
        case "blocks":
            held_out = split.blocks(dataset.rows, fraction)
    inputs = np.column_stack([dataset.values[each] for each in dataset.inputs])
    rows = Rows(inputs, dataset.values[dataset.target], None if name == "random" else order, drift)
    return rows[~held_out], rows[held_out]


def fewest_training_rows(dataset: Dataset, name: SplitName, options: CompareOptions) -> int:
    """Over all seeds. Only groups leave a different number for each."""
    seeds = range(options.seed, options.seed + (options.seeds if name == "group" else 1))
    return min(len(divided(dataset, name, options.test_fraction, seed)[0]) for seed in seeds)


def described(dataset: Dataset, name: SplitName, options: DataOptions) -> str:
    """What the split holds out, in words."""
    training, held_out = divided(dataset, name, options.test_fraction, options.seed)
    count, timeline = f"{len(held_out):,} rows", dataset.timeline
    if name == "time" and timeline and timeline.seconds and training.order is not None:
        seconds = (timeline.times.max() - training.order.max()) * timeline.seconds
        return f"the last {duration_text(seconds)}{'s' * bool(seconds > DAY)}, {count}"
    return {
        "random": f"{count} at random",
        "time": f"the last {count}",
        "blocks": f"{count} in runs spread through the table",
        "group": f"whole groups of {options.group}, about {count}",
    }[name]


def _later(times: Array, timeline: Timeline | None, fraction: float) -> Mask:
    """The end of a series. The cut never parts rows of one time, nor a day's rows if there are days enough."""
    periods = times
    if timeline and timeline.seconds:
        days = np.round((times - times.min()) * timeline.seconds, 3) // DAY
        periods = days if fraction * len(np.unique(days)) >= 1 else times
    starts, sizes = np.unique(periods, return_counts=True)
    if len(starts) < 2:
        raise InputError("all rows have the same time, so no later ones can be held out. Use --split blocks")
    rows_from = len(times) - np.cumsum(sizes)[:-1]
    return periods >= starts[1 + np.argmin(np.abs(rows_from - fraction * len(times)))]
