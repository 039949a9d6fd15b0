"""The result of `solve`, which is of a problem or of a wall."""

from typing import Any

from kanphys.pde.solution import Solved, SolveResult
from kanphys.tasks.predict import Predictive
from kanphys.walls.layered.solution import WallSolution


class Solution(Solved, Predictive):
    """A solved PDE or wall. Its fields are those of `kanphys solve --json`, and its predictions have no band."""

    @classmethod
    def read(cls, fields: dict[str, Any]) -> "Solution":
        return (_OfWall if "wall" in fields else _OfProblem).model_validate(fields)

    @classmethod
    def of(cls, result: SolveResult | WallSolution) -> "Solution":
        return (_OfWall if isinstance(result, WallSolution) else _OfProblem).model_construct(**dict(result))


class _OfProblem(Solution, SolveResult):
    pass


class _OfWall(Solution, WallSolution):
    pass
