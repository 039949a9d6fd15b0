"""AL-PKAN's errors under a time limit, with default options, beside DeepXDE's.

    python benchmarks/pde.py [PROBLEM ...] [--seeds 0 1 2] [--device cpu|cuda] [--deepxde PYTHON]

A PROBLEM is a built-in name or a problem file; `others` stands for those in benchmarks/problems. Runs go one at a time,
each in a fresh process. PYTHON is an interpreter that has deepxde. Peak memory needs Linux or macOS.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np

from kanphys.pde.field import SolutionField
from kanphys.pde.reference import errors, grid, scoring_grid
from kanphys.tasks.cases.source import load_source
from kanphys.tasks.store import load

HERE = Path(__file__).parent
WITH_DEEPXDE = ("helmholtz", "burgers", "klein-gordon")
MAIN = (*WITH_DEEPXDE, "black-scholes", "case2", "case3")


def run(command):
    """The wall time [s] and the peak memory [MB] of a command."""
    start = time.monotonic()
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen([str(part) for part in command], stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            sys.exit(log.read().decode())
    return time.monotonic() - start, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def error_of(result):
    """The relative L2 error; of a temperature, without the level that would flatter it."""
    solution = SolutionField.of(result)
    problem, exact = solution.problem, solution.exact
    if result.name == "case2":
        table = load_source("case2").table
        points = np.column_stack([table.column(name).values for name in ("x", "t")])
        return errors(solution(points) - 20, exact(points) - 20)["relative_l2"]
    if result.problem.units.get(problem.unknowns[0]) == "degC":
        return np.sqrt(result.mse / np.nanvar(exact(scoring_grid(problem, result.network.embedding.corners))))
    return result.relative_l2


def ours(problem, seed, arguments, folder):
    saved = folder / "result.json"
    options = [
        "--seed",
        seed,
        "--time-limit",
        arguments.seconds,
        "--method",
        "network",
        "--device",
        arguments.device,
        "-o",
        saved,
    ]
    seconds, memory = run([sys.executable, "-m", "kanphys", "solve", problem, *options])
    result = load(saved)
    error = error_of(result)
    size = f"{len(result.network.weights)} weights, {result.steps} steps, {memory:.0f} MB"
    print(f"{result.name} seed {seed}: {error:.1e} in {seconds:.1f} s, {result.stopped}, {size}", file=sys.stderr)
    return result, (error, seconds, memory)


def theirs(result, seed, arguments, folder):
    values = folder / "values.npy"
    seconds, _ = run([arguments.deepxde, HERE / "pde_deepxde.py", result.name, arguments.seconds, seed, values])
    solution = SolutionField.of(result)
    error = errors(np.load(values), solution.exact(grid(solution.problem, [101, 101])))["relative_l2"]
    print(f"{result.name} seed {seed}: DeepXDE {error:.1e} in {seconds:.1f} s", file=sys.stderr)
    return error


def row(problem, arguments, folder):
    figures, peers = [], []
    for seed in arguments.seeds:
        result, measured = ours(problem, seed, arguments, folder)
        figures.append(measured)
        if arguments.deepxde and problem in WITH_DEEPXDE:
            peers.append(theirs(result, seed, arguments, folder))
    error, seconds, memory = zip(*figures, strict=True)
    beside = f"{median(peers):.1e} | {median(peers) / median(error):,.0f}" if peers else " | "
    return (
        f"| {result.name} | {median(error):.1e} | {max(error):.1e} | {median(seconds):.0f} | {max(memory):.0f} "
        f"| {beside} |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("problems", nargs="*", default=MAIN)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--deepxde", metavar="PYTHON")
    arguments = parser.parse_args()
    others = sorted((HERE / "problems").glob("*.toml"))
    print("| problem | median error | worst | seconds | peak MB | DeepXDE | times better |\n" + "|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.problems:
            for problem in others if name == "others" else [name]:
                print(row(problem, arguments, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
