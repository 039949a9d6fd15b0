"""A report as GitHub-flavoured Markdown."""

import re
from collections.abc import Sequence

from kanphys.formula.latex import latex_lines, left_side, to_latex
from kanphys.report.document import Cell, Document, Math, Table, plain
from kanphys.report.printable import printable


def to_markdown(document: Document) -> str:
    blocks = [f"# {_text(document.title)}", *[_titled(table, "##") for table in document.overview]]
    for section in document.sections:
        if document.overview:
            blocks.append(f"## {_text(section.title)}")
        blocks += map(_equation, section.laws)
        blocks += [f"> Warning: {_text(warning)}" for warning in section.warnings]
        blocks += [_titled(table, "###" if document.overview else "##") for table in section.tables]
    return "\n\n".join(blocks) + "\n"


def _text(text: str) -> str:
    marked = re.sub(r"[\\`*_\[\]|$~#]", r"\\\g<0>", printable(text))
    return marked.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _cell(cell: Cell) -> str:
    if isinstance(cell, tuple):
        return "; ".join(map(_cell, cell))
    if not isinstance(cell, Math):
        return _text(plain(cell))
    latex = (f"{left_side(cell.left, cell.node)} = " if cell.left else "") + to_latex(cell.node)
    # A bar would end the table's cell, and a grave accent the formula.
    latex = re.sub(r"\\`\{(\w)\}", "\\1\u0300", latex.replace("|", r"\vert "))
    return f"$`{latex}`$" + (f" and {cell.omitted} more terms" if cell.omitted else "")


def _equation(law: Math) -> str:
    body = " \\\\\n&\\quad ".join(latex_lines(law.node))
    unit = f"\n\nThe result is in {_text(law.unit)}." if law.unit and law.unit != "1" else ""
    return f"```math\n\\begin{{aligned}}\n{left_side(law.left or '', law.node)} &= {body}\n\\end{{aligned}}\n```{unit}"


def markdown_table(table: Table) -> str:
    """`table` with its notes."""

    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(cells)} |"

    headers = table.headers or ("", "")
    rule = ["---:" if index in table.numeric else "---" for index in range(len(headers))]
    lines = [line([*map(_text, headers)]), line(rule), *[line([*map(_cell, row)]) for row in table.rows]]
    return "\n\n".join(["\n".join(lines), *map(_text, table.notes)])


def _titled(table: Table, level: str) -> str:
    lead = [_cell(table.lead)] if table.lead else []
    return "\n\n".join([f"{level} {_text(table.title)}", *lead, markdown_table(table)])
