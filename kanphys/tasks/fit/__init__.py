"""Find a short formula for one column of a table.

Example:
  kanphys fit case2
  kanphys fit wall.csv --target q --inputs Te,Ti -o law.json -o law.html
"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from kanphys.command import RESULT_SUFFIXES, ROW_SUFFIXES, Session, command
from kanphys.options import Argument, Option
from kanphys.search.options import FitOptions

if TYPE_CHECKING:
    from kanphys.tables.load import Data
    from kanphys.tasks.fit.result import Fit

SourceArgument = Annotated["Data", Argument("A built-in case, a table, or a case file (TOML).", "SOURCE")]
# A program to run. It stays out of the options, which case files can set and results record.
PysrPython = Annotated[
    str | Path | None, Option("For --engine pysr: the Python that has PySR.", "PATH", default="this one")
]


@command(result="kanphys.tasks.fit.result:Fit")
def run(data: SourceArgument, *, options: FitOptions, session: Session, pysr_python: PysrPython = None) -> "Fit":
    """Find a law in a DataFrame, a mapping of columns, a table's file, a case file or a built-in case.

    The options are those of `kanphys fit`, with underscores. The first Ctrl-C ends the search with its best law.
    """
    from kanphys.tables.write import with_columns
    from kanphys.tasks.cases.source import load_source
    from kanphys.tasks.fit.job import fit_source

    source = load_source(data, options.model_dump(exclude_unset=True))
    session.check_outputs(RESULT_SUFFIXES + ROW_SUFFIXES, source.files)
    with session.running(source.options.time_limit) as clock:
        result = fit_source(source, clock, pysr_python)
    session.offer_rows(lambda: with_columns(source.table, result.prediction(source.table).columns()))
    return result
