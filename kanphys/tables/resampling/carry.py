"""A table's columns carried over to other stretches of time: averaged, summed, or interpolated."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from kanphys.arrays import Array, Indices
from kanphys.errors import InputError
from kanphys.formula.units import describe
from kanphys.tables.resampling.natures import (
    UNCLEAR,
    amount_of_rate,
    increases,
    is_held,
    label,
    may_be_a_rate,
    nature_of,
)
from kanphys.tables.resampling.series import UNQUESTIONED, Series
from kanphys.tables.resampling.spans import GAP_STEPS, SUM_COVERAGE, Overlaps, Spans, Within, overlaps, until_next
from kanphys.tables.table import Column, Table
from kanphys.tables.time.timeline import HOUR

# A column, and its cells for the table's frame.
Carried = tuple[Column, Any]
# From one value for each row of the series to one for each target.
Mean = Callable[[Array], Array]

# A sum that lacks less than this share of its period lacks only a logger's jitter.
_JITTER = 1e-3


@dataclass(frozen=True)
class Carrier:
    """Carries the columns of `table` from each of its `series` to that one's `targets`. Those in `sums` are summed."""

    table: Table
    time: Column
    series: list[Series]
    targets: list[Spans]
    sums: Collection[str]
    _overlaps: dict[tuple[bool, float], Overlaps] = field(default_factory=dict)

    @property
    def columns(self) -> list[Column]:
        """Those that keep a meaning at other times."""
        kinds = ("number", "text", "empty")
        return [column for column in self.table.columns if column is not self.time and column.cells.kind in kinds]

    @cached_property
    def rows(self) -> Indices:
        return np.concatenate([series.rows for series in self.series])

    def shared(self, column: Column) -> Overlaps:
        """The time that the values of `column` share with the targets."""
        key = is_held(column, self.time), _offset(column, self.series[0])
        if key not in self._overlaps:
            self._overlaps[key] = overlaps(zip(self._spans(column), self.targets, strict=True))
        return self._overlaps[key]

    def nature(self, column: Column) -> str:
        return nature_of(column, [series.rows for series in self.series], summed=column.symbol in self.sums)

    def carried(self, column: Column, mean: Mean | None = None) -> Carried:
        """`column` at the targets: its sum, or else its `mean`, which by default is that over their time."""
        if column.symbol in self.sums:
            return self._summed(column)
        if column.cells.kind == "text":
            return _same_text(self.table, column, self.rows, mean or self.shared(column).mean)
        nature, values, within = self.nature(column), self._values(column), None
        if nature == "direction":
            means = _mean_direction(values, column.unit, mean or self.shared(column).mean)
        elif mean:
            means = mean(values)
        else:
            shared = self.shared(column)
            means = shared.mean(values)
            if len(shared.row) > GAP_STEPS * np.isfinite(means).sum():
                within = Within(shared, values, np.arange(len(means)))
        return self._with(column, nature, means, within=within), means

    def _spans(self, column: Column) -> list[Spans]:
        if is_held(column, self.time):
            return [until_next(series.times, series.spans.ends[-1]) for series in self.series]
        return [series.spans.moved(_offset(column, series)) for series in self.series]

    def _values(self, column: Column) -> Array:
        """Where several columns are held, an empty cell means that only another one changed."""
        if not is_held(column, self.time) or sum(other.is_numeric for other in self.columns) < 2:
            return column.values[self.rows]
        written = (self.table.text(column) != "").to_numpy(bool)
        latest = (np.maximum.accumulate(written[one.rows] * np.arange(len(one.rows))) for one in self.series)
        return np.concatenate([column.values[one.rows[at]] for one, at in zip(self.series, latest, strict=True)])

    def _summed(self, column: Column) -> Carried:
        unit, place = self.table.unit_of(column), f'{self.table.source}, column "{column.header}",'
        nature = self.nature(column) if column.is_numeric else "text"
        if nature in ("text", "direction", "reading") or (unit and describe(unit).offset):
            raise InputError(f"{place} holds no amounts to add up. Leave it out of --sum")
        if nature == UNCLEAR:
            raise InputError(
                f"{place} mostly rises, so it may be a meter's register or the amounts of each row. "
                f'Give --treat "{column.symbol}=register" or "{column.symbol}=amount"'
            )
        # Hourly values of a power add up to its energy as they are.
        is_hourly = unit is None and all(series.spans.step == HOUR for series in self.series)
        is_open = nature == "amount" and column.nature is None and self.time.nature != UNQUESTIONED
        if is_open and not is_hourly and may_be_a_rate(column):
            raise InputError(
                f"{place} may be a rate, which is summed over time, or the amount of each row. "
                f'Give its unit, as in --unit "{column.symbol}=kW", or --treat "{column.symbol}=amount"'
            )
        notes = [column.cells.note] if column.cells.note else []
        if nature == "register":
            shared, amounts = self._increases(column, notes)
        else:
            shared, amounts = self.shared(column), self._values(column)
        if nature == "rate" or (nature == "amount" and is_held(column, self.time)):
            if not (integral := amount_of_rate(unit)):
                raise InputError(
                    f'{place} is summed over time, which needs a rate\'s unit: --unit "{column.symbol}=kW"'
                )
            new_unit, seconds = integral
            amounts = amounts * np.concatenate([spans.lengths for spans in self._spans(column)]) / seconds
            header = column.header if column.header == column.name else f"{column.name} [{new_unit}]"
            column = replace(column, unit=new_unit, header=header, former=column.header)
            notes.append(f"was a rate in {unit}, and is summed over time to {new_unit}")
        coverage, totals = shared.known(amounts).coverage, shared.total(amounts)
        if filled := int(np.sum((coverage >= SUM_COVERAGE) & (coverage < 1 - _JITTER))):
            notes.append(f"has short gaps in {filled:,} of its sums, which were made up at the rate of the rest")
        return self._with(column, nature, totals, note="; it ".join(notes) or None), totals

    def _increases(self, column: Column, notes: list[str]) -> tuple[Overlaps, Array]:
        """A register's increases. That over a gap counts only for a target in which the whole gap lies."""
        found = [increases(series.times, column.values[series.rows]) for series in self.series]
        spans, gaps = [], []
        for one, series in zip(found, self.series, strict=True):
            # A reading lies at the edge of its row's span, which may have been moved to a round time.
            edges = series.spans.ends if series.closing else series.spans.starts
            rows = np.searchsorted(series.times, one.times)
            spans.append(Spans(edges[rows[:-1]], edges[rows[1:]]))
            own = series.spans.lengths[rows[1:] if series.closing else rows[:-1]]
            gaps.append((spans[-1].lengths > GAP_STEPS * own) & (not is_held(column, self.time)))
        shared = overlaps(zip(spans, self.targets, strict=True))
        amounts = np.concatenate([one.amounts for one in found])
        is_spread = (np.concatenate(gaps) & (amounts != 0))[shared.row] & (shared.share < 1)
        counts = {"resets": sum(one.resets for one in found), "dropouts": sum(one.dropouts for one in found)}
        faults = ", ".join(f"{name}: {count:,}" for name, count in counts.items() if count)
        notes.append("is a meter's register, so its increases were summed" + (f" ({faults})" if faults else ""))
        return shared.only(~is_spread), amounts

    def _with(self, column: Column, nature: str, values: Array, **changes: Any) -> Column:
        cells = replace(column.cells, values=values, covers=None, shift=0.0, **changes)
        return replace(column, cells=cells, nature=label(nature, column, self.time))


def _offset(column: Column, series: Series) -> float:
    """How much later [s] than its row's span the values of `column` lie, where a format sets them apart."""
    if column.cells.covers in (None, "instant"):
        return 0.0
    step = series.spans.step
    return column.cells.centre(step) - (-step / 2 if series.closing else step / 2)


def _same_text(table: Table, column: Column, rows: Indices, mean: Mean) -> Carried:
    """The text where it is the same throughout, and elsewhere none."""
    codes, texts = pd.factorize(table.text(column).iloc[rows])
    code, square = mean(codes.astype(float)), mean(codes.astype(float) ** 2)
    cells = np.append(texts.to_numpy(object), "")[np.where(square == code**2, code, -1).astype(np.int64)]
    return column.with_cells(values=np.full(len(cells), np.nan)), cells


def _mean_direction(angles: Array, unit: str | None, mean: Mean) -> Array:
    """The direction of the mean unit vector, from 0 to a full turn, or about 0 if some `angles` are negative."""
    turn = 2 * np.pi if unit == "rad" else 360.0
    radians = np.where(angles > 360, np.nan, angles) * (2 * np.pi / turn)
    means = np.round(np.arctan2(mean(np.sin(radians)), mean(np.cos(radians))) * turn / (2 * np.pi), 9) % turn
    return np.where(means > turn / 2, means - turn, means) if np.any(angles < 0) else means
