"""A fit's result in the terminal."""

from collections.abc import Iterable

from rich.console import Console, Group
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from kanphys.dynamics.response import Dynamics
from kanphys.pde.solution import SolveResult
from kanphys.report.facts import (
    constant_table,
    dynamics_facts,
    fit_facts,
    kan_facts,
    r2_header,
    r2_text,
    reference_facts,
    rounded,
)
from kanphys.report.kinds.fit import group_table
from kanphys.report.printable import printable
from kanphys.report.terminal_text import section, show_tables, text_table
from kanphys.tasks.fit.law import Law
from kanphys.tasks.fit.result import Fit

SHOWN_FACTORS = 12
FRONT_TEXT = 240


def show_fit(result: Fit, console: Console) -> None:
    unit = result.units.get(result.target)
    heading = f"{result.target}{f' [{unit}]' if unit else ''} = {result.formula}"
    # The formula stays on one line, so that it can be copied.
    console.print(Text(printable(heading), style="bold"), soft_wrap=True)
    console.print(Padding(_facts(fit_facts(result)), (1, 0, 0, 2), expand=False))
    if result.constants:
        show_tables([constant_table(f"Constants of {result.template}", result.constants)], console)
    if result.groups:
        show_tables([group_table(result)], console)
    if result.derived:
        show_tables([constant_table("Derived", result.derived)], console)
    if result.dynamics:
        section(console, "Dynamics", _dynamics(result.dynamics))
    if result.rivals:
        rivals = [(f"{rival.weight:.2f}", _cut(rival.formula)) for rival in result.rivals]
        section(console, "Rivals: the data cannot tell these from it", text_table(("weight", "formula"), rivals))
    if len(result.front) > 1:
        section(console, "Size against accuracy", _front(result))
    if reference := result.reference:
        facts = [("fitted", reference.formula), *reference_facts(reference, result.split)]
        section(console, f"Reference law {reference.template}", _facts(facts))
        show_tables([constant_table("Its constants", reference.constants)] * bool(reference.constants), console)
    if kan := result.kan:
        section(console, f"KAN {kan.widths} on {', '.join(kan.inputs)}", _facts(kan_facts(kan)))
    if result.solver:
        section(console, "AL-PKAN on the case's PDE, beside the formula", _solver(result, result.solver))


def _facts(facts: Iterable[tuple[str, str | None]]) -> Table:
    return text_table(None, [(label, text) for label, text in facts if text])


def _cut(formula: str) -> str:
    return formula if len(formula) <= FRONT_TEXT else formula[: FRONT_TEXT - 4] + " ..."


def _front(result: Fit) -> Table:
    def row(number: int, law: Law) -> list[str]:
        mark = "> " if number == result.chosen else ""
        return [f"{mark}{number}", str(law.complexity), r2_text(law.r2_train), r2_text(law.r2), _cut(law.formula)]

    rows = [row(number, law) for number, law in enumerate(result.front, 1)]
    table = text_table(("pick", "complexity", "training R²", r2_header(result.split), "formula"), rows, right=[0, 1])
    for column in table.columns[:-1]:
        column.no_wrap = True
    return table


def _dynamics(dynamics: Dynamics) -> Group:
    parts = [_facts(dynamics_facts(dynamics))]
    factors = {f"response to {name}": values for name, values in dynamics.response_factors.items()}
    factors |= {f"exact, to {name}": values for name, values in dynamics.exact_factors.items()}
    if factors:
        steps = range(min(max(map(len, factors.values())), SHOWN_FACTORS))
        rows = [
            [str(j), *(rounded(series[j]) if j < len(series) else "" for series in factors.values())] for j in steps
        ]
        parts.append(text_table(("lag", *factors), rows, right=[0]))
    return Group(*parts)


def _solver(result: Fit, solver: SolveResult) -> Table:
    rows = [
        ("formula", r2_text(result.r2), "-", "-", f"{result.seconds - solver.seconds:.1f}"),
        (
            "AL-PKAN",
            r2_text(solver.r2),
            rounded(solver.relative_l2, 2),
            rounded(solver.residual, 2),
            f"{solver.seconds:.1f}",
        ),
    ]
    return text_table(("", "R²", "relative L2 error", "PDE residual", "seconds"), rows)
