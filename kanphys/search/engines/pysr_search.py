"""`--engine pysr`: PySR on the inputs and on the combinations of them that our KAN finds."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from kanphys.arrays import Array
from kanphys.clock import Clock, Progress, Stopped
from kanphys.errors import InputError, WorkError
from kanphys.formula.evaluate import evaluate
from kanphys.formula.parse import parse
from kanphys.formula.tree import Node, constant, rewrite, substitute, symbol, symbols
from kanphys.search.engines.finish import Finisher, some_rows
from kanphys.search.engines.pysr_process import run_pysr
from kanphys.search.engines.pysr_settings import settings, spellings
from kanphys.search.engines.vocabulary import Vocabulary
from kanphys.search.options import FitOptions
from kanphys.search.outcome import Discovery, Samples
from kanphys.search.search import search as own_search

# PySR's time grows with the rows. Its formulas are refitted on all of them.
ROWS = 200
_NEGATIVE_BASE = re.compile(r"(?<!e)(-\d[\d.]*(?:e-?\d+)?)(?= \^)")


def search(
    python: str, samples: Samples, vocabulary: Vocabulary, options: FitOptions, clock: Clock, warnings: list[str]
) -> Discovery:
    first = own_search(samples, options.model_copy(update={"engine": "kan"}), clock)
    rng = np.random.default_rng(options.seed)
    few = some_rows(samples, ROWS, rng)
    values = vocabulary.columns(few.inputs)
    features = _drafts(first.network.variables if first.network else (), vocabulary)
    usable = (draft for draft in (*map(symbol, values), *features) if np.isfinite(evaluate(draft, values)).all())
    columns = [draft / constant(_scale(evaluate(draft, values))) for draft in dict.fromkeys(usable)]
    target = few.target / (size := _scale(few.target))
    inputs = np.array([evaluate(column, values) for column in columns]).T
    job = {
        "inputs": inputs.tolist(),
        "target": target.tolist(),
        "settings": settings(vocabulary, options, np.c_[inputs, target], clock.limit is not None),
        "defined": list(spellings(vocabulary)),
        "threads": options.threads or 1,
    }
    texts, stopped = run_pysr(python, job, clock)
    if stopped and not texts:
        warnings.append("PySR was stopped before its first formula, so this one is the KAN's. Give it more time")
        return replace(first, stopped=stopped)

    clock.report(Progress("choosing"))
    finisher = Finisher.of(vocabulary, samples, rng, clock)
    drafts = _read(texts, {f"x{index}": column for index, column in enumerate(columns)}, vocabulary)
    found = [fitted for draft in drafts if (fitted := finisher.fit(constant(size) * draft))]
    if not found:
        raise WorkError("PySR gave no formula that is defined on all rows. Try another --seed or fewer --operators")
    ended: Stopped = "converged" if any(map(finisher.is_exact, found)) else "budget"
    return Discovery(finisher.proposals(found), stopped or ended, first.network)


def _drafts(formulas: Sequence[Node], vocabulary: Vocabulary) -> list[Node]:
    """Formulas of the inputs, under the inputs' neutral names."""
    neutral = {node.name: symbol(name) for name, node in vocabulary.variables.items() if not node.args}
    return [substitute(formula, neutral) for formula in formulas if neutral.keys() >= set(symbols(formula))]


def _scale(column: Array) -> float:
    """The power of ten that brings `column` between 0.1 and 10, where PySR looks for its constants."""
    return float(10 ** np.trunc(np.log10(np.mean(np.abs(column)) or 1.0)))


def _read(texts: Sequence[str], columns: Mapping[str, Node], vocabulary: Vocabulary) -> Iterator[Node]:
    """PySR's formulas as drafts. One that is no formula in its `columns`, as with a constant of `Inf`, is skipped."""
    for text in texts:
        try:
            # PySR writes the square of -2 as -2 ^ 2.
            tree = parse(_NEGATIVE_BASE.sub(r"(\1)", text), spellings(vocabulary))
        except InputError:
            continue
        if columns.keys() >= set(symbols(tree)):
            yield substitute(rewrite(tree, lambda node: constant(node.value) if node.is_numeric else node), columns)
