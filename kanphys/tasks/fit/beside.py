"""What is shown beside a fit and chooses nothing: a reference law, exact response factors, the PDE's solution."""

from dataclasses import replace

from kanphys.arrays import Indices
from kanphys.clock import Clock
from kanphys.errors import InputError, WorkError
from kanphys.pde.solution import SolveOptions, SolveResult
from kanphys.search.options import FitOptions
from kanphys.tasks.cases.source import Source
from kanphys.tasks.fit import written
from kanphys.tasks.fit.choice import Entry
from kanphys.tasks.fit.derived import Estimates
from kanphys.tasks.fit.law import Law
from kanphys.tasks.fit.regression import Regression
from kanphys.tasks.fit.result import Reference
from kanphys.tasks.fit.scoring import scored


def fit_reference(
    reference: written.Written, found: Entry, regression: Regression, rows: Indices, options: FitOptions, clock: Clock
) -> tuple[Reference, Estimates]:
    """The reference law on the `rows` that the law `found` was fitted to."""
    regression = regression.keeping_all_rows()
    entry = written.fitted(
        written.started(reference, regression, rows, options, clock), reference, regression, rows, options
    )
    law = scored(entry, regression, rows).law
    same = written.same_function(entry.unrounded or entry.law, found.law, regression, rows)
    return Reference(**dict(law), same_function=same), Estimates.of(law, entry.shifts)


def add_exact_factors(laws: list[Law], source: Source) -> None:
    """Put the response factors behind a case's data beside those of each dynamic law."""
    dynamics = [law.dynamics for law in laws if law.dynamics]
    factors = source.exact_factors() if dynamics else None
    for each in dynamics:
        each.exact_factors = {name: [*values] for name, values in (factors or {}).items()}


def solve_case(source: Source, clock: Clock, warnings: list[str]) -> SolveResult | None:
    """AL-PKAN's solution of the case's PDE."""
    if source.case is None or source.case.problem is None:
        warnings.append(f"--solver did nothing, as {source.name} has no PDE. A case file states one under [problem]")
        return None
    if clock.interrupt.is_set():
        return None
    from kanphys.pde.solver import solve_problem
    from kanphys.tasks.solve.job import case_problem

    shared = source.options.model_dump(include={"seed", "time_limit", "threads", "device"})
    began = clock.elapsed()
    own_clock = replace(clock, started=clock.started + began, limit=clock.limit and clock.limit - began)
    try:
        problem = case_problem(source.case, source.files[0])
        solution = solve_problem(source.name, problem, SolveOptions(**shared), own_clock)
    except (InputError, WorkError) as error:
        warnings.append(f"AL-PKAN failed: {error}")
        return None
    warnings.extend(f"AL-PKAN: {warning}" for warning in solution.warnings)
    return solution
