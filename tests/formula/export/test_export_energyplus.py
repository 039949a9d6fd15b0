import importlib.util
import re

import pytest
from erl_interpreter import Interpreter
from export_cases import ROWS, cases, laws
from targets import EACH_STEP, energyplus_values, outputs

from kanphys.errors import InputError
from kanphys.formula.export.energyplus import to_energyplus
from kanphys.formula.export.subject import Subject
from kanphys.formula.parse import parse


def names(text):
    return re.findall(r"^! EnergyManagementSystem:Sensor, (\w+),", text, re.MULTILINE)


def interpret(case, timesteps_per_hour):
    text = to_energyplus([case.law])
    erl, values = Interpreter(text, names(text), 1 / timesteps_per_hour), []
    erl.call("BeginNewEnvironment")
    for row in range(ROWS):
        erl.shared |= {
            name.upper(): column[row] for name, column in zip(names(text), case.inputs.values(), strict=True)
        }
        for _ in range(timesteps_per_hour):
            erl.call(EACH_STEP)
        values.append(erl.shared[outputs(text)[0].upper()])
    return values


def test_the_programs_give_the_predicted_values():
    for case in cases():
        case.check(interpret(case, 1))


def test_a_dynamic_law_keeps_its_own_step_under_a_shorter_zone_timestep():
    for case in cases():
        if case.law.memory:
            case.check(interpret(case, 6))


@pytest.mark.skipif(not importlib.util.find_spec("pyenergyplus"), reason="needs EnergyPlus")
@pytest.mark.parametrize("timesteps_per_hour", [1, 6])
def test_energyplus_reports_the_predicted_values_in_each_environment(timesteps_per_hour, tmp_path):
    text = to_energyplus(laws())
    columns = [column for case in cases() for column in case.inputs.values()]
    found = energyplus_values(text, dict(zip(names(text), columns, strict=True)), timesteps_per_hour, tmp_path)
    for case, output in zip(cases(), outputs(text), strict=True):
        for day in found[output].reshape(2, 24, timesteps_per_hour):
            case.check(day[:ROWS, -1])


@pytest.mark.parametrize(("formula", "step", "message"), [("lag(x, 1)", None, "--step"), ("lag(x, 1001)", 60, "1,000")])
def test_a_dynamic_law_needs_a_step_and_a_short_memory(formula, step, message):
    with pytest.raises(InputError, match=message):
        to_energyplus([Subject("a", "y", parse(formula), {"x": "x", "y": "y"}, step_seconds=step)])
