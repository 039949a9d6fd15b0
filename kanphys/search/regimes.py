"""The search for regimes: find a change point, search each side of it alone, and join the laws with `Heaviside`."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, pairwise

import numpy as np

from kanphys.arrays import Array
from kanphys.formula.evaluate import evaluate
from kanphys.formula.tree import symbols, walk
from kanphys.search.gp.archive import Archive
from kanphys.search.jumps import (
    RESOLUTION,
    WAYS_TO_JOIN,
    as_kinks,
    best_split,
    cliffs,
    joined,
    jumps_of,
    kinks,
    ramps,
    relocated,
    steps_of,
    uses,
    with_jumps,
)
from kanphys.search.language import Jump, Language
from kanphys.search.outcome import Samples
from kanphys.search.printing import to_node
from kanphys.search.space import Space, space_for
from kanphys.search.sums import Factor, Sum, Term

# A trial takes two short searches.
MAX_JUMPS, MAX_TRIALS = 3, 5
FEWEST_ROWS = 3
# A regime is level if this share of its rows have one value. The others are then its neighbour's.
LEVEL_SHARE = 0.9
# A split is tried if its two planes' error is within this factor of the best formula's.
SPLIT_SLACK = 1.5
# The functions that can climb a step between two rows.
RAMPS = ("Max", "Min", "Abs", "tanh", "erf", "erfc", "atan")


@dataclass
class Regimes:
    """Gives the `archive` formulas with jumps. `solve` proposes a few laws for one regime's space.

    The last of those is a textbook form, and `textbook` holds the formulas that join such forms. `networks` gives the
    predictions of ever closer smooth models.
    """

    archive: Archive
    solve: Callable[[Space], list[Sum]]
    networks: Callable[[], Iterable[Array]]
    stop: Callable[[], object]
    textbook: list[Sum] = field(default_factory=list)
    _tried: list[Jump] = field(default_factory=list)

    def may_jump(self) -> bool:
        """Even an exact formula may stand for a jump: by leaving rows out, or by a ramp between two of them."""
        archive = self.archive
        has_ramp = any(node.op in RAMPS for node in walk(archive.formula(archive.best())))
        return not archive.is_solved or bool(archive.left_out.any()) or has_ramp

    def seek(self, smooth: Sequence[Array], is_stuck: bool = False) -> bool:
        """Try the highest cliffs, one after another. Whether any new jump is used; if none is, all are dropped.

        One stair of several may not pay until the others are there. `smooth` are other models' predictions. A search
        that `is_stuck` also tries one split that shows no cliff.
        """
        archive = self.archive
        archive.collect()
        known, models, plainest = len(jumps_of(archive.space.language)), list(smooth), []
        while (
            archive.space.language.jumps
            and len(jumps_of(archive.space.language)) < MAX_JUMPS
            and len(self._tried) < MAX_TRIALS
            and self.may_jump()
            and not self.stop()
            and (jump := self._highest_cliff(models) or (self._best_split() if is_stuck else None))
        ):
            self._tried.append(jump)
            is_stuck = False
            if piecewise := self._try(jump):
                plainest.append(piecewise)
                models = [evaluate(to_node(piecewise, archive.space.language), archive.space.samples.inputs)]
        self._relocate()
        language, jumps = archive.space.language, jumps_of(archive.space.language)
        leaders = [archive.terms(member) for member in (archive.best(), archive.closest())]
        used = [place + 1 for place, jump in enumerate(jumps) if any(uses(terms, jump, language) for terms in leaders)]
        if (count := max([known, *used])) < len(jumps):
            self._reopen(with_jumps(language, jumps[:count]))
        self.textbook += plainest[: count - known]
        return count > known

    def _highest_cliff(self, models: Sequence[Array]) -> Jump | None:
        """A good formula may imitate a jump and hide it, so the residuals of cruder `models` are scanned too."""
        archive, space, front = self.archive, self.archive.space, self.archive.population.front()
        members = [archive.best(), *([] if jumps_of(space.language) else [front[len(front) // 3]])]
        predictions = [*(evaluate(archive.formula(member), space.samples.inputs) for member in members), *models]
        found = [cliff for predicted in predictions for cliff in cliffs(space.columns, archive.residuals(predicted))]
        found = [cliff for cliff in found if self._is_new(cliff.jump)]
        highest = (
            cliff.jump
            for cliff in sorted(found, key=lambda cliff: -cliff.height)
            if not any(cliff.is_smooth_in(space.columns, archive.residuals(smooth)) for smooth in self.networks())
        )
        closest = archive.formula(archive.closest())
        imitated = ramps(partial(evaluate, closest), space.samples.inputs, symbols(closest))
        return next(filter(self._is_new, chain(self._kinks(), imitated, highest)), None)

    def _kinks(self) -> Iterator[Jump]:
        """In a law of one input: the sharpest kink between any two of the jumps so far."""
        space = self.archive.space
        if len(space.columns) == 1 and self.archive.is_imitation:
            ((name, column),) = space.columns.items()
            regimes = np.digitize(column, sorted(jump.threshold for jump in self._tried))
            for rows in (regimes == regime for regime in np.unique(regimes)):
                yield from kinks(name, column[rows], space.samples.target[rows]) if np.ptp(column[rows]) else ()

    def _best_split(self) -> Jump | None:
        archive, samples = self.archive, self.archive.space.samples
        if not archive.has_pattern() or not (split := best_split(archive.space.columns, samples.target)):
            return None
        best = evaluate(archive.formula(archive.best()), samples.inputs)
        ours, theirs = (min(archive.misfits(predicted).values()) for predicted in (best, split[1]))
        return split[0] if theirs < ours + math.log(SPLIT_SLACK) and self._is_new(split[0]) else None

    def _is_new(self, jump: Jump) -> bool:
        known = [*self._tried, *jumps_of(self.archive.space.language)]
        return not any(jump.is_near(other, self.archive.space.samples.inputs) for other in known)

    def _try(self, jump: Jump) -> Sum | None:
        """Add `jump` to the language, and admit the formulas that it leads to. Returns the plainest of them."""
        archive, space = self.archive, self.archive.space
        language = with_jumps(space.language, [*jumps_of(space.language), jump])
        formulas = self._piecewise(jump.name, language)
        if not any(formulas):
            return None
        # The laws on either side place the jump better than the scan did.
        language = relocated(formulas[0], language, space.samples, archive.knee)
        if not (moved := jumps_of(language)[-1]).is_near(jump, space.samples.inputs):
            formulas = self._piecewise(jump.name, language) or formulas
        plainest = formulas[-WAYS_TO_JOIN]
        best = archive.terms(archive.best())
        raised = (*best, Term(1e-3 * float(np.std(space.samples.target))))
        formulas += joined([[best, ()], [best, (), raised]], [steps_of(moved, language)])
        self._reopen(language)
        for terms in filter(None, formulas):
            archive.learn_noise(to_node(terms, language))
        for looseness in (-1, 1):
            archive.admit(formulas, looseness)
        archive.collect()
        archive.rewrite(archive.ranking()[:2])
        archive.collect()
        self._relocate()
        return plainest or best

    def _piecewise(self, name: str, language: Language) -> list[Sum]:
        """Formulas with a law of its own between any two jumps of the input `name`."""
        space = self.archive.space
        cuts = sorted((jump for jump in jumps_of(language) if jump.name == name), key=lambda jump: jump.threshold)
        column, ends = space.samples.inputs[name], [-math.inf, *(cut.threshold for cut in cuts), math.inf]
        regimes = [space.samples.at(np.flatnonzero((low < column) & (column < high))) for low, high in pairwise(ends)]
        if min(len(regime.target) for regime in regimes) < FEWEST_ROWS:
            return []
        laws: list[list[Sum]] = []
        for regime in regimes:
            if np.mean(regime.target == (level := float(np.median(regime.target)))) > LEVEL_SHARE:
                laws.append([(Term(level),) if level else ()])
            else:
                laws.append(self.solve(space_for(regime, with_jumps(language, []), space.focus)))
        steps = [steps_of(cut, language) for cut in cuts]
        return [*self._continued(laws[0][0], regimes, [above for _, above in steps], language), *joined(laws, steps)]

    def _continued(self, law: Sum, regimes: list[Samples], steps: list[Factor], language: Language) -> Iterator[Sum]:
        """An exact `law` of the first regime with what each later one adds to it, which may be a mere kink."""
        smooth, focus = with_jumps(language, []), self.archive.space.focus
        for before, regime, step in zip(regimes, regimes[1:], steps, strict=False):
            left_over = [
                part.target - evaluate(to_node(law or (Term(0.0),), language), part.inputs) for part in (before, regime)
            ]
            is_exact = np.abs(left_over[0]).max() <= RESOLUTION * np.abs(regime.target).max()
            if not (is_exact and np.isfinite(left_over[1]).all() and np.ptp(left_over[1])):
                return
            change = self.solve(space_for(replace(regime, target=left_over[1]), smooth, focus))[0]
            law = (*law, *(Term(term.coefficient, (*term.factors, step)) for term in change))
        yield law
        yield from as_kinks(law, language)

    def _relocate(self) -> None:
        archive, space = self.archive, self.archive.space
        language = relocated(archive.terms(archive.closest()), space.language, space.samples, archive.knee)
        if language != space.language:
            self._reopen(language)

    def _reopen(self, language: Language) -> None:
        space = self.archive.space
        self.archive.reopen(space_for(space.samples, language, space.focus, space.hints))
        self.archive.collect()
