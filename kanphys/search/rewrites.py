"""Other ways to write the same formula, one step away. The kernel then finds out which are shorter."""

import math
from collections.abc import Iterator
from itertools import chain, combinations, permutations, product

from kanphys.search.language import Language
from kanphys.search.sums import PLAIN, Factor, Group, Product, Sum, Term, applied, atoms_in, plus, raised, scaled

Powers = dict[int | Group, float]
_INVERSES = {"exp": "log", "log": "exp"}


def rewrites(terms: Sum) -> Iterator[Sum]:
    yield from _factored(terms)
    yield from _squares(terms)
    yield from _joined_logarithms(terms)
    for place, term in enumerate(terms):
        for changed in _of_term(term):
            yield (*terms[:place], *changed, *terms[place + 1 :])


def with_sines(terms: Sum, language: Language) -> Iterator[Sum]:
    """Not the same formula, but one that it may imitate: a term's function of an angle as the sine or the cosine."""
    for (place, term), (index, atom) in product(enumerate(terms), enumerate(language.atoms)):
        own = [factor for factor in term.factors if set(atoms_in((factor,))) == {index}]
        for function in ("sin", "cos") if atom.is_angle and own else ():
            if function in language.functions:
                factors = (
                    *(factor for factor in term.factors if factor not in own),
                    applied(function, [plus(Factor(index))]),
                )
                yield (*terms[:place], Term(term.coefficient, factors), *terms[place + 1 :])


def without_a_kink(terms: Sum) -> Iterator[Sum]:
    """With a `Max` or an `Abs` as a plain bracket, which is the same formula if no row lies beyond the kink."""
    for place, term in enumerate(terms):
        for at, factor in enumerate(term.factors):
            if not isinstance(group := factor.base, Group):
                continue
            bare = [Group(PLAIN, group.terms)] if group.function in ("Max", "Abs") else []
            for base in (*bare, *(Group(group.function, inner) for inner in without_a_kink(group.terms))):
                factors = (*term.factors[:at], factor._replace(base=base), *term.factors[at + 1 :])
                yield (*terms[:place], term._replace(factors=factors), *terms[place + 1 :])


def _of_term(term: Term) -> Iterator[Sum]:
    yield from _joined_exponentials(term)
    for place, factor in enumerate(term.factors):
        if not isinstance(group := factor.base, Group):
            continue
        others = (*term.factors[:place], *term.factors[place + 1 :])
        for inner in rewrites(group.terms):
            yield (term._replace(factors=(*others, factor._replace(base=Group(group.function, inner)))),)
        if group.function in (PLAIN, "Max", "Abs"):
            yield from _rebalanced(term.coefficient, others, group, factor.exponent)
        if group.function == PLAIN and factor.exponent in (1, 2):
            rest = (*others, Factor(group, factor.exponent - 1))
            yield tuple(Term(term.coefficient * inner.coefficient, rest + inner.factors) for inner in group.terms)
        if len(group.terms) == 1 and group.function in _INVERSES:
            yield from _cancelled(term.coefficient, others, group, factor.exponent)
        if group.function == "log" and factor.exponent == 1:
            inverse = applied("log", [plus(applied(PLAIN, group.terms, -1))])
            yield (Term(-term.coefficient, (*others, inverse), term.free),)
        if group.function in ("erf", "erfc") and factor.exponent == 1:
            twin = applied("erf" if group.function == "erfc" else "erfc", group.terms)
            yield Term(term.coefficient, others), Term(-term.coefficient, (*others, twin))
        if group.function == "erfc" and factor.exponent == 1:
            mirrored = applied("erfc", scaled(group.terms, -1))
            yield Term(2 * term.coefficient, others), Term(-term.coefficient, (*others, mirrored))


def _joined_exponentials(term: Term) -> Iterator[Sum]:
    """exp(a)·exp(b) as exp(a + b)."""
    rest, exponents = [], []
    for factor in term.factors:
        match factor:
            case Factor(Group("exp", inner), power):
                exponents.append(scaled(inner, power))
            case _:
                rest.append(factor)
    if len(exponents) > 1:
        yield (term._replace(factors=(*rest, applied("exp", chain(*exponents)))),)


def _cancelled(coefficient: float, outside: Product, group: Group, exponent: float) -> Iterator[Sum]:
    """exp(c·log(s)) as a power of s, and log(c·exp(s)) as a sum."""
    match group.terms[0]:
        case Term(scale, [Factor(Group(function, inner), 1)]) if function == _INVERSES[group.function]:
            if function == "log":
                yield (Term(coefficient, (*outside, Factor(Group(PLAIN, inner), scale * exponent, free=True))),)
            elif scale > 0:
                yield (Term(coefficient, (*outside, applied(PLAIN, [*inner, Term(math.log(scale))], exponent))),)


def _rebalanced(coefficient: float, outside: Product, group: Group, exponent: float) -> Iterator[Sum]:
    """Divide a bracket by a part of one of its terms, or take in a factor from outside it."""
    divisors: list[tuple[float, Product]] = [(abs(term.coefficient), ()) for term in group.terms if term.free]
    divisors += [(1.0, term.factors) for term in group.terms if len(term.factors) > 1]
    divisors += [(1.0, (factor,)) for term in group.terms for factor in term.factors]
    divisors += [(1.0, raised((factor,), -1 / exponent)) for factor in outside]
    for size, divisor in dict.fromkeys(divisors):
        inside = [term._replace(factors=term.factors + raised(divisor, -1)) for term in scaled(group.terms, 1 / size)]
        bracket = applied(group.function, inside, exponent)
        yield (Term(coefficient * size**exponent, (*outside, *raised(divisor, exponent), bracket)),)


def _powers(term: Term) -> Powers:
    return {factor.base: factor.exponent for factor in term.factors}


def _factored(terms: Sum) -> Iterator[Sum]:
    """Take out what the terms with some factor have in common, or those with equal coefficients."""
    powers = [_powers(term) for term in terms]
    places = range(len(terms))
    subsets = [
        tuple(p for p in places if powers[p].get(base, 0) * sign > 0) for e in powers for base, sign in e.items()
    ]
    sizes = [abs(term.coefficient) for term in terms]
    subsets += [tuple(p for p in places if math.isclose(sizes[p], size, rel_tol=0.1)) for size in sizes]
    for subset in dict.fromkeys(subsets):
        if len(subset) < 2:
            continue
        shared = {base: [powers[place].get(base, 0) for place in subset] for base in powers[subset[0]]}
        common = tuple(Factor(base, min(p, key=abs)) for base, p in shared.items() if min(p) * max(p) > 0)
        size = sizes[subset[0]]
        inside = [Term(terms[p].coefficient / size, terms[p].factors + raised(common, -1)) for p in subset]
        yield (Term(size, (*common, applied(PLAIN, inside))), *(terms[p] for p in places if p not in subset))


def _squares(terms: Sum) -> Iterator[Sum]:
    """a² + 2ab + b² as (a + b)²."""
    for first, second in combinations(terms, 2):
        a, b = _powers(first), _powers(second)
        middle = {base: (a.get(base, 0) + b.get(base, 0)) / 2 for base in a | b if a.get(base, 0) != -b.get(base, 0)}
        both = first.coefficient * second.coefficient
        for cross in terms:
            if both > 0 and _powers(cross) == middle and math.isclose(cross.coefficient**2, 4 * both, rel_tol=0.1):
                ratio = cross.coefficient / first.coefficient / 2
                root = applied(PLAIN, [plus(*raised(first.factors, 0.5)), Term(ratio, raised(second.factors, 0.5))], 2)
                yield (Term(first.coefficient, (root,)), *(t for t in terms if t not in (first, second, cross)))


def _joined_logarithms(terms: Sum) -> Iterator[Sum]:
    """a·m·log(x) + b·m·log(y) as a·m·log(x·y^(b/a)), and a·m·log(x) + b·m as a·m·log(c·x)."""
    for first, second in permutations(terms, 2):
        ratio, inner = second.coefficient / first.coefficient, _logarithm(first)
        rest = _powers(first).items() - {(inner, 1)}
        if inner is None or abs(ratio) > 50:
            continue
        if (other := _logarithm(second)) and _powers(second).items() - {(other, 1)} == rest:
            joined = Term(1.0, (applied(PLAIN, inner.terms), Factor(Group(PLAIN, other.terms), ratio, free=True)))
        elif _powers(second).items() == rest:
            joined = Term(math.exp(ratio), (applied(PLAIN, inner.terms),))
        else:
            continue
        factors = (*(factor for factor in first.factors if factor.base != inner), applied("log", [joined]))
        yield (first._replace(factors=factors), *(term for term in terms if term not in (first, second)))


def _logarithm(term: Term) -> Group | None:
    groups = (factor.base for factor in term.factors if factor.exponent == 1)
    return next((group for group in groups if isinstance(group, Group) and group.function == "log"), None)
