"""A run with all that it needs read in, so that a worker needs no disk."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from pydantic import BaseModel, ValidationError

from kanphys import __version__
from kanphys.clock import Clock
from kanphys.errors import InputError, WorkError, first_problem, suggestion
from kanphys.pde.problem_file import ProblemSpec
from kanphys.pde.solution import SolveOptions
from kanphys.result import Result
from kanphys.tasks.batch.plan import Run
from kanphys.tasks.cases.files import case_path, command_of, read_toml
from kanphys.tasks.cases.source import load_source, options_of
from kanphys.tasks.solve.job import load_problem


@dataclass(frozen=True)
class Job:
    """`fingerprint` changes whenever the result would: with the data, the options or the version."""

    run: Run
    work: Callable[[Clock], Result]
    time_limit: float | None
    fingerprint: str
    version: str = __version__


def read_job(run: Run, threads: int, pysr_python: str | None = None) -> Job:
    """The job of the command that the run's source is meant for, with those of its options that this command has."""
    path = case_path(run.source)
    command = command_of(read_toml(path)) if path else "fit"
    if command == "solve":
        problem, options = _problem(run), SolveOptions(**_overrides(run, threads, SolveOptions))
        work = partial(_call, "kanphys.pde.solver:solve_problem", run.name, problem, options)
        return Job(run, work, options.time_limit, _fingerprint(run, options, problem.model_dump_json()))
    command = "identify" if command == "identify" else "fit"
    overrides = _overrides(run, threads, options_of(command))
    source = replace(load_source(run.source, overrides, run.settings, command=command), name=run.name)
    extras = {"pysr_python": pysr_python} if command == "fit" else {}
    work = partial(_call, f"kanphys.tasks.{command}.job:{command}_source", source, **extras)
    fingerprint = _fingerprint(run, source.options, *map(_digest, source.files))
    return Job(run, work, source.options.time_limit, fingerprint)


def execute(job: Job) -> str:
    """The job's result as JSON. This runs in the worker."""
    if job.version != __version__:
        raise WorkError(f"its worker has kanphys {__version__}. Install {job.version} on every worker")
    return job.work(Clock(job.time_limit)).to_json()


def _call(function: str, *arguments: Any, **keywords: Any) -> Result:
    """By name, so that only the worker imports it."""
    return resolve_name(function)(*arguments, **keywords)


def _overrides(run: Run, threads: int, model: type[BaseModel]) -> dict[str, Any]:
    return {key: value for key, value in {**run.overrides, "threads": threads}.items() if key in model.model_fields}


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


def _fingerprint(run: Run, options: BaseModel, *data: str) -> str:
    facts = [__version__, run.name, run.settings, options.model_dump(mode="json", exclude={"threads"}), data]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()
