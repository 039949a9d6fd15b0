"""`kanphys.solve`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import pandas as pd

from kanphys.api.common import Data, Follower, Saveable, checked, predicted_frame, running
from kanphys.pde.solution import Solved, SolveOptions, SolveResult
from kanphys.result import Result
from kanphys.tables.load import load_table
from kanphys.tasks.cases.files import refuse_unknown
from kanphys.walls.boundary_options import BoundaryOptions
from kanphys.walls.layered.solution import WallSolution


class Solution(Solved, Saveable):
    """A solved PDE or wall. Its fields are those of `kanphys solve --json`."""

    @classmethod
    def of(cls, result: Result) -> "Solution":
        subject = _OfWall if isinstance(result, WallSolution) else _OfProblem
        return cast(Solution, subject.model_construct(**dict(result)))

    def predict(self, data: Data, units: Mapping[str, str] | None = None, **options: Any) -> pd.DataFrame:
        """The solution at each row of `data`, as `Fit.predict` gives it, without a band."""
        return predicted_frame(self, data, None, units, **options)

    def __repr__(self) -> str:
        return f"Solution({self.name!r}, residual={self.residual}, relative_l2={self.relative_l2})"

    __str__ = __repr__


class _OfProblem(Solution, SolveResult):
    pass


class _OfWall(Solution, WallSolution):
    pass


class _Options(SolveOptions, BoundaryOptions):
    pass


def solve(problem: str | Path, data: Data | None = None, *, progress: Follower = None, **options: Any) -> Solution:
    """Solve a built-in PDE, a problem file or a wall file with AL-PKAN.

    `data` holds measurements for a problem's unknown parameters, or a wall's temperatures: name their columns with
    `outside` and `inside`. `options` are those of `kanphys solve`, with underscores.
    """
    from kanphys.tasks.solve.job import solve as run_solve

    refuse_unknown(options, _Options, "there is no option")
    own = {name: options.pop(name) for name in SolveOptions.model_fields if name in options}
    given, reading = checked(SolveOptions, own), checked(BoundaryOptions, options)
    with running(given.time_limit, progress) as clock:
        table = None if data is None else load_table(data, reading)
        return Solution.of(run_solve(problem, given, clock, table, reading=reading))
