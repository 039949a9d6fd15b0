"""A data set in the terms of the estimation core: its rows as observations, and a law as a proposal."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kanphys.arrays import Array, Indices, rms
from kanphys.dynamics.series import Series, SeriesLaw
from kanphys.estimate.candidate import Candidate, Treatment, estimate
from kanphys.estimate.costs import formula_cost
from kanphys.estimate.model import Model, Observations, Proposal, by_differences, without_zeros
from kanphys.formula.evaluate import evaluate
from kanphys.formula.tree import Node, complexity, lag, longest_lag, rewrite, substitute, symbol, symbols
from kanphys.tables.groupings import MAX_GROUPINGS
from kanphys.tables.prepare import Dataset
from kanphys.tables.resampling.natures import amount_of_rate, is_amount

Fitted = Candidate[SeriesLaw]

# The target's own noise and the constants settle each other within so many rounds.
INPUT_ROUNDS = 8
# An input's effect is taken over this share of its standard deviation.
NUDGE = 0.01
# An input is one of settings if it has at least so many, each with so many rows on average, among the first so many.
FEWEST_LEVELS, ROWS_PER_LEVEL, LEVEL_ROWS = 5, 6, 50_000


@dataclass(frozen=True)
class InputErrors:
    """Each row's standard deviation of the `inputs`, the target's `own`, and their `effective` sum."""

    inputs: Mapping[str, Array]
    own: Array
    effective: Array


@dataclass(frozen=True)
class Regression:
    dataset: Dataset
    treatment: Treatment = "infer"
    input_errors: InputErrors | None = None

    @cached_property
    def series(self) -> Series:
        return Series(self.dataset.target, self.dataset.values, self.dataset.steps)

    @property
    def measured(self) -> Array:
        return self.dataset.values[self.dataset.target]

    @cached_property
    def _groupings(self) -> dict[str, Indices]:
        """Rows at one setting of an input share what the law misses there, as the runs of one specimen do."""
        dataset, levels = self.dataset, {}
        for name in () if dataset.timeline else dataset.inputs:
            column = dataset.values[name]
            if FEWEST_LEVELS <= len(np.unique(column[:LEVEL_ROWS])) <= min(len(column), LEVEL_ROWS) / ROWS_PER_LEVEL:
                levels[name] = np.unique(column, return_inverse=True)[1]
        return dataset.groupings | dict(sorted(levels.items(), key=lambda pair: -pair[1].max())[:MAX_GROUPINGS])

    def keeping_all_rows(self) -> "Regression":
        return replace(self, treatment="plain" if self.treatment == "plain" else "keep")

    def observations(self, rows: Indices) -> Observations:
        dataset = self.dataset
        stated = dataset.sigma.get(dataset.target)
        sigma, share = (stated.absolute, stated.share) if stated else (None, 0.0)
        if self.input_errors:
            sigma, share = self.input_errors.effective, 0.0
        inputs = {name: column for name, column in dataset.values.items() if name != dataset.target}
        unit, strata = dataset.units.get(dataset.target), dataset.per.codes if dataset.per else None
        is_metered = is_amount(unit) or amount_of_rate(unit) is not None
        is_series = dataset.timeline is not None
        whole = Observations(
            self.measured, inputs, is_series, self._groupings, sigma, share, is_metered=is_metered, strata=strata
        )
        return whole.at(rows)

    def proposal(
        self, law: SeriesLaw, rows: Indices, cost: float | None = None, bounds: tuple[Array, Array] | None = None
    ) -> Proposal[SeriesLaw]:
        model, start = self.series.model(law, rows)
        if self.input_errors and not longest_lag(law.formula):
            model = self._orthogonal(law, rows, self.input_errors)
        cost = formula_cost(law.formula) if cost is None else cost
        return Proposal(law, model, start, cost, complexity(law.formula), tuple(symbols(law.formula)), bounds)

    def fit(self, law: SeriesLaw, rows: Indices, steps: int = 50, bounds: tuple[Array, Array] | None = None) -> Fitted:
        return estimate(self.proposal(law, rows, bounds=bounds), self.observations(rows), self.treatment, steps)

    def with_input_errors(self, law: SeriesLaw, rows: Indices) -> "Regression":
        """Ready for the stated errors of the inputs, with a `law` that fits `rows` about as well as any.

        Unless it is stated too, the target's own noise is what the inputs' errors leave unexplained (Fuller, 1987).
        """
        dataset, regression = self.dataset, self
        if not set(dataset.sigma) - {dataset.target} or longest_lag(law.formula):
            return self
        inputs = {
            name: sigma.at(dataset.values[name]) for name, sigma in dataset.sigma.items() if name != dataset.target
        }
        for _ in range(INPUT_ROUNDS):
            predicted = self.series.run(law)[0]
            effects = self._effects(law.formula, dataset.values, inputs)
            passed_on, residuals = _in_quadrature(effects, dataset.rows), self.measured - predicted
            if stated := dataset.sigma.get(dataset.target):
                own = without_zeros(stated.at(predicted))
            else:
                own = np.full(dataset.rows, _unexplained(residuals[rows], passed_on[rows]))
            effective = np.hypot(own, passed_on)
            regression = replace(self, input_errors=InputErrors(inputs, own, effective))
            law = law_of(regression.fit(law, rows))
            # A share is one of the true input, which the target helps to place. Else low readings would weigh more.
            true = {
                name: dataset.values[name] + inputs[name] * effects[name] * residuals / effective**2 for name in inputs
            }
            inputs = {name: dataset.sigma[name].at(np.nan_to_num(true[name])) for name in inputs}
        return regression

    def _orthogonal(self, law: SeriesLaw, rows: Indices, errors: InputErrors) -> Model:
        """Each residual over its effective variance, which moves with the constants (Orear, Am. J. Phys. 50, 1982).

        That undoes the flattening of a slope by errors in its input.
        """
        columns = {name: column[rows] for name, column in self.dataset.values.items()}
        sigmas = {name: sigma[rows] for name, sigma in errors.inputs.items()}

        def predict(values: Array) -> Array:
            formula, measured = law.at(values).formula, columns[self.dataset.target]
            scale = np.hypot(errors.own[rows], _in_quadrature(self._effects(formula, columns, sigmas), len(rows)))
            return measured - (measured - evaluate(formula, columns)) * errors.effective[rows] / scale

        return by_differences(predict)

    def _effects(self, formula: Node, columns: Mapping[str, Array], sigmas: Mapping[str, Array]) -> dict[str, Array]:
        """The change of `formula` with one standard deviation of each input, be it a feature or a part of one."""
        features = self.dataset.features
        expanded, effects = with_features_expanded(formula, features), {}
        for name, sigma in sigmas.items():
            read = _folded(expanded, name, features[name]) if name in features else expanded
            above, below = (evaluate(read, {**columns, name: columns[name] + step * sigma}) for step in (NUDGE, -NUDGE))
            effects[name] = np.nan_to_num((above - below) / (2 * NUDGE))
        return effects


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


def law_of(candidate: Fitted) -> SeriesLaw:
    return candidate.form.at(candidate.values)


def some_of(rows: Indices, most: int, seed: int = 0) -> Indices:
    """At most `most` of the `rows`, drawn at random and kept in their order."""
    return rows if len(rows) <= most else np.sort(np.random.default_rng(seed).choice(rows, most, replace=False))


def _folded(formula: Node, name: str, feature: Node) -> Node:
    return rewrite(formula, lambda node: symbol(name) if node == feature else node)


def _in_quadrature(effects: Mapping[str, Array], rows: int) -> Array:
    return np.sqrt(sum((effect**2 for effect in effects.values()), np.zeros(rows)))


def _unexplained(residuals: Array, passed_on: Array) -> float:
    """The standard deviation that, added to what is `passed_on`, brings χ² to 1 a row."""
    trials = rms(residuals) * np.geomspace(1e-3, 1, 400)
    rows = some_of(np.arange(len(residuals)), 5000)
    chi2 = np.mean(residuals[rows] ** 2 / (trials[:, None] ** 2 + passed_on[rows] ** 2), axis=1)
    return float(np.interp(-1.0, -chi2, trials))
