"""What a report says about its results."""

from collections.abc import Mapping, Sequence

from kanphys.report.document import Document, Section, Table
from kanphys.report.kinds import view_of
from kanphys.report.kinds.fit import equation_of
from kanphys.report.summary import agreement_table, summary_table, titles
from kanphys.result import Result
from kanphys.tasks.fit.result import FitResult


def outline(results: Sequence[Result], failures: Mapping[str, str] | None = None) -> Document:
    """The report of `results`, and of the cases that have none for the reasons in `failures`."""
    names = titles(results)
    sections = [section(title, result) for title, result in zip(names, results, strict=True)]
    if len(results) == 1 and not failures:
        return Document(names[0], [], sections)
    overview = [
        summary_table(results) if results else None,
        agreement_table(results),
        Table("Failed", ("case", "reason"), list(failures.items())) if failures else None,
    ]
    return Document("Physical laws and solutions", [table for table in overview if table], sections)


def section(title: str, result: Result) -> Section:
    law = equation_of(result, result) if isinstance(result, FitResult) else None
    return Section(title, law, result.warnings, view_of(result).tables(result))
