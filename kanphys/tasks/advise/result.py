"""The options and the result of `advise`."""

from typing import Annotated, Literal

from pydantic import BaseModel

from kanphys.options import Cores, Device, Option, TimeLimit
from kanphys.result import Result
from kanphys.tables.options import DataOptions
from kanphys.tasks.compare.result import Comparison

Knowledge = Literal["none", "partial", "full"]
Goal = Literal["formula", "prediction"]
Kind = Literal["traditional", "symbolic-kan", "kan", "mlp"]


class Answers(BaseModel):
    """The answers to the decision tree's questions. None stands for one that was not answered."""

    knowledge: Annotated[Knowledge | None, Option("How much of the physics is known.")] = None
    goal: Annotated[Goal | None, Option("What is wanted.")] = None
    scarce: Annotated[bool | None, Option("Data is scarce. A table shows it.", flag="--scarce/--plenty")] = None
    continual: Annotated[bool | None, Option("Data keeps arriving.", flag="--continual/--no-continual")] = None
    peaks: Annotated[bool | None, Option("The peaks matter most.", flag="--peaks/--no-peaks")] = None


class AdviseOptions(DataOptions, Answers):
    model: Annotated[
        str | None, Option("The known law, in the table's columns; it means full knowledge.", "FORMULA")
    ] = None
    time_limit: TimeLimit = None
    threads: Annotated[Cores, Option("Cores for the quick comparison.")] = 1
    device: Device = "auto"


class Evidence(BaseModel):
    """Whether a quick `comparison` `backs` the advice, which is None if it cannot tell, and the `finding` in words."""

    backs: bool | None
    finding: str
    comparison: Comparison


class Advice(Result):
    """The kind of `model`, the `reason`, and the `command` to run. `assumed` says which `answers` were not given."""

    kind: Literal["advise"] = "advise"
    model: Kind
    title: str
    reason: str
    command: str
    hint: str
    answers: Answers
    assumed: list[str]
    evidence: Evidence | None
    options: AdviseOptions

    def __str__(self) -> str:
        return f"Use {self.title}: {self.reason}.\n{self.command}"
