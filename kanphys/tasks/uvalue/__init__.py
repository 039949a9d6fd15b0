"""A wall's resistance and U-value from in-situ measurements.

Gives the average method of ISO 9869-1 with its checks, and a dynamic estimate with a 95 % interval.

Example:
  kanphys uvalue log.csv --flux Q_in --inside T_int --outside T_ext --surface
"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from kanphys.clock import Clock
from kanphys.command import RESULT_SUFFIXES, Session, command
from kanphys.options import Argument
from kanphys.tasks.uvalue.result import UValueOptions, UValueResult

if TYPE_CHECKING:
    from kanphys.tables.load import Data


@command(result="kanphys.tasks.uvalue.result:UValueResult")
def run(
    data: Annotated["Data", Argument("Heat flux and temperatures over some days.", "TABLE")],
    *,
    options: UValueOptions,
    session: Session,
) -> UValueResult:
    """A wall's resistance from in-situ measurements. The options are those of `kanphys uvalue`, with underscores."""
    from kanphys.tasks.uvalue.job import run_uvalue

    session.check_outputs(RESULT_SUFFIXES, [data, *options.with_])
    name = Path(data).stem if isinstance(data, str | Path) else "measurements"
    return run_uvalue(name, data, options, Clock(started=session.started))
