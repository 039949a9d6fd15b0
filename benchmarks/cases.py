"""Fit the built-in cases and a measured borehole test with each seed, and check every result.

python benchmarks/cases.py [--seeds 10] [--borehole FILE] [--only REGEX]
"""

import argparse
import json
import math
import re
import resource
import statistics
import tempfile
from pathlib import Path

from commands import run

NUMBER = r"([\d.e+-]+)"


def close(value: float | str, expected: float, share: float) -> bool:
    return math.isclose(float(value), expected, rel_tol=share)


def step_law(formula: str, names: tuple[str, str], cold: float, warm: float, alpha: float, share: float) -> bool:
    match = re.fullmatch(rf"{NUMBER} (\+|-) {NUMBER}\*(erfc?)\({NUMBER}\*{names[0]}/sqrt\({names[1]}\)\)", formula)
    if not match or (match[2], match[4]) not in (("+", "erfc"), ("-", "erf")):
        return False
    expected = (cold if match[2] == "+" else warm, warm - cold, 0.5 / math.sqrt(alpha))
    return all(close(match[group], value, share) for group, value in zip((1, 3, 5), expected, strict=True))


def case1(result: dict) -> bool:
    match = re.fullmatch(rf"20 \+ {NUMBER}\*x", result["formula"])
    return bool(match) and close(match[1], 20 / 0.24, 1e-5)


def case2(result: dict) -> bool:
    alpha = next(each["value"] for each in result["reference"]["constants"] if each["name"] == "alpha")
    exact = step_law(result["formula"], ("x", "t"), 20, 40, 2.5e-6, 1e-5)
    return exact and result["r2"] >= 0.999999 and close(alpha, 2.5e-6, 1e-4)


def noisy(result: dict) -> bool:
    return step_law(result["formula"], ("depth", "age"), 8, 35, 8e-7, 0.01)


def case3(result: dict) -> bool:
    return result["r2"] >= 0.9999 and result["terms"] == 7


def case3star(result: dict) -> bool:
    return result["r2"] >= 0.9999 and close(result["dynamics"]["gains"]["Te"]["value"], 2.2019, 0.005)


def borehole(result: dict) -> bool:
    for law in result["front"]:
        if match := re.fullmatch(rf"{NUMBER} \+ {NUMBER}\*log\(t\)", law["formula"]):
            return close(match[2], 1.745, 0.02) and result["r2"] >= law["r2"]
    return False


def noisy_table(folder: Path, seed: int) -> str:
    settings = ("--set", "alpha=8e-7", "--set", "T0=8", "--set", "T1=35")
    _, text = run("generate", "case2", "--noise", "0.01", "--seed", str(seed), *settings)
    path = folder / "noisy.csv"
    path.write_text("depth [m],age [s],soil [degC]\n" + text.split("\n", 1)[1])
    return str(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--borehole", type=Path, help="a thermal response test with the columns t and Tf")
    parser.add_argument("--only", default="")
    args = parser.parse_args()
    run("fit", "case1")
    with tempfile.TemporaryDirectory() as folder:
        sources = {check: lambda seed, name=check.__name__: [name] for check in (case1, case2, case3, case3star)}
        sources[noisy] = lambda seed: [noisy_table(Path(folder), seed), "--target", "soil"]
        if args.borehole:
            sources[borehole] = lambda seed: [str(args.borehole), "--target", "Tf", "--inputs", "t"]
        for check, source in sources.items():
            if not re.search(args.only, check.__name__):
                continue
            runs = [run("fit", *source(seed), "--json", "--seed", str(seed)) for seed in range(args.seeds)]
            times, results = [seconds for seconds, _ in runs], [json.loads(text) for _, text in runs]
            wrong = [(seed, each["formula"], each["r2"]) for seed, each in enumerate(results) if not check(each)]
            print(
                f"{check.__name__:10} {len(runs) - len(wrong)}/{len(runs)} right,",
                f"median {statistics.median(times):.1f} s, slowest {max(times):.1f} s",
                *wrong,
                flush=True,
            )
    print(f"peak memory {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6:.2f} GB")


if __name__ == "__main__":
    main()
