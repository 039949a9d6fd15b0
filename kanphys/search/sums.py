"""The search's normal form as Python values: a sum of terms, each a coefficient times powers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

PLAIN = "add"


class Group(NamedTuple):
    """A `function` of a sum. `PLAIN` is a bracket, and `Max` compares with 0."""

    function: str
    terms: Sum


class Factor(NamedTuple):
    """A power of a group, or of the atom with this index. A `free` exponent is fitted."""

    base: int | Group
    exponent: float = 1.0
    free: bool = False


class Term(NamedTuple):
    """A coefficient that is not `free` is 1 or −1."""

    coefficient: float
    factors: Product = ()
    free: bool = True


Product = tuple[Factor, ...]
Sum = tuple[Term, ...]


def plus(*factors: Factor) -> Term:
    return Term(1.0, factors, free=False)


def minus(*factors: Factor) -> Term:
    return Term(-1.0, factors, free=False)


def applied(function: str, terms: Iterable[Term], exponent: float = 1.0) -> Factor:
    return Factor(Group(function, tuple(terms)), exponent)


def raised(factors: Product, exponent: float) -> Product:
    return tuple(factor._replace(exponent=factor.exponent * exponent) for factor in factors)


def scaled(terms: Sum, by: float) -> Sum:
    return tuple(Term(by * term.coefficient, term.factors, term.free or abs(by) != 1) for term in terms)


def exponential(terms: Sum, sign: float) -> Sum:
    """exp(terms), with each c·log(s) among them as a power of s."""
    powers, rest = [], []
    for term in terms:
        match term.factors:
            case [Factor(Group("log", inner), 1)]:
                powers.append(Factor(Group(PLAIN, inner), term.coefficient, free=True))
            case _:
                rest.append(term)
    return (Term(sign, (*powers, *([applied("exp", rest)] if rest else []))),)


def is_power_law(terms: Sum) -> bool:
    return len(terms) == 1 and not any(isinstance(factor.base, Group) for factor in terms[0].factors)


def atoms_in(factors: Product) -> Iterator[int]:
    for factor in factors:
        if isinstance(factor.base, Group):
            for term in factor.base.terms:
                yield from atoms_in(term.factors)
        else:
            yield factor.base


def with_atoms(terms: Sum, meanings: Sequence[Sum]) -> Sum:
    """`terms` with each atom replaced by the sum that `meanings` has at its index."""

    def replaced(base: int | Group) -> Group:
        if isinstance(base, Group):
            return Group(base.function, with_atoms(base.terms, meanings))
        return Group(PLAIN, meanings[base])

    return _opened([t._replace(factors=tuple(f._replace(base=replaced(f.base)) for f in t.factors)) for t in terms])


def _opened(terms: Iterable[Term]) -> Sum:
    """`terms` without the brackets that hold only a product."""

    def opened(factor: Factor) -> Product:
        match factor:
            case Factor(Group("add", [Term(1, inside, False)]), exponent, free):
                return tuple(each._replace(free=each.free or free) for each in raised(inside, exponent))
        return (factor,)

    return tuple(term._replace(factors=tuple(e for f in term.factors for e in opened(f))) for term in terms)
