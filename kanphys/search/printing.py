"""From the normal form to a formula as one would write it."""

import math
from dataclasses import replace
from fractions import Fraction
from functools import reduce
from itertools import permutations

from kanphys.formula.operators import OPERATORS
from kanphys.formula.text import to_text
from kanphys.formula.tree import Node, call, constant, constants, number, replace_constants
from kanphys.search.language import Language, round_origin
from kanphys.search.sums import PLAIN, Factor, Group, Product, Sum, Term, applied, plus, raised, scaled

# Rows that start this many e-foldings from an exponential's origin are far from it.
DISTANT = 3.0
# f(−x) = sign·f(x)
_SYMMETRY = dict.fromkeys((PLAIN, "sin", "tan", "sinh", "tanh", "erf", "asin", "atan"), -1) | {"cos": 1, "Abs": 1}


def to_node(terms: Sum, language: Language) -> Node:
    """A positive term comes first, and among those the constant."""
    terms = _with_offset_apart(terms[0]) if len(terms) == 1 else terms
    first, *rest = sorted(terms, key=lambda term: (term.coefficient < 0, len(term.factors) > 0))
    node = _term(first, language)
    for term in rest:
        size = _term(term._replace(coefficient=abs(term.coefficient)), language)
        node = node + size if term.coefficient >= 0 else node - size
    return node


def short_text(node: Node) -> str:
    """For a label or a sentence: with three digits of each fitted constant."""
    return to_text(replace_constants(node, (constant(float(f"{value:.3g}")) for value in constants(node))))


def product_node(factors: Product, language: Language) -> Node:
    return _term(Term(1.0, factors, free=False), language)


def fraction_node(value: Fraction) -> Node:
    """A decimal where that is as short, so 1.5 but 2/3."""
    if value.denominator in (1, 2, 4, 5, 10):
        return number(float(value))
    return number(value.numerator) / number(value.denominator)


def _with_offset_apart(term: Term) -> Sum:
    """a·(1 + x) as a + a·x, and a·log(b·x) as c + a·log(x): an offset and a slope are measured separately."""
    match term:
        case Term(slope, [Factor(Group("add", [Term(_, ()), _] | [_, Term(_, ())] as inside), 1)], True):
            return scaled(tuple(inside), slope)
        case Term(slope, [Factor(Group("log", [Term(scale, [_, *_] as inside, True)]), 1)], True) if scale > 0:
            return Term(slope * math.log(scale)), Term(slope, (applied("log", [plus(*inside)]),))
    return (term,)


def _term(term: Term, language: Language) -> Node:
    term, language = _with_decays_from_their_start(term, language)
    term = _with_rounder_constants(_with_positive_brackets(term))
    steps = [factor for factor in term.factors if isinstance(factor.base, int) and language.atoms[factor.base].jump]
    smooth = _with_shared_exponents(tuple(factor for factor in term.factors if factor not in steps))
    factors = sorted(smooth, key=lambda f: (1, 0) if isinstance(f.base, Group) else (0, f.base))
    roots = [factor for factor in factors if abs(factor.exponent) == 0.5 and not factor.free]
    upper = [_power(f, language) for f in factors if f not in roots and (f.exponent > 0 or f.free)]
    lower = [_power(f._replace(exponent=-f.exponent), language) for f in factors if f not in roots and _divides(f)]
    if roots:
        above = any(factor.exponent > 0 for factor in roots)
        under_root = tuple(Factor(f.base, f.exponent * (2 if above else -2)) for f in roots)
        (upper if above else lower).append(call("sqrt", product_node(under_root, language)))
    after = [_power(step._replace(exponent=1.0, free=False), language) for step in sorted(steps)]
    if not (upper or lower):
        upper, after = after, []
    if term.free or not upper:
        upper.insert(0, constant(term.coefficient) if term.free else number(term.coefficient))
    elif term.coefficient < 0:
        upper[0] = -upper[0]
    node = reduce(Node.__mul__, upper)
    return reduce(Node.__mul__, after, node / reduce(Node.__mul__, lower) if lower else node)


def _with_decays_from_their_start(term: Term, language: Language) -> tuple[Term, Language]:
    """a·exp(−k·t) as b·exp(−k·(t − t₀)) where the rows are far from t = 0, so that b is a value that they reach."""
    for place, factor in enumerate(term.factors):
        match factor:
            case Factor(Group("exp", [Term(rate, [Factor(int(index), 1, False)]) as inner]), 1) if term.free:
                atom = language.atoms[index]
                low, high = language.spans.get(atom.node.name, (0.0, 0.0))
                if low > high - low > 0 and DISTANT < abs(rate) * low < 700:
                    start = round_origin(low, high - low)
                    moved = applied("exp", [inner._replace(factors=(Factor(len(language.atoms)),))])
                    language = replace(language, atoms=(*language.atoms, replace(atom, node=atom.node - number(start))))
                    factors = (*term.factors[:place], moved, *term.factors[place + 1 :])
                    term = Term(term.coefficient * math.exp(rate * start), factors)
    return term, language


def _divides(factor: Factor) -> bool:
    return factor.exponent < 0 and not factor.free


def _with_shared_exponents(factors: Product) -> Product:
    """a^p·b^−p as (a/b)^p."""
    for one, other in permutations(factors, 2):
        if one.free and other.free and one.exponent > 0 and math.isclose(one.exponent, abs(other.exponent)):
            both = plus(Factor(one.base), Factor(other.base, math.copysign(1, other.exponent)))
            rest = (factor for factor in factors if factor is not one and factor is not other)
            return (*rest, one._replace(base=Group(PLAIN, (both,))))
    return factors


def _with_positive_brackets(term: Term) -> Term:
    """−a·(b − c) as a·(c − b), −a·log(b/c) as a·log(c/b), and sin(−b) as −sin(b)."""
    coefficient, factors = term.coefficient, list(term.factors)
    for place, (base, exponent, _) in enumerate(factors):
        if not isinstance(base, Group) or exponent % 1:
            continue
        negative, helps = [inner.coefficient < 0 for inner in base.terms], coefficient < 0 and exponent % 2 == 1
        if base.function in _SYMMETRY and (all(negative) or (helps and any(negative) and _SYMMETRY[base.function] < 0)):
            factors[place] = Factor(Group(base.function, scaled(base.terms, -1)), exponent)
            coefficient *= _SYMMETRY[base.function] ** int(exponent)
        elif base.function == "log" and helps and len(base.terms) == 1 and any(map(_divides, base.terms[0].factors)):
            inverse = Term(1 / base.terms[0].coefficient, raised(base.terms[0].factors, -1), base.terms[0].free)
            factors[place], coefficient = Factor(Group("log", (inverse,)), exponent), -coefficient
    return Term(coefficient, tuple(factors), term.free)


def _with_rounder_constants(term: Term) -> Term:
    """Move the coefficient into a bracket whose scale it only sets, if that drops a 1 or saves digits.

    So 0.04·x/(1 + 0.2736·y) becomes x/(25 + 6.84·y).
    """
    for place, (base, exponent, _) in enumerate(term.factors):
        if term.free and isinstance(base, Group) and base.function == PLAIN and exponent in (1, -1, -0.5, 0.5):
            inside = scaled(base.terms, abs(term.coefficient) ** (1 / exponent))
            fixed = [inner for inner in base.terms if not inner.free]
            alone = not any(factor.exponent > 0 for factor in term.factors)
            saved = digits(term.coefficient) + sum(digits(t.coefficient) for t in base.terms if t.free)
            saved += 4 * (fixed == [plus()] and not alone) - sum(digits(inner.coefficient) for inner in inside)
            if len(fixed) == 1 and saved > 2:
                factors = (*term.factors[:place], Factor(Group(PLAIN, inside), exponent), *term.factors[place + 1 :])
                return Term(1.0 if term.coefficient > 0 else -1.0, factors, free=False)
    return term


def digits(value: float) -> int:
    """The significant digits of `value`, or 8 if it has more."""
    return next((count for count in range(1, 8) if math.isclose(float(f"{value:.{count}g}"), value, rel_tol=1e-10)), 8)


def _power(factor: Factor, language: Language) -> Node:
    base = _group(factor.base, language) if isinstance(factor.base, Group) else language.atoms[factor.base].node
    if factor.free:
        return base ** constant(factor.exponent)
    if factor.exponent == 1:
        return base
    exponent = Fraction(factor.exponent).limit_denominator(1000)
    if exponent.denominator == 2 and not language.powers:
        return call("sqrt", base) ** number(exponent.numerator)
    return base ** fraction_node(exponent)


def _group(group: Group, language: Language) -> Node:
    if group.function == "exp" and len(group.terms) == 1 and language.powers:
        for factor in (only := group.terms[0]).factors:
            if isinstance(log := factor.base, Group) and log.function == "log" and factor.exponent == 1:
                exponent = only._replace(factors=tuple(other for other in only.factors if other is not factor))
                return to_node(log.terms, language) ** _term(exponent, language)
    inner = to_node(group.terms, language)
    if group.function == PLAIN:
        return inner
    if group.function in language.macros:
        return language.macros[group.function].apply(inner)
    return call(group.function, inner, *[number(0)] * (OPERATORS[group.function].arity - 1))
