"""Differential equations in each target, against the exact course of a linear system and of one that reads the time."""

import importlib.util
import io
import shutil

import numpy as np
import openpyxl
import pytest
from erl_interpreter import Interpreter
from scipy.linalg import expm
from targets import EACH_STEP, energyplus_values, recalculated, run_c, simulated_modelica

from kanphys.formula.export.c import rates_to_c
from kanphys.formula.export.energyplus import rates_to_energyplus
from kanphys.formula.export.excel import rates_to_workbook
from kanphys.formula.export.modelica import rates_to_modelica
from kanphys.formula.export.rates import Rates
from kanphys.formula.parse import parse

HOURS, OUTSIDE, TOLERANCE = 6, 3.0, 1e-4


def system(name, inputs, **formulas):
    trees, starts = {state: parse(text) for state, text in formulas.items()}, {"T": 20.0, "step": 12.0, "t": 0.0}
    meanings = {column: f"{column} */" for column in [*trees, *inputs]}
    return Rates(name, trees, inputs, meanings, "t", "h", 3600.0, 0.15, starts, trees)


# Its second state has the name of a variable of the exported integrators.
HOUSE = system("house", ["Te"], T="(step - T)/2", step="(T - step)/5 + Max(Te, 0)/8 - step/8")
WAVE = system("wave", ["t"], T="cos(t)")


def house(hours, start=(20, 12)):
    return OUTSIDE + expm(hours * np.array([[-1 / 2, 1 / 2], [1 / 5, -1 / 5 - 1 / 8]])) @ np.subtract(start, OUTSIDE)


EXACT = pytest.approx([*house(HOURS), 20 + np.sin(HOURS)], abs=TOLERANCE)


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
@pytest.mark.parametrize("header", [False, True])
def test_c_gives_the_rates_and_advances_the_states(header, tmp_path):
    statements = f"""house_state a = {{20, 12}}, rate; wave_state b = {{20, 0}};
        house_rates(&a, {OUTSIDE}, &rate); house_advance(&a, {OUTSIDE}, {HOURS}); wave_advance(&b, {HOURS});
        printf("%.17g %.17g %.17g %.17g", rate.T, a.T, a.step, b.T);"""
    rate, *states = run_c(rates_to_c([HOUSE, WAVE], header) * (1 + header), statements, tmp_path)
    assert (rate, states) == (-4, EXACT)


@pytest.mark.parametrize("timesteps_per_hour", [1, 12])
def test_erl_advances_the_states_through_any_zone_timestep(timesteps_per_hour):
    erl = Interpreter(rates_to_energyplus([HOUSE, WAVE]), ["house_Te"], 1 / timesteps_per_hour)
    erl.shared["HOUSE_TE"] = OUTSIDE
    erl.call("BeginNewEnvironment")
    for _ in range(HOURS * timesteps_per_hour):
        erl.call(EACH_STEP)
    assert [erl.shared[name] for name in ("HOUSE_T", "HOUSE_STEP", "WAVE_T")] == EXACT


@pytest.mark.skipif(not importlib.util.find_spec("pyenergyplus"), reason="needs EnergyPlus")
def test_energyplus_reports_the_states(tmp_path):
    text = rates_to_energyplus([HOUSE, WAVE])
    found = energyplus_values(text, {"house_Te": [OUTSIDE]}, 1, tmp_path)
    # The warm-up has moved the house from its start, and the wave starts again after it.
    states = np.column_stack([found["house_T"], found["house_step"]])
    assert states[HOURS] == pytest.approx(house(HOURS, states[0]), abs=TOLERANCE)
    assert found["wave_T"][:24] == pytest.approx(20 + np.sin(np.arange(1, 25)), abs=TOLERANCE)


@pytest.mark.skipif(not shutil.which("omc"), reason="needs OpenModelica")
def test_openmodelica_integrates_in_seconds(tmp_path):
    blocks = f"house.Law a(Te = {OUTSIDE}); wave.Law b(t = time/3600); Real y0 = a.T, y1 = a.step, y2 = b.T;"
    rows = simulated_modelica(rates_to_modelica([HOUSE, WAVE]), blocks, 3600 * HOURS, HOURS, tmp_path)
    assert [float(rows[3600 * HOURS][f"y{index}"]) for index in range(3)] == pytest.approx(EXACT.expected, abs=1e-3)


@pytest.fixture
def workbook():
    rows = {"t": np.arange(8 * HOURS + 1) / 8, "Te": [OUTSIDE] * (8 * HOURS + 1)}
    return rates_to_workbook([HOUSE, WAVE], [rows, rows])


def last_states(book):
    return [
        book[sheet][f"{column}{8 * HOURS + 2}"].value
        for sheet, column in (("house", "C"), ("house", "D"), ("wave", "B"))
    ]


def test_a_workbook_shows_the_course_before_it_is_recalculated(workbook):
    assert last_states(openpyxl.load_workbook(io.BytesIO(workbook), data_only=True)) == EXACT


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_libreoffice_integrates_from_row_to_row_and_refuses_a_long_step(workbook, tmp_path):
    book = openpyxl.load_workbook(io.BytesIO(workbook))
    book.copy_worksheet(book["house"])["A3"] = 1
    done = recalculated(book, tmp_path)
    assert last_states(done) == EXACT
    assert done["house Copy"]["C3"].value == "#N/A"
