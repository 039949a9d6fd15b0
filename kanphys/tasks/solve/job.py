"""From what a user names to a solved problem or wall."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from pydantic import ValidationError

from kanphys.clock import Clock
from kanphys.command import RESULT_SUFFIXES, ROW_SUFFIXES
from kanphys.errors import InputError, first_problem
from kanphys.files import check_outputs
from kanphys.pde.problem_file import ConditionSpec, ProblemSpec, TableSpec
from kanphys.pde.reading import read_problem
from kanphys.pde.solution import Readings, SolveOptions, SolveResult
from kanphys.tables.options import TableOptions
from kanphys.tasks.cases.files import Case, case_path, read_case, read_toml, refuse_unknown
from kanphys.walls.layered.solution import WallSolution
from kanphys.walls.records import BoundaryOptions
from kanphys.walls.wall_file import WallSpec, wall_in

if TYPE_CHECKING:
    from kanphys.tables.table import Table

NETWORK_OPTIONS = ("encoder", "decoder", "layers")
ONLY_SHOWN = {"description", "exact", "units", "show"}
AS_IT_IS = BoundaryOptions()


def load_problem(source: str | Path) -> tuple[str, ProblemSpec]:
    """The name and the problem of a built-in case, a problem file, or a case file that has a [problem]."""
    name, spec = _load(source)
    if isinstance(spec, WallSpec):
        raise InputError(f"{source} is a wall, which only wall and solve take. Name a problem: see kanphys cases")
    return name, spec


def _load(source: str | Path) -> tuple[str, ProblemSpec | WallSpec]:
    path = case_path(source)
    if path is None:
        raise InputError(f"{source} is not a problem. Name a .toml problem file, or a built-in one: see kanphys cases")
    document = read_toml(path)
    if "wall" in document:
        return path.stem, wall_in(document, str(source))
    if document.keys() & {"model", "table"}:
        return path.stem, case_problem(read_case(path), path)
    return path.stem, _spec(document, path, str(path))


def case_problem(case: Case, path: Path) -> ProblemSpec:
    """The case's [problem], which may use the case's parameters and the formulas of its model."""
    if case.problem is None:
        raise InputError(f"{path.stem} states no PDE. Add a [problem] table to it, or run: kanphys fit {path.stem}")
    from kanphys.tasks.cases.source import data_model

    spec = _spec({"description": case.description, **case.problem}, path, f"{path}, [problem]")
    formulas = data_model(case, path).formulas() if case.model else {}
    shared = {"parameters": {**case.parameters, **spec.parameters}, "definitions": formulas | spec.definitions}
    return spec.model_copy(update=shared)


def solve(
    source: str | Path | None,
    options: SolveOptions,
    clock: Clock,
    data: "Table | None" = None,
    resume: SolveResult | WallSolution | None = None,
    reading: BoundaryOptions = AS_IT_IS,
    outputs: Sequence[Path] = (),
    needs_flows: bool = False,
) -> SolveResult | WallSolution:
    """Solve the problem or the wall in `source`, which may be left out with `resume`.

    `data` holds a wall's temperatures, or measurements for a problem's guesses. `reading` names its rows and columns.
    None of the `outputs` may be a table that the problem reads.
    """
    if source is not None:
        name, spec = _load(source)
        logs = [Path(source).parent / table.file for table in getattr(spec, "tables", {}).values() if table.file]
        check_outputs(outputs, RESULT_SUFFIXES + ROW_SUFFIXES, logs)
    elif resume:
        name, spec = resume.name, _subject(resume)
    else:
        raise InputError("name a problem, as in: kanphys solve burgers. `kanphys cases` lists the built-in ones")
    if resume:
        _check_same(spec, _subject(resume))
        options = _resumed(resume, options)
    try:
        if needs_flows and (isinstance(spec, WallSpec) or not any(condition.name for condition in spec.conditions)):
            raise InputError(
                '--flows needs a condition with a name, as in name = "inside". For a wall, use -o FILE.csv'
            )
        if isinstance(spec, WallSpec):
            from kanphys.tasks.solve.wall import solve_wall

            return solve_wall(name, spec, options, clock, data, reading, cast(WallSolution | None, resume))
        read_problem(spec)  # A mistake in it is refused before the table is read.
        readings = _readings(spec, data, reading)
        from kanphys.pde.solver import solve_problem

        return solve_problem(name, spec, options, clock, readings, cast(SolveResult | None, resume))
    except InputError as error:
        raise InputError(f"{source or name}: {error}") from None


def _subject(result: SolveResult | WallSolution) -> ProblemSpec | WallSpec:
    return result.wall if isinstance(result, WallSolution) else result.problem


def _readings(spec: ProblemSpec, data: "Table | None", reading: BoundaryOptions) -> Readings | None:
    if of_walls := sorted(reading.model_fields_set - TableOptions.model_fields.keys()):
        raise InputError(f"--{of_walls[0]} is for a wall file. A problem file states its own [[conditions]]")
    if data is None:
        if reading.model_fields_set:
            raise InputError("the options for reading a table need one. Add --data TABLE, or leave them out")
        return None
    from kanphys.tasks.solve.tables import read_readings

    return read_readings(spec, data, reading)


def _spec(document: dict[str, Any], path: Path, place: str) -> ProblemSpec:
    refuse_unknown(document, ProblemSpec, f"{place} has the unknown key")
    conditions = document.get("conditions")
    for condition in conditions if isinstance(conditions, list) else ():
        if isinstance(condition, dict):
            refuse_unknown(condition, ConditionSpec, f"{place}: a condition has the unknown key")
    for name, table in tables.items() if isinstance(tables := document.get("tables"), dict) else ():
        if isinstance(table, dict):
            refuse_unknown(table, TableSpec, f"{place}: the table {name} has the unknown key")
    try:
        spec = ProblemSpec.model_validate(document)
    except ValidationError as error:
        # Pydantic names the branch of a union that it tried, which means nothing to the file's author.
        problem = re.sub(r"\.(float|str|function-\w+\[.*\]):", ":", first_problem(error))
        if problem.startswith("parameters.") and "valid number" in problem:
            problem += ", { guess = 1 } or { range = [1, 2] }. Formulas go under [definitions]"
        if problem.startswith("regions."):
            problem += '. A region has ranges such as x = [0, 1], and numbers or formulas such as k = "k_wool"'
        raise InputError(f"{place}: {problem}") from None
    if not spec.tables:
        return spec
    from kanphys.tasks.solve.tables import with_rows

    return with_rows(spec, path.parent)


def _check_same(spec: ProblemSpec | WallSpec, earlier: ProblemSpec | WallSpec) -> None:
    for key in sorted(type(spec).model_fields.keys() - ONLY_SHOWN):
        if _comparable(spec, key) != _comparable(earlier, key):
            raise InputError(f'the result to resume solved another problem: "{key}" differs. Leave out --resume')


def _resumed(earlier: SolveResult | WallSolution, options: SolveOptions) -> SolveOptions:
    """`options` with the earlier run's network, and with its way of training unless another is asked for."""
    given = options.model_dump(exclude_unset=True)
    for key in NETWORK_OPTIONS:
        if given.get(key, saved := getattr(earlier.options, key)) != saved:
            raise InputError(f"the result to resume has --{key} {saved}. Leave out --{key}, or --resume")
    return SolveOptions(**earlier.options.model_dump(include={*NETWORK_OPTIONS, "loss", "optimizer"}) | given)


def _comparable(spec: ProblemSpec | WallSpec, key: str) -> object:
    """Order matters in the tables, since it is that of the network's inputs and parameters."""
    value = spec.model_dump(mode="json").get(key)
    return list(value.items()) if isinstance(value, dict) else value
