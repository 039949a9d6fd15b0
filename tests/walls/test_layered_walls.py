import numpy as np
import pytest
from hypothesis import given, settings
from scipy.signal import lfilter
from wall_samples import CAVITY, CONCRETE, DAY, FLOW, HARD_WALLS, HOUR, SOL_AIR, WALLS, between, finite_volumes

from kanphys.walls.transfer_functions import decay_rates, discretised
from kanphys.walls.transient import response_factors, simulate
from kanphys.walls.wall import Layer, characteristics, periodic_flow

SEEDED = settings(max_examples=30, deadline=None, derandomize=True)


def uneven_history(rows=60):
    rng = np.random.default_rng(0)
    seconds = np.cumsum(np.r_[0, rng.choice([600, HOUR, 7 * HOUR], rows - 1)])
    return seconds, 5 + np.cumsum(rng.standard_normal(rows)), 20 + rng.standard_normal(rows)


def assert_agrees_with_finite_volumes(wall):
    history = uneven_history()
    coarse = fine = finite_volumes(wall, *history, 40)[0]
    for cells in (80, 160, 320):  # Under a quick change, a thick and heavy layer needs more.
        coarse, (fine, depths, temperatures) = fine, finite_volumes(wall, *history, cells)
        if np.abs(fine - coarse).max() < 1e-3 * np.abs(fine).max():
            break
    some = slice(None, None, 53)
    exact = simulate(wall, *history, depths[some])
    assert exact.inner_flow == pytest.approx((4 * fine - coarse) / 3, abs=2e-4 * np.abs(fine).max())
    assert exact.temperatures == pytest.approx(temperatures[:, some], abs=0.005)


def assert_steps_reproduce_the_simulation(wall, step):
    discrete = discretised(wall, decay_rates(wall), step)
    assert discrete.factors.sum(axis=1) == pytest.approx(wall.u_value, rel=1e-6)
    (a, b, c), d = discrete.coefficients
    assert np.array([a.sum(), b.sum(), c.sum()]) / d.sum() == pytest.approx(wall.u_value, rel=2e-6)
    outside, inside = np.c_[[0, 0], np.cumsum(np.random.default_rng(1).standard_normal((2, 300)), axis=1)]
    exact = simulate(wall, step * np.arange(301), outside, inside)
    for (own, across, inner), denominator in [(discrete.factors, [1.0]), ((a, b, c), d)]:

        def through(row, temperature, denominator=denominator):
            return lfilter(row[:301], denominator, temperature)

        close = {"abs": 1e-6 * np.abs([exact.inner_flow, exact.outer_flow]).max()}
        assert through(across, outside) - through(inner, inside) == pytest.approx(exact.inner_flow, **close)
        assert through(own, outside) - through(across, inside) == pytest.approx(exact.outer_flow, **close)


@pytest.mark.parametrize("name", HARD_WALLS)
def test_hard_walls_agree_with_finite_volumes(name):
    assert_agrees_with_finite_volumes(HARD_WALLS[name])


@SEEDED
@given(WALLS)
def test_any_wall_agrees_with_finite_volumes(wall):
    assert_agrees_with_finite_volumes(wall)


@pytest.mark.parametrize("step", [60, HOUR, DAY])
@pytest.mark.parametrize("name", HARD_WALLS)
def test_factors_and_coefficients_of_hard_walls(name, step):
    assert_steps_reproduce_the_simulation(HARD_WALLS[name], step)


@SEEDED
@given(WALLS)
def test_factors_and_coefficients_of_any_wall(wall):
    assert_steps_reproduce_the_simulation(wall, 900)


def test_coefficients_of_stone_stay_accurate_over_a_month_of_minutes():
    stone, minutes = HARD_WALLS["stone"], np.arange(30 * 1440)
    (_, b, c), d = discretised(stone, decay_rates(stone), 60).coefficients
    outside, inside = 10 * np.sin(minutes / 5000), np.minimum(minutes / 100, 20)
    drive = np.convolve(b, outside)[: len(minutes)] - np.convolve(c, inside)[: len(minutes)]
    assert lfilter([1], d, drive) == pytest.approx(
        simulate(stone, 60.0 * minutes, outside, inside).inner_flow, abs=1e-3
    )


def test_poles_of_a_bare_slab_and_of_twin_leaves():
    crossing = CONCRETE.resistance * CONCRETE.capacity
    assert decay_rates(HARD_WALLS["bare"]) == pytest.approx((np.pi * np.arange(1, 41)) ** 2 / crossing, rel=1e-12)
    twins, leaf = between(CONCRETE, Layer(1e5), CONCRETE, outside=0, inside=0), (np.pi * np.array([0.5, 1.5])) ** 2
    rates = decay_rates(twins, 4)
    assert rates == pytest.approx(np.repeat(leaf, 2) / crossing, rel=1e-5)
    assert np.all(np.diff(rates) > 0)


def test_published_flow_by_factors_by_coefficients_and_by_simulation():
    discrete, days = discretised(CAVITY, decay_rates(CAVITY), HOUR), np.tile(SOL_AIR - 24, 20)
    (_, b, _), d = discrete.coefficients
    assert CAVITY.u_value == pytest.approx(1.83033, abs=1e-5)
    assert lfilter(discrete.factors[1], 1, days)[-24:] == pytest.approx(FLOW, abs=1e-3)
    assert lfilter(b, d, days)[-24:] == pytest.approx(FLOW, abs=1e-3)
    assert simulate(CAVITY, HOUR * np.arange(24), SOL_AIR, 24, period=DAY).inner_flow == pytest.approx(FLOW, abs=1e-3)


def test_example_d1_of_iso_13786():
    found = characteristics(between(CONCRETE), DAY)
    figures = [found[name] for name in ("periodic_transmittance", "admittance_inside", "admittance_outside")]
    assert [between(CONCRETE).u_value, *figures] == pytest.approx([3.56, 1.83, 5.70, 11.59], rel=3e-3)
    assert found["time_shift_hours"] == pytest.approx(5.7, abs=0.05)


def test_a_thin_sheet_stores_its_heat_on_the_better_coupled_side():
    sheet = HARD_WALLS["steel"]
    found = characteristics(sheet, DAY)
    assert found["heat_capacity_outside"] == pytest.approx(sheet.capacity * 0.13 / 0.17, rel=1e-3)
    assert found["heat_capacity_inside"] == pytest.approx(sheet.capacity * 0.04 / 0.17, rel=1e-3)
    assert characteristics(HARD_WALLS["massless"], DAY)["time_shift_hours"] == 0


def test_harmonic_method_agrees_with_response_factors():
    times, wall = 60.0 * np.arange(1440), between(CONCRETE)
    cycle = 5 + 10 * np.sin(2 * np.pi * times / DAY) + 3 * np.cos(6 * np.pi * times / DAY)
    by_factors = np.convolve(np.tile(cycle, 9), response_factors(wall, 60.0, 1440 * 8)[1], "valid")[1:]
    assert periodic_flow(wall, cycle[::60], DAY, times, 6) == pytest.approx(by_factors, abs=1e-4)
