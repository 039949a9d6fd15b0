"""From an engine's drafts to a front: constants refitted on the training rows, and the shortest description chosen."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kanphys.clock import Clock
from kanphys.estimate.length import description_length
from kanphys.estimate.residuals import Patterns, Residuals
from kanphys.estimate.uncertainty import uncertainty
from kanphys.estimate.verdict import EXACT
from kanphys.formula.evaluate import evaluate
from kanphys.formula.tree import Node, call, constant, constants, number, rewrite, symbol, symbols, walk
from kanphys.search.choice import CHOSEN_ROWS, candidate_for, constant_law, simplified, spread_over, subset
from kanphys.search.constants import fit_constants
from kanphys.search.engines.folding import folded
from kanphys.search.engines.vocabulary import Vocabulary
from kanphys.search.outcome import Candidate, Samples, front_of
from kanphys.search.poles import is_regular
from kanphys.search.rounding import round_constants

# Drafts are fitted and compared on this many rows, and only the chosen one on all.
TRIAL_ROWS = 2000
SIGMAS = 2.0
# Errors that keep a pattern count as at least this many rows. With fewer, a plane beats a far closer curve.
LEAST_WORTH = 100
# Below this share of the target's spread an error is the arithmetic's.
ROUNDING = 1e-10


def some_rows(samples: Samples, count: int, rng: np.random.Generator) -> Samples:
    """About `count` rows, with the ends of each input's range: there a root or a logarithm fails first."""
    ends = [end for column in samples.inputs.values() for end in (column.argmin(), column.argmax())]
    return subset(samples, np.union1d(rng.permutation(len(samples.target))[:count], ends))


@dataclass(frozen=True)
class Fitted:
    """A `draft` with least-squares constants, each under a name of its own, and the `formula` that it stands for."""

    draft: Node
    formula: Node
    rmse: float


@dataclass(frozen=True)
class Finisher:
    """`few` are the rows of `samples` on which drafts are compared."""

    vocabulary: Vocabulary
    samples: Samples
    few: Samples
    clock: Clock

    @classmethod
    def of(cls, vocabulary: Vocabulary, samples: Samples, rng: np.random.Generator, clock: Clock) -> "Finisher":
        return cls(vocabulary, samples, some_rows(samples, TRIAL_ROWS, rng), clock)

    def fit(self, draft: Node) -> Fitted | None:
        """`draft` fitted, less the constants that it can do without. None if it has a pole among the rows."""
        drafts = dict.fromkeys([draft, rewrite(draft, self._on_bare_input)])
        trials = [fitted for each in drafts if (fitted := self._fitted(each, 100) or self._fitted(each, 0))]
        fitted = min(trials, key=lambda each: self._length(each, len(self.few.target), ROUNDING), default=None)
        while fitted and not self.clock.stopped() and (shorter := self._shorter(fitted)):
            fitted = shorter
        # Fitting may have turned a sign, or moved a phase by a whole period.
        return fitted and (self._fitted(fitted.draft, 0) or fitted)

    def is_exact(self, fitted: Fitted) -> bool:
        return bool(fitted.rmse <= EXACT * np.std(self.few.target))

    def choose(self, found: Sequence[Fitted], rng: np.random.Generator) -> tuple[list[Candidate], Candidate]:
        """The front, and the formula with the shortest description."""
        few, mean = self.few, constant(float(self.samples.target.mean()))
        found = [*found, Fitted(mean, mean, float(np.std(few.target)))]
        worth = Patterns().worth(Residuals.of(min(found, key=lambda each: each.rmse).formula, few))
        worth = max(worth, min(LEAST_WORTH, len(few.target)))
        found.sort(key=lambda each: self._length(each, worth, EXACT))
        best = next(each for each in found if is_regular(each.formula, self.samples.inputs))
        many = spread_over(self.samples, CHOSEN_ROWS, rng)
        chosen = candidate_for(self._printed(best, many), many, worth)
        others = [candidate_for(self.rounded(each.formula, few), few, worth) for each in found if each is not best]
        return front_of(chosen, [*others, constant_law(few)]), chosen

    def _on_bare_input(self, node: Node) -> Node:
        """f(x) for a defined f(a·x + b): it was most likely written for the input as it is."""
        if node.op in self.vocabulary.macros and len(names := symbols(node)) == 1:
            return call(node.op, symbol(names[0]))
        return node

    def _fitted(self, draft: Node, steps: int) -> Fitted | None:
        names = (f"c{index}" for index in itertools.count())
        draft = folded(draft, self.vocabulary)
        if not np.isfinite(constants(draft)).all():
            return None
        # A macro may use its argument twice. Names keep the copies of a constant equal.
        draft = rewrite(draft, lambda node: replace(node, name=next(names)) if node.op == "constant" else node)
        formula = fit_constants(self.vocabulary.expanded(draft), self.few.inputs, self.few.target, steps=steps)
        if not is_regular(formula, self.few.inputs):
            return None
        with np.errstate(over="ignore"):
            rmse = float(np.sqrt(np.mean((evaluate(formula, self.few.inputs) - self.few.target) ** 2)))
        return Fitted(_with_constants(draft, _named(formula)), formula, rmse) if np.isfinite(rmse) else None

    def _shorter(self, fitted: Fitted) -> Fitted | None:
        """The draft with one constant set to 0 or 1, if the rows cannot tell it from that."""
        named, rows = _named(fitted.formula), len(self.few.target)
        # On exact data the standard errors would be 0, and a constant of 1e-17 would count.
        jitter = ROUNDING * np.std(self.few.target) * (-1) ** np.arange(rows)
        errors = uncertainty(
            fitted.formula, self.few.inputs, self.few.target + jitter, None, self.few.independent
        ).stderr
        with np.errstate(all="ignore"):
            doubts = [
                (abs(node.value - plain) / error, name, plain)
                for (name, node), error in zip(named.items(), errors, strict=True)
                for plain in (0, 1)
            ]
        for _, name, plain in sorted(doubt for doubt in doubts if doubt[0] < SIGMAS):
            trial = self._fitted(_with_constants(fitted.draft, {name: number(plain)}), 10)
            fewer = trial is not None and len(_named(trial.formula)) < len(named)
            if trial and fewer and self._length(trial, rows, ROUNDING) < self._length(fitted, rows, ROUNDING):
                return trial
            if self.clock.stopped():
                break
        return None

    def _length(self, fitted: Fitted, rows: float, floor: float) -> float:
        spread = float(np.std(self.few.target)) or 1.0
        return description_length(fitted.formula, max(fitted.rmse, floor * spread), spread, rows)

    def _printed(self, fitted: Fitted, samples: Samples) -> Node:
        if len(constants(fitted.formula)) == len(_named(fitted.formula)):
            return simplified(_unnamed(fitted.formula), samples)
        refitted = fit_constants(fitted.formula, samples.inputs, samples.target)
        return self.rounded(refitted if is_regular(refitted, samples.inputs) else fitted.formula, samples)

    def rounded(self, formula: Node, samples: Samples) -> Node:
        return _unnamed(round_constants(formula, samples.inputs, samples.target))


def _named(formula: Node) -> dict[str, Node]:
    return {node.name: node for node in walk(formula) if node.op == "constant"}


def _with_constants(draft: Node, nodes: dict[str, Node]) -> Node:
    return rewrite(draft, lambda node: nodes.get(node.name, node) if node.op == "constant" else node)


def _unnamed(formula: Node) -> Node:
    return rewrite(formula, lambda node: constant(node.value) if node.op == "constant" else node)
