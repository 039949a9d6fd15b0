"""A saved law or solution on a new table."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from kanphys.arrays import Array, Mask
from kanphys.errors import InputError
from kanphys.estimate.least_squares import BLOCK_ROWS
from kanphys.estimate.uncertainty import coverage_factor
from kanphys.formula.tree import longest_lag
from kanphys.search.sensitivity import Series
from kanphys.tables.recipe import apply
from kanphys.tables.table import Table
from kanphys.tasks.fit.law import Law
from kanphys.tasks.fit.result import VERDICTS, FitResult

if TYPE_CHECKING:
    from kanphys.pde.solution import SolveResult
    from kanphys.tasks.train.result import TrainResult
    from kanphys.walls.layered.solution import WallSolution

LACKING, BEYOND = "lack an input, and have no prediction", "lie beyond the fitted range, and are marked outside"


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

    def columns(self) -> dict[str, Array | Mask]:
        return {"predicted": self.predicted, "low": self.low, "high": self.high, "outside": self.outside}


def predict(
    result: FitResult | TrainResult | SolveResult | WallSolution, table: Table, pick: int | None = None
) -> Prediction:
    """The prediction of `result`, or of formula `pick` of its front, for each row of `table`."""
    if isinstance(result, FitResult):
        return _by_law(result, result.pick(pick), table)
    if pick is not None:
        raise InputError(f"a result of {result.kind} has no front to pick from. Leave out --pick")
    if result.kind == "train":
        return _by_network(result, table)
    from kanphys.tasks.solve.tables import predict_solution

    predicted, outside, warnings = predict_solution(result, table)
    no_band = np.full(table.rows, np.nan)
    warnings += _counted((outside, "lie outside the solved domain"))
    return Prediction(predicted, no_band, no_band, outside, warnings)


def _by_law(result: FitResult, law: Law, table: Table) -> Prediction:
    needed = [name for name in law.variables() if name != result.target]
    tree = law.tree()
    derived = apply(result.recipe, table, needed, lagged=longest_lag(tree) > 0, group=result.options.group, law=tree)
    complete, beyond = np.ones(table.rows, dtype=bool), np.zeros(table.rows, dtype=bool)
    for name, column in derived.values.items():
        beyond |= _beyond(column, *result.ranges[name])
        complete &= np.isfinite(column)

    rows = derived.rows
    series = Series(result.target, {name: column[rows] for name, column in derived.values.items()}, derived.steps)
    predicted, reach = np.full((2, table.rows), np.nan)
    unsettled = np.zeros(table.rows, dtype=bool)
    if len(rows):
        predicted[rows], settled = series.run(law.tree(), (), law.dynamics.settled_share if law.dynamics else 1.0)
        reach[rows], unsettled[rows] = _reach(law, series), ~settled
    undefined = complete & ~np.isfinite(predicted)
    predicted[undefined] = np.nan
    warnings = _counted(
        (~complete, LACKING),
        (undefined, "lie where the formula is undefined"),
        (beyond, BEYOND),
        (unsettled, "follow the start or a gap, where the law starts from the steady state, and are marked outside"),
    )
    outside = beyond | undefined | unsettled
    warnings = [*_cautions(result, law, table), *derived.warnings, *warnings]
    return Prediction(predicted, predicted - reach, predicted + reach, outside, warnings)


def _by_network(result: TrainResult, table: Table) -> Prediction:
    from kanphys.predictor.saving import network_of
    from kanphys.tasks.train.examples import inputs_for

    network, (inputs, derived) = network_of(result.network), inputs_for(result, table)
    complete = np.asarray(np.isfinite(inputs).all(axis=1))
    beyond = np.asarray(_beyond(inputs, *network.box).any(axis=1))
    predicted = np.full(table.rows, np.nan)
    with np.errstate(all="ignore"):
        predicted[complete] = network.predict(inputs[complete])
    counts = _counted((~complete, LACKING), (beyond, BEYOND))
    warnings = [*_other_unit(result, table), *derived.warnings, *counts]
    return Prediction(predicted, predicted - result.band, predicted + result.band, beyond, warnings)


def _beyond(values: Array, low: Array | float, high: Array | float) -> Mask:
    # A change of units must not push the ends of the range outside it.
    slack = 1e-9 * np.maximum(np.abs(low), np.abs(high))
    return (values < low - slack) | (values > high + slack)


def _cautions(result: FitResult, law: Law, table: Table) -> list[str]:
    """What the columns of numbers cannot show: a law that failed its test, and a target in another unit."""
    cautions = []
    if law is result and result.has_failed:
        cautions.append(f"the fit has the verdict {result.verdict}: {VERDICTS[result.verdict]}")
    return cautions + _other_unit(result, table)


def _other_unit(result: FitResult | TrainResult, table: Table) -> list[str]:
    cautions, unit = [], result.units.get(result.target)
    for column in table.columns:
        if unit and column.symbol == result.target and column.with_unit(unit).overridden:
            cautions.append(f'the predictions are in {unit}, as the fit was, unlike the column "{column.header}"')
    return cautions


def _reach(law: Law, series: Series) -> Array:
    """Half the width of the 95 % band: the scatter of the residuals, and the uncertainty of the constants."""
    rows = np.arange(len(series.steps.places))
    if law.sigma is None:
        return np.full(len(rows), np.nan)
    slopes_at = series.slopes(law.named_tree())
    covariance = np.array(law.covariance).reshape(len(law.constants), len(law.constants))
    with np.errstate(all="ignore"):
        blocks = (np.nan_to_num(slopes_at(rows[first : first + BLOCK_ROWS])) for first in rows[::BLOCK_ROWS])
        variance = np.concatenate([np.einsum("rc,rc->r", slopes @ covariance, slopes) for slopes in blocks])
        return coverage_factor(law.dof) * np.hypot(law.sigma, np.sqrt(np.maximum(variance, 0)))


def _counted(*findings: tuple[Mask, str]) -> list[str]:
    return [f"{rows.sum():,} of {len(rows):,} rows {text}" for rows, text in findings if rows.any()]
