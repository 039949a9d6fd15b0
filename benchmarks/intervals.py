"""How often the 95 % intervals and bands of `fit` hold the truth, under each kind of noise and beyond the data.

python benchmarks/intervals.py [noise] [beyond] [--draws 200]
"""

import argparse

import numpy as np
from scipy import signal

import kanphys

ROWS, GROUPS = 200, 12


def drift(rng: np.random.Generator, memory: float) -> np.ndarray:
    kept = np.exp(-1 / memory)
    return signal.lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.standard_normal(ROWS + 1000))[1000:]


def draw(kind: str, rng: np.random.Generator) -> dict:
    """A table of y = 1 + 2x under one kind of noise."""
    x, white, group = rng.uniform(0.5, 30, ROWS), rng.standard_normal(ROWS), np.arange(ROWS) % GROUPS
    if kind in ("drift", "slow drift"):
        x = 15 + 4 * drift(rng, 5)
    elif kind == "groups":
        x = rng.uniform(3, 27, GROUPS)[group] + rng.standard_normal(ROWS)
    f = 1 + 2 * x
    noise = {
        "constant": lambda: white,
        "relative": lambda: 0.05 * f * white,
        "mixed": lambda: np.hypot(1, 0.08 * f) * white,
        "heavy tails": lambda: rng.standard_t(2.5, ROWS),
        "skewed": lambda: f * (rng.lognormal(-0.18, 0.6, ROWS) - 1),
        "drift": lambda: drift(rng, 10) + 0.5 * white,
        "slow drift": lambda: drift(rng, 50) + 0.5 * white,
        "groups": lambda: rng.standard_normal(GROUPS)[group] + 0.5 * white,
        "stated": lambda: 0.03 * f * white,
        "in the input": lambda: 0.5 * white,
    }[kind]()
    read = x + rng.standard_normal(ROWS) * (kind == "in the input")
    return {"x": read, "y": f + noise} | ({"house": [f"h{number}" for number in group]} if kind == "groups" else {})


KINDS = {
    **{
        kind: {} for kind in ("constant", "relative", "mixed", "heavy tails", "skewed", "drift", "slow drift", "groups")
    },
    "stated": {"sigma": {"y": "3%"}},
    "in the input": {"sigma": {"x": 1}},
}
# Each law with the range of its input. It is predicted up to a quarter of that range further.
LAWS = [
    (lambda x: 3 * x**0.65, 10, 70),
    (lambda x: 20 + 15 * np.exp(-x / 4), 0, 8),
    (lambda x: 5 * x / (2 + x), 0.5, 6),
    (lambda x: 611 * np.exp(17.6 * x / (x + 243)), 0, 25),
    (lambda x: 4 + 1.7 * np.log(x), 10, 80),
    (lambda x: 1 + 0.3 * x + 0.02 * x**2, 1, 10),
    (lambda x: np.tanh(x) / x, 0.2, 2),
    (lambda x: 1 / (0.17 + x / 0.04), 0.02, 0.2),
]


def inside(law: kanphys.Fit, table: dict) -> float:
    band = law.predict(table)
    return float(np.mean((band["low"] <= table["y"]) & (table["y"] <= band["high"])))


def noise(draws: int) -> None:
    print("| noise | offset | slope | band |\n|---|---|---|---|")
    for kind, options in KINDS.items():
        held = []
        for seed in range(draws):
            rng = np.random.default_rng(seed)
            law = kanphys.fit(draw(kind, rng), "y", model="a + b*x", test_fraction=0, **options)
            pairs = zip(law.constants, (1, 2), strict=True)
            held.append([*(found.low <= truth <= found.high for found, truth in pairs), inside(law, draw(kind, rng))])
        print(f"| {kind} | " + " | ".join(f"{100 * share:.1f}" for share in np.mean(held, axis=0)) + " |", flush=True)


def beyond(draws: int) -> None:
    shares = []
    for number, (law, low, high) in enumerate(LAWS):
        for seed in range(max(draws // 50, 1)):
            rng, rows = np.random.default_rng([number, seed]), (20, 200)[seed % 2]
            known, new = rng.uniform(low, high, rows), rng.uniform(high, high + (high - low) / 4, 500)
            tables = [{"x": x, "y": law(x) * (1 + 0.02 * rng.standard_normal(len(x)))} for x in (known, new)]
            found = kanphys.fit(tables[0], "y", generations=40)
            shares.append(inside(found, tables[1]))
            print(f"{rows:4} rows {shares[-1]:5.2f} {len(found.rivals)} rivals  {found.formula}", flush=True)
    print(f"bands hold {100 * np.mean(shares):.1f} % of new rows up to a quarter of the range beyond the data")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["noise", "beyond"])
    parser.add_argument("--draws", type=int, default=200)
    args = parser.parse_args()
    for part in args.parts:
        {"noise": noise, "beyond": beyond}[part](args.draws)
