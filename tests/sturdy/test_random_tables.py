"""`fit` on seeded tables with flags, ties, zeros and extreme scales ends with a law that predicts its own rows."""

import numpy as np
import pandas as pd
import pytest

import kanphys

ROWS = 150
COLUMNS = [
    lambda rng: rng.normal(0, 3, ROWS),
    lambda rng: 1.0 * (rng.random(ROWS) < 0.1),
    lambda rng: 1.0 * rng.integers(0, 4, ROWS),
    lambda rng: np.maximum(rng.normal(0, 300, ROWS), 0),
    lambda rng: 10 ** rng.uniform(-6, 6, ROWS),
    lambda rng: 1e9 + 60.0 * np.arange(ROWS),
]
CURVES = [np.sqrt, np.square, lambda z: np.maximum(z - 0.5, 0), lambda z: 1.0 * (z > 0.6), lambda z: np.sin(9 * z)]


def random_table(rng):
    table = pd.DataFrame({f"x{n}": rng.choice(COLUMNS)(rng) for n in range(rng.integers(1, 4))})
    shares = ((table - table.min()) / (table.max() - table.min())).to_numpy().T
    first, second, third = (rng.choice(CURVES)(rng.choice(shares)) for _ in range(3))
    y = (first * second + rng.normal() * third) * (1 + rng.choice([0, 0.1]) * rng.standard_normal(ROWS))
    table["y"] = y * rng.choice([1, 1e-12])
    return table.assign(date=pd.date_range("2024-01-01", periods=ROWS)) if rng.random() < 0.3 else table


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(16))
def test_a_fit_ends_with_a_law_that_is_defined_on_its_rows(seed):
    table = random_table(np.random.default_rng(seed))
    result = kanphys.fit(table, "y", threads=1, generations=31, population=100, test_fraction=0)
    assert np.isfinite(result.predict(table).predicted).all()
    assert result.r2_train > 0 if np.count_nonzero(table.y) > 1 else result.verdict == "no-law"


def test_a_third_of_the_held_out_rows_are_not_excused_as_outliers():
    x = np.random.default_rng(0).uniform(1, 5, 45)
    y = 2 * x + 30 * np.isin(np.arange(45), [3, 20, 37, 40, 43])
    result = kanphys.fit({"date": pd.date_range("2024-01-01", periods=45), "x": x, "y": y}, "y", form="static")
    assert result.verdict not in ("exact", "good")
