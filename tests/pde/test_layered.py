"""AL-PKAN through layers, against closed forms and the exact simulation."""

import io
import json
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import kanphys
from kanphys.cli.main import run
from kanphys.clock import Clock
from kanphys.pde.pinn.plan import WALL_PLANS
from kanphys.pde.solution import SolveOptions
from kanphys.walls.layered import solver
from kanphys.walls.layered.field import History, superposed
from kanphys.walls.layered.ramp import SETTLED, stack_of
from kanphys.walls.transient import simulate
from kanphys.walls.wall import Layer, Wall, build_wall

HOURS = np.arange(49.0)
NOISE = np.random.default_rng(0).normal(0, 0.3, (2, len(HOURS)))
LOG = pd.DataFrame(
    {
        "t [h]": HOURS,
        "Te [degC]": 22 + 25 * np.maximum(np.sin(HOURS * np.pi / 12), 0) ** 2 + NOISE[0],
        "Ti [degC]": 21 + 2 * np.sin(HOURS * np.pi / 6) + NOISE[1],
    }
)
BARE_SKIN = """[wall]
r_outside = 0
r_inside = 0
layers = [
  { resistance = 0.1, thickness = 0.02 },
  { thickness = 0.05, conductivity = 0.2, density = 600, specific_heat = 1500 },
  { thickness = 0.001, conductivity = 50, density = 7800, specific_heat = 450 },
]
"""
SLAB = Wall((Layer(0.04), Layer(0.2, 2e5, 0.2), Layer(0.13)))
SIDES = ["--data", "log.csv", "--outside", "Te", "--inside", "24"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setitem(WALL_PLANS, "cpu", replace(WALL_PLANS["cpu"], width=6, hidden=3, points=900, most_points=900))
    monkeypatch.chdir(tmp_path)
    LOG.to_csv("log.csv", index=False)


def solved(capsys, *arguments):
    assert run(["solve", *arguments, "--device", "cpu", "--threads", "1", "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def distance(values, exact):
    return np.linalg.norm(values - exact) / np.linalg.norm(exact)


def both_sides():
    return History(3600 * HOURS, {"outside": LOG["Te [degC]"].to_numpy(), "inside": LOG["Ti [degC]"].to_numpy()})


def test_a_cavity_wall_is_solved_saved_predicted_and_used_again(capsys):
    result = solved(capsys, "cavity-wall", *SIDES, "--steps", "40", "-o", "w.json", "-o", "flux.csv", "-o", "w.html")
    assert run(["wall", "cavity-wall", *SIDES, "-o", "exact.csv"]) == 0
    ours, exact = pd.read_csv("flux.csv"), pd.read_csv("exact.csv")
    assert list(ours) == list(exact)[: ours.shape[1]]
    assert distance(ours["q [W/m^2]"], exact["q [W/m^2]"]) == pytest.approx(result["relative_l2"], rel=1e-2)
    assert result["relative_l2"] < 0.005
    assert list(result["responses"]) == ["outside"]
    assert "temperature in the wall" in Path("w.html").read_text(encoding="utf-8")

    Path("points.csv").write_text("x [mm],t [h]\n150,30.5\n105,9\n0,6\n300,1\n0,50\n")
    capsys.readouterr()
    assert run(["predict", "w.json", "points.csv"]) == 0
    points = pd.read_csv(io.StringIO(capsys.readouterr().out))
    halves, wall = np.arange(97) / 2, build_wall(kanphys.load("w.json").wall)
    inner = simulate(wall, 3600 * halves, np.interp(halves, HOURS, LOG["Te [degC]"]), 24, [0.15, 0.105, 0]).temperatures
    np.testing.assert_allclose(points["predicted"][:3], inner[[61, 18, 12], [0, 1, 2]], atol=0.05)
    assert points["outside"].tolist() == [False, False, False, True, True]

    weather = ["--data", "log.csv", "--outside", "Ti", "--inside", "21"]
    again = solved(capsys, "--resume", "w.json", *weather, "--steps", "1")
    assert again["steps"] == result["steps"] + 1
    assert again["relative_l2"] < 0.03


def test_bare_surfaces_a_steel_skin_and_uneven_steps_on_both_sides():
    Path("skin.toml").write_text(BARE_SKIN)
    log = LOG.drop([3, 4, 20, 31])
    solution = kanphys.solve("skin.toml", log, outside="Te", inside="Ti", steps=32, threads=1, device="cpu")
    seconds, outside, inside = log.to_numpy().T * [[3600], [1], [1]]
    depths = [0, 0.01, 0.04, 0.071]
    exact = simulate(build_wall(solution.wall), seconds, outside, inside, depths)
    assert distance(solution.flow, exact.inner_flow) < 0.005
    predicted = solution.predict({"x": np.tile(depths, len(log)), "t": seconds.repeat(len(depths))})["predicted"]
    np.testing.assert_allclose(predicted, exact.temperatures.ravel(), atol=0.05)


def test_the_exact_flow_warns_and_chooses_nothing(monkeypatch):
    def fields():
        return solver.solve_history(SLAB, both_sides(), SolveOptions(steps=2, threads=1), Clock(), {})

    honest = fields()["flow"]
    monkeypatch.setattr(solver, "exact_flow", lambda wall, history: np.ones(len(history.seconds)))
    misled = fields()
    assert misled["flow"] == honest
    assert "off the exact one" in misled["warnings"][0]


def test_an_interrupted_run_keeps_both_sides_and_warns():
    interrupt = threading.Event()
    interrupt.set()
    fields = solver.solve_history(SLAB, both_sides(), SolveOptions(threads=1), Clock(interrupt=interrupt), {})
    assert (fields["stopped"], list(fields["responses"])) == ("interrupted", ["outside", "inside"])
    assert not fields["solved"]
    assert fields["warnings"][0].startswith("not solved")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_wall_is_solved_on_a_gpu():
    fields = solver.solve_history(SLAB, both_sides(), SolveOptions(steps=40, device="cuda"), Clock(), {})
    assert fields["relative_l2"] < 0.005


def test_a_wall_without_mass_or_change_is_steady(capsys):
    Path("foil.toml").write_text("[wall]\nlayers = [{ resistance = 0.33 }]")
    result = solved(capsys, "foil.toml", *SIDES, "-o", "foil.md")
    np.testing.assert_allclose(result["flow"], 2 * (LOG["Te [degC]"] - 24))
    result = solved(capsys, "cavity-wall", "--data", "log.csv", "--outside", "0", "--inside", "20")
    np.testing.assert_allclose(result["flow"], -20 * 1.83033, rtol=1e-5)
    assert result["responses"] == {}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["cavity-wall"], "a wall needs temperatures"),
        (["case1", *SIDES], "--inside is for a wall file"),
        (["guess.toml", *SIDES], "layer_1.resistance has only a guess"),
        (["many.toml", *SIDES], "has 31 layers"),
    ],
)
def test_mistakes_are_named(capsys, arguments, message):
    Path("guess.toml").write_text("[wall]\nlayers = [{ resistance = { guess = 1 } }]")
    board = "{ thickness = 0.01, conductivity = 1, density = 900, specific_heat = 900 },"
    Path("many.toml").write_text(f"[wall]\nlayers = [{board * 31}]")
    assert run(["solve", *arguments]) == 2
    assert message in capsys.readouterr().err


def test_massless_layers_merge_and_a_slabs_time_constants_add_up():
    solid = Layer(0.3, 1e5)
    stack = stack_of(Wall((Layer(0.1), Layer(0.2), solid, Layer(1), Layer(2), solid, Layer(0))), from_inside=True)
    assert (stack.front, stack.layers, stack.back) == (0, (solid, Layer(3), solid), pytest.approx(0.3))
    constants = 0.3 * 1e5 / (np.pi * np.arange(1, 10**5)) ** 2
    assert stack_of(Wall((solid,)), from_inside=False).settling == pytest.approx(SETTLED * constants.sum(), rel=1e-4)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.floats(0.01, 5), st.floats(-30, 30)), min_size=2, max_size=30))
def test_ramps_add_up_to_the_lag_of_a_single_mass(rows):
    steps, values = np.array(rows).T
    seconds, lags = np.cumsum(steps), np.expm1(np.linspace(0, 3, 1000))
    lagging = [0.0]
    for step, rise in zip(steps[1:], np.diff(values), strict=True):
        lagging.append(lagging[-1] * np.exp(-step) - rise / step * np.expm1(-step))
    ((_, found),) = superposed(lags, np.exp(-lags)[:, None], seconds, values, seconds)
    np.testing.assert_allclose(found[:, 0], lagging, atol=1e-3)
