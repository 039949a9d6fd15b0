"""From a wall and perhaps a table to all that `wall` reports."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from kanphys.clock import Clock
from kanphys.errors import InputError
from kanphys.tables.time.timeline import DAY, duration_seconds
from kanphys.tasks.cases.files import case_path, read_toml
from kanphys.tasks.wall.result import Coefficients, ResponseFactors, WallOptions, WallResult
from kanphys.versions import versions
from kanphys.walls.transfer_functions import MAX_FACTORS, decay_rates, discretised
from kanphys.walls.wall import Wall, build_wall, characteristics
from kanphys.walls.wall_file import WallSpec, wall_in

SHORTEST, LONGEST = 1.0, 3660 * DAY


def read_wall(source: str | Path | Mapping[str, Any]) -> tuple[WallSpec, Path]:
    """The wall in a file, of a built-in name, or with the keys of a file; and the file's path."""
    if isinstance(source, Mapping):
        return wall_in(source if "wall" in source else {"wall": source}, "the wall"), Path("wall")
    path = case_path(source) or Path(source)
    return wall_in(read_toml(path), str(source)), path


def run_wall(
    name: str, spec: WallSpec, options: WallOptions, clock: Clock, data: Any = None
) -> tuple[WallResult, Callable[[], Any]]:
    """The result, and a function that makes its table: the simulated rows, or without `data` the response factors."""
    step, period = _duration(options.step or "1h", "--step"), _duration(options.period, "--period")
    spec = spec.tilted(options.tilt)
    wall, fields, warnings, rows = build_wall(spec), dict[str, Any](), list[str](), None
    if data is not None:
        # Tables take pandas, which would double the time of a wall without one.
        from kanphys.tasks.wall.simulation import simulated

        run = simulated(spec, data, options, period)
        wall, fields, warnings, rows = run.wall, run.fields, run.warnings, run.rows
    elif guesses := spec.guesses():
        raise InputError(f"{next(iter(guesses))} is a guess. Add --data TABLE and --sensor COL=DEPTH, or give a value")
    elif options.model_fields_set - {"step", "period", "tilt"}:
        raise InputError("only --step, --period and --tilt work without a table of temperatures. Add --data TABLE")
    fields |= characteristics(wall, period) | _in_steps(wall, step, warnings)
    result = WallResult(
        name=name,
        u_value=wall.u_value,
        resistance=wall.resistance,
        period_seconds=period,
        **fields,
        wall=spec,
        options=options,
        warnings=warnings,
        versions=versions(),
        stopped="converged",
        seconds=clock.elapsed(),
    )
    return result, rows or (lambda: _factor_rows(result))


def _duration(text: str, option: str) -> float:
    if not SHORTEST <= (seconds := duration_seconds(text)) <= LONGEST:
        raise InputError(f"{option} {text} is out of range. Give one between a second and ten years")
    return seconds


def _in_steps(wall: Wall, step: float, warnings: list[str]) -> dict[str, Any]:
    rates = decay_rates(wall)
    discrete, ctf = discretised(wall, rates, step), None
    if not discrete.complete:
        warnings.append(
            f"only the first {MAX_FACTORS:,} response factors are listed, so they do not add up to the U-value. "
            "The others follow by their common_ratio. Use a longer --step"
        )
    if discrete.coefficients:
        (a, b, c), d = discrete.coefficients[0].tolist(), discrete.coefficients[1].tolist()
        ctf = Coefficients(a=a, b=b, c=c, d=d)
    else:
        warnings.append("no transfer-function coefficients are accurate for so slow a wall. Use a longer --step")
    outer, across, inner = discrete.factors.tolist()
    factors = ResponseFactors(X=outer, Y=across, Z=inner, common_ratio=discrete.common_ratio)
    slowest = (1 / rates[:3]).tolist()
    return {"time_constants_seconds": slowest, "step_seconds": step, "response_factors": factors, "ctf": ctf}


def _factor_rows(result: WallResult) -> Any:
    import pandas as pd

    series = result.response_factors.model_dump(exclude={"common_ratio"})
    series |= result.ctf.model_dump() if result.ctf else {}
    frame = pd.DataFrame({name: pd.Series(values) for name, values in series.items()})
    frame.insert(0, "j", np.arange(len(frame)))
    return frame
