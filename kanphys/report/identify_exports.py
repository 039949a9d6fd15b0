"""Differential equations in the formats of `export`."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from kanphys.errors import InputError
from kanphys.formula.export.c import rates_to_c
from kanphys.formula.export.energyplus import rates_to_energyplus
from kanphys.formula.export.excel import Rows, rates_to_workbook
from kanphys.formula.export.latex import Article, Equation, to_latex_text
from kanphys.formula.export.modelica import rates_to_modelica
from kanphys.formula.export.python import rates_to_python
from kanphys.formula.export.rates import Rates
from kanphys.formula.export.subject import one_line
from kanphys.formula.parse import parse
from kanphys.formula.units import seconds_in
from kanphys.report.exports import EXAMPLE_ROWS, LatexPart, header_with_unit, meanings_of, step_input
from kanphys.report.kinds.identify import HOLDS, front_table, paper_equations, rate_math, time_symbol
from kanphys.report.latex import latex_fronts, to_latex_document
from kanphys.report.outline import outline
from kanphys.tasks.identify.result import Equations, IdentifyResult

_CODE: dict[str, Callable[[Sequence[Rates]], str]] = {
    "python": rates_to_python,
    "c": rates_to_c,
    "c-header": partial(rates_to_c, header=True),
    "modelica": rates_to_modelica,
    "energyplus": rates_to_energyplus,
}


def equations_text(
    results: Sequence[IdentifyResult], to: str, pick: int | None, part: LatexPart, width: float | None = None
) -> str:
    """The chosen equations of `results`, or number `pick` of their fronts. `part` is as for a law in LaTeX."""
    if to != "latex":
        systems = [_rates(result, result.pick(pick), to) for result in results]
        if to == "excel":
            raise InputError("differential equations do not fit into one cell. Write a workbook with -o law.xlsx")
        return _CODE[to](systems)
    if part == "equation":
        return to_latex_text([_article(result, result.pick(pick)) for result in results], width)
    if part == "front":
        return latex_fronts([(result.name, front_table(result)) for result in results])
    if pick is not None:
        raise InputError("--document reports the chosen equations. Leave out --pick, or --document")
    return to_latex_document(outline(results))


def equations_workbook(results: Sequence[IdentifyResult], pick: int | None) -> bytes:
    systems = [_rates(result, result.pick(pick), "excel") for result in results]
    return rates_to_workbook(systems, [*map(_example, results, systems)])


def _inputs(result: IdentifyResult, system: Equations) -> list[str]:
    """What the rates read beside the states."""
    others = [*result.derivatives(), *([result.field.space] if result.field else []), *result.inputs]
    return [name for name in others if name in system.variables()]


def _meaning(result: IdentifyResult, name: str) -> str:
    header = result.symbols.get(name, "a derivative" if name in result.derivatives() else "hidden")
    text = header_with_unit(header, result.units.get(name))
    text += f", fitted from {result.ranges[name][0]:g} to {result.ranges[name][1]:g}" if name in result.ranges else ""
    return one_line(text + (f"; it {HOLDS[hold]}" if (hold := result.holds.get(name, "")) in HOLDS else ""))


def _rates(result: IdentifyResult, system: Equations, to: str) -> Rates:
    unit, inputs = result.units.get(result.time), _inputs(result, system)
    if result.field and to != "python":
        raise InputError("this format has no partial derivatives. Export a field's equation as latex or python")
    if to in ("modelica", "energyplus") and seconds_in(unit) is None:
        raise InputError(f'this format needs the unit of the time. Run identify again with --unit "{result.time}=h"')
    starts = {state: noise.typical for state, noise in system.state_noise.items()}
    return Rates(
        name=result.name,
        formulas=system.trees(),
        inputs=inputs,
        meanings={name: _meaning(result, name) for name in [*system.equations, *inputs]},
        time=result.time,
        unit=one_line(unit or f"unit of {result.time}"),
        seconds=seconds_in(unit),
        step=system.step,
        starts={result.time: result.ranges.get(result.time, (0.0,))[0], **starts},
        forms={state: parse(text) for state, text in system.templates.items()},
        constants=system.constants,
        hidden=result.hidden,
        holds=result.holds,
        is_field=result.field is not None,
    )


def _example(result: IdentifyResult, system: Rates) -> Rows:
    """A step in every input, in rows that are a power of two apart, so that their differences are exact."""
    times = system.starts[system.time] + 2 ** np.floor(np.log2(0.999 * system.step)) * np.arange(EXAMPLE_ROWS)
    columns = {name: step_input(*result.ranges[name]) for name in system.inputs} | {system.time: times}
    return {name: column.tolist() for name, column in columns.items()}


def _article(result: IdentifyResult, system: Equations) -> Article:
    equations = [
        Equation(math.left or state, math.node, rate_math(result, state, parse(form)).node, math.unit)
        for (state, math), form in zip(paper_equations(result, system).items(), system.templates.values(), strict=True)
    ]
    read = [name for name in _inputs(result, system) if name not in result.derivatives()]
    columns = list(dict.fromkeys([*system.equations, *([result.field.space] if result.field else []), *read]))
    meanings = meanings_of(result.symbols, columns) | {time_symbol(result): "the time"}
    units = result.units | {time_symbol(result): result.units.get(result.time)}
    ranges = {name: result.ranges[name] for name in columns if name in result.ranges}
    return Article(result.name, equations, meanings, units, ranges, system.constants)
