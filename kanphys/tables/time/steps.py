"""The even steps on which a law with lags runs, and where a table's rows lie among them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from kanphys.arrays import Array, Indices, Mask
from kanphys.tables.time.timeline import history, usual_step

# Rows are uneven if more than this share of them, and more than this many, are off the step by over JITTER of it.
UNEVEN_SHARE, UNEVEN_ROWS, JITTER = 0.03, 10, 0.25
# Among uneven rows, a gap is this many times longer than most spacings of the NEARBY rows.
GAP_FACTOR, NEARBY = 5.5, 20
MAX_STEPS_PER_ROW = 6
FEW_HOLES = 2


@dataclass(frozen=True)
class Steps:
    """The inputs' `values` on steps of one `size`. `follows` marks those that continue the step before.

    `places` holds each row's position among the steps. Even rows are steps themselves. `uneven` rows lie between
    them, and the values are interpolated. `reach` counts, for each row, the steps before it that lack no reading.
    Even rows with several short holes have `bridged` steps too, for a law that is too slow to settle between those.
    An input that is a mean over finer readings has their quantiles `within` each row, as (rows, quantiles).
    """

    size: float | None
    values: Mapping[str, Array]
    follows: Mask
    places: Array
    reach: Indices
    uneven: bool = False
    bridged: "Steps | None" = None
    within: Mapping[str, Array] = field(default_factory=dict)

    @property
    def below(self) -> Indices:
        """The last step that is not after each row."""
        return self.places.astype(np.int64)

    def at_rows(self, columns: Array) -> Array:
        """`columns` (steps, ...) as (rows, ...)."""
        if not self.uneven:
            return columns if len(self.places) == len(self.follows) else columns[self.below]
        share = (self.places % 1).reshape(-1, *[1] * (columns.ndim - 1))
        return (1 - share) * columns[self.below] + share * columns[np.ceil(self.places).astype(np.int64)]

    def with_quantiles(self, quantiles: Mapping[str, Array | None], rows: Indices) -> "Steps":
        """These steps, which are those of `rows` of a table, with the `quantiles` within the table's rows."""
        return replace(self, within={name: found[rows] for name, found in quantiles.items() if found is not None})

    def for_rows(self, rows: Indices | Mask) -> "Steps":
        """The same steps with only these `rows`. The others still drive the law."""
        bridged = self.bridged and self.bridged.for_rows(rows)
        within = {name: quantiles[rows] for name, quantiles in self.within.items()}
        return replace(self, places=self.places[rows], reach=self.reach[rows], bridged=bridged, within=within)


def row_steps(values: Mapping[str, Array], follows: Mask, size: float | None = None) -> Steps:
    """Each row as a step."""
    return Steps(size, values, follows, np.arange(len(follows), dtype=float), history(follows))


def spacings_of(times: Array, groups: Array | None) -> Array:
    """The time since the row before, and NaN where a row is the first of its group."""
    spacings = np.diff(times, prepend=np.nan)
    return spacings if groups is None else np.where(np.diff(groups, prepend=np.nan) == 0, spacings, np.nan)


def steps_for(spacings: Array, values: Mapping[str, Array]) -> Steps:
    """The steps that suit rows with these `spacings`. There are none if most rows share their time with another."""
    if 2 * np.sum(spacings > 0) <= np.isfinite(spacings).sum():
        return row_steps(values, np.zeros(len(spacings), dtype=bool))
    usual = usual_step(np.nancumsum(spacings))
    if usual is not None and not is_uneven(spacings, usual, max(UNEVEN_SHARE * len(spacings), UNEVEN_ROWS)):
        bridged = uneven_steps(spacings, values, usual) if is_uneven(spacings, usual, FEW_HOLES) else None
        return replace(even_steps(spacings, values, usual), bridged=bridged)
    return uneven_steps(spacings, values, _size_for(spacings[_joined(spacings)]))


def is_uneven(spacings: Array, size: float, most: float) -> bool:
    """Whether more than `most` rows are off the step `size`, without following a long gap."""
    off = np.abs(spacings / size - 1) > JITTER
    return bool(off.sum() > most and np.sum(off & _joined(spacings)) > most)


def even_steps(spacings: Array, values: Mapping[str, Array], size: float) -> Steps:
    """Each row as a step. Any spacing that is not nearest to one step is a gap."""
    return row_steps(values, np.abs(spacings / size - 1) < 0.5, size)


def uneven_steps(spacings: Array, values: Mapping[str, Array], size: float) -> Steps:
    """Steps of this `size` from the first row of each stretch between gaps, with the values linear between rows."""
    joined = _joined(spacings)
    lengths = np.where(joined, spacings / size, 0.0)
    whole = np.abs(lengths - np.round(lengths)) < 0.02
    elapsed = np.cumsum(np.where(whole & (lengths > 0.5), np.round(lengths), lengths))
    firsts, stretch = np.flatnonzero(~joined), np.cumsum(~joined) - 1
    elapsed = np.round(elapsed - elapsed[firsts][stretch], 6)
    counts = np.ceil(elapsed[np.r_[firsts[1:], len(joined)] - 1]).astype(np.int64) + 1
    starts = np.cumsum(counts) - counts
    places, follows = starts[stretch] + elapsed, np.ones(counts.sum(), dtype=bool)
    follows[starts] = False
    # A stretch's last step may lie beyond its last row, where the next stretch must not pull on it.
    wanted = np.minimum(np.arange(len(follows)), np.repeat(places[np.r_[firsts[1:], len(joined)] - 1], counts))
    between = {name: np.interp(wanted, places, column) for name, column in values.items()}
    # Rows that keep to a step show where a reading is missing. Irregular ones do not.
    hole = (spacings > 1.5 * _nearby(spacings, 0.25)) & (whole.mean() > 0.9)
    reach = places - np.maximum.accumulate(np.where(hole | ~joined, places, 0))
    return Steps(size, between, follows, places, reach.astype(np.int64), uneven=True)


def _joined(spacings: Array) -> Mask:
    return (spacings > 0) & (spacings <= GAP_FACTOR * _nearby(spacings, 0.75))


def _nearby(spacings: Array, quantile: float) -> Array:
    """That `quantile` of the spacings around each one."""
    from scipy.ndimage import percentile_filter

    known = np.where(spacings > 0, spacings, np.median(spacings[spacings > 0]))
    return np.asarray(percentile_filter(known, 100 * quantile, size=min(2 * NEARBY + 1, len(known))))


def _size_for(spacings: Array) -> float:
    """The short step that a logger keeps to, or else a round number near the typical spacing."""
    short, least = np.quantile(spacings, 0.1, method="lower"), spacings.mean() / MAX_STEPS_PER_ROW
    kept_to = spacings[np.abs(spacings / short - 1) < 0.01]
    if len(kept_to) >= len(spacings) / 10 and short >= least:
        return float(kept_to.mean())
    return float(f"{max(np.median(spacings), least):.2g}")
