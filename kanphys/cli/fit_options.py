"""The options of `fit` on the command line, declared once for `fit` and `batch`."""

from typing import TYPE_CHECKING, Annotated

import typer

from kanphys.cli.common import Device, Threads, TimeLimit, assignments, with_options
from kanphys.cli.table_options import Text, Texts, checked, data_options, items, option
from kanphys.errors import InputError

if TYPE_CHECKING:
    from kanphys.search.options import FitOptions
    from kanphys.tables.options import DataOptions

# A program to run. It stays out of the options, which case files can set and results record.
PysrPython = Annotated[Text, option("PATH", "For --engine pysr: the Python that has PySR.  [default: this one]")]


@with_options(data_options)
def fit_options(
    options: "DataOptions",
    refit: Annotated[bool, typer.Option("--refit", help="After scoring, refit the constants on all rows.")] = False,
    operators: Annotated[Text, option("erfc,sqrt,...", "The functions allowed besides + - * /.")] = None,
    define: Annotated[Texts, option("NAME(X)=FORMULA", "An operator of your own. Repeatable.")] = None,
    form: Annotated[Text, option("auto|static|harmonic|response-factors|ctf", "The kind of law.")] = None,
    lags: Annotated[int | None, option("N", "The longest lag of a dynamic law, in steps.")] = None,
    model: Annotated[Text, option("FORMULA", 'Only fit this formula\'s constants, as in "a*exp(-b*x)".')] = None,
    start: Annotated[Texts, option("NAME=VALUE", "A constant's starting value. Repeatable.")] = None,
    bounds: Annotated[Texts, option("NAME=LOW:HIGH", "A constant's range; an end may be empty. Repeatable.")] = None,
    reference: Annotated[Text, option("FORMULA", "A textbook law to fit and show beside the result.")] = None,
    engine: Annotated[Text, option("kan+gp|kan|gp|pykan|pysr", "What searches.  [default: kan+gp]")] = None,
    population: Annotated[int | None, option("N", "Formulas in the genetic search.")] = None,
    generations: Annotated[int | None, option("N", "The budget of the genetic search.")] = None,
    crossover: Annotated[float | None, option("RATE", "Crossover rate of the genetic search.")] = None,
    mutation: Annotated[float | None, option("RATE", "Mutation rate of the genetic search.")] = None,
    solver: Annotated[bool, typer.Option("--solver", help="Also solve the case's PDE with AL-PKAN.")] = False,
    time_limit: TimeLimit = None,
    threads: Threads = None,
    device: Device = None,
) -> "FitOptions":
    """The reader for `with_options` of a command that searches for a law."""
    given = dict(locals())

    from kanphys.search.options import FitOptions

    ranges = assignments(items(bounds), "--bounds", "a=0:1")
    given |= {
        "start": assignments(items(start), "--start", "a=500") or None,
        "bounds": {name: _range(name, text) for name, text in ranges.items()} or None,
    }
    return checked(FitOptions, given)


def _range(name: str, text: str) -> tuple[Text, Text]:
    if text.count(":") != 1:
        raise InputError(f'cannot read --bounds "{name}={text}". Write it as {name}=0:1, or {name}=0: for one end')
    low, high = (None if end.strip().lstrip("+-") in ("", "inf") else end for end in text.split(":"))
    return low, high
