"""The result of `identify`: what `--json` prints and `-o result.json` saves."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, FiniteFloat, model_validator

from kanphys.dynamics.differential.log import Hold
from kanphys.errors import InputError
from kanphys.estimate.verdict import Verdict
from kanphys.files import check_outputs, write_atomic
from kanphys.formula.parse import parse
from kanphys.formula.tree import Node, symbols
from kanphys.formula.unit_text import format_powers, multiply
from kanphys.formula.units import as_difference, unit_powers
from kanphys.records import Figure, Symbol
from kanphys.result import Result
from kanphys.tables.recipe import Recipe
from kanphys.tasks.fit.law import Constant
from kanphys.tasks.fit.result import DataSummary, Scores, Split
from kanphys.tasks.identify.options import IdentifyOptions
from kanphys.tasks.predict import Predictive

if TYPE_CHECKING:
    from sympy import Expr

    from kanphys.tables.table import Table
    from kanphys.tasks.predict.job import Prediction

Positive = Annotated[FiniteFloat, Field(gt=0)]


def per(unit: str | None, other: str | None, power: int = 1) -> str | None:
    """The unit of a change of one quantity per `power` of an `other`."""
    if unit is None or other is None:
        return None
    return format_powers(multiply(as_difference(unit_powers(unit)), as_difference(unit_powers(other)), -power))


class StateNoise(BaseModel):
    """`sigma` is a reading's standard deviation, and `disturbance` that of unknown causes after one unit of time.

    `typical` is the state's mean, and `rmse` the error of a free run on the rows that were fitted.
    """

    sigma: Positive
    disturbance: FiniteFloat = Field(ge=0)
    typical: FiniteFloat
    rmse: Figure = None


class Equations(BaseModel):
    """Each state's rate, per unit of time. `templates` are the same with the names of `constants` for their values.

    `r2` is that of a free run through the held-out rows, as the mean over the states. `step` is the integrator's.
    """

    equations: dict[Symbol, str] = Field(min_length=1)
    templates: dict[Symbol, str]
    constants: list[Constant]
    covariance: list[list[FiniteFloat]]
    complexity: int
    r2: Figure
    r2_train: Figure
    step: Positive
    state_noise: dict[Symbol, StateNoise]

    @model_validator(mode="after")
    def _fits_its_constants(self) -> Self:
        if {len(self.covariance), *map(len, self.covariance)} != {len(self.constants)}:
            raise ValueError("the covariance needs one row and one column for each constant")
        if not list(self.equations) == list(self.templates) == list(self.state_noise):
            raise ValueError("each state needs an equation, a template and its noise")
        return self

    def trees(self) -> dict[str, Node]:
        return {state: parse(text) for state, text in self.equations.items()}

    def variables(self) -> list[str]:
        """What the rates depend on, states included."""
        return list(dict.fromkeys(name for tree in self.trees().values() for name in symbols(tree)))

    def sympy(self) -> dict[str, "Expr"]:
        """Each state's rate as a SymPy expression."""
        from kanphys.formula.symbolic import to_sympy

        return {state: to_sympy(tree) for state, tree in self.trees().items()}


class Rival(Equations):
    """Other equations that the data cannot tell from the chosen ones. All weights, theirs too, add up to 1."""

    weight: FiniteFloat = Field(ge=0, le=1)


class Noise(BaseModel):
    """`sigma` is by measured state. With `disturbed` ones, unknown causes or missing terms move the state itself.

    `whiteness` is the Ljung-Box p-value of so many `rows` of one-step errors, which have this `autocorrelation`.
    """

    kind: Literal["constant"] = "constant"
    sigma: dict[str, Figure]
    disturbed: list[str]
    rows: int = Field(gt=0)
    whiteness: Figure
    autocorrelation: list[FiniteFloat] = Field(min_length=1)


class Estimate(BaseModel):
    """A `value` with its 95 % interval. An end that the record does not bound is null."""

    value: FiniteFloat
    low: Figure
    high: Figure
    unit: str | None = None


class Network(BaseModel):
    """A network that was tried: its `parts` beside the air, its `evidence` [nats] against the best, its heat loss."""

    parts: list[str]
    evidence: FiniteFloat
    heat_loss: FiniteFloat


class Circuit(BaseModel):
    """The chosen network by the names in its equations.

    `capacities` are by state, `conductances` join two temperatures, and `sources` say which state an input heats.
    """

    capacities: dict[str, str]
    conductances: dict[str, tuple[str, str]]
    sources: list[tuple[str, str]]


class Extent(BaseModel):
    """A field's sensors at `places` of the coordinate `space`, and what `solve` needs of its longest run.

    That is the `start` at even places, and the `boundary` (the two outermost sensors) and `inputs` at some `times`.
    """

    space: Symbol
    places: list[FiniteFloat] = Field(min_length=3)
    times: list[FiniteFloat] = Field(min_length=2)
    start: list[FiniteFloat]
    boundary: tuple[list[FiniteFloat], list[FiniteFloat]]
    inputs: dict[Symbol, list[FiniteFloat]]


class Sample(BaseModel):
    """Rows spread evenly through the log, for plots, by state or by sensor. `run` numbers the runs."""

    time: list[FiniteFloat]
    run: list[int]
    held_out: list[bool]
    measured: dict[str, list[Figure]]
    predicted: dict[str, list[Figure]]


class _Header(Result):
    kind: Literal["identify"] = "identify"
    states: list[Symbol] = Field(min_length=1)
    inputs: list[Symbol]
    time: Symbol
    units: dict[str, str | None]


class IdentifyResult(Equations, _Header, Predictive):
    """The chosen equations, which are number `chosen` on the `front`. Those of `states` that are no columns are hidden.

    `holds` names the inputs that are not linear between rows. `metrics` are of free runs, by measured state.
    """

    hidden: list[Symbol]
    holds: dict[str, Hold]
    verdict: Verdict
    noise: Noise
    metrics: dict[str, Scores]
    split: Split
    rivals: list[Rival] = Field(max_length=20)
    front: list[Equations] = Field(max_length=100)
    chosen: int
    heat_loss: Estimate | None = None
    solar_aperture: Estimate | None = None
    time_constants: list[Estimate] = []
    networks: list[Network] = []
    circuit: Circuit | None = None
    field: Extent | None = None
    symbols: dict[str, str]
    data: DataSummary
    ranges: dict[str, tuple[FiniteFloat, FiniteFloat]]
    recipe: Recipe
    options: IdentifyOptions
    sample: Sample

    @model_validator(mode="after")
    def _names_only_its_columns(self) -> Self:
        given = {*self.inputs, *self.derivatives(), *([self.field.space] if self.field else [])}
        if not {*self.states, *self.inputs} <= self.symbols.keys() & self.ranges.keys():
            raise ValueError('each column needs an entry in "symbols" and in "ranges"')
        if not set(self.states) <= self.metrics.keys() & self.noise.sigma.keys():
            raise ValueError('each measured state needs an entry in "metrics" and in "noise"')
        if not set(self.noise.disturbed) <= self.equations.keys():
            raise ValueError("only a state can be disturbed")
        if len({bool(part) for part in (self.heat_loss, self.networks, self.circuit)}) > 1:
            raise ValueError('an RC network needs all of "heat_loss", "networks" and "circuit"')
        systems: list[Equations] = [self, *self.rivals, *self.front]
        for system in systems:
            named = {name for text in system.templates.values() for name in symbols(parse(text))}
            named -= {constant.name for constant in system.constants}
            if unknown := {*system.variables(), *named} - given - system.equations.keys():
                raise ValueError(f'an equation uses "{min(unknown)}", which is no state and no input')
            if list(system.equations)[: len(self.states)] != self.states:
                raise ValueError("the equations must begin with those of the measured states")
        return self

    @property
    def has_failed(self) -> bool:
        return self.verdict in ("fails-held-out", "no-law")

    def rate_unit(self, state: str) -> str | None:
        return per(self.units.get(state), self.units.get(self.time))

    def derivatives(self) -> list[str]:
        """The symbols of a field's first and second derivative."""
        return [f"{self.states[0]}_{self.field.space * order}" for order in (1, 2)] if self.field else []

    def pick(self, number: int | None = None) -> Equations:
        """The chosen equations, or number `number` of the front, counted from 1."""
        if number is None:
            return self
        if not 1 <= number <= len(self.front):
            raise InputError(f"there is no number {number} on the front. Pick one from 1 to {len(self.front)}")
        return self.front[number - 1]

    def prediction(self, table: "Table", pick: int | None = None) -> "Prediction":
        from kanphys.tasks.identify.prediction import predict

        return predict(self, self.pick(pick), table)

    def problem(self) -> str:
        """A field's equation with its measured start and boundary, as a problem file for `solve`."""
        from kanphys.tasks.identify.problem import problem_text

        return problem_text(self)

    def save(self, path: str | Path, *arguments: Any, **keywords: Any) -> None:
        """Write the result (`.json`), a page, a document or a plot of it, or a field's problem (`.toml`)."""
        if Path(path).suffix.lower() != ".toml":
            return super().save(path, *arguments, **keywords)
        check_outputs([Path(path)], (".toml",))
        return write_atomic(Path(path), self.problem())
