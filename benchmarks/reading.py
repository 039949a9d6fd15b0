"""Time `kanphys inspect` on large tables in each format, and on tables past the limits.

Usage: python benchmarks/reading.py [ROWS]
"""

import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from commands import KANPHYS
from pyarrow import compute, csv

from kanphys.tables.table import MAX_BYTES, MAX_ROWS, MAX_UNPACKED_BYTES
from kanphys.tables.write import table_file

MEMORY_CAP = 2 * 1024**3


def logger(rows: int) -> pd.DataFrame:
    """A time for each minute, and six readings."""
    readings = np.random.default_rng(0).normal(20, 5, (rows, 6)).round(3)
    frame = pd.DataFrame(readings, columns=[f"T{number} [degC]" for number in range(5)] + ["P [kW]"])
    frame.insert(0, "time", pd.date_range("2020-01-01", periods=rows, freq="min", unit="s"))
    return frame


def large_tables(folder: Path, rows: int) -> dict[str, list[str]]:
    """The arguments of `inspect`, by what they read."""
    frame = logger(rows)
    csv.write_csv(pa.table(frame), folder / "plain.csv")
    frame.to_parquet(folder / "plain.parquet")
    stamps = compute.strftime(pa.array(frame["time"]), "%d-%m-%Y %H:%M").to_pandas()
    csv.write_csv(pa.table(frame.assign(time=stamps)), folder / "local.csv", csv.WriteOptions(delimiter=";"))
    (folder / "local.csv").write_bytes((folder / "local.csv").read_bytes().translate(bytes.maketrans(b".-", b",.")))
    (folder / "plain.xlsx").write_bytes(table_file(frame[: rows // 10], ".xlsx"))
    return {
        f"CSV, {rows:,} rows": ["plain.csv"],
        "the same, with day-first dates and decimal commas": ["local.csv"],
        "the same, as Parquet": ["plain.parquet"],
        "the two joined, as daily rows": ["plain.csv", "--with", "plain.parquet", "--resample", "1d", "--sum", "P"],
        f"xlsx, {rows // 10:,} rows": ["plain.xlsx"],
    }


def tables_past_limits(folder: Path) -> dict[str, list[str]]:
    with (folder / "size.csv").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    (folder / "rows.csv").write_bytes(b"x,y\n" + b"1,2\n" * (MAX_ROWS + 1))
    (folder / "columns.csv").write_bytes((b"1.5," * 50_000 + b"1\n") * 500)
    with (
        zipfile.ZipFile(folder / "unpacked.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/worksheets/sheet1.xml", "w") as sheet,
    ):
        sheet.writelines(b" " * 10**6 for _ in range(MAX_UNPACKED_BYTES // 10**6 + 1))
    return {f"refused: {name}": [name] for name in ("size.csv", "rows.csv", "columns.csv", "unpacked.xlsx")}


def measure(arguments: list[str], folder: Path, *, refused: bool) -> str:
    """Wall and processor seconds. A refusal runs under the memory cap, which needs a POSIX shell."""
    import resource

    cap = f"ulimit -v {MEMORY_CAP // 1024}; " if refused else ""
    before, start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    command = ["sh", "-c", f'{cap}exec "$@"', "sh", KANPHYS, "inspect", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode != 2 * refused:
        sys.exit(f"kanphys inspect {' '.join(arguments)} ended with {done.returncode}:\n{done.stderr}")
    return f"{time.perf_counter() - start:.1f} | {sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before:.1f}"


def main() -> None:
    rows = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
    print("| `kanphys inspect` of | seconds | processor seconds |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for refused, tables in ((False, large_tables(folder, rows)), (True, tables_past_limits(folder))):
            for label, arguments in tables.items():
                print(f"| {label} | {measure(arguments, folder, refused=refused)} |", flush=True)


if __name__ == "__main__":
    main()
