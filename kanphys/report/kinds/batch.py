"""A batch's page, and its outcome in the terminal or as JSON."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rich.console import Console

from kanphys.command import Session
from kanphys.files import signed, write_atomic
from kanphys.report.facts import r2_text, rounded
from kanphys.report.outline import summary_rows
from kanphys.report.output import console
from kanphys.report.printable import printable
from kanphys.report.render import render
from kanphys.report.terminal_text import text_table
from kanphys.tasks.batch.agreement import agreements
from kanphys.tasks.batch.folder import Batch, Outcome

FORMULA_LENGTH = 64


def deliver(batch: Batch, session: Session) -> None:
    results = [outcome.result for outcome in batch.outcomes if outcome.result]
    write_atomic(batch.page, signed(str(render(results, ".html", batch.failure)), ".html"))
    summary = batch_summary(batch.outcomes, batch.page, batch.stopped == "interrupted")
    if session.as_json:
        print(json.dumps(summary))
    else:
        show_batch(summary, console())


def batch_summary(outcomes: Sequence[Outcome], report: Path, interrupted: bool) -> dict[str, Any]:
    """What `batch --json` prints."""
    saved = [outcome for outcome in outcomes if outcome.result]
    results = [outcome.result for outcome in outcomes if outcome.result]
    rows = zip(summary_rows(results), saved, strict=True)
    return {
        "format": 1,
        "kind": "batch",
        "results": [row | {"status": outcome.status, "file": str(outcome.file)} for row, outcome in rows],
        "failed": [{"case": entry.run.stem, "error": entry.error} for entry in outcomes if entry.status == "failed"],
        "agreement": [
            {"case": entry.result.name, "formula": entry.result.formula, "same": entry.same, "seeds": entry.seeds}
            for entry in agreements(results)
        ],
        "report": str(report),
        "interrupted": interrupted,
    }


def show_batch(summary: dict[str, Any], console: Console) -> None:
    results = summary["results"]
    solved = any(row["al_pkan_relative_l2"] is not None for row in results)
    rows = [
        [
            row["case"],
            _short(row["formula"]),
            str(row["complexity"] or ""),
            r2_text(row["r2"]),
            row["verdict"] or "",
            *[rounded(row["al_pkan_relative_l2"], 2)] * solved,
            f"{row['seconds']:.1f}",
        ]
        for row in results
    ]
    if rows:
        headers = ["case", "formula", "complexity", "R²", "verdict", *["AL-PKAN error"] * solved, "seconds"]
        console.print(text_table(headers, rows, right=[2, len(headers) - 1]), end="\n\n")
    done, kept = (sum(row["status"] == status for row in results) for status in ("done", "kept"))
    lines = [
        *[
            f"{entry['case']}: the same law in {entry['same']} of {entry['seeds']} seeds: {_short(entry['formula'])}"
            for entry in summary["agreement"]
        ],
        *[f"failed: {entry['case']}: {entry['error']}" for entry in summary["failed"]],
        f"{done} done, {kept} kept, {len(summary['failed'])} failed. See {summary['report']}",
        *["Interrupted. Run the command again to do the rest."] * summary["interrupted"],
    ]
    for line in lines:
        console.print(printable(line), soft_wrap=True)


def _short(formula: str) -> str:
    return formula if len(formula) <= FORMULA_LENGTH else formula[: FORMULA_LENGTH - 4] + " ..."
