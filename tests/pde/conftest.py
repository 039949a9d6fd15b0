from dataclasses import replace

import pytest

from kanphys.pde.pinn.plan import PLANS


@pytest.fixture(autouse=True)
def small_networks(monkeypatch):
    """A third of the usual weights and points: the same code, in a tenth of the time."""
    monkeypatch.setitem(PLANS, "cpu", replace(PLANS["cpu"], width=6, hidden=3, points=500, most_points=900))
