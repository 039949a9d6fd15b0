"""From a wall and its temperatures to the saved solution, and back to a field."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kanphys.arrays import Array, evenly_spaced
from kanphys.clock import Clock, Progress, Stopped
from kanphys.errors import InputError
from kanphys.nets.device import device_named, using_threads
from kanphys.pde.pinn.network import first_design, saved_design, saved_fields
from kanphys.pde.pinn.plan import WALL_PLANS
from kanphys.pde.pinn.training import Method, Training
from kanphys.pde.reference import errors
from kanphys.pde.solution import SolveOptions
from kanphys.walls.layered.field import History, WallField
from kanphys.walls.layered.ramp import OUTPUTS, Ramp, stack_of
from kanphys.walls.layered.solution import SavedResponse, Side, Temperatures, WallSolution
from kanphys.walls.layered.terms import CONDITIONS, RampSampler
from kanphys.walls.transient import simulate
from kanphys.walls.wall import Wall, build_wall

USUAL_LAYERS = 6
LARGE_ERROR = 0.01
SCORED_ROWS = 200
SECONDS_PER_ROW = 4e-5
"""About what a row costs after training, which a time limit has to leave room for."""
ENDINGS: tuple[Stopped, ...] = ("converged", "budget", "time", "interrupted")
"""A run ends for the last of these that holds for a side."""


def solve_history(
    wall: Wall, history: History, options: SolveOptions, clock: Clock, earlier: Mapping[Side, SavedResponse]
) -> dict[str, Any]:
    """The solver's fields of a `WallSolution`. Training goes on from the `earlier` networks of the same wall."""
    device = device_named(options.device)
    sides = [side for side, values in history.sides.items() if wall.capacity and np.ptp(values)]
    if clock.limit is not None:
        clock = replace(clock, limit=max(clock.limit - SECONDS_PER_ROW * len(history.seconds), 1e-3))
    with using_threads(options.threads):
        clock.report(Progress(f"solving on {device.type}"))
        runs = {side: _training(wall, history, side, options, device, earlier.get(side)) for side in sides}
        stopped = _in_turns(list(runs.values()), clock)
        flow = WallField(wall, history, {side: (run.best.model, run.best.weights) for side, run in runs.items()}).flow()
    residual = max((run.best.residual for run in runs.values()), default=0.0)
    scores = errors(flow, exact := exact_flow(wall, history))
    share = (scores["max_error"] or 0.0) / max(np.ptp(exact), 0.01 * np.abs(exact).max(), 1e-9)
    unsolved = f"the flow is up to {share:.1%} of its range off the exact one. Use kanphys wall, or go on with --resume"
    return {
        **scores,
        "residual": residual,
        "device": device.type,
        "steps": sum(run.steps for run in runs.values()),
        "stopped": stopped,
        "error": scores["max_error"],
        "solved": bool(share <= LARGE_ERROR),
        "unsolved": unsolved if share > LARGE_ERROR else None,
        "warnings": [f"not solved: {unsolved}"] * bool(share > LARGE_ERROR),
        "flow": flow.tolist(),
        "responses": {
            side: {**run.course(), "onset": run.model.onset, "network": saved_fields(run.best.model, run.best.weights)}
            for side, run in runs.items()
        },
    }


def exact_flow(wall: Wall, history: History) -> Array:
    """The flow [W/m²] into the room at each row. It scores a run and never steers it."""
    return simulate(wall, history.seconds, history.sides["outside"], history.sides["inside"]).inner_flow


def history_of(saved: Temperatures) -> History:
    return History(np.array(saved.seconds), {"outside": np.array(saved.outside), "inside": np.array(saved.inside)})


def wall_field(result: WallSolution) -> WallField:
    """A saved solution as functions of depth and time."""
    wall = build_wall(result.wall)
    networks = {side: _restored(wall, side, saved) for side, saved in result.responses.items()}
    return WallField(wall, history_of(result.temperatures), networks)


def _in_turns(runs: list[Training[Ramp]], clock: Clock) -> Stopped:
    """Give each run one round after the other, so that none is left untrained when time is up."""
    endings: list[Stopped | None] = [None] * len(runs)
    while not all(endings):
        endings = [ending or run.advance(clock) for run, ending in zip(runs, endings, strict=True)]
    return max((ending for ending in endings if ending), key=ENDINGS.index, default="converged")


def _training(
    wall: Wall, history: History, side: Side, options: SolveOptions, device: torch.device, saved: SavedResponse | None
) -> Training[Ramp]:
    steps = np.diff(history.seconds)
    onset = float(max(steps.min(), np.median(steps) / 30)) / 10
    scorer = _scorer(wall, history, side)
    # A network that was trained for longer steps knows too little of the first moments.
    if saved and saved.onset <= 2 * onset:
        model, weights = _restored(wall, side, saved)
        return Training(_method(model), model, weights.to(device), [], options, scorer, saved.history)
    stack = stack_of(wall, from_inside=side == "inside")
    model = Ramp(first_design(options, WALL_PLANS[device.type], OUTPUTS), stack, onset)
    return Training(_method(model), model, model.first_weights(options.seed).to(device), [], options, scorer)


def _method(model: Ramp) -> Method[Ramp]:
    """The layers' errors add up, so an unusual number of them gets a lower tolerance and more work."""
    more = max(len(model.stack.layers) / USUAL_LAYERS, 1)
    plans = {key: replace(x, tolerance=x.tolerance / more, budget=x.budget * more) for key, x in WALL_PLANS.items()}
    return Method(RampSampler, plans)


def _restored(wall: Wall, side: Side, saved: SavedResponse) -> tuple[Ramp, Tensor]:
    weights = torch.tensor(saved.network.weights, dtype=torch.float64)
    if wall.capacity and saved.network.outputs == OUTPUTS and saved.has_conditions(len(CONDITIONS)):
        model = Ramp(saved_design(saved.network), stack_of(wall, from_inside=side == "inside"), saved.onset)
        if model.takes(weights):
            return model, weights
    raise InputError("the saved solution is damaged: its network and its wall differ. Solve again")


def _scorer(wall: Wall, history: History, side: Side) -> Callable[[Ramp, Tensor], float | None]:
    """The flow's relative error, for the course of training: at some of the rows, and with only `side` changing."""
    rows = evenly_spaced(len(history.seconds), SCORED_ROWS)
    sides = {name: values[rows * (name == side)] for name, values in history.sides.items()}
    alone = History(history.seconds[rows], sides)
    exact = exact_flow(wall, alone)
    return lambda model, weights: errors(WallField(wall, alone, {side: (model, weights)}).flow(), exact)["relative_l2"]
