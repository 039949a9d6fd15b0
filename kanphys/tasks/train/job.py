"""`train`: from a table to a saved predictor, and from that and more rows to a better one."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from kanphys.arrays import Mask
from kanphys.clock import Clock
from kanphys.errors import InputError
from kanphys.formula.text import to_text
from kanphys.predictor.saving import predictor_of, saved_memory, saved_network
from kanphys.predictor.training import Predictor, train_kan, update_kan
from kanphys.tables.load import Data
from kanphys.tables.metrics import score
from kanphys.tables.options import TableOptions
from kanphys.tables.table import Table
from kanphys.tables.where import kept
from kanphys.tasks.cases.source import load_source
from kanphys.tasks.compare.subject import Subject, names_case, refuse_two_tables
from kanphys.tasks.fit.result import Scores, Split
from kanphys.tasks.predict.table import table_for
from kanphys.tasks.train import TrainOptions
from kanphys.tasks.train.examples import Examples, first_examples, later_examples
from kanphys.tasks.train.result import TrainResult
from kanphys.versions import versions

# Training rows that are scored; more would only take time.
SCORED_ROWS = 50_000
# A 95 % band that holds a smaller share of the held-out rows earns a warning.
LEAST_COVERAGE = 0.8
_READING = set(TableOptions.model_fields)


def train(subject: Subject[TrainOptions], clock: Clock) -> TrainResult:
    """A new predictor."""
    dataset, options = subject.dataset, subject.options
    examples = first_examples(dataset, options)
    return TrainResult(
        name=subject.name,
        target=dataset.target,
        inputs=list(dataset.inputs),
        features={name: to_text(formula) for name, formula in dataset.features.items()},
        units={name: dataset.units.get(name) for name in dataset.symbols},
        symbols=dataset.symbols,
        recipe=dataset.recipe,
        options=options,
        **_outcome(partial(train_kan, seed=options.seed), examples, options, options.refit, clock),
    )


def new_rows(
    model: TrainResult, source: Data, given: TrainOptions, data: str | Path | None = None
) -> tuple[Table, tuple[Path, ...]]:
    """The table in `source`, read as that of `model` was, and the files read. `data` replaces a case's own table."""
    _refuse_other_columns(model, given)
    refuse_two_tables(source, data)
    reading = given.model_dump(include=_READING, exclude_unset=True)
    if not isinstance(source, str | Path):
        return table_for(model, source, TableOptions(**reading)), ()
    if not names_case(source):
        return table_for(model, source, TableOptions(**reading)), tuple(map(Path, (source, *given.with_)))
    resampling = model.options.model_dump(include={"resample", "sum"}, exclude_defaults=True)
    case = load_source(source, reading | resampling | {"seed": given.seed}, data=data)
    return kept(case.table, case.options), case.files


def update(model: TrainResult, table: Table, given: TrainOptions, clock: Clock) -> TrainResult:
    """`model` after it has learned the `new_rows` too. The held-out ones are learned once they have scored it."""
    earlier_split = model.options.model_dump(include={"split", "group", "test_fraction", "seed"})
    options = TrainOptions(**earlier_split | given.model_dump(exclude=_READING, exclude_unset=True))
    examples, before = later_examples(model, table, options), predictor_of(model.network, model.memory, model.band)
    outcome = _outcome(partial(update_kan, before), examples, options, True, clock)
    earlier = score(examples.target[examples.held], before.predict(examples.inputs[examples.held]))
    return TrainResult.model_validate(dict(model) | outcome | {"r2_before": earlier.r2, "updates": model.updates + 1})


def _refuse_other_columns(model: TrainResult, given: TrainOptions) -> None:
    own = model.options
    if given.target not in (None, own.target, model.target, model.symbols[model.target]):
        raise InputError(
            f'the model predicts "{model.symbols[model.target]}". Leave out --target, or train a new model'
        )
    for name, option in {"inputs": "inputs", "features": "feature", "define": "define", "group": "group"}.items():
        if name in given.model_fields_set and getattr(given, name) not in (getattr(own, name), tuple(model.inputs)):
            raise InputError(f"--update keeps the model's columns. Leave out --{option}, or train a new model")


def _outcome(
    learn: Callable[..., Predictor], examples: Examples, options: TrainOptions, refit: bool, clock: Clock
) -> dict[str, Any]:
    """The fields of a result that come from learning `examples`."""

    def learned(function: Callable[..., Predictor], rows: Mask) -> Predictor:
        drift = examples.drift and examples.drift.take(rows)
        return function(examples.inputs[rows], examples.target[rows], clock=clock, drift=drift)

    held, warnings = examples.held, list(examples.warnings)
    with threadpool_limits(options.threads):
        predictor = learned(learn, ~held)
        stopped = clock.stopped()
        known = np.flatnonzero(~held)[:: 1 + len(held) // SCORED_ROWS]
        fitted, predicted = predictor.predict(examples.inputs[known]), predictor.predict(examples.inputs[held])
        test = score(examples.target[held], predicted)
        coverage = float(np.mean(np.abs(predicted - examples.target[held]) <= predictor.band)) if held.any() else None
        if refit and held.any() and not stopped:
            predictor = learned(partial(update_kan, predictor), held)
            stopped = clock.stopped()
    if stopped:
        warnings.append("training was cut short, so some of the rows may not have been learned")
    if test.r2 is not None and test.r2 < 0:
        warnings.append("on the held-out rows the model is worse than their mean: they differ, or an input is missing")
    elif coverage is not None and coverage < LEAST_COVERAGE and held.sum() >= 20:
        warnings.append(f"only {coverage:.0%} of the held-out rows lie within the 95 % band, so it is too narrow there")
    if options.device == "cuda":
        warnings.append("this KAN is trained on the CPU, whatever --device says")
    return {
        "r2": test.r2,
        "coverage": coverage,
        "band": predictor.band,
        "metrics": Scores(train=score(examples.target[known], fitted), test=test),
        "split": Split(method=examples.method, train_rows=int(np.sum(~held)), test_rows=int(held.sum())),
        "data": examples.summary,
        "network": saved_network(predictor.network),
        "memory": saved_memory(predictor),
        "warnings": warnings,
        "seconds": round(clock.elapsed(), 2),
        "stopped": stopped or "converged",
        "versions": versions(),
    }
