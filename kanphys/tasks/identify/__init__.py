"""Find the differential equations behind a log.

Searches for the rates of the --states, or fits those written with --model. --rc gives a building's heat loss from
a network of resistances and capacities. --space finds the PDE of a field, and -o FILE.toml writes it for solve.

Example:
  kanphys identify windy-room
  kanphys identify log.csv --states T,C --inputs Te,Q,n -o room.json
  kanphys identify house.csv --states Ti --rc --outside Te --heat P --sun G
  kanphys identify soil.csv --stack "T{z}cm" --states T --space z -o problem.toml
"""

from typing import TYPE_CHECKING, Annotated

from kanphys.command import RESULT_SUFFIXES, ROW_SUFFIXES, Session, command
from kanphys.errors import InputError
from kanphys.options import Argument
from kanphys.tasks.identify.options import IdentifyOptions

if TYPE_CHECKING:
    from kanphys.tables.load import Data
    from kanphys.tasks.identify.result import IdentifyResult


@command(result="kanphys.tasks.identify.result:IdentifyResult")
def run(
    data: Annotated["Data", Argument("A built-in case, a table, or a case file (TOML).", "SOURCE")],
    *,
    options: IdentifyOptions,
    session: Session,
) -> "IdentifyResult":
    """Find the differential equations behind a DataFrame, a mapping of columns, a table's file or a case.

    The options are those of `kanphys identify`, with underscores. The first Ctrl-C ends the search with its best.
    """
    from kanphys.tables.reload import kept
    from kanphys.tables.write import with_columns
    from kanphys.tasks.cases.source import load_source
    from kanphys.tasks.identify.job import identify_source

    source = load_source(data, options.model_dump(exclude_unset=True), command="identify")
    session.check_outputs((*RESULT_SUFFIXES, *ROW_SUFFIXES, ".toml"), source.files)
    if not source.options.space and any(path.suffix.lower() == ".toml" for path in session.outputs):
        raise InputError("a .toml file is a problem for solve, which needs a field. Give --space, or name a .json file")
    with session.running(source.options.time_limit) as clock:
        result = identify_source(source, clock)
    session.offer_rows(
        lambda: with_columns(rows := kept(source.table, source.options), result.prediction(rows).columns())
    )
    session.contents[".toml"] = result.problem
    return result
