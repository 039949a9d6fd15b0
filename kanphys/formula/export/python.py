"""Laws as Python functions of NumPy arrays."""

import keyword
from collections.abc import Sequence

from kanphys.formula.export.names import Names
from kanphys.formula.export.printer import Syntax, function_names
from kanphys.formula.export.subject import Subject
from kanphys.formula.tree import Node, walk

_SPECIAL = ("erf", "erfc")
_RESERVED = "|".join([*keyword.kwlist, *_SPECIAL, "np", "float", "len", "max", "range"])
_SYNTAX = Syntax(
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
    special = sorted({part.op for law in laws for part in walk(law.formula) if part.op in _SPECIAL})
    imports = "import numpy as np\n" + (f"from scipy.special import {', '.join(special)}\n" if special else "")
    names = Names(_RESERVED)
    return "\n\n".join([imports, *[_function(law, names.of_law(law)) for law in laws]])


def _function(law: Subject, name: str) -> str:
    scope = Names(_RESERVED)
    columns = scope.claim_all([*law.inputs, law.target])
    arguments = [columns[column] for column in law.inputs]
    notes = [*law.summary(), "", *[f"{columns[column]}: {law.describe(column)}" for column in law.inputs]]
    docstring = "\n".join(notes).rstrip().replace("\\", "\\\\").replace('"', '\\"')
    body = [
        *f'"""{docstring}\n"""'.split("\n"),
        *[f"{column} = np.asarray({column}, dtype=float)" for column in arguments],
    ]
    if law.memory:
        body += _free_run(law, columns, scope)
    else:
        body.append(f"return {_expression(_SYNTAX.lines(law.formula, lambda column, _: columns[column], 8))}")
    return f"def {name}({', '.join(arguments)}):\n" + "".join(f"    {line}".rstrip() + "\n" for line in body)


def _free_run(law: Subject, columns: dict[str, str], scope: Names) -> list[str]:
    output, row = columns[law.target], scope.claim("n")
    arguments = ", ".join(columns[column] for column in law.inputs)

    def variable(column: str, steps: int) -> str:
        return f"{columns[column]}[max({row}-{steps}, 0)]" if steps else f"{columns[column]}[{row}]"

    def assign(formula: Node) -> str:
        return f"{output}[{row}] = {_expression(_SYNTAX.lines(formula, variable, 16))}"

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
