"""The average method of ISO 9869-1:2014, section 7.1, with the conditions under which it holds."""

from dataclasses import dataclass

import numpy as np

from kanphys.arrays import Array
from kanphys.estimate.candidate import coverage_factor
from kanphys.tables.time.timeline import DAY, HOUR
from kanphys.tasks.uvalue.result import Check

LEAST_DAYS = 3
TOLERANCE = 0.05


@dataclass(frozen=True)
class Sums:
    """For each whole day, the integrals over time of the temperature `difference` and of the `flow`."""

    difference: Array
    flow: Array

    def resistance(self, days: slice = slice(None)) -> float | None:
        """[m²K/W] over some `days`, or None where heat went against the temperatures."""
        difference, flow = self.difference[days].sum(), self.flow[days].sum()
        return float(difference / flow) if difference * flow > 0 else None

    def interval(self) -> tuple[float | None, float | None]:
        """95 %, from the scatter between days. It knows nothing of the heat that the wall has stored."""
        resistance, days = self.resistance(), int(np.count_nonzero(self.flow))
        if resistance is None or days < 2:
            return None, None
        squares = np.sum((self.difference / resistance - self.flow) ** 2)
        share = coverage_factor(days - 1) * np.sqrt(squares * days / (days - 1)) / abs(self.flow.sum())
        return resistance / (1 + share), resistance / (1 - share) if share < 1 else None


def durations(seconds: Array) -> Array:
    """The time [s] that each reading stands for. One beside a gap does not stand for the gap."""
    usual = np.median(np.diff(seconds))
    steps = np.diff(seconds, prepend=-np.inf, append=np.inf)
    steps = np.where(steps > 4.5 * usual, usual, steps)
    return (steps[1:] + steps[:-1]) / 2


def daily_sums(seconds: Array, difference: Array, flow: Array) -> Sums:
    """Of readings without missing values. A last day that lacks more than an hour is left out, unless it is alone."""
    weights, elapsed = durations(seconds), seconds - seconds[0]
    days = max(int((elapsed[-1] + weights[-1] + HOUR) // DAY), 1)
    day = ((elapsed + weights[0] / 2) // DAY).astype(int)
    return Sums(*(np.bincount(day, weights * part, days)[:days].astype(float) for part in (difference, flow)))


def checks(sums: Sums, hours: float, stored: float | None) -> list[Check]:
    """The four conditions. `hours` have readings, and the wall has `stored` this share of the heat that passed."""
    part = 2 * len(sums.flow) // 3
    duration = f"{hours:.1f} h of readings, where {24 * LEAST_DAYS} h are needed"
    storage = "too little heat passed" if stored is None else f"{stored:.1%} of the heat that passed"
    return [
        Check(name="duration", passed=hours > 24 * LEAST_DAYS - 1e-3, detail=duration),
        _agree("last day", sums, (slice(None), "at the end"), (slice(-1), "24 h before")),
        _agree(
            "first and last days",
            sums,
            (slice(part), f"in the first {part} d"),
            (slice(len(sums.flow) - part, None), f"in the last {part} d"),
        ),
        Check(name="stored heat", passed=stored is not None and stored <= TOLERANCE, detail=storage),
    ]


def _agree(name: str, sums: Sums, one: tuple[slice, str], other: tuple[slice, str]) -> Check:
    first, second = sums.resistance(one[0]), sums.resistance(other[0])
    if first is None or second is None:
        detail = "needs two whole days" if len(sums.flow) < 2 else "heat went against the mean temperatures"
        return Check(name=name, passed=False, detail=detail)
    apart = abs(first / second - 1)
    detail = f"{first:.4g} {one[1]}, {second:.4g} {other[1]}: {apart:.1%} apart"
    return Check(name=name, passed=apart <= TOLERANCE, detail=detail)
