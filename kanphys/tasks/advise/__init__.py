"""Say which kind of model suits a job, why, and which command to run.

With no answer among the options, it asks in a terminal. Otherwise it says what it assumed for the rest.

Example:
  kanphys advise --goal prediction --scarce --peaks
"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from kanphys.command import IMAGE_SUFFIXES, RESULT_SUFFIXES, Session, command
from kanphys.options import Argument
from kanphys.tasks.advise.result import Advice, AdviseOptions, Answers

if TYPE_CHECKING:
    from kanphys.tables.load import Data


@command(result="kanphys.tasks.advise.result:Advice")
def run(
    source: Annotated["Data | None", Argument("A table or a case, to test the advice on.", "SOURCE")] = None,
    *,
    options: AdviseOptions,
    session: Session,
) -> Advice:
    """Walk the decision tree, and test its advice on `source` if there is one. It asks nothing.

    The options are those of `kanphys advise`, with underscores.
    """
    from kanphys.tasks.advise.job import advise, interviewed

    subject = None
    if source is None:
        session.check_outputs([suffix for suffix in RESULT_SUFFIXES if suffix not in IMAGE_SUFFIXES])
    else:
        from kanphys.tasks.compare.subject import load_subject

        subject = load_subject(source, options)
        session.check_outputs(RESULT_SUFFIXES, subject.files)
    if session.ask and not options.model_fields_set & {"model", *Answers.model_fields}:
        options = interviewed(options, session.ask, has_table=subject is not None)
    with session.running(options.time_limit) as clock:
        return advise(options, subject, str(source) if isinstance(source, str | Path) else None, clock)
