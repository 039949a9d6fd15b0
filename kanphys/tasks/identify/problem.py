"""A field's equation: finding it, and writing it with its measured start and boundary as a problem for `solve`."""

import json
import textwrap
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from kanphys.arrays import Array, Mask
from kanphys.clock import Clock
from kanphys.dynamics.differential.choice import Estimated, Identified
from kanphys.dynamics.differential.fields import identify_field, written_field
from kanphys.dynamics.differential.lines import Field, run_field
from kanphys.dynamics.differential.log import Log, averaged, noise_levels, smoothed
from kanphys.errors import InputError
from kanphys.formula.parse import parse
from kanphys.formula.text import to_text
from kanphys.formula.tree import substitute, symbol, symbols
from kanphys.tables.names import unique
from kanphys.tasks.identify.naming import Named
from kanphys.tasks.identify.options import IdentifyOptions
from kanphys.tasks.identify.reading import Readings
from kanphys.tasks.identify.result import Extent, IdentifyResult

# A problem keeps about so many rows of its boundary, as means, and so many points of its start.
PROBLEM_ROWS, START_POINTS = 1000, 41


def field_equations(
    named: Named, readings: Readings, options: IdentifyOptions, clock: Clock
) -> tuple[Identified, Callable[[Estimated, Log, Mask], tuple[Array, Mask, Mask]], Extent]:
    """The equation, what runs one through a log, and what a problem file needs of the measurements."""
    state, space = named.states[0], str(named.space)
    field = Field(readings.training, readings.places, state, space)
    if clash := set(field.symbols[1:]) & set(named.inputs):
        raise InputError(f'the column "{min(clash)}" has the name of a derivative. Rename it, or give --inputs')
    if named.rates:
        found = written_field(named.rates[state], field, options.start, options.seed, clock)
    else:
        found = identify_field(field, clock)

    def run(system: Estimated, log: Log, held: Mask) -> tuple[Array, Mask, Mask]:
        # The held-out rows have a run of their own, whose first row is given and so not scored.
        log = replace(log, follows=log.follows & ~np.diff(held, prepend=False))
        return run_field(system.system.fixed(), replace(field, log=log), system.course.step), held, log.follows

    return found, run, _extent(replace(field, log=readings.log))


def _extent(field: Field) -> Extent:
    """The longest run, smoothed: a boundary's noise would cost the solver far more than it changes the solution."""
    whole = field.log.take(max(field.log.runs(), key=lambda run: run.stop - run.start))
    log = averaged(whole, max(round(len(whole.times) / PROBLEM_ROWS), 1))
    log = replace(log, readings=smoothed(log, noise_levels(log)))
    # Means stop short of the first and the last reading, which the domain has to hold.
    ends = whole.take(np.array([0, len(whole.times) - 1]))
    times, kept = np.unique(np.r_[log.times, ends.times], return_index=True)
    smooth = np.vstack([log.readings, ends.readings])[kept]
    places = np.linspace(field.places[0], field.places[-1], START_POINTS)
    return Extent(
        space=field.space,
        places=field.places.tolist(),
        times=times.tolist(),
        start=(field.to_places(places) @ field.profile(smooth[0])).tolist(),
        boundary=(smooth[:, 0].tolist(), smooth[:, -1].tolist()),
        inputs={name: np.r_[column, ends.inputs[name]][kept].tolist() for name, column in log.inputs.items()},
    )


def problem_text(result: IdentifyResult) -> str:
    if (field := result.field) is None:
        raise InputError("only the equation of a field is a problem for solve. Run identify with --space")
    state, space, (low, *_, high) = result.states[0], field.space, field.places
    rate = parse(result.templates[state])
    inputs = [name for name in field.inputs if name in symbols(rate)]
    time = "t" if "t" not in (state, space, *symbols(rate)) or result.time == "t" else result.time
    inputs = [name for name in inputs if name != result.time]
    taken = {state, space, time, *symbols(rate)}
    start, first, last = (unique(name, taken) for name in ("start", "first", "last"))
    rate = substitute(rate, {name: symbol(f"{name}({time})") for name in inputs} | {result.time: symbol(time)})
    tables = {start: (space, np.linspace(low, high, len(field.start)).tolist(), field.start)}
    tables |= {name: (time, field.times, values) for name, values in zip((first, last), field.boundary, strict=True)}
    tables |= {name: (time, field.times, field.inputs[name]) for name in inputs}
    conditions = [
        (f"{time} = {field.times[0]!r}", f"{state} = {start}({space})"),
        (f"{space} = {low!r}", f"{state} = {first}({time})"),
        (f"{space} = {high!r}", f"{state} = {last}({time})"),
    ]
    units = {state: result.units.get(state), space: result.units.get(space), time: result.units.get(result.time)}
    # With the origin of its time, a problem reads a table of dates.
    calendar = result.recipe.calendar
    dates = {"origin": calendar.origin, "utc_offset": calendar.utc_offset} if calendar else {}
    dated = {key: repr(value) for key, value in dates.items() if value is not None}
    blocks = [
        f"description = {_text(f'The equation that identify found for {result.name}, between its outermost sensors')}\n"
        f"unknown = {_text(state)}\nequation = {_text(f'{state}_{time} = {to_text(rate)}')}",
        _table("domain", {space: f"[{low!r}, {high!r}]", time: f"[{field.times[0]!r}, {field.times[-1]!r}]"}),
        _table("units", {name: _text(unit) for name, unit in units.items() if unit}),
        _table("parameters", {constant.name: repr(constant.value) for constant in result.constants}),
        *(f"[[conditions]]\nat = {_text(at)}\nequation = {_text(equation)}" for at, equation in conditions),
        *(
            _table(
                f"tables.{_key(name)}",
                {
                    "of": _text(of),
                    **(dated if of == time else {}),
                    "points": _array(points, 17),
                    "values": _array(values, 6),
                },
            )
            for name, (of, points, values) in tables.items()
        ),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _text(text: str) -> str:
    """TOML reads JSON's strings, but for the one control character that JSON leaves as it is."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "")


def _key(name: str) -> str:
    return name if name.isascii() else _text(name)


def _table(name: str, entries: dict[str, str]) -> str:
    return "\n".join([f"[{name}]", *(f"{_key(key)} = {value}" for key, value in entries.items())]) if entries else ""


def _array(values: Iterable[float], digits: int) -> str:
    numbers = ", ".join(repr(float(f"{value:.{digits}g}")) for value in values)
    return "\n".join(
        [
            "[",
            *textwrap.wrap(numbers, 116, initial_indent="    ", subsequent_indent="    ", break_on_hyphens=False),
            "]",
        ]
    )
