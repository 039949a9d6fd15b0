"""Match a learned curve to the operators, and put a chain network's matches together into formulas."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from kanphys.arrays import Array
from kanphys.formula.evaluate import evaluate
from kanphys.formula.tree import symbol
from kanphys.search.gp.coding import decode, encode
from kanphys.search.gp.population import Breeding, Population, Workers
from kanphys.search.kan.learning import Learned
from kanphys.search.language import Atom, Language
from kanphys.search.outcome import Samples
from kanphys.search.printing import to_node
from kanphys.search.space import space_for
from kanphys.search.sums import PLAIN, Factor, Sum, Term, applied, minus, plus, scaled, with_atoms

# A curve is matched at so many points, which count as so many independent rows.
POINTS, EVIDENCE = 40, 14.0
# An edge is named after a function that follows it to this share of its spread.
NAMED_ERROR = 0.015
_X = Factor(0)


@dataclass(frozen=True)
class Matcher:
    language: Language
    workers: Workers

    def matches(self, x: Array, y: Array, tolerance: float) -> list[Sum]:
        """The best few formulas in one atom for the curve. Errors below `tolerance` of its spread are as good."""
        points = np.argsort(x)[np.linspace(0.02 * len(x), 0.98 * (len(x) - 1), POINTS).astype(int)]
        x, y, size = x[points], y[points], float(np.abs(y[points]).max())
        if not (np.all(np.abs([x, y]) < 1e150) and np.ptp(x) and np.ptp(y)):
            return [(Term(float(np.nan_to_num(y.mean())) or 1.0),)]
        language = self._in_x()
        space = space_for(Samples({"x": x}, y / size), language, focus=())
        population = Population(space, np.arange(POINTS), np.ones(POINTS), Breeding(60, 0, 0), self.workers)
        for templates in (_powers(x, language), _calls(x, language)):
            population.admit([encode(terms, language) for terms in templates], EVIDENCE, steps=25, rounds=3)
            population.collect()
            if population.members["error"][population.members["cost"] < 22].min(initial=1) < tolerance**2:
                break
        members = population.members
        lengths = members["cost"] + 0.5 * EVIDENCE * np.log(members["error"] + tolerance**2)
        best = np.argsort(lengths, kind="stable")[:4]
        return [scaled(decode(population.genes(member), language), size) for member in best]

    def close_match(self, x: Array, y: Array) -> Sum | None:
        """The best formula for the curve, unless even that would misname it."""
        best = self.matches(x, y, NAMED_ERROR / 5)[0]
        errors = evaluate(to_node(best, self._in_x()), {"x": x}) - y
        return best if np.quantile(np.abs(errors), 0.9) < NAMED_ERROR * y.std() else None

    def _in_x(self) -> Language:
        return replace(self.language, atoms=(Atom(symbol("x"), None),), target_dimension=None, spans={})

    def formulas(self, learned: Learned) -> Iterator[Sum]:
        """g(Σ φ(x)), and the same network read as g(Π ψ(x)) with ψ = exp(κ·φ)."""
        network, values = learned.network, learned.values
        nodes, predicted = network.nodes(values), network.predict(values)
        tolerance = float(np.clip(network.error, 1e-5, 0.01))
        if len(network.kan) == 1:
            yield from (with_atoms(g, learned.variables) for g in self.matches(values[:, 0], predicted, tolerance))
            return
        edges = network.edges(0, nodes[0])[:, :, 0]
        edges = edges - edges.mean(axis=0)
        live = np.flatnonzero(edges.std(axis=0) > tolerance * edges.sum(axis=1).std()).tolist()
        for rate in (None, *_rates(values, edges, predicted)):
            curves = edges if rate is None else np.exp(rate * edges)
            parts = [
                with_atoms(self.matches(values[:, i], curves[:, i], 2 * tolerance)[0], [learned.variables[i]])
                for i in live
            ]
            brackets = [applied(PLAIN, part) for part in parts]
            inner = tuple(map(plus, brackets)) if rate is None else (plus(*brackets),)
            joined = curves[:, live].sum(axis=1) if rate is None else curves[:, live].prod(axis=1)
            yield Term(1.0), *inner
            yield from (with_atoms(g, [inner]) for g in self.matches(joined, predicted, tolerance))


def _rates(values: Array, edges: Array, predicted: Array) -> list[float]:
    """κ that makes the target a plain product or, failing that, the straightest edge on logarithms a plain power."""
    if np.all(predicted * predicted[0] > 0):
        size, hidden = np.log(np.abs(predicted)), edges.sum(axis=1)
        if abs(np.corrcoef(size, hidden)[0, 1]) > 0.999:
            return [float(np.polyfit(hidden, size, 1)[0])]
    fits = []
    for column, edge in zip(values.T, edges.T, strict=True):
        rows = column > 0
        if rows.mean() > 0.9 and np.ptp(edge[rows]) and np.ptp(column[rows]):
            logs = np.log(column[rows])
            fits.append((abs(np.corrcoef(logs, edge[rows])[0, 1]), float(np.polyfit(edge[rows], logs, 1)[0])))
    return [max(fits)[1]] if fits else []


def _powers(x: Array, language: Language) -> Iterator[Sum]:
    one = Term(1.0)
    yield (one,)
    yield one, Term(1.0, (_X,))
    yield one, Term(1.0, (_X,)), Term(1.0, (Factor(0, 2),))
    for exponent in (-1.0, 0.5, 2.0) if language.roots else (-1.0, 2.0):
        yield one, Term(1.0, (Factor(0, exponent, free=language.powers),))
    if "log" in language.functions:
        yield one, Term(1.0, (applied("log", [plus(_X)]),))
    yield from ((Term(1.0, (applied(macro, [Term(1.0, (_X,))]),)), one) for macro in language.macros)
    for shift in (np.ptp(x) / 4 - x.min(), -np.ptp(x) / 4 - x.max()):
        sign = 1.0 if shift + x.min() > 0 else -1.0
        for exponent in (-1.0, 0.5) if language.roots else (-1.0,):
            yield one, Term(1.0, (applied(PLAIN, [Term(sign, (_X,), free=False), Term(sign * shift)], exponent),))


def _calls(x: Array, language: Language) -> Iterator[Sum]:
    """d + a·f(b·x + c)^±1 from several starts; for x ≥ 0 also d + a·x^p·f(b·x^q)^±1."""
    one, span, top = Term(1.0), float(np.ptp(x)), float(np.abs(x).max())
    for function in language.functions:
        for reach in (0.9, -0.9, 3.0, -3.0, *((7.0, 12.0, 20.0) if function in ("sin", "cos") else ())):
            centred = [Term(reach / span, (_X,)), Term(0.01 - reach / span * float(np.median(x)))]
            yield one, Term(1.0, (applied(function, centred),))
            for exponent in (1, -1):
                yield one, Term(1.0, (applied(function, [Term(reach / top, (_X,)), one], exponent),))
        for power in (1.0, 0.5, -1.0) if x.min() >= 0 and language.powers else ():
            typical = float(np.median(x) ** power) * (-1 if function == "exp" else 1)
            call = applied(function, [Term(1 / typical, (Factor(0, power, free=True),))]) if typical else _X
            yield one, Term(1.0, (call,))
            for factor in (call, applied(PLAIN, [plus(), minus(call)], -1)):
                yield (Term(1.0, (Factor(0, -power * factor.exponent, free=True), factor)),)
