"""Differential equations in the formats of `export`: LaTeX, Python and Modelica."""

from collections.abc import Sequence

from kanphys.errors import InputError
from kanphys.formula.export import modelica, python
from kanphys.formula.export.subject import one_line
from kanphys.formula.export.syntax import Names
from kanphys.formula.latex import equation, escape, left_side, symbol_latex, uncertain_latex, unit_latex
from kanphys.formula.parse import parse
from kanphys.formula.tree import Node, walk
from kanphys.formula.units import seconds_in
from kanphys.report.kinds.identify import HOLDS, front_table
from kanphys.report.latex import latex_table, to_latex_document
from kanphys.report.outline import outline
from kanphys.tasks.identify.result import Equations, IdentifyResult


def equations_text(results: Sequence[IdentifyResult], to: str, pick: int | None, part: str) -> str:
    """The chosen equations of `results`, or number `pick` of their fronts. `part` is as for a law in LaTeX."""
    systems = [(result, result.pick(pick)) for result in results]
    if to == "latex" and part == "document":
        if pick is not None:
            raise InputError("--document reports the chosen equations. Leave out --pick, or --document")
        return to_latex_document(outline(results))
    if to == "latex" and part == "front":
        tables = [latex_table(front_table(result)) for result in results]
        return "\n\n".join(["% Needs \\usepackage{amsmath,array,longtable}", *tables]) + "\n"
    if to == "latex":
        return "\n".join(_latex(*pair) for pair in systems)
    if to == "python":
        names, trees = Names(python.RESERVED), [tree for _, system in systems for tree in system.trees().values()]
        return "\n\n".join([python.imports_for(trees), *(_python(*pair, names) for pair in systems)])
    if to == "modelica":
        names = Names(modelica.RESERVED)
        return "\n".join(_modelica(*pair, names) for pair in systems)
    raise InputError("differential equations are exported as latex, python or modelica. Name one of those with --to")


def _arguments(result: IdentifyResult, system: Equations) -> list[str]:
    """What the rates read beside the states."""
    others = [*result.derivatives(), *([result.field.space] if result.field else []), *result.inputs]
    return [name for name in others if name in system.variables()]


def _meaning(result: IdentifyResult, name: str) -> str:
    header, unit = (
        result.symbols.get(name, "a derivative" if name in result.derivatives() else "hidden"),
        result.units.get(name),
    )
    text = f"{header} in {unit}" if unit and not header.endswith(f"[{unit}]") else header
    text += f", fitted from {result.ranges[name][0]:g} to {result.ranges[name][1]:g}" if name in result.ranges else ""
    return one_line(text + (f"; it {HOLDS[hold]}" if (hold := result.holds.get(name, "")) in HOLDS else ""))


def _templates(system: Equations) -> dict[str, Node]:
    return {state: parse(text) for state, text in system.templates.items()}


def _latex(result: IdentifyResult, system: Equations) -> str:
    sign = r"\partial " if result.field else r"\mathrm{d}"
    lines = []
    for state, rate in _templates(system).items():
        derivative = rf"\frac{{{sign}{symbol_latex(state)}}}{{{sign}t}}"
        lines.append(
            equation(state, rate, result.rate_unit(state)).replace(
                f"  {left_side(state, rate)} ", f"  {derivative} ", 1
            )
        )

    def with_unit(text: str, unit: str | None) -> str:
        return f"{text}~{unit_latex(unit)}" if unit and unit != "1" else text

    values = [
        with_unit(f"${symbol_latex(c.name)} = {uncertain_latex(c.value, c.stderr)}$", c.unit) for c in system.constants
    ]
    units = [
        with_unit(f"${symbol_latex(name)}$ is in", unit)
        for name in dict.fromkeys([*system.equations, *_arguments(result, system), result.time])
        if (unit := result.units.get(name)) and unit != "1"
    ]
    sentences = ["with " + ",\n".join(values) + ". Uncertainties are standard errors."] if values else []
    sentences += [",\n".join(units) + "."] if units else []
    return (
        "\n".join([f"% {escape(one_line(result.name))}", *lines, r"{\emergencystretch=10em", *sentences, r"\par}"])
        + "\n"
    )


def _python(result: IdentifyResult, system: Equations, module: Names) -> str:
    rates, run = module.claim(f"{result.name}_rates"), module.claim(f"{result.name}_run")
    scope = Names(python.RESERVED, taken={rates, "solve_ivp"})
    inputs = _arguments(result, system)
    names = scope.claim_all([*system.equations, *inputs])
    states, drivers = (", ".join(names[name] for name in part) for part in (system.equations, inputs))
    unit = result.units.get(result.time) or f"unit of {result.time}"
    notes = [f"The rates of {states} per {unit}, as kanphys found them for {one_line(result.name)}.", ""]
    notes += [f"{names[name]}: {_meaning(result, name)}" for name in names]
    codes = [python.SYNTAX.code(tree, lambda name, _: names[name]) for tree in system.trees().values()]
    body = [*python.docstring(notes), "return (", *(f"    {code}," for code in codes), ")"]
    text = python.function(rates, list(names.values()), body)
    if result.field:
        return text
    times, start, now, values = (scope.claim(name) for name in ("times", "start", "now", "states"))
    rows = {
        "until-next": f"np.searchsorted({times}, {now}, 'right') - 1",
        "since-last": f"np.searchsorted({times}[:-1], {now})",
    }
    at_now = [
        f"np.asarray({names[name]})[{rows[hold]}]"
        if (hold := result.holds.get(name, "")) in rows
        else f"np.interp({now}, {times}, {names[name]})"
        for name in inputs
    ]
    notes = [f"The states ({states}) at each of the rising `{times}`, from their `{start}`.", ""]
    body = [
        *python.docstring([*notes, "Each input has one value for each time."] if inputs else notes[:1]),
        "from scipy.integrate import solve_ivp",
        "",
        f"{times} = np.asarray({times}, dtype=float)",
        "return solve_ivp(",
        f"    lambda {now}, {values}: {rates}({', '.join([f'*{values}', *at_now])}),",
        f"    {times}[[0, -1]], {start}, 'LSODA', {times},",
        f"    rtol=1e-8, atol=1e-10, max_step=np.median(np.diff({times})),",
        ").y",
    ]
    return f"{text}\n\n{python.function(run, [times, start, *filter(None, [drivers])], body)}"


def _modelica(result: IdentifyResult, system: Equations, packages: Names) -> str:
    if result.field:
        raise InputError("Modelica has no partial derivatives. Export a field's equation as latex or python")
    if (seconds := seconds_in(result.units.get(result.time))) is None:
        raise InputError(f'Modelica needs the unit of the time. Run identify again with --unit "{result.time}=h"')
    inputs, package = _arguments(result, system), packages.claim(result.name)
    names = Names(modelica.RESERVED).claim_all([*system.equations, *inputs, *(c.name for c in system.constants)])
    lines = [f"parameter Real {names[c.name]} = {c.value!r} {modelica.string(c.unit or '')};" for c in system.constants]
    lines += [f"RealInput {names[name]} {modelica.string(_meaning(result, name))};" for name in inputs]
    lines += [
        f"{'RealOutput' if state in result.states else 'Real'} {names[state]}"
        f"(start = {noise.typical:.6g}, fixed = true) {modelica.string(_meaning(result, state))};"
        for state, noise in system.state_noise.items()
    ]
    rates = {
        names[state]: modelica.SYNTAX.lines(rate, lambda name, _: names[name], 6)
        for state, rate in _templates(system).items()
    }
    lines = [
        *(f"  {line}" for line in lines),
        "equation",
        *(f"  {seconds!r}*der({state}) = {code};" for state, code in rates.items()),
    ]
    summary = f"The equations that kanphys found for {one_line(result.name)}. Set the states' start values."
    return modelica.package(
        package, summary, {node.op for tree in system.trees().values() for node in walk(tree)}, lines
    )
