"""A fit's result in the terminal."""

import math
from collections.abc import Iterable, Sequence

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from kanphys.formula.text import number_text
from kanphys.report.printable import printable
from kanphys.results.dynamics import Dynamics
from kanphys.results.fit import VERDICTS, FitResult, Reference
from kanphys.results.law import Constant, Law
from kanphys.results.solution import SolveResult

SHOWN_FACTORS = 12
FRONT_TEXT = 240
STOPS = {
    "converged": "nothing left to gain",
    "budget": "the search's budget is spent",
    "time": "the time limit was reached",
    "interrupted": "interrupted",
}


def show_fit(result: FitResult, console: Console) -> None:
    unit = result.units.get(result.target)
    heading = f"{result.target}{f' [{unit}]' if unit else ''} = {result.formula}"
    # The formula stays on one line, so that it can be copied.
    console.print(Text(printable(heading), style="bold"), soft_wrap=True)
    console.print(Padding(_facts(_summary(result)), (1, 0, 0, 2), expand=False))
    if result.constants:
        _section(console, f"Constants of {result.template}", _constants(result.constants))
    if result.dynamics:
        _section(console, "Dynamics", _dynamics(result.dynamics))
    if len(result.front) > 1:
        _section(console, "Size against accuracy", _front(result))
    if result.reference:
        _section(console, f"Reference law {result.reference.template}", _reference(result.reference))
    if kan := result.kan:
        facts = [("held-out R²", r2_text(kan.r2)), ("read as", kan.formula), *(("found", f) for f in kan.findings)]
        _section(console, f"KAN {kan.widths} on {', '.join(kan.inputs)}", _facts(facts))
    if result.solver:
        _section(console, "AL-PKAN on the case's PDE, beside the formula", _solver(result, result.solver))


def r2_text(r2: float | None) -> str:
    """R² with enough decimals to show how far it is from 1."""
    if r2 is None:
        return "-"
    if r2 < -100:
        return f"{r2:.3g}"
    return f"{r2:.{min(max(2 - math.ceil(math.log10(max(1 - r2, 1e-9))), 3), 7)}f}"


def _number(value: float | None, digits: int = 4) -> str:
    return "-" if value is None else number_text(float(f"{value:.{digits}g}"))


def _section(console: Console, title: str, body: RenderableType) -> None:
    console.print(Text(f"\n{printable(title)}", style="bold"))
    console.print(Padding(body, (0, 0, 0, 2), expand=False))


def text_table(headers: Sequence[str] | None, rows: Iterable[Sequence[str]], right: Sequence[int] = ()) -> Table:
    table = Table(box=None, pad_edge=False, show_header=headers is not None, header_style="dim")
    for index, header in enumerate(headers or ("", "")):
        table.add_column(Text(printable(header)), justify="right" if index in right else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    return table


def _facts(facts: Iterable[tuple[str, str | None]]) -> Table:
    return text_table(None, [(label, text) for label, text in facts if text])


def _summary(result: FitResult) -> list[tuple[str, str | None]]:
    train, test, data, split = result.metrics.train, result.metrics.test, result.data, result.split
    held = split.test_rows > 0
    rows = f"{split.train_rows:,} training" + (f", {split.test_rows:,} held out ({split.method})" if held else "")
    rows += f"; {data.missing:,} left out for missing values" if data.missing else ""
    rows += f"; {data.outliers:,} outliers" if data.outliers else ""
    used = {result.target, *result.variables()}
    renamed = [f'{s} is "{header}"' for s, header in result.symbols.items() if s in used and not header.startswith(s)]
    published = result.published
    return [
        ("verdict", f"{result.verdict}: {VERDICTS[result.verdict]}"),
        ("R²", f"{r2_text(train.r2)} training" + (f", {r2_text(test.r2)} held out" if held else "")),
        ("RMSE", f"{_number(train.rmse, 3)} training" + (f", {_number(test.rmse, 3)} held out" if held else "")),
        ("size", f"complexity {result.complexity}, {result.terms} term{'s' * (result.terms != 1)}"),
        ("units", ", ".join(f"{s} [{unit}]" for s in result.variables() if (unit := result.units.get(s)))),
        ("symbols", "; ".join(renamed)),
        ("rows", rows),
        ("baselines", ", ".join(f"{name} R² {r2_text(each.r2)}" for name, each in result.baselines.items())),
        ("published", published and f"R² {published.r2}" + _note(published.note)),
        ("time", f"{result.seconds:.1f} s, {STOPS[result.stopped]}"),
    ]


def _note(note: str) -> str:
    return f" ({note})" if note else ""


def _constants(constants: Sequence[Constant]) -> Table:
    def error(each: Constant) -> str:
        return "not determined" if each.stderr is None else f"± {_number(each.stderr, 2)}"

    rows = [(each.name, number_text(each.value), error(each), each.unit or "") for each in constants]
    return text_table(("name", "value", "standard error", "unit"), rows, right=[1])


def _front(result: FitResult) -> Table:
    def row(number: int, law: Law) -> list[str]:
        text = law.formula if len(law.formula) <= FRONT_TEXT else law.formula[: FRONT_TEXT - 4] + " ..."
        mark = "> " if number == result.chosen else ""
        return [f"{mark}{number}", str(law.complexity), r2_text(law.r2_train), r2_text(law.r2), text]

    rows = [row(number, law) for number, law in enumerate(result.front, 1)]
    table = text_table(("pick", "complexity", "training R²", "held-out R²", "formula"), rows, right=[0, 1])
    for column in table.columns[:-1]:
        column.no_wrap = True
    return table


def _reference(reference: Reference) -> Group:
    same = "the same function as the formula found" if reference.same_function else "not the function found"
    facts = [("fitted", reference.formula), ("held-out R²", r2_text(reference.r2)), ("it is", same)]
    return Group(_facts(facts), _constants(reference.constants) if reference.constants else "")


def _duration(seconds: float | None) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds is not None and seconds >= (3 * size if unit == "days" else size):
            return f"{_number(seconds / size, 3)} {unit}"
    return f"{_number(seconds, 3)} s"


def _dynamics(dynamics: Dynamics) -> Group:
    gains = [
        (f"steady-state gain from {name}", f"{_number(gain.value, 5)} ± {_number(gain.stderr, 2)} {gain.unit or ''}")
        for name, gain in dynamics.gains.items()
    ]
    constants = ", ".join(map(_duration, dynamics.time_constants_seconds))
    parts = [_facts([("step", _duration(dynamics.step_seconds)), *gains, ("time constants", constants)])]
    factors = {f"response to {name}": values for name, values in dynamics.response_factors.items()}
    factors |= {f"exact, to {name}": values for name, values in dynamics.exact_factors.items()}
    if factors:
        steps = range(min(max(map(len, factors.values())), SHOWN_FACTORS))
        rows = [[str(j), *(_number(each[j]) if j < len(each) else "" for each in factors.values())] for j in steps]
        parts.append(text_table(("lag", *factors), rows, right=[0]))
    return Group(*parts)


def _solver(result: FitResult, solver: SolveResult) -> Table:
    rows = [
        ("formula", r2_text(result.r2), "-", "-", f"{result.seconds - solver.seconds:.1f}"),
        (
            "AL-PKAN",
            r2_text(solver.r2),
            _number(solver.relative_l2, 2),
            _number(solver.residual, 2),
            f"{solver.seconds:.1f}",
        ),
    ]
    return text_table(("", "R²", "relative L2 error", "PDE residual", "seconds"), rows)
