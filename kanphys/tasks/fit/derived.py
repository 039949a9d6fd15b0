"""`--derive`: quantities from a law's constants, known quantities and columns' means, by the delta method."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from kanphys.arrays import Array, Indices
from kanphys.errors import InputError, suggestion
from kanphys.estimate.candidate import Interval
from kanphys.estimate.model import by_differences
from kanphys.formula.constant_units import convert_derived
from kanphys.formula.evaluate import evaluate
from kanphys.formula.parse import check_written, parse, parse_macros
from kanphys.formula.tree import Node, longest_lag, substitute, symbols
from kanphys.search.options import FitOptions
from kanphys.tables.known import Known
from kanphys.tables.names import listed
from kanphys.tables.prepare import Dataset
from kanphys.tables.table import Table
from kanphys.tasks.fit.law import Constant, Law
from kanphys.tasks.fit.scoring import constant_of

MAX_DERIVED = 50


@dataclass(frozen=True)
class Estimates:
    """One law's `constants`, their `covariance` with its `dof`, and their `shifts` with each known quantity's error."""

    constants: Sequence[Constant]
    covariance: Array
    dof: float
    shifts: Mapping[str, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, law: Law, shifts: Mapping[str, Array] | None = None) -> "Estimates":
        size = len(law.constants)
        return cls(law.constants, np.reshape(law.covariance, (size, size)), law.dof, shifts or {})


def read_derived(options: FitOptions, dataset: Dataset, table: Table, constants: Sequence[str]) -> dict[str, Node]:
    """The formulas by name, each written out in `constants`, known quantities and columns.

    Before a search only the form of its constants' names is known.
    """
    if len(options.derive) > MAX_DERIVED:
        raise InputError(f"--derive is given {len(options.derive):,} times, where {MAX_DERIVED} are allowed. Use fewer")
    formulas: dict[str, Node] = {}
    names = [*constants, *dataset.known, *dataset.values, *(column.symbol for column in table.columns)]
    for text in options.derive:
        match = re.fullmatch(r"\s*(\w+)\s*=(.+)", text, re.DOTALL)
        if match is None or not match[1].isidentifier():
            raise InputError(f'cannot read --derive "{text[:80]}". Write it like "k=P/(4*pi*H*a)"')
        if match[1] in (*constants, *dataset.known, *formulas):
            raise InputError(f'--derive: the name "{match[1]}" is taken. Use another')
        formula = substitute(parse(match[2], parse_macros(options.define), [*names, *formulas]), formulas)
        check_written(formula, f'--derive "{match[1]}"')
        for name in symbols(formula):
            if name not in names and (options.model or not re.fullmatch(r"c\d+", name)):
                choices = listed([*constants, *([] if options.model else ["c1", "c2", "..."])])
                raise InputError(
                    f'--derive "{match[1]}" uses "{name}", which is no constant, column or known quantity.'
                    f"{suggestion(name, names)} The constants are: {choices}. State another with --known"
                )
        if longest_lag(formula):
            raise InputError(f'--derive "{match[1]}" has a lag, but it takes only the means of columns. Remove it')
        formulas[match[1]] = formula
    return formulas


def _means_of(formulas: Mapping[str, Node], dataset: Dataset, table: Table, rows: Indices) -> dict[str, Known]:
    """The means over `rows` of the columns that the `formulas` name."""
    means = {}
    for name in {name for formula in formulas.values() for name in symbols(formula)}:
        if name in dataset.values:
            means[name] = Known(value=dataset.values[name][rows].mean(), unit=dataset.units.get(name))
        elif column := next((column for column in table.columns if column.symbol == name), None):
            values = table.checked(column)[dataset.table_rows[rows]]
            if not np.isfinite(values).any():
                raise InputError(f'--derive uses "{name}", which has no number in the fitted rows. Use --known')
            means[name] = Known(value=float(np.nanmean(values)), unit=table.unit_of(column))
    return means


def derive_for(
    law: Law,
    estimates: Sequence[Estimates],
    formulas: Mapping[str, Node],
    dataset: Dataset,
    table: Table,
    rows: Indices,
    warnings: list[str],
) -> tuple[Law, list[Constant]]:
    """The quantities, from the first of the `estimates` that has their constants, and the means over `rows`.

    Those that need a group's own constants go to each group of the `law` instead, with the group's own means.
    """
    own = {name: formula for name, formula in formulas.items() if set(symbols(formula)) & set(law.own_names())}
    failures: list[str] = []
    groups = dict(law.groups)
    for code, name in enumerate(groups if own else ()):
        members = rows[dataset.per.codes[rows] == code] if dataset.per else rows
        known = dataset.known | _means_of(own, dataset, table, members)
        derived = _derive(own, [Estimates.of(law.of_group(name))], known, failures)
        groups[name] = groups[name].model_copy(update={"derived": derived})
    warnings += dict.fromkeys(failures)
    common = {name: formula for name, formula in formulas.items() if name not in own}
    known = dataset.known | _means_of(common, dataset, table, rows)
    return law.model_copy(update={"groups": groups}), _derive(common, estimates, known, warnings)


def _derive(
    formulas: Mapping[str, Node], laws: Sequence[Estimates], known: Mapping[str, Known], warnings: list[str]
) -> list[Constant]:
    """Each quantity, from the first of the `laws` that has all its constants. One that fails is only a warning."""
    derived = []
    for name, formula in formulas.items():
        try:
            derived.append(_derived(name, formula, laws, known))
        except InputError as error:
            warnings.append(f'--derive "{name}" was left out: {error}')
    return derived


@np.errstate(all="ignore")
def _derived(name: str, formula: Node, laws: Sequence[Estimates], known: Mapping[str, Known]) -> Constant:
    needed = set(symbols(formula)) - set(known)
    law = next((law for law in laws if needed <= {constant.name for constant in law.constants}), None)
    if law is None:
        have = " and, in the reference, ".join(listed(constant.name for constant in law.constants) for law in laws)
        raise InputError(f"no one law has {listed(sorted(needed))}. The constants are {have}")
    names = [constant.name for constant in law.constants]
    units = {key: stated.unit for key, stated in known.items()}
    units |= {constant.name: constant.unit for constant in law.constants}
    converted, unit = convert_derived(formula, {key: units[key] for key in symbols(formula)})
    given = {key: stated.value for key, stated in known.items()}

    def quantity(values: Array, raised: str = "") -> Array:
        moved = {raised: given[raised] + known[raised].stderr} if raised else {}
        return evaluate(converted, given | moved | dict(zip(names, values, strict=True)))[None]

    values = np.array([constant.value for constant in law.constants])
    (value,), (gradient,) = by_differences(quantity)(values)
    if not math.isfinite(value):
        raise InputError("it is undefined at the fitted values")
    # A jump's place has a standard error, but no part in the covariance.
    stderr = np.array([math.inf if constant.stderr is None else constant.stderr for constant in law.constants])
    apart = (np.diag(law.covariance) == 0) | np.isinf(stderr)
    parts = [math.sqrt(abs(gradient @ law.covariance @ gradient)), *(gradient * stderr)[apart & (gradient != 0)]]
    parts += [
        quantity(values + law.shifts.get(key, np.zeros(len(values)))[: len(values)], key)[0] - value
        for key in known
        if known[key].stderr
    ]
    return constant_of(name, float(value), Interval.around(float(value), math.hypot(*parts), law.dof), unit)
