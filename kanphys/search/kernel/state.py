"""The arrays that the kernel works on."""

from typing import NamedTuple

import numpy as np

from kanphys.arrays import Array, Indices, Mask
from kanphys.search.kernel.genes import MAX_GENES, Genes

MAX_FREE = 36
ARGUMENT, LITERAL = -1, -2
# One way to apply a function, as `estimate.costs.SHAPES` lists them.
SHAPE = np.dtype(
    [("function", "i8"), *((name, "f8") for name in ("sign", "offset", "beside_one", "exponent")), ("from_zero", "?")],
    align=True,
)


class Rows(NamedTuple):
    """The rows to fit. `values` and `logs` are (atoms, rows), and `centres` the means of the logs.

    `weight` is scaled so that the squared residuals sum to about 1 for a constant formula. With a finite `knee`, the
    formula is compared as asinh(f/knee), and `target` is transformed likewise.
    """

    values: Array
    logs: Array
    centres: Array
    target: Array
    weight: Array
    knee: float


class Grammar(NamedTuple):
    """What formulas may hold, and its cost [nats]. A dimension is one number, NaN where it is unknown.

    `shapes` lists the ways to apply the allowed functions, the usual ones many times over. `scalable` functions have
    f(c·x) = c·f(x) for c > 0. Each row of `macro_codes` is a postfix program, with its literals in `macro_values`.
    `levels` counts each atom's distinct values, and `aperiodic` ones make no wave. `estimate.costs` explains the rest.
    """

    atom_costs: Array
    dimensions: Array
    positive: Mask
    levels: Array
    aperiodic: Mask
    target_dimension: float
    shapes: np.ndarray
    function_costs: Array
    scalable: Mask
    macro_codes: Indices
    macro_values: Array
    term_cost: float
    constant_cost: float
    unit_cost: float
    root_cost: float
    power_cost: float
    divisor_cost: float
    whole_cost: float
    degree_cost: float
    nesting_cost: float
    pole_cost: float
    steepest_power: float
    flattest_power: float
    most_cancelling: float
    fewest_turns: float
    least_arc: float
    fewest_levels: float
    levels_per_turn: float


class Pool(NamedTuple):
    """Formulas or pieces of them, one to a row of `genes`."""

    genes: Genes
    lengths: Indices


class Pieces(NamedTuple):
    """The factors that mutations build with, their `values` on the rows, and their `costs`."""

    pool: Pool
    values: Array
    costs: Array


Problem = tuple[Rows, Grammar, Pieces]


class Workspace(NamedTuple):
    """One thread's scratch space. The first six have a row for each gene.

    For a term, `value` is its value, `log` the logarithm of its real powers, and `adjoint` the weighted
    derivative of the formula by the term's logarithm. For a group, `value` is its sum, `base` the function of
    that, `log` the logarithm of `base`, and `adjoint` the weighted derivative of the formula by the sum.
    `counts` holds how many evaluations and fits were made.
    """

    value: Array
    base: Array
    log: Array
    adjoint: Array
    parents: Indices
    has_log: Mask
    residual: Array
    spare: Array
    stack: Array
    slots: Indices
    jacobian: Array
    normal: Array
    factor: Array
    vectors: Array
    counts: Indices


def new_workspace(rows: Rows, grammar: Grammar) -> Workspace:
    count = len(rows.target)
    value, base, log, adjoint = np.empty((4, MAX_GENES, count))
    return Workspace(
        value,
        base,
        log,
        adjoint,
        parents=np.empty(MAX_GENES, np.int64),
        has_log=np.empty(MAX_GENES, np.bool_),
        residual=np.empty(count),
        spare=np.empty((7, count)),
        stack=np.empty(grammar.macro_codes.shape[1]),
        slots=np.empty(MAX_GENES, np.int64),
        jacobian=np.empty((MAX_FREE, count)),
        normal=np.empty((MAX_FREE, MAX_FREE)),
        factor=np.empty((MAX_FREE, MAX_FREE)),
        vectors=np.empty((4, MAX_GENES)),
        counts=np.zeros(2, np.int64),
    )
