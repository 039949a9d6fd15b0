"""The search's throughput on one and two cores beside Operon's, and the time that a million rows add.

    python benchmarks/search.py [throughput] [operon] [rows]

`operon` needs pyoperon, and nothing of kanphys.
"""

import json
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from commands import run

SECONDS = 5


def hard_table(rows: int) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Five inputs and a target that no short formula fits, so that no search ends early."""
    x = np.random.default_rng(0).uniform(1, 3, (5, rows))
    target = np.sin(x[0] * x[1]) * x[2] + np.log(x[3] + x[0] ** x[4]) / (1 + np.exp(x[1] * x[3] - x[2] * x[4]))
    return {f"x{index}": column for index, column in enumerate(x)}, target + np.cos(x[4] * x[3] + x[1])


def throughput() -> None:
    from threadpoolctl import threadpool_limits

    from kanphys.search.gp.archive import Archive
    from kanphys.search.gp.evolution import Evolution
    from kanphys.search.gp.population import Breeding, Workers
    from kanphys.search.language import language_for
    from kanphys.search.options import FitOptions
    from kanphys.search.outcome import Samples
    from kanphys.search.space import space_for
    from kanphys.search.sparse import plain_seeds

    samples, options = Samples(*hard_table(800)), FitOptions()
    space = space_for(samples, language_for(samples, options))
    breeding = Breeding(options.population, options.crossover, options.mutation)
    rates = []
    for threads in (1, 2):
        with ThreadPoolExecutor(threads) as executor, threadpool_limits(1), np.errstate(all="ignore"):
            workers = Workers(executor, np.random.default_rng(0))
            archive = Archive(space, breeding, workers)
            archive.admit(plain_seeds(space, np.arange(800)))
            archive.collect()
            # One worker shares its core with the thread that sorts the populations.
            cores = sorted(os.sched_getaffinity(0))
            pin(cores[:threads])
            start, evolution = time.perf_counter(), Evolution(archive, breeding, workers)
            for _ in range(120):
                evolution.step()
            seconds = time.perf_counter() - start
            pin(cores)
        rates.append(workers.fitted / seconds)
        print(f"kanphys, {threads} cores: {workers.evaluated / seconds:,.0f} evaluations/s, {rates[-1]:,.0f} fits/s")
    print(f"speed-up {rates[1] / rates[0]:.2f}")


def pin(cores: list[int]) -> None:
    for thread in os.listdir("/proc/self/task"):
        os.sched_setaffinity(int(thread), cores)


def operon() -> None:
    from pyoperon.sklearn import SymbolicRegressor

    for rows in (64, 800):
        inputs, target = hard_table(rows)
        model = SymbolicRegressor(
            allowed_symbols="add,sub,mul,div,pow,square,sqrt,exp,log,sin,cos,tanh,fmax,constant,variable",
            objectives=["r2", "length"],
            optimizer_iterations=5,
            max_length=30,
            generations=10**6,
            max_evaluations=10**12,
            max_time=SECONDS,
            n_threads=2,
            random_state=0,
        )
        start = time.perf_counter()
        model.fit(np.asfortranarray(np.array(list(inputs.values())).T), target)
        seconds, stats = time.perf_counter() - start, model.stats_
        # Every child of every generation has its constants fitted.
        children = (stats["generations"] + 1) * model.population_size
        evaluated, fitted = stats["residual_evaluations"] / seconds, children / seconds
        print(f"Operon, 2 cores, {rows} rows: {evaluated:,.0f} evaluations/s, {fitted:,.0f} fits/s")


def rows() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for count in (1000, 1_000_000):
            table = pd.DataFrame(np.random.default_rng(0).uniform(1, 3, (count, 10)).round(6)).add_prefix("x")
            table["y"] = table.x0 + table.x1 * np.exp(-table.x2 * table.x3 / table.x4)
            table.to_csv(path := Path(folder, "table.csv"), index=False)
            seconds, text = run("fit", str(path), "--target", "y", "--json")
            peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6
            print(f"{count:>9,} rows: {seconds:.1f} s, {peak:.2f} GB, {json.loads(text)['formula']}")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("throughput", "operon", "rows"):
        {"throughput": throughput, "operon": operon, "rows": rows}[part]()
