"""The result of `train`."""

from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, FiniteFloat, model_validator

from kanphys.errors import InputError
from kanphys.formula.parse import parse
from kanphys.formula.tree import Node, symbol, symbols
from kanphys.predictor.saved import Memory, SavedKan
from kanphys.records import Figure, Symbol
from kanphys.result import Result
from kanphys.tables.recipe import Recipe
from kanphys.tasks.fit.result import DataSummary, Scores, Split
from kanphys.tasks.predict import Predictive
from kanphys.tasks.train import TrainOptions, run

if TYPE_CHECKING:
    from kanphys.tables.load import Data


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
