"""Runs in the Python that has PySR, which may be as old as 3.8 and need not have kanphys.

With `version` it prints PySR's version, if there is one. With `search` it reads job.json in the working folder,
and PySR keeps its formulas in front/hall_of_fame.csv there.
"""

from __future__ import annotations

import importlib.metadata
import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any


def activate_conda() -> None:
    """Set what `conda activate` would: conda's builds find their Julia and its packages only by these variables."""
    prefix = Path(sys.prefix)
    if not (prefix / "conda-meta").is_dir():
        return
    os.environ["CONDA_PREFIX"] = str(prefix)
    os.environ["PATH"] = os.pathsep.join([str(prefix / "bin"), os.environ.get("PATH", os.defpath)])
    if (depot := prefix / "share" / "pysr" / "depot").is_dir():
        os.environ["JULIA_DEPOT_PATH"] = os.pathsep.join([str(prefix / "share" / "julia"), str(depot), ""])


def arguments(version: str, threads: int, folder: Path) -> dict[str, Any]:
    """The arguments of `PySRRegressor` whose names changed with version 1.0."""
    serial = threads == 1
    if version.startswith("0."):
        file = str(folder / "hall_of_fame.csv")
        return {"equation_file": file, "procs": 0 if serial else threads, "multithreading": not serial}
    place = {"output_directory": str(folder.parent), "run_id": folder.name}
    return {**place, "parallelism": "serial" if serial else "multithreading"}


def search() -> None:
    job = json.loads(Path("job.json").read_text(encoding="utf-8"))
    activate_conda()
    os.environ["PYTHON_JULIACALL_THREADS"] = str(job["threads"])

    import numpy as np
    import pysr
    import sympy

    folder = Path("front").absolute()
    folder.mkdir()
    settings = job["settings"]
    # JSON has no tuples, and PySR no use for lists here.
    settings["constraints"] = {name: tuple(sizes) for name, sizes in settings["constraints"].items()}
    # PySR converts its formulas to SymPy, and wants a function there for each operator that is new to it.
    settings["extra_sympy_mappings"] = {name: sympy.Function(name) for name in job["defined"]}
    model = pysr.PySRRegressor(**settings, **arguments(pysr.__version__, job["threads"], folder))
    model.fit(np.array(job["inputs"]), np.array(job["target"]))


if __name__ == "__main__":
    if sys.argv[1] == "search":
        search()
    else:
        with suppress(importlib.metadata.PackageNotFoundError):
            print("pysr", importlib.metadata.version("pysr"))
