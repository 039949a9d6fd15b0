"""What the headers of Campbell's TOA5 files and of LabVIEW's measurement files say beyond their names."""

from dataclasses import replace

import numpy as np

from kanphys.tables.formats.grid import Grid, to_table
from kanphys.tables.formats.weather import with_covers
from kanphys.tables.names import tidy
from kanphys.tables.numbers import stated_codes
from kanphys.tables.options import TableOptions
from kanphys.tables.table import Covers, Table

# Campbell loggers write these for a value out of range.
_OUT_OF_RANGE = ("-7999", "7999")


def logger_table(grid: Grid, source: str, options: TableOptions) -> Table | None:
    """The table in `grid`, if it is in one of these formats."""
    if grid.layout.title("TOA5"):
        return _toa5(grid, source, options)
    if grid.layout.title("***End_of_Header***") and grid.layout.names[:1] == ["X_Value"]:
        return _labview(grid, source, options)
    return None


def _toa5(grid: Grid, source: str, options: TableOptions) -> Table:
    """A record is written when its interval ends. A sample (Smp) is of that instant, the rest of the interval."""
    facts = (*grid.facts, "a TOA5 logger file")
    table = to_table(replace(grid, missing=_OUT_OF_RANGE, ends_interval=True, facts=facts), source, options)
    taken = zip(grid.layout.names, grid.layout.statistics, strict=False)
    covers: dict[str, Covers] = {tidy(name): "instant" if how == "Smp" else "before" for name, how in taken if how}
    return with_covers(table, lambda column: covers.get(column.header))


def _labview(grid: Grid, source: str, options: TableOptions) -> Table:
    """Each channel has its unit among the settings. Without a column of times, they give the start and the step."""
    layout, cells = grid.layout, grid.cells
    labels = [*(layout.title("Y_Unit_Label") or []), *[""] * len(layout.names)]
    seconds = "s" if (layout.title("X_Dimension") or ["", "Time"])[1:2] == ["Time"] else ""
    units = [seconds if name == "X_Value" else label for name, label in zip(layout.names, labels, strict=False)]
    settings = [cell for label in ("Samples", "X0", "Delta_X") for cell in (layout.title(label) or [])[1:2]]
    numbers = stated_codes(cell.replace(",", ".") for cell in settings)
    # With one sample at a time, the step is a mere default.
    if cells[0].isna().all() and len(numbers) == 3 and numbers[0] > 1:
        filled = cells.index[cells.notna().any(axis=1)]
        cells = cells.loc[filled].copy()
        cells[0] = np.round(numbers[1] + numbers[2] * np.arange(len(filled)), 12)
    facts = (*grid.facts, "a LabVIEW measurement file")
    return to_table(replace(grid, layout=replace(layout, units=units), cells=cells, facts=facts), source, options)
