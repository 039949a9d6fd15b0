"""One pykan network by the recipe of Chen et al.: train with a sparsity penalty, prune, train, read off functions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
import torch

from kanphys.arrays import Array
from kanphys.formula.evaluate import evaluate
from kanphys.formula.operators import OPERATORS
from kanphys.formula.tree import Node, call, constant, number, substitute, total
from kanphys.nets.pykan import train
from kanphys.search.engines.vocabulary import ARGUMENT, Vocabulary
from kanphys.search.kan.picture import KanEdge

GRID, ORDER, SPARSITY, LEAST_SCORE = 5, 3, 1e-3, 0.01
# L-BFGS steps of up to 20 iterations each, before and after pruning.
SPARSE_STEPS, FINAL_STEPS = 20, 10
# Training ends once two steps change the error by less than this share, or at this error.
LEAST_GAIN, FINE = 4e-3, 1e-4
# pykan tries 30,000 affine maps for each function and edge, so it gets this many points of the curve.
CURVE_POINTS = 40
# The share of a function's score that its complexity makes up. pykan's 0.8 reads most curves as straight lines.
SIMPLICITY = 0.3
LINEAR = "linear"

Stop = Callable[[], object]


@dataclass(frozen=True)
class Reading:
    """A network as a `draft`, and its `edges` as they were before functions replaced them."""

    draft: Node
    edges: list[KanEdge]


def add_library(kan: ModuleType, vocabulary: Vocabulary) -> dict[str, Node]:
    """Give pykan the allowed functions. Returns each as a draft in `ARGUMENT`, by its name there."""
    language, one = vocabulary.language, number(1)
    shapes = {LINEAR: (ARGUMENT, 1.0), "1/x": (one / ARGUMENT, 2.0), "x^2": (ARGUMENT ** number(2), 2.0)}
    shapes |= {"x^3": (ARGUMENT ** number(3), 3.0), "1/x^2": (one / ARGUMENT ** number(2), 3.0)}
    if language.roots:
        shapes |= {"sqrt": (call("sqrt", ARGUMENT), 2.0), "1/sqrt": (one / call("sqrt", ARGUMENT), 2.5)}
    for name in language.functions:
        if row := OPERATORS.get(name):
            shapes[name] = call(name, ARGUMENT, *[number(0)] * (row.arity - 1)), 0.6 * row.cost
        else:
            shapes[name] = call(name, ARGUMENT), 1.5
    for name, (draft, complexity) in shapes.items():
        kan.SYMBOLIC_LIB[name] = (_on_tensors(vocabulary.body(draft)), None, complexity, None)
    return {name: draft for name, (draft, _) in shapes.items()}


def _on_tensors(body: Node) -> Callable[[torch.Tensor], torch.Tensor]:
    return lambda x: torch.from_numpy(evaluate(body, {ARGUMENT.name: x.detach().numpy()}))


def trained(kan: ModuleType, hidden: Sequence[int], x: Array, y: Array, seed: int, stop: Stop) -> Any | None:
    """The pruned network for standardised `x` (rows, inputs) and `y`. None if pruning would leave nothing."""
    inputs, target = torch.from_numpy(x), torch.from_numpy(y)
    network = kan.KAN([x.shape[1], *hidden, 1], grid=GRID, k=ORDER, seed=seed, auto_save=False)
    train(network, inputs, target, SPARSE_STEPS, _until_settled(network, inputs, target, stop), lamb=SPARSITY)
    network.attribute()
    if not all((scores > LEAST_SCORE).any() for scores in network.node_scores):
        return None
    network = network.prune(node_th=LEAST_SCORE)
    train(network, inputs, target, FINAL_STEPS, _until_settled(network, inputs, target, stop))
    return network


def _until_settled(network: Any, inputs: torch.Tensor, target: torch.Tensor, stop: Stop) -> Stop:
    errors = [np.inf, np.inf]

    def settled() -> object:
        with torch.no_grad():
            errors.append(float((network(inputs)[:, 0] - target).square().mean().sqrt()))
        return stop() or errors[-1] < FINE or abs(errors[-1] / errors[-3] - 1) < LEAST_GAIN

    return settled


@torch.no_grad()
def read(network: Any, x: Array, nodes: Sequence[Node], library: Mapping[str, Node], stop: Stop) -> Reading:
    """Replace each spline by its best function c·f(a·x + b) + d. `nodes` are the drafts of the columns of `x`.

    Once `stop` says so, the remaining edges are read as straight lines. The network is left with its splines.
    """
    inputs, masks = torch.from_numpy(x), [layer.mask.clone() for layer in network.act_fun]
    edges = list(_edges(network, inputs))
    for layer, mask in enumerate(masks):
        network.get_act(inputs)
        seen, sums = network.acts[layer], [[constant(0)] for _ in range(mask.shape[1])]
        for edge in (edge for edge in edges if edge.layer == layer):
            # The points include both ends, so that a root or a logarithm is defined on all rows.
            ranks = np.linspace(0, len(x) - 1, CURVE_POINTS).round().astype(int)
            network.get_act(inputs[seen[:, edge.source].argsort()[ranks]])
            place, names = (layer, edge.source, edge.target), [LINEAR] if stop() else list(library)
            edge.operator = network.suggest_symbolic(*place, lib=names, verbose=False, weight_simple=SIMPLICITY)[0]
            network.fix_symbolic(*place, edge.operator, verbose=False)
            a, b, c, d = map(constant, network.symbolic_fun[layer].affine[edge.target, edge.source].tolist())
            function = substitute(library[edge.operator], {ARGUMENT.name: a * nodes[edge.source] + b})
            sums[edge.target].append(c * function + d)
        nodes = [total(parts) for parts in sums]
    for layer, mask in zip(network.act_fun, masks, strict=True):
        layer.mask.data = mask
    network.symbolic_enabled = False
    return Reading(nodes[0], edges)


def _edges(network: Any, inputs: torch.Tensor) -> Iterator[KanEdge]:
    """The edges that pruning left, and that lead to the output."""
    network.get_act(inputs)
    network.attribute()
    ranks = np.linspace(0, len(inputs) - 1, CURVE_POINTS).round().astype(int)
    for layer, splines in enumerate(network.act_fun):
        seen, curves, scores = network.acts[layer], network.spline_postacts[layer], network.edge_scores[layer]
        for target, source in (scores > 0).nonzero().tolist():
            rows = seen[:, source].argsort()[ranks]
            yield KanEdge(
                layer=layer,
                source=source,
                target=target,
                x=seen[rows, source].numpy().round(5).tolist(),
                y=curves[rows, target, source].numpy().round(5).tolist(),
                weights=splines.coef[source, target].tolist(),
                strength=float(scores[target, source] / scores.max()),
            )
