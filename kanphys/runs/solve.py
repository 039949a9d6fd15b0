"""From what a user names to a solved problem, and from a solution to tables."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from kanphys.clock import Clock
from kanphys.errors import InputError, first_problem
from kanphys.results.problem import ConditionSpec, ProblemSpec
from kanphys.results.solution import SolveOptions, SolveResult
from kanphys.runs.case_files import Case, case_path, read_case, read_toml, refuse_unknown

if TYPE_CHECKING:
    from kanphys.tables.table import Table

NETWORK_OPTIONS = ("encoder", "decoder", "layers")
ONLY_SHOWN = {"description", "exact", "units"}


def load_problem(source: str | Path) -> tuple[str, ProblemSpec]:
    """The name and the problem of a built-in case, a problem file, or a case file that has a [problem]."""
    path = case_path(source)
    if path is None:
        raise InputError(f"{source} is not a problem. Name a .toml problem file, or a built-in one: see kanphys cases")
    document = read_toml(path)
    if document.keys() & {"model", "table"}:
        return path.stem, case_problem(read_case(path), path)
    return path.stem, _spec(document, str(path))


def case_problem(case: Case, path: Path) -> ProblemSpec:
    """The case's [problem], which may use the case's parameters and the formulas of its model."""
    if case.problem is None:
        raise InputError(f"{path.stem} states no PDE. Add a [problem] table to it, or run: kanphys fit {path.stem}")
    from kanphys.runs.cases import data_model

    spec = _spec({"description": case.description, **case.problem}, f"{path}, [problem]")
    formulas = data_model(case, path).formulas() if case.model else {}
    shared = {"parameters": {**case.parameters, **spec.parameters}, "definitions": formulas | spec.definitions}
    return spec.model_copy(update=shared)


def solve(
    source: str | Path | None,
    options: SolveOptions,
    clock: Clock,
    data: "Table | None" = None,
    resume: SolveResult | None = None,
) -> SolveResult:
    """Solve `source`, estimating its guessed parameters from `data`. With `resume`, `source` may be left out."""
    if source is not None:
        name, spec = load_problem(source)
    elif resume:
        name, spec = resume.name, resume.problem
    else:
        raise InputError("name a problem, as in: kanphys solve burgers. `kanphys cases` lists the built-in ones")
    if resume:
        options = _resumed(resume, spec, options)
    from kanphys.pde.solver import solve_problem

    try:
        if data is None:
            return solve_problem(name, spec, options, clock, earlier=resume)
        from kanphys.runs.solution_tables import read_readings

        return solve_problem(name, spec, options, clock, read_readings(spec, data), resume)
    except InputError as error:
        raise InputError(f"{source or name}: {error}") from None


def _spec(document: dict[str, Any], place: str) -> ProblemSpec:
    refuse_unknown(document, ProblemSpec, f"{place} has the unknown key")
    conditions = document.get("conditions")
    for condition in conditions if isinstance(conditions, list) else ():
        if isinstance(condition, dict):
            refuse_unknown(condition, ConditionSpec, f"{place}: a condition has the unknown key")
    try:
        return ProblemSpec.model_validate(document)
    except ValidationError as error:
        # Pydantic names the branch of a union that it tried, which means nothing to the file's author.
        problem = re.sub(r"\.(float|str):", ":", first_problem(error))
        raise InputError(f"{place}: {problem}") from None


def _resumed(earlier: SolveResult, spec: ProblemSpec, options: SolveOptions) -> SolveOptions:
    """`options` with the earlier run's network, and with its way of training unless another is asked for."""
    for key in sorted(ProblemSpec.model_fields.keys() - ONLY_SHOWN):
        if _comparable(spec, key) != _comparable(earlier.problem, key):
            raise InputError(f'the result to resume solved another problem: "{key}" differs. Leave out --resume')
    given = options.model_dump(exclude_unset=True)
    for key in NETWORK_OPTIONS:
        if given.get(key, saved := getattr(earlier.options, key)) != saved:
            raise InputError(f"the result to resume has --{key} {saved}. Leave out --{key}, or --resume")
    return SolveOptions(**earlier.options.model_dump(include={*NETWORK_OPTIONS, "loss", "optimizer"}) | given)


def _comparable(spec: ProblemSpec, key: str) -> object:
    """Order matters in the tables, since it is that of the network's inputs and parameters."""
    value = spec.model_dump(mode="json")[key]
    return list(value.items()) if isinstance(value, dict) else value
