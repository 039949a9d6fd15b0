"""From a table to the laws that its families propose: with lags, sines, change points and schedules.

Each family fits by least squares, and stops growing by a rough criterion. The choice is `estimate.select`'s.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, starmap

import numpy as np

from kanphys.arrays import Array, Indices
from kanphys.clock import Clock, Progress
from kanphys.dynamics import fir
from kanphys.dynamics.change_points import change_point_models, is_readable
from kanphys.dynamics.drivers import ranked_drivers, without_spikes
from kanphys.dynamics.harmonics import harmonic_laws
from kanphys.dynamics.output_error import output_error_laws
from kanphys.dynamics.record import Fitted, Record, Rows, family_cost
from kanphys.dynamics.run import lags_of
from kanphys.dynamics.schedules import schedule_laws
from kanphys.dynamics.series import Series, SeriesLaw
from kanphys.errors import InputError
from kanphys.estimate.model import Observations
from kanphys.estimate.noise import infer_noise
from kanphys.formula.operators import FUNCTIONS, function_named
from kanphys.formula.tree import Node, symbols, walk
from kanphys.formula.units import seconds_in
from kanphys.search.options import FitOptions
from kanphys.tables.prepare import Dataset
from kanphys.tables.time.steps import Steps
from kanphys.tables.time.timeline import DAY

# Unless --lags says otherwise, no lag is longer than this, or than this share of the record.
DEFAULT_LAGS, LAG_SHARE = 24, 0.1
# A long series is searched on a part: consecutive steps for lags, and else runs of rows spread over all of it.
SEARCH_STEPS, SEARCH_ROWS, RUN_ROWS = 30_000, 10_000, 25
# Averaging a law over an input's finer readings matters if they scatter by this share of its spread between rows.
# It multiplies the work by their number, so it is for days and bills, not for more rows than these.
WITHIN_SHARE, AVERAGED_ROWS = 0.1, 4000
# A field needs so many times to show a wave.
FIELD_TIMES = 12
# With a time limit, the static search gets the rest.
TIME_SHARE = 0.4
# Large outliers hide smaller ones, so the search may be repeated this often without those found.
REPEATS = 2
# That is worth it if they hold this share of the squared residuals. Fewer bend only the constants, which are refitted.
SPIKE_SHARE = 0.1
# A law runs on through short holes only if that leaves less than this share of the error.
BRIDGE_GAIN = 0.7
# Each law that is handed over is fitted again on all rows, which takes longer than finding it.
MAX_LAWS = 10

_Family = tuple[str, Iterable[Fitted]]


@dataclass(frozen=True)
class Proposed:
    """`laws` of rising cost [nats] and accuracy, and the `error` of the last. They all run on these `steps`.

    There, short holes may be bridged, and inputs interpolated over their `spikes`, which are given as steps.
    """

    laws: list[tuple[SeriesLaw, float]]
    error: float
    steps: Steps
    spikes: dict[str, Indices]


def propose(dataset: Dataset, options: FitOptions, clock: Clock) -> Proposed:
    """The laws in the forms that `options` allow. There may be none."""
    alone = options.form not in ("auto", "static")
    reserve = 0.0 if clock.limit is None or alone else (1 - TIME_SHARE) * max(clock.remaining(), 0)
    found, bridged = _without_outliers(dataset, options, clock, reserve), dataset.steps.bridged
    if bridged is None or options.form in ("static", "harmonic") or clock.stopped(reserve):
        return found
    other = _without_outliers(replace(dataset, steps=bridged), options, clock, reserve)
    return other if other.error < BRIDGE_GAIN * found.error else found


def field_time(dataset: Dataset) -> str | None:
    """The time of a table that is no series but a field: one of many times, each read at several places."""
    timed = (name for name in dataset.inputs if dataset.timeline is None and seconds_in(dataset.units.get(name)))
    counts = ((name, len(np.unique(dataset.values[name]))) for name in timed)
    return next((name for name, count in counts if FIELD_TIMES <= count <= dataset.rows / 2), None)


def _without_outliers(dataset: Dataset, options: FitOptions, clock: Clock, reserve: float) -> Proposed:
    """The laws of the training rows, searched again without the spikes that the closest law finds in the target."""
    found, outliers = _search(dataset, options, clock, reserve), np.zeros(0, dtype=np.int64)
    target = dataset.values[dataset.target]
    for _ in range(REPEATS if dataset.timeline and found.laws else 0):
        predicted, settled = Series(dataset.target, dataset.values, found.steps).run(found.laws[-1][0])
        rows = dataset.train[settled[dataset.train]]
        spikes = rows[infer_noise(Observations(target[rows], is_series=True), predicted[rows]).outliers]
        kept = np.setdiff1d(dataset.train, spikes, assume_unique=True)
        squares, fresh = (target - predicted) ** 2, np.setdiff1d(spikes, outliers)
        matter = squares[fresh].sum() > SPIKE_SHARE * squares[np.setdiff1d(rows, outliers)].sum()
        if not matter or not np.ptp(target[kept]) or clock.stopped(reserve):
            break
        again = _search(replace(dataset, train=kept), options, clock, reserve)
        if not again.laws or clock.stopped(reserve):
            break
        found, outliers = again, spikes
    return found


def _search(dataset: Dataset, options: FitOptions, clock: Clock, reserve: float) -> Proposed:
    families, steps, spikes = list[_Family](), dataset.steps, dict[str, Indices]()
    if dataset.timeline and (names := _lag_inputs(dataset, options)):
        record = _record(dataset)
        drivers = ranked_drivers(record, names)
        steps, spikes = without_spikes(steps, record, drivers)
        families += _lag_families(_record(replace(dataset, steps=steps)) if spikes else record, drivers, options)
    fits: list[Fitted] = []
    for stage, family in [*families, *_lagless_families(dataset, options)]:
        if clock.stopped(reserve) and (fits or reserve):
            break
        clock.report(Progress(stage))
        for fitted in family:
            fits.append(fitted)
            if clock.stopped(reserve):
                break
    front = _pareto_front(fits)
    return Proposed([(fit.law, fit.cost) for fit in front], front[-1].error if front else np.inf, steps, spikes)


def _pareto_front(fits: list[Fitted]) -> list[Fitted]:
    """Those that would earn half of their length if the residuals were independent, less the ones that add least."""
    front: list[Fitted] = []
    for fit in sorted(fits, key=lambda fit: (fit.length, fit.error)):
        if not front or len(fit.residuals) * np.log(front[-1].error / fit.error) > (fit.length - front[-1].length) / 2:
            front.append(fit)
    while len(front) > MAX_LAWS:
        del front[min(range(1, len(front) - 1), key=lambda n: front[n - 1].error / front[n].error)]
    return front


def _lag_inputs(dataset: Dataset, options: FitOptions) -> list[str]:
    """The inputs that may have lags."""
    lagged = {name for name, formula in dataset.features.items() if lags_of(formula)}
    names = [name for name in _measured(dataset) if name not in lagged]
    if options.form in ("ctf", "response-factors") and not (names and dataset.steps.size):
        if not dataset.steps.size:
            raise InputError(f"--form {options.form} needs one row for each time. Name the series with --group")
        raise InputError(f"--form {options.form} needs an input besides the time. Try --form harmonic or static")
    return names if dataset.steps.size and options.form not in ("static", "harmonic") else []


def _lag_families(record: Record, drivers: list[str], options: FitOptions) -> Iterator[_Family]:
    form, longest = options.form, options.lags or int(np.clip(LAG_SHARE * len(record.history), 1, DEFAULT_LAGS))
    if form != "response-factors":
        yield "transfer functions", output_error_laws(record, drivers, longest, any_start=form == "ctf")
    if form == "response-factors" and options.lags:
        if len(drivers) * (longest + 1) >= fir.MAX_FACTORS:
            raise InputError(f"--lags {longest} would give more than {fir.MAX_FACTORS} terms. Use fewer, or --form ctf")
        yield "response factors", fir.full_laws(record, drivers, [longest])
    elif form != "ctf":
        lengths = fir.LENGTHS if form == "response-factors" else [*(n for n in fir.LENGTHS if n < longest), longest]
        yield (
            "response factors",
            chain(fir.sparse_laws(record, drivers, longest), fir.full_laws(record, drivers, lengths)),
        )


def _lagless_families(dataset: Dataset, options: FitOptions) -> Iterator[_Family]:
    form, calendar, field = options.form, dataset.recipe.calendar, field_time(dataset)
    time = dataset.timeline.symbol if dataset.timeline else field
    allowed = {*FUNCTIONS} if options.operators is None else {function_named(name) or "" for name in options.operators}
    rows, measured = spread_runs(dataset.train, SEARCH_ROWS), _measured(dataset)

    def table(names: Iterable[str]) -> Rows:
        return Rows({name: dataset.values[name][rows] for name in names}, {}, dataset.values[dataset.target][rows])

    if time and time in dataset.inputs and (form == "harmonic" or (form == "auto" and {"sin", "cos"} & allowed)):
        waves = table([time, *(measured if form == "auto" else ())])
        seconds = dataset.timeline.seconds if dataset.timeline else seconds_in(dataset.units[time])
        laws = (law for law in harmonic_laws(waves, time, seconds) if _functions(law) <= {"sin", *allowed})
        # Lines in a periodogram are what one expects of a series.
        yield "sums of sines", (_fitted(waves, law, family_cost(law, entry=0.0)) for law in laws)
    elif time and form == "harmonic":
        raise InputError(f'--form harmonic needs the time among the inputs. Add "{time}" to --inputs')
    hour = calendar.hour if calendar and calendar.hour in dataset.inputs else None
    if form not in ("auto", "static") or field or not (measured or hour):
        return
    # The time itself is left out: a change point in it says nothing about the rows to come.
    means = table([*measured, *filter(None, [hour])])
    tables = [means, replace(means, within=within)] if (within := _finer_readings(dataset, rows)) else [means]
    for readings in tables:
        models = change_point_models(readings, measured if "Max" in allowed else [], _is_meter(dataset))
        # A plane is the static search's to find.
        schedules = ((law, family_cost(law)) for law in schedule_laws(readings, hour, allowed) if _functions(law))
        yield "change points and schedules", starmap(partial(_fitted, readings), chain(models, schedules))


def _finer_readings(dataset: Dataset, rows: Indices) -> dict[str, Array]:
    """Those of the inputs whose readings scatter within a row."""
    within = dataset.steps.within if len(rows) <= AVERAGED_ROWS else {}
    finer = {name: readings[rows] for name, readings in within.items() if name in _measured(dataset)}
    return {name: x for name, x in finer.items() if x.std(axis=1).mean() > WITHIN_SHARE * x.mean(axis=1).std()}


def _is_meter(dataset: Dataset) -> bool:
    """Whether the target could be the use of energy by days, weeks or bills."""
    time = dataset.timeline
    is_daily = time and time.seconds and np.median(np.diff(time.times)) * time.seconds > 0.9 * DAY
    return bool(is_daily and dataset.values[dataset.target][dataset.train].min() >= 0)


def _fitted(rows: Rows, formula: Node, cost: float) -> Fitted:
    typical = {name: np.sort(rows.within[name]).mean(axis=0) for name in symbols(formula) if name in rows.within}
    averaged = {name: (readings - readings.mean()).tolist() for name, readings in typical.items()}
    return Fitted(SeriesLaw(formula, averaged=averaged, admits=is_readable), rows.residuals(formula), cost)


def _functions(formula: Node) -> set[str]:
    return {node.op for node in walk(formula) if node.op in FUNCTIONS}


def _measured(dataset: Dataset) -> list[str]:
    time, calendar = dataset.timeline, dataset.recipe.calendar
    return [name for name in dataset.inputs if name not in (time and time.symbol, calendar and calendar.hour)]


def spread_runs(rows: Indices, most: int) -> Indices:
    """The `rows`, or runs of them at uneven places, which neither alias nor hide the residuals' correlation."""
    if len(rows) <= most:
        return rows
    runs = np.random.default_rng(0).choice(np.arange(1, len(rows) // RUN_ROWS), most // RUN_ROWS - 1, replace=False)
    return rows[(RUN_ROWS * np.r_[0, np.sort(runs)][:, None] + np.arange(RUN_ROWS)).ravel()]


def _record(dataset: Dataset) -> Record:
    """All steps up to the last training row, or of a long series the part in which the target changes most."""
    rows, first = dataset.train, 0
    places, target = dataset.steps.places[rows], dataset.values[dataset.target]
    if places[-1] >= SEARCH_STEPS:
        firsts = np.linspace(0, places[-1] - SEARCH_STEPS, int(2 * places[-1] / SEARCH_STEPS)).astype(np.int64)
        parts = [rows[slice(*np.searchsorted(places, [first, first + SEARCH_STEPS]))] for first in firsts]
        # The quartiles, so that neither a spike nor a nearly empty part attracts the search.
        lively = [len(part) * np.ptp(np.quantile(target[part], [0.25, 0.75])) if len(part) else -1 for part in parts]
        rows, first = parts[np.argmax(lively)], int(firsts[np.argmax(lively)])
    steps = dataset.steps.for_rows(rows)
    kept = slice(first, int(np.ceil(steps.places[-1])) + 1)
    values = {name: column[kept] for name, column in steps.values.items()}
    places, follows = steps.places - first, np.r_[False, steps.follows[kept][1:]]
    part = replace(
        steps, values=values, follows=follows, places=places, reach=np.minimum(steps.reach, places.astype(int))
    )
    return Record(dataset.target, target[rows], part, first)
