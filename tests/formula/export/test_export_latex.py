import random
import re
import shutil
import subprocess

import pytest
from export_cases import HEADERS, laws, random_formula
from hypothesis import given, settings
from hypothesis import strategies as st

from kanphys.formula.evaluate import evaluate
from kanphys.formula.export.latex import Article, Equation, to_latex_text
from kanphys.formula.jumps import branches
from kanphys.formula.latex import equation, escape, latex_lines, symbol_latex, to_latex, unit_latex
from kanphys.formula.parse import parse
from kanphys.formula.tree import number
from kanphys.formula.typeset import derivative
from kanphys.tasks.fit.law import Constant

LAGS = " + ".join(f"0.0012345*lag(T_out, {k})" for k in range(30))
LONG = [
    LAGS,
    f"2.2*({LAGS})",
    f"sqrt({LAGS})/({LAGS})",
    f"Abs({LAGS})**2*exp(-({LAGS}))",
    "*".join(["sin(3.14*x)"] * 30),
]


@pytest.mark.parametrize(
    ("name", "latex"),
    [
        ("T_out", r"T_{\mathrm{out}}"),
        ("Tout", r"T_{\mathrm{out}}"),
        ("alpha", r"\alpha"),
        ("λ", r"\lambda"),
        ("lambda_", r"\lambda"),
        ("dT", r"\Delta T"),
        ("dp", r"\Delta p"),
        ("T0", "T_{0}"),
        ("Te", "T_{e}"),
        ("Re", r"\mathrm{Re}"),
        ("rho_w_1", r"\rho_{\mathrm{w,1}}"),
        ("Hie", r"H_{\mathrm{ie}}"),
        ("Heat_flow", r"\text{Heat\_flow}"),
        ("delta", r"\delta"),
        ("_x", r"\text{\_x}"),
    ],
)
def test_symbols_print_as_a_physicist_writes_them(name, latex):
    assert symbol_latex(name) == latex


@pytest.mark.parametrize(
    ("text", "latex"),
    [
        ("20 + 20*erfc(316.23*x/sqrt(t))", r"20 + 20\,\operatorname{erfc}\left(\frac{316.23\,x}{\sqrt{t}}\right)"),
        ("a - (b - c)*d", r"a - \left(b - c\right)\,d"),
        ("-(a + b)", r"-\left(a + b\right)"),
        ("(-a)**2 - a**2", r"\left(-a\right)^{2} - a^{2}"),
        ("(a**b)**c", r"\left(a^{b}\right)^{c}"),
        ("2*3**x*(1/2)", r"2 \cdot 3^{x} \cdot \frac{1}{2}"),
        ("x*-2 + -3*y", r"x \cdot \left(-2\right) - 3\,y"),
        ("2.5e-6**x", r"\left(2.5 \times 10^{-6}\right)^{x}"),
        (
            "x/15590000 - 2e9**x + 1234567",
            r"\frac{x}{1.559 \times 10^{7}} - \left(2 \times 10^{9}\right)^{x} + 1234567",
        ),
        ("pi*lag(Te, 3)", r"\pi\,T_{e}[n - 3]"),
        ("x - lag(x, 1)", "x[n] - x[n - 1]"),
    ],
)
def test_formulas_keep_their_meaning(text, latex):
    assert to_latex(parse(text)) == latex


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.integers(20, 80))
def test_every_line_is_balanced(seed, width):
    for line in latex_lines(random_formula(random.Random(seed), 6), width):
        assert line.count("{") == line.count("}")
        assert line.count(r"\left") == line.count(r"\right")


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text())
def test_escaped_text_is_ascii_without_loose_special_characters(text):
    latex = escape(text)
    assert latex.isascii()
    assert not re.search(r"(?<!\\)[#$%&_~\n]", latex)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_pdflatex_sets_every_formula_and_text_within_the_margins(tmp_path):
    equations = [equation(law.target, law.formula, "W/(m^2*degC)") for law in laws() if len(law.target) < 20]
    equations += [equation("q", parse(text), "W/m^2") for text in LONG]
    constants = [Constant(name=name, value=1.2345e-9, stderr=3e-12, unit="W/(m^2*K)") for name in "abcdefgh"]
    groups = dict.fromkeys([*HEADERS[:3], "[1]", "*"], constants[:1])
    equations.append(to_latex_text([article(LAGS, "a*x", constants, groups, meaning) for meaning in HEADERS]))
    texts = [*map(escape, HEADERS), unit_latex(HEADERS[2]), *(escape(chr(code)) for code in [*range(0x500), 0x2103])]
    body = "\n".join(equations) + "\n\\raggedright\n" + " ".join(texts)
    source = (
        f"\\documentclass{{article}}\\usepackage{{amsmath,longtable}}\\begin{{document}}\n{body}\n\\end{{document}}\n"
    )
    (tmp_path / "laws.tex").write_text(source, encoding="ascii")
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "laws.tex"], cwd=tmp_path, capture_output=True, text=True, input=""
    )
    assert done.returncode == 0, done.stdout[-2000:]
    assert "Overfull" not in done.stdout, re.findall("Overfull.*", done.stdout)


def article(text, form, constants, groups=(), meaning="room's air"):
    equations = [Equation("T", parse(text), parse(form), "degC")]
    columns = {"T": meaning, "x": "x"}, {"T": "degC", "x": "m"}, {"x": (0, 0.25)}
    return Article("my house", equations, *columns, constants, dict(groups), step_seconds=600)


def test_an_equation_comes_with_its_label_symbols_range_and_constants():
    text = to_latex_text([article("2.214*x", "k*x", [Constant(name="k", value=2.214, stderr=0.03, unit="K/m")])] * 2)
    assert re.findall(r"\\label\{(.*)\}", text) == ["eq:my_house_T", "eq:my_house_T_"]
    for part in ["$T$ is room's air in", "$x$ is in m.", r"$0 \le x \le 0.25$~m", r"$k = 2.21 \pm 0.03$~K/m"]:
        assert part in text


@pytest.mark.parametrize(
    ("text", "cases"),
    [
        ("64*Heaviside(2300 - R)/R + b*R**n*Heaviside(R - 2300)", r"\frac{64}{R}, & R < 2300 \\ b\,R^{n}, & R > 2300"),
        ("a - b*x*Heaviside(c - x)", r"a - b\,x, & x < c \\ a, & x > c"),
        ("a*(1 - Heaviside(x - c)) - x*Heaviside(x - c)", r"a, & x < c \\ -x, & x > c"),
    ],
)
def test_one_jump_is_set_as_two_cases(text, cases):
    assert rf"y = \begin{{cases}} {cases} \end{{cases}}" in equation("y", parse(text), constants="abcn")


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.integers(0, 10**6))
def test_the_branches_have_the_values_of_the_formula(seed):
    generator = random.Random(seed)

    def tree(depth):
        if not depth:
            return generator.choice(["x", "1", "2.5", "Heaviside(x - 2)", "Heaviside(2 - x)"])
        return f"{generator.choice(['', '-'])}({tree(depth - 1)} {generator.choice('+-*')} {tree(depth - 1)})/3"

    formula = parse(f"{tree(3)} + Heaviside(2 - x)")
    jump = branches(formula)
    for x, branch in ((1.3, jump.below), (2.9, jump.above)):
        assert evaluate(branch, {"x": x}) == pytest.approx(evaluate(formula, {"x": x}))


def test_two_jumps_keep_their_steps_and_the_legend_explains_them():
    text = to_latex_text([article("Heaviside(x - 1) + Heaviside(x - 2)", "x", [])])
    assert "cases" not in text and "is 1 for $x > 0$" in text


def test_derivatives_are_fractions_and_their_powers_have_brackets():
    slope, bend = (derivative("T_s", "z", order, partial=True) for order in (1, 2))
    assert to_latex(derivative("Ti", "t")) == r"\frac{\mathrm{d}T_{i}}{\mathrm{d}t}"
    assert to_latex(bend) == r"\frac{\partial^{2}T_{s}}{\partial z^{2}}"
    assert to_latex(slope ** number(2)) == r"\left(\frac{\partial T_{s}}{\partial z}\right)^{2}"
