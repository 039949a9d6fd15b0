"""Formulas that the user wrote: `--model` in place of the search, and `--reference` beside it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from kanphys.arrays import Array, Indices
from kanphys.clock import Clock
from kanphys.dynamics.run import lags_of
from kanphys.dynamics.series import SeriesLaw
from kanphys.errors import InputError, suggestion
from kanphys.estimate.candidate import estimate_like
from kanphys.estimate.constants import Constants
from kanphys.estimate.multistart import bounds_of, fit_model
from kanphys.estimate.rounding import round_constants
from kanphys.formula.constant_units import convert_model, parameter_units
from kanphys.formula.parse import check_written, parse, parse_macros
from kanphys.formula.tree import Node, longest_lag, number, substitute, symbol, symbols, walk
from kanphys.search.options import FitOptions
from kanphys.tables.known import Known
from kanphys.tables.prepare import Dataset
from kanphys.tables.table import Table
from kanphys.tasks.fit.choice import Entry
from kanphys.tasks.fit.law import Law
from kanphys.tasks.fit.regression import Fitted, Regression, law_of, some_of, with_features_expanded

MAX_CONSTANTS = 60
# More digits than the noise asks for, so that the values can be compared with published ones. A free run builds on
# its own errors, and needs more still.
DIGITS, FREE_RUN_DIGITS = 6, 10
COMPARED_ROWS = 2000


@dataclass(frozen=True)
class Written:
    """A formula as it was `typed`, in the table's symbols, and the `names` of its constants.

    `converted` has the factors that the units of the `known` quantities need, and gives some constants their `units`.
    """

    typed: Node
    converted: Node
    names: list[str]
    known: Mapping[str, Known] = field(default_factory=dict)
    units: Mapping[str, str] | None = None

    def template(self, raised: str | None = None) -> Node:
        """With numbers for the known quantities, one of which may be `raised` by its standard error."""
        numbers = {name: number(stated.value + stated.stderr * (name == raised)) for name, stated in self.known.items()}
        return substitute(self.converted, numbers)

    def units_of(self, formula: Node, dataset: Dataset) -> dict[str, str | None] | None:
        """Those of the constants of the fitted `formula`, if known quantities have a say in them."""
        if not self.known:
            return None
        units = dataset.units | {name: stated.unit or "1" for name, stated in self.known.items()}
        values = {name: node.value for name, node in _named_constants(formula).items()}
        return parameter_units(self.typed, values, units, dataset.units.get(dataset.target), self.units)


def read_written(text: str, option: str, dataset: Dataset, table: Table, options: FitOptions) -> Written:
    """The formula `text`. Every name in it that is neither a column nor known is a constant to fit."""
    parsed = parse(text, parse_macros(options.define), [*dataset.aliases, *dataset.known])
    named = substitute(parsed, {name: symbol(meant) for name, meant in dataset.aliases.items()})
    check_written(substitute(named, dataset.features), option)
    typed = with_features_expanded(named, dataset.features)
    names = [name for name in symbols(typed) if name not in dataset.values and name not in dataset.known]
    if unused := next((name for name in names if table.find(name)), None):
        raise InputError(f'{option} uses the column "{unused}", which is not an input. Add it to --inputs')
    table.check_spelling({*names} - {*options.start, *options.bounds}, symbols(typed), option)
    lagged = [node.args[0].name for node in walk(typed) if node.op == "lag"]
    if stray := next((name for name in lagged if name not in dataset.values), None):
        raise InputError(f'{option} has a lag of "{stray}", which is no column.{suggestion(stray, dataset.values)}')
    if sum(node == symbol(dataset.target) for node in walk(typed)) > lagged.count(dataset.target):
        raise InputError(f'{option} uses the target "{dataset.target}". Write only the right side of the equation')
    if len(names) > min(MAX_CONSTANTS, len(dataset.train)):
        raise InputError(
            f"{option} has {len(names)} constants, but {len(dataset.train):,} training rows allow at most "
            f"{min(MAX_CONSTANTS, len(dataset.train))}. Use fewer"
        )
    known = {name: dataset.known[name] for name in symbols(typed) if name in dataset.known}
    if dataset.per and (doubted := next((name for name in known if known[name].stderr), None)):
        raise InputError(
            f'with --per, {option} cannot carry the uncertainty of "{doubted}". Use it in --derive instead'
        )
    if not known:
        return Written(typed, typed, names)
    units = dataset.units | {name: stated.unit or "1" for name, stated in known.items()}
    converted = convert_model(typed, names, units, dataset.units.get(dataset.target))
    return Written(typed, converted.formula, names, known, converted.units)


def check_starts(options: FitOptions, names: Collection[str]) -> None:
    """Refuse a start or a bound that fits none of the constants `names`."""
    for option, given in (("--start", options.start), ("--bounds", options.bounds)):
        if stray := next((name for name in given if name not in names), None):
            known = f"The constants are: {', '.join(names)}" if names else "It needs --model or --reference"
            raise InputError(
                f'{option} names "{stray}", which is no constant to fit.{suggestion(stray, names)} {known}'
            )
    for name, (low, high) in options.bounds.items():
        low, high = -np.inf if low is None else low, np.inf if high is None else high
        if low >= high:
            raise InputError(f"--bounds {name}={low:g}:{high:g} leaves no room. Put the lower end first")
        if not low <= options.start.get(name, low) <= high:
            raise InputError(f"--start {name}={options.start[name]:g} is outside its bounds, {low:g} to {high:g}")


def started(written: Written, regression: Regression, rows: Indices, options: FitOptions, clock: Clock) -> SeriesLaw:
    """`written` with constants near the best ones. With lags, each row is predicted from the measured past."""
    series, template, dataset = regression.series, written.template(), regression.dataset
    rows = rows[series.reach(template)[rows] >= longest_lag(template)]
    if len(rows) < max(len(written.names), 1):
        raise InputError(f"too few rows have {longest_lag(template)} steps before them without a gap. Use shorter lags")
    static, columns = series.without_lags(template, rows)
    observations = regression.observations(rows)
    order = max((steps for name, steps in lags_of(template) if name == dataset.target), default=0)
    steps = np.arange(-order, 0) + longest_lag(template)
    state = tuple(np.interp(steps, series.steps.places[rows], observations.measured).tolist())

    def law_with(weights: Array | None) -> SeriesLaw:
        fitted = fit_model(
            static, columns, observations.measured, options.start, options.bounds, options.seed, clock, weights
        )
        return SeriesLaw(substitute(template, _named_constants(fitted)), state)

    laws = [law_with(None)]
    if observations.is_wide and regression.treatment != "plain" and not order and not clock.stopped():
        # Over decades, a fit with equal weights sees only the largest rows, and may end in another valley.
        laws.append(law_with(1 / observations.magnitude))
        laws.sort(key=lambda law: regression.fit(law, some_of(rows, COMPARED_ROWS), 0).scatter.misfit)
    return laws[0]


def fitted(law: SeriesLaw, written: Written, regression: Regression, rows: Indices, options: FitOptions) -> Entry:
    """`law`, which is `written` with starting values, fitted to those of `rows` on which it has settled."""
    rows = rows[regression.series.run(law)[1][rows]]
    names = list(_named_constants(law.formula))
    fit = regression.fit(law, rows, bounds=bounds_of([*names, *[""] * len(law.start)], options.bounds))
    law = law_of(fit)

    def shift(name: str) -> Array:
        raised = replace(law, formula=substitute(written.template(name), _named_constants(law.formula)))
        return estimate_like(regression.proposal(raised, rows), fit).values - fit.values

    shifts = {name: shift(name) for name, stated in written.known.items() if stated.stderr}
    return replace(
        for_print(fit, regression, rows), units=written.units_of(law.formula, regression.dataset), shifts=shifts
    )


def for_print(fit: Fitted, regression: Regression, rows: Indices) -> Entry:
    """The law of `fit` to `rows`, with its constants rounded."""
    law, some = law_of(fit), some_of(np.arange(len(rows)), COMPARED_ROWS)
    static, columns = regression.series.without_lags(law.formula, rows[some])
    digits = FREE_RUN_DIGITS if regression.dataset.target in symbols(law.formula) else DIGITS
    rounded = round_constants(static, columns, fit.observations.measured[some], fit.scatter.weights[some], digits)
    return Entry(law.at(np.r_[Constants(rounded).values, law.start]), unrounded=law)


def at_bounds(law: Law, options: FitOptions) -> list[str]:
    """The constants that are not strictly inside their bounds, in any group."""
    constants = [*law.constants, *(constant for group in law.groups.values() for constant in group.constants)]
    ends = zip(constants, *bounds_of([constant.name for constant in constants], options.bounds), strict=True)
    return list(dict.fromkeys(constant.name for constant, low, high in ends if not low < constant.value < high))


def same_function(reference: SeriesLaw, found: SeriesLaw, regression: Regression, rows: Indices) -> bool:
    """Whether `reference` can take the very shape of the law `found`, and the data put it there within their noise."""
    reference, found = (replace(law, start=()) for law in (reference, found))
    (ours, settled), (theirs, also) = regression.series.run(found), regression.series.run(reference)
    rows = some_of(rows[(settled & also & np.isfinite(ours + theirs))[rows]], COMPARED_ROWS)
    if len(rows) == 0:
        return False
    dataset, measured = regression.dataset, regression.measured[rows]
    imitation = Regression(replace(dataset, values={**dataset.values, dataset.target: ours}, sigma={}), "plain")
    closest, ours, theirs = imitation.fit(reference, rows).predicted, ours[rows], theirs[rows]
    with np.errstate(all="ignore"):
        slack = 1e-4 * np.linalg.norm(measured - measured.mean())
        noise = np.linalg.norm(measured - theirs) * np.sqrt(20 / max(len(rows), 20))
        return bool(np.linalg.norm(closest - ours) <= slack and np.linalg.norm(theirs - ours) <= slack + noise)


def _named_constants(formula: Node) -> Mapping[str, Node]:
    return {node.name: node for node in walk(formula) if node.op == "constant"}
