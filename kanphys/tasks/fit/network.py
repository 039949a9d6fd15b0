"""The KAN that stands beside a law: the search's own, or one on the lags and phases that a law of a series reads."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from kanphys.arrays import Array, Indices
from kanphys.dynamics.run import lag_name, lags_of
from kanphys.dynamics.series import SeriesLaw
from kanphys.formula.evaluate import evaluate
from kanphys.formula.text import to_text
from kanphys.formula.tree import Node, degree, lag, number, rewrite, symbols, walk
from kanphys.search.kan.picture import KanSummary
from kanphys.search.options import FitOptions
from kanphys.search.outcome import Network, Samples
from kanphys.tables.metrics import score
from kanphys.tables.prepare import Dataset
from kanphys.tasks.fit.regression import Regression, some_of

TRAINING_ROWS, SCORED_ROWS = 2000, 20_000
# A rate within this share of a whole multiple of another is its harmonic.
HARMONIC_TOLERANCE = 1e-3


def scored_network(network: Network, dataset: Dataset, held_out: Indices) -> KanSummary:
    rows = some_of(held_out, SCORED_ROWS)
    return _scored(network, {name: dataset.values[name][rows] for name in dataset.inputs}, dataset, rows)


def network_for(law: SeriesLaw, regression: Regression, options: FitOptions) -> KanSummary | None:
    """A KAN on what `law` reads. Straight edges bear out a linear law, and a phase's edge is the profile of a cycle."""
    from kanphys.search.kan.showing import portrait

    dataset, (predicted, settled) = regression.dataset, regression.series.run(law)
    usable = settled & np.isfinite(predicted)
    train = some_of(dataset.train[usable[dataset.train]], TRAINING_ROWS)
    rows = np.r_[train, some_of(dataset.test[usable[dataset.test]], SCORED_ROWS)]
    # Centred, as a network would take the logarithm of a positive column.
    columns = {name: column - column[: len(train)].mean() for name, column in _columns(law.formula, regression, rows)}
    samples = Samples(columns, regression.measured[rows]).at(np.arange(len(train)))
    error = float(np.std(samples.target - predicted[train]) / np.std(samples.target))
    if (network := portrait(samples, error, options)) is None:
        return None
    if dataset.target in symbols(law.formula):
        findings = [f"it predicts one step ahead, from the measured past of {dataset.target}"]
        network = replace(network, summary=network.summary.model_copy(update={"findings": findings}))
    return _scored(
        network, {name: column[len(train) :] for name, column in columns.items()}, dataset, rows[len(train) :]
    )


def _scored(network: Network, inputs: Mapping[str, Array], dataset: Dataset, rows: Indices) -> KanSummary:
    r2 = score(dataset.values[dataset.target][rows], network.predict(inputs)).r2 if len(rows) else None
    return network.summary.model_copy(update={"output": dataset.target, "r2": r2})


def _columns(formula: Node, regression: Regression, rows: Indices) -> Iterator[tuple[str, Array]]:
    """Each lag and input by its printed name. An input that is read only by sines gives way to their phases."""
    values = regression.series.without_lags(formula, rows)[1]
    for name, steps in sorted(lags_of(formula)):
        yield to_text(lag(name, steps)), values[lag_name(name, steps)]
    unlagged = rewrite(formula, lambda node: number(0) if node.op == "lag" else node)
    for name in symbols(unlagged):
        angles = [node.args[0] for node in walk(unlagged) if _is_wave(node, name)]
        for period in _fundamentals([abs(_rate(angle, name)) for angle in angles]):
            yield f"{name} mod {period:.4g}", values[name] % period
        if _uses(unlagged, name) > sum(_uses(angle, name) for angle in angles):
            yield name, values[name]


def _is_wave(node: Node, name: str) -> bool:
    return node.op in ("sin", "cos") and degree(node.args[0], {name}) == 1


def _uses(formula: Node, name: str) -> int:
    return sum(node.op == "symbol" and node.name == name for node in walk(formula))


def _rate(angle: Node, name: str) -> float:
    return float(np.diff(evaluate(angle, dict.fromkeys(symbols(angle), 1.0) | {name: np.array([0.0, 1.0])}))[0])


def _fundamentals(rates: list[float]) -> list[float]:
    """The periods of those `rates` that are no harmonic of a slower one."""
    slowest: list[float] = []
    for rate in sorted(filter(None, rates)):
        if all(abs(math.remainder(rate, base)) > HARMONIC_TOLERANCE * rate for base in slowest):
            slowest.append(rate)
    return [2 * math.pi / rate for rate in slowest]
