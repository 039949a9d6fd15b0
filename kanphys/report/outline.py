"""What a report says: a section for each result, the table that sums them up, and how often their seeds agree."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from kanphys.formula.tree import terms, total
from kanphys.pde.solution import Solved, SolveResult
from kanphys.report.document import Cell, Document, Math, Section, Table, stated
from kanphys.report.facts import r2_text, rounded
from kanphys.report.kinds import view_of
from kanphys.result import Result
from kanphys.tasks.batch.agreement import agreements
from kanphys.tasks.fit.result import Fit

# A law with more terms is cut short in the summary.
SHOWN_TERMS = 7
FIELDS = (
    "case",
    "formula",
    "complexity",
    "r2",
    "published_r2",
    "like_for_like",
    "al_pkan_relative_l2",
    "seconds",
    "verdict",
)
_TEXT_COLUMNS = ("case", "formula", "verdict")


def outline(results: Sequence[Result], failures: Mapping[str, str] | None = None) -> Document:
    """The report of `results`, and of the cases that have failed for the reasons in `failures`."""
    names = _titles(results)
    sections = [
        Section(name, _laws(result), result.warnings, [*map(Table.for_print, view_of(result).tables(result))])
        for name, result in zip(names, results, strict=True)
    ]
    if len(results) == 1 and not failures:
        return Document(names[0], [], sections)
    overview = [
        summary_table(results) if results else None,
        _agreement_table(results),
        Table("Failed", ("case", "reason"), list(failures.items())) if failures else None,
    ]
    return Document("Physical laws and solutions", [table for table in overview if table], sections)


def summary_rows(results: Sequence[Result]) -> list[dict[str, Any]]:
    """The summary with every digit and every term, by the names in `FIELDS`."""
    rows = []
    for title, result in zip(_titles(results), results, strict=True):
        solution = result.solver if isinstance(result, Fit) else result
        row = {name: getattr(result, name, None) for name in FIELDS}
        row |= {"case": title, "formula": view_of(result).headline(result)}
        if result.failure:
            row["verdict"] = "failed"
        if isinstance(solution, Solved):
            row["al_pkan_relative_l2"] = solution.relative_l2
        if isinstance(result, Fit) and result.published:
            row |= {"published_r2": result.published.r2, "like_for_like": result.published.like_for_like}
        rows.append(row)
    return rows


def summary_csv(results: Sequence[Result]) -> str:
    import pandas as pd

    from kanphys.tables.write import csv_text

    return csv_text(pd.DataFrame(summary_rows(results), columns=FIELDS).astype({"complexity": "Int64"}))


def summary_table(results: Sequence[Result], timed: bool = True) -> Table:
    """One row for each result. A column that no result fills is left out."""
    rows = [_cells(result, row, timed) for result, row in zip(results, summary_rows(results), strict=True)]
    headers = [header for header in rows[0] if any(row[header] for row in rows)]
    notes = ["R² is that of the held-out rows; for a PDE it is against the exact solution."]
    if any(isinstance(result, Fit) and result.split.method == "cross-validation" for result in results):
        notes.append("Of a table that is too small to hold rows out, R² is cross-validated.")
    if "AL-PKAN error" in headers:
        notes.append("AL-PKAN's error is the relative L2 error of its solution of the case's PDE, or of a wall's flow.")
    for result in results:
        if isinstance(result, Fit) and result.published and not result.published.like_for_like:
            notes.append(f"† Not like for like. {result.name}: {result.published.note}".removesuffix(": "))
    return Table(
        "Results",
        headers,
        [[row[header] for header in headers] for row in rows],
        numeric=[index for index, header in enumerate(headers) if header not in _TEXT_COLUMNS],
        notes=list(dict.fromkeys(notes)),
    ).for_print()


def _cells(result: Result, row: Mapping[str, Any], timed: bool) -> dict[str, Cell]:
    formula = stated(view_of(result).headline(result)) if isinstance(result, SolveResult) else row["formula"]
    published, error = row["published_r2"], row["al_pkan_relative_l2"]
    return {
        "case": row["case"],
        "formula": tuple(map(_shortened, _laws(result))) or formula,
        "complexity": str(row["complexity"] or ""),
        "R²": r2_text(row["r2"]) if hasattr(result, "r2") else "",
        "published R²": "" if published is None else f"{published:.2f}{'' if row['like_for_like'] else ' †'}",
        "AL-PKAN error": "" if error is None else rounded(error, 2),
        "verdict": row["verdict"] or "",
        "seconds": f"{result.seconds:.1f}" if timed else "",
    }


def _agreement_table(results: Sequence[Result]) -> Table | None:
    rows: list[list[Cell]] = [
        [found.result.name, _shortened(*_laws(found.result)), f"{found.same} of {found.seeds}"]
        for found in agreements(results)
    ]
    return Table("Agreement between seeds", ("case", "most frequent law", "seeds"), rows, numeric=[2]) if rows else None


def _titles(results: Sequence[Result]) -> list[str]:
    """Each result's name, with its seed where results of one name differ in it."""
    seeded = [(result.name, getattr(getattr(result, "options", None), "seed", 0)) for result in results]
    seeds = Counter(name for name, _ in set(seeded))
    return [f"{name}, seed {seed}" if seeds[name] > 1 else name for name, seed in seeded]


def _laws(result: Result) -> list[Math]:
    equations = getattr(view_of(result), "equations", None)
    return equations(result) if equations else []


def _shortened(law: Math) -> Math:
    parts = terms(law.node)
    if len(parts) <= SHOWN_TERMS:
        return replace(law, unit=None)
    return Math(total(parts[: SHOWN_TERMS - 2]), law.left, omitted=len(parts) - SHOWN_TERMS + 2)
