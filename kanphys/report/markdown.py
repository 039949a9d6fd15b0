"""A report as GitHub-flavoured Markdown."""

import re
from collections.abc import Sequence

from kanphys.formula.latex import latex_lines, left_side
from kanphys.report.document import Cell, Document, Math, Table, plain
from kanphys.report.printable import printable


def to_markdown(document: Document) -> str:
    blocks = [f"# {_text(document.title)}", *[_table(table, "##") for table in document.overview]]
    for section in document.sections:
        if document.overview:
            blocks.append(f"## {_text(section.title)}")
        if section.law:
            blocks.append(_equation(section.law))
        blocks += [f"> Warning: {_text(warning)}" for warning in section.warnings]
        blocks += [_table(table, "###" if document.overview else "##") for table in section.tables]
    return "\n\n".join(blocks) + "\n"


def _text(text: str) -> str:
    marked = re.sub(r"[\\`*_\[\]|$~#]", r"\\\g<0>", printable(text))
    return marked.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _cell(cell: Cell) -> str:
    if not isinstance(cell, Math):
        return _text(plain(cell))
    return f"`{plain(cell)}`" + (f" and {cell.omitted} more terms" if cell.omitted else "")


def _equation(law: Math) -> str:
    body = " \\\\\n&\\quad ".join(latex_lines(law.node))
    unit = f"\n\nThe result is in {_text(law.unit)}." if law.unit and law.unit != "1" else ""
    return f"```math\n\\begin{{aligned}}\n{left_side(law.left or '', law.node)} &= {body}\n\\end{{aligned}}\n```{unit}"


def _table(table: Table, level: str) -> str:
    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(cells)} |"

    headers = table.headers or ("", "")
    rule = ["---:" if index in table.numeric else "---" for index in range(len(headers))]
    lines = [line([*map(_text, headers)]), line(rule), *[line([*map(_cell, row)]) for row in table.rows]]
    lead = [_cell(table.lead)] if table.lead else []
    return "\n\n".join([f"{level} {_text(table.title)}", *lead, "\n".join(lines), *map(_text, table.notes)])
