"""Smaller problems within a law: separability, as in Udrescu and Tegmark's AI Feynman.

A part is searched alone, in its few variables, and its formulas are then put back into the whole.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kanphys.arrays import Array
from kanphys.formula.evaluate import evaluate
from kanphys.search.loss import linearised_weights
from kanphys.search.printing import to_node
from kanphys.search.space import Space, reduced
from kanphys.search.sums import PLAIN, Factor, Group, Sum, Term, applied, atoms_in, plus, with_atoms


@dataclass(frozen=True)
class Part:
    """A smaller `space`, and the function that turns a formula for it into one for the `whole`."""

    space: Space
    whole: Callable[[Sum], Sum]


@dataclass(frozen=True)
class Split:
    """A law as `kept` times, or else plus, an unknown function of the `atoms`."""

    kept: Sum
    atoms: tuple[int, ...]
    is_product: bool


def in_variables(space: Space, variables: Sequence[Sum]) -> Part:
    """The same target in fewer `variables`, each a sum in the atoms of `space`."""
    return Part(reduced(space, variables), partial(with_atoms, meanings=variables))


def splits_of(terms: Sum) -> Iterator[Split]:
    """The ways to keep some factors or terms of a formula, where the others hold a function of fewer atoms.

    A good approximation tends to have the simple parts right, and to imitate the rest.
    """
    is_product = len(terms) == 1
    members = [plus(factor) for factor in terms[0].factors] if is_product else list(terms)
    atoms = [frozenset(atoms_in(member.factors)) for member in members]
    everything = frozenset().union(*atoms)
    for subset in dict.fromkeys([*atoms, *(everything - {atom} for atom in sorted(everything))]):
        kept = [member for member, used in zip(members, atoms, strict=True) if not used <= subset]
        rest = [factor for member in members if member not in kept for factor in member.factors]
        if kept and any(isinstance(factor.base, Group) for factor in rest):
            joined = (plus(*(member.factors[0] for member in kept)),) if is_product else tuple(kept)
            yield Split(joined, tuple(sorted(subset)), is_product)


def left_by(split: Split, space: Space, knee: float) -> Part | None:
    """What a `split` leaves to be found. Its formulas come back with what was kept."""
    kept = evaluate(to_node(split.kept, space.language), space.samples.inputs)
    part = remainder(space, [(plus(Factor(atom)),) for atom in split.atoms], kept, split.is_product, knee)
    if part is None:
        return None

    def put_back(terms: Sum) -> Sum:
        if split.is_product:
            return (Term(1.0, (*split.kept[0].factors, applied(PLAIN, part.whole(terms)))),)
        return (*split.kept, *part.whole(terms))

    return Part(part.space, put_back)


def remainder(
    space: Space, variables: Sequence[Sum], known: Array, is_product: bool, knee: float, offset: float = 0.0
) -> Part | None:
    """The target less `offset`, over or less what is `known`, with the noise that it then has. None if undefined."""
    samples = space.samples
    target = (samples.target - offset) / known if is_product else samples.target - offset - known
    sigma = 1 / (space.weights * linearised_weights(samples.target, knee) * (np.abs(known) if is_product else 1))
    if not (np.isfinite([target, sigma]).all() and np.ptp(target)):
        return None
    language = replace(space.language, target_dimension=None) if is_product else space.language
    left = replace(space, samples=replace(samples, target=target, sigma=sigma), language=language)
    return in_variables(left, variables)
