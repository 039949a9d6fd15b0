"""The options of `fit` on the command line, declared once for `fit` and `batch`."""

import re
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kanphys.cli.common import Device, Seed, Threads, TimeLimit, Units, assignments
from kanphys.errors import InputError, first_problem

if TYPE_CHECKING:
    from kanphys.results.options import FitOptions

Text = str | None
Texts = list[str] | None


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


def fit_options(
    target: Annotated[Text, _option("COL", "The column to explain: its header, or its name without the unit.")] = None,
    inputs: Annotated[Text, _option("A,B,NEW=COL", "The columns to use.  [default: every other numeric one]")] = None,
    unit: Units = None,
    where: Annotated[Text, _option("CONDITION", 'Keep these rows, as in "t > 36000".')] = None,
    time: Annotated[Text, _option("COL", "The time column of a time series.")] = None,
    step: Annotated[Text, _option("DURATION", "The step of a series without a time column, as in 1h.")] = None,
    feature: Annotated[Texts, _option("NAME=FORMULA", 'A derived input, as in "eta=x/sqrt(t)". Repeatable.')] = None,
    split: Annotated[Text, _option("auto|time|blocks|random", "Which rows to hold out.  [default: auto]")] = None,
    group: Annotated[Text, _option("COL", "Hold out whole groups of this column.")] = None,
    test_fraction: Annotated[float | None, _option("SHARE", "Share of rows held out.  [default: 0.2]")] = None,
    refit: Annotated[bool, typer.Option("--refit", help="After scoring, refit the constants on all rows.")] = False,
    operators: Annotated[Text, _option("erfc,sqrt,...", "The functions allowed besides + - * /.")] = None,
    define: Annotated[Texts, _option("NAME(X)=FORMULA", "An operator of your own. Repeatable.")] = None,
    form: Annotated[Text, _option("auto|static|harmonic|response-factors|ctf", "The kind of law.")] = None,
    lags: Annotated[int | None, _option("N", "The longest lag of a dynamic law, in steps.")] = None,
    model: Annotated[Text, _option("FORMULA", 'Only fit this formula\'s constants, as in "a*exp(-b*x)".')] = None,
    start: Annotated[Texts, _option("NAME=VALUE", "A constant's starting value. Repeatable.")] = None,
    bounds: Annotated[Texts, _option("NAME=LOW:HIGH", "A constant's range; an end may be empty. Repeatable.")] = None,
    reference: Annotated[Text, _option("FORMULA", "A textbook law to fit and show beside the result.")] = None,
    engine: Annotated[Text, _option("kan+gp|kan|gp", "The stages of the search.  [default: kan+gp]")] = None,
    population: Annotated[int | None, _option("N", "Formulas in the genetic search.")] = None,
    generations: Annotated[int | None, _option("N", "The budget of the genetic search.")] = None,
    crossover: Annotated[float | None, _option("RATE", "Crossover rate of the genetic search.")] = None,
    mutation: Annotated[float | None, _option("RATE", "Mutation rate of the genetic search.")] = None,
    solver: Annotated[bool, typer.Option("--solver", help="Also solve the case's PDE with AL-PKAN.")] = False,
    seed: Seed = None,
    time_limit: TimeLimit = None,
    threads: Threads = None,
    device: Device = None,
) -> "FitOptions":
    """Only the options that were given are set, so that a case file keeps its own for the rest."""
    given = dict(locals())

    from pydantic import ValidationError

    from kanphys.results.options import FitOptions

    ranges = assignments(_split(bounds), "--bounds", "a=0:1")
    del given["unit"], given["feature"]
    given |= {
        "inputs": None if inputs is None else _split([inputs]),
        "operators": None if operators is None else _split([operators]),
        "units": assignments(unit, "--unit", "T=degC") or None,
        "features": feature,
        "start": assignments(_split(start), "--start", "a=500") or None,
        "bounds": {name: _range(name, text) for name, text in ranges.items()} or None,
    }
    try:
        return FitOptions(**{name: value for name, value in given.items() if value is not None and value is not False})
    except ValidationError as error:
        field, _, problem = first_problem(error).partition(":")
        option, *entry = field.split(".")
        raise InputError(" ".join([f"--{option.replace('_', '-')}", *entry[:1]]) + f":{problem}") from None


def _split(lists: Texts) -> list[str]:
    """The items between commas. A comma in brackets belongs to its header, as in `T (in, mean)`."""
    items = [item for text in lists or () for item in re.findall(r"(?:\([^()]*\)|\[[^\[\]]*\]|[^,])+", text)]
    return [item.strip() for item in items if item.strip()]


def _range(name: str, text: str) -> tuple[Text, Text]:
    if text.count(":") != 1:
        raise InputError(f'cannot read --bounds "{name}={text}". Write it as {name}=0:1, or {name}=0: for one end')
    low, high = (None if end.strip().lstrip("+-") in ("", "inf") else end for end in text.split(":"))
    return low, high
