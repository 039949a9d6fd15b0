"""AL-PKAN's ablations: one part changes at a time, and every variant gets the same budget."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast, get_args

from kanphys.clock import Clock, Progress
from kanphys.pde.problem_file import ProblemSpec
from kanphys.pde.reading import read_problem
from kanphys.pde.solution import Loss, SavedNetwork, SolveOptions, SolveResult
from kanphys.tasks.ablate.result import Ablation, Row
from kanphys.versions import versions

NETWORKS = ("gru", "mlp", "kan")
STUDIES: dict[str, dict[str, dict[str, Any]]] = {
    "network": {f"{a} + {b}": {"encoder": a, "decoder": b} for a in NETWORKS for b in NETWORKS},
    "layers": {str(layers): {"layers": layers} for layers in range(1, 6)},
    "loss": {loss: {"loss": loss} for loss in get_args(Loss)},
}
STEPS = {"lm": 48, "adam": 1000}


def ablate(name: str, spec: ProblemSpec, studies: Sequence[str], options: SolveOptions, clock: Clock) -> Ablation:
    """Run each variant for the same steps or, under a time limit, for an equal share of the time."""
    read_problem(spec)  # A mistake in it is refused before the wait for torch.
    from kanphys.nets.device import device_named
    from kanphys.pde.pinn.training import RESERVE
    from kanphys.pde.solver import solve_problem

    device = device_named(options.device).type
    steps = options.steps or (STEPS[options.optimizer] if clock.limit is None else 10**9)
    shared = options.model_dump() | {"steps": steps, "method": "network"}
    plan = [
        (study, label, SolveOptions.model_validate(shared | change))
        for study in studies
        for label, change in STUDIES[study].items()
    ]
    distinct = list(dict.fromkeys(variant for *_, variant in plan))
    results: dict[SolveOptions, SolveResult] = {}
    for done, variant in enumerate(distinct):
        if clock.stopped(RESERVE) and results:
            break
        # Each run keeps a reserve to exit, which only the last one needs.
        share = None if clock.limit is None else (clock.remaining() - RESERVE) / (len(distinct) - done) + RESERVE
        stage = f"variant {done + 1} of {len(distinct)}"
        own = replace(
            clock,
            limit=share,
            started=clock.started + clock.elapsed(),
            report=partial(_report, clock, stage),
        )
        results[variant] = solve_problem(name, spec, variant, own, checked=False)
    rows = [_row(study, label, results[variant]) for study, label, variant in plan if variant in results]
    stopped = clock.stopped(2 * RESERVE) or "budget"
    return Ablation(
        name=name,
        rows=rows,
        options=options,
        device=device,
        seconds=clock.elapsed(),
        stopped=stopped,
        versions=versions(),
    )


def _report(clock: Clock, stage: str, progress: Progress) -> None:
    clock.report(Progress(stage, progress.best))


def _row(study: str, variant: str, result: SolveResult) -> Row:
    known = dict(result.options) | dict(result) | {"weights": len(cast(SavedNetwork, result.network).weights)}
    return Row.model_validate(known | {"study": study, "variant": variant})
