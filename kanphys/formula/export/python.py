"""Laws as Python functions of NumPy arrays."""

import keyword
from collections.abc import Sequence

from kanphys.formula.export.subject import Subject
from kanphys.formula.export.syntax import Names, Syntax, function_names
from kanphys.formula.tree import Node, walk

_SPECIAL = ("erf", "erfc")
RESERVED = "|".join([*keyword.kwlist, *_SPECIAL, "np", "float", "len", "max", "range"])
SYNTAX = Syntax(
    function_names(
        "np.{}".format,
        Max="np.maximum",
        Min="np.minimum",
        asin="np.arcsin",
        acos="np.arccos",
        atan="np.arctan",
        Heaviside="np.heaviside({}, 0.5)",
        erf="erf",
        erfc="erfc",
    ),
    power="**",
)


def to_python(laws: Sequence[Subject]) -> str:
    """A module with one function for each law."""
    names = Names(RESERVED)
    functions = [_function(law, names.of_law(law)) for law in laws]
    return "\n\n".join([imports_for([law.formula for law in laws]), *functions])


def imports_for(formulas: Sequence[Node]) -> str:
    special = sorted({part.op for formula in formulas for part in walk(formula) if part.op in _SPECIAL})
    return "import numpy as np\n" + (f"from scipy.special import {', '.join(special)}\n" if special else "")


def docstring(notes: Sequence[str]) -> list[str]:
    text = "\n".join(notes).rstrip().replace("\\", "\\\\").replace('"', '\\"')
    return f'"""{text}\n"""'.split("\n")


def function(name: str, arguments: Sequence[str], body: Sequence[str]) -> str:
    return f"def {name}({', '.join(arguments)}):\n" + "".join(f"    {line}".rstrip() + "\n" for line in body)


def _function(law: Subject, name: str) -> str:
    scope = Names(RESERVED)
    columns = scope.claim_all([*law.inputs, law.target])
    arguments = [columns[column] for column in law.inputs]
    notes = [*law.summary(), "", *[f"{columns[column]}: {law.describe(column)}" for column in law.inputs]]
    body = [*docstring(notes), *[f"{column} = np.asarray({column}, dtype=float)" for column in arguments]]
    if law.memory:
        body += _free_run(law, columns, scope)
    else:
        body.append(f"return {_expression(SYNTAX.lines(law.formula, lambda column, _: columns[column], 8))}")
    return function(name, arguments, body)


def _free_run(law: Subject, columns: dict[str, str], scope: Names) -> list[str]:
    output, row = columns[law.target], scope.claim("n")
    arguments = ", ".join(columns[column] for column in law.inputs)

    def variable(column: str, steps: int) -> str:
        return f"{columns[column]}[max({row}-{steps}, 0)]" if steps else f"{columns[column]}[{row}]"

    def assign(formula: Node) -> str:
        return f"{output}[{row}] = {_expression(SYNTAX.lines(formula, variable, 16))}"

    return [
        *([f"{arguments} = np.broadcast_arrays({arguments})"] if len(law.inputs) > 1 else []),
        f"{output} = np.empty(len({columns[law.inputs[0]]}))",
        f"for {row} in range(len({output})):",
        f"    if {row} == 0:",
        f"        {assign(law.steady)}",
        "    else:",
        f"        {assign(law.formula)}",
        f"return {output}",
    ]


def _expression(code: str) -> str:
    return f"({code})" if "\n" in code else code
