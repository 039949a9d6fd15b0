"""A run with all that it needs read in, so that a worker needs no disk."""

import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import ValidationError

from kanphys import __version__
from kanphys.clock import Clock
from kanphys.errors import InputError, WorkError, first_problem, suggestion
from kanphys.pde.problem_file import ProblemSpec
from kanphys.pde.solution import SolveOptions
from kanphys.search.options import FitOptions
from kanphys.tasks.batch.plan import Run
from kanphys.tasks.cases.files import case_path, read_toml
from kanphys.tasks.cases.source import Source, load_source
from kanphys.tasks.solve.job import load_problem
from kanphys.tasks.store import to_json


@dataclass(frozen=True)
class Job:
    """`fingerprint` changes whenever the result would: with the data, the options or the version."""

    run: Run
    work: Source | tuple[ProblemSpec, SolveOptions]
    fingerprint: str
    version: str = __version__
    pysr_python: str | None = None


def read_job(run: Run, threads: int, pysr_python: str | None = None) -> Job:
    overrides = {**run.overrides, "threads": threads}
    path = case_path(run.source)
    if path and "equation" in read_toml(path):
        problem = _problem(run)
        options = SolveOptions(**{key: value for key, value in overrides.items() if key in SolveOptions.model_fields})
        return Job(run, (problem, options), _fingerprint(run, options, problem.model_dump_json()))
    source = replace(load_source(run.source, overrides, run.settings), name=run.name)
    return Job(run, source, _fingerprint(run, source.options, *map(_digest, source.files)), pysr_python=pysr_python)


def execute(job: Job) -> str:
    """The job's result as JSON. This runs in the worker."""
    if job.version != __version__:
        raise WorkError(f"its worker has kanphys {__version__}. Install {job.version} on every worker")
    if isinstance(job.work, Source):
        from kanphys.tasks.fit.job import fit_source

        return to_json(fit_source(job.work, Clock(job.work.options.time_limit), job.pysr_python))
    from kanphys.pde.solver import solve_problem

    problem, options = job.work
    return to_json(solve_problem(job.run.name, problem, options, Clock(options.time_limit)))


def _problem(run: Run) -> ProblemSpec:
    name, problem = load_problem(run.source)
    if unknown := next((key for key in run.settings if key not in problem.parameters), None):
        raise InputError(f'{name} has no parameter "{unknown}".{suggestion(unknown, problem.parameters)}')
    try:
        return ProblemSpec.model_validate(dict(problem) | {"parameters": {**problem.parameters, **run.settings}})
    except ValidationError as error:
        raise InputError(f"--sweep {first_problem(error)}") from None


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _fingerprint(run: Run, options: FitOptions | SolveOptions, *data: str) -> str:
    facts = [__version__, run.name, run.settings, options.model_dump(mode="json", exclude={"threads"}), data]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()
