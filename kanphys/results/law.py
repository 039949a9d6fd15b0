"""One fitted formula, with all that predicting and exporting need once the table is gone."""

from typing import Self

from pydantic import BaseModel, Field, FiniteFloat, model_validator

from kanphys.formula.parse import parse
from kanphys.formula.tree import Node, substitute, symbols
from kanphys.results.dynamics import Dynamics
from kanphys.results.fields import Figure, Symbol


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
    def _has_a_square_covariance(self) -> Self:
        if any(len(row) != len(self.constants) for row in [self.covariance, *self.covariance]):
            raise ValueError("the covariance needs one row and one column for each constant")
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
