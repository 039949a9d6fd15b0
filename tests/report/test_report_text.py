import csv
import io
import re
import shutil
import subprocess

import numpy as np
import pytest
from markdown_it import MarkdownIt
from report_results import HOSTILE, dynamic, everything, hostile, static

import kanphys
from kanphys.formula.latex import unit_latex
from kanphys.formula.parse import parse
from kanphys.report.exports import export_text
from kanphys.report.facts import constant_table
from kanphys.report.kinds.fit import group_table
from kanphys.report.outline import summary_table
from kanphys.report.render import render, render_summary
from kanphys.tasks.batch.agreement import agreements, shape
from kanphys.tasks.fit.law import Constant


def test_the_summary_marks_a_published_figure_that_is_not_like_for_like():
    table = summary_table(everything())
    assert list(table.headers) == ["case", "formula", "complexity", "R²", "published R²", "verdict", "seconds"]
    assert [row[5] for row in table.rows] == [result.verdict for result in everything()]
    assert [row[4] for row in table.rows][::2] == ["0.99 †", ""]
    assert any(note.startswith("†") and static().published.note in note for note in table.notes)


def test_a_constant_has_the_digits_of_its_uncertainty():
    slope = Constant(name="k", value=2.21437, stderr=0.0312, low=2.1532, high=2.2755)
    small = Constant(name="G", value=-6.67431e-11, stderr=1.2e-13, low=-6.698e-11, high=-6.651e-11)
    assert [row[1:3] for row in constant_table("", [slope, small]).for_print().rows] == [
        ["2.21 ± 0.03", "2.15 to 2.28"],
        ["(−6.674 ± 0.012) × 10⁻¹¹", "−6.698 × 10⁻¹¹ to −6.651 × 10⁻¹¹"],
    ]


def test_a_law_with_lags_indexes_every_column_of_every_formula():
    formulas = re.findall(r"\$`(.*?)`\$|```math(.*?)```", render([dynamic()], ".md"), re.S)
    columns = re.findall(r"(?<![a-z\\])(?:q|T_\{e\})(.?)", " ".join(map("".join, formulas)))
    assert set(columns) == {"["}
    assert "$n$ counts steps of 3600~s" in (text := export_text([dynamic()], "latex"))
    assert set(re.findall(r"T_\{e\}(.?)", text.partition("where")[0])) == {"["}


def test_an_equation_states_what_is_derived_from_it():
    law = static().model_copy(update={"derived": [Constant(name="k", value=2.21437, stderr=0.0312, unit="W/(m*K)")]})
    assert r"From it follows $k = 2.21 \pm 0.03$~W/(m" in export_text([law], "latex")


def test_a_unit_that_differs_between_groups_is_given_for_each():
    pressure, exponents = np.tile(np.linspace(10, 70, 9), 2), np.repeat([0.5, 0.8], 9)
    flow = 100 * pressure**exponents * np.repeat([1, 3], 9) + np.random.default_rng(0).normal(0, 1, 18)
    table = {"house": np.repeat(["A", "B"], 9), "dp [Pa]": pressure, "Q [m^3/h]": flow}
    law = kanphys.fit(table, "Q", model="C*dp^n", per="house")
    units = [group.constants[0].unit for group in law.groups.values()]
    assert len(set(units)) == 2
    assert [row[2].text for row in group_table(law).rows[-2:]] == units
    assert all(unit_latex(unit) in export_text([law], "latex") for unit in units)


def test_the_csv_has_every_digit_and_no_live_cell():
    rows = list(csv.DictReader(io.StringIO(render(everything(), ".csv"))))
    assert [parse(row["formula"].partition(" = ")[2]) for row in rows] == [result.tree() for result in everything()]
    assert [float(row["r2"]) for row in rows] == [result.r2 for result in everything()]
    assert rows[0]["complexity"] == str(static().complexity)
    assert rows[2]["case"] == f"'{hostile().name}"


def test_markdown_keeps_text_as_text_and_tables_whole():
    tokens = MarkdownIt("commonmark").enable("table").parse(render(everything(), ".md"))
    inline = [child for token in tokens for child in token.children or []]
    assert {token.type for token in inline} == {"text", "code_inline"}
    assert "html_block" not in {token.type for token in tokens}
    assert sum(token.content == hostile().name for token in inline) == 2  # its row and its heading


def test_a_formula_with_bars_stays_in_its_markdown_cell():
    result = static().model_copy(update={"formula": "Abs(x - t)"})
    header, _, row = render_summary([result], ".md").splitlines()[:3]
    assert row.count("|") == header.count("|")
    assert r"$`T = \left\vert x - t\right\vert `$" in row


def compile_latex(source, folder):
    (folder / "report.tex").write_text(source, encoding="ascii")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "report.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:]
    assert r"Overfull \hbox" not in done.stdout, done.stdout[-3000:]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
class TestLatex:
    def test_the_report_compiles_within_its_margins(self, tmp_path):
        compile_latex(render(everything(), ".tex", {HOSTILE[2]: HOSTILE[1]}), tmp_path)

    @pytest.mark.parametrize(
        ("layout", "copies"), [("twocolumn", 1), ("onecolumn", 1), ("onecolumn", 12), ("twocolumn", 40)]
    )
    def test_the_summary_fits_a_paper(self, layout, copies, tmp_path):
        table = render_summary(everything() * copies, ".tex")
        assert (table.count(r"\label{tab:results}"), "continued" in table) == (1, copies > 1)
        assert table.count(r"\operatorname{erfc}") == copies
        start = rf"\documentclass[{layout}]{{article}}\usepackage{{amsmath,array,longtable}}\begin{{document}}Text"
        compile_latex(f"{start}\n{table}\\end{{document}}", tmp_path)

    def test_a_picked_formula_has_its_own_document(self, tmp_path):
        compile_latex(export_text([dynamic()], "latex", pick=1, part="document"), tmp_path)

    @pytest.mark.parametrize(("layout", "width"), [("onecolumn", None), ("twocolumn", 80)])
    def test_equations_and_fronts_fit_an_article(self, layout, width, tmp_path):
        body = "\n".join(export_text(everything(), "latex", None, part, width) for part in ("equation", "front"))
        start = rf"\documentclass[{layout}]{{article}}\usepackage{{amsmath,array}}\begin{{document}}"
        compile_latex(f"{start}\n{body}\\end{{document}}", tmp_path)


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("2*x - 1", "3 + x/7", True),
        ("40 - 20*erf(3*x/sqrt(t))", "20 + 20*erfc(x*3/sqrt(t))", True),
        ("-(x*y)", "y*2*x", True),
        ("x + y", "x*y", False),
        ("log(x)", "sqrt(x)", False),
        ("lag(x, 1)", "lag(x, 2)", False),
    ],
)
def test_a_shape_ignores_constants_signs_and_order(one, other, same):
    assert (shape(parse(one)) == shape(parse(other))) is same


def test_seeds_agree_on_a_function_however_it_is_written():
    def seed(number, formula, offset=0.0):
        result = static()
        sample = result.sample.model_copy(update={"predicted": [value + offset for value in result.sample.predicted]})
        options = result.options.model_copy(update={"seed": number})
        return result.model_copy(update={"formula": formula, "sample": sample, "options": options})

    fits = [seed(0, "x + t", offset=0.5), seed(1, static().formula), seed(2, "40 - 20*erf(316.228*x/sqrt(t))")]
    (found,) = agreements([*fits, dynamic()])
    assert (found.result.formula, found.same, found.seeds) == (static().formula, 2, 3)
    assert "2 of 3" in render(fits, ".md")
