"""The options of a fit: one model for the CLI, case files and the Python API."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class FitOptions(BaseModel):
    """Each field is the `fit` option of the same name."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    target: str | None = None
    inputs: tuple[str, ...] | None = None
    units: dict[str, str] = {}
    where: str | None = None
    time: str | None = None
    step: str | None = None
    features: tuple[str, ...] = ()

    split: Literal["auto", "time", "blocks", "random"] = "auto"
    group: str | None = None
    test_fraction: float = Field(0.2, ge=0, lt=1)
    refit: bool = False

    operators: tuple[str, ...] | None = None
    define: tuple[str, ...] = ()
    form: Literal["auto", "static", "harmonic", "response-factors", "ctf"] = "auto"
    lags: int | None = Field(None, ge=1, le=250)
    model: str | None = None
    start: dict[str, float] = {}
    bounds: dict[str, tuple[float | None, float | None]] = {}
    reference: str | None = None

    engine: Literal["kan+gp", "kan", "gp"] = "kan+gp"
    population: int = Field(800, ge=10, le=100_000)
    generations: int = Field(400, ge=1)
    crossover: float = Field(0.15, ge=0, le=1)
    mutation: float = Field(0.85, ge=0, le=1)

    solver: bool = False
    seed: int = Field(0, ge=0)
    time_limit: float | None = Field(None, gt=0)
    threads: int | None = Field(None, ge=1, le=1024)
    device: Literal["auto", "cpu", "cuda"] = "auto"
