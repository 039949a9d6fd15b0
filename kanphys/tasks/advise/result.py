"""The options and the result of `advise`."""

from typing import Literal

from pydantic import BaseModel

from kanphys.records import Device, Threads, TimeLimit
from kanphys.result import Result
from kanphys.tables.options import DataOptions
from kanphys.tasks.compare.result import Comparison

Knowledge = Literal["none", "partial", "full"]
Goal = Literal["formula", "prediction"]
Kind = Literal["traditional", "symbolic-kan", "kan", "mlp"]


class Answers(BaseModel):
    """How much of the physics is known, what is wanted, and whether data are scarce, keep arriving, or have peaks.

    None stands for a question that was not answered.
    """

    knowledge: Knowledge | None = None
    goal: Goal | None = None
    scarce: bool | None = None
    continual: bool | None = None
    peaks: bool | None = None


class AdviseOptions(DataOptions, Answers):
    """Each field is the `advise` option of the same name."""

    model: str | None = None
    time_limit: TimeLimit = None
    threads: Threads = 1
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
