"""`kanphys.compare`."""

from pathlib import Path
from typing import Any

from kanphys.api.common import Data, Follower, Saveable, checked, running
from kanphys.report.kinds.compare import headline
from kanphys.tasks.compare import result as comparison
from kanphys.tasks.compare.comparison import compare as run_studies
from kanphys.tasks.compare.subject import load_subject


class Comparison(comparison.Comparison, Saveable):
    """Models set against each other. Its fields are those of `kanphys compare --json`; `frame()` gives the rows."""

    def __repr__(self) -> str:
        return f"Comparison({self.name}: {headline(self)})"

    __str__ = __repr__


def compare(
    source: Data,
    target: str | None = None,
    *,
    data: str | Path | None = None,
    progress: Follower = None,
    **options: Any,
) -> Comparison:
    """Run the studies on a DataFrame, a mapping of columns, a table's file, a case file or a built-in case.

    `options` are the fields of `CompareOptions`: those of `kanphys compare`, with underscores. It runs in this
    process unless `jobs` asks for more, in which case a script needs the guard `if __name__ == "__main__":`.
    """
    if options.get("jobs") is None and not options.get("scheduler"):
        options["jobs"] = 1
    chosen = checked(comparison.CompareOptions, {"target": target, **options})
    with running(chosen.time_limit, progress) as clock:
        return Comparison.of(run_studies(load_subject(source, chosen, data), clock))
