"""How large a run starts and may grow, on each kind of device. No problem has settings of its own."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Plan:
    """A run starts with `width`, `hidden` and `points` inside the domain, and ends at the residual `tolerance`.

    `budget` is the work allowed without a time limit, in the units of `work`.
    """

    width: int
    hidden: int
    points: int
    most_weights: int
    most_points: int
    tolerance: float
    budget: float


INTERVALS, ORDER = 3, 5

PLANS = {
    "cpu": Plan(width=10, hidden=5, points=1500, most_weights=2600, most_points=8000, tolerance=3e-7, budget=2.5e12),
    "cuda": Plan(width=20, hidden=10, points=8000, most_weights=8000, most_points=40_000, tolerance=1e-8, budget=4e14),
}
WALL_PLANS = {
    "cpu": Plan(width=8, hidden=4, points=2000, most_weights=2000, most_points=6000, tolerance=5e-5, budget=7e11),
    "cuda": Plan(width=16, hidden=8, points=8000, most_weights=6000, most_points=30_000, tolerance=3e-6, budget=1e14),
}
"""For each side of a wall. Its tolerance leaves the flow far more exact than any temperature is measured."""


def work(rows: int, weights: int, *, second_order: bool) -> float:
    """About the multiplications in one step: JᵀJ and its factor if `second_order`, and the passes through the net."""
    return rows * weights * (weights + 1500) + weights**3 / 2 if second_order else 200.0 * rows * weights
