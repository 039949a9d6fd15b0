"""`kanphys.wall` and `kanphys.uvalue`."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import PrivateAttr

from kanphys.api.common import Data, Saveable, checked
from kanphys.clock import Clock
from kanphys.errors import InputError
from kanphys.tasks.uvalue.result import UValueOptions, UValueResult
from kanphys.tasks.wall.result import WallOptions, WallResult


class Wall(WallResult, Saveable):
    """A wall's behaviour. Its fields are those of `kanphys wall --json`."""

    _rows: Callable[[], pd.DataFrame] | None = PrivateAttr(None)

    def table(self) -> pd.DataFrame:
        """What `-o flux.csv` writes: the rows with the flow into the room, or without data the response factors."""
        if self._rows is None:
            raise InputError("a saved wall does not keep its rows. Call kanphys.wall again")
        return self._rows()

    def __repr__(self) -> str:
        return f"Wall({self.name!r}, u_value={self.u_value:.4g})"

    __str__ = __repr__


class UValue(UValueResult, Saveable):
    """A measured wall. Its fields are those of `kanphys uvalue --json`."""

    def __repr__(self) -> str:
        return f"UValue({self.name!r}, dynamic={self.dynamic!r}, average={self.average!r})"

    __str__ = __repr__


def wall(source: str | Path | Mapping[str, Any], data: Data | None = None, **options: Any) -> Wall:
    """The exact behaviour of a wall: a file, a built-in name, or the keys of a file's `[wall]` table.

    `data` holds temperatures to simulate it under. `options` are those of `kanphys wall`, with underscores;
    `sensors` maps columns to depths, and `depths` is a list.
    """
    from kanphys.tasks.wall.job import run_wall
    from kanphys.walls.files import read_wall, wall_in

    if isinstance(source, Mapping):
        spec, name = wall_in(source if "wall" in source else {"wall": source}, "the wall"), "wall"
    else:
        spec, name = read_wall(source)[0], Path(source).stem
    result, rows = run_wall(name, spec, checked(WallOptions, options), Clock(), data)
    made = Wall.of(result)
    made._rows = rows
    return made


def uvalue(data: Data, **options: Any) -> UValue:
    """A wall's resistance from in-situ measurements. `options` are those of `kanphys uvalue`, with underscores."""
    from kanphys.tasks.uvalue.job import run_uvalue

    name = Path(data).stem if isinstance(data, str | Path) else "measurements"
    return UValue.of(run_uvalue(name, data, checked(UValueOptions, options), Clock()))
