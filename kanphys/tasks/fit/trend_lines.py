"""The trend lines that anyone tries first: planes, power laws, logarithms, exponentials and parabolas.

They are few, so each costs little more than saying which inputs it holds. A searched formula has to beat them.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import combinations

import numpy as np

from kanphys.arrays import Array, Indices, rms
from kanphys.estimate.baselines import linear, plane
from kanphys.estimate.costs import CONSTANT_COST, SYMBOL_COST, formula_cost
from kanphys.estimate.verdict import SPARE_POINTS
from kanphys.formula.tree import Node, call, constant, number, rewrite, symbol, total
from kanphys.search.outcome import Proposed
from kanphys.tasks.fit.regression import Regression

# Every subset of up to so many inputs is tried. Of more, each alone and all together.
SUBSET_INPUTS = 4
# What each kind costs beyond a plane [nats].
POWER_COST, LOGARITHM_COST, EXPONENTIAL_COST = 1.0, 2.0, 4.0
# A parabola imitates any gentle bend, so it comes after the forms that have a meaning, a valley of two lines included.
PARABOLA_COST = 10.5
# The rates that are tried for an exponential, per range of its input. A slower one is a parabola.
RATES = np.geomspace(0.5, 50, 15)


def trend_lines(regression: Regression, rows: Indices, names: Sequence[str]) -> Iterator[Proposed]:
    measured = regression.measured[rows]
    columns = {name: column for name in names if np.ptp(column := regression.dataset.values[name][rows])}
    sizes = range(1, len(columns) + 1) if len(columns) <= SUBSET_INPUTS else (1, len(columns))
    for size in (size for size in sizes if size + SPARE_POINTS <= len(rows)):
        for subset in combinations(columns, size):
            for formula, cost in _kinds({name: columns[name] for name in subset}, measured):
                # What is implausible in its constants, such as a power of 20.
                surcharge = formula_cost(formula) - formula_cost(rewrite(formula, _as_one))
                yield Proposed(formula, CONSTANT_COST + SYMBOL_COST * size + cost + surcharge)


def _kinds(columns: dict[str, Array], measured: Array) -> Iterator[tuple[Node, float]]:
    inputs, values = [symbol(name) for name in columns], np.array(list(columns.values()))
    yield _combination(inputs, values, measured), 0.0
    if values.min() > 0 and measured.min() > 0:
        level, powers = plane(np.log(values).T, np.log(measured))
        factors = (base ** constant(power) for base, power in zip(inputs, powers, strict=True))
        yield reduce(Node.__mul__, factors, constant(np.exp(np.clip(level, -300, 300)))), POWER_COST
    if len(inputs) == 1 and values.min() > 0:
        yield _combination([call("log", inputs[0])], np.log(values), measured), LOGARITHM_COST
    if len(inputs) == 1 and len(measured) > 2 * SPARE_POINTS:
        # A decay that begins far from 0 counts from its own start, or its amplitude would be astronomical.
        start = values.min() if abs(values.min()) > np.ptp(values) else 0.0
        start = round(float(start), 2 - int(np.floor(np.log10(np.ptp(values)))))
        rate = min(RATES / np.ptp(values), key=lambda rate: _unexplained(np.exp(-rate * (values - start)), measured))
        since = inputs[0] - number(start) if start else inputs[0]
        decay = call("exp", constant(-rate) * since)
        yield _combination([decay], np.exp(-rate * (values - start)), measured), EXPONENTIAL_COST
        if not start and np.abs(values).max() < 1e75:
            yield (
                _combination([inputs[0], inputs[0] ** number(2)], np.vstack([values, values**2]), measured),
                PARABOLA_COST,
            )


def _combination(parts: list[Node], values: Array, measured: Array) -> Node:
    intercept, coefficients = plane(values.T, measured)
    return total([constant(intercept), *map(Node.__mul__, map(constant, coefficients), parts)])


def _unexplained(values: Array, measured: Array) -> float:
    return rms(measured - linear(values.T, measured, values.T))


def _as_one(node: Node) -> Node:
    return constant(1) if node.op == "constant" else node
