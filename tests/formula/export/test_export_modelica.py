import re
import shutil

import pymoca.parser
import pytest
from export_cases import ROWS, STEP, cases, laws
from targets import simulated_modelica

from kanphys.errors import InputError
from kanphys.formula.export.modelica import to_modelica
from kanphys.formula.export.subject import Subject
from kanphys.formula.parse import parse


def test_pymoca_parses_a_block_with_a_connector_for_each_column():
    chosen = [law for law in laws() if not law.name.startswith("law") or law.memory or law.name.endswith("0")]
    classes = pymoca.parser.parse(to_modelica(chosen), bypass_cache=True).classes.values()
    packages = [node for node in classes if node.type == "package"]
    for law, package in zip(chosen, packages, strict=True):
        kinds = [str(symbol.type) for symbol in package.classes["Law"].symbols.values()]
        assert (kinds.count("RealInput"), kinds.count("RealOutput")) == (len(law.inputs), 1)


def test_no_sign_follows_an_operator():
    """The grammar allows a sign only at the start of an arithmetic expression."""
    code = re.sub(r'"(\\.|[^"\\])*"', "", to_modelica(laws()))
    assert not re.search(r"[-+*/^]\s*[-+]", code)


@pytest.mark.skipif(not shutil.which("omc"), reason="needs OpenModelica")
def test_openmodelica_simulates_the_predicted_values(tmp_path):
    code, lines = to_modelica(laws()), []
    for index, (case, package) in enumerate(zip(cases(), code.split("\npackage "), strict=True)):
        name, inputs = package.removeprefix("package ").split()[0], re.findall(r"RealInput (\w+) \"", package)
        # Each input changes half a step before it is sampled.
        held = [f"{{{', '.join(map(str, column))}}}" for column in case.inputs.values()]
        lines += [f"constant Real u{index}_{k}[{ROWS}] = {values};" for k, values in enumerate(held)]
        bindings = ", ".join(f"{each} = u{index}_{k}[row]" for k, each in enumerate(inputs))
        output = re.findall(r"RealOutput (\w+) \"", package)[0]
        lines.append(f"{name}.Law law{index}_({bindings}); Real y{index} = law{index}_.{output};")
    lines.insert(0, f"Integer row = min(integer(time/{STEP} + 1.5), {ROWS});")
    by_time = simulated_modelica(code, "\n".join(lines), ROWS * STEP, 4 * ROWS, tmp_path)
    for index, case in enumerate(cases()):
        case.check([float(by_time[round((row + 0.25) * STEP)][f"y{index}"]) for row in range(ROWS)])


def test_a_dynamic_law_needs_its_step():
    with pytest.raises(InputError, match="--step"):
        to_modelica([Subject("a", "y", parse("lag(x, 1)"), {"x": "x", "y": "y"})])


def test_whole_exponents_are_integers():
    code = to_modelica([Subject("a", "y", parse("x**2 + x**-3 + 2**x + x**1.5"), {"x": "x", "y": "y"})])
    assert "y = x^2 + x^(-3) + 2.0^x + x^1.5;" in code
