"""The engines of other projects, by the name that `--engine` gives them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path

from kanphys.clock import Clock
from kanphys.errors import InputError
from kanphys.search.engines.pysr_process import find_pysr
from kanphys.search.options import FitOptions
from kanphys.search.outcome import Discovery, Samples

NAMED = ("pykan", "pysr")


@dataclass(frozen=True)
class Engine:
    """A `search` for a static law, and the `versions` that its result records."""

    search: Callable[[Samples, FitOptions, Clock], Discovery]
    versions: dict[str, str]


def named_engine(options: FitOptions, pysr_python: str | Path | None, warnings: list[str]) -> Engine | None:
    """The engine of `options`, checked to be there. None if the fit needs no other project's.

    `pysr_python` is a program to run, so it is no field of the options, which files can set.
    """
    if pysr_python is not None and "engine" not in options.model_fields_set:
        raise InputError("--pysr-python is for PySR only. Add --engine pysr")
    if options.engine not in NAMED:
        return None
    if options.model is not None or options.form not in ("auto", "static"):
        instead = f"--form {options.form}" if options.model is None else "--model"
        warnings.append(f"{options.engine} searches for static laws, so {instead} does not use it")
        return None
    if options.engine == "pykan":
        if options.device == "cuda":
            raise InputError("--engine pykan runs on the CPU. Leave out --device cuda")
        return Engine(partial(_search, None, warnings), {"pykan": version("pykan")})
    installed = find_pysr(pysr_python)
    return Engine(partial(_search, installed.python, warnings), {"pysr": installed.version})


def _search(python: str | None, warnings: list[str], samples: Samples, options: FitOptions, clock: Clock) -> Discovery:
    from kanphys.search.engines.vocabulary import vocabulary_for

    vocabulary = vocabulary_for(samples, options)
    if not vocabulary.variables:
        return Discovery([], "converged")
    if python is None:
        from kanphys.search.engines import pykan_search

        return pykan_search.search(samples, vocabulary, options, clock, warnings)
    from kanphys.search.engines import pysr_search

    return pysr_search.search(python, samples, vocabulary, options, clock, warnings)
