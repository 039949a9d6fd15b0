"""Sparse regression on the weak form of a rate, weighted by the covariance of its errors.

Against smooth test functions a rate becomes a weighted mean of the readings (Messenger and Bortz, 2021). Those
means' errors are correlated in a way that the equations themselves give (WENDy: Bortz, Messenger and Dukic, 2023).
Here the weak form is taken of what the best system so far leaves over, so that the quadrature only has to be right
about the difference between two systems.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy import linalg, sparse
from scipy.interpolate import BSpline

from kanphys.arrays import Array, Indices, Mask
from kanphys.dynamics.differential.library import Library
from kanphys.dynamics.differential.log import Log
from kanphys.dynamics.differential.shooting import (
    DISTURBANCE_COST,
    DISTURBANCE_LEVELS,
    UNDEFINED_SHARE,
    Course,
    Linearized,
)
from kanphys.dynamics.differential.subsets import Subset, best_subsets
from kanphys.dynamics.differential.terms import (
    REUSE_COST,
    TERM_COST,
    Form,
    Rate,
    Sums,
    Term,
    as_sums,
    form_of,
    is_long,
    is_plausible,
    terms_cost,
    unusual_factors,
    without_idle_differences,
)
from kanphys.estimate.least_squares import least_squares

# More test functions see faster changes. The time grows with the cube of their number, times that of the states.
TEST_FUNCTIONS, ALL_TEST_FUNCTIONS = 140, 600
# Nats for a constant's digits until its fit tells.
DIGITS_COST = 2.5
# The search is run on the cheapest terms alone too, where nothing exotic can lead it astray.
CHEAP_TERMS = (30, 200)
# So many forms of each size are fitted. Their shapes are refined if a first step brings it this near the best.
FORMS, PROMISE = 6, 12.0
# The kinds of shape that get a search of their own: those that add most to the cheapest terms.
FAMILIES = 20
# Errors are taken as at least this share of the variance that the noise accounts for.
LEAST_VARIANCE = 0.6


@dataclass(frozen=True)
class Draft:
    """A `rate`, its description `length` [nats] in the weak form, and the `disturbance` that it leaves."""

    rate: Rate
    length: float
    disturbance: float


def test_functions(log: Log, states: Array) -> sparse.csr_array:
    """Quadratic B-splines (functions, intervals) in each run, half of them placed where the states change."""
    change = np.abs((states[log.ends] - states[log.ends - 1]) / states.std(axis=0)).sum(axis=1)
    count = min(TEST_FUNCTIONS, ALL_TEST_FUNCTIONS // len(log.states))
    density = np.minimum(count * (change / change.sum() + 1 / len(change)) / 2, 0.6)
    blocks = []
    for part in np.split(density, np.flatnonzero(~log.linked)[1:]):
        places, pieces = (np.cumsum(part) - part / 2) / part.sum(), int(part.sum()) - 1
        knots = np.pad(np.linspace(0, 1, max(pieces, 1) + 1), 2, mode="edge")
        blocks.append(BSpline.design_matrix(places, knots, 2).T if pieces > 0 else np.ones((1, len(part))))
    return sparse.csr_array(sparse.block_diag(blocks))


def midpoints(log: Log, course: Course) -> dict[str, Array]:
    """The states and inputs in the middle of each interval."""
    middle = (course.states[log.ends] + course.states[log.ends - 1]) / 2
    return dict(zip(log.states, np.ascontiguousarray(middle.T), strict=True)) | log.inputs_at(0.5)


@dataclass(frozen=True)
class Regression:
    """One rate's weak form, turned so that its errors are independent whatever the disturbance.

    `rotation` @ `quadrature` takes a rate at the `variables` to the `target`. The errors' `variances` (levels, rows)
    are for each of the `disturbances`.
    """

    variables: Mapping[str, Array]
    quadrature: sparse.csr_array
    rotation: Array
    target: Array
    disturbances: Array
    variances: Array

    def misfit(self, squares: Array) -> Array:
        """The negative log-likelihood of a sum of whitened `squares`, whose scale is known only roughly."""
        variance = np.maximum(squares / len(self.target), LEAST_VARIANCE)
        return (len(self.target) * np.log(variance) + squares / variance) / 2

    def fitted(self, rate: Rate, known: Collection[Term], level: int, to_beat: float) -> Draft:
        """`rate` with its coefficients fitted, and its shapes refined at a `level` if it may then beat a length."""
        sums, weights = as_sums({"": rate}), self.variances[level] ** -0.5

        def errors(values: Array) -> Array:
            """The Jacobian, and the errors in the last column."""
            rates, jacobian = sums.system.at(values).linearize(self.variables, tuple(sums.system.constants))
            both = np.column_stack([jacobian[:, 0], rates])
            undefined = ~np.isfinite(both).all(axis=1)
            both[undefined] = 0.0 if undefined.mean() <= UNDEFINED_SHARE else np.nan
            both = self.rotation @ (self.quadrature @ both)
            both[:, -1] -= self.target
            return both

        def residuals(values: Array) -> tuple[Array, Array]:
            both = errors(values) * weights[:, None]
            return both[:, -1], both[:, :-1]

        with np.errstate(all="ignore"):
            draft = self._draft(sums, values := sums.system.values, errors(values), known)
            if len(values) == len(rate) or draft.length > to_beat + PROMISE:
                return draft
            values = least_squares(residuals, values, 10)
            return self._draft(sums, values, errors(values), known)

    def _draft(self, sums: Sums, values: Array, errors: Array, known: Collection[Term]) -> Draft:
        """The length is the one that a last step of Gauss and Newton would reach, at the likeliest disturbance."""
        joint, count = errors / np.sqrt(self.variances)[:, :, None], len(rate := sums.at(values)[""])
        if not (np.isfinite(np.sum(joint**2)) and is_plausible(rate)):
            return Draft(rate, math.inf, 0.0)
        factors = np.asarray(np.linalg.qr(joint, mode="r"))
        squares = factors[:, -1, -1] ** 2
        lengths = self.misfit(squares) + np.log(self.variances).sum(axis=1) / 2
        best = int(np.argmin(lengths := lengths + DISTURBANCE_COST * (self.disturbances > 0)))
        # Only the coefficients are sure to act linearly.
        factor, values = factors[best], values.copy()
        values[:count] -= np.linalg.lstsq(factor[:count, :count], factor[:count, -1], rcond=1e-300)[0]
        variance = max(squares[best] / len(errors), LEAST_VARIANCE)
        digits = np.log1p(np.abs(values * np.diag(factor)[:-1]) / math.sqrt(variance)).sum()
        length = lengths[best] + digits + terms_cost(rate, known)
        return Draft(sums.at(values)[""], length, self.disturbances[best] * variance)


def regressions(
    log: Log, course: Course, rates: Mapping[str, Rate], linear: Linearized, tests: sparse.csr_array
) -> list[Regression]:
    """The weak form of each state's rate, given the other `rates` but for their constants."""
    size, count, variables = len(log.states), tests.shape[0], midpoints(log, course)
    # What a rate adds in an interval reaches its end about half transformed. This takes that back.
    back = 2 * np.linalg.inv(linear.transitions + (1 + 1e-9) * np.eye(size))
    left = (tests @ np.einsum("kij,kj->ki", back, linear.defects)).T
    rows, shape = np.arange(len(log.ends)), (len(log.ends), len(log.times))
    places = np.tile(rows, 2), np.concatenate([log.ends, log.ends - 1])
    weights = np.concatenate([back, -back @ linear.transitions]) * course.sigma
    by_noise = sparse.block_array(
        [[tests @ sparse.csr_array((weights[:, i, j], places), shape) for j in range(size)] for i in range(size)]
    )
    quadrature = sparse.csr_array(tests * log.steps)
    noise, drift = (by_noise @ by_noise.T).toarray(), (quadrature @ tests.T).toarray()
    system = as_sums(rates).system
    values, jacobian = (np.nan_to_num(a, posinf=0, neginf=0) for a in system.linearize(variables, (*system.constants,)))
    found = []
    for state in range(size):
        own = np.arange(size * count) // count == state
        covariance = noise + np.kron(np.diag(course.disturbance * (np.arange(size) != state)), drift)
        target, variance = left[state] + quadrature @ values[:, state], covariance[own][:, own]
        if size > 1:
            others = np.vstack([quadrature @ jacobian[:, other] for other in range(size) if other != state])
            root = linalg.cholesky(covariance[~own][:, ~own], lower=True)
            both = np.column_stack([left.ravel()[~own], covariance[~own][:, own], others[:, others.any(axis=0)]])
            both = linalg.solve_triangular(root, both, lower=True)
            free = np.linalg.qr(both[:, count + 1 :])[0]
            both = both[:, : count + 1] - free @ (free.T @ both[:, : count + 1])
            target, variance = target - both[:, 1:].T @ both[:, 0], variance - both[:, 1:].T @ both[:, 1:]
        strengths, directions = linalg.eigh(variance, drift)
        levels = DISTURBANCE_LEVELS * course.sigma[state] ** 2 / np.median(log.steps)
        variances = levels[:, None] + np.maximum(strengths, 1e-12 * strengths[-1])
        found.append(Regression(variables, quadrature, directions.T, target @ directions, levels, variances))
    return found


def propose(
    regression: Regression, library: Library, integrals: Array, current: Draft, known: Collection[Term], most: int
) -> list[Draft]:
    """Rates of distinct forms and at `most` so many terms, the best first. `integrals` are the library's weak forms."""
    drafts: dict[Form, Draft] = {}
    tried: set[frozenset[Term]] = set()

    def enter(rate: Rate, level: int, to_beat: float | None = None) -> None:
        if frozenset(rate := without_idle_differences(rate)) not in tried or to_beat:
            tried.add(frozenset(rate))
            draft = regression.fitted(rate, known, level, to_beat or leader().length)
            if draft.length < drafts.setdefault(form_of(rate), draft).length:
                drafts[form_of(rate)] = draft

    def level_of(draft: Draft) -> int:
        return int(np.abs(regression.disturbances - draft.disturbance).argmin())

    def leader() -> Draft:
        return min(drafts.values(), key=lambda draft: draft.length)

    enter(current.rate, level_of(current), math.inf)
    turned = integrals @ regression.rotation.T
    undisturbed = _Search(regression, library, turned, known, 0)
    for rate in undisturbed.overall(current.rate, most):
        enter(rate, 0)
    if level := level_of(leader()):
        for rate in _Search(regression, library, turned, known, level).overall(current.rate, most):
            enter(rate, level)
    if is_long(leader().rate):
        rough = [regression.fitted(rate, known, 0, -math.inf) for rate in undisturbed.by_family()]
        for size in (1, 2, 3):
            for draft in sorted((d for d in rough if len(d.rate) == size), key=lambda d: d.length)[:FORMS]:
                enter(draft.rate, 0, math.inf)
    # A term may only have made up for a shape that was off the grid.
    pruned = None
    while pruned is not (best := leader()):
        pruned = best
        for term in best.rate:
            enter({other: value for other, value in best.rate.items() if other != term}, level_of(best))
    return sorted((found for found in drafts.values() if found.length < math.inf), key=lambda found: found.length)


class _Search:
    """Subsets of the `library`, whose weak forms are `turned`, at a `level` of disturbance."""

    def __init__(self, regression: Regression, library: Library, turned: Array, known: Collection[Term], level: int):
        weights = regression.variances[level] ** -0.5
        self.lengths = np.maximum(np.linalg.norm(turned * weights, axis=1), 1e-300)
        self.columns, self.target = turned * weights / self.lengths[:, None], regression.target * weights
        self.library, self.known, self.misfit, self.holds = library, known, regression.misfit, library.holds()
        self.digits = DIGITS_COST * np.array([len(factor.shape) for factor in library.factors])
        self.savings = np.maximum([factor.cost - REUSE_COST for factor in library.factors], 0) + self.digits
        self.given = {library.factors.index(factor) for term in known for factor in term}

    @cached_property
    def costs(self) -> Array:
        """Of each term as a rate's first."""
        given = list(self.given)
        costs = self.library.costs + self.digits @ self.holds - self.savings[given] @ self.holds[given]
        for column in np.flatnonzero(self.holds[given].sum(axis=0) == self.holds.sum(axis=0)).tolist():
            if self.library.term(column) in self.known:
                costs[column] = min(costs[column], TERM_COST + REUSE_COST)
        return costs + DIGITS_COST

    def overall(self, current: Rate, most: int) -> list[Rate]:
        """The best few forms of each size, and the best among the cheapest terms."""
        scores: dict[Subset, float] = {}
        found: list[Subset] = []
        for chosen in self._pools(current):
            own = self._among(chosen, most, _ranked(scores)[:3])
            found += self._leaders(ranked := _ranked(own), [1] * (min(len(ranked[0]), 4) + 1))
            scores |= own
        ranked = _ranked(scores)
        return [self._rate(subset) for subset in (*self._leaders(ranked, [FORMS] * (len(ranked[0]) + 1) + [2]), *found)]

    def _pools(self, current: Rate) -> list[Indices]:
        """The cheapest terms; those and the ones with an unusual factor of the `current` rate, for each; and all."""
        order, few = np.argsort(self.costs, kind="stable"), CHEAP_TERMS[0]
        factors = [self.library.factors.index(factor) for factor in sorted(unusual_factors(current))]
        sharing = [np.union1d(order[:few], order[self.holds[factor, order]][:few]) for factor in factors[:3]]
        return [order[:few], *sharing, *(order[:count] for count in CHEAP_TERMS[1:] if count < len(order)), order]

    def by_family(self) -> list[Rate]:
        """Short rates with one kind of shape each. Off its grid, the right shape may lose to a sum of wrong ones."""
        families: dict[str, Mask] = {}
        for factor, holds in zip(self.library.factors, self.holds, strict=True):
            if factor.shape and holds.any():
                families[factor.form] = families.get(factor.form, holds) | holds
        shaped = np.where(np.append(self.digits, 0)[self.library.members] > 0, self.library.members, -1).max(axis=1)
        found, cheapest = [], np.argsort(self.costs, kind="stable")[: CHEAP_TERMS[0] // 2]
        basis = np.linalg.qr(self.columns[cheapest].T)[0]
        beside = self.columns - self.columns @ basis @ basis.T
        gains = (beside @ self.target) ** 2 / (np.sum(beside**2, axis=1) + 1e-9)
        # A shape may show only beside the plain terms that carry most of the rate.
        starts = [frozenset(start) for size in (1, 2) for start in combinations(cheapest[:4].tolist(), size)]
        for members in sorted(families.values(), key=lambda members: -gains[members].max())[:FAMILIES]:
            scores = self._among(np.union1d(cheapest, np.flatnonzero(members)), 3, starts)
            shapes = {subset: len({*shaped[list(subset)].tolist()} - {-1}) for subset in scores}
            found += self._leaders([subset for subset in _ranked(scores) if shapes[subset] == 1], [0, 1, 4, 2])
        return [self._rate(subset) for subset in found]

    def _leaders(self, ranked: list[Subset], counts: list[int]) -> list[Subset]:
        """The first subsets of distinct forms, as many of each size as `counts` say."""
        forms: list[dict[Form, Subset]] = [{} for _ in counts]
        for subset in ranked:
            if len(subset) < len(counts) and len(forms[len(subset)]) < counts[len(subset)]:
                forms[len(subset)].setdefault(form_of(map(self.library.term, subset)), subset)
        return [subset for alike in forms for subset in alike.values()]

    def _among(self, chosen: Indices, most: int, starts: list[Subset]) -> dict[Subset, float]:
        holds, costs = self.holds[:, chosen], self.costs[chosen]

        def prices(subset: Subset) -> tuple[float, Array]:
            added, price, seen = costs, 0.0, {*self.given, len(self.library.factors)}
            for column in sorted(subset):
                price += added[column]
                for member in set(self.library.members[chosen[column]].tolist()) - seen:
                    seen.add(member)
                    added = added - self.savings[member] * holds[member] if self.savings[member] else added
            return price, added

        most = min(most, len(self.target) // 3)
        places = {column: place for place, column in enumerate(chosen.tolist())}
        starts = [frozenset(map(places.__getitem__, subset)) for subset in starts if subset <= places.keys()]
        scores = best_subsets(self.columns[chosen], self.target, self.misfit, prices, most, starts)
        return {frozenset(chosen[list(subset)].tolist()): score for subset, score in scores.items()}

    def _rate(self, subset: Subset) -> Rate:
        chosen = sorted(subset)
        values = np.linalg.lstsq(self.columns[chosen].T, self.target)[0] / self.lengths[chosen]
        return dict(zip(map(self.library.term, chosen), values.tolist(), strict=True))


def _ranked(scores: Mapping[Subset, float]) -> list[Subset]:
    return sorted(scores, key=scores.__getitem__)
