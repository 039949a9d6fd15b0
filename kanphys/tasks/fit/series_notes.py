"""What a user has to know about how a law ran through a time series."""

from dataclasses import replace

import numpy as np

from kanphys.dynamics.spikes import Repair
from kanphys.tables.names import listed
from kanphys.tables.prepare import Dataset
from kanphys.tables.time.steps import spacings_of
from kanphys.tables.time.timeline import duration_text
from kanphys.tasks.fit.scoring import Scored


def repaired(dataset: Dataset, repair: Repair | None) -> Dataset:
    """`dataset` with the inputs that a law with lags was fitted to, and a warning for each that had spikes."""
    if repair is None:
        return dataset
    warnings = list(dataset.warnings)
    for name, steps in repair.spikes.items():
        rows = np.unique(np.searchsorted(repair.steps.places, steps - 0.5).clip(max=dataset.rows - 1))
        places = listed(map(str, np.sort(dataset.file_rows[rows])), 10)
        warnings.append(
            f'"{name}" has spikes that the target does not answer, in {len(rows):,} of the rows: {places}. '
            "Laws with lags were fitted and scored with those interpolated; predict takes a table as it is"
        )
    recipe = dataset.recipe.model_copy(update={"uneven": repair.steps.uneven})
    return replace(dataset, steps=repair.steps, recipe=recipe, warnings=warnings)


def series_notes(chosen: Scored, dataset: Dataset) -> list[str]:
    """Warnings about repeated times, uneven rows, loose gains, and rows that were not scored."""
    if dataset.timeline is None:
        return []
    notes, steps = [], dataset.steps
    if repeats := int(np.sum(spacings_of(dataset.timeline.times, dataset.groups) == 0)):
        effect = "a law with lags restarts at each" if steps.size else "no law with lags can be found"
        notes.append(f"{repeats:,} rows repeat the time of another, so {effect}. --group tells several series apart")
    if steps.uneven and chosen.law.dynamics:
        size = duration_text(dataset.step_seconds) if dataset.step_seconds else f"{steps.size:g}"
        notes.append(f"the rows are uneven in time, so the law runs on steps of {size}, with the inputs linear between")
    gains = chosen.law.dynamics.gains if chosen.law.dynamics else {}
    if loose := [name for name, gain in gains.items() if gain.stderr is None]:
        notes.append(
            f"the data do not determine the gain from {listed(loose)}: that needs a lasting change of the input"
        )
    if unsettled := int(np.sum(~chosen.settled)):
        notes.append(f"not scored, as the law needs the rows before them: {unsettled:,} at the start or after a gap")
    if len(dataset.test) and not chosen.settled[dataset.test].any():
        notes.append("the law settles on none of the held-out rows, so it is untested. Try another --split")
    return notes
