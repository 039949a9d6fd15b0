"""The solution of a PDE or a wall."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kanphys.formula.text import uncertain_text
from kanphys.formula.units import unit_powers
from kanphys.pde.problem import TIME_NAMES
from kanphys.pde.problem_file import ProblemSpec, Range
from kanphys.pde.solution import Bridge, SavedWeights, Solved, SolveResult, SplineKan
from kanphys.report.document import Cell, Table, fact_table, stated
from kanphys.report.facts import r2_text, rounded
from kanphys.report.printable import printable
from kanphys.walls.layered.solution import WallSolution
from kanphys.walls.wall_file import WallSpec

if TYPE_CHECKING:
    from rich.console import Console

    from kanphys.report.plots.panels import Panel

Facts = list[tuple[str, str]]
STOPS = {
    "converged": "converged",
    "budget": "the budget of work is spent",
    "time": "the time limit was reached",
    "interrupted": "interrupted; --resume goes on from a saved result",
}
PER_KELVIN = {"W": "W/K", "W/m": "W/(m K)", "W/m^2": "W/(m² K)"}


def show(result: SolveResult | WallSolution, console: Console) -> None:
    from rich.padding import Padding
    from rich.text import Text

    from kanphys.report.terminal_text import text_table

    console.print(Text(printable(f"{result.name}: {headline(result)}"), style="bold"), soft_wrap=True)
    console.print(Padding(text_table(None, _facts(result)), (1, 0, 0, 2), expand=False))


def headline(result: SolveResult | WallSolution) -> str:
    if result.failure:
        return result.failure
    if isinstance(result, SolveResult):
        return "; ".join(result.problem.all_equations)
    low, high = (rounded(flow, 4) for flow in (min(result.flow), max(result.flow)))
    return f"the flow into the room is {low} to {high} W/m²"


def tables(result: SolveResult | WallSolution) -> list[Table]:
    statement = _problem(result.problem) if isinstance(result, SolveResult) else [_wall(result.wall)]
    return [*statement, fact_table("The solution" if _by_splines(result) else "AL-PKAN's solution", _facts(result))]


def panels(result: SolveResult | WallSolution) -> list[Panel]:
    from kanphys.report.plots.panels import Panel
    from kanphys.report.plots.solution import solution_panels

    if isinstance(result, SolveResult):
        own = solution_panels(result)
    else:
        from kanphys.report.plots.wall_solution import wall_solution_panels  # It takes torch, which is slow to import.

        own = wall_solution_panels(result)
    return own if _by_splines(result) else [Panel(f"AL-PKAN: {panel.title}", panel.draw) for panel in own]


def _by_splines(result: SolveResult | WallSolution) -> bool:
    return isinstance(result, SolveResult) and isinstance(result.network, SplineKan)


def _problem(problem: ProblemSpec) -> list[Table]:
    statement: list[tuple[str, Cell]] = [
        ("problem", problem.description),
        *(("equation", stated(equation)) for equation in problem.all_equations),
        *((f"{c.name} at {c.at}".strip(), stated(c.equation)) for c in problem.conditions),
    ]
    keys = list(dict.fromkeys(key for region in problem.regions for key in region))
    rows = [[_entry(region.get(key, "")) for key in keys] for region in problem.regions]
    return [fact_table("The PDE", statement), *[Table("The regions", keys, rows, wide=0)] * bool(rows)]


def _entry(value: object) -> str:
    if isinstance(value, tuple):
        return " to ".join(map(_entry, value))
    return f"{value:g}" if isinstance(value, float) else str(value)


def _wall(spec: WallSpec) -> Table:
    from kanphys.walls.wall import build_wall

    layers = zip(["outer surface", *spec.names(), "inner surface"], build_wall(spec).layers, strict=True)
    rows = [[name, rounded(layer.resistance, 4), rounded(layer.capacity / 1e3, 4)] for name, layer in layers]
    return Table("The wall", ("layer", "R [m²K/W]", "C [kJ/(m²K)]"), rows, wide=0, numeric=(1, 2))


def _facts(result: SolveResult | WallSolution) -> Facts:
    facts = _of_problem(result) if isinstance(result, SolveResult) else _of_wall(result)
    ending = ("time", f"{result.seconds:.1f} s on {result.device}, {STOPS[result.stopped]}")
    return [(label, text.strip()) for label, text in (*facts, ending)]


def _of_problem(result: SolveResult) -> Facts:
    spec, units = result.problem, result.problem.units
    unit = units.get(spec.all_unknowns[0], "")
    facts = [
        (
            name,
            f"{uncertain_text(found.value, found.stderr)} {units.get(name, '')}"
            + " (not determined)" * (found.stderr is None),
        )
        for name, found in result.parameters.items()
    ]
    if result.data:
        facts.append(("measurements", f"{result.data.rows:,}, RMSE {rounded(result.data.rmse, 3)} {unit}"))
    if ranges := [
        f"{name} from {_entry(value.range)}" for name, value in spec.parameters.items() if isinstance(value, Range)
    ]:
        facts.append(("family", ", ".join(ranges) + "; below, the middle of each"))
    if result.solved:
        facts += [(f"flow in, {name}", _flow(result, name)) for name in result.flows]
        facts += _bridge(result.bridge, spec) if result.bridge else []
    for name, error in result.errors.items():
        label = "estimated error" + f" of {name}" * (len(result.errors) > 1)
        facts.append((label, "unknown" if error is None else f"{rounded(error, 2)} {units.get(name, '')}"))
    return [*facts, *_errors(result, unit), ("network", _network(result.network, result.steps))]


def _flow(result: SolveResult, name: str) -> str:
    flow, units = result.flows[name], result.problem.units
    if not isinstance(flow, list):
        return "infinite" if flow is None else f"{rounded(flow, 5)} {units.get(name, '')}"
    time = next((name for name in result.problem.coordinates if name in TIME_NAMES), "time")
    last = f"{rounded(flow[-1], 4)} {units.get(name, '')}".strip()
    mean = np.trapezoid(flow, result.times) / np.ptp(result.times)
    return f"{rounded(float(mean), 3)} on average, {last} at {time} = {result.times[-1]:g}"


def _bridge(bridge: Bridge, spec: ProblemSpec) -> Facts:
    flow_units = [spec.units[c.name] for c in spec.conditions if c.name in spec.units]
    unit = _per_kelvin(flow_units[0], len(bridge.lowest_at)) if flow_units else ""
    place = ", ".join(f"{name} = {value:.4g}" for name, value in bridge.lowest_at.items())
    coldest = f"{rounded(bridge.lowest_surface_temperature, 4)} {spec.units.get(spec.unknown, '')}".strip()
    facts = [
        ("U-value" if len(bridge.lowest_at) == 1 else "coupling coefficient", f"{rounded(bridge.coupling, 4)} {unit}"),
        ("lowest inside surface", f"{coldest} at {place}, between {bridge.inside:g} and {bridge.outside:g}"),
        ("f_Rsi", f"{bridge.f_rsi:.3f}"),
    ]
    if (excess := bridge.chi if bridge.psi is None else bridge.psi) is None:
        return facts
    plain = ", ".join(f"U = {rounded(u, 4)} across {name}" for name, u in bridge.u_plain.items())
    text = f"{rounded(excess, 3)} {unit}".strip()
    if bridge.psi_internal is not None and abs(bridge.psi_internal - excess) > 1e-9 * bridge.coupling:
        text += f" by external dimensions, {rounded(bridge.psi_internal, 3)} by internal ones"
    return [*facts, ("plain wall", plain), ("χ" if bridge.psi is None else "ψ", text)]


def _per_kelvin(flow_unit: str, coordinates: int) -> str:
    """A flow that is labelled as a U-value or the like says nothing of the coupling's unit, and SI is taken."""
    if "K" in unit_powers(flow_unit):
        return list(PER_KELVIN.values())[-coordinates]
    return PER_KELVIN.get(flow_unit, f"({flow_unit})/K")


def _of_wall(result: WallSolution) -> Facts:
    networks = [
        (f"network, {side}", _network(response.network, response.history[-1].step))
        for side, response in result.responses.items()
    ]
    return [
        ("temperatures", f"{len(result.flow):,} rows over {result.temperatures.seconds[-1] / 3600:,.6g} h"),
        ("scored on", "the flow into the room, against the exact one of kanphys wall"),
        *_errors(result, "W/m²"),
        *(networks or [("network", "none is needed: the wall is steady at every moment")]),
    ]


def _errors(result: Solved, unit: str) -> Facts:
    residual = [("residual", f"{rounded(result.residual, 2)} at points not trained on")] * (result.residual is not None)
    if result.max_error is None:
        return residual
    return [
        ("relative L2 error", rounded(result.relative_l2, 2)),
        ("largest error", f"{rounded(result.max_error, 2)} {unit}"),
        ("R²", r2_text(result.r2)),
        *residual,
    ]


def _network(network: SavedWeights | SplineKan, steps: int) -> str:
    if isinstance(network, SplineKan):
        edges = " × ".join(str(len(edges)) for edges in network.unknowns[0].edges)
        terms = f", {len(network.degrees)} terms in the parameters" * bool(network.nodes)
        return f"products of {edges} spline edges{terms}, {network.size:,} weights"
    return f"encoder {network.encoder}, decoder {network.decoder}, {len(network.weights):,} weights, {steps:,} steps"
