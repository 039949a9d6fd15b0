"""A comparison of models."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from kanphys.report.document import Table, fact_table
from kanphys.report.facts import rounded
from kanphys.tasks.compare.result import SPLITS, Comparison, Row, best_row, percent

if TYPE_CHECKING:
    from kanphys.report.plots.panels import Panel

PUBLISHED_SEEDS = 10


def headline(result: Comparison) -> str:
    best = [row for split in result.data.held_out if (row := best_row(result.rows, split))]
    leaders = [f"{row.model} on {SPLITS[row.split]} (R² {_r2(row.r2_held_out)})" for row in best]
    return "simulated; " * result.data.simulated + (f"best is {', '.join(leaders)}" if best else "no model has a score")


def tables(result: Comparison) -> list[Table]:
    return [_setting(result), *study_tables(result)]


def study_tables(result: Comparison) -> list[Table]:
    writers: dict[str, Callable[[Sequence[Row], str], list[Table]]] = {
        "sparsity": _sparsity,
        "continual": _continual,
        "extremes": _extremes,
    }
    unit = f" [{result.data.unit}]" if result.data.unit not in (None, "1") else ""
    studies = groupby(result.rows, key=lambda row: row.study)
    return [table for study, rows in studies for table in writers[study](list(rows), unit)]


def panels(result: Comparison) -> list[Panel]:
    from kanphys.report.plots.comparison import comparison_panels

    return comparison_panels(result)


def _setting(result: Comparison) -> Table:
    data, options = result.data, result.options
    more = []
    if options.seeds < PUBLISHED_SEEDS:
        more.append(f"--seeds {PUBLISHED_SEEDS} for as many seeds as published")
    if "pykan" not in options.models:
        more.append("--models kan,pykan for the published KAN, at minutes a run")
    seeds = f"{options.seeds} seed{'s' * (options.seeds > 1)}"
    ran = [model for model in options.models if any(row.model == model for row in result.rows)]
    facts = [
        ("data", f"{data.description + ', ' * bool(data.description)}{data.rows:,} rows"),
        ("target", data.target),
        ("inputs", ", ".join(data.inputs)),
        *((f"{split} split", f"holds out {rows}") for split, rows in data.held_out.items()),
        ("ran", f"{', '.join(ran) or 'nothing'} with {seeds}: {result.runs} runs in {result.seconds:.1f} s"),
        ("for more", "; ".join(more)),
    ]
    return fact_table("What was compared", facts)


def _sparsity(rows: Sequence[Row], unit: str) -> list[Table]:
    fractions = list(dict.fromkeys(row.fraction for row in rows))
    found = {(row.model, row.split, row.fraction): row for row in rows}
    series = sorted(dict.fromkeys((row.model, row.split) for row in rows), key=_by_model(rows))
    grid = [
        [
            *keys,
            *(_spread(row.r2, row.r2_std, row) if (row := found.get((*keys, share))) else "-" for share in fractions),
        ]
        for keys in series
    ]
    largest = [found[*keys, fractions[0]] for keys in series if (*keys, fractions[0]) in found]
    return [
        _table(
            "Sparsity: held-out R² by share of the training rows", ["model", "split", *map(percent, fractions)], grid
        ),
        _table(
            f"Held-out errors, trained on {percent(fractions[0])}",
            ["model", "split", *_error_headers(unit), "seconds"],
            [[row.model, row.split, *_errors(row), f"{row.seconds:.2f}"] for row in largest],
        ),
    ]


def _continual(rows: Sequence[Row], unit: str) -> list[Table]:
    last = max(row.after or 0 for row in rows)
    body = []
    for (split, fraction, model), group in groupby(rows, key=lambda row: (row.split, row.fraction, row.model)):
        stages = list(group)
        final = [row for row in stages if row.after == last]
        scores = [_spread(row.r2, row.r2_std, row) for row in final]
        held_out = _spread(final[0].r2_held_out, final[0].r2_held_out_std, final[0])
        seconds = sum(row.seconds for row in stages if row.task == 1)
        body.append([model, split, percent(fraction), _r2(stages[0].r2), *scores, held_out, f"{seconds:.2f}"])
    tasks = [f"task {task}" for task in range(1, last + 1)]
    note = "A task is scored on the rows that it was learnt from. Task 1 at first is its score before the others came."
    headers = ["model", "split", "share", "task 1 at first", *tasks, "held out", "seconds"]
    return [_table(f"Continual learning: R² after task {last}", headers, body, [note])]


def _extremes(rows: Sequence[Row], unit: str) -> list[Table]:
    headers = ["model", "split", "top", *_error_headers(unit), f"too low by{unit}", "rows too low"]
    body = [
        [
            row.model,
            row.split,
            percent(row.top or 1),
            *_errors(row),
            rounded(row.underestimation, 3),
            _share(row.underestimated),
        ]
        for row in rows
    ]
    return [_table("Extremes: errors on the highest held-out values", headers, body)]


def _by_model(rows: Sequence[Row]) -> Callable[[tuple[str, str]], int]:
    """A key that puts each model's splits side by side."""
    models: list[str] = [row.model for row in rows]
    return lambda keys: models.index(keys[0])


def _table(title: str, headers: list[str], rows: list[list[str]], notes: Sequence[str] = ()) -> Table:
    return Table(title, headers, rows, wide=0, numeric=range(2, len(headers)), notes=notes)


def _error_headers(unit: str) -> list[str]:
    return [f"RMSE{unit}", "MAPE", "SMAPE", "Pearson's r"]


def _errors(row: Row) -> list[str]:
    return [rounded(row.rmse, 3), _share(row.mape), _share(row.smape), _r2(row.pearson_r)]


def _r2(value: float | None) -> str:
    return "-" if value is None else f"{value:z.3f}" if abs(value) < 100 else f"{value:.3g}"


def _spread(mean: float | None, spread: float | None, row: Row) -> str:
    return f"{_r2(mean)} ± {_r2(spread)}" if row.seeds > 1 and spread is not None else _r2(mean)


def _share(share: float | None) -> str:
    return "-" if share is None else f"{rounded(100 * share, 3)} %"
