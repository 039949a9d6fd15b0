"""Set a KAN against an MLP and baselines: on sparse data, on data that keep arriving, and on peaks.

Unless --split names one, the random split stands beside held-out time, blocks or groups.

Example:
  kanphys compare case4 --study sparsity --seeds 1
"""

from pathlib import Path
from typing import Annotated

from kanphys.command import RESULT_SUFFIXES, ROW_SUFFIXES, Session, command
from kanphys.options import Option
from kanphys.tasks.compare.result import CompareOptions, Comparison
from kanphys.tasks.fit import SourceArgument

OwnTable = Annotated[
    str | Path | None, Option("A table in place of the case's own, such as the published one.", "FILE")
]


@command(result="kanphys.tasks.compare.result:Comparison")
def run(source: SourceArgument, *, options: CompareOptions, data: OwnTable = None, session: Session) -> Comparison:
    """Run the studies on a DataFrame, a mapping of columns, a table's file, a case file or a built-in case.

    The options are those of `kanphys compare`, with underscores. It runs in this process unless `jobs` asks for more,
    in which case a script needs the guard `if __name__ == "__main__":`.
    """
    from kanphys.tasks.compare.job import compare
    from kanphys.tasks.compare.subject import load_subject

    if not (session.is_command_line or options.jobs or options.scheduler):
        options = options.model_copy(update={"jobs": 1})
    subject = load_subject(source, options, data)
    session.check_outputs(RESULT_SUFFIXES + ROW_SUFFIXES, subject.files)
    with session.running(options.time_limit) as clock:
        result = compare(subject, clock)
    session.offer_rows(result.frame)
    return result
