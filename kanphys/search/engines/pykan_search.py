"""`--engine pykan`: ever wider pykan networks, each read as a formula, until one is exact."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from kanphys.arrays import Array
from kanphys.clock import Clock, Progress
from kanphys.formula.evaluate import evaluate
from kanphys.formula.text import to_text
from kanphys.formula.tree import Node, constant, symbol, symbols
from kanphys.nets.device import using_threads
from kanphys.nets.pykan import contained
from kanphys.search.engines.finish import Finisher, Fitted, some_rows
from kanphys.search.engines.pykan_network import Reading, add_library, read, trained
from kanphys.search.engines.vocabulary import Vocabulary
from kanphys.search.kan.picture import KanSummary
from kanphys.search.options import FitOptions
from kanphys.search.outcome import Discovery, Network, Samples
from kanphys.search.space import MAX_FOCUS, most_related

HIDDEN = ((), (1,), (3,))
ROWS = 400
# Kept from a time limit for reading one edge, and for the choice [s].
EDGE_SECONDS, RESERVE = 0.2, 0.5


@dataclass(frozen=True)
class _Scaled:
    """The networks' `inputs` by their neutral names, and the `means` and `spreads` of those and then the target."""

    inputs: Mapping[str, Node]
    means: Array
    spreads: Array

    def rows(self, values: Mapping[str, Array]) -> Array:
        columns = np.array([evaluate(node, values) for node in self.inputs.values()]).T
        return (columns - self.means[:-1]) / self.spreads[:-1]

    def drafts(self) -> list[Node]:
        pairs = zip(self.inputs, self.means, self.spreads, strict=False)
        return [(symbol(name) - constant(mean)) / constant(spread) for name, mean, spread in pairs]


@dataclass(frozen=True)
class _Attempt:
    network: Any
    reading: Reading
    fitted: Fitted | None


def search(
    samples: Samples, vocabulary: Vocabulary, options: FitOptions, clock: Clock, warnings: list[str]
) -> Discovery:
    rng = np.random.default_rng(options.seed)
    finisher = Finisher.of(vocabulary, samples, rng, clock)
    scaled = _scaling(finisher.few, vocabulary, warnings)
    # Networks this small are slower on several threads.
    with using_threads(1), contained() as kan:
        attempts = list(_attempts(kan, finisher, scaled, rng))
    clock.report(Progress("choosing"))
    found = [attempt.fitted for attempt in attempts if attempt.fitted]
    if not found:
        warnings.append("no network of pykan gave a formula that is defined on all rows. Try another --seed")
    best = min(attempts, key=lambda attempt: attempt.fitted.rmse if attempt.fitted else np.inf, default=None)
    stopped = "converged" if any(map(finisher.is_exact, found)) else clock.stopped(2 * RESERVE) or "budget"
    return Discovery(finisher.proposals(found), stopped, _network(best, scaled, finisher) if best else None)


def _scaling(samples: Samples, vocabulary: Vocabulary, warnings: list[str]) -> _Scaled:
    """The inputs, and the defined operators of several inputs, which no edge could stand for."""
    inputs = {name: node for name, node in vocabulary.variables.items() if not node.args or len(symbols(node)) > 1}
    columns = np.array([evaluate(node, samples.inputs) for node in inputs.values()])
    if len(inputs) > MAX_FOCUS:
        kept, pairs = sorted(most_related(columns, samples.target)), list(inputs.items())
        inputs, columns = dict(pairs[index] for index in kept), columns[kept]
        warnings.append(f"pykan got only the {MAX_FOCUS} inputs most related to the target. Choose them with --inputs")
    table = np.vstack([columns, samples.target])
    return _Scaled(inputs, table.mean(axis=1), np.where(np.ptp(table, axis=1) > 0, table.std(axis=1), 1.0))


def _attempts(kan: Any, finisher: Finisher, scaled: _Scaled, rng: np.random.Generator) -> Iterator[_Attempt]:
    samples, clock = finisher.samples, finisher.clock
    library = add_library(kan, finisher.vocabulary)
    few = some_rows(samples, ROWS, rng)
    x, y = scaled.rows(few.inputs), (few.target - scaled.means[-1]) / scaled.spreads[-1]
    for hidden in HIDDEN:
        reserve = RESERVE + EDGE_SECONDS * (x.shape[1] + 1) * sum(hidden or (1,))
        clock.report(Progress(f"pykan, widths {[x.shape[1], *hidden, 1]}"))
        seed = int(rng.integers(2**31))
        # The first network gets half of the time that is left, however short, as there is no formula without it.
        patience = reserve if hidden else min(reserve, clock.remaining() / 2)
        network = trained(kan, hidden, x, y, seed, partial(clock.stopped, patience))
        if network is not None:
            reading = read(network, x, scaled.drafts(), library, lambda: clock.stopped(RESERVE))
            fitted = finisher.fit(constant(scaled.means[-1]) + constant(scaled.spreads[-1]) * reading.draft)
            yield _Attempt(network, reading, fitted)
            if fitted and finisher.is_exact(fitted):
                return
        if clock.stopped(2 * RESERVE):
            return


def _network(attempt: _Attempt, scaled: _Scaled, finisher: Finisher) -> Network:
    own = {name: macro.name for name, macro in finisher.vocabulary.macros.items()}
    summary = KanSummary(
        formula=to_text(finisher.rounded(attempt.fitted.formula, finisher.few)) if attempt.fitted else None,
        inputs=[to_text(node) for node in scaled.inputs.values()],
        widths=[int(width) for width in attempt.network.width_in],
        edges=[
            edge.model_copy(update={"operator": own.get(edge.operator or "", edge.operator)})
            for edge in attempt.reading.edges
        ],
    )

    def predict(values: Mapping[str, Array]) -> Array:
        with contained(), torch.no_grad():
            output = attempt.network(torch.from_numpy(scaled.rows(values)))[:, 0].numpy()
        return scaled.means[-1] + scaled.spreads[-1] * output

    return Network(summary, predict)
