"""Fit the measured series, each as a whole command with default options, and print how they came out.

    python benchmarks/measured.py [FOLDER] [--seeds N]

FOLDER holds the third-party files. With several seeds, the table gives the range of each figure.
"""

import argparse
import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from commands import run

from kanphys.tasks.cases.source import load_source
from kanphys.walls.transient import response_factors

Result = dict[str, Any]
Figures = Callable[[Result], dict[str, float]]

PV_INPUTS = "ambient_temp__1053,poa_irradiance__1055,wind_speed__1051"
ROOM = 24.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    parser.add_argument("--seeds", type=int, default=1)
    arguments = parser.parse_args()
    folder = arguments.folder
    print("| table | form | held-out R² | constants | verdict | also | seconds |\n|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        summer = through_the_wall(folder / "outdoor_summer.xlsx", Path(scratch, "outdoor_summer.csv"))
        fits: list[tuple[Path, list[str], Figures]] = [
            (folder / "wall_hangzhou.xlsx", ["--target", "Heat_flow", "--step", "1h"], gain("Outdoor_temp")),
            (summer, ["--target", "q", "--form", "response-factors"], gain("Te")),
            (folder / "soil_kansas.csv", ["--target", "SOIL_TEMP_100_DAILY", "--inputs", "t"], period),
            (folder / "building_power.csv", ["--target", "Building 6 kW"], boosting),
            (folder / "pv_module.csv", ["--target", "module_temp__1056", "--inputs", PV_INPUTS], training),
        ]
        for path, options, figures in fits:
            runs = [run("fit", str(path), *options, "--seed", str(seed), "--json") for seed in range(arguments.seeds)]
            print(row(path.name, [json.loads(text) for _, text in runs], [seconds for seconds, _ in runs], figures))


def through_the_wall(weather: Path, table: Path) -> Path:
    """Write the heat flow through the wall of case 3 under the temperatures in `weather`, from a steady start."""
    outside = pd.read_excel(weather, engine="calamine").iloc[:, 0].to_numpy()
    wall = load_source("case3star").model.wall()
    factors = response_factors(wall, 3600.0, len(outside))[1]
    flow = np.convolve(outside - outside[0], factors)[: len(outside)] + wall.u_value * (outside[0] - ROOM)
    pd.DataFrame({"t [h]": np.arange(len(outside)), "Te [degC]": outside, "q [W/m^2]": flow}).to_csv(table, index=False)
    return table


def gain(name: str) -> Figures:
    return lambda result: {f"gain from {name}": result["dynamics"]["gains"][name]["value"]}


def period(result: Result) -> dict[str, float]:
    """That of the slowest sine, whose constants follow the mean."""
    return {"period [day]": result["constants"][2]["value"]}


def boosting(result: Result) -> dict[str, float]:
    return {"boosting's R²": result["baselines"]["boosting"]["r2"]}


def training(result: Result) -> dict[str, float]:
    return {"training R²": result["r2_train"]}


def row(name: str, results: list[Result], seconds: list[float], figures: Figures) -> str:
    also = [f"{label} {span([figures(each)[label] for each in results], 5)}" for label in figures(results[0])]
    cells = [
        f"`{name}`",
        ", ".join(sorted({form(each) for each in results})),
        span([each["r2"] for each in results], 8 if min(each["r2"] for each in results) > 0.999 else 3),
        span([len(each["constants"]) for each in results], 3),
        ", ".join(sorted({each["verdict"] for each in results})),
        ", ".join(also),
        span(seconds, 2),
    ]
    return f"| {' | '.join(cells)} |"


def form(result: Result) -> str:
    if result["dynamics"]:
        return "transfer function" if f"lag({result['target']}," in result["formula"] else "response factors"
    return "schedule" if "hour" in result["formula"] else "sines" if "sin(2*pi*t" in result["formula"] else "static"


def span(values: list[float], digits: int) -> str:
    return " to ".join(dict.fromkeys(f"{each:.{digits}g}" for each in (min(values), max(values))))


if __name__ == "__main__":
    main()
