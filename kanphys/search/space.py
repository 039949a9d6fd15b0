"""A search space: the language and its pieces, evaluated on the rows that the search works with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kanphys.arrays import Array
from kanphys.formula.evaluate import evaluate
from kanphys.search.language import Atom, Language, dimension_of
from kanphys.search.outcome import Samples
from kanphys.search.pieces import Piece, pieces_for
from kanphys.search.printing import product_node, to_node
from kanphys.search.sums import Sum

MAX_FOCUS = 10


@dataclass(frozen=True)
class Space:
    """`values` is (atoms, rows) and `piece_values` (pieces, rows).

    `focus` lists the atoms that seem to matter, and `hints` the pieces that the KAN found.
    """

    samples: Samples
    language: Language
    values: Array
    focus: tuple[int, ...]
    hints: tuple[Piece, ...]
    pieces: list[Piece]
    piece_values: Array

    @property
    def inputs(self) -> list[int]:
        """The atoms in focus that are no formulas of others."""
        return [index for index in self.focus if not self.language.atoms[index].surcharge] or list(self.focus)


def space_for(
    samples: Samples, language: Language, focus: Sequence[int] | None = None, hints: Sequence[Piece] = ()
) -> Space:
    """The space with the usual pieces and `hints`, less those that are undefined on some row."""
    values = np.array([evaluate(atom.node, samples.inputs) for atom in language.atoms])
    focus = sorted(most_related(values, samples.target) if focus is None else focus)
    pieces = [*pieces_for(language, values, focus), *hints]
    columns = np.array([evaluate(product_node(piece.factors, language), samples.inputs) for piece in pieces])
    usable = np.all(np.abs(columns) < 1e150, axis=1)
    kept = [piece for piece, good in zip(pieces, usable, strict=True) if good]
    return Space(samples, language, values, tuple(focus), tuple(hints), kept, columns[usable])


def reduced(space: Space, variables: Sequence[Sum]) -> Space:
    """The space whose only atoms are `variables`, each a sum in the atoms of `space`."""
    language = space.language
    atoms = tuple(Atom(to_node(terms, language), dimension_of(terms, language)) for terms in variables)
    return space_for(space.samples, replace(language, atoms=atoms))


def refocused(space: Space, focus: Sequence[int]) -> Space:
    return space_for(space.samples, space.language, focus, space.hints)


def most_related(values: Array, target: Array) -> list[int]:
    """The atoms that add most to a cubic regression of the target's ranks on theirs, taken one by one."""
    if len(values) <= MAX_FOCUS:
        return list(range(len(values)))
    ranks = np.argsort(np.argsort(np.vstack([values, target]), axis=1), axis=1) / len(target) - 0.5
    powers = ranks[:-1, :, None] ** np.arange(1, 4)
    bases = np.linalg.qr(powers - powers.mean(axis=1, keepdims=True))[0]
    residual = ranks[-1]
    chosen: list[int] = []
    for _ in range(MAX_FOCUS):
        gains = np.sum((residual @ bases) ** 2, axis=1)
        gains[chosen] = -1
        chosen.append(best := int(gains.argmax()))
        residual = residual - bases[best] @ (residual @ bases[best])
    return chosen
