"""Measure `identify`, and print each figure beside its target.

    python benchmarks/identify.py [rates] [houses] [fields] [measured] [rows] [--shared FOLDER] [--houses N]

FOLDER holds laws/, with the public suites rates.csv and odebench.csv and their scorer score_rates.py, and data/, with
the measured files. The suites are run as whole commands, and the rest in this process.
"""

import argparse
import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import sympy
from commands import KANPHYS
from fields import KINDS, field
from houses import house
from scipy.signal import lfilter

import kanphys

PARTS = ("rates", "houses", "fields", "measured", "rows")
HOURS_PER_YEAR = 8784


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; by default all")
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[2] / "shared")
    parser.add_argument("--houses", type=int, default=100)
    arguments = parser.parse_args()
    for part in arguments.parts or PARTS:
        {"rates": rates, "houses": houses, "fields": fields, "measured": measured, "rows": rows}[part](arguments)


def rates(arguments: argparse.Namespace) -> None:
    laws = arguments.shared / "laws"
    for suite in (laws / "rates.csv", laws / "odebench.csv", Path(__file__).parent / "laws" / "rates_unseen.csv"):
        command = [sys.executable, str(laws / "score_rates.py"), str(suite), "--noise", "0.02", "--command", KANPHYS]
        *lines, total = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
        print(
            f"{suite.name}: {total}; missed: {', '.join(line.split()[1] for line in lines if line.startswith('MISS'))}"
        )


def houses(arguments: argparse.Namespace) -> None:
    """Houses that were not used in tuning, with small and with large unmeasured gains in turn."""
    found, began = [], time.perf_counter()
    for seed in range(1000, 1000 + arguments.houses):
        table, true = house(seed, gains=(0.6, 2.5)[seed % 2])
        loss = kanphys.identify(table, states="T", rc=True, outside="Te", heat="P", sun="G").heat_loss
        low, high = loss.low or 0.0, loss.high or np.inf
        found.append((abs(loss.value / true - 1), (high - low) / 2 / true, low < true < high))
    errors, reaches, covered = np.transpose(found)
    print(
        f"{len(found)} houses: median error {np.median(errors):.1%} (target 4 %), {covered.sum():.0f} intervals cover "
        f"(target 90 %), median half-width {np.median(reaches):.1%}, "
        f"{(time.perf_counter() - began) / len(found):.1f} s each"
    )


def fields(_: argparse.Namespace) -> None:
    def coefficients(text: str) -> dict[str, float]:
        """By term, and an exponential's growth as a term of its own."""
        rate = sympy.sympify(text)
        parts = (node.args[0].as_coeff_Mul() for node in rate.atoms(sympy.exp))
        growths = {f"exp({name})": float(growth) for growth, name in parts}
        terms = rate.replace(sympy.exp, lambda _: sympy.Symbol("exponential")).expand().as_coefficients_dict()
        return {str(term): float(value) for term, value in terms.items()} | growths

    for kind, (equation, *_) in KINDS.items():
        result = kanphys.identify(field(kind, seed=1), states="u", space="x", time="t")
        true, found = coefficients(equation), coefficients(result.equations["u"])
        is_right = true.keys() == found.keys()
        outcome = f"within {max(abs(found[t] / true[t] - 1) for t in true):.1%}" if is_right else "WRONG TERMS"
        print(f"{kind}: u_t = {result.equations['u']}, {outcome} (target 5 %), {result.seconds:.1f} s")


def measured(arguments: argparse.Namespace) -> None:
    data = arguments.shared / "data"
    columns = {"states": "T_int", "outside": "T_ext", "heat": "P_hea", "sun": "I_sol"}
    print(kanphys.identify(data / "house_armadillo.csv", rc=True, **columns), "(target 45 to 55 W/K)")
    table = pd.read_csv(data / "soil_fargo.csv").filter(regex=r"T\d+cm").interpolate()
    depths = np.array([float(name[1:-2]) for name in table])
    angles = 2 * np.pi * np.arange(len(table)) / HOURS_PER_YEAR
    waves = np.linalg.lstsq(np.column_stack([np.cos(angles), np.sin(angles), np.ones(len(table))]), table)[0]
    for top in (50, 80, 100):
        deep = depths >= top
        fading = -1 / np.polyfit(depths[deep], np.log(np.hypot(*waves[:2]))[deep], 1)[0]
        result = kanphys.identify(data / "soil_fargo.csv", stack="T{z}cm", states="T", space="z", where=f"z >= {top}")
        print(
            f"soil from {top} cm: T_t = {result.equations['T']} ({result.constants[0].low:.3g} to "
            f"{result.constants[0].high:.3g} cm²/h); the yearly wave fades over {fading:.0f} cm, "
            f"which means {np.pi / HOURS_PER_YEAR * fading**2:.3g} cm²/h"
        )


def rows(_: argparse.Namespace) -> None:
    """A room that is logged every minute."""
    for count in (100_000, 1_000_000):
        rng, hours, kept = np.random.default_rng(0), np.arange(count) / 60, np.exp(-1 / 60 / 20)
        outside = 5 + 4 * np.sin(hours / 3.82) + 3 * np.sin(hours / 53)
        heat = 500.0 * rng.integers(0, 8, count)[np.cumsum(rng.random(count) < 0.003)]
        inside = lfilter([0, 1 - kept], [1, -kept], outside + heat / 125) + 0.1 * rng.standard_normal(count)
        result = kanphys.identify({"t [h]": hours, "Te [degC]": outside, "Q [W]": heat, "T [degC]": inside}, states="T")
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(f"{count:,} rows: T_t = {result.equations['T']}, {result.seconds:.1f} s, {peak:.2f} GB (target 2)")


if __name__ == "__main__":
    main()
