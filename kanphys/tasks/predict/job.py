"""A saved law or solution on a new table."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from kanphys.arrays import Array, Mask
from kanphys.dynamics.series import Series
from kanphys.errors import InputError
from kanphys.estimate.verdict import VERDICTS
from kanphys.formula.tree import longest_lag
from kanphys.tables.groupings import grouping_of
from kanphys.tables.recipe import Derived, apply
from kanphys.tables.table import Table
from kanphys.tasks.fit.law import Law
from kanphys.tasks.fit.result import Fit
from kanphys.tasks.predict.bands import Band, band_of, interval_of_total, kept_positive, noise_of

if TYPE_CHECKING:
    from kanphys.pde.solution import SolveResult
    from kanphys.tasks.train.result import TrainResult
    from kanphys.walls.layered.solution import WallSolution

LACKING, BEYOND = "lack an input, and have no prediction", "lie beyond the fitted range, and are marked outside"


@dataclass(frozen=True)
class Totals:
    """Sums over the `rows` that have both values. The `difference` is predicted minus measured: a meter's saving.

    `low` and `high` bound it at 95 %.
    """

    measured: float
    predicted: float
    difference: float
    low: float
    high: float
    rows: int


@dataclass(frozen=True)
class Prediction:
    """One value per row of the table, in the target's unit; NaN where an input is missing.

    95 % of new measurements should lie between `low` and `high`. `outside` marks the rows on which the law
    is not to be trusted: an input is beyond the fitted range, or a dynamic law has not settled yet.
    """

    predicted: Array
    low: Array
    high: Array
    outside: Mask
    warnings: list[str] = field(default_factory=list)
    totals: Totals | None = None

    def columns(self) -> dict[str, Array | Mask]:
        return {"predicted": self.predicted, "low": self.low, "high": self.high, "outside": self.outside}


def predict(
    result: Fit | TrainResult | SolveResult | WallSolution, table: Table, pick: int | None = None
) -> Prediction:
    """The prediction of `result`, or of formula `pick` of its front, for each row of `table`."""
    if isinstance(result, Fit):
        return _by_law(result, result.pick(pick), table)
    if pick is not None:
        raise InputError(f"a result of {result.kind} has no front to pick from. Leave out --pick")
    if result.kind == "train":
        return _by_network(result, table)
    from kanphys.tasks.solve.tables import predict_solution

    return predict_solution(result, table)


def _by_law(result: Fit, law: Law, table: Table) -> Prediction:
    derived = _inputs(result, law, table)
    complete, beyond = np.ones(table.rows, dtype=bool), np.zeros(table.rows, dtype=bool)
    for name, column in derived.values.items():
        beyond |= _beyond(column, *result.ranges[name])
        complete &= np.isfinite(column)
    measured = _measured(result, table)
    whole, parts = _band_on(result, law, table, derived, np.isfinite(measured))
    predicted, low, high = whole.predicted, whole.low, whole.high
    groupless = complete & ~whole.settled & np.isnan(predicted) & bool(law.groups)
    undefined = complete & ~np.isfinite(predicted) & ~groupless
    unsettled = complete & ~whole.settled & ~groupless
    predicted[undefined] = np.nan
    totals = _totals(law, parts, measured, predicted, table)

    # The band covers the rivals too, so it widens where they part.
    for rival in result.rivals if law is result else ():
        with suppress(InputError):  # The table may lack a column that only a rival reads.
            other = _band_on(result, rival, table, _inputs(result, rival, table), np.isfinite(measured))[0]
            shown = np.isfinite(predicted + other.low + other.high) & other.settled
            low, high = (
                np.where(shown, np.minimum(low, other.low), low),
                np.where(shown, np.maximum(high, other.high), high),
            )
    if result.is_positive:
        low = np.where(beyond & (not noise_of(law).relative), low, kept_positive(predicted, low))
    warnings = counted_rows(
        (~complete, LACKING),
        (groupless, "are of no group that the law was fitted to, and have no prediction"),
        (undefined, "lie where the formula is undefined"),
        (beyond, BEYOND),
        (unsettled, "follow the start or a gap, where the law starts from the steady state, and are marked outside"),
    )
    outside = beyond | undefined | unsettled | groupless
    return Prediction(
        predicted, low, high, outside, [*_cautions(result, law, table), *derived.warnings, *warnings], totals
    )


def _inputs(result: Fit, law: Law, table: Table) -> Derived:
    needed, tree = [name for name in law.variables() if name != result.target], law.tree()
    return apply(result.recipe, table, needed, lagged=longest_lag(tree) > 0, group=result.options.group, law=tree)


def _measured(result: Fit, table: Table) -> Array:
    """The target in the law's unit, or NaN if the table lacks it."""
    with suppress(InputError):
        if result.target in result.recipe.columns:
            return apply(result.recipe, table, [result.target]).values[result.target]
    return np.full(table.rows, np.nan)


def _band_on(result: Fit, law: Law, table: Table, derived: Derived, counted: Mask) -> tuple[Band, list[Band]]:
    """The band on all rows of `table`, and on those of each group apart."""
    rows, (predicted, low, high) = derived.rows, np.full((3, table.rows), np.nan)
    parts = [(law, np.arange(len(rows)))]
    if law.groups:
        found = grouping_of(table, table.column(result.options.per or ""), rows)
        parts = [
            (law.of_group(name), np.flatnonzero(found.codes == code))
            for code, name in enumerate(found.names)
            if name in law.groups
        ]
    settled, bands = np.zeros(table.rows, dtype=bool), []
    for own, members in (part for part in parts if len(part[1])):
        at = rows[members]
        steps = derived.steps.for_rows(members) if law.groups else derived.steps
        band = band_of(
            own,
            Series(result.target, {name: column[at] for name, column in derived.values.items()}, steps),
            counted[at],
        )
        predicted[at], low[at], high[at], settled[at] = band.predicted, band.low, band.high, band.settled
        bands.append(band)
    return Band(predicted, low, high, settled), bands


def _totals(law: Law, bands: list[Band], measured: Array, predicted: Array, table: Table) -> Totals | None:
    rows = np.flatnonzero(np.isfinite(measured + predicted))
    if len(rows) == 0:
        return None
    column = table.find(group) if (group := noise_of(law).group) else None
    below, above = interval_of_total(law, bands, table.groups(column)[rows] if column else None)
    was, expected = float(measured[rows].sum()), float(predicted[rows].sum())
    return Totals(was, expected, expected - was, expected - was - below, expected - was + above, len(rows))


def _by_network(result: TrainResult, table: Table) -> Prediction:
    from kanphys.predictor.saving import network_of
    from kanphys.tasks.train.examples import inputs_for

    network, (inputs, derived) = network_of(result.network), inputs_for(result, table)
    complete = np.asarray(np.isfinite(inputs).all(axis=1))
    beyond = np.asarray(_beyond(inputs, *network.box).any(axis=1))
    predicted = np.full(table.rows, np.nan)
    with np.errstate(all="ignore"):
        predicted[complete] = network.predict(inputs[complete])
    counts = counted_rows((~complete, LACKING), (beyond, BEYOND))
    warnings = [*_other_unit(result, table), *derived.warnings, *counts]
    return Prediction(predicted, predicted - result.band, predicted + result.band, beyond, warnings)


def _beyond(values: Array, low: Array | float, high: Array | float) -> Mask:
    # A change of units must not push the ends of the range outside it.
    slack = 1e-9 * np.maximum(np.abs(low), np.abs(high))
    return (values < low - slack) | (values > high + slack)


def _cautions(result: Fit, law: Law, table: Table) -> list[str]:
    """What the columns of numbers cannot show: a law that failed its test, and a target in another unit."""
    cautions = []
    if law is result and result.has_failed:
        cautions.append(f"the fit has the verdict {result.verdict}: {VERDICTS[result.verdict]}")
    return cautions + _other_unit(result, table)


def _other_unit(result: Fit | TrainResult, table: Table) -> list[str]:
    cautions, unit = [], result.units.get(result.target)
    for column in table.columns:
        if unit and column.symbol == result.target and column.with_unit(unit).overridden:
            cautions.append(f'the predictions are in {unit}, as the fit was, unlike the column "{column.header}"')
    return cautions


def counted_rows(*findings: tuple[Mask, str]) -> list[str]:
    """A warning for each finding that holds on some rows."""
    return [f"{rows.sum():,} of {len(rows):,} rows {text}" for rows, text in findings if rows.any()]
