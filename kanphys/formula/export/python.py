"""Laws as Python functions of NumPy arrays."""

import keyword
from collections.abc import Sequence

from kanphys.formula.export.rates import Rates
from kanphys.formula.export.subject import Subject
from kanphys.formula.export.syntax import Names, Syntax, function_names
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
    names = Names(_RESERVED)
    functions = [_law(law, names.of_law(law)) for law in laws]
    return "\n\n".join([_imports([law.formula for law in laws]), *functions])


def rates_to_python(systems: Sequence[Rates]) -> str:
    """A module with each system's rates, and a function that runs them."""
    names, formulas = Names(_RESERVED), [formula for system in systems for formula in system.formulas.values()]
    return "\n\n".join([_imports(formulas), *(_system(system, names) for system in systems)])


def _imports(formulas: Sequence[Node]) -> str:
    special = sorted({part.op for formula in formulas for part in walk(formula) if part.op in _SPECIAL})
    return "import numpy as np\n" + (f"from scipy.special import {', '.join(special)}\n" if special else "")


def _docstring(notes: Sequence[str]) -> list[str]:
    text = "\n".join(notes).rstrip().replace("\\", "\\\\").replace('"', '\\"')
    return f'"""{text}\n"""'.split("\n")


def _function(name: str, arguments: Sequence[str], body: Sequence[str]) -> str:
    return f"def {name}({', '.join(arguments)}):\n" + "".join(f"    {line}".rstrip() + "\n" for line in body)


def _law(law: Subject, name: str) -> str:
    scope = Names(_RESERVED)
    columns = scope.claim_all([*law.inputs, law.target])
    arguments = [columns[column] for column in law.inputs]
    notes = [*law.summary(), "", *[f"{columns[column]}: {law.describe(column)}" for column in law.inputs]]
    body = [*_docstring(notes), *[f"{column} = np.asarray({column}, dtype=float)" for column in arguments]]
    if law.memory:
        body += _free_run(law, columns, scope)
    else:
        body.append(f"return {_expression(_SYNTAX.lines(law.formula, lambda column, _: columns[column], 8))}")
    return _function(name, arguments, body)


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


def _system(system: Rates, module: Names) -> str:
    rates, run = module.claim(f"{system.name}_rates"), module.claim(f"{system.name}_run")
    scope = Names(_RESERVED, taken={rates, "solve_ivp"})
    names = scope.claim_all([*system.formulas, *system.inputs])
    states = ", ".join(names[state] for state in system.formulas)
    notes = [system.summary, f"It returns the rates of {states} per {system.unit}.", ""]
    notes += [f"{names[name]}: {system.meanings[name]}" for name in names]
    codes = [f"    {_SYNTAX.code(rate, lambda name, _: names[name])}," for rate in system.formulas.values()]
    text = _function(rates, list(names.values()), [*_docstring(notes), "return (", *codes, ")"])
    if system.is_field:
        return text
    times, start, now, values = (scope.claim(name) for name in ("times", "start", "now", "states"))
    rows = {
        "until-next": f"np.searchsorted({times}, {now}, 'right') - 1",
        "since-last": f"np.searchsorted({times}[:-1], {now})",
    }
    at_now = [
        f"np.asarray({names[name]})[{rows[hold]}]"
        if (hold := system.holds.get(name, "")) in rows
        else f"np.interp({now}, {times}, {names[name]})"
        for name in system.inputs
    ]
    notes = [f"The states ({states}) at each of the rising `{times}`, from their `{start}`.", ""]
    body = [
        *_docstring([*notes, "Each input has one value for each time."] if system.inputs else notes[:1]),
        "from scipy.integrate import solve_ivp",
        "",
        f"{times} = np.asarray({times}, dtype=float)",
        "return solve_ivp(",
        f"    lambda {now}, {values}: {rates}({', '.join([f'*{values}', *at_now])}),",
        f"    {times}[[0, -1]], {start}, 'LSODA', {times},",
        f"    rtol=1e-8, atol=1e-10, max_step=np.median(np.diff({times})),",
        ").y",
    ]
    return f"{text}\n\n{_function(run, [times, start, *(names[name] for name in system.inputs)], body)}"


def _expression(code: str) -> str:
    return f"({code})" if "\n" in code else code
