"""A draft with its numbers multiplied out: c·(a·x + b)² has three constants, of which the data fix only two."""

import numpy as np

from kanphys.formula.evaluate import evaluate
from kanphys.formula.operators import OPERATORS
from kanphys.formula.tree import Node, call, constants, number
from kanphys.search.engines.vocabulary import Vocabulary
from kanphys.search.printing import to_node
from kanphys.search.sums import PLAIN, Factor, Group, Product, Sum, Term, applied, minus, plus, raised

# exp(x + b) becomes e^b·exp(x) only while e^b is an ordinary number.
MAX_SHIFT = 30.0


def folded(draft: Node, vocabulary: Vocabulary) -> Node:
    """The same function, with like terms joined and one scale for each bracket."""
    with np.errstate(all="ignore"):
        return to_node(_sum(draft, vocabulary), vocabulary.language)


def _sum(node: Node, vocabulary: Vocabulary) -> Sum:
    if node.is_numeric:
        return _numeral(node.value)
    if node.op == "symbol":
        return (plus(Factor(list(vocabulary.variables).index(node.name))),)
    parts = [_sum(arg, vocabulary) for arg in node.args]
    values = [_value(part) for part in parts]
    if node.op in OPERATORS and None not in values:
        return _numeral(evaluate(call(node.op, *[number(value or 0) for value in values]), {}))
    first, last = parts[0], parts[-1]
    match node.op:
        case "add" | "sub":
            return _joined(*first, *_scaled(last, 1 if node.op == "add" else -1))
        case "neg":
            return _scaled(first, -1)
        case "mul" | "div":
            return _product(first, last if node.op == "mul" else _power(last, -1, vocabulary))
        case "sqrt":
            return _power(first, 0.5, vocabulary)
        case "pow" if values[1] is not None:
            return _power(first, values[1], vocabulary, free=bool(constants(node.args[1])))
        case "pow":
            return _applied("exp", _product(last, _sum(call("log", node.args[0]), vocabulary)))
        case "Max" | "Min":
            difference = _joined(*first, *_scaled(last, -1))
            if (gap := _value(difference)) is not None:
                return first if (gap > 0) == (node.op == "Max") else last
            return _joined(*last, *_applied(node.op, difference))
    return _applied(node.op, first)


def _term(coefficient: float, factors: Product = ()) -> Term:
    return Term(np.float64(coefficient), factors, free=abs(coefficient) != 1 or not factors)


def _numeral(value: float | np.ndarray) -> Sum:
    return (_term(float(value)),)


def _value(terms: Sum) -> float | None:
    return None if any(term.factors for term in terms) else terms[0].coefficient


def _joined(*terms: Term) -> Sum:
    totals: dict[Product, float] = {}
    for term in terms:
        totals[term.factors] = totals.get(term.factors, 0.0) + term.coefficient
    return tuple(_term(total, factors) for factors, total in totals.items() if total) or _numeral(0)


def _scaled(terms: Sum, by: float) -> Sum:
    return _joined(*(term._replace(coefficient=term.coefficient * by) for term in terms))


def _without_scale(terms: Sum) -> tuple[float, Sum]:
    """A positive scale, and the sum divided by it, whose first variable term then has no constant."""
    scale = abs(next((term for term in terms if term.factors), plus()).coefficient)
    return scale, tuple(_term(term.coefficient / scale, term.factors) for term in terms)


def _as_term(terms: Sum) -> Term:
    if len(terms) == 1:
        return terms[0]
    scale, inside = _without_scale(terms)
    return _term(scale, (applied(PLAIN, inside),))


def _product(left: Sum, right: Sum) -> Sum:
    for one, other in ((left, right), (right, left)):
        if (value := _value(one)) is not None:
            return _scaled(other, value)
    first, second = _as_term(left), _as_term(right)
    powers: dict[int | Group, Factor] = {}
    for factor in (*first.factors, *second.factors):
        known = powers.get(factor.base, Factor(factor.base, 0.0))
        powers[factor.base] = Factor(factor.base, known.exponent + factor.exponent, known.free or factor.free)
    factors = sorted((factor for factor in powers.values() if factor.exponent), key=repr)
    return _joined(_term(first.coefficient * second.coefficient, tuple(factors)))


def _power(terms: Sum, exponent: float, vocabulary: Vocabulary, free: bool = False) -> Sum:
    if exponent in (0, 1):
        return terms if exponent else _numeral(1)
    term = _as_term(terms)
    if exponent % 1 == 0:
        return _joined(_term(term.coefficient**exponent, raised(term.factors, exponent)))
    scale, inside = _without_scale(terms)
    match inside:
        case [Term(1, [Factor(_, 1, _)] as factors)]:
            pass
        # A root passes to the factors only if none is negative.
        case [Term(1, factors)] if all(factor.base in vocabulary.unsigned for factor in factors):
            pass
        case _:
            factors = (applied(PLAIN, inside),)
    roots = tuple(Factor(factor.base, factor.exponent * exponent, factor.free or free) for factor in factors)
    return _joined(_term(scale**exponent, roots))


def _applied(function: str, terms: Sum) -> Sum:
    shift, rest = sum(term.coefficient for term in terms if not term.factors), [t for t in terms if t.factors]
    if function == "exp" and rest and abs(shift) < MAX_SHIFT:
        return (_term(np.exp(shift), (applied(function, rest),)),)
    if function == "erfc" and rest and all(term.coefficient < 0 for term in rest):
        return _joined(_term(2), minus(applied(function, _scaled(terms, -1))))
    if function in ("sin", "cos") and (half_turns := np.round(shift / np.pi)):
        return (_term((-1) ** half_turns, (applied(function, _joined(*terms, _term(-half_turns * np.pi))),)),)
    scale, inside = _without_scale(terms)
    if function == "log":
        return _joined(_term(np.log(scale)), plus(applied(function, inside)))
    if function in ("Abs", "Max", "Min"):
        return (_term(scale, (applied(function, inside),)),)
    return (plus(applied(function, terms)),)
