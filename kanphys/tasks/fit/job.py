"""A whole fit: from a case or a table to its result."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from kanphys.arrays import Indices
from kanphys.clock import Clock, Progress
from kanphys.errors import InputError, WorkError
from kanphys.formula.tree import Node, longest_lag, symbol, symbols
from kanphys.formula.units import describe
from kanphys.search.engines.named import named_engine
from kanphys.search.options import FitOptions
from kanphys.tables.prepare import Dataset, prepare
from kanphys.tables.summary import in_a_line
from kanphys.tasks.cases.source import Source
from kanphys.tasks.fit import beside, derived, groups, written
from kanphys.tasks.fit.assessment import assess, baseline_scores
from kanphys.tasks.fit.choice import CHOSEN_ROWS, COMPARED_ROWS, Choice, Entry
from kanphys.tasks.fit.finding import Finding, find_form, find_laws
from kanphys.tasks.fit.law import Law, Rival
from kanphys.tasks.fit.regression import Regression, with_features_expanded
from kanphys.tasks.fit.result import DataSummary, Fit, Scores, Split
from kanphys.tasks.fit.sample import plot_sample
from kanphys.tasks.fit.scoring import Scored, scored
from kanphys.tasks.fit.series import series_notes
from kanphys.versions import versions

LISTED_OUTLIERS = 1000
# What choosing, scoring, printing and the exit take after the search, and what a reference law adds [s].
FINISH_SECONDS, FINISH_SECONDS_PER_ROW, REFERENCE_SECONDS = 0.6, 3e-6, 0.5
# With --per, the other forms on the front are fitted to all groups too, unless rows times groups exceed this.
FRONT_CELLS = 20_000


def fit_source(source: Source, clock: Clock, pysr_python: str | Path | None = None) -> Fit:
    """Fit a source that has been read. `pysr_python` is the program that `--engine pysr` runs."""
    options = source.options
    clock = replace(clock, limit=clock.limit or options.time_limit)
    dataset = prepare(source.table, options, for_law=True)
    model, reference = _written_formulas(source, dataset)
    quantities = derived.read_derived(
        options, dataset, source.table, [name for each in (model, reference) if each for name in each.names]
    )
    engine = named_engine(options, pysr_python, dataset.warnings)
    baselines = baseline_scores(dataset, options.seed)
    regression = Regression(dataset, "plain" if options.noise == "constant" else "keep" if model else "infer")
    if model:
        finding = _fit_model(model, regression, options, clock)
    elif dataset.per:
        finding = find_form(regression, dataset.per, options, _for_search(source, dataset, clock), engine)
    else:
        finding = find_laws(regression, options, _for_search(source, dataset, clock), engine)

    clock.report(Progress("scoring"))
    regression, best = finding.regression, finding.choice.chosen
    dataset = regression.dataset
    chosen = _scored(best, regression, dataset.train, options, None if model else CHOSEN_ROWS, model)
    if chosen.train.rmse is None:
        raise WorkError(
            f"{chosen.law.formula} is undefined on some training rows, or never settles. Try --where or --start"
        )
    rivalry = sum(weight for _, weight in finding.choice.rivals)
    assessment = assess(chosen, dataset, baselines["boosting"].r2 if baselines else None, not model, rivalry)
    rows = np.setdiff1d(dataset.train, assessment.outliers, assume_unique=True)
    front, rivals = _front_and_rivals(finding.choice, chosen.law, regression, rows, options)
    place = [law is chosen.law for law in front].index(True)
    warnings = [*dataset.warnings, *series_notes(chosen.law.dynamics, chosen.settled, dataset), *assessment.warnings]
    if held := written.at_bounds(chosen.law, options):
        warnings.append(f"{', '.join(held)} ended at a bound, where a standard error says little")
    textbook, references = None, []
    if reference:
        try:
            expanded = replace(best, law=replace(best.law, formula=chosen.fit.form.formula))
            textbook, found = beside.fit_reference(reference, expanded, regression, rows, options, clock)
            references.append(found)
        except (InputError, WorkError) as error:
            warnings.append(f"the reference law could not be fitted: {error}")
    if options.refit and len(dataset.test):
        rows = np.setdiff1d(np.flatnonzero(chosen.settled & np.isfinite(chosen.predicted)), assessment.outliers)
        best, chosen = _refitted(best, chosen, model, regression, rows, options)
        warnings.append("the constants were refitted on all rows; the scores and the front are from before that")
    # A searched law's c1 gives way to a reference's, which the user named.
    own = derived.Estimates.of(chosen.law, best.shifts)
    estimates = [own, *references] if model else [*references, own]
    law, values = derived.derive_for(chosen.law, estimates, quantities, dataset, source.table, rows, warnings)
    beside.add_exact_factors([law, *front], source)
    solution = beside.solve_case(source, clock, warnings) if options.solver else None

    inputs = _input_columns(dataset, best.law.formula)
    return Fit(
        **dict(law),
        name=source.name,
        target=dataset.target,
        inputs=inputs,
        units={name: dataset.units.get(name) for name in (*inputs, dataset.target)},
        symbols={name: dataset.symbols[name] for name in (*inputs, dataset.target)},
        verdict=assessment.verdict,
        metrics=Scores(train=chosen.train, test=chosen.test),
        split=Split(method=dataset.split_method, train_rows=len(dataset.train), test_rows=len(dataset.test)),
        front=front,
        chosen=place + 1,
        rivals=rivals,
        confounded=assessment.confounded,
        derived=values,
        is_positive=_is_positive(dataset),
        kan=finding.kan,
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


def _written_formulas(source: Source, dataset: Dataset) -> tuple[written.Written | None, written.Written | None]:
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
    for feature in options.features:
        if doubted := next(
            (name for name in re.findall(r"\w+", feature) if name in dataset.known and dataset.known[name].stderr), None
        ):
            raise InputError(
                f'a --feature cannot carry the uncertainty of "{doubted}". Use it in --model or --derive instead'
            )
    formulas = [each for each in (model, reference) if each]
    written.check_starts(options, [name for each in formulas for name in each.names])
    has_lags = any(map(longest_lag, [*(each.typed for each in formulas), *dataset.features.values()]))
    if has_lags and not dataset.steps.follows.any():
        raise InputError("lag needs a time series. Give --time or --step, and --group if it holds several")
    if dataset.per and (
        has_lags or reference or options.form not in ("auto", "static") or set(dataset.sigma) - {dataset.target}
    ):
        raise InputError(
            "--per fits static laws, with no lag, --form, --reference or --sigma of an input. Leave one out"
        )
    return model, reference


def _for_search(source: Source, dataset: Dataset, clock: Clock) -> Clock:
    """The clock with its limit brought forward by what has to follow the search."""
    if clock.limit is None:
        return clock
    share = 0.5 if source.options.solver else 1.0
    reserve = FINISH_SECONDS + FINISH_SECONDS_PER_ROW * dataset.rows
    reserve += REFERENCE_SECONDS if source.options.reference else 0
    return replace(clock, limit=share * clock.limit - reserve)


def _fit_model(model: written.Written, regression: Regression, options: FitOptions, clock: Clock) -> Finding:
    clock.report(Progress("fitting the model"))
    rows = regression.dataset.train
    law = written.started(model, regression, rows, options, clock)
    regression = regression.with_input_errors(law, rows)
    entry = written.fitted(law, model, regression, rows, options)
    return Finding(Choice(entry, [entry]), regression, clock.stopped() or "converged")


def _scored(
    entry: Entry,
    regression: Regression,
    rows: Indices,
    options: FitOptions,
    most: int | None,
    model: written.Written | None = None,
) -> Scored:
    per = regression.dataset.per
    return (
        groups.fit_groups(entry, regression, per, rows, options.bounds, model)
        if per
        else scored(entry, regression, rows, most)
    )


def _front_and_rivals(
    choice: Choice, chosen: Law, regression: Regression, rows: Indices, options: FitOptions
) -> tuple[list[Law], list[Rival]]:
    """The other laws, on the `rows` that are no outliers of the `chosen` one."""
    per, regression = regression.dataset.per, regression.keeping_all_rows()

    def law(entry: Entry) -> Law:
        return chosen if entry is choice.chosen else _scored(entry, regression, rows, options, COMPARED_ROWS).law

    front = [choice.chosen] if per and len(rows) * len(per.names) > FRONT_CELLS else choice.front
    return [law(entry) for entry in front], [
        Rival(**dict(law(entry)), weight=weight) for entry, weight in choice.rivals
    ]


def _refitted(
    entry: Entry,
    before: Scored,
    model: written.Written | None,
    regression: Regression,
    rows: Indices,
    options: FitOptions,
) -> tuple[Entry, Scored]:
    """The law with constants from all `rows`. It keeps the scores from `before`, as no rows are left to test it."""
    regression = regression.keeping_all_rows()
    if model:
        entry = written.fitted(entry.unrounded or entry.law, model, regression, rows, options)
    elif not regression.dataset.per:
        expanded = replace(entry.law, formula=with_features_expanded(entry.law.formula, regression.dataset.features))
        entry = written.for_print(regression.fit(expanded, rows), regression, rows)
    after = _scored(entry, regression, rows, options, None, model)
    noise, earlier = after.law.noise, before.law.noise
    if (
        noise and earlier and len(before.outliers)
    ):  # They are no longer among the rows, but they still count in a total.
        noise = replace(noise, mean=earlier.mean, rms=earlier.rms)
    law = after.law.model_copy(update={"r2": before.law.r2, "r2_train": before.law.r2_train, "noise": noise})
    return entry, replace(after, law=law, train=before.train, test=before.test)


def _is_positive(dataset: Dataset) -> bool:
    unit = dataset.units.get(dataset.target)
    return bool(dataset.values[dataset.target][dataset.train].min() > 0 and not (unit and describe(unit).offset))


def _input_columns(dataset: Dataset, chosen: Node) -> list[str]:
    """The inputs, with each feature replaced by the columns that it is made of."""
    formulas = [symbol(name) for name in dataset.inputs]
    return list(
        dict.fromkeys(
            name
            for formula in (*formulas, chosen)
            for name in symbols(with_features_expanded(formula, dataset.features))
            if name != dataset.target
        )
    )
