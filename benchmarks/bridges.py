"""The standards' cases as whole commands, and a thermal bridge and a family beside scikit-fem.

python benchmarks/bridges.py [standards] [peer] [family]

Beside scikit-fem, times are the best of three in this process, with one thread each and without imports.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import tomllib
from itertools import count, product
from pathlib import Path

import numpy as np
from solve_references import finite_elements
from threadpoolctl import threadpool_limits

from kanphys.clock import Clock
from kanphys.pde.field import SolutionField
from kanphys.pde.problem_file import ProblemSpec
from kanphys.pde.solution import SolveOptions
from kanphys.pde.solver import solve_problem
from kanphys.tasks.solve.job import load_problem
from kanphys.tasks.store import load

ROOF = np.array([[0, 500, 0, 15, 500, 0, 15, 0, 500], [47.5, 47.5, 41.5, 41.5, 41.5, 36.5, 36.5, 0, 0]]).T / 1e3
ROOF_TEMPERATURES = [7.1, 0.8, 7.9, 6.3, 0.8, 16.4, 16.3, 16.8, 18.3]
WATER = [
    [52.4, 43.4, 42.9, 42.9, 42.9, 42.9, 42.9, 42.9],
    [83.1, 53.3, 45.7, 43.6, 43.0, 42.9, 42.9, 42.9],
    [119.7, 106.6, 90.8, 75.7, 64.9, 57.8, 50.0, 46.3],
]
HEAT = [
    [26.64, 23.84, 21.91, 20.82, 20.30, 20.09, 20.01, 20.00],
    [28.35, 26.75, 25.29, 24.01, 22.93, 22.07, 20.92, 20.35],
    [29.54, 29.06, 28.58, 28.11, 27.64, 27.19, 26.30, 25.47],
]
BAR_FLOW = 0.540
STUD_WALL = Path(__file__).parents[1] / "cases" / "stud-wall.toml"


def column(result, solution):
    points = np.array(list(product(np.arange(1, 5) / 4, np.arange(1, 8) / 4)))
    n = np.arange(1, 200, 2)[:, None] * np.pi
    exact = (80 / n * np.sin(n * points[:, 0] / 2) * np.sinh(n * points[:, 1] / 2) / np.sinh(n)).sum(axis=0)
    return f"{np.abs(solution(points) - exact).max():.1g} K | 0.1 K"


def roof(result, solution):
    worst = np.abs(solution(ROOF) - ROOF_TEMPERATURES).max()
    return f"{worst:.2f} K, {abs(result.flows['inside'] - 9.5):.3f} W/m | 0.1 K, 0.1 W/m"


def bar(result, solution):
    warmest = solution(np.array([[0.5, 0, 0.5]]))[0]
    return f"{abs(warmest - 0.805):.4f} K, {abs(result.flows['inside'] / BAR_FLOW - 1):.3%} | 0.005 K, 1 %"


def uptake(result, solution):
    def at(depths):
        return solution.columns(np.array([(x, 86400 * day) for day in (7, 30, 365) for x in depths]))

    water = at([0.01, 0.02, 0.03, 0.04, 0.05, 0.06, 0.08, 0.1])["w"] - np.ravel(WATER)
    heat = at([0.5, 1, 1.5, 2, 2.5, 3, 4, 5])["T"] - np.ravel(HEAT)
    return f"{np.abs(water).max():.2f} kg/m³, {np.abs(heat).max():.3f} K | 2.1 kg/m³, 0.25 K"


def standards():
    print("| case | largest deviation | allowed | seconds |\n" + "|---" * 4 + "|")
    for name, deviation in {"iso10211-1": column, "iso10211-2": roof, "iso10211-4": bar, "en15026": uptake}.items():
        with tempfile.TemporaryDirectory() as folder:
            start, saved = time.monotonic(), Path(folder, "result.json")
            subprocess.run(
                [sys.executable, "-m", "kanphys", "solve", name, "-o", saved], check=True, capture_output=True
            )
            seconds, result = time.monotonic() - start, load(saved)
        print(f"| {name} | {deviation(result, SolutionField.of(result))} | {seconds:.1f} |", flush=True)


def timed(work, repeats=3):
    seconds = []
    for _ in range(repeats):
        start, outcome = time.process_time(), work()
        seconds.append(time.process_time() - start)
    return outcome, min(seconds)


def peer():
    regions = [([(0, 1), (0, 0.2), (0, 1)], 0.1), ([(0.45, 0.55), (0, 0.6), (0.475, 0.525)], 50)]

    def warm(x):
        return (x[1] > 0.2 - 1e-12) & (np.abs(x[[0, 2]] - 0.5) < 0.5 - 1e-12).all(axis=0)

    surfaces, spec = [(warm, 1, 0.1), (lambda x: x[1] < 1e-12, 0, 0.1)], load_problem("iso10211-4")[1]
    print("| case 4 by | flow [W] | warmest outer point [°C] | seconds |\n" + "|---" * 4 + "|")
    for tolerance in (0.05, None):
        result, seconds = timed(lambda t=tolerance: solve_problem("bar", spec, SolveOptions(tolerance=t), Clock()))
        warmest = SolutionField.of(result)(np.array([[0.5, 0, 0.5]]))[0]
        label = f"kanphys, --tolerance {tolerance}" if tolerance else "kanphys"
        print(f"| {label} | {result.flows['inside']:.5f} | {warmest:.4f} | {seconds:.2f} |", flush=True)
    for intervals, quadratic in ((8, False), (12, False), (16, False), (4, True), (6, True), (8, True)):
        (nodes, values, flows), seconds = timed(
            lambda n=intervals, q=quadratic: finite_elements(regions, surfaces, n, q), 1
        )
        label = f"scikit-fem, {'quadratic' if quadratic else 'linear'} hexahedra, {len(values):,} unknowns"
        print(f"| {label} | {flows[0]:.5f} | {values[nodes[:, 1] == 0].max():.4f} | {seconds:.2f} |", flush=True)


def stud_wall(wool, d, rsi, intervals):
    top = d + 0.015
    regions = [([(0, 0.3), (-0.0125, top)], 0.2), ([(0, 0.3), (0, d)], wool), ([(0, 0.025), (0, d)], 0.13)]
    surfaces = [(lambda x: x[1] < -0.0125 + 1e-12, 1 / 0.3, rsi), (lambda x: x[1] > top - 1e-12, 0, 0.04)]
    return finite_elements(regions, surfaces, intervals, quadratic=True)[2][0]


def family():
    spec = ProblemSpec(**tomllib.loads(STUD_WALL.read_text(encoding="utf-8")))
    result, seconds = timed(lambda: solve_problem("studs", spec, SolveOptions(), Clock()))
    solution = SolutionField.of(result)
    ranges = solution.problem.ranges
    inner = np.random.default_rng(0).uniform(*np.transpose(list(ranges.values())), (32, 3))
    points = np.vstack([list(product(*ranges.values())), inner])
    truth = np.array([stud_wall(*point, 12) for point in points])
    flows = solution.flows(dict(zip(ranges, points.T, strict=True)))["U"][:, 0]
    print(f"kanphys: the family in {seconds:.2f} s, flows within {np.abs(flows / truth - 1).max():.3%}")
    for intervals in count(1):
        rough, seconds = timed(lambda n=intervals: np.array([stud_wall(*point, n) for point in points]))
        if (error := np.abs(rough / truth - 1).max()) < 0.005:
            print(f"scikit-fem: 1,000 solutions in {1000 * seconds / len(points):.1f} s, flows within {error:.3%}")
            break


def main():
    parts = {"standards": standards, "peer": peer, "family": family}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    with threadpool_limits(1):
        for name in parser.parse_args().parts:
            parts[name]()
            print()


if __name__ == "__main__":
    main()
