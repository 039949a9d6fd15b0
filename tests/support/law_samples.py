"""Samples of known laws, and a test of whether a formula is the same law."""

import numpy as np
import pandas as pd

import kanphys
from kanphys.clock import Clock
from kanphys.estimate.constants import fit_constants
from kanphys.formula.evaluate import evaluate
from kanphys.formula.parse import parse
from kanphys.formula.tree import complexity, symbols
from kanphys.search.options import FitOptions
from kanphys.search.outcome import Samples
from kanphys.search.search import search


def sample(law, ranges, rows=400, noise=0.0, seed=0, units=None, unit=None):
    rng = np.random.default_rng(seed)
    inputs = {name: rng.uniform(*span, rows) for name, span in ranges.items()}
    target = evaluate(parse(law), inputs)
    return Samples(inputs, target + noise * target.std() * rng.standard_normal(rows), units or {}, unit)


def found(samples, clock=None, **options):
    return search(samples, FitOptions(**{"engine": "gp", "threads": 1} | options), clock or Clock())


def best(samples, clock=None, **options):
    return found(samples, clock, **options).proposals[0].formula


def fitted(samples, **options):
    """What a user gets: the search, and the choice after it."""
    table = pd.DataFrame(
        {
            f"{name} [{samples.units[name]}]" if name in samples.units else name: column
            for name, column in samples.inputs.items()
        }
    )
    return kanphys.fit(
        table.assign(y=samples.target), "y", **{"engine": "gp", "threads": 1, "test_fraction": 0} | options
    )


def assert_same_law(formula, law, ranges):
    """With its constants refitted the formula is exact on fresh rows, and it is about as short as the law."""
    fresh = sample(law, ranges, seed=99)
    errors = evaluate(fit_constants(formula, fresh.inputs, fresh.target), fresh.inputs) - fresh.target
    assert np.std(errors) < 1e-8 * np.std(fresh.target)
    assert set(symbols(formula)) == set(symbols(parse(law)))
    assert complexity(formula) <= complexity(parse(law)) + 4
