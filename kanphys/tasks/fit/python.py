"""A fit's result as Python users get it."""

from kanphys.formula.latex import symbol_latex, to_latex
from kanphys.tasks.fit.result import FitResult
from kanphys.tasks.predict import Predictive


class Fit(FitResult, Predictive):
    """A fitted law. Its fields are those of `kanphys fit --json`."""

    def __repr__(self) -> str:
        return f"Fit({self.target} = {self.formula}, r2={self.r2}, verdict={self.verdict!r})"

    def __str__(self) -> str:
        return f"{self.target} = {self.formula}"

    def _repr_latex_(self) -> str:
        return rf"$\displaystyle {symbol_latex(self.target)} = {to_latex(self.tree())}$"
