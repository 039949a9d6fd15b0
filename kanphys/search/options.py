"""The options of a fit: one model for the CLI, case files and the Python API."""

from typing import Literal

from pydantic import Field

from kanphys.records import Device, Threads, TimeLimit
from kanphys.tables.options import DataOptions, Items


class FitOptions(DataOptions):
    """Each field is the `fit` option of the same name."""

    refit: bool = False

    operators: Items | None = None
    form: Literal["auto", "static", "harmonic", "response-factors", "ctf"] = "auto"
    lags: int | None = Field(None, ge=1, le=250)
    model: str | None = None
    start: dict[str, float] = Field(default_factory=dict)
    bounds: dict[str, tuple[float | None, float | None]] = Field(default_factory=dict)
    reference: str | None = None

    engine: Literal["kan+gp", "kan", "gp", "pykan", "pysr"] = "kan+gp"
    population: int = Field(800, ge=10, le=100_000)
    generations: int = Field(400, ge=1)
    crossover: float = Field(0.15, ge=0, le=1)
    mutation: float = Field(0.85, ge=0, le=1)

    solver: bool = False
    time_limit: TimeLimit = None
    threads: Threads | None = None
    device: Device = "auto"

    @property
    def written_law(self) -> str | None:
        return self.model
