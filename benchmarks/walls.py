"""The figures of `wall` and `uvalue`, as a Markdown table.

python benchmarks/walls.py [DATA_FOLDER] [--walls N]
"""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from commands import run
from in_situ_walls import FAMILIES, measurements
from scipy.signal import lfilter

import kanphys
from kanphys.tasks.cases.files import builtin_cases
from kanphys.walls.sun import typical_year

# Wall IV of Wang and Chen (2003), and example D.1 of ISO 13786.
SOL_AIR = """24.4 24.4 23.8 23.3 23.3 23.8 25.5 27.2 29.4 31.6 33.8 36.1
43.3 49.4 53.8 55.0 52.7 45.5 30.5 29.4 28.3 27.2 26.1 25.0"""
FLOW = """23.165 21.194 19.155 17.146 15.212 13.375 11.671 10.166 8.955 8.112 7.690 7.709
8.165 9.107 10.747 13.210 16.396 19.982 23.461 26.138 27.378 27.325 26.407 24.950"""
SLAB = {"thickness": 0.2, "conductivity": 1.8, "density": 2400, "specific_heat": 1000}
D1 = {"u_value": 3.56, "periodic_transmittance": 1.83, "admittance_inside": 5.70, "admittance_outside": 11.59}


def london(table):
    columns = ("--flux", "Q_in", "--inside", "T_int", "--outside", "T_ext", "--surface", "--json")
    for label, more in {"inner flux": (), "both fluxes": ("--outer-flux", "Q_out")}.items():
        seconds, printed = run("uvalue", str(table), *columns, *more)
        result = json.loads(printed)
        dynamic, average = result["dynamic"], result["average"]["resistance"]
        found = "R = {resistance:.4f} ({low:.3f} to {high:.3f})".format(**dynamic)
        off = dynamic["resistance"] / 0.426 - 1
        yield f"London wall, {label}", f"{found}, {off:+.1%} from 0.426; average method {average:.4f}; {seconds:.1f} s"


def simulated_walls(count):
    scores = {}
    for family in FAMILIES:
        scores[family] = []
        for table, truth in measurements(family, count // len(FAMILIES), seed=2):
            result = kanphys.uvalue(table, flux="q", outside="Te", inside="Ti", surface=family == "surface")
            errors = [abs(found.resistance / truth - 1) for found in (result.dynamic, result.average)]
            is_suspected = any(warning.startswith("a sensor") for warning in result.warnings)
            scores[family].append([*errors, result.dynamic.low <= truth <= result.dynamic.high, is_suspected])
    scores["all kinds"] = [row for rows in scores.values() for row in rows]
    for family, rows in scores.items():
        dynamic, average, *_ = np.median(rows, axis=0)
        covered = f"the interval covers the truth in {sum(row[2] for row in rows)}"
        covered += f"; a sensor is said to be faulty in {sum(row[3] for row in rows)}"
        yield f"{len(rows)} simulated walls, {family}", f"median error {dynamic:.2%}, average {average:.2%}; {covered}"


def published():
    wall, days = kanphys.wall("cavity-wall"), np.tile(np.array(SOL_AIR.split(), float) - 24, 20)
    filters = {"response factors": (wall.response_factors.Y, 1), "coefficients": (wall.ctf.b, wall.ctf.d)}
    for label, coefficients in filters.items():
        error = np.abs(lfilter(*coefficients, days)[-24:] - np.array(FLOW.split(), float)).max()
        yield f"wall IV by {label}", f"within {error:.4f} W/m²"
    slab = kanphys.wall({"layers": [SLAB]})
    error = max(abs(getattr(slab, name) / value - 1) for name, value in D1.items())
    yield "ISO 13786, example D.1", f"within {error:.2%}; {slab.time_shift_hours:.2f} h late (published: about 5.7)"


def years(folder, weather):
    table = folder / "year.csv"
    pd.DataFrame({"t [h]": np.arange(8760), "Te [degC]": typical_year().air}).to_csv(table, index=False)
    sources = {"table": (str(table), "--outside", "Te")} | ({"EPW file": (str(weather),)} if weather.exists() else {})
    for label, source in sources.items():
        command = ("wall", "cavity-wall", "--inside", "20", "-o", str(folder / "flux.csv"), "--data", *source)
        yield f"a year of hours, {label}", f"{statistics.median(run(*command)[0] for _ in range(3)):.2f} s"


def guess(folder):
    """Two days of the typical year, which start with the wall in motion."""
    hours = np.arange(0, 120, 1 / 6)
    weather = {"t [h]": hours, "Te": np.interp(hours, np.arange(8760), typical_year().air)}
    table = kanphys.wall("cavity-wall", weather, outside="Te", inside=20, depths=[0.05, 0.15]).table()[-288:]
    readings = table.iloc[:, 2:4].to_numpy() + 0.05 * np.random.default_rng(0).standard_normal((288, 2))
    table.iloc[:, :2].assign(A=readings[:, 0], B=readings[:, 1]).to_csv(folder / "sensors.csv", index=False)
    text = builtin_cases()["cavity-wall"].read_text("utf-8").replace("0.84", "{ guess = 2.0 }")
    (folder / "wall.toml").write_text(text, "utf-8")
    options = ("--outside", "Te", "--inside", "20", "--sensor", "A=0.05", "--sensor", "B=0.15", "--json")
    seconds, printed = run("wall", str(folder / "wall.toml"), "--data", str(folder / "sensors.csv"), *options)
    found = json.loads(printed)["parameters"]["brick.conductivity"]
    value, error = found["value"], found["stderr"]
    yield "a conductivity from two sensors", f"{value:.4f} ± {error:.4f}, {value / 0.84 - 1:+.2%}; {seconds:.1f} s"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--walls", type=int, default=50, help="simulated walls, shared among five kinds of record")
    given = parser.parse_args()
    measured = given.data / "wall_london.csv"
    print("| input | result |\n|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        parts = [london(measured)] if measured.exists() else []
        parts += [simulated_walls(given.walls), published(), years(Path(scratch), given.data / "weather_pvgis.epw")]
        for part in [*parts, guess(Path(scratch))]:
            for label, result in part:
                print(f"| {label} | {result} |", flush=True)


if __name__ == "__main__":
    main()
