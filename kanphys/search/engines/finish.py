"""From an engine's drafts to proposals: constants refitted, and those that a draft can do without left out."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kanphys.clock import Clock
from kanphys.estimate.candidate import Candidate, estimate, estimate_like
from kanphys.estimate.constants import Constants, fit_constants
from kanphys.estimate.costs import formula_cost
from kanphys.estimate.model import Observations, Proposal
from kanphys.estimate.poles import is_regular
from kanphys.estimate.rounding import round_constants
from kanphys.estimate.select import choose
from kanphys.estimate.verdict import EXACT
from kanphys.formula.evaluate import evaluate
from kanphys.formula.tree import Node, call, constant, constants, number, rewrite, symbol, symbols, walk
from kanphys.search.engines.folding import folded
from kanphys.search.engines.vocabulary import Vocabulary
from kanphys.search.outcome import Proposed, Samples

# Drafts are fitted and compared on this many rows, and only the chosen one on all.
TRIAL_ROWS = 2000
SIGMAS = 2.0
# Below this share of the target's spread an error is the arithmetic's.
ROUNDING = 1e-10


def some_rows(samples: Samples, count: int, rng: np.random.Generator) -> Samples:
    """About `count` rows, with the ends of each input's range: there a root or a logarithm fails first."""
    ends = [end for column in samples.inputs.values() for end in (column.argmin(), column.argmax())]
    return samples.at(np.union1d(rng.permutation(len(samples.target))[:count], ends))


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
        trials = [fitted for form in drafts if (fitted := self._fitted(form, 100) or self._fitted(form, 0))]
        fitted = self._best(trials) if trials else None
        while fitted and not self.clock.stopped() and (shorter := self._shorter(fitted)):
            fitted = shorter
        # Fitting may have turned a sign, or moved a phase by a whole period.
        return fitted and (self._fitted(fitted.draft, 0) or fitted)

    def is_exact(self, fitted: Fitted) -> bool:
        return bool(fitted.rmse <= EXACT * np.std(self.few.target))

    def proposals(self, found: Sequence[Fitted]) -> list[Proposed]:
        regular = (fitted.formula for fitted in found if is_regular(fitted.formula, self.samples.inputs))
        return [Proposed(_with_ties_only(formula), formula_cost(formula)) for formula in regular]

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
        named, candidate = _named(fitted.formula), self._candidate(fitted)
        with np.errstate(all="ignore"):
            doubts = [
                (abs(node.value - plain) / error, name, plain)
                for (name, node), error in zip(named.items(), candidate.stderr, strict=True)
                for plain in (0, 1)
            ]
        for _, name, plain in sorted(doubt for doubt in doubts if doubt[0] < SIGMAS):
            trial = self._fitted(_with_constants(fitted.draft, {name: number(plain)}), 10)
            if trial and len(_named(trial.formula)) < len(named) and self._best([fitted, trial]) is trial:
                return trial
            if self.clock.stopped():
                break
        return None

    def _best(self, trials: Sequence[Fitted]) -> Fitted:
        """The one with the shortest description."""
        reference = self._candidate(trials[0])
        return choose([estimate_like(self._proposal(trial), reference, 0) for trial in trials], reference).choice.form

    def _candidate(self, fitted: Fitted) -> Candidate[Fitted]:
        # On exact data the standard errors would be 0, and a constant of 1e-17 would count.
        jitter = ROUNDING * np.std(self.few.target) * (-1) ** np.arange(len(self.few.target))
        return estimate(self._proposal(fitted), Observations(self.few.target + jitter), "plain", steps=0)

    def _proposal(self, fitted: Fitted) -> Proposal[Fitted]:
        free = Constants(fitted.formula)
        return Proposal(
            fitted, partial(free.linearize, inputs=self.few.inputs), free.values, formula_cost(fitted.formula)
        )

    def rounded(self, formula: Node, samples: Samples) -> Node:
        return _unnamed(round_constants(formula, samples.inputs, samples.target))


def _named(formula: Node) -> dict[str, Node]:
    return {node.name: node for node in walk(formula) if node.op == "constant"}


def _with_constants(draft: Node, nodes: dict[str, Node]) -> Node:
    return rewrite(draft, lambda node: nodes.get(node.name, node) if node.op == "constant" else node)


def _unnamed(formula: Node) -> Node:
    return rewrite(formula, lambda node: constant(node.value) if node.op == "constant" else node)


def _with_ties_only(formula: Node) -> Node:
    """Only the constants that stand in several places keep a name, which is no symbol's."""
    names = [node.name for node in walk(formula) if node.op == "constant"]

    def renamed(node: Node) -> Node:
        return (
            replace(node, name=f" {node.name}" if names.count(node.name) > 1 else "") if node.op == "constant" else node
        )

    return rewrite(formula, renamed)
