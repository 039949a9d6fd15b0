"""The options of a fit: one model for the CLI, case files and the Python API."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from kanphys.options import Device, Items, Option, Texts, Threads, TimeLimit, pairs
from kanphys.tables.options import DataOptions


def _ends(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if value.count(":") != 1:
        raise ValueError(f'cannot read "{value}". Write it as a=0:1, or a=0: for one end')
    return [None if end.strip().lstrip("+-") in ("", "inf") else end for end in value.split(":")]


Range = Annotated[tuple[float | None, float | None], BeforeValidator(_ends)]
Form = Literal["auto", "static", "harmonic", "response-factors", "ctf"]
Engine = Literal["kan+gp", "kan", "gp", "pykan", "pysr"]


class FitOptions(DataOptions):
    sigma: Annotated[
        dict[str, str],
        Option("A column's stated uncertainty: a value, a share such as 2%, or another column.", "COL=SIGMA"),
        pairs("y=0.1"),
    ] = {}
    noise: Annotated[
        Literal["auto", "constant"], Option("constant: ordinary least squares, whatever the residuals show.")
    ] = "auto"
    per: Annotated[
        str | None, Option("One form for all groups of this column, each with its own constants.", "COL")
    ] = None
    known: Annotated[
        dict[str, str], Option('A named quantity for formulas, as in "H=150+-0.5 m".', "NAME=VALUE"), pairs('"H=150 m"')
    ] = {}
    derive: Annotated[
        Texts, Option("A quantity to compute from the constants, with its interval.", "NAME=FORMULA")
    ] = ()
    refit: Annotated[bool, Option("After scoring, refit the constants on all rows.")] = False

    operators: Annotated[Items | None, Option("The functions allowed besides + - * /.", "erfc,sqrt,...")] = None
    form: Annotated[Form, Option("The kind of law.")] = "auto"
    lags: Annotated[int | None, Option("The longest lag of a dynamic law, in steps."), Field(ge=1, le=250)] = None
    model: Annotated[str | None, Option('Only fit this formula\'s constants, as in "a*exp(-b*x)".', "FORMULA")] = None
    start: Annotated[
        dict[str, float], Option("A constant's starting value.", "NAME=VALUE"), pairs("a=500", commas=True)
    ] = {}
    bounds: Annotated[
        dict[str, Range],
        Option("A constant's range; an end may be empty.", "NAME=LOW:HIGH"),
        pairs("a=0:1", commas=True),
    ] = {}
    reference: Annotated[str | None, Option("A textbook law to fit and show beside the result.", "FORMULA")] = None

    engine: Annotated[Engine, Option("What searches.")] = "kan+gp"
    population: Annotated[int, Option("Formulas in the genetic search."), Field(ge=10, le=100_000)] = 800
    generations: Annotated[int, Option("The budget of the genetic search."), Field(ge=1)] = 400
    crossover: Annotated[float, Option("Crossover rate of the genetic search.", "RATE"), Field(ge=0, le=1)] = 0.15
    mutation: Annotated[float, Option("Mutation rate of the genetic search.", "RATE"), Field(ge=0, le=1)] = 0.85

    solver: Annotated[bool, Option("Also solve the case's PDE with AL-PKAN.")] = False
    time_limit: TimeLimit = None
    threads: Threads = None
    device: Device = "auto"

    @property
    def written_law(self) -> str | None:
        return self.model
