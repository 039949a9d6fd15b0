"""The result of `train`."""

from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, FiniteFloat, model_validator

from kanphys.errors import InputError
from kanphys.formula.parse import parse
from kanphys.formula.tree import Node, symbol, symbols
from kanphys.records import Figure, Symbol
from kanphys.result import Result
from kanphys.tables.recipe import Recipe
from kanphys.tasks.fit.result import DataSummary, Scores, Split
from kanphys.tasks.predict import Predictive
from kanphys.tasks.train import TrainOptions, run

if TYPE_CHECKING:
    from kanphys.tables.load import Data

MOST_INPUTS = 100


def _rising(knots: list[float]) -> list[float]:
    if any(left >= right for left, right in pairwise(knots)):
        raise ValueError("knots have to rise")
    return knots


Number = Annotated[float, Field(ge=-1e200, le=1e200)]
Knots = Annotated[list[Number], Field(min_length=1, max_length=20_000), AfterValidator(_rising)]


class SavedKan(BaseModel):
    """The fields of `studies.predictor.network`. Each array is flat, with its last index running fastest."""

    inner_knots: list[Knots] = Field(min_length=1, max_length=MOST_INPUTS)
    inner_values: list[list[Number]]
    inner_weights: list[Number] = Field(min_length=1)
    rounding: float = Field(ge=0, le=100)
    knots: list[Knots] = Field(max_length=3 * MOST_INPUTS)
    products: int = Field(ge=1, le=16)
    factors: list[Number]
    mean: Number
    scale: Number = Field(gt=0)
    slopes: list[FiniteFloat]

    @property
    def hidden(self) -> int:
        return len(self.knots) - len(self.inner_knots)

    @model_validator(mode="after")
    def _has_arrays_that_match(self) -> Self:
        inputs, shapes = len(self.inner_knots), list(map(len, self.inner_knots))
        sizes = [list(map(len, self.inner_values)), len(self.inner_weights), len(self.factors), len(self.slopes)]
        if sizes != [shapes, inputs * self.hidden, 2 * self.products * sum(map(len, self.knots)), 2 * inputs]:
            raise ValueError("the sizes of its arrays do not match")
        return self


class SavedFactor(BaseModel):
    """One factor in the modes of its edges. `gram` is the upper triangle of its Gauss-Newton matrix, packed.

    `gradient` is that of the rows' log likelihood at `weights`, times the noise.
    """

    weights: list[FiniteFloat]
    variances: list[Annotated[FiniteFloat, Field(gt=0)]]
    gradient: list[FiniteFloat]
    gram: str
    doubt: FiniteFloat = Field(ge=0)
    freedom: FiniteFloat = Field(ge=0)


class Memory(BaseModel):
    """What `--update` needs of the `rows` learned. A packed array is base64 of little-endian 32-bit floats."""

    rows: int = Field(ge=1, le=10**12)
    squares: FiniteFloat = Field(ge=0)
    readers: list[str]
    products: list[tuple[SavedFactor, SavedFactor]]


class TrainResult(Result, Predictive):
    """A KAN that predicts `target` from `inputs`, some of which may be `features` of the table's columns.

    The scores are those of the latest table. `r2` and `coverage`, the share of rows within `band` of the prediction,
    are of its held-out rows. `r2_before` is that of the model that was updated, on the same rows.
    """

    kind: Literal["train"] = "train"
    target: Symbol
    inputs: list[Symbol]
    features: dict[str, str] = {}
    units: dict[str, str | None]
    symbols: dict[str, str]
    r2: Figure
    r2_before: Figure = None
    coverage: Figure
    band: FiniteFloat = Field(ge=0)
    metrics: Scores
    split: Split
    data: DataSummary
    updates: int = Field(default=0, ge=0)
    recipe: Recipe
    options: TrainOptions
    network: SavedKan
    memory: Memory

    @model_validator(mode="after")
    def _names_its_inputs(self) -> Self:
        try:
            known = set(self.columns()) <= set(self.symbols)
        except InputError as error:
            raise ValueError(str(error)) from None
        if not known or len(self.inputs) != len(self.network.inner_knots):
            raise ValueError("its inputs are not those of its network")
        return self

    def formulas(self) -> list[Node]:
        """Each input in terms of the table's columns."""
        return [parse(self.features[name]) if name in self.features else symbol(name) for name in self.inputs]

    def columns(self) -> list[str]:
        """The symbols of the columns that a prediction needs."""
        return list(dict.fromkeys(name for formula in self.formulas() for name in symbols(formula)))

    def update(self, source: "Data", **options: Any) -> "TrainResult":
        """A new model that has learned the rows of `source` too. This one stays as it is."""
        return run(source, update=self, **options)
