"""The plots of a result of any kind."""

from collections.abc import Sequence

from kanphys.errors import InputError
from kanphys.formula.text import to_text
from kanphys.report.fit_panels import fit_panels
from kanphys.report.panels import Panel, image
from kanphys.report.summary import Result, solution_of
from kanphys.results.fit import FitResult


def panels_of(result: Result) -> list[Panel]:
    own = fit_panels(result) if isinstance(result, FitResult) else []
    if (solution := solution_of(result)) is None:
        return own
    # Evaluating a solution takes torch, which is slow to import.
    from kanphys.report.solution_figures import solution_panels

    return own + [Panel(f"AL-PKAN: {panel.title}", panel.draw) for panel in solution_panels(solution)]


def to_image(results: Sequence[Result], suffix: str) -> bytes:
    """All plots of one result as the content of a PNG, SVG or PDF file."""
    if len(results) != 1:
        raise InputError(f"a {suffix} file shows one result, not {len(results)}. Name one, or write a .html report")
    (result,) = results
    law = f"{result.target} = {to_text(result.tree())}" if isinstance(result, FitResult) else result.problem.equation
    return image(f"{result.name}:  {law}", panels_of(result), suffix)
