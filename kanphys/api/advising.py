"""`kanphys.advise`."""

from pathlib import Path
from typing import Any

from kanphys.api.common import Data, Follower, Saveable, checked, running
from kanphys.tasks.advise import job as adviser
from kanphys.tasks.advise import result as advice
from kanphys.tasks.compare.subject import load_subject


class Advice(advice.Advice, Saveable):
    """Which kind of model suits a job. Its fields are those of `kanphys advise --json`."""

    def __repr__(self) -> str:
        return f"Advice({self.model!r}, command={self.command!r})"

    def __str__(self) -> str:
        return f"Use {self.title}: {self.reason}.\n{self.command}"


def advise(
    source: Data | None = None, target: str | None = None, *, progress: Follower = None, **options: Any
) -> Advice:
    """Walk the decision tree, and test its advice on `source` if there is one. It asks nothing.

    `options` are the fields of `AdviseOptions`: those of `kanphys advise`, with underscores.
    """
    chosen = checked(advice.AdviseOptions, {"target": target, **options})
    with running(chosen.time_limit, progress) as clock:
        subject = None if source is None else load_subject(source, chosen)
        return Advice.of(
            adviser.advise(chosen, subject, str(source) if isinstance(source, str | Path) else None, clock)
        )
