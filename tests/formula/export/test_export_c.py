import re
import shutil
import subprocess

import numpy as np
import pytest
from export_cases import ROWS, cases, laws
from targets import run_c

from kanphys.formula.export.c import to_c
from kanphys.formula.export.subject import Subject
from kanphys.formula.parse import parse

pytestmark = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")


@pytest.mark.parametrize("standard", ["c99", "gnu11"])
def test_the_compiled_functions_give_the_predicted_values(standard, tmp_path):
    code, statements = to_c(laws()), []
    signatures = re.findall(r"^double (\w+)\((?:(\w+) \*)?", code, re.MULTILINE)
    for case, (name, state_type) in zip(cases(), signatures, strict=True):
        statements.append(f"{{ {state_type} memory = {{0}};" if state_type else "{")
        for row in range(ROWS):
            arguments = ["&memory"] * bool(state_type) + [str(column[row]) for column in case.inputs.values()]
            statements.append(f'printf("%.17g\\n", {name}({", ".join(arguments)}));')
        statements.append("}")
    values = run_c(code, "\n".join(statements), tmp_path, standard)
    for case, rows in zip(cases(), values.reshape(-1, ROWS), strict=True):
        case.check(rows)


def test_an_undefined_value_is_not_hidden_by_a_maximum(tmp_path):
    code = to_c([Subject("a", "y", parse("Max(log(x), 0) + Min(1, x)"), {"x": "x", "y": "y"})])
    assert np.isnan(run_c(code, 'printf("%g", a_y(-1));', tmp_path)).all()


@pytest.mark.parametrize("compiler", ["gcc", "g++"])
def test_headers_can_be_included_twice_side_by_side_and_from_two_sources(compiler, tmp_path):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    for name, text in {"a": "Max(x, 2)", "b": "Max(x, 0) + lag(x, 1)*Heaviside(x)"}.items():
        (tmp_path / f"{name}.h").write_text(to_c([Subject(name, "y", parse(text), {"x": "x", "y": "y"})], header=True))
    includes = '#include "a.h"\n#include "b.h"\n#include "a.h"\n#include "b.h"\n'
    (tmp_path / "one.c").write_text(includes + "double one(void) { return a_y(1); }\n")
    (tmp_path / "two.c").write_text(includes + "double one(void);\nint main(void) { return (int)(one() + a_y(5)); }\n")
    subprocess.run([compiler, "-Wall", "-Werror", "one.c", "two.c", "-o", "both", "-lm"], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "both"]).returncode == 7
