"""A report as LaTeX. It needs only the packages that every installation has."""

import re

from kanphys.formula.latex import equation, escape, latex_lines, left_side, unit_latex
from kanphys.formula.typeset import split_name
from kanphys.report.document import Cell, Document, Math, Table, Unit

PREAMBLE = r"""\documentclass[a4paper]{article}
\usepackage[margin=2cm]{geometry}
\usepackage{amsmath,array,longtable}
\allowdisplaybreaks
\setlength{\parindent}{0pt}
\setlength{\parskip}{0.6ex}
\setlength{\extrarowheight}{2pt}
% A long table would leave its heading behind at the foot of a page.
\newcommand{\keeproom}[1]{\par\ifdim\dimexpr\pagegoal-\pagetotal<#1\baselineskip\newpage\fi}
"""

# A table's width, the gap between its columns and the widest ordinary column, all in characters.
TABLE_WIDTH, GAP, COLUMN_WIDTH = 104, 2, 18


def to_latex_document(document: Document) -> str:
    blocks = [PREAMBLE + r"\begin{document}", rf"{{\LARGE\bfseries\raggedright {_text(document.title)}\par}}"]
    blocks += [_titled(table, "section") for table in document.overview]
    for section in document.sections:
        if document.overview or len(document.sections) > 1:
            blocks.append(rf"\keeproom{{16}}\section*{{{_text(section.title)}}}")
        if section.law:
            blocks.append(latex_equation(section.law))
        blocks += [rf"\emph{{Warning:}} {_text(warning)}" for warning in section.warnings]
        blocks += [_titled(table, "subsection") for table in section.tables]
    return "\n\n".join([*blocks, r"\end{document}"]) + "\n"


def latex_equation(law: Math) -> str:
    return equation(law.left or "", law.node, law.unit)


def latex_table(table: Table, width: float = TABLE_WIDTH) -> str:
    """`table` across the line, which holds `width` characters, with its notes. It needs `array` and `longtable`."""
    widths = _widths(table, width)
    columns = "".join(
        rf">{{\ragged{'left' if index in table.numeric else 'right'}\arraybackslash}}p{{{each / width:.3f}\linewidth}}"
        for index, each in enumerate(widths)
    )
    lines = [rf"\begin{{longtable}}{{@{{}}{columns}@{{}}}}", r"\hline"]
    if table.headers:
        lines.append(" & ".join(map(_text, table.headers)) + r" \\ \hline \endhead")
    for number, row in enumerate(table.rows):
        cells = [_cell(cell, each) for cell, each in zip(row, widths, strict=True)]
        if number == table.marked:
            cells[0] = rf"\textbf{{{cells[0]}}}"
        lines.append(" & ".join(cells) + r" \\")
    lines += [r"\hline", r"\end{longtable}", *[rf"{_text(note)}\par" for note in table.notes]]
    settings = (
        rf"\small\setlength{{\tabcolsep}}{{{GAP / 2 / width:.4f}\linewidth}}\renewcommand{{\arraystretch}}{{1.3}}"
    )
    return "\n".join([f"{{{settings}", *lines, "}"])


def _titled(table: Table, level: str) -> str:
    lead = [_cell(table.lead, TABLE_WIDTH - 20) + "\n"] if table.lead else []
    return "\n".join([rf"\keeproom{{10}}\{level}*{{{_text(table.title)}}}", *lead, latex_table(table)])


def _widths(table: Table, width: float) -> list[float]:
    headers = table.headers or ("", "")
    widths: list[float] = []
    for index, header in enumerate(headers):
        lengths = [len(cell) if isinstance(cell := row[index], str) else 10 for row in table.rows]
        widths.append(min(max([*lengths, *map(len, header.split())]), COLUMN_WIDTH) + 1)
    widths[table.wide] = 0
    widths[table.wide] = width - sum(widths) - GAP * len(widths)
    return widths


def _text(text: str) -> str:
    """A long word, such as a file's name, may break anywhere."""
    return " ".join(r"\allowbreak{}".join(map(escape, re.findall(r".{1,12}", word))) for word in text.split())


def _cell(cell: Cell, width: float) -> str:
    match cell:
        case Unit(text):
            return unit_latex(text)
        case Math(node, left, _, omitted):
            first, *rest = latex_lines(node, 1.1 * width - 3 - (split_name(left).width if left else 0))
            lines = [f"{left_side(left, node)} = {first}" if left else first, *[rf"\quad {{}}{line}" for line in rest]]
            lines = [f"${line}$" for line in lines] + [f"and {omitted} more terms"] * bool(omitted)
            return r" \newline ".join(lines)
    return _text(cell)
