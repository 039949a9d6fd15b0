"""One fitted formula, with all that predicting and exporting need once the table is gone."""

from typing import TYPE_CHECKING, Self

from pydantic import BaseModel, Field, FiniteFloat, model_validator

from kanphys.dynamics.response import Dynamics
from kanphys.formula.latex import to_latex
from kanphys.formula.parse import parse
from kanphys.formula.tree import Node, substitute, symbols
from kanphys.records import Figure, Symbol

if TYPE_CHECKING:
    from sympy import Expr


class Constant(BaseModel):
    """A fitted constant with its standard error, and its 95 % interval from `low` to `high`."""

    name: Symbol
    value: FiniteFloat
    stderr: Figure = None
    unit: str | None = None
    low: Figure = None
    high: Figure = None


class Law(BaseModel):
    """`formula` is the model. `template` is the same text with the names of `constants` for their values.

    `r2` is on the held-out rows. `covariance` is that of the constants, and `sigma` the standard deviation
    of one residual, in the target's unit, estimated with `dof` degrees of freedom.
    """

    formula: str
    latex: str
    complexity: int
    terms: int
    r2: Figure
    r2_train: Figure
    constants: list[Constant]
    template: str
    covariance: list[list[FiniteFloat]]
    sigma: Figure
    dof: FiniteFloat = Field(ge=0)
    dynamics: Dynamics | None = None

    @model_validator(mode="after")
    def _fits_its_constants(self) -> Self:
        if {len(self.covariance), *map(len, self.covariance)} != {len(self.constants)}:
            raise ValueError("the covariance needs one row and one column for each constant")
        names = [each.name for each in self.constants]
        if [name for name in symbols(parse(self.template)) if name in names] != names:
            raise ValueError("the template must hold the constants, in their order")
        return self

    def tree(self) -> Node:
        """The formula as printed. No column is called `pi`, so that name is always π."""
        return parse(self.formula)

    def named_tree(self) -> Node:
        """The formula with each fitted constant as a `constant` node that carries its name."""
        named = {each.name: Node("constant", value=each.value, name=each.name) for each in self.constants}
        return substitute(parse(self.template), named)

    def variables(self) -> list[str]:
        """The columns that the formula reads; the target is among them if the law has lags of it."""
        return symbols(self.tree())

    def sympy(self) -> "Expr":
        """The formula as a SymPy expression."""
        from kanphys.formula.symbolic import to_sympy

        return to_sympy(self.tree())

    def _repr_latex_(self) -> str:
        return f"$\\displaystyle {to_latex(self.tree())}$"
