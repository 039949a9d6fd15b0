"""The options of the solver on the command line, declared once for `solve` and `ablate`."""

from typing import TYPE_CHECKING, Annotated

import typer

from kanphys.cli.common import Device, Seed, Threads, TimeLimit
from kanphys.errors import InputError, first_problem

if TYPE_CHECKING:
    from kanphys.pde.solution import SolveOptions

Text = str | None


def solve_options(
    encoder: Annotated[Text, typer.Option(metavar="gru|mlp|kan|none", help="The encoder.  [default: gru]")] = None,
    decoder: Annotated[Text, typer.Option(metavar="kan|mlp|gru", help="The decoder.  [default: kan]")] = None,
    layers: Annotated[int | None, typer.Option(metavar="N", help="Layers of the decoder.  [default: 2]")] = None,
    loss: Annotated[
        Text,
        typer.Option(metavar="NAME", help="augmented (the default), augmented-fixed, penalty, likelihood or gradient."),
    ] = None,
    optimizer: Annotated[Text, typer.Option(metavar="lm|adam", help="The optimiser.  [default: lm]")] = None,
    steps: Annotated[
        int | None, typer.Option(metavar="N", help="Stop after this many steps, and keep the network's size.")
    ] = None,
    tolerance: Annotated[
        float | None, typer.Option(metavar="RESIDUAL", help="Stop at this residual.  [default: 3e-7; 1e-8 on a GPU]")
    ] = None,
    seed: Seed = None,
    time_limit: TimeLimit = None,
    threads: Threads = None,
    device: Device = None,
) -> "SolveOptions":
    """Only the options that were given are set, so that a resumed run keeps its own for the rest."""
    given = {name: value for name, value in locals().items() if value is not None}

    from pydantic import ValidationError

    from kanphys.pde.solution import SolveOptions

    try:
        return SolveOptions(**given)
    except ValidationError as error:
        raise InputError("--" + first_problem(error).replace("_", "-", 1)) from None
