"""Print a case's data set as CSV, or write it to a .csv or .xlsx file.

Example:
  kanphys generate case2 --noise 0.01 --set alpha=1e-6 -o soil.csv
"""

from typing import TYPE_CHECKING, Annotated

from kanphys.command import ROW_SUFFIXES, Session, command
from kanphys.errors import InputError
from kanphys.options import Argument, Option, Options, Seed, pairs

if TYPE_CHECKING:
    from kanphys.tasks.cases.source import Source


class GenerateOptions(Options):
    noise: Annotated[float | None, Option("Gaussian noise, as a share of the target's spread.", "SHARE")] = None
    changes: Annotated[dict[str, str], Option("Change a parameter.", "NAME=VALUE", "--set"), pairs("alpha=1e-6")] = {}
    seed: Seed = 0


@command()
def run(
    case: Annotated[str, Argument("A built-in case or a case file.", "CASE")],
    *,
    options: GenerateOptions,
    session: Session,
) -> "Source":
    from kanphys.tasks.cases.source import load_source

    settings = options.changes | options.model_dump(include={"noise"}, exclude_none=True)
    source = load_source(case, options.model_dump(include={"seed"}, exclude_unset=True), settings)
    if source.model is None:
        raise InputError(f"{case} is or names a table, so there is nothing to generate. Name a case with a model")
    session.check_outputs(ROW_SUFFIXES, source.files)
    session.offer_rows(lambda: source.table.frame)
    return source
