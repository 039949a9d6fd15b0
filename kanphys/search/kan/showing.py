"""How the best network is shown: its edges, the function that each follows, and sentences about the structure."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice

import numpy as np

from kanphys.arrays import Array
from kanphys.formula.evaluate import evaluate
from kanphys.formula.text import to_text
from kanphys.formula.tree import Node, symbols
from kanphys.search.kan.learning import Learned, networks, placement
from kanphys.search.kan.picture import KanEdge, KanSummary
from kanphys.search.language import Language, language_for
from kanphys.search.options import FitOptions
from kanphys.search.outcome import Network, Samples
from kanphys.search.printing import short_text, to_node
from kanphys.search.space import Space, space_for
from kanphys.search.sums import PLAIN, Group, Sum

CURVE_POINTS = 40
# The correlation with a line above which an edge is straight.
STRAIGHT = 0.997
# A network is a good picture of a law if its error is below this, or below so many times the formula's.
PICTURE_ERROR, SLACK = 0.02, 2.0
# A formula bears out a variable if its gradient follows that variable's to this share. They are taken over such a step.
PARALLEL, NUDGE = 0.1, 1e-6

# The formula in one atom that follows a curve, if one does so closely.
Match = Callable[[Array, Array], Sum | None]


def portrait(samples: Samples, error: float, options: FitOptions) -> Network | None:
    """A network beside a law that the search did not find. `error` is the law's, over the target's spread."""
    language = language_for(samples, FitOptions())
    if not language.atoms:
        return None
    space, rows, goal = space_for(samples, language), np.arange(len(samples.target)), picture_error(error)
    with np.errstate(all="ignore"):
        untrained = networks(
            space, space.inputs, rows, math.inf, options.seed, placement(options.device), bool, goal / 2
        )
        learned = until_accurate(islice(untrained, 2), goal)
        best = min(learned, key=lambda one: one.network.error, default=None)
        return network_of(best, language) if best else None


def picture_error(formula_error: float) -> float:
    return max(PICTURE_ERROR, SLACK * formula_error)


def until_accurate(untrained: Iterator[Learned], error: float) -> list[Learned]:
    """The networks up to the first with less than this `error`."""
    trained = []
    for learned in untrained:
        trained.append(learned)
        if learned.network.error <= error:
            break
    return trained


def network_of(
    learned: Learned,
    language: Language,
    match: Match | None = None,
    findings: Sequence[str] = (),
    formula: Node | None = None,
    fewest: Sequence[Sum] = (),
) -> Network:
    """A network to be drawn and scored, with the `formula` read from it and the `fewest` variables that matter."""
    network, nodes = learned.network, [to_node(terms, language) for terms in learned.variables]
    labels = [
        f"log({short_text(n)})" if log else short_text(n)
        for n, log in zip(nodes, network.scaling.logarithmic, strict=True)
    ]
    summary = KanSummary(
        formula=to_text(formula) if formula else None,
        inputs=labels,
        widths=[len(nodes), *(layer.mask.shape[1] for layer in network.kan)],
        edges=list(_edges(learned, match if learned.is_chain else None)),
        findings=list(findings),
    )

    return Network(summary, partial(learned.predict, language), tuple(to_node(terms, language) for terms in fewest))


def sentences(fewest: Sequence[Sum], formula: Node, space: Space) -> Iterator[str]:
    """What the `fewest` variables say, where the best `formula` bears it out."""
    seen = set(symbols(formula))
    for terms in fewest:
        seen.update(names := symbols(node := to_node(terms, space.language)))
        if len(names) > 1 and _enter_only_as(node, formula, space.samples.inputs):
            yield f"{', '.join(names[:-1])} and {names[-1]} enter only as {short_text(node)}"
    if idle := [name for name in space.samples.inputs if name not in seen]:
        yield f"no effect of {', '.join(idle)} was seen"


def _enter_only_as(variable: Node, formula: Node, inputs: Mapping[str, Array]) -> bool:
    """Whether the inputs of `variable` move `formula` only as far as they move that variable, on the median row."""

    def change(node: Node, name: str) -> Array:
        return evaluate(node, {**inputs, name: inputs[name] + NUDGE * np.std(inputs[name])}) - evaluate(node, inputs)

    ratios = np.array([change(formula, name) / change(variable, name) for name in symbols(variable)])
    mismatch = np.ptp(ratios, axis=0) / np.abs(ratios).max(axis=0)
    return bool(np.mean(mismatch < PARALLEL) > np.mean(np.isfinite(mismatch)) / 2)


def _edges(learned: Learned, match: Match | None) -> Iterator[KanEdge]:
    network = learned.network
    for layer, seen in enumerate(network.nodes(learned.values)[:-1]):
        low, high = np.quantile(seen, [0.01, 0.99], axis=0)
        grid = np.linspace(low, high, CURVE_POINTS)
        curves, at_rows = network.edges(layer, grid), network.edges(layer, seen)
        spreads, weights = at_rows.std(axis=0), network.coefficients(layer)
        for source, target in np.argwhere(spreads > 0).tolist():
            x, y = learned.values[:, source] if layer == 0 else seen[:, source], at_rows[:, source, target]
            # Any function can imitate a nearly straight edge, so its best match would mislead.
            is_straight = abs(np.corrcoef(grid[:, source], curves[:, source, target])[0, 1]) > STRAIGHT
            yield KanEdge(
                layer=layer,
                source=source,
                target=target,
                x=grid[:, source].round(5).tolist(),
                y=curves[:, source, target].round(5).tolist(),
                weights=weights[source, :, target].tolist(),
                strength=spreads[source, target] / spreads.max(),
                operator="linear" if is_straight else _operator(x, y, layer, match) if match else None,
            )


def _operator(x: Array, y: Array, layer: int, match: Match) -> str | None:
    """The function that an edge follows. Behind logarithms, the outer one is a function of exp(x)."""
    terms = match(np.exp(x) if layer else x, y) or ()
    factors = [factor for term in terms for factor in term.factors]
    calls = [f.base.function for f in factors if isinstance(f.base, Group) and f.base.function != PLAIN]
    if calls or not factors:
        return next(iter(calls), None)
    if len(factors) > 1 or isinstance(factors[0].base, Group):
        return None
    return "exp" if layer else "linear" if factors[0].exponent == 1 else "power"
