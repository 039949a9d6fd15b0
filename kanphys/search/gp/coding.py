"""Between Python's values and the kernel's arrays."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from kanphys.arrays import Array, Indices
from kanphys.estimate import costs
from kanphys.formula.operators import OPERATORS
from kanphys.formula.tree import Node
from kanphys.search import sums
from kanphys.search.kernel.genes import (
    CODES,
    FIRST_MACRO,
    GENE,
    GROUP,
    MAX_GENES,
    PLAIN,
    POWER,
    TERM,
    Genes,
)
from kanphys.search.kernel.state import ARGUMENT, LITERAL, SHAPE, Grammar, Pieces, Pool, Rows
from kanphys.search.language import Language, dimension_key
from kanphys.search.space import Space
from kanphys.search.sums import Factor, Group, Product, Sum, Term

FORBIDDEN = 1e4
_SCALABLE = (sums.PLAIN, "Max", "Min", "Abs")

_Gene = tuple[float, int, int, int, bool]


def encode(terms: Sum, language: Language) -> Genes:
    return np.array(list(_genes((sums.applied(sums.PLAIN, terms),), 0, _names(language))), GENE)


def decode(genes: Genes, language: Language) -> Sum:
    names = _names(language)
    children: dict[int, list] = {}
    for raw, index, depth, kind, free in reversed(genes[1:].tolist()):
        value = np.float64(raw)  # which overflows to infinity, where Python's own floats raise
        inside = tuple(reversed(children.pop(depth + 1, [])))
        base = Group(names[index], inside) if kind == GROUP else index
        children.setdefault(depth, []).append(Term(value, inside, free) if kind == TERM else Factor(base, value, free))
    return tuple(reversed(children[1]))


def atoms_of(genes: Genes) -> Indices:
    return np.asarray(genes["index"][genes["kind"] == POWER])


def pool_of(formulas: Sequence[Genes]) -> Pool:
    genes = np.zeros((len(formulas), MAX_GENES), GENE)
    for row, formula in zip(genes, formulas, strict=True):
        row[: len(formula)] = formula
    return Pool(genes, np.array([len(formula) for formula in formulas], np.int64))


def rows_of(values: Array, target: Array, weight: Array, knee: float = math.inf) -> Rows:
    """Rows for atoms' `values` (atoms, rows). The logarithm of 0 is taken as far below all others."""
    with np.errstate(all="ignore"):
        logs = np.log(values)
        centres = np.nan_to_num(np.sum(logs, axis=1, where=values > 0) / np.sum(values > 0, axis=1))
    logs = np.where(values == 0, centres[:, None] - 200, logs)
    target, weight = target.copy() if knee == math.inf else np.arcsinh(target / knee), weight / weight.max()
    spread = math.hypot(*(weight * (target - np.average(target, weights=weight**2))))
    return Rows(
        np.ascontiguousarray(values), np.ascontiguousarray(logs), centres, target, weight / (spread or 1), float(knee)
    )


def pieces_of(space: Space, rows: Indices) -> Pieces:
    names = _names(space.language)
    pool = pool_of([np.array(list(_genes(piece.factors, 0, names)), GENE) for piece in space.pieces])
    drawn = np.repeat(np.arange(len(space.pieces)), [piece.weight for piece in space.pieces])
    costs = np.array([piece.cost for piece in space.pieces], float)
    values = np.ascontiguousarray(space.piece_values[np.ix_(drawn, rows)])
    return Pieces(Pool(pool.genes[drawn], pool.lengths[drawn]), values, costs[drawn])


def grammar_of(space: Space, rows: Indices) -> Grammar:
    language, names = space.language, _names(space.language)
    function_costs = np.array([OPERATORS[name].cost if name in OPERATORS else costs.MACRO_COST for name in names])
    function_costs[PLAIN] = costs.BRACKET_COST
    programs = [list(_postfix(macro.body)) for macro in language.macros.values()]
    steps = np.full((len(programs), max(map(len, programs), default=1), 2), float(FIRST_MACRO))
    for row, program in zip(steps, programs, strict=True):
        row[: len(program)] = program
    naming_cost = costs.SYMBOL_COST + math.log(max(len(language.atoms) / costs.FEW_VARIABLES, 1))
    is_jump = np.array([atom.jump is not None for atom in language.atoms])
    return Grammar(
        atom_costs=naming_cost + np.array([atom.surcharge for atom in language.atoms]),
        dimensions=np.array([dimension_key(atom.dimension) for atom in language.atoms], float),
        positive=(space.values[:, rows].min(axis=1) >= 0) & ~is_jump,
        levels=space.levels,
        aperiodic=np.array([atom.dimension == {"temperature": 1} for atom in language.atoms]) | is_jump,
        target_dimension=float(dimension_key(language.target_dimension)),
        shapes=_shapes(language.functions, names),
        function_costs=function_costs,
        scalable=np.array([name in _SCALABLE for name in names]),
        macro_codes=steps[..., 0].astype(np.int64),
        macro_values=steps[..., 1].copy(),
        term_cost=costs.TERM_COST,
        constant_cost=costs.COEFFICIENT_COST,
        unit_cost=costs.UNIT_COST,
        root_cost=costs.ROOT_COST if language.roots else FORBIDDEN / 2,
        power_cost=costs.POWER_COST if language.powers else FORBIDDEN,
        divisor_cost=costs.DIVISOR_COST,
        whole_cost=costs.WHOLE_COST,
        degree_cost=costs.DEGREE_COST,
        nesting_cost=costs.NESTING_COST,
        pole_cost=costs.POLE_COST,
        steepest_power=costs.STEEPEST_POWER,
        flattest_power=costs.FLATTEST_POWER,
        most_cancelling=costs.MOST_CANCELLING,
        fewest_turns=costs.FEWEST_TURNS,
        least_arc=costs.LEAST_ARC,
        fewest_levels=costs.FEWEST_LEVELS,
        levels_per_turn=costs.LEVELS_PER_TURN,
    )


def _shapes(functions: Sequence[str], names: Sequence[str]) -> np.ndarray:
    """The shapes of the allowed `functions`, each as many times as its weight. `names` gives their codes."""
    rows = [
        (names.index(function), sign, offset, beside_one, exponent, from_zero)
        for function in functions
        for (sign, offset, beside_one, from_zero), weights in costs.SHAPES.get(function, costs.USUAL_SHAPES).items()
        for exponent, weight in weights.items()
        for _ in range(weight)
    ]
    return np.array(rows or [(PLAIN, 1, 1, 0, -1, False)], SHAPE)


def _names(language: Language) -> list[str]:
    return [*CODES, *language.macros]


def _genes(factors: Product, depth: int, names: list[str]) -> Iterator[_Gene]:
    for base, exponent, free in factors:
        if isinstance(base, Group):
            yield exponent, names.index(base.function), depth, GROUP, free
            for term in base.terms:
                yield term.coefficient, 0, depth + 1, TERM, term.free
                yield from _genes(term.factors, depth + 2, names)
        else:
            yield exponent, base, depth, POWER, free


def _postfix(node: Node) -> Iterator[tuple[int, float]]:
    for arg in node.args:
        yield from _postfix(arg)
    yield (CODES[node.op] if node.args else LITERAL if node.is_numeric else ARGUMENT), node.value
