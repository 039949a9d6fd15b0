"""The table that sums up many results, and how often their seeds agree."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from kanphys.formula.tree import terms, total
from kanphys.pde.solution import Solved, SolveResult
from kanphys.report.document import Cell, Math, Table, stated
from kanphys.report.facts import r2_text, rounded
from kanphys.report.kinds import view_of
from kanphys.result import Result
from kanphys.tasks.batch.agreement import agreements
from kanphys.tasks.fit.result import FitResult

SHOWN_TERMS = 7
HEADERS = ("case", "formula", "complexity", "R²", "published R²", "AL-PKAN error", "seconds")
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


def titles(results: Sequence[Result]) -> list[str]:
    """Each result's name, with its seed where results of one name differ in it."""
    seeded = [(result.name, getattr(getattr(result, "options", None), "seed", 0)) for result in results]
    seeds = Counter(name for name, _ in set(seeded))
    return [f"{name}, seed {seed}" if seeds[name] > 1 else name for name, seed in seeded]


def solution_of(result: Result) -> Solved | None:
    """AL-PKAN's part of a result."""
    if isinstance(result, FitResult):
        return result.solver
    return result if isinstance(result, Solved) else None


def summary_table(results: Sequence[Result]) -> Table:
    """One row for each result. A column that no result fills is left out."""
    rows = [[title, *_cells(result)] for title, result in zip(titles(results), results, strict=True)]
    kept = [index for index in range(len(HEADERS)) if index < 2 or any(row[index] for row in rows)]
    notes = ["R² is that of the held-out rows; for a PDE it is against the exact solution."]
    if HEADERS.index("AL-PKAN error") in kept:
        notes.append("AL-PKAN's error is the relative L2 error of its solution of the case's PDE, or of a wall's flow.")
    for result in results:
        if isinstance(result, FitResult) and result.published and not result.published.like_for_like:
            notes.append(f"† Not like for like. {result.name}: {result.published.note}".removesuffix(": "))
    return Table(
        "Results",
        [HEADERS[index] for index in kept],
        [[row[index] for index in kept] for row in rows],
        numeric=range(2, len(kept)),
        notes=list(dict.fromkeys(notes)),
    )


def agreement_table(results: Sequence[Result]) -> Table | None:
    fits = [each for each in results if isinstance(each, FitResult)]
    rows: list[list[Cell]] = [
        [each.result.name, _shortened(each.result), f"{each.same} of {each.seeds}"] for each in agreements(fits)
    ]
    return Table("Agreement between seeds", ("case", "most frequent law", "seeds"), rows, numeric=[2]) if rows else None


def summary_rows(results: Sequence[Result]) -> list[dict[str, Any]]:
    """The summary with every digit and every term, by the names in `FIELDS`."""
    rows = []
    for title, result in zip(titles(results), results, strict=True):
        solution = solution_of(result)
        row: dict[str, Any] = dict.fromkeys(FIELDS) | {"case": title, "seconds": result.seconds}
        row |= {"formula": view_of(result).headline(result), "r2": getattr(result, "r2", None)}
        row["al_pkan_relative_l2"] = solution.relative_l2 if solution else None
        if isinstance(result, FitResult):
            row |= {"complexity": result.complexity, "verdict": result.verdict}
            if result.published:
                row |= {"published_r2": result.published.r2, "like_for_like": result.published.like_for_like}
        rows.append(row)
    return rows


def summary_csv(results: Sequence[Result]) -> str:
    import pandas as pd

    from kanphys.tables.write import csv_text

    return csv_text(pd.DataFrame(summary_rows(results), columns=FIELDS).astype({"complexity": "Int64"}))


def _cells(result: Result) -> list[Cell]:
    solution = solution_of(result)
    error, seconds = rounded(solution.relative_l2, 2) if solution else "", f"{result.seconds:.1f}"
    if not isinstance(result, FitResult):
        outcome = (
            stated(result.problem.equation) if isinstance(result, SolveResult) else view_of(result).headline(result)
        )
        return [outcome, "", r2_text(result.r2) if hasattr(result, "r2") else "", "", error, seconds]
    verdict = f" ({result.verdict})" if result.has_failed else ""
    published = ""
    if result.published and result.published.r2 is not None:
        published = f"{result.published.r2:.2f}{'' if result.published.like_for_like else ' †'}"
    return [_shortened(result), str(result.complexity), r2_text(result.r2) + verdict, published, error, seconds]


def _shortened(result: FitResult) -> Math:
    parts = terms(result.tree())
    shown = parts if len(parts) <= SHOWN_TERMS else parts[: SHOWN_TERMS - 2]
    return Math(total(shown), result.target, omitted=len(parts) - len(shown))
