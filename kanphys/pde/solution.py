"""The options and the result of `solve`."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, NonNegativeInt, PositiveFloat, model_validator

from kanphys.arrays import Array
from kanphys.options import Device, Option, Options, Seed, Threads, TimeLimit
from kanphys.pde.problem_file import ProblemSpec, Range
from kanphys.records import Figure
from kanphys.result import Result

Encoder = Literal["gru", "mlp", "kan", "none"]
Decoder = Literal["kan", "mlp", "gru"]
Loss = Literal["augmented", "augmented-fixed", "penalty", "likelihood", "gradient"]

MOST_LAYERS = 8
MOST_INPUTS = 64
LARGE_RESIDUAL = 1e-3
"""Above this residual a run did not converge."""
LARGE_ERROR = 0.005
"""A problem is solved if its estimated error is below this share of the range: half of the 1 % that is promised."""


class SolveOptions(Options):
    """How a problem is solved."""

    method: Annotated[
        Literal["auto", "network", "splines"], Option("The paper's network, or splines with product nodes.")
    ] = "auto"
    encoder: Annotated[Encoder, Option("The encoder.")] = "gru"
    decoder: Annotated[Decoder, Option("The decoder.")] = "kan"
    layers: Annotated[int, Option("Layers of the decoder."), Field(ge=1, le=MOST_LAYERS)] = 2
    loss: Annotated[Loss, Option("augmented, augmented-fixed, penalty, likelihood or gradient.", "NAME")] = "augmented"
    optimizer: Annotated[Literal["lm", "adam"], Option("The optimiser.")] = "lm"
    steps: Annotated[int | None, Option("Stop after this many steps, and keep the network's size."), Field(ge=1)] = None
    tolerance: Annotated[
        float | None,
        Option(
            "The network's residual, or the splines' relative error, at which to stop.", "SHARE", default="by method"
        ),
        Field(gt=0),
    ] = None
    seed: Annotated[Seed, Field(lt=2**32)] = 0
    time_limit: TimeLimit = None
    threads: Threads = None
    device: Device = "auto"


class Estimate(BaseModel):
    """A parameter estimated from measurements, with its 95 % interval from `low` to `high`."""

    value: FiniteFloat
    stderr: Figure
    low: Figure = None
    high: Figure = None


class Measurements(BaseModel):
    """The table that a run was fitted to: its usable `rows`, their `hash`, and the solution's misfit to them."""

    rows: int
    hash: str
    rmse: Figure


class Checkpoint(BaseModel):
    """The state after `step` optimiser steps. `sigma` holds each condition's penalty; `error` only scores."""

    step: int
    residual: Figure
    error: Figure
    sigma: list[PositiveFloat]


class Corner(BaseModel):
    """A point in the plane of two `axes` where the solution is not smooth.

    If `diffusive`, the second axis is time and a layer of width √(`rate`·t) grows from `centre`. Otherwise two
    faces with different values meet there, and `rate` is the ratio of the conductivities along the two axes.
    `order` is the lowest derivative that jumps, and `size` the reach of the disturbance along the first axis.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    axes: tuple[int, int]
    centre: tuple[float, float]
    diffusive: bool
    order: int
    rate: PositiveFloat
    size: PositiveFloat

    @property
    def position(self) -> dict[int, float]:
        return dict(zip(self.axes, self.centre, strict=True))


class Embedding(BaseModel):
    """The unknown is `offset` + `scale` × the output. `waves` lists each coordinate's angular frequencies."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    offset: float
    scale: PositiveFloat
    waves: tuple[Annotated[tuple[float, ...], Field(max_length=MOST_INPUTS)], ...]
    corners: tuple[Corner, ...] = Field(max_length=MOST_INPUTS)


class SavedWeights(BaseModel):
    """A trained network. The sizes are those of `nets.pkan.Architecture`."""

    encoder: Encoder
    decoder: Decoder
    layers: int = Field(ge=1, le=MOST_LAYERS)
    width: int = Field(ge=1, le=128)
    hidden: int = Field(ge=1, le=128)
    intervals: int = Field(ge=1, le=32)
    order: int = Field(ge=3, le=12)
    outputs: int = Field(1, ge=1, le=2)
    weights: list[FiniteFloat]


class SavedNetwork(SavedWeights):
    """All that is needed to evaluate a problem's solution."""

    embedding: Embedding


class Knots(BaseModel):
    """The B-splines along one coordinate. `cuts` are the faces that they follow if the geometry varies."""

    degree: int = Field(ge=1, le=5)
    knots: list[FiniteFloat]
    cuts: list[FiniteFloat] = []

    @model_validator(mode="after")
    def _is_open_and_in_order(self) -> Self:
        knots, degree = self.knots, self.degree
        if (
            len(knots) < 2 * degree + 2
            or len(self.cuts) == 1
            or knots != sorted(knots)
            or self.cuts != sorted(self.cuts)
        ):
            raise ValueError("the knots are too few, or out of order")
        if knots[degree] == knots[degree + 1] or knots[-degree - 1] == knots[-degree - 2]:
            raise ValueError("the first or last interval is empty")
        return self


class Products(BaseModel):
    """One unknown. `edges` has, for each coordinate, the spline weights of each of its edges.

    `core` weighs every product of one edge from each coordinate, for each term of the family, in row-major order.
    """

    edges: list[list[list[FiniteFloat]]]
    core: list[FiniteFloat]


class SplineKan(BaseModel):
    """A KAN with product nodes: the sum of core[n, a, b, ...] · hₙ(parameters) · φₐ(x) · ψ_b(y) ···.

    Each hₙ is a product of Newton polynomials on `nodes`, of the `degrees` [n] in the ranged parameters. Without such
    parameters there is one term. `flows` holds each named condition's weights of the hₙ, as `[terms, times]`.
    """

    coordinates: list[Knots]
    unknowns: list[Products]
    nodes: list[FiniteFloat] = []
    degrees: list[list[NonNegativeInt]] = Field([[]], min_length=1)
    flows: dict[str, list[list[FiniteFloat]]] = {}

    @property
    def size(self) -> int:
        """The number of weights."""
        return sum(len(part.core) + sum(len(e) for edges in part.edges for e in edges) for part in self.unknowns)

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        splines = [{len(axis.knots) - axis.degree - 1} for axis in self.coordinates]
        for part in self.unknowns:
            if [set(map(len, edges)) for edges in part.edges] != splines:
                raise ValueError("the edges do not match the knots")
            if len(part.core) != len(self.degrees) * math.prod(map(len, part.edges)):
                raise ValueError("the core does not match the edges")
        if any(degree >= len(self.nodes) for term in self.degrees for degree in term):
            raise ValueError("the degrees do not match the nodes")
        return self


class Bridge(BaseModel):
    """What a thermal bridge is calculated for, after ISO 10211. The `inside` is the warmer of two environments.

    `coupling` is the flow per kelvin. `u_plain` holds the plain wall's U-value across each coordinate. Against it,
    `psi` in two coordinates and `chi` in three are by external dimensions, and `psi_internal` by internal ones.
    """

    inside: FiniteFloat
    outside: FiniteFloat
    coupling: FiniteFloat
    lowest_surface_temperature: FiniteFloat
    lowest_at: dict[str, FiniteFloat]
    f_rsi: FiniteFloat
    u_plain: dict[str, FiniteFloat] = {}
    psi: Figure = None
    psi_internal: Figure = None
    chi: Figure = None


class Course(BaseModel):
    """How a network's training went. `multipliers` holds each condition's λ at its points."""

    history: list[Checkpoint]
    multipliers: list[list[FiniteFloat]]

    def has_conditions(self, count: int) -> bool:
        return all(len(checkpoint.sigma) == count for checkpoint in self.history)


class Solved(Result):
    """What `solve` says of any problem. The four errors are against its exact solution, and null without one.

    `residual` is the root mean square violation of the equation and the conditions at points that were not
    trained on, each as a share of its largest term; the splines have none. `error` estimates the largest error, in
    the unit of the first unknown, away from points where conditions disagree. `unsolved` says why `solved` is false.
    """

    kind: Literal["solve"] = "solve"
    solved: bool = True
    unsolved: str | None = None
    error: Figure = None
    relative_l2: Figure = None
    mse: Figure = None
    max_error: Figure = None
    r2: Figure = None
    residual: Figure
    parameters: dict[str, Estimate] = {}
    data: Measurements | None = None
    device: str
    steps: int = Field(ge=0)
    options: SolveOptions

    @property
    def failure(self) -> str | None:
        return None if self.solved else f"not solved: {self.unsolved}"


class SolveResult(Course, Solved):
    """A solved problem file. `errors` has the estimate for each unknown.

    `flows` enter the domain through the named conditions: a number, or a series at `times`, or null if infinite. A
    family's flows and `bridge` are those in the middle of its ranges.
    """

    errors: dict[str, Figure] = {}
    flows: dict[str, Figure | list[FiniteFloat]] = {}
    times: list[FiniteFloat] = []
    bridge: Bridge | None = None
    problem: ProblemSpec
    network: SavedNetwork | SplineKan

    @model_validator(mode="after")
    def _flows_fit_their_times(self) -> Self:
        series = [flow for flow in self.flows.values() if isinstance(flow, list)]
        if any(len(flow) != len(self.times) or self.times[:1] == self.times[-1:] for flow in series):
            raise ValueError("the flows do not match their times")
        return self

    @model_validator(mode="after")
    def _network_fits_the_problem(self) -> Self:
        if isinstance(network := self.network, SplineKan):
            spec = self.problem
            ranges = sum(isinstance(value, Range) for value in spec.parameters.values())
            counts = (len(network.coordinates), len(network.unknowns), set(map(len, network.degrees)))
            if counts != (len(spec.coordinates), len(spec.all_unknowns), {ranges}):
                raise ValueError("the network's inputs do not match the problem")
            return self
        embedding, axes = network.embedding, range(len(self.problem.domain))
        planes = [set(corner.axes) for corner in embedding.corners]
        if len(embedding.waves) != len(axes) or any(len(plane & set(axes)) != 2 for plane in planes):
            raise ValueError("the network's inputs do not match the domain")
        return self


@dataclass(frozen=True)
class Readings:
    """Measured `values` `[rows, unknowns]` at `points` `[rows, coordinates]`, NaN where an unknown was not measured."""

    points: Array
    values: Array
    warnings: tuple[str, ...] = ()
