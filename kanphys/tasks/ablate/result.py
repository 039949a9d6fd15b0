"""The result of `ablate`."""

from typing import Literal

from pydantic import BaseModel, Field, FiniteFloat

from kanphys.pde.solution import Checkpoint, SolveOptions
from kanphys.records import Figure
from kanphys.result import Result


class Row(BaseModel):
    """One variant's run."""

    study: Literal["network", "layers", "loss"]
    variant: str
    encoder: str
    decoder: str
    layers: int
    loss: str
    weights: int
    relative_l2: Figure
    mse: Figure
    max_error: Figure
    residual: Figure
    steps: int
    seconds: FiniteFloat
    history: list[Checkpoint]


class Ablation(Result):
    """One problem, solved by each variant of the network or its loss."""

    kind: Literal["ablate"] = "ablate"
    versions: dict[str, str] = {}
    rows: list[Row] = Field(min_length=1, max_length=100)
    options: SolveOptions
    device: str
