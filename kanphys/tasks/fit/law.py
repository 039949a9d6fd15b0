"""One fitted formula, with all that predicting and exporting need once the table is gone."""

from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel, Field, FiniteFloat, model_validator

from kanphys.dynamics.response import Dynamics
from kanphys.errors import InputError, suggestion
from kanphys.estimate.noise import Noise
from kanphys.formula.latex import to_latex
from kanphys.formula.parse import parse
from kanphys.formula.text import to_text
from kanphys.formula.tree import Node, constant, substitute, symbols
from kanphys.records import Figure, Symbol

if TYPE_CHECKING:
    from sympy import Expr

Matrix = list[list[FiniteFloat]]


class Constant(BaseModel):
    """A fitted constant with its standard error, and its 95 % interval from `low` to `high`."""

    name: Symbol
    value: FiniteFloat
    stderr: Figure = None
    unit: str | None = None
    low: Figure = None
    high: Figure = None


class Group(BaseModel):
    """The `constants` and the `noise` that are one group's own. `covariance` is that of all the template's."""

    constants: list[Constant]
    covariance: Matrix
    noise: Noise | None
    dof: FiniteFloat = Field(ge=0)
    derived: list[Constant] = []


class Law(BaseModel):
    """`formula` is the model. `template` is the same text with the names of `constants` for their values.

    `r2` is on the held-out rows. `covariance` is that of the constants. Where it is too ill-conditioned to give a band,
    `covariance_root` holds R, with RᵀR the covariance. `sigma` is the standard deviation of the residuals, in the
    target's unit, and `noise` their form, estimated with `dof` degrees of freedom.

    In a law with `groups`, the constants that differ between them keep their names in `formula` too.
    """

    formula: str
    latex: str
    complexity: int
    terms: int
    r2: Figure
    r2_train: Figure
    constants: list[Constant]
    template: str
    covariance: Matrix
    covariance_root: Matrix | None = None
    sigma: Figure
    dof: FiniteFloat = Field(ge=0)
    noise: Noise | None = None
    dynamics: Dynamics | None = None
    groups: dict[str, Group] = {}

    @model_validator(mode="after")
    def _fits_its_constants(self) -> Self:
        names, own = [fitted.name for fitted in self.constants], self.own_names()
        square = [
            (self.covariance, len(names)),
            *((group.covariance, len(names + own)) for group in self.groups.values()),
        ]
        if any({len(matrix), *map(len, matrix)} != {size} for matrix, size in square):
            raise ValueError("the covariance needs one row and one column for each constant")
        if any(len(row) != len(names) for row in self.covariance_root or ()):
            raise ValueError("the covariance's root needs one column for each constant")
        written = symbols(parse(self.template))
        for held in (names, *([fitted.name for fitted in group.constants] for group in self.groups.values())):
            if [name for name in written if name in held] != held or (held is not names and held != own):
                raise ValueError("the template must hold the constants, in their order")
        return self

    def own_names(self) -> list[str]:
        """The constants that differ between the groups."""
        return [fitted.name for group in list(self.groups.values())[:1] for fitted in group.constants]

    def of_group(self, name: str) -> "Law":
        """The law of one of the `groups`, with numbers for all its constants."""
        if name not in self.groups:
            raise InputError(f'the law has no group "{name}".{suggestion(name, self.groups)}')
        group, order = self.groups[name], symbols(parse(self.template))
        tree = substitute(self.tree(), {fitted.name: constant(fitted.value) for fitted in group.constants})
        fields: dict[str, Any] = {field: getattr(self, field) for field in Law.model_fields}
        constants = sorted([*self.constants, *group.constants], key=lambda constant: order.index(constant.name))
        fields.update(formula=to_text(tree), latex=to_latex(tree), constants=constants, groups={})
        fields.update(covariance=group.covariance, covariance_root=None, noise=group.noise, dof=group.dof)
        return Law.model_construct(**fields)

    def tree(self) -> Node:
        """The formula as printed. No column is called `pi`, so that name is always π."""
        return parse(self.formula)

    def named_tree(self) -> Node:
        """The formula with each fitted constant as a `constant` node that carries its name."""
        named = {fitted.name: Node("constant", value=fitted.value, name=fitted.name) for fitted in self.constants}
        return substitute(parse(self.template), named)

    def variables(self) -> list[str]:
        """The columns that the formula reads; the target is among them if the law has lags of it."""
        return [name for name in symbols(self.tree()) if name not in self.own_names()]

    def sympy(self) -> "Expr":
        """The formula as a SymPy expression."""
        from kanphys.formula.symbolic import to_sympy

        return to_sympy(self.tree())

    def _repr_latex_(self) -> str:
        return f"$\\displaystyle {to_latex(self.tree())}$"


class Rival(Law):
    """Another form that the data cannot tell from the chosen one. All `weight`s, the chosen one's too, add up to 1."""

    weight: FiniteFloat
