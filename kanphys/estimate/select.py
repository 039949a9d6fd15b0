"""The choice among candidates by minimum description length, its rivals, and the Pareto front.

A description holds the model's structure, each parameter to the precision that the data give it, and the residuals
(Bartlett, Desmond and Ferreira, Exhaustive Symbolic Regression, 2023). Lengths are in nats.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Generic

import numpy as np

from kanphys.estimate.candidate import Candidate, Treatment, estimate, estimate_like
from kanphys.estimate.model import Form, Observations, Proposal
from kanphys.estimate.neighbours import FEWEST_EFFECTIVE_ROWS, effective_sample_size
from kanphys.estimate.noise import MAX_OUTLIER_SHARE, RESOLUTION

# Below this share of a row's magnitude an error is a solver's or a logger's rounding, which counts as few rows.
ROUNDING, ROUNDING_ROWS = 1e-4, 12.0
# A drift that takes up a misfit explains nothing, so however slow it is, its size counts on so many rows.
DRIFT_ROWS = 10.0
# Every log has a fine structure that will not come again. Under a drift, errors below this share of the spread count
# on no more rows than that, unless one model's are smaller than the other's by more than this ratio.
DRIFT_FLOOR, FINE_RATIO = 0.1, 4.0
# Any model of an input misses something at each of its settings. That is a specimen's own offset, and no fault of the
# model, only if it is this share of all that the model misses, and that is at most this share of the spread.
SETTING_SHARE, SETTING_ERROR = 0.9, 0.35
# An error above this share of the spread is coarse: the table has no short law, and any shape that lowers the error
# will do so on new rows too. However alike its neighbours are, each row then counts in full.
COARSE_ERROR = 0.2
# Fewer nats than these are not worth a look at the rows' dependence, and not worth a refit.
NEGLIGIBLE, NEGLIGIBLE_GAIN = 0.5, 0.02
# So many of the most promising proposals have their own noise inferred. The best sets it for all, at most so often.
LEADERS, ROUNDS = 4, 4
# A rival fits at most so much worse than the choice, and has at most so much longer a description.
RIVAL_MISFIT, RIVAL_LENGTH, MAX_RIVALS = 4.0, 9.0, 4
# Costs of structure are rough guesses, so the weights take a difference in length at this share of its face value.
CONFIDENCE = 0.5
# A larger model is on the front if its error is below this share of every smaller one's.
FRONT_GAIN = 0.995


@dataclass(frozen=True)
class Selection(Generic[Form]):
    """The `choice`, and the `rivals` that the data cannot tell from it, each with its share of the weight.

    The `front` grows in size and accuracy, and holds the choice. `ranking` has all, the shortest description first.
    """

    choice: Candidate[Form]
    rivals: list[tuple[Candidate[Form], float]]
    front: list[Candidate[Form]]
    ranking: list[tuple[Candidate[Form], float]]


def select(
    proposals: Sequence[Proposal[Form]], observations: Observations, treatment: Treatment = "infer", steps: int = 20
) -> Selection[Form]:
    """Fit the `proposals`, which should start near their optimum, and choose. At least one must be defined.

    They are compared under one noise: that of the best of them.
    """
    promising = sorted(proposals, key=lambda proposal: _rough_length(proposal, observations))[:LEADERS]
    drafts = [estimate(proposal, observations, treatment, steps=0) for proposal in promising]
    leader = min((draft for draft in drafts if draft.is_defined), key=_length_under_own_noise).proposal
    beaten = []
    for _ in range(ROUNDS):
        reference = estimate(leader, observations, treatment, steps)
        others = (reference if proposal is leader else estimate_like(proposal, reference, 0) for proposal in proposals)
        selection = choose([candidate for candidate in others if candidate.is_defined], reference)
        if steps:
            selection = choose(list(_refitted(selection, reference, steps)), reference)
        if selection.choice is reference:
            return selection
        beaten.append((description_length(reference, reference) - selection.ranking[0][1], reference, selection))
        leader = selection.choice.proposal
        if any(leader is earlier.proposal for _, earlier, _ in beaten):
            # Each wins under the other's noise. The one that lost by less under its own is taken, and those that beat
            # it count as its equals.
            _, reference, selection = min(beaten, key=lambda loss: loss[0])
            own = description_length(reference, reference)
            rest = [(other, max(length, own)) for other, length in selection.ranking if other is not reference]
            return _first_of([(reference, own), *rest], reference)
    return selection


def choose(candidates: Sequence[Candidate[Form]], reference: Candidate[Form]) -> Selection[Form]:
    """Choose among `candidates` that were fitted like the `reference`, whose residuals say what a row is worth."""
    lengths = ((candidate, description_length(candidate, reference)) for candidate in candidates)
    return _first_of(sorted(lengths, key=lambda pair: pair[1]), reference)


def _first_of(ranking: list[tuple[Candidate[Form], float]], reference: Candidate[Form]) -> Selection[Form]:
    choice, shortest = ranking[0]
    close = ranking[:1]
    for candidate, length in ranking[1:]:
        if not length < shortest + RIVAL_LENGTH or len(close) > MAX_RIVALS:
            break
        fits_as_well = _misfit(candidate, reference) < _misfit(choice, reference) + RIVAL_MISFIT
        if fits_as_well and not any(_is_same_function(candidate, other) for other, _ in close):
            close.append((candidate, length))
    odds = np.exp([CONFIDENCE * (shortest - length) for _, length in close])
    rivals = [(rival, float(share)) for (rival, _), share in zip(close[1:], odds[1:] / odds.sum(), strict=True)]
    return Selection(choice, rivals, pareto_front(choice, [candidate for candidate, _ in ranking]), ranking)


def description_length(candidate: Candidate[Form], reference: Candidate[Form]) -> float:
    """Of a `candidate` that was fitted like the `reference`, but for a constant that all such share."""
    rows = len(candidate.standardised)
    if not candidate.is_defined or (candidate.rank > 1 and rows < candidate.rank + 2):
        return math.inf
    # Without noise the data give every digit. A law's own constants are then round, which is for its cost to say.
    precision = _precision(candidate, _witness(reference)) if reference.relative_error > ROUNDING else 0.0
    return candidate.proposal.cost + precision + _misfit(candidate, reference)


def pareto_front(choice: Candidate[Form], candidates: Sequence[Candidate[Form]]) -> list[Candidate[Form]]:
    """The `choice`, and the `candidates` that beat every smaller one."""
    front, lowest = [], math.inf
    for candidate in sorted(candidates, key=lambda each: (each.proposal.size, each is not choice, each.misfit[0])):
        if candidate is choice or candidate.misfit[0] < FRONT_GAIN * lowest:
            front.append(candidate)
            lowest = min(lowest, candidate.misfit[0])
    return front


def _refitted(selection: Selection[Form], reference: Candidate[Form], steps: int) -> Iterator[Candidate[Form]]:
    """All candidates, with those fitted anew that a step of Gauss-Newton promises to bring forward."""
    shortest, rows = selection.ranking[0][1], len(reference.standardised)
    for candidate, length in selection.ranking:
        gain = -rows * math.log(max(candidate.attainable, 1e-150))
        matters = length - gain < shortest + RIVAL_LENGTH or any(candidate is member for member in selection.front)
        is_refitted = candidate is not reference and gain > NEGLIGIBLE_GAIN and matters
        yield estimate_like(candidate.proposal, reference, steps) if is_refitted else candidate


def _rough_length(proposal: Proposal[Form], observations: Observations) -> float:
    """Under a constant or a relative noise with Laplace's tails, whichever suits it, and without the worst rows."""
    with np.errstate(all="ignore"):
        errors, sizes = np.abs(observations.measured - proposal.model(proposal.start)[0]), np.abs(observations.measured)
        if not np.isfinite(errors).all():
            return math.inf
        errors = np.maximum(errors, RESOLUTION * observations.magnitude)
        shapes = np.array([np.ones(len(sizes)), np.maximum(sizes, 1e-3 * observations.magnitude)])
        bulk = np.sort(errors / shapes)[:, : math.ceil((1 - MAX_OUTLIER_SHARE) * len(sizes))]
        misfit = np.min(len(sizes) * np.log(bulk.mean(axis=1)) + np.log(shapes).sum(axis=1))
    is_determined = len(sizes) >= len(proposal.start) + 2 or len(proposal.start) < 2
    return proposal.cost + (float(misfit) if is_determined else 1e300)


def _length_under_own_noise(candidate: Candidate[Form]) -> float:
    if len(candidate.observations) < len(candidate.values) + 2:
        return math.inf
    return candidate.proposal.cost + _precision(candidate, 1.0) + candidate.scatter.misfit


def _witness(reference: Candidate[Form]) -> float:
    """The effective sample size as a share of the rows. A misfit that neighbours share is one witness, not many."""
    rows = len(reference.standardised)
    effective = effective_sample_size(rows, reference.scatter.pattern)
    if 10 * RESOLUTION < reference.relative_error < ROUNDING:
        effective = ROUNDING_ROWS
    elif reference.relative_error > COARSE_ERROR and not reference.observations.is_series:
        effective = rows
    return min((effective + reference.rank) / rows, 1.0)


def _misfit(candidate: Candidate[Form], reference: Candidate[Form]) -> float:
    """The negative log-likelihood, less the reference's.

    Where rows may depend on each other it is that of the whitened residuals, within bounds that the residuals' plain
    size sets. Else a model could win by explaining a little of the fast noise, and leave the whole law to the drift.
    """
    rows, observations, found = len(reference.standardised), reference.observations, reference.dependence
    plain = _independent_misfit(candidate) - _independent_misfit(reference)
    most, least = _witness(reference) * plain, min(DRIFT_ROWS / rows, _witness(reference)) * plain
    if found.memory and not observations.trusts_detail:
        floor = np.mean((DRIFT_FLOOR * observations.magnitude / reference.scatter.scale) ** 2)
        coarse = rows / 2 * math.log((candidate.misfit[0] ** 2 + floor) / (reference.misfit[0] ** 2 + floor))
        beyond = math.copysign(max(abs(plain) - rows * math.log(FINE_RATIO), 0.0), plain)
        most = min(most, least + _witness(reference) * max(coarse, beyond, key=abs), key=abs)
    if abs(most - least) < NEGLIGIBLE or not (found.shared or observations.is_series or observations.groupings):
        return most
    worse, error = (candidate.dependence, candidate.relative_error) if plain > 0 else (found, reference.relative_error)
    better, whitened = found if plain > 0 else candidate.dependence, plain - candidate.dependence.gain + found.gain
    # Offsets that are all the better one leaves blur how much closer it is within the groups.
    is_blurred = better.group and better.shared > SETTING_SHARE and whitened * plain > 0
    within = min(FEWEST_EFFECTIVE_ROWS / rows, 1.0) * whitened if is_blurred else 0.0
    if worse.group in observations.inputs and (worse.shared < SETTING_SHARE or error > SETTING_ERROR):
        return max(most, within, key=abs)
    if worse.group:
        # What the worse one misses is mostly one offset for each group, so the groups are the witnesses.
        witnesses = observations.groupings[worse.group].max() + 1 + rows * (1 - worse.shared) ** 2
        most = min(most, max(least, witnesses / rows * plain, key=abs), key=abs)
    return max(sorted((least, whitened, most))[1], within, key=abs)


def _independent_misfit(candidate: Candidate[Form]) -> float:
    (size, misfit), noise = candidate.misfit, candidate.scatter.noise
    if noise.kind == "stated" and (ratio := size * noise.excess) < 1:
        # No model earns anything by beating the stated noise, beyond its smaller χ².
        misfit += len(candidate.standardised) * ((ratio**2 - 1) / 2 - math.log(ratio))
    return misfit


def _precision(candidate: Candidate[Form], witness: float) -> float:
    """The nats of the parameters' digits. Large terms that cancel need many."""
    rows, scatter = len(candidate.standardised), candidate.scatter
    size = candidate.misfit[0] * math.sqrt(rows / max(rows - len(candidate.values), 1))
    if scatter.noise.kind == "stated":
        size = max(size, 1 / scatter.noise.excess)
    widths = candidate.values if candidate.proposal.widths is None else candidate.proposal.widths
    with np.errstate(all="ignore"):
        effects = np.nan_to_num(candidate.jacobian * widths / scatter.scale[:, None], posinf=0, neginf=0)
        steps = np.linalg.norm(effects[~candidate.outliers], axis=0) / size * math.sqrt(witness / 12)
    return float(np.log1p(steps).sum())


def _is_same_function(one: Candidate[Form], other: Candidate[Form]) -> bool:
    """Two spellings of one function differ by far less than any two forms that were fitted to the same noise."""
    difference = np.linalg.norm(((one.predicted - other.predicted) / one.scatter.scale)[~one.outliers])
    return bool(difference < 0.02 * one.misfit[0] or np.allclose(one.predicted, other.predicted, 1e-7, 0))
