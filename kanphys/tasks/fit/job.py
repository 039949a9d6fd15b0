"""A whole fit: from a case or a table to its result."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from kanphys.arrays import Indices
from kanphys.clock import Clock, Progress
from kanphys.errors import InputError, WorkError
from kanphys.formula.tree import Node, longest_lag, symbol, symbols
from kanphys.search.engines.named import named_engine
from kanphys.search.kan.picture import KanSummary
from kanphys.search.options import FitOptions
from kanphys.search.outcome import Network
from kanphys.tables.metrics import score
from kanphys.tables.prepare import Dataset, prepare
from kanphys.tables.summary import in_a_line
from kanphys.tasks.cases.source import Source, load_source
from kanphys.tasks.fit import beside, written
from kanphys.tasks.fit.assessment import assess, baseline_scores, plot_sample
from kanphys.tasks.fit.finding import Finding, find_laws
from kanphys.tasks.fit.result import DataSummary, FitResult, Scores, Split
from kanphys.tasks.fit.scoring import Entry, Scored, scored, series_of, template_of
from kanphys.tasks.fit.series_notes import repaired, series_notes
from kanphys.versions import versions

LISTED_OUTLIERS = 1000
# What scoring, printing and the exit take after the search, and what a reference law adds [s].
FINISH_SECONDS, FINISH_SECONDS_PER_ROW, REFERENCE_SECONDS = 0.6, 3e-6, 0.5


def fit(source: str | Path, options: FitOptions, clock: Clock, pysr_python: str | Path | None = None) -> FitResult:
    """Fit a built-in case, a case file or a table. The `options` that are set override a case's own."""
    return fit_source(load_source(source, options.model_dump(exclude_unset=True)), clock, pysr_python)


def fit_source(source: Source, clock: Clock, pysr_python: str | Path | None = None) -> FitResult:
    """Fit a source that has been read. `pysr_python` is the program that `--engine pysr` runs."""
    options = source.options
    clock = replace(clock, limit=clock.limit or options.time_limit)
    dataset = prepare(source.table, options)
    model, reference = _written_formulas(source, dataset)
    engine = named_engine(options, pysr_python, dataset.warnings)
    baselines = baseline_scores(dataset, options.seed)
    if model:
        finding = _fit_model(model, dataset, options, clock)
    else:
        finding = find_laws(dataset, options, _for_search(source, dataset, clock), engine)

    clock.report(Progress("scoring"))
    dataset = repaired(dataset, finding.repair)
    rows, best = np.setdiff1d(dataset.train, finding.outliers, assume_unique=True), finding.front[finding.chosen]
    chosen = scored(best, dataset, rows)
    if chosen.train.rmse is None:
        raise WorkError(
            f"{chosen.law.formula} is undefined on some training rows, or never settles. Try --where or --start"
        )
    laws = [chosen.law if entry is best else scored(entry, dataset, rows).law for entry in finding.front]
    assessment = assess(chosen, dataset, rows, finding.outliers, baselines["boosting"].r2 if baselines else None)
    warnings = [*dataset.warnings, *series_notes(chosen, dataset), *assessment.warnings]
    if held := written.at_bounds(best.formula, options):
        warnings.append(f"{', '.join(held)} ended at a bound, where a standard error says little")
    textbook = (
        beside.fit_reference(reference, chosen.law, dataset, rows, options, clock, warnings) if reference else None
    )
    if options.refit and len(dataset.test):
        chosen = _refitted(best, chosen, dataset, assessment.outliers, options)
        warnings.append("the constants were refitted on all rows; the scores and the front are from before that")
    beside.add_exact_factors([chosen.law, *laws], source)
    solution = beside.solve_case(source, clock, warnings) if options.solver else None

    inputs = _input_columns(dataset, best.formula)
    return FitResult(
        **dict(chosen.law),
        name=source.name,
        target=dataset.target,
        inputs=inputs,
        units={name: dataset.units.get(name) for name in (*inputs, dataset.target)},
        symbols={name: dataset.symbols[name] for name in (*inputs, dataset.target)},
        verdict=assessment.verdict,
        metrics=Scores(train=chosen.train, test=chosen.test),
        split=Split(method=dataset.split_method, train_rows=len(dataset.train), test_rows=len(dataset.test)),
        front=laws,
        chosen=finding.chosen + 1,
        kan=_scored_network(finding.network, dataset) if finding.network else None,
        data=DataSummary(
            rows=dataset.rows,
            missing=dataset.missing,
            outliers=len(assessment.outliers),
            outlier_rows=np.sort(dataset.file_rows[assessment.outliers])[:LISTED_OUTLIERS].tolist(),
            sha256=dataset.digest,
            read=in_a_line(source.table),
        ),
        baselines=baselines,
        reference=textbook,
        published=source.case.published if source.case else None,
        solver=solution,
        warnings=warnings,
        seconds=round(clock.elapsed(), 2),
        stopped="interrupted" if clock.interrupt.is_set() else finding.stopped,
        ranges={name: (dataset.values[name].min(), dataset.values[name].max()) for name in inputs},
        recipe=dataset.recipe,
        options=options,
        versions=versions() | (engine.versions if engine else {}),
        sample=plot_sample(chosen, dataset, inputs, assessment.outliers),
    )


def _written_formulas(source: Source, dataset: Dataset) -> tuple[Node | None, Node | None]:
    """The --model and the --reference, read before the search so that a slip in them costs no time."""
    options = source.options
    model = reference = None
    if options.model is not None:
        model = written.read_written(options.model, "--model", dataset, source.table, options)
    if options.reference:
        try:
            reference = written.read_written(options.reference, "--reference", dataset, source.table, options)
        except InputError as error:
            # Options such as --inputs may leave a case's own reference without its columns.
            if not source.case or source.case.fit.get("reference") != options.reference:
                raise
            dataset.warnings.append(f"the case's reference law was left out: {error}")
    templates = [each for each in (model, reference) if each]
    written.check_starts(options, [name for each in templates for name in written.constant_names(each, dataset)])
    if any(map(longest_lag, [*templates, *dataset.features.values()])) and not dataset.steps.follows.any():
        raise InputError("lag needs a time series. Give --time or --step, and --group if it holds several")
    return model, reference


def _for_search(source: Source, dataset: Dataset, clock: Clock) -> Clock:
    """The clock with its limit brought forward by what has to follow the search."""
    if clock.limit is None:
        return clock
    share = 0.5 if source.options.solver else 1.0
    reserve = FINISH_SECONDS + FINISH_SECONDS_PER_ROW * dataset.rows
    reserve += REFERENCE_SECONDS if source.options.reference else 0
    return replace(clock, limit=share * clock.limit - reserve)


def _fit_model(template: Node, dataset: Dataset, options: FitOptions, clock: Clock) -> Finding:
    clock.report(Progress("fitting the model"))
    entry = written.fit_written(template, dataset, dataset.train, options, clock)
    return Finding([entry], 0, clock.stopped() or "converged")


def _refitted(entry: Entry, before: Scored, dataset: Dataset, outliers: Indices, options: FitOptions) -> Scored:
    """The law with constants from all rows. It keeps the scores from `before`, as no rows are left to test it."""
    rows = np.setdiff1d(np.flatnonzero(before.settled & np.isfinite(before.predicted)), outliers, assume_unique=True)
    refitted = written.for_print(*series_of(dataset).refit(entry.formula, rows, entry.start), dataset, rows)
    if options.model and written.at_bounds(refitted.formula, options):
        refitted = written.fit_written(template_of(entry.formula), dataset, rows, options, Clock())
    after = scored(refitted, dataset, rows)
    law = after.law.model_copy(update={"r2": before.law.r2, "r2_train": before.law.r2_train})
    return replace(after, law=law, train=before.train, test=before.test)


def _input_columns(dataset: Dataset, chosen: Node) -> list[str]:
    """The inputs, with each feature replaced by the columns that it is made of."""
    formulas = [dataset.features.get(name, symbol(name)) for name in dataset.inputs]
    return list(
        dict.fromkeys(name for formula in (*formulas, chosen) for name in symbols(formula) if name != dataset.target)
    )


def _scored_network(network: Network, dataset: Dataset) -> KanSummary:
    rows = dataset.test[:: 1 + len(dataset.test) // 20_000]
    summary = network.summary.model_copy(update={"output": dataset.target})
    if len(rows) == 0:
        return summary
    predicted = network.predict({name: dataset.values[name][rows] for name in dataset.inputs})
    return summary.model_copy(update={"r2": score(dataset.values[dataset.target][rows], predicted).r2})
