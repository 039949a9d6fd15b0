"""The solution of a PDE or a wall in a few lines."""

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from kanphys.pde.solution import SavedWeights, Solved, SolveResult
from kanphys.report.facts import r2_text, rounded
from kanphys.report.printable import printable
from kanphys.report.terminal_text import text_table
from kanphys.walls.layered.solution import WallSolution

STOPS = {
    "converged": "converged",
    "budget": "the budget of work is spent",
    "time": "the time limit was reached",
    "interrupted": "interrupted; --resume goes on from a saved result",
}


def show_solution(result: SolveResult | WallSolution, console: Console) -> None:
    console.print(Text(printable(f"{result.name}: {solution_headline(result)}"), style="bold"), soft_wrap=True)
    console.print(Padding(text_table(None, solution_facts(result)), (1, 0, 0, 2), expand=False))


def solution_headline(result: SolveResult | WallSolution) -> str:
    if isinstance(result, SolveResult):
        return result.problem.equation
    low, high = (rounded(flow, 4) for flow in (min(result.flow), max(result.flow)))
    return f"the flow into the room is {low} to {high} W/m²"


def solution_facts(result: SolveResult | WallSolution) -> list[tuple[str, str]]:
    """Labels and texts that sum up a solution."""
    facts = _of_problem(result) if isinstance(result, SolveResult) else _of_wall(result)
    return [*facts, ("time", f"{result.seconds:.1f} s on {result.device}, {STOPS[result.stopped]}")]


def _of_problem(result: SolveResult) -> list[tuple[str, str]]:
    units = result.problem.units
    unit = units.get(result.problem.unknown, "")
    facts = [
        (name, f"{rounded(each.value, 6)} ± {rounded(each.stderr, 2)} {units.get(name, '')}".rstrip())
        for name, each in result.parameters.items()
    ]
    if result.data:
        facts.append(("measurements", f"{result.data.rows:,}, RMSE {rounded(result.data.rmse, 3)} {unit}".rstrip()))
    return [*facts, *_errors(result, unit), ("network", _network(result.network, result.steps))]


def _of_wall(result: WallSolution) -> list[tuple[str, str]]:
    networks = [
        (f"network, {side}", _network(each.network, each.history[-1].step)) for side, each in result.responses.items()
    ]
    return [
        ("temperatures", f"{len(result.flow):,} rows over {result.temperatures.seconds[-1] / 3600:,.6g} h"),
        ("scored on", "the flow into the room, against the exact one of kanphys wall"),
        *_errors(result, "W/m²"),
        *(networks or [("network", "none is needed: the wall is steady at every moment")]),
    ]


def _errors(result: Solved, unit: str) -> list[tuple[str, str]]:
    residual = ("residual", f"{rounded(result.residual, 2)} at points not trained on")
    if result.max_error is None:
        return [residual]
    return [
        ("relative L2 error", rounded(result.relative_l2, 2)),
        ("largest error", f"{rounded(result.max_error, 2)} {unit}".rstrip()),
        ("R²", r2_text(result.r2)),
        residual,
    ]


def _network(network: SavedWeights, steps: int) -> str:
    return f"encoder {network.encoder}, decoder {network.decoder}, {len(network.weights):,} weights, {steps:,} steps"
