"""A report as LaTeX. It needs only the packages that every installation has."""

import math
import re
from collections.abc import Sequence

from kanphys.formula.export.syntax import Names
from kanphys.formula.latex import equation, escape, latex_lines, left_side, left_width, unit_latex
from kanphys.report.document import Cell, Document, Math, Table, Unit, plain

PREAMBLE = r"""\documentclass[a4paper]{article}
\usepackage[margin=2cm]{geometry}
\usepackage{amsmath,array,longtable}
\allowdisplaybreaks
\emergencystretch=6em
\setlength{\parindent}{0pt}
\setlength{\parskip}{0.6ex}
\setlength{\extrarowheight}{2pt}
% A long table would leave its heading behind at the foot of a page.
\newcommand{\keeproom}[1]{\par\ifdim\dimexpr\pagegoal-\pagetotal<#1\baselineskip\newpage\fi}
"""

# A table's width, the gap between its columns, and the widest column of text and of figures, all in characters.
TABLE_WIDTH, GAP, COLUMN_WIDTH, FIGURE_WIDTH = 104, 2, 18, 30
NARROWEST = 8
# The characters in a line of the article class, at the size of a table.
ARTICLE_WIDTH = 74
# With less room than this, the wide column's cell gets a line of its own below each row.
LEAST_WIDE = 28
# What fits on a page, as a float cannot be broken.
FLOAT_LINES, WAITING_FLOATS = 32, 10
_PIECE = re.compile(r".{4,11}[_/](?=.{4})|.{1,14}$|.{1,12}")


def to_latex_document(document: Document) -> str:
    blocks = [PREAMBLE + r"\begin{document}", rf"{{\LARGE\bfseries\raggedright {_text(document.title)}\par}}"]
    blocks += [_titled(table, "section") for table in document.overview]
    for section in document.sections:
        if document.overview or len(document.sections) > 1:
            blocks.append(rf"\keeproom{{16}}\section*{{{_text(section.title)}}}")
        blocks += [equation(law.left or "", law.node, law.unit) for law in section.laws]
        blocks += [rf"\emph{{Warning:}} {_text(warning)}" for warning in section.warnings]
        blocks += [_titled(table, "subsection") for table in section.tables]
    return "\n\n".join([*blocks, r"\end{document}"]) + "\n"


def _long_table(table: Table) -> str:
    columns, head, rows = _grid(table, TABLE_WIDTH)
    lines = [rf"\begin{{longtable}}{{{columns}}}", r"\hline", *[rf"{line} \hline \endhead" for line in head], *rows]
    return "\n".join([f"{{{_settings(TABLE_WIDTH)}", *lines, r"\hline", r"\end{longtable}", *_notes(table), "}"])


def latex_float(table: Table, label: str) -> str:
    """`table` for a paper of one or two columns, with a caption and a `label`. A long one goes on in further floats."""
    columns, head, rows = _grid(table, ARTICLE_WIDTH)
    room = FLOAT_LINES - min(sum(math.ceil(len(note) / ARTICLE_WIDTH) for note in table.notes), FLOAT_LINES // 2)
    pages: list[list[str]] = [[]]
    for row in rows:
        if pages[-1] and len(re.findall(r"\\\\|\\newline", "".join([*pages[-1], row]))) > room:
            pages.append([])
        pages[-1].append(row)
    lines, title = [r"% Needs \usepackage{amsmath,array}"], _text(table.title)
    for number, page in enumerate(pages):
        caption = rf"\addtocounter{{table}}{{-1}}\caption{{{title}, continued}}"
        lines += [
            # LaTeX holds only so many floats back.
            r"\clearpage" * (number > 0 and number % WAITING_FLOATS == 0) + r"\begin{table*}",
            (caption if number else rf"\caption{{{title}}}\label{{{label}}}") + r"\smallskip",
            _settings(ARTICLE_WIDTH),
            rf"\begin{{tabular}}{{{columns}}}",
            *[r"\hline", *[rf"{line} \hline" for line in head], *page, r"\hline"],
            r"\end{tabular}\par\smallskip",
            *(_notes(table) if page is pages[-1] else []),
            r"\end{table*}",
        ]
    return "\n".join(lines)


def latex_fronts(fronts: Sequence[tuple[str, Table]]) -> str:
    """The table of each front as a float, labelled by its result's name."""
    labels = Names(reserved="")
    return "\n\n".join(latex_float(table, f"tab:{labels.of_column(name, 'front')}") for name, table in fronts) + "\n"


def _grid(table: Table, width: float) -> tuple[str, list[str], list[str]]:
    """The columns' specification, the line of the headers if there are any, and the rows."""
    widths = _widths(table, width)
    below = None
    if widths[table.wide] < LEAST_WIDE and table.wide and table.headers:
        below, spare = table.wide, widths.pop(table.wide) + GAP
        widths = {index: own * (1 + spare / sum(widths.values())) for index, own in widths.items()}

    def column(characters: float, side: str = "right") -> str:
        return rf">{{\ragged{side}\arraybackslash}}p{{{characters / width:.3f}\linewidth}}"

    def line(cells: Sequence[Cell], marked: bool = False) -> str:
        first, *others = [_cell(cells[index], own) for index, own in widths.items()]
        return " & ".join([rf"\textbf{{{first}}}" if marked else first, *others]) + r" \\"

    rows = [line(row, number == table.marked) for number, row in enumerate(table.rows)]
    if below:
        span, room = len(widths) - 1, width - widths[0] - 2 * GAP
        cells = [rf"\multicolumn{{{span}}}{{{column(room)}@{{}}}}{{{_cell(row[below], room)}}}" for row in table.rows]
        rows = [f"{row}*\n & {cell} \\\\[1ex]" for row, cell in zip(rows, cells, strict=True)]
    columns = "".join(column(own, "left" if index in table.numeric else "right") for index, own in widths.items())
    return f"@{{}}{columns}@{{}}", [line(table.headers)] if table.headers else [], rows


def _settings(width: float) -> str:
    spacing = rf"\setlength{{\tabcolsep}}{{{GAP / 2 / width:.4f}\linewidth}}\renewcommand{{\arraystretch}}{{1.3}}"
    # Within a cell, a fraction would touch the exponents of the next line.
    return rf"\small{spacing}\normallineskip=3pt\normallineskiplimit=2pt\relax"


def _notes(table: Table) -> list[str]:
    return [rf"{_text(note)}\par" for note in table.notes]


def _titled(table: Table, level: str) -> str:
    lead = [_cell(table.lead, TABLE_WIDTH - 20) + "\n"] if table.lead else []
    return "\n".join([rf"\keeproom{{10}}\{level}*{{{_text(table.title)}}}", *lead, _long_table(table)])


def _widths(table: Table, width: float) -> dict[int, float]:
    widths: dict[int, float] = {}
    # Headers wrap only to make room for formulas.
    is_tight = any(isinstance(row[table.wide], Math | tuple) for row in table.rows)
    for index, header in enumerate(table.headers or ("", "")):
        lengths = [10 if isinstance(row[index], Math | tuple) else len(plain(row[index])) for row in table.rows]
        widest = FIGURE_WIDTH if index in table.numeric or not table.headers else COLUMN_WIDTH
        widths[index] = min(max([0, *lengths, *map(len, header.split() if is_tight else [header])]), widest) + 1
    widths[table.wide] = 0
    # Too many columns share the line, and their cells wrap.
    share = min((width - GAP * len(widths) - NARROWEST) / max(sum(widths.values()), 1), 1)
    widths = {index: max(share * own, 1) for index, own in widths.items()}
    widths[table.wide] = width - sum(widths.values()) - GAP * len(widths)
    return widths


def _text(text: str) -> str:
    """A long word, such as a file's name, may break after a separator, or else anywhere."""
    return " ".join(r"\allowbreak{}".join(map(escape, _PIECE.findall(word))) for word in text.split())


def _cell(cell: Cell, width: float) -> str:
    match cell:
        case Unit(text):
            return unit_latex(text)
        case Math(node, left, _, omitted):
            first, *rest = latex_lines(node, 1.1 * width - 3 - (left_width(left, node) if left else 0))
            lines = [f"{left_side(left, node)} = {first}" if left else first, *[rf"\quad {{}}{line}" for line in rest]]
            lines = [f"${line}$" for line in lines] + [f"and {omitted} more terms"] * bool(omitted)
            return r" \newline ".join(lines)
        case tuple():
            return r" \newline ".join(_cell(law, width) for law in cell)
    return _text(cell)
