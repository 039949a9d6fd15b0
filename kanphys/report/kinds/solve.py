"""The solution of a PDE or a wall."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kanphys.pde.problem_file import ProblemSpec
from kanphys.pde.solution import SolveResult
from kanphys.report.document import Cell, Table, fact_table, stated
from kanphys.report.facts import rounded
from kanphys.report.solution_terminal import show_solution, solution_facts, solution_headline
from kanphys.walls.layered.solution import WallSolution
from kanphys.walls.wall_file import WallSpec

if TYPE_CHECKING:
    from rich.console import Console

    from kanphys.report.plots.panels import Panel


def show(result: SolveResult | WallSolution, console: Console) -> None:
    show_solution(result, console)


def headline(result: SolveResult | WallSolution) -> str:
    return solution_headline(result)


def tables(result: SolveResult | WallSolution) -> list[Table]:
    statement = _problem(result.problem) if isinstance(result, SolveResult) else _wall(result.wall)
    return [statement, fact_table("AL-PKAN's solution", solution_facts(result))]


def panels(result: SolveResult | WallSolution) -> list[Panel]:
    # Evaluating a solution takes torch, which is slow to import.
    from kanphys.report.plots.panels import Panel
    from kanphys.report.plots.solution import solution_panels
    from kanphys.report.plots.wall_solution import wall_solution_panels

    own = solution_panels(result) if isinstance(result, SolveResult) else wall_solution_panels(result)
    return [Panel(f"AL-PKAN: {panel.title}", panel.draw) for panel in own]


def _problem(problem: ProblemSpec) -> Table:
    conditions = [(f"at {condition.at}", stated(condition.equation)) for condition in problem.conditions]
    statement: list[tuple[str, Cell]] = [
        ("problem", problem.description),
        ("equation", stated(problem.equation)),
        *conditions,
    ]
    return fact_table("The PDE", statement)


def _wall(spec: WallSpec) -> Table:
    from kanphys.walls.wall import build_wall

    layers = zip(["outer surface", *spec.names(), "inner surface"], build_wall(spec).layers, strict=True)
    rows = [[name, rounded(layer.resistance, 4), rounded(layer.capacity / 1e3, 4)] for name, layer in layers]
    return Table("The wall", ("layer", "R [m²K/W]", "C [kJ/(m²K)]"), rows, wide=0, numeric=(1, 2))
