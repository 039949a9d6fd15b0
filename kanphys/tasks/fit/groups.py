"""`--per`: one form for all groups, each with its own constants but for those that the data let them share."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kanphys.arrays import Array, Indices, Mask
from kanphys.dynamics.series import SeriesLaw
from kanphys.errors import InputError
from kanphys.estimate.candidate import Candidate, Interval, estimate
from kanphys.estimate.constants import Constants, fit_constants
from kanphys.estimate.model import Proposal
from kanphys.estimate.multistart import Bounds, bounds_of
from kanphys.estimate.neighbours import even_sample
from kanphys.estimate.rounding import shortest
from kanphys.estimate.select import select
from kanphys.formula.constant_units import parameter_units
from kanphys.formula.evaluate import evaluate
from kanphys.formula.tree import Node, complexity, constant, rewrite, symbol, symbols, walk
from kanphys.search.outcome import Proposed
from kanphys.tables.groupings import Grouping
from kanphys.tasks.fit.choice import Entry
from kanphys.tasks.fit.law import Group
from kanphys.tasks.fit.regression import Regression, some_of, with_features_expanded
from kanphys.tasks.fit.scoring import Scored, between_rows, constant_of, scored_fit, template_of, with_names
from kanphys.tasks.fit.trend_lines import trend_lines
from kanphys.tasks.fit.written import Written

# Forms are compared on so many of the groups, and so many of their rows.
COMPARED_GROUPS, COMPARED_ROWS = 12, 1500
# Groups share a constant unless chance would part their values so far less often than this.
HOMOGENEITY = 0.01
# The most numbers that the Jacobian of all groups may hold: rows times constants.
MAX_CELLS = 30_000_000
# A jump is tried at so many places in each round.
JUMP_TRIALS = 16


@dataclass(frozen=True)
class GroupedLaw:
    """A `formula` with named constants, and their `values` as (groups, constants). The `shared` ones are equal."""

    formula: Node
    values: Array
    shared: Mask

    @property
    def places(self) -> Indices:
        """Where each of the values is among the parameters: first the shared ones, then each group's own."""
        places, count = np.zeros(self.values.shape, int), int(self.shared.sum())
        places[:, self.shared] = np.arange(count)
        places[:, ~self.shared] = count + np.arange(places[:, ~self.shared].size).reshape(len(places), -1)
        return places

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(node.name for node in walk(self.formula) if node.op == "constant"))

    def at(self, parameters: Array) -> "GroupedLaw":
        return replace(self, values=parameters[self.places])


def searched_groups(regression: Regression, per: Grouping) -> Iterator[Indices]:
    """The training rows of the largest groups, on which forms are sought."""
    train = regression.dataset.train
    for code in np.argsort(-np.bincount(per.codes[train]), kind="stable"):
        if np.ptp(regression.measured[rows := train[per.codes[train] == code]]):
            yield rows


def choose_form(proposed: Sequence[Proposed], regression: Regression, per: Grouping, seed: int) -> list[Entry]:
    """The chosen form, and after it the others on the Pareto front."""
    train = regression.dataset.train
    rows = train[np.isin(per.codes[train], some_of(np.arange(len(per.names)), COMPARED_GROUPS, seed))]
    rows = some_of(rows, COMPARED_ROWS, seed)
    codes = np.zeros_like(per.codes)
    codes[rows] = np.unique(per.codes[rows], return_inverse=True)[1]
    forms = [*proposed, *trend_lines(regression, rows, regression.dataset.inputs), Proposed(constant(1), 0.0)]
    costs = {_named(rewrite(form.formula, _with_fitted_exponent), regression): form.cost for form in reversed(forms)}
    fewest = np.median(np.bincount(codes[rows]))
    proposals = [
        replace(_proposal(_each_alone(formula, regression, rows, codes), regression, rows, codes), cost=cost)
        for formula, cost in costs.items()
        if len(Constants(formula).values) < max(fewest, 2)
    ]
    selection = select(proposals, regression.observations(rows), regression.treatment, steps=8)
    laws = [
        candidate.form.at(candidate.values)
        for candidate in (selection.choice, *(other for other in selection.front if other is not selection.choice))
    ]
    return [Entry(SeriesLaw(Constants(law.formula).at(np.median(law.values, axis=0)))) for law in laws]


def fit_groups(
    entry: Entry, regression: Regression, per: Grouping, rows: Indices, bounds: Bounds, written: Written | None = None
) -> Scored:
    """The form of `entry` fitted to `rows`, starting from its own constants."""
    law = _each_alone(_named(entry.law.formula, regression), regression, rows, per.codes)
    if law.values.size * len(rows) > MAX_CELLS:
        raise InputError(
            f"--per would fit {law.values.size:,} constants to {len(rows):,} rows, and their product may be at most "
            f"{MAX_CELLS:,}. Use fewer groups, or --resample"
        )

    def fit(law: GroupedLaw) -> Candidate[GroupedLaw]:
        low, high = np.zeros((2, law.places.max(initial=-1) + 1))
        low[law.places], high[law.places] = bounds_of(law.names, bounds)
        proposal = replace(_proposal(law, regression, rows, per.codes), bounds=(low, high))
        return estimate(proposal, regression.observations(rows), regression.treatment, steps=20)

    found = fit(law)
    while (index := _most_alike(found)) is not None:
        law = found.form.at(found.values)
        law.values[:, index] = np.median(law.values[:, index])
        found = fit(replace(law, shared=law.shared | (np.arange(len(law.shared)) == index)))
    return _scored(found, regression, per, rows, written)


def _with_fitted_exponent(node: Node) -> Node:
    """A fraction such as 2/3 suited the few groups that were searched. All groups together may well refute it."""
    if node.op != "pow" or symbols(node.args[1]) or not (exponent := float(evaluate(node.args[1], {}))) % 0.5:
        return node
    return node.args[0] ** constant(exponent)


def _named(formula: Node, regression: Regression) -> Node:
    return with_names(with_features_expanded(formula, regression.dataset.features), regression.dataset)


def _each_alone(formula: Node, regression: Regression, rows: Indices, codes: Indices) -> GroupedLaw:
    """Each group fitted on its own, from the formula's constants and again from the groups' typical ones."""
    fitted, values = Constants(formula), regression.dataset.values
    groups = [rows[codes[rows] == code] for code in range(codes[rows].max() + 1)]
    names = [node.name for node in walk(formula) if node.op == "constant"]
    steps = (node for node in walk(formula) if node.op == "Heaviside" and len(symbols(node)) == 1)
    jumps = {
        (list(dict.fromkeys(names)).index(part.name), symbols(step)[0])
        for step in steps
        for part in walk(step)
        if part.op == "constant"
    }

    def from_start(start: Array, members: Indices) -> tuple[float, list[float]]:
        columns = {"": np.zeros(len(members)), **{name: values[name][members] for name in symbols(formula)}}
        again = Constants(fit_constants(fitted.at(start), columns, regression.measured[members], steps=15))
        residuals = again.linearize(again.values, columns)[0] - regression.measured[members]
        return float(np.nan_to_num(residuals @ residuals, nan=np.inf)), again.values.tolist()

    def with_jump_placed(members: Indices) -> tuple[float, list[float]]:
        """A jump's place has no derivative, so it is tried between the rows, on ever finer grids."""
        best = from_start(fitted.values, members)
        for index, name in sorted(jumps):
            places = np.unique(values[name][members])
            places = (places[1:] + places[:-1]) / 2
            while len(places):
                tried = even_sample(len(places), JUMP_TRIALS)
                trials = [
                    from_start(np.where(np.arange(len(best[1])) == index, place, best[1]), members)
                    for place in places[tried]
                ]
                best, closest = min(best, *trials), tried[trials.index(min(trials))]
                stride = len(places) // len(tried)
                places = (
                    places[max(closest - stride - 1, 0) : closest + stride + 2]
                    if len(tried) < len(places)
                    else places[:0]
                )
        return best

    with np.errstate(all="ignore"):
        first = [with_jump_placed(members) for members in groups]
        typical = np.median([found for _, found in first], axis=0)
        best = [min(found, from_start(typical, members))[1] for found, members in zip(first, groups, strict=True)]
    return GroupedLaw(formula, np.array(best), np.zeros(len(typical), bool))


def _proposal(law: GroupedLaw, regression: Regression, rows: Indices, codes: Indices) -> Proposal[GroupedLaw]:
    # Each constant is a column of its groups' values, plus a 0 that gives the derivative by it.
    nudged = Constants(
        rewrite(
            law.formula, lambda node: symbol(node.name) + replace(node, value=0.0) if node.op == "constant" else node
        )
    )
    columns = {
        "": np.zeros(len(rows)),
        **{name: regression.dataset.values[name][rows] for name in symbols(law.formula)},
    }
    places, start = law.places[codes[rows]], np.zeros(law.places.max(initial=-1) + 1)
    start[law.places] = law.values

    def model(parameters: Array) -> tuple[Array, Array]:
        predicted, derivatives = nudged.linearize(
            nudged.values, columns | dict(zip(law.names, parameters[places].T, strict=True))
        )
        jacobian = np.zeros((len(rows), len(parameters)))
        np.put_along_axis(jacobian, places, derivatives, axis=1)
        return predicted, jacobian

    # The first group's values say where the others lie, give or take their spread.
    widths = np.zeros(len(start))
    widths[law.places], widths[law.places[0]] = np.ptp(law.values, axis=0), law.values[0]
    return Proposal(law, model, start, 0.0, complexity(law.formula), tuple(symbols(law.formula)), widths=widths)


def _most_alike(found: Candidate[GroupedLaw]) -> int | None:
    """The constant whose values differ least between the groups, if they differ no more than by chance.

    This is Cochran's test of homogeneity (Biometrics 10, 1954).
    """
    from scipy.special import fdtrc

    law, chances = found.form, {}
    for index in np.flatnonzero(~law.shared):
        values, weights = (
            found.values[law.places[:, index]],
            np.maximum(found.stderr, 1e-7 * np.abs(found.values) + 1e-150)[law.places[:, index]] ** -2.0,
        )
        if (count := np.count_nonzero(weights)) > 1 and found.dof:
            scatter = weights @ (values - np.average(values, weights=weights)) ** 2
            chances[int(index)] = fdtrc(count - 1, found.dof, scatter / (count - 1))
    best = max(chances, key=chances.__getitem__, default=None)
    return best if best is not None and chances[best] > HOMOGENEITY else None


def _scored(
    found: Candidate[GroupedLaw], regression: Regression, per: Grouping, rows: Indices, written: Written | None
) -> Scored:
    dataset, law = regression.dataset, found.form.at(shortest(found))
    own = [name for name, is_shared in zip(law.names, law.shared, strict=True) if not is_shared]

    def units_at(values: Array) -> Mapping[str, str | None]:
        """A constant's unit may hold an exponent that is the group's own."""
        named = dict(zip(law.names, values.tolist(), strict=True))
        return (written and written.units_of(Constants(law.formula).at(values), dataset)) or parameter_units(
            template_of(law.formula), named, dataset.units, dataset.units.get(dataset.target)
        )

    everywhere = _proposal(law, regression, np.arange(dataset.rows), per.codes)
    formula = rewrite(
        Constants(law.formula).at(law.values[0]),
        lambda node: symbol(node.name) if node.op == "constant" and node.name in own else node,
    )
    scored = scored_fit(
        SeriesLaw(formula),
        found,
        regression,
        rows,
        rows[:0],
        everywhere.model(everywhere.start)[0],
        np.ones(dataset.rows, bool),
        Entry(SeriesLaw(formula), units=units_at(law.values[0])),
    )
    noise, factors, sizes = scored.law.noise, found.scatter.factors, np.bincount(per.codes[rows])

    def group(code: int) -> Group:
        values, places = law.values[code], law.places[code]
        dof = found.dof if factors is None else float(max(sizes[code] - len(own), 1))

        def interval(place: int, value: float) -> Interval:
            is_jump = not found.jacobian[:, place].any()
            return between_rows(found, place, value) if is_jump else Interval.around(value, found.stderr[place], dof)

        units, triples = units_at(values), zip(law.names, values.tolist(), places, strict=True)
        return Group(
            constants=[
                constant_of(name, value, interval(place, value), units[name])
                for name, value, place in triples
                if name in own
            ],
            covariance=found.covariance[np.ix_(places, places)].tolist(),
            noise=noise and noise.times(1.0 if factors is None else float(factors[code])),
            dof=dof,
        )

    groups = {name: group(code) for code, name in enumerate(per.names)}
    return replace(scored, law=scored.law.model_copy(update={"groups": groups if own else {}}))
