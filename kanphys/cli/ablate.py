"""`kanphys ablate`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kanphys.cli.common import RESULT_SUFFIXES, ROW_SUFFIXES, Json, Outputs, deliver, running, with_options
from kanphys.cli.solve_options import solve_options
from kanphys.errors import InputError
from kanphys.files import check_outputs

if TYPE_CHECKING:
    from pandas import DataFrame

    from kanphys.pde.solution import SolveOptions
    from kanphys.tasks.ablate.result import Ablation


@with_options(solve_options)
def ablate(
    problem: Annotated[str, typer.Argument(metavar="PROBLEM", help="A built-in name, a problem file or a case file.")],
    options: "SolveOptions",
    study: Annotated[
        list[str] | None, typer.Option(metavar="network|layers|loss", help="Repeatable.  [default: all three]")
    ] = None,
    outputs: Outputs = None,
    as_json: Json = False,
) -> None:
    """Compare AL-PKAN's networks, depths and losses on one problem.

    \b
    Example:
      kanphys ablate helmholtz --study loss -o losses.md
    """
    from kanphys.tasks.ablate import job as ablation
    from kanphys.tasks.solve.job import load_problem

    check_outputs(outputs or [], (*RESULT_SUFFIXES, *ROW_SUFFIXES), [Path(problem)])
    if unknown := [name for name in study or () if name not in ablation.STUDIES]:
        raise InputError(f'there is no study "{unknown[0]}". Use --study with one of: {", ".join(ablation.STUDIES)}')
    with running(options.time_limit) as clock:
        result = ablation.ablate(*load_problem(problem), list(dict.fromkeys(study or ablation.STUDIES)), options, clock)
    deliver(result, outputs, as_json, rows=partial(_frame, result))


def _frame(result: "Ablation") -> "DataFrame":
    import pandas as pd

    return pd.DataFrame([row.model_dump(exclude={"history"}) for row in result.rows])
