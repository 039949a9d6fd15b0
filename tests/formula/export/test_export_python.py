import ast
import inspect
import runpy

import numpy as np
import pytest
from export_cases import cases, laws

from kanphys.errors import InputError
from kanphys.formula.export.python import to_python
from kanphys.formula.export.subject import Subject
from kanphys.formula.parse import parse


def load(code, folder):
    (folder / "laws.py").write_text(code, encoding="utf-8")
    return [value for value in runpy.run_path(str(folder / "laws.py")).values() if inspect.isfunction(value)]


def test_the_functions_give_the_predicted_values(tmp_path):
    for case, function in zip(cases(), load(to_python(laws()), tmp_path), strict=True):
        case.check(np.broadcast_to(function(*[list(column) for column in case.inputs.values()]), case.expected.shape))


def test_headers_stay_inside_the_docstrings():
    module = ast.parse(to_python(laws()))
    assert {type(statement) for statement in module.body} == {ast.Import, ast.ImportFrom, ast.FunctionDef}
    assert any(r"\input{x}" in ast.get_docstring(function) for function in module.body[2:])


def test_plain_names_are_kept_and_whole_numbers_are_taken(tmp_path):
    law = Subject("wall", "q", parse("T_out**-2*x"), {"x": "x [m]", "unused": "u", "T_out": "T_out [K]", "q": "q"})
    (function,) = load(to_python([law]), tmp_path)
    assert function.__name__ == "wall_q"
    assert function(T_out=2, x=8) == 2


@pytest.mark.parametrize("formula", ["x + lag(q, 1)**2", "lag(q, 1)*lag(q, 2) + x", "x/lag(q, 1)"])
def test_a_law_that_is_not_linear_in_its_past_is_refused(formula):
    with pytest.raises(InputError, match="no steady state"):
        to_python([Subject("wall", "q", parse(formula), {"x": "x", "q": "q"})])
