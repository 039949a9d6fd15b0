"""Compare AL-PKAN's networks, depths and losses on one problem.

Example:
  kanphys ablate helmholtz --study loss -o losses.md
"""

from typing import TYPE_CHECKING, Annotated

from kanphys.command import RESULT_SUFFIXES, ROW_SUFFIXES, Session, command
from kanphys.errors import InputError
from kanphys.options import Argument, Option
from kanphys.pde.solution import SolveOptions
from kanphys.tasks.ablate.result import Ablation

if TYPE_CHECKING:
    from pandas import DataFrame


@command(result="kanphys.tasks.ablate.result:Ablation")
def run(
    problem: Annotated[str, Argument("A built-in name, a problem file or a case file.", "PROBLEM")],
    *,
    study: Annotated[tuple[str, ...], Option("What to vary.", "network|layers|loss", default="all three")] = (),
    options: SolveOptions,
    session: Session,
) -> Ablation:
    from kanphys.tasks.ablate.job import STUDIES, ablate
    from kanphys.tasks.solve.job import load_problem

    session.check_outputs(RESULT_SUFFIXES + ROW_SUFFIXES, [problem])
    if unknown := [name for name in study if name not in STUDIES]:
        raise InputError(f'there is no study "{unknown[0]}". Use --study with one of: {", ".join(STUDIES)}')
    with session.running(options.time_limit) as clock:
        result = ablate(*load_problem(problem), list(dict.fromkeys(study or STUDIES)), options, clock)
    session.offer_rows(lambda: _frame(result))
    return result


def _frame(result: Ablation) -> "DataFrame":
    import pandas as pd

    return pd.DataFrame([row.model_dump(exclude={"history"}) for row in result.rows])
