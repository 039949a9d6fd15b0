"""Smaller problems within a law: separability, as in Udrescu and Tegmark's AI Feynman.

A part is searched alone, in its few variables, and its formulas are then put back into the whole.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kanphys.arrays import Array
from kanphys.search.loss import linearised_weights
from kanphys.search.space import Space, reduced
from kanphys.search.sums import PLAIN, Factor, Group, Product, Sum, Term, applied, atoms_in, plus, with_atoms

# A formula's sensitivity to a part is taken over this share of the part's size.
NUDGE = 1e-5


@dataclass(frozen=True)
class Part:
    """A smaller `space`, and the function that turns a formula for it into one for the `whole`."""

    space: Space
    whole: Callable[[Sum], Sum] = tuple


@dataclass(frozen=True)
class Split:
    """A formula with a gap for a function of the `atoms`. `whole` fills it, as the formula itself did with `former`."""

    whole: Callable[[Sum], Sum]
    former: Sum
    atoms: tuple[int, ...]


def in_variables(space: Space, variables: Sequence[Sum]) -> Part:
    """The same target in fewer `variables`, each a sum in the atoms of `space`."""
    return Part(reduced(space, variables), partial(with_atoms, meanings=variables))


def splits_of(terms: Sum) -> Iterator[Split]:
    """The ways to keep a formula but for some factors or terms, at any depth, that hold a function of fewer atoms.

    A good approximation tends to have the simple parts right, and to imitate the rest.
    """
    everything = {atom for term in terms for atom in atoms_in(term.factors)}
    for atoms in dict.fromkeys(
        [*map(_atoms_of, _members(terms)), *(frozenset(everything - {atom}) for atom in sorted(everything))]
    ):
        if atoms and atoms != everything:
            for whole, former in _gaps(terms, atoms):
                if any(isinstance(factor.base, Group) for term in former for factor in term.factors):
                    yield Split(whole, former, tuple(sorted(atoms)))


def left_by(split: Split, space: Space, knee: float) -> Part | None:
    """What the gap would have to hold for the formula to fit, to first order. Its formulas come back as whole ones."""
    former, predicted = space.values_of(split.former), space.values_of(split.whole(split.former))
    nudge = NUDGE * float(np.median(np.abs(former)))
    sensitivity = (space.values_of(split.whole((*split.former, Term(nudge)))) - predicted) / nudge
    variables = [(plus(Factor(atom)),) for atom in split.atoms]
    part = remainder(space, variables, predicted - sensitivity * former, sensitivity, knee)
    return part and Part(part.space, lambda terms: split.whole(part.whole(terms)))


def remainder(
    space: Space, variables: Sequence[Sum], offset: Array | float, factor: Array | float, knee: float
) -> Part | None:
    """The f for which `offset` + `factor`·f is the target, with the noise that it then has. None if undefined."""
    samples = space.samples
    target = (samples.target - offset) / factor
    sigma = 1 / (space.weights * linearised_weights(samples.target, knee) * np.abs(factor))
    if not (np.isfinite([target, sigma]).all() and np.ptp(target)):
        return None
    language = space.language if np.allclose(factor, 1) else replace(space.language, target_dimension=None)
    left = replace(space, samples=replace(samples, target=target, sigma=sigma), language=language)
    return in_variables(left, variables)


def _members(terms: Sum) -> Iterator[Product]:
    """Every term and factor, at any depth."""
    for term in terms:
        yield term.factors
        for factor in term.factors:
            yield (factor,)
            yield from _members(factor.base.terms) if isinstance(factor.base, Group) else ()


def _atoms_of(factors: Product) -> frozenset[int]:
    return frozenset(atoms_in(factors))


def _gaps(terms: Sum, atoms: frozenset[int]) -> Iterator[tuple[Callable[[Sum], Sum], Sum]]:
    """The largest sums of terms, and products of factors, in `atoms` alone: each with the way to put another there."""
    others = tuple(term for term in terms if not _atoms_of(term.factors) <= atoms)
    if len(others) < len(terms):
        yield partial(_beside, others), tuple(term for term in terms if term not in others)
    for term in others:
        rest = tuple(other for other in terms if other is not term)
        kept = tuple(factor for factor in term.factors if not _atoms_of((factor,)) <= atoms)
        if len(kept) < len(term.factors):
            former = plus(*(factor for factor in term.factors if factor not in kept))
            yield partial(_within, rest, term._replace(factors=kept), applied(PLAIN, ()), tuple), (former,)
        for factor in kept:
            around = term._replace(factors=tuple(other for other in term.factors if other is not factor))
            for inner, held in _gaps(factor.base.terms, atoms) if isinstance(factor.base, Group) else ():
                yield partial(_within, rest, around, factor, inner), held


def _beside(rest: Sum, terms: Sum) -> Sum:
    return (*rest, *terms)


def _within(rest: Sum, around: Term, factor: Factor, inner: Callable[[Sum], Sum], terms: Sum) -> Sum:
    """`rest` plus `around` times a group like `factor`, which holds what `inner` makes of `terms`."""
    assert isinstance(factor.base, Group)
    filled = factor._replace(base=Group(factor.base.function, inner(terms)))
    return (*rest, around._replace(factors=(*around.factors, filled)))
