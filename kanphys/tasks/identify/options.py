"""The options of `identify`."""

from typing import Annotated, Literal, Self

from pydantic import model_validator

from kanphys.options import Items, Option, Texts, Threads, TimeLimit, pairs
from kanphys.tables.options import DataOptions


class IdentifyOptions(DataOptions):
    states: Annotated[Items, Option("The measured quantities whose rates are wanted.", "A,B,NEW=COL")] = ()
    inputs: Annotated[
        Items | None, Option("What drives them.", "A,B,NEW=COL", default="every other numeric column")
    ] = None
    group: Annotated[str | None, Option("Each group of this column is a run of its own.", "COL")] = None
    model: Annotated[
        Texts, Option('Only fit this equation\'s constants, as in "T_t = (Te - T)/tau + Q/C".', "EQUATION")
    ] = ()
    start: Annotated[
        dict[str, float], Option("A constant's starting value.", "NAME=VALUE"), pairs("tau=40", commas=True)
    ] = {}
    space: Annotated[str | None, Option("The table is a field along this coordinate: find its PDE.", "COL")] = None
    rc: Annotated[bool, Option("Choose among networks of resistances and capacities.")] = False
    outside: Annotated[str | None, Option("For --rc: the outdoor temperature.", "COL")] = None
    heat: Annotated[str | None, Option("For --rc: the heating power.", "COL")] = None
    sun: Annotated[str | None, Option("For --rc: the solar irradiance, if it was measured.", "COL")] = None
    time_limit: TimeLimit = None
    threads: Threads = None

    # There are several targets, and only the end of a run or a whole run can be held out of a simulation.
    target: None = None
    split: Literal["auto"] = "auto"

    @model_validator(mode="after")
    def _asks_for_one_job(self) -> Self:
        if self.rc and (self.model or self.space or self.inputs is not None or self.features):
            raise ValueError(
                "--rc has its own equations and inputs. Leave out --model, --space, --inputs and --feature"
            )
        if self.start and not self.model:
            raise ValueError("--start is for the constants of a --model. Add one, or leave it out")
        return self
