"""Any formula over the rows of a table: static, with lagged inputs, or running free on its own past.

A law that is linear in its past is the recursion y(n) = Σ a(k) y(n − k) + f(n), which runs over all gaps at once.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from kanphys.arrays import Array, Indices, Mask
from kanphys.formula.evaluate import evaluate
from kanphys.formula.operators import OPERATORS
from kanphys.formula.tree import Node, degree, rewrite, symbol, symbols, walk
from kanphys.tables.time.timeline import history as history_of

# A run from the steady state has settled once this share of its first error is left.
SETTLED_SHARE = 0.01
# Finding the poles takes the cube of the order.
MAX_ROOTS = 200
# Beyond this many numbers the bands of a linear recursion would take too much memory, so it runs row by row.
MAX_BAND_SIZE = 30_000_000
# A linear law's coefficient is its change for so large a value that the other terms do not disturb its digits.
PROBE = 2.0**40


def run_law(
    formula: Node,
    target: str,
    values: Mapping[str, Array],
    follows: Mask,
    start: Sequence[float] = (),
    share: float = SETTLED_SHARE,
) -> tuple[Array, Mask]:
    """The law's value on each row, and the rows on which only a `share` of its start is left.

    The measured target is never read. `follows` marks the rows that come one step after the row before.
    At the first row and after a gap or a missing input, the law starts from the steady state for that row's
    inputs. With a `start`, the first run begins instead at the row of the longest lag, and `start` holds the
    target on the rows just before that.
    """
    inputs = {name: values[name] for name in symbols(formula) if name != target}
    lags = lags_of(formula)
    if not lags:
        return evaluate(formula, inputs) + np.zeros(len(follows)), np.ones(len(follows), dtype=bool)
    complete = np.logical_and.reduce([np.isfinite(column) for column in (np.zeros(len(follows)), *inputs.values())])
    history = history_of(follows & complete & np.roll(complete, 1))
    longest, order = max(steps for _, steps in lags), max((steps for name, steps in lags if name == target), default=0)
    with np.errstate(all="ignore"):
        step = _compiled(formula, target, inputs, history)
        if order == 0:
            return np.where(complete, step({}, slice(None)), np.nan), complete & (history >= longest)
        own = sorted(steps for name, steps in lags if name == target)
        started = len(start) == order and len(history) > longest and history[longest] == longest
        given = dict(zip(range(longest - order, longest), start, strict=True)) if started else {}
        if degree(formula, {target}) <= 1 and order * len(history) <= MAX_BAND_SIZE:
            predicted, feedback = _run_linear(step, own, history, given)
        else:
            predicted, feedback = _run_row_by_row(step, own, history, given)
    unsettled = np.where(started & (history == np.arange(len(history))), 0, settling_rows(feedback, share))
    return np.where(complete, predicted, np.nan), complete & (history >= longest + unsettled)


def lags_of(formula: Node) -> set[tuple[str, int]]:
    """Each lagged symbol with its steps."""
    return {(node.args[0].name, int(node.value)) for node in walk(formula) if node.op == "lag"}


def lag_name(name: str, steps: int) -> str:
    """The symbol that stands for a lag in a `flattened` formula."""
    return f"{name} {steps}" if steps else name


def flattened(formula: Node) -> Node:
    """`formula` with a symbol in the place of each lag."""
    return rewrite(
        formula, lambda node: symbol(lag_name(node.args[0].name, int(node.value))) if node.op == "lag" else node
    )


def held(column: Array, steps: int, history: Indices) -> Array:
    """`column` `steps` rows earlier. Before the first row, and before a gap's end, it stays at the value there."""
    return column[np.arange(len(column)) - np.minimum(history, steps)]


def with_steady_start(forcing: Array, feedback: Array, history: Indices) -> Array:
    """`forcing` (rows, series) plus what the rows before each gap's end feed back, if all was steady there.

    `feedback` holds a(1), a(2), ... as (lags, rows) or (lags, 1).
    """
    feedback = np.broadcast_to(feedback, (len(feedback), len(history)))
    early = np.flatnonzero(history < len(feedback))
    first = early - history[early]
    unreached = np.arange(1, len(feedback) + 1)[:, None] > history[early]
    share = np.sum(feedback[:, early] * unreached, axis=0) / (1 - feedback[:, first].sum(axis=0))
    started = np.array(forcing, order="F")
    started[early] += share[:, None] * forcing[first]
    return started


def respond(forcing: Array, feedback: Array, history: Indices) -> Array:
    """y for each column of `forcing`, with nothing fed back across a gap.

    The recursion is a banded triangular system, so LAPACK runs all its stretches and columns in one call.
    """
    from scipy.linalg.lapack import dtbtrs

    rows = len(history)
    feedback = np.broadcast_to(feedback, (len(feedback), rows))
    bands = np.zeros((len(feedback) + 1, rows), order="F")
    for steps in range(1, min(len(feedback) + 1, rows)):
        bands[steps, :-steps] = np.where(history[steps:] >= steps, -feedback[steps - 1, steps:], 0.0)
    return np.asarray(dtbtrs(bands, forcing, uplo="L", diag="U")[0])


def poles(feedback: Array) -> np.ndarray:
    return np.roots(np.r_[1.0, -feedback])


def slowest_decay(feedback: Array) -> float:
    """The longest time constant in steps; infinite if the recursion is not stable."""
    if not np.isfinite(feedback).all():
        return math.inf
    # For a long lag this bound is nearly as good as the poles.
    order = len(feedback)
    radius = np.abs(poles(feedback)).max() if order <= MAX_ROOTS else np.abs(feedback).sum() ** (1 / order)
    return math.inf if radius >= 1 else -1 / math.log(max(radius, 1e-300))


def settling_rows(feedback: Array, share: float = SETTLED_SHARE) -> float:
    """The rows after which only this `share` of an error in the starting state is left."""
    return -math.log(share) * slowest_decay(feedback)


# The law at some rows, given the target's own past there by steps of lag.
Step = Callable[[Mapping[int, Any], Any], Any]


def _compiled(node: Node, target: str, inputs: Mapping[str, Array], history: Indices) -> Step:
    """`node` as a function in which all that does not depend on the target is computed beforehand."""
    if degree(node, {target}) == 0:
        column = _without_target(node, inputs, history) + np.zeros(len(history))
        return lambda past, rows: column[rows]
    if node.op not in OPERATORS:
        return lambda past, rows: past.get(int(node.value), np.nan)
    kernel, parts = OPERATORS[node.op].kernel, [_compiled(arg, target, inputs, history) for arg in node.args]
    first, last = parts[0], parts[-1]
    if len(parts) == 1:
        return lambda past, rows: kernel(first(past, rows))
    return lambda past, rows: kernel(first(past, rows), last(past, rows))


def _without_target(node: Node, inputs: Mapping[str, Array], history: Indices) -> Any:
    if node.op == "lag":
        return held(inputs[node.args[0].name], int(node.value), history)
    if not node.args:
        return inputs[node.name] if node.op == "symbol" else np.float64(node.value)
    return OPERATORS[node.op].kernel(*[_without_target(arg, inputs, history) for arg in node.args])


def _run_linear(step: Step, own: list[int], history: Indices, given: Mapping[int, float]) -> tuple[Array, Array]:
    """The run, and the typical feedback. The coefficients may depend on the inputs."""
    rest = dict.fromkeys(own, 0.0)
    forcing = step(rest, slice(None))
    feedback = np.zeros((own[-1], len(history)))
    for steps in own:
        feedback[steps - 1] = (step({**rest, steps: PROBE}, slice(None)) - forcing) / PROBE
    defined = np.isfinite(forcing) & np.isfinite(feedback).all(axis=0)
    typical = feedback[:, defined].mean(axis=1) if defined.any() else np.full(len(feedback), np.nan)
    forcing = with_steady_start(forcing[:, None], feedback, history)
    forcing[list(given), 0], feedback[:, list(given)] = list(given.values()), 0.0
    # A NaN would spread through the zeros that separate the stretches, so it is put back afterwards.
    broken = ~(defined & np.isfinite(forcing[:, 0]))
    forcing[broken], feedback[:, broken] = 0.0, 0.0
    last_broken = np.maximum.accumulate(np.where(broken, np.arange(len(history)), -1))
    spoiled = last_broken >= np.arange(len(history)) - history
    return np.where(spoiled, np.nan, respond(forcing, feedback, history)[:, 0]), typical


def _run_row_by_row(step: Step, own: list[int], history: Indices, given: Mapping[int, float]) -> tuple[Array, Array]:
    """The run, and the typical feedback at the steady states from which it starts."""
    firsts = np.flatnonzero(history == 0)
    steady, gradient = _steady_state(step, own, firsts)
    before = np.repeat(steady, np.diff(np.r_[firsts, len(history)])).tolist()
    predicted: list[float] = []
    for row, reach in enumerate(history.tolist()):
        past = {steps: predicted[row - steps] if steps <= reach else before[row] for steps in own}
        predicted.append(given[row] if row in given else step(past, row))
    feedback, usable = np.zeros(own[-1]), np.isfinite(gradient).all(axis=0)
    feedback[np.array(own) - 1] = gradient[:, usable].mean(axis=1) if usable.any() else np.nan
    return np.array(predicted, dtype=float), feedback


def _steady_state(step: Step, own: list[int], rows: Indices) -> tuple[Array, Array]:
    """The target that the law repeats at `rows`, by Newton's method, and the derivative by each lag there."""
    level = np.ones(len(rows))
    for _ in range(200):
        past, nudge = dict.fromkeys(own, level), 1e-6 * (np.abs(level) + 1e-3)
        value = step(past, rows)
        gradient = np.array([(step({**past, steps: level + nudge}, rows) - value) / nudge for steps in own])
        change = (value - level) / (1 - gradient.sum(axis=0))
        level = level + change
        if not np.any(np.abs(change) > 1e-12 * np.abs(level)):
            break
    return level, gradient
