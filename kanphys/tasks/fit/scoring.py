"""From a formula to a `Law`: named, printed, and scored as printed."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kanphys.arrays import Array, Indices, Mask
from kanphys.dynamics.old_gains import dynamics_of, shows_its_gain
from kanphys.dynamics.recursion import SETTLED_SHARE
from kanphys.dynamics.response import Dynamics, Gain
from kanphys.estimate.length import effective_rows
from kanphys.estimate.uncertainty import Uncertainty, coverage_factor, uncertainty_from
from kanphys.estimate.verdict import EXACT
from kanphys.formula.constant_units import parameter_units
from kanphys.formula.latex import to_latex
from kanphys.formula.parse import parse
from kanphys.formula.text import to_text
from kanphys.formula.tree import Node, complexity, lag, rewrite, substitute, symbol, terms, walk
from kanphys.search.constants import Constants
from kanphys.search.sensitivity import Series
from kanphys.tables.metrics import Metrics, score
from kanphys.tables.prepare import Dataset
from kanphys.tables.time.timeline import history
from kanphys.tasks.fit.law import Constant, Law

# The covariance of a longer table's constants comes from an even sample of this many rows.
SLOPE_ROWS = 20_000


@dataclass(frozen=True)
class Entry:
    """A `formula` to score, and the `start` state of its free run.

    `exact` is the same before rounding, and `covariance` that of its constants, where they are known already.
    It was fitted where only the share `settling` of a start from the steady state is left.
    """

    formula: Node
    exact: Node | None = None
    covariance: Array | None = None
    start: Sequence[float] = ()
    settling: float = SETTLED_SHARE


@dataclass(frozen=True)
class Scored:
    """A `law`, its prediction for every row, and its metrics. Only `settled` rows are scored."""

    law: Law
    predicted: Array
    settled: Mask
    train: Metrics
    test: Metrics


def series_of(dataset: Dataset) -> Series:
    return Series(dataset.target, dataset.values, dataset.steps)


def with_features_expanded(formula: Node, features: Mapping[str, Node]) -> Node:
    """`formula` in the table's own names. The lag of a feature becomes the lags of its columns."""

    def delay(node: Node) -> Node:
        if node.op != "lag" or node.args[0].op == "symbol":
            return node
        return earlier(node.args[0], int(node.value))

    def earlier(node: Node, steps: int) -> Node:
        if node.op in ("symbol", "lag"):
            return lag((node.args[0] if node.args else node).name, steps + int(node.value))
        return replace(node, args=tuple(earlier(arg, steps) for arg in node.args))

    return rewrite(substitute(formula, features), delay) if features else formula


def scored(entry: Entry, dataset: Dataset, rows: Indices) -> Scored:
    """The law of `entry`, whose constants were fitted to `rows`."""
    series, measured = series_of(dataset), dataset.values[dataset.target]
    named = _with_names(entry.formula, dataset)
    text = to_text(rewrite(named, lambda node: replace(node, name="") if node.op == "constant" else node))
    printed = parse(text)
    predicted, settled = series.run(printed, entry.start)
    if entry.settling < SETTLED_SHARE:
        calm = series.run(printed, entry.start, max(entry.settling, EXACT / 2))[1]
        settled = calm if 2 * calm[dataset.test].sum() >= settled[dataset.test].sum() else settled
    rows, held_out = rows[settled[rows]], dataset.test[settled[dataset.test]]
    train, test = (score(measured[each], predicted[each]) for each in (rows, held_out))

    spread = _uncertainty(replace(entry, formula=named), dataset, rows, predicted[rows] - measured[rows])
    law = Law(
        formula=text,
        latex=to_latex(printed),
        complexity=complexity(printed),
        terms=len(terms(printed)),
        r2=test.r2,
        r2_train=train.r2,
        constants=_constants(named, spread, dataset),
        template=to_text(template_of(named)),
        covariance=spread.covariance.tolist(),
        sigma=spread.sigma,
        dof=spread.dof,
        dynamics=_dynamics(replace(entry, formula=named), spread, dataset, train),
    )
    return Scored(law, predicted, settled, train, test)


def _dynamics(entry: Entry, spread: Uncertainty, dataset: Dataset, train: Metrics) -> Dynamics | None:
    steps = dataset.steps
    dynamics = dynamics_of(entry.formula, spread, dataset.target, dataset.units, dataset.step_seconds, entry.start)
    if dynamics is None:
        return None
    if train.r2 is not None:
        # What is left of a start must hide in the law's band, however narrow that is.
        dynamics.settled_share = float(np.clip(math.sqrt(1 - train.r2), EXACT / 2, SETTLED_SHARE))
    for name, gain in dynamics.gains.items():
        if not shows_its_gain(steps.values[name], history(steps.follows)):
            dynamics.gains[name] = Gain(value=gain.value, unit=gain.unit)
    return dynamics


def _uncertainty(entry: Entry, dataset: Dataset, rows: Indices, errors: Array) -> Uncertainty:
    """Of the constants as printed, which leave these `errors` on `rows`."""
    series, measured = series_of(dataset), dataset.values[dataset.target][rows]
    sample, exact = rows[:: 1 + len(rows) // SLOPE_ROWS], entry.exact
    with np.errstate(all="ignore"):
        printed_error = float(np.sqrt(errors @ errors / len(rows)))
    if exact is None and not entry.start and len(rows) and printed_error <= EXACT * np.std(measured):
        exact = series.refit(entry.formula, sample)[0]
    if exact is not None:
        errors = series.run(exact, entry.start)[0][rows] - measured
    if entry.covariance is not None and np.isfinite(entry.covariance).all() and math.isfinite(printed_error):
        count = len(entry.covariance)
        sigma = float(np.sqrt(errors @ errors / max(len(rows) - count, 1)))
        stderr, dof = np.sqrt(np.abs(np.diag(entry.covariance))), max(effective_rows(errors) - count, 1.0)
        spread = Uncertainty(entry.covariance, stderr, sigma, dof)
    else:
        slopes = series.slopes(exact or entry.formula, entry.start)(sample)
        spread = uncertainty_from(errors, slopes, independent=dataset.timeline is None)
    # On exact data the last printed digit is the largest error there is.
    rounding = np.abs(Constants(entry.formula).values - Constants(exact or entry.formula).values)
    return replace(spread, stderr=np.maximum(spread.stderr, rounding), sigma=max(spread.sigma, printed_error))


def template_of(named: Node) -> Node:
    """A formula with a symbol in the place of each named constant."""
    return rewrite(named, lambda node: symbol(node.name) if node.op == "constant" else node)


def _with_names(formula: Node, dataset: Dataset) -> Node:
    """`formula` with its nameless constants called c1, c2, ..., passing over the names of columns."""
    free = (name for number in itertools.count(1) if (name := f"c{number}") not in dataset.values)
    return rewrite(formula, lambda node: replace(node, name=node.name or next(free)) if node.op == "constant" else node)


def _constants(named: Node, spread: Uncertainty, dataset: Dataset) -> list[Constant]:
    names = dict.fromkeys(node.name for node in walk(named) if node.op == "constant")
    values = dict(zip(names, Constants(named).values.tolist(), strict=True))
    units = parameter_units(template_of(named), values, dataset.units, dataset.units.get(dataset.target))
    reach = coverage_factor(spread.dof)
    return [
        Constant(
            name=name,
            value=value,
            stderr=error,
            unit=units[name],
            low=value - reach * error,
            high=value + reach * error,
        )
        for (name, value), error in zip(values.items(), spread.stderr.tolist(), strict=True)
    ]
