"""From a problem's text to its formulas and numbers, with a message for each mistake."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import product

from kanphys.errors import InputError, suggestion
from kanphys.formula.evaluate import evaluate
from kanphys.formula.limits import check_written
from kanphys.formula.parse import parse
from kanphys.formula.tree import Node, number, substitute, symbols, walk
from kanphys.pde.problem import Axis, Equation, Problem
from kanphys.pde.problem_file import Bound, ConditionSpec, Guess, ProblemSpec


@dataclass(frozen=True)
class Scope:
    """The names that stand for numbers or formulas."""

    known: dict[str, Node]

    def formula(self, text: str, place: str, free: Collection[str]) -> Node:
        """`text` with the known names filled in. Only the `free` names may remain."""
        node = substitute(parse(text, variables=[*self.known, *free]), self.known)
        check_written(node, place)
        if any(part.op == "lag" for part in walk(node)):
            raise InputError(f"{place} uses lag, which is for tables. Write a derivative in time")
        for name in symbols(node):
            if name not in free:
                names = [*free, *self.known]
                derivative = any(name.startswith(f"{known}_") for known in free)
                fix = "Derivatives go up to the second order" if derivative else "Give others under [parameters]"
                raise InputError(
                    f'{place} uses the unknown name "{name}".{suggestion(name, names)} '
                    f"It may use: {', '.join(names) or 'only numbers'}. {fix}"
                )
        return node

    def number(self, bound: Bound, place: str) -> float:
        if isinstance(bound, str):
            scope = Scope({"inf": number(math.inf), **self.known})
            bound = float(evaluate(scope.formula(bound, place, ()), {}))
        if math.isnan(bound):
            raise InputError(f"{place} is not a number")
        return bound

    def residual(self, text: str, place: str, free: Collection[str]) -> Node:
        sides = re.split("==?", text)
        if len(sides) != 2:
            raise InputError(f'{place} needs exactly one "=", but it is "{text[:80]}"')
        return self.formula(sides[0], place, free) - self.formula(sides[1], place, free)


def read_scope(spec: ProblemSpec) -> Scope:
    """The known parameters and the definitions. A definition may use those above it."""
    known = {name: number(value) for name, value in spec.parameters.items() if not isinstance(value, Guess)}
    free = [*spec.domain, *_derivatives(spec), *(name for name in spec.parameters if name not in known)]
    for name, text in spec.definitions.items():
        known[name] = Scope(known).formula(text, f'the definition of "{name}"', free)
    return Scope(known)


def read_problem(spec: ProblemSpec) -> Problem:
    """The problem that `spec` states."""
    _check_names(spec)
    scope, derivatives = read_scope(spec), _derivatives(spec)
    axes = tuple(_axis(name, spec, scope) for name in spec.domain)
    guesses = {name: value.guess for name, value in spec.parameters.items() if isinstance(value, Guess)}
    free = [*spec.domain, *derivatives, *guesses]
    pde = Equation("equation", scope.residual(spec.equation, "the equation", free), {})
    conditions = tuple(_condition(condition, axes, scope, free) for condition in dict.fromkeys(spec.conditions))
    return Problem(spec.unknown, axes, derivatives, pde, conditions, guesses)


def _derivatives(spec: ProblemSpec) -> dict[str, tuple[int, ...]]:
    names = list(spec.domain)
    return {spec.unknown: ()} | {
        f"{spec.unknown}_{''.join(names[axis] for axis in axes)}": tuple(sorted(axes))
        for order in (1, 2)
        for axes in product(range(len(names)), repeat=order)
    }


def _check_names(spec: ProblemSpec) -> None:
    if not 1 <= len(spec.domain) <= 3:
        raise InputError(f"[domain] has {len(spec.domain)} coordinates. Give one to three, as in x = [0, 1]")
    names = [*spec.domain, *_derivatives(spec), *spec.parameters, *spec.definitions]
    for name in names:
        if not name.isidentifier():
            raise InputError(f'"{name}" cannot be a name in a formula. Use letters, digits and _')
        if names.count(name) > 1:
            raise InputError(f'the name "{name}" has two meanings. Rename one of them')
    for name in (*spec.periodic, *spec.view):
        if name not in spec.domain:
            place = "periodic" if name in spec.periodic else "[view]"
            raise InputError(f'{place} names "{name}", which is not in [domain].{suggestion(name, spec.domain)}')
    for name in spec.units:
        if name not in names:
            raise InputError(f'[units] names "{name}", which the problem does not have.{suggestion(name, names)}')


def _axis(name: str, spec: ProblemSpec, scope: Scope) -> Axis:
    low, high = (scope.number(end, f"an end of {name} in [domain]") for end in spec.domain[name])
    if not low < high:
        raise InputError(f"[domain] gives {name} = [{low:g}, {high:g}]. Put the lower end first, and a higher one next")
    if name in spec.periodic and math.isinf(high - low):
        raise InputError(f"{name} is periodic, so [domain] must give it one finite period")
    start, stop = (scope.number(end, f"an end of {name} in [view]") for end in spec.view.get(name, (low, high)))
    if math.isinf(stop - start):
        raise InputError(f"{name} has an infinite end. Add [view] with the range to plot and score, as {name} = [0, 1]")
    if not low <= start < stop <= high:
        raise InputError(f"[view] gives {name} = [{start:g}, {stop:g}]. Give a range inside [{low:g}, {high:g}]")
    return Axis(name, low, high, (start, stop), name in spec.periodic)


def _condition(spec: ConditionSpec, axes: tuple[Axis, ...], scope: Scope, free: list[str]) -> Equation:
    place, names, at = f'the condition at "{spec.at[:80]}"', [axis.name for axis in axes], {}
    for part in re.split(r",| and ", spec.at):
        name, equals, text = (piece.strip() for piece in part.partition("="))
        if not equals or name not in names:
            raise InputError(
                f'{place} must fix a coordinate, as in at = "{names[0]} = 0". There are: {", ".join(names)}'
            )
        index, value = names.index(name), scope.number(text.removeprefix("="), place)
        axis = axes[index]
        if index in at:
            raise InputError(f"{place} fixes {name} twice. Write one [[conditions]] entry for each place")
        value = next((end for end in (axis.low, axis.high) if math.isclose(value, end)), value)
        if not axis.low <= value <= axis.high:
            raise InputError(f"{place} lies outside the domain, where {name} runs from {axis.low:g} to {axis.high:g}")
        at[index] = value
    return Equation(f"{spec.equation} at {spec.at}", scope.residual(spec.equation, place, free), at)
