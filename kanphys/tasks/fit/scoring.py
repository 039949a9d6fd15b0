"""From a formula to a `Law`: named, with the uncertainty of its constants, and scored as printed."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kanphys.arrays import Array, Indices, Mask, rms
from kanphys.dynamics.gains import response_of
from kanphys.dynamics.series import SeriesLaw
from kanphys.estimate.candidate import Candidate, Interval
from kanphys.estimate.noise import MAX_OUTLIER_SHARE
from kanphys.estimate.verdict import EXACT
from kanphys.formula.constant_units import parameter_units
from kanphys.formula.latex import to_latex
from kanphys.formula.parse import parse
from kanphys.formula.text import to_text
from kanphys.formula.tree import Node, complexity, rewrite, symbol, terms, walk
from kanphys.tables.metrics import Metrics, score
from kanphys.tables.prepare import Dataset
from kanphys.tasks.fit.choice import Entry
from kanphys.tasks.fit.law import Constant, Law
from kanphys.tasks.fit.regression import Fitted, Regression, some_of, with_features_expanded
from kanphys.tasks.fit.series import run_for_scoring

# Beyond this condition number a covariance no longer gives a band in double precision, and its root is saved too.
ILL_CONDITIONED = 1e10
# The rise in χ² that bounds the 95 % interval of a jump's place (Hansen, Econometrica 68, 2000).
JUMP_CHI2 = 7.35


@dataclass(frozen=True)
class Scored:
    """A `law`, its `fit` to some `rows`, its prediction for every row, and its metrics on the `settled` ones.

    The `held_out` rows were predicted as `unseen` without being fitted.
    """

    law: Law
    fit: Fitted
    rows: Indices
    predicted: Array
    settled: Mask
    held_out: Indices
    unseen: Array
    train: Metrics
    test: Metrics

    @property
    def outliers(self) -> Indices:
        return self.rows[self.fit.outliers]


def scored(entry: Entry, regression: Regression, rows: Indices, most: int | None = None) -> Scored:
    """The law of `entry`, whose constants were fitted to `rows`, or to at `most` so many of them."""
    dataset = regression.dataset
    named = with_names(with_features_expanded(entry.law.formula, dataset.features), dataset)
    printed = replace(entry.law, formula=named)
    predicted, settled = run_for_scoring(printed, regression)
    rows = rows[settled[rows]]
    fitted_rows = some_of(rows, most or len(rows))
    with np.errstate(all="ignore"):
        error = rms((regression.measured - predicted)[fitted_rows])
    if entry.unrounded:
        unrounded = replace(entry.unrounded, formula=with_features_expanded(entry.unrounded.formula, dataset.features))
        fit = regression.fit(
            printed.at(replace(unrounded, formula=with_names(unrounded.formula, dataset)).values), fitted_rows, 0
        )
    else:
        # On exact data all that is left over is the rounding, which is no noise.
        fit = regression.fit(printed, fitted_rows, 3 if error <= EXACT * np.std(regression.measured[rows]) else 0)
    result = scored_fit(
        printed, fit, regression, fitted_rows, np.setdiff1d(rows, fitted_rows), predicted, settled, entry
    )
    dynamics = response_of(printed, fit, regression.series, fitted_rows, dataset.units, dataset.step_seconds)
    return replace(result, law=result.law.model_copy(update={"dynamics": dynamics}))


def scored_fit(
    printed: SeriesLaw,
    fit: Candidate,
    regression: Regression,
    rows: Indices,
    more_rows: Indices,
    predicted: Array,
    settled: Mask,
    entry: Entry,
) -> Scored:
    """The first parameters of `fit` are the constants of the `printed` law. `more_rows` were not needed to fit it."""
    dataset, measured = regression.dataset, regression.measured
    held_out = dataset.test[settled[dataset.test]]
    unseen = predicted[held_out]
    if dataset.split_method == "cross-validation":
        held_out, unseen = rows, fit.left_out
    kept = np.r_[rows[~fit.outliers], more_rows[~far_off(fit, measured[more_rows], predicted[more_rows])]]
    train, test = score(measured[kept], predicted[kept], fit.rank), score(measured[held_out], unseen)

    constants = _constants(printed.formula, fit, dataset, entry)
    count, text = len(constants), to_text(rewrite(printed.formula, _nameless))
    covariance, tree = fit.covariance[:count, :count], parse(text)
    sigma = (
        math.inf
        if train.rmse is None or not fit.dof
        else train.rmse * math.sqrt(len(kept) / max(len(kept) - fit.rank, 1))
    )
    noise = fit.noise if math.isfinite(sigma) else None
    if noise and len(more_rows):
        noise = replace(noise, memory=noise.memory * (1 + len(more_rows) / len(rows)))
    if noise and rms(fit.residuals) < sigma / 2:
        noise = (
            replace(noise, absolute=sigma)
            if noise.kind == "constant"
            else replace(noise, relative=max(noise.relative, EXACT))
        )
    law = Law(
        formula=text,
        latex=to_latex(tree),
        complexity=complexity(tree),
        terms=len(terms(tree)),
        r2=test.r2,
        r2_train=train.r2,
        constants=constants,
        template=to_text(template_of(printed.formula)),
        covariance=covariance.tolist(),
        covariance_root=fit.root[:, :count].tolist() if _is_ill_conditioned(fit.root[:, :count]) else None,
        sigma=sigma,
        dof=fit.dof,
        noise=noise,
    )
    return Scored(law, fit, rows, predicted, settled, held_out, unseen, train, test)


def far_off(fit: Fitted, measured: Array, predicted: Array) -> Mask:
    """Among rows that `fit` has not seen, those like its outliers. If they are far commoner, the law fails."""
    share = float(fit.outliers.mean())
    with np.errstate(all="ignore"):
        errors = np.abs(measured - predicted)
        far = errors > 1.5 * np.abs(fit.standardised).max(initial=0) * fit.scatter.noise.scale(predicted)
    far &= errors > EXACT * np.maximum(np.abs(measured) * fit.observations.is_wide, fit.observations.magnitude.min())
    most = min(3 * share * len(far) + 3, MAX_OUTLIER_SHARE * len(far) + 2)
    return far & (share > 0 and far.sum() <= most)


def template_of(named: Node) -> Node:
    """A formula with a symbol in the place of each named constant."""
    return rewrite(named, lambda node: symbol(node.name) if node.op == "constant" else node)


def with_names(formula: Node, dataset: Dataset) -> Node:
    """`formula` with its constants called c1, c2, ..., unless they have a symbol for a name. Tied ones share theirs."""
    taken = {*dataset.values, *(node.name for node in walk(formula))}
    free = (name for number in itertools.count(1) if (name := f"c{number}") not in taken)
    tied: dict[str, str] = {}

    def named(node: Node) -> Node:
        if node.op != "constant" or node.name.isidentifier():
            return node
        name = tied.get(node.name) or next(free)
        if node.name:
            tied[node.name] = name
        return replace(node, name=name)

    return rewrite(formula, named)


def constant_of(name: str, value: float, interval: Interval, unit: str | None) -> Constant:
    """With the `interval` moved to the `value` as printed."""
    low, high = (end + value - interval.value for end in (interval.low, interval.high))
    return Constant(name=name, value=value, stderr=interval.stderr, unit=unit, low=low, high=high)


def _nameless(node: Node) -> Node:
    return replace(node, name="") if node.op == "constant" else node


def _constants(named: Node, fit: Fitted, dataset: Dataset, entry: Entry) -> list[Constant]:
    values = {node.name: node.value for node in walk(named) if node.op == "constant"}
    units = entry.units or parameter_units(template_of(named), values, dataset.units, dataset.units.get(dataset.target))
    shifts: Sequence[Array] = list((entry.shifts or {}).values())
    constants = []
    for index, (name, value) in enumerate(values.items()):
        # On exact data the last printed digit is the largest error there is.
        stderr = max(math.hypot(fit.stderr[index], *(shift[index] for shift in shifts)), abs(value - fit.values[index]))
        interval = Interval.around(value, stderr, fit.dof)
        if fit.is_defined and not fit.jacobian[:, index].any():
            interval = between_rows(fit, index, value)
        constants.append(constant_of(name, value, interval, units[name]))
    return constants


def between_rows(fit: Candidate, index: int, value: float) -> Interval:
    """The interval of a constant that moves no prediction until a row changes sides, as a jump's place does."""
    limit = float(fit.standardised @ fit.standardised) + JUMP_CHI2 * fit.misfit[0] ** 2

    def fits(shift: float) -> bool:
        predicted = fit.proposal.model(np.where(np.arange(len(fit.values)) == index, value + shift, fit.values))[0]
        errors = ((fit.observations.measured - predicted) / fit.scatter.scale)[~fit.outliers]
        with np.errstate(over="ignore"):
            return bool(errors @ errors <= limit)

    def end(direction: float) -> float:
        inside, outside = 0.0, direction * 1e-6 * (abs(value) or 1.0)
        while fits(outside):
            inside, outside = outside, 4 * outside
            if abs(outside) > 1e3 * (abs(value) or 1.0):
                return direction * math.inf
        for _ in range(8):
            middle = (inside + outside) / 2
            inside, outside = (middle, outside) if fits(middle) else (inside, middle)
        return value + outside

    low, high = end(-1.0), end(1.0)
    return Interval(value, (high - low) / math.sqrt(12), low, high)


def _is_ill_conditioned(root: Array) -> bool:
    norms = np.linalg.norm(root, axis=0)
    strengths = np.linalg.svd(root[:, norms > 0] / norms[norms > 0], compute_uv=False) if norms.any() else np.ones(1)
    return bool(strengths[0] ** 2 > ILL_CONDITIONED * strengths[-1] ** 2)
