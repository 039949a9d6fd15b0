"""The result of a fit: what `--json` prints and `-o result.json` saves."""

from typing import Any, Literal, Self

from pydantic import BaseModel, Field, FiniteFloat, model_validator

from kanphys.errors import InputError
from kanphys.estimate.verdict import Verdict
from kanphys.formula.latex import symbol_latex, to_latex
from kanphys.formula.tree import Node, symbols, walk
from kanphys.pde.solution import SolveResult
from kanphys.records import Figure, Symbol
from kanphys.result import Result
from kanphys.search.kan.picture import KanSummary
from kanphys.search.options import FitOptions
from kanphys.tables.metrics import Metrics
from kanphys.tables.recipe import Recipe
from kanphys.tables.time.carpet import Carpet
from kanphys.tasks.cases.published import Published
from kanphys.tasks.fit.law import Constant, Law, Rival
from kanphys.tasks.predict import Predictive


class Scores(BaseModel):
    """`train` leaves out the outliers, and `test` nothing. Its figures are null when no rows were held out."""

    train: Metrics
    test: Metrics


class Split(BaseModel):
    """Under the `method` of cross-validation all rows train, and each is predicted by constants fitted without it."""

    method: str
    train_rows: int
    test_rows: int

    @property
    def test_label(self) -> str | None:
        """What the scores of the test are called, if there was one."""
        return "cross-validated" if self.method == "cross-validation" else "held out" if self.test_rows else None


class DataSummary(BaseModel):
    """`rows` were used and `missing` left out. `outlier_rows` lists the first of the `outliers` by row of the file."""

    rows: int
    missing: int
    outliers: int
    outlier_rows: list[int] = []
    sha256: str
    read: str = ""


class Baseline(BaseModel):
    """The held-out R² of a model without a formula."""

    r2: Figure


class Reference(BaseModel):
    """A textbook law, fitted after the search. `formula` is `template` with the values of its `constants`."""

    template: str
    formula: str
    latex: str
    r2: Figure
    same_function: bool
    constants: list[Constant]


class Rows(BaseModel):
    """Rows of the table, in its order, for plots. `predicted` is null on a row not scored.

    `row` is the row of the file, and `seconds` the time since the first row of a time series. `group` is by --per.
    """

    row: list[int]
    inputs: dict[str, list[Figure]]
    measured: list[Figure]
    predicted: list[Figure]
    held_out: list[bool]
    outlier: list[bool]
    seconds: list[Figure] | None = None
    group: list[str] | None = None

    @model_validator(mode="after")
    def _has_columns_of_one_length(self) -> Self:
        columns: list[list[Any]] = [self.measured, self.predicted, self.held_out, self.outlier, *self.inputs.values()]
        if any(len(column) != len(self.row) for column in [*columns, self.seconds or self.row, self.group or self.row]):
            raise ValueError("its columns differ in length")
        return self


class Sample(Rows):
    """Rows spread evenly through the table, and of a long series also a `stretch` of consecutive ones.

    `start` is the date of a series' first row, in seconds since 1970 on the table's own clock. The `carpet` has the
    `measured` values and their `residual` for every hour of a series of weeks or more.
    """

    start: Figure = None
    stretch: Rows | None = None
    carpet: Carpet | None = None


class _Header(Result):
    kind: Literal["fit"] = "fit"
    target: Symbol
    inputs: list[Symbol]
    units: dict[str, str | None]


class Fit(Law, _Header, Predictive):
    """The chosen law, which is number `chosen` on the `front`, and how it was found and scored.

    `name` is the case's or the file's. `symbols` maps each symbol to its header, and `ranges` each input
    to its lowest and highest fitted value. `solver` is AL-PKAN's solution of the case's PDE.

    `confounded` maps each input that the law lacks, but that the rows cannot tell from some of its own, to those.
    The target `is_positive` if it was so in every row, and is no temperature on a scale with an arbitrary zero.
    """

    verdict: Verdict
    metrics: Scores
    split: Split
    front: list[Law] = Field(max_length=100)
    chosen: int
    rivals: list[Rival] = Field(default=[], max_length=20)
    confounded: dict[str, list[str]] = {}
    derived: list[Constant] = []
    is_positive: bool = False
    kan: KanSummary | None = None
    symbols: dict[str, str]
    data: DataSummary
    baselines: dict[str, Baseline] = {}
    reference: Reference | None = None
    published: Published | None = None
    solver: SolveResult | None = None
    ranges: dict[str, tuple[FiniteFloat, FiniteFloat]]
    recipe: Recipe
    options: FitOptions
    sample: Sample

    @model_validator(mode="after")
    def _names_only_its_columns(self) -> Self:
        columns = {self.target, *self.inputs}
        if not columns <= set(self.symbols) or not set(self.inputs) <= set(self.ranges):
            raise ValueError('each column needs an entry in "symbols", and each input one in "ranges"')
        for law in (self.pick(), *self.front, *self.rivals):
            if unknown := {*law.variables(), *symbols(law.named_tree())} - columns - set(law.own_names()):
                raise ValueError(f'a formula uses "{min(unknown)}", which is not among the inputs')
            if _columns_read(law.tree()) != _columns_read(law.named_tree()):
                raise ValueError("a formula and its template differ in their columns or lags")
        return self

    @property
    def has_failed(self) -> bool:
        """Whether the verdict is one that anyone who uses the law has to be told."""
        return self.verdict in ("fails-held-out", "no-law")

    def pick(self, number: int | None = None) -> Law:
        """The chosen law, or formula `number` of the front, counted from 1."""
        if number is None:
            return self
        if not 1 <= number <= len(self.front):
            raise InputError(f"there is no formula {number} on the front. Pick one from 1 to {len(self.front)}")
        return self.front[number - 1]

    def __repr__(self) -> str:
        return f"Fit({self.target} = {self.formula}, r2={self.r2}, verdict={self.verdict!r})"

    def __str__(self) -> str:
        return f"{self.target} = {self.formula}"

    def _repr_latex_(self) -> str:
        return rf"$\displaystyle {symbol_latex(self.target)} = {to_latex(self.tree())}$"


def _columns_read(formula: Node) -> set[Node]:
    return {part for part in walk(formula) if part.op in ("symbol", "lag")}
