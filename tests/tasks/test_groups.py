"""The choice of one form for all groups of `--per`."""

import numpy as np
import pandas as pd
import pytest

from kanphys.formula.tree import constant, constants, number, symbol
from kanphys.search.options import FitOptions
from kanphys.search.outcome import Proposed
from kanphys.tables.prepare import prepare
from kanphys.tables.read import from_frame
from kanphys.tasks.fit.groups import choose_form
from kanphys.tasks.fit.regression import Regression


def test_a_fraction_that_suited_one_group_is_fitted_to_all():
    dp, leakage = np.tile(np.linspace(10, 70, 9), 4), np.repeat([40, 90, 60, 25], 9)
    flow = leakage * dp**0.65 * (1 + 0.02 * np.random.default_rng(0).standard_normal(36))
    table = from_frame(pd.DataFrame({"house": np.repeat([*"abcd"], 9), "dp": dp, "Q": flow}))
    dataset = prepare(table, FitOptions(target="Q", per="house"))
    snapped = Proposed(constant(40) * symbol("dp") ** (number(2) / number(3)), 0.0)
    (chosen, *_) = choose_form([snapped], Regression(dataset), dataset.per, 0)
    assert constants(chosen.law.formula) == pytest.approx([50, 0.65], rel=0.05)
