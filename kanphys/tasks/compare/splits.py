"""Which rows a comparison holds out."""

import numpy as np

from kanphys.predictor.drift import drift_of
from kanphys.predictor.models.common import Rows
from kanphys.tables import split
from kanphys.tables.options import DataOptions
from kanphys.tables.prepare import Dataset
from kanphys.tables.time.timeline import DAY, duration_text
from kanphys.tasks.compare.result import CompareOptions, SplitName


def honest_split(dataset: Dataset, options: DataOptions) -> SplitName:
    """The split that `fit` would take."""
    return split.method_of(options, bool(options.group), dataset.timeline is not None)


def split_names(dataset: Dataset, options: DataOptions) -> list[SplitName]:
    """The split that was asked for, or else the published random one beside the honest one."""
    honest = honest_split(dataset, options)
    return ["random", honest] if options.split == "auto" else [honest]


def divided(dataset: Dataset, name: SplitName, fraction: float, seed: int) -> tuple[Rows, Rows]:
    """The training rows, with the order along which the split cuts, and the held-out rows."""
    drift = drift_of(dataset, name)
    order = drift.places if drift else np.arange(dataset.rows, dtype=float)
    asked = DataOptions(split="auto" if name == "group" else name, test_fraction=fraction, seed=seed)
    times, seconds = (timeline.times, timeline.seconds) if (timeline := dataset.timeline) else (None, None)
    _, held_out = split.held_out(dataset.rows, asked, dataset.groups if name == "group" else None, times, seconds)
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
