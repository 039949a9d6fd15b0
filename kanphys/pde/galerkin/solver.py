"""The spline solver from a problem to its saved KAN."""

from dataclasses import replace
from functools import reduce
from itertools import product
from operator import or_
from typing import Any

import numpy as np

from kanphys.pde.calculus import names_in, nodes_of
from kanphys.pde.galerkin.adaptive import Refinement, default_tolerance
from kanphys.pde.galerkin.bridge import bridge_figures
from kanphys.pde.galerkin.family import FAMILY_TOLERANCE, Family, single, solve_family
from kanphys.pde.galerkin.kan import coordinate_knots, decomposed, spline_weights
from kanphys.pde.galerkin.stepping import Budget
from kanphys.pde.galerkin.weak_form import WeakForm
from kanphys.pde.problem import Problem
from kanphys.pde.scan import features_of
from kanphys.pde.solution import Checkpoint, SplineKan

TRUNCATION = 0.2
"""Edges are dropped that change the solution by less than this share of its error."""


def weak_form(problem: Problem) -> WeakForm:
    """The weak form, knowing the features that the formulas have in the middle of the ranges and at their ends."""
    ends = [problem.reference | {name: end} for name, pair in problem.ranges.items() for end in pair]
    scans = [features_of(problem, problem.equations, values) for values in (problem.reference, *ends)]
    features = [reduce(or_, along) for along in zip(*scans, strict=True)]
    for index, (axis, middle) in enumerate(zip(problem.axes, scans[0], strict=True)):
        # A peak that moves with a parameter has to be resolved wherever it may come to lie.
        if features[index].peaks.keys() != middle.peaks.keys() and index not in problem.moving:
            ridge = min(features[index].ridge, *features[index].peaks.values())
            features[index] = replace(features[index], ridge=max(ridge, 1e-4 * axis.length))
    return WeakForm(problem, features)


def solve_splines(form: WeakForm, tolerance: float | None, budget: Budget) -> tuple[Refinement, Family]:
    refinement = Refinement(form, budget, thrifty=tolerance is None)
    if form.problem.ranges:
        return refinement, solve_family(refinement, tolerance or max(FAMILY_TOLERANCE, default_tolerance(form)))
    return refinement, single(refinement.run(form.problem.reference, tolerance or default_tolerance(form)))


def saved_kan(family: Family) -> SplineKan:
    outcome = family.outcome
    space = outcome.solution.system.space
    weights = np.array([spline_weights(space.form, space.unpack(term)) for term in family.weights])
    allowed = TRUNCATION * np.minimum(outcome.errors, 1e-3 * outcome.ranges)
    return SplineKan(
        coordinates=coordinate_knots(outcome.solution),
        unknowns=[decomposed(weights[:, unknown], limit) for unknown, limit in enumerate(allowed)],
        nodes=family.nodes,
        degrees=[list(term) for term in family.degrees],
        flows={name: _finite(flow) for name, flow in family.flows.items()} if space.form.problem.ranges else {},
    )


def result_fields(refinement: Refinement, family: Family, kan: SplineKan) -> dict[str, Any]:
    """The splines' fields of a `SolveResult`."""
    outcome, unbounded = family.outcome, refinement.comparison.unbounded
    flows = {name: _finite(flow[0] if len(family.times) else flow[0, 0]) for name, flow in family.flows.items()}
    warnings = [
        f'the flow through "{name}" is infinite: it touches a face that is held at another value'
        for name in sorted(unbounded)
    ]
    history = [
        Checkpoint(step=step, residual=None, error=error, sigma=[]) for step, error in enumerate(outcome.history, 1)
    ]
    solved = not outcome.solution.failure and not refinement.comparison.corners
    return {
        "residual": None,
        "device": "cpu",
        "steps": len(history),
        "history": history,
        "multipliers": [],
        "network": kan.model_copy(
            update={"flows": {name: kan.flows[name] for name in kan.flows if name not in unbounded}}
        ),
        "flows": flows | dict.fromkeys(unbounded),
        "times": family.times.tolist() if flows else [],
        "bridge": bridge_figures(outcome.solution) if solved else None,
        "warnings": [*warnings, *refinement.form.warnings.values(), *_hidden(refinement.form), *_beyond_tables(family)],
    }


def _finite(values: np.ndarray) -> Any:
    return np.nan_to_num(values, posinf=0, neginf=0).tolist()


def _hidden(form: WeakForm) -> list[str]:
    hidden = [region.label for index, region in enumerate(form.problem.regions) if index not in form.regions]
    return [f"{label} is wholly covered by later regions. List the large ones first" for label in hidden]


def _beyond_tables(family: Family) -> list[str]:
    """Material curves whose rows do not cover the values that their unknown takes."""
    solution, warnings = family.outcome.solution, {}
    space = solution.system.space
    problem = space.form.problem
    curves = [node for node in nodes_of(*(equation.residual for equation in problem.equations)) if node.op == "table"]
    for node, (unknown, name) in product(curves, enumerate(problem.unknowns)):
        if names_in(node) == {name}:
            values = solution.weights[:, space.fields == unknown]
            needed = problem.evaluate(node.args[0], {name: np.quantile(values, [0.01, 0.99])})
            first, last = problem.tables[node.name].points[[0, -1]]
            if (np.abs(needed - needed.clip(first, last)) > 0.02 * (last - first)).any():
                warnings[node.name] = (
                    f"the table {node.name} runs from {first:g} to {last:g}, but is needed from {needed.min():.3g} to "
                    f"{needed.max():.3g}. Beyond its rows it was held level: add rows there"
                )
    return list(warnings.values())
