"""What a fit has to know about laws that run through a time series, and what it tells the user of them."""

from dataclasses import replace

import numpy as np

from kanphys.arrays import Array, Mask
from kanphys.dynamics.choice import DynamicLaws
from kanphys.dynamics.response import Dynamics
from kanphys.dynamics.run import SETTLED_SHARE
from kanphys.dynamics.series import SeriesLaw
from kanphys.estimate.verdict import EXACT
from kanphys.tables.names import listed
from kanphys.tables.prepare import Dataset
from kanphys.tables.time.steps import spacings_of
from kanphys.tables.time.timeline import duration_text
from kanphys.tasks.fit.law import Law
from kanphys.tasks.fit.regression import Regression


def run_for_scoring(law: SeriesLaw, regression: Regression) -> tuple[Array, Mask]:
    """The law's value on each row, and the rows that score it.

    A law that was fitted only where it had settled well is scored there too, unless that loses most held-out rows.
    """
    series, test = regression.series, regression.dataset.test
    predicted, settled = series.run(replace(law, settled_share=SETTLED_SHARE))
    if law.settled_share < SETTLED_SHARE:
        calm = series.run(replace(law, settled_share=max(law.settled_share, EXACT / 2)))[1]
        settled = calm if 2 * calm[test].sum() >= settled[test].sum() else settled
    return predicted, settled


def as_saved(law: Law) -> SeriesLaw:
    """A saved law as it runs on a new table: from the steady state."""
    if law.dynamics is None:
        return SeriesLaw(law.named_tree())
    return SeriesLaw(law.named_tree(), (), law.dynamics.settled_share, law.dynamics.averaged)


def repaired(dataset: Dataset, found: DynamicLaws) -> Dataset:
    """`dataset` with the inputs that a law with lags was fitted to, and a warning for each that had spikes."""
    warnings = list(dataset.warnings)
    for name, steps in found.spikes.items():
        rows = np.unique(np.searchsorted(found.steps.places, steps - 0.5).clip(max=dataset.rows - 1))
        places = listed(map(str, np.sort(dataset.file_rows[rows])), 10)
        warnings.append(
            f'"{name}" has spikes that the target does not answer, in {len(rows):,} of the rows: {places}. '
            "Laws with lags were fitted and scored with those interpolated; predict takes a table as it is"
        )
    recipe = dataset.recipe.model_copy(update={"uneven": found.steps.uneven})
    return replace(dataset, steps=found.steps, recipe=recipe, warnings=warnings)


def series_notes(dynamics: Dynamics | None, settled: Mask, dataset: Dataset) -> list[str]:
    """Warnings about repeated times, uneven rows, loose gains, and rows that were not scored."""
    if dataset.timeline is None:
        return []
    notes, steps = [], dataset.steps
    if repeats := int(np.sum(spacings_of(dataset.timeline.times, dataset.groups) == 0)):
        effect = "a law with lags restarts at each" if steps.size else "no law with lags can be found"
        notes.append(f"{repeats:,} rows repeat the time of another, so {effect}. --group tells several series apart")
    if steps.uneven and dynamics and not dynamics.averaged:
        size = duration_text(dataset.step_seconds) if dataset.step_seconds else f"{steps.size:g}"
        notes.append(f"the rows are uneven in time, so the law runs on steps of {size}, with the inputs linear between")
    gains, too_short = (dynamics.gains, dynamics.too_short) if dynamics else ({}, False)
    if loose := [name for name, gain in gains.items() if gain.stderr is None and not too_short]:
        notes.append(
            f"the data do not determine the gain from {listed(loose)}: that needs a lasting change of the input"
        )
    if too_short:
        notes.append("the record is too short to bound the slowest time constant, or the gains. Log for longer")
    if dynamics and dynamics.unresolved:
        notes.append(
            f"the record is too short to show the effect of {listed(dynamics.unresolved)}, so the law lacks it. "
            "Log for longer, or for a building use identify --rc"
        )
    if unsettled := int(np.sum(~settled)):
        notes.append(f"not scored, as the law needs the rows before them: {unsettled:,} at the start or after a gap")
    if len(dataset.test) and not settled[dataset.test].any():
        notes.append("the law settles on none of the held-out rows, so it is untested. Try another --split")
    return notes
