import numpy as np
import pytest

import kanphys
from kanphys.formula.evaluate import evaluate
from kanphys.formula.tree import constants
from kanphys.report.digits import SHIFT, paper_formula
from kanphys.report.exports import export_text

NOISE = np.random.default_rng(0).standard_normal(60)


def on_paper(law):
    return paper_formula(law.tree(), law.template, law)


def test_an_equation_has_the_digits_that_the_uncertainties_leave():
    x = np.linspace(-1, 1, 60)
    law = kanphys.fit({"x": x, "y": 2.21437 * x + 0.15 * NOISE}, "y", model="k*x")
    (k,) = law.constants
    assert 0.03 < k.stderr < 0.09
    assert constants(on_paper(law)) == [round(k.value, 2)]
    assert rf"y = {k.value:.2f}\,x" in export_text([law], "latex")


@pytest.mark.parametrize("offset", [0, 30, 2000])
def test_correlated_constants_keep_the_digits_that_hold_the_fit(offset):
    x = offset + np.linspace(0, 1, 60)
    law = kanphys.fit({"x": x, "y": 3 * x - 5 + 0.1 * NOISE}, "y", model="a*x + b")
    moved = evaluate(on_paper(law), {"x": x}) - evaluate(law.tree(), {"x": x})
    design = np.column_stack([x, np.ones(60)])
    errors = np.sqrt(np.einsum("ri,ij,rj->r", design, law.covariance, design))
    assert np.all(np.abs(moved) <= SHIFT * errors)


def test_an_exact_law_keeps_its_formula():
    law = kanphys.fit({"x": np.arange(60.0), "y": 83.3333 * np.arange(60.0)}, "y", model="k*x")
    assert evaluate(on_paper(law), {"x": 1.0}) == pytest.approx(83.3333, rel=1e-9)
