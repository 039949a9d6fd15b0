"""The operator table and the options of a fit, in PySR's terms."""

from typing import Any

import numpy as np

from kanphys.arrays import Array
from kanphys.formula.operators import OPERATORS
from kanphys.formula.parse import Macro
from kanphys.formula.tree import Node, call
from kanphys.search.engines.vocabulary import ARGUMENT, Vocabulary
from kanphys.search.options import FitOptions

ITERATIONS, MAX_SIZE = 100, 25
# The search ends at a mean squared error of this share of the target's variance.
EXACT_LOSS = 1e-13
# PySR ships compiled for single precision alone. A formula is then exact within this share of its value.
SINGLE_ERROR = 1e-6
# A column that varies by less than this share of its size, as a time stamp does, is worth compiling for double.
NARROW = 0.01
# An operator counts as one node for each so many nats of its cost.
NODE_COST = 2.5

_SIGNS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "neg": "-", "pow": "^"}
# Outside these domains Julia throws an error, where PySR needs NaN.
_DOMAINS = {"sqrt": "u >= 0", "log": "u > 0", "pow": "u >= 0 || isinteger(v)"}
_DOMAINS |= dict.fromkeys(("asin", "acos"), "abs(u) <= 1") | dict.fromkeys(("sin", "cos", "tan"), "isfinite(u)")
# PySR 0.16 guards the other functions itself.
_UNGUARDED = {"asin": "guarded_asin", "acos": "guarded_acos"}


def spellings(vocabulary: Vocabulary) -> dict[str, Macro]:
    """The operators that PySR is given by their source, each as the draft that it stands for."""
    language = vocabulary.language
    guarded = {new: name for name, new in _UNGUARDED.items() if name in language.functions}
    return {new: Macro(new, (ARGUMENT.name,), call(name, ARGUMENT)) for new, name in guarded.items()} | {
        **language.macros
    }


def settings(vocabulary: Vocabulary, options: FitOptions, table: Array, timed: bool) -> dict[str, Any]:
    """The arguments of `PySRRegressor` that all its versions share, for a `table` whose last column is the target.

    A `timed` search runs until it is stopped.
    """
    spreads, sizes = table.std(axis=0), np.sqrt(np.mean(table**2, axis=0))
    is_single = bool(np.all(spreads >= NARROW * sizes))
    language = vocabulary.language
    names = [*["pow"] * language.powers, *["sqrt"] * language.roots, *language.functions]
    rows = {_UNGUARDED.get(name, _julia_name(name)): OPERATORS[name] for name in names if name in OPERATORS}
    sources = {
        name: f"{name}({ARGUMENT.name}::T) where {{T}} = T({_julia(vocabulary.body(macro.body))})"
        for name, macro in spellings(vocabulary).items()
    }
    unary = [name for name, row in rows.items() if row.arity == 1]
    # Laws seldom hold a sine of a sine, and leaving those out spares most of the search.
    rare = [name for name in unary if rows[name].cost > OPERATORS["log"].cost]
    budgeted = not timed or "generations" in options.model_fields_set
    iterations = options.generations if "generations" in options.model_fields_set else ITERATIONS
    return {
        "binary_operators": ["+", "-", "*", "/", *(name for name, row in rows.items() if row.arity == 2)],
        "unary_operators": [sources.get(name, name) for name in dict.fromkeys([*unary, *sources])],
        "complexity_of_operators": {name: round(row.cost / NODE_COST) for name, row in rows.items()} or None,
        "constraints": {"^": (-1, 1)} if language.powers else {},
        "nested_constraints": {name: dict.fromkeys(rare, 0) for name in rare} or None,
        "maxsize": MAX_SIZE,
        "niterations": iterations if budgeted else 10**6,
        "early_stop_condition": float((SINGLE_ERROR * sizes[-1]) ** 2 if is_single else EXACT_LOSS * spreads[-1] ** 2),
        # Fit constants as a mutation too, not only at the end of an iteration.
        "weight_optimize": 0.001,
        # Today's defaults, for version 0.16 too.
        "parsimony": 0.0,
        "adaptive_parsimony_scaling": 1040.0,
        "precision": 32 if is_single else 64,
        "random_state": options.seed % 2**32,
        "deterministic": (options.threads or 1) == 1,
        "update": False,
        "progress": False,
        "verbosity": 0,
    }


def _julia_name(name: str) -> str:
    return _SIGNS.get(name, name.lower())


def _julia(node: Node) -> str:
    """A formula in `ARGUMENT`, which is of the type T."""
    if not node.args:
        return f"T({node.value!r})" if node.is_numeric else ARGUMENT.name
    if node.op == "Heaviside":
        return f"((1 + sign({_julia(node.args[0])})) / 2)"
    function = f"({_julia_name(node.op)})"
    if domain := _DOMAINS.get(node.op):
        parameters = ", ".join("uv"[: len(node.args)])
        function = f"(({parameters}) -> ({domain}) ? {function}({parameters}) : T(NaN))"
    return f"{function}({', '.join(map(_julia, node.args))})"
