"""The options and the result of `solve`."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, FiniteFloat, PositiveFloat, model_validator

from kanphys.options import Device, Option, Options, Seed, Threads, TimeLimit
from kanphys.pde.embedding import Embedding
from kanphys.pde.problem_file import ProblemSpec
from kanphys.records import Figure
from kanphys.result import Result

Encoder = Literal["gru", "mlp", "kan", "none"]
Decoder = Literal["kan", "mlp", "gru"]
Loss = Literal["augmented", "augmented-fixed", "penalty", "likelihood", "gradient"]

MOST_LAYERS = 8
LARGE_RESIDUAL = 1e-3
"""Above this residual a run did not converge."""


class SolveOptions(Options):
    """How a problem is solved."""

    encoder: Annotated[Encoder, Option("The encoder.")] = "gru"
    decoder: Annotated[Decoder, Option("The decoder.")] = "kan"
    layers: Annotated[int, Option("Layers of the decoder."), Field(ge=1, le=MOST_LAYERS)] = 2
    loss: Annotated[Loss, Option("augmented, augmented-fixed, penalty, likelihood or gradient.", "NAME")] = "augmented"
    optimizer: Annotated[Literal["lm", "adam"], Option("The optimiser.")] = "lm"
    steps: Annotated[int | None, Option("Stop after this many steps, and keep the network's size."), Field(ge=1)] = None
    tolerance: Annotated[
        float | None, Option("Stop at this residual.", "RESIDUAL", default="3e-7; 1e-8 on a GPU"), Field(gt=0)
    ] = None
    seed: Annotated[Seed, Field(lt=2**32)] = 0
    time_limit: TimeLimit = None
    threads: Threads = None
    device: Device = "auto"


class Estimate(BaseModel):
    """A parameter estimated from measurements."""

    value: FiniteFloat
    stderr: Figure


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


class Course(BaseModel):
    """How a network's training went. `multipliers` holds each condition's λ at its points."""

    history: list[Checkpoint]
    multipliers: list[list[FiniteFloat]]

    def has_conditions(self, count: int) -> bool:
        return all(len(checkpoint.sigma) == count for checkpoint in self.history)


class Solved(Result):
    """What `solve` says of any problem. The four errors are against its exact solution, and null without one.

    `residual` is the root mean square violation of the equation and the conditions at points that were not
    trained on, each as a share of its largest term.
    """

    kind: Literal["solve"] = "solve"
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


class SolveResult(Course, Solved):
    """A solved problem file."""

    problem: ProblemSpec
    network: SavedNetwork

    @model_validator(mode="after")
    def _embedding_fits_the_domain(self) -> Self:
        embedding, axes = self.network.embedding, range(len(self.problem.domain))
        planes = [set(corner.axes) for corner in embedding.corners]
        if len(embedding.waves) != len(axes) or any(len(plane & set(axes)) != 2 for plane in planes):
            raise ValueError("the network's inputs do not match the domain")
        return self


def unconverged(residual: float, advice: str) -> list[str]:
    """The warning that a large `residual` earns. `advice` begins the sentence on what to do."""
    return [
        f"the solver did not converge: the residual is still {residual:.1e}, so do not trust this solution. "
        f"{advice} with --resume and a longer --time-limit"
    ] * (residual > LARGE_RESIDUAL)
